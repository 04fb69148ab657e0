"""The families that compete for a table, on one scale."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.mixture import Law
from mmlfit.core.score import Candidate, weights
from mmlfit.regression.additive.family import Survey
from mmlfit.regression.design import Design
from mmlfit.regression.likelihoods import Likelihood, NormalNoise
from mmlfit.regression.linear.family import fit_linear
from mmlfit.regression.linear.stepwise import MOST_WEIGHTS
from mmlfit.regression.model import Doubt, FittedModel, Regression
from mmlfit.regression.networks.family import fit_networks
from mmlfit.regression.outliers import HeldColumns, fit_held
from mmlfit.regression.priors import MARGIN
from mmlfit.regression.rows import Rows
from mmlfit.tables.predictors import MOST_CELLS, ChosenPredictors

# Up to so many cells, rows times weights, a family is so quick that it is always fitted.
_QUICK_LINEAR, _QUICK_NETWORKS = 10_000, 2000
# Networks win where smooth interactions save this much for each row, but past so many cells, or
# so many for each row, their search takes longer than all else many times over.
_SMOOTH_PER_ROW, _MOST_NETWORK_CELLS, _MOST_NETWORK_WIDTH = 0.15, 200_000, 30


class TableFamily(NamedTuple):
    """``fit`` is also told the score to beat. ``hopeful`` tells from the additive survey, and the
    cells, whether it is worth fitting."""

    fit: Callable[[Design, Likelihood, float], Ensemble[Any]]
    hopeful: Callable[[Survey, int], bool] = lambda survey, cells: True

    def fit_against(self, rival: float, design: Design, likelihood: Likelihood) -> Ensemble[Any]:
        return self.fit(design, likelihood, rival)


def _linear_could_win(survey: Survey, cells: int) -> bool:
    """It would lose what the bends save, and could save at most the cost of their variances."""
    could = survey.bent_gain < survey.candidate.model_cost - survey.target.cost + 4 * MARGIN
    outputs, rows = survey.likelihood.y.shape
    within_limits = (
        min(cells / rows, outputs * rows) <= MOST_WEIGHTS and cells / outputs <= MOST_CELLS
    )
    return within_limits and (could or cells <= _QUICK_LINEAR)


def _networks_could_win(survey: Survey, cells: int) -> bool:
    smooth = survey.smooth_gain > _SMOOTH_PER_ROW * survey.likelihood.n
    most = min(_MOST_NETWORK_CELLS, _MOST_NETWORK_WIDTH * survey.likelihood.weight.size)
    return cells <= max(most * smooth, _QUICK_NETWORKS)


FAMILIES = {
    "auto": [
        TableFamily(fit_linear, _linear_could_win),
        TableFamily(partial(fit_networks, hidden_only=True), _networks_could_win),
    ],
    "additive": [],
    "linear": [TableFamily(fit_linear)],
    "network": [TableFamily(fit_networks)],
}
"""For each choice of ``model``, the families of regressions on the features."""

WITH_ADDITIVE = ("auto", "additive")
"""The choices under which the additive model competes. Under all, it finds the noise."""


@dataclass(frozen=True, eq=False)
class FeatureModel(FittedModel):
    """A regression on the features, as a model of the predictors' values."""

    inner: Regression
    chosen: ChosenPredictors
    limits: HeldColumns

    @property
    def columns(self) -> IntArray:
        return np.unique(self._owners[self.inner.columns])

    @property
    def _owners(self) -> IntArray:
        """The predictor that each feature is from."""
        sizes = [len(predictor.means) for predictor in self.chosen.predictors]
        return np.repeat(np.arange(len(sizes)), sizes)

    def swapped_outputs(self, X: FloatArray, others: FloatArray) -> Iterator[FloatArray]:
        features, swaps, owners = self._features(X), self._features(others), self._owners
        for at in self.columns:
            yield self.inner.outputs(np.where(owners == at, swaps, features))

    def interacts(self, column: int) -> bool:
        return self.inner.interacts(column)

    def outputs(self, X: FloatArray) -> FloatArray:
        return self.inner.outputs(self._features(X))

    def law(self, X: FloatArray, doubt: Doubt = 0.0) -> Law:
        return self.inner.law(self._features(X), doubt)

    def contrast_variance(self, X: FloatArray, mix: FloatArray, heads: FloatArray) -> FloatArray:
        return self.inner.contrast_variance(self._features(X), mix, heads)

    def _features(self, X: FloatArray) -> FloatArray:
        return self.limits.hold(self.chosen.expand(X))


def compete(survey: Survey, chosen: ChosenPredictors, X: FloatArray, model: str) -> Ensemble[Any]:
    """Every family that could win, on the rows and under the noise that the survey chose."""
    width = sum(len(predictor.means) for predictor in chosen.predictors)
    cells, families = len(X) * width * len(survey.likelihood.y), FAMILIES[model]
    additive = model in WITH_ADDITIVE or not width
    found = [Ensemble.of([survey.candidate])] * additive
    if hopeful := [family for family in families if width and family.hopeful(survey, cells)]:
        target, kept = survey.target, np.flatnonzero(~survey.target.wild)
        likelihood, features = survey.likelihood.on(kept), chosen.expand(X)
        if isinstance(likelihood, NormalNoise):
            likelihood = replace(likelihood, precision=1.0)
        rows = Rows(
            features[kept] if target.wild.any() else features, target.y[kept], likelihood.weight
        )
        for family in hopeful:
            rival = min((one.candidates[0].score for one in found), default=math.inf)
            fit = partial(family.fit_against, rival - survey.outside)
            # Where the additive model competes, its curves already follow far values.
            ensemble, limits = fit_held(rows, likelihood, fit, robust=not additive)
            held, pairs = (
                limits.hold(features),
                zip(ensemble.candidates, ensemble.shares, strict=True),
            )
            adopted = (
                _adopt(one, survey, chosen, limits, held, bool(share)) for one, share in pairs
            )
            found.append(replace(ensemble, candidates=tuple(adopted)))
    return combine(found, additive + len(families))


def combine(families: Sequence[Ensemble[Any]], among: int) -> Ensemble[Any]:
    """Each candidate pays to name its family, ``among`` so many. A family shares out its weight
    in its own way."""
    totals = weights(-logsumexp([-one.score for one in family.candidates]) for family in families)
    pairs = [
        (replace(one, model_cost=math.log(among) + one.model_cost), total * share)
        for family, total in zip(families, totals, strict=True)
        for one, share in zip(family.candidates, family.shares, strict=True)
    ]
    candidates, shares = zip(*sorted(pairs, key=lambda pair: pair[0].score), strict=True)
    return Ensemble.of(candidates).reweighed(shares)


def _adopt(
    one: Candidate[Any],
    survey: Survey,
    chosen: ChosenPredictors,
    limits: HeldColumns,
    features: FloatArray,
    predicts: bool,
) -> Candidate[FeatureModel]:
    """With the length of the targets as they were recorded."""
    target, outputs = survey.target, one.model.outputs(features)
    likelihood = replace(
        one.model.likelihood, y=survey.likelihood.y, weight=survey.likelihood.weight
    )
    length = one.codelength.shifted(target.recording(likelihood, outputs))
    likelihood = (
        likelihood.calibrated(outputs, target.y) if predicts else likelihood
    ).without_rows()
    model = FeatureModel(likelihood, replace(one.model, likelihood=likelihood), chosen, limits)
    return replace(one, model=model, model_cost=one.model_cost + target.cost, codelength=length)
