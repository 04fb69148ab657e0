"""The search: screen many structures cheaply, then compute MML08 for all that could matter."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.forecasting.arima.beliefs import STILL, kind_of, shape_of
from mmlfit.forecasting.arima.measure import measure
from mmlfit.forecasting.arima.mode import find_mode
from mmlfit.forecasting.arima.posterior import Evaluation, evaluate
from mmlfit.forecasting.arima.predictive import Fitted
from mmlfit.forecasting.arima.series import Series
from mmlfit.forecasting.arima.space import (
    Space,
    cost,
    four_lags,
    larger,
    neighbours,
    other_orders,
    other_patterns,
    seeds,
)
from mmlfit.forecasting.arima.structure import Structure
from mmlfit.forecasting.arima.subsets import promising_subsets
from mmlfit.kernels.lanes import to_blocks

# In nats behind the best: a structure's neighbours are screened; its MML08 length is computed.
EXPLORED, MEASURED = 0.7, 3.0
MOST_MEASURED = 8

_WIDE = 2.8

Moves = Callable[[Space, Structure], list[Structure]]


class Screened(NamedTuple):
    """A structure at its posterior mode, with its cost plus Laplace's one-part length."""

    length: float
    structure: Structure
    mode: FloatArray
    axes: FloatArray


class Search:
    def __init__(self, series: Series, space: Space, seed: int) -> None:
        self.series, self.space, self.seed = series, space, seed
        values = series.y[series.observed]
        self.jacobians = {log: series.units[log].jacobian(values) for log in space.logs}
        self.screened: dict[Structure, Screened] = {}
        self.bars: dict[Structure, float] = {}
        self.explored: set[Structure] = set()
        self.best = math.inf

    def run(self) -> list[tuple[Fitted, Codelength]]:
        for structure in seeds(self.space):
            self.screen(structure, None, self.best)
        for parent in list(self.screened.values()):
            self.try_regressors(parent)
        self.explore()
        # With too few AR terms a cycle can trail a random walk by far, and with the wrong
        # harmonics a fixed pattern can trail a seasonal difference.
        self.descend(lambda s: s.d == 0 and s.p, larger)
        self.descend(lambda s: any(s.harmonics) and not s.seasonal_d, other_patterns)
        self.descend(lambda s: True, four_lags)
        self.explore()
        self.explore_stationary()
        ranked = sorted(self.screened.values())[:MOST_MEASURED]
        return [self.measure(found) for found in ranked if found.length < self.best + MEASURED]

    def explore(self) -> None:
        """Screen the neighbours of every structure that is close to the best."""
        while waiting := [x for x in self.screened.values() if x.structure not in self.explored]:
            if not (parent := min(waiting)).length < self.best + EXPLORED:
                return
            self.explored.add(parent.structure)
            for structure in neighbours(self.space, parent.structure):
                self.screen(structure, parent, self.best)
            self.try_regressors(parent)

    def explore_stationary(self) -> None:
        """Many orders mimic a stationary series about equally, so the best may be far off."""
        best = min(self.screened.values()).structure
        grid = sorted(x for x in self.screened.values() if kind_of(x.structure) == STILL)[:1]
        # A trend or a difference that needs many terms may only be mimicking one.
        mimic = best.p + best.q > 2 and not self.space.seasons
        if not grid or not (kind_of(best) == STILL or mimic):
            return
        for structure in other_orders(self.space, grid[0].structure):
            near = (x for x in grid if structure in larger(self.space, x.structure))
            parent = min(near, default=grid[0])
            self.screen(structure, parent, parent.length)
            grid.append(self.screened[structure])
        self.explore()

    def descend(self, belongs: Callable[[Structure], object], moves: Moves) -> None:
        """Follow one kind of move from the best of a class, for as long as it pays."""
        parent = min((x for x in self.screened.values() if belongs(x.structure)), default=None)
        while parent is not None:
            children = moves(self.space, parent.structure)
            for child in children:
                self.screen(child, parent, parent.length)
            better = (self.screened[c] for c in children if self.screened[c].length < parent.length)
            parent = min(better, default=None)

    def screen(self, structure: Structure, parent: Screened | None, rival: float) -> None:
        """Find a structure's mode; only roughly, if it is far behind the rival's length."""
        bar, known = rival + MEASURED, self.screened.get(structure)
        # A search that gave up is worth another go against a weaker rival.
        settled = known and not self.bars[structure] < min(known.length, bar - MEASURED)
        if settled or structure.lead >= self.series.y.size:
            return
        design, shape = self.series.design(structure), shape_of(structure)
        start = _start(structure, parent)
        offset = cost(self.space, structure) + self.jacobians[structure.log]
        mode, axes, length = find_mode(design, shape, start, bar - offset)
        self.bars[structure] = bar
        if known is None or length + offset < known.length:
            self.screened[structure] = Screened(length + offset, structure, mode, axes)
        self.best = min(self.best, length + offset)

    def try_regressors(self, parent: Screened) -> None:
        """Screen the subsets of regressors that look best under the parent's ARMA part."""
        if not self.space.regressors:
            return
        full = parent.structure._replace(regressors=tuple(range(self.space.regressors)))
        design, points = self.series.design(full), to_blocks(_start(full, parent)[None])
        # Large effects that nearly cancel show only under a wide prior, which the next lane has.
        points[0, -1, 1] = _WIDE
        found = Evaluation(*evaluate(design, shape_of(full), points, 0))
        for lane, margin in enumerate((MEASURED, 0)):
            source = parent._replace(structure=full, mode=points[0, :, lane])
            for subset in promising_subsets(found, lane, design, self.space.regressors, margin):
                self.screen(full._replace(regressors=subset), source, self.best)

    def measure(self, found: Screened) -> tuple[Fitted, Codelength]:
        design, jacobian = self.series.design(found.structure), self.jacobians[found.structure.log]
        return measure(design, found.structure, found.mode, found.axes, jacobian, self.seed)


def _start(structure: Structure, parent: Screened | None) -> FloatArray:
    start = np.zeros(shape_of(structure).centre.size)
    if parent is not None:
        own, inherited = _shared_coordinates(structure, parent.structure)
        start[own] = parent.mode[inherited]
    return start


@lru_cache(maxsize=16384)
def _shared_coordinates(child: Structure, parent: Structure) -> tuple[IntArray, IntArray]:
    """Where the coordinates that mean the same in both structures lie in each."""
    own, other = _coordinates(child), _coordinates(parent)
    shared = [(i, other.index(name)) for i, name in enumerate(own) if name in other]
    first, second = np.array(shared, dtype=np.int64).reshape(-1, 2).T
    return first, second


def _coordinates(s: Structure) -> list[object]:
    orders = (s.p, s.d), (s.q, s.d), (s.seasonal_p, s.seasonal_d), (s.seasonal_q, s.seasonal_d)
    terms = [(kind, k, d) for kind, (order, d) in enumerate(orders) for k in range(order)]
    return [*terms, *["start"] * (s.lead > 1), *s.groups]
