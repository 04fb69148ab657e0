"""Lists of holidays: a country's, or a user's. Days are counted from 1970."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from typing import Any

import numpy as np

from mmlfit.core.arrays import IntArray
from mmlfit.core.text import quoted

REGIONS = (  # noqa: SIM905
    "US GB-ENG DE-NW FR CA-ON AU-NSW AU-VIC IN CN JP BR ES-MD IT NL MX KR DE-BY GB-SCT CA-QC "
    "SE PL CH-ZH BE AT PT IE NZ NO DK FI RU TR ID SG ZA AR CO CL CZ GR RO IL SA EG NG TH VN PH EC"
).split()
"""Those tried by default, likeliest first. Where a country's own list lacks days that most of it
keeps, such as Easter Monday in Britain, its largest regions stand for it."""

_EPOCH = date(1970, 1, 1).toordinal()
_FIRST_YEAR, _LAST_YEAR = 1900, 2100  # No country's list goes beyond these.

NamedDays = dict[str, IntArray]


@dataclass(frozen=True)
class HolidayList:
    """A region's holidays, such as "GB-SCT", or else the ``given`` pairs of a day and a name."""

    region: str | None
    given: tuple[tuple[int, str], ...] = ()

    def between(self, first: int, last: int) -> NamedDays:
        """The days of each holiday, in the whole years that hold these two days."""
        years = np.array([first, last]).astype("M8[D]").astype("M8[Y]").astype(int) + 1970
        return _by_name(self, *years.tolist())


@lru_cache(maxsize=1024)
def _by_name(holidays: HolidayList, first_year: int, last_year: int) -> NamedDays:
    pairs, days = list(holidays.given), dict[str, list[int]]()
    if holidays.region:
        for year in range(max(first_year, _FIRST_YEAR), min(last_year, _LAST_YEAR) + 1):
            pairs += _of_year(holidays.region, year)
    for day, name in pairs:
        days.setdefault(name, []).append(day)
    return {name: np.unique(own) for name, own in days.items()}


@cache
def _of_year(region: str, year: int) -> list[tuple[int, str]]:
    known, start = _known(region), date(year, 1, 1)
    with warnings.catch_warnings(action="ignore"):  # Some lists warn of years that they lack.
        days = known[start : start.replace(year + 1)]
    # A day off in lieu is the holiday itself. Sweden lists every Sunday.
    named = ((day, re.sub(r" \(.*", "", name)) for day in days for name in known.get_list(day))
    return [(day.toordinal() - _EPOCH, name) for day, name in named if name != "Sunday"]


@cache
def _known(region: str) -> Any:
    import holidays

    country, _, part = region.partition("-")
    try:
        return holidays.country_holidays(country, subdiv=part or None, language="en_US")
    except NotImplementedError:
        raise ValueError(
            f"no holidays are known for {quoted(region)}; give a country's ISO code such as "
            "'GB', a region's such as 'GB-SCT', or a list of dates"
        ) from None


def is_automatic(option: Any) -> bool:
    return isinstance(option, str) and option == "auto"


def holiday_lists(option: Any) -> list[HolidayList]:
    """The lists among which a user's option leaves the choice."""
    if is_automatic(option):
        return [HolidayList(region) for region in REGIONS]
    if hasattr(option, "subdiv"):  # an object of the holidays package
        option = "-".join(filter(None, [option.country, option.subdiv]))
    if isinstance(option, str):
        _known(code := option.upper().replace("UK", "GB", option[:2].upper() == "UK"))
        parts = [region for region in REGIONS if region.startswith(f"{code}-")]
        return [HolidayList(region) for region in [*parts, code]]
    try:
        days = [np.datetime64(str(one)[:10], "D") for one in option]
        faulty = any(np.isnat(day) or str(day) != str(one)[:10] for day, one in zip(days, option))  # noqa: B905
    except (TypeError, ValueError):
        faulty = True
    if faulty:
        raise ValueError(
            "holidays must be 'auto', None, a country's code such as 'GB', "
            f"or a list of dates such as '2024-12-25', not {quoted(option)}"
        )
    # Unnamed holidays that share a day of the year are taken as one.
    names = option.values() if isinstance(option, Mapping) else (f"{day}"[5:] for day in days)
    return [
        HolidayList(
            None,
            tuple(zip(np.array(days, "M8[D]").astype(int).tolist(), map(str, names), strict=True)),
        )
    ]


def easters(first: int, last: int) -> IntArray:
    """Western Easter Sundays, by Gauss's rule, in the years about these two days."""
    years = np.arange(first // 366 + 1968 + min(first, 0) // 36500, last // 365 + 1973)
    century = years // 100
    lunar = 15 + (3 * century + 3) // 4 - (8 * century + 13) // 25
    moon = (19 * (years % 19) + lunar) % 30
    full = (years - 1970).astype("M8[Y]").astype("M8[M]") + 2
    full = full.astype("M8[D]").astype(np.int64) + 20 + moon - (moon + years % 19 // 11) // 29
    return full + 7 - (full + 4) % 7
