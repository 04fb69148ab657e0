"""Join times that are spread over several columns."""

from dataclasses import replace

import polars as pl

from mmlfit.core.text import listed, note
from mmlfit.tables.reading.cells import CLOCK, MONTH_NAME, MONTH_NUMBERS
from mmlfit.tables.reading.grid import GLANCE
from mmlfit.tables.reading.names import PART_NAMES, UNNAMED, is_named
from mmlfit.tables.reading.table import Table

_FORMS = {
    "{}-{}": ("month",),
    "{}-{}-{}": ("month", "day"),
    "{}-{}-{} {}:00": ("month", "day", "hour"),
    "{}-{}-{} {}:{}": ("month", "day", "hour", "minute"),
    "{}q{}": ("quarter",),
    "{}w{}": ("week",),
}
_WRITTEN = {
    "month": rf"{MONTH_NAME}\.?|m[01][0-9]",
    "quarter": "q0?[1-4]",
    "week": "w[0-5][0-9]|(?:wk|week) ?[0-5]?[0-9]",
}
_PARTS_BY_LAST = {4: "quarter", 12: "month", 23: "hour", 24: "hour", 30: "day", 31: "day"}
_PARTS_BY_LAST |= {52: "week", 53: "week"}


def part_of_time(table: Table, name: str) -> str | None:
    """Whether a column holds months, days or the like, by its cells or else by its name."""
    if table.kind(name) == "text":
        return next((part for part, form in _WRITTEN.items() if _all_are(table, name, form)), None)
    named = (part for part, names in PART_NAMES.items() if is_named(name, names))
    return next(named, None) if table.kind(name) == "number" else None


def with_parts_of_year(table: Table, year: str, others: list[str]) -> Table:
    """Of the ways to join the parts, take the one that tells most rows apart."""
    guessed = _unnamed_parts(table, year, others)
    parts = guessed or {part_of_time(table, name) or "": name for name in reversed(others)}
    ways = {
        form: [year, *(parts[part] for part in needed)]
        for form, needed in _FORMS.items()
        if set(needed) <= set(parts)
    }
    if not ways:
        return table
    form = max(ways, key=lambda form: (table.cells[ways[form]].n_unique(), len(ways[form])))
    if guessed:
        meant = ", ".join(("year", *_FORMS[form]))
        note(f"read {listed(ways[form])} as {meant}; --id names a column of series instead")
    digits = (part_numbers(table, name).cast(pl.String).str.zfill(2) for name in ways[form])
    return _joined(table, pl.format(form, *digits).alias(year), ways[form][1:])


def with_time_of_day(table: Table, date: str, others: list[str]) -> Table:
    """Only dates that repeat need one: a daily table's column of sunrises is not their time."""
    texts = [name for name in others if table.kind(name) == "text"]
    clocks = [name for name in texts if _all_are(table, name, CLOCK)]
    hours = [name for name in others if part_of_time(table, name) == "hour"]
    days = table.cells[date]
    if not clocks + hours or days.n_unique() == len(days):
        return table
    if days.dtype.is_temporal():
        days = days.cast(pl.Datetime).dt.strftime("%F %T").str.strip_suffix(" 00:00:00")
    if ":" in days.drop_nulls()[0]:
        return table
    clock = table.text(clocks[0]) if clocks else part_numbers(table, hours[0])
    joined = pl.format("{} {}" if clocks else "{} {}:00", days, clock)
    return _joined(table, joined.alias(date), (clocks + hours)[:1])


def part_numbers(table: Table, name: str) -> pl.Series:
    """The whole number in each cell, or that of the month it names."""
    if table.kind(name) == "number":
        return pl.Series(table.numbers(name)).cast(pl.Int64, strict=False)
    found = table.text(name).str.to_lowercase().str.extract(f"({MONTH_NAME}|[0-9]+)")
    months = {word: str(number) for word, number in MONTH_NUMBERS.items()}
    return found.replace(months).cast(pl.Int64, strict=False)


def _unnamed_parts(table: Table, year: str, others: list[str]) -> dict[str, str]:
    """With no header, whole numbers that run to 12 within a year are months, and so on."""
    parts: dict[str, str] = {}
    for name in others:
        if not is_named(name, UNNAMED) or table.cells[[year, *parts.values()]].is_unique().all():
            break
        part = part_of_time(table, name)
        if table.kind(name) == "number":
            numbers = table.numbers_and_faults(name)[0]
            whole = (numbers % 1 == 0).all() and numbers.min() in (0, 1)
            part = _PARTS_BY_LAST.get(int(numbers.max())) if whole else None
        if part:
            parts.setdefault(part, name)
    return parts


def _joined(table: Table, times: pl.Expr, parts: list[str]) -> Table:
    cells = table.cells.with_columns(times)
    return replace(table, cells=cells[[name for name in table.names if name not in parts]])


def _all_are(table: Table, name: str, form: str) -> bool:
    cells = table.cells[name].head(GLANCE).cast(pl.String).drop_nulls().str.to_lowercase()
    return len(cells) > 0 and cells.str.contains(f"^(?:{form})$").all()
