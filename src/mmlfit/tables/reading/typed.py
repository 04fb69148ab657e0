"""Parquet and JSON, whose columns have types already: turn those into the few that a table has."""

import json
import os
import re
from typing import BinaryIO
from uuid import UUID

import numpy as np
import polars as pl

from mmlfit.core.text import listed, note
from mmlfit.tables.reading.cells import MONTH_NUMBERS, WEEKDAYS
from mmlfit.tables.reading.sources import check_size
from mmlfit.times.clocks import zone_of, zone_offsets
from mmlfit.times.places import place_with

JSON = rb'(?:\xef\xbb\xbf)?\s*(\[)?\s*\{\s*"'
_BYTES_A_CELL = 2  # As text, no cell could take less.
_UUID_BYTES = 16
_PERIOD_UNITS = {"H": "h", "T": "m", "min": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_FIRST_WEEK = -10  # pandas' week 0, if it ends on a Sunday, starts on this day from 1970.


def read_parquet(stream: BinaryIO) -> pl.DataFrame:
    # Without this, Polars panics at a zone such as +05:30.
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    try:
        frame = pl.scan_parquet(stream)
        rows = frame.select(pl.len()).collect().item()
        check_size(rows * frame.collect_schema().len() * _BYTES_A_CELL)
        return _plain(frame.collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"the Parquet file cannot be read ({error})") from None


def read_json(data: bytes, array: bool) -> pl.DataFrame:
    """One record a line, or an array of records."""
    read = pl.read_json if array else pl.read_ndjson
    try:
        return _plain(read(data.removeprefix(b"\xef\xbb\xbf"), infer_schema_length=None))
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"the file is not JSON with one record for each row ({error})") from None


def _plain(frame: pl.DataFrame) -> pl.DataFrame:
    while records := [name for name, kind in frame.schema.items() if kind == pl.Struct]:
        frame = frame.unnest(pl.selectors.by_name(records), separator=".")
    if lists := [name for name, kind in frame.schema.items() if kind.is_nested()]:
        note(f"left out the lists in {listed(lists)}")
    frame = pl.DataFrame([_plain_column(column) for column in frame if column.name not in lists])
    if frame.is_empty():
        raise ValueError("the file has no rows of data")
    return frame


def _plain_column(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if isinstance(kind, pl.Extension):
        column = column.ext.storage()
        if kind.ext_name() == "pandas.period":
            return _period_starts(column, json.loads(kind.ext_metadata() or "")["freq"])
    if column.dtype == pl.Binary:
        distinct = column.unique().drop_nulls()
        return column.replace_strict(distinct, _as_text(distinct.to_list()), return_dtype=pl.String)
    if isinstance(kind, pl.Datetime) and ":" in (kind.time_zone or "") and (zone := zone_of(kind)):
        now = np.array([np.datetime64("2020", "us")]).astype(np.int64)
        place = place_with(now, zone_offsets(now, zone))
        return column.to_physical().cast(pl.Datetime(kind.time_unit, place))
    return column


def _as_text(values: list[bytes]) -> list[str]:
    """Bytes as the text that they spell, or else as UUIDs or in hexadecimal."""
    texts = [value.decode(errors="surrogateescape") for value in values]
    if all(map(str.isprintable, texts)):
        return texts
    return [str(UUID(bytes=v)) if len(v) == _UUID_BYTES else v.hex() for v in values]


def _period_starts(counts: pl.Series, frequency: str) -> pl.Series:
    """pandas counts periods from 1970. After a hyphen stands the month or day that ends one."""
    unit, _, end = re.sub("^[0-9]+", "", frequency).partition("-")
    number = counts.fill_null(0).to_numpy()
    if months := {"Y": 12, "A": 12, "Q": 3}.get(unit):
        starts = (months * number + MONTH_NUMBERS[end.lower()] - 12).astype("M8[M]")
    elif unit == "W":
        starts = (7 * number + (WEEKDAYS.index(end.lower()) + 1) % 7 + _FIRST_WEEK).astype("M8[D]")
    elif unit == "B":
        starts = np.busday_offset(np.zeros_like(number, "M8[D]"), number)
    else:
        starts = number.astype(f"M8[{_PERIOD_UNITS.get(unit, unit)}]")
    return pl.Series(counts.name, starts.astype("M8[us]")).set(counts.is_null(), None)
