"""Fits of normal data whose scale has the default prior, and so integrates out exactly.

With ``u = ln(sd / best sd)``, the negative log-likelihood and the divergence are each their least
value over sd, plus ``G = n (exp(-2u) - 1 + 2u) / 2``. The prior is uniform in u, whatever the other
parameters, so only those are sampled and searched.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball, best_ball, transform_moments
from mmlfit.core.extremes import HUGE, TINY
from mmlfit.core.transforms import SCALE_LOG_WIDTH, scale_transform
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.results.fit import Fit, Mode
from mmlfit.inference.sampling.brief import BriefSampler, sliced
from mmlfit.inference.sampling.importance import efficiency, trustworthy
from mmlfit.inference.sampling.points import WeightedPoints, moments
from mmlfit.models.contract import Divergences, Problem, ScaleFree

# The points of a search, and the posterior draws.
_SEARCH_POINTS, _DRAWS = 512, 2000
# Points suit a ball if they are worth this share of what they were for their own target.
_SUITED = 0.85
# Each point gets so many values of sd. They reach as far as the ball could: so many deviations of
# the divergence past its mean, and so many nats more.
_NODES, _REACH_SPREADS, _REACH_NATS = 4, 2, 2
# The draws of sd must lie this factor inside the ends of its prior.
_ROOM = 3
# Shifts by this share are even however many there are.
_GOLDEN = (math.sqrt(5) - 1) / 2


class ScaleFreeAnalysis(Analysis):
    """Its points lack sd, but its lengths are those of the whole model."""

    problem: ScaleFree
    integrated: tuple[float, float]
    sampler_kind, draws_range = BriefSampler, (_DRAWS, _DRAWS)

    def __init__(self, problem: ScaleFree, seed: int, tolerance: float | None) -> None:
        super().__init__(problem, seed, tolerance, one_labelling=False)
        log_z, self._mean, variance = transform_moments(lambda b: scale_transform(b, problem.n))
        self.integrated = log_z, variance
        self._searched: tuple[WeightedPoints, WeightedPoints, Divergences] | None = None

    @cached_property
    def one_part(self) -> tuple[float, float]:
        return -self.posterior.log_z - self.integrated[0], self.posterior.log_z_error

    def prepared(
        self, sample: WeightedPoints, near: FloatArray, size: int
    ) -> tuple[WeightedPoints, Divergences]:
        self._searched = sample, *super().prepared(sample, near, _SEARCH_POINTS)
        return self._searched[1:]

    def ball(self, stated: FloatArray, near_posterior: bool = False) -> Ball:
        """On the sample that the search used a part of, or else on one that this part shapes."""
        assert self._searched is not None
        whole, part, divergences = self._searched
        part = replace(part, energy=divergences(stated[None])[0])
        if part.energy.min() > self.usual_radius:  # The last search was elsewhere.
            return self._with_scale(self.tilted(stated, self.guess(stated)))
        if len(part.energy) < len(whole.energy) and efficiency(part) > _SUITED * efficiency(whole):
            rows = whole.latent.reshape(whole.replicates, -1, self.layout.dimension)
            known = part.energy.reshape(whole.replicates, -1)
            rest = self.layout.from_latent(rows[:, known.shape[1] :].reshape(-1, rows.shape[2]))
            more = self.problem.divergence(stated, rest).reshape(whole.replicates, -1)
            whole = replace(whole, energy=np.hstack([known, more]).ravel())
            ball = self._with_scale(whole)
            if trustworthy(whole) and ball.error < self._sampler.aim(whole):
                return ball
        return self._with_scale(self.tilted(stated, sliced(part)[0]))

    def _with_scale(self, sample: WeightedPoints) -> Ball:
        n, least = self.problem.n, np.minimum(sample.energy, HUGE)[:, None]
        mean, variance = moments(least, sample.weights)
        spread = math.sqrt(variance.item() + self.integrated[1])
        reach = mean.item() + self._mean + _REACH_SPREADS * spread + _REACH_NATS
        # G is at least n u**2 below 0, and n u**2 / (1 + u) above.
        root = np.sqrt(np.maximum(reach - least, TINY) / n)
        width = (2 + root) * root
        shifts = (self.rng.random() + _GOLDEN * np.arange(len(least))[:, None]) % 1
        u = width * (np.arange(_NODES) + shifts) / _NODES - root
        divergences = least + n * (np.expm1(-2 * u) / 2 + u)
        log_mass = sample.log_mass[:, None] + np.log(width / (_NODES * SCALE_LOG_WIDTH))
        ball = best_ball(divergences.ravel(), log_mass.repeat(_NODES), sample.replicates)
        return replace(ball, error=math.hypot(ball.error, sample.unseen))

    def restored(self, result: Fit, whole: Problem) -> Fit | None:
        """The fit with sd. None if that nears the ends of its prior, which then matter."""
        layout, (points, index) = whole.layout, self.distinct_draws
        stated = np.array([self.layout.point(mode.params) for mode in result.modes])
        points = self.problem.with_scale(np.vstack([stated, points]))
        stated, draws = points[: len(stated)], points[len(stated) :][index]
        draws[:, -1] *= np.sqrt(whole.n / self.rng.chisquare(whole.n, len(draws)))
        low, high = layout.priors["sd"].limits()[:, 0]
        if not (_ROOM * low < draws[:, -1].min() and _ROOM * draws[:, -1].max() < high):
            return None
        modes = [Mode(layout.named(p), m.weight) for p, m in zip(stated, result.modes, strict=True)]
        region = replace(result.region, centre=modes[0].params, problem=whole, stated=stated[0])
        return replace(
            result,
            params=modes[0].params,
            modes=tuple(modes),
            region=region,
            _distinct_draws=(draws, slice(None)),
        )
