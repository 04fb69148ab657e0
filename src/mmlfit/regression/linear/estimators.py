"""The linear estimators, in scikit-learn's form."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.utils.validation import check_is_fitted

from mmlfit.core.arrays import FloatArray
from mmlfit.regression.estimator import Classifier, Estimator, Regressor
from mmlfit.regression.linear.logistic import LogisticFit
from mmlfit.regression.linear.normal import LinearFit


class _Coefficients(Estimator):
    coef_: FloatArray
    intercept_: Any

    def __init__(self, keep: Any = None) -> None:
        self.keep = keep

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

    def _adopt(self, fit: Any, support: Any = None) -> None:
        super()._adopt(fit, support)
        self.path_, self.alpha_ = fit.paths, fit.candidates[0].details["alpha"]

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
    _families: ClassVar[tuple[str, ...]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the support, the penalty and the noise.

        Small whole sample weights count repeats of a row. Others are relative.
        """
        fit = LinearFit(self._rows(X, y, sample_weight), self._kept(), self._families)
        self.coef_, self.intercept_ = fit.coef[0], float(fit.intercept[0])
        self._adopt(fit, self.coef_ != 0 if len(self._families) == 1 else None)
        self.noise_ = fit.candidates[0].details["noise"]
        return self


class LassoMML(_Linear):
    """The lasso on the support with the shortest message. ``coef_`` is sparse.

    ``keep`` names columns, or gives their positions, that are always used and never shrunk.
    On its standardised support, ``coef_`` minimises ``RSS / 2n + alpha_ * sum(abs(coef))``.
    """

    _families = ("sparse",)


class RidgeMML(_Linear):
    """Ridge regression with the penalty that gives the shortest message.

    ``keep`` names columns, or gives their positions, that are never shrunk.
    On standardised columns, ``coef_`` minimises ``RSS + alpha_ * sum(coef**2)``.
    """

    _families = ("dense",)


class LinearMML(_Linear):
    """Lasso and ridge candidates, weighed by their lengths. The best of the three to predict.

    ``inclusion_`` is the weight of the candidates that use each column, and ``support_`` marks
    where it is over a half, unless the model with no column has a tenth of the weight.
    ``keep`` names columns that are always used and never shrunk.
    """

    _families = ("sparse", "dense")


class LogisticMML(Classifier, _Coefficients):
    """Sparse and dense logistic regressions, weighed by their lengths, for two classes or more.

    ``inclusion_`` is the weight of the candidates that use each column, and ``support_`` marks
    where it is over a half, unless the model with no column has a tenth of the weight.
    ``keep`` names columns that are always used and hardly shrunk.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the support and the penalty.

        Small whole sample weights count repeats of a row. Others are relative.
        """
        fit = LogisticFit(self._rows(X, y, sample_weight), len(self.classes_), self._kept())
        self.coef_, self.intercept_ = fit.coef, fit.intercept
        self._adopt(fit)
        return self

    def decision_function(self, X: Any) -> FloatArray:
        """The log odds of the second class or, with more classes, a score for each."""
        scores = self._table(X) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_log_proba(self, X: Any) -> FloatArray:
        """The logarithms of `predict_proba`."""
        scores = self.decision_function(X)
        return log_softmax(np.outer(scores, [0, 1]) if scores.ndim == 1 else scores, axis=1)
