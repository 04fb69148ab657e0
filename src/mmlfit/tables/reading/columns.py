"""Choose columns where a table leaves one sensible choice, and otherwise ask."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from mmlfit.core.arrays import FloatArray
from mmlfit.core.text import counted, listed, note, quoted
from mmlfit.tables.reading.dates import are_dates_like_numbers
from mmlfit.tables.reading.grid import FEW_ROWS, FIRST_ROWS, holds
from mmlfit.tables.reading.table import Table, simple_name
from mmlfit.tables.reading.time_parts import with_parts_of_year, with_time_of_day

_DATE_NAMES = r"ds|(.* )?(date|datum|fecha|datetime|timestamp)( .*)?"
_YEAR_NAMES = r"year|yr|jahr|année|annee|año|ano|anno|jaar"
_TIME_NAMES = (
    rf"{_DATE_NAMES}|{_YEAR_NAMES}|t|ts|time|period|step|quarter|month|week|day|hour|epoch"
)
_COUNTER_NAMES = r"column 1|unnamed: 0|index|id|row|rownames|no\.?|nr\.?|#|obs| index level 0 "
_YEARS_MONTHS_OR_DAYS = r"^(1[6-9]|2[01])[0-9]{2}((0[1-9]|1[0-2])([0-3][0-9])?)?$"

_LONG_TABLE = 100_000  # Beyond so many rows, ids are judged by the rows of a few times alone.
_DISTINCT_TIMES = 0.9  # A few repeated times are a fault in one series, not a sign of many.
_DISTINCT_PAIRS = 0.99  # Nor do a few repeats within its series rule out an id.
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
    free = [name for name in table.names if name not in taken]
    names = [name for name in free if table.kind(name) == "number"]
    names = names or [name for name in free if _is_yes_or_no(table, name)]
    if not names:
        raise ValueError(_no_numbers(table, free))
    for unlikely in (_is_time_or_counter, _is_constant):
        if len(names) > 1:
            names = [name for name in names if not unlikely(table, name)] or names
    name = _only(names, "y|value|obs value", "several columns hold numbers; choose with --column")
    rest = [other for other in free if other != name]
    roles = f"{_TIME_NAMES}|{_COUNTER_NAMES}" if rest else _TIME_NAMES
    if _is_named(name, roles) and is_counter(table, name):
        raise ValueError(_no_numbers(table, rest))
    return name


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
    others = {simple_name(other): other for other in free if other != name}
    if table.kind(name) == "date":
        table = with_time_of_day(table, name, others)
    elif _is_named(name, _YEAR_NAMES):
        table = with_parts_of_year(table, name, others)
    return table, name


def id_column(table: Table, times: pl.Series, taken: list[str | None], spare: int) -> str | None:
    """The one column, if any, that tells apart rows with the same time and leaves ``spare``."""
    free = [name for name in table.names if name not in taken]
    if usual := [name for name in free if simple_name(name) == "unique id"]:
        return usual[0]
    if len(free) <= spare:
        return None
    judged = times.is_not_null()
    if len(times) > _LONG_TABLE:
        start = times.head(_LONG_TABLE).unique().sort(nulls_last=True).head(FEW_ROWS)
        judged = times.is_between(start.min(), start.max())
    cells, times = table.cells.select(free).filter(judged), times.filter(judged)
    if times.n_unique() >= _DISTINCT_TIMES * len(times):
        return None
    fitting = [name for name in free if _tells_apart(cells[name], times)]
    fitting = [name for name in fitting if table.kind(name) != "number"] or fitting[:1]
    return fitting[0] if len(fitting) == 1 else None


def _tells_apart(labels: pl.Series, times: pl.Series) -> bool:
    few = labels.n_unique() <= min(2 * times.unique_counts().to_numpy().max(), len(labels) / 2)
    return few and pl.DataFrame({"id": labels, "t": times}).n_unique() >= _DISTINCT_PAIRS * len(
        times
    )


def is_counter(table: Table, name: str) -> bool:
    """Whether a column only counts the rows, up or down in equal steps."""
    if table.kind(name) != "number" or len(table) < 3:
        return False
    steps = np.diff(table.cells[name].head(FIRST_ROWS).cast(pl.Float64, strict=False).to_numpy())
    return bool(steps[0] != 0 and np.allclose(steps, steps[0], rtol=_STEP_ROUNDING, atol=0))


def _likely_time(table: Table, free: list[str]) -> str | None:
    dates = [name for name in free if table.kind(name) == "date"]
    if len(dates) > 1:
        dates = [name for name in dates if not _is_constant(table, name)] or dates
    if dates:
        return _only(dates, "ds|date|time", "several columns hold dates; choose with --time")
    numbers = [name for name in free if table.kind(name) == "number"]
    if len(free) == len(table.names) and len(numbers) < 2:
        numbers = []  # The only numbers are the values.
    words = [name for name in free if table.kind(name) == "text" and _has_digits(table, name)]
    choices = (
        (name for name in numbers + words if _is_named(name, _DATE_NAMES)),
        (name for name in numbers + words if _is_named(name, _YEAR_NAMES)),
        (name for name in numbers if _is_named(name, _TIME_NAMES) and not _is_cyclic(table, name)),
        (name for name in numbers if name == table.names[0] and _runs_like_time(table, name)),
    )
    return next((name for names in choices for name in names), None)


def _only(names: list[str], usual: str, question: str) -> str:
    """The only column, or else the only one with a usual name."""
    chosen = [name for name in names if _is_named(name, usual)] if len(names) > 1 else names
    if len(chosen) != 1:
        raise ValueError(f"{question}: {listed(names)}")
    return chosen[0]


def _is_named(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, simple_name(name)) is not None


def _has_digits(table: Table, name: str) -> bool:
    return bool(table.cells[name].head(FEW_ROWS).cast(pl.String).str.contains("[0-9]").any())


def _is_yes_or_no(table: Table, name: str) -> bool:
    few = table.cells[name].head(FIRST_ROWS).n_unique() <= _YES_OR_NO_SPELLINGS
    return few and table.kind(name) == "text" and not len(table.numbers_and_faults(name)[1])


def _is_constant(table: Table, name: str) -> bool:
    return holds(lambda cells: cells.n_unique() == 1, table.cells[name])


def _is_cyclic(table: Table, name: str) -> bool:
    """Months 1 to 12, over and over in one series, do not say when a row is."""
    cycle = _is_named(name, "quarter|month|week|day|hour") and len(table.names) == 2
    return cycle and table.cells[name].n_unique() < len(table)


def _runs_like_time(table: Table, name: str) -> bool:
    """Whether a column of numbers is a counter, years, or dates such as 202403."""
    cells = table.cells[name].head(FIRST_ROWS).cast(pl.String)
    dated = cells.str.contains(_YEARS_MONTHS_OR_DAYS).all()
    in_order = cells.is_sorted() or cells.is_sorted(descending=True)
    return is_counter(table, name) or (dated and in_order) or are_dates_like_numbers(cells)


def _is_time_or_counter(table: Table, name: str) -> bool:
    if _is_named(name, f"{_DATE_NAMES}|{_YEAR_NAMES}|quarter|month|unique id"):
        return True
    labelled = _is_named(name, f"{_TIME_NAMES}|{_COUNTER_NAMES}") or name == table.names[0]
    return labelled and _runs_like_time(table, name)


def _no_numbers(table: Table, names: list[str]) -> str:
    for name in reversed(names):
        if table.kind(name) == "gap":
            return f"no column holds the values: {quoted(name)} is empty"
        if table.kind(name) == "text" and len(faults := table.numbers_and_faults(name)[1]):
            return f"no column holds the values: {table.fault(name, int(faults[0]))}"
    return f"no column holds the values; the columns are {listed(table.names)}"
