"""One problem's posterior and balls: by its own exact routes, or else by sampling."""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_count, as_positive
from mmlfit.core.ball import Ball, transform_ball
from mmlfit.core.descent import Objective
from mmlfit.inference.labelling import find_components
from mmlfit.inference.sampling.multipliers import find_multipliers
from mmlfit.inference.sampling.points import WeightedPoints, normalised, resample
from mmlfit.inference.sampling.proposal import GaussianProposal, Symmetries
from mmlfit.inference.sampling.sampler import DEFAULT_TOLERANCE, POINTS, EnergySampler
from mmlfit.inference.sampling.tempering import NoSupportError
from mmlfit.models.contract import Divergences, Problem, require_family
from mmlfit.models.general.censoring import as_intervals

# Posterior draws: as many as so many numbers allow, within a range that gives steady intervals.
_DRAWN_NUMBERS, _DRAWS_RANGE = 100_000, (2000, 20_000)
# A simulated divergence may take this share of the tolerance (0.6**2 + 0.8**2 = 1, with the
# sampler's). Its error is measured on so many points, and more data are asked with this margin.
_TOLERANCE_SHARE, _ERROR_POINTS, _MARGIN = 0.6, 256, 1.5
# With no tolerance, it may err as much as tempering does.
_MOST_NOISE = DEFAULT_TOLERANCE["tempering"]
# The first sample where each point takes a call of its own, often to a solver.
_SLOW_POINTS = 512


