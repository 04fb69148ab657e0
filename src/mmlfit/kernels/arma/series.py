"""One series with no gaps, under blocks of stationary processes with unit innovations."""

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.kernels.arma.filters import colour, stationary_filter, whiten
from mmlfit.kernels.lanes import LANES, lanes


@compiled
def filter_series(
    ar: FloatArray, ma: FloatArray, y: FloatArray, kept: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """``y' S^-1 y``, ``ln |S|`` and the last ``kept`` innovations, each with blocks first."""
    squares, log_det = np.zeros((len(ar), 1, 1, LANES)), np.zeros((len(ar), LANES))
    errors, observed = np.zeros((len(ar), kept, 1, LANES)), np.ones(y.size, dtype=np.bool_)
    for block in range(len(ar)):
        arma = stationary_filter(lanes(ar)[block], lanes(ma)[block], y.size)
        whiten(arma, y.reshape(y.size, 1), observed, lanes(squares)[block], lanes(errors)[block])
        lanes(log_det)[block] = arma.log_det
    return squares, log_det, errors


@compiled
def draw_series(ar: FloatArray, ma: FloatArray, noise: FloatArray) -> FloatArray:
    """An exact draw of the first process, from standard normal noise."""
    arma = stationary_filter(lanes(ar)[0], lanes(ma)[0], noise.size)
    return colour(arma, noise.reshape(noise.size, 1), 0).ravel()
