"""Draws from a coding cell: the prior, restricted to it."""

from copy import copy
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.sampling.sample import normalised, resample


def draw_from_cell(
    analysis: Analysis, stated: FloatArray | None, radius: float, size: int, seed: int
) -> dict[str, Any]:
    """Sample where the divergence from the stated point is within the radius.

    With no stated point the radius bounds the negative log-likelihood, as in MMLD.
    """
    problem, rng = analysis.problem, np.random.default_rng(seed)
    if not analysis.layout.dimension:
        return {}
    wanted = max(20 * size, 4000) if analysis.layout.width < 100 else max(4 * size, 2000)
    points = (
        problem.posterior(wanted, rng) if stated is None else problem.tilted(stated, wanted, rng)
    )
    if points is not None:
        energy = (
            -problem.log_likelihood(points)
            if stated is None
            else problem.divergence(stated, points)
        )
        log_mass = energy
    else:
        points_wanted = 1 << min(max(2 * size, 2048).bit_length(), 18)
        fresh = Analysis(copy(problem), seed, points=points_wanted)
        sample = fresh.posterior if stated is None else fresh.tilted(stated)
        points = analysis.layout.from_latent(sample.latent)
        energy, log_mass = sample.energy, sample.log_mass
    inside = energy <= max(radius, energy.min())
    chosen = resample(normalised(np.where(inside, log_mass, -np.inf)), size, rng)
    return analysis.layout.draws(points[rng.permutation(chosen)])
