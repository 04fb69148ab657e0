"""Autoregressive noise of order 1 or 2, which starts afresh in each segment."""

import math
from typing import Any, cast

import numpy as np

from mmlfit.changes.contract import NoiseType
from mmlfit.changes.fits import CutFit, Setup
from mmlfit.changes.running.records import persistence
from mmlfit.changes.segments.normal import SETTLED, NormalSegments
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.moments import Moments, summarise
from mmlfit.kernels.cutpoints.priors import LevelPrior, prior_of, with_prior
from mmlfit.kernels.cutpoints.segments import table_weights
from mmlfit.kernels.cutpoints.stated import least_squares
from mmlfit.kernels.cutpoints.track import Filter, Track, noise_filters

# The largest inverse hyperbolic tangent of a partial autocorrelation.
_FARTHEST = 9.0
# Residuals give the autocorrelation as well as the likelihood does, if segments last this many
# times as long as the noise remembers.
_AMPLE = 100
# Only rows whose weight is below this are held back: the rest carry the autocorrelation.
_WILD_WEIGHT = 0.1
# A lag is hinted at by this chi-squared. Once one lag is out, a second shows at both, and faintly.
# A long series shows its noise plainly, and each family tried on it takes a while.
_HINT, _FAINT_HINT, _LONG_HINT = 3, 1, 10
# The climb fits parabolas to steps of so many standard errors, but no longer than the second
# figure. It moves at most so many steps at a time, and ends after a short move.
_STEP, _LONGEST_STEP, _LONGEST_MOVE, _SHORT_MOVE, _MOST_MOVES = 1.5, 0.4, 3, 0.6, 6


class Autoregression(NoiseType):
    """Its state is the partial autocorrelations, (columns, order)."""

    name, suits, needs_cuts = "autocorrelated", NormalSegments, True

    def __init__(self, order: int, odds: float) -> None:
        self.order, self.odds, self.adjective = order, odds, f"AR({order})"

    def prepare(self, setup: Setup, bounds: IntArray) -> Setup:
        def needs_likelihood(pacf: FloatArray) -> bool:
            memories = setup.data.n / (len(bounds) - 1) * (1 - pacf[:, 0].max())
            return not setup.data.is_long and (setup.track.weight.size > 0 or memories < _AMPLE)

        pacf, segments = setup.state.get(self), cast(NormalSegments, setup.family.segments)
        if pacf is None or not needs_likelihood(pacf):
            pacf = _residual_pacf(setup.track.white(), bounds, self.order)
        if needs_likelihood(pacf):
            track = segments.one_scale(setup.track._replace(filters=noise_filters(pacf)), bounds)
            pacf = _tuned_pacf(track, bounds, pacf, segments.size)
        track = setup.track._replace(filters=noise_filters(pacf))
        restart = float(_restart_cost(track.filters).sum())
        return setup.updated(self, pacf, track, restart=restart, move_cost=restart_divergence(pacf))

    def complete(self, fit: CutFit) -> CutFit:
        # Each is named on a grid as fine as the rows deserve, and rounding loses half a nat.
        pacf = fit.state[self]
        cell = np.sqrt(12 / _information(pacf, fit.data.n)) * np.exp(_log_prior(pacf))
        cost = float((0.5 - np.log(np.minimum(cell, 1))).sum())
        return fit.charged(cost, misfit=len(fit.table) * fit.restart)

    def is_hinted(self, fit: CutFit) -> bool:
        lags = fit.measured(_leftover_pacf)
        lags = lags if fit.track.order else lags[:, [self.order - 1]]
        enough = _LONG_HINT if fit.data.is_long else _FAINT_HINT if fit.track.order else _HINT
        return (fit.data.observed @ lags**2).max() >= enough * len(lags)

    def includes(self, other: NoiseType) -> bool:
        return isinstance(other, Autoregression) and other.order <= self.order

    def is_settled(self, fit: CutFit, before: Setup) -> bool:
        moved = np.arctanh(fit.state[self]) - np.arctanh(before.state[self])
        return 2 * np.abs(moved).max() < SETTLED

    def persistence(self, fit: CutFit) -> float:
        shapes = np.arctanh(np.pad(fit.state[self], ((0, 0), (0, 2 - self.order))))
        return max(persistence(self.order, shape) for shape in shapes)

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        lags = Filter.of(fit.track.filters)
        return {"ar": np.column_stack([lags.last[:, -1], lags.before[:, -1]][: self.order])}


