"""Expectation-maximisation, which screens mixtures and starts their search."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.mixture import NormalMixture, log_likelihood
from mmlfit.distributions.sample import SampleValues

MARGIN = 3.0
"""A mixture is worth fitting if its rough length comes within this many nats of the best."""

# A component needs a few observations: one outlier is a heavy tail, not a second population. So
# there are at least the first number of values for each, and the second in the lightest.
_VALUES_PER_COMPONENT, _FEWEST_IN_COMPONENT = 5, 3
# What the wide scale adds to a rough length, and what the order of the means saves a component.
_SCALE_COST, _ORDER_SAVING = 2, 1.5
# Steps of EM for each tenfold of the sample, which sharpens the likelihood.
_STEPS_PER_DIGIT = 20
# A floor that leaves every component some mass to divide by.
_LEAST_LOG_SHARE = -200


class _Division(NamedTuple):
    """Two halves of a component: their shares, and in its deviations their places and widths."""

    shares: tuple[float, float]
    shifts: tuple[float, float]
    widths: tuple[float, float]


# Two equal peaks, a shoulder on either side, and a core within a wide base.
_DIVISIONS = [
    _Division((0.5, 0.5), (-0.8, 0.8), (0.5, 0.5)),
    _Division((0.85, 0.15), (-0.3, 1.7), (0.7, 0.5)),
    _Division((0.15, 0.85), (-1.7, 0.3), (0.5, 0.7)),
    _Division((0.7, 0.3), (-0.01, 0.01), (0.5, 1.6)),
]


def screened_mixtures(data: SampleValues, most: int) -> list[tuple[float, NormalMixture]]:
    """Ever larger mixtures while components pay, each after its rough length; the best first."""
    n, point, found = len(data.x), np.array([1.0, *data.moments]), []
    shortest = _rough_cost(1, n) - log_likelihood(point[None], data.summary)[0]
    for count in range(2, min(most, n // _VALUES_PER_COMPONENT, len(data.summary.values) // 2) + 1):
        point, height = _grow(data, point)
        mixture = NormalMixture(data, point)
        ratios = mixture.layout.to_latent(point[None])[0, 1 - count :]
        rough = _rough_cost(count, n) + ratios @ ratios / 2 - height
        populated = point[:count].min() * n >= _FEWEST_IN_COMPONENT
        if populated and (rough < shortest + MARGIN or count == 2):
            found.append((float(rough), mixture))
        if rough > shortest + 3 * MARGIN:
            break
        shortest = min(shortest, rough)
    return sorted(found, key=lambda entry: entry[0])


def _rough_cost(count: int, n: int) -> float:
    """Half of ln n for each parameter, and the priors' part."""
    return (3 * count - 1) / 2 * math.log(n) + _SCALE_COST - _ORDER_SAVING * (count - 1)


def _grow(data: SampleValues, mixture: FloatArray) -> tuple[FloatArray, float]:
    """The likeliest mixture found with one more component, and its log-likelihood.

    Each component is split in turn, by place and by width, and all the trials run at once.
    """
    weight, mean, sd = mixture.reshape(3, -1)
    trials = []
    for index in range(len(weight)):
        for shares, shifts, widths in np.array(_DIVISIONS):
            new = [weight[index] * shares, mean[index] + sd[index] * shifts, sd[index] * widths]
            trials.append(np.hstack([np.delete(mixture.reshape(3, -1), index, axis=1), new]))
    fitted = _iterate(data, np.array(trials))
    order = np.argsort(fitted[:, 1], axis=1)[:, None]
    points = np.take_along_axis(fitted, order, axis=2).reshape(len(trials), -1)
    heights = log_likelihood(points, data.summary)
    return points[np.argmax(heights)], float(heights.max())


def _iterate(data: SampleValues, trials: FloatArray) -> FloatArray:
    """Improve mixtures of shape (trials, 3, components).

    Each component borrows one observation of the typical width, which keeps spikes away.
    """
    values, counts = data.summary.values, data.summary.counts
    weight, mean, sd = (trials[:, part, :, None] for part in range(3))
    for _ in range(int(_STEPS_PER_DIGIT * math.log10(counts.sum()))):
        terms = np.log(weight / sd) - ((values - mean) / sd) ** 2 / 2
        shares = np.exp(np.maximum(terms - terms.max(axis=1, keepdims=True), _LEAST_LOG_SHARE))
        shares *= counts / shares.sum(axis=1, keepdims=True)
        mass = shares.sum(axis=2, keepdims=True)
        mean = mean + (shares * (values - mean)).sum(axis=2, keepdims=True) / mass
        squares = (shares * (values - mean) ** 2).sum(axis=2, keepdims=True)
        weight = (mass + 0.5) / (mass + 0.5).sum(axis=1, keepdims=True)
        typical = np.exp((weight * np.log(sd)).sum(axis=1, keepdims=True))
        sd = np.maximum(np.sqrt((squares + typical**2) / (mass + 1)), data.precision / 4)
    return np.stack([weight[..., 0], mean[..., 0], sd[..., 0]], axis=1)
