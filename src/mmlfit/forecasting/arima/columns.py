"""The regression columns that a structure makes of a history, and their design."""

import math
from functools import lru_cache

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.forecasting.arima.design import FLAT, ArimaDesign, arrange, differencing_polynomial
from mmlfit.forecasting.arima.structure import Structure
from mmlfit.forecasting.history import NOISE_FLOOR, History
from mmlfit.forecasting.patterns import Waves, waves

_MOST_KEPT_ROWS = 200_000  # over the designs kept for other structures, which bounds their memory
# Noise of one size is small only if every error is. So it may fall to a sixth of a cell, where a
# pattern of zeros and ones still shows.
_FLOOR_SHARE = 2 * math.pi / 36


def design_of(history: History, s: Structure) -> ArimaDesign:
    """Structures that differ only in their AR and MA terms share one."""
    designs = history.shared.setdefault(ArimaDesign, {})
    key = s.d, s.seasonal_d, s.drift, s.harmonics, s.regressors
    if key not in designs:
        if len(designs) * history.y.size > _MOST_KEPT_ROWS:
            designs.clear()
        lags = differencing_polynomial(s.d, s.seasonal_d, s.period)
        columns, floor = columns_of(history, s), max(history.floor * _FLOOR_SHARE, NOISE_FLOOR)
        designs[key] = arrange(columns, history.observed, lags, column_groups(s), floor)
    return designs[key]


def columns_of(history: History, s: Structure) -> FloatArray:
    """The level, drift, pattern and regressors that the structure has, then y with 0 at gaps."""
    n, level, count = history.y.size, int(s.lead == 0), waves_of(s).turns.size
    time, pattern = np.arange(history.first, history.first + n, dtype=np.float64), level + s.drift
    columns = np.empty((n, pattern + count + len(s.regressors) + 1))
    if level:
        columns[:, 0] = 1
    if s.drift:
        columns[:, level] = time
    if count:
        columns[:, pattern : pattern + count] = waves_of(s).at(history.first, n)
    if s.regressors:
        columns[:, pattern + count : -1] = history.regressors[:, s.regressors]
    columns[:, -1] = np.where(np.isnan(history.y), 0.0, history.y)
    return columns


def waves_of(s: Structure) -> Waves:
    return waves(s.seasons, s.harmonics, s.period if s.seasonal_d else 1)


@lru_cache(maxsize=4096)
def column_groups(s: Structure) -> IntArray:
    counts = {"drift": 1, "pattern": waves_of(s).turns.size, "regressors": len(s.regressors)}
    groups = [index for index, name in enumerate(s.groups) for _ in range(counts[name])]
    return np.array([FLAT] * (s.lead == 0) + groups, dtype=np.int64)
