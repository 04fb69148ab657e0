"""Expectation-maximisation, which screens mixtures and finds the mode where their chains start."""

import math
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.mixtures.law import MixtureLaw
from mmlfit.distributions.mixtures.priors import FARTHEST_MEAN, MEANS_SPREAD
from mmlfit.distributions.mixtures.sums import column_logs, improve
from mmlfit.distributions.mixtures.walk import log_prior_constant
from mmlfit.distributions.sample import SampleValues

ROUGH_MARGIN = 7.0
"""A rough length that is this many nats behind the best rules a mixture out."""

MOST_COMPONENTS = 12
"""With more, short chains no longer find their way among the modes."""

FEWEST_IN_COMPONENT = 3
"""One outlier is a heavy tail, not a second population."""

# A sample has at least so many values for each component.
_VALUES_PER_COMPONENT = 5
# Components overlap, which typically makes the posterior wider by so many nats for each.
_OVERLAP = 2.0
# A component's deviation is at least this share of a cell, and of the gap in a summary.
_LEAST_CELLS, _LEAST_GAPS = 0.25, 0.7
# Steps of EM for each tenfold of the sample, which sharpens the likelihood.
_STEPS_PER_DIGIT = 20
# After this share of the steps, only so many trials go on.
_FIRST_SHARE, _FINALISTS = 0.25, 3
# A component is exchanged up to so many times, while that gains so many nats.
_MOST_EXCHANGES, _LEAST_GAIN = 4, 0.5
# With so many components, so many random starts are tried too. Their widths vary by this logarithm.
_FEWEST_SCATTERED, _SCATTERED, _SCATTER = 4, 32, 0.7
# A rival mode is within so many nats of the best. On ties, a width is this multiple of the blur.
_RIVAL_NATS, _ABOVE_BLUR = 4.0, 1.1
# A new peak is sought among runs of so many neighbouring values.
_RUNS = np.array([1, 2, 4, 8, 16])[:, None]

# The two halves of a component: their shares, and in its deviations their places and widths. They
# make two equal peaks, a shoulder on either side, or a core within a wide base.
_SHARES, _SHIFTS, _WIDTHS = np.array(
    [
        [(0.5, 0.5), (-0.8, 0.8), (0.5, 0.5)],
        [(0.85, 0.15), (-0.3, 1.7), (0.7, 0.5)],
        [(0.15, 0.85), (-1.7, 0.3), (0.5, 0.7)],
        [(0.7, 0.3), (-0.01, 0.01), (0.5, 1.6)],
    ]
).transpose(1, 0, 2)


class RoughMixtures(NamedTuple):
    """Mixtures of one size, (m, 3, components), with their rough lengths. The best is first."""

    lengths: FloatArray
    trials: FloatArray

    @classmethod
    def of(cls, lengths: FloatArray, trials: FloatArray) -> Self:
        order = np.argsort(lengths)
        return cls(lengths[order], trials[order])

    def joined(self, others: Self) -> Self:
        return self.of(*map(np.concatenate, zip(self, others, strict=True)))

    @property
    def length(self) -> float:
        return float(self.lengths[0])

    @property
    def size(self) -> int:
        return self.trials.shape[2]

    @property
    def parts(self) -> FloatArray:
        """The best one's weights, means and deviations, with the means rising."""
        return self.trials[0][:, self.trials[0, 1].argsort()]


