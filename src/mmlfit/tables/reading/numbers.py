"""Read a column of text as numbers, in one format that the whole column decides."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import polars as pl

from mmlfit.tables.reading.cells import DIGITS, MINUS_SIGNS, NUMBER, is_gap, tidied
from mmlfit.tables.reading.grid import FEW_ROWS, FIRST_ROWS, GLANCE, holds

Decimal = Literal["point", "comma"]

_EITHER = r"^[-+]?(?:[1-9][0-9]{0,2}[.,][0-9]{3}|[0-9]{1,3})$"
_SURELY_POINT = r"-?[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,})"
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def parse_numbers(
    cells: pl.Series, decimal: Decimal | None, settle: Callable[[pl.Series], Decimal]
) -> pl.Series:
    """Return floats, with null where a cell is not a number.

    ``settle(digits)`` is asked for the decimal mark when all cells, like 1.234, fit both.
    """
    likely = decimal or _likely_mark(cells, settle)
    if likely and (numbers := _parse_plain(cells, likely)) is not None:
        return numbers
    text = tidied(cells).str.replace_all(MINUS_SIGNS, "-")
    if holds(lambda part: (part.str.to_lowercase().is_in([*_TRUTHS]) | is_gap(part)).all(), text):
        return text.str.to_lowercase().replace_strict(_TRUTHS, default=None)
    parts = text.str.extract_groups(NUMBER).struct.unnest()
    digits = parts["digits"]
    decimal = decimal or decimal_mark(digits) or (settle(digits) if _has_marks(digits) else "point")
    mark = "." if decimal == "point" else ","
    plain = pl.col("digits").str.replace_all(f"[^-+0-9eE{mark}]", "").str.replace(",", ".")
    signs = pl.concat_str("open", "sign", "inner", "trailing", ignore_nulls=True)
    sign = pl.when(signs.str.contains("[-(]")).then(-1.0).otherwise(1.0)
    valid = pl.col("digits").str.contains(f"^{DIGITS[mark]}$") & _same_unit(parts)
    number = pl.when(valid).then(sign * plain.cast(pl.Float64, strict=False))
    return parts.select(number).to_series()


def decimal_mark(digits: pl.Series) -> Decimal | None:
    """The mark under which more of the cells are numbers, if there is one."""
    point, comma = (digits.str.contains(f"^[-+]?{DIGITS[mark]}$").sum() for mark in ".,")
    if point == comma:  # No thousands begin with a zero.
        point, comma = (digits.str.contains(f"^[-+]?0[{mark}]").sum() for mark in ".,")
    return None if point == comma else "point" if point > comma else "comma"


def usual_unit(cells: pl.Series) -> str | None:
    parts = tidied(cells).str.replace_all(MINUS_SIGNS, "-").str.extract_groups(NUMBER).struct
    units = pl.concat([parts["unit"], parts["currency"]]).drop_nulls()
    return units.mode().sort()[0] if len(units) else None


def _likely_mark(cells: pl.Series, settle: Callable[[pl.Series], Decimal]) -> Decimal | None:
    """The decimal mark as far as the first rows show it. The rest must then bear it out."""
    head = cells.head(FIRST_ROWS)
    if any(re.fullmatch(_SURELY_POINT, cell or "") for cell in head.head(FEW_ROWS)):
        return "point"
    if not _has_marks(head):
        pointed = cells.str.contains(".", literal=True)
        if not pointed.any():
            return "point"
        head = pl.concat(part.head(FIRST_ROWS // 2) for part in (head, cells.filter(pointed)))
    if not head.filter(~is_gap(head)).str.contains(_EITHER).all():
        return decimal_mark(head) or "point"
    with suppress(ValueError):
        return settle(head) if len(cells) > FIRST_ROWS else None
    return None


def _parse_plain(cells: pl.Series, decimal: Decimal) -> pl.Series | None:
    """The quick way, for columns with no units, and no thousands marks but the usual one."""
    text = pl.first()
    thousands = "," if decimal == "point" else "."
    if decimal == "comma" or any("," in (cell or "") for cell in cells.head(GLANCE)):
        if cells.str.contains(thousands, literal=True).any():
            grouped = rf"^[-+]?(?:[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+|[0-9]+)"
            valid = text.str.contains(rf"{grouped}(?:[^0-9{thousands}][0-9]+)?$")
            text = pl.when(valid).then(text.str.replace_all(thousands, "", literal=True))
        if decimal == "comma":
            text = text.str.replace(",", ".", literal=True)
    numbers = cells.to_frame().select(text.cast(pl.Float64, strict=False)).to_series()
    if numbers.null_count() == cells.null_count():
        return numbers
    return numbers if is_gap(cells.filter(numbers.is_null()).unique()).all() else None


def _has_marks(digits: pl.Series) -> bool:
    return bool(digits.str.contains("[.,]").any())


def _same_unit(parts: pl.DataFrame) -> pl.Expr:
    """A unit must be the whole column's: 5k among plain numbers is not 5."""
    numbers = parts.filter(pl.col("digits").is_not_null())
    valid = pl.lit(True)
    for part in ("currency", "unit"):
        if numbers[part].null_count() < numbers.height:
            marks = numbers[part] if part == "unit" else numbers[part].drop_nulls()
            usual = marks.mode().sort()[0]
            optional = pl.col(part).is_null() if part == "currency" else pl.col("digits") == "0"
            valid &= pl.col(part).eq_missing(pl.lit(usual, pl.String)) | optional
    return valid
