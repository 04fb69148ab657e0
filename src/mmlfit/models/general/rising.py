"""The logarithm of a rising factorial, which is most of the work in families of counts."""

from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled, inner
from mmlfit.kernels.lanes import LANES, lanes, maximum, positive_log

# Stirling's series is good to 1e-11 from here on. A smaller base would overflow the shift's ratio.
_SHIFT, _LEAST_BASE = 6, 1e-200


def log_rising(base: Any, count: Any) -> FloatArray:
    """``ln Gamma(base + count) - ln Gamma(base)``, which keeps its digits at a huge base.

    Where observations share a base, each count is visited once.
    """
    if np.ndim(count) == np.ndim(base) > 1 and len(count) == 1 and np.size(base) == len(base) > 1:
        distinct, places = np.unique(count, return_inverse=True)
        return log_rising(base.reshape(-1, 1), distinct)[:, places.reshape(count.shape[1:])]
    both = np.broadcast(base, count)
    flat = np.empty((2, -(-both.size // LANES) * LANES))
    flat[:, both.size :] = 1
    for row, values in zip(flat, (base, count), strict=True):
        row[: both.size].reshape(both.shape)[...] = values
    _log_rising(*flat.reshape(2, -1, LANES))
    return flat[0, : both.size].reshape(both.shape)


@compiled
def _log_rising(bases: FloatArray, counts: FloatArray) -> None:
    for block in range(len(bases)):
        base, count = maximum(lanes(bases)[block], _LEAST_BASE), lanes(counts)[block]
        low, high = base + _SHIFT, base + count + _SHIFT
        inverse = 1.0 / low
        above, below = (base + count) * inverse, base * inverse
        for step in range(1, _SHIFT):
            above *= (base + count + step) * inverse
            below *= (base + step) * inverse
        share = count * inverse
        growth = 1.0 + share  # What this sum rounds away is added back.
        total = (low - 0.5) * (positive_log(growth) + (share - (growth - 1.0)) / growth)
        total += count * (positive_log(high) - 1.0) + positive_log(below / above)
        lanes(bases)[block] = total + _stirling_tail(1.0 / high) - _stirling_tail(inverse)


@inner
def _stirling_tail(inverse: Any) -> Any:
    square = inverse * inverse
    rest = 1 / 1260 - square * (1 / 1680 - square * (1 / 1188))
    return inverse * (1 / 12 - square * (1 / 360 - square * rest))
