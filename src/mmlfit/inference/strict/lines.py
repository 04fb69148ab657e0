"""Codes for one parameter, whose cells are intervals of its sufficient statistic."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr, gammaln

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.strict.boundaries import Density, best_cuts
from mmlfit.inference.strict.intervals import best_starts, possible_starts
from mmlfit.inference.strict.marginal import NEGLIGIBLE, Belief, mixture, one_part_length
from mmlfit.inference.strict.statistics import Events, Measurement, Statistic

MOST_VALUES, LARGEST_VALUE = 200_000, 2_000_000
"""Of a whole-number statistic, leaving out its tails. Time grows with both."""

MOST_STANDARD_ERRORS = 20_000
"""That the prior of a continuous statistic's mean may span."""

_STEP = 1 / 8


class Partition(NamedTuple):
    """Each cell's lowest value as users see it, its mass and its estimate; and the two lengths."""

    lows: np.ndarray
    masses: FloatArray
    estimates: FloatArray
    expected_length: float
    lower_bound: float


def whole_partition(statistic: Statistic, belief: Belief, beta: Any = None) -> Partition:
    """The exact code for counts. ``beta`` holds a Bernoulli model's beta prior, as a shortcut."""
    t, mass = _whole_marginal(statistic, belief, beta)
    starts = best_starts(mass, mass * t, statistic.potential)
    masses = np.add.reduceat(mass, starts)
    means = np.add.reduceat(mass * t, starts) / masses
    sizes = np.diff(starts, append=len(t))
    # The negligible mass can sit where the divergence is infinite.
    round_off = mass @ np.minimum(statistic.divergence(t, np.repeat(means, sizes)), 1e12)
    base = mass @ statistic.best_fit(t)
    if isinstance(statistic, Events):
        counts, shares = _whole_marginal(Events(1), belief)
        base += statistic.n * (shares @ gammaln(counts + 1))
    lengths = base + entr(masses).sum() + round_off, base + one_part_length(statistic, t, mass)
    lows = np.append(0, t[starts[1:]]).astype(np.int64)
    return Partition(lows, masses, statistic.parameter(means), *map(float, lengths))


def continuous_partition(statistic: Measurement, belief: Belief) -> Partition:
    """The best solution found to the boundary equations."""
    with np.errstate(all="ignore"):
        low, high = np.sort(statistic.to_u(statistic.mean(belief.ends)))
    if not high - low <= MOST_STANDARD_ERRORS:
        raise ValueError(
            f"the problem is too large for Strict MML: the prior spans {high - low:,.0f} standard "
            f"errors, and the limit is {MOST_STANDARD_ERRORS:,}; lower n, or narrow the prior or "
            "its tails"
        )
    # A sum of few waiting times has a long lower tail in u.
    u = np.arange(low - 10 - 45 / math.sqrt(statistic.n), high + 10, _STEP)
    t = statistic.from_u(u)
    density = mixture(statistic, belief, t)
    mass = density * _STEP
    code = best_cuts(Density(statistic, u, density))
    base = np.sum(mass * statistic.best_fit(t))
    two_part = base + code.cost + mass @ statistic.potential(t)
    one_part = base + one_part_length(statistic, t, mass, _STEP)
    lows = np.append(statistic.low, statistic.shown(statistic.from_u(code.cuts)))
    return Partition(
        lows, code.masses, statistic.parameter(code.means), float(two_part), float(one_part)
    )


def _whole_marginal(
    statistic: Statistic, belief: Belief, beta: Any = None
) -> tuple[FloatArray, FloatArray]:
    low, high = statistic.mean(belief.ends)
    low = max(low - 10 * math.sqrt(low) - 40, 0)
    high = min(high + 10 * math.sqrt(high) + 40, statistic.high)
    _check_size("reaches", high, LARGEST_VALUE)
    inner = np.ptp(statistic.mean(belief.values(np.array([-6.0, 6.0]))))
    _check_size("spans", inner, MOST_VALUES)
    t = np.arange(math.floor(low), math.floor(high) + 1, dtype=np.float64)
    mass = mixture(statistic, belief, t) if beta is None else _beta_binomial(t, statistic, *beta)
    _check_size("spans", len(possible_starts(mass)) - 1, MOST_VALUES)
    return t, mass / mass.sum()


def _beta_binomial(t: FloatArray, statistic: Statistic, a: float, b: float) -> FloatArray:
    """Ratios of neighbours keep more digits than log-gamma functions would."""
    ones, zeros = t[:-1], statistic.n - t[1:]
    logs = np.append(0, np.cumsum(np.log((ones + a) * (zeros + 1) / ((ones + 1) * (zeros + b)))))
    mass = np.exp(logs - logs.max())
    return mass / mass.sum() + NEGLIGIBLE


def _check_size(verb: str, size: float, limit: int) -> None:
    if not size <= limit:
        raise ValueError(
            f"the problem is too large for Strict MML: its statistic {verb} about {size:,.0f}, "
            f"and the limit is {limit:,}; lower n, or narrow the prior or its tails"
        )
