"""Parameters that can swap without changing the distribution, and one labelling of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.extremes import TINY
from mmlfit.inference.sampling.copies import CHECKED_POINTS, SAME, Components
from mmlfit.models.contract import Problem
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Dirichlet

# Longer axes hold effects of groups, not components. In a set up to the second size, two pairs may
# swap at once. Each candidate costs one likelihood, so there are at most so many.
_MOST_SLOTS, _MOST_FOR_TWO_PAIRS, _MOST_CANDIDATES = 8, 6, 2000
# Before any are sampled, the draws keep to where a model should be well behaved.
_TRIAL_SPREAD = 0.5
# Latent values at which two priors must agree.
_PROBES = np.array([[-2.0], [-0.5], [0.5], [2.0]])
# Rounds of moving each draw to its copy nearest the others, and of measuring their spread.
_ROUNDS = 4

Slots = list[IntArray]
"""Sets of columns, of one size, that might stand in for each other."""
Pairs = tuple[tuple[int, int], ...]


class Swap(NamedTuple):
    """Columns in a new order, times a sign, plus a shift: a share w may turn into 1 - w."""

    order: IntArray
    sign: FloatArray
    shift: FloatArray

    def __call__(self, points: FloatArray) -> FloatArray:
        return points[..., self.order] * self.sign + self.shift


@dataclass(frozen=True)
class Labelling:
    """Swaps under which the prior and the distribution are both the same."""

    swaps: list[Swap]

    @classmethod
    def of(cls, problem: Problem, draws: FloatArray) -> "Labelling":
        draws, swaps = draws[:CHECKED_POINTS], list(_candidates(problem.layout))
        for rows in (draws[:1], draws):
            if swaps:
                logs = problem.log_likelihood(np.vstack([rows, *(swap(rows) for swap in swaps)]))
                own, *others = logs.reshape(-1, len(rows))
                kept = [np.abs(other - own).max() < SAME for other in others]
                swaps = [swap for swap, keep in zip(swaps, kept, strict=True) if keep]
        if not swaps:
            return cls([])
        # Two groups with the same data share a likelihood, but are not the same.
        apart = problem.divergence(draws[0], np.array([swap(draws[0]) for swap in swaps]))
        return cls([swap for swap, nats in zip(swaps, apart, strict=True) if abs(nats) < SAME])

    @property
    def columns(self) -> list[int]:
        """Those that take part in a swap."""
        moved = [(s.order != np.arange(len(s.order))) | (s.sign < 0) for s in self.swaps]
        return np.flatnonzero(np.any(moved, axis=0)).tolist()

    def components(self) -> IntArray | None:
        """The columns of each component, (K, columns), of the largest set that swaps freely."""
        moved = [np.flatnonzero(s.order != np.arange(len(s.order))) for s in self.swaps]
        best = np.empty((0, 0), dtype=np.int64)
        for column in self.columns:
            # The smallest swap that takes this column to each other place moves two components.
            places = sorted(range(len(moved)), key=lambda place: -len(moved[place]))
            own = {self.swaps[place].order[column]: place for place in places}
            own.pop(column, None)
            if len(own) > max(len(best) - 1, 1):
                first = reduce(np.intersect1d, [moved[place] for place in own.values()])
                rows = np.array(
                    [first, *(self.swaps[place].order[first] for place in own.values())]
                )
                best = rows if len(np.unique(rows)) == rows.size else best
        return best if len(best) else None

    def first(self, point: FloatArray) -> FloatArray:
        """The copy whose values ascend, so that the labels do not depend on the seed."""
        while (best := min((swap(point) for swap in self.swaps), key=tuple)).tolist() < list(point):
            point = best
        return point

    def nearest(self, points: FloatArray, centre: FloatArray) -> FloatArray:
        """Each point's copy that is closest to the centre, in units of the copies' own spread."""
        points = points.copy()
        for _ in range(_ROUNDS):
            spread = np.quantile(np.abs(points - centre), 0.25, axis=0) + TINY
            spread = np.maximum(spread, np.finfo(float).eps * np.abs(points).max(axis=0))

            def distances(rows: FloatArray, spread: FloatArray = spread) -> FloatArray:
                # Logarithms keep one wild column, as of an empty component, from deciding.
                return np.log1p(((rows - centre) / spread) ** 2).sum(axis=1)

            for swap in self.swaps:
                closer = distances(swap(points)) < distances(points)
                points[closer] = swap(points[closer])
        return points


def find_components(problem: Problem) -> Components | None:
    """Three or more parts of a point that can be put in any order, as the prior's draws show."""
    layout = problem.layout
    latent = np.random.default_rng(0).normal(0, _TRIAL_SPREAD, (CHECKED_POINTS, layout.dimension))
    points = layout.from_latent(latent)
    if (columns := Labelling.of(problem, points).components()) is None:
        return None
    # Parts that are idle, or count only by their sum, make one mode and not many.
    merged = points.copy()
    merged[:, columns] = points[:, columns].mean(axis=1, keepdims=True)
    change = problem.log_likelihood(merged) - problem.log_likelihood(points)
    return Components(layout, columns) if np.abs(change).max() > SAME else None


