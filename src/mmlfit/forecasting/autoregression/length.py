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
from mmlfit.forecasting.autoregression.recursion import error_variances, responses, run_recursion
from mmlfit.forecasting.noise import Errors, on_lanes
from mmlfit.kernels.lanes import LANES

_PATHS, _POINTS = 2 * LANES, LANES  # drawn of the noise, and of the coefficients
# With k coefficients learnt from n values, the next term of the penalty goes as -k**2 / n. A size
# that takes up the errors gives a quarter of that; against annealing, heavy tails and the products
# of lags and columns gave as much again. The second number is how far that varied.
_NEXT_TERM, _NEXT_TERM_ERROR = 0.5, 0.25
_NUDGE = 1e-4  # in posterior standard deviations, for the gradient by differences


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
    """The length and its error, by importance sampling from the posterior's normal form.

    The fit's steps hold the noise's size, which in truth follows the errors. So the posterior is
    centred one step farther, down the whole gradient.
    """
    design, spreads, tail = fit.design, fit.spreads, fit.noise.tail[0, 0]
    slopes = np.vstack([columns, design.lag_slopes(fit.rest)]) * spreads[:, None]
    # The fit's weights average 1 / scale**2, which is more than Student's t has of information.
    inverse = _posterior_root(slopes, fit.precision * (1 + tail) / (1 + 3 * tail))
    stated, nudges = fit.coefficients / spreads, _NUDGE * inverse.diagonal()
    nudged = _costs(fit, fit.errors - nudges[:, None] * slopes, own)
    centre = stated - inverse.T @ (inverse @ ((nudged - fit.detail) / nudges + stated))
    normal = rng.standard_normal((_POINTS, stated.size))
    points = centre + normal @ inverse
    lengths = _costs(fit, _errors_at(fit, points * spreads), own)
    lengths += (points**2 - normal**2).sum(axis=1) / 2 - np.log(inverse.diagonal()).sum()
    # The result is about the lengths' mean less half their variance, and errs as those do.
    variance = lengths.var(ddof=1)
    error = math.sqrt((variance + variance**2 / 2) / _POINTS)
    return float(math.log(_POINTS) - np.logaddexp.reduce(-lengths)), error


def _errors_at(fit: LagFit, points: FloatArray) -> FloatArray:
    design, observed = fit.design, fit.history.observed
    rests = np.where(observed, fit.history.y - points[:, design.of_columns] @ design.columns, 0.0)
    pairs = zip(points, rests, strict=True)
    return np.array([run_recursion(design.weights(point), rest, observed) for point, rest in pairs])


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
