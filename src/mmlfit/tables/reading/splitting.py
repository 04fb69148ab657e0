"""Split text into cells. Libraries do the splitting; this chooses the separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import BinaryIO

import numpy as np
import polars as pl

from mmlfit.tables.reading.cells import COMMENT, is_data
from mmlfit.tables.reading.grid import (
    FEW_ROWS,
    FIRST_ROWS,
    HEAD,
    LAST_ROWS,
    WIDEST_SAMPLE,
    TextGrid,
)

NONE = "\x1f"  # No file holds this, so each line is one cell.
NAMED = {"tab": "\t", r"\t": "\t", "space": " ", "none": NONE}
LARGE = 2**20  # Bytes. Up to here the slower but more forgiving `csv` is quick enough.
_CACHED = 2**16  # Bytes. Blocks of this size are searched without leaving the processor's cache.
_FEWEST_WORDY = 4  # Fewer lines with no numbers can be an address.


def split(text: str, separator: str | None = None) -> TextGrid:
    if declared := re.match(r'"?sep=(.)"?[ \t]*(?=[\r\n])', text):  # Excel's own hint
        text, separator = text[declared.end() :], separator or declared[1]
    head = _first_lines(text[:LARGE])
    if len(text) > LARGE and (grid := split_quickly(head, io.BytesIO(text.encode()), separator)):
        return grid
    separator = _separator(head, separator)
    rows = list(_rows(text, separator))
    if rows and rows[-1] and "\n" in rows[-1][-1] and not text.rstrip().endswith('"'):
        raise ValueError(f"row {len(rows)} opens a quotation mark that is never closed")
    grid = TextGrid.from_rows(rows, separator)
    return _with_every_row(grid, separator) if '"' in text else grid


def split_quickly(head: str, utf8: BinaryIO, separator: str | None) -> TextGrid | None:
    """Polars is far faster but stricter, so it must split the first rows as `csv` does."""
    head = _first_lines(head)
    separator = _separator(head, separator)
    first = TextGrid.from_rows(list(islice(_rows(head, separator), HEAD + 1))[:-1]).cells
    if first.is_empty() or "sep=" in head[:5]:
        return None
    quotes = any(b'"' in block for block in _blocks(utf8))
    lines = _count_lines(utf8) if quotes else 0
    utf8.seek(0)
    try:
        cells = pl.read_csv(
            utf8,
            has_header=False,
            separator=separator,
            quote_char='"' if quotes else None,
            schema=first.schema,
            missing_columns="insert",
            truncate_ragged_lines=False,
        )
    except (pl.exceptions.PolarsError, ValueError):
        return None
    if not cells.head(first.height).equals(first):
        cells = cells.select(pl.all().str.strip_chars().replace("", None))
    if not cells.head(first.height).equals(first):
        return None
    grid = TextGrid(cells, separator)
    return _with_every_row(grid, separator) if lines > cells.height else grid


def _first_lines(text: str) -> str:
    """Enough for the layout's rows, though some have several lines."""
    return "\n".join(text.split("\n", 4 * HEAD)[: 4 * HEAD])


def _count_lines(stream: BinaryIO) -> int:
    ends = (np.frombuffer(block, np.uint8) == ord("\n") for block in _blocks(stream))
    count = sum(map(np.count_nonzero, ends))
    stream.seek(-1, io.SEEK_END)
    return int(count) + (stream.read() != b"\n")


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    stream.seek(0)
    return iter(partial(stream.read, _CACHED), b"")


def _with_every_row(grid: TextGrid, separator: str) -> TextGrid:
    """Two stray quotation marks make one cell of the lines between them, which look like rows."""
    for column in grid.cells:
        for index in column.str.contains("\n", literal=True).arg_true().head(FIRST_ROWS):
            lines = separator.join(cell or "" for cell in grid.cells.row(index)).split("\n")
            if _are_rows(lines, separator, grid.cells.width):
                raise ValueError(
                    f"row {index + 1} opens a quotation mark that closes only {len(lines) - 1:,} "
                    "lines on, and takes in the rows between; remove it"
                )
    return grid


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether most lines have numbers in the same cells, or if none have, the table's width."""
    rows = (line.split() if separator == " " else line.split(separator) for line in lines[:HEAD])
    shapes = Counter(tuple(is_data(cell.strip('"')) for cell in row) for row in rows)
    shape, count = shapes.most_common(1)[0]
    wide = len(shape) == width or (any(shape) and len(shape) > 1)
    return wide and 2 * count > shapes.total() and count >= (2 if any(shape) else _FEWEST_WORDY)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    lines: Iterator[str] = io.StringIO(text, newline=None)
    if separator == " ":
        lines = (_whole_if_comment(line.replace("\t", " ").strip()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _whole_if_comment(line: str) -> str:
    """A comment's mark and words are no cells: as such they would stand over the wrong columns."""
    return '"' + line.replace('"', '""') + '"' if re.match(COMMENT, line) else line


def _separator(head: str, given: str | None) -> str:
    separator = NAMED.get(given or "", given) or _choose_separator(head)
    if len(separator) != 1:
        raise ValueError("--separator takes one character, or tab, space or none")
    return separator


def _choose_separator(head: str) -> str:
    """Take the separator that leaves most cells as numbers or dates, then most rows alike."""
    scores = {mark: _score(head, mark) for mark in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    if best == ",":  # Commas also stand within numbers, whose pieces pass for more numbers.
        rivals = (mark for mark in "\t;|" if scores[mark][0] and scores[mark][1] >= scores[","][1])
        best = next(rivals, best)
    whole = _share_of_data(_filled_rows(head, NONE))
    if whole < 0.5 and not scores[best][0]:
        share, alike = _score(head, " ")
        if share > whole and alike >= scores[best][1]:
            return " "
    if scores[best] == (0, 0):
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
