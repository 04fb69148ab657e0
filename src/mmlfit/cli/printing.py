"""Tables as aligned plain text."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from mmlfit.core.text import aligned
from mmlfit.tables.saving import times_as_text

_DIGITS = 5  # Enough to read; --out and --json keep them all.
_SMALLEST_FIXED, _LARGEST_FIXED = 1e-4, 1e15  # Beyond these, an exponent is easier to read.
_FLOAT_NOISE = 1e-11  # Numbers that differ by a smaller share do so only by rounding.


def table_text(
    table: pl.DataFrame | Mapping[str, Any],
    most: int = 30,
    same_units: bool = False,
    where: str = "--out",
) -> str:
    """Numbers to the right and text to the left. The middle of a long table is left out.

    With ``same_units``, all columns of floats get the same number of decimals.
    """
    table = pl.DataFrame(table)
    hidden = table.height - most
    if hidden > 1:
        table = pl.concat([table.head(most - most // 3), table.tail(most // 3)])
    floats = table.select(pl.selectors.float())
    form = _number_format(floats.to_numpy()) if same_units else None
    columns = [_column(column, form) for column in times_as_text(table)]
    lines = ["  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if hidden > 1:
        lines.insert(1 + most - most // 3, f"  ... {hidden:,} more rows; {where} gives them all")
    return "\n".join(lines)


def _column(column: pl.Series, form: str | None) -> list[str]:
    if column.dtype.is_float():
        form = form or _number_format(column.to_numpy())
        cells = ["" if cell is None else format(cell, form) for cell in column.fill_nan(None)]
    else:
        cells = ["" if cell is None else str(cell) for cell in column]
    return aligned([column.name, *cells], column.dtype.is_numeric())


def _number_format(values: Any) -> str:
    """Five digits of the largest number, or more if the numbers differ only beyond those."""
    values = values[np.isfinite(values)]
    sizes = np.abs(values[values != 0])
    largest = sizes.max(initial=0)
    fixed = _SMALLEST_FIXED <= largest < _LARGEST_FIXED
    if fixed and (values % 1 == 0).all():
        return ".0f"
    if not fixed or sizes.min() < largest / 10 ** (_DIGITS - 1):
        return f".{_DIGITS}g"
    decimals = _DIGITS - 1 - math.floor(math.log10(largest))
    if np.ptp(values) > _FLOAT_NOISE * largest:
        decimals = max(decimals, 1 - math.floor(math.log10(np.ptp(values))))
    return f".{max(decimals, 0)}f"
