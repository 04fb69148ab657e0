"""The families that compete, and their priors.

Each has one log-uniform scale, over the same wide range. A centre is normal about the data's own,
and any other shape is log-normal. So a change of units changes no choice.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from mmlfit.distributions import formulas
from mmlfit.distributions.laws import ContinuousLaw
from mmlfit.distributions.sample import SampleValues
from mmlfit.distributions.single import SingleFamily, Threshold
from mmlfit.distributions.trials import MOST_MIXED_TRIALS, FamilyWithTrials, Trials
from mmlfit.distributions.warped import ExtremeValues, ShiftedFamily
from mmlfit.models.prior_maps import IndependentNormals, Prior, Uniform, default_scale, log_normal

Priors = dict[str, Prior | float]
"""A number is a statistic of the data, which the map to SciPy's arguments needs."""

# With a smaller spread beside the mean, positive families are no different from the others.
_LEAST_SPREAD = 1e-3
# Below this, 1 - x has lost half of the digits of x.
_LEAST_FRACTION = 1e-8
# Beyond this range of a relative spread, SciPy's densities lose their digits.
_SPREAD_RANGE = 1e-5, 1e3
# With fewer degrees of freedom the quantiles overflow.
_LEAST_FREEDOM = 0.5
# Below these, SciPy's negative binomial has a p of 1, or no size.
_LEAST_EXCESS, _LEAST_SIZE = 1e-9, 1e-100
# The priors' medians for shapes that the data's moments do not suggest: moderately heavy tails.
_TYPICAL_FREEDOM, _TYPICAL_TAIL = 5, 2
# An extreme-value index exceeds this, below which the likelihood is not regular, by a log-normal
# amount of this median and deviation. So 95% of the prior lies from -0.35 to 1.9.
_LEAST_INDEX, _TYPICAL_EXCESS, _EXCESS_SPREAD = -0.5, 0.6, 0.7
# The amount levels off at this, past which floats cannot tell the lowest values from the end.
_MOST_EXCESS = 8.0
# A threshold's typical distance below the median, in spreads: where the density starts at its
# highest, and where it rises from zero.
_SHARP_DISTANCE, _SOFT_DISTANCE = 0.7, 2.0
# The skewness of a half-normal, which no skew-normal reaches.
_MOST_SKEWNESS = 0.99527


class Support(NamedTuple):
    """The range of a family's values, and the tests that a sample must pass, by complaint."""

    low: float
    high: float
    needs: Mapping[str, Callable[[SampleValues], bool]]

    def obstacle(self, data: SampleValues) -> str | None:
        return next((why for why, test in self.needs.items() if not test(data)), None)


_FROM_ZERO = {
    "some values are negative": lambda data: data.low >= 0,
    "the values lie too far from zero for it to matter": (
        lambda data: data.moments[1] >= _LEAST_SPREAD * data.moments[0]
    ),
}
_FRACTIONS = {
    "the values are not fractions from 0 to 1": (
        lambda data: data.low >= 0 and data.high <= 1 and not data.counts
    ),
    "the censored values reach well past 1": lambda data: data.moments[0] < 1,
    "the values lie so near zero that it is the gamma": lambda data: data.high > _LEAST_FRACTION,
}
REAL = Support(-math.inf, math.inf, {})
FLAT = Support(-math.inf, math.inf, {"some values are censored": lambda data: not data.censored})
POSITIVE = Support(0, math.inf, _FROM_ZERO)
UNIT = Support(0, 1, _FRACTIONS | _FROM_ZERO)
BINARY = Support(0, 1, {"the values are not all 0 or 1": lambda data: data.binary})
COUNTS = Support(0, math.inf, {"the values are not counts": lambda data: data.counts} | _FROM_ZERO)
TRIALS = Support(
    0,
    math.inf,
    {**COUNTS.needs, "the counts are too large": lambda data: data.largest <= MOST_MIXED_TRIALS},
)
ABOVE_ZERO = Support(
    0, math.inf, {"some values are not positive": lambda data: data.low > 0} | _FROM_ZERO
)
ZEROS = Support(0, math.inf, {**COUNTS.needs, "no value is zero": lambda data: data.low == 0})


