"""Every family fitted to one column of a table, and what that says of the other columns."""

from typing import Any

import numpy as np
import polars as pl

from mmlfit.core.arrays import FloatArray
from mmlfit.regression.design import Design
from mmlfit.regression.families import FAMILIES, combine
from mmlfit.regression.likelihoods import NormalNoise, Softmax
from mmlfit.regression.linear.family import fit_linear
from mmlfit.regression.linear.model import LinearModel
from mmlfit.regression.model import Regression, interval, predict
from mmlfit.regression.rows import gather_rows
from mmlfit.tables.encoding import TableEncoding

# An effect takes a prediction for each column, so it is measured on a sample of the rows, and not
# at all for a column whose candidates have next to no weight.
_SAMPLE_ROWS, _LEAST_INCLUSION = 500, 1e-3


class TableFit:
    """``model`` is a key of `FAMILIES`. ``columns`` says what each column does, strongest first.

    ``coefficients`` are the linear models' average: the intercept, then each feature.
    """

    def __init__(self, encoding: TableEncoding, X: FloatArray, y: FloatArray, model: str) -> None:
        self.encoding, self.n, classes = encoding, len(y), encoding.classes
        rows = gather_rows(X, y)
        design, likelihood = Design(rows), (Softmax if classes else NormalNoise).of(rows)
        linear = fit_linear(design, likelihood)
        self.ensemble = combine(
            [linear if fit is fit_linear else fit(design, likelihood) for fit in FAMILIES[model]]
        )
        self.best = self.ensemble.candidates[0]
        features = ["(intercept)", *(name for one in encoding.predictors for name in one.features)]
        heads = [f"coef({name})" for name in classes] if len(classes) > 2 else ["coef"]
        values = dict(zip(heads, linear.mean(LinearModel.coefficients), strict=True))
        self.coefficients = pl.DataFrame({"feature": features, **values})
        sample = np.random.default_rng(0).permutation(len(y))[:_SAMPLE_ROWS]
        self.columns = self._columns(X[sample], y[sample, None])
        self.selected = self.columns.filter("matters")["column"].to_list()

    def predict(self, X: FloatArray, level: float) -> dict[str, Any]:
        """Columns of predictions with their intervals, or of classes with their probabilities."""
        centre, classes = predict(self.ensemble, X), self.encoding.classes
        if classes:
            chances = {f"p({name})": column for name, column in zip(classes, centre.T, strict=True)}
            return {"prediction": pl.Series(classes).gather(centre.argmax(axis=1)), **chances}
        low, high = interval(self.ensemble, X, level).T
        return {"prediction": centre[:, 0], f"lo-{level:g}": low, f"hi-{level:g}": high}

    def to_dict(self) -> dict[str, Any]:
        classes = self.encoding.classes
        (_, intercept), *slopes = (
            (name, dict(zip(classes, values, strict=True)) if len(values) > 1 else values[0])
            for name, *values in self.coefficients.iter_rows()
        )
        return {
            "target": self.encoding.target,
            "classes": classes or None,
            "n": self.n,
            "best": self.best.name,
            "coef": dict(slopes),
            "intercept": intercept,
            "selected": self.selected,
            "columns": self.columns.to_dicts(),
            "missing": self.encoding.missing,
            "left_out": self.encoding.left_out,
        }

    def plot(self) -> Any:
        """Draw the columns' effects beside the candidates' weights."""
        from mmlfit.plots.regression import plot_table

        unit = "the probabilities" if self.encoding.classes else self.encoding.target
        candidates = [one.to_dict() for one in self.ensemble.candidates]
        return plot_table(self.columns.to_dicts(), unit, candidates)

    def _columns(self, X: FloatArray, y: FloatArray) -> pl.DataFrame:
        """The weight of the candidates that use each column, how far the predictions move when it
        is held at its mean, and whether that is over two standard errors."""
        predictors, classes = self.encoding.predictors, len(self.encoding.classes)
        owner = np.repeat(np.arange(len(predictors)), [len(one.features) for one in predictors])
        inclusion, fitted = np.zeros(len(predictors)), predict(self.ensemble, X)
        for candidate in self.ensemble.candidates:
            inclusion[np.unique(owner[candidate.model.columns])] += candidate.weight

        def changes(model: Regression) -> FloatArray:
            result, usual = np.zeros((len(predictors), *fitted.shape)), model.predict(X)
            used, held = np.unique(owner[model.columns]), X.copy()
            for place in used[inclusion[used] > _LEAST_INCLUSION].tolist():
                features = np.flatnonzero(owner == place)
                held[:, features] = predictors[place].means
                result[place] = model.predict(held) - usual
                held[:, features] = X[:, features]
            return result

        effect = np.sqrt(np.mean(self.ensemble.mean(changes) ** 2, axis=(1, 2)))
        observed = y == np.arange(classes) if classes else y
        standard_error = np.sqrt(np.mean((fitted - observed) ** 2) / self.n)
        return pl.DataFrame(
            {
                "column": [predictor.name for predictor in predictors],
                "inclusion": inclusion.clip(max=1),
                "effect": effect,
                "matters": (inclusion > 0.5) & (effect > 2 * standard_error),
            }
        ).sort("matters", "effect", descending=True, maintain_order=True)
