"""Panels from pandas and Polars frames, and results as frames of the same kind."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from mmlfit.tables.panel import Outcome, Panel
from mmlfit.times.clocks import zone_of

ID, TIME, VALUE = "unique_id", "ds", "y"
MOST_NAMED = 20  # Of the series that failed, so that the message fits on a screen.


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
    """A user's frame as a panel. Without a ``unique_id`` column it is one series."""

    panel: Panel
    ids: nw.Series[Any] | None
    time_type: Any
    backend: Any

    def to_frame(self, outcome: Outcome, time_columns: Collection[str] = (TIME,)) -> Any:
        """Stack each series' columns under its id, and warn of the series that failed."""
        if outcome.failures:
            warnings.warn(SeriesWarning(outcome.failures), stacklevel=3)
        series, columns = outcome.stack()
        frame = nw.from_dict(columns, backend=self.backend)
        frame = frame.with_columns(self._as_times(frame[name]) for name in time_columns)
        if self.ids is not None:
            ids = nw.maybe_reset_index(self.ids[series].to_frame())
            frame = nw.concat([ids, frame], how="horizontal")
        return frame.to_native()

    def _as_times(self, times: nw.Series[Any]) -> nw.Series[Any]:
        if zone := getattr(self.time_type, "time_zone", None):
            times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        # pandas has a type for dates only with PyArrow, and text comes back as dates.
        dates = self.time_type == nw.Date and not self.backend.is_pandas()
        same = dates or self.time_type == nw.Datetime or self.time_type.is_integer()
        return times.cast(self.time_type) if same else times


def as_frame(frame: Any, name: str = "frame") -> nw.DataFrame[Any]:
    """Wrap a frame. Lazy ones are collected, and pandas' periods become their first moments."""
    wrapped = nw.from_native(frame, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        return wrapped.collect()
    if not isinstance(wrapped, nw.DataFrame):
        raise ValueError(f"{name} must be a pandas or Polars frame, not {type(frame).__name__}")
    if wrapped.implementation.is_pandas():
        if {ID, TIME} & set(frame.index.names) - set(frame.columns):
            frame = frame.reset_index()
        if TIME in frame.columns and str(frame[TIME].dtype).startswith("period"):
            frame = frame.assign(**{TIME: frame[TIME].dt.to_timestamp()})
        return nw.from_native(frame.reset_index(drop=True))
    return wrapped


def read_frame(frame: Any, columns: Sequence[str] = (VALUE,), name: str = "frame") -> PanelFrame:
    """Sort a long frame into series, in the order in which their ids first appear.

    Values are not checked here, so that a bad one costs only its own series.
    """
    frame = as_frame(frame, name)
    if missing := [column for column in (TIME, *columns) if column not in frame.columns]:
        raise ValueError(f"{name} has no column {missing[0]!r}; its columns are {frame.columns}")
    if frame.is_empty():
        raise ValueError(f"{name} is empty")
    ids, codes = _codes(frame, name)
    times = _times(frame[TIME], name)
    order = np.lexsort((times, codes))
    values = np.column_stack([_values(frame[column])[order] for column in columns])
    labels = [None] if ids is None else ids.to_list()
    panel = Panel.from_sorted(
        labels, codes[order], times[order], values, zone_of(frame[TIME].dtype)
    )
    return PanelFrame(panel, ids, frame[TIME].dtype, frame.implementation)


def _codes(frame: nw.DataFrame[Any], name: str) -> tuple[nw.Series[Any] | None, NDArray[Any]]:
    if ID not in frame.columns:
        return None, np.zeros(len(frame), dtype=np.int64)
    if frame[ID].null_count():
        raise ValueError(f"{name} has no {ID} at row {frame[ID].is_null().arg_true()[0]}")
    rows = frame.select(ID).with_row_index("row")
    firsts = rows.select(nw.col("row").min().over(ID))["row"].to_numpy()
    starts, codes = np.unique(firsts, return_inverse=True)
    return frame[ID][starts.astype(np.int64)], codes


def _times(column: nw.Series[Any], name: str) -> NDArray[Any]:
    if getattr(column.dtype, "time_zone", None):
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    times = column.to_numpy()
    if times.dtype.kind in "iufM":
        return times
    with suppress(ValueError, TypeError):
        return times.astype(np.float64)  # Numbers as text would pass for years.
    try:
        return times.astype("M8[us]")
    except (ValueError, TypeError) as error:
        raise ValueError(f"{TIME} in {name} must hold dates or numbers ({error})") from None


def _values(column: nw.Series[Any]) -> NDArray[Any]:
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return column.cast(nw.Float64).to_numpy()
    return np.array(column.to_list(), dtype=object)
