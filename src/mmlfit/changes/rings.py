"""Flat stretches that take turns: the rival of a season that no calendar suggests.

A few levels follow one another in a ring, each for about its own time, in autoregressive noise.
The lengths here are quick ones, which only choose between the two accounts.
"""

import math

import numpy as np

from mmlfit.changes.noise.rough import rough_noise
from mmlfit.changes.pattern import Pattern
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled

# A ring has up to so many levels. They, their turns and the noise are fitted again so many times.
_MOST_LEVELS, _ROUNDS = 4, 3
# A ring that goes round less often than this share of the cycles follows something else.
_LEAST_SHARE = 2 / 3
# A squared step, in sd, below which its neighbours leave a turn no more room.
_BLUNTEST = 0.5


def only_traces_steps(value: FloatArray, jitter: FloatArray, season: Pattern) -> bool:
    """Whether a ring tells these columns, which have no gaps, at least as briefly as the season."""
    if season.blocks is not None and season.size < _MOST_LEVELS:
        return True  # It is a ring that keeps exact time.
    n, period = value.shape[1], season.period
    phase = np.arange(n) % period

    def length(means: FloatArray, size: int) -> float:
        variance = rough_noise(value - means).variance + jitter
        return (n * np.log(variance) + size * math.log(n)).sum() / 2

    def ring_length(count: int) -> float:
        states, means = _parts(season.values, count)[phase], season.at(phase)
        levels = _levels(value, states, count)
        for _ in range(_ROUNDS):
            pacf, _, variance = rough_noise(value - means)
            roots, precision = pacf[:, 0].copy(), 1 / (variance + jitter)
            states = _turns(value, levels, roots, precision, math.log(period / count))
            levels = _levels(value, states, count)
            means = levels[:, states]
        # A small step is stated loosely.
        sharpness = precision @ (levels - np.roll(levels, 1, axis=1)) ** 2
        looseness = n / period * np.log1p(1 / sharpness.clip(_BLUNTEST)).sum()
        return length(means, count - 1) + _timing_cost(states, count, period) - looseness

    own = length(season.at(phase), season.size) + season.cost
    return any(ring_length(count) < own for count in range(2, _MOST_LEVELS + 1))


def _parts(pattern: FloatArray, count: int) -> IntArray:
    """Number the phases by the best of the ways to part the cycle evenly."""
    period = pattern.shape[1]
    edges = np.arange(count + 1) * period // count
    totals = np.tile(pattern, 2).cumsum(axis=1)[:, np.arange(period)[:, None] + edges]
    last = int((np.diff(totals) ** 2).sum(axis=(0, 2)).argmax())
    return np.roll(np.repeat(np.arange(count), np.diff(edges)), last + 1)


def _levels(value: FloatArray, states: IntArray, count: int) -> FloatArray:
    rows = np.maximum(np.bincount(states, minlength=count), 1)
    return np.array([np.bincount(states, row, count) for row in value]) / rows


def _timing_cost(states: IntArray, count: int, period: int) -> float:
    """Each level's usual time, and how far each stretch is from that, as Laplace noise."""
    cuts = np.flatnonzero(np.diff(states)) + 1
    if len(cuts) < _LEAST_SHARE * count * len(states) / period:
        return math.inf
    times, own = np.diff(cuts), states[cuts[:-1]]
    miss = np.abs(times - _levels(times[None], own, count)[0, own]).mean()
    return len(times) * math.log1p(2 * math.e * miss) + count * math.log(period)


@compiled
def _turns(
    value: FloatArray, levels: FloatArray, roots: FloatArray, precision: FloatArray, price: float
) -> IntArray:
    """Each row's level on the likeliest path, where each turn has a price."""
    (columns, n), count = value.shape, levels.shape[1]
    best = np.zeros((n, count))
    turned, states = np.zeros((n, count), np.int64), np.zeros(n, np.int64)
    for t in range(1, n):
        for now in range(count):
            last, stay, turn = (now - 1) % count, 0.0, -price
            for c in range(columns):
                left = value[c, t] - levels[c, now] - roots[c] * value[c, t - 1]
                stay -= precision[c] * (left + roots[c] * levels[c, now]) ** 2 / 2
                turn -= precision[c] * (left + roots[c] * levels[c, last]) ** 2 / 2
            turned[t, now] = best[t - 1, last] + turn > best[t - 1, now] + stay
            best[t, now] = max(best[t - 1, last] + turn, best[t - 1, now] + stay)
            if best[t, now] > best[t, states[t]] or now == 0:
                states[t] = now
    for t in range(n - 1, 0, -1):
        states[t - 1] = (states[t] - turned[t, states[t]]) % count
    return states
