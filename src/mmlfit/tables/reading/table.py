"""A table whose columns are read, on request, as numbers, times or text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.text import listed, note, quoted
from mmlfit.tables.reading.cells import NUMBER, Kind, column_kind, is_gap, tidied, tidy
from mmlfit.tables.reading.dates import (
    are_dates_like_numbers,
    counted_times,
    dates_from_counts,
    may_be_days,
    parse_dates,
    spanning_years,
    times_of_day,
)
from mmlfit.tables.reading.grid import FIRST_ROWS, SAMPLE, WIDEST_SAMPLE, sample_of
from mmlfit.tables.reading.names import UNNAMED, is_named, simple_name
from mmlfit.tables.reading.numbers import Decimal, decimal_mark, parse_numbers, usual_unit
from mmlfit.tables.reading.options import ReadingOptions

_COUNTED_DATE_NAMES = r"dat[eu]|stamp|epoch|unix|month|week|day|quarter|period"
_LEAST_STAMP = 1e8  # A plain "time" with smaller numbers counts steps or seconds, not Excel's days.
_MOST_UNITS = 2  # Numbers with more endings than these are labels, such as 1st, 2nd and 3rd.


@dataclass(frozen=True, eq=False)
class Table:
    """``rows`` holds the number that each row has in the file, for messages. ``headings`` holds
    each column's cells in a header of several rows."""

    cells: pl.DataFrame
    rows: pl.Series
    options: ReadingOptions
    separator: str | None = None
    source: str | None = None
    headings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    _known: dict[tuple[str, str], Any] = field(default_factory=dict, init=False)

    @classmethod
    def of_frame(cls, cells: pl.DataFrame) -> "Table":
        """A frame from Python, whose rows count from 0. Read it within `core.text.in_python`."""
        return cls(cells, pl.int_range(cells.height, eager=True), ReadingOptions())

    def __len__(self) -> int:
        return self.cells.height

    @cached_property
    def names(self) -> list[str]:
        return self.cells.columns

    def filter(self, kept: pl.Series) -> "Table":
        return replace(self, cells=self.cells.filter(kept), rows=self.rows.filter(kept))

    def find(self, wanted: str) -> str:
        """The column that a user means, by its name in any case or by its number from 1."""
        if wanted in self.names:
            return wanted
        simple = simple_name(wanted)
        alike = [name for name in self.names if simple_name(name) == simple]
        alike = alike or [
            name for name in self.names if simple in map(simple_name, self.headings.get(name, ()))
        ]
        if len(alike) == 1:
            return alike[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.names):
            return self.names[int(wanted) - 1]
        where = self.source or "the file"
        if alike:
            raise ValueError(f"in {where}, {quoted(wanted)} could be any of {listed(alike)}")
        raise ValueError(f"{where} has no column {quoted(wanted)}, only {listed(self.names)}")

    def find_all(self, wanted: Iterable[str]) -> list[str]:
        """Several columns, given apart or with commas between them."""
        parts = (
            part for name in wanted for part in ([name] if name in self.names else name.split(","))
        )
        return list(dict.fromkeys(map(self.find, parts)))

    def means_none(self, wanted: str | None) -> bool:
        """Whether a flag's value says that no column has that role."""
        return wanted in ("none", "None") and wanted not in self.names

    def kind(self, name: str) -> Kind:
        """What most of the column is: "number", "date" or "text"; "gap" if it is empty."""
        if ("kind", name) not in self._known:
            self._known["kind", name] = _kind(self.cells[name])
        return self._known["kind", name]

    def numbers(self, name: str) -> FloatArray:
        """A column as floats, with NaN for gaps. Anything else in it is an error."""
        values, faults = self.numbers_and_faults(name)
        if len(faults):
            raise ValueError(self.fault(name, int(faults[0])))
        return values

    def numbers_and_faults(self, name: str) -> tuple[FloatArray, IntArray]:
        """A column as floats, and the indices of the cells that are neither numbers nor gaps."""
        if ("numbers", name) not in self._known:
            cells = self.cells[name]
            if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
                parsed = cells.cast(pl.Float64)
            elif cells.dtype == pl.Duration:
                parsed = cells.dt.total_seconds(fractional=True)
            else:
                cells = cells.cast(pl.String)
                parsed = parse_numbers(cells, self.options.decimal, lambda d: self._mark(name, d))
            values = parsed.to_numpy(writable=True)
            faults = np.union1d(_unread(cells, parsed), np.flatnonzero(np.isinf(values)))
            self._known["numbers", name] = values, faults
        return self._known["numbers", name]

    def unit(self, name: str) -> str | None:
        """The currency or unit, such as $, kg or %, in which a column's numbers are written."""
        cells = self.cells[name]
        return usual_unit(sample_of(cells)) if cells.dtype == pl.String else None

    def text(self, name: str, marks_are_gaps: bool = False) -> pl.Series:
        """A column as it was written, with null for empty cells and, if asked, for NA and kin."""
        cells = spelled_alike(self.cells[name])
        return cells.set(is_gap(cells, labels=True), None) if marks_are_gaps else cells

    def times(self, name: str) -> pl.Series:
        """A column as datetimes, durations or plain numbers, with null for gaps."""
        cells = self.cells[name]
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.cast(pl.Datetime("us", getattr(cells.dtype, "time_zone", None)))
        if cells.dtype == pl.Duration:
            return cells.dt.cast_time_unit("us")
        kind = self.kind(name)
        if kind == "number" and not (cells.dtype == pl.String and are_dates_like_numbers(cells)):
            numbers = pl.Series(name, self.numbers(name), nan_to_null=True)
            stamps = is_named(name, f"time|ts|ds|{UNNAMED}") and (numbers > _LEAST_STAMP).all()
            dated = stamps or re.search(_COUNTED_DATE_NAMES, simple_name(name))
            if dated and (dates := dates_from_counts(numbers)) is not None:
                return dates
            whole = numbers.cast(pl.Int64, strict=False)
            return whole if whole.equals(numbers) else numbers
        cells = cells.cast(pl.String)
        if (years := spanning_years(cells)) is not None:
            return years
        if kind == "text" and (counts := counted_times(cells)) is not None:
            return counts
        if kind == "text" and (clock := times_of_day(cells)) is not None:
            return clock
        if self.options.date_order != "my" and may_be_days(cells):
            raise ValueError(
                f"{self.place(name, 0)} could be a day with no year; use --time none to take the "
                "rows in order, or --date-order my if it is a month and a year"
            )
        dates = parse_dates(cells, self.options.date_order, lambda found: self._order(name, found))
        if len(faults := _unread(cells, dates)):
            why = "with a year, in a form that is known; --time none takes the rows in order"
            like = "like the others" if kind == "date" else why
            raise ValueError(f"{self.place(name, int(faults[0]))} is not a date {like}")
        return dates.alias(name)

    def place(self, name: str, index: int) -> str:
        """Name a cell, for a message."""
        source = f" of {self.source}" if self.source else ""
        cell = self.cells[name][index]
        what = "the empty cell" if cell is None else quoted(cell)
        return f"{what} in row {self.rows[index]}{source}, column {quoted(name)},"

    def fault(self, name: str, index: int) -> str:
        """Say why a cell is not a usable number."""
        cell = tidy(str(self.cells[name][index]))
        if re.fullmatch(r"(?i)[-+]?(inf|infinity|∞|[0-9.]+e\+?[0-9]{3,})", cell):
            return f"{self.place(name, index)} is infinite"
        like = " in the format of the others" if re.match(NUMBER, cell) else ""
        if index == 0 and not re.search("[0-9]", cell):
            like = f"; if that row holds the names, use --header {self.rows[0]}"
        return f"{self.place(name, index)} is not a number{like}"

    def _mark(self, name: str, digits: pl.Series) -> Decimal:
        """Settle 1.234 or 1,234 by the other columns, else by the custom of such files."""
        if len(self._marks_shown) == 1:
            return self._marks_shown[0]
        marked = digits.filter(digits.str.contains("[.,]"))[0]
        mark: Decimal = "point" if "." in marked else "comma"
        custom: Decimal = "comma" if self.separator == ";" else "point"
        # Bare hundreds among marked numbers, as in 980 and 1.020, speak for thousands.
        bare = digits.str.contains("^[1-9][0-9]{2}$").any()
        if (mark == custom) != bare or (mark == custom and self.separator == ","):
            return custom
        index = self.cells[name].cast(pl.String).str.contains(marked, literal=True).arg_max()
        example = self.place(name, index or 0)
        if mark != custom and self.separator in (",", None):
            if self._known.setdefault(("noted", name), digits) is digits:
                note(f"{example} is read as thousands; --decimal comma reads it as a decimal")
            return custom
        raise ValueError(
            f"{example} could have a decimal or a thousands mark; "
            "use --decimal point or --decimal comma"
        )

    @cached_property
    def _marks_shown(self) -> list[Decimal]:
        heads = (tidied(as_text(cells)) for cells in self.cells[:FIRST_ROWS, :WIDEST_SAMPLE])
        return list({mark for mark in map(decimal_mark, heads) if mark})

    def _order(self, name: str, readings: dict[str, pl.Series]) -> pl.Series:
        first, second = list(readings.values())[:2]
        index = int(first.ne_missing(second).arg_true()[0])
        choices = (
            f"--date-order {order} for {dates.dt.strftime('%-d %B %Y')[index]}"
            for order, dates in readings.items()
        )
        raise ValueError(f"{self.place(name, index)} is ambiguous; use {' or '.join(choices)}")


