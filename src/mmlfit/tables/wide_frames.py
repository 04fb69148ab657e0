"""Frames with a column for each series, or for each time, as long ones."""

import re
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from mmlfit.tables.frames import ID, TIME, VALUE, Frame, id_names
from mmlfit.tables.indexes import is_temporal
from mmlfit.tables.reading.names import TIME_NAMES, YEAR, is_named, times_in_names

_WHOLE_TIMES = ("date", "year", "week", "day")
_WITHIN_A_YEAR = {"month": "-", "quarter": "q"}  # And what joins each to its year


def long_frame(frame: Frame, ids: str | Sequence[str] | None) -> tuple[Frame, list[str]] | None:
    """The long frame and its id columns; None if the frame is not wide."""
    times = [name for name in frame.columns if _is_time(frame, name)]
    if not times:
        return _from_rows(frame, ids)
    time = TIME if TIME in times else times[0]
    series = [name for name in frame.columns if name != time]
    numbers = all(
        name not in times and frame.get_column(name).dtype.is_numeric() for name in series
    )
    if ids is not None or ID in series or not series or not numbers:
        return None
    rows = np.tile(np.arange(len(frame)), len(series))
    known = frame[rows, [time]].rename({time: TIME})
    part, labels = times_in_names(map(str, series))
    if part not in _WITHIN_A_YEAR or len(labels) < len(series) or not _holds_years(known):
        return _stacked(known, ID, series, frame, series), [ID]
    parts = [_WITHIN_A_YEAR[part] + label for label in labels.values()]
    long = _stacked(known, part, parts, frame, series).filter(nw.col(VALUE).is_finite())
    return long.with_columns(nw.concat_str(TIME, part).alias(TIME)), []


def _holds_years(frame: Frame) -> bool:
    return all(re.fullmatch(YEAR, str(time)) for time in frame[TIME].unique())


def _from_rows(frame: Frame, ids: str | Sequence[str] | None) -> tuple[Frame, list[str]] | None:
    what, labels = times_in_names(map(str, frame.columns))
    across = [name for name in frame.columns if str(name) in labels]
    if what not in _WHOLE_TIMES or len(set(labels.values())) < max(len(across), 2):
        return None
    keys = [name for name in frame.columns if name not in across]
    if ids is None and ID not in keys:
        keys = [name for name in keys if not frame.get_column(name).dtype.is_float()]
    else:
        keys = id_names(ids)
    if not keys and frame.implementation.is_pandas():
        native = frame.to_native()
        keys = [name or ID for name in native.index.names]
        frame = nw.from_native(native.reset_index(names=keys))
    elif not keys:
        frame, keys = frame.with_row_index(ID), [ID]
    if set(keys) - set(frame.columns):
        return None
    times = [labels[name] if isinstance(name, str) else name for name in across]
    rows = np.tile(np.arange(len(frame)), len(across))
    return _stacked(frame[rows, keys], TIME, times, frame, across), keys


def _stacked(known: Frame, name: str, labels: list[Any], frame: Frame, columns: list[Any]) -> Frame:
    """Beside ``known``, the ``columns`` end to end, each with its label under ``name``."""
    backend = frame.implementation
    values = np.concatenate([frame.get_column(c).cast(nw.Float64).to_numpy() for c in columns])
    labelled = nw.from_dict({name: labels}, backend=backend)[np.arange(len(values)) // len(frame)]
    parts = [known, labelled, nw.from_dict({VALUE: values}, backend=backend)]
    return nw.concat([nw.maybe_reset_index(part) for part in parts], how="horizontal")


def _is_time(frame: Frame, name: Any) -> bool:
    column = frame.get_column(name)
    if is_named(str(name), TIME_NAMES):
        return True
    pandas = frame.implementation.is_pandas()
    return is_temporal(column.to_native().dtype) if pandas else column.dtype.is_temporal()
