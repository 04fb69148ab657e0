"""From a file, or standard input, to a table."""

import io
import os
import sys
from dataclasses import replace

import polars as pl

from mmlfit.cli.options import Options
from mmlfit.cli.reading.grid import Grid
from mmlfit.cli.reading.layout import find_table
from mmlfit.cli.reading.splitting import split
from mmlfit.cli.reading.table import Table
from mmlfit.cli.reading.totals import without_totals
from mmlfit.cli.saving import check_destinations

LARGEST_FILE = 2 * 10**9
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(file: str, options: Options) -> Table:
    """Read a command's input. Mistakes in ``--out`` and ``--plot`` are caught first."""
    check_destinations(options, file)
    data = _read_bytes(file)
    if options.sheet is not None and not data.startswith(_WORKBOOKS):
        raise ValueError("--sheet is for Excel workbooks, and this file is not one")
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return _read_parquet(data, options)
    grid = _read_grid(data, options)
    del data
    return without_totals(find_table(grid, options))


def read_second_table(file: str, options: Options) -> Table:
    """Read a further input, such as new rows. Its errors say which file they are about."""
    try:
        table = read_table(file, replace(options, sheet=None, header=None, separator=None))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    return replace(table, source=file)


def _read_bytes(file: str) -> bytes:
    if file == "-":
        data = sys.stdin.buffer.read(LARGEST_FILE + 1)
    elif os.path.getsize(file) <= LARGEST_FILE:
        with open(file, "rb") as stream:
            data = stream.read()
    else:
        data = None
    if data is None or len(data) > LARGEST_FILE:
        raise ValueError("the file is over the limit of 2 GB; save the columns you need as Parquet")
    if not data:
        raise ValueError("the file is empty")
    return data


def _read_grid(data: bytes, options: Options) -> Grid:
    if data.startswith(_WORKBOOKS):
        from mmlfit.cli.reading.workbooks import read_sheet

        return read_sheet(data, options.sheet)
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if text.count("\0", 0, 1000) > 2:
        raise ValueError("the file is not CSV, Excel or Parquet (UTF-16 needs a byte-order mark)")
    return split(text, options.separator)


def _read_parquet(data: bytes, options: Options) -> Table:
    try:
        frame = pl.read_parquet(io.BytesIO(data))
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"the Parquet file cannot be read ({error})") from None
    frame = frame.select(~(pl.selectors.nested() | pl.selectors.binary()))
    if frame.is_empty():
        raise ValueError("the file has no rows of data")
    return Table(frame, pl.int_range(1, frame.height + 1, eager=True), options)
