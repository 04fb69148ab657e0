"""The columns that say which series a row belongs to."""

from collections.abc import Callable, Collection
from itertools import combinations

import numpy as np
import polars as pl

from mmlfit.core.text import quoted
from mmlfit.tables.reading.grid import FEW_ROWS
from mmlfit.tables.reading.names import TIME_NAMES, is_named
from mmlfit.tables.reading.table import Table, as_text, spelled_alike
from mmlfit.tables.reading.time_column import looks_like_time

_LONG_TABLE = 100_000  # Beyond so many rows, ids are judged by the rows of a few times alone.
_DISTINCT_TIMES = 0.9  # A few repeated times are a fault in one series, not a sign of many.
_DISTINCT_PAIRS = 0.99  # Nor do a few repeats within its series rule out an id.
_MOST_IDS, _MOST_TRIED = 3, 8  # Unasked, so many columns are combined, from among the first few.
_BETWEEN = "\x1f"  # No label holds this.


def id_columns(
    table: Table, times: pl.Series, taken: Collection[str | None], spare: int
) -> list[str]:
    """The fewest columns that tell apart rows with the same time, and leave ``spare`` others."""
    free = [name for name in table.names if name not in taken]
    if usual := [name for name in free if is_named(name, "unique id")]:
        return usual[:1]
    if len(free) <= spare:
        return []
    judged = times.is_not_null()
    if len(times) > _LONG_TABLE:
        start = times.head(_LONG_TABLE).unique().sort(nulls_last=True).head(FEW_ROWS)
        judged = times.is_between(start.min(), start.max())
    cells, times = table.cells[free].filter(judged), times.filter(judged)
    if times.n_unique() >= _DISTINCT_TIMES * len(times):
        return []
    most = min(2 * times.unique_counts().to_numpy().max(), len(times) / 2)

    def tell_apart(names: list[str]) -> bool:
        labels = _labels(cells, names)
        if len(free) - len(names) < spare or labels.n_unique() > most:
            return False
        return pl.DataFrame({"id": labels, "t": times}).n_unique() >= _DISTINCT_PAIRS * len(times)

    few = [name for name in free if 1 < cells[name].n_unique() <= most]
    found = fewest_columns(table, few, tell_apart)
    if timely := [name for name in found if _is_timely(table, name)]:
        raise ValueError(
            f"the column {quoted(timely[0])} looks like a part of the time, but cannot be joined "
            f"to {quoted(times.name)}; use --id if it names series, or --time none"
        )
    return found


def _is_timely(table: Table, name: str) -> bool:
    """Digits alone, as in the ages 5-9, are too weak a sign of time in a second column."""
    if table.kind(name) == "text" and looks_like_time(table, name):
        return as_text(table.cells[name].head(FEW_ROWS)).str.contains("[A-Za-z:]").all()
    return is_named(name, TIME_NAMES)


def fewest_columns(
    table: Table, names: list[str], suffice: Callable[[list[str]], bool]
) -> list[str]:
    """The first of the smallest sets that suffice, if any does. Labels go before numbers."""
    labels = [name for name in names if table.kind(name) != "number"]
    for pool in (labels, names):
        for size in range(1, _MOST_IDS + 1):
            for chosen in combinations(pool if size == 1 else pool[:_MOST_TRIED], size):
                if suffice(list(chosen)):
                    return list(chosen)
    return []


def read_ids(table: Table, names: list[str]) -> tuple[list[str], pl.DataFrame, pl.Series]:
    """The series' names and their cells of ``names``, as they appear; and each row's series."""
    if all(table.cells[name].has_nulls() for name in names):
        blank = pl.select(pl.all_horizontal(table.cells[name].is_null() for name in names))
        if len(nameless := blank.to_series().arg_true()):
            raise ValueError(f"{table.place(names[0], nameless[0])} names no series")
    # A series' rows are usually together.
    lengths, runs = _labels(table.cells, names).rle().struct.unnest()
    runs = spelled_alike(runs)
    firsts = runs.arg_unique()
    labels = runs.gather(firsts)
    codes = runs.cast(pl.Enum(labels)).to_physical().cast(pl.UInt32)
    keys = table.cells[names][(lengths.cum_sum() - lengths).gather(firsts)]
    keys = pl.DataFrame([spelled_alike(key) if key.dtype == pl.String else key for key in keys])
    ids = labels.str.strip_chars(_BETWEEN).str.replace_all(_BETWEEN, " / ").to_list()
    return ids, keys, pl.Series(np.repeat(codes.to_numpy(), lengths.to_numpy()))


def _labels(cells: pl.DataFrame, names: list[str]) -> pl.Series:
    if len(names) == 1:
        return cells[names[0]]
    texts = (as_text(cells[name]).fill_null("") for name in names)
    return pl.select(pl.concat_str(texts, separator=_BETWEEN)).to_series()
