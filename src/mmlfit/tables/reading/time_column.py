"""Find the column of times. One that looks like time is taken, though it may then be unreadable."""

from collections.abc import Collection

import polars as pl

from mmlfit.core.text import note, quoted
from mmlfit.tables.reading.cells import LIKE_TIME, WEEKDAYS
from mmlfit.tables.reading.columns import holds_years, is_constant, only, runs_like_time
from mmlfit.tables.reading.grid import FEW_ROWS, FIRST_ROWS, in_order, sample_of
from mmlfit.tables.reading.names import DATE_NAMES, TIME_NAMES, YEAR_NAMES, is_named
from mmlfit.tables.reading.table import Table
from mmlfit.tables.reading.time_parts import (
    part_numbers,
    part_of_time,
    with_parts_of_year,
    with_time_of_day,
)

_MOST = 0.8  # Of a column's cells, for it to look like time, or of its steps, to run forward.


def time_column(
    table: Table, wanted: str | None, taken: Collection[str | None] = ()
) -> tuple[Table, str | None]:
    """Return the time column's name, in a table where any parts of it have been joined."""
    if table.means_none(wanted):
        return table, None
    free = [name for name in table.names if name not in taken]
    name = _likely_time(table, free) if wanted is None else table.find(wanted)
    if name is None:
        return table, None
    others = [other for other in free if other != name]
    if table.kind(name) == "date":
        table = with_time_of_day(table, name, others)
    elif is_named(name, YEAR_NAMES) or holds_years(table, name):
        spare = len(free) == len(table.names)  # Then the last column is left for the values.
        parts = others[:-1] if spare and not part_of_time(table, table.names[-1]) else others
        table = with_parts_of_year(table, name, parts)
    return table, name


def _likely_time(table: Table, free: list[str]) -> str | None:
    dates = [name for name in free if table.kind(name) == "date"]
    if len(dates) > 1:
        dates = [name for name in dates if not is_constant(table, name)] or dates
    if dates:
        return only(dates, "ds|date|time", "several columns hold dates; choose with --time")
    numbers = [name for name in free if table.kind(name) == "number"]
    if len(free) == len(table.names) and len(numbers) < 2:
        numbers = []  # The only numbers are the values.
    texts = [name for name in free if table.kind(name) == "text"]
    words = [name for name in texts if _has_digits(table, name)]
    choices = (
        (name for name in numbers + words if is_named(name, DATE_NAMES)),
        (name for name in numbers + words if is_named(name, YEAR_NAMES)),
        (name for name in numbers if runs_like_time(table, name, counters=False)),
        (name for name in numbers + words if is_named(name, TIME_NAMES)),
        (name for name in texts if looks_like_time(table, name)),
        (name for name in numbers if name == table.names[0] and runs_like_time(table, name)),
    )
    name = next((name for names in choices for name in names), None)
    if name is not None and _goes_round(table, name):
        note(f"{quoted(name)} gives no year or date, so the rows are taken in order")
        return None
    return name


def _has_digits(table: Table, name: str) -> bool:
    return bool(table.cells[name].head(FEW_ROWS).cast(pl.String).str.contains("[0-9]").any())


def looks_like_time(table: Table, name: str) -> bool:
    cells = sample_of(table.cells[name]).cast(pl.String).str.to_lowercase()
    alike = cells.str.contains(LIKE_TIME).sum() >= _MOST * len(cells)
    return alike and not is_constant(table, name)


def _goes_round(table: Table, name: str) -> bool:
    """Months or weekdays, over and over, do not say when a row is. But they show the order."""
    if table.kind(name) == "number":
        if not part_of_time(table, name):
            return False
        places = part_numbers(table, name)
        if places.is_unique().all():
            return _passes_year_end(places, name)
        if len(table.names) > 2:  # The repeats may be those of several series.
            return False
    elif part_of_time(table, name):
        places = part_numbers(table, name)
    else:
        days = table.cells[name].head(FIRST_ROWS).cast(pl.String).str.to_lowercase()
        days = days.str.extract(f"^({'|'.join(WEEKDAYS)})[a-z]*$")
        places = days.cast(pl.Enum(WEEKDAYS)).to_physical()
    if places.has_nulls():
        return False
    before, after = places[:-1], places[1:]
    forward = (after > before) | ((before == places.max()) & (after == places.min()))
    return forward.sum() >= _MOST * int((after != before).sum()) > 0


def _passes_year_end(places: pl.Series, name: str) -> bool:
    """Weeks 40 to 52 and then 1 to 20 must not be sorted, whichever way they run."""
    for turn, forward in ((places.arg_min(), True), (places.arg_max(), False)):
        rising = pl.concat([places[turn:], places[:turn]]).is_sorted(descending=not forward)
        if turn and rising and not in_order(places):
            if forward:
                return True
            raise ValueError(
                f"{quoted(name)} runs backwards and starts again; add a column of years"
            )
    return False
