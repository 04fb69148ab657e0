"""A candidate's likelihood, with coefficients and noise scale integrated out, on lanes.

What remains is a few *latent* coordinates, standard normal under the prior. They map to
*settings*: the arctanh of each partial autocorrelation (AR, MA, seasonal AR, seasonal MA), then
the log scale of the start values if there are any, then the log prior scale of each group of
regression columns. Both kinds of scale are relative to the noise.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled, inner
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.forecasting.arima.design import FLAT, ArimaDesign, gaps_as_columns
from mmlfit.kernels.arma.filters import general_filter, stationary_filter, whiten
from mmlfit.kernels.arma.polynomials import from_pacf, multiply
from mmlfit.kernels.lanes import LANES, LaneArray, Lanes, exp, lanes, log, maximum, vector

_ROUNDING = 1e-13  # the share of a sum of squares that the elimination may lose
# Past these, a root is too near the unit circle, or a prior too wide, for the arithmetic.
_LARGEST_ARCTANH, _LARGEST_LOG_SCALE = 6.5, 14.0
_TAIL = 120  # The stretch ``x + x**5 / _TAIL`` gives tails that reach unit roots and exact fits.
_PIVOTS_PER_LOG = 8  # Logs are slow, and a product of so few pivots stays in range.


class Shape(NamedTuple):
    """A candidate's orders, and the prior ``settings = centre + spread @ stretch(latent)``."""

    p: int
    q: int
    seasonal_p: int
    seasonal_q: int
    period: int
    first_group: int  # the coordinates before this one are stated; the rest only shape the prior
    centre: FloatArray
    spread: FloatArray

    @property
    def lags(self) -> int:
        return max(self.p + self.period * self.seasonal_p, self.q + self.period * self.seasonal_q)


@inner
def to_settings(shape: Shape, latent: LaneArray) -> LaneArray:
    """Apply the prior, within the limits."""
    settings = vector(latent.size)
    orders = shape.p + shape.q + shape.seasonal_p + shape.seasonal_q
    for i in range(latent.size):
        value = shape.centre[i]
        for j in range(latent.size):
            x = latent[j]
            value += shape.spread[i, j] * (x + x * (x * x) * (x * x) / _TAIL)
        limit = _LARGEST_ARCTANH if i < orders else _LARGEST_LOG_SCALE
        settings[i] = 0.0 - maximum(0.0 - maximum(value, -limit), -limit)
    return settings


@compiled
def settings_at(shape: Shape, points: FloatArray) -> FloatArray:
    result = np.zeros((len(points), points.shape[1], LANES))
    for block in range(len(points)):
        for i, setting in enumerate(to_settings(shape, lanes(points)[block])):
            lanes(result)[block, i] = setting
    return result


@inner
def _process(design: ArimaDesign, shape: Shape, settings: LaneArray) -> tuple[LaneArray, ...]:
    """One block of `ArmaProcesses`."""
    p, q, period = shape.p, shape.q, shape.period
    seasonal_p, seasonal_q = shape.seasonal_p, shape.seasonal_q
    pacf = vector(p + q + seasonal_p + seasonal_q)
    for i in range(pacf.size):
        pacf[i] = 1.0 - 2.0 / (1.0 + exp(2.0 * settings[i]))
    size = max(p + period * seasonal_p, q + period * seasonal_q, 1)
    ar = multiply(from_pacf(pacf, np.int64(0), p), from_pacf(pacf, p + q, seasonal_p), period, size)
    seasonal_ma = from_pacf(pacf, p + q + seasonal_p, seasonal_q)
    ma = multiply(from_pacf(pacf, p, q), seasonal_ma, period, size)
    for i in range(size):
        ma[i] = 0.0 - ma[i]
    log_variance = 0.0
    if design.start_size + len(design.unknown):
        # Never below the noise's: else a series that starts flat would be coded almost for free.
        log_variance = log(1.0 + exp(2.0 * settings[shape.first_group - 1]))
    return ar, ma, log_variance


class ArmaProcesses(NamedTuple):
    """What latent points stand for, in blocks."""

    ar: FloatArray  # with the seasonal factor multiplied in
    ma: FloatArray  # likewise, and of the same length
    log_start_variance: FloatArray


@compiled
def expand(design: ArimaDesign, shape: Shape, points: FloatArray) -> ArmaProcesses:
    size = max(shape.p + shape.period * shape.seasonal_p, shape.q + shape.period * shape.seasonal_q)
    ar_blocks = np.zeros((len(points), max(size, 1), LANES))
    ma_blocks = np.zeros((len(points), max(size, 1), LANES))
    log_variance = np.zeros((len(points), LANES))
    for block in range(len(points)):
        ar, ma, start = _process(design, shape, to_settings(shape, lanes(points)[block]))
        for i in range(size):
            lanes(ar_blocks)[block, i], lanes(ma_blocks)[block, i] = ar[i], ma[i]
        lanes(log_variance)[block] = start
    return ArmaProcesses(ar_blocks, ma_blocks, log_variance)


class Evaluation(NamedTuple):
    """What `evaluate` finds. Each array has blocks first and lanes last."""

    energy: FloatArray  # -ln [p(data | latent) exp(-|latent|**2 / 2)]
    log_det: FloatArray  # of the covariance S of the coded values, at unit noise
    gram: FloatArray  # columns' S^-1 columns, lower triangle
    prior_precision: FloatArray
    factors: FloatArray  # from `eliminate`; the last pivot is the posterior sum of squares
    errors: FloatArray  # each column's innovations in the kept rows
    error_precision: FloatArray


