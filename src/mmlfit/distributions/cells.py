"""Intervals prepared for many parameter points, and the intervals over which a divergence sums."""

from typing import Any, NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.extremes import LOG_ZERO
from mmlfit.core.intervals import Intervals
from mmlfit.distributions.laws import Arguments, Formulas

# Edges nearer than this share of the precision are one edge, but for rounding.
_SAME_EDGE = 1e-6


class Cells(NamedTuple):
    """Intervals that share their edges, so that the tail at each edge is computed once.

    A cell's mass is the tail at its ``near`` edge less that at its ``far`` one. Both index a zero,
    for open ends, then the ``lower`` edges' lower tails and then the ``upper`` edges' upper tails.
    """

    intervals: Intervals
    lower: FloatArray
    upper: FloatArray
    near: IntArray
    far: IntArray

    @classmethod
    def of(cls, low: FloatArray, high: FloatArray, middle: float, precision: float) -> Self:
        """Cells above the ``middle`` take upper tails, which keep their digits there."""
        intervals = Intervals.between(low, high)
        above = (high == np.inf) | ((intervals.values > middle) & (low > -np.inf))
        index, sides, start = np.zeros((2, len(low)), dtype=np.int64), [], 1
        for side, ends in ((~above, (high, low)), (above, (low, high))):
            wanted = np.stack(ends)
            used = side & np.isfinite(wanted)
            edges = np.sort(wanted[used])
            edges = edges[np.diff(edges, prepend=-np.inf) > _SAME_EDGE * precision]
            index[used] = start + edges.searchsorted(wanted[used], "right") - 1
            sides.append(edges)
            start += len(edges)
        return cls(intervals, *sides, *index)

    def log_masses(self, law: Formulas, arguments: Arguments) -> FloatArray:
        """Shape (m, cells). `LOG_ZERO` stands for an impossible cell."""
        logs = self.intervals.log_probabilities(_LawTails(self, law, arguments))
        # A pole's density, standing in for an empty cell beside it, would be above any chance.
        return np.where((logs > LOG_ZERO) & (logs < 1), logs, LOG_ZERO)


class _LawTails(NamedTuple):
    cells: Cells
    law: Formulas
    arguments: Arguments

    def tail_and_share(self, observed: Intervals) -> tuple[FloatArray, FloatArray]:
        lower = self.law.tail(self.cells.lower, self.arguments, False)
        upper = self.law.tail(self.cells.upper, self.arguments, True)
        tails = np.concatenate([np.zeros((len(lower), 1)), lower, upper], axis=1)
        near = tails.take(self.cells.near, axis=1)
        return np.log(near), 1 - tails.take(self.cells.far, axis=1) / near

    def log_density(self, values: FloatArray, chosen: BoolArray) -> FloatArray:
        wanted = chosen.any(axis=0)
        return self.law.log_density(values[wanted], self.arguments)[chosen[:, wanted]]


class Tally(NamedTuple):
    """Observations, some as ``cells`` and the rest so narrow that density times width will do."""

    cells: Cells
    cell_counts: FloatArray
    values: FloatArray
    counts: FloatArray
    log_widths: float

    @classmethod
    def of(cls, observed: Intervals, wide: BoolArray, middle: float, precision: float) -> Self:
        values, counts = observed.values, observed.counts
        low, high = (values - observed.below)[wide], (values + observed.above)[wide]
        cells, log_widths = Cells.of(low, high, middle, precision), np.log(precision)
        return cls(
            cells, counts[wide], values[~wide], counts[~wide], log_widths * counts[~wide].sum()
        )

    def log_likelihood(self, law: Formulas, arguments: Arguments) -> FloatArray:
        """Shape (m,). It is -inf or NaN where the data are impossible."""
        total: Any = self.log_widths
        if len(self.values):
            total = total + law.log_density(self.values, arguments) @ self.counts
        if len(self.cell_counts):
            total = total + self.cells.log_masses(law, arguments) @ self.cell_counts
        return total
