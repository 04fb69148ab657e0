"""`strict_mml`: choose the method that suits a model, and present its code."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import as_count
from mmlfit.inference.strict import local, subsets
from mmlfit.inference.strict.count_vectors import check_size, dirichlet_vectors, sampled_vectors
from mmlfit.inference.strict.lines import continuous_partition, whole_partition
from mmlfit.inference.strict.marginal import PriorQuantiles
from mmlfit.inference.strict.result import Cell, StrictCode
from mmlfit.inference.strict.statistics import (
    Events,
    MeanWait,
    Measurement,
    NormalMean,
    Statistic,
    Successes,
)
from mmlfit.models.bernoulli import Bernoulli
from mmlfit.models.categorical import Categorical
from mmlfit.models.conjugate import Proportions
from mmlfit.models.contract import Family, require_family
from mmlfit.models.exponential import Exponential
from mmlfit.models.layout import Layout
from mmlfit.models.normal import Normal
from mmlfit.models.poisson import Poisson

MOST_OBSERVATIONS = 10**8  # Log-factorials of more would lose the printed digits.
# How far a prior is followed: to tails of 1e-12, or further where a tail can have a large mean.
_DEPTH, _MEAN_DEPTH, _WAIT_DEPTH = 7, 8, 9


def strict_mml(model: Family, n: int) -> StrictCode:
    """Build the two-part code for ``n`` observations whose expected length is least.

    It is exact for Bernoulli and Poisson models, and for the smallest categorical ones. For a
    normal mean, an exponential rate and other models with finitely many outcomes it is the best
    local optimum found; the result says which, and gives a lower bound.
    """
    n = as_count(n, "n")
    require_family(model)
    if n > MOST_OBSERVATIONS:
        raise ValueError(f"n is too large for Strict MML: the limit is {MOST_OBSERVATIONS:,}")
    two_outcomes = isinstance(model, Categorical) and model.categories == 2
    if two_outcomes or isinstance(model, Bernoulli | Poisson | Normal | Exponential):
        return _line_code(model, n)
    return _vector_code(model, n)


def _line_code(model: Family, n: int) -> StrictCode:
    problem = model.without_data(1)
    layout = problem.layout
    statistic, prior = _statistic(model, layout, n)
    if continuous := isinstance(statistic, Measurement):
        found = continuous_partition(statistic, prior)
    else:
        beta = problem.hyper if isinstance(problem, Proportions) else None
        found = whole_partition(statistic, prior, beta)
    highs = [*(found.lows[1:] - (not continuous)).tolist(), statistic.high]
    # Two categories have the point (1 - p, p), and a known parameter has an empty one.
    points = np.column_stack([1 - found.estimates, found.estimates])[:, 2 - layout.width :]
    params = map(layout.named, points)
    return StrictCode(
        model,
        n,
        found.expected_length,
        found.lower_bound,
        exact=not continuous or not layout.dimension,
        method="boundary equations from several starts" if continuous else "dynamic programming",
        statistic=statistic.name,
        cells=tuple(map(Cell, params, found.masses.tolist(), found.lows.tolist(), highs)),
    )


def _statistic(model: Family, layout: Layout, n: int) -> tuple[Statistic, PriorQuantiles]:
    if isinstance(model, Normal):
        if "sd" in layout.priors:
            raise ValueError("Strict MML serves a normal mean only: give sd a value")
        prior = PriorQuantiles(layout, "mean", _MEAN_DEPTH)
        return NormalMean(n, float(layout.known["sd"]) / math.sqrt(n), prior.median), prior
    if isinstance(model, Exponential):
        prior = PriorQuantiles(layout, "rate", _WAIT_DEPTH)
        if not prior.ends[0] > 0:  # SciPy rounds the farthest quantiles of some priors to zero.
            prior = prior._replace(depth=_DEPTH)
        return MeanWait(n, 1 / prior.median), prior
    if isinstance(model, Poisson):
        return Events(n), PriorQuantiles(layout, "rate", _DEPTH)
    return Successes(n), PriorQuantiles(layout, "p", _DEPTH)


def _vector_code(model: Family, n: int) -> StrictCode:
    check_size(n, 2)  # Before anything of size n is made.
    problem = model.without_data(n)
    if not problem.discrete:
        raise ValueError(
            "of continuous models, Strict MML serves Normal with a known sd and Exponential, "
            f"and not {model!r}"
        )
    prior: Any = problem.layout.priors.get("p") if isinstance(model, Categorical) else None
    vectors = dirichlet_vectors(prior.alpha, n) if prior else sampled_vectors(model, problem)
    # For one observation, local search reaches the lower bound at once.
    searched = prior is not None and n > 1 and len(vectors.mass) <= subsets.MOST_VECTORS
    labels = subsets.best_partition(vectors) if searched else local.search(vectors)
    found = local.fitted_cells(vectors, labels)
    length, counts = float(found.costs.sum()), vectors.counts.astype(np.int64)
    return StrictCode(
        model,
        n,
        length,
        vectors.one_part,
        exact=searched or (vectors.error == 0 and length - vectors.one_part < local.SAME_LENGTH),
        method="a search over all partitions" if searched else "local search",
        statistic="the count of each outcome",
        cells=tuple(
            Cell(problem.layout.named(point), float(mass), counts=counts[found.labels == label])
            for label, (point, mass) in enumerate(zip(found.points, found.masses, strict=True))
        ),
        error=vectors.error,
        first_outcome=vectors.first,
    )
