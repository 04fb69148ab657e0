"""Draws from one parameter's prior that both sides of a message can repeat exactly."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.random_code.arithmetic import cholesky, exp, log, product
from mmlfit.inference.random_code.stream import Shape, Stream
from mmlfit.models.scipy_families import scipy_arguments

# SciPy's quantiles are rounded to so many bits, which hides how they were computed.
_QUANTILE_BITS = 26
# The sender passes over those that come within this share of a step of rounding the other way.
_GUARD = 1 / 1024

Draw = Callable[[Stream, Shape], FloatArray]
"""Fills an array of shape (draws, *parameter's shape)."""


class PriorSampler(NamedTuple):
    """``guarded``, if there is one, is the sender's `draw`: NaN where a receiver could differ."""

    draw: Draw
    guarded: Draw | None = None


def sampler_of(name: str, prior: Any) -> PriorSampler:
    """The sampler of a frozen SciPy distribution."""
    kind = type(prior).__name__
    if kind == "dirichlet_frozen":
        return dirichlet(prior.alpha)
    if kind == "multivariate_normal_frozen":
        mean, factor = prior.mean, cholesky(prior.cov)
        return PriorSampler(lambda stream, shape: mean + product(stream.normal(shape), factor.T))
    family, given = scipy_arguments(prior)
    if not family:
        raise ValueError(f"a message needs the prior of {name} as a frozen SciPy distribution")
    given = {key: np.asarray(value, dtype=np.float64) for key, value in given.items()}
    loc, scale = given.pop("loc"), given.pop("scale", 1.0)

    def moved(standard: Callable[..., FloatArray]) -> Draw:
        return lambda stream, shape: loc + scale * standard(stream, shape, **given)

    if family in _STANDARD_FORMS:
        return PriorSampler(moved(_STANDARD_FORMS[family]))
    quantiles = partial(_quantiles, prior.dist)
    return PriorSampler(moved(partial(quantiles, 0.0)), moved(partial(quantiles, _GUARD)))


def dirichlet(alpha: Any) -> PriorSampler:
    def draw(stream: Stream, shape: Shape) -> FloatArray:
        logs = stream.log_gamma(np.asarray(alpha, dtype=np.float64), shape)
        sizes = exp(logs - logs.max(axis=1, keepdims=True))
        return sizes / np.cumsum(sizes, axis=1)[:, -1:]

    return PriorSampler(draw)


def cuts_among(places: int) -> PriorSampler:
    """Cuts that are uniform over the subsets of 1, ..., ``places``."""
    return PriorSampler(lambda stream, shape: stream.subsets(shape[0], shape[1], places))


def _beta(stream: Stream, shape: Shape, a: FloatArray, b: FloatArray) -> FloatArray:
    # So that every way of writing the uniform prior reads the same messages.
    if (a == 1).all() and (b == 1).all():
        return stream.uniform(shape)
    first = stream.log_gamma(a, shape)
    return 1 / (1 + exp(stream.log_gamma(b, shape) - first))


def _log_uniform(stream: Stream, shape: Shape, a: FloatArray, b: FloatArray) -> FloatArray:
    return exp(log(a) + (log(b) - log(a)) * stream.uniform(shape))


# By SciPy's names, before loc and scale. Adding one would change the draws of stored messages.
_STANDARD_FORMS: dict[str, Callable[..., FloatArray]] = {
    "uniform": Stream.uniform,
    "norm": Stream.normal,
    "beta": _beta,
    "loguniform": _log_uniform,
    "reciprocal": _log_uniform,
    "halfnorm": lambda stream, shape: np.abs(stream.normal(shape)),
    "lognorm": lambda stream, shape, s: exp(s * stream.normal(shape)),
    "expon": lambda stream, shape: -log(stream.uniform(shape)),
    "gamma": lambda stream, shape, a: exp(stream.log_gamma(a, shape)),
    "invgamma": lambda stream, shape, a: exp(-stream.log_gamma(a, shape)),
}


def _quantiles(family: Any, guard: float, stream: Stream, shape: Shape, /, **given: Any) -> Any:
    shares = stream.uniform(shape)
    values = family.ppf(shares, **given)
    if hasattr(family, "pmf"):
        if not guard:
            return values
        below, through = family.cdf(values - 1, **given), family.cdf(values, **given)
        safe = np.minimum(shares - below, through - shares) > guard / (1 << _QUANTILE_BITS)
        return np.where(safe, values, np.nan)
    fraction, power = np.frexp(values)
    steps = fraction * (1 << _QUANTILE_BITS)
    rounded = np.ldexp(np.rint(steps), power - _QUANTILE_BITS)
    if not guard:
        return rounded
    low, high = family.support(**given)
    safe = (np.abs(steps - np.rint(steps)) < 0.5 - guard) & (low <= rounded) & (rounded <= high)
    return np.where(safe, rounded, np.nan)
