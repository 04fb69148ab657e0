"""Waiting times."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.extremes import TINY, safe_log
from mmlfit.core.intervals import Intervals
from mmlfit.core.transforms import SCALE_RANGE
from mmlfit.models.conjugate import Rate, gamma_hyper
from mmlfit.models.contract import Family, Problem, require
from mmlfit.models.general.standard import as_scipys, typical_values
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import log_uniform
from mmlfit.models.priors import bounded


class Exponential(Family):
    """Independent waiting times with mean ``1 / rate``, which by default is log-uniform."""

    scaled_defaults = ("rate",)

    def __init__(self, rate: Any = None) -> None:
        super().__init__(rate=rate)
        if rate is not None:
            bounded("rate", rate, TINY)

    def given(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        y = self.observations(y, X)
        kind, rate = _RoundedWaits if precision else _Waits, self._rate(y, precision)
        problem = kind(y, Layout({"rate": bounded("rate", rate, TINY)}), precision)
        problem.statistics = np.array([len(y), y.sum()])
        problem.hyper = None if precision else gamma_hyper(rate)
        return problem

    def given_censored(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        rate = self._rate(self.observations(typical_values(y), X), precision)
        return as_scipys(y, {"rate": bounded("rate", rate, TINY)}, _waits, None, precision)

    def _rate(self, y: FloatArray, precision: float | None) -> Any:
        require(y, y >= 0, "no negative number")
        if self.parameters["rate"] is not None:
            return self.parameters["rate"]
        unit = y.mean() or precision or 1.0
        return log_uniform(1 / (SCALE_RANGE[1] * unit), 1 / (SCALE_RANGE[0] * unit))


def _waits(rate: FloatArray) -> tuple[Any, dict[str, Any]]:
    return stats.expon, {"loc": 0.0, "scale": 1 / rate}


class _Waits(Rate):
    def expected(self, points: FloatArray) -> FloatArray:
        return self.n * np.hstack([np.ones((len(points), 1)), 1 / self.rate(points)])

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        return self.rounded(rng.exponential(1 / self.rate(stated).item(), self.n))

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        return self.for_each_row(1 / self.rate(points), X)

    def distribution(self, stated: FloatArray) -> Any:
        return stats.expon(scale=1 / self.rate(stated).item())


class _ExponentialTails(NamedTuple):
    rate: FloatArray

    def tail_and_share(self, observed: Intervals) -> tuple[FloatArray, FloatArray]:
        low, width = observed.values - observed.below, observed.below + observed.above
        return -self.rate * low, -np.expm1(-self.rate * width)

    def log_density(self, values: FloatArray, chosen: BoolArray) -> FloatArray:
        return (np.log(self.rate) - self.rate * values)[chosen]


class _RoundedWaits(_Waits):
    """Each value stands for its cell, which is cut short at zero. No prior is conjugate to that."""

    precision: float

    def __init__(self, y: FloatArray, layout: Layout, precision: Any) -> None:
        super().__init__(y, layout, precision)
        # Waits have no memory, so each cell may be moved to start at zero.
        self.waited = np.maximum(y - precision / 2, 0).sum()
        widths = Intervals.of(np.minimum(y + precision / 2, precision), grouped=True)
        self.cells = widths._replace(below=widths.values)

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        rate = self.rate(points)
        return self.cells.log_likelihood(_ExponentialTails(rate)) - rate[:, 0] * self.waited

    def natural(self, points: FloatArray) -> FloatArray:
        """For the counts of the half cell at zero and of whole cells, and the steps waited."""
        decay = self.rate(points) * self.precision
        return np.hstack([safe_log(-np.expm1(-decay * [0.5, 1])), -decay])

    def expected(self, points: FloatArray) -> FloatArray:
        decay = self.rate(points) * self.precision
        later = np.exp(-decay / 2)
        return self.n * np.hstack([1 - later, later, later * (-1 / np.expm1(-decay) - 0.5)])
