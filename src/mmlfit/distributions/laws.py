"""Each family's density and tails as plain array formulas, under SciPy's names for its arguments.

SciPy's own methods check and copy their arguments, which on a small sample takes ten times as
long as the arithmetic. Arguments are columns, (m, 1), and values a row, so results are (m, size).
Outside the support, or for arguments that name no distribution, a result may be NaN.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import special, stats
from scipy.special import betainc, betaln, expit, gammaln, log_ndtr, ndtr, ndtri, xlog1py, xlogy

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.scipy_extensions import zero_inflated_poisson

Arguments = Mapping[str, Any]
Formula = Callable[..., FloatArray]

_HALF_LOG_TAU = math.log(2 * math.pi) / 2
# A count's quantile is bracketed by steps of this ratio, while floats still hold whole numbers.
_GROWTH, _MOST_COUNT = 4, 1e15
# These find a quantile to a hundred-millionth of its bracket.
_HALVINGS = 26


class Formulas(Protocol):
    """What the likelihood and the divergence need of a family."""

    def log_density(self, x: FloatArray, arguments: Arguments) -> FloatArray: ...

    def tail(self, x: FloatArray, arguments: Arguments, upper: bool) -> FloatArray:
        """The mass below each finite x, or above it."""

    def quantiles(self, chances: FloatArray, arguments: Arguments) -> FloatArray: ...


@dataclass(frozen=True)
class ContinuousLaw:
    """Formulas of ``z = (x - loc) / scale`` and the shapes, for z from ``low`` to ``high``.

    With no formula for the mass ``above``, the law is symmetric.
    """

    scipy: Any
    density: Formula
    below: Formula
    above: Formula | None = None
    low: float = -math.inf
    high: float = math.inf

    def log_density(self, x: FloatArray, arguments: Arguments) -> FloatArray:
        z, scale, shapes = _standard(x, **arguments)
        logs = self.density(z, **shapes) - np.log(scale)
        return logs if self.low == -math.inf else np.where(z < self.low, -np.inf, logs)

    def tail(self, x: FloatArray, arguments: Arguments, upper: bool) -> FloatArray:
        z, _, shapes = _standard(x, **arguments)
        if self.low > -math.inf:
            z = np.minimum(np.maximum(z, self.low), self.high)
        if self.above is None:
            return self.below(-z if upper else z, **shapes)
        return (self.above if upper else self.below)(z, **shapes)

    def quantiles(self, chances: FloatArray, arguments: Arguments) -> FloatArray:
        return self.scipy.ppf(chances, **arguments)


@dataclass(frozen=True)
class CountLaw(ContinuousLaw):
    """Each count is spread evenly over its cell, so that any edge cuts it as it would a density."""

    def tail(self, x: FloatArray, arguments: Arguments, upper: bool) -> FloatArray:
        whole, part = np.divmod(x - 0.5, 1)
        mass = self._whole_tail(whole, arguments, upper)
        if part.any():
            mass = mass + part * (self._whole_tail(whole + 1, arguments, upper) - mass)
        return mass

    def quantiles(self, chances: FloatArray, arguments: Arguments) -> FloatArray:
        """By growing and then halving, for all at once. SciPy can take a millisecond for each."""
        short = self._whole_tail(np.zeros(1), arguments, False) < chances
        low, high = np.full(short.shape, -1.0), np.zeros(short.shape)
        while (short := short & (high < _MOST_COUNT)).any():
            low, high = np.where(short, high, low), np.where(short, _GROWTH * (high + 1), high)
            short = self._whole_tail(high, arguments, False) < chances
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            short = self._whole_tail(middle, arguments, False) < chances
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return high

    def _whole_tail(self, k: FloatArray, arguments: Arguments, upper: bool) -> FloatArray:
        return np.where(k < 0, upper, super().tail(k, arguments, upper))


def _standard(x: FloatArray, loc: Any = 0.0, scale: Any = 1.0, **shapes: Any) -> Any:
    return (x - loc) / scale, scale, shapes


def from_scipy(family: Any) -> ContinuousLaw:
    """The law of any SciPy family, by its own slower methods."""
    if hasattr(family, "pmf"):
        return CountLaw(family, family.logpmf, family.cdf, family.sf)
    return ContinuousLaw(family, family.logpdf, family.cdf, family.sf)


def _by_hazard(scipy: Any, density: Formula, hazard: Formula, low: float = 0.0) -> ContinuousLaw:
    """The law whose mass above z is ``exp(-hazard)``."""
    return ContinuousLaw(
        scipy,
        density,
        lambda z, **shapes: -np.expm1(-hazard(z, **shapes)),
        lambda z, **shapes: np.exp(-hazard(z, **shapes)),
        low,
    )


def _normal(z: FloatArray) -> FloatArray:
    return -0.5 * z * z - _HALF_LOG_TAU


def _logistic(z: FloatArray) -> FloatArray:
    near = -np.abs(z)
    return near - 2 * np.log(1 + np.exp(near))


def _laplace_below(z: FloatArray) -> FloatArray:
    far = np.exp(-np.abs(z)) / 2
    return np.where(z < 0, far, 1 - far)


def _student(z: FloatArray, df: Any) -> FloatArray:
    return -(df + 1) / 2 * np.log1p(z * z / df) - (betaln(df / 2, 0.5) + np.log(df) / 2)


def _skew_normal(z: FloatArray, a: Any) -> FloatArray:
    return log_ndtr(a * z) + _normal(z) + math.log(2)


def _skew_normal_below(z: FloatArray, a: Any) -> FloatArray:
    return ndtr(z) - 2 * special.owens_t(z, a)


def _shaped_log(z: FloatArray, c: Any) -> FloatArray:
    """``ln(1 + c z) / c``, which is z where c is 0, and infinite past the end of the support."""
    c = np.where(c == 0, 1e-100, c)
    return np.log1p(np.maximum(c * z, -1)) / c


def _extreme(z: FloatArray, c: Any) -> FloatArray:
    reduced = _shaped_log(z, -c)
    return (c - 1) * reduced - np.exp(-reduced)


def _of_logs(density: Formula) -> Formula:
    """The density of z, where ``c ln z`` has this one."""

    def log_density(z: FloatArray, c: Any) -> FloatArray:
        logs = np.log(z)
        return density(c * logs) - logs + np.log(c)

    return log_density


def _inverse_gaussian(z: FloatArray, mu: Any) -> FloatArray:
    return -1.5 * np.log(z) - (z / mu - 1) ** 2 / (2 * z) - _HALF_LOG_TAU


def _inverse_gaussian_tail(sign: int) -> Formula:
    def tail(z: FloatArray, mu: Any) -> FloatArray:
        root = np.sqrt(z)
        near = (z / mu - 1) / root
        mirrored = special.erfcx((z / mu + 1) / (math.sqrt(2) * root)) * np.exp(-near * near / 2)
        return ndtr(sign * near) + sign * mirrored / 2

    return tail


class _InverseGaussianLaw(ContinuousLaw):
    def quantiles(self, chances: FloatArray, arguments: Arguments) -> FloatArray:
        """SciPy's takes milliseconds for each where the law is narrow.

        With ``u = (z / mu - 1) / sqrt(z)``, the mass below z is from one to two times ``ndtr(u)``.
        """
        mu = arguments["mu"]

        def value(u: FloatArray) -> FloatArray:
            return mu * np.exp(2 * np.arcsinh(u * np.sqrt(mu) / 2))

        def below(u: FloatArray) -> FloatArray:
            return self.below(value(u), mu=mu)

        return arguments["scale"] * value(
            halved(below, chances, ndtri(chances / 2), ndtri(chances))
        )


def halved(cdf: Formula, chances: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    """Where a distribution function reaches each chance, between these bounds."""
    half = (high - low) / 2
    middle = low + half
    for _ in range(_HALVINGS):
        half = half / 2
        middle = middle + np.copysign(half, chances - cdf(middle))
    return middle


def _poisson(k: FloatArray, mu: Any) -> FloatArray:
    return k * np.log(mu) - mu - gammaln(k + 1)


def _inflated(k: FloatArray, zeros: Any, mu: Any) -> FloatArray:
    none = np.log(zeros + (1 - zeros) * np.exp(-mu))
    return np.where(k == 0, none, np.log1p(-zeros) + _poisson(k, mu))


def _negative_binomial(k: FloatArray, n: Any, p: Any) -> FloatArray:
    return gammaln(n + k) - gammaln(n) - gammaln(k + 1) + n * np.log(p) + k * np.log1p(-p)


def _ways(k: FloatArray, n: Any) -> FloatArray:
    return np.where(k > n, -np.inf, gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def _binomial(k: FloatArray, n: Any, p: Any) -> FloatArray:
    return _ways(k, n) + xlogy(k, p) + xlog1py(n - k, -p)


def _binomial_below(k: FloatArray, n: Any, p: Any) -> FloatArray:
    return np.where(k < n, betainc(n - k, k + 1, 1 - p), 1.0)


def _binomial_above(k: FloatArray, n: Any, p: Any) -> FloatArray:
    return np.where(k < n, betainc(k + 1, n - k, p), 0.0)


def _beta_binomial(k: FloatArray, n: Any, a: Any, b: Any) -> FloatArray:
    rising = gammaln(k + a) - gammaln(a) + gammaln(np.maximum(n - k + b, 0)) - gammaln(b)
    return _ways(k, n) + rising - (gammaln(n + a + b) - gammaln(a + b))


def _beta_binomial_masses(n: Any, a: Any, b: Any) -> FloatArray:
    """Of every count, (m, n + 1), from the ratio of each to the last."""
    k = np.arange(n)
    logs = np.log((n - k) / (k + 1) * (k + a) / (n - k - 1 + b)).cumsum(axis=-1)
    first = np.atleast_1d(_beta_binomial(np.zeros(1), n, a, b))
    return np.exp(np.concatenate([first, first + logs], axis=-1))


def _beta_binomial_below(k: FloatArray, n: Any, a: Any, b: Any) -> FloatArray:
    return _beta_binomial_masses(n, a, b).cumsum(axis=-1)[..., np.minimum(k, n).astype(int)]


def _beta_binomial_above(k: FloatArray, n: Any, a: Any, b: Any) -> FloatArray:
    return np.where(k < n, _beta_binomial_below(np.maximum(n - k - 1, 0), n, b, a), 0.0)


class _BetaBinomialLaw(CountLaw):
    def quantiles(self, chances: FloatArray, arguments: Arguments) -> FloatArray:
        """One table of masses serves every chance."""
        below = _beta_binomial_masses(**arguments).cumsum(axis=-1)[..., None, :-1]
        return (below < chances[..., None]).sum(axis=-1).astype(np.float64)


NORMAL = ContinuousLaw(stats.norm, _normal, ndtr)
LOGISTIC = ContinuousLaw(stats.logistic, _logistic, expit)
LAPLACE = ContinuousLaw(stats.laplace, lambda z: -np.abs(z) - math.log(2), _laplace_below)
STUDENT = ContinuousLaw(stats.t, _student, lambda z, df: special.stdtr(df, z))
SKEW_NORMAL = ContinuousLaw(
    stats.skewnorm, _skew_normal, _skew_normal_below, lambda z, a: _skew_normal_below(-z, -a)
)
GUMBEL = ContinuousLaw(
    stats.gumbel_r,
    lambda z: -z - np.exp(-z),
    lambda z: np.exp(-np.exp(-z)),
    lambda z: -np.expm1(-np.exp(-z)),
)
EXTREME_VALUE = ContinuousLaw(
    stats.genextreme,
    _extreme,
    lambda z, c: GUMBEL.below(_shaped_log(z, -c)),
    lambda z, c: -np.expm1(-np.exp(-_shaped_log(z, -c))),
)
UNIFORM = from_scipy(stats.uniform)
EXPONENTIAL = _by_hazard(stats.expon, np.negative, np.positive)
WEIBULL = _by_hazard(stats.weibull_min, _of_logs(lambda u: u - np.exp(u)), lambda z, c: z**c)
LOMAX = _by_hazard(
    stats.lomax, lambda z, c: np.log(c) - (c + 1) * np.log1p(z), lambda z, c: c * np.log1p(z)
)
PARETO = _by_hazard(
    stats.pareto, lambda z, b: np.log(b) - (b + 1) * np.log(z), lambda z, b: b * np.log(z), 1.0
)
GENERALISED_PARETO = _by_hazard(
    stats.genpareto, lambda z, c: -(1 + c) * _shaped_log(z, c), _shaped_log
)
GAMMA = ContinuousLaw(
    stats.gamma,
    lambda z, a: (a - 1) * np.log(z) - z - gammaln(a),
    lambda z, a: special.gammainc(a, z),
    lambda z, a: special.gammaincc(a, z),
    low=0.0,
)
LOGNORMAL = ContinuousLaw(
    stats.lognorm,
    lambda z, s: _of_logs(_normal)(z, 1 / s),
    lambda z, s: ndtr(np.log(z) / s),
    lambda z, s: ndtr(-np.log(z) / s),
    low=0.0,
)
LOG_LOGISTIC = ContinuousLaw(
    stats.fisk, _of_logs(_logistic), lambda z, c: 1 / (1 + z**-c), lambda z, c: 1 / (1 + z**c), 0.0
)
INVERSE_GAUSSIAN = _InverseGaussianLaw(
    stats.invgauss, _inverse_gaussian, _inverse_gaussian_tail(1), _inverse_gaussian_tail(-1), 0.0
)
BETA = ContinuousLaw(
    stats.beta,
    lambda z, a, b: (a - 1) * np.log(z) + (b - 1) * np.log1p(-z) - betaln(a, b),
    lambda z, a, b: betainc(a, b, z),
    lambda z, a, b: betainc(b, a, 1 - z),
    low=0.0,
    high=1.0,
)
BINOMIAL = CountLaw(stats.binom, _binomial, _binomial_below, _binomial_above, 0.0)
BERNOULLI = CountLaw(
    stats.bernoulli,
    lambda k, p: _binomial(k, 1, p),
    lambda k, p: np.where(k < 1, 1 - p, 1.0),
    lambda k, p: np.where(k < 1, p, 0.0),
    low=0.0,
)
BETA_BINOMIAL = _BetaBinomialLaw(
    stats.betabinom, _beta_binomial, _beta_binomial_below, _beta_binomial_above, 0.0
)
POISSON = CountLaw(
    stats.poisson,
    _poisson,
    lambda k, mu: special.pdtr(k, mu),
    lambda k, mu: special.pdtrc(k, mu),
    low=0.0,
)
GEOMETRIC = CountLaw(
    stats.geom,
    lambda k, p: np.log(p) + (k - 1) * np.log1p(-p),
    lambda k, p: -np.expm1(k * np.log1p(-p)),
    lambda k, p: np.exp(k * np.log1p(-p)),
    low=1.0,
)
NEGATIVE_BINOMIAL = CountLaw(
    stats.nbinom,
    _negative_binomial,
    lambda k, n, p: betainc(n, k + 1, p),
    lambda k, n, p: betainc(k + 1, n, 1 - p),
    low=0.0,
)
INFLATED_POISSON = CountLaw(
    zero_inflated_poisson,
    _inflated,
    lambda k, zeros, mu: zeros + (1 - zeros) * special.pdtr(k, mu),
    lambda k, zeros, mu: (1 - zeros) * special.pdtrc(k, mu),
    low=0.0,
)
