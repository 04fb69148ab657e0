"""Spells of zeros that are no part of the demand: before a launch, in a pause, or after the end."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.history import History
from mmlfit.forecasting.shocks.report import Shock, lasting_chance
from mmlfit.forecasting.transforms import zeros_length
from mmlfit.forecasting.treatments import Treatment, TreatmentOptions
from mmlfit.forecasting.unrest import recurrence

_SHORTEST, _FEWEST_SALES = 3, 3  # A shorter spell is left to the search for dips.
_APART = 2  # A spell must be more than so many times as long as any that is taken as usual.
_MOST_SPELLS = 4
_MARGIN = 4.0  # in nats: rare sales come in bursts, which the plain code of zeros does not know


class ZeroSpells(Treatment):
    """They become gaps. After an end, the forecast is 0 unless the sales come back."""

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self.size, self.spells = history.y.size, _spells(history)
        self.cost = sum(_naming(start, stop, self.size) for start, stop in self.spells)
        self.dead = sum(stop - start for start, stop in self.spells if stop == self.size)
        if self.spells:
            self.length = zeros_length(history, self.apply(history))
            times, lasting = history.times(), self.dead and float(lasting_chance(self.dead, 1))
            self.shocks = tuple(
                Shock("end", times[start], times[-1], lasting=lasting, zone=history.zone)
                if stop == self.size
                else Shock(
                    "pause" if start else "launch", times[start], times[stop - 1], zone=history.zone
                )
                for start, stop in self.spells
            )

    @classmethod
    def needed(cls, history: History, options: TreatmentOptions) -> Self | None:
        return cls(history) if options.shocks else None

    def moved_to(self, history: History) -> Self:
        return type(self)(history)

    def apply(self, history: History) -> History:
        y = history.y.copy()
        for start, stop in self.spells:
            y[start:stop] = np.nan
        return replace(history, y=y)

    def restore(self, values: FloatArray, history: History) -> FloatArray:
        """Within a spell, each value but the first is known to be 0."""
        rows = np.arange(history.y.size - values.shape[-1], history.y.size)
        for start, stop in self.spells:
            values = np.where((start < rows) & (rows < stop), 0.0, values)
        return values

    def doubt(self, history: History, count: int) -> FloatArray | None:
        if not self.dead or (first := history.y.size - count) < self.size:
            return None
        return lasting_chance(self.dead, first + 1 - self.size + np.arange(count))

    def otherwise(self, values: FloatArray, history: History) -> FloatArray:
        return np.zeros_like(values)

    def unrest(self, history: History, count: int) -> FloatArray:
        pauses = (stop - start for start, stop in self.spells if start and stop < self.size)
        return recurrence(pauses, self.size, history.y.size, count)


def _spells(history: History) -> list[tuple[int, int]]:
    """The longest runs of zeros, if they stand apart from the rest and are shorter to name."""
    places = np.flatnonzero(history.observed)
    zero = history.y[places] == 0
    sales = zero.size - np.count_nonzero(zero)
    if zero.size - sales < _SHORTEST or sales < _FEWEST_SALES or history.y[places].min() < 0:
        return []
    edges = np.flatnonzero(np.diff(zero, prepend=False, append=False))
    order = np.argsort(edges[::2] - edges[1::2], kind="stable")
    starts, stops = edges[::2][order], edges[1::2][order]
    lengths, year = np.append(stops - starts, 0), max(history.seasons, default=np.inf)
    inner = (starts > 0) & (stops < zero.size)
    for count in range(min(_MOST_SPELLS, starts.size), 0, -1):
        shortest, usual = lengths[count - 1], lengths[count:].sum()
        # Several like spells may be an off season, unless those within outlast any season.
        seasonal = count > 1 and (inner[:count] & (lengths[:count] <= year)).any()
        if seasonal or shortest < _SHORTEST or shortest <= _APART * lengths[count]:
            continue
        spells = sorted(
            zip(
                places[starts[:count]].tolist(),
                (places[stops[:count] - 1] + 1).tolist(),
                strict=True,
            )
        )
        saved = _places_length(zero.size - sales, sales) - _places_length(usual, sales)
        if saved > sum(_naming(*spell, history.y.size) for spell in spells) + _MARGIN:
            return spells
    return []


def _places_length(zeros: int, sales: int) -> float:
    """The nats that say which rows are zeros, at a rate with Jeffreys' prior."""
    parts = math.lgamma(zeros + 0.5) + math.lgamma(sales + 0.5)
    return math.lgamma(zeros + sales + 1) + math.log(math.pi) - parts


def _naming(start: int, stop: int, size: int) -> float:
    """A spell's kind, its length, and its place unless that is an end."""
    place = math.log(size) if start > 0 and stop < size else 0.0
    return math.log(3 * (stop - start) * (stop - start + 1)) + place
