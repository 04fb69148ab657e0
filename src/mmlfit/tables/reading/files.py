"""From a file, or standard input, to a table."""

import re
from codecs import BOM_UTF8
from dataclasses import replace
from typing import BinaryIO

import polars as pl

from mmlfit.core.text import note, quoted
from mmlfit.tables.reading import typed
from mmlfit.tables.reading.grid import TextGrid
from mmlfit.tables.reading.header import column_names
from mmlfit.tables.reading.layout import find_table
from mmlfit.tables.reading.options import ReadingOptions
from mmlfit.tables.reading.sources import ZIP, open_file, unpacked
from mmlfit.tables.reading.splitting import LARGE, split, split_quickly
from mmlfit.tables.reading.table import Table
from mmlfit.tables.reading.totals import without_totals

_FIRST_CHARACTERS, _STRAY_NULLS = 1000, 2  # More nulls than these, so early, mean a binary file.
_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]  # The last has a letter for every byte.


def read_table(file: str, options: ReadingOptions) -> Table:
    """Read a CSV, Excel, Parquet or JSON file, known by its content; ``-`` is standard input."""
    with open_file(file) as packed:
        stream, sheet = unpacked(packed, options.sheet)
        start = stream.read(LARGE)
        stream.seek(0)
        if start.startswith(_WORKBOOKS):
            from mmlfit.tables.reading.workbooks import read_sheet

            grid = read_sheet(stream, sheet)
        elif sheet is not None:
            raise ValueError(f"--sheet is for workbooks and archives, and finds no {quoted(sheet)}")
        elif start.startswith(b"PAR1\x15"):
            return _typed_table(typed.read_parquet(stream), options)
        elif records := re.match(typed.JSON, start):
            return _typed_table(typed.read_json(stream.read(), bool(records[1])), options)
        else:
            grid = _read_text(stream, start, options)
    return without_totals(find_table(grid, options))


def read_second_table(file: str, options: ReadingOptions) -> Table:
    """Read a further input, such as new rows. Its errors say which file they are about."""
    try:
        table = read_table(file, replace(options, sheet=None, header=None, separator=None))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    return replace(table, source=file)


def _typed_table(frame: pl.DataFrame, options: ReadingOptions) -> Table:
    frame.columns = column_names(frame.columns)
    return Table(frame, pl.int_range(1, frame.height + 1, eager=True), options)


def _read_text(stream: BinaryIO, start: bytes, options: ReadingOptions) -> TextGrid:
    # Polars takes large UTF-8 files straight from the disk, and declines any other.
    if len(start) == LARGE and b"\0" not in start and options.encoding is None:
        if grid := split_quickly(start.decode("utf-8-sig", "ignore"), stream, options.separator):
            return grid
        stream.seek(0)
    return split(_decoded(stream.read(), options.encoding), options.separator)


def _decoded(data: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise ValueError(
                f"the file cannot be read with --encoding {encoding} ({error})"
            ) from None
    if data in (b"", BOM_UTF8):  # The decoder would log that it had failed.
        return ""
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=_ENCODINGS)
    text = decoded.unicode_markup or ""
    if text.count("\0", 0, _FIRST_CHARACTERS) > _STRAY_NULLS:
        raise ValueError(
            "the file is not CSV, Excel, Parquet or JSON; for UTF-16 with no byte-order mark, "
            "use --encoding utf-16-le"
        )
    if decoded.original_encoding in _ENCODINGS[1:]:
        note(
            f"the text is not UTF-8, so its encoding is taken to be {decoded.original_encoding}; "
            "--encoding names another, such as shift-jis or windows-1251"
        )
    return text
