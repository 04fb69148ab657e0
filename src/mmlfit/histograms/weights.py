"""The weight of a bin between any two edges, ``ln(count! / width**count)``, and the best path."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.codes import HALF_LOG_TAU
from mmlfit.core.compiled import compiled, vectorised
from mmlfit.kernels.elementary import quick_log

# From this count on, Stirling's series is good to 3e-8. A smaller count is raised by as much.
_STIRLING_FROM = 8
# Small widths are multiplied by this, so that none is denormal.
_LIFT = 2.0**64


@vectorised
def fill_weights(before: FloatArray, edges: FloatArray, weights: FloatArray) -> None:
    """Of the bins from each of the first edges to the last. ``before`` is the count below each."""
    total, top = before[-1], edges[-1]
    lift = _LIFT if top - edges[0] < 1 else 1.0
    log_lift = math.log(lift)
    for i in range(len(weights)):
        count, product = total - before[i], 1.0
        for rise in range(1, _STIRLING_FROM + 1):
            product *= count + rise
        large, product = (
            (count + _STIRLING_FROM, product) if count < _STIRLING_FROM else (count, 1.0)
        )
        inverse = 1 / large
        series = (1 / 12 - inverse * inverse / 360) * inverse + HALF_LOG_TAU - quick_log(product)
        stirling = (large + 0.5) * quick_log(large) - large + series
        weights[i] = stirling - count * (quick_log((top - edges[i]) * lift) - log_lift)


@compiled
def weight_matrix(before: FloatArray, edges: FloatArray) -> FloatArray:
    """By end and start. Only the part below the diagonal is filled."""
    matrix = np.empty((len(edges), len(edges)))
    for end in range(1, len(edges)):
        fill_weights(before[: end + 1], edges[: end + 1], matrix[end, :end])
    return matrix


@compiled
def best_bounds(matrix: FloatArray, reward: FloatArray) -> IntArray:
    """Those that maximise the bins' weights plus their edges' rewards."""
    size = len(matrix)
    best, previous = np.zeros(size), np.zeros(size, np.int64)
    for end in range(1, size):
        top = -np.inf
        for start in range(end):
            if best[start] + matrix[end, start] > top:
                top, previous[end] = best[start] + matrix[end, start], start
        best[end] = top + reward[end]
    bounds, first = np.full(size, size - 1), size - 1
    while bounds[first]:
        bounds[first - 1] = previous[bounds[first]]
        first -= 1
    return bounds[first:]
