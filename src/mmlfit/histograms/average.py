"""The density averaged over all partitions, each weighted by its posterior."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.histograms.search import Search
from mmlfit.kernels.cutpoints.paths import segment_matrix

_NEGLIGIBLE = -30.0


def average_masses(search: Search, bins: int) -> FloatArray:
    """The mass of each cell. Every cut is priced as at the posterior's mean number of them."""
    cells = search.cells
    matrix = segment_matrix(search.track, np.arange(len(cells.edges)))
    before = np.append(0, cells.counts.cumsum())
    for _ in range(4):
        price = search.price(bins)
        heights, mean_bins = _average(matrix, cells.log_mass - price, before, cells.edges)
        bins = round(mean_bins)
        if abs(search.price(bins) - price) < 0.2:
            break
    mass = heights * cells.widths
    return mass / mass.sum()


@compiled
def _average(
    matrix: FloatArray, reward: FloatArray, before: FloatArray, edges: FloatArray
) -> tuple[FloatArray, float]:
    """Forward and backward sums give each possible bin's chance, and so each cell's height."""
    size = len(edges)
    forward, backward, heights, bins = np.zeros(size), np.zeros(size), np.zeros(size - 1), 0.0
    for start in range(size - 2, -1, -1):
        backward[start] = -np.inf
        for end in range(start + 1, size):
            backward[start] = _add(
                backward[start], matrix[start, end] + reward[end] + backward[end]
            )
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
    return heights, bins


@compiled
def _add(first: float, second: float) -> float:
    top, gap = max(first, second), -abs(first - second)
    return top + math.log1p(math.exp(gap)) if gap > _NEGLIGIBLE else top
