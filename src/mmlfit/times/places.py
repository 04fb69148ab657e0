"""What times that name no place show of one: by their offsets, or by an hour that comes twice."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from mmlfit.core.arrays import BoolArray, IntArray
from mmlfit.times.clocks import DAY, HOUR, weekday_of, zone_offsets

_POPULOUS = {  # One place for each of the common rules, so that the name chosen is a familiar one.
    "America": "New_York Chicago Denver Los_Angeles Anchorage Halifax St_Johns",
    "Europe": "London Berlin Athens",
    "Australia": "Sydney Adelaide Darwin",
    "Pacific": "Auckland",
    "Asia": "Kolkata Kathmandu",
}
_USUAL_PLACES = [f"{area}/{city}" for area, cities in _POPULOUS.items() for city in cities.split()]
_SUNDAY, _LATEST_CHANGE = 6, 4 * HOUR  # In all those places, clocks go back early on a Sunday.
_CHECKED = 50  # Times spread along a column, besides those at which its offset changes.


def place_with(instants: IntArray, offsets: IntArray) -> str:
    """The name of a zone whose clocks were so far ahead of UTC at these instants; else UTC.

    An offset that never changes is taken to be fixed.
    """
    changes = np.flatnonzero(offsets[1:] != offsets[:-1])[:_CHECKED]
    if len(changes):
        rows = np.r_[changes, changes + 1, 0 : len(offsets) : len(offsets) // _CHECKED + 1]
        instants, offsets = instants[rows], offsets[rows]
    elif offsets[0] % HOUR == 0 and abs(offsets[0]) <= 12 * HOUR:
        return f"Etc/GMT{-offsets[0] // HOUR:+}" if offsets[0] else "UTC"
    else:
        instants, offsets = instants[0] + DAY * np.array([0, 120, 240]), offsets[:1]
    fitting = (
        name for name in _places() if (zone_offsets(instants, ZoneInfo(name)) == offsets).all()
    )
    return next(fitting, "UTC")


def _places() -> Iterator[str]:
    yield from _USUAL_PLACES
    yield from sorted(available_timezones())


def come_twice(wall: IntArray) -> BoolArray:
    """Which local times lie in an hour that is repeated when summer time ends."""
    early = wall[(weekday_of(wall) == _SUNDAY) & (wall % DAY < _LATEST_CHANGE)]
    times = np.unique(early)
    twice = [_is_repeated(time) for time in times.astype("M8[us]").tolist()]
    return np.isin(wall, times[np.array(twice, dtype=bool)])


def _is_repeated(time: datetime) -> bool:
    local = (time.replace(tzinfo=ZoneInfo(name)) for name in _USUAL_PLACES)
    return any(first.timestamp() < first.replace(fold=1).timestamp() for first in local)
