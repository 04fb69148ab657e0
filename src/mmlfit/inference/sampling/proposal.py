"""A mixture of Gaussians that imitates the target, with wide copies and the prior for safety."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import vectorised
from mmlfit.core.descent import Objective
from mmlfit.core.extremes import NO_WEIGHT, TINY
from mmlfit.inference.sampling.clusters import gaussian_clusters
from mmlfit.inference.sampling.copies import Components, Template
from mmlfit.inference.sampling.effects import MixedEffects
from mmlfit.inference.sampling.multipliers import Multiplier
from mmlfit.inference.sampling.points import NEGLIGIBLE_WEIGHT, log_prior, moments, typical
from mmlfit.inference.sampling.warp import Warp
from mmlfit.models.contract import blocks

# The guards' shares: enough to bound the weights, while most draws go to the fitted components.
_WIDE_SHARE, _PRIOR_SHARE, _TAIL_SHARE = 0.15, 0.03, 0.25
# A guard for one coordinate's tail adds so many times its variance, and a trace to the others'.
_TAIL_VARIANCE, _TAIL_RIDGE = 16, 1e-9
# A few points span too few directions, so their variances grow by the first share. Any others grow
# by the second, and by the square of a float's last digits, to stay positive definite.
_FEW_POINTS_RIDGE, _RIDGE, _ROUNDING = 0.1, 1e-12, 1e-30
# The variance given to a coordinate in which all the points agree.
_FLAT_VARIANCE = 1e-4
# From so many dimensions on, chance correlations cost a proposal much. A direction is thin if its
# variance is under this share of the coordinates'.
_NOISY_DIMENSIONS, _THIN = 12, 0.1
# Rounds of EM that blend the clusters' Gaussians; a proposal need not be the best fit.
_ROUNDS = 4
# Points that place a template, or the effects.
_TYPICAL_POINTS = 512
# Points whose terms fit in the cache together.
BLOCK = 4096


class Symmetries(NamedTuple):
    """Changes of the parameters that are known to leave the energy as it is."""

    multipliers: tuple[Multiplier, ...] = ()
    components: Components | None = None


class Measured(NamedTuple):
    """For each point: the components' parts in the density, (m, c), the prior mass that a draw
    there stands for, and its place before the bending."""

    parts: FloatArray
    log_masses: FloatArray
    straight: FloatArray


@dataclass(frozen=True)
class GaussianProposal:
    """Components ``mean + factor @ noise``, with shapes (c,), (c, k) and (c, k, k).

    They are bent by the warp, all but the last, which in a guarded mixture is the prior.
    """

    shares: FloatArray
    means: FloatArray
    factors: FloatArray
    warp: Warp | None = None
    fitted: int = 0
    """How many of the components, the first ones, were fitted; the rest are guards."""
    template: Template | None = None
    """The one labelling that is sampled, where there are many."""

    @cached_property
    def inverses(self) -> FloatArray:
        return np.linalg.inv(self.factors).astype(np.float64)

    @cached_property
    def log_heights(self) -> FloatArray:
        volume = np.log(np.einsum("cii->ci", self.factors)).sum(axis=1)
        return np.log(self.shares) - volume - self.means.shape[1] / 2 * math.log(2 * math.pi)

    def log_terms(self, latent: FloatArray) -> FloatArray:
        """Each component's log-density times its share, (c, m)."""
        return self._terms_and_straight(latent)[0]

    def _terms_and_straight(self, latent: FloatArray) -> tuple[FloatArray, FloatArray]:
        straight, growth = self.warp.straight(latent) if self.warp else (latent, 0.0)
        terms = _log_terms(straight.T.copy(), self.means, self.inverses, self.log_heights)
        if self.warp:
            terms += growth
            terms[-1] = math.log(self.shares[-1]) + log_prior(latent)
        return terms, straight

    def measure(self, latent: FloatArray) -> Measured:
        terms, straight = self._terms_and_straight(latent)
        top = terms.max(axis=0)
        # Single precision makes the exponentials several times faster, and errs by 1e-7.
        parts = np.exp(np.maximum(terms - top, NO_WEIGHT), dtype=np.float32)
        total = parts.sum(axis=0)
        copies = self.template.log_copies(latent) if self.template else 0.0
        return Measured(
            (parts / total).T, log_prior(latent) - top - np.log(total) + copies, straight
        )

    def log_masses(self, latent: FloatArray) -> FloatArray:
        starts = range(0, len(latent), BLOCK)
        return np.concatenate([self.measure(latent[i : i + BLOCK]).log_masses for i in starts])

    def matched(self, latent: FloatArray) -> FloatArray:
        """The points, in the labelling that is sampled."""
        return self.template.matched(latent) if self.template else latent

    def choose(self, uniforms: FloatArray) -> IntArray:
        return np.searchsorted(np.cumsum(self.shares)[:-1], uniforms)

    def place(self, components: IntArray, noise: FloatArray, offsets: Any = 0.0) -> FloatArray:
        """Turn standard normal rows into draws from the given components, moved by the offsets."""
        straight = _place(components, noise, self.means, self.factors) + offsets
        if self.warp is None:
            return straight
        return self._unless_prior(components, straight, self.warp.latent(straight))

    def draws(self, count: int, rng: np.random.Generator) -> FloatArray:
        components = self.choose(rng.random(count))
        return self.place(components, rng.standard_normal((count, self.means.shape[1])))

    def offsets(self, components: IntArray, latent: FloatArray, straight: FloatArray) -> FloatArray:
        """Where the points lie from the means of the given components, before the bending."""
        return self._unless_prior(components, latent, straight) - self.means[components]

    def _unless_prior(self, components: IntArray, old: FloatArray, new: FloatArray) -> FloatArray:
        return np.where(components[:, None] == len(self.means) - 1, old, new)

    def guarded(self, warp: Warp | None = None) -> "GaussianProposal":
        """Add a wide copy of each component, and the prior, so that no weight can be huge."""
        size = self.means.shape[1]
        wide = (1 + 2 / math.sqrt(size)) * self.factors
        if warp and (hubs := warp.hubs):  # The long tails of a funnel are its hubs'.
            wide = self.factors.copy()
            wide[:, hubs] *= 1 + 2 / math.sqrt(len(hubs))
        narrow_share = 1 - _WIDE_SHARE - _PRIOR_SHARE
        return GaussianProposal(
            np.concatenate([narrow_share * self.shares, _WIDE_SHARE * self.shares, [_PRIOR_SHARE]]),
            np.vstack([self.means, self.means, np.zeros(size)]),
            np.concatenate([self.factors, wide, np.eye(size)[None]]),
            warp,
            len(self.shares),
        )

    def with_effects(
        self, energy: Objective, multipliers: tuple[Multiplier, ...], rng: np.random.Generator
    ) -> "GaussianProposal":
        """For a like energy, whose effects lie elsewhere."""
        if not (self.warp and self.warp.effects):
            return self
        effects = MixedEffects.of(multipliers, energy, self.draws(_TYPICAL_POINTS, rng))
        return replace(self, warp=self.warp._replace(effects=effects)) if effects else self

    def with_tails(self) -> "GaussianProposal":
        """Add a guard that is long in each coordinate: tails are often heavy one by one."""
        shares = self.shares[: self.fitted] / self.shares[: self.fitted].sum()
        mean, covariance = moments(self.means[: self.fitted], shares)
        factors = self.factors[: self.fitted]
        covariance += np.einsum("c,cij,ckj->ik", shares, factors, factors)
        size, variances = len(mean), np.diag(covariance)
        growth = _TAIL_RIDGE + _TAIL_VARIANCE * np.eye(size)[:, None]
        stretched = covariance + growth * np.diag(variances)
        return replace(
            self,
            shares=np.insert((1 - _TAIL_SHARE) * self.shares, -1, [_TAIL_SHARE / size] * size),
            means=np.insert(self.means, -1, [mean] * size, axis=0),
            factors=np.insert(self.factors, -1, np.linalg.cholesky(stretched), axis=0),
        )


