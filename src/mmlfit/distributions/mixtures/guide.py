"""A mixture of Student's t that is fitted to the states of chains, and guides their moves."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import bare_helper, vectorised
from mmlfit.core.extremes import TINY

_FREEDOM = 8.0
# Chains that have not parted leave a singular spread, and a part can be left with no state.
_LEAST_VARIANCE, _LEAST_MASS = 1e-30, 1e-9
# A part borrows so many states for each coordinate, with so many times its own variances, but at
# least this share of those of all the states.
_BORROWED_EACH, _WIDER, _NARROWEST = 0.7, 2.0, 1e-5
# A unit of distance is this quantile of the moves over so many states.
_LONG_STEP, _LAG = 0.75, 5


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
    def fitted(cls, states: FloatArray, parts: int, rng: np.random.Generator) -> "Guide":
        """Each part is drawn towards uncorrelated coordinates, somewhat wider than its own.

        The spread of all the states would not do for that, as it spans the gaps between modes.
        """
        whole, dimension = states.var(axis=0) + _LEAST_VARIANCE, states.shape[1]

        def of_shares(shares: FloatArray) -> Guide:
            mass, borrowed = shares.sum(axis=1) + _LEAST_MASS, _BORROWED_EACH * dimension
            centres = shares @ states / mass[:, None]
            offsets = states - centres[:, None]
            squares = (offsets * shares[..., None]).transpose(0, 2, 1) @ offsets
            own = squares.reshape(parts, -1)[:, :: dimension + 1]
            own += borrowed * np.minimum(_WIDER * own / mass[:, None] + _NARROWEST * whole, whole)
            return cls.of(mass, centres, squares / (mass + borrowed)[:, None, None])

        guide = of_shares(_seeded(states, whole, parts, rng))
        return of_shares(_all_shares(guide, states).T)


def _seeded(
    states: FloatArray, whole: FloatArray, parts: int, rng: np.random.Generator
) -> FloatArray:
    """Each state's part, (parts, states), around seeds that lie apart, as in k-means++.

    The unit is how far a chain moves in a few states, so that separate modes get their own parts.
    """
    steps = np.sort((states[_LAG:] - states[:-_LAG]) ** 2, axis=0)
    units = steps[int(_LONG_STEP * len(steps))] + _NARROWEST * whole
    distances, odds = np.empty((parts, len(states))), np.ones(len(states))
    for part, chance in enumerate(rng.random(parts)):
        seed = states[odds.cumsum()[:-1].searchsorted(chance * odds.sum())]
        distances[part] = np.log1p((states - seed) ** 2 / units).sum(axis=1)
        odds = distances[: part + 1].min(axis=0) ** 2
    return 1.0 * (distances.argmin(axis=0) == np.arange(parts)[:, None])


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
