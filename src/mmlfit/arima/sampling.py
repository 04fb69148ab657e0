"""Quasi-random importance sampling of a candidate's latent coordinates.

The proposal mixes the prior (so that a common-factor ridge is not lost), Laplace's approximation,
and a fit to the last round's sample at two widths. Every part has Student tails.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mmlfit.arima.design import Design
from mmlfit.arima.posterior import Evaluation, Shape, coefficients, evaluate
from mmlfit.arima.small_matrices import cholesky, invert_lower
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.models.arma.lanes import LANES, exp, lanes, largest, log, maximum, sqrt, total, vector

# Generates a lattice that is even at every size from 8 to 2048 points.
_GENERATOR = (1, 807, 483, 83, 689, 535, 661, 583, 239, 521, 849, 893, 557, 507, 413, 129)

# Which part fills each of eight successive blocks, and each part's share and width.
_PRIOR, _LAPLACE, _WIDE, _FITTED = range(4)
_PARTS = (_FITTED, _LAPLACE, _FITTED, _WIDE, _FITTED, _PRIOR, _FITTED, _WIDE)
_SHARES, _WIDTHS = (1 / 8, 1 / 8, 1 / 4, 1 / 2), (0.8, 0.9, 1.25, 0.8)

_FIRST_BLOCKS, _MOST_BLOCKS = 8, 512


class Sample(NamedTuple):
    """Weighted latent points, in blocks."""

    points: FloatArray
    found: Evaluation
    log_mass: FloatArray  # of the prior
    weight: FloatArray  # of the posterior; sums to 1
    one_part: float
    error: float
    mean: FloatArray
    coefficients: FloatArray  # posterior mean


def sample_posterior(
    design: Design, shape: Shape, mode: FloatArray, axes: FloatArray, tolerance: float, seed: int
) -> Sample:
    """Draw ever larger samples, each fitted to the last, until the error is within tolerance."""
    mean, fitted, blocks = mode, axes, _FIRST_BLOCKS
    while True:
        base = _base_points(mode.size, blocks, seed)
        points, log_mass = _propose(base, mode, axes, mean, fitted)
        found = Evaluation(*evaluate(design, shape, points, 0))
        weight, one_part, error, mean, fitted, beta = _weigh(
            points, log_mass, found.energy, found.factors, fitted
        )
        if not error > tolerance or blocks == _MOST_BLOCKS:
            return Sample(points, found, log_mass, weight, one_part, error, mean, beta)
        blocks = min(blocks * (2 if error < 1.6 * tolerance else 4), _MOST_BLOCKS)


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
            heights[part] *= 0.375 * math.sqrt(2 * math.pi) / roots[part, i, i]
        inverse = invert_lower(roots[part])
        for i in range(size):
            for j in range(i + 1):
                inverses[part, i, j] = inverse[i, j]
    result, log_mass = np.zeros((blocks, size, LANES)), np.zeros((blocks, LANES))
    draws, points = lanes(base), lanes(result)
    for block in range(blocks):
        part, squares, density = _PARTS[block % 8], 0.0, 0.0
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
def _weigh(
    blocks: FloatArray,
    log_mass: FloatArray,
    energy: FloatArray,
    factors: FloatArray,
    axes: FloatArray,
) -> tuple[FloatArray, float, float, FloatArray, FloatArray, FloatArray]:
    """Weights; the one-part length and its error; latent mean and axes; mean coefficients.

    The error is that of independent draws, which overstates a lattice's.
    """
    count, size = blocks.shape[:2]
    result = np.zeros((count, LANES))
    points, weight, top = lanes(blocks), lanes(result), -1e300
    for block in range(count):
        value = lanes(log_mass)[block] - lanes(energy)[block]
        for c in range(size):
            value += 0.5 * points[block, c] * points[block, c]
        weight[block] = maximum(value, -1e300)
        top = max(top, largest(weight[block]))
    mass, squares = 0.0, 0.0
    for block in range(count):
        weight[block] = exp(weight[block] - top)
        mass += total(weight[block])
    mean, beta = np.zeros(size), np.zeros(factors.shape[1] - 1)
    for block in range(count):
        weight[block] /= mass
        squares += total(weight[block] * weight[block])
        for c in range(size):
            mean[c] += total(weight[block] * points[block, c])
        conditional = coefficients(lanes(factors)[block])
        for c in range(beta.size):
            # A point where the filter failed has no weight, and its NaN must not spread.
            beta[c] += total(weight[block] * maximum(conditional[c], -1e300))
    # The last axes count as two draws. Reversed order makes the factor lower triangular.
    covariance, spread = np.zeros((size, size)), vector(size)
    for block in range(count):
        for i in range(size):
            spread[i] = points[block, size - 1 - i] - mean[size - 1 - i]
            for j in range(i + 1):
                covariance[i, j] += total(weight[block] * spread[i] * spread[j])
    for i in range(size):
        for j in range(i + 1):
            for k in range(size):
                covariance[i, j] += 2 * squares * axes[k, size - 1 - i] * axes[k, size - 1 - j]
    root, fitted = cholesky(covariance, np.zeros(size)), np.zeros((size, size))
    for i in range(size):
        for j in range(i + 1):
            fitted[size - 1 - j, size - 1 - i] = root[i, j]
    error = math.sqrt(max(squares - 1 / (count * LANES), 0.0))
    return result, -top - math.log(mass), error, mean, fitted, beta
