"""Log-densities and tails of SciPy's families, at many points and values at once."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln, i0e, k1e, log_expit, log_ndtr, poch, xlogy

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.codes import HALF_LOG_TAU
from mmlfit.core.extremes import HUGE, LOG_ZERO
from mmlfit.core.intervals import NARROW, Intervals, NormalTails, SciPyTails
from mmlfit.models.general.forms import log_ways
from mmlfit.models.general.rising import log_rising
from mmlfit.models.scipy_families import scipy_name

# SciPy expands every argument to full size first. These families' formulas need no such copies.
BROADCASTING = (
    *("cauchy", "gumbel_l", "gumbel_r", "invgamma", "invgauss", "logistic", "lomax", "nakagami"),
    *("yulesimon", "zipf"),
)

# Density times width misstates a cell's log-probability by about (width / spread)**2 / 24, with
# either sign. While sqrt(n) (width / spread)**2 is below this, the sum is under 0.001 nats.
_FINE = 0.01


def too_coarse(n: float, precision: float | None, spread: float) -> bool:
    """Whether n values need their cells' probabilities, as density times width will not do."""
    return bool(precision and precision > spread * math.sqrt(_FINE / math.sqrt(n)))


def blurred(sd: FloatArray, precision: float) -> FloatArray:
    """Sheppard's correction. For divergences, normal values that are rounded to no more than
    their sd are as good as unrounded ones with this sd."""
    return np.copysign(np.hypot(sd, precision / math.sqrt(12)), sd)


def _weibull(z: FloatArray, c: Any) -> FloatArray:
    log_z = np.log(z)  # One logarithm serves both terms, where SciPy takes a power as well.
    power = (c - 1) * log_z if z.all() else xlogy(c - 1, z)
    return power - np.exp(c * log_z) + np.log(c)


def _log_logistic(z: FloatArray, c: Any) -> FloatArray:
    return np.log(c) + xlogy(c - 1, z) + 2 * log_expit(-c * np.log(z))


def _student(z: FloatArray, df: Any) -> FloatArray:
    df = np.minimum(df, HUGE)
    height = np.log(poch(df / 2, 0.5)) - np.log(np.pi * df) / 2
    return height - (df + 1) / 2 * np.log1p(z * z / df)


def _negative_binomial(k: FloatArray, n: Any, p: Any) -> FloatArray:
    log_failure = np.maximum(np.log1p(-p), LOG_ZERO)
    return log_rising(n, k) - gammaln(k + 1) + (n * np.log(p) + k * log_failure)


def _beta_binomial(k: FloatArray, n: Any, a: Any, b: Any) -> FloatArray:
    n = n[:1] if np.ndim(n) and (n == n[0]).all() else n
    return log_rising(a, k) + log_rising(b, n - k) + (log_ways(n, k) - log_rising(a + b, n))


def _beta_negative_binomial(k: FloatArray, n: Any, a: Any, b: Any) -> FloatArray:
    rest = log_rising(a, n) - log_rising(a + b, n + k)
    return log_rising(n, k) - gammaln(k + 1) + log_rising(b, k) + rest


def _normal_inverse_gaussian(z: FloatArray, a: Any, b: Any) -> FloatArray:
    root = np.hypot(1, z)
    return np.log(a * k1e(a * root) / (np.pi * root)) + b * z - a * root + np.sqrt(a**2 - b**2)


STANDARD: dict[str, Callable[..., FloatArray]] = {
    # SciPy takes the logarithm of these densities, which underflow at an outlier.
    "laplace": lambda z: -np.abs(z) - math.log(2),
    "hypsecant": lambda z: math.log(2 / math.pi) - np.logaddexp(z, -z),
    "moyal": lambda z: -(z + np.exp(-z)) / 2 - HALF_LOG_TAU,
    "foldnorm": lambda z, c: np.logaddexp(-((z - c) ** 2) / 2, -((z + c) ** 2) / 2) - HALF_LOG_TAU,
    "rice": lambda z, b: np.log(z * i0e(z * b)) - (z - b) ** 2 / 2,
    "norminvgauss": _normal_inverse_gaussian,
    "dlaplace": lambda k, a: np.log(np.tanh(a / 2)) - a * np.abs(k),
    "planck": lambda k, lambda_: np.log(-np.expm1(-lambda_)) - lambda_ * k,
    "logser": lambda k, p: k * np.log(p) - np.log(-k * np.log1p(-p)),
    # These are only quicker.
    "skewnorm": lambda z, a: log_ndtr(a * z) - z**2 / 2 + math.log(2) - HALF_LOG_TAU,
    "t": _student,
    "weibull_min": _weibull,
    "fisk": _log_logistic,
    "nbinom": _negative_binomial,
    "betabinom": _beta_binomial,
    "betanbinom": _beta_negative_binomial,
}
"""Log-densities within the support, before ``loc`` and ``scale``."""


