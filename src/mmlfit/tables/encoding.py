"""A table as a regression sees it: a target, and the predictors that the other columns give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from mmlfit.core.arrays import FloatArray
from mmlfit.core.text import counted, listed, note, quoted
from mmlfit.tables.predictors import (
    FEW_TEXTS,
    ROWS_PER_CODE,
    ChosenPredictors,
    choose_predictors,
    holds_labels,
)
from mmlfit.tables.reading.table import Table
from mmlfit.tables.spellings import respell, usual_spellings

MOST_CLASSES = 50  # A model's weights grow with the classes, and its time with their cube.
_MOST_CODES = 10  # More whole numbers than this are not taken for class codes.
_MOST_REASONS = 10  # A message stays short enough to read.


@dataclass(frozen=True)
class TrainingRows:
    """The rows that have a target, with their ``numbers`` in the file.

    ``X`` has the predictors' values. ``classes`` is empty for a target of numbers. Where they are
    a few whole numbers, the target ``may_be_counts`` instead.
    """

    target: str
    classes: list[str]
    chosen: ChosenPredictors
    X: FloatArray
    y: FloatArray
    numbers: pl.Series
    may_be_counts: bool

    @property
    def amounts(self) -> FloatArray:
        """The target as numbers, where it holds them or may be counts."""
        return self.y + float(self.classes[0]) if self.classes else self.y


def encode_training(
    table: Table, target: str, task: str | None, ignore: Sequence[str], categories: Sequence[str]
) -> TrainingRows:
    target = table.find(target)
    y, classes = _read_target(table, target, task)
    may_be_counts = task is None and len(classes) > 2 and _holds_numbers(table, target)
    if (gaps := np.isnan(y)).any():
        note(f"{counted(int(gaps.sum()), 'row')} with no {quoted(target)} left out of the fit")
        table, y = table.filter(pl.Series(~gaps)), y[~gaps]
    if len(y) < 2:
        raise ValueError(f"at least 2 rows need a value of {quoted(target)}")
    unused, coded = {target, *map(table.find, ignore)}, set(map(table.find, categories))
    names = [name for name in table.names if name not in unused]
    coded |= {name for name in names if holds_labels(table, name)}
    chosen, X = choose_predictors(table, names, coded)
    missing, left_out = chosen.missing, chosen.left_out
    reasons = [f"{quoted(name)} {reason}" for name, reason in left_out.items()]
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"and {len(reasons) - _MOST_REASONS:,} more"]
    if not chosen.predictors:
        raise ValueError("; ".join([f"no column is left to predict {quoted(target)}", *reasons]))
    if reasons:
        note(f"left out: {'; '.join(reasons)}")
    if missing:
        cells = counted(sum(missing.values()), "missing cell")
        note(f"{cells} in {listed([*missing])}: the rows are kept, and a gap has its own effect")
    return TrainingRows(target, classes, chosen, X, y, table.rows, may_be_counts)


def _holds_numbers(table: Table, name: str) -> bool:
    return table.kind(name) == "number" and not holds_labels(table, name)


def _read_target(table: Table, name: str, task: str | None) -> tuple[FloatArray, list[str]]:
    """The target, with NaN for gaps. If it holds classes: their codes, and their names."""
    if table.kind(name) == "gap":
        raise ValueError(f"the target {quoted(name)} is empty")
    if not _holds_numbers(table, name) and task != "numbers":
        labels = table.text(name, marks_are_gaps=True)
        classes = sorted(label for label in usual_spellings(labels) if label is not None)
        labels = respell(labels, classes)
        values = labels.cast(pl.Enum(classes)).to_physical().cast(pl.Float64).to_numpy()
    else:
        values = table.numbers(name)
        seen = np.unique(values[~np.isnan(values)])
        if task == "numbers" or (task is None and not _are_codes(seen, values.size)):
            return values, []
        classes = [f"{value:.12g}" for value in seen]
        values = np.where(np.isnan(values), np.nan, np.searchsorted(seen, values))
    if task is None and len(classes) > max(values.size / 2, FEW_TEXTS):
        raise ValueError(
            f"the target {quoted(name)} holds no numbers, and is different in most rows: "
            f"{listed(classes, 3)}"
        )
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise ValueError(
            f"the target {quoted(name)} has {counted(len(classes), 'distinct value')}, "
            f"but needs numbers or 2 to {MOST_CLASSES} classes: {listed(classes, 5)}"
        )
    return values, classes


def _are_codes(seen: FloatArray, rows: int) -> bool:
    """Two values, or a few whole numbers from 0 or 1 up, each of them in several rows."""
    from_start = seen[0] in (0, 1) and (np.diff(seen) == 1).all()
    few = seen.size == 2 or (from_start and 2 < seen.size <= _MOST_CODES)
    return bool(few and rows >= ROWS_PER_CODE * seen.size)
