"""The families that compete, and their priors.

Each has one log-uniform scale, over the same wide range. A centre is normal about the data's own,
and any other shape is log-normal. So a change of units changes no choice.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import expit, logit

from mmlfit.distributions.data import Data
from mmlfit.distributions.extra import zero_inflated_poisson
from mmlfit.models.prior_maps import (
    Exponentiated,
    IndependentNormals,
    Prior,
    Uniform,
    default_scale,
)


@dataclass(frozen=True)
class Kind:
    """A SciPy family, the priors of its parameters, and the map from those to its arguments."""

    family: Any
    support: str
    priors: Callable[[Data], dict[str, Prior]]
    arguments: Callable[..., dict[str, Any]] = dict

    def obstacle(self, data: Data) -> str | None:
        """Why the family cannot describe the data, if it cannot."""
        binary = data.counts and data.high == 1
        if self.support == "binary" and not binary:
            return "the values are not all 0 or 1"
        if binary and self.family not in (stats.bernoulli, stats.poisson, stats.geom, stats.norm):
            return "values that are all 0 or 1 cannot show its shape"
        if self.support in ("counts", "zeros") and not data.counts:
            return "the values are not counts"
        if self.support == "zeros" and data.low > 0:
            return "no value is zero"
        if self.support == "unit" and (data.low < 0 or data.high > 1 or data.counts):
            return "the values are not fractions from 0 to 1"
        if self.support != "real" and data.low < 0:
            return "some values are negative"
        if self.support != "real" and data.moments[1] < 1e-3 * data.moments[0]:
            return "the values lie too far from zero for it to matter"
        return None


def _located(data: Data) -> dict[str, Prior]:
    return {"loc": IndependentNormals(*data.moments), "scale": default_scale(data.moments[1])}


def _heavy_tailed(data: Data) -> dict[str, Prior]:
    return {
        "df": _shape(5),
        "loc": IndependentNormals(*data.robust),
        "scale": default_scale(data.robust[1]),
    }


def _log_located(data: Data) -> dict[str, Prior]:
    centre = Exponentiated(IndependentNormals(*data.log_moments))
    return {"centre": centre, "spread": default_scale(data.log_moments[1])}


def _mean_located(data: Data) -> dict[str, Prior]:
    mean, sd = data.moments
    centre = Exponentiated(IndependentNormals(math.log(mean), sd / mean))
    return {"centre": centre, "spread": default_scale(sd / mean)}


def _fractions(data: Data) -> dict[str, Prior]:
    mean, sd = data.moments
    relative = sd / (mean * (1 - mean))
    return {"odds": IndependentNormals(logit(mean), relative), "spread": default_scale(relative)}


def _scaled(**shapes: Prior) -> Callable[[Data], dict[str, Prior]]:
    return lambda data: {"mean": default_scale(data.moments[0]), **shapes}


def _shape(typical: float) -> Prior:
    return Exponentiated(IndependentNormals(math.log(typical), 1.0))


def _power(spread: Any, exponent: float) -> Any:
    """A shape from a relative spread, short of where SciPy's densities lose their digits."""
    return np.clip(spread, 1e-5, 1e3) ** exponent


def _student(df: Any, loc: Any, scale: Any) -> dict[str, Any]:
    # With still fewer degrees of freedom, the quantiles overflow.
    return {"df": 0.5 + df, "loc": loc, "scale": scale}


def _gamma(centre: Any, spread: Any) -> dict[str, Any]:
    return {"a": _power(spread, -2), "scale": centre * _power(spread, 2)}


def _beta(odds: Any, spread: Any) -> dict[str, Any]:
    return {"a": _power(spread, -2) / expit(-odds), "b": _power(spread, -2) / expit(odds)}


def _negative_binomial(mean: Any, excess: Any) -> dict[str, Any]:
    return {"n": np.maximum(mean / excess, 1e-100), "p": 1 / (1 + np.maximum(excess, 1e-9))}


def _overdispersed(data: Data) -> dict[str, Prior]:
    mean, sd = data.moments
    return _scaled(excess=_shape(max(sd**2 / mean - 1, 1)))(data)


def _tailed(data: Data) -> dict[str, Prior]:
    return {"typical": default_scale(math.exp(data.log_moments[0])), "c": _shape(2)}


KINDS = {
    "normal": Kind(stats.norm, "real", _located),
    "logistic": Kind(stats.logistic, "real", _located),
    "laplace": Kind(stats.laplace, "real", _located),
    "student t": Kind(stats.t, "real", _heavy_tailed, _student),
    "gumbel": Kind(stats.gumbel_r, "real", _located),
    "uniform": Kind(
        stats.uniform, "real", _located, lambda loc, scale: {"loc": loc - scale / 2, "scale": scale}
    ),
    "exponential": Kind(stats.expon, "positive", _scaled(), lambda mean: {"scale": mean}),
    "gamma": Kind(stats.gamma, "positive", _mean_located, _gamma),
    "lognormal": Kind(
        stats.lognorm,
        "positive",
        _log_located,
        lambda centre, spread: {"s": _power(spread, 1), "scale": centre},
    ),
    "weibull": Kind(
        stats.weibull_min,
        "positive",
        _log_located,
        lambda centre, spread: {"c": _power(spread, -1), "scale": centre},
    ),
    "log-logistic": Kind(
        stats.fisk,
        "positive",
        _log_located,
        lambda centre, spread: {"c": _power(spread, -1), "scale": centre},
    ),
    "lomax": Kind(
        stats.lomax, "positive", _tailed, lambda typical, c: {"c": c, "scale": typical * c}
    ),
    "beta": Kind(stats.beta, "unit", _fractions, _beta),
    "bernoulli": Kind(stats.bernoulli, "binary", lambda data: {"p": Uniform(0, 1)}),
    "poisson": Kind(stats.poisson, "counts", _scaled(), lambda mean: {"mu": mean}),
    "geometric": Kind(
        stats.geom, "counts", _scaled(), lambda mean: {"p": 1 / (1 + mean), "loc": -1}
    ),
    "negative binomial": Kind(stats.nbinom, "counts", _overdispersed, _negative_binomial),
    "zero-inflated poisson": Kind(
        zero_inflated_poisson,
        "zeros",
        _scaled(zeros=Uniform(0, 1)),
        lambda mean, zeros: {"zeros": zeros, "mu": mean},
    ),
}
