"""An autoregression's lengths, from the large-sample form.

The divergence is nearly quadratic in the coefficients, so ``Z(b)`` is a Gaussian integral. Its
curvature is the information expected in a series drawn from the stated model. The errors are
symmetric, so the columns and the lags do not interact in it, and nor do two errors:

    lags' information = sum over l of  s(l) s(l)'  sum over t of  E[error(t - l)**2 information(t)]

where ``s(l)`` is what one error adds to the lags' sums l steps later. Only the noise need be drawn.
"""

import math

import numpy as np
from scipy import fft

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball, gamma_ball
from mmlfit.core.extremes import TINY
from mmlfit.core.length import Codelength
from mmlfit.forecasting.autoregression.fitting import LagFit, inverse_root
from mmlfit.forecasting.autoregression.recursion import error_variances, responses
from mmlfit.forecasting.noise import Errors, on_lanes
from mmlfit.kernels.lanes import LANES

_PATHS, _POINTS = LANES, 2 * LANES  # drawn of the noise, and of the coefficients
# With k coefficients learnt from n values, the next term of the penalty goes as -k**2 / n. A size
# that takes up the errors gives a quarter of that; against annealing, heavy tails and the products
# of lags and columns gave as much again. The second number is how far that varied.
_NEXT_TERM, _NEXT_TERM_ERROR = 0.5, 0.25
_NUDGE = 1e-4  # in posterior standard deviations, for the gradient by differences
# The search for the mode tries these shares of each step, until one wins under so many nats.
_MOST_STEPS, _STEP_SHARES, _SETTLED = 3, (0, 0.03, 0.1, 0.25, 0.5, 0.75, 1, 1.4), 6.0
# Errors that are linear in the coefficients leave out the next term. Against annealing, they also
# missed by this share of what the search won, and by so many nats besides.
_FALL_ERROR, _LEAST_ERROR = 0.05, 0.7


def measure(fit: LagFit, seed: int) -> Codelength:
    rng, columns = np.random.default_rng(seed), fit.design.column_slopes(fit.weights)
    own = on_lanes(error_variances(fit.weights, fit.history.observed))
    ball = _ball(fit, columns, own, rng)
    return Codelength.from_ball(ball, -fit.detail, *_one_part(fit, columns, own, rng))


def _ball(fit: LagFit, columns: FloatArray, own: FloatArray, rng: np.random.Generator) -> Ball:
    design, rows = fit.design, fit.coded.size
    squares, information = _noise_paths(fit, own, rng)
    size = fft.next_fast_len(2 * rows, real=True)
    apart = fft.irfft(fft.rfft(squares, size).conj() * fft.rfft(information, size), size)[:, :rows]
    parts = (
        (design.of_columns, columns, information),
        (design.of_lags, design.lag_slopes(responses(fit.weights, rows)), np.maximum(apart, 0)),
    )
    log_z = mean = variance = learnt = 0.0
    by_path = np.zeros(_PATHS)  # each one's part in the penalty, to first order
    for part, slopes, weights in parts:
        spreads, weight = fit.spreads[part], weights.mean(axis=0)
        stated, slopes = fit.coefficients[part] / spreads, slopes * spreads[:, None]
        inverse = _posterior_root(slopes, weight)
        covariance = inverse.T @ inverse
        known, pull = np.eye(stated.size) - covariance, covariance @ stated
        log_z += np.log(inverse.diagonal()).sum() - stated @ (stated - pull) / 2
        mean += (own_mean := (known.trace() + pull @ (stated - pull)) / 2)
        variance += np.vdot(known, known) / 2 + pull @ known @ (stated - pull)
        learnt += known.trace()
        totals = weights @ (inverse.diagonal() ** 2 @ np.square(slopes))
        by_path += own_mean * totals / max(totals.mean(), TINY)
    order = learnt**2 / fit.coded.sum()
    ball = gamma_ball(log_z + _NEXT_TERM * order, mean, max(variance, 0.0))
    drawn = by_path.std(ddof=1) / math.sqrt(_PATHS)
    error = math.hypot(ball.error, drawn, _NEXT_TERM_ERROR * order)
    return Ball(ball.assertion, ball.round_off, error)


