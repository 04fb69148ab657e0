"""The code for the noise's memory, and a climb to the memory that gives the shortest message."""

import math

import numpy as np

from mmlfit.changes.running.kalman import run_filter
from mmlfit.changes.running.records import (
    BLURRED,
    CURVING,
    FIRST_ORDER,
    SECOND_ORDER,
    WHITE,
    Course,
    RunningState,
    noise_terms,
)
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import bare_helper, compiled, helper
from mmlfit.kernels.lanes import LANES, lane, lanes

# The bounds of a shape's two entries. Past them the filter would lose digits. A slope's steps
# may be far smaller, as a long series adds many up.
_FARTHEST, _GENTLEST = (8.0, 4.0), -12.0
# So many real series are walks that this share of the first entry's prior is a normal of this sd.
# Its centre is so far past the root that n rows can just tell from 1. Without it, a bend and some
# pull towards the lines would pass for a walk's chance turns.
_WALKS, _WALK_SD, _WALK_CENTRE = 0.4, 1.2, 1.0
# Where the slope walks, the noise about it is more often white. This share of the prior is then
# within a standard error or so of that, and none is kept for walks, which would pass for bends.
_WHITE_SHARE = 0.2
# The climb fits a paraboloid to steps of so many standard errors, but no longer than the second
# figure. Its lowest point is sought no further off than the third, and is trusted within so many
# steps. Otherwise these multiples of the move are tried.
_STEP, _LONGEST_STEP, _LONGEST_MOVE, _TRUSTED = 1.0, 0.3, 1.2, 1.5
_MULTIPLES = np.array([0.2, 0.45, 0.7, 1, 1.3, 1.7, 2.2, 3])
# The stencil, in steps. One entry alone needs only the first three points.
_ACROSS, _UP = np.array([0.0, 1, -1, 0, 0, 1, -1]), np.array([0.0, 0, 0, 1, -1, 1, -1])


@compiled
def shape_cost(memory: int, shape: FloatArray, n: int) -> float:
    """Each entry is named on a grid as fine as the rows deserve, and rounding loses half a nat.

    Its prior is ``1 / (2 (1 + |x|)^2)``, but for the share of walks, or of white noise.
    """
    cost = 0.0
    for i in range(_entries(memory)):
        density = 1 / (2 * (1 + abs(shape[i])) ** 2)
        if i == 0:
            walks = _WALKS, math.log(n) / 2 + _WALK_CENTRE, _WALK_SD
            share, centre, sd = (
                (_WHITE_SHARE, 0.0, 1 / math.sqrt(n)) if memory == CURVING else walks
            )
            own = math.exp(-(((shape[0] - centre) / sd) ** 2) / 2) / math.sqrt(2 * math.pi) / sd
            density += share * (own - density)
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
def climb(course: Course, state: RunningState, c: int, misfit: float) -> float:
    """One of Newton's steps, with the noise's size at its best. Return the nats gained.

    ``misfit`` is the part of the sum of squares that is due to the mean's prior.
    """
    shape, size, n, d = state.shape[c], _entries(state.memory), len(state.kinds), len(course.states)
    variance, freedom, hidden = state.variance[c], 0.0, 0.0
    for t in range(n):
        freedom += state.freedom[c, t]
        hidden += course.jitter[c] * state.weight[c, t] / variance[t]
    x, y, freedom = shape[0], shape[1], max(freedom, 1.0)
    dx = min(_STEP / math.sqrt(_information(state.memory, shape, 0, n)), _LONGEST_STEP)
    dy = min(_STEP / math.sqrt(_information(state.memory, shape, 1, n)), _LONGEST_STEP)
    terms, lengths, belief = np.zeros((6, LANES)), np.empty(LANES), np.empty(d + d * d)
    across, up, points = _ACROSS, _UP, 3 if size == 1 else len(_ACROSS)
    move, best, factor, first, least = (1.0, 1.0), (0.0, 0.0), 1.0, 0.0, np.inf
    for along in range(2):
        for i in range(LANES):
            if i < points:
                shape[0], shape[1] = _bounded(
                    state.memory, x + dx * move[0] * across[i], y + dy * move[1] * up[i]
                )
                own, lengths[i] = (
                    noise_terms(state.memory, shape),
                    shape_cost(state.memory, shape, n),
                )
            for j in range(len(own)):
                terms[j, i] = own[j]
        log_det, squares = run_filter(course, state, c, 1.0, lanes(terms), 0, n, belief, None)
        for i in range(points):
            ratio = (max(lane(squares, i) - misfit, lane(squares, i) / n) + hidden) / freedom
            lengths[i] += (lane(log_det, i) + freedom * math.log(ratio)) / 2
            if lengths[i] < least:
                best, factor, least = (move[0] * across[i], move[1] * up[i]), ratio, lengths[i]
        if along:
            break
        first = lengths[0]
        move, gain = _lowest(lengths, size, _LONGEST_MOVE / dx, _LONGEST_MOVE / dy)
        if abs(move[0]) < _TRUSTED and abs(move[1]) < _TRUSTED:
            if first - gain < least:
                best, least = move, first - gain
            break
        across, up, points = _MULTIPLES, _MULTIPLES, LANES
    shape[0], shape[1] = _bounded(state.memory, x + dx * best[0], y + dy * best[1])
    for t in range(n):
        variance[t] *= factor
    return first - least


@bare_helper
def _bounded(memory: int, x: float, y: float) -> tuple[float, float]:
    least = _GENTLEST if memory == CURVING else -_FARTHEST[1]
    return min(max(x, -_FARTHEST[0]), _FARTHEST[0]), min(max(y, least), _FARTHEST[1])


@bare_helper
def _lowest(
    lengths: FloatArray, size: int, far_x: float, far_y: float
) -> tuple[tuple[float, float], float]:
    """Where the stencil's paraboloid is least, once bent enough to stay so near, and its fall."""
    slope_x, slope_y = (lengths[1] - lengths[2]) / 2, 0.0
    bend_x = max(lengths[1] + lengths[2] - 2 * lengths[0], abs(slope_x) / far_x + 1e-9)
    bend_y, twist = 1.0, 0.0
    if size == 2:
        slope_y = (lengths[3] - lengths[4]) / 2
        bend_y = max(lengths[3] + lengths[4] - 2 * lengths[0], abs(slope_y) / far_y + 1e-9)
        most = 0.8 * math.sqrt(bend_x * bend_y)
        twist = lengths[5] + lengths[6] + 2 * lengths[0]
        twist = (twist - lengths[1] - lengths[2] - lengths[3] - lengths[4]) / 2
        twist = min(max(twist, -most), most)
    volume = bend_x * bend_y - twist**2
    x, y = twist * slope_y - bend_y * slope_x, twist * slope_x - bend_x * slope_y
    volume = max(volume, abs(x) / far_x, abs(y) / far_y)
    return (x / volume, y / volume), -(slope_x * x + slope_y * y) / volume / 2
