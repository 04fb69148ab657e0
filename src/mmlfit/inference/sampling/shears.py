"""Straighten curved ridges, so that few Gaussians can follow many of them at once.

A shear takes a product of two coordinates from a third. It keeps volumes, and is undone exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.sampling.points import moments

# The search tries every triple of coordinates, so it is held to so many of them.
_MOST_DIMENSIONS = 24
# A shear must remove this share of a variance, and as a chi-square exceed the second number by
# what the choice of three coordinates can give by chance.
_LEAST_SHARE, _CHI_SQUARE = 0.35, 30
# Far out, shears of shears would overflow.
_MOST_SHIFT = 1e3
# Floors that keep flat directions from dividing by zero.
_LEAST_SPREAD, _LEAST_REMAINDER = 1e-12, 1e-9


class Shear(NamedTuple):
    target: int
    first: int
    second: int
    centre: FloatArray
    slope: float

    def shift(self, latent: FloatArray) -> FloatArray:
        first, second = (latent[:, axis] - self.centre[axis] for axis in (self.first, self.second))
        return np.clip(self.slope * first * second, -_MOST_SHIFT, _MOST_SHIFT)


def straightened(latent: FloatArray, shears: tuple[Shear, ...]) -> FloatArray:
    latent = latent.copy() if shears else latent
    for shear in shears:
        latent[:, shear.target] -= shear.shift(latent)
    return latent


def bent(latent: FloatArray, shears: tuple[Shear, ...]) -> FloatArray:
    return straightened(latent, tuple(s._replace(slope=-s.slope) for s in reversed(shears)))


def find_shears(latent: FloatArray, weights: FloatArray, effective: float) -> tuple[Shear, ...]:
    """Add the shear that explains most, while one explains much more than chance would."""
    size, shears = latent.shape[1], []
    by_chance = (_CHI_SQUARE + 2 * math.log(size**3)) / effective
    least = max(_LEAST_SHARE, by_chance)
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
    if not sd.min() > _LEAST_SPREAD:
        return None
    scores = (latent - centre) / sd
    precision = np.linalg.inv(covariance / np.outer(sd, sd) + _LEAST_SPREAD * np.eye(size))
    first, second = np.triu_indices(size)
    products = scores[:, first] * scores[:, second]
    cross = (scores.T * weights) @ products
    partial, own = precision @ cross, np.diag(precision)[:, None]
    # What remains of each product's variance, given every coordinate but the target.
    left = weights @ products**2 - (weights @ products) ** 2 - (cross * partial).sum(axis=0)
    left = np.maximum(left + partial**2 / own, _LEAST_REMAINDER)
    axes = np.arange(size)[:, None]
    shares = np.where((axes == first) | (axes == second), 0, partial**2 / own / left)
    target, pair = np.unravel_index(np.argmax(shares), shares.shape)
    if not shares[target, pair] > least:
        return None
    a, b = first[pair], second[pair]
    slope = (partial / own / left)[target, pair] * sd[target] / (sd[a] * sd[b])
    return Shear(int(target), int(a), int(b), centre, float(slope))
