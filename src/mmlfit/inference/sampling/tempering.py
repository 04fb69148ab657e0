"""A population of Markov chains, cooled from the prior to the target. It needs no gradient.

A first population finds its own temperatures and moves. Independent populations that replay
them give the masses, and their spread gives the error.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective
from mmlfit.core.progress import progress, track
from mmlfit.core.quadrature import log_sum
from mmlfit.inference.sampling.proposal import Gaussians, fit_proposal
from mmlfit.inference.sampling.sample import Sample, effective_size, log_prior, normalised, resample

POPULATIONS = 16
_KEPT_STATES = 4


class NoSupportError(ValueError):
    """Every draw from the prior has infinite energy."""


@dataclass
class Stage:
    """One temperature and its moves: a share are fresh draws, the rest steps of about this size.

    They go on until the chains keep only ``memory`` of their start.
    """

    heat: float
    proposal: Gaussians
    fresh: float = 0.9
    step: float = 0.5
    memory: float = 0.45
    moves: int = 0


@dataclass(frozen=True)
class Exploration:
    """A population, and the stages by which it came. It has arrived if the last heat is 1."""

    latent: FloatArray
    energy: FloatArray
    stages: list[Stage]
    finite_share: float


def explore(
    energy: Objective, dimension: int, size: int, rng: np.random.Generator, most_stages: int
) -> Exploration:
    """Cool one population, each time as far as leaves half of it effective."""
    latent, energies = _prior_draws(energy, dimension, 4 * size, rng)
    finite_share = float(np.isfinite(energies).mean())
    stages: list[Stage] = []
    heat, fresh, step = 0.0, 0.9, 0.5
    with progress("Exploring") as advance:
        while heat < 1 and len(stages) < most_stages:
            rise = _next_rise(energies, 1 - heat, size / 2)
            heat = 1.0 if rise == 1 - heat else heat + rise
            weights = normalised(-rise * energies)
            proposal = fit_proposal(latent, weights, effective_size(weights), 1)
            chosen = resample(weights, size, rng)
            latent, energies = latent[chosen], energies[chosen]
            stage = Stage(heat, proposal, fresh, step)
            _mix(energy, latent, energies, stage, rng)
            stages.append(stage)
            fresh, step = stage.fresh, stage.step
            advance()
    return Exploration(latent, energies, stages, finite_share)


def tempered_sample(
    energy: Objective, guide: Exploration, size: int, rng: np.random.Generator
) -> Sample:
    """Replay an exploration with independent populations of ``size`` chains each."""
    start = min(int(size / guide.finite_share), 64 * size)
    latent = rng.standard_normal((POPULATIONS * start, guide.latent.shape[1]))
    energies, log_z, heat = energy(latent), np.zeros(POPULATIONS), 0.0
    for stage in track(_finer(guide.stages, latent.shape[1]), "Tempering"):
        gains = (heat - stage.heat) * energies.reshape(POPULATIONS, -1)
        log_z += log_sum(gains) - math.log(gains.shape[1])
        rows = [resample(normalised(row), size, rng) for row in gains]
        chosen = (rows + gains.shape[1] * np.arange(POPULATIONS)[:, None]).ravel()
        latent, energies, heat = latent[chosen], energies[chosen], stage.heat
        # The guide's moves fit its own points best, so the populations together tune them again.
        stage = replace(stage, memory=0.2, moves=0)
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
    return Sample(kept[:, 1:].copy(), energies, log_mass, POPULATIONS, "tempering")


def _finer(stages: list[Stage], dimension: int) -> list[Stage]:
    """Divide the stages that mix quickly, since in many dimensions rare large gains go unseen."""
    finer, heat = [], 0.0
    for stage in stages:
        parts = int(np.clip(1.5 * (dimension - 1) // stage.moves, 1, 6))
        finer += [replace(stage, heat=h) for h in np.linspace(heat, stage.heat, parts + 1)[1:]]
        heat = stage.heat
    return finer


def _prior_draws(
    energy: Objective, dimension: int, size: int, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Draw until enough points are possible, where much of the prior is not."""
    latent = rng.standard_normal((size, dimension))
    energies = energy(latent)
    while np.isfinite(energies).sum() < size / 16 and len(latent) < 128 * size:
        more = rng.standard_normal(latent.shape)
        latent, energies = np.vstack([latent, more]), np.append(energies, energy(more))
    if not np.isfinite(energies).any():
        raise NoSupportError(f"none of {len(latent):,} draws from the prior")
    return latent, energies


def _next_rise(energies: FloatArray, most: float, wanted: float) -> float:
    """The largest rise in heat that leaves the wanted effective size, by bisection of its log."""
    excess = np.sort(energies[np.isfinite(energies)])
    excess -= excess[0]
    wanted = min(wanted, len(excess) / 2)

    def enough(rise: float) -> bool:
        weights = np.exp(-np.minimum(rise * excess, 50))
        return bool(weights.sum() ** 2 >= wanted * (weights @ weights))

    if enough(most):
        return most
    low, high = min(most, 0.1 / excess[int(wanted)] if excess[int(wanted)] else 1e-9), most
    while high > 1.15 * low:
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if enough(middle) else (low, middle)
    return low


def _mix(
    energy: Objective,
    latent: FloatArray,
    energies: FloatArray,
    stage: Stage,
    rng: np.random.Generator,
) -> None:
    """Move the chains until they have mostly forgotten their start, and tune the stage."""
    memory = np.ones(len(latent))
    while memory.mean() > stage.memory and stage.moves < 10 + 2 * latent.shape[1]:
        accepted, kept = _move(energy, latent, energies, stage, rng)
        memory *= np.where(accepted, kept, 1)
        fresh = kept == 0
        stage.fresh = float(np.clip(3 * accepted[fresh].sum() / (fresh.sum() + 1), 0.1, 0.9))
        rate = (accepted[~fresh].sum() + 0.3) / ((~fresh).sum() + 1)
        stage.step = min(stage.step * math.exp(2 * (rate - 0.3)), 0.9)
        stage.moves += 1


def _move(
    energy: Objective,
    latent: FloatArray,
    energies: FloatArray,
    stage: Stage,
    rng: np.random.Generator,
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
    step = np.where(fresh, 1, np.minimum(stage.step * np.exp(rng.uniform(-1, 0.5, count)), 0.99))
    kept = np.sqrt(1 - step**2)
    noise = step[:, None] * rng.standard_normal(latent.shape)
    trial = proposal.place(components, noise, kept[:, None] * proposal.offsets(components, latent))
    trial_energies = energy(trial)
    with np.errstate(invalid="ignore"):
        ratio = stage.heat * (energies - trial_energies) + log_prior(trial) - log_prior(latent)
    accepted = ratio + log_density - proposal.log_density(trial) > -rng.standard_exponential(count)
    latent[accepted], energies[accepted] = trial[accepted], trial_energies[accepted]
    return accepted, kept
