"""The best partition of a line into cells, by dynamic programming."""

from collections.abc import Callable

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.progress import track

Potential = Callable[[FloatArray], FloatArray]

TAIL = 1e-12
"""Each tail of this mass stays in one piece."""

_BLOCK = 64  # Atoms whose cells are costed together, which spreads NumPy's overhead.


def cell_costs(mass: FloatArray, moment: FloatArray, potential: Potential) -> FloatArray:
    """Cells' shares of the expected length, but for a constant. ``moment`` is mass times mean."""
    return -mass * (np.log(mass) + potential(moment / mass))


def possible_starts(mass: FloatArray) -> IntArray:
    """The places at which a cell may begin: the first, and all that are not deep in a tail."""
    before, after = np.cumsum(mass) - mass, np.cumsum(mass[::-1])[::-1]
    return np.append(0, np.flatnonzero((before > TAIL) & (after > TAIL)))


def best_starts(mass: FloatArray, moment: FloatArray, potential: Potential) -> IntArray:
    """Where the cells of the shortest code begin, among atoms in increasing order."""
    places = possible_starts(mass)
    mass, moment = np.add.reduceat(mass, places), np.add.reduceat(moment, places)
    previous = _last_cell_starts(mass, moment, potential)
    starts = [previous[-1]]
    while starts[-1]:
        starts.append(previous[starts[-1]])
    return places[starts[::-1]]


def _last_cell_starts(mass: FloatArray, moment: FloatArray, potential: Potential) -> IntArray:
    """For each j, where the last cell begins in the best code for the first j atoms."""
    best, previous = np.zeros(len(mass) + 1), np.zeros(len(mass) + 1, dtype=np.int64)
    remaining, first = np.cumsum(mass[::-1])[::-1], 0
    for start in track(range(0, len(mass), _BLOCK), "Partitioning"):
        stop = min(start + _BLOCK, len(mass))
        masses = _run_sums(mass, first, start, stop)
        with np.errstate(divide="ignore", invalid="ignore"):
            costs = cell_costs(masses, _run_sums(moment, first, start, stop), potential)
        for end, row in enumerate(costs, start + 1):
            totals = best[first:end] + row[: end - first]
            choice = totals.argmin()
            best[end], previous[end] = totals[choice], first + choice
        # Splitting a cell here never lengthens its detail, and lengthens its assertion by at most
        # this much. So a start that trails by more can never lead again, and is dropped.
        most_saved = masses[-1] * (1 + np.log(remaining[first:stop] / masses[-1]))
        first += int(np.argmax(totals - most_saved <= best[stop]))
        # Only differences matter, and the small ones of a tail need all the digits.
        best[first : stop + 1] -= best[stop]
    return previous


def _run_sums(values: FloatArray, first: int, start: int, stop: int) -> FloatArray:
    """Sums of runs, by last atom (from start) and first atom (from first), with no subtraction."""
    within = np.cumsum(np.tril(np.tile(values[start:stop, None], stop - start)), axis=0)
    before = np.cumsum(values[first:start][::-1])[::-1]
    return np.hstack([before + within[:, :1], within])
