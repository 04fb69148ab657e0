"""Find the row of names, by how it differs from the records below it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from mmlfit.core.text import note
from mmlfit.tables.reading.cells import (
    COMMENT,
    DATA_KINDS,
    Kind,
    column_kind,
    is_data,
    kind_of,
    tidy,
)
from mmlfit.tables.reading.grid import FEW_ROWS, LAST_ROWS, Row
from mmlfit.tables.reading.names import YEAR, times_in_names

_UNIT = (
    r"[(\[].*[)\]]|[-=:_ ]+|[%$€£°].?|(?i:units?|[ymd]{2,4}([-/.][ymd]{2,4})+)"
    r"|kg|[mck]m|[kM]Wh?|ppm|USD|EUR|GBP|m/s|hPa|m3(/s)?"
)


def find_header(rows: Sequence[Row]) -> tuple[Row | None, int]:
    """Return the columns' names, if any, and the index of the first row of data."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        return None, len(rows)
    lower = [rows[index] for index in filled[len(filled) // 2 :][-LAST_ROWS:]]
    kinds = [column_kind(list(column)) for column in zip(*lower, strict=True)]
    if set(kinds).isdisjoint(DATA_KINDS):
        first = max(filled, key=lambda index: count_filled(rows[index]))
        return (
            (None, first) if _recurs(rows[first], rows[first + 1 :]) else (rows[first], first + 1)
        )

    top = _top_of_table(rows, filled, kinds)
    first = next((i for i in filled if i >= top and _is_record(rows[i], kinds)), filled[-1])
    above = [index for index in filled if index < first]
    headers = [index for index in above if _is_header(rows[index], kinds)]
    for index in (*above, first):
        if index > max(headers, default=-1) and _is_counted_header(rows, index, kinds, headers):
            units = any(any(row) and _is_units(row) for row in rows[index + 1 : index + 2])
            return rows[index], index + 1 + units
    if not headers or not any(rows[headers[-1] + 1]):
        width = max(count_filled(row) for row in lower if any(map(is_data, row)))
        if found := names_in_comments(rows[max(headers, default=-1) + 1 : first], width):
            return found, first
    if not headers:
        return None, next((index for index in above if _is_full(rows[index])), first)
    return _names_in_headers(rows, kinds, headers, first)


def _names_in_headers(
    rows: Sequence[Row], kinds: list[Kind], headers: list[int], first_record: int
) -> tuple[Row, int]:
    """Of the rows that could be a header, the last is, unless it holds units or a bad record."""
    last = headers[-1]
    if last - 1 in headers:
        if _is_bad_record(rows, last, kinds):
            return rows[last - 1], last
        if _is_units(rows[last]):
            return rows[last - 1], last + 1
        note(f"the columns' names are taken from row {last + 1}; --header chooses another")
    upper = rows[last - 1] if last and any(rows[last - 1]) else None
    names = _with_upper_row(rows[last], upper)
    below = rows[last + 1] if last + 1 < first_record and len(kinds) > 1 else None
    # Under a header of several rows, pandas gives the first column's name a row of its own.
    if below and upper and kinds[0] != "text" and _is_lone_name(below):
        return (below[0], *names[1:]), last + 2
    return names, last + 1 + bool(below and _is_units(below))


def names_in_comments(rows: Sequence[Row], width: int) -> Row | None:
    """The words of the last comment, units aside, if it has one for each column."""
    for row in reversed(rows):
        mark = re.match("[#%]+", row[0] or "") if count_filled(row) == 1 else None
        if mark is None or not re.search(r"\w", line := mark.string[mark.end() :]):
            continue
        splits = [re.split(f" *{between} *", line.strip()) for between in ("[,;]", "  ", " ")]
        fitting = [names for names in (*splits, mark.string.split()) if len(names) == width]
        if not (fitting and _is_units(fitting[0])):
            return [*fitting[0], *[None] * (len(row) - width)] if fitting else None
    return None


def _recurs(first: Row, rest: Sequence[Row]) -> bool:
    """Where all is text, a first row is data if its cells come again in the columns below."""
    columns = [Counter(filter(None, column)) for column in zip(*rest, strict=True)]
    again = [
        cell in counts
        for cell, counts in zip(first, columns, strict=False)
        if cell in counts or len(counts) < counts.total()
    ]
    return any(again) and 2 * sum(again) >= len(again)


def _is_full(row: Row) -> bool:
    """Above a table with no header, whether a row is more than a title."""
    return any(map(is_data, row)) or (count_filled(row) > 1 and has_gap_mark(row))


def _is_lone_name(row: Row) -> bool:
    return count_filled(row) == 1 and kind_of(row[0]) == "text" and not _is_units(row)


def _top_of_table(rows: Sequence[Row], filled: list[int], kinds: list[Kind]) -> int:
    """Skip a block of "key, value" lines that an empty row parts from the table."""
    for count, index in enumerate(filled[: len(filled) // 2]):
        if count and not any(rows[index - 1]) and len(kinds) > 1 and _is_header(rows[index], kinds):
            if all(kind_of(rows[above][0]) in ("text", "gap") for above in filled[:count]):
                return index if rows[index] not in rows[:index] else 0
            break
    return 0


def count_filled(row: Row) -> int:
    return sum(cell is not None for cell in row)


def count_words(row: Row) -> int:
    return len((row[0] or "").split())


def has_gap_mark(row: Row) -> bool:
    """Whether a cell says that its value is missing, as only a record's would."""
    return "gap" in map(kind_of, filter(None, row))


def _is_record(row: Row, kinds: list[Kind]) -> bool:
    pairs = zip(row, kinds, strict=True)
    typed = [(kind_of(cell), kind) for cell, kind in pairs if kind in DATA_KINDS]
    fitting = sum(found == kind for found, kind in typed)
    return all(found in (kind, "gap") for found, kind in typed) and 2 * fitting > len(typed)


def _cells_over(row: Row, kinds: list[Kind], wanted: Sequence[Kind]) -> Row:
    return [cell for cell, kind in zip(row, kinds, strict=True) if kind in wanted]


def _is_header(row: Row, kinds: list[Kind]) -> bool:
    """Words above the columns of numbers and dates. A year can be a name too."""
    typed = _cells_over(row, kinds, DATA_KINDS)
    words = sum(kind_of(cell) == "text" for cell in typed)
    data = [cell for cell in typed if cell and is_data(cell)]
    named = all(re.fullmatch(r"(19|20)\d\d|0|\d+ ?[A-Za-z]+", cell) for cell in data)
    wide = 2 * count_filled(row) >= sum(kind != "gap" for kind in kinds)
    lone_title = len(kinds) > 1 and count_filled(row) == 1 and row[0] is not None
    remark = re.match(COMMENT, row[0] or "") and count_filled(row) < len(typed)
    return wide and not (lone_title or remark) and (words > 2 * len(data) or (words > 0 and named))


def _is_counted_header(
    rows: Sequence[Row], index: int, kinds: list[Kind], headers: list[int]
) -> bool:
    """Names such as 0, 1, 2 (from pandas), or times that run across the columns of numbers."""
    row = rows[index]
    counts = [str(number) for number in range(len(row))]
    if list(row) == [None, *counts[:-1]] or (len(row) > 2 and list(row) == counts):
        return not headers
    data = [cell for cell in row if cell and is_data(cell)]
    what, times = times_in_names(filter(None, _cells_over(row, kinds, ("number", "gap"))))
    if what not in ("date", "year") or len(times) < max(len(data), 2):
        return False
    if what == "date":
        return True
    # Years could be a row of values, so they must be in order, and unlike the values below.
    steps = {int(b[:4]) - int(a[:4]) for a, b in pairwise(times.values())}
    below = [cell for later in rows[index + 1 :][:FEW_ROWS] for cell in later[1:] if is_data(cell)]
    unlike = not all(re.fullmatch(YEAR, cell or "") for cell in below)
    plain = steps in ({1}, {-1}) or (len(times) > 2 and unlike and min(steps) * max(steps) >= 0)
    return plain and (not headers or (unlike and len(times) > 2))


def _is_bad_record(rows: Sequence[Row], index: int, kinds: list[Kind]) -> bool:
    """Whether words below words are a first record with a bad cell, and so not the header."""
    if len(kinds) == 1:
        return count_words(rows[index - 1]) <= count_words(rows[index])
    for column, (cell, kind) in enumerate(zip(rows[index], kinds, strict=True)):
        below = (_shape(row[column]) for row in rows[index + 1 :])
        if kind == "text" and cell and _shape(cell) in below:
            return rows[index] not in rows[index + 1 :]
        if kind == "number" and re.search(r"[0-9][.,][0-9]+$", cell or ""):
            return True
    return False


def _shape(cell: str | None) -> str:
    return re.sub("[0-9]+", "0", cell or "")


def _is_units(row: Row) -> bool:
    return all(re.fullmatch(_UNIT, cell) for cell in row if cell)


def _with_upper_row(names: Row, upper: Row | None) -> Row:
    """Complete blank or repeated names from a header's upper row, whose cells can span."""
    if upper is None or (count_filled(upper) == 1 and upper[0] and not names[0]):
        return names
    counts, spanning, merged = Counter(names), None, []
    for name, above in zip(names, upper, strict=True):
        spanning = above or spanning
        repeated = name and spanning and counts[name] > 1
        merged.append(f"{spanning} {name}" if repeated else name or above)
    return merged


def column_names(names: Row) -> list[str]:
    unique: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = re.sub(r"^(# |#(?=[a-z]{2}))", "", name or "") if number == 1 else name or ""
        name = " ".join(name.split()) if tidy(name) else f"column {number}"
        name += " " * (name[0] + name[-1] == "^$")  # Polars would take it for a pattern.
        unique[f"{name} ({number})" if name in unique else name] = None
    return list(unique)
