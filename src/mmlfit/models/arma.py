"""ARMA under the model contract: zero mean, stationary start, normal innovations."""

import math
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, as_count
from mmlfit.core.compiled import compiled
from mmlfit.kernels.arma.filters import colour, stationary_filter, whiten
from mmlfit.kernels.arma.polynomials import from_pacf, from_partial, to_partial
from mmlfit.kernels.arma.traces import autocovariances, inverse_sums, store_predictor
from mmlfit.kernels.lanes import LANES, from_blocks, lanes, matrix, to_blocks
from mmlfit.models.contract import FINE_NOISE, Divergences, Family, Problem, ScaleFree
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Prior, Uniform, default_scale
from mmlfit.models.priors import as_parameter

# Nearer the unit circle than this, the variance of a process has lost its digits.
_EDGE = 1 - 1e-9

# With fewer values, the posterior of sd reaches the end of its default prior.
_FEWEST = 8

# The most diagonal sums held at once, which only MA roots near the unit circle approach.
_MOST_SUMS = 1 << 24

# On a longer series, the sums are taken in parts of so many blocks.
_SHORT, _PART = 200, 8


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
        known, lags = layout.known.get("sd"), self.p + 2 * self.q
        if precision and (known or _least_noise(y, lags)) < FINE_NOISE * precision:
            from mmlfit.models.rounded_arma import rounded_arma

            return rounded_arma(y, layout, precision)
        process = _Process(y, layout, precision)
        process.default_priors = all(given is None for given in self.parameters.values())
        return process