def evaluate(design: ArimaDesign, shape: Shape, points: FloatArray, kept: int = 0) -> Evaluation:
    """At (blocks, k, LANES) latent points, with the innovations of the last ``kept`` rows."""
    wide = gaps_as_columns(design, shape.lags) if design.gaps and not kept else design
    blocks, width = len(points), wide.columns.shape[1]
    # Arrays pass into a kernel far sooner than out of one.
    found = Evaluation(
        np.empty((blocks, LANES)),
        np.empty((blocks, LANES)),
        np.zeros((blocks, width, width, LANES)),
        np.zeros((blocks, width - 1, LANES)),
        np.zeros((blocks, width, width, LANES)),
        np.empty((blocks, kept, width, LANES)),
        np.empty((blocks, kept, LANES)),
    )
    _fill(wide, shape, points, found)
    return found if wide is design else _without_first(found, wide.flat - design.flat)


def _without_first(found: Evaluation, count: int) -> Evaluation:
    """What is left once the first columns, whose priors are flat, are integrated out."""
    pivots = found.factors[:, np.arange(count), np.arange(count)]
    lower = found.factors[:, count:, :count]
    explained = np.einsum("bicl,bjcl->bijl", lower * pivots[:, None], lower)
    return found._replace(
        log_det=found.log_det + np.log(pivots).sum(axis=1),
        gram=np.subtract(found.gram[:, count:, count:], explained, order="C")
        * np.tri(lower.shape[1])[:, :, None],
        prior_precision=found.prior_precision[:, count:].copy(),
        factors=found.factors[:, count:, count:].copy(),
    )


@compiled
def _fill(design: ArimaDesign, shape: Shape, points: FloatArray, found: Evaluation) -> None:
    blocks, (n, width), kept = len(points), design.columns.shape, found.errors.shape[1]
    half, last = (design.size - design.flat) / 2, width - 1
    constant = math.log(2 * SCALE_LOG_WIDTH) - math.lgamma(half)
    for block in range(blocks):
        latent, prior = lanes(points)[block], lanes(found.prior_precision)[block]
        gram, factors = lanes(found.gram)[block], lanes(found.factors)[block]
        settings = to_settings(shape, latent)
        ar, ma, log_variance = _process(design, shape, settings)
        variance = exp(log_variance) if shape.first_group else 1.0
        if design.gaps:
            arma = general_filter(
                ar, ma, design.observed, design.differencing, design.unknown, variance
            )
        else:
            arma = stationary_filter(ar, ma, n)
        whiten(arma, design.columns, design.observed, gram, lanes(found.errors)[block])
        for t in range(kept):
            lanes(found.error_precision)[block, t] = arma.precision[
                min(n - kept + t, arma.rows - 1)
            ]
        for c in range(width):
            for other in range(c + 1):
                gram[c, other] += design.start_gram[c, other] / variance
                factors[c, other] = gram[c, other]
            if c < last and design.groups[c] != FLAT:
                shared = c > 0 and design.groups[c] == design.groups[c - 1]
                scale = settings[shape.first_group + design.groups[c]]
                prior[c] = prior[c - 1] if shared else exp(-2.0 * scale)
        log_det = arma.log_det + design.start_size * log_variance + design.start_log_det
        energy = 0.5 * (log_det + eliminate(factors, prior, design.flat))
        factors[last, last] += design.floor * design.size + _ROUNDING * gram[last, last]
        energy += constant + half * log(math.pi * factors[last, last])
        for i in range(latent.size):
            energy += 0.5 * latent[i] * latent[i]
        lanes(found.energy)[block], lanes(found.log_det)[block] = energy, log_det


@inner
def eliminate(gram: LaneArray, precision: LaneArray, flat: int) -> Lanes:
    """Add the prior and factor ``gram = L D L'`` in place; the last pivot is the least squares.

    Returns ``ln |I + prior covariance @ gram|``, in which each of the first ``flat`` columns counts
    as its own pivot.
    """
    log_det, product = 0.0, 1.0
    for c in range(precision.size):
        gram[c, c] += precision[c]
        product *= gram[c, c] if c < flat else gram[c, c] / precision[c]
        if (c + 1) % _PIVOTS_PER_LOG == 0 or c == precision.size - 1:
            log_det, product = log_det + log(product), 1.0
        inverse = 1.0 / gram[c, c]
        for row in range(precision.size, c, -1):
            factor = gram[row, c] * inverse
            for other in range(c + 1, row + 1):
                gram[row, other] -= factor * gram[other, c]
            gram[row, c] = factor
    return log_det


def solve_coefficients(factors: FloatArray, shocks: FloatArray | float = 0.0) -> FloatArray:
    """As `coefficients` for one point's factors. Columns of shocks give (k, draws) around it."""
    lower = np.tril(factors[:-1, :-1], -1) + np.eye(len(factors) - 1)
    target = factors[-1, :-1, None] + shocks / np.sqrt(factors.diagonal()[:-1, None])
    return np.linalg.solve(lower.T, target).astype(np.float64)


@inner
def coefficients(factors: LaneArray) -> LaneArray:
    """The posterior mean of the regression coefficients, given the latent point."""
    last = len(factors) - 1
    mean = vector(last)
    for c in range(last - 1, -1, -1):
        value = factors[last, c]
        for later in range(c + 1, last):
            value -= factors[later, c] * mean[later]
        mean[c] = value
    return mean
