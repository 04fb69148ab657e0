"""Quadrature against a standard normal prior on a line."""

import math
from collections.abc import Callable

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import TINY

# Nats below the peak at which the integrand is cut off.
_DEPTH = 22.0
# The first grid reaches so many deviations. Each has so many nodes, and is the last if this many
# of them are live. The rounds suffice to zoom in to a float's last digit.
_REACH, _NODES, _LIVE_NODES, _MOST_ROUNDS = 8.0, 129, 40, 60


def live_range(log_factor: Callable[[FloatArray], FloatArray]) -> tuple[float, float]:
    """Zoom in on where the normal density times a factor with one basin is not negligible."""
    low, high = -_REACH, _REACH
    for _ in range(_MOST_ROUNDS):
        grid = np.linspace(low, high, _NODES)
        height = log_factor(grid) - grid**2 / 2
        if height.max() == -np.inf:
            break
        first, last = np.flatnonzero(height >= height.max() - _DEPTH)[[0, -1]]
        width = high - low
        low = grid[first - 1] if first > 0 else low - width
        high = grid[last + 1] if last < _NODES - 1 else high + width
        if first > 0 and last < _NODES - 1 and last - first > _LIVE_NODES:
            break
    return low, high


def normal_cells(low: float, high: float, places: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Nodes at these evenly spread places in (0, 1), and the logs of their prior masses."""
    nodes = low + (high - low) * places
    width = max(high - low, TINY) / places.size
    return nodes, math.log(width / math.sqrt(2 * math.pi)) - nodes**2 / 2


def log_sum(terms: np.ndarray) -> np.ndarray:
    """``ln sum exp`` over the last axis, for real or complex terms; leaner than SciPy's."""
    top = terms.real.max(axis=-1, keepdims=True)
    top[~np.isfinite(top)] = 0
    with np.errstate(divide="ignore"):
        return np.log(np.exp(terms - top).sum(axis=-1)) + top[..., 0]
