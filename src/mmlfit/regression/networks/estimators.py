"""The network estimators, in scikit-learn's form."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, check_random_state

from mmlfit.regression.estimator import Classifier, Estimator, Regressor
from mmlfit.regression.networks.ensemble import NetworkFit
from mmlfit.regression.rows import Rows


class _Networks(Estimator):
    def __init__(self, random_state: Any = 0) -> None:
        self.random_state = random_state

    def plot(self, ax: Any = None) -> Any:
        """Draw the length of each network against its size."""
        from mmlfit.plots.networks import plot_sizes

        check_is_fitted(self)
        return plot_sizes([candidate.to_dict() for candidate in self.candidates_], ax)

    def _search(self, rows: Rows, classes: int = 0) -> None:
        seed = int(check_random_state(self.random_state).randint(2**31))
        fit = NetworkFit(rows, classes, seed)
        self._adopt(fit)
        best = fit.candidates[0].details
        self.hidden_layer_sizes_, self.alpha_ = best["hidden_layer_sizes"], np.array(best["alpha"])
        self.shares_ = np.array(fit.shares())


class MLPRegressorMML(Regressor, _Networks):
    """Tanh networks with none, one or two hidden layers, weighed by their lengths.

    ``hidden_layer_sizes_`` is the shape of the shortest, and ``alpha_`` its layers' weight decays.
    ``shares_`` gives each of ``candidates_`` its share in the predictions.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the width, the depth, the columns, the weight decays and the noise."""
        self._search(self._rows(X, y, sample_weight))
        self.noise_ = self.candidates_[0].details["noise"]
        return self


class MLPClassifierMML(Classifier, _Networks):
    """Tanh networks with a softmax output, weighed by their lengths. See `MLPRegressorMML`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the width, the depth, the columns and the weight decays."""
        self._search(self._rows(X, y, sample_weight), len(self.classes_))
        return self

    def predict_proba(self, X: Any, return_std: bool = False) -> Any:
        """The probability of each class. With ``return_std``, also its standard deviation."""
        X = self._table(X)
        chances = self._fit.predict(X)
        return (chances, self._fit.spread(X, chances)) if return_std else chances
