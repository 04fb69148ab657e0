"""What a cell of text looks like. The patterns suit both Python and Polars."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

import polars as pl

Kind = Literal["number", "date", "text", "gap"]
DATA_KINDS: tuple[Kind, ...] = ("number", "date")

_NO_LABEL = (
    r"[-\u2013\u2014.:?]{0,3}|\\n|-?nan|nat|n[/.]?a\.?|<na>|null|missing"
    r"|#(?:n/a|nv|null!|div/0!|value!|ref!|name\?|num!)"
)
_GAP = rf"{_NO_LABEL}|[-\u2013\u2014.:?*_/]+|none|nil|n[/.]d\.?"
"""Lower-case marks that stand for a missing number or date. Fewer do for a missing label, since
None can be a class, and *** a rating."""

COMMENT = "[#%]+(?: |$)"
MINUS_SIGNS = "[\u2212\u2013]"
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|INR|Rs\.?|kr\.?))"
_GROUPS = "[0-9]{1,3}(?:MARK[0-9]{2,3})*MARK[0-9]{3}".replace("MARK", "[MARK '\u2019_]")
_EXPONENT = "(?:[eE][-+]?[0-9]+)?"
DIGITS = {  # By their decimal mark. The other mark can part the thousands.
    ".": rf"(?:(?:{_GROUPS}|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}".replace("MARK", ","),
    ",": rf"(?:{_GROUPS}|[0-9]+)(?:,[0-9]+)?{_EXPONENT}".replace("MARK", "."),
}
NUMBER = (
    rf"^(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>{_CURRENCY})? ?(?P<inner>[-+(])?"
    rf"(?P<digits>{DIGITS['.']}|{DIGITS[',']})(?:(?P<trailing>-)|\)?"
    r" ?(?P<unit>[%‰°$€£¥₹₽]|[°µμ]?[A-Za-zčł]{1,7}[23]?(?:/[A-Za-z]{1,4}[23]?)?)?\)?)$"
)

# In English, German, French, Spanish, Italian, Portuguese and Dutch. Whole words and their usual
# short forms, since "Market 12" and "Outlet 10" are no dates.
_MONTHS = (
    "jan january januar jän jänner janv janvier ene enero gen gennaio janeiro januari",
    "feb february februar febr fév fev févr fevr février febrero febbraio fevereiro februari",
    "mar march mär mrz märz maerz mars marzo março marco mrt maa maart",
    "apr april avr avril abr abril aprile",
    "may mai mayo mag maggio maio mei",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juill juillet julio lug luglio julho",
    "aug august aoû aou août aout ago agosto augustus",
    "sep sept september septembre septiembre set setiembre settembre setembro",
    "oct october okt oktober octobre octubre ott ottobre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre decembre dic diciembre dicembre dezembro",
)
MONTH_NUMBERS = {name: number for number, names in enumerate(_MONTHS, 1) for name in names.split()}
MONTH_NAME = f"(?:{'|'.join(sorted(MONTH_NUMBERS, key=len, reverse=True))})"
WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_NAME = r"(?P<name>[a-zäçéû]{3,10})\.?"
_YEAR, _SHORT_YEAR = "(?P<year>[12][0-9]{3})", "'?(?P<year>[12][0-9]{3}|[0-9]{2})"
_MONTH, _DAY = "(?P<month>1[0-2]|0?[1-9])", r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?"
_MARK = "(?:[-/.,_ ] ?| de )"
_WEEKDAY = rf"(?:(?:{'|'.join(WEEKDAYS)})[a-z]*\.?,? )?"
CLOCK = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>(?:utc|gmt)?[-+][0-9]{1,2}(?::?[0-9]{2})?|[a-z][a-z/_]*)?"
)
_UNTIL = r"(?:(?: - | to | ?[/\u2013] ?)[0-9a-z].{4,})?"  # A range stands for its start.
_DAYS = (
    rf"{_YEAR}[-/.年] ?(?P<month>[0-9]{{1,2}})[-/.月] ?{_DAY}日?",
    r"(?P<first>[0-9]{1,2})(?P<mark>[-/.]) ?(?P<middle>[0-9]{1,2})[-/.] ?" + _SHORT_YEAR,
    rf"{_DAY}{_MARK}?{_NAME}{_MARK}?{_SHORT_YEAR}",
    rf"{_NAME}{_MARK}{_DAY}{_MARK}{_SHORT_YEAR}",
    rf"{_YEAR}{_MARK}{_NAME}{_MARK}{_DAY}",
)
_PERIODS = (
    rf"{_YEAR}(?:[-/_:年]|[- ]?m){_MONTH}月?",
    rf"{_MONTH}[-/]{_YEAR}",
    rf"{_NAME}{_MARK}?{_SHORT_YEAR}",
    rf"{_YEAR}{_MARK}?{_NAME}",
    rf"(?:fy ?)?{_YEAR}[-/:._ ]?(?:q|qtr ?|t)0?(?P<quarter>[1-4])",
    rf"[qt](?P<quarter>[1-4]){_MARK}?(?:fy ?)?{_SHORT_YEAR}",
    rf"(?P<quarter>[1-4])q{_MARK}?{_SHORT_YEAR}",
    rf"{_YEAR}[-/ ]?[hs](?P<semester>[12])",
    rf"{_YEAR}[-/ ]?w(?P<week>[0-9]{{1,2}})",
    rf"{_YEAR}(?P<month>[0-9]{{2}})(?P<day>[0-9]{{2}})[t ]{CLOCK.replace(':(?P', ':?(?P')}",
)
DATES = (
    *(rf"^{_WEEKDAY}{day}(?:(?:t|,? +){CLOCK})?{_UNTIL}$" for day in _DAYS),
    *(rf"^{period}$" for period in _PERIODS),
)
"""The spellings of a date, in lower case."""

_ANY_DATE = re.sub(r"\?P<\w+>", "?:", "|".join(DATES))

NAME_AND_NUMBER = rf"^{_NAME}{_MARK}?(?P<number>[0-9]{{2}})$"
"""Jan 24 can be a month or a day."""

LIKE_TIME = (
    r"[0-9]:[0-9]{2}|^[0-9]{1,4}[-/.][0-9]{1,2}(?:[^0-9]|$)|(?:^|[^0-9])(?:19|20)[0-9]{2}(?:[^0-9]|$)"
    rf"|\b(?:fy|q|w|wk|week|d_|day|month) ?[0-9]|(?:\b|[0-9]){MONTH_NAME}(?:\b|[0-9])|[0-9][年月日]"
    rf"|^(?:{'|'.join(WEEKDAYS)})(?:[a-z]*day)?$"
)
"""What gives a time away, in lower case, whether or not it can be read."""

NUMBER_LIKE_DATES = (
    rf"^{_YEAR}\.(?P<month>0[1-9]|1[0-2])$",
    rf"^(?P<month>0[1-9]|1[0-2])\.{_YEAR}$",
)
"""Spellings that are dates only in a column of times, and only if every cell fits."""


def tidy(cell: str) -> str:
    """Fold wide digits and special spaces to plain ones."""
    return unicodedata.normalize("NFKC", cell).strip()


def tidied(cells: pl.Series) -> pl.Series:
    return cells.str.normalize("NFKC").str.strip_chars()


def is_gap(cells: pl.Series, labels: bool = False) -> pl.Series:
    marks = f"^(?:{_NO_LABEL if labels else _GAP})$"
    return tidied(cells).str.to_lowercase().str.contains(marks).fill_null(True)


@lru_cache(4096)
def kind_of(cell: str | None) -> Kind:
    cell = tidy(cell or "")
    if re.fullmatch(r"[-+]?(?:[0-9]+\.?[0-9]*(?:e[-+][0-9]+)?|inf|infinity)", cell, re.IGNORECASE):
        return "number"
    if re.fullmatch(_GAP, cell.lower()):
        return "gap"
    if not re.search("[0-9]", cell):
        return "text"
    if re.match(_ANY_DATE, lower := cell.lower()):
        wordy = re.search("[a-zäçéû]{3}", lower)
        if not wordy or any(spells_date(pattern, lower) for pattern in DATES):
            return "date"
    number = re.match(NUMBER, re.sub(MINUS_SIGNS, "-", cell))
    return "number" if number and (number["unit"] or "").lower() not in MONTH_NUMBERS else "text"


def spells_date(pattern: str, cell: str) -> bool:
    match = re.match(pattern, cell)
    return match is not None and match.groupdict().get("name", "jan") in MONTH_NUMBERS


def is_data(cell: str | None) -> bool:
    return kind_of(cell) in DATA_KINDS


def column_kind(cells: list[str | None]) -> Kind:
    """The kind of most of the cells that are not gaps."""
    kinds: list[Kind] = [kind for kind in map(kind_of, cells) if kind != "gap"]
    order: tuple[Kind, ...] = (*DATA_KINDS, "text")
    return max(order, key=kinds.count) if kinds else "gap"
