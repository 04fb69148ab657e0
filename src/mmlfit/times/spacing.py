"""Find the clock that a column of times keeps: the one that holds them with the fewest gaps."""

from collections.abc import Iterator
from datetime import tzinfo
from typing import Any

import numpy as np

from mmlfit.core.arrays import IntArray
from mmlfit.times import clocks
from mmlfit.times.clocks import (
    DAY,
    WEEK,
    Clock,
    Durations,
    Local,
    Months,
    Numbers,
    OpeningHours,
    Slipping,
)

JITTER = 0.3
"""How far, in steps, a time may lie from its place on the grid."""

MOST_STEPS_A_ROW = 20
LEAST_SINGLE_STEPS = 0.1
"""Beyond these two the times are irregular, rather than regular with gaps."""

_TOO_FEW = 3  # So few times can fit a wrong clock, so they take that of like series,
_MOST_BORROWED_STEPS = 1000  # unless it has this many steps for each of them.
_SHORTEST_MONTH = 20 * DAY  # Working days and late stamps bring two months' dates closer than 28.
_MONTH_START, _MONTH_END = 3, 27  # A weekend moves a first or last working day about this far.
_REPEATS = 3  # A day or an hour counts as closed only once it has been passed over repeatedly.
_LEAST_OPEN_STEPS = 0.8  # In a sparser series, some day of the week can be absent by chance.
_FEWEST_LOOSE = 6  # Fewer stamps can lie near a grid by chance.
_NEAR_WHOLE = 0.2  # A loose step is a round duration within this share of the median step.
_LEAST_NEAR_STEPS = 0.9  # A clock that slips has this share of its steps within JITTER of whole.


def find_clock(moments: Any, dates: bool, zone: tzinfo | None, usual: Clock | None) -> Clock | None:
    """Return the best clock for sorted, distinct moments; None if none fits."""
    own = _own_clock(moments, dates, zone)
    if usual is None or (own is not None and len(moments) > _TOO_FEW):
        return own
    ticks = usual.ticks(moments)
    fits = np.array_equal(usual.moments(ticks), moments)
    return usual if fits and np.ptp(ticks) < _MOST_BORROWED_STEPS * len(moments) else own


def _own_clock(moments: Any, dates: bool, zone: tzinfo | None) -> Clock | None:
    if len(moments) == 1:
        return None if dates else Numbers(moments[0].item(), 1)
    best, fewest = None, MOST_STEPS_A_ROW * len(moments)
    for clock in _zoned_clocks(moments, zone) if dates else _number_clocks(moments):
        steps = np.diff(clock.ticks(moments))
        size = steps.sum() + 1
        if size < fewest and steps.min() == 1 and np.mean(steps == 1) >= LEAST_SINGLE_STEPS:
            best, fewest = clock, size
        if fewest == len(moments):
            break
    return best or (_slipping(moments) if dates else None)


