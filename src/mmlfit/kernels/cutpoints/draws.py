"""Draws of the cuts, by filtering forward through a chain and sampling back."""

from itertools import pairwise

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.quadrature import log_sum
from mmlfit.kernels.cutpoints.paths import segment_matrix
from mmlfit.kernels.cutpoints.recursion import Chain


def draw_bounds(chain: Chain, size: int, rng: np.random.Generator) -> IntArray:
    """Draw (size, segments + 1) bounds, in proportion to their weight at b = 1."""
    stages = [chain.stage(m) for m in range(len(chain.anchors))]
    forward, steps = np.zeros(1), []
    for (starts, _), (ends, log_mass) in pairwise(stages):
        places = np.union1d(starts, ends)
        matrix = segment_matrix(chain.track, places)
        between = matrix[np.ix_(places.searchsorted(starts), places.searchsorted(ends))]
        steps.append(forward + between.T)
        forward = log_sum(steps[-1]) + log_mass
    chosen, bounds = np.zeros(size, dtype=np.int64), [stages[-1][0].repeat(size)]
    for (starts, _), step in zip(stages[-2::-1], steps[::-1], strict=True):
        chosen = _choose(step[chosen], rng)
        bounds.append(starts[chosen])
    return np.column_stack(bounds[::-1])


def _choose(log_weights: FloatArray, rng: np.random.Generator) -> IntArray:
    """One column from each row."""
    totals = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)).cumsum(axis=1)
    return (totals <= rng.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)
