"""Put a series' times on a regular grid, name its seasons, and continue it."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.times.clocks import (
    DAY,
    LAST_YEAR,
    Clock,
    OnClock,
    first_day,
    instants_of,
    month_of,
    zone_offsets,
)
from mmlfit.times.places import come_twice
from mmlfit.times.spacing import find_clock

_FIRST_DIGIT_YEAR = 1800  # Smaller numbers of six or eight digits are more likely counts.


class IrregularTimes(ValueError):
    """The times are valid, but keep no regular step."""


@dataclass(frozen=True, eq=False)
class Calendar(OnClock):
    """A regular grid that runs from a series' first time to its last.

    ``observed`` holds the rows' times as given, and ``positions`` their places on the grid.
    With a ``zone``, all times that go in or come out are in UTC. Without one, the two rows of an
    hour that comes twice, when clocks go back, share a place.
    """

    first_tick: int
    observed: NDArray[Any]
    positions: IntArray
    zone: tzinfo | None = None

    @property
    def size(self) -> int:
        return int(self.positions.max()) + 1

    def spread(self, values: FloatArray) -> FloatArray:
        """Put rows in time order on the grid, with NaN at each missing time.

        Two rows that share a place are averaged.
        """
        grid = np.full((self.size, *values.shape[1:]), np.nan)
        grid[self.positions] = values
        first, second = self.shared_rows().T
        grid[self.positions[first]] = mean_of_two(values[first], values[second])
        return grid

    def shared_rows(self) -> IntArray:
        """The pairs of rows that share a place, as (pairs, 2) in time order."""
        shared = np.flatnonzero(np.bincount(self.positions)[self.positions] > 1)
        return shared[np.argsort(self.positions[shared])].reshape(-1, 2)

    def times(self) -> NDArray[Any]:
        """The time of each place on the grid."""
        times = self._at(np.arange(self.size))
        times[self.positions] = self.observed
        return times

    def wall_times(self, ahead: int = 0) -> NDArray[np.datetime64] | None:
        """The local date and time of each place, and of ``ahead`` more; None if not dates."""
        digits = _digits(self.observed)
        if self.observed.dtype.kind != "M" and not digits:
            return None
        moments = self.clock.moments(np.arange(self.size + ahead) + self.first_tick)
        offsets = 0 if self.zone is None else zone_offsets(moments, self.zone)
        return (moments + offsets).astype("M8[us]")

    def future(self, h: int) -> NDArray[Any]:
        """The next ``h`` times."""
        return self._at(self.size + np.arange(h))

    def locate(self, times: NDArray[Any]) -> IntArray:
        """The places of other times of the same kind, on the grid continued both ways."""
        return self.clock.ticks(_moments(times, _digits(self.observed))) - self.first_tick

    def as_own(self, times: NDArray[Any], zone: tzinfo | None) -> NDArray[Any]:
        """Other dates, fit to locate. Where only one side has a zone, the other's are local."""
        if times.dtype.kind != "M" or (zone is None) == (self.zone is None):
            return times
        moments = _moments(times, 0)
        if self.zone is not None:
            return instants_of(moments, self.zone).astype("M8[us]")
        return (moments + zone_offsets(moments, cast(tzinfo, zone))).astype("M8[us]")

    def _at(self, positions: IntArray) -> NDArray[Any]:
        moments = self.clock.moments(positions + self.first_tick)
        if digits := _digits(self.observed):
            moments = _to_digits(moments, digits)
        elif self.observed.dtype.kind in "Mm":
            moments = moments.astype(f"{self.observed.dtype.kind}8[us]")
            if self.observed.dtype == "M8[ns]" and (moments >= np.datetime64("2262-04")).any():
                raise ValueError("nanosecond dates end in 2262; convert them to microseconds")
        return moments.astype(self.observed.dtype)


