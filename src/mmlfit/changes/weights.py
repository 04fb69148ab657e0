"""Row weights that let normal segments stand in for heavy-tailed ones."""

from typing import NamedTuple

import numpy as np

from mmlfit.changes import tails
from mmlfit.changes.data import Data
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.estimates import Stated
from mmlfit.kernels.cutpoints.track import Track

# Even-handed weights reach out from a cut until moving it so far would cost this many nats.
_REACH = 15.0


class Weighed(NamedTuple):
    """Each column's tail and the factor on its variance; the rows' weights; the log-density."""

    tails: list[int]
    scales: FloatArray
    weight: FloatArray
    log_density: float


def weigh_rows(data: Data, squares: FloatArray, segments: int) -> Weighed:
    """Fit tails to standardised squared innovations, (columns, n). These weights are EM's."""
    weight, scales, chosen, total = np.ones_like(squares), np.empty(len(squares)), [], 0.0
    for c, (column, count) in enumerate(zip(squares, data.observed, strict=True)):
        seen = ~np.isnan(column) if data.gaps else slice(None)
        tail, scale, _ = tails.best_tail(column[seen])
        scales[c] = scale * count / max(count - segments, 1)
        density, weight[c, seen] = tails.tail_terms(column[seen] / scales[c], tail)
        total += np.log(density).sum() - count / 2 * np.log(scales[c])
        chosen.append(tail)
    return Weighed(chosen, scales, weight, total)


def even_weights(track: Track, bounds: IntArray, stated: Stated, chosen: list[int]) -> FloatArray:
    """Weights with which the stand-in gives the true cost of moving each cut, in white noise.

    EM's weights favour the side that a row is on now, so they would pin each cut in place.
    """
    count, rows = len(bounds) - 1, np.arange(bounds[-1])
    segment = np.repeat(np.arange(count), np.diff(bounds))
    later = 2 * rows >= (bounds[:-1] + bounds[1:])[segment]
    later = (later | (segment == 0)) & (segment < count - 1)
    other = np.where(later, segment + 1, segment - 1)
    own, rival = (_squares(track, stated, index) for index in (segment, other))
    tail = np.array(chosen)[:, None]
    ratio = np.log(tails.tail_terms(own, tail)[0] / tails.tail_terms(rival, tail)[0])
    gain = ratio + np.log(stated.variance[other] / stated.variance[segment]).T / 2
    totals = np.append(0, np.nansum(gain, axis=0).cumsum())
    cut = np.where(later, bounds[segment + 1], bounds[segment])
    near = np.abs(totals[rows + later] - totals[cut]) < _REACH
    usable = near & (np.abs(rival - own) > 1e-6)
    return np.divide(2 * ratio, rival - own, out=track.weight.copy(), where=usable).clip(1e-200)


def _squares(track: Track, stated: Stated, segment: IntArray) -> FloatArray:
    """Each row's standardised squared residual, had it been in the given segment."""
    level, slope, time, variance = (field[segment].T for field in stated)
    mean = level + slope * (track.time - time) if track.time.size else level
    return ((track.value - mean) ** 2 + track.prior[:, 3:4]) * track.prior[:, :1] / variance
