"""Quasi-random importance sampling, and the checks that say whether to believe it."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective
from mmlfit.core.progress import track
from mmlfit.inference.sampling.points import WeightedPoints, effective_size, log_prior
from mmlfit.inference.sampling.proposal import BLOCK, GaussianProposal, fit_proposal

# Enough replicates for their spread to give an error, and the bits of SciPy's Sobol points.
_REPLICATES, _BITS = 16, 30
# An honest error needs this share of the points to be effective, or else so many of them, and a
# tail index not far past 0.5, where the variance becomes infinite.
_LEAST_SHARE, _ENOUGH_EFFECTIVE, _MOST_TAIL_INDEX = 1 / 16, 800, 0.6
# A point this far below the heaviest has no part in shaping a proposal.
_LEAST_WEIGHT = 1e-4


def importance_sample(
    energy: Objective, proposal: GaussianProposal, size: int, rng: np.random.Generator
) -> WeightedPoints:
    """Draw ``size`` points, a power of 2, as independently shifted copies of one Sobol set."""
    base = _sobol(size // _REPLICATES, proposal.means.shape[1] + 1)
    shifts = rng.integers(1 << _BITS, size=(_REPLICATES, 1, base.shape[1]))
    uniforms = ((base ^ shifts).reshape(size, -1) + 0.5) / (1 << _BITS)
    latent = proposal.place(proposal.choose(uniforms[:, 0]), ndtri(uniforms[:, 1:]))
    log_mass = log_prior(latent) - proposal.log_density(latent) - math.log(size)
    blocks = track(range(0, size, BLOCK), "Sampling")
    energies = np.concatenate([energy(latent[i : i + BLOCK]) for i in blocks])
    return WeightedPoints(latent, energies, log_mass, _REPLICATES, "importance")


def refitted(latent: FloatArray, weights: FloatArray) -> GaussianProposal:
    """A proposal for weighted points. The largest weights are clipped, as they are the noisiest."""
    cap = np.sort(weights)[-fewest_to_refit(latent.shape[1])]
    kept = weights > _LEAST_WEIGHT * cap
    clipped = np.minimum(weights[kept], cap or 1.0)
    clipped /= clipped.sum()
    return fit_proposal(latent[kept], clipped, effective_size(clipped))


def fewest_to_refit(dimension: int) -> int:
    """Fewer effective points than this show no covariance."""
    return 2 * dimension + 8


def efficiency(sample: WeightedPoints) -> float:
    return effective_size(sample.weights) / len(sample.weights)


def trustworthy(sample: WeightedPoints) -> bool:
    """Whether the weights are even enough, and their tail light enough, for an honest error."""
    needed = min(_LEAST_SHARE * len(sample.weights), _ENOUGH_EFFECTIVE)
    return effective_size(sample.weights) > needed and tail_index(sample.weights) < _MOST_TAIL_INDEX


def tail_index(weights: FloatArray) -> float:
    """Hill's estimate of the Pareto index of the largest weights."""
    largest = np.sort(weights)[-int(math.sqrt(len(weights))) :]
    return float(np.log(largest[1:] / largest[0]).mean()) if largest[0] > 0 else math.inf


@lru_cache(maxsize=8)
def _sobol(count: int, dimension: int) -> np.ndarray:
    from scipy.stats import qmc

    points = qmc.Sobol(dimension, bits=_BITS, rng=0).random(count)
    return (points * (1 << _BITS)).astype(np.int64)
