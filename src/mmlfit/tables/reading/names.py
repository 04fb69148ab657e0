"""What a column's name says of its role."""

import re
from collections.abc import Iterable

from mmlfit.tables.reading.cells import MONTH_NAME, MONTH_NUMBERS, kind_of, tidy

DATE_NAMES = r"ds|(.* )?(date|datum|fecha|datetime|timestamp)( .*)?"
YEAR_NAMES = r"year|yr|yyyy|jahr|année|annee|año|ano|anno|jaar"
PART_NAMES = {
    "quarter": r"quarter|qtr|quartal|trimestre|kwartaal",
    "month": r"month|mo|mon|mth|monat|mois|mes|mês|mese|maand",
    "week": r"week|wk|kw|woche|semaine|semana",
    "day": r"day|dy|tag|jour|día|dia|giorno|dag",
    "hour": r"hour|stunde|heure|hora|uur",
    "minute": r"minute",
}
# As whole times, the short and foreign names of parts would be too easily mistaken: kW, tag.
TIME_NAMES = rf"{DATE_NAMES}|{YEAR_NAMES}|t|ts|time|period|step|epoch|quarter|month|week|day|hour"
ROW_NUMBER_NAMES = r"unnamed: 0|index|id|row|rownames|no\.?|nr\.?|#|obs"
COUNTER_NAMES = rf"{ROW_NUMBER_NAMES}|column 1| index level 0 "
UNNAMED = r"column [0-9]+"

YEAR = "(?:1[6-9]|2[01])[0-9]{2}"
YEAR_MONTH_OR_DAY = rf"{YEAR}(?:(?:0[1-9]|1[0-2])(?:[0-3][0-9])?)?"
_TIMES_AS_NAMES = {  # What is counted, and a pattern whose first group is the count.
    "year": rf"(?:[xy]|fy ?|[^0-9]+ )?({YEAR_MONTH_OR_DAY}|{YEAR}/[0-9]{{2}})(?: \[yr{YEAR}\]|\*)?",
    "quarter": r"(?:q|qtr|quarter) ?([1-4])",
    "month": rf"(?:month ?)?({MONTH_NAME}|(?<=[h ])[0-9]+)\.?",
    "week": r"(?:w|wk|week) ?([0-9]+)",
    "day": r"(?:d |day ?)([0-9]+)",
    "hour": r"(?:h|hour) ?([0-9]+)",
    "time": r"([0-9]{1,2}:[0-9]{2})(?::00)?",
}


def simple_name(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", tidy(name)).casefold()


def is_named(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, simple_name(name)) is not None


def times_in_names(names: Iterable[str]) -> tuple[str, dict[str, str]]:
    """What the most names count, such as "year" for 1990 and X1991, and the time in each."""
    found: dict[str, dict[str, str]] = {"date": {}}
    for name in names:
        if not re.search("[0-9]", name) and simple_name(name).rstrip(".") not in MONTH_NUMBERS:
            continue
        if kind_of(date := name.removeprefix("X")) == "date":
            found["date"][name] = date
        for what, pattern in _TIMES_AS_NAMES.items():
            if match := re.fullmatch(pattern, simple_name(name)):
                found.setdefault(what, {})[name] = match[1]
    return max(found.items(), key=lambda pair: len(set(pair[1].values())))