def infer_calendar(times: Any, zone: tzinfo | None = None, usual: Clock | None = None) -> Calendar:
    """Find the grid of some dates, durations or plain numbers, given in any order.

    Missing or repeated times raise ValueError, and times with no regular step `IrregularTimes`.
    The ``usual`` clock of like series stands in where times are too few or sparse to show theirs.
    """
    times = _checked(times)
    digits = _digits(times)
    moments = _moments(times, digits)
    order = np.argsort(moments, kind="stable")
    repeats = np.flatnonzero(np.diff(moments[order]) == 0) + 1
    if len(faults := repeats[~second_passes(times[order], repeats, zone)]):
        first, second = order[faults[0] - 1 :][:2]
        time = time_text(times[first])
        raise ValueError(f"the time {time} is repeated, at positions {first} and {second}")
    order = np.delete(order, repeats)
    dates = times.dtype.kind in "Mm" or digits > 0
    clock = find_clock(moments[order], dates, zone, usual)
    if clock is None:
        raise IrregularTimes(_unevenness(times[order], np.diff(moments[order])))
    ticks = clock.ticks(moments)
    return Calendar(clock, int(ticks.min()), times, ticks - ticks.min(), zone)


def second_passes(times: NDArray[Any], repeats: IntArray, zone: tzinfo | None) -> BoolArray:
    """Which of the rows that repeat the time before them do so because clocks went back."""
    if zone is not None or times.dtype.kind != "M" or not len(repeats):
        return np.zeros(len(repeats), dtype=bool)
    return come_twice(_moments(times[repeats], 0)) & ~np.isin(repeats - 1, repeats)


def mean_of_two(first: FloatArray, second: FloatArray) -> FloatArray:
    """Where one is a gap, the other."""
    return np.fmin(first, second) / 2 + np.fmax(first, second) / 2


def time_text(time: Any) -> str:
    """One time as people write it: a date has no time of day unless it needs one."""
    if isinstance(time, np.timedelta64):
        return str(time.astype("m8[us]").item())
    if not isinstance(time, np.datetime64):
        return f"{time:.12g}" if isinstance(time, float) else str(time)
    return str(np.datetime_as_string(time, unit="auto")).replace("T", " ")


def _checked(times: Any) -> NDArray[Any]:
    times = np.asarray(times)
    if times.ndim != 1 or times.size == 0 or times.dtype.kind not in "iufMm":
        raise ValueError("times must be one column of dates or numbers, and not empty")
    if times.dtype.kind in "iu":
        return times.astype(np.int64)
    if not np.isfinite(times).all():
        raise ValueError(f"the time at position {np.argmin(np.isfinite(times))} is missing")
    return times


def _moments(times: NDArray[Any], digits: int) -> NDArray[Any]:
    if times.dtype.kind in "Mm":
        return times.astype(f"{times.dtype.kind}8[us]").astype(np.int64)
    if digits:
        return _from_digits(times.astype(np.int64), digits)
    whole = times.dtype.kind != "f" or ((times % 1 == 0).all() and np.abs(times).max() < 2**53)
    return times.astype(np.int64 if whole else np.float64)


def _digits(times: NDArray[Any]) -> int:
    """6 or 8 if these are dates written as numbers, such as 202403 or 20240331; else 0."""
    if times.dtype.kind in "Mm":
        return 0
    for digits in (6, 8):
        scale = 10 ** (digits - 4)
        if times[0] > _FIRST_DIGIT_YEAR * scale and times.max() < LAST_YEAR * scale:
            moments = _from_digits(times.astype(np.int64), digits)
            return digits if np.array_equal(_to_digits(moments, digits), times) else 0
    return 0


def _from_digits(numbers: IntArray, digits: int) -> IntArray:
    numbers, day = np.divmod(numbers, 100) if digits == 8 else (numbers, 1)
    return (first_day((numbers // 100 - 1970) * 12 + numbers % 100 - 1) + day - 1) * DAY


def _to_digits(moments: IntArray, digits: int) -> IntArray:
    months = month_of(moments)
    numbers = (months // 12 + 1970) * 100 + months % 12 + 1
    return numbers * 100 + moments // DAY - first_day(months) + 1 if digits == 8 else numbers


def _unevenness(times: NDArray[Any], steps: NDArray[Any]) -> str:
    if len(times) == 1:
        return "one date does not show the step between dates"
    oddest = np.argmax(np.abs(np.log(steps / np.median(steps))))
    before, after = map(time_text, times[oddest : oddest + 2])
    return f"the times are not evenly spaced (the oddest step is from {before} to {after})"
