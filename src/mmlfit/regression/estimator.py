"""What the scikit-learn estimators share: checking input, and reporting a fit."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.core.ensemble import Ensemble
from mmlfit.regression.likelihoods import Likelihood, NormalNoise
from mmlfit.regression.model import Regression, in_blocks, interval, predict
from mmlfit.regression.outliers import Extra, Guarded, OutlierSearch, Search
from mmlfit.regression.rows import Matrix, Rows, as_weights, code_classes, gather_rows

# While the model with no free column has this weight, no column has earned its place.
_LIVE_RIVAL = 0.1


class Estimator(BaseEstimator):
    """Subclasses fit an `Ensemble` through ``_guarded``, and hand it to ``_adopt``."""

    repeats: bool
    robust: bool
    _ordered: ClassVar[bool] = True  # whether the search's turns depend on the order of the rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def to_dict(self) -> dict[str, Any]:
        """The choice and its rivals, as plain values."""
        check_is_fitted(self)
        return {
            "best": self.candidates_[0].name,
            "selected": self.selected_,
            "inclusion": dict(zip(self._names(), self.inclusion_.tolist(), strict=True)),
            "limits": self.limits_,
            "wild_rows": self.wild_rows_.tolist(),
            "codelength": self.codelength_.to_dict(),
            "candidates": [candidate.to_dict() for candidate in self.candidates_],
        }

    def _guarded(
        self, rows: Rows, kind: type[Likelihood], search: Search[Extra], flexible: bool
    ) -> Guarded[Extra]:
        outliers = OutlierSearch(rows, kind.of, search, flexible, kind is NormalNoise, self.robust)
        found, names = outliers.run(), self._names()
        self._limits = found.limits
        self.limits_ = found.limits.named(names)
        self.wild_rows_ = np.flatnonzero(rows.originals(found.wild))
        return found

    def _adopt(self, ensemble: Ensemble[Regression], support: Any = None) -> None:
        self._ensemble, self.candidates_ = ensemble, list(ensemble.candidates)
        self.codelength_, inclusion = self.candidates_[0].codelength, np.zeros(self.n_features_in_)
        for share, model in ensemble.members:
            inclusion[model.columns] += share
        self.inclusion_ = inclusion.clip(max=1)
        if support is None:
            support = inclusion > 0.5
            empty = sum(one.weight for one in self.candidates_ if not one.model.support.size)
            support[ensemble.best.units.free] &= empty <= _LIVE_RIVAL
        self.support_ = support
        names = self._names()
        self.selected_ = [names[column] for column in np.flatnonzero(self.support_)]

    def _predict(self, X: Matrix) -> FloatArray:
        return predict(self._ensemble, X)

    def _spread(self, X: Matrix, moments: Callable[[Any, Matrix], Any]) -> FloatArray:
        """The root mean square distance from the predictions, given each member's ``moments``."""

        def spread(rows: Matrix) -> FloatArray:
            centre, squares = self._predict(rows), 0.0
            for share, model in self._ensemble.members:
                mean, variance = moments(model, rows)
                squares += share * (variance + (mean - centre) ** 2)
            return np.sqrt(squares)

        return in_blocks(X, spread)

    def _names(self) -> list[str]:
        return column_names(self)

    def _weights(self, sample_weight: Any, X: Matrix) -> FloatArray:
        return as_weights(sample_weight, X.shape[0], self.repeats)

    def _table(self, X: Any, fitting: bool = False) -> Matrix:
        """Check the predictors, and hold new ones within the limits."""
        if fitting:
            return self._checked(X, fitting)
        check_is_fitted(self)
        return self._limits.hold(self._checked(X, fitting))

    def _checked(self, X: Any, fitting: bool) -> Matrix:
        """scikit-learn's errors give no position, so `as_floats` does."""
        if np.ma.is_masked(X):  # scikit-learn would read what lies under the mask.
            as_floats(X, "X", ndim=(2,))
        options = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": False}
        options["skip_check_array"] = _is_plain(X, 2)
        try:
            table = validate_data(self, X, reset=fitting, **options)
        except ValueError as error:
            if "could not convert" in str(error):
                as_floats(X, "X", ndim=(2,), gaps=True)
            raise
        if isinstance(table, np.ndarray):
            table = table.astype(np.float64, copy=False)
            if not np.isfinite(table).all():
                as_floats(table, "X", ndim=(2,))
        elif not np.isfinite(table.data).all():
            cells = table.tocoo()
            at = np.isfinite(cells.data).argmin()
            raise ValueError(f"X has NaN or inf at row {cells.row[at]}, column {cells.col[at]}")
        return table


class Regressor(RegressorMixin, Estimator):
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict. With ``return_std``, also give the standard deviation of each new target."""
        X = self._table(X)
        centre = self._predict(X)[:, 0]
        return (centre, self._spread(X, _target_moments)[:, 0]) if return_std else centre

    def predict_interval(self, X: Any, level: float = 95) -> FloatArray:
        """A lower and an upper column, which hold a new target with chance ``level`` percent."""
        X = self._table(X)
        return interval(self._ensemble, X, level)

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        X = self._table(X, fitting=True)
        y = as_floats(target_of(self, X, y))
        return gather_rows(X, y, self._weights(sample_weight, X), self._ordered)


class Classifier(ClassifierMixin, Estimator):
    def predict(self, X: Any) -> Any:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, in the order of ``classes_``."""
        return self._predict(self._table(X))

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        X = self._table(X, fitting=True)
        labels, codes = class_codes(target_of(self, X, y))
        rows, present = code_classes(gather_rows(X, codes, self._weights(sample_weight, X)))
        self.classes_ = labels[present]
        return rows


def column_names(estimator: Any) -> list[str]:
    if hasattr(estimator, "feature_names_in_"):
        return estimator.feature_names_in_.tolist()
    return [f"x{column}" for column in range(estimator.n_features_in_)]


def target_of(estimator: Any, X: Any, y: Any) -> Any:
    """The target as one column, with a value for each row of ``X``."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    if np.ma.is_masked(y):
        raise ValueError(f"y has a missing value (masked) at position {y.mask.argmax()}")
    y = y if _is_plain(y, 1) else column_or_1d(y, warn=True)
    if len(y) != X.shape[0]:
        check_consistent_length(X, y)
    return y


def _is_plain(values: Any, ndim: int) -> bool:
    """An array of numbers needs none of scikit-learn's checks, which outlast a small fit."""
    shaped = type(values) is np.ndarray and values.ndim == ndim and values.size > 0
    return shaped and values.dtype.kind in "biuf"


def class_codes(y: Any) -> tuple[Any, FloatArray]:
    """The labels in order, and each row's place among them."""
    if y.dtype.kind == "f":
        as_floats(y)
    elif y.dtype.kind == "O":
        _refuse_missing(y)
    check_classification_targets(y)
    labels, codes = np.unique(y, return_inverse=True)
    return labels, codes.astype(np.float64)


def _target_moments(model: Any, X: Matrix) -> tuple[FloatArray, FloatArray]:
    law = model.law(X)
    return law.centre[:, None], law.scale[:, None] ** 2


def _refuse_missing(labels: Any) -> None:
    for position, label in enumerate(labels):
        if label is None or type(label).__name__ == "NAType" or label != label:
            raise ValueError(f"y has a missing value at position {position}")
