"""A mixture of Gaussians that imitates the target, with wide copies and the prior for safety."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import vectorised
from mmlfit.inference.sampling.cells import gaussian_cells, moments
from mmlfit.inference.sampling.sample import log_prior
from mmlfit.inference.sampling.shears import Shear, bent, find_shears, straightened

_WIDE_SHARE, _PRIOR_SHARE, _TAIL_SHARE = 0.15, 0.03, 0.25


@dataclass(frozen=True)
class Gaussians:
    """Components ``mean + factor @ noise``, with shapes (c,), (c, k) and (c, k, k).

    They are bent by the shears, all but the last, which in a guarded mixture is the prior.
    """

    shares: FloatArray
    means: FloatArray
    factors: FloatArray
    shears: tuple[Shear, ...] = ()
    fitted: int = 0
    """How many of the components, the first ones, were fitted; the rest are guards."""

    @cached_property
    def inverses(self) -> FloatArray:
        return np.linalg.inv(self.factors).astype(np.float64)

    @cached_property
    def log_heights(self) -> FloatArray:
        volume = np.linalg.slogdet(self.factors)[1]
        return np.log(self.shares) - volume - self.means.shape[1] / 2 * math.log(2 * math.pi)

    def log_terms(self, latent: FloatArray) -> FloatArray:
        """Each component's log-density times its share, (c, m)."""
        columns = straightened(latent, self.shears).T.copy()
        terms = _log_terms(columns, self.means, self.inverses, self.log_heights)
        if self.shears:
            terms[-1] = math.log(self.shares[-1]) + log_prior(latent)
        return terms

    def memberships(self, latent: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each component's part in the density, (c, m), and the log-density, (m,)."""
        terms = self.log_terms(latent)
        top = terms.max(axis=0)
        # Single precision makes the exponentials several times faster, and errs by 1e-7.
        parts = np.exp(np.maximum(terms - top, -60), dtype=np.float32)
        total = parts.sum(axis=0)
        return parts / total, top + np.log(total)

    def log_density(self, latent: FloatArray) -> FloatArray:
        blocks = range(0, len(latent), 4096)
        return np.concatenate([self.memberships(latent[i : i + 4096])[1] for i in blocks])

    def choose(self, uniforms: FloatArray) -> IntArray:
        return np.searchsorted(np.cumsum(self.shares)[:-1], uniforms)

    def place(self, components: IntArray, noise: FloatArray, offsets: Any = 0.0) -> FloatArray:
        """Turn standard normal rows into draws from the given components, moved by the offsets."""
        straight = _place(components, noise, self.means, self.factors) + offsets
        return self._unless_prior(components, straight, bent(straight, self.shears))

    def offsets(self, components: IntArray, latent: FloatArray) -> FloatArray:
        """Where the points lie from the means of the given components, before the bending."""
        straight = self._unless_prior(components, latent, straightened(latent, self.shears))
        return straight - self.means[components]

    def _unless_prior(self, components: IntArray, old: FloatArray, new: FloatArray) -> FloatArray:
        return (
            np.where(components[:, None] == len(self.means) - 1, old, new) if self.shears else old
        )

    def guarded(self, shears: tuple[Shear, ...] = ()) -> "Gaussians":
        """Add a wide copy of each component, and the prior, so that no weight can be huge."""
        size = self.means.shape[1]
        wide = (1 + 2 / math.sqrt(size)) * self.factors
        narrow_share = 1 - _WIDE_SHARE - _PRIOR_SHARE
        return Gaussians(
            np.concatenate([narrow_share * self.shares, _WIDE_SHARE * self.shares, [_PRIOR_SHARE]]),
            np.vstack([self.means, self.means, np.zeros(size)]),
            np.concatenate([self.factors, wide, np.eye(size)[None]]),
            shears,
            len(self.shares),
        )

    def with_tails(self) -> "Gaussians":
        """Add a guard that is long in each coordinate: tails are often heavy one by one."""
        shares = self.shares[: self.fitted] / self.shares[: self.fitted].sum()
        mean, covariance = moments(self.means[: self.fitted], shares)
        factors = self.factors[: self.fitted]
        covariance += np.einsum("c,cij,ckj->ik", shares, factors, factors)
        size, variances = len(mean), np.diag(covariance)
        stretched = (
            covariance + np.diag(1e-9 * variances) + 16 * np.eye(size)[:, None] * np.diag(variances)
        )
        return replace(
            self,
            shares=np.insert((1 - _TAIL_SHARE) * self.shares, -1, [_TAIL_SHARE / size] * size),
            means=np.insert(self.means, -1, [mean] * size, axis=0),
            factors=np.insert(self.factors, -1, np.linalg.cholesky(stretched), axis=0),
        )


def fit_proposal(latent: FloatArray, weights: FloatArray, worth: float, rounds: int) -> Gaussians:
    """Straighten the points, give each cell a Gaussian, and blend those by some rounds of EM."""
    shears = find_shears(latent, weights, worth)
    latent = straightened(latent, shears)
    cells = gaussian_cells(latent, weights, worth)
    mixture = from_cells(latent, weights, cells, worth)
    for _ in range(rounds if len(cells) > 1 else 0):
        parts = mixture.memberships(latent)[0] * weights
        mixture = from_parts(latent, parts[parts.sum(axis=1) > 1e-9], worth)
    return mixture.guarded(shears)


def from_cells(
    latent: FloatArray, weights: FloatArray, cells: list[IntArray], worth: float
) -> Gaussians:
    parts = np.zeros((len(cells), len(latent)))
    for row, members in zip(parts, cells, strict=True):
        row[members] = weights[members]
    return from_parts(latent, parts, worth)


def from_parts(latent: FloatArray, parts: FloatArray, worth: float) -> Gaussians:
    """The Gaussian of each row of weights."""
    size, shares = latent.shape[1], parts.sum(axis=1)
    means, covariances = map(np.array, zip(*(moments(latent, row) for row in parts), strict=True))
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    # A few points span too few directions, and understate the spread of the rest.
    draws = worth * shares[:, None]
    floor = np.where(variances > 0, variances * np.where(draws < 2 * size + 2, 0.1, 1e-12), 1e-4)
    covariances = covariances + np.eye(size) * (floor + 1e-30 * (1 + means**2))[:, None]
    factors = np.linalg.cholesky(covariances) * np.sqrt(1 + size / (draws + size))[:, None]
    return Gaussians(shares / shares.sum(), means, factors)


@vectorised
def _log_terms(
    columns: FloatArray, means: FloatArray, inverses: FloatArray, log_heights: FloatArray
) -> FloatArray:
    size, count = columns.shape
    terms, white = np.empty((len(means), count)), np.empty(count)
    for c in range(len(means)):
        for i in range(count):
            terms[c, i] = log_heights[c]
        for a in range(size):
            for i in range(count):
                white[i] = 0.0
            for b in range(a + 1):  # The factors are lower triangular.
                entry, mean = inverses[c, a, b], means[c, b]
                for i in range(count):
                    white[i] += entry * (columns[b, i] - mean)
            for i in range(count):
                terms[c, i] -= 0.5 * white[i] * white[i]
    return terms


@vectorised
def _place(
    components: IntArray, noise: FloatArray, means: FloatArray, factors: FloatArray
) -> FloatArray:
    count, size = noise.shape
    latent = np.empty((count, size))
    for i in range(count):
        for a in range(size):
            total = 0.0
            for b in range(a + 1):
                total += factors[components[i], a, b] * noise[i, b]
            latent[i, a] = means[components[i], a] + total
    return latent
