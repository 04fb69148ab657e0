"""ARMA under the model contract: zero mean, stationary start, normal innovations."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, as_count
from mmlfit.core.compiled import compiled
from mmlfit.kernels.arma.filters import colour, stationary_filter, whiten
from mmlfit.kernels.arma.polynomials import from_pacf, from_partial, to_partial
from mmlfit.kernels.arma.traces import autocovariances, inverse_sums
from mmlfit.kernels.lanes import LANES, from_blocks, lanes, to_blocks
from mmlfit.models.contract import Divergences, Family, Problem, ScaleFree
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Prior, Uniform, default_scale
from mmlfit.models.priors import as_parameter

# Nearer the unit circle than this, the variance of a process has lost its digits.
_EDGE = 1 - 1e-9

# With fewer values, the posterior of sd reaches the end of its default prior.
_FEWEST = 8

# The most diagonal sums held at once, which only MA roots near the unit circle approach.
_MOST_SUMS = 1 << 21

# A point this many nats away over so few values is in no ball, and is not filtered further.
_SHORT, _FAR = 300, 60.0


class ARMA(Family):
    """``y[t] = sum(ar[i] y[t-1-i]) + e[t] + sum(ma[i] e[t-1-i])``, with ``e`` of deviation ``sd``.

    By default the partial autocorrelations of both polynomials are uniform on (-1, 1), which
    covers the stationary, invertible models. Under another prior, a model that is not stationary
    has no likelihood.
    """

    scaled_defaults = ("sd",)

    def __init__(self, p: int, q: int, *, ar: Any = None, ma: Any = None, sd: Any = None) -> None:
        self.p, self.q = as_count(p, "p", 0), as_count(q, "q", 0)
        super().__init__(ar=ar, ma=ma, sd=sd)

    def arguments(self) -> list[str]:
        return [str(self.p), str(self.q)]

    def given(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        y = self.observations(y, X)
        unit = float(np.hypot.reduce(y, initial=0)) / math.sqrt(y.size) or 1.0
        defaults = {"ar": _Stable(self.p, 1), "ma": _Stable(self.q, -1), "sd": default_scale(unit)}
        parameters = {
            name: prior if given is None else as_parameter(name, given, prior.shape)
            for name, prior in defaults.items()
            for given in [self.parameters[name]]
        }
        layout = Layout(parameters)
        if "sd" in layout.known and not layout.known["sd"] > 0:
            raise ValueError(f"sd must be positive, not {layout.known['sd']}")
        if "ar" in layout.known:
            defaults["ar"].check("ar", layout.known["ar"])
        process = _Process(y, layout, precision)
        process.default_priors = all(given is None for given in self.parameters.values())
        return process


class _Stable(Prior):
    """Coefficients, times a sign, whose partial autocorrelations are uniform."""

    def __init__(self, order: int, sign: int) -> None:
        super().__init__((order,))
        self.partial, self.sign = Uniform(-_EDGE, _EDGE, self.shape), sign

    def from_latent(self, latent: FloatArray) -> FloatArray:
        return self.sign * from_partial(self.partial.from_latent(latent))

    def to_latent(self, values: FloatArray) -> FloatArray:
        return self.partial.to_latent(np.clip(to_partial(self.sign * values), -_EDGE, _EDGE))

    def check(self, name: str, value: FloatArray) -> None:
        if self.sign > 0 and not _stationary(to_partial(value[None]))[0]:
            raise ValueError(f"{name} = {value.tolist()} is not stationary")


def _stationary(partials: FloatArray) -> BoolArray:
    """Whether the process has a variance, and one that keeps its digits."""
    unexplained = np.ones(len(partials))
    for column in partials.T:
        unexplained *= np.maximum(1 - column * column, 0)
    return unexplained > 1 - _EDGE


class _Process(Problem):
    default_priors = False

    def without_scale(self) -> ScaleFree | None:
        usable = self.default_priors and self.layout.dimension > 1 and self.n >= _FEWEST
        return _AtBestScale(self) if usable and self.y.any() else None

    def variance(self, sd: FloatArray, squares: FloatArray) -> FloatArray:
        """That of the innovations, whose squares at unit noise have these sums."""
        return sd**2

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        ar, ma, sd, valid = self._blocks(points)
        squares, log_det = (part.ravel()[: sd.size] for part in _filter(ar, ma, self.y, 0)[:2])
        variance = self.variance(sd, squares)
        with np.errstate(all="ignore"):  # At the edge of the prior the filter has lost its digits.
            spread = log_det + self.n * np.log(2 * np.pi * variance)
            value = self.log_cell - (spread + squares / variance) / 2
        return np.where(valid & np.isfinite(value), value, -np.inf)

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        if len(points) * self.n <= _MOST_SUMS:
            return self._prepare(points, self.n)(stated[None])[0]
        # Points with like MA roots go together, as the longest predictor sets a part's cost.
        partial = self.ma_partials(points)
        order, result = np.argsort(np.abs(partial).max(axis=1, initial=0)), np.empty(len(points))
        for part in np.array_split(order, -(-len(points) * self.n // _MOST_SUMS)):
            result[part] = self._prepare(points[part], self.n)(stated[None])[0]
        return result

    def divergence_to(self, points: FloatArray, near: FloatArray | None = None) -> Divergences:
        if self.n <= _SHORT:
            return self._prepare(points, self.n)
        if near is None:
            return super().divergence_to(points)
        # The divergence only grows with n.
        far = self._prepare(points, _SHORT)(near[None])[0] > _FAR
        prepared = self._prepare(np.where(far[:, None], near, points), self.n)
        return lambda stated: np.where(far, np.inf, prepared(stated))

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        ar, ma, sd, _ = self._blocks(stated[None])
        return sd * _draw(ar, ma, rng.standard_normal(self.n))

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        """Each value's expectation given those before it."""
        if X is not None:
            raise ValueError("ARMA takes no covariates; AutoARIMA forecasts, with regressors too")
        errors = _filter(*self._blocks(points)[:2], self.y, self.n)[2]
        return self.y - from_blocks(errors[:, :, 0])[: len(points)]

    def _prepare(self, points: FloatArray, n: int) -> Divergences:
        """``D = (tr(S^-1 S*) - n + ln |S| - ln |S*|) / 2``, with all that is S's done once."""
        ar, ma, sd, valid = self._blocks(points)
        sums, log_det = inverse_sums(ar, ma, n)
        log_det = np.where(valid, log_det[: sd.size] - n, np.nan)

        def divergences(stated: FloatArray) -> FloatArray:
            own_ar, own_ma, own_sd, own_valid = self._blocks(stated)
            covariances, own_log_det = autocovariances(own_ar, own_ma, n, len(sums))
            traces = covariances[: len(stated)] @ sums[:, : sd.size]
            own = np.where(own_valid, own_log_det[: len(stated)], np.nan)[:, None]
            with np.errstate(all="ignore"):
                ratio = own_sd[:, None] ** 2 / self.variance(sd, traces * (self.n / n))
                value = ratio * traces - n * np.log(ratio) + (log_det - own)
            return np.where(np.isfinite(value), np.maximum(value / 2, 0), np.inf)

        return divergences

    def _blocks(self, points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, BoolArray]:
        """Coefficients in blocks of equal length, the deviations, and which points are models."""
        values = self.layout.split(points)
        valid = _stationary(to_partial(values["ar"])) & (values["sd"][:, 0] > 0)
        padded = np.zeros((2, len(valid), max(values["ar"].shape[1], values["ma"].shape[1], 1)))
        for rows, name in zip(padded, ("ar", "ma"), strict=True):
            rows[valid, : values[name].shape[1]] = values[name][valid]
        sd = np.where(valid, values["sd"][:, 0], 1)
        return to_blocks(padded[0]), to_blocks(padded[1]), sd, valid

    def ma_partials(self, points: FloatArray) -> FloatArray:
        return to_partial(-self.layout.split(points)["ma"])


