"""Every family fitted to one column of a table, and what that says of the other columns."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from mmlfit.core.arrays import FloatArray
from mmlfit.core.text import note, quoted
from mmlfit.regression.additive.family import fit_additive
from mmlfit.regression.effects import Effect, Interaction, Reader
from mmlfit.regression.families import FAMILIES, compete
from mmlfit.regression.likelihoods import NormalNoise, Softmax
from mmlfit.regression.linear.family import fit_linear
from mmlfit.regression.linear.model import LinearModel
from mmlfit.regression.model import interval, predict
from mmlfit.regression.outliers import fit_held
from mmlfit.regression.rows import Rows, gather_rows
from mmlfit.regression.targets import ClassTarget, NumberTarget
from mmlfit.regression.unknowns import Unknowns
from mmlfit.regression.wording import summary
from mmlfit.tables.encoding import TrainingRows
from mmlfit.tables.predictors import ChosenPredictors

_FEW_CODES = 4  # So few that happen to be in order, such as species by size, are still classes.
_SAMPLE_ROWS = 1000  # Effects are measured, and the fit is drawn, on so many of the rows.


class TableFit:
    """``rows`` hold the predictors' values, and numbers or the codes of ``classes``.

    ``model`` is a key of `FAMILIES`. What describes the fit is worked out when it is first read.
    """

    def __init__(
        self, chosen: ChosenPredictors, rows: Rows, target: str, classes: Sequence[str], model: str
    ) -> None:
        if model not in FAMILIES:
            raise ValueError(f"model must be one of {list(FAMILIES)}, not {model!r}")
        self.chosen, self.target, self.classes = chosen, target, list(classes)
        self.n = max(round(rows.weight.sum()), rows.y.size)  # Uneven weights sum to fewer.
        coded = ClassTarget(rows.y, rows.weight) if classes else NumberTarget.of(rows)
        levels = [predictor.levels for predictor in chosen.predictors]
        survey = fit_additive(rows.X, levels, coded, bends=model != "linear")
        self.ensemble = compete(survey, chosen, rows.X, model)
        self.best, wild = self.ensemble.candidates[0], survey.target.wild
        self.wild = rows.originals(wild)
        """Which of the training rows, as they were given, were set aside."""
        kept = np.flatnonzero(~wild)
        some = np.random.default_rng(0).permutation(kept)[:_SAMPLE_ROWS]
        self.sample = Rows(rows.X[some], rows.y[some], rows.weight[some])
        self._unknowns = Unknowns(self.ensemble.best, chosen.predictors, self.sample)
        scales = survey.candidate.model.scales
        self.reader = Reader(
            self.ensemble,
            chosen.predictors,
            scales,
            self.classes,
            self.sample,
            survey.savings,
            survey.likelihood.n,
        )

    @property
    def columns(self) -> pl.DataFrame:
        """Each column's inclusion, its effect and whether it matters, strongest first."""
        return self.reader.columns

    @property
    def selected(self) -> list[str]:
        return self.columns.filter("matters")["column"].to_list()

    @cached_property
    def effects(self) -> dict[str, Effect]:
        return {name: self.reader.effect(name) for name in self.selected}

    @cached_property
    def interactions(self) -> list[Interaction]:
        return self.reader.interactions()

    def predict(self, X: FloatArray) -> FloatArray:
        """A column of means, or one of probabilities for each class."""
        return predict(self.ensemble, X)

    def interval(self, X: FloatArray, level: float) -> FloatArray:
        return interval(self.ensemble, X, level, self._unknowns.doubt)

    def linear_coefficients(
        self, X: FloatArray, y: FloatArray
    ) -> tuple[pl.DataFrame, dict[str, Any]]:
        """Whichever model won, the linear models' average for these training rows, in the
        target's own units: the intercept, then each feature. With it come the limits
        within which features are held."""
        rows = gather_rows(self.chosen.expand(X[~self.wild]), y[~self.wild])
        likelihood = (Softmax if self.classes else NormalNoise).of(rows)
        ensemble, limits = fit_held(rows, likelihood, fit_linear, robust=True)
        table = ensemble.mean(LinearModel.coefficients)
        heads = [f"coef({name})" for name in self.classes] if len(table) > 1 else ["coef"]
        features = [
            (name, not one.cycle or one.name in self.selected)
            for one in self.chosen.predictors
            for name in one.features
        ]
        names, shown = zip(("(intercept)", True), *features, strict=True)
        frame = pl.DataFrame({"feature": names, **dict(zip(heads, table, strict=True))})
        return frame.filter(shown), limits.named(names[1:])

    def summary(self, wild_rows: Sequence[int]) -> str:
        return summary(self, wild_rows)

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "classes": self.classes or None,
            "n": self.n,
            "best": self.best.name,
            "scale": self.best.details.get("scale"),
            "selected": self.selected,
            "columns": self.columns.to_dicts(),
            "effects": {name: effect.to_dict() for name, effect in self.effects.items()},
            "interactions": [one.to_dict() for one in self.interactions],
            "missing": self.chosen.missing,
            "left_out": self.chosen.left_out,
        }

    def plot(self) -> Any:
        """Draw the fit against the data, and each column's effect."""
        from mmlfit.plots.effects import plot_fit

        X, y = self.sample.X, self.sample.y
        bounds = None if self.classes else self.interval(X, 95)
        effects = [effect.to_dict() for effect in self.effects.values()]
        return plot_fit(self.target, self.classes, y, self.predict(X), bounds, effects)


def fit_file(data: TrainingRows, model: str) -> TableFit:
    """A few whole numbers are classes or numbers, whichever gives the shorter message."""
    fit = partial(TableFit, data.chosen, target=data.target, model=model)
    classes = fit(gather_rows(data.X, data.y), classes=data.classes)
    if not data.may_be_counts:
        return classes
    numbers = fit(gather_rows(data.X, data.amounts), classes=[])
    amounts = len(data.classes) > _FEW_CODES or numbers.best["scale"] == "counts"
    if amounts and numbers.best.score < classes.best.score:
        return numbers
    note(f"{quoted(data.target)} is read as {len(data.classes)} classes; else use --task numbers")
    return classes