def _number_clocks(numbers: Any) -> Iterator[Clock]:
    steps = np.diff(numbers)
    if numbers.dtype.kind == "i":
        yield Numbers(int(numbers[0]), int(np.gcd.reduce(steps)))
        return
    for rough in np.sort(steps)[[len(steps) // 2, 0]]:
        # Rounded decimals, such as 1990.08 and 1990.17, give the step only on average.
        typical = steps[np.abs(steps / rough - 1) <= 0.5].mean()
        step = steps.sum() / np.rint(steps / typical).sum()
        clock = Numbers(float(numbers[0]), float(step))
        if _is_near(clock, numbers):
            yield clock


def _zoned_clocks(moments: IntArray, zone: tzinfo | None) -> Iterator[Clock]:
    if zone is None:
        yield from _date_clocks(moments)
        return
    if np.diff(moments).min() <= clocks.HOUR:
        yield _exact_durations(moments)
    wall = moments + clocks.zone_offsets(moments, zone)
    if (np.diff(wall) > 0).all():
        for clock in _date_clocks(wall):
            # Short steps run straight through the hour that daylight saving repeats.
            if not (isinstance(clock, Durations) and clock.step <= clocks.HOUR):
                yield Local(clock, zone)
    yield from _date_clocks(moments)


def _date_clocks(moments: IntArray) -> Iterator[Clock]:
    """Exact clocks come before loose ones, and so win ties."""
    months = _months(moments) if np.diff(moments).min() >= _SHORTEST_MONTH else None
    if months and np.array_equal(months.moments(months.ticks(moments)), moments):
        yield months
        return
    yield _exact_durations(moments)
    yield from _opening_hours(moments)
    if months:
        yield months
    yield from _loose_durations(moments)


def _exact_durations(moments: IntArray) -> Clock:
    return Durations(int(moments[0]), int(np.gcd.reduce(np.diff(moments))))


def _months(moments: IntArray) -> Months | None:
    months = clocks.month_of(moments)
    if not np.diff(months).all():
        return None
    start, step = int(months[0]), int(np.gcd.reduce(np.diff(months)))
    days = moments // DAY - clocks.first_day(months) + 1
    lengths = clocks.first_day(months + 1) - clocks.first_day(months)
    time_of_day = int(moments[-1] % DAY)
    day = 31 if (days == lengths).all() else int(days.max())
    if (days == np.minimum(day, lengths)).all():
        return Months(start, step, day, time_of_day)
    day = int(np.median(days))
    day = 31 if day >= _MONTH_END else 1 if day <= _MONTH_START else day
    return Months(start, step, day, time_of_day, bool(clocks.weekday_of(moments).max() < 5))


def _opening_hours(moments: IntArray) -> Iterator[Clock]:
    slots = np.unique(moments % DAY)
    if len(moments) < _REPEATS * len(slots):
        return
    seen = np.bincount(clocks.weekday_of(moments), minlength=7) > 0
    weekdays = (True,) * 7
    if np.ptp(moments) >= _REPEATS * WEEK and len(moments) >= _REPEATS * len(slots) * seen.sum():
        weekdays = tuple(seen.tolist())
    elif not seen[5:].any():
        weekdays = clocks.WORKING_WEEK
    if len(slots) > 1 or 1 < sum(weekdays) < 7:
        clock = OpeningHours(weekdays, tuple(slots.tolist()))
        if np.mean(np.diff(clock.ticks(moments)) == 1) >= _LEAST_OPEN_STEPS:
            yield clock


def _loose_durations(moments: IntArray) -> Iterator[Clock]:
    """Clocks for stamps that wander: a logger a second late, or a Friday moved by a holiday."""
    for step, unit in _round_steps(moments):
        rough = Durations(int(moments[0]), step)
        lateness = np.sort(moments - rough.moments(rough.ticks(moments)))
        start = int(moments[0] + lateness[len(moments) // 2])
        grain = min(unit, DAY) if step < DAY else 1
        clock = Durations((start + grain // 2) // grain * grain, step)
        if _is_near(clock, moments):
            yield clock


def _slipping(moments: IntArray) -> Clock | None:
    """The last resort, where the stamps drift off every grid but each step is plain."""
    for step, _ in _round_steps(moments):
        lengths = np.diff(moments) / step
        steps = np.rint(lengths).astype(np.int64)
        near = np.abs(lengths - steps) <= JITTER
        filled = steps.sum() < MOST_STEPS_A_ROW * len(moments)
        if steps.min() == 1 and filled and np.mean(near) >= _LEAST_NEAR_STEPS:
            return Slipping(int(moments[0]), step, moments, np.append(0, np.cumsum(steps)))
    return None


def _round_steps(moments: IntArray) -> Iterator[tuple[int, int]]:
    """Round durations near the median step, the roundest first, each with its unit."""
    if len(moments) < _FEWEST_LOOSE:
        return
    typical = float(np.median(np.diff(moments)))
    for unit in (*clocks.UNITS.values(), clocks.SECOND // 1000):
        step = round(typical / unit) * unit
        if step and abs(step / typical - 1) < _NEAR_WHOLE:
            yield step, unit


def _is_near(clock: Numbers, moments: Any) -> bool:
    return np.abs(clock.moments(clock.ticks(moments)) - moments).max() <= JITTER * clock.step
