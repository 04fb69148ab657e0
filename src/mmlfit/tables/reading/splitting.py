"""Split text into cells. Libraries do the splitting; this chooses the separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO

import polars as pl

from mmlfit.tables.reading.cells import is_data
from mmlfit.tables.reading.grid import FEW_ROWS, HEAD, LAST_ROWS, WIDEST_SAMPLE, TextGrid

NONE = "\x1f"  # No file holds this, so each line is one cell.
NAMED = {"tab": "\t", r"\t": "\t", "space": " ", "none": NONE}
LARGE = 2**20  # Bytes. Up to here the slower but more forgiving `csv` is quick enough.


def split(text: str, separator: str | None = None) -> TextGrid:
    if declared := re.match(r'"?sep=(.)"?[ \t]*(?=[\r\n])', text):  # Excel's own hint
        text, separator = text[declared.end() :], separator or declared[1]
    head = text[:LARGE]
    if len(text) > LARGE and (grid := split_quickly(head, text.encode(), separator)):
        return grid
    separator = _separator(head, separator)
    rows = list(_rows(text, separator))
    if rows and rows[-1] and "\n" in rows[-1][-1] and not text.rstrip().endswith('"'):
        raise ValueError(f"row {len(rows)} opens a quotation mark that is never closed")
    return TextGrid.from_rows(rows, separator)


def split_quickly(head: str, utf8: bytes | BinaryIO, separator: str | None) -> TextGrid | None:
    """Polars is far faster but stricter, so it must split the first rows as `csv` does."""
    separator = _separator(head, separator)
    first = TextGrid.from_rows(list(islice(_rows(head, separator), HEAD + 1))[:-1]).cells
    if first.is_empty() or "sep=" in head[:5]:
        return None
    with suppress(pl.exceptions.PolarsError, ValueError):
        cells = pl.read_csv(
            utf8,
            has_header=False,
            separator=separator,
            schema=first.schema,
            missing_columns="insert",
            truncate_ragged_lines=False,
        )
        if not cells.head(first.height).equals(first):
            cells = cells.select(pl.all().str.strip_chars().replace("", None))
        if cells.head(first.height).equals(first):
            return TextGrid(cells, separator)
    return None


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    lines: Iterator[str] = io.StringIO(text, newline=None)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(head: str, given: str | None) -> str:
    separator = NAMED.get(given or "", given) or _choose_separator(head)
    if len(separator) != 1:
        raise ValueError("--separator takes one character, or tab, space or none")
    return separator


def _choose_separator(head: str) -> str:
    """Take the separator that leaves most cells as numbers or dates, then most rows alike."""
    scores = {mark: _score(head, mark) for mark in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    whole = _share_of_data(_filled_rows(head, NONE))
    if scores[best] == (0, 0):
        if whole < 0.5 and _score(head, " ")[0] > whole:
            return " "
        return "," if re.search(r'"[0-9]+,', head) else NONE
    # One column of 1,5 or 1,234 is told from two columns by its header or its whole numbers.
    widths = {len(row) for row in _filled_rows(head, ",") if not row[0].startswith("#")}
    if best == "," and whole >= 0.5 and len(widths) > 1 and not _has_wide_header(head):
        return NONE
    return best


def _score(head: str, separator: str) -> tuple[float, int]:
    rows = _filled_rows(head, separator)
    wide = [row for row in rows if len(row) > 1]
    if 2 * sum(len(row) > 1 for row in rows[-LAST_ROWS:]) < min(len(rows), LAST_ROWS) or not wide:
        return 0, 0
    alike = Counter(map(len, wide)).most_common(1)[0][1]
    return round(_share_of_data(wide), 1), alike


def _has_wide_header(head: str) -> bool:
    rows = _filled_rows(head, ",")
    first = next((index for index, row in enumerate(rows) if is_data(row[0])), 0)
    return first > 0 and len(rows[first - 1]) > 1


def _filled_rows(head: str, separator: str) -> list[list[str]]:
    return [row for row in islice(_rows(head, separator), HEAD) if "".join(row).strip()]


def _share_of_data(rows: list[list[str]]) -> float:
    cells = [cell for row in rows[-FEW_ROWS:] for cell in row[:WIDEST_SAMPLE] if cell.strip()]
    return sum(map(is_data, cells)) / max(len(cells), 1)
