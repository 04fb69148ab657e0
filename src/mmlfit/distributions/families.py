"""The families that compete, and their priors.

Each has one log-uniform scale, over the same wide range. A centre is normal about the data's own,
and any other shape is log-normal. So a change of units changes no choice.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit, logit

from mmlfit.distributions.sample import SampleValues
from mmlfit.distributions.scipy_extensions import zero_inflated_poisson
from mmlfit.distributions.single import SingleFamily
from mmlfit.distributions.uniform import UniformProblem
from mmlfit.models.contract import Problem
from mmlfit.models.prior_maps import IndependentNormals, Prior, Uniform, default_scale, log_normal

Priors = dict[str, Prior]

# With a smaller spread beside the mean, positive families are no different from the others.
_LEAST_SPREAD = 1e-3
# Beyond this range of a relative spread, SciPy's densities lose their digits.
_SPREAD_RANGE = 1e-5, 1e3
# With fewer degrees of freedom the quantiles overflow.
_LEAST_FREEDOM = 0.5
# Below these, SciPy's negative binomial has a p of 1, or no size.
_LEAST_EXCESS, _LEAST_SIZE = 1e-9, 1e-100
# The priors' medians for shapes that the data's moments do not suggest: moderately heavy tails.
_TYPICAL_FREEDOM, _TYPICAL_TAIL = 5, 2


class Support(NamedTuple):
    """The range of a family's values, and the tests that a sample must pass, by complaint."""

    low: float
    high: float
    needs: Mapping[str, Callable[[SampleValues], bool]]


_FROM_ZERO = {
    "some values are negative": lambda data: data.low >= 0,
    "the values lie too far from zero for it to matter": (
        lambda data: data.moments[1] >= _LEAST_SPREAD * data.moments[0]
    ),
}
_FRACTIONS = {
    "the values are not fractions from 0 to 1": (
        lambda data: data.low >= 0 and data.high <= 1 and not data.counts
    )
}
REAL = Support(-math.inf, math.inf, {})
POSITIVE = Support(0, math.inf, _FROM_ZERO)
UNIT = Support(0, 1, _FRACTIONS | _FROM_ZERO)
BINARY = Support(0, 1, {"the values are not all 0 or 1": lambda data: data.binary})
COUNTS = Support(0, math.inf, {"the values are not counts": lambda data: data.counts} | _FROM_ZERO)
ZEROS = Support(0, math.inf, {**COUNTS.needs, "no value is zero": lambda data: data.low == 0})


@dataclass(frozen=True)
class DistributionFamily:
    """A SciPy family, the priors of its parameters, and the map from those to its arguments.

    ``suits_binary`` lets it compete on values that are all 0 or 1. ``problem`` replaces the general
    likelihood and search.
    """

    name: str
    scipy: Any
    support: Support
    priors: Callable[[SampleValues], Priors]
    arguments: Callable[..., dict[str, Any]] = dict
    suits_binary: bool = False
    problem: Callable[["DistributionFamily", SampleValues], Problem] = SingleFamily

    def obstacle(self, data: SampleValues) -> str | None:
        """Why the family cannot describe the data, if it cannot."""
        if data.binary and not self.suits_binary:
            return "values that are all 0 or 1 cannot show its shape"
        return next((why for why, test in self.support.needs.items() if not test(data)), None)

    def __reduce__(self) -> tuple[Any, ...]:
        # By name, so that a row may hold lambdas.
        return _named, (self.name,)


def _named(name: str) -> DistributionFamily:
    return FAMILIES[name]


def _located(data: SampleValues) -> Priors:
    return {"loc": IndependentNormals(*data.moments), "scale": default_scale(data.moments[1])}


def _heavy_tailed(data: SampleValues) -> Priors:
    loc, scale = IndependentNormals(*data.robust), default_scale(data.robust[1])
    return {"df": _shape(_TYPICAL_FREEDOM), "loc": loc, "scale": scale}


def _log_located(data: SampleValues) -> Priors:
    return {"centre": log_normal(*data.log_moments), "spread": default_scale(data.log_moments[1])}


def _mean_located(data: SampleValues) -> Priors:
    mean, sd = data.moments
    return {"centre": log_normal(math.log(mean), sd / mean), "spread": default_scale(sd / mean)}


def _fractions(data: SampleValues) -> Priors:
    mean, sd = data.moments
    relative = sd / (mean * (1 - mean))
    return {"odds": IndependentNormals(logit(mean), relative), "spread": default_scale(relative)}


