"""`fit_distribution`: fit every family that can describe the values, and rank them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import as_count
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.progress import track
from mmlfit.core.score import Candidate
from mmlfit.distributions.families import FAMILIES
from mmlfit.distributions.mixture_screen import MARGIN, screened_mixtures
from mmlfit.distributions.result import DistributionComparison
from mmlfit.distributions.sample import SampleValues
from mmlfit.distributions.sketch import Sketch
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.fitting import fit_analysis
from mmlfit.inference.results.fit import Fit

MIXTURES = "normal mixture"

# The first sample's size with up to two parameters, with three, and with more. A ranking needs less
# accuracy than a single fit.
_POINTS = 512, 1024, 2048
# Tempering a mixture with so many parameters takes minutes, so it is done only for a tolerance.
_TOO_MANY_TO_TEMPER = 8


def fit_distribution(
    x: Any,
    families: Sequence[str] | None = None,
    *,
    precision: float | None = None,
    max_components: int = 6,
    tolerance: float | None = None,
    seed: int = 0,
) -> DistributionComparison:
    """Rank common distributions, and normal mixtures, by the length of their message for x.

    ``families`` names those to try, by default all. The values are coded at their recording
    ``precision``, inferred unless given, so that counts and densities compete fairly.
    """
    names, data = _names(families), SampleValues(x, precision)
    rounded = data.rounded
    if (spike := data.spike()) is not None:
        data = SampleValues(data.x[data.x != spike[0]], data.precision)
    most = as_count(max_components, "max_components", 2) if MIXTURES in names else 1
    cost, fitted, left_out = math.log(len(names)), [], {}
    for family in track([FAMILIES[n] for n in names if n != MIXTURES], "Fitting distributions"):
        if (obstacle := family.obstacle(data)) is not None:
            left_out[family.name] = obstacle
        else:
            problem = family.problem(family, data)
            fitted.append(_fit(family.name, cost, problem, data, tolerance, seed))
    singles = len(fitted)
    for rough, mixture in screened_mixtures(data, most):
        count = mixture.layout.width // 3
        own_cost = cost + (count - 1) * math.log(2)
        if own_cost + rough < min((one.score for one in fitted), default=math.inf) + MARGIN:
            fitted.append(_fit(f"{MIXTURES} of {count}", own_cost, mixture, data, tolerance, seed))
    if most > 1 and len(fitted) == singles:
        left_out[MIXTURES] = "a rough length puts it well behind"
    if not fitted:
        raise ValueError("; ".join(f"{name}: {why}" for name, why in left_out.items()))
    return DistributionComparison(
        Ensemble.of(fitted), data.precision, rounded, left_out, spike, Sketch.of(data)
    )


def _names(families: Sequence[str] | None) -> list[str]:
    known = [*FAMILIES, MIXTURES]
    names = [families] if isinstance(families, str) else known if families is None else families
    unknown = [name for name in names if str(name).lower() not in known]
    if unknown or not names:
        raise ValueError(f"families must be among {', '.join(known)}; not {unknown}")
    return list(dict.fromkeys(name.lower() for name in names))


def _fit(
    name: str, cost: float, problem: Any, data: SampleValues, tolerance: float | None, seed: int
) -> Candidate[Fit]:
    """Fit to the summary, then correct the lengths by the likelihood of the whole sample."""
    dimension = problem.layout.dimension
    points = _POINTS[np.clip(dimension - 2, 0, 2)]
    may_temper = tolerance is not None or dimension < _TOO_MANY_TO_TEMPER
    fit = fit_analysis(Analysis(problem, seed, tolerance, points, may_temper), name)
    length, stated = fit.codelength, np.asarray(fit.region.stated)
    if data.summary is not data.observed:
        problem.observed = data.observed
        detail = length.round_off - float(problem.log_likelihood(stated[None])[0])
        length = replace(length, detail=detail, one_part=length.one_part + detail - length.detail)
    return Candidate(name, cost, length, replace(fit, codelength=length))
