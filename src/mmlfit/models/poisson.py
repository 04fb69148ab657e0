"""Counts of events."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln

from mmlfit.core.arrays import FloatArray
from mmlfit.models.conjugate import Rate, gamma_hyper
from mmlfit.models.contract import Family, Problem, require
from mmlfit.models.general.standard import as_scipys, typical_values
from mmlfit.models.layout import Layout
from mmlfit.models.priors import bounded


class Poisson(Family):
    """Independent counts with mean ``rate``, whose default prior is exponential about theirs."""

    scaled_defaults = ("rate",)

    def __init__(self, rate: Any = None) -> None:
        super().__init__(rate=rate)
        if rate is not None:
            bounded("rate", rate, 0)

    def given(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        y = self.observations(y, X)
        require(y, (y % 1 == 0) & (y >= 0), "counts")
        rate = self._rate(y)
        problem = _Counts(y, Layout({"rate": bounded("rate", rate, 0)}))
        problem.statistics = np.array([y.sum(), len(y)])
        problem.base, problem.hyper = -gammaln(y + 1).sum(), gamma_hyper(rate)
        return problem

    def given_censored(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        values = self.observations(typical_values(y), X)
        require(values, values >= 0, "counts")
        rate = bounded("rate", self._rate(values), 0)
        return as_scipys(y, {"rate": rate}, _counts, None, None)

    def _rate(self, y: FloatArray) -> Any:
        rate = self.parameters["rate"]
        return stats.expon(scale=(y.sum() + 1) / len(y)) if rate is None else rate


def _counts(rate: FloatArray) -> tuple[Any, dict[str, Any]]:
    return stats.poisson, {"mu": rate, "loc": 0.0}


class _Counts(Rate):
    discrete = True

    def expected(self, points: FloatArray) -> FloatArray:
        return self.n * np.hstack([self.rate(points), np.ones((len(points), 1))])

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> Any:
        return rng.poisson(self.rate(stated).item(), self.n)

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        return self.for_each_row(self.rate(points), X)

    def distribution(self, stated: FloatArray) -> Any:
        return stats.poisson(self.rate(stated).item())
