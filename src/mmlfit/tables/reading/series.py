"""One series or many from a table, each in time order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.text import counted, listed, note, quoted
from mmlfit.tables.panel import Panel, note_lookalikes, repeated_rows, without_second_passes
from mmlfit.tables.reading.columns import value_column, value_columns
from mmlfit.tables.reading.ids import id_columns, read_ids
from mmlfit.tables.reading.table import Table
from mmlfit.tables.reading.time_column import time_column
from mmlfit.tables.reading.wide import VALUE, as_long
from mmlfit.times.calendar import time_text
from mmlfit.times.clocks import zone_of


@dataclass(frozen=True)
class SeriesTable:
    """A panel, and the names of the columns that it came from.

    ``keys`` has a row for each series, of the columns that name it. With none the panel has one
    series, and with no ``time`` its times count rows from 1.
    """

    panel: Panel
    columns: list[str]
    time: str | None
    keys: pl.DataFrame

    @property
    def id(self) -> str | None:
        """What the series' names are, such as "shop / product"; None if there is one series."""
        return " / ".join(self.keys.columns) or None

    def id_columns(self, series: IntArray) -> list[pl.Series]:
        """The columns that name these series, in the types that they came in."""
        return self.keys[series].get_columns()

    def time_series(self, times: Any) -> pl.Series:
        """Times from this table, or their continuation, as a column to print or save."""
        column = pl.Series(self.time or "step", times)
        if column.dtype != pl.Datetime:
            return column
        if self.panel.zone is not None:
            return column.dt.replace_time_zone("UTC").dt.convert_time_zone(str(self.panel.zone))
        return column.dt.date() if (column.dt.truncate("1d") == column).all() else column


def read_series(
    table: Table,
    columns: Sequence[str] = (),
    time: str | None = None,
    id: str | Sequence[str] | None = None,
    repeated: str | None = None,
    extra: Sequence[str] = (),
) -> SeriesTable:
    """Gather ``columns`` (by default the one sensible column), then ``extra``, over time.

    With no ``columns`` given, a wide table is a panel: of its rows, or of its columns.
    """
    columns, extra = ([table.find(name) for name in names] for names in (columns, extra))
    ids = _given_ids(table, [id] if isinstance(id, str) else id)
    if not (columns or extra or table.means_none(time)) and (long := as_long(table, ids)):
        (table, ids), columns = long, [VALUE]
    table, time = time_column(table, time, [*columns, *extra, *(ids or ())])
    times = pl.int_range(1, len(table) + 1, eager=True) if time is None else table.times(time)
    one_series = ids == []
    if ids is None:
        ids = id_columns(table, times, [*columns, *extra, time], spare=0 if columns else 1)
    taken = [*extra, time, *ids]
    if not (columns or ids or one_series) and time is not None:
        columns = value_columns(table, taken)
        if len(columns) > 1:
            return _series_in_columns(table, columns, extra, time, times, repeated)
    columns = (columns or [value_column(table, None, taken)]) + extra
    roles = [name for name in (*columns, time, *ids) if name is not None]
    if twice := [name for name in roles if roles.count(name) > 1]:
        raise ValueError(f"the column {quoted(twice[0])} is given two roles")
    names, keys, codes = read_ids(table, ids) if ids else _one_series(table)
    note_lookalikes(names)
    values, faults = _values(table, columns, codes)
    panel = _in_time_order(table, values, faults, time, times, names, codes, repeated)
    return SeriesTable(panel, columns, time, keys)


def _given_ids(table: Table, wanted: Sequence[str] | None) -> list[str] | None:
    """None if the table is to show them."""
    if not wanted:
        return None
    return [] if table.means_none(wanted[0]) else table.find_all(wanted)


def _one_series(table: Table) -> tuple[list[Any], pl.DataFrame, pl.Series]:
    return [None], pl.DataFrame(), pl.zeros(len(table), pl.UInt32, eager=True)


def _series_in_columns(
    table: Table, names: list[str], extra: list[str], time: str, times: pl.Series, rule: str | None
) -> SeriesTable:
    note(f"each of {listed(names)} is taken as a series; --column chooses one")
    read = [table.numbers_and_faults(name) for name in names]
    faults = {n: table.fault(names[n], int(bad[0])) for n, (_, bad) in enumerate(read) if len(bad)}
    values = np.column_stack([*(values for values, _ in read), *map(table.numbers, extra)])
    ids, _, codes = _one_series(table)
    rows = _in_time_order(table, values, {}, time, times, ids, codes, rule)
    size, count = len(rows.times), len(names)
    own, shared = rows.values[:, :count].T.ravel(), np.tile(rows.values[:, count:], (count, 1))
    stacked = np.tile(rows.times, count), np.column_stack([own, shared])
    panel = Panel(names, size * np.arange(count + 1), *stacked, rows.zone, faults)
    return SeriesTable(panel, [VALUE, *extra], time, pl.DataFrame({"series": names}))


