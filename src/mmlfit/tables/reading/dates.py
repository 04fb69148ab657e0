"""Read a column of text as dates, in one format that the whole column decides."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from mmlfit.tables.reading.cells import (
    CLOCK,
    DATES,
    MONTH_NUMBERS,
    NAME_AND_NUMBER,
    NUMBER_LIKE_DATES,
    spells_date,
    tidied,
)
from mmlfit.tables.reading.grid import FIRST_ROWS, GLANCE, holds, in_order, sample_of
from mmlfit.tables.reading.zones import with_zones
from mmlfit.times.calendar import IrregularTimes, infer_calendar

CENTURY_TURN = 40
"""Two-digit years below this are in the 2000s, and the others in the 1900s."""

_ORDERS = {
    "dmy": {"first": "day", "middle": "month"},
    "mdy": {"first": "month", "middle": "day"},
    "ymd": {"first": "year", "middle": "month", "year": "day"},
}
_QUICK_DAYS = {
    "%Y-%m-%d": None,
    "%Y/%m/%d": None,
    "%d.%m.%Y": "dmy",
    "%d/%m/%Y": "dmy",
    "%m/%d/%Y": "mdy",
}
_QUICK_CLOCKS = ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S", " %H:%M:%S%.f", "T%H:%M:%S%.f")
_QUICK_ZONE = r"(Z|[-+]\d\d:\d\d)$"
_QUICK_ROWS = 20_000  # Shorter columns are quick enough by the general route.
_CACHE_TRIAL = 10_000  # Polars' cache of parsed dates pays if half of these first rows repeat.
_EVEN, _UNEVEN = 1.5, 4  # Steps of the grid for each date. Between these, spacing settles nothing.
_COUNT = r"(?i)^(?:(?:d_|day |period |step )[0-9]+|fy ?[0-9]{4})$"
_COUNTED_DATES = (  # The lowest and highest count, the count in 1970, and its unit in seconds
    (20_000, 73_000, 25_569, 86_400),
    (3e8, 4e9, 0, 1),
    (3e11, 4e12, 0, 1e-3),
)


def parse_dates(
    cells: pl.Series, order: str | None, settle: Callable[[dict[str, pl.Series]], pl.Series]
) -> pl.Series:
    """Return datetimes, with null where a cell is not a date.

    ``settle(readings)`` is asked when several orders of day, month and year fit equally well.
    """
    order = order if order in _ORDERS else None
    if len(cells) > _QUICK_ROWS and (dates := _parse_quickly(cells, order)) is not None:
        return dates
    text = tidied(cells).str.to_lowercase()
    pattern = _likeliest_spelling(sample_of(text).to_list())
    parts = text.str.extract_groups(pattern).struct.unnest()
    if "first" not in parts.columns:
        return _assemble(parts)
    orders = [order] if order else _possible_orders(parts)
    readings = _best({name: _assemble(parts.rename(_ORDERS[name])) for name in orders})
    return next(iter(readings.values())) if len(readings) == 1 else settle(readings)


def are_dates_like_numbers(cells: pl.Series) -> bool:
    """Whether every cell is a month such as 2024.03 or 03.2024."""
    return holds(lambda part: any(part.str.contains(p).all() for p in NUMBER_LIKE_DATES), cells)


def may_be_days(cells: pl.Series) -> bool:
    """Whether Jan 01, Jan 02 could be days: from month to month, the name would change."""
    text = (
        tidied(cells.head(FIRST_ROWS).drop_nulls()).str.to_lowercase().unique(maintain_order=True)
    )
    names, numbers = text.str.extract_groups(NAME_AND_NUMBER).struct.unnest().drop_nulls()
    if len(names) < 2 or not numbers.cast(pl.Int64).is_between(1, 31).all():
        return False
    return 2 * (names[1:] == names[:-1]).sum() >= len(names) - 1


def times_of_day(cells: pl.Series) -> pl.Series | None:
    """A column such as 08:30, 08:45 as durations, unless it passes midnight with no date."""
    if not holds(lambda part: tidied(part).str.contains(f"(?i)^{CLOCK}$").all(), cells):
        return None
    parts = tidied(cells).str.to_lowercase().str.extract_groups(f"^{CLOCK}$").struct.unnest()
    times = _since_midnight(parts, latest=np.inf)
    return times if in_order(times) and not (times.has_nulls() or cells.has_nulls()) else None


def counted_times(cells: pl.Series) -> pl.Series | None:
    """The numbers in a column such as d_1, d_2 or FY2023, FY2024."""
    if not holds(lambda part: part.str.contains(_COUNT).all(), cells):
        return None
    return cells.str.extract("([0-9]+)").cast(pl.Int64, strict=False)


def spanning_years(cells: pl.Series) -> pl.Series | None:
    """The first years of a column such as 2009/10, 2010/11, 2011/12."""
    for part in (cells.head(GLANCE), cells):
        found = part.str.extract_groups(r"^([0-9]{4})[-/\u2013](?:[0-9]{2})?([0-9]{2})$")
        first, second = found.struct.unnest().cast(pl.Int64)
        if first.null_count() > part.null_count() or not ((first + 1) % 100 == second).all():
            return None
    return first


def dates_from_counts(numbers: pl.Series) -> pl.Series | None:
    """Read Excel's serial days, or Unix seconds or milliseconds, if they fall in 1955 to 2100."""
    for low, high, origin, unit in _COUNTED_DATES:
        if numbers.is_between(low, high).all():
            milliseconds = ((numbers - origin) * (unit * 1000)).round(0)
            if unit > 1:  # Fractions of a day are saved to only a few digits.
                milliseconds = (milliseconds / 1000).round(0) * 1000
            return (milliseconds.cast(pl.Int64) * 1000).cast(pl.Datetime("us"))
    return None


