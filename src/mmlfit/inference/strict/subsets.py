"""The best partition of a few count vectors, by dynamic programming over all their subsets.

Sets are bit masks. The best partition of a set is some cell that holds its lowest member, and the
best partition of the rest. For m vectors that takes ``3**(m - 1) / 2`` steps.
"""

import numpy as np
from scipy.special import entr

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.core.progress import track
from mmlfit.inference.strict.count_vectors import CountVectors

MOST_VECTORS = 21  # These take seconds, and each one more takes three times as long.

# Sets in one call of the kernel, so that Ctrl-C is prompt.
_SETS_AT_ONCE = 1 << 14
_TIE = 1e-13  # Mirror images tie, and rounding must not choose between them.


def best_partition(vectors: CountVectors) -> IntArray:
    """The optimal cell of each vector in a categorical model."""
    size, costs = len(vectors.mass), _subset_costs(vectors)
    # Once the first cell has gone, no set holds vector 0, so the table leaves it out.
    others, best = costs[::2].copy(), np.zeros(len(costs) // 2)
    for start in track(range(1, len(best), _SETS_AT_ONCE), "Searching"):
        _fill(others, best, start, min(start + _SETS_AT_ONCE, len(best)))
    labels, left = np.zeros(size, dtype=np.int64), np.arange(size)
    while left.size:
        cells = (1 << left[0]) + _subset_sums(1 << left[1:])
        totals = costs[cells] + best[(cells[-1] - cells) // 2]
        cell = cells[np.flatnonzero(totals <= totals.min() + _TIE)[-1]]
        left = left[cell >> left & 1 == 0]
        labels[left] += 1
    return labels


@compiled
def _fill(costs: FloatArray, best: FloatArray, start: int, stop: int) -> None:
    for whole in range(start, stop):
        # Unsigned indices spare a test for negative ones.
        members, others = np.uint64(whole), np.uint64(whole & (whole - 1))
        least, rest = costs[members], others
        while rest:
            least = min(least, costs[members - rest] + best[rest])
            rest = (rest - np.uint64(1)) & others
        best[members] = least


def _subset_costs(vectors: CountVectors) -> FloatArray:
    """Each subset's share of the expected length."""
    n = vectors.counts[0].sum()
    mass = _subset_sums(vectors.mass)
    costs = entr(mass) - entr(n * mass)
    for column in vectors.counts.T:
        costs += entr(_subset_sums(vectors.mass * column))
    return costs


def _subset_sums(values: np.ndarray) -> np.ndarray:
    sums = np.zeros(1 << len(values), dtype=values.dtype)
    for bit, value in enumerate(values):
        np.add(sums[: 1 << bit], value, out=sums[1 << bit : 2 << bit])
    return sums