def restart_divergence(pacf: FloatArray) -> float:
    """The divergence of restarting the noise at the wrong row, whatever the means are."""
    first, second = pacf[:, 0], pacf[:, 1] if pacf.shape[1] == 2 else 0.0
    a1, a2 = first * (1 - second), second
    variance = 1 / ((1 - first**2) * (1 - second**2))
    # Two rows after the true cut are predicted from rows that tell nothing of them.
    return float((variance * (1 + a1**2 + a2**2 + a1 * first * (a2 - 1)) - 1).sum())


def _restart_cost(filters: FloatArray) -> FloatArray:
    """What each column's likelihood loses in every segment because its noise starts afresh."""
    return -0.5 * np.log(Filter.of(filters).precision).sum(axis=1)


def _leftover_pacf(fit: CutFit) -> FloatArray:
    weight = fit.track.weight
    return _sample_pacf(fit.innovations * np.sqrt(weight) if weight.size else fit.innovations, 2)


def _residual_pacf(track: Track, bounds: IntArray, order: int) -> FloatArray:
    residual = least_squares(Moments.of(summarise(track, bounds))).innovations(track, bounds)
    if track.weight.size:
        residual *= np.minimum(track.weight / _WILD_WEIGHT, 1)
    return _sample_pacf(residual, order)


def _sample_pacf(residual: FloatArray, order: int) -> FloatArray:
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


def _tuned_pacf(track: Track, bounds: IntArray, pacf: FloatArray, size: int) -> FloatArray:
    """Climb the marginal likelihood. Residuals alone understate noise that segments absorb."""
    columns, order = pacf.shape
    stencil = np.vstack([np.zeros(order), np.eye(order), -np.eye(order)])
    # Each trial is weighed as one more column of the same track.
    fields = track.value, track.weight, track.prior
    value, weight, prior = (np.repeat(field, len(stencil), axis=0) for field in fields)
    trials, place = track._replace(value=value, weight=weight, prior=prior), np.arctanh(pacf)
    for _ in range(_MOST_MOVES):
        step = np.minimum(_STEP / np.sqrt(_information(np.tanh(place), bounds[-1])), _LONGEST_STEP)
        tried = np.tanh(place[:, None] + step[:, None] * stencil).reshape(-1, order)
        fits = _log_posterior(trials, bounds, tried, size).reshape(columns, -1)
        up, down = fits[:, 1 : 1 + order], fits[:, 1 + order :]
        least_bend = np.abs(up - down) / (2 * _LONGEST_MOVE) + 1e-9
        move = (up - down) / (2 * np.maximum(2 * fits[:, :1] - up - down, least_bend))
        place = np.clip(place + step * move, -_FARTHEST, _FARTHEST)
        if np.abs(move).max() < _SHORT_MOVE:
            break
    return np.tanh(place)


def _log_posterior(track: Track, bounds: IntArray, pacf: FloatArray, size: int) -> FloatArray:
    prior, track = prior_of(track), track._replace(filters=noise_filters(pacf))
    seen = Moments.of(table := summarise(track, bounds))
    rows, squares = seen.rows.sum(axis=0), seen.squares.sum(axis=0)
    precision = np.maximum(rows - len(table) * size, 1) / (squares + rows * prior.jitter)
    track = with_prior(track, LevelPrior(precision, prior.centre, prior.spread))
    fit = table_weights(track, table).sum(axis=0) - len(table) * _restart_cost(track.filters)
    fit += rows / 2 * (np.log(precision) - precision * prior.jitter)
    return fit + _log_prior(pacf).sum(axis=1)


def _log_prior(pacf: FloatArray) -> FloatArray:
    """A density for the inverse hyperbolic tangent, with room for noise near a unit root."""
    return -np.log(2 * (1 + np.abs(np.arctanh(pacf))) ** 2)


def _information(pacf: FloatArray, n: int) -> FloatArray:
    information = n * (1 - pacf**2)
    if pacf.shape[1] == 2:
        information[:, 0] *= (1 - pacf[:, 1]) / (1 + pacf[:, 1])
    return information + 1
