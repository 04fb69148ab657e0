"""The networks that the search found, fitted and weighed together."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.mixture import Law
from mmlfit.core.progress import progress
from mmlfit.core.score import Candidate, weights
from mmlfit.regression.design import Design
from mmlfit.regression.layers import Layers, backward, forward, jacobian, with_ones
from mmlfit.regression.likelihoods import Likelihood
from mmlfit.regression.model import Doubt, Regression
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


class ForwardPass(NamedTuple):
    """New rows' free columns, their squared lengths off a spectrum's axes, and their way on."""

    free: FloatArray
    unseen: FloatArray | None
    received: list[FloatArray]
    outputs: FloatArray


@dataclass(frozen=True, eq=False)
class NetworkModel(Regression):
    """With a ``spectrum``, the first layer is on its leading axes. Off the axes its weights have
    their ``prior_variance``.

    ``triangle`` is the lower one of the weights' covariance. Only a model that has a share has it.
    """

    layers: Layers
    spectrum: Spectrum | None
    prior_variance: float
    triangle: FloatArray | None = None
    freedom: float = 1.0

    def outputs(self, X: Matrix) -> FloatArray:
        first, *later = self.layers
        free = self.spectrum.unrotate(first[:, :-1]) if self.spectrum else first[:, :-1]
        sums = self.units.apply(np.hstack([first[:, -1:], free]), self.support, X)
        return forward(later, with_ones(np.tanh(sums)))[1] if later else sums

    def law(self, X: Matrix, doubt: Doubt = 0.0) -> Law:
        rows = self.forward(X)
        variance = self.variance(rows, np.ones(rows.outputs.shape))
        return self.likelihood.law(rows.outputs, variance + doubt, self.freedom)

    def contrast_variance(self, X: Matrix, mix: FloatArray, heads: FloatArray) -> FloatArray:
        rows, ones = self.forward(X), np.ones(mix.shape[1])
        return np.array([self.variance(rows, np.outer(head, ones), mix) for head in heads])

    def forward(self, X: Matrix) -> ForwardPass:
        free = self.units.standardise(X, self.support)[1]
        seen, unseen = self.spectrum.split(free) if self.spectrum else (free, None)
        inputs = with_ones(seen.T[: self.layers[0].shape[1] - 1])
        return ForwardPass(free, unseen, *forward(self.layers, inputs))

    def variance(
        self, rows: ForwardPass, slope: FloatArray, mix: FloatArray | None = None
    ) -> FloatArray:
        """To first order, the variance of what has this slope in the outputs: for each row, or
        for each row of ``mix`` times the rows."""
        assert self.triangle is not None, "a model that has no share gives no intervals"
        signals = backward(self.layers, rows.received, slope)
        derivatives = jacobian(signals, rows.received).T
        variance = quadratic_form(self.triangle, derivatives if mix is None else mix @ derivatives)
        if self.spectrum:
            for unit in signals[0]:
                unseen = (
                    unit**2 * rows.unseen
                    if mix is None
                    else self.spectrum.split(mix * unit @ rows.free)[1]
                )
                variance += self.prior_variance * unseen
        return variance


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
    wide = design.size > design.weight.size
    spectrum = Spectrum(design) if wide or design.size > axes else None
    free = spectrum.scores(design, axes) if spectrum else design.take(slice(None))
    inputs = NetworkInputs(design.unweighted(free, design.fixed), np.arange(design.size))
    with progress("Training networks", None) as advance:
        found = NetworkSearch(inputs, likelihood, seed, advance, bool(spectrum), rival).run()
    if hidden_only:
        found = [one for one in found if one.model.sizes] or found
    ensemble = Ensemble.of(measure_leaders(found, rival))
    units = np.array([sum(one.model.sizes) for one in ensemble.candidates])
    gaps = np.array([one.score - ensemble.candidates[0].score for one in ensemble.candidates])
    ensemble = ensemble.reweighed(weights(gaps / (1 + _LUCK_PER_UNIT * np.hypot(units, units[0]))))

    def fitted(one: Candidate[TrainedNetwork], share: float) -> Candidate[NetworkModel]:
        inputs, layers, alphas, likelihood = one.model
        own = spectrum if inputs.support.size else None
        model = NetworkModel(
            likelihood.without_rows(), design.units, inputs.support, layers, own, 1 / alphas[0]
        )
        if share:
            network = one.model.network().settle()
            # Where the weights can fit every row, new rows miss by what lies off the axes. Its
            # size is told by the weights, so they use up none of the rows.
            freedom = max(design.n - (1 if wide else network.determined), 1)
            model = replace(model, triangle=network.normal.triangle, freedom=freedom)
        details = {"family": "network", "hidden_layer_sizes": one.model.sizes, "alpha": alphas}
        candidate = model.candidate(one.name, one.model_cost, one.codelength, **details)
        return replace(candidate, weight=one.weight)

    return Ensemble(tuple(map(fitted, ensemble.candidates, ensemble.shares)), ensemble.shares)