def as_text(cells: pl.Series) -> pl.Series:
    return cells.dt.to_string("polars") if cells.dtype == pl.Duration else cells.cast(pl.String)


def spelled_alike(labels: pl.Series) -> pl.Series:
    """Give one spelling, the first, to labels that differ only in ways that a reader cannot see."""
    labels = as_text(labels)
    written = labels.drop_nulls().unique(maintain_order=True)
    # An apostrophe before = only keeps a spreadsheet from running the text as a formula.
    meant = written.str.replace(r"^'([-+=@])", "${1}")
    key = (
        meant.str.normalize("NFC").str.replace_all(r"[\t\r\n\x00\p{Zs}]+", " ").str.strip_chars(" ")
    )
    # Curly marks yield only to plain ones: in a wrong encoding, they stand for different letters.
    plain = key.str.replace_many(list("\u2018\u2019\u201c\u201d\u2013\u2014"), list("''\"\"--"))
    key = plain.zip_with(plain.is_in(key.implode()), key)
    (usual,) = pl.DataFrame({"key": key, "meant": meant}).select(pl.first("meant").over("key"))
    return labels if (usual == written).all() else labels.replace(written, usual)


def _kind(cells: pl.Series) -> Kind:
    if cells.null_count() == len(cells):
        return "gap"
    if cells.dtype in (pl.Date, pl.Datetime):
        return "date"
    if cells.dtype.is_numeric() or cells.dtype == pl.Duration:
        return "number"
    sample = sample_of(cells).cast(pl.String)
    if not sample.cast(pl.Float64, strict=False).has_nulls():
        return "number"
    kind = column_kind(sample.to_list())
    if kind == "gap":  # Nearly all NA: the rest decide.
        cells = cells.cast(pl.String)
        return column_kind(cells.filter(~is_gap(cells)).head(SAMPLE).to_list())
    units = kind == "number" and sample.str.extract(r"[0-9] ?([A-Za-z]+)$").drop_nulls().n_unique()
    return "text" if units > _MOST_UNITS else kind


def _unread(cells: pl.Series, parsed: pl.Series) -> IntArray:
    """The indices of cells that hold something, but not something that could be read."""
    if parsed.null_count() == cells.null_count():
        return np.empty(0, dtype=np.int64)
    indices = parsed.is_null().arg_true()
    return indices.filter(~is_gap(cells.gather(indices))).to_numpy().astype(np.int64)