def _scaled(name: str) -> Callable[[SampleValues], Priors]:
    return lambda data: {name: default_scale(data.moments[0])}


def _chance(data: SampleValues) -> Priors:
    return {"p": Uniform(0, 1)}


def _inflated(data: SampleValues) -> Priors:
    return {"mu": default_scale(data.moments[0]), "zeros": Uniform(0, 1)}


def _overdispersed(data: SampleValues) -> Priors:
    mean, sd = data.moments
    return {"mean": default_scale(mean), "excess": _shape(max(sd**2 / mean - 1, 1))}


def _tailed(data: SampleValues) -> Priors:
    return {"typical": default_scale(math.exp(data.log_moments[0])), "c": _shape(_TYPICAL_TAIL)}


def _shape(typical: float) -> Prior:
    return log_normal(math.log(typical), 1.0)


def _power(spread: Any, exponent: float) -> Any:
    return np.clip(spread, *_SPREAD_RANGE) ** exponent


def _student(df: Any, loc: Any, scale: Any) -> dict[str, Any]:
    return {"df": _LEAST_FREEDOM + df, "loc": loc, "scale": scale}


def _gamma(centre: Any, spread: Any) -> dict[str, Any]:
    return {"a": _power(spread, -2), "scale": centre * _power(spread, 2)}


def _beta(odds: Any, spread: Any) -> dict[str, Any]:
    return {"a": _power(spread, -2) / expit(-odds), "b": _power(spread, -2) / expit(odds)}


def _geometric(mean: Any) -> dict[str, Any]:
    return {"p": 1 / (1 + mean), "loc": -1}


def _nbinom(mean: Any, excess: Any) -> dict[str, Any]:
    size = np.maximum(mean / excess, _LEAST_SIZE)
    return {"n": size, "p": 1 / (1 + np.maximum(excess, _LEAST_EXCESS))}


def _lognormal(centre: Any, spread: Any) -> dict[str, Any]:
    return {"s": _power(spread, 1), "scale": centre}


def _inverse_spread(centre: Any, spread: Any) -> dict[str, Any]:
    return {"c": _power(spread, -1), "scale": centre}


def _centred(loc: Any, scale: Any) -> dict[str, Any]:
    return {"loc": loc - scale / 2, "scale": scale}


def _zeros_first(mu: Any, zeros: Any) -> dict[str, Any]:
    return {"zeros": zeros, "mu": mu}


def _lomax(typical: Any, c: Any) -> dict[str, Any]:
    return {"c": c, "scale": typical * c}


_ROWS = [
    DistributionFamily("normal", stats.norm, REAL, _located, suits_binary=True),
    DistributionFamily("logistic", stats.logistic, REAL, _located),
    DistributionFamily("laplace", stats.laplace, REAL, _located),
    DistributionFamily("student t", stats.t, REAL, _heavy_tailed, _student),
    DistributionFamily("gumbel", stats.gumbel_r, REAL, _located),
    DistributionFamily("uniform", stats.uniform, REAL, _located, _centred, problem=UniformProblem),
    DistributionFamily("exponential", stats.expon, POSITIVE, _scaled("scale")),
    DistributionFamily("gamma", stats.gamma, POSITIVE, _mean_located, _gamma),
    DistributionFamily("lognormal", stats.lognorm, POSITIVE, _log_located, _lognormal),
    DistributionFamily("weibull", stats.weibull_min, POSITIVE, _log_located, _inverse_spread),
    DistributionFamily("log-logistic", stats.fisk, POSITIVE, _log_located, _inverse_spread),
    DistributionFamily("lomax", stats.lomax, POSITIVE, _tailed, _lomax),
    DistributionFamily("beta", stats.beta, UNIT, _fractions, _beta),
    DistributionFamily("bernoulli", stats.bernoulli, BINARY, _chance, suits_binary=True),
    DistributionFamily("poisson", stats.poisson, COUNTS, _scaled("mu"), suits_binary=True),
    DistributionFamily(
        "geometric", stats.geom, COUNTS, _scaled("mean"), _geometric, suits_binary=True
    ),
    DistributionFamily("negative binomial", stats.nbinom, COUNTS, _overdispersed, _nbinom),
    DistributionFamily(
        "zero-inflated poisson", zero_inflated_poisson, ZEROS, _inflated, _zeros_first
    ),
]
FAMILIES = {family.name: family for family in _ROWS}
