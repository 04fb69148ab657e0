"""Intervals prepared for many parameter points, and the intervals over which a divergence sums."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.extremes import LOG_ZERO
from mmlfit.core.intervals import NARROW, Intervals
from mmlfit.distributions.laws import Arguments, Formulas

# Edges nearer than this share of the precision are one edge, but for rounding.
_SAME_EDGE = 1e-6
_LOG_UNSEEN = math.log(10 * NARROW)


class Cells(NamedTuple):
    """Intervals that share their ``edges``, so that the tail at each edge is computed once.

    The edges run from -inf to inf, and ``low`` and ``high`` index them. Those from ``split`` on
    take upper tails, which keep their digits there, and a cell that is ``across`` it takes both.
    """

    edges: FloatArray
    low: IntArray
    high: IntArray
    split: int
    across: FloatArray

    @classmethod
    def of(cls, low: FloatArray, high: FloatArray, middle: float, precision: float) -> Self:
        edges = np.sort(np.concatenate([low, high, [-np.inf, np.inf]]))
        edges = edges[np.append(True, edges[1:] > edges[:-1] + _SAME_EDGE * precision)]
        first, last = (edges.searchsorted(ends, "right") - 1 for ends in (low, high))
        split = int(edges.searchsorted(middle))
        return cls(edges, first, last, split, 1.0 * ((first < split) & (last >= split)))

    def only(self, kept: BoolArray) -> Self:
        return self._replace(low=self.low[kept], high=self.high[kept], across=self.across[kept])

    def log_masses(self, law: Formulas, arguments: Arguments) -> FloatArray:
        """Shape (m, cells). `LOG_ZERO` stands for an impossible cell."""
        lower = law.tail(self.edges[1 : self.split], arguments, False)
        tails = np.zeros((len(lower), len(self.edges)))
        tails[:, 1 : self.split] = lower
        tails[:, self.split : -1] = -law.tail(self.edges[self.split : -1], arguments, True)
        top = tails.take(self.high, axis=1)
        masses = top - tails.take(self.low, axis=1) + self.across
        logs, sound = np.log(masses), masses > NARROW * np.abs(top)
        return logs if sound.all() else self._mended(logs, ~sound, law, arguments)

    def _mended(
        self, logs: FloatArray, lost: BoolArray, law: Formulas, arguments: Arguments
    ) -> FloatArray:
        """Where the tails have lost their digits, density times width stands in."""
        columns = lost.any(axis=0)
        low, high = self.edges[self.low[columns]], self.edges[self.high[columns]]
        low, high = np.where(low > -np.inf, low, high), np.where(high < np.inf, high, low)
        widths = np.where(high > low, high - low, np.ptp(self.edges[1:-1]) or 1)
        guesses = (law.log_density((low + high) / 2, arguments) + np.log(widths))[lost[:, columns]]
        # The tails would have shown a larger mass. That cell is empty, beside a pole or a jump.
        logs[lost] = np.where((guesses > LOG_ZERO) & (guesses < _LOG_UNSEEN), guesses, LOG_ZERO)
        return logs


class Tally(NamedTuple):
    """Observations, some as ``cells`` and the rest so narrow that density times width will do.

    If the cells have ``rates``, each mass times its rate is taken off the log-likelihood.
    """

    cells: Cells
    cell_counts: FloatArray
    values: FloatArray = np.empty(0)
    counts: FloatArray = np.empty(0)
    log_widths: float = 0.0
    rates: FloatArray | None = None

    @classmethod
    def of(cls, observed: Intervals, wide: BoolArray, middle: float, precision: float) -> Self:
        values, counts = observed.values, observed.counts
        low, high = (values - observed.below)[wide], (values + observed.above)[wide]
        cells, log_widths = Cells.of(low, high, middle, precision), np.log(precision)
        return cls(
            cells, counts[wide], values[~wide], counts[~wide], log_widths * counts[~wide].sum()
        )

    @property
    def size(self) -> int:
        return len(self.values) + len(self.cell_counts)

    def log_likelihood(self, law: Formulas, arguments: Arguments) -> FloatArray:
        """Shape (m,). It is -inf or NaN where the data are impossible."""
        total: Any = self.log_widths
        if len(self.values):
            total = total + law.log_density(self.values, arguments) @ self.counts
        if len(self.cell_counts):
            logs = self.cells.log_masses(law, arguments)
            total = total + logs @ self.cell_counts - rated(logs, self.rates)
        return total


def rated(log_masses: FloatArray, rates: FloatArray | None) -> Any:
    return 0.0 if rates is None else np.exp(log_masses) @ rates
