"""Autoregressive noise of order 1 or 2, which starts afresh in each segment.

It serves long series, whose segments far outlast the noise's memory, so residuals show that memory.
"""

from typing import Any

import numpy as np

from mmlfit.changes.contract import NoiseType
from mmlfit.changes.fits import CutFit, Setup
from mmlfit.changes.noise.rough import rough_noise
from mmlfit.changes.running.memory import shape_cost
from mmlfit.changes.running.records import persistence
from mmlfit.changes.segments.normal import SETTLED, NormalSegments
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.moments import Moments, summarise
from mmlfit.kernels.cutpoints.stated import least_squares
from mmlfit.kernels.cutpoints.track import Filter, Track, noise_filters

# Only rows whose weight is below this are held back: the rest carry the autocorrelation.
_WILD_WEIGHT = 0.1
# A lag is hinted at by this chi-squared. Once one lag is out, a second shows at both, and faintly.
# A long series shows its noise plainly, and each family tried on it takes a while.
_HINT, _FAINT_HINT, _LONG_HINT = 3, 1, 10


class Autoregression(NoiseType):
    """Its state is the partial autocorrelations, (columns, order)."""

    name, suits, needs_cuts = "autocorrelated", NormalSegments, True

    def __init__(self, order: int, odds: float) -> None:
        self.order, self.odds, self.adjective = order, odds, f"AR({order})"

    def prepare(self, setup: Setup, bounds: IntArray) -> Setup:
        pacf = _residual_pacf(setup.track.white(), bounds, self.order)
        track = setup.track._replace(filters=noise_filters(pacf))
        restart = float(_restart_cost(track.filters).sum())
        moving = restart_divergence(track.filters)
        return setup.updated(self, pacf, track, restart=restart, move_cost=moving)

    def complete(self, fit: CutFit) -> CutFit:
        cost = sum(shape_cost(self.order, shape, fit.data.n) for shape in self._shapes(fit))
        return fit.charged(cost, misfit=len(fit.table) * fit.restart)

    def is_hinted(self, fit: CutFit) -> bool:
        lags = fit.measured(_leftover_pacf)
        lags = lags if fit.track.order else lags[:, [self.order - 1]]
        # Fitting the segments and their cuts moves a correlation by this. A long series shows that.
        lags = np.maximum(np.abs(lags) - 2 * fit.dimension / fit.data.observed.sum(), 0)
        enough = _LONG_HINT if fit.data.is_long else _FAINT_HINT if fit.track.order else _HINT
        return (fit.data.observed @ lags**2).max() >= enough * len(lags)

    def includes(self, other: NoiseType) -> bool:
        return isinstance(other, Autoregression) and other.order <= self.order

    def is_settled(self, fit: CutFit, before: Setup) -> bool:
        moved = np.arctanh(fit.state[self]) - np.arctanh(before.state[self])
        return 2 * np.abs(moved).max() < SETTLED

    def persistence(self, fit: CutFit) -> float:
        return max(persistence(self.order, shape) for shape in self._shapes(fit))

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        lags = Filter.of(fit.track.filters)
        return {"ar": np.column_stack([lags.last[:, -1], lags.before[:, -1]][: self.order])}

    def _shapes(self, fit: CutFit) -> FloatArray:
        return np.arctanh(np.pad(fit.state[self], ((0, 0), (0, 2 - self.order))))


def restart_divergence(filters: FloatArray) -> float:
    """The divergence of restarting the noise at the wrong row, whatever the means are."""
    lags = Filter.of(filters)
    a1, a2, variance = lags.last[:, -1], lags.before[:, -1], 1 / lags.precision[:, 0]
    first = lags.last[:, 1]
    # Two rows after the true cut are predicted from rows that tell nothing of them.
    return float((variance * (1 + a1**2 + a2**2 + a1 * first * (a2 - 1)) - 1).sum())


def _restart_cost(filters: FloatArray) -> FloatArray:
    """What each column's likelihood loses in every segment because its noise starts afresh."""
    return -0.5 * np.log(Filter.of(filters).precision).sum(axis=1)


def _leftover_pacf(fit: CutFit) -> FloatArray:
    weight = fit.track.weight
    return rough_noise(fit.innovations * np.sqrt(weight) if weight.size else fit.innovations).pacf


def _residual_pacf(track: Track, bounds: IntArray, order: int) -> FloatArray:
    residual = least_squares(Moments.of(summarise(track, bounds))).innovations(track, bounds)
    if track.weight.size:
        residual *= np.minimum(track.weight / _WILD_WEIGHT, 1)
    return rough_noise(residual).pacf[:, :order]
