"""A few smooth coordinates need no chains: weights alone lead a proposal from the prior."""

import math
from functools import cache

import numpy as np
from scipy.special import ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.sampling.importance import (
    ImportanceSampler,
    efficiency,
    sobol_uniforms,
    trustworthy,
)
from mmlfit.inference.sampling.points import (
    WeightedPoints,
    effective_size,
    moments,
    next_rise,
    normalised,
)
from mmlfit.inference.sampling.proposal import GaussianProposal, blended, from_parts
from mmlfit.inference.sampling.sampler import EnergySampler

# In more, a narrow mode slips between the points: so it did for 2 of 26 real ARMA fits.
_MOST_DIMENSIONS = 3
# The points of a round on the way, and the rounds allowed; the same for samples that may be kept.
_ROUND_POINTS, _MOST_ROUNDS, _POINTS, _MOST_REFITS = 512, 10, 1024, 3
# Each round goes as far as leaves so many effective points for each coordinate.
_DRAWS_EACH = 12
# A proposal has a Gaussian for so many effective points a coordinate, up to the second number.
_DRAWS_A_PART, _MOST_PARTS = 8, 4
# A point with less of the mean weight shapes nothing.
_LEAST_SHARE = 0.01
# A sample is kept once this share of it is effective.
_GOOD = 0.3


class BriefSampler(EnergySampler):
    """Where its rounds do not end in even weights, the usual routes take over."""

    def sample(
        self,
        unimodal: bool,
        guess: GaussianProposal | None = None,
        starts: FloatArray | None = None,
    ) -> WeightedPoints:
        if self.dimension > _MOST_DIMENSIONS:
            return super().sample(unimodal, guess, starts)
        proposal = guess or self._approach()
        for _ in range(_MOST_REFITS):
            if proposal is None:
                break
            draw = ImportanceSampler(self.energy, proposal, self.rng).draw
            if efficiency(sample := draw(_POINTS)) > _GOOD:
                sample = self.refined(sample, draw, _POINTS, self.points)
                if trustworthy(sample):
                    return sample
            proposal = sliced(sample)[0] if sample.log_z > -math.inf else None
        return super().sample(unimodal, guess, starts)

    def _approach(self) -> GaussianProposal | None:
        """Each round goes as far from the prior as its points can show."""
        uniforms, noise = _even_noise(self.dimension)
        latent, log_mass = noise, np.zeros(len(noise))
        for _ in range(_MOST_ROUNDS):
            sample = WeightedPoints(latent, self.energy(latent), log_mass, 1, "importance")
            if not np.isfinite(sample.energy).any():
                break
            proposal, arrived = sliced(sample)
            if arrived:
                return proposal
            latent = proposal.place(proposal.choose(uniforms), noise)
            log_mass = proposal.log_masses(latent)
        return None


@cache
def _even_noise(dimension: int) -> tuple[FloatArray, FloatArray]:
    """Rounds on the way state no error, so one set of points serves them all."""
    uniforms = sobol_uniforms(_ROUND_POINTS, dimension + 1)
    return uniforms[:, 0], ndtri(uniforms[:, 1:])


def sliced(sample: WeightedPoints) -> tuple[GaussianProposal, bool]:
    """Gaussians in a row along the longest axis; and whether the points showed the target."""
    size, excess = sample.latent.shape[1], sample.energy - sample.log_mass
    rise = next_rise(excess, 1.0, _DRAWS_EACH * size)
    weights = normalised(-rise * excess)
    heavy = weights > _LEAST_SHARE / len(weights)
    latent, weights = sample.latent[heavy], weights[heavy]
    effective = effective_size(weights)
    if rise < 1:
        return from_parts(latent, weights[None], effective).guarded(), False
    count = int(min(max(effective / (_DRAWS_A_PART * size), 1), _MOST_PARTS))
    order = np.argsort(latent @ np.linalg.eigh(moments(latent, weights)[1])[1][:, -1])
    latent, weights = latent[order], weights[order]
    slices = ((np.cumsum(weights) - weights / 2) * count).astype(np.int64)
    parts = weights * (slices == np.unique(slices)[:, None])
    mixture = blended(from_parts(latent, parts, effective), latent, weights, effective)
    return mixture.guarded(), True
