"""The networks that the search found, fitted and weighed together."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.mixture import Law
from mmlfit.core.progress import progress
from mmlfit.core.score import Candidate, weights
from mmlfit.regression.design import Design
from mmlfit.regression.layers import Layers, backward, forward, jacobian, with_ones
from mmlfit.regression.likelihoods import Likelihood
from mmlfit.regression.model import Regression
from mmlfit.regression.networks.leaders import measure_leaders
from mmlfit.regression.networks.search import MOST_WEIGHTS, NetworkSearch, TrainedNetwork
from mmlfit.regression.networks.training import NetworkInputs
from mmlfit.regression.quadratic import quadratic_form
from mmlfit.regression.rows import Matrix
from mmlfit.regression.spectrum import Spectrum

MOST_INPUTS = 1000
"""Past this many columns, networks see the leading principal axes."""

# The search is local, so a gap of about this many nats for each unit may be luck. The shares in a
# prediction are that much flatter than the weights.
_LUCK_PER_UNIT = 1.5


@dataclass(frozen=True, eq=False)
class NetworkModel(Regression):
    """With a ``spectrum``, the first layer is on its leading axes.

    ``triangle`` is the lower one of the weights' covariance. Only a model that has a share has it.
    """

    layers: Layers
    spectrum: Spectrum | None
    triangle: FloatArray | None = None
    freedom: float = 1.0

    def outputs(self, X: Matrix) -> FloatArray:
        first, *later = self.layers
        free = self.spectrum.unrotate(first[:, :-1]) if self.spectrum else first[:, :-1]
        sums = self.units.apply(np.hstack([first[:, -1:], free]), self.support, X)
        return forward(later, with_ones(np.tanh(sums)))[1] if later else sums

    def law(self, X: Matrix) -> Law:
        received, outputs = self.forward(X)
        variance = self.variance(received, np.ones(outputs.shape))
        return self.likelihood.law(outputs, variance, self.freedom)

    def contrast_variance(self, X: Matrix, mix: FloatArray, heads: FloatArray) -> FloatArray:
        assert self.triangle is not None, "a model that has no share gives no intervals"
        received = self.forward(X)[0]
        slopes = (np.outer(head, np.ones(mix.shape[1])) for head in heads)
        parts = (jacobian(backward(self.layers, received, slope), received) for slope in slopes)
        return np.array([quadratic_form(self.triangle, mix @ part.T) for part in parts])

    def forward(self, X: Matrix) -> tuple[list[FloatArray], FloatArray]:
        free = self.units.standardise(X, self.support)[1]
        if self.spectrum:
            free = self.spectrum.rotate(free)[:, : self.layers[0].shape[1] - 1]
        return forward(self.layers, with_ones(free.T))

    def variance(self, received: list[FloatArray], slope: FloatArray) -> FloatArray:
        """The variance, to first order, of what has this slope in each row's outputs."""
        assert self.triangle is not None, "a model that has no share gives no intervals"
        derivatives = jacobian(backward(self.layers, received, slope), received)
        return quadratic_form(self.triangle, derivatives.T)


def fit_networks(
    design: Design,
    likelihood: Likelihood,
    rival: float = math.inf,
    seed: int = 0,
    hidden_only: bool = False,
) -> Ensemble[NetworkModel]:
    """``rival`` is the best score of other families. With ``hidden_only``, the linear networks are
    left to those, if there are others."""
    design.check_dense()
    axes = max(min(MOST_INPUTS, MOST_WEIGHTS // len(likelihood.y)), 1)
    spectrum = Spectrum(design) if design.size > min(axes, design.weight.size) else None
    free = spectrum.scores(design, axes) if spectrum else design.take(slice(None))
    inputs = NetworkInputs(design.unweighted(free, design.fixed), np.arange(design.size))
    with progress("Training networks", None) as advance:
        found = NetworkSearch(inputs, likelihood, seed, advance, rotated=bool(spectrum)).run()
    if hidden_only:
        found = [one for one in found if one.model.sizes] or found
    ensemble = Ensemble.of(measure_leaders(found, rival))
    units = np.array([sum(one.model.sizes) for one in ensemble.candidates])
    gaps = np.array([one.score - ensemble.candidates[0].score for one in ensemble.candidates])
    ensemble = ensemble.reweighed(weights(gaps / (1 + _LUCK_PER_UNIT * np.hypot(units, units[0]))))

    def fitted(one: Candidate[TrainedNetwork], share: float) -> Candidate[NetworkModel]:
        inputs, layers, alphas, likelihood = one.model
        state = design.units, inputs.support, layers, spectrum if inputs.support.size else None
        model = NetworkModel(likelihood.without_rows(), *state)
        if share:
            network = one.model.network().settle()
            freedom = max(design.n - network.determined, 1)
            model = replace(model, triangle=network.normal.triangle, freedom=freedom)
        details = {"family": "network", "hidden_layer_sizes": one.model.sizes, "alpha": alphas}
        candidate = model.candidate(one.name, one.model_cost, one.codelength, **details)
        return replace(candidate, weight=one.weight)

    return Ensemble(tuple(map(fitted, ensemble.candidates, ensemble.shares)), ensemble.shares)
