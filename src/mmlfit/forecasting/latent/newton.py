"""Newton's method for an objective that takes blocks of points.

Derivatives are differences along *axes* that follow the curvature, so that one step size suits a
sharp direction and a flat ridge alike. ``axes`` is lower triangular; at the minimum
``axes.T @ axes`` is the inverse curvature, and ``point + z @ axes`` standardises the objective.
"""

import math
from collections.abc import Callable

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.forecasting.latent.small_matrices import cholesky, curved_at_least, invert_lower
from mmlfit.kernels.lanes import LANES

_MOST_STEPS = 24  # a guard: Newton's method takes a handful
_DIFFERENCE = 0.05  # in standard deviations along the axes, where the objective is near quadratic
_LONGEST_MOVE = 1.25  # in those of the prior: the quadratic is not trusted farther
_RETREAT = 0.25  # the share of a step that is tried after it went uphill
_STALLED = 1 / 8  # A fall below this share of ``settled`` ends the search.
# A search may yet win this many times the gain that it foresees, and this many nats more.
_GAIN_FACTOR, _GAIN_MARGIN = 3, 2
# As a share of the prior's. Only the flatter directions are raised to it: damping them all would
# make the search seem settled, and the axes far too short.
_LEAST_CURVATURE = 0.7

Objective = Callable[[FloatArray], FloatArray]


def minimise(
    objective: Objective, point: FloatArray, axes: FloatArray, settled: float, limit: float = np.inf
) -> tuple[FloatArray, FloatArray, float]:
    """Move the first ``len(axes)`` coordinates downhill until less than ``settled`` is to be won.

    Returns the point, the axes, and the minimum less ``ln |axes|``, which is Laplace's integral.
    The search gives up once that is clearly going to stay above ``limit``.
    """
    trial, best, narrowing = point, math.inf, 0.0
    for _ in range(_MOST_STEPS):
        values = objective(_stencil(trial, axes))
        ahead, new_axes, value, gain, new_narrowing = _step(trial, axes, values)
        if not (value < best and gain < math.inf):
            if best == math.inf:
                break
            trial = point + (trial - point) * _RETREAT
            continue
        fall = best - value
        point, trial, axes, best, narrowing = trial, ahead, new_axes, value, new_narrowing
        if gain < settled:
            return trial, axes, best - gain + narrowing
        hoped = best + narrowing - _GAIN_FACTOR * gain - _GAIN_MARGIN
        if fall < settled * _STALLED or hoped > limit:
            break
    return point, axes, best + narrowing


@compiled
def _stencil(point: FloatArray, axes: FloatArray) -> FloatArray:
    """The point, a step each way along each axis, and a step along each pair, in blocks."""
    size = len(axes)
    count = 1 + size * (size + 3) // 2
    points = np.zeros(((count + LANES - 1) // LANES, point.size, LANES))
    for c in range(point.size):
        for slot in range(len(points) * LANES):
            points[slot // LANES, c, slot % LANES] = point[c]
    for c in range(size):
        slot = 1
        for i in range(size):
            for j in range(-2, i):
                step = -axes[i, c] if j == -1 else axes[i, c] + (axes[j, c] if j >= 0 else 0.0)
                points[slot // LANES, c, slot % LANES] += _DIFFERENCE * step
                slot += 1
    return points


@compiled
def _step(
    point: FloatArray, axes: FloatArray, blocks: FloatArray
) -> tuple[FloatArray, FloatArray, float, float, float]:
    """From the stencil's values: the next point and axes, the value, the gain, ``-ln |axes|``."""
    size, values = len(axes), blocks.ravel()
    back, gradient, curvature = invert_lower(axes), np.zeros(size), np.zeros((size, size))
    ahead, slot = np.zeros(size), 1
    for i in range(size):
        ahead[i], behind = values[slot] - values[0], values[slot + 1] - values[0]
        for c in range(i, size):
            gradient[c] += back[c, i] * (ahead[i] - behind) / (2 * _DIFFERENCE)
        curvature[i, i] = (ahead[i] + behind) / _DIFFERENCE**2
        for j in range(i):
            mixed = values[slot + 2 + j] - values[0] - ahead[i] - ahead[j]
            curvature[i, j] = curvature[j, i] = mixed / _DIFFERENCE**2
        slot += 2 + i
    new_axes = invert_lower(cholesky(curved_at_least(back, curvature, _LEAST_CURVATURE)))
    step, gain, narrowing = np.zeros(point.size), 0.0, 0.0
    for i in range(size):
        slope = 0.0
        for c in range(i + 1):
            slope += new_axes[i, c] * gradient[c]
        gain, narrowing = gain + slope * slope / 2, narrowing - math.log(new_axes[i, i])
        for c in range(i + 1):
            step[c] -= slope * new_axes[i, c]
    longest = _LONGEST_MOVE
    for c in range(size):
        longest = max(longest, abs(step[c]))
    for c in range(point.size):
        step[c] = point[c] + step[c] * _LONGEST_MOVE / longest
    return step, new_axes, values[0], gain, narrowing