class Analysis:
    """Computes each quantity once, from one seed. ``points`` is the size of a first sample.

    If ``one_labelling``, a point of a mixture may stand for all its relabelled copies.
    """

    sampler_kind, draws_range = EnergySampler, _DRAWS_RANGE
    integrated: tuple[float, float] | None = None
    """What a parameter that the points lack adds to ``ln Z(1)``, and to the variance of D."""

    def __init__(
        self,
        problem: Problem,
        seed: int = 0,
        tolerance: float | None = None,
        points: int | None = None,
        one_labelling: bool = True,
    ) -> None:
        self.problem, self.layout = problem, problem.layout
        self.seed = problem.seed = as_count(seed, "seed", 0)
        self.tolerance = as_positive(tolerance, "tolerance")
        self.points = points or (_SLOW_POINTS if problem.slow else POINTS)
        self.rng, self.one_labelling = np.random.default_rng(self.seed), one_labelling
        self._tried: list[tuple[FloatArray, GaussianProposal]] = []
        self._last_tilted: tuple[FloatArray, WeightedPoints] | None = None
        self._symmetries = Symmetries() if self.unimodal else None

    @cached_property
    def _quick(self) -> Problem:
        return self.problem.for_sampling()

    @cached_property
    def posterior(self) -> WeightedPoints:
        """Weighted points whose energy is the negative log-likelihood."""
        try:
            start = self.problem.start
            starts = None if start is None else self.layout.to_latent(start)
            sample = replace(self._sampler, for_ball=False).sample(self.unimodal, None, starts)
        except NoSupportError as error:
            raise ValueError(f"the data are impossible under this model: {error} fits") from None
        if sample.log_z == -math.inf:
            raise ValueError("the data are impossible under this model")
        self.layout.check_reach(sample.weights @ sample.latent)
        return sample

    @cached_property
    def one_part(self) -> tuple[float, float]:
        """The length of the Bayes mixture code, and its error."""
        exact = self.problem.one_part() if self.layout.dimension else None
        if exact is not None:
            return float(exact), 0.0
        return -self.posterior.log_z, self.posterior.log_z_error

    @cached_property
    def distinct_draws(self) -> tuple[FloatArray, Any]:
        """Points, and the index into them that gives `draws`. Together they take less room."""
        size = int(np.clip(_DRAWN_NUMBERS // max(self.layout.width, 1), *self.draws_range))
        exact = self.problem.posterior(size, self.rng) if self.layout.dimension else None
        if exact is not None:
            return exact, slice(None)
        chosen = resample(self.posterior.weights, size, self.rng)
        new = np.append(True, chosen[1:] > chosen[:-1])
        index = self.rng.permutation(np.cumsum(new) - 1).astype(np.min_scalar_type(size))
        return self.layout.from_latent(self.posterior.latent[chosen[new]]), index

    @cached_property
    def draws(self) -> FloatArray:
        """Points from the posterior, of equal weight and in random order."""
        points, index = self.distinct_draws
        return points[index]

    @property
    def sampled(self) -> WeightedPoints | None:
        """The posterior's weighted points, if no exact route has spared them."""
        return vars(self).get("posterior")

    def guess(self, stated: FloatArray) -> GaussianProposal | None:
        """The proposal that last served a ball near by, or else the posterior."""
        for point, proposal in reversed(self._tried):
            if self.problem.divergence(stated, point[None])[0] < self.usual_radius:
                return proposal
        return self.sampled.proposal if self.sampled else None

    def tilted(
        self, stated: FloatArray, guess: GaussianProposal | None = None, rough: bool = False
    ) -> WeightedPoints:
        """Weighted points whose energy is the divergence from the stated point.

        A rough sample, which is enough to steer a search, is not refined to the tolerance.
        """
        if self._last_tilted and np.array_equal(self._last_tilted[0], stated):
            return self._last_tilted[1]  # A search often ends where it drew its last sample.
        rng = np.random.default_rng([self.seed, 1, int(rough)])
        sampler = self._sampler_of(partial(self._quick.divergence, stated), rng)
        sampler = replace(sampler, cost=self.problem.cost)
        if rough:
            sampler = replace(sampler, tolerance=math.inf)
        try:
            sample = sampler.sample(self.unimodal, guess, self.layout.to_latent(stated[None]))
        except NoSupportError as error:
            where = self.layout.named(stated)
            raise ValueError(f"{error} is at a finite divergence from {where}") from None
        if sample.proposal:
            self._tried.append((stated, sample.proposal))
        self._last_tilted = None if rough else (stated, sample)
        return sample

    def prepared(
        self, sample: WeightedPoints, near: FloatArray, size: int
    ) -> tuple[WeightedPoints, Divergences]:
        """At most so many of the points, and their divergences from stated points near this."""
        sample = sample.thinned(size)
        return sample, self._quick.divergence_to(self.layout.from_latent(sample.latent), near)

    def exact_ball(self, stated: FloatArray) -> Ball | None:
        return self.problem.ball(stated) if self.layout.dimension else Ball(0.0, 0.0)

    def ball(self, stated: FloatArray, near_posterior: bool = False) -> Ball:
        """MML08's ball. Its radius bounds the divergence from the stated point."""
        if (exact := self.exact_ball(stated)) is not None:
            return exact
        while True:
            sample = self.tilted(stated, self.guess(stated) if near_posterior else None)
            inside = np.where(sample.energy <= sample.ball.radius, sample.log_mass, -np.inf)
            chosen = resample(normalised(inside), _ERROR_POINTS, np.random.default_rng(self.seed))
            points = self.layout.from_latent(sample.latent[chosen])
            noise = self.problem.divergence_error(stated, points)
            allowed = _TOLERANCE_SHARE * self.tolerance if self.tolerance else _MOST_NOISE
            excess = (noise / allowed) ** 2
            if excess <= 1 or not self.problem.simulate_more(_MARGIN * excess):
                return replace(sample.ball, error=math.hypot(sample.ball.error, noise))
            self._last_tilted = None
            del self._quick  # It may hold a copy of the coarser rule.

    def mmld_ball(self) -> Ball:
        """MMLD's region. Its radius bounds the negative log-likelihood."""
        log_z = self.problem.likelihood_transform() if self.layout.dimension else None
        if log_z is not None:
            return transform_ball(log_z)
        # The posterior's points were made to suffice for its mass, and a ball may need more.
        posterior = self.posterior
        if posterior.proposal is None or posterior.ball.error < self._sampler.aim(posterior):
            return posterior.ball
        return self._sampler.sample(self.unimodal, posterior.proposal).ball

    def _negative_log_likelihood(self, points: FloatArray) -> FloatArray:
        return -self._quick.log_likelihood(points)

    @property
    def usual_radius(self) -> float:
        """That of a ball in a regular model: points any nearer are nearly one distribution."""
        return 1 + self.layout.dimension / 2

    @property
    def unimodal(self) -> bool:
        return self.problem.unimodal and not self.layout.discrete.any()

    @property
    def _sampler(self) -> EnergySampler:
        """That of the posterior."""
        sampler = self._sampler_of(self._negative_log_likelihood, self.rng)
        return replace(sampler, cost=self.problem.likelihood_cost)

    def _sampler_of(self, energy: Objective, rng: np.random.Generator) -> EnergySampler:
        def latent_energy(latent: FloatArray) -> FloatArray:
            return energy(self.layout.from_latent(latent))

        if self._symmetries is None:  # Every energy of one problem has the same.
            multipliers = find_multipliers(latent_energy, self.layout)
            components = find_components(self.problem) if self.one_labelling else None
            self._symmetries = Symmetries(multipliers, components)
        options = self.tolerance, self.points
        return self.sampler_kind(
            latent_energy, self.layout.dimension, rng, *options, symmetries=self._symmetries
        )


def bind(model: Any, y: Any, X: Any, precision: float | None) -> Problem:
    family, precision = require_family(model), as_positive(precision, "precision")
    if (intervals := as_intervals(y)) is None:
        return family.given(y, X, precision)
    if intervals.exact.all() and (intervals.counts == 1).all():
        return family.given(intervals.values, X, precision)
    return family.given_censored(y, X, precision)
