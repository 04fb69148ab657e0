"""Priors, each a map from standard normal coordinates to one parameter's values, and back."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import betainc as beta_cdf
from scipy.special import betainccinv, betaincinv, ndtr, ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import LARGEST_EXPONENT, TINY
from mmlfit.core.transforms import SCALE_RANGE

# Past the first of these many standard deviations a prior has no mass to speak of, though samplers
# stray there. Past the second a normal tail underflows.
NEGLIGIBLE_DEPTH, FARTHEST = 6.0, 37.5
# The nearest that a quantile is read to 1, where SciPy would give infinity.
BELOW_ONE = 1 - 1e-15
# Probabilities that were typed or rounded may miss a sum of 1 by this much.
_SUM_SLACK = 1e-6


class Prior(ABC):
    """The prior of one parameter of this shape. Values are flat, (m, size)."""

    discrete = False
    bounds = (-math.inf, math.inf)
    """Where the model itself ends, if its family has said so."""

    elementwise = False
    """Whether each value has its own latent coordinate, and rises with it."""

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        self.shape = shape
        self.dimension = math.prod(shape)

    @abstractmethod
    def from_latent(self, latent: FloatArray) -> FloatArray:
        """Map standard normal rows, (m, dimension), to draws from the prior."""

    @abstractmethod
    def to_latent(self, values: FloatArray) -> FloatArray:
        """Invert `from_latent`. A discrete value maps to any latent point that gives it."""

    def check(self, name: str, value: FloatArray) -> None:
        """Raise ValueError if a user's stated value, (size,), names no distribution."""
        require_within(name, value, *self.bounds)

    def limits(self) -> FloatArray:
        """The ends of each value's support, (2, size), if the prior is `elementwise`."""
        return self.from_latent(np.repeat([[-np.inf], [np.inf]], self.dimension, axis=1))

    def flat(self, values: Any) -> FloatArray:
        return np.broadcast_to(np.asarray(values, dtype=np.float64), self.shape).ravel()


class IndependentNormals(Prior):
    elementwise = True

    def __init__(self, mean: Any, sd: Any, shape: tuple[int, ...] = ()) -> None:
        super().__init__(shape)
        self.mean, self.sd = self.flat(mean), self.flat(sd)

    def from_latent(self, latent: FloatArray) -> FloatArray:
        return self.mean + self.sd * latent

    def to_latent(self, values: FloatArray) -> FloatArray:
        return (values - self.mean) / self.sd


class Uniform(Prior):
    elementwise = True

    def __init__(self, low: Any, high: Any, shape: tuple[int, ...] = ()) -> None:
        super().__init__(shape)
        self.low, self.high = self.flat(low), self.flat(high)

    def from_latent(self, latent: FloatArray) -> FloatArray:
        return self.low + (self.high - self.low) * ndtr(latent)

    def to_latent(self, values: FloatArray) -> FloatArray:
        width = self.high - self.low
        return tails_to_latent((values - self.low) / width, (self.high - values) / width)


class Exponentiated(Prior):
    """A positive parameter whose logarithm has the given prior."""

    def __init__(self, logarithm: Prior) -> None:
        super().__init__(logarithm.shape)
        self.logarithm, self.elementwise = logarithm, logarithm.elementwise

    def limits(self) -> FloatArray:
        return np.exp(self.logarithm.limits())

    def from_latent(self, latent: FloatArray) -> FloatArray:
        logs = self.logarithm.from_latent(latent)
        return np.exp(np.clip(logs, -LARGEST_EXPONENT, LARGEST_EXPONENT))

    def to_latent(self, values: FloatArray) -> FloatArray:
        return self.logarithm.to_latent(np.log(np.maximum(values, math.exp(-LARGEST_EXPONENT))))


