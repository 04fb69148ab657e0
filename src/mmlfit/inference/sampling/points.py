"""Weighted points, which every sampler returns."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.ball import Ball, best_ball
from mmlfit.core.extremes import NO_WEIGHT
from mmlfit.core.quadrature import log_sum

if TYPE_CHECKING:
    from mmlfit.inference.sampling.proposal import GaussianProposal

NEGLIGIBLE_WEIGHT = 1e-9
"""A point or a component with less moves no moment."""

# A rise in power is found to this factor. One that costs the median chain so few nats is safe, as
# is the last where the chains agree.
_RISE_RATIO, _SAFE_LOSS, _SAFE_RISE = 1.15, 0.1, 1e-9


@dataclass(frozen=True)
class WeightedPoints:
    """Points with their energies and prior masses: independent replicates, laid end to end."""

    latent: FloatArray
    energy: FloatArray
    log_mass: FloatArray
    replicates: int
    route: str
    proposal: "GaussianProposal | None" = None
    rounds: int = 1
    """The samples that were pooled, each from a proposal of its own."""
    unseen: float = 0.0
    """The share of the mass that other evidence puts where the points do not reach."""

    @cached_property
    def log_z(self) -> float:
        """``ln E_prior exp(-energy)``."""
        return float(log_sum(self.log_mass - self.energy))

    @cached_property
    def weights(self) -> FloatArray:
        return normalised(self.log_mass - self.energy)

    @property
    def log_z_error(self) -> float:
        if self.replicates == 1:
            return 0.0
        shares = self.weights.reshape(self.replicates, -1).sum(axis=1)
        return math.hypot(shares.std(ddof=1) * math.sqrt(self.replicates), self.unseen)

    @cached_property
    def ball(self) -> Ball:
        ball = best_ball(self.energy, self.log_mass, self.replicates)
        return replace(ball, error=math.hypot(ball.error, self.unseen))

    @property
    def error(self) -> float:
        return max(self.log_z_error, self.ball.error)

    def lacking(self, unseen: float) -> "WeightedPoints":
        """The same points, with this much more error."""
        other = replace(self, unseen=math.hypot(self.unseen, unseen))
        vars(other)["weights"] = self.weights
        return other

    def thinned(self, size: int) -> "WeightedPoints":
        """At most so many points: the same leading share of each replicate, halved until so."""
        each = kept = len(self.energy) // self.replicates
        while kept * self.replicates > size and self.route != "quadrature" and kept > 1:
            kept //= 2
        index = np.flatnonzero(np.arange(len(self.energy)) % each < kept)
        log_mass = self.log_mass[index] + math.log(each / kept)
        return WeightedPoints(
            self.latent[index], self.energy[index], log_mass, self.replicates, self.route
        )


def normalised(log_weights: FloatArray) -> FloatArray:
    """Weights that sum to 1; all zero if every log-weight is -inf."""
    top = log_weights.max()
    if top == -np.inf:
        return np.zeros(len(log_weights))
    weights = np.exp(log_weights - top)
    return weights / weights.sum()


def effective_size(weights: FloatArray) -> float:
    """The number of independent draws that normalised weights are worth."""
    squares = float(weights @ weights)
    return 1 / squares if squares else 0.0


def resample(weights: FloatArray, size: int, rng: np.random.Generator) -> IntArray:
    """Systematic resampling: indices in order, each about as often as its weight says."""
    totals = np.cumsum(weights)
    return np.searchsorted(totals, (np.arange(size) + rng.random()) * (totals[-1] / size))


def typical(weights: FloatArray, size: int) -> IntArray:
    """The indices of so many points, at evenly spaced shares of their weight."""
    totals = np.cumsum(weights)
    return np.searchsorted(totals, (np.arange(size) + 0.5) * (totals[-1] / size))


def next_rise(energies: FloatArray, most: float, wanted: float) -> float:
    """The largest rise in power that leaves the wanted effective size, by bisection of its log."""
    excess = np.sort(energies[np.isfinite(energies)])
    excess -= excess[0]
    wanted = min(wanted, len(excess) * 3 / 4)

    def enough(rise: float) -> bool:
        weights = np.exp(np.maximum(-rise * excess, NO_WEIGHT))
        return bool(weights.sum() ** 2 >= wanted * (weights @ weights))

    if enough(most):
        return most
    median = excess[int(wanted)]
    low, high = min(most, _SAFE_LOSS / median if median else _SAFE_RISE), most
    while high > _RISE_RATIO * low:
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if enough(middle) else (low, middle)
    return low


def moments(latent: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The weighted mean and covariance."""
    weights = weights / weights.sum()
    mean = weights @ latent
    centred = latent - mean
    return mean, (centred.T * weights) @ centred


def log_prior(latent: FloatArray) -> FloatArray:
    return -0.5 * (np.einsum("ij,ij->i", latent, latent) + latent.shape[1] * math.log(2 * math.pi))
