"""A histogram's lengths summed over every placing of its edges.

Windows around the stated edges miss the mass of a weak edge that could lie anywhere. Here one
matrix holds the weight of every bin, each power of it sums over one more edge, and the ball comes
from exact draws: the edges backwards through those sums, and then the masses from their Dirichlet.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.ball import Ball, best_ball
from mmlfit.core.compiled import compiled
from mmlfit.core.extremes import TINY
from mmlfit.histograms.cells import FineCells

# A ball has so many draws for each bin, within this range, in so many parts. That brings its error
# to about 0.05 nats with a few bins, and a little over 0.1 with twenty.
_DRAWS_EACH, _DRAWS_RANGE, _REPLICATES = 48, (128, 384), 8
# A bin this many nats worse than the reference density ends the search for longer ones.
_HOPELESS = -30.0


class Placings(NamedTuple):
    """Sums over the edges' places, for counts in cells with these ``edges``.

    ``forward[k]`` is in proportion to the sums over k bins up to each edge. ``log_z[k]`` is ``ln``
    of the prior's mean of the likelihood under k bins, over that of the reference ``log_heights``.
    """

    counts: FloatArray
    edges: FloatArray
    log_heights: FloatArray
    weights: FloatArray
    forward: FloatArray
    log_z: FloatArray

    @classmethod
    def of(cls, cells: FineCells, counts: FloatArray, near: FloatArray, most: int) -> Self:
        """Up to ``most`` bins. ``near`` are the counts that some good histogram expects."""
        n, log_heights, edges = counts.sum(), np.log(near) - np.log(cells.widths), cells.edges
        weights = _bin_weights(counts, near, cells.widths, log_heights, cells.log_mass)
        forward, log_z, log_scale = np.zeros((most + 1, len(edges))), np.zeros(most + 1), 0.0
        forward[0, 0] = 1
        for bins in range(1, most + 1):
            sums = weights @ forward[bins - 1]
            # The simplex's density, the orders of the edges, and the factor that ties the masses.
            constant = 2 * math.lgamma(bins) - math.lgamma(bins + n) + n * math.log(n) - n
            log_z[bins] = log_scale + math.log(max(sums[-1], TINY)) + constant
            log_scale += math.log(scale := max(sums.max(), TINY))
            forward[bins] = sums / scale
        return cls(counts, edges, log_heights, weights, forward, log_z)

    def ball(self) -> Ball:
        """Around the reference, if the counts are those that it expects and its bins the most."""
        bins, rng = len(self.log_z) - 1, np.random.default_rng(0)
        size = int(np.clip(_DRAWS_EACH * bins, *_DRAWS_RANGE))
        bounds = _draw_bounds(self.weights, self.forward, rng.random((size, bins - 1)))
        totals = np.diff(np.append(0, self.counts.cumsum())[bounds])
        shares = rng.standard_gamma(1 + totals)
        heights = shares * (self.counts.sum() / shares.sum(axis=1, keepdims=True))
        logs = np.log(heights) - np.log(np.diff(self.edges[bounds]))
        divergence = self.counts @ self.log_heights - (totals * logs).sum(axis=1)
        return best_ball(divergence, self.log_z[bins] + divergence - math.log(size), _REPLICATES)


@compiled
def _bin_weights(
    counts: FloatArray,
    near: FloatArray,
    widths: FloatArray,
    log_heights: FloatArray,
    log_mass: FloatArray,
) -> FloatArray:
    """``weights[end, start]``, over the reference's likelihood there, which keeps it in range."""
    weights = np.zeros((len(counts) + 1, len(counts) + 1))
    for start in range(len(counts)):
        count = width = stated = 0.0
        for end in range(start + 1, len(counts) + 1):
            count += counts[end - 1]
            width += widths[end - 1]
            stated += counts[end - 1] * log_heights[end - 1] - near[end - 1]
            gain = math.lgamma(1 + count) - count * math.log(width) - stated
            if gain < _HOPELESS:
                break
            weights[end, start] = math.exp(gain + log_mass[end])
    return weights


@compiled
def _draw_bounds(weights: FloatArray, forward: FloatArray, uniforms: FloatArray) -> IntArray:
    """From the last edge back to the first. Draws that share an edge share its running sums."""
    draws, cuts = uniforms.shape
    size = len(weights)
    bounds, running = np.zeros((draws, cuts + 2), np.int64), np.empty((size, size))
    bounds[:, -1] = size - 1
    for stage in range(cuts, 0, -1):
        known = np.zeros(size, np.bool_)
        for draw in range(draws):
            end = bounds[draw, stage + 1]
            if not known[end]:
                known[end], total = True, 0.0
                for start in range(end):
                    total += weights[end, start] * forward[stage, start]
                    running[end, start] = total
            low, high, wanted = 0, end - 1, uniforms[draw, stage - 1] * running[end, end - 1]
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if running[end, middle] > wanted else (middle + 1, high)
            bounds[draw, stage] = low
    return bounds
