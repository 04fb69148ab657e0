"""The posterior's basins, from which the search for an estimate starts."""

from dataclasses import dataclass

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.sampling.clusters import gaussian_clusters
from mmlfit.inference.sampling.importance import efficiency
from mmlfit.inference.sampling.points import NEGLIGIBLE_WEIGHT, effective_size, log_prior, typical
from mmlfit.inference.sampling.proposal import from_clusters
from mmlfit.inference.sampling.warp import Warp

# A peak is a mode of its own if every path to a higher one dips this many nats.
_DIP = 1.0
# Each mode costs a search, so only so many are kept, and none with less of the posterior.
_MOST_MODES, _LIGHTEST = 6, 0.005
# A Gaussian that spans two modes wastes more than this leaves.
_EVEN = 0.7
# A lighter part of a mode, such as a spike on one datum, is no place to start.
_LEAST_PART = 0.05
# Clusters, exact draws and weighted points that suffice to show those modes.
_MOST_CLUSTERS, _MOST_DRAWS, _MOST_POINTS = 16, 2000, 10_000
# A few smooth parameters have few modes.
_FEW_CLUSTERS = 6
# Where a path is tried, from a peak to a border; and a finite stand-in for an infinite divergence.
_ALONG, _FAR = np.array([0.25, 0.5, 0.75, 1]), 1e6


@dataclass(frozen=True)
class Basin:
    """A latent point at the heart of a mode, the spread around it, and its posterior mass."""

    peak: FloatArray
    factor: FloatArray
    weight: float
    parts: tuple[tuple[FloatArray, FloatArray], ...] = ()
    """The mean and spread of each cluster, if it has several."""


def find_basins(analysis: Analysis) -> list[Basin]:
    """The modes that differ as distributions, heaviest first."""
    latent, weights, heights = _posterior_points(analysis)
    effective, layout = effective_size(weights), analysis.layout
    single = analysis.unimodal or _one_gaussian(analysis)
    single = single or (
        analysis.integrated is not None and _no_dips(analysis, latent, weights, heights)
    )
    # A curved mode would make many clusters, and its mean would lie off the curve.
    proposal = analysis.sampled.proposal if analysis.sampled else None
    warp = proposal.warp if proposal and proposal.warp else Warp()
    straight, growth = warp.straight(latent)
    most = 1 if single else _FEW_CLUSTERS if analysis.integrated else _MOST_CLUSTERS
    clusters = gaussian_clusters(straight, weights, effective, most)
    gaussians = from_clusters(latent, weights, clusters, effective)
    means = gaussians.means
    if straight is not latent:
        means = warp.latent(from_clusters(straight, weights, clusters, effective).means)
    flat_heights = heights - growth
    best = [own[np.argmax(flat_heights[own])] for own in clusters]
    # In many dimensions a cluster's mean is far higher than any of its draws.
    at_mean = _heights(analysis, means) - warp.straight(means)[1]
    peaks = np.where((at_mean > flat_heights[best])[:, None], means, latent[best])
    if len(clusters) == 1:
        return [Basin(peaks[0], gaussians.factors[0], 1.0)]
    saddles = _saddles(analysis, peaks, latent, gaussians.log_terms(latent) + heights)
    points = layout.from_latent(peaks)
    divergences = analysis.problem.divergence_to(points)(points)
    groups = _join_same(
        divergences, _join_shallow(saddles), gaussians.shares, analysis.usual_radius
    )
    basins = []
    for top in np.unique(groups):
        # A mode's highest peak may be a narrow spike, so its most central cluster stands for it.
        members = np.flatnonzero(groups == top)
        distances = np.minimum(divergences[np.ix_(members, members)], _FAR)
        centre = members[np.argmin(distances @ gaussians.shares[members])]
        weight = float(gaussians.shares[members].sum())
        heavy = members[gaussians.shares[members] > _LEAST_PART * weight]
        parts = tuple(zip(means[heavy], gaussians.factors[heavy], strict=True))
        basins.append(Basin(peaks[centre], gaussians.factors[centre], weight, parts))
    basins.sort(key=lambda basin: -basin.weight)
    return [basin for basin in basins[:_MOST_MODES] if basin.weight >= _LIGHTEST]


