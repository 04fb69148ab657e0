"""Exponential families, and the closed forms that a conjugate prior gives them."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import loggamma

from mmlfit.core.arrays import ComplexArray, FloatArray
from mmlfit.core.ball import Transform
from mmlfit.core.extremes import overflowed, safe_log
from mmlfit.models.contract import Divergences, Problem
from mmlfit.models.scipy_families import scipy_arguments


class Conjugate(Problem):
    """``ln p(y | point) = base + statistics @ natural(point)``.

    The divergence is the same sum with expected statistics, so one marginal gives both
    transforms. ``hyper`` holds a conjugate prior's parameters; it is None for other priors.
    """

    unimodal = True
    likelihood_only = ("y",)
    statistics: FloatArray
    base = 0.0
    hyper: FloatArray | None = None

    @abstractmethod
    def natural(self, points: FloatArray) -> FloatArray:
        """The natural parameters, (m, f)."""

    @abstractmethod
    def expected(self, points: FloatArray) -> FloatArray:
        """The expected statistics of n observations, (m, f)."""

    @abstractmethod
    def log_normaliser(self, hyper: Any) -> Any:
        """The log of the conjugate prior's normalising constant, over the last axis."""

    @abstractmethod
    def draw(self, hyper: FloatArray, size: int, rng: np.random.Generator) -> FloatArray:
        """Points from the conjugate prior with these parameters."""

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        return overflowed(self.base + self.natural(points) @ self.statistics)

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        return self.divergence_to(points)(stated[None])[0]

    def divergence_to(self, points: FloatArray, near: FloatArray | None = None) -> Divergences:
        natural = self.natural(points).T

        def divergences(stated: FloatArray) -> FloatArray:
            expected = self.expected(stated)
            own = (expected * self.natural(stated)).sum(axis=1, keepdims=True)
            return overflowed(own - expected @ natural)

        return divergences

    def transform(self, stated: FloatArray) -> Transform | None:
        expected = self.expected(stated[None])[0]
        return self._transform(expected, -expected @ self.natural(stated[None])[0])

    def likelihood_transform(self) -> Transform | None:
        return self._transform(self.statistics, self.base)

    def posterior(self, size: int, rng: np.random.Generator) -> FloatArray | None:
        return None if self.hyper is None else self.draw(self.hyper + self.statistics, size, rng)

    def tilted(self, stated: FloatArray, size: int, rng: np.random.Generator) -> FloatArray | None:
        expected = self.expected(stated[None])[0]
        return None if self.hyper is None else self.draw(self.hyper + expected, size, rng)

    def _transform(self, statistics: FloatArray, base: float) -> Transform | None:
        if (hyper := self.hyper) is None:
            return None

        def log_z(b: ComplexArray) -> ComplexArray:
            tilted = self.log_normaliser(hyper + np.multiply.outer(b, statistics))
            return tilted - self.log_normaliser(hyper) + b * base

        return log_z


class Proportions(Conjugate):
    """Counts of outcomes, whose conjugate prior is Dirichlet."""

    discrete = True

    @abstractmethod
    def probabilities(self, points: FloatArray) -> FloatArray:
        """Each outcome's probability, (m, outcomes)."""

    def natural(self, points: FloatArray) -> FloatArray:
        return safe_log(self.probabilities(points))

    def expected(self, points: FloatArray) -> FloatArray:
        return self.n * self.probabilities(points)

    def log_normaliser(self, hyper: Any) -> Any:
        return loggamma(hyper).sum(axis=-1) - loggamma(hyper.sum(axis=-1))

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> Any:
        shares = self.probabilities(stated[None])[0]
        return rng.choice(len(shares), self.n, p=shares / shares.sum())


class Rate(Conjugate):
    """So many events in so much time, whose conjugate prior is gamma."""

    def rate(self, points: FloatArray) -> FloatArray:
        return self.layout.split(points)["rate"]

    def natural(self, points: FloatArray) -> FloatArray:
        return np.hstack([safe_log(self.rate(points)), -self.rate(points)])

    def log_normaliser(self, hyper: Any) -> Any:
        return loggamma(hyper[..., 0]) - hyper[..., 0] * np.log(hyper[..., 1])

    def draw(self, hyper: FloatArray, size: int, rng: np.random.Generator) -> FloatArray:
        return rng.gamma(hyper[0], 1 / hyper[1], (size, 1))


def gamma_hyper(prior: Any) -> FloatArray | None:
    """The shape and rate of a gamma or exponential prior."""
    name, given = scipy_arguments(prior)
    if name not in ("gamma", "expon") or given["loc"] != 0:
        return None
    return np.array([given.get("a", 1), 1 / given["scale"]], dtype=np.float64)
