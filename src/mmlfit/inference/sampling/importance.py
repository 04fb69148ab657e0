"""Quasi-random importance sampling, and the checks that say whether to believe it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective
from mmlfit.core.extremes import TINY
from mmlfit.core.progress import track
from mmlfit.inference.sampling.points import (
    WeightedPoints,
    effective_size,
    next_rise,
    normalised,
    resample,
)
from mmlfit.inference.sampling.proposal import BLOCK, GaussianProposal, Symmetries, fit_proposal

# Enough replicates for their spread to give an error, and the bits of SciPy's Sobol points.
_REPLICATES, _BITS = 16, 30
# An honest error needs this share of the points to be effective, or else so many of them, and a
# tail index not far past 0.5, where the variance becomes infinite.
_LEAST_SHARE, _ENOUGH_EFFECTIVE, _MOST_TAIL_INDEX = 1 / 16, 800, 0.6
# Below this index even the weights' third moment is finite.
_LIGHT_TAIL_INDEX = 1 / 3
# A point this far below the heaviest has no part in shaping a proposal.
_LEAST_WEIGHT = 1e-4
# The effective points for each coordinate that a proposal is fitted to.
_DRAWS_EACH = 40
# A sample is taken to measure the mass up to the least of so many largest weights.
_CAPPED = 10


class ImportanceSampler:
    """Independently shifted copies of one Sobol set. A larger sample extends the last."""

    def __init__(
        self,
        energy: Objective,
        proposal: GaussianProposal,
        rng: np.random.Generator,
        witnesses: "Witnesses | None" = None,
    ) -> None:
        self.energy, self.proposal, dimension = energy, proposal, proposal.means.shape[1]
        self.shifts = rng.integers(1 << _BITS, size=(_REPLICATES, dimension + 1))
        self.parts: list[tuple[FloatArray, ...]] = []
        self.drawn, self.witnesses = 0, witnesses

    def draw(self, size: int) -> WeightedPoints:
        """So many points, a power of 2."""
        proposal, columns = self.proposal, self.shifts.shape[1]
        base, self.drawn = _sobol(size // _REPLICATES, columns)[self.drawn :], size // _REPLICATES
        uniforms = ((base[:, None] ^ self.shifts).reshape(-1, columns) + 0.5) / (1 << _BITS)
        for first in track(range(0, len(uniforms), BLOCK), "Sampling"):
            block = uniforms[first : first + BLOCK]
            latent = proposal.place(proposal.choose(block[:, 0]), ndtri(block[:, 1:]))
            self.parts.append((latent, self.energy(latent), proposal.log_masses(latent)))
        order = np.arange(size).reshape(-1, _REPLICATES).T.ravel()
        latent, energies, log_mass = (
            np.concatenate(p)[order] for p in zip(*self.parts, strict=True)
        )
        log_mass -= math.log(size)
        sample = WeightedPoints(latent, energies, log_mass, _REPLICATES, "importance", proposal)
        return _with_tail(sample, self.witnesses.unseen(sample) if self.witnesses else 0.0)


def _with_tail(sample: WeightedPoints, unseen: float) -> WeightedPoints:
    """In a Pareto tail of weights one draw is expected past the largest. Its excess is unseen."""
    index = min(tail_index(sample.weights), _MOST_TAIL_INDEX)
    return sample.lacking(unseen + float(sample.weights.max()) * index / (1 - index))


def pooled(samples: Sequence[WeightedPoints]) -> WeightedPoints:
    """The mean of the largest of these samples, which lacks the mean of what they lack."""
    samples = [one for one in samples if len(one.energy) == len(samples[-1].energy)]
    columns = zip(*((one.latent, one.energy, one.log_mass) for one in samples), strict=True)
    latent, energy, log_mass = (np.stack(c, axis=1).reshape(-1, *c[0].shape[1:]) for c in columns)
    log_mass -= math.log(len(samples))
    together = replace(
        samples[-1],
        latent=latent,
        energy=energy,
        log_mass=log_mass,
        rounds=len(samples),
        unseen=0.0,
    )
    return _with_tail(together, sum(one.unseen for one in samples) / len(samples))


class Witnesses:
    """Chains from the target. Weights cannot show where a proposal never draws, but chains can."""

    def __init__(self, latent: FloatArray, energy: FloatArray, proposal: GaussianProposal) -> None:
        self.latent = proposal.matched(latent)
        self.log_weights = proposal.log_masses(self.latent) - energy

    def beyond(self, sample: WeightedPoints) -> tuple[FloatArray, float]:
        """Each chain's share of the mass above a cap on the weights, and the sample's total."""
        cap = np.partition(sample.weights, -_CAPPED)[-_CAPPED]
        log_cap = math.log(len(sample.weights) * cap + TINY) + sample.log_z
        shares = -np.expm1(np.minimum(log_cap - self.log_weights, 0)) / len(self.latent)
        return shares, np.maximum(sample.weights - cap, 0).sum()

    def unseen(self, sample: WeightedPoints) -> float:
        shares, own = self.beyond(sample)
        return max(shares.sum() - own, 0.0)


def refitted(
    sample: WeightedPoints, energy: Objective, symmetries: Symmetries, witnesses: Witnesses | None
) -> GaussianProposal:
    """A proposal for the sample's target, or as far towards it as its points can show."""
    weights, dimension = _clipped(sample.weights), sample.latent.shape[1]
    kept = weights > 0
    logs, wanted = np.log(weights[kept]), min(_DRAWS_EACH * dimension, len(weights) / 8)
    weights = normalised(next_rise(-logs, 1.0, wanted) * logs)
    heavy = weights > _LEAST_WEIGHT * weights.max()
    latent, weights = sample.latent[kept][heavy], weights[heavy]
    if witnesses is not None:
        shares = witnesses.beyond(sample)[0]
        latent = np.vstack([latent, witnesses.latent[shares > 0]])
        weights = np.append(weights, shares[shares > 0])
    weights = weights / weights.sum()
    return fit_proposal(latent, weights, effective_size(weights), energy, symmetries)


