"""Find the row of names, by how it differs from the records below it."""

import re
from collections import Counter
from collections.abc import Sequence

from mmlfit.core.text import note
from mmlfit.tables.reading.cells import Kind, column_kind, is_data, kind_of, tidy
from mmlfit.tables.reading.grid import LAST_ROWS, Row

_UNIT = (
    r"[(\[].*[)\]]|[-=:_ ]+|[%$€£°].?|(?i:units?|[ymd]{2,4}([-/.][ymd]{2,4})+)"
    r"|kg|[mck]m|[kM]Wh?|ppm|USD|EUR|GBP|m/s|hPa|m3(/s)?"
)
_YEARS = range(1901, 2100)  # Those that would name a column.


def find_header(rows: Sequence[Row]) -> tuple[Row | None, int]:
    """Return the columns' names, if any, and the index of the first row of data."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        return None, len(rows)
    lower = [rows[index] for index in filled[len(filled) // 2 :][-LAST_ROWS:]]
    kinds = [column_kind(list(column)) for column in zip(*lower, strict=True)]
    if not {"number", "date"} & set(kinds):
        first = max(filled, key=lambda index: count_filled(rows[index]))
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
    if last - 1 in headers and _is_bad_record(rows, last, kinds):
        return rows[last - 1], last
    if last - 1 in headers and _is_units(rows[last]):
        return rows[last - 1], last + 1
    if last - 1 in headers:
        note(f"the columns' names are taken from row {last + 1}; --header chooses another")
    units = last + 1 < first and len(kinds) > 1 and _is_units(rows[last + 1])
    upper = rows[last - 1] if last - 1 in above else None
    return _with_upper_row(rows[last], upper), last + 1 + units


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
    wide = 2 * count_filled(row) >= sum(kind != "gap" for kind in kinds)
    lone_title = len(kinds) > 1 and count_filled(row) == 1 and row[0] is not None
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
    return in_order and numbers[0] in _YEARS and len(numbers) > 1 and kind_of(row[0]) != "date"


def _is_bad_record(rows: Sequence[Row], index: int, kinds: list[Kind]) -> bool:
    """Whether words below words are a first record with a bad cell, and so not the header."""
    if len(kinds) == 1:
        return count_words(rows[index - 1]) <= count_words(rows[index])
    for column, (cell, kind) in enumerate(zip(rows[index], kinds, strict=True)):
        if kind == "text" and cell and any(row[column] == cell for row in rows[index + 1 :]):
            return rows[index] not in rows[index + 1 :]
    return False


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
        name = " ".join((name or "").removeprefix("# ").split()) if tidy(name or "") else ""
        name = name or f"column {number}"
        unique[f"{name} ({number})" if name in unique else name] = None
    return list(unique)
