"""Quasi-random importance sampling, and the checks that say whether to believe it."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective
from mmlfit.core.progress import track
from mmlfit.inference.sampling.multipliers import Multiplier
from mmlfit.inference.sampling.points import (
    WeightedPoints,
    effective_size,
    log_prior,
    next_rise,
    normalised,
    resample,
)
from mmlfit.inference.sampling.proposal import BLOCK, GaussianProposal, fit_proposal

# Enough replicates for their spread to give an error, and the bits of SciPy's Sobol points.
_REPLICATES, _BITS = 16, 30
# An honest error needs this share of the points to be effective, or else so many of them, and a
# tail index not far past 0.5, where the variance becomes infinite.
_LEAST_SHARE, _ENOUGH_EFFECTIVE, _MOST_TAIL_INDEX = 1 / 16, 800, 0.6
# A point this far below the heaviest has no part in shaping a proposal.
_LEAST_WEIGHT = 1e-4
# The effective points for each coordinate that a proposal is fitted to.
_DRAWS_EACH = 40


class ImportanceSampler:
    """Independently shifted copies of one Sobol set. A larger sample extends the last."""

    def __init__(
        self, energy: Objective, proposal: GaussianProposal, rng: np.random.Generator
    ) -> None:
        self.energy, self.proposal, dimension = energy, proposal, proposal.means.shape[1]
        self.shifts = rng.integers(1 << _BITS, size=(_REPLICATES, 1, dimension + 1))
        self.energies = np.empty((_REPLICATES, 0))

    def draw(self, size: int) -> WeightedPoints:
        """So many points, a power of 2."""
        proposal, base = self.proposal, _sobol(size // _REPLICATES, self.shifts.shape[2])
        uniforms = ((base ^ self.shifts).reshape(size, -1) + 0.5) / (1 << _BITS)
        latent = proposal.place(proposal.choose(uniforms[:, 0]), ndtri(uniforms[:, 1:]))
        log_mass = log_prior(latent) - proposal.log_density(latent) - math.log(size)
        new = latent.reshape(_REPLICATES, len(base), -1)[:, self.energies.shape[1] :]
        new = new.reshape(-1, latent.shape[1])
        blocks = track(range(0, len(new), BLOCK), "Sampling")
        energies = np.concatenate([self.energy(new[i : i + BLOCK]) for i in blocks])
        self.energies = np.hstack([self.energies, energies.reshape(_REPLICATES, -1)])
        energies = self.energies.ravel()
        return WeightedPoints(latent, energies, log_mass, _REPLICATES, "importance", proposal)


def refitted(sample: WeightedPoints, multipliers: tuple[Multiplier, ...]) -> GaussianProposal:
    """A proposal for the sample's target, or as far towards it as its points can show."""
    weights, dimension = _clipped(sample.weights), sample.latent.shape[1]
    kept = weights > 0
    logs, wanted = np.log(weights[kept]), min(_DRAWS_EACH * dimension, len(weights) / 8)
    weights = normalised(next_rise(-logs, 1.0, wanted) * logs)
    heavy = weights > _LEAST_WEIGHT * weights.max()
    return fit_proposal(
        sample.latent[kept][heavy], weights[heavy], effective_size(weights), multipliers
    )


def evened(sample: WeightedPoints, size: int, rng: np.random.Generator) -> FloatArray:
    """So many of the points, of equal weight, to shape a proposal."""
    return sample.latent[resample(_clipped(sample.weights), max(size, 1), rng)[:size]]


def closeness(sample: WeightedPoints) -> float:
    """As `efficiency`, but steadier, since no single weight can sway it."""
    return effective_size(_clipped(sample.weights)) / len(sample.weights)


def _clipped(weights: FloatArray) -> FloatArray:
    """The largest weights are the noisiest, so they are cut down to the least of them."""
    count = int(math.sqrt(len(weights)) / 2)
    clipped = np.minimum(weights, np.partition(weights, -count)[-count] or 1.0)
    return clipped / (clipped.sum() or 1.0)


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
