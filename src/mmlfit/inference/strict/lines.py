"""Codes for one parameter, whose cells are intervals of its sufficient statistic."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr, gammaln

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.strict.boundaries import MarginalDensity, best_cuts
from mmlfit.inference.strict.intervals import best_starts, possible_starts
from mmlfit.inference.strict.marginal import NEGLIGIBLE, PriorQuantiles, mixture, one_part_length
from mmlfit.inference.strict.statistics import Events, Measurement, Statistic

MOST_VALUES, LARGEST_VALUE = 200_000, 2_000_000
"""Of a whole-number statistic, leaving out its tails. Time grows with both."""

MOST_STANDARD_ERRORS = 20_000
"""That the prior of a continuous statistic's mean may span."""

_STEP = 1 / 8  # Of the grid in u: fine beside a standard error, and beside a cell.
_REACH = 10  # Standard errors beyond the prior's ends, where the mass is under 1e-22.
_COUNT_REACH, _WAIT_REACH = 40, 45  # Small counts, and sums of few waits, have longer tails.
_INNER_ENDS = np.array([-6.0, 6.0])  # Within the kept tails, so a span too wide is known early.
_LARGEST_DIVERGENCE = 1e12  # The negligible mass can sit where the divergence is infinite.


class IntervalPartition(NamedTuple):
    """Each cell's lowest value as users see it, its mass and its estimate; and the two lengths."""

    lows: np.ndarray
    masses: FloatArray
    estimates: FloatArray
    expected_length: float
    lower_bound: float


def whole_partition(
    statistic: Statistic, prior: PriorQuantiles, beta: Any = None
) -> IntervalPartition:
    """The exact code for counts. ``beta``, a beta prior's zeros and ones, spares the quadrature."""
    t, mass = _whole_marginal(statistic, prior, beta)
    starts = best_starts(mass, mass * t, statistic.potential)
    masses = np.add.reduceat(mass, starts)
    # Rounding can put the mean of a cell that holds only the largest value beyond that value.
    means = np.minimum(np.add.reduceat(mass * t, starts) / masses, statistic.high)
    stated = np.repeat(means, np.diff(starts, append=len(t)))
    round_off = mass @ np.minimum(statistic.divergence(t, stated), _LARGEST_DIVERGENCE)
    base = mass @ statistic.best_fit(t)
    if isinstance(statistic, Events):
        counts, shares = _whole_marginal(Events(1), prior)
        base += statistic.n * (shares @ gammaln(counts + 1))
    two_part = float(base + entr(masses).sum() + round_off)
    one_part = float(base + one_part_length(statistic, t, mass))
    lows = np.append(0, t[starts[1:]]).astype(np.int64)
    return IntervalPartition(lows, masses, statistic.parameter(means), two_part, one_part)


def continuous_partition(statistic: Measurement, prior: PriorQuantiles) -> IntervalPartition:
    """The best solution found to the boundary equations."""
    with np.errstate(all="ignore"):
        low, high = np.sort(statistic.to_u(statistic.mean(prior.ends)))
    _check_size("the prior's span in standard errors", high - low, MOST_STANDARD_ERRORS)
    u = np.arange(low - _REACH - _WAIT_REACH / math.sqrt(statistic.n), high + _REACH, _STEP)
    t = statistic.from_u(u)
    density = mixture(statistic, prior, t)
    mass = density * _STEP
    code = best_cuts(MarginalDensity(statistic, u, density))
    base = np.sum(mass * statistic.best_fit(t))
    two_part = float(base + code.cost + mass @ statistic.potential(t))
    one_part = float(base + one_part_length(statistic, t, mass, _STEP))
    lows = np.append(statistic.low, statistic.sample_mean(statistic.from_u(code.cuts)))
    return IntervalPartition(lows, code.masses, statistic.parameter(code.means), two_part, one_part)


def _whole_marginal(
    statistic: Statistic, prior: PriorQuantiles, beta: Any = None
) -> tuple[FloatArray, FloatArray]:
    low, high = statistic.mean(prior.ends)
    low = max(low - _REACH * math.sqrt(low) - _COUNT_REACH, 0)
    high = min(high + _REACH * math.sqrt(high) + _COUNT_REACH, statistic.high)
    _check_size("its largest sum", high, LARGEST_VALUE)
    _check_size("its sum's span", np.ptp(statistic.mean(prior.values(_INNER_ENDS))), MOST_VALUES)
    t = np.arange(math.floor(low), math.floor(high) + 1, dtype=np.float64)
    mass = mixture(statistic, prior, t) if beta is None else _beta_binomial(t, statistic, *beta)
    _check_size("its sum's span", len(possible_starts(mass)) - 1, MOST_VALUES)
    return t, mass / mass.sum()


def _beta_binomial(t: FloatArray, statistic: Statistic, b: float, a: float) -> FloatArray:
    """Ratios of neighbours keep more digits than log-gamma functions would."""
    ones, zeros = t[:-1], statistic.n - t[1:]
    logs = np.append(0, np.cumsum(np.log((ones + a) * (zeros + 1) / ((ones + 1) * (zeros + b)))))
    mass = np.exp(logs - logs.max())
    return mass / mass.sum() + NEGLIGIBLE


def _check_size(what: str, size: float, limit: int) -> None:
    if not size <= limit:
        raise ValueError(
            f"the problem is too large for Strict MML: {what} is about {size:,.0f}, "
            f"and the limit is {limit:,}; lower n, or narrow the prior or its tails"
        )