def doubted(sample: WeightedPoints, other: WeightedPoints) -> WeightedPoints:
    """Add to an error the mass that other points show beyond it, even without their heaviest.

    Any sampler can miss mass, but none invents it.
    """
    least = other.log_z + math.log(max(1 - other.weights.max(), TINY))
    return sample.lacking(max(least - sample.log_z, 0.0))


def evened(sample: WeightedPoints, size: int, rng: np.random.Generator) -> FloatArray:
    """So many of the points, of equal weight, to shape a proposal."""
    return sample.latent[resample(_clipped(sample.weights), max(size, 1), rng)[:size]]


def usual_log_z(sample: WeightedPoints) -> float:
    """The mass where the proposal often draws, without what a guard met by chance."""
    cap = np.partition(sample.weights, -_CAPPED)[-_CAPPED]
    return sample.log_z + math.log(np.minimum(sample.weights, cap).sum() + TINY)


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


def bounded(sample: WeightedPoints) -> bool:
    """Whether the weights' tail is so light that a refit could show nothing new."""
    return tail_index(sample.weights) < _LIGHT_TAIL_INDEX


def tail_index(weights: FloatArray) -> float:
    """Hill's estimate of the Pareto index of the largest weights."""
    count = int(math.sqrt(len(weights)))
    largest = np.partition(weights, -count)[-count:]
    return float(np.log(largest[1:]).mean() - np.log(largest[0])) if largest[0] > 0 else math.inf


def sobol_uniforms(count: int, dimension: int) -> FloatArray:
    return (_sobol(count, dimension) + 0.5) / (1 << _BITS)


@lru_cache(maxsize=8)
def _sobol(count: int, dimension: int) -> np.ndarray:
    from scipy.stats import qmc

    points = qmc.Sobol(dimension, bits=_BITS, rng=0).random(count)
    return (points * (1 << _BITS)).astype(np.int64)