def _one_gaussian(analysis: Analysis) -> bool:
    """Whether one Gaussian gave such even weights that no second mode can hold much."""
    sample = analysis.sampled
    if sample is None or sample.proposal is None or sample.route != "importance":
        return False
    plain = sample.proposal.fitted == 1 and sample.proposal.warp is None
    return plain and not analysis.layout.discrete.any() and efficiency(sample) > _EVEN


def _no_dips(
    analysis: Analysis, latent: FloatArray, weights: FloatArray, heights: FloatArray
) -> bool:
    """Whether the way from each typical point to the highest has no dip in its middle."""
    chosen = typical(weights, int(1 / _LIGHTEST))
    middles = (latent[chosen] + latent[np.argmax(heights)]) / 2
    return bool((_heights(analysis, middles) > heights[chosen] - _DIP).all())


def _posterior_points(analysis: Analysis) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Latent points with their weights and log-densities."""
    draws, sample = analysis.draws, analysis.sampled
    if sample is None:
        latent = analysis.layout.to_latent(draws[:_MOST_DRAWS])
        analysis.layout.check_reach(latent.mean(axis=0))
        return latent, np.full(len(latent), 1 / len(latent)), _heights(analysis, latent)
    kept = np.flatnonzero(sample.weights > NEGLIGIBLE_WEIGHT)
    kept = kept[:: 1 + len(kept) // _MOST_POINTS]
    latent, weights = sample.latent[kept], sample.weights[kept]
    return latent, weights / weights.sum(), log_prior(latent) - sample.energy[kept]


def _heights(analysis: Analysis, latent: FloatArray) -> FloatArray:
    points = analysis.layout.from_latent(latent)
    return analysis.problem.log_likelihood(points) + log_prior(latent)


def _saddles(
    analysis: Analysis, peaks: FloatArray, latent: FloatArray, affinity: FloatArray
) -> FloatArray:
    """The lowest height on a path between each two peaks, through a point on their border.

    The diagonal holds the peaks' own heights.
    """
    first, second = np.triu_indices(len(peaks), 1)
    border = [np.argmax(np.minimum(*affinity[[i, j]])) for i, j in zip(first, second, strict=True)]
    along = _ALONG[:, None, None]
    paths = [peaks[end] + along * (latent[border] - peaks[end]) for end in (first, second)]
    heights = _heights(analysis, np.vstack([peaks, *paths[0], *paths[1][:-1]]))
    saddles = np.diag(heights[: len(peaks)])
    lowest = heights[len(peaks) :].reshape(-1, len(first)).min(axis=0)
    saddles[first, second] = saddles[second, first] = lowest
    return saddles


def _join_shallow(saddles: FloatArray) -> IntArray:
    """Label each cluster by the highest peak that it reaches without a dip."""
    heights, groups = np.diag(saddles), np.arange(len(saddles))
    first, second = np.triu_indices(len(saddles), 1)
    for pair in np.argsort(-saddles[first, second]):
        low, high = sorted(groups[[first[pair], second[pair]]], key=heights.__getitem__)
        if saddles[first[pair], second[pair]] > heights[low] - _DIP:
            groups[groups == low] = high
    return groups


def _join_same(
    divergences: FloatArray, groups: IntArray, shares: FloatArray, radius: float
) -> IntArray:
    """Join modes that give nearly one distribution, as relabelled mixtures do."""
    tops = sorted(np.unique(groups), key=lambda top: -shares[groups == top].sum())
    for place, top in enumerate(tops):
        for heavier in tops[:place]:
            if groups[heavier] == heavier and divergences[heavier, top] < radius:
                groups = np.where(groups == top, heavier, groups)
    return groups
