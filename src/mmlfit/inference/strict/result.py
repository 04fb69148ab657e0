"""A Strict MML code and its cells."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.text import counted
from mmlfit.models.contract import Family, Problem
from mmlfit.models.exponential import Exponential

_MOST_ROWS = 12  # Of cells in the printed summary.


@dataclass(frozen=True, repr=False, eq=False)
class Cell:
    """The data sets that share the estimate ``params``. ``mass`` is their marginal probability.

    Either their statistic runs from ``low`` to ``high``, or ``counts`` lists them, each as a row
    that counts every outcome. A whole-number statistic includes both of its ends.
    """

    params: dict[str, Any]
    mass: float
    low: float | None = None
    high: float | None = None
    counts: np.ndarray | None = None

    @property
    def assertion(self) -> float:
        return 0.0 - math.log(self.mass)

    def __repr__(self) -> str:
        if self.counts is not None:
            members = counted(len(self.counts), "count vector")
        else:
            members = " to ".join(f"{end:.7g}" for end in dict.fromkeys([self.low, self.high]))
        values = ", ".join(f"{name} = {_short(value)}" for name, value in self.params.items())
        return f"{members}: {values}; mass {self.mass:.4g}"

    def to_dict(self) -> dict[str, Any]:
        """An open end is None, since JSON has no infinity."""
        plain = {"params": {k: np.asarray(v).tolist() for k, v in self.params.items()}}
        if self.counts is not None:
            return {**plain, "mass": self.mass, "counts": self.counts.tolist()}
        low, high = (None if end in (-math.inf, math.inf) else end for end in (self.low, self.high))
        return {**plain, "mass": self.mass, "low": low, "high": high}


@dataclass(frozen=True, repr=False, eq=False)
class StrictCode:
    """A partition of all data sets of ``n`` observations into cells, each with one estimate.

    Lengths are in nats, averaged over the marginal distribution of the data. No code is shorter
    than ``lower_bound``, the one-part code. ``exact`` says that no two-part code is shorter than
    this one; otherwise it is the best local optimum that ``method`` found. ``error`` is the
    standard error of both lengths where the prior was sampled, and 0 where it was integrated.
    """

    model: Family
    n: int
    expected_length: float
    lower_bound: float
    exact: bool
    method: str
    statistic: str
    cells: tuple[Cell, ...]
    error: float = 0.0
    first_outcome: int = 0

    @property
    def one_part(self) -> float:
        return self.lower_bound

    @property
    def excess(self) -> float:
        """What stating an estimate costs over the one-part code."""
        return self.expected_length - self.lower_bound

    @property
    def cuts(self) -> FloatArray:
        """The statistic's value where each cell but the first begins."""
        if self.cells[0].counts is not None:
            raise AttributeError("cells of count vectors have no cuts; each lists its counts")
        return np.array([cell.low for cell in self.cells[1:]])

    def cell(self, y: Any) -> Cell:
        """The cell that holds these data."""
        return self._holding(self._given(y).y)

    def estimate(self, y: Any) -> dict[str, Any]:
        """The parameters that the code states for these data."""
        return {name: np.copy(v) if np.ndim(v) else v for name, v in self.cell(y).params.items()}

    def length(self, y: Any) -> float:
        """The length of the message for these data."""
        problem = self._given(y)
        cell = self._holding(problem.y)
        stated = problem.layout.point(cell.params)
        return cell.assertion - float(problem.log_likelihood(stated[None])[0])

    def _given(self, y: Any) -> Problem:
        problem = self.model.given(y)
        if problem.y.shape != (self.n,):
            size = problem.y.size
            raise ValueError(f"the code is for {self.n:,} observations, but y has {size:,}")
        return problem

    def _holding(self, y: FloatArray) -> Cell:
        if (counts := self.cells[0].counts) is None:
            value = y.sum() if isinstance(self.cells[0].low, int) else y.mean()
            return self.cells[bisect_right(self.cells, value, key=attrgetter("low")) - 1]
        matches = y[:, None] == self.first_outcome + np.arange(counts.shape[1])
        if not matches.any(axis=1).all():
            place = int(matches.any(axis=1).argmin())
            raise ValueError(f"y has {y[place]:g} at position {place}, which the model cannot give")
        seen = matches.sum(axis=0)
        return next(cell for cell in self.cells if (cell.counts == seen).all(axis=1).any())

    def __repr__(self) -> str:
        error = f" ± {self.error:.1g}" if self.error else ""
        lines = [
            f"Strict MML code for {self.model!r}, n = {self.n:,}",
            f"{'Exact' if self.exact else 'Not proven optimal'}: found by {self.method}",
            f"Expected length {self.expected_length:.6f}{error} nats, {self.excess:.6f} above the "
            f"one-part lower bound of {self.lower_bound:.6f}",
            f"{counted(len(self.cells), 'cell')}, by {self.statistic}:",
            *(f"  {cell!r}" for cell in self.cells[:_MOST_ROWS]),
        ]
        more = len(self.cells) - _MOST_ROWS
        return "\n".join(lines + [f"  and {more:,} more"] * (more > 0))

    def to_dict(self) -> dict[str, Any]:
        names = "n expected_length lower_bound excess error exact method statistic"
        return {
            "model": repr(self.model),
            **{name: getattr(self, name) for name in names.split()},
            "cells": [cell.to_dict() for cell in self.cells],
        }

    def plot(self, ax: Any = None) -> Any:
        """Draw the estimate against the statistic; for count vectors, the cells themselves."""
        from mmlfit.plots import codes

        title = f"Strict MML code for {self.model!r}, n = {self.n:,}"
        masses = np.array([cell.mass for cell in self.cells])
        members = [cell.counts for cell in self.cells if cell.counts is not None]
        if members and members[0].shape[1] == 3:
            return codes.plot_triangle(members, title, ax)
        if members:
            return codes.plot_masses(masses, title, ax)
        name = next(iter(self.cells[0].params))
        ends = np.array([(cell.low, cell.high) for cell in self.cells], dtype=np.float64)
        if isinstance(self.cells[0].low, int):
            ends += [-0.5, 0.5]
        estimates = np.array([np.ravel(cell.params[name])[-1] for cell in self.cells])
        waits = isinstance(self.model, Exponential)
        return codes.plot_intervals(ends, estimates, masses, title, self.statistic, name, waits, ax)


def _short(value: Any) -> str:
    if np.ndim(value) == 0:
        return f"{value:.6g}"
    return f"[{', '.join(f'{number:.3g}' for number in np.ravel(value))}]"
