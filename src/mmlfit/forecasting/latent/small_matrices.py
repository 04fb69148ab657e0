"""Linear algebra for a handful of dimensions, where a library call costs more than the work."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import inner

# Jacobi's rotations stop at this share of the diagonal, which takes a few sweeps.
_NEGLIGIBLE, _MOST_SWEEPS = 1e-10, 20


@inner
def cholesky(symmetric: FloatArray) -> FloatArray:
    """The lower factor, read from the lower triangle."""
    size = len(symmetric)
    lower = np.zeros((size, size))
    for j in range(size):
        for i in range(j, size):
            value = symmetric[i, j]
            for k in range(j):
                value -= lower[i, k] * lower[j, k]
            lower[i, j] = math.sqrt(abs(value)) if i == j else value / lower[j, j]
    return lower


@inner
def curved_at_least(vectors: FloatArray, middle: FloatArray, least: float) -> FloatArray:
    """``vectors @ middle @ vectors.T``, with each eigenvalue raised to ``least`` if it is less."""
    size = len(vectors)
    work, turned = _between(vectors, middle), np.zeros((size, size))
    for i in range(size):
        turned[i, i] = 1.0
    for _ in range(_MOST_SWEEPS):
        rotations = 0
        for i in range(size):
            for j in range(i):
                if abs(work[i, j]) > _NEGLIGIBLE * (abs(work[i, i]) + abs(work[j, j])):
                    angle = 0.5 * math.atan(2 * work[i, j] / (work[i, i] - work[j, j]))
                    cos, sin, rotations = math.cos(angle), math.sin(angle), rotations + 1
                    for k in range(size):
                        work[i, k], work[j, k] = _turn(work[i, k], work[j, k], cos, sin)
                    for k in range(size):
                        work[k, i], work[k, j] = _turn(work[k, i], work[k, j], cos, sin)
                        turned[k, i], turned[k, j] = _turn(turned[k, i], turned[k, j], cos, sin)
        if not rotations:
            break
    for i in range(size):
        if work[i, i] < least:
            work[i, i] = least
    return _between(turned, work)


@inner
def _turn(first: float, second: float, cos: float, sin: float) -> tuple[float, float]:
    return cos * first + sin * second, cos * second - sin * first


@inner
def _between(outer: FloatArray, middle: FloatArray) -> FloatArray:
    size = len(outer)
    result = np.zeros((size, size))
    for i in range(size):
        for k in range(size):
            value = 0.0
            for c in range(size):
                value += outer[i, c] * middle[c, k]
            for j in range(size):
                result[i, j] += value * outer[j, k]
    return result


@inner
def invert_lower(lower: FloatArray) -> FloatArray:
    size = len(lower)
    inverse = np.zeros((size, size))
    for j in range(size):
        for i in range(j, size):
            value = 1.0 if i == j else 0.0
            for k in range(j, i):
                value -= lower[i, k] * inverse[k, j]
            inverse[i, j] = value / lower[i, i]
    return inverse
