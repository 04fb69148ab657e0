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
from mmlfit.forecasting.arima.design import FLAT, Design
from mmlfit.kernels.arma.filters import general_filter, stationary_filter, whiten
from mmlfit.kernels.arma.polynomials import from_pacf, multiply
from mmlfit.kernels.lanes import LANES, LaneArray, Lanes, exp, lanes, log, maximum, vector

# Noise below this share of the series' variance cannot be told from rounding in the sums.
_NOISE_FLOOR, _ROUNDING = 1e-10, 1e-13

_LARGEST_ARCTANH, _LARGEST_LOG_SCALE = 6.5, 14.0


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


@inner
def _stretch(x: Lanes) -> Lanes:
    """Lengthen the prior's tails, enough for unit roots and exact fits."""
    return x + x * (x * x) * (x * x) / 120


@inner
def to_settings(shape: Shape, latent: LaneArray) -> LaneArray:
    """Apply the prior, within the limits that the arithmetic can bear."""
    settings = vector(latent.size)
    orders = shape.p + shape.q + shape.seasonal_p + shape.seasonal_q
    for i in range(latent.size):
        value = shape.centre[i]
        for j in range(latent.size):
            value += shape.spread[i, j] * _stretch(latent[j])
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
def polynomials(shape: Shape, settings: LaneArray) -> tuple[LaneArray, LaneArray]:
    """The AR and MA coefficients with the seasonal factors multiplied in, of equal length."""
    p, q, seasonal_p, seasonal_q, period = shape[:5]
    pacf = vector(p + q + seasonal_p + seasonal_q)
    for i in range(pacf.size):
        pacf[i] = 1.0 - 2.0 / (1.0 + exp(2.0 * settings[i]))
    size = max(p + period * seasonal_p, q + period * seasonal_q, 1)
    ar = multiply(from_pacf(pacf, np.int64(0), p), from_pacf(pacf, p + q, seasonal_p), period, size)
    seasonal_ma = from_pacf(pacf, p + q + seasonal_p, seasonal_q)
    ma = multiply(from_pacf(pacf, p, q), seasonal_ma, period, size)
    for i in range(size):
        ma[i] = 0.0 - ma[i]
    return ar, ma


@inner
def log_start_variance(design: Design, shape: Shape, settings: LaneArray) -> Lanes:
    """Never below the noise's: else a series that starts flat would be coded almost for free."""
    if design.start_size + len(design.unknown) == 0:
        return 0.0
    return log(1.0 + exp(2.0 * settings[shape.first_group - 1]))


@compiled
def expand(
    design: Design, shape: Shape, points: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Blocks of AR and MA coefficients, and the start values' log variance, at latent points."""
    size = max(shape.p + shape.period * shape.seasonal_p, shape.q + shape.period * shape.seasonal_q)
    ar_blocks = np.zeros((len(points), max(size, 1), LANES))
    ma_blocks = np.zeros((len(points), max(size, 1), LANES))
    log_variance = np.zeros((len(points), LANES))
    for block in range(len(points)):
        settings = to_settings(shape, lanes(points)[block])
        ar, ma = polynomials(shape, settings)
        for i in range(size):
            lanes(ar_blocks)[block, i], lanes(ma_blocks)[block, i] = ar[i], ma[i]
        lanes(log_variance)[block] = log_start_variance(design, shape, settings)
    return ar_blocks, ma_blocks, log_variance


class Evaluation(NamedTuple):
    """What `evaluate` finds. Each array has blocks first and lanes last."""

    energy: FloatArray  # -ln [p(data | latent) exp(-|latent|**2 / 2)]
    log_det: FloatArray  # of the covariance S of the coded values, at unit noise
    gram: FloatArray  # columns' S^-1 columns, lower triangle
    prior_precision: FloatArray
    factors: FloatArray  # from `eliminate`; the last pivot is the posterior sum of squares
    errors: FloatArray  # each column's innovations in the kept rows
    error_precision: FloatArray


@compiled
def evaluate(design: Design, shape: Shape, points: FloatArray, kept: int) -> tuple[FloatArray, ...]:
    """The fields of an `Evaluation` at (blocks, k, LANES) latent points, keeping the last rows."""
    blocks, (n, width) = len(points), design.columns.shape
    energies, log_dets = np.zeros((blocks, LANES)), np.zeros((blocks, LANES))
    grams = np.zeros((blocks, width, width, LANES))
    all_factors = np.zeros((blocks, width, width, LANES))
    priors, errors = np.zeros((blocks, width - 1, LANES)), np.zeros((blocks, kept, width, LANES))
    precisions = np.zeros((blocks, kept, LANES))
    half, last = (design.size - design.flat) / 2, width - 1
    constant = math.log(2 * SCALE_LOG_WIDTH) - math.lgamma(half)
    for block in range(blocks):
        latent, prior = lanes(points)[block], lanes(priors)[block]
        gram, factors = lanes(grams)[block], lanes(all_factors)[block]
        settings = to_settings(shape, latent)
        ar, ma = polynomials(shape, settings)
        log_variance = log_start_variance(design, shape, settings)
        variance = exp(log_variance) if shape.first_group else 1.0
        if design.gaps:
            arma = general_filter(
                ar, ma, design.observed, design.differencing, design.unknown, variance
            )
        else:
            arma = stationary_filter(ar, ma, n)
        whiten(arma, design.columns, design.observed, gram, lanes(errors)[block])
        for t in range(kept):
            lanes(precisions)[block, t] = arma[2][min(n - kept + t, arma[3] - 1)]
        for c in range(width):
            for other in range(c + 1):
                gram[c, other] += design.start_gram[c, other] / variance
                factors[c, other] = gram[c, other]
            if c < last and design.groups[c] != FLAT:
                shared = c > 0 and design.groups[c] == design.groups[c - 1]
                scale = settings[shape.first_group + design.groups[c]]
                prior[c] = prior[c - 1] if shared else exp(-2.0 * scale)
        log_det = arma[4] + design.start_size * log_variance + design.start_log_det
        energy = 0.5 * (log_det + eliminate(factors, prior, design.flat))
        factors[last, last] += _NOISE_FLOOR * design.size + _ROUNDING * gram[last, last]
        energy += constant + half * log(math.pi * factors[last, last])
        for i in range(latent.size):
            energy += 0.5 * latent[i] * latent[i]
        lanes(energies)[block], lanes(log_dets)[block] = energy, log_det
    return energies, log_dets, grams, priors, all_factors, errors, precisions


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
        if c % 8 == 7 or c == precision.size - 1:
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
