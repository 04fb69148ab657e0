"""A series on its grid of times, with its regressors: the data that every candidate codes."""

from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any, Self

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray, as_floats
from mmlfit.tables.indexes import index_calendar, index_stamps
from mmlfit.times.calendar import Calendar, time_text

NOISE_FLOOR = 1e-10
"""Noise below this share of a series' variance cannot be told from rounding in the sums."""


@dataclass(frozen=True, eq=False)
class History:
    """``y`` has NaN for gaps. ``regressors`` has a row for each value, a column for each name."""

    y: FloatArray
    regressors: FloatArray
    names: tuple[Any, ...]
    seasons: tuple[float, ...]
    calendar: Calendar | None
    named: bool = True  # whether the names are the user's, and so must match in later frames
    first: int = 0  # the first row's place on the grid, which fixes the phase of a season
    floor: float = NOISE_FLOOR  # the least variance of the noise, once in working units
    # Work that several models need. A changed history starts with none.
    shared: dict[Any, Any] = field(default_factory=dict, init=False)

    @classmethod
    def read(cls, y: Any, X: Any, season_length: Any, like: Self | None = None) -> Self:
        """Users' data in time order. With ``like``, X must have that history's columns."""
        values, calendar = as_floats(y, gaps=True), index_calendar(y)
        if calendar is not None:
            X = by_date(X, calendar, calendar.positions, needed=~np.isnan(values))
        table = _as_table(X, values.size) if like is None else like.read_regressors(X, values.size)
        if calendar is not None:
            values, table = calendar.spread(values), calendar.spread(table)
        check_complete(table, ~np.isnan(values))
        if like is not None:
            return replace(like, y=values, regressors=table, calendar=calendar)
        named = hasattr(X, "columns")
        names = tuple(X.columns) if named else tuple(f"x{i}" for i in range(table.shape[1]))
        return cls(values, table, names, as_seasons(season_length, calendar), calendar, named)

    def later_regressors(self, X: Any, places: IntArray) -> FloatArray:
        """Check X's rows for these later places, which its dates pick out if it has any."""
        dated = X if self.calendar is None else by_date(X, self.calendar, places)
        return self.read_regressors(dated, places.size)

    def read_regressors(self, X: Any, rows: int) -> FloatArray:
        """Check later rows of X. A frame's columns are matched by name, in any order."""
        if X is None and self.names:
            raise ValueError(f"the model has regressors, so it needs X with {rows} rows")
        if X is not None and not self.names:
            raise ValueError("X is given, but the model was fitted without regressors")
        if self.named and hasattr(X, "columns"):
            if lacking := [name for name in self.names if name not in X.columns]:
                raise ValueError(f"X lacks the column {lacking[0]!r}")
            X = X[list(self.names)]
        table = _as_table(X, rows)
        if table.shape[1] != len(self.names):
            raise ValueError(f"X must have {len(self.names)} columns, not {table.shape[1]}")
        return table

    @property
    def observed(self) -> BoolArray:
        return ~np.isnan(self.y)

    @property
    def coded(self) -> BoolArray:
        """The rows that a message holds: those observed, but for the first."""
        return np.append(False, self.observed[1:])

    @property
    def usable_seasons(self) -> tuple[float, ...]:
        """The seasons over which at least one change comes round again."""
        return tuple(season for season in self.seasons if season + 2 <= self.y.size)

    @property
    def period(self) -> int:
        """The shortest season in whole steps, or 1."""
        return round(min(self.seasons, default=1))

    @property
    def dated(self) -> bool:
        calendar = self.calendar
        return calendar is not None and calendar.wall_times(1 - calendar.size) is not None

    @property
    def zone(self) -> tzinfo | None:
        return self.calendar.zone if self.calendar else None

    def times(self, ahead: int = 0) -> Any:
        """The date of each row and of ``ahead`` more; with no calendar, their places."""
        places = np.arange(self.first, self.first + self.y.size + ahead)
        if self.calendar is None:
            return places
        later = self.calendar.future(max(places[-1] + 1 - self.calendar.size, 0))
        return np.append(self.calendar.times(), later)[places]

    def wall_moments(self) -> IntArray:
        """Each row's local time in microseconds since 1970, for a history that has dates."""
        calendar: Any = self.calendar
        stop = self.first + self.y.size
        return calendar.wall_times(stop - calendar.size)[self.first :].astype(np.int64)

    def rows(self, start: int, stop: int | None = None) -> Self:
        y, regressors = self.y[start:stop], self.regressors[start:stop]
        return replace(self, y=y, regressors=regressors, first=self.first + start)

    def trimmed(self, end: bool = False) -> Self:
        """From the first observed row on; with ``end``, only up to the last."""
        observed = self.observed
        stop = observed.size - int(observed[::-1].argmax()) if end else None
        return self.rows(int(observed.argmax()), stop)

    def revalued(self, y: FloatArray) -> Self:
        """With adjusted values. Whole numbers stay whole, so that counts can still compete."""
        return replace(self, y=y if (self.y[self.observed] % 1).any() else np.rint(y))

    def with_gaps(self, regressors: FloatArray) -> Self:
        """This history, followed by a gap for each of these rows of regressors."""
        y = np.concatenate([self.y, np.full(len(regressors), np.nan)])
        return replace(self, y=y, regressors=np.concatenate([self.regressors, regressors]))


