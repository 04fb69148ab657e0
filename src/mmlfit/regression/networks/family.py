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
from mmlfit.regression.networks.search import MOST_WEIGHTS, NetworkSearch, Scored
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


class FoundNetworks(NamedTuple):
    """What a search found, with the lengths that steered it."""

    design: Design
    spectrum: Spectrum | None
    found: list[Scored]

    def rough(self) -> Ensemble[NetworkModel]:
        """Enough to compare with another search. Its models give no intervals."""
        return Ensemble.of([self._fitted(one, intervals=False) for one in self.found])

    def measured(self, rival: float = math.inf) -> Ensemble[NetworkModel]:
        ensemble = Ensemble.of(measure_leaders(self.found, rival))
        ranked = ensemble.candidates
        units = np.array([sum(one.model.sizes) for one in ranked])
        gaps = np.array([one.score - ranked[0].score for one in ranked])
        luck = _LUCK_PER_UNIT * np.hypot(units, units[0])
        ensemble = ensemble.reweighed(weights(gaps / (1 + luck)))
        pairs = zip(ensemble.candidates, ensemble.shares, strict=True)
        fitted = tuple(self._fitted(one, intervals=share > 0) for one, share in pairs)
        return Ensemble(fitted, ensemble.shares)

    def _fitted(self, one: Scored, intervals: bool) -> Candidate[NetworkModel]:
        design, (inputs, layers, alphas, likelihood) = self.design, one.model
        own = self.spectrum if inputs.support.size else None
        model = NetworkModel(
            likelihood.without_rows(), design.units, inputs.support, layers, own, 1 / alphas[0]
        )
        if intervals:
            network = one.model.network().settle()
            # Where the weights can fit every row, new rows miss by what lies off the axes. Its
            # size is told by the weights, so they use up none of the rows.
            freedom = max(design.n - (1 if design.wide else network.determined), 1)
            model = replace(model, triangle=network.normal.triangle, freedom=freedom)
        details = {"family": "network", "hidden_layer_sizes": one.model.sizes, "alpha": alphas}
        candidate = model.candidate(one.name, one.model_cost, one.codelength, **details)
        return replace(candidate, weight=one.weight)


def find_networks(
    design: Design, likelihood: Likelihood, rival: float = math.inf, seed: int = 0
) -> FoundNetworks:
    """``rival`` is the best score of other families."""
    design.check_dense()
    axes = max(min(MOST_INPUTS, MOST_WEIGHTS // len(likelihood.y)), 1)
    spectrum = Spectrum(design) if design.wide or design.size > axes else None
    free = spectrum.scores(design, axes) if spectrum else design.take(slice(None))
    inputs = NetworkInputs(design.unweighted(free, design.fixed), np.arange(design.size))
    with progress("Training networks", None) as advance:
        found = NetworkSearch(inputs, likelihood, seed, advance, bool(spectrum), rival).run()
    return FoundNetworks(design, spectrum, found)


def fit_networks(
    design: Design, likelihood: Likelihood, rival: float = math.inf, hidden_only: bool = False
) -> Ensemble[NetworkModel]:
    """With ``hidden_only``, the linear networks are left to other families, if there are others."""
    networks = find_networks(design, likelihood, rival)
    if hidden_only and (hidden := [one for one in networks.found if one.model.sizes]):
        networks = networks._replace(found=hidden)
    return networks.measured(rival)
