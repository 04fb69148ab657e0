"""The number of trials behind counts of successes.

A message names it exactly, with the family. The posterior, and so every interval, ranges over it.
"""

import math
from copy import copy
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ensemble import NEGLIGIBLE
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.distributions.formulas import BETA_BINOMIAL, BINOMIAL
from mmlfit.distributions.integral import Effort
from mmlfit.distributions.peak import PosteriorPeak
from mmlfit.distributions.sample import SampleValues
from mmlfit.distributions.single import SingleFamily
from mmlfit.inference.sampling.points import normalised, resample
from mmlfit.models.prior_maps import Prior

MOST_MIXED_TRIALS = 1000
"""A beta-binomial's tails are sums over every count, so larger counts go to other families."""

# So many numbers are tried, from the largest count up to this multiple of it, where the binomial
# has long been a Poisson; then as many again around the best.
_TRIED, _MOST_MULTIPLE = 32, 10
# The posterior is summed at so many numbers, which span those within so many nats of the best.
_NODES, _DEPTH = 20, 10.0
# The error, in nats, of each one's weight.
_NODE_TOLERANCE = 0.05
# The moments' estimate of the correlation between trials is held within this range.
_CORRELATION_RANGE = 1e-4, 0.99


class Trials(Prior):
    """The ``best`` number, which takes no coordinate, and the ``nodes`` for a sum over all."""

    discrete = True

    def __init__(self, data: SampleValues, mixed: bool) -> None:
        """The chance of success is fixed, or ``mixed``."""
        super().__init__()
        self.dimension = 0
        fewest = math.ceil(data.largest)
        most = min(_MOST_MULTIPLE * fewest, 2 * MOST_MIXED_TRIALS if mixed else math.inf)
        trials = _spaced(fewest, fewest, max(most, fewest), _TRIED)
        lengths = _lengths(data, trials, mixed)
        span = _spanning(trials, lengths < lengths.min() + _DEPTH)
        self.nodes = _spaced(fewest, *span, _NODES)
        near = np.linspace(*_spanning(trials, lengths == lengths.min()), _TRIED).round()
        near = np.append(near, trials[lengths.argmin()])
        self.best = float(near[_lengths(data, near, mixed).argmin()])

    def from_latent(self, latent: FloatArray) -> FloatArray:
        return np.full((len(latent), 1), self.best)

    def to_latent(self, values: FloatArray) -> FloatArray:
        return values[:, :0]


class FamilyWithTrials(SingleFamily):
    """Its first parameter is `Trials`, named ``n``. No other's prior depends on that."""

    number: float | None = None
    """That of the trials, if not the best."""

    @property
    def trials(self) -> Any:
        return self.layout.priors["n"]

    @property
    def naming(self) -> float:
        return float(_cost(self.trials.best))

    def from_coordinates(
        self, coordinates: FloatArray, anchor: float
    ) -> tuple[FloatArray, FloatArray]:
        points, log_prior = super().from_coordinates(coordinates, anchor)
        points[:, 0] = self.number or self.trials.best
        return points, log_prior

    def posterior_draws(
        self, peak: PosteriorPeak, size: int, rng: np.random.Generator
    ) -> FloatArray:
        nodes, points, log_weights = self.trials.nodes, [], []
        # Each node stands for the numbers that are nearer to it than to another.
        widths = np.diff([nodes[0] - 0.5, *(nodes[1:] + nodes[:-1]) / 2, nodes[-1] + 0.5])
        log_masses, given = np.log(widths) - _cost(nodes), [copy(self) for _ in nodes]
        for problem, number in zip(given, nodes, strict=True):
            problem.number = number
        peaks = [problem.peak(self.observed, peak.centre, peak.factor) for problem in given]
        shares = normalised(log_masses + [own.log_mass for own in peaks])
        for node in np.flatnonzero(shares > NEGLIGIBLE):
            effort = Effort(_NODE_TOLERANCE, 1, rng, round(shares[node] * min(size, self.cheap)))
            sample = given[node].integral(self.observed, peaks[node], effort).points
            points.append(given[node].from_coordinates(sample.latent, self.anchor)[0])
            log_weights.append(log_masses[node] + sample.log_mass - sample.energy)
        chosen = resample(normalised(np.concatenate(log_weights)), size, rng)
        return np.vstack(points)[rng.permutation(chosen)]


def _cost(trials: Any) -> Any:
    """They are log-uniform from 1 to 1e12: the family's one wide scale."""
    return math.log(SCALE_LOG_WIDTH) - np.log(np.log1p(1 / trials))


def _spaced(fewest: int, low: float, high: float, count: int) -> FloatArray:
    """Whole numbers whose excess over the fewest grows by even ratios."""
    return np.unique(fewest - 1 + np.geomspace(low - fewest + 1, high - fewest + 1, count).round())


def _spanning(trials: FloatArray, chosen: Any) -> tuple[float, float]:
    """The numbers next beyond those chosen."""
    first, last = np.flatnonzero(chosen)[[0, -1]]
    return trials[max(first - 1, 0)], trials[min(last + 1, len(trials) - 1)]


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
    return _cost(trials) - logs @ summary.counts
