"""Expectation-maximisation, which screens mixtures and starts their search."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.data import Data
from mmlfit.distributions.mixture import log_cells


def grow(data: Data, mixture: FloatArray) -> tuple[FloatArray, float]:
    """The likeliest mixture found with one more component, and its log-likelihood.

    Each component is split in turn, by place and by width, and all the trials run at once.
    """
    weight, mean, sd = mixture.reshape(3, -1)
    trials = []
    for index in range(len(weight)):
        for share, shifts, widths in _SPLITS:
            halves = weight[index] * np.array([share, 1 - share]), mean[index] + sd[index] * shifts
            new = np.array([*halves, sd[index] * widths])
            trials.append(np.hstack([np.delete(mixture.reshape(3, -1), index, axis=1), new]))
    fitted = _iterate(data, np.array(trials))
    order = np.argsort(fitted[:, 1], axis=1)[:, None]
    points = np.take_along_axis(fitted, order, axis=2).reshape(len(trials), -1)
    values, counts = data.summary
    heights = log_cells(points, values, data.precision) @ counts
    return points[np.argmax(heights)], float(heights.max())


_SPLITS = [
    (0.5, np.array([-0.8, 0.8]), np.array([0.5, 0.5])),
    (0.85, np.array([-0.3, 1.7]), np.array([0.7, 0.5])),
    (0.15, np.array([-1.7, 0.3]), np.array([0.5, 0.7])),
    (0.7, np.array([-0.01, 0.01]), np.array([0.5, 1.6])),
]


def _iterate(data: Data, trials: FloatArray) -> FloatArray:
    """Improve mixtures of shape (trials, 3, components).

    Each component borrows one observation of the typical width, which keeps spikes away.
    """
    values, counts = data.summary
    weight, mean, sd = (trials[:, part, :, None] for part in range(3))
    for _ in range(int(20 * math.log10(counts.sum()))):
        terms = np.log(weight / sd) - ((values - mean) / sd) ** 2 / 2
        shares = np.exp(np.maximum(terms - terms.max(axis=1, keepdims=True), -200))
        shares *= counts / shares.sum(axis=1, keepdims=True)
        mass = shares.sum(axis=2, keepdims=True)
        mean = mean + (shares * (values - mean)).sum(axis=2, keepdims=True) / mass
        squares = (shares * (values - mean) ** 2).sum(axis=2, keepdims=True)
        weight = (mass + 0.5) / (mass + 0.5).sum(axis=1, keepdims=True)
        typical = np.exp((weight * np.log(sd)).sum(axis=1, keepdims=True))
        sd = np.maximum(np.sqrt((squares + typical**2) / (mass + 1)), data.precision / 4)
    return np.stack([weight[..., 0], mean[..., 0], sd[..., 0]], axis=1)