class MixtureScreen:
    """The search on one scale: that of the values, or of their logarithms."""

    def __init__(self, data: SampleValues, of_logs: bool) -> None:
        self.data, self.law, summary = data, MixtureLaw(of_logs), data.filled_summary
        self.values = data.logs(summary.values) if of_logs else summary.values
        self.counts, gaps = summary.counts, np.diff(self.values, prepend=-np.inf, append=np.inf)
        cells = data.precision / (np.exp(self.values) if of_logs else np.ones(len(self.values)))
        # A point that stands for several values is no tie, and no component may sit on it alone.
        made_up = ~np.isin(summary.values, data.observed.values)
        self.nearest, self.loan = np.minimum(gaps[1:], gaps[:-1]), 1.0
        self.least = np.maximum(_LEAST_CELLS * cells, _LEAST_GAPS * self.nearest * made_up)
        self.least = self.least.clip(data.heap_width(of_logs))
        centre, sd = data.log_moments if of_logs else data.moments
        self.means_prior = centre, MEANS_SPREAD * sd
        self.columns, self.log_units = self.law.columns(data.tally(False, data.rounded), 0.0, 1.0)

    def grown(self, most: int) -> list[RoughMixtures]:
        """Ever larger mixtures, while components pay."""
        data, found = self.data, []
        sizes = int(data.n // _VALUES_PER_COMPONENT), len(data.observed.values) // 2
        moments = data.log_moments if self.law.of_logs else data.moments
        mixture = self._best(np.array([1.0, *moments]).reshape(1, 3, 1))
        shortest = mixture.length
        for _ in range(1, min(most, MOST_COMPONENTS, *sizes)):
            mixture = self._best(self._larger(mixture.parts))
            if not mixture.length < shortest + ROUGH_MARGIN:
                break
            found += [mixture] * self._populous(mixture)
            shortest = min(shortest, mixture.length)
        return found

    def exchanged(self, mixture: RoughMixtures) -> RoughMixtures:
        """Growth keeps its early choices. So add a component and take one away, while it gains."""
        if mixture.size >= _FEWEST_SCATTERED:
            rival = self._best(self._scattered(mixture.size))
            mixture = mixture.joined(rival) if self._populous(rival) else mixture
        for _ in range(_MOST_EXCHANGES if mixture.size > 2 else 0):
            rival = self._best(_smaller(self._best(self._larger(mixture.parts)).parts))
            if not self._populous(rival):
                break
            gain, mixture = mixture.length - rival.length, mixture.joined(rival)
            if not gain > _LEAST_GAIN:
                break
        return mixture

    def rivals(self, mixture: RoughMixtures, blur: float) -> FloatArray:
        """The best trials, and the modes where components as narrow as the blur sit on ties.

        The search keeps away from ties, but a posterior under this blur does not.
        """
        found, least = [mixture], _ABOVE_BLUR * blur
        if ((self.nearest > least) & (self.counts >= FEWEST_IN_COMPONENT)).any():
            free = copy(self)
            free.least, free.loan = self.least.clip(least), 0.0
            found.append(free.exchanged(free._best(mixture.trials.copy())))
        return np.vstack([own.trials[own.lengths < own.length + _RIVAL_NATS] for own in found])

    def _scattered(self, count: int) -> FloatArray:
        """Mixtures with means at random values, which owe nothing to the order of growth."""
        rng, shape, odds = np.random.default_rng(0), (_SCATTERED, count), np.sqrt(self.counts)
        means = rng.choice(self.values, shape, p=odds / odds.sum())
        sds = self.means_prior[1] / count * rng.lognormal(-_SCATTER, _SCATTER, shape)
        return np.stack([np.full(shape, 1 / count), means, sds], axis=1)

    def _populous(self, mixture: RoughMixtures) -> bool:
        return bool(mixture.parts[0].min() * self.data.n >= FEWEST_IN_COMPONENT)

    def _best(self, trials: FloatArray) -> RoughMixtures:
        steps = _STEPS_PER_DIGIT * math.log10(self.data.n)
        first = self._improved(trials, _FIRST_SHARE * steps)
        finalists = self._improved(first.trials[:_FINALISTS], (1 - _FIRST_SHARE) * steps)
        return finalists.joined(RoughMixtures(*(part[_FINALISTS:] for part in first)))

    def _improved(self, trials: FloatArray, steps: float) -> RoughMixtures:
        improve(trials, self.values, self.counts, self.least, self.loan, int(steps))
        return RoughMixtures.of(self._lengths(trials), trials)

    def _lengths(self, trials: FloatArray) -> FloatArray:
        """One-part lengths, as if the posterior were as narrow as labelled values would make it."""
        count, n = trials.shape[2], self.data.n
        heights = column_logs(self.columns, trials) @ self.columns.counts + self.log_units
        (weight, mean, sd), (centre, spread) = trials.transpose(1, 0, 2), self.means_prior
        log_sd = np.log(sd)
        scores = np.minimum(np.abs(mean - centre) / spread, FARTHEST_MEAN)
        prior = -(scores**2).sum(axis=1) / 2 - count * log_sd.var(axis=1) / 2
        volume = (log_sd - np.log(2 * spread**2 * weight) / 2).sum(axis=1)
        constant = log_prior_constant(count) + (3 * count - 1) / 2 * math.log(2 * math.pi / n)
        return -(heights + prior + volume + constant + _OVERLAP * count)

    def _larger(self, parts: FloatArray) -> FloatArray:
        """Mixtures with one more component: each is split in each way, and one has a new peak."""
        count, (weight, mean, sd) = parts.shape[1], parts[..., None, None]
        halves = np.stack([weight * _SHARES, mean + sd * _SHIFTS, sd * _WIDTHS], axis=2)
        trials = np.empty((count, len(_SHARES), 3, count + 1))
        trials[..., :count], trials[..., count] = parts, halves[..., 1]
        trials[range(count), :, :, range(count)] = halves[..., 0]
        peaked = np.column_stack([parts, self._missed_peak(parts)])
        return np.vstack([trials.reshape(-1, 3, count + 1), peaked[None]])

    def _missed_peak(self, parts: FloatArray) -> list[float]:
        """A component for the run of values that most exceeds what the mixture expects."""
        values, n, (weight, mean, sd) = self.values, self.data.n, parts[..., None]
        edges = np.concatenate([values[:1], (values[1:] + values[:-1]) / 2, values[-1:]])
        edges[[0, -1]] += edges[[0, -1]] - edges[[1, -2]]
        totals = np.append(0, self.counts.cumsum()), n * (weight * ndtr((edges - mean) / sd)).sum(0)
        ends = np.minimum(np.arange(len(values)) + _RUNS, len(values))
        seen, due = (total[ends] - total[:-1] for total in totals)
        gains = np.where(seen > due, seen * np.log(seen / (due + 0.5)) - seen + due, -np.inf)
        run, first = np.unravel_index(gains.argmax(), gains.shape)
        low, high = edges[first], edges[ends[run, first]]
        return [
            seen[run, first] / n / 2,
            (low + high) / 2,
            max((high - low) / 3, self.least[first]),
        ]


def _smaller(parts: FloatArray) -> FloatArray:
    """Mixtures with one component fewer: without each, and with each pair of neighbours merged."""
    count, (weight, mean, sd) = parts.shape[1], parts
    others = np.array([np.delete(np.arange(count), index) for index in range(count)])
    without = parts[:, others].transpose(1, 0, 2)
    total, gap, merged = weight[:-1] + weight[1:], np.diff(mean), without[1:].copy()
    share = weight[1:] / total
    variance = (1 - share) * (sd[:-1] ** 2 + share * gap**2) + share * sd[1:] ** 2
    pairs = np.column_stack([total, mean[:-1] + share * gap, np.sqrt(variance)])
    merged[range(count - 1), :, range(count - 1)] = pairs
    return np.ascontiguousarray(np.vstack([without, merged]))
