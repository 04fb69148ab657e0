"""The law of each family that competes."""

import math
from typing import Any

import numpy as np
from scipy import special
from scipy.special import betainc, betaln, expit, gammaln, log_ndtr, ndtr, ndtri, xlog1py, xlogy

from mmlfit.core.arrays import FloatArray
from mmlfit.core.codes import HALF_LOG_TAU
from mmlfit.distributions.laws import ContinuousLaw, CountLaw, Formula, by_hazard, halved, of_counts

# A difference that is a smaller share of its terms is mostly rounding.
_LOST_DIGITS = 1e-10
# A smaller tail has lost over five digits if it is taken from the other.
_FAR_TAIL = 1e-5


def _normal(z: FloatArray) -> FloatArray:
    return -0.5 * z * z - HALF_LOG_TAU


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
    """Where the short tail has lost its digits it is 0, so that a cell there takes the density."""
    mass = (normal := ndtr(z)) - 2 * special.owens_t(z, a)
    return np.where(mass > _LOST_DIGITS * normal, mass, 0.0)


def shaped_log(z: FloatArray, c: Any) -> FloatArray:
    """``ln(1 + c z) / c``, which is z where c is 0, and infinite past the end of the support."""
    c = np.where(c == 0, 1e-100, c)
    return np.log1p(np.maximum(c * z, -1)) / c


def _extreme(z: FloatArray, c: Any) -> FloatArray:
    reduced = shaped_log(z, -c)
    return (c - 1) * reduced - np.exp(-reduced)


def _of_logs(density: Formula) -> Formula:
    """The density of z, where ``c ln z`` has this one."""

    def log_density(z: FloatArray, c: Any) -> FloatArray:
        logs = np.log(z)
        return density(c * logs) - logs + np.log(c)

    return log_density


def _gamma_above(z: FloatArray, a: Any) -> FloatArray:
    """SciPy's own upper tail takes fifty times as long near zero, where it is not needed."""
    mass = 1 - special.gammainc(a, z)
    if (far := mass < _FAR_TAIL).any():
        mass[far] = special.gammaincc(*(part[far] for part in np.broadcast_arrays(a, z)))
    return mass


def _inverse_gaussian(z: FloatArray, mu: Any) -> FloatArray:
    return -1.5 * np.log(z) - (z / mu - 1) ** 2 / (2 * z) - HALF_LOG_TAU


def _inverse_gaussian_tail(sign: int) -> Formula:
    def tail(z: FloatArray, mu: Any) -> FloatArray:
        root = np.sqrt(z)
        near = (z / mu - 1) / root
        mirrored = special.erfcx((z / mu + 1) / (math.sqrt(2) * root)) * np.exp(-near * near / 2)
        return ndtr(sign * near) + sign * mirrored / 2

    return tail


def _inverse_gaussian_inverse(chances: FloatArray, mu: Any) -> FloatArray:
    """With ``u = (z / mu - 1) / sqrt(z)``, the mass below z is one to two times ``ndtr(u)``."""

    def value(u: FloatArray) -> FloatArray:
        return mu * np.exp(2 * np.arcsinh(u * np.sqrt(mu) / 2))

    def below(u: FloatArray) -> FloatArray:
        return INVERSE_GAUSSIAN.below(value(u), mu=mu)

    return value(halved(below, chances, ndtri(chances / 2), ndtri(chances)))


def _skew_normal_inverse(chances: FloatArray, a: Any) -> FloatArray:
    """It lies between the quantiles of the two half-normals."""
    low, high = ndtri(chances / 2), -ndtri((1 - chances) / 2)
    return halved(lambda z: _skew_normal_below(z, a), chances, low, high)


def _shaped_exp(reduced: FloatArray, c: Any) -> FloatArray:
    """The inverse of `shaped_log`."""
    return reduced * special.exprel(c * reduced)


def _gumbel_inverse(chances: FloatArray) -> FloatArray:
    return -np.log(-np.log(chances))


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
    """Of every count to one past the largest n, from the ratio of each to the last."""
    k = np.arange(np.max(n) + 1)
    ratios = np.where(k < n, (n - k) / (k + 1) * (k + a) / (n - k - 1 + b), 0)
    first = np.atleast_1d(_beta_binomial(np.zeros(1), n, a, b))
    return np.exp(np.concatenate([first, first + np.log(ratios).cumsum(axis=-1)], axis=-1))


def _beta_binomial_below(k: FloatArray, n: Any, a: Any, b: Any) -> FloatArray:
    below = _beta_binomial_masses(n, a, b).cumsum(axis=-1)
    return below[..., np.minimum(k, np.max(n)).astype(int)]


def _beta_binomial_above(k: FloatArray, n: Any, a: Any, b: Any) -> FloatArray:
    from_top = _beta_binomial_masses(n, a, b)[..., ::-1].cumsum(axis=-1)
    return from_top[..., np.maximum(np.max(n) - k, 0).astype(int)]


def _beta_binomial_inverse(chances: FloatArray, n: Any, a: Any, b: Any) -> FloatArray:
    below = _beta_binomial_masses(n, a, b).cumsum(axis=-1)[..., None, :-1]
    return np.minimum((below < chances[..., None]).sum(axis=-1), n)


