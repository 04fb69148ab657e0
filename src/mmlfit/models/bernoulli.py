"""Sequences of 0 and 1."""

from typing import Any

import numpy as np
from scipy import stats

from mmlfit.core.arrays import FloatArray
from mmlfit.models.conjugate import Proportions
from mmlfit.models.contract import Family, Problem, require
from mmlfit.models.layout import Layout
from mmlfit.models.priors import bounded
from mmlfit.models.scipy_families import scipy_arguments


class Bernoulli(Family):
    """Independent outcomes that are 1 with probability ``p``, whose default prior is uniform.

    The sequence is coded, not only its count.
    """

    def __init__(self, p: Any = None) -> None:
        super().__init__(p=p)
        if isinstance(p, str) and p == "jeffreys":
            p = stats.beta(0.5, 0.5)
        self._prior = stats.uniform(0, 1) if p is None else p
        self._layout = Layout({"p": bounded("p", self._prior, 0, 1)})

    def given(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        y = self.observations(y, X)
        require(y, (y == 0) | (y == 1), "only 0 and 1")
        problem = _Trials(y, self._layout)
        problem.statistics = np.array([len(y) - y.sum(), y.sum()])
        name, given = scipy_arguments(self._prior)
        if name in ("beta", "uniform") and (given["loc"], given["scale"]) == (0, 1):
            problem.hyper = np.array([given.get("b", 1), given.get("a", 1)], dtype=np.float64)
        return problem


class _Trials(Proportions):
    def probabilities(self, points: FloatArray) -> FloatArray:
        p = self.layout.split(points)["p"]
        return np.hstack([1 - p, p])

    def draw(self, hyper: FloatArray, size: int, rng: np.random.Generator) -> FloatArray:
        return rng.beta(hyper[1], hyper[0], (size, 1))

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        return self.for_each_row(self.layout.split(points)["p"], X)

    def distribution(self, stated: FloatArray) -> Any:
        return stats.bernoulli(self.layout.named(stated)["p"])
