"""The columns that the calendar offers to rows of a day, a week, or a month or more."""

from calendar import day_name
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.text import counted
from mmlfit.forecasting.calendar.holiday_lists import HolidayList, NamedDays, easters
from mmlfit.times.clocks import DAY, first_day, month_of, weekday_of

_DAYS_ABOUT, _WEEKS_ABOUT = (-3, -2, -1, 1, 2), (-1, 1)
_EASTER_DAYS, _EASTER_WEEKS = range(-6, 3), range(-2, 3)
_EASTER_WINDOWS = {  # For months: shopping comes before it, and days off about it.
    "the week before Easter": range(-8, 0),
    "the eve of Easter": range(-2, 0),
    "Easter": range(-2, 2),
}
_YEAR_END_DAYS, _YEAR_END_WEEKS = range(-12, 3), range(-3, 2)
_MONTH_WAVES = 3
_WEEKEND, _YEAR = 5, 365.25


class CalendarTerm(NamedTuple):
    """A column that is ``amounts`` in some rows, else 0. A group's effects share one prior."""

    group: str
    rows: IntArray
    amounts: FloatArray | float = 1.0


Terms = dict[str, CalendarTerm]


@dataclass(frozen=True, eq=False)
class Spans:
    """Rows that each last ``length`` days from one of ``days``. A length of 0 means to the next."""

    days: IntArray
    length: int

    @property
    def in_a_year(self) -> int:
        """The number of rows."""
        return round(_YEAR / np.diff(self.days).mean())

    def rows_of(self, days: IntArray) -> IntArray:
        """The rows that hold any of these days."""
        rows, held = self.locate(days)
        return rows[held]

    def locate(self, days: IntArray) -> tuple[IntArray, BoolArray]:
        """Each day's row, and whether it has one."""
        rows = self.days.searchsorted(days, "right") - 1
        return rows, (rows >= 0) & (days < self.days[rows] + self.length)

    def about(self, days: IntArray, offset: int) -> IntArray:
        return self.rows_of(days + offset * self.length)

    def around(self, name: str, days: IntArray, offsets: range) -> Terms:
        """One group, with a term for each offset from these days."""
        names = (f"{self.words(offset)} {name}" if offset else name for offset in offsets)
        return {
            one: CalendarTerm(name, self.about(days, k))
            for one, k in zip(names, offsets, strict=True)
        }

    def words(self, offset: int) -> str:
        unit = "day" if self.length == 1 else "week"
        return f"{counted(abs(offset), unit)} {'after' if offset > 0 else 'before'}"


Block = Callable[[Spans], Terms]
"""Terms that are used or left out together."""


@dataclass(frozen=True)
class HolidayTerms:
    """What all holidays share, and what is each one's own; on the day, and on those about it."""

    holidays: HolidayList

    def __call__(self, spans: Spans) -> Terms:
        margin = (1 + len(_DAYS_ABOUT)) * spans.length
        named: NamedDays = self.holidays.between(spans.days[0] - margin, spans.days[-1] + margin)
        every = np.unique(np.concatenate([np.zeros(0, np.int64), *named.values()]))
        is_holiday = np.zeros(spans.days.size, dtype=bool)
        is_holiday[spans.rows_of(every)] = True
        terms, kinds = {}, [("a holiday", every), *named.items()]
        for name, days in kinds:
            weekend, group = (
                weekday_of(days * DAY) >= _WEEKEND,
                "shared" if days is every else "own",
            )
            terms[name] = CalendarTerm(group, spans.rows_of(days[~weekend]))
            terms[f"{name} at a weekend"] = CalendarTerm(group, spans.rows_of(days[weekend]))
        for offset in _DAYS_ABOUT if spans.length == 1 else _WEEKS_ABOUT:
            for name, days in kinds:
                rows, group = spans.about(days, offset), "about" if days is every else "about own"
                terms[f"{spans.words(offset)} {name}"] = CalendarTerm(
                    group, rows[~is_holiday[rows]]
                )
        return terms


def easter_terms(spans: Spans) -> Terms:
    sundays = easters(spans.days[0], spans.days[-1])
    if not spans.length:
        found = {}
        for name, offsets in _EASTER_WINDOWS.items():
            counts = np.histogram(np.add.outer(sundays, offsets), spans.days - 0.5)[0]
            found[name] = CalendarTerm(
                "Easter", np.flatnonzero(counts), counts[counts > 0] / len(offsets)
            )
        return found
    return spans.around("Easter", sundays, _EASTER_DAYS if spans.length == 1 else _EASTER_WEEKS)


def year_end_terms(spans: Spans) -> Terms:
    years = np.arange(*(spans.days[[0, -1]].astype("M8[D]").astype("M8[Y]") + np.array([0, 2])))
    new_years = years.astype("M8[D]").astype(np.int64)
    return spans.around(
        "New Year", new_years, _YEAR_END_DAYS if spans.length == 1 else _YEAR_END_WEEKS
    )


def month_terms(spans: Spans) -> Terms:
    """Smooth waves; and for days, each day's own effect and those of the usual pay days."""
    months, every = month_of(spans.days * DAY), np.arange(spans.days.size)
    starts, ends = first_day(months), first_day(months + 1) - 1
    turns, terms = 2 * np.pi * (spans.days - starts) / (ends + 1 - starts), {}
    for k in range(1, _MONTH_WAVES + 1):
        terms[f"month's cosine {k}"] = CalendarTerm("waves", every, np.cos(k * turns) / k)
        terms[f"month's sine {k}"] = CalendarTerm("waves", every, np.sin(k * turns) / k)
    if spans.length == 1:
        for day in range(31):
            group = {0: "first", 14: "middle"}.get(day, "days")
            terms[f"day {day + 1} of the month"] = CalendarTerm(
                group, np.flatnonzero(spans.days - starts == day)
            )
        ends_of_month = {
            "last day": ends,
            "first working day": np.busday_offset(starts.astype("M8[D]"), 0, "forward"),
            "last working day": np.busday_offset(ends.astype("M8[D]"), 0, "backward"),
        }
        for name, days in ends_of_month.items():
            terms[f"the month's {name}"] = CalendarTerm(
                name, np.flatnonzero(spans.days == days.astype(np.int64))
            )
    return terms


def trading_day_terms(spans: Spans) -> Terms:
    """For months: how many of each weekday there are, over the mean, and the leap day."""
    lengths, every = np.diff(spans.days), np.arange(spans.days.size - 1)
    waits = (np.arange(7)[:, None] - weekday_of(spans.days[:-1] * DAY)) % 7
    extra = (lengths + 6 - waits) // 7 - lengths / 7
    terms = {
        f"an extra {day_name[day]}": CalendarTerm("weekdays", every, extra[day]) for day in range(7)
    }
    terms["an extra working day"] = CalendarTerm("working", every, extra[:_WEEKEND].sum(axis=0))
    terms["an extra day"] = CalendarTerm("length", every, lengths - _YEAR / spans.in_a_year)
    return terms


def table_of(terms: Terms, size: int) -> FloatArray:
    """A row for each term."""
    table = np.zeros((len(terms), size))
    for row, term in zip(table, terms.values(), strict=True):
        row[term.rows] = term.amounts
    return table
