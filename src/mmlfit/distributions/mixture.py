"""Mixtures of normal distributions."""

import math
from typing import Any

import numpy as np
from scipy.linalg import helmert
from scipy.special import log_ndtr, ndtri_exp

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import NO_WEIGHT, TINY
from mmlfit.core.intervals import Intervals, NormalTails
from mmlfit.distributions.sample import SampleValues
from mmlfit.distributions.scipy_extensions import normal_mixture
from mmlfit.models.contract import Divergences, Problem, in_blocks
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Dirichlet, Prior, default_scale

# The edges of the panels around each component, in its deviations, and the rule within each.
_PANELS = np.array([-7, -5, -3.7, -2.6, -1.6, -0.6, 0.6, 1.6, 2.6, 3.7, 5, 7])
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
# The means' prior is so many times as wide as the data, and holds EM's within so many deviations.
_MEANS_SPREAD, _FARTHEST_MEAN = 1.5, 3
# From this many cells in a deviation on, rounding only adds to the variance.
_WIDE = 1.5
# A floor on weights, and a limit on the log-ratios of scales, that keep every term finite.
_LEAST_WEIGHT, _MOST_LOG_RATIO = 1e-100, 50


class SortedMeans(Prior):
    """Independent normals, put in order. That leaves one of the relabelled copies of a mixture.

    Each is the least of those that remain, and so takes its share of the tail above the last.
    """

    def __init__(self, centre: float, spread: float, count: int) -> None:
        super().__init__((count,))
        self.centre, self.spread, self.remaining = centre, spread, np.arange(count, 0, -1)

    def from_latent(self, latent: FloatArray) -> FloatArray:
        above = np.cumsum(log_ndtr(-latent) / self.remaining, axis=1)
        return self.centre - self.spread * ndtri_exp(np.minimum(above, -TINY))

    def to_latent(self, values: FloatArray) -> FloatArray:
        above = log_ndtr((self.centre - values) / self.spread)
        return -ndtri_exp(np.minimum(np.diff(above, prepend=0) * self.remaining, -TINY))


class SimilarScales(Prior):
    """A log-uniform scale, about which each component's is log-normal. So none is a spike."""

    def __init__(self, unit: float, count: int) -> None:
        super().__init__((count,))
        self.common, self.contrasts = default_scale(unit), helmert(count)

    def from_latent(self, latent: FloatArray) -> FloatArray:
        ratios = np.exp(np.clip(latent[:, 1:] @ self.contrasts, -_MOST_LOG_RATIO, _MOST_LOG_RATIO))
        return self.common.from_latent(latent[:, :1]) * ratios

    def to_latent(self, values: FloatArray) -> FloatArray:
        common = self.common.to_latent(np.exp(np.log(values).mean(axis=1, keepdims=True)))
        return np.hstack([common, np.log(values) @ self.contrasts.T])


class NormalMixture(Problem):
    """Points hold the weights, the means and the standard deviations. ``start`` is EM's answer."""

    unimodal = True
    likelihood_only = ("y", "observed")

    def __init__(self, data: SampleValues, start: FloatArray) -> None:
        count, (mean, sd) = len(start) // 3, data.moments
        spread = max(_MEANS_SPREAD * sd, np.abs(start[count:-count] - mean).max() / _FARTHEST_MEAN)
        priors = {
            "weight": Dirichlet(np.ones(count)),
            "mean": SortedMeans(mean, spread, count),
            "sd": SimilarScales(np.exp(np.log(start[-count:]).mean()), count),
        }
        super().__init__(data.x, Layout(priors), data.precision)
        self.observed, self.start = data.summary, start[None]
        self.cost = len(_PANELS) * len(_NODES) * count**2

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        columns = len(self.observed.values) * points.shape[1] // 3
        return in_blocks(lambda block: log_likelihood(block, self.observed), points, columns)

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        return self.divergence_to(points, stated)(stated[None])[0]

    def divergence_to(self, points: FloatArray, near: FloatArray | None = None) -> Divergences:
        """By Gauss-Legendre panels that follow each component of the nearby point."""
        if near is None:
            return super().divergence_to(points)
        _, mean, sd = near.reshape(3, -1, 1)
        edges = np.sort((mean + sd * _PANELS).ravel())
        half = np.diff(edges)[:, None] / 2
        nodes, widths = (edges[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()
        log_q = in_blocks(lambda block: _log_density(block, nodes), points, len(nodes) * len(mean))

        def divergences(stated: FloatArray) -> FloatArray:
            log_p = _log_density(stated, nodes)
            mass = widths * np.exp(log_p)
            mass *= self.n / np.maximum(mass.sum(axis=1, keepdims=True), TINY)
            return (mass * log_p).sum(axis=1, keepdims=True) - mass @ log_q.T

        return divergences

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        return self.rounded(self.distribution(stated).rvs(self.n, random_state=rng))

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        weight, mean, _ = np.split(points, 3, axis=1)
        return self.for_each_row((weight * mean).sum(axis=1, keepdims=True), X)

    def distribution(self, stated: FloatArray) -> Any:
        return normal_mixture(*stated.reshape(3, -1))


def _log_density(points: FloatArray, x: FloatArray) -> FloatArray:
    weight, mean, sd = _components(points)
    heights = np.log(weight / (sd * math.sqrt(2 * math.pi)))
    return _log_total(heights - ((x - mean) * (0.5**0.5 / sd)) ** 2)


def log_likelihood(points: FloatArray, observed: Intervals) -> FloatArray:
    """Of cells of one width, under each mixture."""
    logs, width = np.empty((len(points), len(observed.values))), observed.below + observed.above
    count = points.shape[1] // 3
    narrow = points[:, -count:].min(axis=1) < _WIDE * width
    widened = points[~narrow]
    widened[:, -count:] = np.hypot(widened[:, -count:], width / math.sqrt(12))
    logs[~narrow] = _log_density(widened, observed.values) + np.log(width)
    if narrow.any():
        weight, mean, sd = _components(points[narrow])
        cells = observed.log_probabilities(NormalTails(mean, sd))
        logs[narrow] = _log_total(np.log(weight) + cells)
    return logs @ observed.counts


def _components(points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Weights, means and standard deviations, each (components, m, 1)."""
    weight, mean, sd = np.split(points.T[..., None], 3)
    return np.maximum(weight, _LEAST_WEIGHT), mean, sd


def _log_total(terms: FloatArray) -> FloatArray:
    top = terms.max(axis=0)
    return top + np.log(np.exp(np.maximum(terms - top, NO_WEIGHT)).sum(axis=0))
