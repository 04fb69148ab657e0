"""The distributions under which data are coded. Each is over whole numbers, called cells."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.inference.random_code.arithmetic import exp, normal_tail
from mmlfit.models.scipy_families import scipy_arguments

FARTHEST_CELL = 1 << 52

# Above this rate the normal approximation wastes under 1e-7 nats a count.
_LARGEST_TABULATED_RATE = 1e6
_POISSON_SPREADS, _POISSON_MARGIN = 12, 64  # A table's reach: the mass beyond is under 1e-30.


class CellLaw(NamedTuple):
    """The laws of some observations: one row that they share, or a row for each.

    ``tail(cell, sign, row)`` is the probability of that cell and all above it, or all below it
    where the sign is -1. ``centre`` and ``spread``, in cells, affect little but speed. A range of
    cells with less mass than ``flat * (its tail + floor)`` is too narrow to measure.
    """

    tail: Callable[[IntArray, IntArray, IntArray], FloatArray]
    centre: Any
    spread: Any
    low: int = -FARTHEST_CELL
    high: int = FARTHEST_CELL
    flat: float = 1 / (1 << 24)
    floor: float = 0.0


class RawLaw(NamedTuple):
    """A law as it was computed, perhaps by a library whose last digits vary.

    ``quantiles`` takes a column of shares, and gives cells with a column for each row of the law.
    The tails are out of ``total``.
    """

    tail: Callable[[IntArray, IntArray, IntArray], FloatArray]
    quantiles: Callable[[FloatArray], Any]
    total: Any = 1.0
    low: int = -FARTHEST_CELL
    high: int = FARTHEST_CELL

    def as_it_stands(self) -> CellLaw:
        lower, centre, upper = self.quantiles(np.array([[0.25], [0.5], [0.75]]))
        return CellLaw(self.tail, np.rint(centre), np.rint(upper - lower), self.low, self.high)


Laws = Callable[[slice], CellLaw | RawLaw]
"""Gives the law of a run of observations. The two sides have yet to agree on a raw one."""


def table(masses: FloatArray, first: int = 0) -> CellLaw:
    return raw_table(masses, first).as_it_stands()


def raw_table(masses: FloatArray, first: int) -> RawLaw:
    """Cells from ``first`` on, with probabilities in proportion to a row of masses, or to rows."""
    padded, count = np.pad(np.atleast_2d(masses), [(0, 0), (1, 1)]), masses.shape[-1]
    below, above = np.cumsum(padded, axis=1), np.cumsum(padded[:, ::-1], axis=1)[:, ::-1]

    def tail(cell: IntArray, sign: IntArray, row: IntArray) -> FloatArray:
        place = np.clip(cell - first + 1, 0, count + 1)
        return np.where(sign > 0, above[row, place], below[row, place])

    def quantiles(shares: FloatArray) -> IntArray:
        return first + np.array([(below[:, 1:] < q * below[:, -1:]).sum(axis=1) for q in shares])

    return RawLaw(tail, quantiles, below[:, -1], first, first + max(count - 1, 1))


def poisson(rate: float) -> CellLaw:
    if rate > _LARGEST_TABULATED_RATE:
        return normal(rate, float(np.sqrt(rate)), 1.0)._replace(low=0)
    mode, reach = int(rate), int(_POISSON_SPREADS * np.sqrt(rate)) + _POISSON_MARGIN
    first = max(mode - reach, 0)
    down = np.cumprod(np.arange(mode, first, -1) / rate)
    up = np.cumprod(rate / np.arange(mode + 1, mode + reach))
    masses = np.concatenate([down[::-1], [1.0], up])
    return table(masses, first)._replace(low=0, high=FARTHEST_CELL)


def normal(mean: Any, sd: float, step: float) -> CellLaw:
    means = np.atleast_1d(mean)

    def tail(cell: IntArray, sign: IntArray, row: IntArray) -> FloatArray:
        return normal_tail(sign * (_inner_edge(cell, sign, step) - means[row]) / sd)

    return CellLaw(tail, means / step, sd / step)


def exponential(rate: float, step: float) -> CellLaw:
    def tail(cell: IntArray, sign: IntArray, row: IntArray) -> FloatArray:
        later = exp(-rate * np.maximum(_inner_edge(cell, sign, step), 0.0))
        return np.where(sign > 0, later, 1 - later)

    return CellLaw(tail, 0.7 / rate / step, 1 / rate / step, low=0)  # 0.7 is the median, ln 2.


def from_scipy(frozen: Any, rows: slice, step: float) -> RawLaw:
    """Some rows of a frozen distribution whose arguments are numbers, or shaped like the data."""
    family, given = frozen.dist, scipy_arguments(frozen)[1]
    given = {name: np.ravel(v)[rows] if np.ndim(v) else v for name, v in given.items()}

    def tail(cell: IntArray, sign: IntArray, row: IntArray) -> FloatArray:
        edge, values = _inner_edge(cell, sign, step), np.empty(len(cell))
        if hasattr(family, "pmf"):
            edge = np.floor(edge)
        for side, function in ((sign > 0, family.sf), (sign < 0, family.cdf)):
            own = {name: v[row[side]] if np.ndim(v) else v for name, v in given.items()}
            values[side] = function(edge[side], **own)
        return values

    return RawLaw(tail, lambda shares: family.ppf(shares, **given) / step)


def _inner_edge(cell: IntArray, sign: IntArray, step: float) -> FloatArray:
    return (cell - 0.5 * sign) * step
