"""Mixtures of normal distributions."""

import math
from typing import Any

import numpy as np
from scipy.linalg import helmert
from scipy.special import log_ndtr, ndtri_exp

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.data import Data
from mmlfit.distributions.extra import normal_mixture
from mmlfit.models.contract import Divergences, Problem
from mmlfit.models.general.calls import blocks
from mmlfit.models.layout import Layout
from mmlfit.models.linear import log_normal_cells
from mmlfit.models.prior_maps import Dirichlet, Prior, default_scale

_PANELS = np.array([-7, -5, -3.7, -2.6, -1.6, -0.6, 0.6, 1.6, 2.6, 3.7, 5, 7])
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class SortedMeans(Prior):
    """Independent normals, put in order. That leaves one of the relabelled copies of a mixture.

    Each is the least of those that remain, and so takes its share of the tail above the last.
    """

    def __init__(self, centre: float, spread: float, count: int) -> None:
        super().__init__((count,))
        self.centre, self.spread, self.remaining = centre, spread, np.arange(count, 0, -1)

    def from_latent(self, latent: FloatArray) -> FloatArray:
        above = np.cumsum(log_ndtr(-latent) / self.remaining, axis=1)
        return self.centre - self.spread * ndtri_exp(np.minimum(above, -1e-300))

    def to_latent(self, values: FloatArray) -> FloatArray:
        above = log_ndtr((self.centre - values) / self.spread)
        return -ndtri_exp(np.minimum(np.diff(above, prepend=0) * self.remaining, -1e-300))


class SimilarScales(Prior):
    """A log-uniform scale, about which each component's is log-normal. So none is a spike."""

    def __init__(self, unit: float, count: int) -> None:
        super().__init__((count,))
        self.common, self.contrasts = default_scale(unit), helmert(count)

    def from_latent(self, latent: FloatArray) -> FloatArray:
        ratios = np.exp(np.clip(latent[:, 1:] @ self.contrasts, -50, 50))
        return self.common.from_latent(latent[:, :1]) * ratios

    def to_latent(self, values: FloatArray) -> FloatArray:
        common = self.common.to_latent(np.exp(np.log(values).mean(axis=1, keepdims=True)))
        return np.hstack([common, np.log(values) @ self.contrasts.T])


class Mixture(Problem):
    """Points hold the weights, the means and the standard deviations. ``start`` is EM's answer."""

    unimodal = True

    def __init__(self, data: Data, start: FloatArray) -> None:
        count, (mean, sd) = len(start) // 3, data.moments
        priors = {
            "weight": Dirichlet(np.ones(count)),
            "mean": SortedMeans(
                mean, max(1.5 * sd, np.abs(start[count:-count] - mean).max() / 3), count
            ),
            "sd": SimilarScales(np.exp(np.log(start[-count:]).mean()), count),
        }
        super().__init__(data.x, Layout(priors), data.precision)
        self.distinct, self.start, self.cost = data.summary, start[None], 36 * count**2

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        values, counts = self.distinct
        parts = blocks(points, len(values) * points.shape[1] // 3)
        return np.concatenate(
            [log_cells(part, values, self.precision or 0) @ counts for part in parts]
        )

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
        parts = blocks(points, len(nodes) * len(mean))
        log_q = np.concatenate([log_density(part, nodes) for part in parts])

        def divergences(stated: FloatArray) -> FloatArray:
            log_p = log_density(stated, nodes)
            mass = widths * np.exp(log_p)
            mass *= self.n / np.maximum(mass.sum(axis=1, keepdims=True), 1e-300)
            return (mass * log_p).sum(axis=1, keepdims=True) - mass @ log_q.T

        return divergences

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        return self.rounded(self.distribution(stated).rvs(self.n, random_state=rng))

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        weight, mean, _ = np.split(points, 3, axis=1)
        return self.for_each_row((weight * mean).sum(axis=1, keepdims=True), X)

    def distribution(self, stated: FloatArray) -> Any:
        return normal_mixture(*stated.reshape(3, -1))


def log_density(points: FloatArray, x: FloatArray) -> FloatArray:
    weight, mean, sd = _components(points)
    heights = np.log(weight / (sd * math.sqrt(2 * math.pi)))
    return _log_total(heights - ((x - mean) * (0.5**0.5 / sd)) ** 2)


def log_cells(points: FloatArray, x: FloatArray, width: float) -> FloatArray:
    """The cells' log-probabilities. For wide components, rounding only adds to the variance."""
    logs = np.empty((len(points), len(x)))
    count = points.shape[1] // 3
    narrow = points[:, -count:].min(axis=1) < 1.5 * width
    widened = points[~narrow]
    widened[:, -count:] = np.hypot(widened[:, -count:], width / math.sqrt(12))
    logs[~narrow] = log_density(widened, x) + math.log(width)
    if narrow.any():
        weight, mean, sd = _components(points[narrow])
        logs[narrow] = _log_total(np.log(weight) + log_normal_cells(x - mean, sd, width))
    return logs


def _components(points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Weights, means and standard deviations, each (components, m, 1)."""
    weight, mean, sd = np.split(points.T[..., None], 3)
    return np.maximum(weight, 1e-100), mean, sd


def _log_total(terms: FloatArray) -> FloatArray:
    top = terms.max(axis=0)
    return top + np.log(np.exp(np.maximum(terms - top, -50)).sum(axis=0))
