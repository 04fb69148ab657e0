"""Straighten curved ridges, so that few Gaussians can follow many of them at once.

A shear takes a product of two coordinates from a third. It keeps volumes, and is undone exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.sampling.cells import moments

_MOST_DIMENSIONS, _MOST_POINTS = 24, 2048


class Shear(NamedTuple):
    target: int
    first: int
    second: int
    centre: FloatArray
    slope: float

    def shift(self, latent: FloatArray) -> FloatArray:
        first, second = (latent[:, axis] - self.centre[axis] for axis in (self.first, self.second))
        # Far out, shears of shears would overflow.
        return np.clip(self.slope * first * second, -1e3, 1e3)


def straightened(latent: FloatArray, shears: tuple[Shear, ...]) -> FloatArray:
    latent = latent.copy() if shears else latent
    for shear in shears:
        latent[:, shear.target] -= shear.shift(latent)
    return latent


def bent(latent: FloatArray, shears: tuple[Shear, ...]) -> FloatArray:
    return straightened(latent, tuple(s._replace(slope=-s.slope) for s in reversed(shears)))


def find_shears(latent: FloatArray, weights: FloatArray, worth: float) -> tuple[Shear, ...]:
    """Add the shear that explains most, while one explains much more than chance would."""
    size, shears = latent.shape[1], []
    kept = np.flatnonzero(weights > 1e-2 / len(weights))
    kept = kept[:: 1 + len(kept) // _MOST_POINTS]
    latent, weights = latent[kept], weights[kept] / weights[kept].sum()
    least = max(0.35, (30 + 6 * math.log(size)) / min(worth, 1 / (weights @ weights)))
    for _ in range(size if 1 < size <= _MOST_DIMENSIONS and least < 1 else 0):
        if (shear := _best_shear(latent, weights, least)) is None:
            break
        latent = straightened(latent, (shear,))
        shears.append(shear)
    return tuple(shears)


def _best_shear(latent: FloatArray, weights: FloatArray, least: float) -> Shear | None:
    """The shear that removes the largest share of a coordinate's variance, given the others."""
    centre, covariance = moments(latent, weights)
    sd, size = np.sqrt(np.diag(covariance)), len(centre)
    if not sd.min() > 1e-12:
        return None
    scores = (latent - centre) / sd
    precision = np.linalg.inv(covariance / np.outer(sd, sd) + 1e-12 * np.eye(size))
    first, second = np.triu_indices(size)
    products = scores[:, first] * scores[:, second]
    cross = (scores.T * weights) @ products
    partial, own = precision @ cross, np.diag(precision)[:, None]
    # What remains of each product's variance, given every coordinate but the target.
    left = weights @ products**2 - (weights @ products) ** 2 - (cross * partial).sum(axis=0)
    left = np.maximum(left + partial**2 / own, 1e-9)
    axes = np.arange(size)[:, None]
    shares = np.where((axes == first) | (axes == second), 0, partial**2 / own / left)
    target, pair = np.unravel_index(np.argmax(shares), shares.shape)
    if not shares[target, pair] > least:
        return None
    a, b = first[pair], second[pair]
    slope = (partial / own / left)[target, pair] * sd[target] / (sd[a] * sd[b])
    return Shear(int(target), int(a), int(b), centre, float(slope))
