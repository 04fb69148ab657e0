"""Linear algebra for a handful of dimensions, where a library call costs more than the work."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import inner


@inner
def cholesky(symmetric: FloatArray, least: FloatArray) -> tuple[FloatArray, int]:
    """The lower factor, read from the lower triangle, with each squared pivot at least ``least``.

    A negative pivot counts by its size, so a saddle gives a step downhill. The second result is
    the number of pivots that were too small.
    """
    size = len(symmetric)
    lower, mended = np.zeros((size, size)), 0
    for j in range(size):
        for i in range(j, size):
            value = symmetric[i, j]
            for k in range(j):
                value -= lower[i, k] * lower[j, k]
            if i == j:
                mended += value < least[j]
                lower[j, j] = math.sqrt(abs(value) if abs(value) > least[j] else least[j])
            else:
                lower[i, j] = value / lower[j, j]
    return lower, mended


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
