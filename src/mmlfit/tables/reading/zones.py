"""Local times, with the offset or the zone's short name that was written after each."""

import re

import polars as pl

from mmlfit.tables.reading.grid import holds
from mmlfit.times.clocks import HOUR, MINUTE
from mmlfit.times.places import place_with

_UNIVERSAL = ("z", "utc", "gmt")
_WINTER_AND_SUMMER = {  # Hours ahead of UTC in winter
    "akst akdt": -9,
    "pst pdt": -8,
    "mst mdt": -7,
    "cst cdt": -6,
    "est edt": -5,
    "gmt bst": 0,
    "wet west": 0,
    "cet cest": 1,
    "mez mesz": 1,
    "eet eest": 2,
    "aest aedt": 10,
    "nzst nzdt": 12,
}
_NAMED = dict.fromkeys(_UNIVERSAL, 0) | {
    name: (hours + summer) * HOUR
    for names, hours in _WINTER_AND_SUMMER.items()
    for summer, name in enumerate(names.split())
}


def with_zones(wall: pl.Series, zones: pl.Series) -> pl.Series:
    """Instants, in a zone that keeps these offsets; null where a zone's name is unknown.

    ``zones`` has a cell for each time, or one for all.
    Whole local days stay days, whatever daylight saving does to them. Times that all have one
    short name stay local too, since CST and IST each stand for several zones.
    """
    daily = holds(lambda part: part.dt.time().drop_nulls().n_unique() == 1, wall)
    written = zones.unique().drop_nulls().to_list()
    local = (
        len(written) == 1 and written[0].lower() not in _UNIVERSAL and not _is_offset(written[0])
    )
    if local or (daily and wall.n_unique() > 1):
        return wall
    offsets = {zone: _offset(zone.lower()) for zone in written}
    shift = zones.replace_strict(offsets, default=0, return_dtype=pl.Int64)
    instants = wall.cast(pl.Int64) - shift
    known = instants.is_not_null()
    shift = shift.filter(known) if len(shift) > 1 else shift
    place = (
        place_with(instants.filter(known).to_numpy(), shift.to_numpy()) if known.any() else "UTC"
    )
    return instants.cast(pl.Datetime("us", place))


def _is_offset(zone: str) -> bool:
    return zone[-1].isdecimal()


def _offset(zone: str) -> int | None:
    if not _is_offset(zone):
        return _NAMED.get(zone)
    digits = re.sub(r"\D", "", zone)
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    return (hours * HOUR + minutes * MINUTE) * (-1 if "-" in zone else 1)
