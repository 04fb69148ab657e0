"""`strict_mml`: choose the method that suits a model, and present its code."""

from functools import partial
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_count
from mmlfit.inference.strict import local, subsets
from mmlfit.inference.strict.lines import continuous_partition, whole_partition
from mmlfit.inference.strict.marginal import Belief
from mmlfit.inference.strict.result import Cell, StrictCode
from mmlfit.inference.strict.statistics import (
    Events,
    MeanWait,
    Measurement,
    NormalMean,
    Statistic,
    Successes,
)
from mmlfit.inference.strict.tallies import check_size, dirichlet_tallies, sampled_tallies
from mmlfit.models.bernoulli import Bernoulli
from mmlfit.models.categorical import Categorical
from mmlfit.models.contract import Family
from mmlfit.models.exponential import Exponential
from mmlfit.models.layout import Layout
from mmlfit.models.normal import Normal
from mmlfit.models.poisson import Poisson

MOST_OBSERVATIONS = 10**8


def strict_mml(model: Family, n: int) -> StrictCode:
    """Build the two-part code for ``n`` observations whose expected length is least.

    It is exact for Bernoulli and Poisson models, and for the smallest categorical ones. For a
    normal mean, an exponential rate and other models with finitely many outcomes it is the best
    local optimum found; the result says which, and gives a lower bound.
    """
    n = as_count(n, "n")
    if not isinstance(model, Family):
        raise TypeError(f"model must come from mmlfit.models, such as Bernoulli(), not {model!r}")
    if n > MOST_OBSERVATIONS:
        raise ValueError(f"n is too large for Strict MML: the limit is {MOST_OBSERVATIONS:,}")
    two_outcomes = isinstance(model, Categorical) and model.categories == 2
    if two_outcomes or isinstance(model, Bernoulli | Poisson | Normal | Exponential):
        return _line_code(model, n)
    return _tally_code(model, n)


def _line_code(model: Family, n: int) -> StrictCode:
    problem = model.without_data(1)
    layout = problem.layout
    statistic, belief = _statistic(model, layout, n)
    if continuous := isinstance(statistic, Measurement):
        found = continuous_partition(statistic, belief)
    else:
        # A conjugate prior's parameters count the zeros first.
        beta = getattr(problem, "hyper", None) if isinstance(statistic, Successes) else None
        found = whole_partition(statistic, belief, None if beta is None else beta[::-1])
    highs = [*(found.lows[1:] - (not continuous)).tolist(), statistic.high]
    # Two categories have the point (1 - p, p), and a known parameter has an empty one.
    points = np.column_stack([1 - found.estimates, found.estimates])[:, 2 - layout.width :]
    cells = zip(
        map(layout.named, points), found.masses.tolist(), found.lows.tolist(), highs, strict=True
    )
    return StrictCode(
        model,
        n,
        found.expected_length,
        found.lower_bound,
        exact=not continuous or not layout.dimension,
        method="boundary equations from several starts" if continuous else "dynamic programming",
        statistic=statistic.name,
        cells=tuple(Cell(*cell) for cell in cells),
        locate=partial(_interval_of, statistic, found.lows),
    )


def _statistic(model: Family, layout: Layout, n: int) -> tuple[Statistic, Belief]:
    """A prior is followed to tails of 1e-12, or further where a tail can have a large mean."""
    if isinstance(model, Normal):
        if "sd" in layout.priors:
            raise ValueError("Strict MML serves a normal mean only: give sd a value")
        belief = Belief.of(layout, "mean", 8)
        return NormalMean(n, float(layout.known["sd"]), belief.median), belief
    if isinstance(model, Exponential):
        belief = Belief.of(layout, "rate", 9)
        if not belief.ends[0] > 0:  # SciPy rounds the farthest quantiles of some priors to zero.
            belief = belief._replace(depth=7)
        return MeanWait(n, 1 / belief.median), belief
    if isinstance(model, Poisson):
        return Events(n), Belief.of(layout, "rate", 7)
    return Successes(n), Belief.of(layout, "p", 7)


def _tally_code(model: Family, n: int) -> StrictCode:
    check_size(n, 2)  # Before anything of size n is made.
    problem = model.without_data(n)
    if not problem.discrete:
        raise ValueError(
            "of continuous models, Strict MML serves Normal with a known sd and Exponential, "
            f"and not {model!r}"
        )
    prior: Any = problem.layout.priors.get("p") if isinstance(model, Categorical) else None
    tallies = dirichlet_tallies(prior.alpha, n) if prior else sampled_tallies(model, problem)
    # For one observation, local search reaches the lower bound at once.
    searched = prior is not None and n > 1 and len(tallies.mass) <= subsets.MOST_VECTORS
    labels = subsets.best_partition(tallies) if searched else local.search(tallies)
    found = local.fitted_cells(tallies, labels)
    length, counts = float(found.costs.sum()), tallies.counts.astype(np.int64)
    return StrictCode(
        model,
        n,
        length,
        tallies.one_part,
        exact=searched or (tallies.error == 0 and length - tallies.one_part < 1e-12),
        method="a search over all partitions" if searched else "local search",
        statistic="the count of each outcome",
        cells=tuple(
            Cell(problem.layout.named(point), mass, counts=counts[found.labels == label])
            for label, (point, mass) in enumerate(
                zip(found.points, found.masses.tolist(), strict=True)
            )
        ),
        locate=partial(_tally_of, counts, tallies.first, found.labels),
        error=tallies.error,
    )


def _interval_of(statistic: Statistic, lows: np.ndarray, y: FloatArray) -> int:
    return int(np.searchsorted(lows, statistic.observed(y), side="right")) - 1


def _tally_of(counts: np.ndarray, first: int, labels: np.ndarray, y: FloatArray) -> int:
    outcomes = first + np.arange(counts.shape[1])
    if not (possible := np.isin(y, outcomes)).all():
        place = int(np.argmin(possible))
        raise ValueError(f"y has {y[place]:g} at position {place}, which the model cannot give")
    return int(labels[(counts == (y[:, None] == outcomes).sum(axis=0)).all(axis=1).argmax()])
