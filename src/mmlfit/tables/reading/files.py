"""From a file, or standard input, to a table."""

import io
import os
import sys
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import BinaryIO

import polars as pl

from mmlfit.tables.reading.grid import TextGrid
from mmlfit.tables.reading.layout import find_table
from mmlfit.tables.reading.options import ReadingOptions
from mmlfit.tables.reading.splitting import LARGE, split, split_quickly
from mmlfit.tables.reading.table import Table
from mmlfit.tables.reading.totals import without_totals

LARGEST_FILE = 2 * 10**9
_FIRST_CHARACTERS, _STRAY_NULLS = 1000, 2  # More nulls than these, so early, mean a binary file.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(file: str, options: ReadingOptions) -> Table:
    """Read a CSV, Excel or Parquet file, known by its content; ``-`` is standard input."""
    with _open(file) as stream:
        start = stream.read(LARGE)
        stream.seek(0)
        if start.startswith(_WORKBOOKS):
            from mmlfit.tables.reading.workbooks import read_sheet

            grid = read_sheet(stream, options.sheet)
        elif options.sheet is not None:
            raise ValueError("--sheet is for Excel workbooks, and this file is not one")
        elif start.startswith(b"PAR1\x15"):
            return _read_parquet(stream, options)
        else:
            grid = _read_text(stream, start, options.separator)
    return without_totals(find_table(grid, options))


def read_second_table(file: str, options: ReadingOptions) -> Table:
    """Read a further input, such as new rows. Its errors say which file they are about."""
    try:
        table = read_table(file, replace(options, sheet=None, header=None, separator=None))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    return replace(table, source=file)


def _open(file: str) -> BinaryIO:
    """Open a file. A pipe cannot be read twice, so it is copied into memory."""
    if os.path.isfile(file) and file != "-":
        if os.path.getsize(file) <= LARGEST_FILE:
            return open(file, "rb")
    else:
        with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as pipe:
            blocks = islice(iter(partial(pipe.read, LARGE), b""), LARGEST_FILE // LARGE + 1)
            data = b"".join(blocks)
        if len(data) <= LARGEST_FILE:
            return io.BytesIO(data)
    raise ValueError("the file is over the limit of 2 GB; keep only the columns that are needed")


def _read_text(stream: BinaryIO, start: bytes, separator: str | None) -> TextGrid:
    # Polars takes large UTF-8 files straight from the disk, and declines any other.
    if len(start) == LARGE and b"\0" not in start:
        if grid := split_quickly(start.decode("utf-8-sig", "ignore"), stream, separator):
            return grid
        stream.seek(0)
    from bs4 import UnicodeDammit

    text = UnicodeDammit(stream.read(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text and text.count("\0", 0, _FIRST_CHARACTERS) > _STRAY_NULLS:
        raise ValueError("the file is not CSV, Excel or Parquet (UTF-16 needs a byte-order mark)")
    return split(text or "", separator)


def _read_parquet(stream: BinaryIO, options: ReadingOptions) -> Table:
    try:
        frame = pl.read_parquet(stream)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"the Parquet file cannot be read ({error})") from None
    frame = frame.select(~(pl.selectors.nested() | pl.selectors.binary()))
    if frame.is_empty():
        raise ValueError("the file has no rows of data")
    return Table(frame, pl.int_range(1, frame.height + 1, eager=True), options)
