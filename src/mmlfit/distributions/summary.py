"""A few hundred weighted values whose sums of smooth functions are nearly a large sample's."""

import numpy as np
from scipy.special import ndtr, ndtri

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.intervals import Intervals

# The groups number a multiple of a power of n, since a sum's error grows with n unless they narrow.
_GROUPS, _GROUPS_POWER, _FEWEST_GROUPS = 5, 0.4, 48
# A value with so many groups' share stands alone, and so many of the widest gaps part groups.
_HEAVY, _WIDEST_GAPS = 4, 8


def summarised(observed: Intervals) -> Intervals:
    """Group neighbouring values, most finely in the tails, and replace each group by two points."""
    values, counts, n = observed.values, observed.counts, observed.counts.sum()
    groups = max(int(_GROUPS * n**_GROUPS_POWER), _FEWEST_GROUPS)
    if len(values) <= 2 * groups:
        return observed
    edge = ndtri(0.5 / n)
    cuts = np.searchsorted(np.cumsum(counts), n * ndtr(np.linspace(edge, -edge, groups)))
    heavy = np.flatnonzero(counts > _HEAVY * n / groups)
    gaps = np.argsort(np.diff(values))[-_WIDEST_GAPS:] + 1
    first = np.unique(np.concatenate([[0, 1, len(values) - 1], cuts, heavy, heavy + 1, gaps]))
    nodes, weights = _two_points(values, counts, first[first < len(values)])
    return observed._replace(values=nodes, counts=weights)


def _two_points(
    values: FloatArray, counts: FloatArray, first: IntArray
) -> tuple[FloatArray, FloatArray]:
    """For the groups that start at these places, the points that match three moments."""
    sizes, mass = np.diff(first, append=len(values)), np.add.reduceat(counts, first)
    offsets = values - np.repeat(values[first], sizes)
    mean = np.add.reduceat(counts * offsets, first) / mass
    offsets -= np.repeat(mean, sizes)
    sd = np.sqrt(np.add.reduceat(counts * offsets**2, first) / mass)
    scores = offsets / np.repeat(np.where(sd > 0, sd, 1), sizes)
    lean = np.add.reduceat(counts * scores**3, first) / mass / 2
    reach = np.sqrt(1 + lean**2)
    sides = np.array([[-1.0], [1.0]])
    nodes = values[first] + mean + sd * (lean + sides * reach)
    nodes, index = np.unique(np.clip(nodes, values[0], values[-1]), return_inverse=True)
    weights = mass * (1 - sides * lean / reach) / 2
    return nodes, np.bincount(index.ravel(), weights.ravel()).astype(np.float64)
