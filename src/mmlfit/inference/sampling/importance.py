"""Quasi-random importance sampling, and the checks that say whether to believe it."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective
from mmlfit.core.progress import track
from mmlfit.inference.sampling.proposal import Gaussians, fit_proposal
from mmlfit.inference.sampling.sample import Sample, effective_size, log_prior

REPLICATES = 16
_BITS, _BLOCK = 30, 4096


def importance_sample(
    energy: Objective, proposal: Gaussians, size: int, rng: np.random.Generator
) -> Sample:
    """Draw ``size`` points, a power of 2, as independently shifted copies of one Sobol set."""
    base = _sobol(size // REPLICATES, proposal.means.shape[1] + 1)
    shifts = rng.integers(1 << _BITS, size=(REPLICATES, 1, base.shape[1]))
    uniforms = ((base ^ shifts).reshape(size, -1) + 0.5) / (1 << _BITS)
    latent = proposal.place(proposal.choose(uniforms[:, 0]), ndtri(uniforms[:, 1:]))
    log_mass = log_prior(latent) - proposal.log_density(latent) - math.log(size)
    blocks = track(range(0, size, _BLOCK), "Sampling")
    energies = np.concatenate([energy(latent[i : i + _BLOCK]) for i in blocks])
    return Sample(latent, energies, log_mass, REPLICATES, "importance")


def refitted(latent: FloatArray, weights: FloatArray) -> Gaussians:
    """A proposal for weighted points. The largest weights are clipped, as they are the noisiest."""
    cap = np.sort(weights)[-(2 * latent.shape[1] + 8)]
    kept = weights > 1e-4 * cap
    clipped = np.minimum(weights[kept], cap or 1.0)
    clipped /= clipped.sum()
    return fit_proposal(latent[kept], clipped, effective_size(clipped), rounds=4)


def efficiency(sample: Sample) -> float:
    return effective_size(sample.weights) / len(sample.weights)


def trustworthy(sample: Sample) -> bool:
    """Whether the weights are even enough, and their tail light enough, for an honest error."""
    return (
        effective_size(sample.weights) > min(len(sample.weights) / 16, 800)
        and tail_index(sample.weights) < 0.6
    )


def tail_index(weights: FloatArray) -> float:
    """Hill's estimate of the Pareto index of the largest weights. Past 0.5 variance is infinite."""
    largest = np.sort(weights)[-int(math.sqrt(len(weights))) :]
    return float(np.log(largest[1:] / largest[0]).mean()) if largest[0] > 0 else math.inf


@lru_cache(maxsize=8)
def _sobol(count: int, dimension: int) -> np.ndarray:
    from scipy.stats import qmc

    points = qmc.Sobol(dimension, bits=_BITS, rng=0).random(count)
    return (points * (1 << _BITS)).astype(np.int64)
