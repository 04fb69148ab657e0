"""The parameters that a message states for each segment, and what they cost the data."""

from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints import segments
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
            curve += per_row(self.slope, bounds) * (time - per_row(self.time, bounds))
        return curve


def per_row(values: FloatArray, bounds: IntArray) -> FloatArray:
    return np.repeat(values.T, bounds[1:] - bounds[:-1], axis=1)


def fields(table: FloatArray) -> FloatArray:
    """The moments of whole segments, (7, segments, columns)."""
    return table[:, 0].transpose(2, 0, 1)


def least_squares(table: FloatArray) -> Stated:
    count, _, time, mean, _, slope, _ = fields(table)
    return Stated(mean, slope, time, np.ones_like(count))


def estimate(track: Track, table: FloatArray) -> Stated:
    """The posterior's centre in each segment, which is where the message is shortest or nearly."""
    count, weight, _, mean, leverage, slope, _ = fields(table)
    prior, stated = track.prior.T, least_squares(table)
    if track.kind == segments.POISSON:
        return stated._replace(level=(prior[0] + weight * mean - 0.5) / (prior[1] + weight))
    if track.kind == segments.BETA:
        wins, losses = _outcomes(prior, weight, mean)
        odds = (prior[0] + wins - 0.5) / (prior[1] + losses - 0.5)
        return stated._replace(level=prior[2] * odds / (1 - prior[3] * odds))
    tilt = 12 * prior[2] * leverage / np.maximum(count, 1) ** 2
    level = mean - (mean - prior[1]) / (1 + prior[2] * weight)
    stated = stated._replace(level=level, slope=slope - slope / (1 + tilt))
    if track.kind == segments.NORMAL:
        return stated
    misfit = prior[0] * (squares_about(table, stated) + prior[3] * count)
    misfit += prior[0] * (level - prior[1]) ** 2 / prior[2]
    return stated._replace(variance=(2 + misfit) / (2 + count))


def squares_about(table: FloatArray, stated: Stated) -> FloatArray:
    """Each segment's weighted sum of squared, whitened residuals."""
    _, weight, time, mean, leverage, slope, squares = fields(table)
    level = stated.level + stated.slope * (time - stated.time)
    return squares + weight * (mean - level) ** 2 + leverage * (slope - stated.slope) ** 2


def stated_cost(track: Track, table: FloatArray, stated: Stated) -> float:
    """The L of `segments` at the stated parameters, over the whole track."""
    count, weight, _, mean = fields(table)[:4]
    prior = track.prior.T
    if track.kind == segments.POISSON:
        return float((weight * (stated.level - mean * np.log(stated.level))).sum())
    if track.kind == segments.BETA:
        wins, losses = _outcomes(prior, weight, mean)
        win, loss = _outcomes(prior, 1.0, stated.level)
        return float((wins * np.log1p(loss / win) + losses * np.log1p(win / loss)).sum())
    squares = squares_about(table, stated)
    if track.kind == segments.OWN_VARIANCE:
        squares = (squares + prior[3] * count) / stated.variance
    return float((prior[0] * squares + count * np.log(stated.variance)).sum() / 2)


def _outcomes(
    prior: FloatArray, weight: FloatArray | float, mean: FloatArray
) -> tuple[FloatArray, FloatArray]:
    return weight * mean, weight * (prior[2] + prior[3] * mean)
