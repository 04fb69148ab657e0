"""Turn what a user gave for a parameter into a known value or a `Prior`."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.core.extremes import TINY
from mmlfit.models import prior_maps as maps
from mmlfit.models.prior_maps import Prior
from mmlfit.models.scipy_families import as_frozen, describe, scipy_arguments

__all__ = ["TINY", "Prior", "as_parameter", "as_shares", "bounded"]


def as_parameter(name: str, given: Any, shape: tuple[int, ...] | None = None) -> Prior | FloatArray:
    """Turn what a user gave into a prior or a known value, of this shape or else of its own."""
    if isinstance(given, str) and given == "jeffreys":
        raise ValueError(f"{name} has no proper Jeffreys prior here: give a SciPy distribution")
    if isinstance(given, str):
        raise ValueError(f"{name} must be a number or a SciPy distribution, not {given!r}")
    if isinstance(given, type) or callable(given := as_frozen(given)):
        raise ValueError(f"the prior of {name} needs its arguments, as in norm(0, 1) or Normal()")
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
        reach = parameter.from_latent(maps.NEGLIGIBLE_DEPTH * np.array([[-1], [1]]))
        maps.require_within(f"the prior of {name}", np.where(reach == 0, low, reach), low, high)
        parameter.bounds = low, high
    else:
        maps.require_within(name, parameter, low, high)
    return parameter


def as_shares(name: str, given: Any, count: int) -> Prior | FloatArray:
    """As `as_parameter`, for so many shares that sum to 1. By default they are uniform."""
    if given is None or (isinstance(given, str) and given == "jeffreys"):
        alpha = np.full(count, 1.0 if given is None else 0.5)
        given = maps.Dirichlet(alpha) if count > 1 else [1.0]
    shares = as_parameter(name, given, (count,))
    if not isinstance(shares, Prior):
        maps.Dirichlet(np.ones(count)).check(name, shares)
    elif not isinstance(shares, maps.Dirichlet):
        raise ValueError(f"the prior of {name} must be a dirichlet, so that {name} sums to 1")
    return shares


def _univariate(name: str, frozen: Any, shape: tuple[int, ...] | None) -> Prior:
    with np.errstate(all="ignore"):
        median = np.asarray(frozen.ppf(0.5))
    if not np.isfinite(median).all():
        raise ValueError(f"the prior of {name}, {describe(frozen)}, has invalid arguments")
    shape = _fitted(name, median.shape, shape)
    family, given = scipy_arguments(frozen)
    if family == "norm":
        return maps.IndependentNormals(given["loc"], given["scale"], shape)
    if family == "uniform":
        return maps.Uniform(given["loc"], np.add(given["loc"], given["scale"]), shape)
    if family == "lognorm" and not np.any(given["loc"]):
        return maps.log_normal(np.log(given["scale"]), given["s"], shape)
    if family == "loguniform" and not np.any(given["loc"]):
        low, high = frozen.support()
        return maps.log_uniform(low, high, shape)
    return maps.Quantiles(frozen, shape)


def _multivariate(name: str, frozen: Any) -> Prior:
    kind = type(frozen).__name__.removesuffix("_frozen")
    if kind == "dirichlet":
        return maps.Dirichlet(np.asarray(frozen.alpha, dtype=np.float64))
    if kind == "multivariate_normal":
        return maps.CorrelatedNormals(frozen.mean, np.linalg.cholesky(frozen.cov))
    raise ValueError(
        f"the prior of {name} is a {kind}; of SciPy's multivariate distributions, "
        "dirichlet and multivariate_normal can be priors"
    )


def _fitted(name: str, own: tuple[int, ...], shape: tuple[int, ...] | None) -> tuple[int, ...]:
    if shape is not None and own not in ((), shape):
        raise ValueError(f"{name} must have shape {shape}, not {own}")
    return own if shape is None else shape