class Quantiles(Prior):
    """Any frozen SciPy distribution of one variable. Each tail is read from its own end."""

    elementwise = True

    def __init__(self, frozen: Any, shape: tuple[int, ...] = ()) -> None:
        super().__init__(shape)
        self.frozen, self.discrete = frozen, hasattr(frozen, "pmf")

    def limits(self) -> FloatArray:
        return np.array([self.flat(end) for end in self.frozen.support()])

    def from_latent(self, latent: FloatArray) -> FloatArray:
        latent = latent.reshape(len(latent), *self.shape)
        if self.discrete:
            values = self.frozen.ppf(np.clip(ndtr(latent), TINY, BELOW_ONE))
        else:
            tail = ndtr(-np.minimum(np.abs(latent), FARTHEST))
            low = latent < 0
            # SciPy skips the NaNs, so each quantile is computed once.
            below = self.frozen.ppf(np.where(low, tail, np.nan))
            values = np.where(low, below, self.frozen.isf(np.where(low, np.nan, tail)))
        return values.reshape(len(latent), self.dimension)

    def to_latent(self, values: FloatArray) -> FloatArray:
        values = values.reshape(len(values), *self.shape)
        half = self.frozen.pmf(values) / 2 if self.discrete else 0.0
        latent = tails_to_latent(self.frozen.cdf(values) - half, self.frozen.sf(values) + half)
        return latent.reshape(len(values), self.dimension)


class Dirichlet(Prior):
    """Probabilities that sum to 1, by breaking a stick."""

    def __init__(self, alpha: FloatArray) -> None:
        super().__init__((len(alpha),))
        self.alpha, self.dimension = alpha, len(alpha) - 1
        self.rest = np.cumsum(alpha[::-1])[::-1][1:]

    def from_latent(self, latent: FloatArray) -> FloatArray:
        tail = ndtr(-np.minimum(np.abs(latent), FARTHEST))
        share, low = np.empty_like(tail), latent < 0
        betaincinv(self.alpha[:-1], self.rest, tail, out=share, where=low)
        betainccinv(self.alpha[:-1], self.rest, tail, out=share, where=~low)
        values = np.ones((len(latent), len(self.alpha)))
        values[:, 1:] = np.cumprod(1 - share, axis=1)
        values[:, :-1] *= share
        return values

    def to_latent(self, values: FloatArray) -> FloatArray:
        left = np.maximum(np.cumsum(values[:, ::-1], axis=1)[:, ::-1], TINY)
        below = beta_cdf(self.alpha[:-1], self.rest, values[:, :-1] / left[:, :-1])
        above = beta_cdf(self.rest, self.alpha[:-1], left[:, 1:] / left[:, :-1])
        return tails_to_latent(below, above)

    def check(self, name: str, value: FloatArray) -> None:
        if (value < 0).any() or abs(value.sum() - 1) > _SUM_SLACK:
            raise ValueError(f"{name} must be probabilities that sum to 1, not {value}")


class CorrelatedNormals(Prior):
    """``mean + factor @ latent``, with a square factor."""

    def __init__(self, mean: FloatArray, factor: FloatArray) -> None:
        super().__init__((len(mean),))
        self.mean, self.factor = mean, factor

    def from_latent(self, latent: FloatArray) -> FloatArray:
        return self.mean + latent @ self.factor.T

    def to_latent(self, values: FloatArray) -> FloatArray:
        return np.linalg.solve(self.factor, (values - self.mean).T).T.astype(np.float64)


def log_uniform(low: Any, high: Any, shape: tuple[int, ...] = ()) -> Prior:
    return Exponentiated(Uniform(np.log(low), np.log(high), shape))


def log_normal(log_median: Any, log_sd: Any, shape: tuple[int, ...] = ()) -> Prior:
    return Exponentiated(IndependentNormals(log_median, log_sd, shape))


def default_scale(unit: float) -> Prior:
    """The default prior of a scale parameter, for data whose own scale is ``unit``."""
    return log_uniform(SCALE_RANGE[0] * unit, SCALE_RANGE[1] * unit)


def reach_around(centre: FloatArray) -> FloatArray:
    """How far from 0 each latent coordinate may go, for a target that lies about this centre."""
    return np.maximum(np.abs(centre) + NEGLIGIBLE_DEPTH / 2, NEGLIGIBLE_DEPTH)


def require_within(name: str, values: FloatArray, low: float, high: float) -> None:
    outside = values[(values < low) | (values > high)]
    if outside.size:
        span = f"from {low:g} to {high:g}" if high < math.inf else f"at least {low:g}"
        raise ValueError(
            f"{name} must be {'positive' if low == TINY else span}, not {outside[0]:g}"
        )


def tails_to_latent(below: FloatArray, above: FloatArray) -> FloatArray:
    """The normal quantile with these tail masses, read from the smaller."""
    depth = np.maximum(ndtri(np.maximum(np.minimum(below, above), 0)), -FARTHEST)
    return np.where(below < above, depth, -depth)
