"""`codelength`: the length of a message at a point that the user states."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball
from mmlfit.core.length import Codelength
from mmlfit.inference.analysis import Analysis, bind
from mmlfit.inference.fisher import FisherCells
from mmlfit.inference.search import highest_likelihood
from mmlfit.models.contract import Family

CRITERIA = ("mml08", "mml87", "mmld")

# Within the prior's support, a point returns from latent coordinates to this rtol and atol.
_ROUND_TRIP = 1e-6, 1e-12


def codelength(
    model: Family,
    y: Any,
    at: Mapping[str, Any] | None = None,
    criterion: str = "mml08",
    *,
    X: Any = None,
    precision: float | None = None,
    tolerance: float | None = None,
    seed: int = 0,
) -> Codelength:
    """The length in nats of the message that states the parameters ``at``, then the data.

    This is the formula itself, at any point: `fit` finds the best one. MMLD states no point, so
    it needs no ``at``. ``precision`` is the width to which continuous data were recorded, and
    ``tolerance`` the standard error wanted of a length that is sampled.
    """
    criterion = as_criterion(criterion)
    analysis = Analysis(bind(model, y, X, precision), seed, tolerance)
    if criterion == "mmld":
        return mmld_length(analysis, analysis.mmld_ball())
    if not isinstance(at, Mapping) and (at is not None or analysis.layout.dimension):
        raise ValueError(
            f"at must be a dict with values of {list(analysis.layout.priors)}; "
            "fit() finds the best ones"
        )
    stated = analysis.layout.point(at or {})
    if criterion == "mml08":
        return stated_length(analysis, stated, analysis.ball(stated), criterion)
    cells = FisherCells(analysis.problem)
    latent = analysis.layout.to_latent(stated[None])
    if not np.allclose(analysis.layout.from_latent(latent)[0], stated, *_ROUND_TRIP):
        raise ValueError(f"MML87 does not exist at {at}, where the prior has no density")
    return stated_length(analysis, stated, cells.cell(latent[0]), criterion)


def stated_length(analysis: Analysis, stated: FloatArray, cell: Ball, criterion: str) -> Codelength:
    log_likelihood = analysis.problem.log_likelihood(stated[None])[0]
    length = Codelength.from_ball(cell, log_likelihood, *analysis.one_part)
    return replace(length, criterion=criterion)


def mmld_length(analysis: Analysis, region: Ball) -> Codelength:
    """MMLD's round-off is the excess of its detail over that of the likeliest point."""
    best = highest_likelihood(analysis)
    cell = Ball(region.assertion, max(region.round_off + best, 0.0), region.error)
    log_likelihood = cell.round_off - region.round_off
    return replace(Codelength.from_ball(cell, log_likelihood, *analysis.one_part), criterion="mmld")


def as_criterion(criterion: Any) -> str:
    if not isinstance(criterion, str) or criterion.lower() not in CRITERIA:
        raise ValueError(f"criterion must be one of {CRITERIA}, not {criterion!r}")
    return criterion.lower()
