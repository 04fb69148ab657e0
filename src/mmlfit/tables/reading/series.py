"""One series or many from a table, each in time order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from mmlfit.core.arrays import FloatArray
from mmlfit.core.text import quoted
from mmlfit.tables.panel import Panel
from mmlfit.tables.reading.columns import id_column, time_column, value_column
from mmlfit.tables.reading.table import Table, spelled_alike
from mmlfit.times.calendar import time_text
from mmlfit.times.clocks import zone_of


@dataclass(frozen=True)
class SeriesTable:
    """A panel, and the names of the columns that it came from.

    With no ``id`` the panel has one series, and with no ``time`` its times count rows from 1.
    """

    panel: Panel
    columns: list[str]
    time: str | None
    id: str | None

    def time_series(self, times: Any) -> pl.Series:
        """Times from this table, or their continuation, as a column to print or save."""
        column = pl.Series(self.time or "step", times)
        if column.dtype != pl.Datetime:
            return column
        if self.panel.zone is not None:
            zone = getattr(self.panel.zone, "key", "UTC")
            return column.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        return column.dt.date() if (column.dt.truncate("1d") == column).all() else column


def read_series(
    table: Table,
    columns: Sequence[str] = (),
    time: str | None = None,
    id: str | None = None,
    repeated: str | None = None,
    extra: Sequence[str] = (),
) -> SeriesTable:
    """Gather ``columns`` (by default the one sensible column), then ``extra``, over time."""
    columns, extra = ([table.find(name) for name in names] for names in (columns, extra))
    one_series = table.means_none(id)
    id = None if id is None or one_series else table.find(id)
    table, time = time_column(table, time, [*columns, *extra, id])
    times = pl.int_range(1, len(table) + 1, eager=True) if time is None else table.times(time)
    if id is None and not one_series:
        id = id_column(table, times, [*columns, *extra, time], spare=0 if columns else 1)
    columns = (columns or [value_column(table, None, [*extra, time, id])]) + extra
    roles = [name for name in (*columns, time, id) if name is not None]
    if twice := [name for name in roles if roles.count(name) > 1]:
        raise ValueError(f"the column {quoted(twice[0])} is given two roles")

    ids, codes = _codes(table, id)
    values, faults = _values(table, columns, codes)
    rows = pl.DataFrame({"code": codes, "time": times}).with_row_index("index")
    if time is not None:
        rows = _drop_timeless(table, time, rows, values, faults)
    elif id is not None:
        rows = rows.with_columns(time=pl.int_range(1, pl.len() + 1).over("code"))
    if len(rows) < len(table) or not _strictly_ordered(rows):
        rows = _sorted(rows)
        rows, values = _merge_repeats(table, rows, values[rows["index"]], repeated, faults, id)
    if id is None and faults:
        raise ValueError(faults[0])
    keys = rows["code"].to_numpy(), rows["time"].to_numpy()
    panel = Panel.from_sorted(ids, *keys, values, zone_of(times.dtype), faults)
    return SeriesTable(panel, columns, time, id)


def _codes(table: Table, id: str | None) -> tuple[list[Any], pl.Series]:
    """The ids in order of first appearance, and each row's place among them."""
    if id is None:
        return [None], pl.zeros(len(table), pl.UInt32, eager=True)
    labels = table.cells[id]
    if labels.has_nulls():
        raise ValueError(f"{table.place(id, labels.is_null().arg_true()[0])} names no series")
    lengths, runs = labels.rle().struct.unnest()  # A series' rows are usually together.
    runs = spelled_alike(runs)
    ids = runs.unique(maintain_order=True)
    codes = runs.cast(pl.Enum(ids)).to_physical().cast(pl.UInt32)
    return ids.to_list(), pl.Series(np.repeat(codes.to_numpy(), lengths.to_numpy()))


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
    return rows.drop_nulls()


def _strictly_ordered(rows: pl.DataFrame) -> bool:
    codes, times = rows["code"], rows["time"].to_physical()
    later = (times[1:] > times[:-1]) | (codes[1:] > codes[:-1])
    return codes.is_sorted() and later.all()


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
    id: str | None,
) -> tuple[pl.DataFrame, FloatArray]:
    codes, times = rows["code"].to_numpy(), rows["time"].to_numpy()
    repeats = np.flatnonzero((times[1:] == times[:-1]) & (codes[1:] == codes[:-1]))
    if not len(repeats):
        return rows, values
    if rule is None:
        several = "" if id else "--id COLUMN if there are several series, or "
        for place in repeats[np.unique(codes[repeats], return_index=True)[1]].tolist():
            first, second = table.rows.gather(rows["index"][place : place + 2])
            faults.setdefault(
                int(codes[place]),
                f"rows {first} and {second} have the same time, {time_text(times[place])}; "
                f"use {several}--repeated sum, mean, first or last",
            )
        return rows, values
    numbers = pl.DataFrame(values, orient="row", nan_to_null=True).fill_nan(None)
    present = pl.col(numbers.columns).drop_nulls()
    merged = pl.when(present.len() > 0).then(getattr(present, rule)()).name.keep()
    rows = rows.hstack(numbers).group_by("code", "time", maintain_order=True).agg(merged)
    return rows, rows.select(numbers.columns).to_numpy(order="c", writable=True)
