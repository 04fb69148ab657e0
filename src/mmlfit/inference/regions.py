"""Draws from a coding cell: the prior, restricted to it."""

from copy import copy

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.sampling.points import normalised, resample
from mmlfit.models.contract import Problem

# Exact draws for each one wanted, and in all, so that few repeat. Wide points get fewer.
_EXACT_DRAWS, _WIDE_EXACT_DRAWS, _WIDE = (20, 4000), (4, 2000), 100
# The range of a sample's size, where there are no exact draws.
_FEWEST_POINTS, _MOST_POINTS = 1 << 12, 1 << 18


def draw_from_cell(
    problem: Problem, stated: FloatArray | None, radius: float, size: int, seed: int
) -> FloatArray:
    """Sample where the divergence from the stated point is within the radius.

    With no stated point the radius bounds the negative log-likelihood, as in MMLD.
    """
    rng, layout = np.random.default_rng(seed), problem.layout
    if not layout.dimension:
        return np.empty((size, 0))
    each, fewest = _EXACT_DRAWS if layout.width < _WIDE else _WIDE_EXACT_DRAWS
    wanted = max(each * size, fewest)
    if stated is None and (points := problem.posterior(wanted, rng)) is not None:
        energy = log_mass = -problem.log_likelihood(points)
    elif stated is not None and (points := problem.tilted(stated, wanted, rng)) is not None:
        energy = log_mass = problem.divergence(stated, points)
    else:
        wanted = int(np.clip(2 << size.bit_length(), _FEWEST_POINTS, _MOST_POINTS))
        fresh = Analysis(copy(problem), seed, points=wanted, one_labelling=False)
        sample = fresh.posterior if stated is None else fresh.tilted(stated)
        points, energy, log_mass = layout.from_latent(sample.latent), sample.energy, sample.log_mass
    inside = energy <= max(radius, energy.min())
    chosen = resample(normalised(np.where(inside, log_mass, -np.inf)), size, rng)
    return points[rng.permutation(chosen)]
