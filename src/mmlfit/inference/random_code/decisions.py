"""Name each observation's cell by binary decisions, so that no law needs a table of all its cells.

The first decision is the side of the law's centre. Later ones step outwards by doubling strides
until they pass the cell, and then bisect. Each pass takes one decision from every observation
still unnamed, and those that have decided alike share one node and its probabilities.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.inference.random_code.laws import FARTHEST_CELL, CellLaw

# Of going on outwards from a node too narrow to measure: an endless side would make that certain.
_MOST_FLAT_CHANCE = 2 / 3


class Question(NamedTuple):
    """Is ``sign * cell >= boundary``? Those two are given by node.

    The ``active`` observations are asked. Each has a ``node``, and its own or the one ``chance``.
    """

    chance: FloatArray
    sign: IntArray
    boundary: IntArray
    active: IntArray
    node: IntArray

    def answers(self, cells: IntArray) -> np.ndarray:
        return self.sign[self.node] * cells[self.active] >= self.boundary[self.node]


class _Nodes(NamedTuple):
    """Ranges ``near <= sign * cell < far``, on a side that starts at ``origin``."""

    row: IntArray
    sign: IntArray
    origin: IntArray
    near: IntArray
    far: IntArray
    near_tail: FloatArray
    far_tail: FloatArray


def walk(law: CellLaw, count: int, decide: Callable[[Question], np.ndarray]) -> IntArray:
    """Find the cells of so many observations, from the answers that ``decide`` gives."""
    centre = _whole(law.centre, law.low, law.high - 1)
    stride = np.broadcast_to(_whole(law.spread, 1, FARTHEST_CELL), centre.shape)
    cells, active = np.empty(count, dtype=np.int64), np.arange(count)
    node = active if len(centre) > 1 else np.zeros(count, dtype=np.int64)
    children, chance = _sides(law, centre)
    while True:
        yes, chances = len(chance), chance if len(chance) == 1 else chance[node]
        question = Question(chances, children.sign[yes:], children.near[yes:], active, node)
        child = node + yes * decide(question)
        named = (children.far - children.near == 1)[child]
        cells[active[named]] = (children.sign * children.near)[child[named]]
        active, child = active[~named], child[~named]
        if not active.size:
            return cells
        occupied = np.bincount(child, minlength=len(children.row)) > 0
        node, kept = (np.cumsum(occupied) - 1)[child], np.flatnonzero(occupied)
        children, chance = _halves(law, _Nodes._make(part[kept] for part in children), stride)


def _sides(law: CellLaw, centre: IntArray) -> tuple[_Nodes, FloatArray]:
    """As `_halves` does, give the children for no, then those for yes; and the chance of yes."""
    rows = len(centre)
    row, sign = np.tile(np.arange(rows), 2), np.repeat(np.array([-1, 1], dtype=np.int64), rows)
    near = np.concatenate([-centre, centre + 1])
    far = np.repeat(np.array([1 - law.low, law.high + 1], dtype=np.int64), rows)
    tail = law.tail(sign * near, sign, row)
    sides = _Nodes(row, sign, near, near, far, tail, np.zeros(2 * rows))
    return sides, tail[rows:] / (tail[:rows] + tail[rows:])


def _halves(law: CellLaw, nodes: _Nodes, stride: IntArray) -> tuple[_Nodes, FloatArray]:
    row, sign, origin, near, far, near_tail, far_tail = nodes
    middle = near + np.minimum(np.maximum(stride[row], near - origin), (far - near) // 2)
    tail, mass = law.tail(sign * middle, sign, row), near_tail - far_tail
    flat = np.minimum((far - middle) / (far - near), _MOST_FLAT_CHANCE)
    chance = np.where(mass > law.flat * (near_tail + law.floor), (tail - far_tail) / mass, flat)
    inner = nodes._replace(far=middle, far_tail=tail)
    outer = nodes._replace(near=middle, near_tail=tail)
    return _Nodes._make(map(np.concatenate, zip(inner, outer, strict=True))), chance


def _whole(values: FloatArray, low: int, high: int) -> IntArray:
    values = np.nan_to_num(np.atleast_1d(values).astype(np.float64))
    return np.floor(np.clip(values, low, high)).astype(np.int64)
