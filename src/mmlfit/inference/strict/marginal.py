"""The marginal distribution of a sufficient statistic, by quadrature over any prior."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.strict.statistics import Statistic
from mmlfit.models.layout import Layout

NEGLIGIBLE = 1e-30
"""Added to every mass, so that none is zero."""

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(6)
# The divergence beyond which a node gives a value less than the negligible mass.
_BAND = 75.0
_NODES_AT_ONCE = 64  # So few have nearly the same band.
_PANELS_A_UNIT = 16  # At first, along the normal scale: enough for a smooth prior.
_NARROWEST_PANEL = 1e-12  # A jump in the prior's quantiles never narrows, so halving stops here.


class PriorQuantiles(NamedTuple):
    """A prior, as a map from standard normal values to the parameter, followed ``depth`` far."""

    layout: Layout
    name: str
    depth: float

    def values(self, latent: FloatArray) -> FloatArray:
        return self.layout.split(self.layout.from_latent(latent[:, None]))[self.name][:, -1]

    @property
    def median(self) -> float:
        return float(self.values(np.zeros(1))[0])

    @property
    def ends(self) -> FloatArray:
        return np.sort(self.values(np.array([-self.depth, self.depth])))


def mixture(statistic: Statistic, prior: PriorQuantiles, t: FloatArray) -> FloatArray:
    """The marginal probability of each of these increasing values, which cover its range."""
    means, weights = _nodes(statistic, prior)
    total = np.zeros(len(t))
    for start in range(0, len(means), _NODES_AT_ONCE):
        chunk = slice(start, start + _NODES_AT_ONCE)
        near = _band(statistic, t, means[chunk])
        total[near] += np.exp(-statistic.divergence(t[near, None], means[chunk])) @ weights[chunk]
    return total * np.exp(statistic.log_peak(t)) + NEGLIGIBLE


def one_part_length(
    statistic: Statistic, t: FloatArray, mass: FloatArray, step: float = 1
) -> float:
    """The Bayes mixture code's expected length beyond `best_fit`, from values ``step`` apart."""
    return float(entr(mass).sum() + math.log(step) + np.sum(mass * statistic.log_peak(t)))


def _nodes(statistic: Statistic, prior: PriorQuantiles) -> tuple[FloatArray, FloatArray]:
    """Gauss-Legendre nodes, on panels that each span under two standard errors."""
    edges = np.linspace(-prior.depth, prior.depth, round(2 * _PANELS_A_UNIT * prior.depth) + 1)
    means = statistic.mean(prior.values(edges))
    while True:
        middle = (means[:-1] + means[1:]) / 2
        width = statistic.divergence(means[:-1], middle) + statistic.divergence(means[1:], middle)
        wide = np.flatnonzero((width > 1) & (np.diff(edges) > _NARROWEST_PANEL))
        if not wide.size:
            break
        added = (edges[wide] + edges[wide + 1]) / 2
        edges = np.insert(edges, wide + 1, added)
        means = np.insert(means, wide + 1, statistic.mean(prior.values(added)))
    half = np.diff(edges)[:, None] / 2
    latent = (edges[:-1, None] + half * (1 + _POINTS)).ravel()
    weights = (half * _WEIGHTS).ravel() * np.exp(-(latent**2) / 2)
    return statistic.mean(prior.values(latent)), weights / weights.sum()


def _band(statistic: Statistic, t: FloatArray, means: FloatArray) -> slice:
    """The values of t to which these means give more than a negligible mass."""
    low, high = float(means.min()), float(means.max())

    def side(value: float) -> int:
        if low <= value <= high or statistic.divergence(value, min(max(value, low), high)) < _BAND:
            return 0
        return -1 if value < low else 1

    return slice(bisect_left(t, 0, key=side), bisect_left(t, 1, key=side))
