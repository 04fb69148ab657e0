"""Panels from pandas and Polars frames, and results as frames of the same kind."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from mmlfit.core.text import in_python
from mmlfit.tables import indexes
from mmlfit.tables.indexes import Stamps
from mmlfit.tables.panel import Outcome, Panel, note_lookalikes, without_second_passes
from mmlfit.times.clocks import zone_of

ID, TIME, VALUE = "unique_id", "ds", "y"
MOST_NAMED = 20  # Of the series that failed, so that the message fits on a screen.

Frame = nw.DataFrame[Any]


class SeriesWarning(UserWarning):
    """Some series gave no result. ``failures`` maps each one's id to the reason."""

    def __init__(self, failures: Mapping[Any, str]) -> None:
        super().__init__(failures)
        self.failures = dict(failures)

    def __str__(self) -> str:
        lines = [f"{id!r}: {reason}" for id, reason in list(self.failures.items())[:MOST_NAMED]]
        rest = ["... (all are in this warning's `failures`)"] * (len(self.failures) > MOST_NAMED)
        return "\n  ".join([f"{len(self.failures):,} series left out:", *lines, *rest])


@dataclass(frozen=True)
class PanelFrame:
    """A user's frame as a panel. ``keys`` has a row for each series, of the columns that name it,
    and is None for one series with no name. ``time_like`` shows the type of the times."""

    panel: Panel
    keys: Frame | None
    time_like: nw.Series[Any]

    def to_frame(self, outcome: Outcome, time_columns: Collection[str] = (TIME,)) -> Any:
        """Stack each series' columns under its id."""
        series, columns = outcome.stack()
        columns |= {name: self._as_given(columns[name]) for name in time_columns}
        frame = nw.from_dict(columns, backend=self.time_like.implementation)
        if self.keys is not None:
            frame = nw.concat([nw.maybe_reset_index(self.keys[series]), frame], how="horizontal")
        return frame.to_native()

    def _as_given(self, values: NDArray[Any]) -> Any:
        like, zone = self.time_like, self.panel.zone
        if like.implementation.is_pandas():
            return indexes.pandas_times(Stamps(values, zone), like.to_native())
        times = nw.new_series(TIME, values, backend=like.implementation)
        if zone is not None:
            name = getattr(like.dtype, "time_zone", None) or str(zone)
            times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(name)
        numbers = like.dtype.is_numeric() and indexes.holds_all(values, like[:0].to_numpy().dtype)
        return (
            times.cast(like.dtype) if numbers or like.dtype.is_temporal() else times
        ).to_native()


def id_names(ids: str | Sequence[str] | None) -> list[str]:
    return [ID] if ids is None else [ids] if isinstance(ids, str) else list(ids)


def as_frame(frame: Any, name: str = "frame", ids: str | Sequence[str] | None = None) -> Frame:
    """Wrap a frame. Lazy ones are collected, and ids or times in pandas' index become columns."""
    wrapped = nw.from_native(frame, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        return wrapped.collect()
    if not isinstance(wrapped, nw.DataFrame):
        raise ValueError(f"{name} must be a pandas or Polars frame, not {type(frame).__name__}")
    if not wrapped.implementation.is_pandas():
        return wrapped
    wanted = {*id_names(ids), TIME} - set(frame.columns)
    if levels := [level for level in frame.index.names if level in wanted]:
        frame = frame.reset_index(levels)
    if TIME not in frame.columns and (stamps := indexes.index_stamps(frame)):
        typed = frame.index.nlevels == 1 and frame.index.dtype.kind not in "iuf"
        frame = frame.assign(**{TIME: frame.index if typed else stamps.times})
    return nw.from_native(frame)


def read_frame(
    frame: Any,
    columns: Sequence[str] = (VALUE,),
    name: str = "frame",
    ids: str | Sequence[str] | None = None,
) -> PanelFrame:
    """Sort a frame into series, in the order in which their ids first appear.

    With several ``ids``, a series' id is a tuple. A frame with no ``y`` can be wide. Values are
    not checked here, so that a bad one costs only its own series.
    """
    frame = as_frame(frame, name, ids)
    if frame.is_empty():
        raise ValueError(f"{name} is empty")
    if list(columns) == [VALUE] and VALUE not in frame.columns:
        from mmlfit.tables.wide_frames import long_frame

        frame, ids = long_frame(frame, ids) or (frame, ids)
    frame = nw.maybe_reset_index(frame)
    keys = [] if ids is None and ID not in frame.columns else id_names(ids)
    if missing := [column for column in (*columns, TIME, *keys) if column not in frame.columns]:
        raise ValueError(f"{name} has no column {missing[0]!r}; its columns are {frame.columns}")
    named, codes = _codes(frame, keys, name)
    times, zone = _stamps(frame[TIME], name)
    order = np.lexsort((times, codes))
    codes, times = codes[order], times[order]
    values = np.column_stack([_values(frame[column])[order] for column in columns])
    labels = [None] if named is None else named.rows() if keys[1:] else named[keys[0]].to_list()
    with in_python():
        note_lookalikes(labels)
        kept, values = without_second_passes(codes, times, values, zone)
    if kept is not None:
        codes, times = codes[kept], times[kept]
    panel = Panel.from_sorted(labels, codes, times, values, zone)
    return PanelFrame(panel, named, frame[TIME].drop_nulls()[:1])


def _codes(frame: Frame, keys: list[str], name: str) -> tuple[Frame | None, NDArray[Any]]:
    if not keys:
        return None, np.zeros(len(frame), dtype=np.int64)
    for key in keys:
        if frame[key].null_count():
            raise ValueError(f"{name} has no {key} at row {frame[key].is_null().arg_true()[0]}")
    places = {str(place): frame[key] for place, key in enumerate(keys)}
    rows = nw.from_dict(places).with_row_index("row")
    firsts = rows.select(nw.col("row").min().over(*places))["row"].to_numpy()
    starts, codes = np.unique(firsts, return_inverse=True)
    return frame[starts.astype(np.int64), keys], codes


def _stamps(column: nw.Series[Any], name: str) -> Stamps:
    try:
        if column.implementation.is_pandas():
            return indexes.pandas_stamps(column.to_native())
        if not (column.dtype.is_numeric() or column.dtype in (nw.Date, nw.Datetime, nw.Duration)):
            return indexes.text_stamps(column.to_polars().cast(str))
    except ValueError as error:
        raise ValueError(f"{TIME} in {name} must hold dates or numbers: {error}") from None
    if zone := zone_of(column.dtype):
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return Stamps(column.to_numpy(), zone)


def _values(column: nw.Series[Any]) -> NDArray[Any]:
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return column.cast(nw.Float64).to_numpy()
    return np.array(column.to_list(), dtype=object)
