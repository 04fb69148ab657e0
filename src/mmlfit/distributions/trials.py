"""The number of trials behind counts of successes. It is named exactly, with the family."""

import math
from typing import Any

import numpy as np

from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.distributions.formulas import BETA_BINOMIAL, BINOMIAL
from mmlfit.distributions.sample import SampleValues

MOST_MIXED_TRIALS = 1000
"""A beta-binomial's tails are sums over every count, so larger counts go to other families."""

# So many numbers are tried, from the largest count up to this multiple of it, where the binomial
# has long been a Poisson; then as many again around the best.
_TRIED, _MOST_MULTIPLE = 32, 10
# The moments' estimate of the correlation between trials is held within this range.
_CORRELATION_RANGE = 1e-4, 0.99


def trials_cost(trials: Any) -> Any:
    """They are log-uniform from 1 to 1e12: the family's one wide scale."""
    return math.log(SCALE_LOG_WIDTH) - np.log(np.log1p(1 / trials))


def best_trials(data: SampleValues, mixed: bool) -> int:
    """The number with the shortest message, if the chance of success is fixed or ``mixed``."""
    fewest = math.ceil(max(data.high, data.filled.values[-1]))
    most = min(_MOST_MULTIPLE * fewest, 2 * MOST_MIXED_TRIALS if mixed else math.inf)
    most = max(most, fewest)
    trials = np.unique(fewest - 1 + np.geomspace(1, most - fewest + 1, _TRIED).round())
    best = _lengths(data, trials, mixed).argmin()
    low, high = trials[max(best - 1, 0)], trials[min(best + 1, len(trials) - 1)]
    trials = np.unique(np.append(np.linspace(low, high, _TRIED).round(), trials[best]))
    return int(trials[_lengths(data, trials, mixed).argmin()])


def _lengths(data: SampleValues, trials: Any, mixed: bool) -> Any:
    """At the moments' estimates of the other parameters."""
    (mean, sd), n, summary = data.moments, trials[:, None], data.filled_summary
    chance = mean / n
    if mixed:
        excess = (sd**2 / (mean * (1 - chance)) - 1) / np.maximum(n - 1, 1)
        size = 1 / np.clip(excess, *_CORRELATION_RANGE) - 1
        logs = BETA_BINOMIAL.density(summary.values, n, size * chance, size * (1 - chance))
    else:
        logs = BINOMIAL.density(summary.values, n, chance)
    return trials_cost(trials) - logs @ summary.counts
