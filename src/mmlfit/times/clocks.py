"""Ways of counting time. A clock numbers the moments at which a series can have a value.

Dates are whole microseconds since 1970. Each clock has a ``name`` and its ``seasons``;
``ticks(moments)`` gives the number of the nearest moment, and ``moments(ticks)`` is its inverse.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Protocol
from zoneinfo import ZoneInfo

import numpy as np

from mmlfit.core.arrays import IntArray

SECOND = 1_000_000
MINUTE, HOUR, DAY, WEEK = (seconds * SECOND for seconds in (60, 3600, 86_400, 604_800))
UNITS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}
WORKING_WEEK = (True,) * 5 + (False,) * 2

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_THURSDAY = 3  # That day, with Monday as 0
_MONTH_NAMES: dict[float, str] = {1: "monthly", 3: "quarterly", 6: "half-yearly", 12: "yearly"}
_FIRST_YEAR, LAST_YEAR = 1500, 2200  # Plain numbers beyond these are unlikely to be years.
_FINEST_WEEKLY = 5 * MINUTE  # At finer steps a week is too many rows to serve as a season.


class Clock(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def seasons(self) -> tuple[float, ...]: ...
    def ticks(self, moments: Any) -> IntArray: ...
    def moments(self, ticks: IntArray) -> Any: ...


@dataclass(frozen=True)
class Numbers:
    """Plain numbers a fixed step apart, such as 1, 2, 3 or years."""

    start: float
    step: float

    @property
    def name(self) -> str:
        if self._per_year:
            return _MONTH_NAMES.get(12 / self._per_year, f"{self._per_year} a year")
        return f"steps of {self.step:g}"

    @property
    def seasons(self) -> tuple[float, ...]:
        return (self._per_year,) if self._per_year > 1 else ()

    @property
    def _per_year(self) -> int:
        count = round(1 / self.step)
        return count if _FIRST_YEAR <= self.start <= LAST_YEAR and count in (1, 2, 4, 12, 52) else 0

    def ticks(self, moments: Any) -> IntArray:
        return np.rint((moments - self.start) / self.step).astype(np.int64)

    def moments(self, ticks: IntArray) -> Any:
        return self.start + ticks * self.step


@dataclass(frozen=True)
class Durations(Numbers):
    """Dates a fixed duration apart."""

    @property
    def name(self) -> str:
        names = {WEEK: "weekly", DAY: "daily", HOUR: "hourly"}
        unit = next((unit for unit, length in UNITS.items() if self.step % length == 0), "second")
        count = self.step / UNITS[unit]
        every = f"every {unit}" if count == 1 else f"every {count:g} {unit}s"
        return names.get(int(self.step), every)

    @property
    def seasons(self) -> tuple[float, ...]:
        """A day comes round whether or not the step divides it, so a length need not be whole."""
        if self.step >= DAY:
            cycles = (WEEK, 365 * DAY) if self.step == DAY else (52 * WEEK,) * (self.step >= WEEK)
        elif self.step >= _FINEST_WEEKLY:
            cycles = (DAY, WEEK)
        else:
            cycles = (HOUR, DAY) if self.step >= MINUTE else (MINUTE, HOUR) * (self.step >= SECOND)
        return tuple(cycle / self.step for cycle in cycles if cycle >= 2 * self.step)


@dataclass(frozen=True, eq=False)
class Slipping(Durations):
    """A logger whose steps are each about right, but whose errors add up.

    It was at the ticks ``counts`` at the moments ``stamps``, and keeps good time beyond them.
    """

    stamps: IntArray
    counts: IntArray

    def ticks(self, moments: IntArray) -> IntArray:
        beyond = moments - np.clip(moments, self.stamps[0], self.stamps[-1])
        within = np.interp(moments, self.stamps, self.counts)
        return np.rint(within + beyond / self.step).astype(np.int64)

    def moments(self, ticks: IntArray) -> IntArray:
        last = np.maximum(np.searchsorted(self.counts, ticks, side="right") - 1, 0)
        return self.stamps[last] + (ticks - self.counts[last]) * int(self.step)


@dataclass(frozen=True)
class Months:
    """One day in every ``step`` months. A day past a month's end means its last."""

    start: int
    step: int
    day: int
    time_of_day: int
    working_day: bool = False

    @property
    def name(self) -> str:
        years = f"every {self.step // 12} years"
        other = f"every {self.step} months" if self.step % 12 else years
        return _MONTH_NAMES.get(self.step, other)

    @property
    def seasons(self) -> tuple[int, ...]:
        return (12 // self.step,) if self.step in (1, 2, 3, 4, 6) else ()

    def ticks(self, moments: IntArray) -> IntArray:
        return (month_of(moments) - self.start) // self.step

    def moments(self, ticks: IntArray) -> IntArray:
        months = self.start + ticks * self.step
        days = np.minimum(first_day(months) + self.day - 1, first_day(months + 1) - 1)
        if self.working_day:
            roll: Any = "backward" if self.day > 15 else "forward"
            days = np.busday_offset(days.astype("M8[D]"), 0, roll).astype(np.int64)
        return days * DAY + self.time_of_day


@dataclass(frozen=True)
class OpeningHours:
    """The same times of day, on some days of the week: business days, or a shop's hours."""

    weekdays: tuple[bool, ...]
    slots: tuple[int, ...]

    @property
    def name(self) -> str:
        days = f"{sum(self.weekdays)} days a week"
        days = "business days" if self.weekdays == WORKING_WEEK else days
        return days if len(self.slots) == 1 else f"{len(self.slots)} times a day, {days}"

    @property
    def seasons(self) -> tuple[int, ...]:
        days, slots = sum(self.weekdays), len(self.slots)
        lengths = (days, round(days * 365.25 / 7)) if slots == 1 else (slots, slots * days)
        return tuple(sorted({length for length in lengths if length > 1}))

    def ticks(self, moments: IntArray) -> IntArray:
        week, weekday = np.divmod(moments // DAY + _THURSDAY, 7)
        days = week * sum(self.weekdays) + np.cumsum(self.weekdays)[weekday] - 1
        return days * len(self.slots) + np.searchsorted(self.slots, moments % DAY)

    def moments(self, ticks: IntArray) -> IntArray:
        days, slot = np.divmod(ticks, len(self.slots))
        week, open_day = np.divmod(days, sum(self.weekdays))
        weekday = np.flatnonzero(self.weekdays)[open_day]
        return (7 * week + weekday - _THURSDAY) * DAY + np.array(self.slots)[slot]


@dataclass(frozen=True, eq=False)
class OnClock:
    """What keeps a clock, and so has its step and its seasons."""

    clock: Clock

    @property
    def name(self) -> str:
        """Such as "monthly", "business days" or "every 15 minutes"."""
        return self.clock.name

    @property
    def seasons(self) -> tuple[float, ...]:
        """The season lengths that the step suggests, shortest first. Yearly data have none."""
        return self.clock.seasons


@dataclass(frozen=True)
class Local(OnClock):
    """A clock that follows the wall time of a zone, so a day can last 23 or 25 hours."""

    zone: tzinfo

    def ticks(self, moments: IntArray) -> IntArray:
        return self.clock.ticks(moments + zone_offsets(moments, self.zone))

    def moments(self, ticks: IntArray) -> IntArray:
        return instants_of(self.clock.moments(ticks), self.zone)


def weekday_of(moments: IntArray) -> IntArray:
    return (moments // DAY + _THURSDAY) % 7


def month_of(moments: IntArray) -> IntArray:
    return moments.astype("M8[us]").astype("M8[M]").astype(np.int64)


def first_day(months: IntArray) -> IntArray:
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


def zone_of(column_type: Any) -> tzinfo | None:
    """The time zone of a frame's column, which is a place or a fixed offset."""
    name = getattr(column_type, "time_zone", None)
    if name and (offset := re.fullmatch(r"(?:UTC)?([-+]\d\d:\d\d)", name)):
        return datetime.strptime(offset[1], "%z").tzinfo
    return ZoneInfo(name) if name else None


def instants_of(wall: IntArray, zone: tzinfo) -> IntArray:
    guess = wall - zone_offsets(wall, zone)
    return wall - zone_offsets(guess, zone)


def zone_offsets(moments: IntArray, zone: tzinfo) -> IntArray:
    """How far a zone's wall time is ahead of UTC. Zones change only on the quarter hour."""
    quarters, places = np.unique(moments // (15 * MINUTE), return_inverse=True)
    instants = (_EPOCH + timedelta(minutes=15 * quarter) for quarter in quarters.tolist())
    offsets = [instant.astimezone(zone).utcoffset() for instant in instants]
    return np.array(offsets, dtype="m8[us]").astype(np.int64)[places]
