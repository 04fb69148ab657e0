"""Sums over whole numbers, on a few nodes that grow further apart.

For a family without formulas SciPy sums its tails count by count, for one observation at a time.
"""

from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import LOG_ZERO
from mmlfit.models.general.densities import log_density
from mmlfit.models.general.forms import Arguments

# Nodes' spacing grows as a power within this range.
_POWERS = 1, 12
# Quantiles are bracketed so many times, each on so many nodes. The first reach so far.
_ZOOMS, _ZOOM_NODES, _FARTHEST_COUNT = 4, 64, 1e12
# A tail is summed on so many nodes, which is good to a few percent.
_TAIL_NODES = 16


def count_nodes(quantiles: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """Every count from the first quantile to the third, and its weight in a sum. If there are
    too many, counts that grow further apart, with half of them below the second."""
    low, middle, high = np.split(np.nan_to_num(quantiles), 3, axis=-1)
    places = np.arange(min((high - low).max() + 1, count))
    last = max(places[-1], 1)
    skipped = np.maximum(high - low - last, 0)
    early = np.maximum(middle - low - last / 2, 1) / np.maximum(skipped, 1)
    power = np.clip(-np.log2(early), *_POWERS)
    nodes = low + places + np.rint(skipped * (places / last) ** power)
    return nodes, _sum_weights(nodes)


def count_quantiles(family: Any, levels: FloatArray, spread: Arguments) -> FloatArray:
    """At a low, a middle and a high level. Without a formula, they err outwards."""
    from scipy.stats import rv_discrete

    low, high = family.support(**spread)
    if type(family)._ppf is not rv_discrete._ppf or not np.isfinite(low).all():
        return family.ppf(levels, **spread)
    for _ in range(_ZOOMS):
        nodes = low + _offsets(high - low, _ZOOM_NODES)
        logs = np.maximum(log_density(family, nodes, **spread), LOG_ZERO)
        masses = np.exp(logs - logs.max(axis=-1, keepdims=True)) * np.gradient(nodes, axis=-1)
        totals = np.cumsum(masses, axis=-1) / masses.sum(axis=-1, keepdims=True)
        places = (totals[..., None] < levels).sum(axis=-2) + np.arange(-1, 2)
        nodes = np.broadcast_to(np.minimum(nodes, high), logs.shape)
        quantiles = np.take_along_axis(nodes, places.clip(0, _ZOOM_NODES - 1), axis=-1)
        low, high = quantiles[..., :1], quantiles[..., 2:]
    return quantiles


def count_tail(
    family: Any, end: FloatArray, side: int, room: FloatArray, arguments: Arguments
) -> FloatArray:
    """The mass of so many counts past each end, below it if ``side`` is -1 and above it if 1."""
    offsets = _offsets(room[:, None] - 1, _TAIL_NODES)
    spread = {name: value[:, None] for name, value in arguments.items()}
    logs = log_density(family, end[:, None] + side * (1 + offsets), **spread)
    return np.einsum("ij,ij->i", np.exp(logs), _sum_weights(offsets))


def _offsets(last: FloatArray, count: int) -> FloatArray:
    """So many whole numbers that rise from 0, by one at first and then by a factor."""
    places, skipped = np.arange(count), np.clip(last - (count - 1), 0, _FARTHEST_COUNT)
    return np.rint(places + np.expm1(np.log1p(skipped) * (places / (count - 1))))


def _sum_weights(nodes: FloatArray) -> FloatArray:
    """Weights for a sum over all whole numbers: trapezoids, less what curvature adds to them."""
    gaps = np.diff(nodes, prepend=nodes[..., :1] - 1, append=nodes[..., -1:] + 1)
    before, after = gaps[..., :-1], gaps[..., 1:]
    # Over a gap g, a chord exceeds the sum by (g**3 - g) / 12 times the second derivative.
    excess = (gaps**3 - gaps) / 12
    bend = (excess[..., :-1] + excess[..., 1:]) / (before + after)
    bend[..., [0, -1]] = 0
    weights = (before + after) / 2 + bend / before + bend / after
    weights[..., :-1] -= (bend / before)[..., 1:]
    weights[..., 1:] -= (bend / after)[..., :-1]
    return np.maximum(weights, 0)
