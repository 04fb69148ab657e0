"""Find the table in a grid: below titles, above footnotes, with a header or without."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from mmlfit.cli.messages import counted, note, quoted
from mmlfit.cli.options import Options
from mmlfit.cli.reading.cells import Kind, column_kind, is_data, kind_of, tidy
from mmlfit.cli.reading.grid import HEAD, Grid, Row
from mmlfit.cli.reading.table import Table

_UNIT = (
    r"[(\[].*[)\]]|[-=:_ ]+|[%$€£°].?|(?i:units?|[ymd]{2,4}([-/.][ymd]{2,4})+)"
    r"|kg|[mck]m|[kM]Wh?|ppm|USD|EUR|GBP|m/s|hPa|m3(/s)?"
)


def find_table(grid: Grid, options: Options) -> Table:
    cells = grid.cells.select(name for name in grid.cells.columns if _has_any(grid.cells[name]))
    if cells.is_empty():
        raise ValueError("the file is empty")
    if options.header is None:
        names, start = _find_header(cells.head(HEAD).rows())
    elif not 0 <= options.header <= cells.height:
        raise ValueError(f"--header must be from 0 to {cells.height}, the file's last row")
    else:
        names, start = (cells.row(options.header - 1) if options.header else None), options.header
    body = _body(cells.with_row_index("row", 1).slice(start), names)
    if body.is_empty():
        raise ValueError("the file has no rows of data")
    rows, body = body["row"], body.drop("row")
    if names is not None and grid.separator is not None:
        _refuse_extra_cells(body, rows, names, grid.separator)
    named = dict(zip(body.columns, _unique_names(names or [None] * body.width), strict=True))
    wanted = [
        old for index, old in enumerate(named) if (names and names[index]) or _has_any(body[old])
    ]
    return Table(body.select(wanted).rename(named, strict=False), rows, options, grid.separator)


def _has_any(column: pl.Series) -> bool:
    return column.null_count() < len(column)


def _find_header(rows: Sequence[Row]) -> tuple[Row | None, int]:
    """Return the columns' names, if any, and the index of the first row of data."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        return None, len(rows)
    lower = [rows[index] for index in filled[len(filled) // 2 :][-40:]]
    kinds = [column_kind(list(column)) for column in zip(*lower, strict=True)]
    if not {"number", "date"} & set(kinds):
        first = max(filled, key=lambda index: _filled(rows[index]))
        return rows[first], first + 1

    top = _top_of_table(rows, filled, kinds)
    first = next((i for i in filled if i >= top and _is_record(rows[i], kinds)), filled[-1])
    above = [index for index in filled if index < first]
    headers = [index for index in above if _is_header(rows[index], kinds)]
    if not headers:
        if numbered := [index for index in (*above, first) if _is_numbered_header(rows[index])]:
            return rows[numbered[0]], numbered[0] + 1
        return None, next((index for index in above if any(map(is_data, rows[index]))), first)
    last = headers[-1]
    start = last + 1 + (last + 1 < first and _is_units(rows[last + 1]))
    if _is_units(rows[last]) and last - 1 in headers:
        return rows[last - 1], start
    return _with_upper_row(rows[last], rows[last - 1] if last - 1 in above else None), start


def _top_of_table(rows: Sequence[Row], filled: list[int], kinds: list[Kind]) -> int:
    """Skip a block of "key, value" lines that an empty row parts from the table."""
    for count, index in enumerate(filled[: len(filled) // 2]):
        if count and not any(rows[index - 1]) and len(kinds) > 1 and _is_header(rows[index], kinds):
            if all(kind_of(rows[above][0]) in ("text", "gap") for above in filled[:count]):
                return index if rows[index] not in rows[:index] else 0
            break
    return 0


def _filled(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _is_record(row: Row, kinds: list[Kind]) -> bool:
    pairs = [(kind_of(cell), kind) for cell, kind in zip(row, kinds, strict=True)]
    typed = [(found, kind) for found, kind in pairs if kind in ("number", "date")]
    fitting = sum(found == kind for found, kind in typed)
    return all(found in (kind, "gap") for found, kind in typed) and 2 * fitting > len(typed)


def _is_header(row: Row, kinds: list[Kind]) -> bool:
    """Words above the columns of numbers and dates. A year can be a name too."""
    typed = [cell for cell, kind in zip(row, kinds, strict=True) if kind in ("number", "date")]
    words = sum(kind_of(cell) == "text" for cell in typed)
    data = [cell for cell in typed if cell and is_data(cell)]
    named = all(re.fullmatch(r"(19|20)\d\d|0|\d+ ?[A-Za-z]+", cell) for cell in data)
    wide = 2 * _filled(row) >= sum(kind != "gap" for kind in kinds)
    lone_title = len(kinds) > 1 and _filled(row) == 1 and row[0] is not None
    return wide and not lone_title and (words > 2 * len(data) or (words > 0 and named))


def _is_numbered_header(row: Row) -> bool:
    """Names such as 0, 1, 2 (from pandas) or 2022, 2023, 2024."""
    cells = row if kind_of(row[0]) == "number" else row[1:]
    if not cells or not all(cell and cell.isdecimal() for cell in cells):
        return False
    numbers = [int(cell or 0) for cell in cells]
    in_order = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    if numbers[0] == 0:
        return in_order and (row[0] is None or len(numbers) > 2)
    return in_order and 1900 < numbers[0] < 2100 and len(numbers) > 1 and kind_of(row[0]) != "date"


def _is_units(row: Row) -> bool:
    units = [cell for cell in row if cell]
    return any(kind_of(cell) == "text" for cell in units) and all(
        re.fullmatch(_UNIT, cell) for cell in units
    )


def _with_upper_row(names: Row, upper: Row | None) -> Row:
    """Complete blank or repeated names from a header's upper row, whose cells can span."""
    if upper is None or (_filled(upper) == 1 and upper[0] and not names[0]):
        return names
    counts, spanning, merged = Counter(names), None, []
    for name, above in zip(names, upper, strict=True):
        spanning = above or spanning
        repeated = name and spanning and counts[name] > 1
        merged.append(f"{spanning} {name}" if repeated else name or above)
    return merged


def _body(cells: pl.DataFrame, names: Row | None) -> pl.DataFrame:
    """Drop what is not data. In a table of one column, an empty row is a gap and stays."""
    columns = cells.columns[1:]
    if len(columns) > 1 and all(cells[name].has_nulls() for name in columns):
        cells = cells.filter(pl.any_horizontal(pl.col(columns).is_not_null()))
    if names and names[-1] and len(columns) > 1 and (cells[columns[-1]] == names[-1]).any():
        same = (pl.col(old).eq_missing(new) for old, new in zip(columns, names, strict=True))
        cells = cells.filter(~pl.all_horizontal(same))  # Files joined end to end repeat it.
    if len(columns) == 1:
        present = cells[columns[0]].is_not_null()
        if not present.all():
            ends = present.arg_true()
            cells = cells[
                ends[0] if len(ends) and not names else 0 : ends[-1] + 1 if len(ends) else 0
            ]
    return cells.head(cells.height - _count_footnotes(cells))


def _count_footnotes(cells: pl.DataFrame) -> int:
    """Count the last rows that hold only words, which begin under a column of numbers or dates."""
    rows = [row[1:] for row in cells.tail(HEAD).rows()]
    if cells.width <= 2 or not rows:
        return 0
    typed = column_kind([row[0] for row in rows]) != "text"
    count = 0
    for row in reversed(rows):
        sentence = _filled(row) == 1 and len(re.findall(r"[ :]", row[0] or "")) > 1
        if kind_of(row[0]) != "text" or any(map(is_data, row)) or not (typed or sentence):
            break
        count += 1
    if 0 < count < len(rows):
        note(f"left out {counted(count, 'row')} of notes, from row {cells['row'][-count]}")
    return count if count < len(rows) else 0


def _refuse_extra_cells(body: pl.DataFrame, rows: pl.Series, names: Row, separator: str) -> None:
    """A number in a cell beyond the header is usually part of one that was split in two."""
    for column, name in zip(body.get_columns()[::-1], names[::-1], strict=True):
        if name is not None or separator != ",":
            return
        for index in column.is_not_null().arg_true().head(HEAD):
            if column[index].isdecimal():
                raise ValueError(
                    f"row {rows[index]} has more cells than the header has names, ending in "
                    f"{quoted(column[index])}; put numbers that hold commas in quotation marks, "
                    "or name every column"
                )


def _unique_names(names: Row) -> list[str]:
    unique: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = " ".join((name or "").removeprefix("# ").split()) if tidy(name or "") else ""
        name = name or f"column {number}"
        unique[f"{name} ({number})" if name in unique else name] = None
    return list(unique)
