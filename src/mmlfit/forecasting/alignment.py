"""Where other data lie on a fitted history's grid. A fixed season or trend depends on that."""

from dataclasses import replace

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.history import History

_TELLING_CHANGES = 12  # Two stretches that share fewer changes of value may do so by chance.


def aligned(history: History, known: History) -> History | None:
    """The history at its place on the known one's grid, by dates or else by the values they share.

    Rows before the grid's start are left out. None if nothing shows the place.
    """
    own, grid = history.calendar, known.calendar
    if (
        own
        and grid
        and own.name == grid.name
        and own.observed.dtype.kind == grid.observed.dtype.kind
    ):
        first = int(grid.locate(own.observed).min())
        placed = replace(history, calendar=grid, first=first).rows(max(-first, 0))
        if not placed.observed.any():
            raise ValueError("y ends before the fitted series starts, so it needs a fit of its own")
        return placed
    if (offset := _overlap(history.y, known.y)) is None:
        return None
    first = known.first + offset
    return replace(history, calendar=own if own and not first else grid, first=first)


def _overlap(y: FloatArray, known: FloatArray) -> int | None:
    """The first row of ``known`` from which the two agree until either ends."""
    y, known = (np.nan_to_num(values, nan=np.inf) for values in (y, known))
    changes = np.flatnonzero(y[1:] != y[:-1]) + 1
    telling = changes[_TELLING_CHANGES - 1] if changes.size >= _TELLING_CHANGES else y.size - 1
    starts = np.arange(max(known.size - telling, 1))
    for row in changes[:_TELLING_CHANGES]:
        if row < known.size:
            starts = starts[known[starts + row] == y[row]]
    for start in starts.tolist():
        if np.array_equal(known[start : start + y.size], y[: known.size - start]):
            return start
    return None
