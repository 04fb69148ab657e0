"""The network estimators, in scikit-learn's form."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, check_random_state

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.score import Candidate
from mmlfit.regression.design import Design
from mmlfit.regression.estimator import Classifier, Estimator, Regressor
from mmlfit.regression.likelihoods import Likelihood, NormalNoise, Softmax
from mmlfit.regression.networks.family import find_networks
from mmlfit.regression.rows import Matrix, Rows


class _Networks(Estimator):
    def __init__(
        self, random_state: Any = 0, *, repeats: bool = False, robust: bool = True
    ) -> None:
        self.random_state, self.repeats, self.robust = random_state, repeats, robust

    def plot(self, ax: Any = None) -> Any:
        """Draw the length of each network against its size."""
        from mmlfit.plots.networks import plot_sizes

        check_is_fitted(self)
        return plot_sizes([candidate.to_dict() for candidate in self.candidates_], ax)

    def _search(self, rows: Rows, kind: type[Likelihood]) -> None:
        seed = int(check_random_state(self.random_state).randint(2**31))

        def search(rows: Rows, noise: Likelihood) -> tuple[Ensemble[Any], Any]:
            networks = find_networks(Design(replace(rows, X=rows.X.copy())), noise, seed=seed)
            return networks.rough(), (networks, rows)

        # Sampling takes longer than a search, so it waits until the outliers are settled.
        found = self._guarded(rows, kind, search, flexible=True)
        networks, kept = found.extra
        ensemble = networks.measured()
        pairs = zip(ensemble.candidates, ensemble.shares, strict=True)
        candidates = tuple(_calibrated(one, kept) if share else one for one, share in pairs)
        self._adopt(found._replace(ensemble=replace(ensemble, candidates=candidates)).charged())
        best = self.candidates_[0]
        self.hidden_layer_sizes_, self.alpha_ = best["hidden_layer_sizes"], np.array(best["alpha"])
        self.shares_ = np.array(self._ensemble.shares)


class MLPRegressorMML(Regressor, _Networks):
    """Tanh networks with none, one or two hidden layers, weighed by their lengths.

    ``hidden_layer_sizes_`` is the shape of the shortest, and ``alpha_`` its layers' weight decays.
    ``shares_`` gives each of ``candidates_`` its share in the predictions.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the width, the depth, the columns, the weight decays and the noise."""
        self._search(self._rows(X, y, sample_weight), NormalNoise)
        self.noise_ = self.candidates_[0]["noise"]
        return self


class MLPClassifierMML(Classifier, _Networks):
    """Tanh networks with a softmax output, weighed by their lengths. See `MLPRegressorMML`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the width, the depth, the columns and the weight decays."""
        self._search(self._rows(X, y, sample_weight), Softmax)
        return self

    def predict_proba(self, X: Any, return_std: bool = False) -> Any:
        """The probability of each class. With ``return_std``, also its standard deviation."""
        X = self._table(X)
        chances = self._predict(X)
        return (chances, self._spread(X, _chance_moments)) if return_std else chances


def _calibrated(one: Candidate[Any], rows: Rows) -> Candidate[Any]:
    likelihood = one.model.likelihood.of_targets(rows.y, rows.weight)
    likelihood = likelihood.calibrated(one.model.outputs(rows.X), rows.y).without_rows()
    return replace(one, model=replace(one.model, likelihood=likelihood))


def _chance_moments(model: Any, X: Matrix) -> tuple[FloatArray, FloatArray]:
    rows = model.forward(X)
    chances, contrast = model.likelihood.predict(rows.outputs), model.likelihood.contrast
    slopes = chances[:, None] * (contrast[:, :, None] - contrast.T @ chances)
    variances = np.array([model.variance(rows, slope) for slope in slopes])
    return chances.T, np.minimum(variances, chances * (1 - chances)).T
