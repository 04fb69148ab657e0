"""A file's cells as text, before anything is known of their meaning."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import polars as pl

Row = Sequence[str | None]

HEAD = 300
"""The layout of a file is decided from this many rows."""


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
