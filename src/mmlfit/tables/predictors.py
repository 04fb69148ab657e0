"""A table's columns as the features of a regression."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from mmlfit.core.arrays import FloatArray
from mmlfit.core.text import counted, note, quoted
from mmlfit.tables.reading.columns import is_counter
from mmlfit.tables.reading.names import simple_name
from mmlfit.tables.reading.table import Table
from mmlfit.tables.spellings import respell, usual_spellings

MOST_CATEGORIES, MOST_CELLS = 200, 200_000_000
"""Features are dense, with one for each category, and this many cells take 1.6 GB."""

FEW_TEXTS = 4
"""Up to this many texts are categories, even if they differ in most rows of a small table."""

_ROW_NUMBERS = r"unnamed: 0|(.* )?id|index|row|rownames|no\.?|nr\.?|#|obs"


@dataclass(frozen=True)
class Predictor:
    """One column of the file, and how it becomes features.

    A category has a 0/1 feature for each of ``levels``. A number or date has its value, and if
    ``flagged`` a 0/1 feature for its gaps. What is unknown takes the training rows' ``means``.
    """

    name: str
    kind: str
    levels: tuple[str | None, ...] = ()
    known: tuple[str | None, ...] = ()
    flagged: bool = False
    means: tuple[float, ...] = ()

    @property
    def features(self) -> list[str]:
        if self.kind == "text":
            return [
                f"{self.name} (missing)" if level is None else f"{self.name}={level}"
                for level in self.levels
            ]
        own = self.name + " (days)" * (self.kind == "date")
        return [own] + [f"{self.name} (missing)"] * self.flagged

    def cells(self, table: Table) -> pl.Series:
        """The column as text or floats, with null for gaps."""
        name = table.find(self.name)
        if self.kind == "text":
            return table.text(name, marks_are_gaps=True)
        if self.kind == "number" or table.kind(name) == "gap":
            return pl.Series(table.numbers(name), nan_to_null=True)
        times = table.times(name)
        return times.cast(pl.Float64) / (86400e6 if times.dtype == pl.Datetime else 1)

    def encode(self, cells: pl.Series) -> FloatArray:
        """The features, with NaN in rows that are unknown."""
        if self.kind != "text":
            values = cells.to_numpy()
            return np.column_stack([values, np.isnan(values)] if self.flagged else [values])
        cells = respell(cells, self.known)
        features = np.column_stack([cells.eq_missing(level).to_numpy() for level in self.levels])
        known = cells.is_in(pl.Series(self.known, dtype=pl.String).implode(), nulls_equal=True)
        return np.where(known.to_numpy()[:, None], features, np.nan)


def choose_predictors(
    table: Table, names: list[str], categories: Collection[str]
) -> tuple[list[Predictor], dict[str, int], dict[str, str]]:
    """The usable columns; the number of gaps in each; and why the others were left out."""
    predictors, gaps, left_out = [], {}, {}
    for name in names:
        predictor = Predictor(name, "text" if name in categories else table.kind(name))
        cells = pl.Series([None]) if predictor.kind == "gap" else predictor.cells(table)
        if reason := _unusable(table, predictor, cells, len(names) > 1, name in categories):
            left_out[name] = reason
            continue
        if cells.null_count():
            gaps[name] = cells.null_count()
        if predictor.kind == "text":
            predictor = _with_levels(predictor, cells)
        else:
            predictor = replace(predictor, flagged=name in gaps)
        predictors.append(predictor)
    return predictors, gaps, left_out


def encode_table(table: Table, predictors: list[Predictor]) -> tuple[FloatArray, list[Predictor]]:
    """All the features, and the predictors with the means that fill their gaps."""
    width = sum(len(predictor.features) for predictor in predictors)
    if len(table) * width > MOST_CELLS:
        raise ValueError(
            f"{len(table):,} rows of {width:,} features are over the limit of {MOST_CELLS:,} "
            "cells; use fewer rows, or --ignore some columns"
        )
    X, filled, start = np.empty((len(table), width)), [], 0
    for predictor in predictors:
        cells = predictor.cells(table)
        features = predictor.encode(cells)
        unknown = np.flatnonzero(np.isnan(features[:, 0]))
        if not predictor.means:
            predictor = replace(predictor, means=tuple(np.nanmean(features, axis=0)))
        elif unknown.size:
            place = table.place(table.find(predictor.name), int(unknown[0]))
            what = "missing" if cells[int(unknown[0])] is None else "a new category"
            note(f"{place} is {what}; the average stands in, in {counted(unknown.size, 'row')}")
        features[unknown] = np.where(
            np.isnan(features[unknown]), predictor.means, features[unknown]
        )
        X[:, start : (start := start + features.shape[1])] = features
        filled.append(predictor)
    return X, filled


def _unusable(
    table: Table, predictor: Predictor, cells: pl.Series, others: bool, asked: bool
) -> str:
    if cells.null_count() == len(cells):
        return "is empty"
    if cells.n_unique() == 1:
        return "is constant"
    if predictor.kind == "text":
        repeated = cells.drop_nulls().is_duplicated()
        rare = repeated.sum() < (2 if asked else len(repeated) / 2) and cells.n_unique() > FEW_TEXTS
        return "has a different text in most rows" if rare else ""
    name = simple_name(predictor.name)
    if re.fullmatch(_ROW_NUMBERS, name):
        numbering = cells.n_unique() == len(cells) and (cells % 1 == 0).all()
    else:
        numbering = name == "column 1" and is_counter(table, predictor.name)
    return "numbers the rows" if others and numbering else ""


def _with_levels(predictor: Predictor, cells: pl.Series) -> Predictor:
    """Rare levels beyond the limit share the baseline. Of two levels, one says it all."""
    known = usual_spellings(cells)
    levels = sorted(known[:MOST_CATEGORIES], key=lambda level: (level is None, level))
    if len(known) > MOST_CATEGORIES:
        note(f"{quoted(predictor.name)}: all but the {MOST_CATEGORIES} commonest texts are pooled")
    return replace(predictor, levels=tuple(levels[len(levels) == 2 :]), known=tuple(known))
