"""Closed forms for SciPy's common families. ``a`` holds a family's arguments by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaln, digamma, gamma, gammaln

from mmlfit.core.arrays import FloatArray
from mmlfit.core.codes import HALF_LOG_TAU
from mmlfit.core.extremes import TINY

Arguments = dict[str, FloatArray]
"""Each is (points or 1, observations or 1). An invalid one must lead to NaN."""

# A probability that rounds to 1, as a logistic curve's does, may still be this far from it.
_SHORT_OF_ONE = 1e-17


@dataclass(frozen=True)
class Form:
    """An exponential family, ``ln p(x) = base(x) + sum(statistics(x) * natural) - partition``.

    So the divergences between many points are a few matrix products. Here x is measured from
    ``loc``, which like the arguments in ``fixed`` must be the same at every point. Only the normal
    has a free ``loc``; it is measured from a nearby origin, to keep its digits.
    """

    natural: Callable[[Arguments], tuple[list[Any], Any]]
    statistics: Callable[[FloatArray, Arguments], tuple[list[Any], Any]]
    expected: Callable[[Arguments], list[Any]]
    fixed: tuple[str, ...] = ("loc",)


def _normal(mean: FloatArray, sd: FloatArray) -> tuple[list[Any], Any]:
    pull = mean * sd**-2
    return [pull, -0.5 * sd**-2], 0.5 * mean * pull + np.log(sd)


def _log(x: FloatArray) -> FloatArray:
    return np.log(x + TINY)


def _log_odds(p: FloatArray) -> list[Any]:
    return [_log(p), np.log((1 - p) + _SHORT_OF_ONE)]


def _log_gamma(x: FloatArray) -> FloatArray:
    return gammaln(x + 1) - np.log(x)


def _where(possible: Any, base: Any = 0.0) -> FloatArray:
    return np.where(possible, base, -np.inf)


def log_ways(n: Any, k: Any) -> FloatArray:
    """The logs of binomial coefficients."""
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


FORMS = {
    "norm": Form(
        lambda a: _normal(a["loc"], a["scale"]),
        lambda x, a: ([x, x**2], -HALF_LOG_TAU),
        lambda a: [a["loc"], a["loc"] ** 2 + a["scale"] ** 2],
        fixed=(),
    ),
    "lognorm": Form(
        lambda a: _normal(np.log(a["scale"]), a["s"]),
        lambda x, a: ([np.log(x), np.log(x) ** 2], _where(x > 0, -np.log(x) - HALF_LOG_TAU)),
        lambda a: [np.log(a["scale"]), np.log(a["scale"]) ** 2 + a["s"] ** 2],
    ),
    "expon": Form(
        lambda a: ([-1 / a["scale"]], np.log(a["scale"])),
        lambda x, a: ([x], _where(x >= 0)),
        lambda a: [a["scale"]],
    ),
    "gamma": Form(
        lambda a: ([a["a"] - 1, -1 / a["scale"]], _log_gamma(a["a"]) + a["a"] * np.log(a["scale"])),
        lambda x, a: ([np.log(x), x], _where(x > 0)),
        lambda a: [digamma(a["a"]) + np.log(a["scale"]), a["a"] * a["scale"]],
    ),
    "beta": Form(
        lambda a: (
            [a["a"] - 1, a["b"] - 1],
            betaln(a["a"], a["b"]) + np.where((a["a"] > 0) & (a["b"] > 0), 0, np.nan),
        ),
        lambda x, a: (
            [np.log(x / a["scale"]), np.log1p(-x / a["scale"])],
            _where((x > 0) & (x < a["scale"]), -np.log(a["scale"])),
        ),
        lambda a: [digamma(a[side]) - digamma(a["a"] + a["b"]) for side in "ab"],
        fixed=("loc", "scale"),
    ),
    "bernoulli": Form(
        lambda a: (_log_odds(a["p"]), 0.0),
        lambda x, a: ([x, 1 - x], _where((x == 0) | (x == 1))),
        lambda a: [a["p"], 1 - a["p"]],
    ),
    "binom": Form(
        lambda a: (_log_odds(a["p"]), 0.0),
        lambda x, a: ([x, a["n"] - x], _where((x >= 0) & (x <= a["n"]), log_ways(a["n"], x))),
        lambda a: [a["n"] * a["p"], a["n"] * (1 - a["p"])],
        fixed=("loc", "n"),
    ),
    "geom": Form(
        lambda a: (_log_odds(a["p"]), 0.0),
        lambda x, a: ([np.ones_like(x), x - 1], _where(x >= 1)),
        lambda a: [np.ones_like(a["p"]), 1 / a["p"] - 1],
    ),
    "poisson": Form(
        lambda a: ([_log(a["mu"])], a["mu"]),
        lambda x, a: ([x], _where(x >= 0, -gammaln(x + 1))),
        lambda a: [a["mu"]],
    ),
}


def _laplace(a: Arguments, b: Arguments) -> FloatArray:
    distance, ratio = np.abs(a["loc"] - b["loc"]), a["scale"] / b["scale"]
    return ratio * np.exp(-distance / a["scale"]) + distance / b["scale"] - np.log(ratio) - 1


def _cauchy(a: Arguments, b: Arguments) -> FloatArray:
    distance = (a["scale"] - b["scale"]) ** 2 + (a["loc"] - b["loc"]) ** 2
    return np.log1p(distance / (4 * a["scale"] * b["scale"])) + 0 * np.log(b["scale"])


def _extreme(shift: FloatArray, ratio: FloatArray) -> FloatArray:
    """Between the laws of ``ln E`` and of ``(ln E - shift) / ratio``, for an exponential E."""
    linear = np.euler_gamma * (ratio - 1) - shift - np.log(ratio)
    return linear + np.exp(shift) * gamma(1 + ratio) - 1


def _uniform(a: Arguments, b: Arguments) -> FloatArray:
    within = (b["loc"] <= a["loc"]) & (a["loc"] + a["scale"] <= b["loc"] + b["scale"])
    return np.log(b["scale"] / a["scale"]) + np.where(within, 0, np.inf)


DIVERGENCES: dict[str, tuple[Callable[[Arguments, Arguments], FloatArray], tuple[str, ...]]] = {
    "laplace": (_laplace, ()),
    "cauchy": (_cauchy, ()),
    "uniform": (_uniform, ()),
    "gumbel_r": (
        lambda a, b: _extreme((b["loc"] - a["loc"]) / b["scale"], a["scale"] / b["scale"]),
        (),
    ),
    "weibull_min": (
        lambda a, b: _extreme(b["c"] * np.log(a["scale"] / b["scale"]), b["c"] / a["c"]),
        ("loc",),
    ),
}
"""One observation's divergence in other families, and the arguments that must be fixed."""