NORMAL = ContinuousLaw("norm", _normal, ndtr, None, ndtri)
LOGISTIC = ContinuousLaw("logistic", _logistic, expit, None, special.logit)
LAPLACE = ContinuousLaw(
    "laplace",
    lambda z: -np.abs(z) - math.log(2),
    _laplace_below,
    None,
    lambda p: np.copysign(np.log(2 * np.minimum(p, 1 - p)), p - 0.5),
)
STUDENT = ContinuousLaw(
    "t", _student, lambda z, df: special.stdtr(df, z), None, lambda p, df: special.stdtrit(df, p)
)
SKEW_NORMAL = ContinuousLaw(
    "skewnorm",
    _skew_normal,
    _skew_normal_below,
    lambda z, a: _skew_normal_below(-z, -a),
    _skew_normal_inverse,
)
GUMBEL = ContinuousLaw(
    "gumbel_r",
    lambda z: -z - np.exp(-z),
    lambda z: np.exp(-np.exp(-z)),
    lambda z: -np.expm1(-np.exp(-z)),
    _gumbel_inverse,
)
EXTREME_VALUE = ContinuousLaw(
    "genextreme",
    _extreme,
    lambda z, c: GUMBEL.below(shaped_log(z, -c)),
    lambda z, c: -np.expm1(-np.exp(-shaped_log(z, -c))),
    lambda p, c: _shaped_exp(_gumbel_inverse(p), -c),
)
UNIFORM = ContinuousLaw(
    "uniform",
    lambda z: np.log(z <= 1, dtype=float),
    np.positive,
    lambda z: 1 - z,
    np.positive,
    0,
    1,
)
EXPONENTIAL = by_hazard("expon", np.negative, np.positive, np.positive)
WEIBULL = by_hazard(
    "weibull_min", _of_logs(lambda u: u - np.exp(u)), lambda z, c: z**c, lambda h, c: h ** (1 / c)
)
LOMAX = by_hazard(
    "lomax",
    lambda z, c: np.log(c) - (c + 1) * np.log1p(z),
    lambda z, c: c * np.log1p(z),
    lambda h, c: np.expm1(h / c),
)
PARETO = by_hazard(
    "pareto",
    lambda z, b: np.log(b) - (b + 1) * np.log(z),
    lambda z, b: b * np.log(z),
    lambda h, b: np.exp(h / b),
    low=1.0,
)
GENERALISED_PARETO = by_hazard(
    "genpareto", lambda z, c: -(1 + c) * shaped_log(z, c), shaped_log, _shaped_exp
)
GAMMA = ContinuousLaw(
    "gamma",
    lambda z, a: (a - 1) * np.log(z) - z - gammaln(a),
    lambda z, a: special.gammainc(a, z),
    _gamma_above,
    lambda p, a: special.gammaincinv(a, p),
    low=0.0,
)
LOGNORMAL = ContinuousLaw(
    "lognorm",
    lambda z, s: _of_logs(_normal)(z, 1 / s),
    lambda z, s: ndtr(np.log(z) / s),
    lambda z, s: ndtr(-np.log(z) / s),
    lambda p, s: np.exp(s * ndtri(p)),
    low=0.0,
)
LOG_LOGISTIC = ContinuousLaw(
    "fisk",
    _of_logs(_logistic),
    lambda z, c: 1 / (1 + z**-c),
    lambda z, c: 1 / (1 + z**c),
    lambda p, c: np.exp(special.logit(p) / c),
    low=0.0,
)
INVERSE_GAUSSIAN = ContinuousLaw(
    "invgauss",
    _inverse_gaussian,
    _inverse_gaussian_tail(1),
    _inverse_gaussian_tail(-1),
    _inverse_gaussian_inverse,
    low=0.0,
)
BETA = ContinuousLaw(
    "beta",
    lambda z, a, b: (a - 1) * np.log(z) + (b - 1) * np.log1p(-z) - betaln(a, b),
    lambda z, a, b: betainc(a, b, z),
    lambda z, a, b: betainc(b, a, 1 - z),
    lambda p, a, b: special.betaincinv(a, b, p),
    low=0.0,
    high=1.0,
)
BINOMIAL = of_counts("binom", _binomial, _binomial_below, _binomial_above)
BERNOULLI = of_counts(
    "bernoulli",
    lambda k, p: _binomial(k, 1, p),
    lambda k, p: np.where(k < 1, 1 - p, 1.0),
    lambda k, p: np.where(k < 1, p, 0.0),
)
BETA_BINOMIAL = CountLaw(
    "betabinom",
    _beta_binomial,
    _beta_binomial_below,
    _beta_binomial_above,
    _beta_binomial_inverse,
    0,
)
POISSON = of_counts(
    "poisson", _poisson, lambda k, mu: special.pdtr(k, mu), lambda k, mu: special.pdtrc(k, mu)
)
GEOMETRIC = of_counts(
    "geom",
    lambda k, p: np.log(p) + (k - 1) * np.log1p(-p),
    lambda k, p: -np.expm1(k * np.log1p(-p)),
    lambda k, p: np.exp(k * np.log1p(-p)),
    low=1.0,
)
NEGATIVE_BINOMIAL = of_counts(
    "nbinom",
    _negative_binomial,
    lambda k, n, p: betainc(n, k + 1, p),
    lambda k, n, p: betainc(k + 1, n, 1 - p),
)
INFLATED_POISSON = of_counts(
    "zero_inflated_poisson",
    _inflated,
    lambda k, zeros, mu: zeros + (1 - zeros) * special.pdtr(k, mu),
    lambda k, zeros, mu: (1 - zeros) * special.pdtrc(k, mu),
)
