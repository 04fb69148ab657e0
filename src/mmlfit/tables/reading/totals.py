"""Rows of totals, which would pass for data."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from mmlfit.core.text import counted, note, quoted
from mmlfit.tables.reading.table import Table

_LABEL = (
    r"(?i)^(?:(?:grand |sub-? ?)?total[es]?|sum|summe|gesamt\w*|insgesamt|totaal|average|mean)"
    r"(?:[ :(].*)?$|^.* total$"
)
_ALSO_A_GRADE = r"(?i)^(?:average|mean)$"
_COLUMNS_SEARCHED = 3  # A total's label and its first sums stand at the left of their row.
_FEWEST_SUMMED = 5  # Fewer numbers often add up to the next by chance.
_SUM_ROUNDING = 1e-9  # Far above the error of adding floats, and far below a typed digit.


def without_totals(table: Table) -> Table:
    """Drop totals, keep them, or ask, as ``--totals`` says."""
    choice = table.options.totals
    if choice == "keep" or len(table) < 3:
        return table
    if choice == "drop":
        labels = [_labels(table, name) for name in table.names[:_COLUMNS_SEARCHED]]
        totals = pl.DataFrame(labels).max_horizontal()
        if not totals.any() and _sum_in_last_row(table):
            totals[-1] = True
        note(f"left out {counted(int(totals.sum()), 'row')} of totals")
        return table.filter(~totals)
    for index, neighbour in ((len(table) - 1, len(table) - 2), (0, 1)):
        if reason := _label(table, index, neighbour) or (index and _sum_in_last_row(table)):
            raise ValueError(
                f"row {table.rows[index]} looks like a total ({reason}); "
                "use --totals drop to leave it out, or --totals keep"
            )
    return table


def _label(table: Table, index: int, neighbour: int) -> str | None:
    """A label that the next row shares is the name of a series, not a total."""
    for name in table.names[:_COLUMNS_SEARCHED]:
        cell, beside = table.cells[name][[index, neighbour]]
        if cell and cell != beside and re.match(_LABEL, cell) and _labels(table, name)[index]:
            return f"it says {quoted(cell)}"
    return None


def _labels(table: Table, name: str) -> pl.Series:
    """Where a column labels a total. Among other words, "average" must be borne out."""
    cells = table.cells[name]
    labels = cells.str.contains(_LABEL).fill_null(False).alias(str(table.names.index(name)))
    grades = cells.str.contains(_ALSO_A_GRADE).fill_null(False)
    if table.kind(name) != "text" or not grades.any():
        return labels
    return labels if grades.sum() == 1 and _holds_means(table, grades, labels) else labels & ~grades


def _holds_means(table: Table, row: pl.Series, labels: pl.Series) -> bool:
    """Whether a row's numbers are the means of the plain rows', to the digits written."""
    index = row.arg_true()[0]
    filled = [name for name in table.names if table.cells[name][index]]
    for name in [name for name in filled if table.kind(name) == "number"][:_COLUMNS_SEARCHED]:
        values = table.numbers_and_faults(name)[0]
        decimals = re.search(r"[.,]([0-9]+)[^.,]*$", table.cells[name][index])
        last_digit = 10.0 ** -len(decimals[1] if decimals else "")
        error = abs(values[index] - np.nanmean(values[~labels.to_numpy()]))
        if error > last_digit / 2 + _SUM_ROUNDING * abs(values[index]):
            return False
    return True


def _sum_in_last_row(table: Table) -> str | None:
    last = dict(zip(table.names, table.cells.row(-1), strict=True))
    if len(table) <= _FEWEST_SUMMED or (len(last) > 1 and all(last.values())):
        return None
    for name in [name for name, cell in last.items() if cell][:_COLUMNS_SEARCHED]:
        with suppress(ValueError):
            if table.kind(name) == "number":
                rest, stated = table.numbers(name)[:-1], table.numbers(name)[-1]
                total = rest.sum(where=~np.isnan(rest))
                equal = abs(stated - total) <= _SUM_ROUNDING * abs(total)
                if equal and not (abs(rest) >= abs(total)).any():
                    return f"{last[name]} is the sum of the column"
    return None
