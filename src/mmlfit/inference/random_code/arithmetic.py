"""Functions that give the same bits on every machine and with every library.

IEEE 754 fixes the result of + - * / and sqrt, and scaling by a power of two is exact. It leaves
exp, log and the order of a sum to each library, so those are built here from the former.
"""

from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray

_LN2 = 0.6931471805599453
_ROOT_HALF = 0.7071067811865476
_FACTORIALS = (1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880, 3628800, 39916800, 479001600)
_EXP_SERIES = tuple(1 / factorial for factorial in _FACTORIALS)
_LOG_SERIES = tuple(2 / odd for odd in range(1, 21, 2))

# Interpolates P(Z > z) exp(z**2 / 2) / t at Chebyshev points, in powers of 2t - 1; t = 4 / (4 + z).
_TAIL_SERIES = (
    0.18882128260393752, 0.15197416048697057, 0.09678435018745661, 0.0466304647789683,
    0.015099143632177714, 0.0018850431635668691, -0.0008699218103768379, -0.00040767863876185593,
    3.3327818991252096e-05, 5.768530605187958e-05, -4.483254416871743e-07, -8.613248932880523e-06,
    1.2081829073096845e-07, 1.2829364920933302e-06, -8.6368670743541e-08, -1.2983484042468024e-07,
    1.6493892081986603e-08,
)  # fmt: skip


def exp(x: Any) -> FloatArray:
    """Good to 13 digits. It is flat beyond 700 either way, short of overflow and subnormals."""
    x = np.clip(x, -700.0, 700.0)
    power = np.rint(x / _LN2)
    return np.ldexp(_polynomial(x - power * _LN2, _EXP_SERIES), power.astype(np.int32))


def log(x: Any) -> FloatArray:
    """For positive numbers; good to 15 digits."""
    fraction, power = np.frexp(np.asarray(x, dtype=np.float64))
    small = fraction < _ROOT_HALF
    fraction = fraction + fraction * small
    ratio = (fraction - 1) / (fraction + 1)
    return ratio * _polynomial(ratio * ratio, _LOG_SERIES) + (power - small) * _LN2


def normal_tail(z: FloatArray) -> FloatArray:
    """``P(Z > z)``, good to 11 digits out to z = 37."""
    size = np.minimum(np.abs(z), 37.0)
    t = 4 / (4 + size)
    tail = t * _polynomial(2 * t - 1, _TAIL_SERIES) * exp(-0.5 * size * size)
    return np.where(z < 0, 1 - tail, tail)


def product(left: FloatArray, right: FloatArray) -> FloatArray:
    """``left @ right`` for two matrices, summed in index order."""
    total = np.zeros((len(left), right.shape[1]))
    for column, row in zip(left.T, right, strict=True):
        total += column[:, None] * row
    return total


def cholesky(matrix: FloatArray) -> FloatArray:
    """The lower triangular root of a positive definite matrix."""
    rest, factor = np.array(matrix, dtype=np.float64), np.zeros(matrix.shape)
    for i in range(len(rest)):
        column = factor[i:, i] = rest[i:, i] / np.sqrt(rest[i, i])
        rest[i:, i:] -= column[:, None] * column
    return factor


def _polynomial(x: Any, coefficients: tuple[float, ...]) -> FloatArray:
    value = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        value += coefficient
        value *= x
    return value + coefficients[0]
