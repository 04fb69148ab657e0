"""A mixture's posterior or ball from Markov chains, and its mass by bridge sampling.

The chains are few and long, so that each can pass between modes, and their scatter is the error.
Bridge sampling between their states and a guide has bounded weights, so unlike importance sampling
it needs the guide only to overlap the density, and not to cover it.

`inference.sampling` tempers from the prior, since it cannot know where a user's modes lie. Here
EM has found them, and tempering would take some forty times as long.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.integral import REPLICATES, Effort
from mmlfit.distributions.mixtures.guide import Guide
from mmlfit.distributions.mixtures.sums import Columns
from mmlfit.distributions.mixtures.walk import ScalePrior, Sweeps, walk
from mmlfit.inference.sampling.points import WeightedPoints

# For the same work, twice as many chains of half the length left masses 0.2 nats too small.
_CHAINS = REPLICATES
# The first stage has so many sweeps for each coordinate. Each is so many times as long as the last.
_SWEEPS_EACH, _GROWTH = 4, 1.5
# Chains that start already spread over the density need this share of those.
_SPREAD_SHARE = 0.7
# The share of the sweeps that is left out, which is the first stage if there are two.
_BURNT = 1 / (1 + _GROWTH)
# At the usual patience no stage starts after so many sweeps. Where the error passes the second
# number and twice the tolerance, that limit grows with its square, up to the third number of times.
_MOST_SWEEPS, _POOR_ERROR, _MOST_OVERTIME = 60, 0.5, 4
# Chains that have not yet spread everywhere err alike, the more so the less their guide overlaps
# the density. Against long runs, that is this many nats at half overlap and a sweep a coordinate.
_UNVISITED = 0.3
# A guide has a part for so many states for each coordinate, up to a number.
_STATES_EACH, _MOST_PARTS = 4, 6
# The guide is fitted to at most so many states, and so many are returned unless more are asked for.
_MOST_FITTED, _MOST_KEPT = 512, 8192
# Newton's method solves the bridge's equation to this many nats, by steps of at most so many.
_SOLVED, _LONGEST_STEP, _MOST_STEPS = 0.01, 2.0, 20


class Landscape(NamedTuple):
    """What `walk` needs, and the constants that it leaves out of the prior and the energy."""

    columns: Columns
    scales: ScalePrior
    log_constant: float
    top: float

    def sweeps(
        self, starts: FloatArray, guide: Guide, count: int, rng: np.random.Generator
    ) -> Sweeps:
        shape = len(starts), count
        out = Sweeps(np.empty((*shape, starts.shape[1])), *np.empty((3, *shape)))
        walk(np.ascontiguousarray(starts), self.columns, self.scales, guide, rng, out)
        return out


def chain_sample(
    landscape: Landscape, near: FloatArray, effort: Effort, spread: bool = False
) -> tuple[WeightedPoints, float]:
    """Points and the error of their mass, from coordinates that lie ``near`` the density's modes.

    They may already be ``spread`` over it. Each half of the chains is moved and bridged by the
    guide that was fitted to the other, since one fitted to the same states would sit too high.
    """
    rng, dimension = effort.rng, near.shape[1]
    chosen = ((np.arange(_CHAINS) + rng.random()) * len(near) / _CHAINS).astype(int)
    length = round(_SWEEPS_EACH * dimension * (_SPREAD_SHARE if spread else 1))
    run = late = landscape.sweeps(near[rng.permutation(chosen)], _guide(near, rng), length, rng)
    while True:
        length = round(_GROWTH * length)
        halves = np.split(late.coordinates, 2)
        stage = [
            landscape.sweeps(own[:, -1], _guide(other.reshape(-1, dimension), rng), length, rng)
            for own, other in zip(halves, halves[::-1], strict=True)
        ]
        run = Sweeps(
            *(np.hstack([old, np.vstack(new)]) for old, *new in zip(run, *stage, strict=True))
        )
        done = run.at_states.shape[1]
        late = Sweeps(*(part[:, int(_BURNT * done) :] for part in run))
        log_mass, scatter, overlap = _bridge(late.at_states, late.at_draws)
        log_mass += landscape.log_constant - landscape.top
        unvisited = (1 - overlap) / overlap * dimension / late.at_states.shape[1]
        error = math.sqrt(scatter**2 + _UNVISITED**2 * unvisited)
        poor = max(_POOR_ERROR, 2 * effort.tolerance)
        overtime = min(max((error / poor) ** 2, 1), _MOST_OVERTIME)
        more = error > effort.tolerance and done < _MOST_SWEEPS * effort.patience * overtime
        if not more and late.at_states.size >= effort.fewest:
            break
    stride = max(late.at_states.size // max(_MOST_KEPT, effort.fewest), 1)
    energy = landscape.top - late.log_likelihood[:, ::stride].ravel()
    log_masses = energy + log_mass - math.log(len(energy))
    coordinates = late.coordinates[:, ::stride].reshape(-1, dimension)
    return WeightedPoints(coordinates, energy, log_masses, REPLICATES, "chains"), error


def _guide(states: FloatArray, rng: np.random.Generator) -> Guide:
    parts = min(max(len(states) // (_STATES_EACH * states.shape[1]), 1), _MOST_PARTS)
    return Guide.fitted(states[:: -(-len(states) // _MOST_FITTED)].copy(), parts, rng)


def _bridge(at_states: FloatArray, at_draws: FloatArray) -> tuple[float, float, float]:
    """``ln`` of the density's mass, its error, and its overlap with the guide, from 0 to 1.

    Chains share their guides and their past. So the error is the largest of those that three
    comparisons give: of all the chains, of their two halves, and of the earlier and later sweeps.
    """
    log_mass = float(np.median(at_states))
    for _ in range(_MOST_STEPS):
        inward, outward = expit(at_draws - log_mass), expit(log_mass - at_states)
        pulls = (inward - outward) / (inward * (1 - inward) + outward * (1 - outward)).mean()
        log_mass += min(max(pulls.mean(), -_LONGEST_STEP), _LONGEST_STEP)
        if abs(pulls.mean()) < _SOLVED:
            break
    pulls -= pulls.mean()
    scatter = pulls.mean(axis=1).std(ddof=1) / math.sqrt(_CHAINS)
    half, early = pulls[: _CHAINS // 2].mean(), pulls[:, : pulls.shape[1] // 2].mean()
    overlap = np.clip((inward + outward).mean(), 1 / inward.size, 1)
    return log_mass, float(max(scatter, abs(half), abs(early))), float(overlap)
