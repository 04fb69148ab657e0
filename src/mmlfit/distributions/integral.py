"""Weighted points for a prior times ``exp(-energy)``, from the normal that fits its peak.

Most such densities are nearly that normal, and a few hundred evenly spread points integrate them.
Where the weights are uneven the proposal is refitted, and if that fails, chains take over.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.peak import PosteriorPeak
from mmlfit.inference.sampling.points import WeightedPoints, effective_size, moments

Target = Callable[[FloatArray], tuple[FloatArray, FloatArray]]
"""From rows of coordinates to their log prior density and their energy."""

REPLICATES = 8
"""Independent parts of a sample, whose scatter gives its error."""

# The logistic's scale for a unit deviation. Its tails then outweigh all that are near normal.
_LOGISTIC_SCALE = 0.62
# The first sample has so many points for each pair of coordinates, or this over the tolerance.
_POINTS_EACH, _POINTS_BY_TOLERANCE = 14, 4
_FEWEST_POINTS = 64
# A sample is trusted if its weights are worth this share of its points, or this many times the
# independent draws that the tolerance needs.
_EVEN, _ENOUGH = 0.4, 4
# With under this share for each proposal tried, another would not mend it, unless it has so few
# coordinates that a handful of points show their spread.
_HOPELESS, _EASILY_FITTED = 0.03, 3
# Proposals that are tried before chains, and the growth of a sample at one time and in all.
_MOST_FITS, _MOST_GROWTH, _MOST_POINTS = 4, 8, 1 << 17
# A refitted proposal keeps the old one at the weight of so many points for each coordinate.
_OLD_POINTS_EACH = 3
# So many generators of a lattice are compared.
_GENERATORS = 24


class Proposal(NamedTuple):
    """``centre + factor @ z``, where z has independent logistic coordinates."""

    centre: FloatArray
    factor: FloatArray

    def draw(self, size: int, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Replicates of a lattice, each shifted at random; and the log-density at each point."""
        dimension = len(self.centre)
        shifted = _lattice(dimension, size // REPLICATES) + rng.random((REPLICATES, 1, dimension))
        below = (shifted - (shifted >= 1)).reshape(size, dimension)
        lower, upper = np.log(below), np.log(1 - below)
        factor = _LOGISTIC_SCALE * self.factor
        log_density = (lower + upper).sum(axis=1) - np.linalg.slogdet(factor)[1]
        return self.centre + (lower - upper) @ factor.T, log_density

    def refitted(self, sample: WeightedPoints) -> Self:
        """To the sample's moments, as far as its weights can show them."""
        mean, covariance = moments(self.standard(sample.latent), sample.weights)
        worth = effective_size(sample.weights)
        trust = worth / (worth + _OLD_POINTS_EACH * len(mean))
        covariance = trust * covariance + (1 - trust) * np.eye(len(mean))
        return type(self)(
            self.centre + self.factor @ (mean * trust**0.5),
            self.factor @ np.linalg.cholesky(covariance),
        )

    def standard(self, coordinates: FloatArray) -> FloatArray:
        return (coordinates - self.centre) @ np.linalg.inv(self.factor).T


def weigh(
    target: Target, proposal: Proposal, size: int, rng: np.random.Generator
) -> WeightedPoints:
    coordinates, log_proposal = proposal.draw(size, rng)
    log_prior, energy = target(coordinates)
    log_mass = log_prior - log_proposal - math.log(size)
    return WeightedPoints(coordinates, energy, log_mass, REPLICATES, "importance")


def importance_sample(
    target: Target, peak: PosteriorPeak, tolerance: float, fewest: int, rng: np.random.Generator
) -> tuple[WeightedPoints, Proposal, bool]:
    """The best sample that was drawn, its proposal, and whether its error can be trusted."""
    proposal, dimension = Proposal(peak.centre, peak.factor), len(peak.centre)
    size = _power_of_two(
        max(_POINTS_EACH * dimension**2, _POINTS_BY_TOLERANCE / tolerance, _FEWEST_POINTS, fewest)
    )
    for fits in range(1, _MOST_FITS + 1):
        sample = weigh(target, proposal, size, rng)
        worth = effective_size(sample.weights)
        few = worth < min(_HOPELESS * fits * size, _ENOUGH / tolerance**2)
        if not worth or (few and dimension > _EASILY_FITTED):
            break
        even = worth >= min(_EVEN * size, _ENOUGH / tolerance**2)
        if even and sample.log_z_error <= tolerance:
            return sample, proposal, True
        if fits < _MOST_FITS:
            proposal = proposal.refitted(sample)
            growth = np.clip((sample.log_z_error / tolerance) ** 1.5, 1, _MOST_GROWTH)
            size = min(_power_of_two(size * (growth if even else 2)), _MOST_POINTS)
        elif even:
            while sample.log_z_error > tolerance and size < _MOST_POINTS:
                sample = weigh(target, proposal, size := 2 * size, rng)
            return sample, proposal, True
    return sample, proposal, False


def _power_of_two(size: float) -> int:
    return 1 << math.ceil(math.log2(size))


@cache
def _lattice(dimension: int, size: int) -> FloatArray:
    """Korobov's points, for the generator whose worst error is least on smooth periodic functions.

    The weights vanish at the sides of the cube, so they are periodic.
    """
    generators = np.unique(np.random.default_rng(0).integers(size // 2, size=_GENERATORS) | 1)
    steps = np.array([[pow(int(g), axis, size) for axis in range(dimension)] for g in generators])
    shares = np.arange(size) / size
    errors = np.log1p(2 * math.pi**2 * (shares**2 - shares + 1 / 6) / (dimension + 1))
    lattices = (np.outer(np.arange(size), own) & (size - 1) for own in steps)
    return min(lattices, key=lambda cells: np.exp(errors[cells].sum(axis=1)).sum()) / size
