"""`fit`: the parameters with the shortest message, and all that follows from them."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball
from mmlfit.inference.analysis import Analysis, bind
from mmlfit.inference.fisher import Quadratic
from mmlfit.inference.lengths import as_criterion, mmld_length, stated_length
from mmlfit.inference.modes import Basin, find_basins
from mmlfit.inference.regions import draw_from_cell
from mmlfit.inference.results.fit import Fit, Mode
from mmlfit.inference.results.region import Region
from mmlfit.inference.search import most_central, ruled_out, shortest_mml08, shortest_mml87
from mmlfit.models.contract import Family

ESTIMATES = ("supported", "free")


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
    analysis = Analysis(bind(model, y, X, precision), seed, tolerance)
    return fit_analysis(analysis, repr(model), as_criterion(criterion), estimate == "free")


def fit_analysis(
    analysis: Analysis, name: str, criterion: str = "mml08", free: bool = False
) -> Fit:
    layout, draws = analysis.layout, analysis.draws
    stated, central = None, False
    if criterion == "mmld":
        cell = analysis.mmld_ball()
        length, modes = mmld_length(analysis, cell), _peaks(analysis)
        radius = cell.radius
    else:
        modes = _local_minima(analysis, criterion, free)
        stated = modes[0][0]
        central = criterion == "mml08" and not free and _unsupported(analysis, stated)
        if central:
            stated = most_central(analysis)
            modes[0] = (stated, modes[0][1])
        cell = _cell(analysis, stated, criterion, free)
        length, radius = stated_length(analysis, stated, cell, criterion), cell.radius
    params = None if stated is None else layout.named(stated)
    sampler = partial(draw_from_cell, analysis, stated, radius)
    return Fit(
        model=name,
        params=params,
        codelength=length,
        region=Region(radius, -cell.assertion, params, criterion, sampler),
        modes=tuple(Mode(layout.named(point), weight) for point, weight in modes),
        central=central,
        sampler=analysis.sampled.route if analysis.sampled else "exact",
        posterior=layout.draws(draws),
        source=_Source(analysis, stated),
    )


def estimate_point(analysis: Analysis) -> FloatArray:
    """The point that `fit` states under MML08."""
    stated = _local_minima(analysis, "mml08", free=False)[0][0]
    return most_central(analysis) if _unsupported(analysis, stated) else stated


def _local_minima(analysis: Analysis, criterion: str, free: bool) -> list[tuple[FloatArray, float]]:
    """The best point in each mode, with the mode's weight. The one to state comes first."""
    if not analysis.layout.dimension:
        return [(np.empty(0), 1.0)]
    if criterion == "mml08" and (own := analysis.problem.estimate(analysis.draws)) is not None:
        return [(own, 1.0)]
    if criterion == "mml87":
        Quadratic(analysis.problem)  # Refuses discrete parameters before any work is done.
    shortest = shortest_mml08 if criterion == "mml08" else shortest_mml87
    ranked: list[tuple[float, FloatArray, Basin]] = []
    for basin in find_basins(analysis):
        # No code that states a mode beats that mode's share of the one-part code. Without this
        # floor, a spike on one datum would win however little mass it had.
        floor = -math.inf if free else analysis.one_part[0] - math.log(basin.weight)
        hopeless = any(score < floor for score, _, _ in ranked)
        latent, length = (basin.peak, floor) if hopeless else shortest(analysis, basin)
        ranked.append((max(length, floor), analysis.layout.from_latent(latent[None])[0], basin))
    ranked.sort(key=lambda entry: entry[0])
    return [(point, min(basin.weight, 1.0)) for _, point, basin in ranked]


def _peaks(analysis: Analysis) -> list[tuple[FloatArray, float]]:
    basins = find_basins(analysis) if analysis.layout.dimension else []
    return [(analysis.layout.from_latent(basin.peak[None])[0], basin.weight) for basin in basins]


def _unsupported(analysis: Analysis, stated: FloatArray) -> bool:
    return analysis.layout.dimension > 0 and ruled_out(analysis, stated)


def _cell(analysis: Analysis, stated: FloatArray, criterion: str, free: bool) -> Ball:
    if criterion == "mml08":
        return analysis.ball(stated, near_posterior=not free)
    return Quadratic(analysis.problem).cell(analysis.layout.to_latent(stated[None])[0])


@dataclass(frozen=True)
class _Source:
    """A fit's way back to its model. With no stated point, the posterior stands in."""

    analysis: Analysis
    stated: FloatArray | None

    @property
    def y(self) -> FloatArray:
        return self.analysis.problem.y

    def predict(self, X: Any) -> FloatArray:
        if self.stated is None:
            return self.predictions(X).mean(axis=0)
        return self.analysis.problem.predict(self.stated[None], X)[0]

    def predictions(self, X: Any) -> FloatArray:
        """At as many posterior draws as memory allows."""
        problem, draws = self.analysis.problem, self.analysis.draws
        count = np.clip(2**24 // problem.predict(draws[:1], X).size, 100, 2000)
        return problem.predict(draws[:count], X)

    def simulate(self, seed: int | None) -> FloatArray:
        rng = self.analysis.rng if seed is None else np.random.default_rng(seed)
        stated = rng.choice(self.analysis.draws) if self.stated is None else self.stated
        return self.analysis.problem.simulate(stated, rng)

    def distribution(self) -> Any:
        return None if self.stated is None else self.analysis.problem.distribution(self.stated)