def _noise_paths(fit: LagFit, own: FloatArray, rng: np.random.Generator) -> FloatArray:
    """(paths, rows) squared errors, and the information that each row holds on its own centre."""
    noise, coded = fit.noise, fit.coded
    blank = on_lanes(np.zeros((coded.size, _PATHS // LANES)))
    errors = noise.extended(Errors(blank, own, coded), 1, rng)
    scales = np.maximum(noise.run(errors).sizes * own[:, :, None], noise.floor)
    freedom = noise.freedom(coded)[:, :, None]
    both = np.stack([errors.values**2, (freedom + 1) / (freedom + 3) / scales])
    return np.asarray(both.reshape(2, coded.size, _PATHS).swapaxes(1, 2) * coded)


def _one_part(
    fit: LagFit, columns: FloatArray, own: FloatArray, rng: np.random.Generator
) -> tuple[float, float]:
    """The length and its error, by importance sampling with the errors linear in the coefficients.

    The fit's steps hold the rows' weights, which in truth follow the errors. So the posterior's
    mode lies farther on, down the whole gradient.
    """
    design, spreads, tail = fit.design, fit.spreads, fit.noise.tail[0, 0]
    slopes = np.vstack([columns, design.lag_slopes(fit.rest)]) * spreads[:, None]
    # The fit's weights average 1 / scale**2, which is more than Student's t has of information.
    inverse = _posterior_root(slopes, fit.precision * (1 + tail) / (1 + 3 * tail))
    point, errors, nudges = fit.coefficients / spreads, fit.errors, _NUDGE * inverse.diagonal()

    def energies(moves: FloatArray) -> FloatArray:
        return _costs(fit, errors - moves @ slopes, own) + np.square(point + moves).sum(axis=1) / 2

    energy = start = fit.detail + point @ point / 2
    for _ in range(_MOST_STEPS):
        nudged = _costs(fit, errors - nudges[:, None] * slopes, own)
        gradient = (nudged - energy + point @ point / 2) / nudges + point
        moves = np.outer(_STEP_SHARES, -inverse.T @ (inverse @ gradient))
        best = int((found := energies(moves)).argmin())
        point, errors = point + moves[best], errors - moves[best] @ slopes
        fall, energy = energy - found[best], found[best]
        if fall < _SETTLED:
            break
    normal = rng.standard_normal((_POINTS, point.size))
    lengths = energies(normal @ inverse) - np.square(normal).sum(axis=1) / 2
    length = math.log(_POINTS) - np.logaddexp.reduce(-lengths) - np.log(inverse.diagonal()).sum()
    # That is about the lengths' mean less half their variance, and errs as those do.
    variance, order = lengths.var(ddof=1), fit.learnt**2 / fit.coded.sum()
    sampled = math.sqrt((variance + variance**2 / 2) / _POINTS)
    linear = math.hypot(_NEXT_TERM * order, _FALL_ERROR * (start - energy), _LEAST_ERROR)
    return float(length), math.hypot(sampled, linear, fall / 2)


def _posterior_root(slopes: FloatArray, weights: FloatArray) -> FloatArray:
    weighted = slopes * np.sqrt(weights)
    return inverse_root(weighted @ weighted.T)


def _costs(fit: LagFit, errors: FloatArray, own: FloatArray) -> FloatArray:
    """-ln density of each of (count, rows) series of errors."""
    count, rows = errors.shape
    values = np.zeros((rows, count + -count % LANES))
    values[:, :count] = errors.T
    run = fit.noise.run(Errors(values.reshape(1, rows, -1, LANES), own, fit.coded))
    return np.asarray(run.costs.reshape(rows, -1).sum(axis=0)[:count])
