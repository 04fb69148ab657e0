"""The search: screen many structures cheaply, to find all whose MML08 length could matter."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.forecasting.arima import space as moves
from mmlfit.forecasting.arima.columns import design_of
from mmlfit.forecasting.arima.design import ArimaDesign
from mmlfit.forecasting.arima.mode import find_mode
from mmlfit.forecasting.arima.posterior import evaluate
from mmlfit.forecasting.arima.priors import STATIONARY, kind_of, shape_of
from mmlfit.forecasting.arima.space import StructureSpace, cost
from mmlfit.forecasting.arima.structure import Structure
from mmlfit.forecasting.arima.subsets import promising_subsets
from mmlfit.forecasting.history import History
from mmlfit.forecasting.transforms import DataTransform
from mmlfit.kernels.lanes import to_blocks

# In nats behind the best: a structure's neighbours are screened; its MML08 length is computed.
EXPLORED, MEASURED = 0.7, 3.0
MOST_MEASURED = 6  # Each takes a sample. Eight changed the errors on M1 and Tourism by under 0.4%.
# Past this product of the rows and the seasonal period each structure is dear, and those that tie
# differ only in idle terms. Then only the best is explored, and so many are measured.
_DEAR, _FEW_MEASURED = 4000, 3

_WIDE = 2.8  # A latent scale this far up its prior lets large effects that nearly cancel show.
_FEW_TERMS = 2  # A trend or a difference that needs more may only be mimicking a stationary series.

Move = Callable[[StructureSpace, Structure], list[Structure]]


class Screened(NamedTuple):
    """A structure at its posterior mode, with its cost plus Laplace's one-part length."""

    length: float
    structure: Structure
    mode: FloatArray
    axes: FloatArray


class StructureSearch:
    def __init__(
        self, history: History, transforms: dict[str, DataTransform], space: StructureSpace
    ) -> None:
        self.space, self.transforms = space, transforms
        self.rows, self.names = history.y.size, history.names
        self.views = {name: one.view(history) for name, one in transforms.items()}
        self.charges = {name: one.cost + one.length for name, one in transforms.items()}
        self.screened: dict[Structure, Screened] = {}
        self.limits: dict[Structure, float] = {}
        self.explored: set[Structure] = set()
        self.best, self.dear = math.inf, self.rows * space.period > _DEAR

    def design(self, structure: Structure) -> ArimaDesign:
        return design_of(self.views[structure.transform], structure)

    def run(self, brief: bool) -> list[Screened]:
        for structure in moves.first_structures(self.space):
            self.screen(structure, None, self.best)
        for parent in list(self.screened.values()):
            self.try_regressors(parent)
        self.explore()
        # With too few AR terms a cycle can trail a random walk by far.
        if not (brief and self.space.seasons):
            self.descend(lambda s: s.d == 0 and s.p, moves.larger)
        if brief:
            self.explore()
        else:
            self.look_farther()
        ranked = sorted(self.screened.values())[: _FEW_MEASURED if self.dear else MOST_MEASURED]
        return [found for found in ranked if found.length < self.best + MEASURED]

    def look_farther(self) -> None:
        # With the wrong harmonics a fixed pattern can trail a seasonal difference by far.
        self.descend(lambda s: any(s.harmonics) and not s.seasonal_d, moves.other_patterns)
        self.descend(lambda s: True, moves.four_lags)
        self.explore()
        self.explore_stationary()

    def explore(self) -> None:
        """Screen the neighbours of every structure that is close to the best."""
        while waiting := [x for x in self.screened.values() if x.structure not in self.explored]:
            if not (parent := min(waiting)).length <= self.best + EXPLORED * (not self.dear):
                return
            self.explored.add(parent.structure)
            for structure in moves.neighbours(self.space, parent.structure):
                self.screen(structure, parent, self.best)
            self.try_regressors(parent)

    def explore_stationary(self) -> None:
        """Many orders mimic a stationary series about equally, so the best may be far off."""
        best = min(self.screened.values()).structure
        grid = sorted(x for x in self.screened.values() if kind_of(x.structure) == STATIONARY)[:1]
        mimic = best.p + best.q > _FEW_TERMS and not self.space.seasons
        if not grid or not (kind_of(best) == STATIONARY or mimic):
            return
        for structure in moves.other_orders(self.space, grid[0].structure):
            near = (x for x in grid if structure in moves.larger(self.space, x.structure))
            parent = min(near, default=grid[0])
            self.screen(structure, parent, parent.length)
            grid.append(self.screened[structure])
        self.explore()

    def descend(self, belongs: Callable[[Structure], object], move: Move) -> None:
        """Follow one kind of move from the best of a class, for as long as it pays."""
        parent = min((x for x in self.screened.values() if belongs(x.structure)), default=None)
        while parent is not None:
            children = move(self.space, parent.structure)
            for child in children:
                self.screen(child, parent, parent.length)
            better = (self.screened[c] for c in children if self.screened[c].length < parent.length)
            parent = min(better, default=None)

    def screen(self, structure: Structure, parent: Screened | None, rival: float) -> None:
        """Find a structure's mode; only roughly, if it is far behind the rival's length."""
        limit, known = rival + MEASURED, self.screened.get(structure)
        # A search that gave up is worth another go against a weaker rival.
        settled = known and not self.limits[structure] < min(known.length, limit - MEASURED)
        if settled or structure.lead >= self.rows:
            return
        design, shape = self.design(structure), shape_of(structure)
        start = _start(structure, parent)
        offset = cost(self.space, structure) + self.charges[structure.transform]
        mode, axes, length = find_mode(design, shape, start, limit - offset)
        self.limits[structure] = limit
        if known is None or length + offset < known.length:
            self.screened[structure] = Screened(length + offset, structure, mode, axes)
        self.best = min(self.best, length + offset)

    def try_regressors(self, parent: Screened) -> None:
        """Screen the subsets of regressors that look best under the parent's ARMA part."""
        if not self.space.regressors:
            return
        full = parent.structure._replace(regressors=tuple(range(self.space.regressors)))
        design, points = self.design(full), to_blocks(_start(full, parent)[None])
        points[0, -1, 1] = _WIDE  # the regressors' scale, in the second lane
        found = evaluate(design, shape_of(full), points)
        for lane, margin in enumerate((MEASURED, 0)):
            source = parent._replace(structure=full, mode=points[0, :, lane])
            for subset in promising_subsets(found, lane, design, self.space.regressors, margin):
                self.screen(full._replace(regressors=subset), source, self.best)


def _start(structure: Structure, parent: Screened | None) -> FloatArray:
    start = np.zeros(shape_of(structure).centre.size)
    if parent is not None:
        own, inherited = _shared_coordinates(structure, parent.structure)
        start[own] = parent.mode[inherited]
    return start


@lru_cache(maxsize=16384)
def _shared_coordinates(child: Structure, parent: Structure) -> tuple[IntArray, ...]:
    """Where the coordinates that mean the same in both structures lie in each."""
    own, other = _coordinates(child), _coordinates(parent)
    shared = [(i, other.index(name)) for i, name in enumerate(own) if name in other]
    return tuple(np.array(shared, dtype=np.int64).reshape(-1, 2).T)


def _coordinates(s: Structure) -> list[object]:
    orders = (s.p, s.d), (s.q, s.d), (s.seasonal_p, s.seasonal_d), (s.seasonal_q, s.seasonal_d)
    terms = [(kind, k, d) for kind, (order, d) in enumerate(orders) for k in range(order)]
    return [*terms, *["start"] * (s.lead > 1), *s.groups]
