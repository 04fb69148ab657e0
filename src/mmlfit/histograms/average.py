"""The density averaged over all partitions, each weighted by its posterior."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import vectorised
from mmlfit.histograms.search import BinSearch
from mmlfit.histograms.weights import weight_matrix
from mmlfit.kernels.cutpoints.search import at_own_price
from mmlfit.kernels.elementary import quick_exp

# An edge with less chance adds nothing to any height.
_NEGLIGIBLE = 1e-30
# The cuts are priced to within this many nats.
_SAME_PRICE = 0.2


def average_masses(search: BinSearch, bins: int) -> FloatArray:
    """The mass of each cell. Every cut is priced as at the posterior's mean number of them."""
    cells = search.cells

    def average(price: float) -> tuple[FloatArray, int]:
        matrix = weight_matrix(cells.before, cells.edges)
        return _average(matrix, cells.log_mass - price, cells.before, cells.edges)

    mass = at_own_price(average, search.price, bins, _SAME_PRICE)[0] * cells.widths
    return mass / mass.sum()


@vectorised
def _average(
    matrix: FloatArray, reward: FloatArray, before: FloatArray, edges: FloatArray
) -> tuple[FloatArray, int]:
    """Forward sums give the chance of each start, given a bin's end. That replaces the matrix.

    Going back from the last edge then gives each bin's chance, and so each cell's height.
    """
    size = len(edges)
    forward, totals = np.zeros(size), np.ones(size)
    for end in range(1, size):
        row, top, total = matrix[end], -np.inf, 0.0
        for start in range(end):
            row[start] += forward[start]
            top = max(top, row[start])
        for start in range(end):
            row[start] = quick_exp(row[start] - top)
            total += row[start]
        forward[end], totals[end] = top + math.log(total) + reward[end], total
    chances, heights = np.zeros(size), np.zeros(size - 1)
    chances[-1], bins = 1.0, 0.0
    for end in range(size - 1, 0, -1):
        # Heights span many decades, so those over a cell are added up, with nothing taken away.
        row, height, share = matrix[end], 0.0, chances[end] / totals[end]
        bins += chances[end]
        for start in range(end if share > _NEGLIGIBLE else 0):
            chance = share * row[start]
            chances[start] += chance
            height += chance * (before[end] - before[start] + 1) / (edges[end] - edges[start])
            heights[start] += height
    return heights, round(bins)