class _AtBestScale(_Process, ScaleFree):
    """Under the default priors. A point holds both polynomials' partial autocorrelations."""

    def __init__(self, whole: _Process) -> None:
        self.p, size = whole.layout.priors["ar"].dimension, whole.layout.dimension - 1
        layout = Layout({"partial": Uniform(-_EDGE, _EDGE, (size,))})
        super().__init__(whole.y, layout, whole.precision)

    def variance(self, sd: FloatArray, squares: FloatArray) -> FloatArray:
        return squares / self.n

    def with_scale(self, points: FloatArray) -> FloatArray:
        squares = _filter(*self._blocks(points)[:2], self.y, 0)[0].ravel()[: len(points)]
        ar, ma = from_partial(points[:, : self.p]), -from_partial(self.ma_partials(points))
        return np.column_stack([ar, ma, np.sqrt(squares / self.n)])

    def ma_partials(self, points: FloatArray) -> FloatArray:
        return points[:, self.p :]

    def _blocks(self, points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, BoolArray]:
        ar, ma = _coefficients(to_blocks(points), self.p)
        return ar, ma, np.ones(len(points)), _stationary(points[:, : self.p])


@compiled
def _coefficients(partials: FloatArray, p: int) -> tuple[FloatArray, FloatArray]:
    """Both polynomials in blocks, with zeros that make them one order."""
    blocks, q = len(partials), partials.shape[1] - p
    ar, ma = np.zeros((blocks, max(p, q), LANES)), np.zeros((blocks, max(p, q), LANES))
    for block in range(blocks):
        own = from_pacf(lanes(partials)[block], np.int64(0), p)
        for i in range(p):
            lanes(ar)[block, i] = own[i]
        own = from_pacf(lanes(partials)[block], p, q)
        for i in range(q):
            lanes(ma)[block, i] = 0.0 - own[i]
    return ar, ma


@compiled
def _filter(
    ar: FloatArray, ma: FloatArray, y: FloatArray, kept: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """``y' S^-1 y``, ``ln |S|`` and the last ``kept`` innovations at unit noise, blocks first."""
    squares, log_det = np.zeros((len(ar), 1, 1, LANES)), np.zeros((len(ar), LANES))
    errors, observed = np.zeros((len(ar), kept, 1, LANES)), np.ones(y.size, dtype=np.bool_)
    for block in range(len(ar)):
        arma = stationary_filter(lanes(ar)[block], lanes(ma)[block], y.size)
        whiten(arma, y.reshape(y.size, 1), observed, lanes(squares)[block], lanes(errors)[block])
        lanes(log_det)[block] = arma.log_det
    return squares, log_det, errors


@compiled
def _draw(ar: FloatArray, ma: FloatArray, noise: FloatArray) -> FloatArray:
    """An exact draw of the first process, from standard normal noise."""
    arma = stationary_filter(lanes(ar)[0], lanes(ma)[0], noise.size)
    return colour(arma, noise.reshape(noise.size, 1), 0).ravel()
