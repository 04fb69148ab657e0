"""Priors, each a map from standard normal coordinates to one parameter's values, and back."""

import inspect
import math
from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import numpy as np
from scipy.special import betainc as beta_cdf
from scipy.special import betainccinv, betaincinv, ndtr, ndtri

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.core.transforms import SCALE_RANGE

# Past this many standard deviations a normal tail underflows.
FARTHEST = 37.5

TINY = 1e-300
"""The lower bound of a parameter that must be positive."""


class Prior(ABC):
    """The prior of one parameter of this shape. Values are flat, (m, size)."""

    discrete = False
    bounds = (-math.inf, math.inf)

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
        _require_within(name, value, *self.bounds)

    def flat(self, values: Any) -> FloatArray:
        return np.broadcast_to(np.asarray(values, dtype=np.float64), self.shape).ravel()


class Gaussian(Prior):
    """Independent normals."""

    def __init__(self, mean: Any, sd: Any, shape: tuple[int, ...] = ()) -> None:
        super().__init__(shape)
        self.mean, self.sd = self.flat(mean), self.flat(sd)

    def from_latent(self, latent: FloatArray) -> FloatArray:
        return self.mean + self.sd * latent

    def to_latent(self, values: FloatArray) -> FloatArray:
        return (values - self.mean) / self.sd


class Uniform(Prior):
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
        self.logarithm = logarithm

    def from_latent(self, latent: FloatArray) -> FloatArray:
        return np.exp(np.clip(self.logarithm.from_latent(latent), -700, 700))

    def to_latent(self, values: FloatArray) -> FloatArray:
        return self.logarithm.to_latent(np.log(np.maximum(values, 1e-304)))


class Quantiles(Prior):
    """Any frozen SciPy distribution of one variable. Each tail is read from its own end."""

    def __init__(self, frozen: Any, shape: tuple[int, ...] = ()) -> None:
        super().__init__(shape)
        self.frozen, self.discrete = frozen, hasattr(frozen, "pmf")

    def from_latent(self, latent: FloatArray) -> FloatArray:
        latent = latent.reshape(len(latent), *self.shape)
        if self.discrete:
            values = self.frozen.ppf(np.clip(ndtr(latent), 1e-300, 1 - 1e-15))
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
        left = np.maximum(np.cumsum(values[:, ::-1], axis=1)[:, ::-1], 1e-300)
        below = beta_cdf(self.alpha[:-1], self.rest, values[:, :-1] / left[:, :-1])
        above = beta_cdf(self.rest, self.alpha[:-1], left[:, 1:] / left[:, :-1])
        return tails_to_latent(below, above)

    def check(self, name: str, value: FloatArray) -> None:
        if (value < 0).any() or abs(value.sum() - 1) > 1e-6:
            raise ValueError(f"{name} must be probabilities that sum to 1, not {value}")


class CorrelatedGaussian(Prior):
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


def default_scale(unit: float) -> Prior:
    """The default prior of a scale parameter, for data whose own scale is ``unit``."""
    return log_uniform(SCALE_RANGE[0] * unit, SCALE_RANGE[1] * unit)


def as_parameter(name: str, given: Any, shape: tuple[int, ...] | None = None) -> Prior | FloatArray:
    """Turn what a user gave into a prior or a known value, of this shape or else of its own."""
    if isinstance(given, str) and given == "jeffreys":
        raise ValueError(f"{name} has no proper Jeffreys prior here: give a SciPy distribution")
    if isinstance(given, str):
        raise ValueError(f"{name} must be a number or a frozen SciPy distribution, not {given!r}")
    if callable(given) and hasattr(given, "rvs"):
        raise ValueError(f"the prior of {name} needs its arguments, as in norm(0, 1)")
    if hasattr(given, "ppf"):
        return _univariate(name, given, shape)
    if isinstance(given, Prior) or hasattr(given, "rvs"):
        prior = given if isinstance(given, Prior) else _multivariate(name, given)
        if shape not in (None, prior.shape):
            raise ValueError(f"{name} must have shape {shape}, but its prior has {prior.shape}")
        return prior
    value = as_floats(given, name, ndim=(0, 1, 2, 3))
    return np.array(np.broadcast_to(value, _fitted(name, value.shape, shape)))


def bounded(name: str, given: Any, low: float, high: float = math.inf) -> Prior | FloatArray:
    """As `as_parameter`, for a scalar whose value or prior must lie within limits."""
    parameter = as_parameter(name, given, ())
    if isinstance(parameter, Prior):
        reach = parameter.from_latent(np.array([[-6.0], [6.0]]))
        _require_within(f"the prior of {name}", np.where(reach == 0, low, reach), low, high)
        parameter.bounds = low, high
    else:
        _require_within(name, parameter, low, high)
    return parameter


