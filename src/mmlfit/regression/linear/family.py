"""The linear models of a target: the sparse candidates, the dense one, or both."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.score import Candidate
from mmlfit.regression.design import Design
from mmlfit.regression.likelihoods import Likelihood, NormalNoise
from mmlfit.regression.linear.lasso import lasso_candidates
from mmlfit.regression.linear.model import LinearModel
from mmlfit.regression.linear.ridge import empty_candidate, ridge_candidate
from mmlfit.regression.linear.squares import Squares
from mmlfit.regression.linear.stepwise import SupportSearch

BOTH = ("sparse", "dense")

Paths = dict[str, FloatArray]
"""For each kind of candidate, rows of a size or a penalty, and its rough score."""


def fit_linear(
    design: Design, likelihood: Likelihood, rival: float = math.inf
) -> Ensemble[LinearModel]:
    """As a table's family. It is so quick that it takes no notice of the ``rival``."""
    return search_linear(design, likelihood)[0]


def search_linear(
    design: Design, likelihood: Likelihood, kinds: Sequence[str] = BOTH
) -> tuple[Ensemble[LinearModel], Paths]:
    """Normal noise has closed forms. Any other likelihood takes Newton's method, and both kinds."""
    if not isinstance(likelihood, NormalNoise):
        found, path = SupportSearch(design, likelihood).run()
        return _weigh(found, {"sparse": path}, len(BOTH))
    squares, found, paths = Squares(design, likelihood), [], {}
    if "dense" in kinds and squares.size:
        ridge, paths["dense"] = ridge_candidate(squares)
        found.append(ridge)
    if "sparse" in kinds:
        lassos, paths["sparse"] = lasso_candidates(squares)
        found += lassos
    return _weigh(found or [empty_candidate(squares)], paths, len(kinds))


def _weigh(found: list[Candidate[Any]], paths: Paths, kinds: int) -> tuple[Ensemble[Any], Paths]:
    """Each candidate pays to name its kind. One with no share lets go of its covariance."""
    cost = math.log(kinds)
    ensemble = Ensemble.of(replace(one, model_cost=cost + one.model_cost) for one in found)
    candidates = tuple(
        one if share else replace(one, model=one.model.without_doubt())
        for one, share in zip(ensemble.candidates, ensemble.shares, strict=True)
    )
    ensemble = replace(ensemble, candidates=candidates)
    return ensemble, {kind: np.add(path, (0, cost)) for kind, path in paths.items()}
