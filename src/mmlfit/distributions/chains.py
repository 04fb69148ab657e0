"""Markov chains for a density that no one normal fits, and its mass by bridge sampling.

The chains move by steps that keep a mixture of Student's t invariant, fitted to their own past.
Bridge sampling between their states and that mixture has bounded weights, so unlike importance
sampling it needs the mixture only to overlap the density, and not to cover it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.guide import Guide
from mmlfit.distributions.integral import REPLICATES, Proposal, Target
from mmlfit.inference.sampling.points import WeightedPoints, normalised, resample

# The chains, the sweeps in a stage, which has one guide, and how often a state is kept.
_CHAINS, _SWEEPS, _KEPT_EVERY = 256, 6, 2
# Stages that are not kept; and the range of those that are, at the usual patience.
_BURNT_STAGES, _FEWEST_STAGES, _MOST_STAGES = 1, 2, 8
# The share of local moves to accept, and the share of all moves that jump anywhere in the guide.
_ACCEPTED, _JUMPS = 0.3, 0.4
_BRIDGE_ROUNDS = 10


class _States(NamedTuple):
    """Rows in standard units, each with the log-density there and its energy."""

    places: FloatArray
    heights: FloatArray
    energy: FloatArray


def chain_sample(
    target: Target,
    start: WeightedPoints,
    proposal: Proposal,
    tolerance: float,
    patience: float,
    rng: np.random.Generator,
) -> tuple[WeightedPoints, float]:
    """Points, and the error of their total mass. ``patience`` multiplies the stages allowed.

    The chains work in the proposal's standard units.
    """
    log_volume = np.linalg.slogdet(proposal.factor)[1]

    def measure(places: FloatArray) -> _States:
        log_prior, energy = target(proposal.centre + places @ proposal.factor.T)
        return _States(places, log_prior - energy + log_volume, energy)

    # Flattened weights give more distinct starts, and the first stage corrects for that.
    chosen = resample(normalised((start.log_mass - start.energy) / 2), _CHAINS, rng)
    chains = _Chains(measure, proposal.standard(start.latent[rng.permutation(chosen)]), rng)
    for _ in range(_BURNT_STAGES):
        chains.run()
    stages: list[_States] = []
    log_masses, error = [], math.inf
    while len(stages) < _FEWEST_STAGES * patience or (
        error > tolerance and len(stages) < _MOST_STAGES * patience
    ):
        stages.append(chains.run())
        log_masses.append(chains.log_masses(stages[-1]))
        error = _error(np.array(log_masses))
    # The later stages have had the longest to spread. Each chain's states lie together.
    late = len(stages) // 3
    places, _, energy = (np.concatenate(part, axis=1) for part in zip(*stages[late:], strict=True))
    coordinates = proposal.centre + places.reshape(energy.size, -1) @ proposal.factor.T
    log_mass = energy.ravel() + np.mean(log_masses[late:]) - math.log(energy.size)
    return WeightedPoints(coordinates, energy.ravel(), log_mass, REPLICATES, "chains"), error


class _Chains:
    """Two halves, each moved and bridged by the guide that was fitted to the other.

    A guide that was fitted to the same states would sit too high on them.
    """

    def __init__(
        self, measure: Callable[[FloatArray], _States], places: FloatArray, rng: np.random.Generator
    ) -> None:
        self.measure, self.rng, self.step = measure, rng, 0.5
        self.states = measure(places)
        self.guides = [Guide.standard(places.shape[1])] * 2

    def run(self) -> _States:
        """One stage. Each field of the states that it keeps has shape (chains, kept, ...)."""
        ratios, kept = self.states.heights - self._guided(self.states.places), []
        for sweep in range(1, _SWEEPS + 1):
            jumps = self.rng.random(_CHAINS) < _JUMPS
            trial, new_ratios = self._trials(self.states.places, np.where(jumps, 1.0, self.step))
            taken = new_ratios - ratios > -self.rng.exponential(size=_CHAINS)
            pairs = zip(trial, self.states, strict=True)
            self.states = _States(*(np.where(taken, new.T, old.T).T for new, old in pairs))
            ratios = np.where(taken, new_ratios, ratios)
            self.step = min(self.step * math.exp(taken[~jumps].mean() - _ACCEPTED), 0.99)
            if sweep % _KEPT_EVERY == 0:
                kept.append(self.states)
        stage = _States(*(np.stack(part, axis=1) for part in zip(*kept, strict=True)))
        halves = stage.places.reshape(2, -1, stage.places.shape[2])
        self.guides = [Guide.fitted(half, self.rng) for half in halves[::-1]]
        return stage

    def log_masses(self, stage: _States) -> FloatArray:
        """``ln`` of the density's mass, from each of several groups of chains."""
        places = stage.places.reshape(stage.heights.size, -1)
        at_states = (stage.heights.ravel() - self._guided(places)).reshape(REPLICATES, -1)
        at_draws = self._trials(places, np.ones(len(places)))[1].reshape(REPLICATES, -1)
        log_masses = np.median(at_states, axis=1, keepdims=True)
        for _ in range(_BRIDGE_ROUNDS):
            inward = expit(at_draws - log_masses).sum(axis=1, keepdims=True)
            outward = expit(log_masses - at_states).sum(axis=1, keepdims=True)
            log_masses += np.log((inward + 1e-9) / outward)
        return log_masses[:, 0]

    def _trials(self, places: FloatArray, steps: FloatArray) -> tuple[_States, FloatArray]:
        """Proposed states, and the log-ratio of the density to the guide at each."""
        halves = zip(self.guides, _halves(places), _halves(steps), strict=True)
        trial = self.measure(
            np.vstack([guide.move(own, step, self.rng) for guide, own, step in halves])
        )
        return trial, trial.heights - self._guided(trial.places)

    def _guided(self, places: FloatArray) -> FloatArray:
        halves = zip(self.guides, _halves(places), strict=True)
        return np.concatenate([guide.log_density(half) for guide, half in halves])


def _halves(rows: FloatArray) -> FloatArray:
    return rows.reshape(2, -1, *rows.shape[1:])


def _error(log_masses: FloatArray) -> float:
    """From (stages, groups): the groups' scatter, and the rise of chains that still spread."""
    half = len(log_masses) // 2
    if not half:
        return math.inf
    rise = log_masses[half:].mean() - log_masses[half // 2 : half].mean()
    scatter = log_masses[len(log_masses) // 3 :].mean(axis=0).std(ddof=1) / math.sqrt(REPLICATES)
    return math.hypot(rise, scatter)
