"""Lag polynomials, their partial autocorrelations and their autocovariances.

Signs follow statsmodels: ``z[t] = sum(ar[i] z[t-1-i]) + e[t] + sum(ma[i] e[t-1-i])``.
"""

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import inner
from mmlfit.kernels.lanes import LaneArray, vector


def from_partial(partial: FloatArray) -> FloatArray:
    """AR coefficients from rows of partial autocorrelations: in (-1, 1), the stationary ones."""
    ar = partial.copy()
    for k in range(1, ar.shape[1]):
        ar[:, :k] -= ar[:, k, None] * ar[:, k - 1 :: -1]
    return ar


def to_partial(ar: FloatArray) -> FloatArray:
    """Undo `from_partial`. A model that is not stationary gets a value outside (-1, 1), or NaN."""
    partial = ar.copy()
    with np.errstate(divide="ignore", invalid="ignore"):
        for k in range(partial.shape[1] - 1, 0, -1):
            last = partial[:, k, None]
            partial[:, :k] = (partial[:, :k] + last * partial[:, k - 1 :: -1]) / (1 - last**2)
    return partial


@inner
def from_pacf(pacf: LaneArray, start: int | np.int64, order: int) -> LaneArray:
    """`from_partial` on lanes, for ``pacf[start : start + order]``."""
    ar = vector(order)
    for k in range(order):
        _step_up(ar, k, pacf[start + k])
    return ar


@inner
def _step_up(ar: LaneArray, order: int, reflection: LaneArray) -> None:
    for i in range((order + 1) // 2):
        low, high = ar[i], ar[order - 1 - i]
        ar[i], ar[order - 1 - i] = low - reflection * high, high - reflection * low
    ar[order] = reflection


@inner
def multiply(first: LaneArray, second: LaneArray, period: int | np.int64, size: int) -> LaneArray:
    """The coefficients ``c`` of ``1 - c(B) = (1 - first(B)) (1 - second(B**period))``, padded."""
    product = vector(size)
    for i in range(first.size):
        product[i] = first[i]
    for j in range(second.size):
        lag = (j + 1) * period
        product[lag - 1] += second[j]
        for i in range(first.size):
            if lag + i < size:
                product[lag + i] -= first[i] * second[j]
    return product


@inner
def autocovariance(ar: LaneArray, ma: LaneArray, count: int) -> LaneArray:
    """The autocovariances at lags 0 to ``count - 1``, for innovations of unit variance.

    ``ar`` and ``ma`` have the same length. The work is done by Levinson's recursion, backwards and
    then forwards, which unlike the usual linear system needs no pivoting and so suits lanes.
    """
    size = ar.size
    pacf, work = vector(size), vector(size)
    for i in range(size):
        work[i] = ar[i]
    for k in range(size - 1, -1, -1):
        pacf[k] = work[k]
        _step_up(work, k, 0.0 - pacf[k])
        shrink = 1.0 / (1.0 - pacf[k] * pacf[k])
        for i in range(k):
            work[i] = work[i] * shrink
    pure = vector(max(count, size + 1) + size)
    pure[0] = 1.0
    for k in range(size):
        pure[0] /= 1.0 - pacf[k] * pacf[k]
    for lag in range(1, pure.size):
        if lag <= size:
            _step_up(work, lag - 1, pacf[lag - 1])
        value = 0.0
        for i in range(min(lag, size)):
            value += work[i] * pure[lag - 1 - i]
        pure[lag] = value
    covariance = vector(count)
    for shift in range(size + 1):
        overlap = 0.5 if shift == 0 else ma[shift - 1]
        for i in range(size - shift):
            overlap += ma[i] * ma[i + shift] * (0.5 if shift == 0 else 1.0)
        for lag in range(count):
            covariance[lag] += overlap * (pure[lag + shift] + pure[abs(lag - shift)])
    return covariance
