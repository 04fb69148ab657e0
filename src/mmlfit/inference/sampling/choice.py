"""Choose a route to weighted points: quadrature, importance sampling, or else tempering."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective, curvature, minimise
from mmlfit.core.quadrature import live_range, normal_cells
from mmlfit.inference.sampling.importance import (
    efficiency,
    importance_sample,
    refitted,
    trustworthy,
)
from mmlfit.inference.sampling.proposal import Gaussians, fit_proposal
from mmlfit.inference.sampling.sample import Sample, effective_size, log_prior
from mmlfit.inference.sampling.shears import bent
from mmlfit.inference.sampling.tempering import (
    POPULATIONS,
    Exploration,
    NoSupportError,
    explore,
    tempered_sample,
)

POINTS = 4096
"""The usual size of a first sample. With fewer, the default tolerances widen to match."""

DEFAULT_TOLERANCE = {"quadrature": 1e-4, "importance": 0.02, "tempering": 0.15}
"""The standard error at which each route stops, in nats, unless the user asks for another."""

MOST_DIMENSIONS = 200
_MOST_NUMBERS = 1 << 24


@dataclass(frozen=True)
class Sampler:
    """Samples the prior times ``exp(-energy)``, in so many dimensions, to a standard error.

    Unless ``patient``, an importance sample that fails its checks is kept, with its large error.
    """

    energy: Objective
    dimension: int
    rng: np.random.Generator
    tolerance: float | None = None
    points: int = POINTS
    patient: bool = True

    def sample(
        self, unimodal: bool, guess: Gaussians | None = None, starts: FloatArray | None = None
    ) -> Sample:
        """Take the cheapest route that passes its checks.

        A guess is a proposal to try first; starts are points from which to look for a single mode.
        """
        if self.dimension > MOST_DIMENSIONS:
            raise ValueError(
                f"the model has {self.dimension} free parameters and no closed form; the samplers "
                f"take at most {MOST_DIMENSIONS}"
            )
        if self.dimension == 0:
            return Sample(np.empty((1, 0)), self.energy(np.empty((1, 0))), np.zeros(1), 1, "exact")
        if unimodal and self.dimension == 1:
            return self.by_quadrature()
        if guess is None and unimodal:
            draws = self.rng.standard_normal((128, self.dimension))
            guess = self.around_mode(draws if starts is None else starts)
        if guess is not None and (sample := self.by_importance(guess)):
            return sample
        guide = self.explore()
        if guide.stages[-1].heat < 1:
            return self.far_from_prior(guide)
        size = len(guide.latent)
        proposal = fit_proposal(guide.latent, np.full(size, 1 / size), size / 2, 4)
        if sample := self.by_importance(proposal, checked=True):
            return sample
        # Many populations may show a shape that one did not, which importance sampling can use.
        tempered = self.by_tempering(guide)
        return self.by_importance(refitted(tempered.latent, tempered.weights), True) or tempered

    def explore(self) -> Exploration:
        size = int(np.clip(80 * self.dimension, self.points // 8, 4096))
        return explore(self.energy, self.dimension, size, self.rng, 80 + 4 * self.dimension)

    def by_quadrature(self) -> Sample:
        low, high = live_range(lambda nodes: -self.energy(nodes[:, None]))

        def draw(size: int) -> Sample:
            places = (np.arange(size // 8) + self.rng.random((8, 1))).ravel() / (size // 8)
            nodes, log_mass = normal_cells(low, high, places)
            return Sample(nodes[:, None], self.energy(nodes[:, None]), log_mass, 8, "quadrature")

        sample = draw(2 * self.points)
        if sample.log_z == -np.inf:
            raise NoSupportError("no point on a grid over the prior")
        return self.refined(sample, draw, 2 * self.points)

    def by_importance(self, proposal: Gaussians, checked: bool = False) -> Sample | None:
        """Adapt the proposal while that helps. Return None if it cannot be trusted."""
        size = self.points << int(math.log2(max(self.dimension / 4, 1)) / 2 + 0.5)
        sample = importance_sample(self.energy, proposal, size, self.rng)
        for attempt in range(5):
            before, worth = efficiency(sample), effective_size(sample.weights)
            if before > 0.35 and trustworthy(sample):
                break
            if self.patient and worth < 2 * self.dimension + 8:
                return None
            # A shape that needs many components needs many points to place them.
            size *= 2 if before < 0.1 and size < (8 if self.patient else 4) * self.points else 1
            proposal = refitted(sample.latent, sample.weights)
            proposal = proposal.with_tails() if 2 < self.dimension <= 32 else proposal
            sample = importance_sample(self.energy, proposal, size, self.rng)
            if efficiency(sample) < 1.3 * before and (trustworthy(sample) or attempt > 1):
                break
        if not self.patient and not trustworthy(sample):
            return sample
        if not trustworthy(sample) or (checked and self.misses_modes(proposal, sample)):
            return None
        return self.refined(
            sample, lambda more: importance_sample(self.energy, proposal, more, self.rng), size
        )

    def misses_modes(self, proposal: Gaussians, sample: Sample) -> bool:
        """Weights cannot show a mode that was never visited, but a second population can."""
        if _islands(proposal) < 3:
            return False
        other = self.explore()
        log_target = log_prior(other.latent) - other.energy - sample.log_z
        log_weights = log_target - proposal.log_density(other.latent)
        return bool(np.mean(log_weights > math.log(len(sample.energy) / 16)) > 0.02)

    def by_tempering(self, guide: Exploration) -> Sample:
        def draw(size: int) -> Sample:
            return tempered_sample(self.energy, guide, size // POPULATIONS, self.rng)

        return self.refined(draw(self.points // 2), draw, self.points // 2)

    def far_from_prior(self, guide: Exploration) -> Sample:
        """Cooling would take too long to arrive, so descend the rest of the way."""
        guess = self.around_mode(guide.latent)
        if guess is None or (sample := self.by_importance(guess)) is None:
            raise ValueError("the data lie too far out in the prior's tail: widen the priors")
        return sample

    def around_mode(self, starts: FloatArray) -> Gaussians | None:
        """The Gaussian at the mode below the best of these points, if there is one."""

        def depth(latent: FloatArray) -> FloatArray:
            return self.energy(latent) - log_prior(latent)

        start = starts[np.argmin(depth(starts))]
        mode, _, factor = minimise(depth, start, 0.1 * np.eye(self.dimension), 1e-2)
        try:
            root = np.linalg.cholesky(curvature(depth, mode, factor / 2))
            spread = np.linalg.solve(root, factor.T / 2)
        except np.linalg.LinAlgError:
            if self.patient:
                return None
            spread = factor.T
        try:
            lower = np.linalg.cholesky(spread.T @ spread).astype(np.float64)
        except np.linalg.LinAlgError:
            return None
        found = np.isfinite(lower).all()
        return Gaussians(np.ones(1), mode[None], lower[None]).guarded() if found else None

    def refined(self, sample: Sample, draw: Callable[[int], Sample], size: int) -> Sample:
        """Draw larger samples until the error is small enough, or memory or patience ends."""
        tolerance = self.tolerance or DEFAULT_TOLERANCE[sample.route] * math.sqrt(
            POINTS / self.points
        )
        most = _MOST_NUMBERS // (self.dimension + 3) if self.tolerance else 4 * size
        # A user's tolerance keeps room for the error of a simulated divergence.
        aim = 0.8 * tolerance if self.tolerance else tolerance
        while sample.error > aim and 2 * size <= most:
            wanted = min(1.3 * (sample.error / aim) ** 2, 16)
            size <<= min(math.ceil(math.log2(wanted)), int(math.log2(most / size)))
            sample = draw(size)
        if self.tolerance and sample.error > tolerance:
            message = f"the error is {sample.error:.2g} nats at the limit of {size:,} points"
            warnings.warn(f"tolerance={tolerance:g} was not reached: {message}", stacklevel=2)
        return sample


def _islands(proposal: Gaussians) -> int:
    """The number of groups of components that do not touch."""
    from scipy.sparse.csgraph import connected_components

    count = proposal.fitted
    if count < 3:
        return count
    terms = proposal.log_terms(bent(proposal.means[:count], proposal.shears))[:count]
    distance = np.sqrt(np.maximum(2 * (proposal.log_heights[:count, None] - terms), 0))
    touching = distance < 5 + math.sqrt(proposal.means.shape[1])
    return int(connected_components(touching, directed=False)[0])
