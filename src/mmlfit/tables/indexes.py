"""The times in a pandas index or column, whatever type holds them, and new times of that type."""

from datetime import tzinfo
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmlfit.core.text import in_python
from mmlfit.tables.panel import note_second_passes
from mmlfit.times.calendar import Calendar, infer_calendar
from mmlfit.times.clocks import zone_of

if TYPE_CHECKING:  # Polars is loaded only for an index that needs the reader.
    import polars as pl


class Stamps(NamedTuple):
    """Dates, durations or plain numbers. With a zone, the dates are in UTC."""

    times: NDArray[Any]
    zone: tzinfo | None = None

    @classmethod
    def of_column(cls, column: "pl.Series") -> "Stamps":
        return cls(column.to_numpy(), zone_of(column.dtype))


def index_calendar(y: Any) -> Calendar | None:
    """The calendar of a pandas object whose index holds times; None for anything else."""
    stamps = index_stamps(y)
    if stamps is None:
        return None
    calendar = infer_calendar(*stamps)
    if len(shared := calendar.shared_rows()):
        with in_python():
            note_second_passes(calendar.observed[shared[:, 0]])
    return calendar


def index_stamps(y: Any) -> Stamps | None:
    """The times in a pandas object's index. One that only looks like time is an error."""
    schema = getattr(y, "schema", {}) if type(y).__module__.startswith("polars") else {}
    # As an array, a Polars frame's dates would pass for values.
    if dates := [name for name, kind in schema.items() if kind.is_temporal()]:
        raise ValueError(
            f"the column {dates[0]!r} holds times, not values; sort by it and leave it out, or "
            "name it ds and use `forecast` or `find_changes`"
        )
    index: Any = getattr(y, "index", None)
    if not hasattr(index, "nlevels") or not len(index):
        return None
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    if typed := [level for level in levels if is_temporal(level.dtype)]:
        return pandas_stamps(typed[0])
    labels = [level for level in levels if not _numbers_rows(level)]
    return _found_stamps(labels) if labels else None


def is_temporal(dtype: Any) -> bool:
    return dtype.kind in "Mm" or str(dtype).startswith("period")


def pandas_stamps(column: Any) -> Stamps:
    """The times in an index or a column. Text is read as the command would read it."""
    import pandas as pd

    index = _plain(column)
    if isinstance(index, pd.PeriodIndex):
        return Stamps(index.to_timestamp().values)
    if index.dtype.kind == "M":
        dates = pd.DatetimeIndex(index)
        return Stamps(dates.values, dates.tz)
    if index.dtype.kind == "m":
        return Stamps(pd.TimedeltaIndex(index).values)
    if index.dtype.kind in "iuf":
        return Stamps(index.to_numpy(float, na_value=np.nan) if index.hasnans else np.array(index))
    return text_stamps(_as_text(index, str(column.name or "index")))


def text_stamps(cells: "pl.Series") -> Stamps:
    from mmlfit.tables.reading.table import Table

    with in_python():
        return Stamps.of_column(Table.of_frame(cells.to_frame()).times(cells.name))


def pandas_times(stamps: Stamps, like: Any) -> Any:
    """Times in the type and zone of the column ``like``. But text comes back as what it meant."""
    import pandas as pd

    times, like = pd.Index(stamps.times), _plain(like)
    if stamps.zone is not None:
        times = times.tz_localize("UTC").tz_convert(stamps.zone)
    if isinstance(like, pd.PeriodIndex):
        return times.to_period(like.freq)
    if like.dtype.kind not in "Mmiuf":
        return times.date if like.inferred_type == "date" else times
    return times.astype(like.dtype) if holds_all(stamps.times, like.dtype) else times


def holds_all(times: NDArray[Any], dtype: Any) -> bool:
    """Whether a type has room for these times: the step after 127 is no int8."""
    if times.dtype.kind != "i":
        return True
    return np.array_equal(times, times.astype(getattr(dtype, "numpy_dtype", dtype)))


def _plain(column: Any) -> Any:
    """An index of the values that categories or Python objects stand for."""
    import pandas as pd

    index = pd.Index(column)
    return pd.Index(index.astype(object).tolist()) if index.dtype in ("category", object) else index


def _numbers_rows(level: Any) -> bool:
    """Numbers with no name are left over from sorting and slicing, unless they are years."""
    if level.name is not None or level.dtype.kind not in "iufb":
        return False
    if type(level).__name__ == "RangeIndex" or level.dtype.kind == "b":
        return True
    from mmlfit.tables.reading.columns import runs_like_time
    from mmlfit.tables.reading.table import Table

    return not runs_like_time(Table.of_frame(_as_text(level, "index").to_frame()), "index", False)


def _found_stamps(levels: list[Any]) -> Stamps | None:
    import polars as pl

    from mmlfit.tables.reading.table import Table
    from mmlfit.tables.reading.time_column import time_column

    # The values stand first, where a count would be taken for time.
    names = [str(level.name or f"index {n or ''}".strip()) for n, level in enumerate(levels)]
    cells = pl.DataFrame({"": pl.Series([None] * len(levels[0]))})
    cells = cells.hstack(list(map(_as_text, levels, names)))
    try:
        with in_python():
            table, name = time_column(Table.of_frame(cells), None, taken=[""])
            return None if name is None else Stamps.of_column(table.times(name))
    except ValueError as error:
        raise ValueError(f"{error}; pass `.to_numpy()` to take the rows in order") from None


def _as_text(index: Any, name: str) -> "pl.Series":
    import polars as pl

    codes, distinct = index.factorize()
    texts = pl.Series(name, [*map(str, distinct), None], pl.String)
    return texts.gather(codes)  # A gap's code is -1.
