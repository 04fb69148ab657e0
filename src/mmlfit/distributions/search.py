"""`fit_distribution`: fit every family that can describe the values, and rank them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import as_count
from mmlfit.core.progress import track
from mmlfit.core.score import score
from mmlfit.distributions.data import Data
from mmlfit.distributions.em import grow
from mmlfit.distributions.families import KINDS
from mmlfit.distributions.mixture import Mixture, log_cells
from mmlfit.distributions.result import DistributionComparison
from mmlfit.distributions.single import Single
from mmlfit.distributions.uniform import Flat
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.fitting import fit_analysis
from mmlfit.inference.results.fit import Fit

MIXTURES = "normal mixture"
FAMILIES = (*KINDS, MIXTURES)

# A mixture is fitted if its rough length comes within this many nats of the best so far.
_MARGIN = 3.0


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

    ``families`` names those to try, by default all of `FAMILIES`. The values are coded at their
    recording ``precision``, inferred unless given, so that counts and densities compete fairly.
    """
    names, data = _names(families), Data.of(x, precision)
    if (spike := data.spike()) is not None:
        data = Data.of(data.x[data.x != spike[0]], precision or data.precision)
    most = as_count(max_components, "max_components", 2) if MIXTURES in names else 1
    cost, fits, left_out = math.log(len(names)), {}, {}
    for name in track([name for name in names if name != MIXTURES], "Fitting distributions"):
        if (obstacle := KINDS[name].obstacle(data)) is not None:
            left_out[name] = obstacle
            continue
        problem = Flat(data) if name == "uniform" else Single(name, data)
        fits[name] = _fit(problem, data, name, tolerance, seed)
    costs = dict.fromkeys(fits, cost)
    for rough, mixture in _mixtures(data, most):
        count = mixture.layout.width // 3
        name, own_cost = f"{MIXTURES} of {count}", cost + (count - 1) * math.log(2)
        best = min((score(costs[key], fits[key].codelength) for key in fits), default=math.inf)
        if own_cost + rough < best + _MARGIN:
            fits[name] = _fit(mixture, data, name, tolerance, seed)
            costs[name] = own_cost
    if most > 1 and set(fits) <= set(KINDS):
        left_out[MIXTURES] = "a rough length puts it well behind"
    if not fits:
        raise ValueError("; ".join(f"{name}: {why}" for name, why in left_out.items()))
    return DistributionComparison.of(
        fits, costs, precision=data.precision, left_out=left_out, spike=spike
    )


def _names(families: Sequence[str] | None) -> list[str]:
    names = [families] if isinstance(families, str) else FAMILIES if families is None else families
    unknown = [name for name in names if str(name).lower() not in FAMILIES]
    if unknown or not names:
        raise ValueError(f"families must be among {', '.join(FAMILIES)}; not {unknown}")
    return list(dict.fromkeys(name.lower() for name in names))


def _fit(problem: Single | Mixture | Flat, data: Data, name: str, tolerance: Any, seed: int) -> Fit:
    """Fit to the summary, then correct the lengths by the likelihood of the whole sample."""
    points = 512 << min(max(problem.layout.dimension - 2, 0), 2)
    # Tempering a large mixture takes minutes, so it is done only for a tolerance that asks.
    patient = tolerance is not None or problem.layout.dimension < 8
    fit = fit_analysis(Analysis(problem, seed, tolerance, points, patient), name)
    if data.summary is data.distinct or isinstance(problem, Flat):
        return fit
    length, problem.distinct = fit.codelength, data.distinct
    assert fit.source.stated is not None
    detail = length.round_off - float(problem.log_likelihood(fit.source.stated[None])[0])
    problem.distinct = data.summary
    one_part = length.one_part + detail - length.detail
    return replace(fit, codelength=replace(length, detail=detail, one_part=one_part))


def _mixtures(data: Data, most: int) -> list[tuple[float, Mixture]]:
    """Ever larger mixtures while components pay, each after its rough length; the best first.

    A component needs a few observations: one outlier is a heavy tail, not a second population.
    """
    n, (values, counts) = len(data.x), data.summary
    point, found = np.array([1.0, *data.moments]), []
    shortest = _rough_cost(1, n) - log_cells(point[None], values, data.precision)[0] @ counts
    for count in range(2, min(most, n // 5, len(values) // 2) + 1):
        point, log_likelihood = grow(data, point)
        mixture = Mixture(data, point)
        ratios = mixture.layout.to_latent(point[None])[0, 1 - count :]
        rough = _rough_cost(count, n) + ratios @ ratios / 2 - log_likelihood
        if point[:count].min() * n >= 3 and (rough < shortest + _MARGIN or count == 2):
            found.append((float(rough), mixture))
        if rough > shortest + 3 * _MARGIN:
            break
        shortest = min(shortest, rough)
    return sorted(found, key=lambda entry: entry[0])


def _rough_cost(count: int, n: int) -> float:
    """Half of ln n for each parameter, and what the wide scale and the order of the means add."""
    return (3 * count - 1) / 2 * math.log(n) + 2 - 1.5 * (count - 1)
