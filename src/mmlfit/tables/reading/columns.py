"""Choose the column of values where a table leaves one sensible choice, and otherwise ask."""

from collections.abc import Collection

import numpy as np
import polars as pl

from mmlfit.core.arrays import FloatArray
from mmlfit.core.text import counted, listed, note, quoted
from mmlfit.tables.reading.dates import are_dates_like_numbers
from mmlfit.tables.reading.grid import FIRST_ROWS, holds, in_order
from mmlfit.tables.reading.names import (
    COUNTER_NAMES,
    DATE_NAMES,
    TIME_NAMES,
    UNNAMED,
    YEAR,
    YEAR_MONTH_OR_DAY,
    YEAR_NAMES,
    is_named,
)
from mmlfit.tables.reading.table import Table

_STEP_ROUNDING = 1e-6  # Steps of 0.1 are not quite equal as floats.
_YES_OR_NO_SPELLINGS = 5  # Room for two answers, their capitals and a gap.


def read_values(table: Table, column: str | None) -> tuple[str, FloatArray]:
    """The name and the numbers of a command's one column, for when order does not matter."""
    name = value_column(table, column)
    values = table.numbers(name)
    gaps = np.isnan(values)
    if gaps.all():
        raise ValueError(f"the column {quoted(name)} has no numbers")
    if gaps.any():
        note(f"{counted(int(gaps.sum()), 'value')} missing from {quoted(name)}, and left out")
        values = values[~gaps]
    return name, values


def value_column(table: Table, wanted: str | None, taken: Collection[str | None] = ()) -> str:
    if wanted is not None:
        return table.find(wanted)
    return only(
        value_columns(table, taken), "", "several columns hold numbers; choose with --column"
    )


def value_columns(table: Table, taken: Collection[str | None]) -> list[str]:
    """The columns that could hold the values, or the one that is named so."""
    free = [name for name in table.names if name not in taken]
    names = [name for name in free if table.kind(name) == "number"]
    names = names or [name for name in free if _is_yes_or_no(table, name)]
    if not names:
        raise ValueError(_no_numbers(table, free))
    for unlikely in (_is_time_or_counter, is_constant):
        if len(names) > 1:
            names = [name for name in names if not unlikely(table, name)] or names
    usual = [name for name in names if is_named(name, "y|value|obs value")]
    names = usual if len(usual) == 1 else names
    rest = [name for name in free if name != names[0]]
    roles = f"{TIME_NAMES}|{COUNTER_NAMES}" if rest else TIME_NAMES
    if len(names) == 1 and is_named(names[0], roles) and is_counter(table, names[0]):
        raise ValueError(_no_numbers(table, rest))
    return names


def only(names: list[str], usual: str, question: str) -> str:
    """The only column, or else the only one with a usual name."""
    chosen = [name for name in names if is_named(name, usual)] if len(names) > 1 else names
    if len(chosen) != 1:
        raise ValueError(f"{question}: {listed(names)}")
    return chosen[0]


def is_counter(table: Table, name: str) -> bool:
    """Whether a column only counts the rows, up or down in equal steps."""
    if table.kind(name) != "number" or len(table) < 3:
        return False
    steps = np.diff(_first_numbers(table, name).to_numpy())
    return bool(steps[0] != 0 and np.allclose(steps, steps[0], rtol=_STEP_ROUNDING, atol=0))


def is_constant(table: Table, name: str) -> bool:
    return holds(lambda cells: cells.n_unique() == 1, table.cells[name])


def holds_years(table: Table, name: str) -> bool:
    return table.kind(name) == "number" and _are_all(_first_numbers(table, name), YEAR)


def runs_like_time(table: Table, name: str, counters: bool = True) -> bool:
    """Whether a column of numbers is dates such as 202403, or years with none skipped, in order.

    With ``counters`` less will do, as befits a first column: any count, or one of the two signs.
    """
    numbers, cells = _first_numbers(table, name), table.cells[name].head(FIRST_ROWS)
    if cells.dtype == pl.Duration:
        return is_counter(table, name) or (counters and in_order(cells))
    if counters and (is_counter(table, name) or are_dates_like_numbers(cells.cast(pl.String))):
        return True
    if not _are_all(numbers, YEAR_MONTH_OR_DAY):
        decimal_years = _are_all(numbers.floor(), YEAR) and in_order(numbers)
        return decimal_years and bool(0 < np.abs(np.diff(numbers.to_numpy())).max(initial=0) < 1)
    steps = np.diff(np.unique(numbers.to_numpy()))
    dense = len(steps) > 1 and bool(steps.max() == 1 or not _are_all(numbers, YEAR))
    if counters or is_named(name, UNNAMED):
        return dense or (counters and in_order(numbers))
    return dense and in_order(numbers)


def _first_numbers(table: Table, name: str) -> pl.Series:
    return table.cells[name].head(FIRST_ROWS).cast(pl.Float64, strict=False)


def _are_all(numbers: pl.Series, digits: str) -> bool:
    fitting = numbers.cast(pl.String).str.contains(rf"^{digits}\.0$")
    return fitting.fill_null(False).all()


def _is_yes_or_no(table: Table, name: str) -> bool:
    few = table.cells[name].head(FIRST_ROWS).n_unique() <= _YES_OR_NO_SPELLINGS
    return few and table.kind(name) == "text" and not len(table.numbers_and_faults(name)[1])


def _is_time_or_counter(table: Table, name: str) -> bool:
    if is_named(name, f"{DATE_NAMES}|{YEAR_NAMES}|quarter|month|week|unique id"):
        return True
    labelled = is_named(name, f"{TIME_NAMES}|{COUNTER_NAMES}") or name == table.names[0]
    return labelled and runs_like_time(table, name)


def _no_numbers(table: Table, names: list[str]) -> str:
    for name in reversed(names):
        if table.kind(name) == "gap":
            return f"no column holds the values: {quoted(name)} is empty"
        if table.kind(name) == "text" and len(faults := table.numbers_and_faults(name)[1]):
            return f"no column holds the values: {table.fault(name, int(faults[0]))}"
    return f"no column holds the values; the columns are {listed(table.names)}"
