"""``tr(S^-1 S*)`` between two stationary processes, the heart of their divergence.

It is the dot product of the autocovariances behind ``S*`` with the diagonal sums of ``S^-1``.
Those follow from the last predictor ``a = (1, -phi_1, ...)`` and its variance ``v``, as
``sum_i (n - lag - 2i) a[i] a[i + lag] / v``, doubled for every lag but 0. The predictor ends where
the filter turns steady, so a long series costs no more than a short one unless an MA root is near
the unit circle, and then ``n log n``.
"""

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled, inner
from mmlfit.kernels.arma.filters import ArmaFilter, stationary_filter
from mmlfit.kernels.arma.polynomials import autocovariance
from mmlfit.kernels.lanes import LANES, from_blocks, lanes, sqrt, vector

_LONGEST_DIRECT = 320  # Past so many lags, Fourier transforms beat the direct sums.


def inverse_sums(ar: FloatArray, ma: FloatArray, n: int) -> tuple[FloatArray, FloatArray]:
    """For m processes in blocks: the diagonal sums of ``S^-1``, (lags, m), and ``ln |S|``, (m,)."""
    predictors, log_det = _moments(ar, ma, n, 0)
    sums = _diagonal_sums(predictors, n)
    return sums.transpose(1, 0, 2).reshape(sums.shape[1], -1), log_det.ravel()


def autocovariances(
    ar: FloatArray, ma: FloatArray, n: int, lags: int
) -> tuple[FloatArray, FloatArray]:
    """For m processes in blocks: their autocovariances, (m, lags), and ``ln |S|``, (m,)."""
    covariances, log_det = _moments(ar, ma, n, lags)
    return from_blocks(covariances), log_det.ravel()


@compiled
def _moments(ar: FloatArray, ma: FloatArray, n: int, lags: int) -> tuple[FloatArray, FloatArray]:
    """Autocovariances or, with no lags, predictors: as one kernel the filter compiles once."""
    result, log_det = np.zeros((len(ar), lags, LANES)), np.zeros((len(ar), LANES))
    for block in range(len(ar)):
        arma = stationary_filter(lanes(ar)[block], lanes(ma)[block], n)
        lanes(log_det)[block] = arma.log_det
        if lags == 0:
            result = store_predictor(arma, result, block)
        else:
            covariance = autocovariance(lanes(ar)[block], lanes(ma)[block], lags)
            for lag in range(lags):
                lanes(result)[block, lag] = covariance[lag]
    return result, log_det


@inner
def store_predictor(arma: ArmaFilter, predictors: FloatArray, block: int) -> FloatArray:
    """Put ``a / sqrt(v)`` in one block of a (blocks, lags, LANES) array, widened if need be."""
    ar, gain, rows = arma.ar, arma.gain, arma.rows
    if rows > predictors.shape[1]:
        wider = np.zeros((len(predictors), rows, LANES))
        old, new = lanes(predictors), lanes(wider)
        for earlier in range(block):
            for lag in range(old.shape[1]):
                new[earlier, lag] = old[earlier, lag]
        predictors = wider
    # The filter run backwards gives the weight of each past value in the last innovation.
    predictor, adjoint = lanes(predictors), vector(rows)
    predictor[block, 0] = sqrt(arma.precision[rows - 1])
    adjoint[0] = 0.0 - predictor[block, 0]
    for lag in range(1, rows):
        weight, carried = 0.0, 0.0
        for i in range(min(lag, ar.size)):
            weight += adjoint[lag - 1 - i] * gain[rows - 1 - lag, i]
            carried += adjoint[lag - 1 - i] * ar[i]
        predictor[block, lag], adjoint[lag] = weight, carried - weight
    return predictors


def _diagonal_sums(predictors: FloatArray, n: int) -> FloatArray:
    """Turn scaled predictors into the diagonal sums of ``S^-1``, in place."""
    lags = predictors.shape[1]
    if lags <= _LONGEST_DIRECT:
        _direct_sums(predictors, n)
        return predictors
    size = min(length << (2 * lags // length).bit_length() for length in (1, 3, 5))
    index = np.arange(lags)[:, None]
    for block in predictors:
        plain, weighted = (np.fft.rfft(a, size, axis=0) for a in (block, (n - 2 * index) * block))
        block[:] = np.fft.irfft((plain.conj() * weighted).real, size, axis=0)[:lags]
        block[1:] *= 2
    return predictors


@compiled
def _direct_sums(predictors: FloatArray, n: int) -> None:
    sums = lanes(predictors)
    lags = sums.shape[1]
    predictor, weighted = vector(lags), vector(lags)
    for block in range(len(sums)):
        for i in range(lags):
            predictor[i] = sums[block, i]
            weighted[i] = (n - 2 * i) * predictor[i]
        for lag in range(lags):
            forward, backward = 0.0, 0.0
            for i in range(lags - lag):
                forward += weighted[i] * predictor[i + lag]
                backward += weighted[i + lag] * predictor[i]
            sums[block, lag] = forward + backward if lag else forward
