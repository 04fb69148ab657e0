"""One-parameter families, each seen through its sufficient statistic ``t``, whose mean is ``m``.

The best estimate for a cell sets ``m`` to the cell's mean of ``t``. Beyond the best fit to each
data set, the detail then costs ``divergence(t, m)``, whose mean is
``E potential(t) - potential(m)``.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, rel_entr, xlogy

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import TINY


@dataclass(frozen=True)
class Statistic(ABC):
    """The statistic of ``n`` observations: unless a subclass says otherwise, their sum."""

    n: int
    name: ClassVar[str]
    low: ClassVar[float] = 0

    @property
    def high(self) -> float:
        return math.inf

    def mean(self, parameter: FloatArray) -> FloatArray:
        return self.n * parameter

    def parameter(self, m: FloatArray) -> FloatArray:
        return np.minimum(m, self.high) / self.n

    @abstractmethod
    def divergence(self, t: Any, m: Any) -> FloatArray: ...

    @abstractmethod
    def potential(self, m: FloatArray) -> FloatArray: ...

    @abstractmethod
    def log_peak(self, t: FloatArray) -> Any:
        """The log-probability of t at m = t; for a `Measurement`, its density in ``u``."""

    def best_fit(self, t: FloatArray) -> Any:
        """The data's mean length under the parameter that fits them best."""
        return -self.potential(t)


class Successes(Statistic):
    name = "the number of ones"

    @property
    def high(self) -> float:
        return self.n

    def divergence(self, t: Any, m: Any) -> FloatArray:
        return rel_entr(t, m) + rel_entr(self.n - t, self.n - m)

    def potential(self, m: FloatArray) -> FloatArray:
        ones, zeros = np.maximum(m / self.n, TINY), np.maximum(1 - m / self.n, TINY)
        return self.n * (ones * np.log(ones) + zeros * np.log(zeros))

    def log_peak(self, t: FloatArray) -> FloatArray:
        return gammaln(self.n + 1) - gammaln(t + 1) - gammaln(self.n - t + 1) + self.potential(t)


class Events(Statistic):
    """Poisson counts. `best_fit` leaves out their log-factorials, which t does not determine."""

    name = "the sum of the counts"

    def divergence(self, t: Any, m: Any) -> FloatArray:
        return rel_entr(t, m) - t + m

    def potential(self, m: FloatArray) -> FloatArray:
        return m * (np.log(np.maximum(m / self.n, TINY)) - 1)

    def log_peak(self, t: FloatArray) -> FloatArray:
        return xlogy(t, t) - t - gammaln(t + 1)


@dataclass(frozen=True)
class Measurement(Statistic):
    """The sample mean in units from an origin. In the coordinate ``u`` its spread is about 1."""

    unit: float
    origin: float = 0.0
    name = "the mean"

    def sample_mean(self, t: FloatArray) -> FloatArray:
        return self.origin + self.unit * t

    @abstractmethod
    def to_u(self, t: Any) -> FloatArray: ...

    @abstractmethod
    def from_u(self, u: FloatArray) -> FloatArray: ...


class NormalMean(Measurement):
    """The unit is the standard error."""

    low = -math.inf

    def mean(self, parameter: FloatArray) -> FloatArray:
        return (parameter - self.origin) / self.unit

    def parameter(self, m: FloatArray) -> FloatArray:
        return self.sample_mean(m)

    def divergence(self, t: Any, m: Any) -> FloatArray:
        return (t - m) ** 2 / 2

    def potential(self, m: FloatArray) -> FloatArray:
        return m**2 / 2

    def log_peak(self, t: FloatArray) -> float:
        return -math.log(2 * math.pi) / 2

    def best_fit(self, t: FloatArray) -> float:
        return self.n * math.log(math.sqrt(2 * math.pi * self.n) * self.unit) + (self.n - 1) / 2

    def to_u(self, t: Any) -> FloatArray:
        return t

    def from_u(self, u: FloatArray) -> FloatArray:
        return u


class MeanWait(Measurement):
    def mean(self, parameter: FloatArray) -> FloatArray:
        return 1 / (parameter * self.unit)

    def parameter(self, m: FloatArray) -> FloatArray:
        return 1 / self.sample_mean(m)

    def divergence(self, t: Any, m: Any) -> FloatArray:
        return self.n * (t / m - 1 - np.log(t / m))

    def potential(self, m: FloatArray) -> FloatArray:
        return -self.n * np.log(m)

    def log_peak(self, t: FloatArray) -> float:
        return (self.n - 0.5) * math.log(self.n) - self.n - math.lgamma(self.n)

    def best_fit(self, t: FloatArray) -> FloatArray:
        return self.n * (1 + np.log(t * self.unit))

    def to_u(self, t: Any) -> FloatArray:
        return math.sqrt(self.n) * np.log(t)

    def from_u(self, u: FloatArray) -> FloatArray:
        return np.exp(u / math.sqrt(self.n))
