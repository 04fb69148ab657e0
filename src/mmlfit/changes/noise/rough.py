"""A quick autoregression of order 2, which seasons and independent segments both start from."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.core.extremes import TINY

# No partial autocorrelation is nearer to 1.
_LARGEST = math.tanh(9.0)


class RoughNoise(NamedTuple):
    """For each column: two partial autocorrelations, the four ``terms`` that `noise_precision`
    takes, and the innovations' variance.
    """

    pacf: FloatArray
    terms: FloatArray
    variance: FloatArray


@compiled
def rough_noise(value: FloatArray) -> RoughNoise:
    """Burg's estimate, about each column's mean. It skips gaps."""
    columns = len(value)
    noise = RoughNoise(np.zeros((columns, 2)), np.zeros((columns, 4)), np.zeros(columns))
    for c in range(columns):
        total, count = 0.0, 0
        for one in value[c]:
            total, count = (total, count) if math.isnan(one) else (total + one, count + 1)
        first = 0.0
        for lag in range(2):
            ahead, behind, both, last, before, seen = TINY, TINY, 0.0, 0.0, 0.0, 0
            for one in value[c]:
                if math.isnan(one):
                    continue
                now = one - total / count
                if seen > lag:
                    forward, backward = now - first * last, before - first * last if lag else last
                    ahead, behind = ahead + forward**2, behind + backward**2
                    both += forward * backward
                last, before, seen = now, last, seen + 1
            partial = min(max(2 * both / (ahead + behind), -_LARGEST), _LARGEST)
            noise.pacf[c, lag] = partial
            first = noise.pacf[c, 0]
            left = ahead - 2 * partial * both + partial**2 * behind
            noise.variance[c] = max(left, TINY) / max(count - 2, 1)
        noise.terms[c, 0], noise.terms[c, 1] = first * (1 - noise.pacf[c, 1]), noise.pacf[c, 1]
    return noise