def _candidates(layout: Layout) -> Iterator[Swap]:
    """Swaps that keep the prior: some pairs from each set of slots, and perhaps one reflection."""
    marks, width = _prior_marks(layout), layout.width
    sets = _slot_sets(layout, marks)
    options = [[(), *_pairings(slots, marks)] for slots in sets]
    choices: Iterator[tuple[Pairs, ...]] = product(*options)
    if math.prod(map(len, options)) > _MOST_CANDIDATES:
        # Components that are written alike have the same places in every set.
        choices = (
            choice
            for pair in combinations(range(_MOST_SLOTS), 2)
            for choice in product(*([(), (pair,)] if (pair,) in own else [()] for own in options))
        )
    shares = [None, *np.flatnonzero(_is_share(layout, marks))]
    for choice, share in islice(
        product(islice(choices, _MOST_CANDIDATES), shares), _MOST_CANDIDATES
    ):
        if not any(choice):
            continue
        order, sign, shift = np.arange(width), np.ones(width), np.zeros(width)
        for slots, pairs in zip(sets, choice, strict=True):
            for i, j in pairs:
                order[slots[i]], order[slots[j]] = order[slots[j]], order[slots[i]]
        if share is not None:
            sign[share], shift[share] = -1, 1
        yield Swap(order, sign, shift)


def _prior_marks(layout: Layout) -> FloatArray:
    """Numbers, (probes, width), that are equal in columns whose priors can swap. Else NaN."""
    marks = np.full((len(_PROBES), layout.width), np.nan)
    for name, prior in layout.priors.items():
        if prior.elementwise:
            marks[:, layout.columns[name]] = prior.from_latent(_PROBES.repeat(prior.dimension, 1))
        elif isinstance(prior, Dirichlet):
            marks[:, layout.columns[name]] = prior.alpha
    return marks


def _is_share(layout: Layout, marks: FloatArray) -> np.ndarray:
    """Scalars whose prior is the same as that of 1 minus them."""
    scalar = np.zeros(layout.width, dtype=bool)
    for name, prior in layout.priors.items():
        scalar[layout.columns[name]] = not prior.shape
    return scalar & np.isclose(marks + marks[::-1], 1).all(axis=0)


def _slot_sets(layout: Layout, marks: FloatArray) -> list[Slots]:
    """The slices along each axis of each parameter, and whole parameters of one prior."""
    sets = []
    alike: dict[tuple[tuple[int, ...], bytes], Slots] = {}
    for name, prior in layout.priors.items():
        columns = np.arange(layout.width)[layout.columns[name]]
        if columns.size and not np.isnan(marks[:, columns]).any():
            alike.setdefault((prior.shape, marks[:, columns].tobytes()), []).append(columns)
            for axis in range(len(prior.shape)):
                sets.append([row.ravel() for row in columns.reshape(prior.shape).swapaxes(0, axis)])
    return [slots for slots in [*alike.values(), *sets] if 1 < len(slots) <= _MOST_SLOTS]


def _pairings(slots: Slots, marks: FloatArray) -> list[Pairs]:
    """One pair of slots with the same priors, or two pairs."""
    every = combinations(range(len(slots)), 2)
    pairs = [(i, j) for i, j in every if np.array_equal(marks[:, slots[i]], marks[:, slots[j]])]
    two = combinations(pairs, 2) if len(slots) <= _MOST_FOR_TWO_PAIRS else ()
    return [(pair,) for pair in pairs] + [both for both in two if len({*both[0], *both[1]}) == 4]