def as_seasons(season_length: Any, calendar: Calendar | None = None) -> tuple[float, ...]:
    """The seasons' lengths, shortest first. With none given, the calendar's."""
    if season_length is None:
        season_length = calendar.seasons if calendar else ()
    lengths = np.ravel(season_length).tolist()
    for length in lengths:
        if not isinstance(length, int | float) or not (length == 1 or 2 <= length < np.inf):
            raise ValueError(f"a season's length is 1 for none, or at least 2; not {length!r}")
    return tuple(sorted({float(length) for length in lengths} - {1.0}))


def by_date(X: Any, calendar: Calendar, places: IntArray, needed: BoolArray | bool = True) -> Any:
    """X's rows for these places on the calendar, if it has dates; else X as it is."""
    times, zone = index_stamps(X) or (None, None)
    if times is None or (times.dtype.kind == "M") != (calendar.observed.dtype.kind == "M"):
        return X
    if (zone is None) != (calendar.zone is None):
        raise ValueError("the dates of y and of X must both have a time zone, or both have none")
    own = calendar.locate(times)
    order = np.argsort(own)
    first, after = (np.searchsorted(own[order], places, side) for side in ("left", "right"))
    # In the hour that comes twice, y's second row takes X's second, if there is one.
    again = np.ones(places.size, dtype=bool)
    again[np.unique(places, return_index=True)[1]] = False
    most = 1 + np.isin(places, places[again])
    if (faulty := ((after == first) | (after - first > most)) & needed).any():
        place, count = places[faulty][0], (after - first)[faulty][0]
        later = calendar.future(max(place + 1 - calendar.size, 0))
        raise ValueError(
            f"X is matched by date, and has {count or 'no'} rows for "
            f"{time_text(np.append(calendar.times(), later)[place])}; "
            "to match it by position, give X.to_numpy()"
        )
    return X.iloc[order[np.minimum(np.where(again, after - 1, first), own.size - 1)]]


def check_complete(table: FloatArray, needed: BoolArray | bool = True) -> None:
    if table.size and (missing := np.isnan(table) & np.reshape(needed, (-1, 1))).any():
        row, column = np.argwhere(missing)[0]
        raise ValueError(f"X has a missing value (NaN) at row {row}, column {column}")


def _as_table(X: Any, rows: int) -> FloatArray:
    if X is None:
        return np.empty((rows, 0))
    table = as_floats(X, "X", ndim=(1, 2), gaps=True)
    if len(table) != rows:
        raise ValueError(f"X must have {rows} rows, one for each value, not {len(table)}")
    return table.reshape(rows, -1)