def _likeliest_spelling(sample: list[str]) -> str:
    patterns = (*DATES, *NUMBER_LIKE_DATES)
    whole = next((p for p in patterns if all(spells_date(p, cell) for cell in sample)), None)
    return whole or max(patterns, key=lambda p: sum(spells_date(p, cell) for cell in sample))


def _parse_quickly(cells: pl.Series, order: str | None) -> pl.Series | None:
    """For long columns in a common spelling, of which a sample leaves no doubt."""
    sample = sample_of(cells)
    if not len(sample) or not sample.str.contains("^[0-9]{4}|[/.][0-9]{4}( |$)").all():
        return None
    zone = re.search(rf"(?<=:\d\d)(?:\.\d+)?{_QUICK_ZONE}", sample[0])
    if zone:
        fixed = holds(lambda part: part.str.ends_with(zone[1]).all(), cells)
        zones = (sample.head(1) if fixed else cells).str.tail(len(zone[1]))
        cells, sample = (part.str.head(-len(zone[1])) for part in (cells, sample))
        if not zones.unique().str.contains(f"^{_QUICK_ZONE}").all():
            return None
    days = [day for day, own in _QUICK_DAYS.items() if None in (own, order) or own == order]
    days = [day for day in days if day[2] in sample[0]]
    fitting = [form for day in days if (form := _form_that_fits(sample, day))]
    if len(fitting) != 1:
        return None
    repeats = cells.head(_CACHE_TRIAL).n_unique() < _CACHE_TRIAL / 2
    dates = cells.str.to_datetime(fitting[0], time_unit="us", strict=False, cache=repeats)
    if dates.null_count() > cells.null_count():
        return None
    return with_zones(dates, zones) if zone else dates


def _form_that_fits(sample: pl.Series, day: str) -> str | None:
    forms = (day + clock for clock in _QUICK_CLOCKS)
    return next((f for f in forms if not sample.str.to_datetime(f, strict=False).has_nulls()), None)


def _possible_orders(parts: pl.DataFrame) -> list[str]:
    mark, gaps = parts["mark"].drop_nulls()[0], parts["mark"].null_count()
    if mark == "." and _assemble(parts.rename(_ORDERS["dmy"])).null_count() == gaps:
        return ["dmy"]
    short = (parts["year"].str.len_chars() == 2).all()
    return ["dmy", "mdy", "ymd"] if short and mark == "-" else ["dmy", "mdy"]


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
    even = {order: dates for order, dates in kept.items() if emptiness[order] < _EVEN}
    uneven = [order for order in kept if emptiness[order] > _UNEVEN]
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
    wall = days + _since_midnight(parts, latest=24)
    return wall if parts["zone"].null_count() == parts.height else with_zones(wall, parts["zone"])


def _since_midnight(parts: pl.DataFrame, latest: float) -> pl.Series:
    hour, minute = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute"))
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    micros = ((hour * 3600 + minute * 60 + second) * 1e6).round(0).cast(pl.Int64)
    valid = pl.when((hour <= latest) & (minute < 60) & (second < 61))
    return parts.select(valid.then(micros).cast(pl.Duration("us"))).to_series()
