"""The parameters that a message states for each segment, and what they leave of the data."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.kernels.cutpoints.moments import Moments, load_filter
from mmlfit.kernels.cutpoints.track import Track


class Stated(NamedTuple):
    """Each segment's mean, ``level + slope (t - time)``, and variance. All are (segments, columns).

    ``variance`` is relative to the track's own, so it is 1 unless segments have their own.
    """

    level: FloatArray
    slope: FloatArray
    time: FloatArray
    variance: FloatArray

    def curve(self, time: FloatArray, bounds: IntArray) -> FloatArray:
        """The mean of every row, (columns, n)."""
        curve = per_row(self.level, bounds)
        if time.size:
            away = per_row(self.time, bounds)
            away -= time
            away *= per_row(self.slope, bounds)
            curve -= away
        return curve

    def innovations(self, track: Track, bounds: IntArray) -> FloatArray:
        """The whitened residuals, with each segment's own variance taken out."""
        residual = self.curve(track.time, bounds)
        np.subtract(track.value, residual, out=residual)
        if track.order:
            _whiten(residual, bounds, track.filters)
        if (self.variance != 1).any():
            residual *= per_row(self.variance**-0.5, bounds)
        return residual


def least_squares(seen: Moments) -> Stated:
    return Stated(seen.mean, seen.slope, seen.time, np.ones_like(seen.rows))


def per_row(values: FloatArray, bounds: IntArray) -> FloatArray:
    return np.repeat(values.T, bounds[1:] - bounds[:-1], axis=1)


@compiled
def _whiten(residual: FloatArray, bounds: IntArray, filters: FloatArray) -> None:
    """Work in place. A gap stays one, and the noise skips it."""
    order = filters.shape[1] - 1
    for c in range(len(residual)):
        for m in range(len(bounds) - 1):
            last, before, seen = 0.0, 0.0, 0
            for i in range(bounds[m], bounds[m + 1]):
                value, lags = residual[c, i], load_filter(filters, c, seen)
                left = value - lags.last * last - lags.before * before
                residual[c, i] = left * math.sqrt(lags.precision) if seen < order else left
                if not math.isnan(value):
                    last, before, seen = value, last, min(seen + 1, order)
