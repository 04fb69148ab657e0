"""Read a column of text as dates, in one format that the whole column decides."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from mmlfit.cli.reading.cells import DATES, MONTHS, NUMBER_LIKE_DATES
from mmlfit.cli.reading.numbers import tidied
from mmlfit.core.calendar import IrregularTimes, infer_calendar

CENTURY_TURN = 40
"""Two-digit years below this are in the 2000s, and the others in the 1900s."""

MONTH_NUMBERS = {
    name: number for number, names in enumerate(MONTHS, 1) for name in names.split("|")
}
_ORDERS = {
    "dmy": {"first": "day", "middle": "month"},
    "mdy": {"first": "month", "middle": "day"},
    "ymd": {"first": "year", "middle": "month", "year": "day"},
}
_ISO = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": "%Y-%m-%dT%H:%M:%S",
    r"\d{4}-\d\d-\d\d \d\d:\d\d": "%Y-%m-%d %H:%M",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+": "%Y-%m-%dT%H:%M:%S%.f",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+": "%Y-%m-%d %H:%M:%S%.f",
}


def parse_dates(
    cells: pl.Series, order: str | None, settle: Callable[[dict[str, pl.Series]], pl.Series]
) -> pl.Series:
    """Return datetimes, with null where a cell is not a date.

    ``settle(readings)`` is asked when several orders of day, month and year fit equally well.
    """
    if (dates := _parse_iso(cells)) is not None:
        return dates
    text = tidied(cells).str.to_lowercase()
    sample = text.drop_nulls().gather_every(len(text) // 200 + 1).to_list()
    patterns = (*DATES, *NUMBER_LIKE_DATES)
    pattern = max(patterns, key=lambda p: sum(re.match(p, cell) is not None for cell in sample))
    parts = text.str.extract_groups(pattern).struct.unnest()
    if "first" not in parts.columns:
        return _assemble(parts)
    orders = [order] if order else _possible_orders(parts)
    readings = _best({name: _assemble(parts.rename(_ORDERS[name])) for name in orders})
    return next(iter(readings.values())) if len(readings) == 1 else settle(readings)


def are_dates_like_numbers(cells: pl.Series) -> bool:
    """Whether every cell is a month such as 2024.03 or 03.2024."""
    return any(
        cells.head(100).str.contains(pattern).all() and cells.str.contains(pattern).all()
        for pattern in NUMBER_LIKE_DATES
    )


def spanning_years(cells: pl.Series) -> pl.Series | None:
    """The first years of a column such as 2009/10, 2010/11, 2011/12."""
    for part in (cells.head(100), cells):
        found = part.str.extract_groups(r"^([0-9]{4})[-/\u2013](?:[0-9]{2})?([0-9]{2})$")
        first, second = found.struct.unnest().cast(pl.Int64)
        if first.null_count() > part.null_count() or not ((first + 1) % 100 == second).all():
            return None
    return first


def dates_from_counts(numbers: pl.Series) -> pl.Series | None:
    """Read Excel's serial days, or Unix seconds or milliseconds, if they fall in 1955 to 2100."""
    for low, high, origin, unit in (
        (20_000, 73_000, 25_569, 86_400),
        (3e8, 4e9, 0, 1),
        (3e11, 4e12, 0, 1e-3),
    ):
        if numbers.is_between(low, high).all():
            milliseconds = ((numbers - origin) * (unit * 1000)).round(0)
            if unit > 1:  # Fractions of a day are saved to only a few digits.
                milliseconds = (milliseconds / 1000).round(0) * 1000
            return (milliseconds.cast(pl.Int64) * 1000).cast(pl.Datetime("us"))
    return None


def _parse_iso(cells: pl.Series) -> pl.Series | None:
    """The quick way, for the spellings that programs write."""
    for pattern, form in _ISO.items():
        if re.fullmatch(pattern, cells[0] or ""):
            repeats = cells.head(10_000).n_unique() < 5_000
            dates = cells.str.to_datetime(form, time_unit="us", strict=False, cache=repeats)
            return dates if dates.null_count() == cells.null_count() else None
    return None


def _possible_orders(parts: pl.DataFrame) -> list[str]:
    mark = parts["mark"].drop_nulls()[0]
    orders = ["dmy", "mdy"]
    if (
        mark == "."
        and _assemble(parts.rename(_ORDERS["dmy"])).null_count() == parts["mark"].null_count()
    ):
        return ["dmy"]
    short = (parts["year"].str.len_chars() == 2).all()
    return [*orders, "ymd"] if short and mark == "-" else orders


def _best(readings: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Keep the distinct readings that fit most cells and, of those, the evenly spaced ones.

    The firsts of 24 months are not the first twelve days of two Januaries.
    """
    fewest = min(dates.null_count() for dates in readings.values())
    kept: dict[str, pl.Series] = {}
    for order, dates in readings.items():
        if dates.null_count() == fewest and not any(map(dates.equals, kept.values())):
            kept[order] = dates
    if len(kept) == 1:
        return kept
    emptiness = {order: _steps_a_date(dates) for order, dates in kept.items()}
    even = {order: dates for order, dates in kept.items() if emptiness[order] < 1.5}
    uneven = [order for order in kept if emptiness[order] > 4]
    return even if even and len(even) + len(uneven) == len(kept) else kept


def _steps_a_date(dates: pl.Series) -> float:
    distinct = dates.drop_nulls().unique().to_numpy()
    try:
        return infer_calendar(distinct).size / len(distinct)
    except IrregularTimes:
        return np.inf


def _assemble(parts: pl.DataFrame) -> pl.Series:
    """Build datetimes from whichever named parts a spelling has."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64)

    year = part("year")
    year += pl.when(year < CENTURY_TURN).then(2000).when(year < 100).then(1900).otherwise(0)
    if "week" in parts.columns:
        text = pl.format("{}-{}-1", year, part("week"))
        dates = text.str.to_date("%G-%V-%u", strict=False)
    else:
        months = {
            "month": part("month"),
            "name": pl.col("name").replace_strict(MONTH_NUMBERS, default=None),
            "quarter": 3 * part("quarter") - 2,
            "semester": 6 * part("semester") - 5,
        }
        month = next(months[name] for name in months if name in parts.columns)
        text = pl.format("{}-{}-{}", year, month, part("day") if "day" in parts.columns else 1)
        dates = text.str.to_date("%Y-%m-%d", strict=False)
    days = parts.select(dates.cast(pl.Datetime("us"))).to_series().alias("date")
    timed = "hour" in parts.columns and parts["hour"].null_count() < parts.height
    return _with_clock(days, parts) if timed else days


def _with_clock(days: pl.Series, parts: pl.DataFrame) -> pl.Series:
    hour, minute = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute"))
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    micros = ((hour * 3600 + minute * 60 + second) * 1e6).round(0).cast(pl.Int64)
    valid = pl.when((hour <= 24) & (minute < 60) & (second < 61))
    wall = days + parts.select(valid.then(micros).cast(pl.Duration("us"))).to_series()
    if parts["zone"].null_count() == parts.height:
        return wall
    zone = pl.col("zone").str.replace(":", "").str.replace("^[a-z]+$", "+00").str.pad_end(5, "0")
    offset = zone.cast(pl.Int64).fill_null(0)
    minutes = offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100)
    instants = wall - parts.select(pl.duration(minutes=minutes, time_unit="us")).to_series()
    # Days are local days, whatever daylight saving does to their length.
    local_days = wall.drop_nulls().dt.time().n_unique() == 1 and wall.n_unique() > 1
    return wall if local_days else instants.dt.replace_time_zone("UTC")