def fit_proposal(
    latent: FloatArray,
    weights: FloatArray,
    effective: float,
    energy: Objective,
    symmetries: Symmetries,
    rounds: int = _ROUNDS,
) -> GaussianProposal:
    """Straighten the points, give each cluster a Gaussian, and blend those by some rounds of EM."""
    (multipliers, components), template, effects = symmetries, None, None
    if components and components.hold(energy, few := latent[typical(weights, _TYPICAL_POINTS)]):
        template = Template.of(components, few)
        latent = template.matched(latent)
    if multipliers:
        effects = MixedEffects.of(multipliers, energy, latent[typical(weights, _TYPICAL_POINTS)])
    if warp := Warp.of(latent, weights, effective, effects):
        latent = warp.straight(latent)[0]
    clusters = gaussian_clusters(latent, weights, effective)
    mixture = from_clusters(latent, weights, clusters, effective)
    for _ in range(rounds if len(clusters) > 1 else 0):
        mixture = blended(mixture, latent, weights, effective)
    return replace(mixture.guarded(warp), template=template)


def blended(
    mixture: GaussianProposal, latent: FloatArray, weights: FloatArray, effective: float
) -> GaussianProposal:
    """One round of EM."""
    parts = mixture.measure(latent).parts.T * weights
    return from_parts(latent, parts[parts.sum(axis=1) > NEGLIGIBLE_WEIGHT], effective)


