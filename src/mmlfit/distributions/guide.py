"""A mixture of Student's t that is fitted to the states of chains, and guides their moves."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import inner, vectorised
from mmlfit.core.extremes import TINY

_FREEDOM = 8.0
# A guide has a component for so many states for each coordinate, up to a number, and so many
# rounds of EM fit it.
_STATES_EACH, _MOST_PARTS, _ROUNDS = 15, 4, 3
# Chains that have not parted leave a singular spread, and a component can be left with no state.
_LEAST = 1e-9


class Guide(NamedTuple):
    """For each component: its log share, centre, lower triangular factor, and that's inverse."""

    log_shares: FloatArray
    centres: FloatArray
    factors: FloatArray
    inverses: FloatArray

    @classmethod
    def of(cls, shares: FloatArray, centres: FloatArray, spreads: FloatArray) -> Self:
        factors: Any = np.linalg.cholesky(spreads)
        inverses: Any = np.linalg.inv(factors)
        return cls(np.log(shares / shares.sum()), centres, factors, inverses)

    @classmethod
    def standard(cls, dimension: int) -> Self:
        return cls.of(np.ones(1), np.zeros((1, dimension)), np.eye(dimension)[None])

    @classmethod
    def fitted(cls, states: FloatArray, rng: np.random.Generator) -> Self:
        """Each component is drawn a little towards the spread of all."""
        size, dimension = states.shape
        parts = min(max(size // (_STATES_EACH * dimension), 1), _MOST_PARTS)
        offsets = states - states.mean(axis=0)
        whole = offsets.T @ offsets / size + _LEAST * np.eye(dimension)
        centres = states[rng.integers(size, size=parts)]
        guide = cls.of(np.ones(parts), centres, whole[None].repeat(parts, axis=0))
        for _ in range(_ROUNDS if parts > 1 else 1):
            shares = _shares(guide, states)[0].T
            mass = shares.sum(axis=1) + _LEAST
            centres = shares @ states / mass[:, None]
            offsets = states - centres[:, None]
            squares = (offsets * shares[..., None]).transpose(0, 2, 1) @ offsets
            spreads = (squares + dimension / parts * whole) / (mass + dimension)[:, None, None]
            guide = cls.of(mass, centres, spreads)
        return guide

    def log_density(self, states: FloatArray) -> FloatArray:
        return _shares(self, np.ascontiguousarray(states))[1]

    def move(self, states: FloatArray, steps: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Moves that are reversible under the guide. A step of 1 forgets the state altogether."""
        states = np.ascontiguousarray(states)
        shares = np.where((steps == 1)[:, None], np.exp(self.log_shares), _shares(self, states)[0])
        parts = (shares.cumsum(axis=1)[:, :-1] < rng.random((len(states), 1))).sum(axis=1)
        squares = rng.chisquare(_FREEDOM + states.shape[1] * (steps < 1))
        noise = rng.standard_normal(states.shape) * (steps / np.sqrt(squares))[:, None]
        return _move(self, states, parts, np.sqrt(1 - steps**2), noise)


@inner
def _distance(guide: Guide, part: int, states: FloatArray, row: int) -> float:
    """The squared distance of one state from one centre, in that component's standard units."""
    distance = 0.0
    for i in range(states.shape[1]):
        unit = 0.0
        for j in range(i + 1):
            unit += guide.inverses[part, i, j] * (states[row, j] - guide.centres[part, j])
        distance += unit * unit
    return distance


@vectorised
def _shares(guide: Guide, states: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each component's share of each state, and the log-density there."""
    (size, dimension), parts = states.shape, len(guide.centres)
    power = (_FREEDOM + dimension) / 2
    shares, logs = np.empty((size, parts)), np.empty(size)
    for part in range(parts):
        height = guide.log_shares[part] + math.lgamma(power) - math.lgamma(_FREEDOM / 2)
        for i in range(dimension):
            height -= math.log(guide.factors[part, i, i] * math.sqrt(_FREEDOM * math.pi))
        for row in range(size):
            distance = _distance(guide, part, states, row)
            shares[row, part] = math.exp(height - power * math.log(1 + distance / _FREEDOM))
    for row in range(size):
        total = TINY
        for part in range(parts):
            total += shares[row, part]
        for part in range(parts):
            shares[row, part] /= total
        logs[row] = math.log(total)
    return shares, logs


@vectorised
def _move(
    guide: Guide, states: FloatArray, parts: IntArray, kept: FloatArray, noise: FloatArray
) -> FloatArray:
    """Keep a share of each offset from its centre, and add noise as wide as that offset implies."""
    moved = np.empty_like(states)
    for row in range(len(states)):
        part = parts[row]
        width = math.sqrt(_FREEDOM + (_distance(guide, part, states, row) if kept[row] else 0.0))
        for i in range(states.shape[1]):
            centre, shift = guide.centres[part, i], 0.0
            for j in range(i + 1):
                shift += guide.factors[part, i, j] * noise[row, j]
            moved[row, i] = centre + kept[row] * (states[row, i] - centre) + width * shift
    return moved
