"""A few flat or sloping pieces that describe the shape of a series whose noise wanders.

People read a plot against its whole height, so the pieces are fitted as if the noise were white
and a fixed part of that. Such a fit cuts nearly every random walk, and is no evidence of a change.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.changes.data import MEMORIES, StandardSeries
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.moments import Moments, summarise
from mmlfit.kernels.cutpoints.paths import segment_matrix
from mmlfit.kernels.cutpoints.priors import LevelPrior
from mmlfit.kernels.cutpoints.segments import table_weights
from mmlfit.kernels.cutpoints.shortlist import block_size, shortlist
from mmlfit.kernels.cutpoints.stated import least_squares
from mmlfit.kernels.cutpoints.track import NO_PLACES
from mmlfit.kernels.cutpoints.windows import find_windows

# The noise's sd is taken to be at least this part of the series' own.
_BLUR = 0.3
# A plot shows about so many rows. More add no detail, and so buy no more pieces.
_SEEN = 500
# The pieces end at the best of so many places.
_PLACES = 600


class Outline(NamedTuple):
    """The cuts' positions in y, and the pieces' value at each of its rows, (rows, columns)."""

    cuts: IntArray
    means: FloatArray


def roams(data: StandardSeries) -> bool:
    """Whether values a twentieth of the series apart are as alike as wandering noise leaves them.

    Heavy tails can give a long memory to a series whose jumps keep bringing it back.
    """
    lag = max(data.n // MEMORIES, 1)
    apart = np.nan_to_num(data.value[:, lag:] - data.value[:, :-lag]) ** 2
    return bool((apart.mean(axis=1) / 2 < (1 - 1 / math.e) * data.spread**2).any())


def outline(data: StandardSeries) -> Outline:
    """The shortest partition into levels and lines."""
    n, seen = data.n, min(data.n, _SEEN)
    steps = np.nan_to_num(np.diff(data.value))
    variance = np.maximum((_BLUR * data.spread) ** 2, (steps**2).mean(axis=1) / 2)
    prior = LevelPrior(seen / n / variance, data.centre, data.spread)
    lines = data.track(prior, data.value)._replace(time=data.time)
    tracks = lines._replace(time=NO_PLACES), lines
    places = shortlist(lines, _PLACES, np.inf, block_size(n, _PLACES))[0]
    matrix = np.maximum(*(segment_matrix(track, places) for track in tracks)) - math.log(2 * seen)
    best, previous = np.zeros(len(places)), np.zeros(len(places), np.int64)
    for end in range(1, len(places)):
        previous[end] = (totals := best[:end] + matrix[:end, end]).argmax()
        best[end] = totals[previous[end]]
    path = [len(places) - 1]
    while path[-1]:
        path.append(previous[path[-1]])
    bounds = places[path[::-1]]
    if len(places) <= n:
        bounds[1:-1] = find_windows(lines, bounds[1:-1], move=True).cuts
    flat, sloping = (table_weights(one, summarise(one, bounds)).sum(axis=1) for one in tracks)
    stated = least_squares(Moments.of(summarise(lines, bounds)))
    stated = stated._replace(slope=stated.slope * (sloping > flat)[:, None])
    return Outline(data.in_y(bounds[1:-1]), data.restored(stated.curve(data.time, bounds)))
