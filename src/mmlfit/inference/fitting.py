"""`fit`: the parameters with the shortest message, and all that follows from them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.analysis import Analysis, bind
from mmlfit.inference.central import most_central, ruled_out
from mmlfit.inference.fisher import FisherCells
from mmlfit.inference.labelling import Labelling
from mmlfit.inference.lengths import as_criterion, mmld_length, stated_length
from mmlfit.inference.modes import Basin, find_basins
from mmlfit.inference.pressure import find_pressure
from mmlfit.inference.results.fit import Fit, Mode
from mmlfit.inference.results.region import Region
from mmlfit.inference.scale_free import ScaleFreeAnalysis
from mmlfit.inference.search import shortest_mml08, shortest_mml87
from mmlfit.models.contract import Family, Problem
from mmlfit.models.general.censoring import edges

ESTIMATES = ("supported", "free")

_Weighted = list[tuple[FloatArray, float]]


def fit(
    model: Family,
    y: Any,
    criterion: str = "mml08",
    *,
    X: Any = None,
    precision: float | None = None,
    estimate: str = "supported",
    tolerance: float | None = None,
    seed: int = 0,
) -> Fit:
    """Find the parameters with the shortest message.

    Under a prior tighter than the likelihood, MML08's minimum can lie where the posterior has no
    mass. The posterior's most central point is then stated, and the result says so;
    ``estimate="free"`` states the minimum regardless. Other options are as in `codelength`.
    """
    if estimate not in ESTIMATES:
        raise ValueError(f"estimate must be one of {ESTIMATES}, not {estimate!r}")
    problem, criterion = bind(model, y, X, precision), as_criterion(criterion)
    return fit_problem(problem, repr(model), criterion, estimate == "free", tolerance, seed)


def fit_problem(
    problem: Problem, name: str, criterion: str, free: bool, tolerance: float | None, seed: int
) -> Fit:
    """With the scale integrated out, where it can be."""
    if criterion == "mml08" and not free and (rest := problem.without_scale()):
        brief = ScaleFreeAnalysis(rest, seed, tolerance)
        if result := brief.restored(_fit_analysis(brief, name, criterion, free), problem):
            return result
    analysis = Analysis(problem, seed, tolerance)
    return _reviewed(_fit_analysis(analysis, name, criterion, free), analysis)


def _reviewed(result: Fit, analysis: Analysis) -> Fit:
    """Name the priors that hold the posterior back, and choose one labelling of what can swap."""
    problem, layout, draws = analysis.problem, analysis.layout, analysis.draws
    if problem.varying:
        y = problem.y.ravel()
        result = replace(result, _edges=edges(problem.intervals) if problem.intervals else (y, y))
    if not problem.unimodal and (labelling := Labelling.of(problem, draws)).swaps:
        points, index = analysis.distinct_draws
        centres = [labelling.first(layout.point(mode.params)) for mode in result.modes]
        modes = [
            Mode(layout.named(c), m.weight) for c, m in zip(centres, result.modes, strict=True)
        ]
        points = labelling.nearest(points, centres[0])
        draws = points[index]
        swapped = tuple(layout.labels()[column] for column in labelling.columns)
        result = replace(
            result, modes=tuple(modes), swappable=swapped, _distinct_draws=(points, index)
        )
        if result.params is not None:
            region = replace(result.region, centre=modes[0].params, stated=centres[0])
            result = replace(result, params=modes[0].params, region=region)
    return replace(result, pressed=find_pressure(problem, draws))


def _fit_analysis(analysis: Analysis, name: str, criterion: str, free: bool) -> Fit:
    layout, draws, problem = analysis.layout, analysis.distinct_draws, analysis.problem
    if criterion == "mmld":
        stated, central, cell = None, False, analysis.mmld_ball()
        length, modes = mmld_length(analysis, cell), _peaks(analysis)
    else:
        modes, central = _modes(analysis, criterion, free)
        stated = modes[0][0]
        if criterion == "mml08":
            cell = analysis.ball(stated, near_posterior=not free)
        else:
            cell = FisherCells(problem).cell(layout.to_latent(stated[None])[0])
        length = stated_length(analysis, stated, cell, criterion)
        problem = problem.without_likelihood()  # Only MMLD's region hangs on the data.
    params = None if stated is None else layout.named(stated)
    return Fit(
        model=name,
        params=params,
        codelength=length,
        region=Region(cell.radius, -cell.assertion, params, criterion, problem, stated),
        modes=tuple(Mode(layout.named(point), weight) for point, weight in modes),
        central=central,
        sampler=analysis.sampled.route if analysis.sampled else "exact",
        _distinct_draws=draws,
        _rng=analysis.rng,
    )


def estimate_point(analysis: Analysis) -> FloatArray:
    """The point that `fit` states under MML08."""
    (point, _), *_ = _modes(analysis, "mml08", free=False)[0]
    return point


def _modes(analysis: Analysis, criterion: str, free: bool) -> tuple[_Weighted, bool]:
    """The modes, the one to state first; and whether that is the posterior's centre."""
    ((point, weight), *others), length = _local_minima(analysis, criterion, free)
    central = criterion == "mml08" and not free and ruled_out(analysis, point, length)
    return [(most_central(analysis) if central else point, weight), *others], central


def _local_minima(analysis: Analysis, criterion: str, free: bool) -> tuple[_Weighted, float]:
    """The best point in each mode, with the mode's weight. The one to state comes first, and its
    length is given too if a search found it."""
    if not analysis.layout.dimension:
        return [(np.empty(0), 1.0)], math.inf
    if criterion == "mml08" and (own := analysis.problem.estimate(analysis.draws)) is not None:
        return [(own, 1.0)], math.inf
    if criterion == "mml87":
        FisherCells(analysis.problem)  # Refuses discrete parameters before any work is done.
    shortest = shortest_mml08 if criterion == "mml08" else shortest_mml87
    ranked: list[tuple[float, float, FloatArray, Basin]] = []
    for basin in find_basins(analysis):
        # No code that states a mode beats that mode's share of the one-part code. Without this
        # floor, a spike on one datum would win however little mass it had.
        floor = -math.inf if free else analysis.one_part[0] - math.log(basin.weight)
        hopeless = any(score < floor for score, *_ in ranked)
        latent, length = (basin.peak, floor) if hopeless else shortest(analysis, basin)[:2]
        point = analysis.layout.from_latent(latent[None])[0]
        ranked.append((max(length, floor), length, point, basin))
    ranked.sort(key=lambda entry: entry[0])
    return [(point, min(basin.weight, 1.0)) for *_, point, basin in ranked], ranked[0][1]


def _peaks(analysis: Analysis) -> _Weighted:
    basins = find_basins(analysis) if analysis.layout.dimension else []
    return [(analysis.layout.from_latent(basin.peak[None])[0], basin.weight) for basin in basins]