@dataclass(frozen=True)
class DistributionFamily:
    """A law, the priors of its parameters, and the map from those to SciPy's arguments.

    ``suits_binary`` lets it compete on values that are all 0 or 1. ``starts_sharply`` says that
    the density jumps from zero at a `Threshold`, which must be the first parameter.
    """

    name: str
    law: ContinuousLaw
    support: Support
    priors: Callable[[SampleValues], Priors]
    arguments: Callable[..., dict[str, Any]] = dict
    suits_binary: bool = False
    starts_sharply: bool = False
    problem: type[SingleFamily] = SingleFamily

    @property
    def scipy(self) -> Any:
        return self.law.scipy

    def obstacle(self, data: SampleValues) -> str | None:
        """Why the family cannot describe the data, if it cannot."""
        if data.binary and not self.suits_binary:
            return "values that are all 0 or 1 cannot show its shape"
        return self.support.obstacle(data)

    def __reduce__(self) -> tuple[Any, ...]:
        # By name, so that a row may hold lambdas.
        return _named, (self.name,)


def _named(name: str) -> DistributionFamily:
    return FAMILIES[name]


def _located(data: SampleValues) -> Priors:
    return {"loc": IndependentNormals(*data.moments), "scale": default_scale(data.moments[1])}


def _heavy_tailed(data: SampleValues) -> Priors:
    return {"df": _shape(_TYPICAL_FREEDOM), **_robustly_located(data)}


def _robustly_located(data: SampleValues) -> Priors:
    return {"loc": IndependentNormals(*data.robust), "scale": default_scale(data.robust[1])}


def _skewed(data: SampleValues) -> Priors:
    return {"skewness": Uniform(-_MOST_SKEWNESS, _MOST_SKEWNESS), **_located(data)}


def _maxima(data: SampleValues) -> Priors:
    return {"excess": _index(), **_robustly_located(data)}


def _exceedances(data: SampleValues) -> Priors:
    scale = default_scale(data.robust[1])
    return {"threshold": Threshold(data, _SHARP_DISTANCE), "excess": _index(), "scale": scale}


def _power_law(data: SampleValues) -> Priors:
    spread = default_scale(data.log_moments[1])
    return {"threshold": Threshold(data, _SHARP_DISTANCE), "spread": spread}


def _successes(data: SampleValues, mixed: bool = False) -> Priors:
    """The odds' prior moves with the trials, so the parameter is its normal score."""
    (mean, sd), score = data.moments, IndependentNormals(0, 1)
    return {"n": Trials(data, mixed), "score": score, "mean": mean, "sd": sd}


def _mixed_successes(data: SampleValues) -> Priors:
    return {**_successes(data, mixed=True), "size": _shape(1)}


def _relative_spread(mean: float, sd: float, most: Any) -> Any:
    """That of the log-odds, for values from 0 to ``most``."""
    return sd / (mean * (1 - mean / most))


def _index() -> Prior:
    return log_normal(math.log(_TYPICAL_EXCESS), _EXCESS_SPREAD)


def _log_located(data: SampleValues) -> Priors:
    return {"centre": log_normal(*data.log_moments), "spread": default_scale(data.log_moments[1])}


def _mean_located(data: SampleValues) -> Priors:
    mean, sd = data.moments
    return {"centre": log_normal(math.log(mean), sd / mean), "spread": default_scale(sd / mean)}


def _fractions(data: SampleValues) -> Priors:
    spread = _relative_spread(*data.moments, 1)
    odds = IndependentNormals(logit(data.moments[0]), spread)
    return {"odds": odds, "spread": default_scale(spread)}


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
    return np.minimum(np.maximum(spread, _SPREAD_RANGE[0]), _SPREAD_RANGE[1]) ** exponent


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


def _skew_normal(skewness: Any, loc: Any, scale: Any) -> dict[str, Any]:
    """From the mean, deviation and skewness, in which the likelihood is regular at the normal."""
    shift = np.cbrt(skewness * 2 / (4 - math.pi))
    shape = shift / np.sqrt(2 / math.pi - (1 - 2 / math.pi) * shift**2)
    return {"a": shape, "loc": loc - scale * shift, "scale": scale * np.hypot(1, shift)}


def _tail_index(excess: Any) -> Any:
    return _LEAST_INDEX + _MOST_EXCESS * np.tanh(excess / _MOST_EXCESS)


def _extreme_value(excess: Any, loc: Any, scale: Any) -> dict[str, Any]:
    return {"c": -_tail_index(excess), "loc": loc, "scale": scale}


def _generalised_pareto(threshold: Any, excess: Any, scale: Any) -> dict[str, Any]:
    return {"c": _tail_index(excess), "loc": threshold, "scale": scale}


def _pareto(threshold: Any, spread: Any) -> dict[str, Any]:
    return {"b": _power(spread, -1), "scale": _positive(threshold)}


def _inverse_gaussian(centre: Any, spread: Any) -> dict[str, Any]:
    return {"mu": _power(spread, 2), "scale": centre * _power(spread, -2)}