def _require_within(name: str, values: FloatArray, low: float, high: float) -> None:
    outside = values[(values < low) | (values > high)]
    if outside.size:
        span = f"from {low:g} to {high:g}" if high < math.inf else f"at least {low:g}"
        raise ValueError(
            f"{name} must be {'positive' if low == TINY else span}, not {outside[0]:g}"
        )


def scipy_arguments(frozen: Any) -> tuple[str, dict[str, Any]]:
    """A frozen distribution's SciPy name, and all its arguments by name. Else ``("", {})``."""
    if not hasattr(frozen, "dist") or not hasattr(frozen, "kwds"):
        return "", {}
    family = frozen.dist
    bound = scipy_signature(family).bind(*frozen.args, **frozen.kwds)
    bound.apply_defaults()
    return scipy_name(family), dict(bound.arguments)


def scipy_name(family: Any) -> str:
    # A user's subclass may reuse a name, and must not be taken for SciPy's own.
    own = type(family).__module__.startswith("scipy.") and type(family).__name__.endswith("_gen")
    return family.name if own else type(family).__name__


def scipy_signature(family: Any) -> inspect.Signature:
    """The arguments of a SciPy family: its shapes, then loc and, if continuous, scale."""
    return _signature(family.shapes or "", hasattr(family, "pdf"))


def tails_to_latent(below: FloatArray, above: FloatArray) -> FloatArray:
    """The normal quantile with these tail masses, read from the smaller."""
    depth = np.maximum(ndtri(np.maximum(np.minimum(below, above), 0)), -FARTHEST)
    return np.where(below < above, depth, -depth)


def describe(given: Any) -> str:
    """A parameter as a user would type it, or its shape where that would be long."""
    if name := scipy_arguments(given)[0]:
        words = [*map(describe, given.args), *(f"{k}={describe(v)}" for k, v in given.kwds.items())]
        return f"{name}({', '.join(words)})"
    if isinstance(given, np.ndarray | list | tuple):
        return str(np.asarray(given).tolist()) if np.size(given) <= 6 else f"<{np.shape(given)}>"
    if isinstance(given, str):
        return repr(given)
    if isinstance(given, int | float | np.number):
        return f"{given:g}"
    return type(given).__name__.removesuffix("_frozen")


@cache
def _signature(shapes: str, continuous: bool) -> inspect.Signature:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    required = [inspect.Parameter(name, kind) for name in shapes.replace(",", " ").split()]
    defaults = {"loc": 0.0, "scale": 1.0} if continuous else {"loc": 0.0}
    optional = [inspect.Parameter(name, kind, default=value) for name, value in defaults.items()]
    return inspect.Signature(required + optional)


def _univariate(name: str, frozen: Any, shape: tuple[int, ...] | None) -> Prior:
    with np.errstate(all="ignore"):
        median = np.asarray(frozen.ppf(0.5))
    if not np.isfinite(median).all():
        raise ValueError(f"the prior of {name}, {describe(frozen)}, has invalid arguments")
    shape = _fitted(name, median.shape, shape)
    family, given = scipy_arguments(frozen)
    if family == "norm":
        return Gaussian(given["loc"], given["scale"], shape)
    if family == "uniform":
        return Uniform(given["loc"], np.add(given["loc"], given["scale"]), shape)
    if family == "lognorm" and not np.any(given["loc"]):
        return Exponentiated(Gaussian(np.log(given["scale"]), given["s"], shape))
    if family == "loguniform" and not np.any(given["loc"]):
        low, high = frozen.support()
        return log_uniform(low, high, shape)
    return Quantiles(frozen, shape)


def _multivariate(name: str, frozen: Any) -> Prior:
    kind = type(frozen).__name__.removesuffix("_frozen")
    if kind == "dirichlet":
        return Dirichlet(np.asarray(frozen.alpha, dtype=np.float64))
    if kind == "multivariate_normal":
        return CorrelatedGaussian(frozen.mean, np.linalg.cholesky(frozen.cov))
    raise ValueError(
        f"the prior of {name} is a {kind}; of SciPy's multivariate distributions, "
        "dirichlet and multivariate_normal can be priors"
    )


def _fitted(name: str, own: tuple[int, ...], shape: tuple[int, ...] | None) -> tuple[int, ...]:
    if shape is not None and own not in ((), shape):
        raise ValueError(f"{name} must have shape {shape}, not {own}")
    return own if shape is None else shape
