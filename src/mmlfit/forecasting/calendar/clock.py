"""Rows shorter than a day, moved to the local clock so that a season keeps its phase."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from mmlfit.core.arrays import IntArray
from mmlfit.forecasting.history import History
from mmlfit.forecasting.treatments import Treatment, TreatmentOptions
from mmlfit.times.calendar import Calendar
from mmlfit.times.clocks import DAY, Durations, Local

_LOCAL_FAVOURED = 3.0  # in nats: most series that have a zone follow people, and not the sun


class WallClock(Treatment):
    """The hour that spring skips is a gap. Of the hour that autumn repeats, the second counts."""

    @classmethod
    def needed(cls, history: History, options: TreatmentOptions) -> Self | None:
        if not _can_change(history) or not history.seasons:
            return None
        return cls(history) if _local_gain(history) > -_LOCAL_FAVOURED else None

    def apply(self, history: History) -> History:
        if not _can_change(history):
            return history
        calendar: Any = history.calendar
        places, seen = _places(history), history.observed
        rows = places - places.min()
        y, regressors = (
            np.full(rows.max() + 1, np.nan),
            np.full((rows.max() + 1, len(history.names)), np.nan),
        )
        regressors[rows] = history.regressors
        y[rows[seen]], regressors[rows[seen]] = history.y[seen], history.regressors[seen]
        start = replace(history, y=y[:1], first=0).wall_moments()[0]
        clock = Local(Durations(start, calendar.clock.step), calendar.zone)
        local = Calendar(clock, 0, calendar.times()[:1], np.zeros(1, np.int64), calendar.zone)
        return replace(history, y=y, regressors=regressors, calendar=local, first=int(places.min()))

    def working_rows(self, history: History, rows: IntArray) -> IntArray:
        if not _can_change(history):
            return rows
        places = _places(history)
        return places[rows] - places.max() - 1


def _can_change(history: History) -> bool:
    calendar = history.calendar
    if calendar is None or calendar.zone is None or calendar.zone.utcoffset(None) is not None:
        return False
    return isinstance(calendar.clock, Durations) and calendar.clock.step < DAY


def _places(history: History) -> IntArray:
    """Each row's place on the wall clock. None of the future falls on one of the past."""
    if WallClock not in history.shared:
        calendar: Any = history.calendar
        start = replace(history, y=history.y[:1], first=0).wall_moments()[0]
        places = (
            np.rint((history.wall_moments() - start) / calendar.clock.step).astype(np.int64).clip(0)
        )
        past = history.trimmed(end=True).y.size
        places[past:] = places[past:].clip(places[:past].max() + 1)
        history.shared[WallClock] = places
    return history.shared[WallClock]


def _local_gain(history: History) -> float:
    """The nats saved in coding rows by those a season before, where the two clocks disagree."""
    y, places, gain = history.y, _places(history), 0.0
    for lag in map(round, history.usable_seasons):
        rows = np.arange(lag, y.size)
        same_hour = np.maximum.accumulate(places).searchsorted(places[rows] - lag)
        changes = y[rows] - y[np.array([rows - lag, same_hour])]
        changes = changes[:, (same_hour != rows - lag) & ~np.isnan(changes).any(axis=0)]
        if changes.shape[1] > 1:
            sizes = np.abs(np.diff(changes)).sum(axis=1) + np.finfo(float).tiny
            gain += changes.shape[1] * float(np.log(sizes[0]) - np.log(sizes[1]))
    return gain
