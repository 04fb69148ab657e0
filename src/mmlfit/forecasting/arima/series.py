"""A series in working units, and the design that each structure makes of it."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.forecasting.arima import beliefs
from mmlfit.forecasting.arima.design import FLAT, Design, arrange, differencing_polynomial
from mmlfit.forecasting.arima.structure import Structure


class Units(NamedTuple):
    """Working values start at 0 and change by about 1 a step, whatever the series' own units."""

    log: bool
    origin: float
    scale: float

    @classmethod
    def of(cls, values: FloatArray, log: bool) -> "Units":
        shifted = cls(log, float(values[0]), 1.0).to_working(values)
        return cls(log, float(values[0]), step_size(shifted) or abs(float(values[0])) or 1.0)

    def to_working(self, values: FloatArray) -> FloatArray:
        return (np.log(values / self.origin) if self.log else values - self.origin) / self.scale

    def from_working(self, values: FloatArray) -> FloatArray:
        if self.log:
            return self.origin * np.exp(np.minimum(values * self.scale, 300.0))
        return self.origin + values * self.scale

    def jacobian(self, values: FloatArray) -> float:
        """What turns a length in working units into one for all the values but the first."""
        own = float(np.log(values[1:]).sum()) if self.log else 0.0
        return own + (values.size - 1) * math.log(self.scale)


def step_size(values: FloatArray) -> float:
    """The root mean square of successive changes, safe from overflow."""
    steps = values[1:] - values[:-1]
    top = float(np.abs(steps).max())
    return top and top * math.sqrt(np.square(steps / top).sum() / steps.size)


class Series:
    """Values from the first observed one on, with NaN for gaps, and standardised regressors.

    ``first`` is the time of the first row, which fixes the phase of a seasonal pattern.
    """

    def __init__(
        self,
        y: FloatArray,
        regressors: FloatArray,
        first: int,
        seasons: tuple[float, ...],
        units: dict[bool, Units],
    ) -> None:
        self.y, self.regressors, self.first = y, regressors, first
        self.seasons, self.units = seasons, units
        self.observed = ~np.isnan(y)
        self.time = np.arange(first, first + y.size, dtype=np.float64)
        self._working: dict[bool, FloatArray] = {}
        self._designs: dict[tuple[object, ...], Design] = {}

    def working(self, log: bool) -> FloatArray:
        """The values in working units, with 0 at the gaps."""
        if log not in self._working:
            self._working[log] = np.where(self.observed, self.units[log].to_working(self.y), 0.0)
        return self._working[log]

    def design(self, s: Structure) -> Design:
        key = s.log, s.d, s.seasonal_d, s.drift, s.harmonics, s.regressors
        if key not in self._designs:
            if len(self._designs) * self.y.size > 200_000:
                self._designs.clear()
            differencing = differencing_polynomial(s.d, s.seasonal_d, s.period)
            groups = column_groups(s, self.seasons)
            self._designs[key] = arrange(self.columns(s), self.observed, differencing, groups)
        return self._designs[key]

    def columns(self, s: Structure) -> FloatArray:
        """The level, drift, pattern and regressors that the structure has, then the series."""
        turns, phases, sizes = waves(s, self.seasons)
        level = int(s.lead == 0)
        pattern = level + s.drift
        columns = np.empty((self.y.size, pattern + turns.size + len(s.regressors) + 1))
        if level:
            columns[:, 0] = 1
        if s.drift:
            columns[:, level] = self.time
        if turns.size:
            angles = np.multiply.outer(self.time, turns) + phases
            columns[:, pattern : pattern + turns.size] = np.cos(angles) * sizes
        if s.regressors:
            columns[:, pattern + turns.size : -1] = self.regressors[:, s.regressors]
        columns[:, -1] = self.working(s.log)
        return columns


@lru_cache(maxsize=4096)
def waves(s: Structure, seasons: tuple[float, ...]) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each pattern column's radians a step, phase and prior size. No frequency appears twice."""
    taken = {round(k / s.period, 12) for k in range(s.period)} if s.seasonal_d else set()
    rows = []
    for season, count in zip(seasons, s.harmonics, strict=True):
        for k in range(1, count + 1):
            if (frequency := round(k / season, 12)) not in taken:
                taken.add(frequency)
                size = k**-beliefs.HARMONIC_DECAY
                phases = [0.0] if 2 * k == season else [0.0, -math.pi / 2]
                rows += [(2 * math.pi * k / season, phase, size) for phase in phases]
    turns, phase, sizes = np.array(rows).reshape(-1, 3).T
    return turns, phase, sizes


@lru_cache(maxsize=4096)
def column_groups(s: Structure, seasons: tuple[float, ...]) -> IntArray:
    counts = {"drift": 1, "pattern": waves(s, seasons)[0].size, "regressors": len(s.regressors)}
    groups = [index for index, name in enumerate(s.groups) for _ in range(counts[name])]
    return np.array([FLAT] * (s.lead == 0) + groups, dtype=np.int64)
