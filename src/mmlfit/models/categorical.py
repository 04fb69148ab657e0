"""Sequences of categories."""

import math
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln, polygamma, softmax

from mmlfit.core.arrays import FloatArray, as_count
from mmlfit.core.ball import gamma_penalty
from mmlfit.core.extremes import TINY, safe_log
from mmlfit.models.conjugate import Proportions
from mmlfit.models.contract import Family, Problem, require
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Dirichlet
from mmlfit.models.priors import as_shares

# With more categories than this, the search follows the gamma form and its gradient.
_FEW = 8


class Categorical(Family):
    """Independent outcomes 0, 1, ..., ``categories`` - 1 with probabilities ``p``.

    The prior of ``p`` is a SciPy ``dirichlet``, or ``"jeffreys"``; by default it is uniform.
    """

    def __init__(self, categories: int, p: Any = None) -> None:
        super().__init__(p=p)
        self.categories = as_count(categories, "categories", 2)
        self._p = as_shares("p", p, self.categories)

    def arguments(self) -> list[str]:
        return [str(self.categories)]

    def given(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        y = self.observations(y, X)
        allowed = (y % 1 == 0) & (y >= 0) & (y < self.categories)
        require(y, allowed, f"whole numbers from 0 to {self.categories - 1}")
        problem = _Outcomes(y, Layout({"p": self._p}))
        problem.statistics = np.bincount(y.astype(int), minlength=self.categories).astype(float)
        problem.hyper = self._p.alpha if isinstance(self._p, Dirichlet) else None
        return problem


class _Outcomes(Proportions):
    def probabilities(self, points: FloatArray) -> FloatArray:
        return self.layout.split(points)["p"]

    def draw(self, hyper: FloatArray, size: int, rng: np.random.Generator) -> FloatArray:
        return rng.dirichlet(hyper, size)

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        """The expectation of a category's indicator is its probability."""
        return np.array(self.probabilities(points))

    def distribution(self, stated: FloatArray) -> Any:
        from scipy.stats import rv_discrete

        shares = self.probabilities(stated)[0]
        return rv_discrete(values=(np.arange(len(shares)), shares / shares.sum()))()

    def log_fisher(self, stated: FloatArray) -> float | None:
        assert self.hyper is not None
        log_p, latent = safe_log(stated), self.layout.to_latent(stated[None])[0]
        density = (self.hyper - 1) @ log_p - self.log_normaliser(self.hyper)
        stretch = -(latent @ latent + len(latent) * math.log(2 * math.pi)) / 2 - density
        return len(latent) * math.log(self.n) - log_p.sum() + 2 * stretch

    def estimate(self, draws: FloatArray) -> FloatArray | None:
        if self.hyper is None or len(self.hyper) <= _FEW:
            return None
        start = self.statistics + self.hyper / 2
        found = minimize(self._length, np.log(start), (self.hyper,), "L-BFGS-B", True, tol=1e-12)
        return softmax(found.x)

    def _length(self, logits: FloatArray, alpha: FloatArray) -> tuple[float, FloatArray]:
        """The gamma form's length, but for a constant, and its gradient."""
        p = np.maximum(softmax(logits), TINY)
        counts, log_p = self.n * p, np.log(p)
        hyper = alpha + counts
        log_z = gammaln(hyper).sum() - counts @ log_p
        variance = max(counts**2 @ polygamma(1, hyper) - self.n**2 * polygamma(1, hyper.sum()), 0)
        spread = counts * (2 * polygamma(1, hyper) + counts * polygamma(2, hyper))
        rate = digamma(variance + 1) - math.log1p(variance) + 1 / (variance + 1)
        slope = counts * (log_p - digamma(hyper) + rate * spread) - self.statistics
        length = gamma_penalty(float(log_z), float(variance)) - self.statistics @ log_p
        return length, slope - p * slope.sum()
