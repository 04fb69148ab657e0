"""Spikes and dips become gaps, and all rows are brought to the latest level."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.history import History
from mmlfit.forecasting.shocks.report import Shock, lasting_chance
from mmlfit.forecasting.shocks.search import Found, find_shocks
from mmlfit.forecasting.treatments import Treatment, TreatmentOptions
from mmlfit.forecasting.unrest import recurrence

_SETTLED = 0.01  # A shift that is less likely than this to be undone is taken as permanent.
_RAGGED = 4  # Rows that keep to no new level count as so many shocks that passed.


class Shocks(Treatment):
    """``anchor`` is the place whose level the models know: the last that they were fitted to."""

    def __init__(self, history: History, anchor: int | None = None, shifts: bool = True) -> None:
        super().__init__(history)
        self.size, (self.scale, self.found) = history.y.size, find_shocks(history)
        self.found = [one for one in self.found if shifts or one.usual is not None]
        self.shifts = [one for one in self.found if one.usual is None]
        self.open, coded = None, self.size
        if self.found and (last := self.found[-1]).stop == self.size:
            rows, earlier = int(history.observed[last.start :].sum()), self.found[:-1]
            # Earlier patches count if they were about as long. So does the last, if it is ragged.
            passed = sum(
                one.usual is not None and 2 * (one.stop - one.start) >= rows for one in earlier
            )
            passed += _RAGGED * (last.usual is not None and rows > 2)
            stayed = sum(one.usual is None for one in earlier)
            self.lasts = partial(lasting_chance, rows, passed=passed, stayed=stayed)
            if last.usual is not None:
                self.open, coded = last, last.start
            elif self.lasts(np.inf) < 1 - _SETTLED:
                self.open = last
        self.anchor = history.first + coded - 1 if anchor is None else anchor
        self.anchor_row = min(max(self.anchor - history.first, 0), self.size - 1)
        self.cost, self.length = (
            sum(getattr(one, part) for one in self.found) for part in ("cost", "length")
        )
        treated = self.apply(history)
        if self.shifts and self.scale.log:
            self.length += self._levels(self.size)[treated.coded].sum()
        self.signed = np.fmin.reduce(treated.y) < 0
        if self.found:
            times = history.times()
            self.shocks = tuple(self._reported(one, history, times) for one in self.found)

    @classmethod
    def needed(cls, history: History, options: TreatmentOptions) -> Self | None:
        # Even with none so far, a later update may bring one.
        return cls(history) if options.shocks else None

    def moved_to(self, history: History) -> Self:
        moved = type(self)(history, self.anchor)
        # Counts and logs cannot take the negative values that a new shift might leave.
        return (
            type(self)(history, self.anchor, False) if moved.signed and not self.signed else moved
        )

    def apply(self, history: History) -> History:
        if not self.found:
            return history
        y = history.y.copy()
        for one in self.found:
            if one.usual is not None:
                y[one.start : one.stop] = np.nan
        return history.revalued(self.scale.moved(y, -self._levels(y.size)))

    def restore(self, values: FloatArray, history: History) -> FloatArray:
        if not self.shifts:
            return values
        return self.scale.moved(values, self._levels(history.y.size)[-values.shape[-1] :])

    def doubt(self, history: History, count: int) -> FloatArray | None:
        if not self.open or (first := history.y.size - count) < self.size:
            return None
        lasts = self.lasts(first + 1 - self.size + np.arange(count))
        return 1 - lasts if self.open.usual is None else lasts

    def otherwise(self, values: FloatArray, history: History) -> FloatArray:
        """A young shift is undone, or an open patch lasts."""
        last = self.found[-1]
        size = -last.size if last.usual is None else last.size
        return self.scale.moved(self.restore(values, history), size)

    def unrest(self, history: History, count: int) -> FloatArray:
        lengths = (np.inf if one.usual is None else one.usual.size for one in self.found)
        return recurrence(lengths, self.size, history.y.size, count)

    def _levels(self, count: int) -> FloatArray:
        steps = np.zeros(count)
        for one in self.shifts:
            steps[one.start] = one.size
        levels = steps.cumsum()
        return levels - levels[self.anchor_row]

    def _reported(self, one: Found, history: History, times: NDArray[Any]) -> Shock:
        lasting = float(self.lasts(1)) if one is self.open else None
        rows = history.y[one.start : one.stop if one.usual is not None else one.start + 1]
        if one.usual is None or lasting:
            usual = np.maximum(rows, self.scale.least) if self.scale.log else rows
            usual = self.scale.moved(usual, -one.size)
        else:
            usual = one.usual
        kind = "shift" if one.usual is None else "spike" if one.size > 0 else "dip"
        size = float(np.nanmean(rows - usual))
        return Shock(
            kind, times[one.start], times[one.start + rows.size - 1], size, lasting, history.zone
        )