def _in_time_order(
    table: Table,
    values: FloatArray,
    faults: dict[int, str],
    time: str | None,
    times: pl.Series,
    ids: list[Any],
    codes: pl.Series,
    repeated: str | None,
) -> Panel:
    """The rows as a panel. A fault in the only series is an error."""
    zone, several = zone_of(times.dtype), ids != [None]
    rows = pl.DataFrame({"code": codes, "time": times.rechunk()})
    if time is None and several:
        rows = rows.with_columns(time=pl.int_range(1, pl.len() + 1).over("code"))
    if times.has_nulls() or not _strictly_ordered(rows):
        rows = _drop_timeless(table, time or "", rows.with_row_index("index"), values, faults)
        rows = _sorted(rows)
        values = values[rows["index"]]
        if not _strictly_ordered(rows):
            if repeated is None:
                kept, values = without_second_passes(*_keys(rows), values, zone)
                rows = rows if kept is None else rows.filter(kept)
            rows, values = _merge_repeats(table, rows, values, repeated, faults, time, several)
    if faults and not several:
        raise ValueError(faults[0])
    return Panel.from_sorted(ids, *_keys(rows), values, zone, faults)


def _keys(rows: pl.DataFrame) -> tuple[IntArray, NDArray[Any]]:
    return rows["code"].to_numpy(), rows["time"].to_numpy()


def _values(table: Table, names: list[str], codes: pl.Series) -> tuple[FloatArray, dict[int, str]]:
    """The numbers, and the first fault in each series that has one."""
    columns, faults = [], {}
    for name in names:
        values, bad = table.numbers_and_faults(name)
        columns.append(values)
        spoilt, firsts = np.unique(codes.gather(bad).to_numpy(), return_index=True)
        for code, index in zip(spoilt.tolist(), bad[firsts].tolist(), strict=True):
            faults[code] = table.fault(name, index)
    return columns[0][:, None] if len(columns) == 1 else np.column_stack(columns), faults


def _drop_timeless(
    table: Table, time: str, rows: pl.DataFrame, values: FloatArray, faults: dict[int, str]
) -> pl.DataFrame:
    if not rows["time"].has_nulls():
        return rows
    for index, code, _ in rows.filter(pl.col("time").is_null()).iter_rows():
        if not np.isnan(values[index]).all():
            faults.setdefault(code, f"{table.place(time, index)} leaves a value with no time")
    if not faults:
        note(f"left out {counted(rows['time'].null_count(), 'row')} with no time and no value")
    return rows.drop_nulls()


def _strictly_ordered(rows: pl.DataFrame) -> bool:
    codes, times = (rows[key].to_physical().to_numpy() for key in ("code", "time"))
    turns = np.flatnonzero(times[1:] <= times[:-1])
    return rows["code"].is_sorted() and bool((codes[turns + 1] > codes[turns]).all())


def _sorted(rows: pl.DataFrame) -> pl.DataFrame:
    """One key at a time, since files are usually in order, or in reverse order, by one of them."""
    if not rows["time"].is_sorted() and rows["time"].is_sorted(descending=True):
        rows = rows.reverse()
    for key in ("time", "code"):
        if not rows[key].is_sorted():
            rows = rows.sort(key, maintain_order=True)
    return rows


def _merge_repeats(
    table: Table,
    rows: pl.DataFrame,
    values: FloatArray,
    rule: str | None,
    faults: dict[int, str],
    time: str | None,
    several: bool,
) -> tuple[pl.DataFrame, FloatArray]:
    codes, times = _keys(rows)
    repeats = repeated_rows(codes, times) - 1
    if not len(repeats):
        return rows, values
    if rule is None:
        ids = "" if several else "--id COLUMN if there are several series, "
        for place in repeats[np.unique(codes[repeats], return_index=True)[1]].tolist():
            first, second = table.rows.gather(rows["index"][place : place + 2])
            faults.setdefault(
                int(codes[place]),
                f"rows {first} and {second} have the same time, {time_text(times[place])}, in "
                f"{quoted(time)}; use {ids}--repeated sum, mean, first or last, or --time none",
            )
        return rows, values
    numbers = pl.DataFrame(values, orient="row", nan_to_null=True).fill_nan(None)
    present = pl.col(numbers.columns).drop_nulls()
    merged = pl.when(present.len() > 0).then(getattr(present, rule)()).name.keep()
    rows = rows.hstack(numbers).group_by("code", "time", maintain_order=True).agg(merged)
    return rows, rows.select(numbers.columns).to_numpy(order="c", writable=True)
