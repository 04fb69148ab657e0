"""A population of Markov chains, cooled from the prior to the target. It needs no gradient.

A first population finds its own temperatures and moves. Independent populations that replay
them give the masses, and their spread gives the error.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective
from mmlfit.core.extremes import NO_WEIGHT
from mmlfit.core.progress import progress, track
from mmlfit.core.quadrature import log_sum
from mmlfit.inference.sampling.points import (
    WeightedPoints,
    effective_size,
    log_prior,
    normalised,
    resample,
)
from mmlfit.inference.sampling.proposal import GaussianProposal, fit_proposal

# Enough populations for their spread to give an error, and the states kept of each chain.
POPULATIONS, _KEPT_STATES = 16, 4
# The share of its start that a chain may keep: when exploring, and where the masses hang on it.
_EXPLORING_MEMORY, _MEMORY = 0.45, 0.2
# A stage ends after so many moves, and two more for each coordinate, even if the chains stick.
_MOST_MOVES = 10
# Fresh draws are tried at so many times their rate of acceptance, but neither move dies out.
_FRESH_RATIO, _FRESH_RANGE = 3, (0.1, 0.9)
# Steps are tuned to be accepted at this rate, near the best for a random walk.
_FIRST_STEP, _MOST_STEP, _ACCEPTANCE = 0.5, 0.9, 0.3
# Each step is scaled by a log-uniform factor, to suit several scales, but stays below a fresh draw.
_LOG_JITTER, _MOST_JITTERED = (-1, 0.5), 0.99
# The first draws are so many times the population. They grow, by at most the second factor, while
# under this share is possible; a replay's grow by at most the last.
_FIRST_DRAWS, _MOST_GROWTH, _LEAST_POSSIBLE, _MOST_REPLAY_GROWTH = 4, 128, 1 / 16, 64
# A stage is divided until it has so many moves for each coordinate, into at most so many parts.
_MOVES_PER_COORDINATE, _MOST_PARTS = 1.5, 6
# A rise in power is found to this factor. One that costs the median chain so few nats is safe, as
# is the last where the chains agree.
_RISE_RATIO, _SAFE_LOSS, _SAFE_RISE = 1.15, 0.1, 1e-9


class NoSupportError(ValueError):
    """Every draw from the prior has infinite energy."""


@dataclass
class Stage:
    """One power of ``exp(-energy)``, and its moves: a share are fresh draws, the rest are steps.

    They go on until the chains keep only ``memory`` of their start.
    """

    power: float
    proposal: GaussianProposal
    fresh: float
    step: float
    memory: float = _EXPLORING_MEMORY
    moves: int = 0


@dataclass(frozen=True)
class Exploration:
    """A population, and the stages by which it came. It has arrived if the last power is 1."""

    latent: FloatArray
    energy: FloatArray
    stages: list[Stage]
    finite_share: float


def explore(
    energy: Objective, dimension: int, size: int, rng: Generator, most_stages: int
) -> Exploration:
    """Cool one population, each time as far as leaves half of it effective."""
    latent, energies = _prior_draws(energy, dimension, _FIRST_DRAWS * size, rng)
    finite_share = float(np.isfinite(energies).mean())
    stages: list[Stage] = []
    power, fresh, step = 0.0, _FRESH_RANGE[1], _FIRST_STEP
    with progress("Exploring") as advance:
        while power < 1 and len(stages) < most_stages:
            rise = _next_rise(energies, 1 - power, size / 2)
            power = 1.0 if rise == 1 - power else power + rise
            weights = normalised(-rise * energies)
            proposal = fit_proposal(latent, weights, effective_size(weights), 1)
            chosen = resample(weights, size, rng)
            latent, energies = latent[chosen], energies[chosen]
            stage = Stage(power, proposal, fresh, step)
            _mix(energy, latent, energies, stage, rng)
            stages.append(stage)
            fresh, step = stage.fresh, stage.step
            advance()
    return Exploration(latent, energies, stages, finite_share)


def tempered_sample(
    energy: Objective, guide: Exploration, size: int, rng: Generator
) -> WeightedPoints:
    """Replay an exploration with independent populations of ``size`` chains each."""
    start = min(int(size / guide.finite_share), _MOST_REPLAY_GROWTH * size)
    latent = rng.standard_normal((POPULATIONS * start, guide.latent.shape[1]))
    energies, log_z, power = energy(latent), np.zeros(POPULATIONS), 0.0
    for stage in track(_finer(guide.stages, latent.shape[1]), "Tempering"):
        gains = (power - stage.power) * energies.reshape(POPULATIONS, -1)
        log_z += log_sum(gains) - math.log(gains.shape[1])
        rows = [resample(normalised(row), size, rng) for row in gains]
        chosen = (rows + gains.shape[1] * np.arange(POPULATIONS)[:, None]).ravel()
        latent, energies, power = latent[chosen], energies[chosen], stage.power
        # The guide's moves fit its own points best, so the populations together tune them again.
        stage = replace(stage, memory=_MEMORY, moves=0)
        _mix(energy, latent, energies, stage, rng)
    states = []
    for _ in range(_KEPT_STATES):
        for _ in range(1 + stage.moves // 2):
            _move(energy, latent, energies, stage, rng)
        states.append(np.column_stack([energies, latent]))
    kept = np.stack(states, axis=1).reshape(len(latent) * _KEPT_STATES, -1)
    energies = kept[:, 0].copy()
    log_mass = np.repeat(log_z, size * _KEPT_STATES) - math.log(len(kept))
    log_mass += np.where(np.isfinite(energies), energies, 0)
    return WeightedPoints(kept[:, 1:].copy(), energies, log_mass, POPULATIONS, "tempering")


def _finer(stages: list[Stage], dimension: int) -> list[Stage]:
    """Divide the stages that mix quickly, since in many dimensions rare large gains go unseen."""
    finer, power = [], 0.0
    for stage in stages:
        parts = int(np.clip(_MOVES_PER_COORDINATE * (dimension - 1) // stage.moves, 1, _MOST_PARTS))
        finer += [replace(stage, power=p) for p in np.linspace(power, stage.power, parts + 1)[1:]]
        power = stage.power
    return finer


def _prior_draws(
    energy: Objective, dimension: int, size: int, rng: Generator
) -> tuple[FloatArray, FloatArray]:
    """Draw until enough points are possible, where much of the prior is not."""
    latent = rng.standard_normal((size, dimension))
    energies = energy(latent)
    while (
        np.isfinite(energies).sum() < _LEAST_POSSIBLE * size and len(latent) < _MOST_GROWTH * size
    ):
        more = rng.standard_normal(latent.shape)
        latent, energies = np.vstack([latent, more]), np.append(energies, energy(more))
    if not np.isfinite(energies).any():
        raise NoSupportError(f"none of {len(latent):,} draws from the prior")
    return latent, energies


def _next_rise(energies: FloatArray, most: float, wanted: float) -> float:
    """The largest rise in power that leaves the wanted effective size, by bisection of its log."""
    excess = np.sort(energies[np.isfinite(energies)])
    excess -= excess[0]
    wanted = min(wanted, len(excess) / 2)

    def enough(rise: float) -> bool:
        weights = np.exp(np.maximum(-rise * excess, NO_WEIGHT))
        return bool(weights.sum() ** 2 >= wanted * (weights @ weights))

    if enough(most):
        return most
    median = excess[int(wanted)]
    low, high = min(most, _SAFE_LOSS / median if median else _SAFE_RISE), most
    while high > _RISE_RATIO * low:
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if enough(middle) else (low, middle)
    return low


def _mix(
    energy: Objective, latent: FloatArray, energies: FloatArray, stage: Stage, rng: Generator
) -> None:
    """Move the chains until they have mostly forgotten their start, and tune the stage."""
    memory = np.ones(len(latent))
    while memory.mean() > stage.memory and stage.moves < _MOST_MOVES + 2 * latent.shape[1]:
        accepted, kept = _move(energy, latent, energies, stage, rng)
        memory *= np.where(accepted, kept, 1)
        fresh = kept == 0
        tried = _FRESH_RATIO * accepted[fresh].sum() / (fresh.sum() + 1)
        stage.fresh = float(np.clip(tried, *_FRESH_RANGE))
        rate = (accepted[~fresh].sum() + _ACCEPTANCE) / ((~fresh).sum() + 1)
        stage.step = min(stage.step * math.exp(2 * (rate - _ACCEPTANCE)), _MOST_STEP)
        stage.moves += 1


def _move(
    energy: Objective, latent: FloatArray, energies: FloatArray, stage: Stage, rng: Generator
) -> tuple[np.ndarray, FloatArray]:
    """One Metropolis move of every chain, in place. Return which moved, and what each would keep.

    A step is autoregressive within the chain's own component. Like a fresh draw it leaves the
    proposal invariant, so both are accepted by the ratio of target to proposal.
    """
    proposal, count = stage.proposal, len(latent)
    parts, log_density = proposal.memberships(latent)
    own = (np.cumsum(parts[:-1], axis=0) < rng.random(count)).sum(axis=0)
    fresh = rng.random(count) < stage.fresh
    components = np.where(fresh, proposal.choose(rng.random(count)), own)
    jittered = stage.step * np.exp(rng.uniform(*_LOG_JITTER, count))
    step = np.where(fresh, 1, np.minimum(jittered, _MOST_JITTERED))
    kept = np.sqrt(1 - step**2)
    noise = step[:, None] * rng.standard_normal(latent.shape)
    trial = proposal.place(components, noise, kept[:, None] * proposal.offsets(components, latent))
    trial_energies = energy(trial)
    with np.errstate(invalid="ignore"):
        ratio = stage.power * (energies - trial_energies) + log_prior(trial) - log_prior(latent)
    accepted = ratio + log_density - proposal.log_density(trial) > -rng.standard_exponential(count)
    latent[accepted], energies[accepted] = trial[accepted], trial_energies[accepted]
    return accepted, kept
