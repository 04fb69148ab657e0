"""One family's shortest message, and its `Fit`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball, best_ball
from mmlfit.core.descent import minimise
from mmlfit.core.length import Codelength
from mmlfit.distributions.cells import Tally, rated
from mmlfit.distributions.integral import REPLICATES, Effort, Integral
from mmlfit.distributions.laws import Arguments, Formulas
from mmlfit.distributions.peak import PosteriorPeak
from mmlfit.distributions.problem import CellProblem
from mmlfit.distributions.uniform import UniformProblem
from mmlfit.inference.results.fit import Fit, Mode
from mmlfit.inference.results.region import Region
from mmlfit.inference.sampling.points import WeightedPoints, effective_size, normalised
from mmlfit.models.contract import Problem

_DRAWS = 2048
# So many of a fit's own chains' states are kept, and serve where up to so many draws are asked for.
_KEPT_STATES, _SERVED = 256, 1024
# The search for the stated point stops with this share of the tolerance left to gain, or half of
# the tolerance's square if that is more.
_SEARCH_SHARE = 0.05
# It is steered by at most so many points, and goes only where they keep this share of their worth.
_STEERING_POINTS, _KEPT_WORTH = 1024, 0.3
# A point for which they keep less was partly fitted to their noise, so its ball is sampled afresh.
# So is any for which there is more than the usual time.
_FRESH_WORTH = 0.5


@dataclass(frozen=True, repr=False, eq=False)
class DistributionFit(Fit):
    """A fit that draws from its posterior only when asked, as most of a ranking never are."""

    _sample: Any = None
    _few_draws: FloatArray | None = None
    """Those that the fit itself left, if new ones would be slow."""

    @cached_property
    def _draws(self) -> FloatArray:
        return self._sample()

    def drawn_laws(self, most: int) -> tuple[Formulas, Arguments]:
        """The family's formulas, and their arguments at up to so many posterior draws."""
        problem: Any = self._problem
        few = self._few_draws if most <= _SERVED else None
        return problem.law, problem.arguments((self._draws if few is None else few)[:most])


def fit_family(
    name: str,
    problem: CellProblem,
    peak: PosteriorPeak,
    posterior: Integral,
    whole: Tally,
    effort: Effort,
) -> Fit:
    """Fit to the summary, then correct the lengths by the likelihood of the ``whole`` sample."""
    peak, sample = problem.best_peak(peak, posterior), posterior.points
    mode = problem.from_coordinates(peak.centre[None], problem.anchor)[0][0]
    stated, ball = _stated_and_ball(problem, mode, peak, posterior, effort)
    with np.errstate(all="ignore"):
        both = problem.arguments(np.array([stated, mode]))
        log_likelihood, at_mode = whole.log_likelihood(problem.law, both)
    correction = problem.log_likelihood(mode[None])[0] - at_mode
    length = Codelength.from_ball(
        ball, log_likelihood, correction - sample.log_z, posterior.whole_error
    )
    draws = partial(problem.posterior_draws, posterior.peak, _DRAWS, effort.rng.spawn(1)[0])
    few = None
    if sample.route == "chains":
        states = effort.rng.permutation(sample.latent)[:_KEPT_STATES]
        few = problem.from_coordinates(states, problem.anchor)[0]
    return _as_fit(name, problem, stated, length, sample.route, draws, effort.rng, few)


def fit_uniform(name: str, problem: UniformProblem, seed: int) -> Fit:
    stated, rng = problem.tightest, np.random.default_rng(seed)
    length = Codelength.from_ball(problem.ball(stated), problem.log_peak, problem.one_part())
    draws = partial(problem.posterior, _DRAWS, np.random.default_rng([seed, 1]))
    return _as_fit(name, problem, stated, length, "exact", draws, rng)


def _as_fit(
    name: str,
    problem: Problem,
    stated: FloatArray,
    length: Codelength,
    route: str,
    draws: Any,
    rng: np.random.Generator,
    few: FloatArray | None = None,
) -> Fit:
    params = problem.layout.named(stated)
    return DistributionFit(
        model=name,
        params=params,
        codelength=length,
        region=Region(length.round_off + 1, -length.assertion, params, "mml08", problem, stated),
        modes=(Mode(params, 1.0),),
        central=False,
        sampler=route,
        _distinct_draws=(stated[None], slice(None)),
        _rng=rng,
        _sample=draws,
        _few_draws=few,
    )


