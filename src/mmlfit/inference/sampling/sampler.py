"""Choose a route to weighted points: quadrature, importance sampling, or else tempering."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective, curvature, minimise
from mmlfit.core.quadrature import live_range, normal_cells
from mmlfit.inference.sampling import importance, tempering
from mmlfit.inference.sampling.importance import efficiency, refitted, trustworthy
from mmlfit.inference.sampling.points import WeightedPoints, log_prior
from mmlfit.inference.sampling.proposal import GaussianProposal, fit_proposal
from mmlfit.inference.sampling.shears import bent
from mmlfit.inference.sampling.tempering import POPULATIONS, Exploration, NoSupportError

POINTS = 4096
"""The usual size of a first sample. With fewer, the default tolerances widen to match."""

DEFAULT_TOLERANCE = {"quadrature": 1e-4, "importance": 0.02, "tempering": 0.15}
"""The standard error at which each route stops, in nats, unless the user asks for another."""

# Limits on time and memory. Without a user's tolerance a sample grows by at most the last factor.
_MOST_DIMENSIONS, _MOST_NUMBERS, _DEFAULT_GROWTH = 200, 1 << 24, 4
# A larger sample is asked for with this margin, and grows by at most this factor at once. A user's
# tolerance keeps room for the error of a simulated divergence.
_MARGIN, _MOST_GROWTH, _TOLERANCE_SHARE = 1.3, 16, 0.8
# Shifted grids whose spread gives the error of quadrature.
_GRIDS = 8
# An exploring population, in all and for each coordinate; likewise its stages before it gives up.
_MOST_CHAINS, _CHAINS_PER_COORDINATE, _MOST_STAGES, _STAGES_PER_COORDINATE = 4096, 80, 80, 4
# A mode is sought from the best of so many draws, in steps of so many prior deviations, to a
# tolerance in nats that suffices for a proposal.
_STARTING_DRAWS, _FIRST_STEP, _MODE_TOLERANCE = 128, 0.1, 1e-2
# A proposal is refitted, at most so often, until its efficiency is good or gains under this factor.
_MOST_REFITS, _GOOD, _LEAST_GAIN = 5, 0.35, 1.3
# Below this efficiency a shape needs many components, and so many points to place them.
_POOR = 0.1
# Each coordinate's tail gets a guard in these dimensions. In more, the guards would cost too much.
_GUARDED_DIMENSIONS = range(3, 33)
# Components so many deviations apart are separate modes. From so many on, one may have been missed,
# which shows if this share of new chains would each take this share of the sample's weight.
_APART, _MANY_MODES, _STRAY_SHARE, _STRAY_WEIGHT = 5, 3, 0.02, 1 / 16


@dataclass(frozen=True)
class EnergySampler:
    """Samples the prior times ``exp(-energy)``, in so many dimensions, to a standard error.

    Unless ``may_temper``, an importance sample that fails its checks is kept, with its large error.
    """

    energy: Objective
    dimension: int
    rng: np.random.Generator
    tolerance: float | None = None
    points: int = POINTS
    may_temper: bool = True

    def sample(
        self,
        unimodal: bool,
        guess: GaussianProposal | None = None,
        starts: FloatArray | None = None,
    ) -> WeightedPoints:
        """Take the cheapest route that passes its checks.

        A guess is a proposal to try first; starts are points from which to look for a single mode.
        """
        if self.dimension > _MOST_DIMENSIONS:
            raise ValueError(
                f"the model has {self.dimension} free parameters and no closed form; the samplers "
                f"take at most {_MOST_DIMENSIONS}"
            )
        if self.dimension == 0:
            only = np.empty((1, 0))
            return WeightedPoints(only, self.energy(only), np.zeros(1), 1, "exact")
        if unimodal and self.dimension == 1:
            return self.by_quadrature()
        if guess is None and unimodal:
            draws = self.rng.standard_normal((_STARTING_DRAWS, self.dimension))
            guess = self.around_mode(draws if starts is None else starts)
        if guess is not None and (sample := self.by_importance(guess)):
            return sample
        guide = self.explore()
        if guide.stages[-1].power < 1:
            return self.far_from_prior(guide)
        size = len(guide.latent)
        proposal = fit_proposal(guide.latent, np.full(size, 1 / size), size / 2)
        if sample := self.by_importance(proposal, checked=True):
            return sample
        # Many populations may show a shape that one did not, which importance sampling can use.
        tempered = self.by_tempering(guide)
        return self.by_importance(refitted(tempered.latent, tempered.weights), True) or tempered

    def explore(self) -> Exploration:
        size = int(np.clip(_CHAINS_PER_COORDINATE * self.dimension, self.points // 8, _MOST_CHAINS))
        stages = _MOST_STAGES + _STAGES_PER_COORDINATE * self.dimension
        return tempering.explore(self.energy, self.dimension, size, self.rng, stages)

    def by_quadrature(self) -> WeightedPoints:
        low, high = live_range(lambda nodes: -self.energy(nodes[:, None]))

        def draw(size: int) -> WeightedPoints:
            each = size // _GRIDS
            places = (np.arange(each) + self.rng.random((_GRIDS, 1))).ravel() / each
            nodes, log_mass = normal_cells(low, high, places)
            latent = nodes[:, None]
            return WeightedPoints(latent, self.energy(latent), log_mass, _GRIDS, "quadrature")

        sample = draw(2 * self.points)
        if sample.log_z == -np.inf:
            raise NoSupportError("no point on a grid over the prior")
        return self.refined(sample, draw, 2 * self.points)

    def by_importance(
        self, proposal: GaussianProposal, checked: bool = False
    ) -> WeightedPoints | None:
        """Adapt the proposal while that helps. Return None if it cannot be trusted."""

        def draw(size: int) -> WeightedPoints:
            return importance.importance_sample(self.energy, proposal, size, self.rng)

        # A larger sample is still cheaper than tempering, where that would come next.
        most = (2 if self.may_temper else 1) * _DEFAULT_GROWTH * self.points
        # The first grows as the square root of the dimension, to the nearest power of 2.
        size = self.points << int(math.log2(max(self.dimension / 4, 1)) / 2 + 0.5)
        sample = draw(size)
        for attempt in range(_MOST_REFITS):
            before = efficiency(sample)
            if before > _GOOD and trustworthy(sample):
                break
            if self.may_temper and before * size < importance.fewest_to_refit(self.dimension):
                return None
            if before < _POOR and size < most:
                size *= 2
            proposal = refitted(sample.latent, sample.weights)
            proposal = proposal.with_tails() if self.dimension in _GUARDED_DIMENSIONS else proposal
            sample = draw(size)
            if efficiency(sample) < _LEAST_GAIN * before and (trustworthy(sample) or attempt > 1):
                break
        if not self.may_temper and not trustworthy(sample):
            return sample
        if not trustworthy(sample) or (checked and self.misses_modes(proposal, sample)):
            return None
        return self.refined(sample, draw, size)

    def misses_modes(self, proposal: GaussianProposal, sample: WeightedPoints) -> bool:
        """Weights cannot show a mode that was never visited, but a second population can."""
        if _separate_modes(proposal) < _MANY_MODES:
            return False
        other = self.explore()
        log_target = log_prior(other.latent) - other.energy - sample.log_z
        log_weights = log_target - proposal.log_density(other.latent)
        stray = log_weights > math.log(_STRAY_WEIGHT * len(sample.energy))
        return bool(stray.mean() > _STRAY_SHARE)

    def by_tempering(self, guide: Exploration) -> WeightedPoints:
        def draw(size: int) -> WeightedPoints:
            return tempering.tempered_sample(self.energy, guide, size // POPULATIONS, self.rng)

        return self.refined(draw(self.points // 2), draw, self.points // 2)

    def far_from_prior(self, guide: Exploration) -> WeightedPoints:
        """Cooling would take too long to arrive, so descend the rest of the way."""
        guess = self.around_mode(guide.latent)
        if guess is None or (sample := self.by_importance(guess)) is None:
            raise ValueError("the data lie too far out in the prior's tail: widen the priors")
        return sample

    def around_mode(self, starts: FloatArray) -> GaussianProposal | None:
        """The Gaussian at the mode below the best of these points, if there is one."""

        def depth(latent: FloatArray) -> FloatArray:
            return self.energy(latent) - log_prior(latent)

        start, steps = starts[np.argmin(depth(starts))], _FIRST_STEP * np.eye(self.dimension)
        mode, _, factor = minimise(depth, start, steps, _MODE_TOLERANCE)
        try:
            root = np.linalg.cholesky(curvature(depth, mode, factor / 2))
            spread = np.linalg.solve(root, factor.T / 2)
        except np.linalg.LinAlgError:
            if self.may_temper:
                return None
            spread = factor.T
        try:
            lower = np.linalg.cholesky(spread.T @ spread).astype(np.float64)
        except np.linalg.LinAlgError:
            return None
        found = np.isfinite(lower).all()
        return GaussianProposal(np.ones(1), mode[None], lower[None]).guarded() if found else None

    def refined(
        self, sample: WeightedPoints, draw: Callable[[int], WeightedPoints], size: int
    ) -> WeightedPoints:
        """Draw larger samples until the error is small enough, or a limit is reached."""
        if self.tolerance:
            aim, most = _TOLERANCE_SHARE * self.tolerance, _MOST_NUMBERS // (self.dimension + 3)
        else:
            aim = DEFAULT_TOLERANCE[sample.route] * math.sqrt(POINTS / self.points)
            most = _DEFAULT_GROWTH * size
        while sample.error > aim and 2 * size <= most:
            wanted = min(_MARGIN * (sample.error / aim) ** 2, _MOST_GROWTH)
            size <<= min(math.ceil(math.log2(wanted)), int(math.log2(most / size)))
            sample = draw(size)
        if self.tolerance and sample.error > self.tolerance:
            message = f"the error is {sample.error:.2g} nats at the limit of {size:,} points"
            warnings.warn(f"tolerance={self.tolerance:g} was not reached: {message}", stacklevel=2)
        return sample


def _separate_modes(proposal: GaussianProposal) -> int:
    """The number of groups of components that do not touch."""
    from scipy.sparse.csgraph import connected_components

    count = proposal.fitted
    if count < _MANY_MODES:
        return count
    terms = proposal.log_terms(bent(proposal.means[:count], proposal.shears))[:count]
    distance = np.sqrt(np.maximum(2 * (proposal.log_heights[:count, None] - terms), 0))
    touching = distance < _APART + math.sqrt(proposal.means.shape[1])
    return int(connected_components(touching, directed=False)[0])
