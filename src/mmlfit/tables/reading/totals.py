"""Rows of totals, which would pass for data."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from mmlfit.core.text import quoted
from mmlfit.tables.reading.table import Table

_LABEL = (
    r"(?i)^(?:(?:grand |sub-? ?)?total[es]?|sum|summe|gesamt\w*|insgesamt|totaal|average|mean)"
    r"(?:[ :(].*)?$|^.* total$"
)


def without_totals(table: Table) -> Table:
    """Drop totals, keep them, or ask, as ``--totals`` says."""
    choice = table.options.totals
    if choice == "keep" or len(table) < 3:
        return table
    if choice == "drop":
        labelled = pl.any_horizontal(pl.nth(range(min(table.cells.width, 3))).str.contains(_LABEL))
        rest = table.filter(~table.cells.select(labelled.fill_null(False)).to_series())
        summed = len(rest) == len(table) and _sum_in_last_row(table)
        return (
            table.filter(pl.int_range(len(table), eager=True) < len(table) - 1) if summed else rest
        )
    for index, neighbour in ((len(table) - 1, len(table) - 2), (0, 1)):
        if reason := _label(table, index, neighbour) or (index and _sum_in_last_row(table)):
            raise ValueError(
                f"row {table.rows[index]} looks like a total ({reason}); "
                "use --totals drop to leave it out, or --totals keep"
            )
    return table


def _label(table: Table, index: int, neighbour: int) -> str | None:
    """A label that the next row shares is the name of a series, not a total."""
    for cell, beside in zip(table.cells.row(index)[:3], table.cells.row(neighbour), strict=False):
        if cell and cell != beside and re.match(_LABEL, cell):
            return f"it says {quoted(cell)}"
    return None


def _sum_in_last_row(table: Table) -> str | None:
    last = dict(zip(table.names, table.cells.row(-1), strict=True))
    if len(table) < 6 or (len(last) > 1 and all(last.values())):
        return None
    for name in [name for name, cell in last.items() if cell][:3]:
        with suppress(ValueError):
            if table.kind(name) == "number":
                values = table.numbers(name)
                rest = values[:-1]
                total = rest.sum(where=~np.isnan(rest))
                if (
                    abs(values[-1] - total) <= 1e-9 * abs(total)
                    and not (abs(rest) >= abs(total)).any()
                ):
                    return f"{last[name]} is the sum of the column"
    return None
