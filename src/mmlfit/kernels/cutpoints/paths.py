"""The best cuts among given places, by dynamic programming over a table of pieces."""

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.kernels.cutpoints.moments import FIELDS, NOTHING, extend, load, store, summarise
from mmlfit.kernels.cutpoints.segments import log_weight, prior_row
from mmlfit.kernels.cutpoints.track import Track

# Up to this many places every start is kept, so the path is exact.
_EXACT_PLACES = 128
# Past that, a start is dropped once it trails by more than any later cut could cost it,
# or if it is the worst of too many, which keeps the time linear.
_MARGIN, _MOST_STARTS = 20.0, 512


@compiled
def best_path(track: Track, places: IntArray, table: FloatArray, reward: FloatArray) -> IntArray:
    """The indices of the bounds that maximise the segments' weights plus their cuts' rewards."""
    kind, priors, size, columns = track.kind, track.prior, len(places), len(track.prior)
    best, previous = np.zeros(size), np.zeros(size, np.int64)
    starts, expiry = np.zeros(_MOST_STARTS, np.int64), np.zeros(_MOST_STARTS, np.int64)
    running, totals = np.empty((_MOST_STARTS, 1, columns, FIELDS)), np.empty(_MOST_STARTS)
    never, live = places[-1] + 1, 0
    for end in range(1, size):
        if best[end - 1] > -np.inf:
            slot = live if live < _MOST_STARTS else 1 + int(np.argmin(totals[1:]))
            starts[slot], expiry[slot], live = end - 1, never, max(live, slot + 1)
            for c in range(columns):
                store(running, slot, 0, c, NOTHING)
        top = -np.inf
        for slot in range(live):
            total = best[starts[slot]]
            for c in range(columns):
                moments = extend(load(running, slot, 0, c), table, end - 1, 0, c)
                store(running, slot, 0, c, moments)
                total += log_weight(kind, prior_row(priors, c), moments, 1.0)
            totals[slot] = total
            if total > top and places[end] - places[starts[slot]] >= track.min_size:
                top, previous[end] = total, starts[slot]
        best[end] = top + reward[end]
        if size <= _EXACT_PLACES:
            continue
        for slot in range(live - 1, -1, -1):
            if totals[slot] < best[end] - _MARGIN * columns:
                expiry[slot] = min(expiry[slot], places[end] + track.min_size)
            if expiry[slot] <= places[min(end + 1, size - 1)]:
                live -= 1
                starts[slot], expiry[slot], totals[slot] = starts[live], expiry[live], totals[live]
                for c in range(columns):
                    store(running, slot, 0, c, load(running, live, 0, c))
    path, first = np.empty(size, np.int64), size - 1
    path[first] = size - 1
    while path[first] > 0:
        path[first - 1] = previous[path[first]]
        first -= 1
    return path[first:]


@compiled
def sweep(kind: int, priors: FloatArray, table: FloatArray, start: int, out: FloatArray) -> None:
    """Add to ``out[end]`` the weight of the segment from ``start``, for each later end."""
    for c in range(len(priors)):
        moments, prior = NOTHING, prior_row(priors, c)
        for piece in range(start, len(table)):
            moments = extend(moments, table, piece, 0, c)
            out[piece + 1] += log_weight(kind, prior, moments, 1.0)


def segment_matrix(track: Track, places: IntArray) -> FloatArray:
    """The weight of the segment between each two places; -inf where it is too short."""
    table = summarise(track, places)
    matrix = np.where(places - places[:, None] < track.min_size, -np.inf, 0.0)
    for start, row in enumerate(matrix):
        sweep(track.kind, track.prior, table, start, row)
    return matrix


def best_of_count(matrix: FloatArray, cuts: int) -> IntArray | None:
    """The indices of the best bounds with exactly this many cuts, if there is room for them."""
    best, previous = matrix[0], []
    for _ in range(cuts):
        totals = best[:, None] + matrix
        previous.append(totals.argmax(axis=0))
        best = totals.max(axis=0)
    path = [len(matrix) - 1]
    for step in reversed(previous):
        path.append(step[path[-1]])
    return np.array([0, *path[::-1]]) if best[-1] > -np.inf else None
