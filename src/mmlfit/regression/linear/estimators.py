"""The linear estimators, in scikit-learn's form."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.utils.validation import check_is_fitted

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ensemble import Ensemble
from mmlfit.regression.design import Design
from mmlfit.regression.estimator import Classifier, Estimator, Regressor
from mmlfit.regression.likelihoods import Likelihood, NormalNoise, Softmax
from mmlfit.regression.linear.family import BOTH, Paths, search_linear
from mmlfit.regression.linear.intervals import slope_intervals
from mmlfit.regression.linear.model import LinearModel
from mmlfit.regression.rows import Matrix, Rows


class _Coefficients(Estimator):
    coef_: FloatArray
    intercept_: Any
    _kinds: ClassVar[tuple[str, ...]] = BOTH

    def __init__(self, keep: Any = None, *, repeats: bool = False, robust: bool = True) -> None:
        self.keep, self.repeats, self.robust = keep, repeats, robust

    def coef_interval(self, level: float = 95) -> FloatArray:
        """A lower and an upper bound for each of ``coef_``, along a last axis.

        They are quantiles over the candidates, so a column that may be left out reaches 0.
        """
        check_is_fitted(self)
        return slope_intervals(self._ensemble, level).reshape(*self.coef_.shape, 2)

    def to_dict(self) -> dict[str, Any]:
        """The choice, its coefficients by column, and its rivals, as plain values."""
        described = super().to_dict()
        coef = self.coef_[0] if self.coef_.shape[:-1] == (1,) else self.coef_.T
        return described | {
            "coef": dict(zip(self._names(), coef.tolist(), strict=True)),
            "intercept": np.squeeze(self.intercept_).tolist(),
        }

    def plot(self, ax: Any = None) -> Any:
        """Draw the length along the path."""
        from mmlfit.plots.regression import plot_path

        check_is_fitted(self)
        return plot_path(self.path_, [one.to_dict() for one in self.candidates_], ax)

    def _search(self, rows: Rows, kind: type[Likelihood]) -> None:
        """With one kind the coefficients are the best candidate's stated point. With both they
        are the candidates' weighted average."""
        kept = self._kept()

        def search(rows: Rows, likelihood: Likelihood) -> tuple[Ensemble[Any], Paths]:
            return search_linear(Design(rows, kept), likelihood, self._kinds)

        found = self._guarded(rows, kind, search, flexible=False)
        ensemble = found.charged()
        self.path_ = {name: np.add(path, (0, found.cost)) for name, path in found.extra.items()}
        if self._kinds == BOTH:
            table, support = ensemble.mean(LinearModel.coefficients), None
        else:
            best: Any = ensemble.best
            table = replace(best, weights=best.stated).coefficients()
            support = table[0, 1:] != 0
        self.intercept_, self.coef_ = table[:, 0], table[:, 1:].copy()
        self._adopt(ensemble, support)
        self.alpha_ = self.candidates_[0]["alpha"]

    def _kept(self) -> list[int]:
        """The positions of the columns in ``keep``: names, positions or a mask."""
        names = self._names()
        keep = np.atleast_1d(np.array([] if self.keep is None else self.keep, dtype=object))
        if len(keep) == len(names) and all(isinstance(one, bool | np.bool_) for one in keep):
            return np.flatnonzero(keep).tolist()
        positions = set()
        for column in keep:
            if column in names:
                positions.add(names.index(column))
            elif type(column) in (int, np.int64, np.int32) and -len(names) <= column < len(names):
                positions.add(int(column) % len(names))
            else:
                raise ValueError(f"keep has {column!r}, which is no column's name or position")
        return sorted(positions)


class _Linear(Regressor, _Coefficients):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the support, the penalty and the noise.

        Sample weights are relative, unless ``repeats`` says that they count rows.
        """
        self._search(self._rows(X, y, sample_weight), NormalNoise)
        self.coef_, self.intercept_ = self.coef_[0], float(self.intercept_[0])
        self.noise_ = self.candidates_[0]["noise"]
        return self

    def _predict(self, X: Matrix) -> FloatArray:
        return X @ self.coef_[:, None] + self.intercept_


class LassoMML(_Linear):
    """The lasso on the support with the shortest message. ``coef_`` is sparse.

    ``keep`` names columns, or gives their positions, that are always used and never shrunk.
    On its standardised support, ``coef_`` minimises ``RSS / 2n + alpha_ * sum(abs(coef))``.
    """

    _kinds = ("sparse",)


class RidgeMML(_Linear):
    """Ridge regression with the penalty that gives the shortest message.

    ``keep`` names columns, or gives their positions, that are never shrunk.
    On standardised columns, ``coef_`` minimises ``RSS + alpha_ * sum(coef**2)``.
    """

    _kinds, _ordered = ("dense",), False


class LinearMML(_Linear):
    """Lasso and ridge candidates, weighed by their lengths. The best of the three to predict.

    ``inclusion_`` is the weight of the candidates that use each column, and ``support_`` marks
    where it is over a half, unless the model with no column has a tenth of the weight.
    ``keep`` names columns that are always used and never shrunk.
    """


class LogisticMML(Classifier, _Coefficients):
    """Sparse and dense logistic regressions, weighed by their lengths, for two classes or more.

    ``inclusion_`` is the weight of the candidates that use each column, and ``support_`` marks
    where it is over a half, unless the model with no column has a tenth of the weight.
    ``keep`` names columns that are always used and hardly shrunk.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the support and the penalty.

        Sample weights are relative, unless ``repeats`` says that they count rows.
        """
        self._search(self._rows(X, y, sample_weight), Softmax)
        return self

    def decision_function(self, X: Any) -> FloatArray:
        """The log odds of the second class or, with more classes, a score for each."""
        scores = self._scores(self._table(X))
        return scores[1] if len(scores) == 2 else scores.T

    def predict_log_proba(self, X: Any) -> FloatArray:
        """The logarithms of `predict_proba`."""
        return log_softmax(self._scores(self._table(X)), axis=0).T

    def _predict(self, X: Matrix) -> FloatArray:
        return softmax(self._scores(X), axis=0).T

    def _scores(self, X: Matrix) -> FloatArray:
        """Shape (classes, rows). Of two classes, the first has 0."""
        scores = self.coef_ @ X.T + self.intercept_[:, None]
        return np.outer([0, 1], scores) if len(scores) == 1 else scores
