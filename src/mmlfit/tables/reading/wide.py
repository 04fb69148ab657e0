"""Tables whose time runs across the columns, such as a row for each country and a column a year."""

from dataclasses import replace

import numpy as np
import polars as pl

from mmlfit.core.text import counted, note, quoted
from mmlfit.tables.reading.cells import is_gap
from mmlfit.tables.reading.ids import fewest_columns
from mmlfit.tables.reading.names import TIME_NAMES, YEAR_NAMES, is_named, times_in_names
from mmlfit.tables.reading.table import Table
from mmlfit.tables.reading.time_parts import part_of_time

VALUE = "value"
# What the columns can count, and what may then run down the rows.
_JOINED_TO: dict[str, set[str | None]] = {
    "date": {None, "hour"},
    "year": {None, "month", "quarter", "week"},
    "quarter": {"year"},
    "month": {None, "year"},
    "week": {None, "year"},
    "day": {None, "year", "month"},
    "hour": {"date"},
    "time": {"date"},
}


def as_long(table: Table, ids: list[str] | None) -> tuple[Table, list[str]] | None:
    """A row for each cell, with its time and `VALUE`, and the id columns; None if not wide."""
    if len(times_in_names(table.names)[1]) < 2:
        return None
    numbers = [name for name in table.names if table.kind(name) in ("number", "gap")]
    what, times = times_in_names(numbers)
    rest = [name for name in table.names if name not in times]
    if len(set(times.values())) < max(len(times), 2, len(numbers) / 2):
        return None
    down = {name: part for name in rest if (part := _time_down(table, name))}
    down = {name: part for name, part in down.items() if name not in (ids or ())}
    if not set(down.values() or [None]) <= _JOINED_TO[what]:
        return None
    filled = [name for name in times if table.kind(name) != "gap"]
    if not filled:
        return None
    if ids is None:
        table, ids = _with_ids(table, list(down), rest, filled[0])
    note(
        f"time runs across {counted(len(filled), 'column')}, from {quoted(filled[0])} to "
        f"{quoted(filled[-1])}; --column takes one alone"
    )
    # Down the columns in turn, since that needs no copy of the values.
    rows = np.tile(np.arange(len(table), dtype=np.uint32), len(filled))
    columns = [table.cells[name] for name in filled]
    if len({column.dtype for column in columns}) > 1:
        columns = [column.cast(pl.String) for column in columns]
    labels = pl.Series(what, [times[name] for name in filled])
    cells = [table.cells[name].gather(rows) for name in (*ids, *down)]
    cells += [labels.gather(np.arange(len(rows)) // len(table)), pl.concat(columns).alias(VALUE)]
    long = replace(table, cells=pl.DataFrame(cells), rows=table.rows.gather(rows))
    # A calendar of months or days has cells for times that are yet to come, or never do.
    return long.filter(~is_gap(cells[-1].cast(pl.String))) if down else long, ids


def _time_down(table: Table, name: str) -> str | None:
    if table.kind(name) == "date":
        return "date"
    if is_named(name, YEAR_NAMES):
        return "year"
    return part_of_time(table, name) or ("step" if is_named(name, TIME_NAMES) else None)


def _with_ids(
    table: Table, down: list[str], rest: list[str], first: str
) -> tuple[Table, list[str]]:
    """The labels that tell the rows apart, or failing those the rows' numbers."""

    def suffice(names: list[str]) -> bool:
        named = not names or any(not table.cells[name].has_nulls() for name in names)
        return named and table.cells[[*down, *names]].is_unique().all()

    if len(table) == 1 or (down and suffice([])):
        return table, []
    before = table.names[: table.names.index(first)]  # Numbers after the times are their totals.
    labels = [name for name in rest if name in before or table.kind(name) == "text"]
    ids = fewest_columns(table, [name for name in labels if name not in down], suffice)
    if ids or down:
        return table, ids
    return replace(table, cells=table.cells.with_columns(row=table.rows)), ["row"]
