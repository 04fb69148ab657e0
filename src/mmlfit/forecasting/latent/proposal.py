"""Quasi-random importance sampling of latent coordinates.

The proposal mixes the prior (so that a common-factor ridge is not lost), Laplace's approximation,
and a fit to the last round's sample at two widths. Every part has Student tails.
"""

import math
from functools import lru_cache

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.forecasting.latent.small_matrices import cholesky, invert_lower
from mmlfit.kernels.lanes import LANES, lanes, log, sqrt, total

# Generates a lattice that is even at every size from 8 to 2048 points.
_GENERATOR = (1, 807, 483, 83, 689, 535, 661, 583, 239, 521, 849, 893, 557, 507, 413, 129)

# Which part fills each of eight successive blocks, and each part's share and width.
_PRIOR, _LAPLACE, _WIDE, _FITTED = range(4)
_PARTS = (_FITTED, _LAPLACE, _FITTED, _WIDE, _FITTED, _PRIOR, _FITTED, _WIDE)
FEWEST_BLOCKS = len(_PARTS)
_SHARES, _WIDTHS = (1 / 8, 1 / 8, 1 / 4, 1 / 2), (0.8, 0.9, 1.25, 0.8)
_STUDENT_PEAK = 0.375  # the density at 0 of Student's t with 4 degrees

_OLD_DRAWS = 2  # The old axes count as so many draws, lest one heavy point collapse the new.


class LatentProposal:
    """``mean`` and ``axes`` are its fitted part; at first, Laplace's."""

    def __init__(self, mode: FloatArray, axes: FloatArray, seed: int) -> None:
        self.laplace, self.mean, self.axes, self.seed = (mode, axes), mode, axes, seed

    def draw(self, blocks: int) -> tuple[FloatArray, FloatArray]:
        """Points, and the log of the prior mass of each. ``blocks`` is a power of two, from 8."""
        base = _base_points(self.mean.size, blocks, self.seed)
        return _propose(base, *self.laplace, self.mean, self.axes)

    def adapt(self, points: FloatArray, weight: FloatArray) -> None:
        self.mean, self.axes = _fit_normal(points, weight, self.axes)


def even_draws(points: FloatArray, weight: FloatArray, count: int) -> FloatArray:
    """(count, k) of the weighted points, at evenly spaced shares of their weight."""
    places = weight.cumsum().searchsorted((np.arange(count) + 0.5) / count)
    return points[places // LANES, :, places % LANES]


@lru_cache(maxsize=256)
def _base_points(dimension: int, blocks: int, seed: int) -> FloatArray:
    """A shifted lattice for each part, through the quantiles of Student's t with 4 degrees."""
    rng = np.random.default_rng(seed)
    generator = np.resize(_GENERATOR, dimension)
    points, parts = np.zeros((blocks, dimension, LANES)), np.resize(_PARTS, blocks)
    for part in set(_PARTS):
        # Bit-reversed order, so that the first blocks are a lattice of their own.
        order = np.zeros(1)
        while order.size < LANES * np.count_nonzero(parts == part):
            order = np.append(order, order + 0.5 / order.size)
        unit = (np.outer(order, generator) + rng.random(dimension)) % 1
        unit[:, len(_GENERATOR) :] = rng.random(unit[:, len(_GENERATOR) :].shape)
        root = 2 * np.sqrt(unit * (1 - unit))
        depth = 2 * np.sqrt(np.maximum(np.cos(np.arccos(root) / 3) / root - 1, 0))
        quantiles = np.copysign(depth, unit - 0.5).reshape(order.size // LANES, LANES, dimension)
        points[parts == part] = quantiles.transpose(0, 2, 1)
    return points


@compiled
def _propose(
    base: FloatArray, mode: FloatArray, axes: FloatArray, mean: FloatArray, fitted: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The points, and the log of the prior mass that each stands for."""
    blocks, size = base.shape[:2]
    centres, roots = np.zeros((4, size)), np.zeros((4, size, size))
    inverses, heights = np.zeros((4, size, size)), np.zeros(4)
    for part in range(4):
        heights[part] = _SHARES[part] * blocks * LANES
        for i in range(size):
            centres[part, i] = 0.0 if part == _PRIOR else mode[i] if part == _LAPLACE else mean[i]
            for j in range(i + 1):
                own = axes[i, j] if part == _LAPLACE else fitted[i, j]
                roots[part, i, j] = _WIDTHS[part] * (1.0 * (i == j) if part == _PRIOR else own)
            heights[part] *= _STUDENT_PEAK * math.sqrt(2 * math.pi) / roots[part, i, i]
        inverse = invert_lower(roots[part])
        for i in range(size):
            for j in range(i + 1):
                inverses[part, i, j] = inverse[i, j]
    result, log_mass = np.zeros((blocks, size, LANES)), np.zeros((blocks, LANES))
    draws, points = lanes(base), lanes(result)
    for block in range(blocks):
        part, squares, density = _PARTS[block % len(_PARTS)], 0.0, 0.0
        for c in range(size):
            value = centres[part, c]
            for i in range(c, size):
                value += draws[block, i] * roots[part, i, c]
            points[block, c] = value
            squares += value * value
        for part in range(4):
            product = 1.0
            for i in range(size):
                z = 0.0
                for c in range(i, size):
                    z += (points[block, c] - centres[part, c]) * inverses[part, c, i]
                product *= 1.0 + 0.25 * z * z
            density += heights[part] / (product * product * sqrt(product))
        lanes(log_mass)[block] = -0.5 * squares - log(density)
    return result, log_mass


@compiled
def _fit_normal(
    blocks: FloatArray, shares: FloatArray, axes: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The weighted points' mean and axes."""
    count, size = blocks.shape[:2]
    points, weight = lanes(blocks), lanes(shares)
    mean, covariance, squares = np.zeros(size), np.zeros((size, size)), 0.0
    for block in range(count):
        squares += total(weight[block] * weight[block])
        for c in range(size):
            mean[c] += total(weight[block] * points[block, c])
    # In reversed order, so that the transposed factor is lower triangular.
    for i in range(size):
        for j in range(i + 1):
            row, column, moment = size - 1 - i, size - 1 - j, 0.0
            for block in range(count):
                spread = (points[block, row] - mean[row]) * (points[block, column] - mean[column])
                moment += weight[block] * spread
            covariance[i, j] = total(moment)
            for k in range(size):
                covariance[i, j] += _OLD_DRAWS * squares * axes[k, row] * axes[k, column]
    root, fitted = cholesky(covariance), np.zeros((size, size))
    for i in range(size):
        for j in range(i + 1):
            fitted[size - 1 - j, size - 1 - i] = root[i, j]
    return mean, fitted