def _stated_and_ball(
    problem: CellProblem,
    mode: FloatArray,
    peak: PosteriorPeak,
    posterior: Integral,
    effort: Effort,
) -> tuple[FloatArray, Ball]:
    """Sample the ball around the posterior's peak, and move the point as that sample directs.

    The masses that the sample's points give the cells yield their divergence from any point nearby.
    """
    first, held = problem.held(mode)
    expected = problem.expected(first)
    tilted = problem.ball_integral(problem.around(first, expected), first, posterior, effort)
    sample = tilted.points
    points = problem.from_coordinates(sample.latent, expected.anchor)[0]
    logs = problem.log_masses(expected.cells, points)
    rates = rated(logs, expected.rates) + np.zeros(len(logs))

    def divergences(stated: FloatArray, rows: slice = slice(None)) -> FloatArray:
        counts, top = problem.counts_from(expected, stated)
        return top[:, None] - counts @ logs[rows].T + rates[rows]

    stated = _shortest(problem, first, _free_factor(peak.factor, held), sample, divergences, effort)

    def ball(tilted: Integral, energy: FloatArray) -> Ball:
        found = best_ball(energy, tilted.points.log_mass, REPLICATES)
        errors = found.error, tilted.error, problem.rough_cells * len(peak.centre)
        return replace(found, error=math.hypot(*errors))

    energy = divergences(stated[None])[0]
    worth = effective_size(normalised(sample.log_mass - energy))
    even = worth >= _FRESH_WORTH * effective_size(sample.weights)
    if even and effort.patience == 1 and problem.covers(expected, first, stated):
        return stated, ball(tilted, energy)
    target = problem.around(stated, problem.expected(stated))
    fresh = problem.ball_integral(target, stated, posterior, effort)
    rivals = (first, ball(tilted, sample.energy)), (stated, ball(fresh, fresh.points.energy))
    penalties = [own.penalty for _, own in rivals]
    return rivals[np.argmin(penalties - problem.log_likelihood(np.array([first, stated])))]


def _free_factor(factor: FloatArray, held: list[int]) -> FloatArray:
    """The factor of the same normal, given the coordinates that are held."""
    if not held:
        return factor
    free = np.delete(np.eye(len(factor)), held, axis=1)
    whitened = np.linalg.solve(factor, free)
    return free @ np.linalg.inv(np.linalg.qr(whitened, mode="r"))


def _shortest(
    problem: CellProblem,
    first: FloatArray,
    factor: FloatArray,
    sample: WeightedPoints,
    divergences: Callable[[FloatArray, slice], FloatArray],
    effort: Effort,
) -> FloatArray:
    """The penalty is ``-ln E exp(-D)`` and a term that hardly depends on the point."""
    centre, size = problem.to_coordinates(first[None], problem.anchor)[0], len(sample.energy)
    # Chains are thinned, and a lattice keeps its evenness only in whole replicates.
    stride = -(-size // _STEERING_POINTS) if sample.route == "chains" else 1
    rows = slice(0, stride * _STEERING_POINTS, stride)
    least = _KEPT_WORTH * effective_size(normalised((sample.log_mass - sample.energy)[rows]))

    def length(coordinates: FloatArray) -> FloatArray:
        stated, log_prior = problem.from_coordinates(coordinates, problem.anchor)
        weights = np.exp(sample.log_mass[rows] - sample.log_z - divergences(stated, rows))
        total, squares = weights.sum(axis=1), np.einsum("ij,ij->i", weights, weights)
        lengths = -np.log(total) - problem.log_likelihood(stated)
        served = (total**2 > least * squares) & np.isfinite(lengths + log_prior)
        return np.where(served, lengths, np.inf)

    with np.errstate(all="ignore"):
        left = effort.tolerance * max(_SEARCH_SHARE, effort.tolerance / 2)
        best = minimise(length, centre, factor, left).point
    return first if best is centre else problem.from_coordinates(best[None], problem.anchor)[0][0]
