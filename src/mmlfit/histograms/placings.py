"""A histogram's lengths summed over the placings of its edges.

Windows around the stated edges miss the mass of a weak edge that could lie anywhere. Here a banded
matrix holds the weight of every bin, each power of it sums over one more edge, and the ball comes
from exact draws: the edges backwards through those sums, and then the masses from their Dirichlet.
"""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.ball import Ball, best_ball, gamma_ball
from mmlfit.core.compiled import compiled, vectorised
from mmlfit.histograms.cells import FineCells
from mmlfit.histograms.weights import fill_weights
from mmlfit.kernels.elementary import quick_exp

# A ball has so many draws for each bin, within this range, in so many parts. That brings its error
# to about 0.05 nats with a few bins, and a little over 0.1 with twenty.
_DRAWS_EACH, _DRAWS_RANGE, _REPLICATES = 48, (128, 384), 8
# With more bins the divergence is a sum of so many parts that its variance gives the ball.
_MOST_SCANNED = 20
# A bin this many nats worse than the stated density ends the search for longer ones, which
# weighs so many at a time. One that is so many nats better has no float for its weight.
_HOPELESS, _BLOCK, _OVERFLOW = -25.0, 16, 700.0
# An edge may pass so many of the stated ones. Weak edges that wander push it past a few.
_FARTHEST = 14


class BinWeights(NamedTuple):
    """The bins that end at edge j, from the shortest, are ``values[first[j] : first[j + 1]]``."""

    values: FloatArray
    first: IntArray


class Placings(NamedTuple):
    """Sums over the edges' places, for counts in cells with these ``edges``.

    ``forward[k]`` is in proportion to the sums over k bins up to each edge. ``log_z`` is ``ln`` of
    the prior's mean of the likelihood, over that of the stated ``log_heights``. It is not finite if
    other bins would gain so much that floats overflow.
    """

    counts: FloatArray
    edges: FloatArray
    log_heights: FloatArray
    weights: BinWeights
    forward: FloatArray
    log_z: float

    @classmethod
    def of(cls, cells: FineCells, counts: FloatArray, bounds: IntArray, near: FloatArray) -> Self:
        """``near`` are the counts that the stated histogram expects, whose ``bounds`` these are."""
        n, bins, log_heights = near.sum(), len(bounds) - 1, np.log(near) - np.log(cells.widths)
        size = len(cells.edges)
        weights = BinWeights(np.empty(size * size // 2), np.zeros(size + 1, np.int64))
        parts = np.zeros((2, size))
        parts[:, 1:] = counts, counts * log_heights - near
        before, stated = parts.cumsum(axis=1)
        _weigh_bins(before, cells.edges, stated, cells.log_mass, weights)
        forward = np.zeros((bins + 1, size))
        # The simplex's density, the orders of the edges, and the factor that ties the masses.
        constant = 2 * math.lgamma(bins) - math.lgamma(bins + n) + n * math.log(n) - n
        log_z = _sum_forward(weights, bounds, forward) + constant
        return cls(counts, cells.edges, log_heights, weights, forward, log_z)

    def ball(self) -> Ball:
        """Around the stated histogram, if the counts are those that it expects."""
        bins, rng = len(self.forward) - 1, np.random.default_rng(0)
        fewest, most = _DRAWS_RANGE
        size = fewest if bins > _MOST_SCANNED else min(max(_DRAWS_EACH * bins, fewest), most)
        bounds = np.full((size, bins + 1), len(self.counts))
        _draw_bounds(self.weights, self.forward, rng.random((size, bins)), bounds)
        totals = np.diff(np.append(0, self.counts.cumsum())[bounds])
        shares = rng.standard_gamma(1 + totals)
        heights = shares * (self.counts.sum() / shares.sum(axis=1, keepdims=True))
        logs = np.log(heights) - np.log(np.diff(self.edges[bounds]))
        divergence = self.counts @ self.log_heights - (totals * logs).sum(axis=1)
        if bins <= _MOST_SCANNED:
            return best_ball(divergence, self.log_z + divergence - math.log(size), _REPLICATES)
        ball = gamma_ball(self.log_z, divergence.mean(), divergence.var(ddof=1), 1.0)
        return replace(ball, error=math.hypot(ball.error, (2 * size) ** -0.5))


@vectorised
def _weigh_bins(
    before: FloatArray,
    edges: FloatArray,
    stated: FloatArray,
    log_mass: FloatArray,
    weights: BinWeights,
) -> None:
    """Each is over the ``stated`` log-likelihood between its edges, which keeps it in range."""
    filled, gains = 0, np.empty(_BLOCK)
    for end in range(1, len(edges)):
        for last in range(end, 0, -_BLOCK):
            first, size = max(last - _BLOCK, 0), min(last, _BLOCK)
            fill_weights(before[first : end + 1], edges[first : end + 1], gains[:size])
            own, values, top = stated[first:last], weights.values[filled:], stated[end]
            for i in range(size):
                gains[i] += own[i] - top
            hopeless, price = gains[0] < _HOPELESS, log_mass[end]
            for i in range(size):
                gains[i] = quick_exp(gains[i] + price) if gains[i] < _OVERFLOW else np.inf
            for i in range(size):
                values[i] = gains[size - 1 - i]
            filled += size
            if hopeless:
                break
        weights.first[end + 1] = filled


@vectorised
def _sum_forward(weights: BinWeights, bounds: IntArray, forward: FloatArray) -> float:
    """Fill ``forward``, and return ``ln`` of the sum over all placings."""
    (values, first), bins, log_scale = weights, len(bounds) - 1, 0.0
    forward[0, 0] = 1
    for stage in range(1, bins + 1):
        low, high = bounds[max(stage - _FARTHEST, 0)], bounds[min(stage + _FARTHEST, bins)]
        top = 0.0
        for end in range(high if stage == bins else low, high + 1):
            total, offset = 0.0, first[end]
            for back in range(first[end + 1] - offset):
                # Unsigned indices need no check for wrapping, so the loop uses SIMD.
                place, start = np.uint64(offset + back), np.uint64(end - 1 - back)
                total += values[place] * forward[stage - 1, start]
            forward[stage, end], top = total, max(top, total)
        for end in range(low, high + 1):
            forward[stage, end] /= top
        log_scale += math.log(top)
    return log_scale


@compiled
def _draw_bounds(
    weights: BinWeights, forward: FloatArray, uniforms: FloatArray, bounds: IntArray
) -> None:
    """From the last edge back to the first. Draws that share an edge share its running sums."""
    (values, first), size = weights, forward.shape[1]
    running, known = np.empty(first[-1]), np.zeros(size, np.int64)
    for stage in range(len(forward) - 1, 0, -1):
        for draw in range(len(bounds)):
            end = bounds[draw, stage]
            offset, low, high = first[end], first[end], first[end + 1] - 1
            if known[end] != stage:
                known[end], total = stage, 0.0
                for place in range(low, high + 1):
                    total += values[place] * forward[stage - 1, end - 1 - (place - offset)]
                    running[place] = total
            wanted = uniforms[draw, stage - 1] * running[high]
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if running[middle] > wanted else (middle + 1, high)
            bounds[draw, stage - 1] = end - 1 - (low - offset)
