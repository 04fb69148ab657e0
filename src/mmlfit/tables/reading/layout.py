"""Find the table in a grid: below titles, above footnotes, with a header or without."""

import polars as pl

from mmlfit.core.text import counted, note, quoted
from mmlfit.tables.reading.cells import column_kind, is_data, kind_of
from mmlfit.tables.reading.grid import HEAD, Row, TextGrid
from mmlfit.tables.reading.header import column_names, count_filled, count_words, find_header
from mmlfit.tables.reading.options import ReadingOptions
from mmlfit.tables.reading.table import Table

_LONGEST_LABEL = 2  # Words. A lone cell with more is a note, and not a label with no value.
_FEWEST_DOUBLE_SPACED = 4  # Fewer values could alternate with gaps by chance.


def find_table(grid: TextGrid, options: ReadingOptions) -> Table:
    cells = grid.cells.select(name for name in grid.cells.columns if _has_any(grid.cells[name]))
    if cells.is_empty():
        raise ValueError("the file is empty")
    if cells.height == 1 and column_kind(list(cells.row(0))) == "number":
        cells = cells.transpose()  # A list of numbers on one line
    if options.header is None:
        names, start = find_header(cells.head(HEAD).rows())
    elif not 0 <= options.header <= cells.height:
        raise ValueError(f"--header must be from 0 to {cells.height}, the file's last row")
    else:
        names, start = (cells.row(options.header - 1) if options.header else None), options.header
    body = _body(cells.with_row_index("row", 1).slice(start), names)
    if body.is_empty():
        raise ValueError("the file has no rows of data")
    rows, body = body["row"], body.drop("row")
    if names is not None and grid.separator is not None:
        names = _over_row_numbers(names, body, grid.separator)
        _refuse_extra_cells(body, rows, names)
    named = dict(zip(body.columns, column_names(names or [None] * body.width), strict=True))
    wanted = [
        old for index, old in enumerate(named) if (names and names[index]) or _has_any(body[old])
    ]
    return Table(body.select(wanted).rename(named, strict=False), rows, options, grid.separator)


def _has_any(column: pl.Series) -> bool:
    return column.null_count() < len(column)


def _body(cells: pl.DataFrame, names: Row | None) -> pl.DataFrame:
    """Drop the rows that are not data."""
    columns = cells.columns[1:]
    if len(columns) == 1:
        return _one_column(cells, columns[0])
    if all(cells[name].has_nulls() for name in columns):
        cells = cells.filter(pl.any_horizontal(pl.col(columns).is_not_null()))
    if cells[columns[-1]].has_nulls():
        comment = pl.col(columns[0]).str.starts_with("# ") & pl.col(columns[-1]).is_null()
        cells = cells.remove(comment)
    if names and names[-1] and (cells[columns[-1]] == names[-1]).any():
        same = (pl.col(old).eq_missing(new) for old, new in zip(columns, names, strict=True))
        cells = cells.filter(~pl.all_horizontal(same))  # Files joined end to end repeat it.
    return cells.head(cells.height - _count_footnotes(cells))


def _one_column(cells: pl.DataFrame, name: str) -> pl.DataFrame:
    """Here an empty row is a gap, unless it ends the file or the file is double-spaced."""
    if not cells[name].has_nulls():
        return cells
    places = cells[name].is_not_null().arg_true()
    if len(places) == 0 or (len(places) >= _FEWEST_DOUBLE_SPACED and (places.diff() == 2).all()):
        return cells.drop_nulls()
    return cells.head(places[-1] + 1)


def _count_footnotes(cells: pl.DataFrame) -> int:
    """Count the last rows that hold only words, which begin under a column of numbers or dates."""
    rows = [row[1:] for row in cells.tail(HEAD).rows()]
    typed = column_kind([row[0] for row in rows]) != "text"
    count = 0
    for row in reversed(rows):
        alone = count_filled(row) == 1 and (len(row) > 2 or count_words(row) > _LONGEST_LABEL)
        if kind_of(row[0]) != "text" or any(map(is_data, row)) or not (typed or alone):
            break
        count += 1
    if 0 < count < len(rows):
        note(f"left out {counted(count, 'row')} of notes, from row {cells['row'][-count]}")
        return count
    return 0


def _over_row_numbers(names: Row, body: pl.DataFrame, separator: str) -> Row:
    """R's write.table numbers the rows, and gives that column no cell in the header."""
    short = len(names) > 1 and names[-1] is None and not body.to_series(-1).has_nulls()
    numbered = body.to_series(0).head(3).to_list() == ["1", "2", "3"]
    return (None, *names[:-1]) if short and numbered and separator != "," else names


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
