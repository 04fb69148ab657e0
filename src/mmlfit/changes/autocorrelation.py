"""Autoregressive noise of order 1 or 2: whitening it, estimating it, and the cost of stating it."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.kernels.cutpoints.estimates import fields
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.segments import NORMAL, normal_prior, table_weights
from mmlfit.kernels.cutpoints.track import Track, noise_filters

# The largest inverse hyperbolic tangent of a partial autocorrelation.
_FARTHEST = 9.0


@compiled
def whiten(residual: FloatArray, bounds: IntArray, filters: FloatArray) -> FloatArray:
    """The innovations of residuals, (columns, n). A gap stays one, and the noise skips it."""
    innovations, order = np.empty(residual.shape), filters.shape[1] - 1
    for c in range(len(residual)):
        for m in range(len(bounds) - 1):
            last, before, seen = 0.0, 0.0, 0
            for i in range(bounds[m], bounds[m + 1]):
                value = residual[c, i]
                left = value - filters[c, seen, 0] * last - filters[c, seen, 1] * before
                innovations[c, i] = left * math.sqrt(filters[c, seen, 3]) if seen < order else left
                if not math.isnan(value):
                    last, before, seen = value, last, min(seen + 1, order)
    return innovations


def sample_pacf(residual: FloatArray, order: int) -> FloatArray:
    """Burg's estimate for each column, (columns, order)."""
    pacf = np.zeros((len(residual), order))
    for c, column in enumerate(residual):
        forward = backward = column[~np.isnan(column)]
        for lag in range(order):
            if lag:
                partial = pacf[c, lag - 1]
                forward, backward = forward - partial * backward, backward - partial * forward
            forward, backward = forward[1:], backward[:-1]
            pacf[c, lag] = 2 * (forward @ backward) / (forward @ forward + backward @ backward or 1)
    return np.clip(pacf, -math.tanh(_FARTHEST), math.tanh(_FARTHEST))


def tuned_pacf(
    track: Track, bounds: IntArray, pacf: FloatArray, spread: FloatArray, jitter: FloatArray
) -> FloatArray:
    """Climb the marginal likelihood. Residuals alone understate noise that segments absorb."""
    columns, order = pacf.shape
    stencil = np.vstack([np.zeros(order), np.eye(order), -np.eye(order)])
    # Each trial is weighed as one more column of the same track.
    trials = track._replace(
        value=np.repeat(track.value, len(stencil), axis=0),
        weight=np.repeat(track.weight, len(stencil), axis=0),
    )
    facts = [np.repeat(fact, len(stencil)) for fact in (track.prior[:, 1], spread, jitter)]
    place = np.arctanh(pacf)
    for _ in range(6):
        step = np.minimum(1.5 / np.sqrt(_information(np.tanh(place), bounds[-1])), 0.4)
        tried = np.tanh(place[:, None] + step[:, None] * stencil).reshape(-1, order)
        fits = _profile(trials, bounds, tried, *facts).reshape(columns, -1)
        up, down = fits[:, 1 : 1 + order], fits[:, 1 + order :]
        bend = np.maximum(2 * fits[:, :1] - up - down, np.abs(up - down) / 6 + 1e-9)
        move = (up - down) / (2 * bend)
        place = np.clip(place + step * move, -_FARTHEST, _FARTHEST)
        if np.abs(move).max() < 0.6:
            break
    return np.tanh(place)


def pacf_cost(pacf: FloatArray, n: int) -> float:
    """The length of naming each partial autocorrelation on a grid as fine as n rows deserve.

    It includes the half nat that rounding to that grid loses.
    """
    cell = np.sqrt(12 / _information(pacf, n)) * np.exp(_log_prior(pacf))
    return float((0.5 - np.log(np.minimum(cell, 1))).sum())


def restart_cost(filters: FloatArray) -> FloatArray:
    """What each column's likelihood loses in every segment because its noise starts afresh."""
    return -0.5 * np.log(filters[:, :, 3]).sum(axis=1)


def restart_divergence(pacf: FloatArray) -> float:
    """The divergence of restarting the noise at the wrong row, whatever the means are."""
    if not pacf.size:
        return 0.0
    first, second = pacf[:, 0], pacf[:, 1] if pacf.shape[1] == 2 else 0.0
    a1, a2 = first * (1 - second), second
    variance = 1 / ((1 - first**2) * (1 - second**2))
    # Two rows after the true cut are predicted from rows that tell nothing of them.
    excess = variance * (1 + a1**2 + a2**2 + 2 * a1 * a2 * first) - 1
    excess += variance * (1 + a1**2 + a2**2 - 2 * a1 * first) - 1
    return float(excess.sum() / 2)


def _profile(
    track: Track,
    bounds: IntArray,
    pacf: FloatArray,
    centre: FloatArray,
    spread: FloatArray,
    jitter: FloatArray,
) -> FloatArray:
    filters = noise_filters(pacf)
    table = summarise(track._replace(filters=filters), bounds)
    count, squares = fields(table)[::6].sum(axis=1)
    free = np.maximum(count - len(table) * (2 if track.time.size else 1), 1)
    precision = free / (squares + count * jitter)
    fit = table_weights(NORMAL, normal_prior(precision, centre, spread), table).sum(axis=0)
    fit += count / 2 * (np.log(precision) - precision * jitter) - len(table) * restart_cost(filters)
    return fit + _log_prior(pacf).sum(axis=1)


def _log_prior(pacf: FloatArray) -> FloatArray:
    """A density for the inverse hyperbolic tangent, with room for noise near a unit root."""
    return -np.log(2 * (1 + np.abs(np.arctanh(pacf))) ** 2)


def _information(pacf: FloatArray, n: int) -> FloatArray:
    information = n * (1 - pacf**2)
    if pacf.shape[1] == 2:
        information[:, 0] *= (1 - pacf[:, 1]) / (1 + pacf[:, 1])
    return information + 1