def _least_noise(y: FloatArray, lags: int) -> float:
    """The innovations' sd under an autoregression, by least squares."""
    rows = np.lib.stride_tricks.sliding_window_view(y, min(lags, len(y) // 3) + 1)
    fitted = rows[:, :-1] @ np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
    return math.sqrt(np.mean((rows[:, -1] - fitted) ** 2))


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
        if self.sign > 0 and not _is_stationary(value[None])[0]:
            raise ValueError(f"{name} = {value.tolist()} is not stationary")


@compiled
def _stationary(partials: FloatArray, p: int) -> BoolArray:
    """By the first p partials: whether the process has a variance, one that keeps its digits."""
    valid = np.empty(len(partials), dtype=np.bool_)
    for row in range(len(partials)):
        unexplained = 1.0
        for i in range(p):
            unexplained *= 1 - partials[row, i] ** 2 if abs(partials[row, i]) < 1 else 0.0
        valid[row] = unexplained > 1 - _EDGE
    return valid


def _is_stationary(ar: FloatArray) -> BoolArray:
    return _stationary(np.ascontiguousarray(to_partial(ar)), ar.shape[1])


class _Side(NamedTuple):
    """Processes in a divergence: their noise, and ``ln |S|`` at unit noise; NaN for no model."""

    sd: FloatArray
    log_det: FloatArray

    @classmethod
    def of(cls, sd: FloatArray, log_det: FloatArray, valid: BoolArray) -> "_Side":
        return cls(sd, np.where(valid, log_det[: sd.size], np.nan))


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
        order, places = self._by_memory(points)
        (ar, ma, sd, valid), own = self._blocks(points[order]), self._blocks(stated[None])
        covariances, own_log_det = autocovariances(own[0], own[1], self.n, ar.shape[1] + 1)
        traces, log_det = _traces(ar, ma, self.n, own[0][0, :, 0].copy(), covariances[0])
        sides = _Side.of(own[2], own_log_det, own[3]), _Side.of(sd, log_det.ravel(), valid)
        return self._from_traces(traces.reshape(1, -1), *sides)[0, places]

    def divergence_to(self, points: FloatArray, near: FloatArray | None = None) -> Divergences:
        """All that belongs to the fixed points is done once, in parts of like memory."""
        if len(points) * self.n > _MOST_SUMS:
            return super().divergence_to(points)
        order, places = self._by_memory(points)
        ar, ma, sd, valid = self._blocks(points[order])
        size = len(ar) if self.n <= _SHORT else _PART
        parts = [
            inverse_sums(ar[i : i + size], ma[i : i + size], self.n)
            for i in range(0, len(ar), size)
        ]
        other = _Side.of(sd, np.concatenate([log_det for _, log_det in parts]), valid)
        lags = max(len(sums) for sums, _ in parts)

        def divergences(stated: FloatArray) -> FloatArray:
            own_ar, own_ma, own_sd, own_valid = self._blocks(stated)
            covariances, log_det = autocovariances(own_ar, own_ma, self.n, lags)
            traces = np.hstack(
                [covariances[: len(stated), : len(sums)] @ sums for sums, _ in parts]
            )
            return self._from_traces(traces, _Side.of(own_sd, log_det, own_valid), other)[:, places]

        return divergences

    def _by_memory(self, points: FloatArray) -> tuple[Any, Any]:
        """An order, and its inverse, in which points with like MA roots go together: the longest
        predictor sets their cost."""
        if self.n <= _SHORT:
            return slice(None), slice(None)
        order = np.argsort(np.abs(self.ma_partials(points)).max(axis=1, initial=0))
        return order, np.argsort(order)

    def _from_traces(self, traces: FloatArray, own: _Side, other: _Side) -> FloatArray:
        """``D = (tr(S^-1 S*) - n + ln |S| - ln |S*|) / 2``, from the traces at unit noise."""
        traces = traces[:, : other.sd.size]
        with np.errstate(all="ignore"):
            ratio = own.sd[:, None] ** 2 / self.variance(other.sd, traces)
            value = ratio * traces - self.n * np.log(ratio) + (other.log_det - self.n)
            value -= own.log_det[:, None]
        return np.where(np.isfinite(value), np.maximum(value / 2, 0), np.inf)

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        ar, ma, sd, _ = self._blocks(stated[None])
        return self.rounded(sd * _draw(ar, ma, rng.standard_normal(self.n)))

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        """Each value's expectation given those before it."""
        if X is not None:
            raise ValueError("ARMA takes no covariates; AutoARIMA forecasts, with regressors too")
        errors = _filter(*self._blocks(points)[:2], self.y, self.n)[2]
        return self.y - from_blocks(errors[:, :, 0])[: len(points)]

    def _blocks(self, points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, BoolArray]:
        """Coefficients in blocks of equal length, the deviations, and which points are models."""
        values = self.layout.split(points)
        valid = _is_stationary(values["ar"]) & (values["sd"][:, 0] > 0)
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
        points = np.ascontiguousarray(points)
        return *_coefficients(points, self.p), np.ones(len(points)), _stationary(points, self.p)


@compiled
def _coefficients(points: FloatArray, p: int) -> tuple[FloatArray, FloatArray]:
    """Both polynomials in blocks, with zeros that make them one order."""
    blocks, q = -(-len(points) // LANES), points.shape[1] - p
    partials = np.empty((p + q, LANES))
    ar, ma = np.zeros((blocks, max(p, q), LANES)), np.zeros((blocks, max(p, q), LANES))
    for block in range(blocks):
        for i in range(p + q):
            for lane in range(LANES):
                partials[i, lane] = points[min(block * LANES + lane, len(points) - 1), i]
        own = from_pacf(lanes(partials), np.int64(0), p)
        for i in range(p):
            lanes(ar)[block, i] = own[i]
        own = from_pacf(lanes(partials), p, q)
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
def _traces(
    ar: FloatArray, ma: FloatArray, n: int, own_ar: FloatArray, covariances: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """``tr(S^-1 S*)`` and ``ln |S|`` for one stated process, in time linear in the predictor a.

    The trace is ``w' S* a``, with ``w[j] = (n - 2j) a[j]``. Either triangle of S* is a recursive
    filter, since the autocovariances follow the stated AR polynomial after the first few.
    """
    order, heads = len(own_ar), covariances.copy()
    for lag in range(1, order + 1):
        for i in range(lag):
            heads[lag] -= own_ar[i] * covariances[lag - 1 - i]
    traces, log_det = np.zeros((len(ar), LANES)), np.zeros((len(ar), LANES))
    stored, past = np.zeros((1, n, LANES)), matrix(order + n, 4)
    for block in range(len(ar)):
        arma = stationary_filter(lanes(ar)[block], lanes(ma)[block], n)
        predictor, trace = lanes(store_predictor(arma, stored, 0)), 0.0
        for j in range(arma.rows):
            a, row = predictor[0, j], order + j
            w = (n - 2 * j) * a
            of_a, of_w = heads[0] * a, heads[0] * w
            for i in range(order - 1, -1, -1):
                of_a += heads[i + 1] * past[row - 1 - i, 0] + own_ar[i] * past[row - 1 - i, 2]
                of_w += heads[i + 1] * past[row - 1 - i, 1] + own_ar[i] * past[row - 1 - i, 3]
            past[row, 0], past[row, 1], past[row, 2], past[row, 3] = a, w, of_a, of_w
            trace += w * (of_a - heads[0] * a) + a * of_w
        lanes(traces)[block], lanes(log_det)[block] = trace, arma.log_det
    return traces, log_det


@compiled
def _draw(ar: FloatArray, ma: FloatArray, noise: FloatArray) -> FloatArray:
    """An exact draw of the first process, from standard normal noise."""
    arma = stationary_filter(lanes(ar)[0], lanes(ma)[0], noise.size)
    return colour(arma, noise.reshape(noise.size, 1), 0).ravel()
