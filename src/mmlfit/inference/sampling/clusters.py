"""Cut a cloud of weighted points into clusters that each look Gaussian."""

import heapq
import math

import numpy as np
from scipy.special import chdtri

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled, vectorised
from mmlfit.inference.sampling.points import effective_size, moments

# Halving a Gaussian at its mean lowers the log-determinant of its covariance by this much.
_GAUSSIAN_GAIN = -math.log(1 - 2 / math.pi)
# A core ends where a Gaussian would leave this share outside.
_FAR_SHARE = 0.002
# Only the longest axes are tried, and only so many clusters made, since each costs time.
_MOST_AXES, _MOST_CLUSTERS = 12, 64
# A smaller variance, beside the largest, alone or as a pivot, is rounding.
_LEAST_RATIO, _LEAST_VARIANCE, _LEAST_PIVOT = 1e-15, 1e-28, 1e-13
# Beside its covariance a new cluster costs so many nats, and the halves need so many spare draws.
_PRICE, _SPARE_DRAWS = 2, 10


def gaussian_clusters(
    latent: FloatArray, weights: FloatArray, effective: float, most: int = _MOST_CLUSTERS
) -> list[IntArray]:
    """Halve the least Gaussian cluster, again and again, while the evidence pays for a new one.

    The points count as ``effective`` independent draws. Each cluster is an array of their indices.
    """
    if most == 1:
        return [np.flatnonzero(weights > 0)]
    size = latent.shape[1]
    price, fewest = _PRICE + size * (size + 1) / 2, size * (size + 3) + _SPARE_DRAWS
    worth = effective / effective_size(weights / weights.sum())
    clusters: list[tuple[float, int, IntArray, np.ndarray]] = []

    def add(members: IntArray) -> None:
        own = weights[members] / weights[members].sum()
        draws, evidence, side = worth * effective_size(own), 0.0, members
        if min(draws, len(members)) >= fewest:
            gain, side = _best_cut(latent[members], own)
            # By chance alone the gain strays by about draws ** -0.5.
            evidence = draws * gain - price - draws**0.5
        heapq.heappush(clusters, (-evidence, int(members[0]), members, side))

    add(np.flatnonzero(weights > 0))
    while len(clusters) < most and clusters[0][0] < 0:
        _, _, members, side = heapq.heappop(clusters)
        add(members[side])
        add(members[~side])
    return [members for _, _, members, _ in clusters]


def _best_cut(latent: FloatArray, weights: FloatArray) -> tuple[float, np.ndarray]:
    """The nats a draw that a cut gains, and its sides: across a principal axis, or round a core."""
    mean, covariance = moments(latent, weights)
    variances, axes = np.linalg.eigh(covariance)
    if not variances[0] > _LEAST_RATIO * variances[-1] or variances[-1] < _LEAST_VARIANCE:
        return 0.0, weights > 0
    white = (axes / np.sqrt(variances)).T @ (latent - mean).T
    gains = _halving_gains(white, weights, max(0, len(mean) - _MOST_AXES))
    best = int(np.argmax(gains))
    halving = abs(gains[best] - _GAUSSIAN_GAIN) / 2 if gains[best] > -np.inf else 0.0
    # Small modes that lie all round a large one leave every half as it was.
    far = np.einsum("ij,ij->j", white, white) > chdtri(len(mean), _FAR_SHARE)
    share = weights[far].sum()
    coring = share * math.log(share / _FAR_SHARE) if share > _FAR_SHARE else 0.0
    return (coring, far) if coring > halving else (halving, white[best] > 0)


@vectorised
def _halving_gains(white: FloatArray, weights: FloatArray, first: int) -> FloatArray:
    size, count = white.shape
    gains, part = np.empty(size), np.empty(count)
    mean, covariance = np.empty(size), np.empty((size, size))
    for axis in range(size):
        gains[axis] = 0.0 if axis >= first else -np.inf
        for side in range(2 if axis >= first else 0):
            mass, squares = 0.0, 0.0
            for i in range(count):
                part[i] = weights[i] if (white[axis, i] > 0) == side else 0.0
                mass += part[i]
                squares += part[i] * part[i]
            for a in range(size):
                total = 0.0
                for i in range(count):
                    total += part[i] * white[a, i]
                mean[a] = total / mass
                for b in range(a + 1):
                    total = 0.0
                    for i in range(count):
                        total += part[i] * white[a, i] * white[b, i]
                    covariance[a, b] = total / mass - mean[a] * mean[b]
            log_det = _log_determinant(covariance)
            enough = mass * mass > (size + 2) * squares and log_det > -np.inf
            gains[axis] += -mass * log_det if enough else -np.inf
    return gains


@compiled
def _log_determinant(matrix: FloatArray) -> float:
    """By elimination in the lower triangle, which is overwritten."""
    total = 0.0
    for a in range(len(matrix)):
        if not matrix[a, a] > _LEAST_PIVOT:
            return -np.inf
        total += math.log(matrix[a, a])
        for b in range(a + 1, len(matrix)):
            for c in range(a + 1, b + 1):
                matrix[b, c] -= matrix[b, a] * matrix[c, a] / matrix[a, a]
    return total
