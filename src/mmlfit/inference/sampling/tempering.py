"""Populations of Markov chains, cooled by degrees into the target. They need no gradient.

One population explores, from the prior. For a mass, independent populations start from a proposal
that imitates the target: that path is short, and has none of the abrupt changes of shape that bias
a mass taken along the other. But it misses what the proposal lacks, as most of a thin ridge,
so they can also retrace the explorer's path. Their spread gives the error.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.random import Generator

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective
from mmlfit.core.extremes import LARGEST_EXPONENT
from mmlfit.core.progress import progress, track
from mmlfit.core.quadrature import log_sum
from mmlfit.inference.sampling.points import (
    WeightedPoints,
    effective_size,
    next_rise,
    normalised,
    resample,
)
from mmlfit.inference.sampling.proposal import GaussianProposal, Symmetries, fit_proposal

# Enough populations for their spread to give an error, and the states kept of each chain.
POPULATIONS, _KEPT_STATES = 16, 4
# The share of its start that a chain may keep. Moves find a narrow mode sooner than more chains do,
# but where the shape is known, an exploring chain may keep the second share.
_MEMORY, _BRIEF_MEMORY = 0.15, 0.45
# A stage ends after so many moves, and one more for each coordinate, even if the chains stick.
_MOST_MOVES = 10
# Fresh draws are tried at so many times their rate of acceptance, but neither move dies out.
_FRESH_RATIO, _FRESH_RANGE = 3, (0.1, 0.9)
# Steps are tuned to be accepted at this rate, near the best for a random walk.
_FIRST_STEP, _MOST_STEP, _ACCEPTANCE = 0.5, 0.9, 0.3
# Each step is scaled by a log-uniform factor, to suit several scales, but stays below a fresh draw.
_LOG_JITTER, _MOST_JITTERED = (-1, 0.5), 0.99
# The first draws are so many times the population. They grow, by at most the second factor, while
# under this share is possible.
_FIRST_DRAWS, _MOST_GROWTH, _LEAST_POSSIBLE = 4, 128, 1 / 16
# Where masses hang on them, this share of the chains stays effective at each rise.
_EFFECTIVE_SHARE = 0.7


class NoSupportError(ValueError):
    """Every draw from the prior has infinite energy."""


@dataclass
class Chains:
    """Chains on the proposal times ``exp(-power * energy - pull * ln(proposal / prior))``.

    A share of their moves are ``fresh`` draws from the proposal, and the rest are steps.
    """

    target: Objective
    latent: FloatArray
    energy: FloatArray
    rng: Generator
    power: float = 0.0
    fresh: float = _FRESH_RANGE[1]
    step: float = _FIRST_STEP
    stages: list[tuple[float, GaussianProposal]] = field(default_factory=list)
    """The powers by which an exploring population came, and the proposal at each."""
    visited: list[tuple[FloatArray, FloatArray]] = field(default_factory=list)
    """Its points and their energies before each of those."""

    @property
    def best(self) -> FloatArray:
        return self.latent[np.argmin(self.energy)]

    def left_behind(self) -> FloatArray:
        """Earlier points that were as good as some chain is now."""
        return np.vstack([past[own < self.energy.max()] for past, own in self.visited])

    def keep(self, chosen: np.ndarray, rise: float) -> None:
        self.latent, self.energy = self.latent[chosen], self.energy[chosen]
        self.power = 1.0 if rise == 1 - self.power else self.power + rise

    def mix(self, proposal: GaussianProposal, pull: float, memory: float) -> int:
        """Move until only so much of the start is remembered, tuning the moves. Count them."""
        left, moves, walk = np.ones(len(self.latent)), 0, self.walk(proposal, pull)
        while left.mean() > memory and moves < _MOST_MOVES + self.latent.shape[1]:
            accepted, kept = next(walk)
            left *= np.where(accepted, kept, 1)
            fresh = kept == 0
            tried = _FRESH_RATIO * accepted[fresh].sum() / (fresh.sum() + 1)
            self.fresh = float(np.clip(tried, *_FRESH_RANGE))
            rate = (accepted[~fresh].sum() + _ACCEPTANCE) / ((~fresh).sum() + 1)
            self.step = min(self.step * math.exp(2 * (rate - _ACCEPTANCE)), _MOST_STEP)
            moves += 1
        return moves

    def walk(
        self, proposal: GaussianProposal, pull: float
    ) -> Iterator[tuple[np.ndarray, FloatArray]]:
        """Metropolis moves of every chain. Each yields which moved, and what each would keep.

        A step is autoregressive within the chain's own component. Like a fresh draw it leaves the
        proposal invariant, so both are accepted by the ratio of target to proposal.
        """
        latent, rng, count = self.latent, self.rng, len(self.latent)
        here = proposal.measure(latent)
        while True:
            own = (np.cumsum(here.parts.T[:-1], axis=0) < rng.random(count)).sum(axis=0)
            fresh = rng.random(count) < self.fresh
            components = np.where(fresh, proposal.choose(rng.random(count)), own)
            jittered = self.step * np.exp(rng.uniform(*_LOG_JITTER, count))
            step = np.where(fresh, 1, np.minimum(jittered, _MOST_JITTERED))
            kept = np.sqrt(1 - step**2)
            offsets = kept[:, None] * proposal.offsets(components, latent, here.straight)
            noise = step[:, None] * rng.standard_normal(latent.shape)
            trial = proposal.place(components, noise, offsets)
            energy, there = self.target(trial), proposal.measure(trial)
            with np.errstate(invalid="ignore"):
                gain = there.log_masses - here.log_masses
                ratio = self.power * (self.energy - energy) + pull * gain
            accepted = ratio > -rng.standard_exponential(count)
            for old, new in zip((latent, self.energy, *here), (trial, energy, *there), strict=True):
                old[accepted] = new[accepted]
            yield accepted, kept


def explore(
    energy: Objective,
    dimension: int,
    size: int,
    rng: Generator,
    most_stages: int,
    symmetries: Symmetries,
    brief: bool,
) -> Chains:
    """Cool one population, each time as far as leaves half of it effective."""
    chains = Chains(energy, *_prior_draws(energy, dimension, _FIRST_DRAWS * size, rng), rng)
    with progress("Exploring") as advance:
        for _ in range(most_stages):
            rise = next_rise(chains.energy, 1 - chains.power, size / 2)
            weights = normalised(-rise * chains.energy)
            cooled, effective = (
                partial(_cooled, energy, chains.power + rise),
                effective_size(weights),
            )
            proposal = fit_proposal(chains.latent, weights, effective, cooled, symmetries, 1)
            chains.visited.append((chains.latent, chains.energy))
            chains.keep(resample(weights, size, rng), rise)
            chains.stages.append((chains.power, proposal))
            chains.latent = proposal.matched(chains.latent)
            chains.mix(proposal, 1.0, _BRIEF_MEMORY if brief else _MEMORY)
            advance()
            if chains.power == 1:
                break
    return chains


def tempered_sample(
    energy: Objective, proposal: GaussianProposal, size: int, rng: Generator
) -> WeightedPoints:
    """Carry independent populations of ``size`` chains each from the proposal to the target."""
    latent = proposal.draws(count := POPULATIONS * size, rng)
    chains, log_z = Chains(energy, latent, energy(latent), rng), np.zeros(POPULATIONS)
    if not np.isfinite(chains.energy).any():
        raise NoSupportError(f"none of {count:,} draws near the points that do")
    with progress("Tempering") as advance:
        while chains.power < 1:
            excess = chains.energy - proposal.log_masses(chains.latent)
            rise = next_rise(excess, 1 - chains.power, _EFFECTIVE_SHARE * count)
            log_z += _raise_populations(chains, excess, rise, size)
            moves = chains.mix(proposal, chains.power, _MEMORY)
            advance()
    return _last_states(chains, proposal, log_z, moves)


def retraced_sample(explorer: Chains, size: int, rng: Generator) -> WeightedPoints:
    """Carry independent populations of ``size`` chains each from the prior, by its stages."""
    latent = rng.standard_normal((_FIRST_DRAWS * POPULATIONS * size, explorer.latent.shape[1]))
    chains = Chains(explorer.target, latent, explorer.target(latent), rng)
    log_z = np.zeros(POPULATIONS)
    for power, proposal in track(explorer.stages, "Tempering"):
        log_z += _raise_populations(chains, chains.energy, power - chains.power, size)
        chains.latent = proposal.matched(chains.latent)
        moves = chains.mix(proposal, 1.0, _MEMORY)
    return _last_states(chains, proposal, log_z, moves)


def _raise_populations(chains: Chains, excess: FloatArray, rise: float, size: int) -> FloatArray:
    """Resample each population by itself, and return the log of the mass that each keeps."""
    gains = -rise * excess.reshape(POPULATIONS, -1)
    rows = [resample(normalised(row), size, chains.rng) for row in gains]
    chains.keep((rows + gains.shape[1] * np.arange(POPULATIONS)[:, None]).ravel(), rise)
    return log_sum(gains) - math.log(gains.shape[1])


def _last_states(
    chains: Chains, proposal: GaussianProposal, log_z: FloatArray, moves: int
) -> WeightedPoints:
    count, states, walk = len(chains.latent), [], chains.walk(proposal, 1.0)
    for _ in range(_KEPT_STATES):
        for _ in range(1 + moves // _KEPT_STATES):
            next(walk)
        states.append(np.column_stack([chains.energy, chains.latent]))
    kept = np.stack(states, axis=1).reshape(count * _KEPT_STATES, -1)
    energies = kept[:, 0].copy()
    log_mass = np.repeat(log_z, len(kept) // POPULATIONS) - math.log(len(kept))
    log_mass += np.where(np.isfinite(energies), energies, 0)
    latent = kept[:, 1:].copy()
    sample = WeightedPoints(latent, energies, log_mass, POPULATIONS, "tempering", proposal)
    return sample.lacking(math.sqrt(max(_skewed_variance(log_z) - sample.log_z_error**2, 0)))


def _skewed_variance(log_z: FloatArray) -> float:
    """That of the populations' mean mass, if theirs are log-normal. Where they differ by factors,
    most runs lack the rare large one, and their own spread then shows too little. The mean is no
    further out than a single population typically is."""
    variance = float(log_z[np.isfinite(log_z)].var(ddof=1))
    most = variance * (1 + variance / 4)
    return min(math.expm1(min(variance, LARGEST_EXPONENT)) / POPULATIONS, most)


def spread(energy: Objective, sample: WeightedPoints, size: int, rng: Generator) -> Chains:
    """Chains that start at a sample's points and show what lies round them."""
    assert sample.proposal is not None
    chosen = resample(sample.weights, size, rng)
    chains = Chains(energy, sample.latent[chosen], sample.energy[chosen], rng, 1.0, _FRESH_RANGE[0])
    chains.mix(sample.proposal, 1.0, 0.0)
    return chains


def _cooled(energy: Objective, power: float, latent: FloatArray) -> FloatArray:
    return power * energy(latent)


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
