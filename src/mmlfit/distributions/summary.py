"""A few hundred weighted values whose sums of smooth functions are nearly a large sample's."""

import numpy as np
from scipy.special import ndtr, ndtri

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.intervals import Intervals

# The groups number a multiple of a power of n, since a sum's error grows with n unless they narrow.
_GROUPS, _GROUPS_POWER, _FEWEST_GROUPS = 5, 0.4, 48
# A value with so many groups' share stands alone, and so many of the widest gaps part groups.
_HEAVY, _WIDEST_GAPS = 4, 8
# Under mixed rounding cells overlap, and a threshold can cut any that is so near the lowest.
_LOWEST_CELLS = 2
# Closed intervals are summarised in classes whose widths are within this ratio of each other.
_WIDTH_RATIO = 1.5
# That is cruder than the grouping, so each class needs only this share of the usual groups.
_CLOSED_FINENESS = 0.2


def summarised(observed: Intervals, precision: float = 0.0, fineness: float = 1.0) -> Intervals:
    """Group neighbouring values, most finely in the tails, and replace each group by two points."""
    values, counts, n = observed.values, observed.counts, observed.counts.sum()
    groups = max(int(fineness * _GROUPS * n**_GROUPS_POWER), _FEWEST_GROUPS)
    if len(values) <= 2 * groups:
        return observed
    edge = ndtri(0.5 / n)
    cuts = np.searchsorted(np.cumsum(counts), n * ndtr(np.linspace(edge, -edge, groups)))
    heavy = np.flatnonzero(counts > _HEAVY * n / groups)
    gaps = np.argsort(np.diff(values))[-_WIDEST_GAPS:] + 1
    # Near a threshold a density varies with the log of the distance, so no group doubles that.
    octaves = np.flatnonzero(np.diff(np.frexp((values - values[0]) / np.ptp(values))[1])) + 1
    lowest = int(values.searchsorted(values[0] + _LOWEST_CELLS * precision))
    ends = [0, 1, *range(0, lowest, 1 + lowest // _FEWEST_GROUPS), len(values) - 1]
    first = np.unique(np.concatenate([ends, cuts, heavy, heavy + 1, gaps, octaves]))
    nodes, weights = _two_points(values, counts, first[first < len(values)])
    return observed._replace(values=nodes, counts=weights)


def summarised_intervals(observed: Intervals, precision: float) -> Intervals:
    """Summarise each kind apart: values, open ends, and closed intervals of each width.

    A class that is large enough to summarise takes its root-mean-square width.
    """
    below, above = np.asarray(observed.below), np.asarray(observed.above)
    widths = np.floor(np.log(below + above) / np.log(_WIDTH_RATIO))
    kinds = np.where(np.isinf(below), -np.inf, widths)
    cells, parts = ~censored_among(observed, precision), []
    for chosen in [cells, *((kinds == kind) & ~cells for kind in np.unique(kinds[~cells]))]:
        order = np.flatnonzero(chosen)[np.argsort(observed.values[chosen])]
        part = Intervals(*(np.asarray(column)[order] for column in observed))
        closed = chosen is not cells and np.isfinite(kinds[order]).all()
        options = precision * (chosen is cells), _CLOSED_FINENESS if closed else 1
        if len(order) and (brief := summarised(part, *options)) is not part:
            reaches = (np.asarray(reach) for reach in part[2:])
            typical = [
                r[0] if r.min() == r.max() else np.average(r**2, weights=part.counts) ** 0.5
                for r in reaches
            ]
            part = Intervals(*brief[:2], *(np.full(len(brief.values), r) for r in typical))
        parts.append(part)
    return Intervals(*map(np.concatenate, zip(*parts, strict=True)))


def censored_among(observed: Intervals, precision: float) -> BoolArray:
    """Which intervals are not the cells of single values."""
    cells = np.equal(observed.below, precision / 2) & np.equal(observed.above, precision / 2)
    return np.broadcast_to(~cells, observed.values.shape)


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
