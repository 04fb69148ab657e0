"""The regression columns that a structure makes of a history, and their design."""

import math
from functools import lru_cache

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.forecasting.arima.design import FLAT, ArimaDesign, arrange, differencing_polynomial
from mmlfit.forecasting.arima.priors import HARMONIC_DECAY
from mmlfit.forecasting.arima.structure import Structure
from mmlfit.forecasting.history import History

_MOST_KEPT_ROWS = 200_000  # over the designs kept for other structures, which bounds their memory
_FREQUENCY_DIGITS = 12  # Frequencies that agree this far differ only by rounding.


def design_of(history: History, s: Structure) -> ArimaDesign:
    """Structures that differ only in their AR and MA terms share one."""
    designs = history.shared.setdefault(ArimaDesign, {})
    key = s.d, s.seasonal_d, s.drift, s.harmonics, s.regressors
    if key not in designs:
        if len(designs) * history.y.size > _MOST_KEPT_ROWS:
            designs.clear()
        lags = differencing_polynomial(s.d, s.seasonal_d, s.period)
        designs[key] = arrange(columns_of(history, s), history.observed, lags, column_groups(s))
    return designs[key]


def columns_of(history: History, s: Structure) -> FloatArray:
    """The level, drift, pattern and regressors that the structure has, then y with 0 at gaps."""
    n, level, waves = history.y.size, int(s.lead == 0), waves_of(s)[0].size
    time, pattern = np.arange(history.first, history.first + n, dtype=np.float64), level + s.drift
    columns = np.empty((n, pattern + waves + len(s.regressors) + 1))
    if level:
        columns[:, 0] = 1
    if s.drift:
        columns[:, level] = time
    if waves:
        columns[:, pattern : pattern + waves] = pattern_columns(s, time)
    if s.regressors:
        columns[:, pattern + waves : -1] = history.regressors[:, s.regressors]
    columns[:, -1] = np.where(np.isnan(history.y), 0.0, history.y)
    return columns


def pattern_columns(s: Structure, time: FloatArray) -> FloatArray:
    turns, phases, sizes = waves_of(s)
    return np.cos(np.multiply.outer(time, turns) + phases) * sizes


@lru_cache(maxsize=4096)
def waves_of(s: Structure) -> FloatArray:
    """Each pattern column's radians a step, phase and prior size. No frequency appears twice."""
    taken = {round(k / s.period, _FREQUENCY_DIGITS) for k in range(s.period) if s.seasonal_d}
    rows = []
    for season, count in zip(s.seasons, s.harmonics, strict=True):
        for k in range(1, count + 1):
            if (frequency := round(k / season, _FREQUENCY_DIGITS)) not in taken:
                taken.add(frequency)
                phases = [0.0] if 2 * k == season else [0.0, -math.pi / 2]
                rows += [(2 * math.pi * k / season, phase, k**-HARMONIC_DECAY) for phase in phases]
    return np.array(rows).reshape(-1, 3).T


@lru_cache(maxsize=4096)
def column_groups(s: Structure) -> IntArray:
    counts = {"drift": 1, "pattern": waves_of(s)[0].size, "regressors": len(s.regressors)}
    groups = [index for index, name in enumerate(s.groups) for _ in range(counts[name])]
    return np.array([FLAT] * (s.lead == 0) + groups, dtype=np.int64)
