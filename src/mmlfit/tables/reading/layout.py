"""Find the table in a grid: below titles, above footnotes, with a header or without."""

from collections.abc import Iterable

import polars as pl

from mmlfit.core.text import counted, note, quoted
from mmlfit.tables.reading.cells import COMMENT, column_kind, is_data, kind_of
from mmlfit.tables.reading.grid import HEAD, Row, TextGrid
from mmlfit.tables.reading.header import (
    column_names,
    count_filled,
    count_words,
    find_header,
    has_gap_mark,
    names_in_comments,
)
from mmlfit.tables.reading.options import ReadingOptions
from mmlfit.tables.reading.table import Table

_LONGEST_LABEL = 2  # Words. A lone cell with more is a note, and not a label with no value.
_FEWEST_DOUBLE_SPACED = 4  # Fewer values could alternate with gaps by chance.
_HEADER_ROWS = 3  # A column answers to its cell in any of so many rows above the data.


def find_table(grid: TextGrid, options: ReadingOptions) -> Table:
    cells = grid.cells.select(name for name in grid.cells.columns if _has_any(grid.cells[name]))
    if cells.is_empty():
        raise ValueError("the file is empty")
    if cells.height == 1 and _is_list(cells.row(0)):
        cells = cells.transpose()  # A list of numbers on one line
    if options.header is None:
        names, start = find_header(cells.head(HEAD).rows())
    elif not 0 <= options.header <= cells.height:
        raise ValueError(f"--header must be from 0 to {cells.height}, the file's last row")
    else:
        names, start = (cells.row(options.header - 1) if options.header else None), options.header
    above = [row for row in cells.head(start).rows() if any(row)]
    body = _body(cells.with_row_index("row", 1).slice(start), names)
    if body.is_empty():
        raise ValueError("the file has no rows of data")
    rows, body = body["row"], body.drop("row")
    width = _last_place(map(_has_any, body))
    if names is not None and width > 1:
        names = names_in_comments([names], width) or names
    if titles := len(above) - (names is not None):
        note(f"the data start in row {rows[0]}, below {counted(titles, 'row')} of titles or units")
    if grid.separator == " ":
        _refuse_short_rows(body[:, :width], rows)
    if names is not None and grid.separator is not None:
        names = _over_their_columns(names, body[:, :width], grid.separator)
        if names is not None:
            _refuse_extra_cells(body, rows, names)
    named = dict(zip(body.columns, column_names(names or [None] * body.width), strict=True))
    wanted = [
        old for index, old in enumerate(named) if (names and names[index]) or _has_any(body[old])
    ]
    upper = [row for row in above[-_HEADER_ROWS:] if count_filled(row) > 1]
    headings = {
        name: [row[index] for row in upper if row[index]]
        for index, name in enumerate(named.values())
    }
    body = body.select(wanted).rename(named, strict=False)
    return Table(body, rows, options, grid.separator, headings=headings)


def _is_list(row: Row) -> bool:
    """Numbers, and not the header of a wide table."""
    return column_kind(list(row)) == "number" and (is_data(row[0]) or find_header([row])[0] is None)


def _has_any(column: pl.Series) -> bool:
    return column.null_count() < len(column)


def _last_place(marks: Iterable[object]) -> int:
    """Of the last that is true, counted from 1; 0 if none is."""
    return max((place for place, mark in enumerate(marks, 1) if mark), default=0)


def _body(cells: pl.DataFrame, names: Row | None) -> pl.DataFrame:
    """Drop the rows that are not data."""
    columns = cells.columns[1:]
    if len(columns) == 1:
        return _one_column(cells, columns[0])
    if all(cells[name].has_nulls() for name in columns):
        cells = cells.filter(pl.any_horizontal(pl.col(columns).is_not_null()))
    if cells[columns[-1]].has_nulls():
        comment = pl.col(columns[0]).str.contains(f"^{COMMENT}") & pl.col(columns[-1]).is_null()
        cells = _without(cells, comment, "of comments")
    if names and names[-1] and (cells[columns[-1]] == names[-1]).any():
        same = (pl.col(old).eq_missing(new) for old, new in zip(columns, names, strict=True))
        cells = _without(cells, pl.all_horizontal(same), "with the header again")
    return cells.head(cells.height - _count_footnotes(cells))


