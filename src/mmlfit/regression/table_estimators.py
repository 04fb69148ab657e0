"""The estimators for any table, in scikit-learn's form."""

from collections.abc import Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.core.text import in_python, listed
from mmlfit.regression.effects import Effect, Interaction
from mmlfit.regression.estimator import class_codes, column_names, target_of
from mmlfit.regression.rows import as_weights, code_classes, gather_rows
from mmlfit.regression.table import TableFit
from mmlfit.tables.predictors import MOST_CELLS, choose_predictors, holds_labels
from mmlfit.tables.python_data import as_table
from mmlfit.tables.reading.table import Table


class _TableEstimator(BaseEstimator):
    def __init__(
        self,
        model: str = "auto",
        categories: Sequence[str | int] | None = None,
        *,
        repeats: bool = False,
    ) -> None:
        self.model, self.categories, self.repeats = model, categories, repeats

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    @property
    def effects_(self) -> dict[str, Effect]:
        """For each column that matters, strongest first, its effect with its interval."""
        return self._fitted().effects

    @property
    def interactions_(self) -> list[Interaction]:
        """The rules, and the columns that act together."""
        return self._fitted().interactions

    @property
    def selected_(self) -> list[str]:
        """The columns that matter, strongest first."""
        return self._fitted().selected

    def summary(self) -> str:
        """The model that won, each column's effect and the rules, as text."""
        return self._fitted().summary(self.wild_rows_.tolist())

    def plot(self) -> Any:
        """Draw the fit against the data, and each column's effect. Returns the figure."""
        return self._fitted().plot()

    def to_dict(self) -> dict[str, Any]:
        """The choice, its effects and its rivals, as plain values."""
        return self._fitted().to_dict() | {
            "wild_rows": self.wild_rows_.tolist(),
            "codelength": self.codelength_.to_dict(),
            "candidates": [candidate.to_dict() for candidate in self.candidates_],
        }

    def _fitted(self) -> TableFit:
        check_is_fitted(self)
        return self._table_fit

    def _fit(
        self,
        table: Table,
        coded: list[str],
        name: Any,
        y: FloatArray,
        weight: Any,
        labels: Any = None,
    ) -> None:
        weight = as_weights(weight, y.size, self.repeats)
        used = np.flatnonzero(weight)
        if used.size < y.size:
            table, y, weight = table.filter(weight > 0), y[used], weight[used]
        with in_python():
            worded = [name for name in table.names if holds_labels(table, name, typed=True)]
            categories = {*coded, *worded, *self._categories(table.names)}
            chosen, X = choose_predictors(table, table.names, categories)
        rows, classes = gather_rows(X, y, weight), []
        if labels is not None:
            rows, present = code_classes(rows)
            self.classes_ = labels[present]
            classes = [str(label) for label in self.classes_]
        self._table_fit = fit = TableFit(chosen, rows, str(name or "y"), classes, self.model)
        self.candidates_, self.codelength_ = list(fit.ensemble.candidates), fit.best.codelength
        self.wild_rows_, self.left_out_ = used[fit.wild], chosen.left_out

    def _categories(self, names: list[str]) -> list[str]:
        asked = [self.categories] if isinstance(self.categories, str) else self.categories
        known = {name: name for name in names} | dict(enumerate(names))
        if unknown := [column for column in asked or () if column not in known]:
            raise ValueError(
                f"categories has {listed(unknown)}, which is no column's name or position"
            )
        return [known[column] for column in asked or ()]

    def _table(self, X: Any, fitting: bool) -> tuple[Table, list[str]]:
        """New rows' columns are matched by name where both sides have names."""
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            X = (frame := frame.collect()).to_native()
        if not isinstance(frame, nw.DataFrame):
            X = _as_array(X)
        elif not all(frame.shape):
            raise ValueError(f"X is empty: its shape is {frame.shape}")
        elif not fitting and set(getattr(self, "feature_names_in_", [None])) <= set(frame.columns):
            X = frame.select(*self.feature_names_in_).to_native()
        validate_data(self, X, reset=fitting, skip_check_array=True)
        return as_table(X, column_names(self))

    def _values(self, X: Any) -> FloatArray:
        chosen = self._fitted().chosen
        with in_python():
            return chosen.read(self._table(X, fitting=False)[0])


class RegressorMML(RegressorMixin, _TableEstimator):
    """A readable model of a number, from a frame with text, dates and gaps. Nothing to tune.

    An additive model with pairs and rules, linear models and networks compete by the length of
    their messages, as do normal noise, noise on roots or logs, and counts. ``model`` may hold it
    to "additive", "linear" or "network". ``categories`` names columns whose numbers are codes.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the model, its noise, and the rows whose targets are wild."""
        table, coded = self._table(X, fitting=True)
        values = as_floats(target_of(self, table.cells, y))
        self._fit(table, coded, getattr(y, "name", None), values, sample_weight)
        return self

    def predict(self, X: Any) -> FloatArray:
        """The mean, in the target's own units."""
        return self._fitted().predict(self._values(X))[:, 0]

    def predict_interval(self, X: Any, level: float = 95) -> FloatArray:
        """A lower and an upper column, which hold a new target with chance ``level`` percent."""
        return self._fitted().interval(self._values(X), level)


class ClassifierMML(ClassifierMixin, _TableEstimator):
    """A readable model of a class, from a frame with text, dates and gaps. Nothing to tune.

    An additive model with pairs and rules, linear models and networks compete by the length of
    their messages. ``model`` may hold it to "additive", "linear" or "network". ``categories``
    names columns whose numbers are codes.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the model."""
        table, coded = self._table(X, fitting=True)
        labels, codes = class_codes(target_of(self, table.cells, y))
        self._fit(table, coded, getattr(y, "name", None), codes, sample_weight, labels)
        return self

    def predict(self, X: Any) -> Any:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> FloatArray:
        """The probability of each class, in the order of ``classes_``."""
        return self._fitted().predict(self._values(X))


def _as_array(X: Any) -> Any:
    """Anything but a frame, with two dimensions. A mask and the types of mixed rows are kept."""
    if issparse(X):
        if X.shape[0] * X.shape[-1] > MOST_CELLS:
            raise ValueError(
                f"X would have over {MOST_CELLS:,} cells when dense; LassoMML keeps it sparse"
            )
        X = X.toarray()
    if isinstance(X, list | tuple) and np.asarray(X[:1000]).dtype.kind in "UO":
        X = np.array(X, dtype=object)
    array = check_array(X, dtype=None, ensure_all_finite=False)
    return X if np.ma.is_masked(X) else array