def from_clusters(
    latent: FloatArray, weights: FloatArray, clusters: list[IntArray], effective: float
) -> GaussianProposal:
    parts = np.zeros((len(clusters), len(latent)))
    for row, members in zip(parts, clusters, strict=True):
        row[members] = weights[members]
    return from_parts(latent, parts, effective)


def from_parts(latent: FloatArray, parts: FloatArray, effective: float) -> GaussianProposal:
    """The Gaussian of each row of weights."""
    size, shares = latent.shape[1], parts.sum(axis=1)
    columns, weights = np.ascontiguousarray(latent.T), parts / shares[:, None]
    means, covariances = weights @ latent, np.empty((len(parts), size, size))
    for some in blocks(np.arange(len(parts)), latent.size):
        centred = columns - means[some, :, None]
        covariances[some] = (centred * weights[some, None]) @ centred.transpose(0, 2, 1)
    draws = effective * shares
    _add_ridges(covariances, means, draws)
    if size >= _NOISY_DIMENSIONS:
        covariances = np.array(list(map(_denoised, covariances, draws)))
    # A few points also understate the spread.
    factors = np.linalg.cholesky(covariances) * np.sqrt(1 + size / (draws + size))[:, None, None]
    return GaussianProposal(shares / shares.sum(), means, factors)


@vectorised
def _add_ridges(covariances: FloatArray, means: FloatArray, draws: FloatArray) -> None:
    size = means.shape[1]
    for part in range(len(means)):
        ridge = _FEW_POINTS_RIDGE if draws[part] < 2 * size + 2 else _RIDGE
        for axis in range(size):
            variance = covariances[part, axis, axis]
            floor = variance * ridge if variance > 0 else _FLAT_VARIANCE
            covariances[part, axis, axis] += floor + _ROUNDING * (1 + means[part, axis] ** 2)


def _denoised(covariance: FloatArray, draws: float) -> FloatArray:
    """Shrink the correlations by the share that is chance, unless some direction is thin."""
    size, sd = len(covariance), np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(sd, sd)
    if np.linalg.eigvalsh(correlation)[0] < _THIN:
        return covariance
    chance = min(size * (size - 1) / draws / max((correlation**2).sum() - size, TINY), 1)
    return (1 - chance) * covariance + chance * np.diag(sd**2)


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
