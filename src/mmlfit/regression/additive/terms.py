"""The terms of an additive model. Each is a group of features whose weights share a variance."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.regression.additive.columns import GAP

_CACHED_ROWS = 256  # So many rows' correlations stay in the processor's cache.

Columns = Sequence[Any]
"""Each term knows which of its columns are numbers, and which are categories."""


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """``cost`` names it. Every column has its first terms free, since they can shrink to 0."""

    columns: tuple[int, ...]
    cost: float

    kind: ClassVar[str]  # The variances of one kind's terms are expected to be alike.

    @abstractmethod
    def features(self, table: Columns) -> FloatArray:
        """Shape (features, rows)."""

    def outputs(self, table: Columns, weights: FloatArray) -> FloatArray:
        """``weights @ features``."""
        return weights @ self.features(table)

    def width(self, table: Columns) -> int:
        """The number of its features."""
        return 1

    @property
    def key(self) -> tuple[Any, ...]:
        """What tells it from every other term."""
        return self.kind, self.columns


class Slope(Term):
    """A straight line, or the difference between two categories."""

    kind = "slope"

    def features(self, table: Columns) -> FloatArray:
        column = table[self.columns[0]]
        return column.indicators(1) if hasattr(column, "indicators") else column.standard[None]


class GapFlag(Term):
    kind = "gap"

    def features(self, table: Columns) -> FloatArray:
        return table[self.columns[0]].gaps[None]


@dataclass(frozen=True, eq=False)
class SizedTerm(Term):
    """One with as many features as there is room for."""

    size: int

    def width(self, table: Columns) -> int:
        return self.size


class Curve(SizedTerm):
    kind = "curve"

    def features(self, table: Columns) -> FloatArray:
        return table[self.columns[0]].waves(self.size)


class Levels(SizedTerm):
    kind = "category"

    def features(self, table: Columns) -> FloatArray:
        return table[self.columns[0]].indicators(self.size)


class StepTerm(SizedTerm):
    """Many small steps, for an effect that is rough."""

    kind = "steps"

    def features(self, table: Columns) -> FloatArray:
        column = table[self.columns[0]]
        cuts = np.linspace(0, column.scale.bins - 2, self.size).round()
        steps = (column.bins > cuts[:, None]) - np.linspace(1, 0, self.size + 2)[1:-1, None]
        return np.where(column.gaps, 0, steps * 2 / np.sqrt(self.size))


class Pair(Term):
    """A smooth surface over two columns."""

    kind = "pair"

    def width(self, table: Columns) -> int:
        return math.prod(len(table[column].shapes) for column in self.columns)

    def features(self, table: Columns) -> FloatArray:
        first, second = (table[column].shapes for column in self.columns)
        return (first[:, None] * second).reshape(-1, first.shape[1])


class Condition(NamedTuple):
    """A number's bin is at most ``bin``, or a category's is ``bin``; or else, if not ``side``,
    the opposite. A gap meets no condition on a number's size, but has a bin of its own."""

    column: int
    bin: int
    side: bool
    ordered: bool

    def holds(self, table: Columns) -> BoolArray:
        bins = table[self.column].bins
        if not self.ordered:
            return (bins == self.bin) == self.side
        return bins <= self.bin if self.side else (bins > self.bin) & (bins != GAP)


@dataclass(frozen=True, eq=False)
class Rule(Term):
    """A shift for the rows that meet all the conditions. With one, it is a step."""

    conditions: tuple[Condition, ...]
    kind = "rule"

    def features(self, table: Columns) -> FloatArray:
        return np.logical_and.reduce([one.holds(table) for one in self.conditions])[None]

    @property
    def key(self) -> tuple[Any, ...]:
        return self.kind, self.conditions


@dataclass(frozen=True, eq=False)
class Remainder(Term):
    """A smooth function of several columns: a Matern process, through its values at anchors.

    ``stretch`` scales each column, and ``whitener`` makes the anchors' values independent.
    """

    stretch: FloatArray
    anchors: FloatArray
    whitener: FloatArray
    kind = "remainder"

    def width(self, table: Columns) -> int:
        return len(self.whitener)

    def features(self, table: Columns) -> FloatArray:
        return self._mixed(table, self.whitener)

    def outputs(self, table: Columns, weights: FloatArray) -> FloatArray:
        return self._mixed(table, weights @ self.whitener)

    def _mixed(self, table: Columns, mix: FloatArray) -> FloatArray:
        """``mix`` times each row's correlations with the anchors."""
        points = coordinates(table, self.columns, self.stretch)
        result = np.empty((len(mix), points.shape[1]))
        for start in range(0, points.shape[1], _CACHED_ROWS):
            rows = slice(start, start + _CACHED_ROWS)
            result[:, rows] = mix @ matern(self.anchors, points[:, rows])
        return result


def coordinates(table: Columns, columns: Sequence[int], stretch: FloatArray) -> FloatArray:
    """Shape (dimensions, rows). Each column spans about 1 before it is stretched."""
    parts = [
        table[at].shapes / 2 if hasattr(table[at], "indicators") else table[at].place[None]
        for at in columns
    ]
    return np.vstack([part * factor for part, factor in zip(parts, stretch, strict=True)])


def matern(anchors: FloatArray, points: FloatArray) -> FloatArray:
    """The correlation ``(1 + r) exp(-r)`` of each anchor with each point, at distance ``r``."""
    distance = -2 * anchors.T @ points
    distance += (anchors**2).sum(axis=0)[:, None]
    distance += (points**2).sum(axis=0)
    np.sqrt(np.abs(distance, out=distance), out=distance)
    correlation = np.exp(-distance)
    distance += 1
    correlation *= distance
    return correlation
