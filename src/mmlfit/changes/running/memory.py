"""The code for the noise's memory, and a climb to the memory that gives the shortest message."""

import math

import numpy as np

from mmlfit.changes.running.kalman import advance
from mmlfit.changes.running.records import (
    BLURRED,
    CURVING,
    FIRST_ORDER,
    SECOND_ORDER,
    WHITE,
    Course,
    RunningState,
)
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import bare_helper, compiled, helper

# The bounds of a shape's two entries. Past them the filter would lose digits.
_FARTHEST = (8.0, 4.0)
# So many real series are walks that this share of the first entry's prior is a normal of this sd.
# Its centre is so far past the root that n rows can just tell from 1. Without it, a bend and some
# pull towards the lines would pass for a walk's chance turns.
_WALKS, _WALK_SD, _WALK_CENTRE = 0.4, 1.2, 1.0
# The climb fits a paraboloid to steps of so many standard errors, but no longer than the second
# figure, and then moves at most so far.
_STEP, _LONGEST_STEP, _LONGEST_MOVE = 1.0, 0.3, 1.2


@compiled
def shape_cost(memory: int, shape: FloatArray, n: int) -> float:
    """Each entry is named on a grid as fine as the rows deserve, and rounding loses half a nat.

    Its prior is ``1 / (2 (1 + |x|)^2)``, but for the share of walks.
    """
    cost = 0.0
    for i in range(_entries(memory)):
        density = 1 / (2 * (1 + abs(shape[i])) ** 2)
        if i == 0:
            away = (shape[0] - math.log(n) / 2 - _WALK_CENTRE) / _WALK_SD
            walk = math.exp(-away * away / 2) / math.sqrt(2 * math.pi) / _WALK_SD
            density += _WALKS * (walk - density)
        cell = math.sqrt(12 / _information(memory, shape, i, n)) * density
        cost += 0.5 - math.log(min(cell, 1.0))
    return cost


@bare_helper
def _entries(memory: int) -> int:
    return 0 if memory == WHITE else 1 if memory == FIRST_ORDER else 2


@bare_helper
def _information(memory: int, shape: FloatArray, i: int, n: int) -> float:
    if memory == BLURRED and i:
        # That of the moving average which the steps of a blurred walk are.
        blur = math.exp(2 * shape[1])
        root = 2 * blur / (1 + 2 * blur + math.sqrt(1 + 4 * blur))
        return 4 * n * root**2 * (1 - root) / (1 + root) ** 3 + 1
    if memory == CURVING and i:
        # Only the frequencies at which the slope's walk outweighs the AR tell of it.
        size = math.exp(2 * shape[1])
        return 2 * n * min(math.sqrt(size * (1 - math.tanh(shape[0]))) + size, 1 / size) + 1
    stretch = math.exp(-2 * shape[1]) if memory == SECOND_ORDER and not i else 1.0
    return n * stretch / math.cosh(shape[i]) ** 2 + 1


@helper
def climb(course: Course, state: RunningState, c: int, misfit: float, trail: FloatArray) -> float:
    """One of Newton's steps, with the noise's size at its best. Return the nats gained.

    ``misfit`` is the part of the sum of squares that is due to the mean's prior.
    """
    shape, size, n = state.shape[c], _entries(state.memory), len(trail)
    freedom = hidden = 0.0
    for t in range(n):
        freedom += state.freedom[c, t]
        hidden += course.jitter[c] * state.weight[c, t] / state.variance[c, t]
    x, y, freedom = shape[0], shape[1], max(freedom, 1.0)
    dx = min(_STEP / math.sqrt(_information(state.memory, shape, 0, n)), _LONGEST_STEP)
    dy = min(_STEP / math.sqrt(_information(state.memory, shape, 1, n)), _LONGEST_STEP)
    # In steps: the centre, a stencil about it, and a place for the paraboloid's lowest point.
    across, up = np.zeros(7), np.zeros(7)
    across[1], across[2], up[3], up[4], across[5], up[5] = 1, -1, 1, -1, 1, 1
    lengths, factors, best = np.empty(7), np.empty(7), 0
    belief = np.empty(len(course.states) * (1 + len(course.states)))
    for trial in range(7):
        if size == 1 and 3 <= trial <= 5:
            continue
        if trial == 6:
            across[6], up[6] = _lowest(lengths, size, _LONGEST_MOVE / dx, _LONGEST_MOVE / dy)
        shape[0], shape[1] = _bounded(x + dx * across[trial], y + dy * up[trial])
        log_det, squares = advance(course, state, c, 1.0, 0, belief, trail)
        factors[trial] = (max(squares - misfit, squares / n) + hidden) / freedom
        lengths[trial] = (log_det + freedom * math.log(factors[trial])) / 2
        lengths[trial] += shape_cost(state.memory, shape, n)
        best = trial if lengths[trial] < lengths[best] else best
    shape[0], shape[1] = _bounded(x + dx * across[best], y + dy * up[best])
    for t in range(n):
        state.variance[c, t] *= factors[best]
    return lengths[0] - lengths[best]


@bare_helper
def _bounded(x: float, y: float) -> tuple[float, float]:
    return min(max(x, -_FARTHEST[0]), _FARTHEST[0]), min(max(y, -_FARTHEST[1]), _FARTHEST[1])


@bare_helper
def _lowest(lengths: FloatArray, size: int, far_x: float, far_y: float) -> tuple[float, float]:
    """Where the stencil's paraboloid is least, if it is made to bend enough to stay so near."""
    slope_x, slope_y = (lengths[1] - lengths[2]) / 2, 0.0
    bend_x = max(lengths[1] + lengths[2] - 2 * lengths[0], abs(slope_x) / far_x + 1e-9)
    bend_y, twist = 1.0, 0.0
    if size == 2:
        slope_y = (lengths[3] - lengths[4]) / 2
        bend_y = max(lengths[3] + lengths[4] - 2 * lengths[0], abs(slope_y) / far_y + 1e-9)
        most = 0.8 * math.sqrt(bend_x * bend_y)
        twist = min(max(lengths[5] - lengths[1] - lengths[3] + lengths[0], -most), most)
    volume = bend_x * bend_y - twist**2
    x, y = twist * slope_y - bend_y * slope_x, twist * slope_x - bend_x * slope_y
    volume = max(volume, abs(x) / far_x, abs(y) / far_y)
    return x / volume, y / volume
