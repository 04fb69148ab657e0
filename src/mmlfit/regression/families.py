"""The families that compete for a table, on one scale."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from scipy.special import logsumexp

from mmlfit.core.ensemble import Ensemble
from mmlfit.core.score import weights
from mmlfit.regression.design import Design
from mmlfit.regression.likelihoods import Likelihood
from mmlfit.regression.linear.family import fit_linear
from mmlfit.regression.model import Regression
from mmlfit.regression.networks.family import fit_networks

FAMILIES: dict[str, list[Callable[[Design, Likelihood], Ensemble[Regression]]]] = {
    "auto": [fit_linear, partial(fit_networks, hidden_only=True)],
    "linear": [fit_linear],
    "network": [fit_networks],
}
"""For each choice of ``model``, the functions that fit its families."""


def combine(families: Sequence[Ensemble[Regression]]) -> Ensemble[Regression]:
    """Each candidate pays to name its family. A family shares out its weight in its own way."""
    totals = weights(-logsumexp([-one.score for one in family.candidates]) for family in families)
    pairs = [
        (replace(one, model_cost=math.log(len(families)) + one.model_cost), total * share)
        for family, total in zip(families, totals, strict=True)
        for one, share in zip(family.candidates, family.shares, strict=True)
    ]
    candidates, shares = zip(*sorted(pairs, key=lambda pair: pair[0].score), strict=True)
    return Ensemble.of(candidates).reweighed(shares)
