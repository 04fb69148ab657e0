"""A mixture of Student's t that is fitted to the states of chains, and guides their moves."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import bare_helper, vectorised
from mmlfit.core.extremes import TINY

_FREEDOM = 8.0
# So many rounds of EM fit a guide.
_ROUNDS = 3
# Chains that have not parted leave a singular spread, and a part can be left with no state.
_LEAST_VARIANCE, _LEAST_MASS, _RIDGE = 1e-30, 1e-9, 1e-9


class Guide(NamedTuple):
    """For each part: its share, log-height, centre, lower triangular factor and that's inverse."""

    shares: FloatArray
    heights: FloatArray
    centres: FloatArray
    factors: FloatArray
    inverses: FloatArray

    @classmethod
    def of(cls, masses: FloatArray, centres: FloatArray, spreads: FloatArray) -> Self:
        factors: Any = np.linalg.cholesky(spreads)
        inverses: Any = np.linalg.inv(factors)
        shares, dimension = masses / masses.sum(), centres.shape[1]
        widths = np.diagonal(factors, axis1=1, axis2=2) * math.sqrt(_FREEDOM * math.pi)
        constant = math.lgamma((_FREEDOM + dimension) / 2) - math.lgamma(_FREEDOM / 2)
        heights = np.log(shares) - np.log(widths).sum(axis=1) + constant
        return cls(shares, heights, centres, factors, inverses)

    @classmethod
    def fitted(cls, states: FloatArray, parts: int, rng: np.random.Generator) -> Self:
        """Each part is drawn a little towards the spread of all."""
        size, dimension = states.shape
        offsets = states - states.mean(axis=0)
        whole = offsets.T @ offsets / size
        whole += np.diag(_RIDGE * whole.diagonal() + _LEAST_VARIANCE)
        centres = states[rng.integers(size, size=parts)]
        guide = cls.of(np.ones(parts), centres, whole[None].repeat(parts, axis=0))
        for _ in range(_ROUNDS if parts > 1 else 1):
            shares = _all_shares(guide, states).T
            mass = shares.sum(axis=1) + _LEAST_MASS
            centres = shares @ states / mass[:, None]
            offsets = states - centres[:, None]
            squares = (offsets * shares[..., None]).transpose(0, 2, 1) @ offsets
            spreads = (squares + dimension / parts * whole) / (mass + dimension)[:, None, None]
            guide = cls.of(mass, centres, spreads)
        return guide


@vectorised
def log_guide(guide: Guide, state: FloatArray, found: FloatArray) -> float:
    """The log-density. ``found``, (2, parts), gets each part's share and squared distance."""
    total = TINY
    for part in range(len(guide.shares)):
        distance = 0.0
        for i in range(len(state)):
            unit = 0.0
            for j in range(i + 1):
                unit += guide.inverses[part, i, j] * (state[j] - guide.centres[part, j])
            distance += unit * unit
        fall = (_FREEDOM + len(state)) / 2 * math.log(1 + distance / _FREEDOM)
        found[0, part], found[1, part] = math.exp(guide.heights[part] - fall), distance
        total += found[0, part]
    for part in range(len(guide.shares)):
        found[0, part] /= total
    return math.log(total)


@vectorised
def _all_shares(guide: Guide, states: FloatArray) -> FloatArray:
    shares, found = np.empty((len(states), len(guide.shares))), np.empty((2, len(guide.shares)))
    for row in range(len(states)):
        log_guide(guide, states[row], found)
        for part in range(len(guide.shares)):
            shares[row, part] = found[0, part]
    return shares


@bare_helper
def guided_move(
    guide: Guide,
    state: FloatArray,
    found: FloatArray,
    step: float,
    rng: np.random.Generator,
    moved: FloatArray,
) -> None:
    """A move that is reversible under the guide. A step of 1 forgets the state altogether.

    It keeps a share of the offset from one centre, and adds noise as wide as that offset implies.
    """
    local, part, left = step < 1, 0, rng.random()
    while part < len(guide.shares) - 1:
        left -= found[0, part] if local else guide.shares[part]
        if left < 0:
            break
        part += 1
    squares = 2 * rng.standard_gamma((_FREEDOM + local * len(state)) / 2)
    width = step * math.sqrt((_FREEDOM + (found[1, part] if local else 0.0)) / squares)
    for i in range(len(state)):
        moved[i] = width * rng.standard_normal()
    kept = math.sqrt(1 - step * step)
    for i in range(len(state) - 1, -1, -1):
        centre, shift = guide.centres[part, i], 0.0
        for j in range(i + 1):
            shift += guide.factors[part, i, j] * moved[j]
        moved[i] = centre + kept * (state[i] - centre) + shift
