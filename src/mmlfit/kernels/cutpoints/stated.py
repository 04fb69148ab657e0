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
        residual = np.empty(track.value.shape)
        _whiten(track, bounds, np.array(self), residual)
        return residual


def least_squares(seen: Moments) -> Stated:
    return Stated(seen.mean, seen.slope, seen.time, np.ones_like(seen.rows))


def per_row(values: FloatArray, bounds: IntArray) -> FloatArray:
    return np.repeat(values.T, bounds[1:] - bounds[:-1], axis=1)


@compiled
def _whiten(track: Track, bounds: IntArray, stated: FloatArray, residual: FloatArray) -> None:
    """One pass, since a long series pays for each. A gap stays one, and the noise skips it."""
    order, value, time = track.filters.shape[1] - 1, track.value, track.time
    for c in range(len(residual)):
        for m in range(len(bounds) - 1):
            level, slope, middle = stated[0, m, c], stated[1, m, c], stated[2, m, c]
            scale, last, before, seen = 1 / math.sqrt(stated[3, m, c]), 0.0, 0.0, 0
            for i in range(np.uint64(bounds[m]), np.uint64(bounds[m + 1])):
                left = now = value[c, i] - level - (slope * (time[i] - middle) if time.size else 0)
                if order:
                    lags = load_filter(track.filters, c, seen)
                    left -= lags.last * last + lags.before * before
                    left *= math.sqrt(lags.precision) if seen < order else 1.0
                    if not math.isnan(now):
                        last, before, seen = now, last, min(seen + 1, order)
                residual[c, i] = left * scale
