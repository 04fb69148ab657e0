"""A table's columns as the predictors of a regression.

A predictor gives each row one *value*: a number, a date's days since 1970, or the code of a
category. NaN is a gap in a number, or a category that is new. Linear models and networks see the
*features* made from these.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from mmlfit.core.arrays import FloatArray
from mmlfit.core.text import counted, note, quoted
from mmlfit.tables.python_data import as_labels
from mmlfit.tables.reading.cells import kind_of
from mmlfit.tables.reading.columns import is_counter
from mmlfit.tables.reading.names import ROW_NUMBER_NAMES, simple_name
from mmlfit.tables.reading.table import Table
from mmlfit.tables.spellings import respell, usual_spellings
from mmlfit.times.clocks import DAY

MOST_CELLS = 200_000_000
"""Features are dense, with one for each category, and this many cells take 1.6 GB."""

# A column's categories get so many cells, within these bounds on their number. A fit's time grows
# with the cube of that.
_CATEGORY_CELLS, _CATEGORIES = 20_000_000, (200, 1000)

FEW_TEXTS = 4
"""Up to this many texts are categories, even if they differ in most rows of a small table."""

ROWS_PER_CODE = 4
"""Whole numbers can be codes only with this many rows for each."""

# Such as <9, 13-15 or 3+. Among more texts than this they mark measurements beyond a limit instead.
_BAND, _MOST_BANDS = r"^\s*[<>≤≥]|[0-9]\s*(\+|(-|\u2013|to)\s*\p{Sc}?[0-9])", 30

# The parts of a date that come round: how each is written, and the days that two rounds take.
_CYCLES = {"hour": ("%H", 2), "weekday": ("%a", 14), "month": ("%b", 700)}

_PLAIN = re.compile(r"[!-&(-~]+( [!-~]+)*")  # words in ASCII, with single spaces


@dataclass(frozen=True)
class Predictor:
    """One column of the table, or one ``cycle`` of a column of dates.

    ``known`` are the categories, commonest first. The first ``levels`` have effects of their
    own, and the rest share one. A number is ``flagged`` if it had gaps, and was
    written in ``unit``. Features that are unknown take the training rows' ``means``.
    """

    column: str
    kind: str
    cycle: str | None = None
    known: tuple[str | None, ...] = ()
    levels: int = 0
    flagged: bool = False
    unit: str | None = None
    means: tuple[float, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.column} ({self.cycle})" if self.cycle else self.column

    @property
    def codes(self) -> list[int]:
        """Those that have features, in the order of their texts. Of two, one says it all."""
        codes = sorted(range(self.levels), key=lambda at: (self.known[at] is None, self.known[at]))
        return codes[self.levels == 2 :]

    @property
    def features(self) -> list[str]:
        if self.kind == "text":
            return [
                f"{self.name} (missing)" if level is None else f"{self.name}={level}"
                for level in map(self.known.__getitem__, self.codes)
            ]
        own = self.name + " (days)" * (self.kind == "date")
        return [own] + [f"{self.name} (missing)"] * self.flagged

    def cells(self, table: Table) -> pl.Series:
        """The column as text or floats, with null for gaps."""
        name = table.find(self.column)
        if self.kind == "text" and not self.cycle:
            written = table.cells[name]
            if written.dtype.is_float():
                return as_labels(written.fill_nan(None))
            # Tidying is slow, and labels that are all known or plain need none.
            if written.dtype == pl.String and all(
                label is None or (_PLAIN.fullmatch(label) and kind_of(label) != "gap")
                for label in set(written.unique().to_list()) - set(self.known)
            ):
                return written
            return table.text(name, marks_are_gaps=True)
        if self.kind == "number" or table.kind(name) == "gap":
            numbers = pl.Series(table.numbers(name), nan_to_null=True)
            return numbers.cast(pl.String) if self.cycle else numbers
        times = table.times(name)
        if times.dtype != pl.Datetime:
            if self.cycle:
                raise ValueError(f"{table.place(name, 0)} is not a date")
            return times.cast(pl.Float64)
        return times.dt.strftime(_CYCLES[self.cycle][0]) if self.cycle else times.cast(float) / DAY

    def values(self, cells: pl.Series) -> FloatArray:
        if self.kind != "text":
            return cells.to_numpy()
        labels = [label for label in self.known if label is not None]
        codes = np.array(
            [at for at, label in enumerate(self.known) if label is not None] + [np.nan]
        )
        found = cells.cast(pl.Enum(labels), strict=False)
        if found.null_count() > cells.null_count():
            found = respell(cells, self.known).cast(found.dtype, strict=False)
        places = found.to_physical().to_numpy()
        if found.has_nulls():
            places = np.nan_to_num(places, nan=-1).astype(np.int64)
        values = codes[places]
        if None in self.known and cells.has_nulls():
            values[cells.is_null().to_numpy()] = self.known.index(None)
        return values

    def expand(self, values: FloatArray) -> FloatArray:
        """The features, as (rows, features)."""
        gaps = np.isnan(values)[:, None]
        if self.kind == "text":
            return np.where(gaps, self.means, values[:, None] == self.codes)
        filled = np.where(gaps, self.means[0], values[:, None])
        return np.hstack([filled, gaps]) if self.flagged else filled


@dataclass(frozen=True)
class ChosenPredictors:
    """With the number of gaps in each column, and why each other column was left out."""

    predictors: list[Predictor]
    missing: dict[str, int]
    left_out: dict[str, str]

    def read(self, table: Table) -> FloatArray:
        """The values of new rows, as (rows, predictors)."""
        X = np.empty((len(table), len(self.predictors)))
        for values, predictor in zip(X.T, self.predictors, strict=True):
            name, cells = table.find(predictor.column), predictor.cells(table)
            if predictor.kind == "number":
                _check_unit(table, name, predictor.unit, cells)
            values[:] = predictor.values(cells)
            unknown = np.flatnonzero(np.isnan(values))
            if unknown.size and not predictor.flagged and not predictor.cycle:
                what = "missing" if cells[int(unknown[0])] is None else "a new category"
                place, rows = table.place(name, int(unknown[0])), counted(unknown.size, "row")
                note(f"{place} is {what}; the average stands in, in {rows}")
        return X

    def expand(self, X: FloatArray) -> FloatArray:
        """The features of rows of values."""
        width = sum(len(predictor.means) for predictor in self.predictors)
        if len(X) * width > MOST_CELLS:
            raise ValueError(
                f"{len(X):,} rows of {width:,} features are over the limit of {MOST_CELLS:,} "
                "cells; use fewer rows or columns"
            )
        features, start = np.empty((len(X), width)), 0
        for values, predictor in zip(X.T, self.predictors, strict=True):
            features[:, start : (start := start + len(predictor.means))] = predictor.expand(values)
        return features


def holds_labels(table: Table, name: str, typed: bool = False) -> bool:
    """Whether a column of text, though most of it reads as numbers, holds categories.

    A file has no types, so a word among its numbers is a mistake, unless it is a band: a survey's
    0, 1, 2 and 3+. A ``typed`` frame keeps text on purpose, so there any word shows labels, and
    so do digits that repeat.
    """
    cells = table.cells[name]
    if cells.dtype != pl.String or table.kind(name) != "number":
        return False
    if len(words := cells.gather(table.numbers_and_faults(name)[1])):
        return typed or (words.str.contains(_BAND).all() and cells.n_unique() <= _MOST_BANDS)
    codes = typed and cells.n_unique() * ROWS_PER_CODE <= len(cells)
    return codes and cells.str.contains("^[0-9]+$").all()


def choose_predictors(
    table: Table, names: Sequence[str], categories: Collection[str]
) -> tuple[ChosenPredictors, FloatArray]:
    """The usable columns, and their values. Those in ``categories`` are read as text."""
    chosen, columns = ChosenPredictors([], {}, {}), []
    for name in names:
        own = Predictor(name, "text" if name in categories else table.kind(name))
        cells = pl.Series([None]) if own.kind == "gap" else own.cells(table)
        if reason := _unusable(table, own, cells, len(names) > 1, name in categories):
            chosen.left_out[name] = reason
            continue
        if cells.null_count():
            chosen.missing[name] = cells.null_count()
        if own.kind == "number":
            own = replace(own, unit=table.unit(name))
        for predictor, part in [(own, cells), *_cycles(table, own, cells)]:
            predictor, values = _learn(predictor, part)
            chosen.predictors.append(predictor)
            columns.append(values)
    return chosen, np.array(columns).reshape(len(columns), len(table)).T


def _learn(predictor: Predictor, cells: pl.Series) -> tuple[Predictor, FloatArray]:
    if predictor.kind != "text":
        values, flagged = predictor.values(cells), cells.has_nulls()
        means = (float(np.nanmean(values)), cells.null_count() / len(cells))[: 1 + flagged]
        return replace(predictor, flagged=flagged, means=means), values
    known, most = usual_spellings(cells), int(np.clip(_CATEGORY_CELLS // len(cells), *_CATEGORIES))
    predictor = replace(predictor, known=tuple(known), levels=min(len(known), most))
    if len(predictor.known) > predictor.levels:
        note(f"{quoted(predictor.name)}: all but the {predictor.levels} commonest texts are pooled")
    values = predictor.values(cells)
    shares = np.bincount(values.astype(np.int64))[predictor.codes] / len(values)
    return replace(predictor, means=tuple(shares.tolist())), values


def _cycles(table: Table, dates: Predictor, days: pl.Series) -> list[tuple[Predictor, pl.Series]]:
    """Each part of a date that varies, and has come round twice."""
    if dates.kind != "date" or table.times(dates.column).dtype != pl.Datetime:
        return []
    span = np.ptp(days.drop_nulls().to_numpy())
    cycles = [Predictor(dates.column, "text", name) for name in _CYCLES if span >= _CYCLES[name][1]]
    parts = [(cycle, cycle.cells(table)) for cycle in cycles]
    return [(cycle, cells) for cycle, cells in parts if cells.drop_nulls().n_unique() > 1]


def _check_unit(table: Table, name: str, trained: str | None, cells: pl.Series) -> None:
    """Bare numbers are taken to be in the other side's unit, unless that could be a percentage."""
    unit = table.unit(name)
    bare_sum = trained is None and not re.search(r"[\w%‰°]", unit or "")
    if unit == trained or bare_sum or (unit is None and trained not in ("%", "‰")):
        return
    if (written := cells.is_not_null().arg_true()).len():
        was = f"in {quoted(trained)}" if trained else "as plain numbers"
        raise ValueError(
            f"{table.place(name, written[0])} is not written as the training rows were: {was}"
        )


def _unusable(
    table: Table, predictor: Predictor, cells: pl.Series, others: bool, asked: bool
) -> str:
    if cells.null_count() == len(cells):
        return "is empty"
    distinct = cells.n_unique()
    if distinct == 1:
        return "is constant"
    if predictor.kind == "text":
        if distinct <= max(FEW_TEXTS, (len(cells) - cells.null_count()) / 2):
            return "is constant" if len(usual_spellings(cells)) == 1 else ""
        repeated = cells.drop_nulls().is_duplicated()
        rare = repeated.sum() < (2 if asked else len(repeated) / 2)
        return "has a different text in most rows" if rare else ""
    name = simple_name(predictor.name)
    if re.fullmatch(f"{ROW_NUMBER_NAMES}|.* id", name):
        numbering = distinct == len(cells) and (cells % 1 == 0).all()
    else:
        numbering = name == "column 1" and is_counter(table, predictor.name)
    return "numbers the rows" if others and numbering else ""
