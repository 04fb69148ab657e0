"""Weighted points for a prior times ``exp(-energy)``, from the normal that fits its peak.

Most such densities are nearly that normal, and a few hundred evenly spread points integrate them.
Where the weights are uneven the proposal is refitted, and the sample grows.

`inference.sampling` must first find out whether a user's posterior has several modes, or funnels
in many coordinates. A family here has one mode in at most three, and twenty are fitted at a time.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.peak import PosteriorPeak
from mmlfit.inference.sampling.points import (
    WeightedPoints,
    effective_size,
    moments,
    next_rise,
    normalised,
)

Measure = Callable[[FloatArray], tuple[FloatArray, FloatArray]]
"""From rows of coordinates to their log prior density and their energy."""

REPLICATES = 8
"""Independent parts of a sample, whose scatter gives its error."""

# The logistic's scale for a unit deviation. Its tails then outweigh all that are near normal.
_LOGISTIC_SCALE = 0.62
# The first sample has so many points for each pair of coordinates, or this over the tolerance.
_POINTS_EACH, _POINTS_BY_TOLERANCE = 14, 4
_FEWEST_POINTS = 64
# A sample is trusted if its weights are worth this share of its points, or as many independent
# draws as the tolerance needs, and at least so many.
_EVEN, _ENOUGH = 0.4, 40
# A sample grows by at most this factor at a time, and to so many points.
_MOST_GROWTH, _MOST_POINTS = 8, 1 << 17
# The moments of an uneven sample show too little of the density, so its proposal is widened.
_WIDENING, _SEEKING_WIDENING = 1.6, 1.2
# With under this share at the end, a sample has failed to find the density's shape.
_FAILED = 0.03
# Uneven weights are the sign of a funnel, whose far end a sample misses with no sign in its
# scatter. Against fine grids that is up to so many nats.
_HIDDEN = 0.08
# A refitted proposal keeps the old one at the weight of so many points for each coordinate.
_OLD_POINTS_EACH = 3
# A first sample with under this share has a proposal quite unlike the density, as at a cusp.
# That is sought afresh, in up to so many rounds of so many points, which keep this share of worth.
_LOST, _MOST_ROUNDS, _ROUND_POINTS, _KEPT = 0.15, 30, 256, 0.2
# So is that of a later sample that has failed, up to so many times in all.
_MOST_SEARCHES = 2
# So many generators of a lattice are compared.
_GENERATORS = 24


class Effort(NamedTuple):
    """The error wanted, the time allowed as a multiple of the usual, and the fewest points."""

    tolerance: float
    patience: float
    rng: np.random.Generator
    fewest: int = 0


class Integral(NamedTuple):
    """Weighted coordinates, and a normal near their ``peak``.

    ``error`` is that of their total mass, beyond their own scatter.
    """

    points: WeightedPoints
    peak: PosteriorPeak
    error: float
    widening: float = 1.0
    """That which its proposal needed, if the density was far from normal."""

    @property
    def whole_error(self) -> float:
        return math.hypot(self.error, self.points.log_z_error)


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

    def refitted(self, sample: WeightedPoints, widening: float, power: float = 1.0) -> Self:
        """To the sample's moments, as far as this power of its weights can show them."""
        weights = normalised(power * (sample.log_mass - sample.energy))
        mean, covariance = moments(self.standard(sample.latent), weights)
        worth = effective_size(weights)
        trust = worth / (worth + _OLD_POINTS_EACH * len(mean))
        covariance = trust * covariance + (1 - trust) * np.eye(len(mean))
        return type(self)(
            self.centre + self.factor @ (mean * trust**0.5),
            self.factor @ np.linalg.cholesky(covariance) * widening,
        )

    def standard(self, coordinates: FloatArray) -> FloatArray:
        return (coordinates - self.centre) @ np.linalg.inv(self.factor).T


def weigh(
    measure: Measure, proposal: Proposal, size: int, rng: np.random.Generator
) -> WeightedPoints:
    coordinates, log_proposal = proposal.draw(size, rng)
    log_prior, energy = measure(coordinates)
    log_mass = log_prior - log_proposal - math.log(size)
    return WeightedPoints(coordinates, energy, log_mass, REPLICATES, "importance")


def _sought(measure: Measure, proposal: Proposal, rng: np.random.Generator) -> Proposal:
    """From a wide proposal towards the density, each time as far as the weights stay even."""
    for _ in range(_MOST_ROUNDS):
        sample = weigh(measure, proposal, _ROUND_POINTS, rng)
        if not sample.weights.any():
            break
        power = next_rise(sample.energy - sample.log_mass, 1, _KEPT * _ROUND_POINTS)
        proposal = proposal.refitted(sample, _SEEKING_WIDENING, power)
        if power == 1:
            break
    return proposal


def importance_sample(
    measure: Measure, peak: PosteriorPeak, guess: FloatArray, effort: Effort, cheap: int
) -> Integral:
    """So many points are ``cheap``. At the usual patience, a sample grows no larger.

    ``guess`` holds each coordinate's deviation, as it was guessed before the peak was found.
    """
    (tolerance, patience, rng, fewest), dimension = effort, len(peak.centre)
    proposal = Proposal(peak.centre, peak.factor)
    size = _power_of_two(
        max(_POINTS_EACH * dimension**2, _POINTS_BY_TOLERANCE / tolerance, _FEWEST_POINTS, fewest)
    )
    widening, lowest, most = 1.0, math.inf, min(cheap * patience, _MOST_POINTS)
    sample = weigh(measure, proposal, size, rng)
    searches, least = 0, _LOST
    while True:
        worth, lowest = effective_size(sample.weights), min(lowest, sample.log_z)
        if worth < least * size and searches < _MOST_SEARCHES:
            wide: Any = np.linalg.cholesky(proposal.factor @ proposal.factor.T + np.diag(guess**2))
            proposal = _sought(measure, Proposal(proposal.centre, wide), rng)
            sample = weigh(measure, proposal, size, rng)
            searches, least, lowest = searches + 1, 0.0, math.inf
            continue
        least = _FAILED
        error = sample.log_z_error
        even = worth >= min(_EVEN * size, max(_ENOUGH, tolerance**-2))
        if (even and error <= tolerance) or size >= most or not worth:
            break
        proposal = proposal.refitted(sample, 1 if even else _WIDENING)
        widening = widening if even else _WIDENING
        growth = min(max((error / tolerance) ** 1.5, 1), _MOST_GROWTH)
        size = _power_of_two(min(size * (growth if even and growth > 1 else 2), most))
        sample = weigh(measure, proposal, size, rng)
    hidden = _HIDDEN * (1 - worth / size) ** 2 / max(patience, 1)
    # A sample whose weights never became even may miss as much as it has gained so far.
    gained = sample.log_z - lowest if worth < _FAILED * size and not even else 0.0
    return Integral(sample, PosteriorPeak(*proposal, peak.height), hidden + gained, widening)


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
