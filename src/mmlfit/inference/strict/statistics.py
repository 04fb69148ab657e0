"""One-parameter families, each seen through its sufficient statistic ``t``, whose mean is ``m``.

The best estimate for a cell sets ``m`` to the cell's mean of ``t``. Beyond the best fit to each
data set, the detail then costs ``divergence(t, m)``, whose mean is
``E potential(t) - potential(m)``.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import gammaln, rel_entr, xlogy

from mmlfit.core.arrays import FloatArray

_TINY = 1e-300


class Statistic(ABC):
    """The statistic of ``n`` observations. ``name`` is what users see of it, through `shown`."""

    name: str
    low: float = 0
    high: float = math.inf

    def __init__(self, n: int) -> None:
        self.n = n

    @abstractmethod
    def mean(self, parameter: FloatArray) -> FloatArray: ...

    @abstractmethod
    def parameter(self, m: FloatArray) -> FloatArray: ...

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

    def observed(self, y: FloatArray) -> float:
        return float(y.sum())


class Successes(Statistic):
    name = "the number of ones"

    def __init__(self, n: int) -> None:
        super().__init__(n)
        self.high = n

    def mean(self, parameter: FloatArray) -> FloatArray:
        return self.n * parameter

    def parameter(self, m: FloatArray) -> FloatArray:
        return np.minimum(m / self.n, 1)

    def divergence(self, t: Any, m: Any) -> FloatArray:
        return rel_entr(t, m) + rel_entr(self.n - t, self.n - m)

    def potential(self, m: FloatArray) -> FloatArray:
        ones, zeros = np.maximum(m / self.n, _TINY), np.maximum(1 - m / self.n, _TINY)
        return self.n * (ones * np.log(ones) + zeros * np.log(zeros))

    def log_peak(self, t: FloatArray) -> FloatArray:
        return gammaln(self.n + 1) - gammaln(t + 1) - gammaln(self.n - t + 1) + self.potential(t)


class Events(Statistic):
    """Poisson counts. `best_fit` leaves out their log-factorials, which t does not determine."""

    name = "the sum of the counts"

    def mean(self, parameter: FloatArray) -> FloatArray:
        return self.n * parameter

    def parameter(self, m: FloatArray) -> FloatArray:
        return m / self.n

    def divergence(self, t: Any, m: Any) -> FloatArray:
        return rel_entr(t, m) - t + m

    def potential(self, m: FloatArray) -> FloatArray:
        return m * (np.log(np.maximum(m / self.n, _TINY)) - 1)

    def log_peak(self, t: FloatArray) -> FloatArray:
        return xlogy(t, t) - t - gammaln(t + 1)


class Measurement(Statistic):
    """A continuous statistic, with a coordinate ``u`` in which its spread is about 1 everywhere."""

    name = "the mean"

    @abstractmethod
    def to_u(self, t: Any) -> FloatArray: ...

    @abstractmethod
    def from_u(self, u: FloatArray) -> FloatArray: ...

    @abstractmethod
    def shown(self, t: FloatArray) -> FloatArray:
        """The sample mean."""

    def observed(self, y: FloatArray) -> float:
        return float(y.mean())


class NormalMean(Measurement):
    """``t`` counts standard errors from ``origin``."""

    low = -math.inf

    def __init__(self, n: int, sd: float, origin: float) -> None:
        super().__init__(n)
        self.sd, self.origin, self.unit = sd, origin, sd / math.sqrt(n)

    def mean(self, parameter: FloatArray) -> FloatArray:
        return (parameter - self.origin) / self.unit

    def parameter(self, m: FloatArray) -> FloatArray:
        return self.origin + self.unit * m

    def shown(self, t: FloatArray) -> FloatArray:
        return self.parameter(t)

    def divergence(self, t: Any, m: Any) -> FloatArray:
        return (t - m) ** 2 / 2

    def potential(self, m: FloatArray) -> FloatArray:
        return m**2 / 2

    def log_peak(self, t: FloatArray) -> float:
        return -math.log(2 * math.pi) / 2

    def best_fit(self, t: FloatArray) -> float:
        return self.n * math.log(math.sqrt(2 * math.pi) * self.sd) + (self.n - 1) / 2

    def to_u(self, t: Any) -> FloatArray:
        return t

    def from_u(self, u: FloatArray) -> FloatArray:
        return u


class MeanWait(Measurement):
    """``t`` is the sample mean, in multiples of ``unit``."""

    def __init__(self, n: int, unit: float) -> None:
        super().__init__(n)
        self.unit = unit

    def mean(self, parameter: FloatArray) -> FloatArray:
        return 1 / (parameter * self.unit)

    def parameter(self, m: FloatArray) -> FloatArray:
        return 1 / (m * self.unit)

    def shown(self, t: FloatArray) -> FloatArray:
        return t * self.unit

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