def _without(cells: pl.DataFrame, unwanted: pl.Expr, what: str) -> pl.DataFrame:
    rows = cells.filter(unwanted)["row"]
    if not len(rows):
        return cells
    note(f"left out {counted(len(rows), 'row')} {what}, from row {rows[0]}")
    return cells.remove(unwanted)


def _one_column(cells: pl.DataFrame, name: str) -> pl.DataFrame:
    """Here an empty row is a gap, unless it ends the file or the file is double-spaced."""
    if not cells[name].has_nulls():
        return cells
    places = cells[name].is_not_null().arg_true()
    if len(places) == 0 or (len(places) >= _FEWEST_DOUBLE_SPACED and (places.diff() == 2).all()):
        return cells.drop_nulls()
    return cells.head(places[-1] + 1)


def _count_footnotes(cells: pl.DataFrame) -> int:
    """Count the last rows that hold only words, and stand under a column of numbers or dates,
    alone in their row, or apart from a table that has numbers."""
    tail = cells.tail(HEAD)
    rows = [row[1:] for row in tail.rows()]
    breaks = (tail["row"].diff() > 1).arg_true()
    apart = len(rows) - breaks[0] if len(breaks) == 1 and any(map(is_data, rows[0])) else 0
    typed = column_kind([row[0] for row in rows]) != "text"
    count = 0
    for row in reversed(rows):
        alone = count_filled(row) == 1 and (len(row) > 2 or count_words(row) > _LONGEST_LABEL)
        if kind_of(row[0]) != "text" or any(map(is_data, row)):
            break
        if not (typed or alone or (count < apart and not has_gap_mark(row))):
            break
        count += 1
    if 0 < count < len(rows):
        note(f"left out {counted(count, 'row')} of notes, from row {cells['row'][-count]}")
        return count
    return 0


def _over_their_columns(names: Row, body: pl.DataFrame, separator: str) -> Row | None:
    """R and pandas give the rows' labels no cell in the header. Between spaces, where no cell
    can be empty, any other difference in number leaves the names' places unknown."""
    count = _last_place(names)
    if count == body.width - 1 and not body.to_series(-1).has_nulls():
        first, last = (body.to_series(end).head(HEAD) for end in (0, -1))
        texts = column_kind(first.to_list()) == "text" and column_kind(last.to_list()) == "number"
        labels = first.head(3).to_list() == ["1", "2", "3"] or (texts and first.is_unique().all())
        if separator == " " or (labels and separator != ","):
            return (None, *names[:-1])
    if separator != " " or count == body.width:
        return names
    if count < body.width and body.to_series(count).has_nulls():  # Remarks after some rows
        return names
    note(f"the header has {count} words for {body.width} columns, so these go by their numbers")
    return None


def _refuse_short_rows(body: pl.DataFrame, rows: pl.Series) -> None:
    """Between spaces, an empty cell moves those after it. Only the last row may stop short."""
    last = body.to_series(-1)
    if (
        body.width > 2
        and last[:-1].has_nulls()
        and column_kind(last.head(HEAD).to_list()) == "number"
    ):
        raise ValueError(
            f"row {rows[last.is_null().arg_true()[0]]} has fewer cells than others, and spaces "
            "do not show which is missing; write NA for it"
        )


def _refuse_extra_cells(body: pl.DataFrame, rows: pl.Series, names: Row) -> None:
    """A number in a cell beyond the header is usually part of one that was split in two."""
    for column, name in zip(body.get_columns()[::-1], names[::-1], strict=True):
        if name is not None:
            return
        for index in column.is_not_null().arg_true().head(HEAD):
            if column[index].isdecimal():
                raise ValueError(
                    f"row {rows[index]} has more cells than the header has names, ending in "
                    f"{quoted(column[index])}; put numbers that hold commas in quotation marks, "
                    "or name every column"
                )
