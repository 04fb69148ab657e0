"""Scales that multiply normal effects, as ``tau`` does in ``mu + tau * z``.

Where the data pin the product, z runs along ``1 / tau``: a thin, curved ridge with a long tail,
which no fitted shape follows far enough.

Correlated effects are ``L z``, with L triangular. The energy's slopes in each group's z, at 0, are
then a constant row times L, which shows L, and so how each parameter enters each of its entries.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.descent import Objective
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import IndependentNormals, Prior

# Longer vectors hold effects, not scales. A group has at most so many correlated effects.
_MOST_SCALES, _MOST_CORRELATED = 8, 4
# The test moves a scale between these latent values, with the other coordinates within the third.
# Undoing that in the effects must undo all but this share of the energy's change.
_FROM, _TO, _SPREAD, _LEFT_OVER = 0.1, 0.3, 0.3, 1e-6
# Slopes are differences over this latent step, and good to this share.
_STEP, _SAME = 1e-4, 1e-4


def _cosine(sine: FloatArray) -> FloatArray:
    return np.sqrt(1 - sine**2)


def _secant(value: FloatArray) -> FloatArray:
    return 1 / np.cosh(value)


# A scale may be given as itself, as a variance or as a logarithm; a correlation as itself, as its
# inverse tanh or as an angle.
_LINKS = np.abs, np.sqrt, np.exp
_ENTRY_LINKS = np.positive, np.sqrt, np.exp, _cosine, np.tanh, _secant, np.sin, np.cos


class Multiplier(NamedTuple):
    """One entry of a prior, on a latent ``axis``, that multiplies the latent ``effects``.

    With ``sources``, it is a factor of the weight with which those are added to the effects.
    """

    axis: int
    prior: Prior
    entry: int
    effects: IntArray = np.empty(0, dtype=np.int64)
    link: Callable[[FloatArray], FloatArray] = np.positive
    sources: IntArray | None = None
    size: float = 1.0

    def scales(self, latent: FloatArray) -> FloatArray:
        own = latent[:, [self.axis] * self.prior.dimension]
        with np.errstate(all="ignore"):
            return self.size * self.link(self.prior.from_latent(own)[:, [self.entry]])


def find_multipliers(energy: Objective, layout: Layout) -> tuple[Multiplier, ...]:
    entries = [
        Multiplier(layout.axes[name].start + entry, prior, entry)
        for name, prior in layout.priors.items()
        if prior.elementwise and prior.dimension <= _MOST_SCALES and not prior.discrete
        for entry in range(prior.dimension)
    ]
    sets = list(_effect_sets(layout))
    found: list[Multiplier] = []
    for size in sorted({len(one) for one in sets}):
        alike = [one for one in sets if len(one) == size]
        small = 1 < len(alike) <= min(_MOST_CORRELATED, size - 1)
        correlated = _correlating(energy, layout, entries, np.array(alike)) if small else []
        found += correlated or _scaling(energy, layout, entries, alike)
    return tuple(found)


def _effect_sets(layout: Layout) -> Iterator[IntArray]:
    """The axes of each centred normal parameter; of each kind of effect, in a table of them."""
    for name, prior in layout.priors.items():
        if isinstance(prior, IndependentNormals) and prior.dimension and not prior.mean.any():
            axes = np.arange(layout.dimension)[layout.axes[name]]
            if len(prior.shape) == 2 and min(prior.shape) <= _MOST_CORRELATED:
                yield from axes.reshape(prior.shape).swapaxes(0, int(np.argmin(prior.shape)))
            else:
                yield axes


def _scaling(
    energy: Objective, layout: Layout, entries: list[Multiplier], sets: list[IntArray]
) -> list[Multiplier]:
    """Those for which a larger scale with smaller effects leaves the energy as it was."""
    together = [np.concatenate(sets)] * (len(sets) > 1)
    candidates = [
        one._replace(effects=effects, link=link)
        for effects, one in product([*sets, *together], entries)
        if one.axis not in effects
        for link in (_LINKS if one.prior.limits()[0, one.entry] >= 0 else [np.exp])
    ]
    if not candidates:
        return []
    base = np.random.default_rng(0).uniform(-_SPREAD, _SPREAD, layout.dimension)
    trials = np.tile(base, (len(candidates), 3, 1))
    for rows, candidate in zip(trials, candidates, strict=True):
        rows[:, candidate.axis] = _FROM, _TO, _TO
        with np.errstate(all="ignore"):
            ratio = np.divide(*candidate.scales(rows[:2])[:, 0])
        rows[2, candidate.effects] *= ratio if 0 < ratio < 1 else 1
    first, moved, undone = energy(trials.reshape(-1, layout.dimension)).reshape(-1, 3).T
    with np.errstate(invalid="ignore"):
        passed = np.abs(undone - first) < _LEFT_OVER * np.abs(moved - first)
    return [one for one, kept in zip(candidates, passed, strict=True) if kept]


def _correlating(
    energy: Objective, layout: Layout, entries: list[Multiplier], sets: IntArray
) -> list[Multiplier]:
    """The factors of each entry of L, if these sets of effects are correlated."""
    entries, plain = [one for one in entries if one.axis not in sets], np.zeros(layout.dimension)
    for one in entries:  # L is taken to be diagonal where its signed parameters are 0.
        if np.prod(np.sign(one.prior.limits()[:, one.entry])) < 0:
            plain[one.axis] = one.prior.to_latent(np.zeros((1, one.prior.dimension)))[0, one.entry]
    moves = np.eye(layout.dimension)[[one.axis for one in entries]]
    first, *moved = energy(np.vstack([plain, plain + _TO * moves]))
    idle = np.isclose(moved, first, rtol=_LEFT_OVER**2, atol=0)
    if not idle.any():
        return []
    hubs, moves = [one for one, kept in zip(entries, idle, strict=True) if kept], moves[idle]
    usual = plain + _TO * moves.sum(axis=0)
    places = np.vstack([plain, usual, usual + _TO * moves])
    if (factors := _factors(energy, places, sets)) is None:
        return []
    factor, present = (
        factors[0],
        np.abs(factors[0]) > _SAME * np.abs(factors[0]).max(axis=1)[:, None],
    )
    order = np.argsort(present.sum(axis=1), kind="stable")
    if np.triu(present[np.ix_(order, order)], 1).any() or present.sum() == len(sets):
        return []

    def of_entry(row: int, column: int) -> list[Multiplier]:
        found = []
        for hub, place, other in zip(hubs, places[2:], factors[1:], strict=True):
            change = other[row, column] / factor[row, column]
            for link in _ENTRY_LINKS if abs(change - 1) > _SAME else ():
                own = hub._replace(effects=sets[row], link=link)
                before, after = own.scales(np.vstack([usual, place]))[:, 0]
                if math.isclose(after, change * before, rel_tol=_SAME):
                    found.append(own)
                    break
        return found

    def at_usual(own: list[Multiplier]) -> float:
        return math.prod(one.scales(usual[None]).item() for one in own)

    diagonal = {row: of_entry(row, row) for row in order}
    found = [one for own in diagonal.values() for one in own]
    for column, row in product(order, order):
        if row != column and present[row, column] and (own := of_entry(row, column)):
            size = factor[row, column] / factor[row, row] * at_usual(diagonal[row]) / at_usual(own)
            own[0] = own[0]._replace(size=size)
            found += [one._replace(sources=sets[column]) for one in own]
    return found


def _factors(energy: Objective, places: FloatArray, sets: IntArray) -> FloatArray | None:
    """L at each place but the first, where it is taken as the identity. None if there is no L."""
    steps = _STEP * np.eye(places.shape[1])[sets.T.ravel()]
    rows = places[:, None, None] + np.stack([steps, -steps])
    energies = energy(rows.reshape(-1, places.shape[1])).reshape(len(places), 2, -1, len(sets))
    if not np.isfinite(energies).all():
        return None
    first, *others = energies[:, 0] - energies[:, 1]
    factors = np.linalg.pinv(first) @ others
    fits = np.abs(first @ factors - others).max() < _SAME * np.abs(others).max()
    return factors if fits and np.diagonal(factors[0]).min() > 0 else None