def _shifted(
    name: str,
    law: ContinuousLaw,
    located: Callable[[SampleValues], Priors],
    arguments: Callable[..., dict[str, Any]],
) -> DistributionFamily:
    """A positive family, with a centre and spread that are measured from a threshold."""

    def priors(data: SampleValues) -> Priors:
        return {"threshold": Threshold(data, _SOFT_DISTANCE), **located(data)}

    def shifted(threshold: Any, loc: Any, scale: Any) -> dict[str, Any]:
        centre = _positive(loc - threshold)
        own = arguments(centre, scale / centre)
        width = own.pop("scale")
        return {**own, "loc": threshold, "scale": width}

    return DistributionFamily(f"shifted {name}", law, REAL, priors, shifted, problem=ShiftedFamily)


def _positive(values: Any) -> Any:
    return np.where(values > 0, values, np.nan)


def _log_odds(n: Any, score: Any, mean: float, sd: float) -> Any:
    return logit(mean / n) + score * _relative_spread(mean, sd, n)


def _binomial(n: Any, score: Any, mean: float, sd: float) -> dict[str, Any]:
    return {"n": n, "p": expit(_log_odds(n, score, mean, sd))}


def _beta_binomial(n: Any, score: Any, size: Any, mean: float, sd: float) -> dict[str, Any]:
    """``size`` is a multiple of the one that the variance suggests."""
    odds, excess = _log_odds(n, score, mean, sd), sd * _relative_spread(mean, sd, n) - 1
    total = size * n / np.maximum(excess, 1)
    return {"n": n, "a": total * expit(odds), "b": total * expit(-odds)}


_Row = DistributionFamily
_ROWS = [
    _Row("normal", formulas.NORMAL, REAL, _located, suits_binary=True),
    _Row("logistic", formulas.LOGISTIC, REAL, _located),
    _Row("laplace", formulas.LAPLACE, REAL, _located),
    _Row("student t", formulas.STUDENT, REAL, _heavy_tailed, _student),
    _Row("skew-normal", formulas.SKEW_NORMAL, REAL, _skewed, _skew_normal),
    _Row("gumbel", formulas.GUMBEL, REAL, _located),
    _Row("gev", formulas.EXTREME_VALUE, REAL, _maxima, _extreme_value, problem=ExtremeValues),
    _Row("uniform", formulas.UNIFORM, FLAT, _located, _centred),
    _Row("exponential", formulas.EXPONENTIAL, POSITIVE, _scaled("scale")),
    _Row("gamma", formulas.GAMMA, POSITIVE, _mean_located, _gamma),
    _Row("lognormal", formulas.LOGNORMAL, POSITIVE, _log_located, _lognormal),
    _Row("weibull", formulas.WEIBULL, POSITIVE, _log_located, _inverse_spread),
    _Row("log-logistic", formulas.LOG_LOGISTIC, POSITIVE, _log_located, _inverse_spread),
    _Row("inverse gaussian", formulas.INVERSE_GAUSSIAN, POSITIVE, _mean_located, _inverse_gaussian),
    _Row("lomax", formulas.LOMAX, POSITIVE, _tailed, _lomax),
    _Row("pareto", formulas.PARETO, ABOVE_ZERO, _power_law, _pareto, starts_sharply=True),
    _Row(
        "generalised pareto",
        formulas.GENERALISED_PARETO,
        REAL,
        _exceedances,
        _generalised_pareto,
        starts_sharply=True,
    ),
    _shifted("gamma", formulas.GAMMA, _located, _gamma),
    _shifted("lognormal", formulas.LOGNORMAL, _robustly_located, _lognormal),
    _shifted("weibull", formulas.WEIBULL, _located, _inverse_spread),
    _Row("beta", formulas.BETA, UNIT, _fractions, _beta),
    _Row("bernoulli", formulas.BERNOULLI, BINARY, _chance, suits_binary=True),
    _Row("binomial", formulas.BINOMIAL, COUNTS, _successes, _binomial, problem=FamilyWithTrials),
    _Row(
        "beta-binomial",
        formulas.BETA_BINOMIAL,
        TRIALS,
        _mixed_successes,
        _beta_binomial,
        problem=FamilyWithTrials,
    ),
    _Row("poisson", formulas.POISSON, COUNTS, _scaled("mu"), suits_binary=True),
    _Row("geometric", formulas.GEOMETRIC, COUNTS, _scaled("mean"), _geometric, suits_binary=True),
    _Row("negative binomial", formulas.NEGATIVE_BINOMIAL, COUNTS, _overdispersed, _nbinom),
    _Row("zero-inflated poisson", formulas.INFLATED_POISSON, ZEROS, _inflated, _zeros_first),
]
FAMILIES = {family.name: family for family in _ROWS}
