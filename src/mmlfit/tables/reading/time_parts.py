"""Join times that are spread over several columns. ``others`` maps simple names to columns."""

from dataclasses import replace

import polars as pl

from mmlfit.tables.reading.cells import CLOCK
from mmlfit.tables.reading.dates import MONTH_NUMBERS
from mmlfit.tables.reading.grid import GLANCE
from mmlfit.tables.reading.table import Table

_PARTS = {
    "{}-{}-{} {}:00": ("month", "day", "hour"),
    "{}-{}-{}": ("month", "day"),
    "{}-{}": ("month",),
    "{}q{}": ("quarter",),
    "{}w{}": ("week",),
}


def with_parts_of_year(table: Table, year: str, others: dict[str, str]) -> Table:
    for form, needed in _PARTS.items():
        if all(part in others for part in needed):
            parts = [others[part] for part in needed]
            joined = pl.format(form, *(_digits(table, part) for part in (year, *parts)))
            return _joined(table, joined.alias(year), parts)
    return table


def with_time_of_day(table: Table, date: str, others: dict[str, str]) -> Table:
    """Only dates that repeat need one: a daily table's column of sunrises is not their time."""
    parts, form = [other for other in others.values() if _is_time_of_day(table, other)], "{} {}"
    if not parts and "hour" in others and table.kind(others["hour"]) == "number":
        parts, form = [others["hour"]], "{} {}:00"
    days = table.cells[date]
    if not parts or ":" in str(days.drop_nulls()[0]) or days.n_unique() == len(days):
        return table
    return _joined(table, pl.format(form, date, parts[0]).alias(date), parts[:1])


def _joined(table: Table, times: pl.Expr, parts: list[str]) -> Table:
    return replace(table, cells=table.cells.with_columns(times).drop(parts))


def _digits(table: Table, name: str) -> pl.Series:
    """The number in each cell, or that of the month it names."""
    found = table.text(name).str.to_lowercase().str.extract(f"({'|'.join(MONTH_NUMBERS)}|[0-9]+)")
    return found.replace({word: str(number) for word, number in MONTH_NUMBERS.items()})


def _is_time_of_day(table: Table, name: str) -> bool:
    cells = table.cells[name].head(GLANCE).cast(pl.String).drop_nulls().str.to_lowercase()
    return len(cells) > 0 and cells.str.contains(f"^{CLOCK}$").all()
