"""The density averaged over all partitions, each weighted by its posterior."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled, inner
from mmlfit.histograms.search import BinSearch
from mmlfit.kernels.cutpoints.paths import segment_matrix
from mmlfit.kernels.cutpoints.search import at_own_price

# A term this many nats from the largest adds nothing to a sum.
_NEGLIGIBLE = -30.0
# The cuts are priced to within this many nats.
_SAME_PRICE = 0.2


def average_masses(search: BinSearch, bins: int) -> FloatArray:
    """The mass of each cell. Every cut is priced as at the posterior's mean number of them."""
    cells = search.cells
    matrix = segment_matrix(search.track, np.arange(len(cells.edges)))
    before = np.append(0, cells.counts.cumsum())

    def average(price: float) -> tuple[FloatArray, int]:
        return _average(matrix, cells.log_mass - price, before, cells.edges)

    mass = at_own_price(average, search.price, bins, _SAME_PRICE)[0] * cells.widths
    return mass / mass.sum()


@compiled
def _average(
    matrix: FloatArray, reward: FloatArray, before: FloatArray, edges: FloatArray
) -> tuple[FloatArray, int]:
    """Forward and backward sums give each possible bin's chance, and so each cell's height."""
    size = len(edges)
    forward, backward, heights, bins = np.zeros(size), np.zeros(size), np.zeros(size - 1), 0.0
    for start in range(size - 2, -1, -1):
        backward[start] = -np.inf
        for end in range(start + 1, size):
            onward = matrix[start, end] + reward[end] + backward[end]
            backward[start] = _add(backward[start], onward)
    forward[1:] = -np.inf
    for start in range(size - 1):
        # Heights span many decades, so those over a cell are added up, with nothing taken away.
        height = 0.0
        for end in range(size - 1, start, -1):
            reach = forward[start] + matrix[start, end] + reward[end]
            forward[end] = _add(forward[end], reach)
            if reach + backward[end] - backward[0] > _NEGLIGIBLE:
                chance = math.exp(reach + backward[end] - backward[0])
                height += chance * (before[end] - before[start] + 1) / (edges[end] - edges[start])
                bins += chance
            heights[end - 1] += height
    return heights, round(bins)


@inner
def _add(first: float, second: float) -> float:
    top, gap = max(first, second), -abs(first - second)
    return top + math.log1p(math.exp(gap)) if gap > _NEGLIGIBLE else top