LOG_SURVIVAL: dict[str, Callable[..., FloatArray]] = {
    "expon": np.negative,
    "weibull_min": lambda z, c: -np.exp(c * np.log(z)),
    "norm": lambda z: log_ndtr(-z),
    "lognorm": lambda z, s: log_ndtr(-np.log(z) / s),
    "logistic": lambda z: log_expit(-z),
    "fisk": lambda z, c: log_expit(-c * np.log(z)),
}
"""The upper tails of the usual families of lifetimes, ten times as quick as SciPy's."""


def log_density(family: Any, x: FloatArray, /, **arguments: Any) -> FloatArray:
    """The family's ``logpdf`` or ``logpmf``, with all its arguments by name."""
    name, discrete = scipy_name(family), hasattr(family, "pmf")
    if name not in STANDARD and name not in BROADCASTING:
        return (family.logpmf if discrete else family.logpdf)(x, **arguments)
    loc, scale = arguments.pop("loc"), arguments.pop("scale", 1.0)
    own = getattr(family, "_logpmf" if discrete else "_logpdf")
    shapes = [arguments[shape] for shape in (family.shapes or "").replace(",", " ").split()]
    with np.errstate(all="ignore"):
        z = x - loc if discrete else (x - loc) / scale
        logs = STANDARD.get(name, own)(z, *shapes)
        logs = logs if discrete else logs - np.log(scale)
    low, high = family.support(*shapes)
    if discrete or not (np.all(z.min() > low) and np.all(z.max() < high)):
        inside = (z >= low) & (z <= high) & (z % 1 == 0 if discrete else np.isfinite(z))
        logs = logs if inside.all() else np.where(inside & ~np.isnan(logs), logs, -np.inf)
    # Shapes that are not valid have a support of NaN.
    invalid = np.isnan(low + loc) | ~np.greater(scale, 0)
    return np.where(invalid, np.nan, logs) if invalid.any() else logs


def log_masses(family: Any, intervals: Intervals, arguments: dict[str, FloatArray]) -> FloatArray:
    """Each interval's log-probability. The arguments' last axis is the intervals', or is 1."""
    survival, lasting = LOG_SURVIVAL.get(scipy_name(family)), np.isinf(intervals.above)
    if scipy_name(family) == "norm" and not lasting.any():
        sd = np.where(arguments["scale"] > 0, arguments["scale"], np.nan)
        return intervals.log_probabilities(NormalTails(arguments["loc"], sd))
    if survival is None or not lasting.any():
        return intervals.log_probabilities(FamilyTails(family, arguments))
    shapes = at_columns(arguments, lasting)
    loc, scale = shapes.pop("loc"), shapes.pop("scale")
    with np.errstate(all="ignore"):
        z = np.maximum((intervals.values[lasting] - loc) / scale, family.a)
        invalid = np.isnan(family.support(**shapes, scale=scale)[0])
        tails = survival(z, **shapes) + np.where(invalid, np.nan, 0)
    if lasting.all():
        return tails
    others = Intervals(*(np.asarray(column)[~lasting] for column in intervals))
    rest = log_masses(family, others, at_columns(arguments, ~lasting))
    logs = np.empty((*np.broadcast_shapes(tails.shape[:-1], rest.shape[:-1]), len(lasting)))
    logs[..., lasting], logs[..., ~lasting] = tails, rest
    return logs


def at_columns(arguments: dict[str, FloatArray], chosen: BoolArray) -> dict[str, FloatArray]:
    return {k: v if v.shape[-1] == 1 else v[..., chosen] for k, v in arguments.items()}


class FamilyTails(SciPyTails):
    """As `SciPyTails`, for counts too, and with densities that do not underflow."""

    def tail_and_share(self, observed: Intervals) -> tuple[FloatArray, FloatArray]:
        """An interval outside the support is empty, though the density at its edge is not 0."""
        logs, share = super().tail_and_share(observed)
        if not (share > NARROW).all():
            low, high = self.family.support(**self.arguments)
            low = low - hasattr(self.family, "pmf")  # An interval of counts is open below.
            values, wide = observed.values, observed.below + observed.above > 0
            empty = wide & ((values + observed.above <= low) | (values - observed.below >= high))
            return np.where(empty, -np.inf, logs), np.where(empty, 1.0, share)
        return logs, share

    def log_density(self, values: FloatArray, chosen: BoolArray) -> FloatArray:
        at = np.broadcast_to(values, chosen.shape)[chosen]
        at = np.ceil(at) if hasattr(self.family, "pmf") else at
        return log_density(self.family, at, **self._arguments_at(chosen))
