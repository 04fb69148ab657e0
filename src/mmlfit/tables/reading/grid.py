"""A file's cells as text, before anything is known of their meaning, and samples of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import polars as pl

Row = Sequence[str | None]

# Guesses rest on a bounded number of rows, so that they cost nothing beside parsing a long file.
HEAD = 300  # For the layout: titles and notes must end within these.
LAST_ROWS = 40  # Of the head, for what its records look like: these lie below any titles.
FIRST_ROWS = 1000  # For a column's format or role, which a few cells can leave open.
SAMPLE = 200  # For what most of a column is. These are spread along it.
GLANCE = 100  # For a form that every cell must have.
FEW_ROWS = 20  # For a form that any one cell gives away.
WIDEST_SAMPLE = 50  # Columns, for the customs that a whole file keeps.


@dataclass(frozen=True)
class TextGrid:
    """Row ``i`` of ``cells`` is row ``i + 1`` of the file. An empty cell is null."""

    cells: pl.DataFrame
    separator: str | None = None

    @classmethod
    def from_rows(cls, rows: Iterable[Row], separator: str | None = None) -> "TextGrid":
        columns = {
            str(number): [(cell and cell.strip()) or None for cell in column]
            for number, column in enumerate(zip_longest(*rows))
        }
        return cls(pl.DataFrame(columns, dict.fromkeys(columns, pl.String)), separator)


def sample_of(cells: pl.Series) -> pl.Series:
    return cells.drop_nulls().gather_every((len(cells) - cells.null_count()) // SAMPLE + 1)


def holds(test: Callable[[pl.Series], Any], cells: pl.Series) -> bool:
    """Test a whole column, after a glance that spares most columns the work."""
    return bool(test(cells.head(GLANCE)) and test(cells))


def in_order(cells: pl.Series) -> bool:
    return cells.is_sorted() or cells.is_sorted(descending=True)
