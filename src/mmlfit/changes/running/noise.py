"""Fit the noise to given cuts: its size in each spread's segment, its tails, and its memory."""

import math

import numpy as np
from numba.extending import register_jitable

from mmlfit.changes.running.compiling import Number, logarithm
from mmlfit.changes.running.kalman import ALONE, FREEDOM, INNOVATION, SQUARES, advance, smooth
from mmlfit.changes.running.memory import climb, shape_cost
from mmlfit.changes.running.records import (
    DRIFT,
    STUDENT,
    WHITE,
    WILD,
    Course,
    RunningState,
)
from mmlfit.changes.running.weights import DRIFT_COST, mark_wild, tail_cost, weigh, wild_cost
from mmlfit.changes.running.widths import choose_widths, widths_cost
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import bare_helper, helper
from mmlfit.core.transforms import SCALE_LOG_WIDTH

LEAST_VARIANCE = 1e-12
"""Of the noise, as a share of the level's prior. Below it the filter would lose every digit."""
FIRST_SCALE_COST = math.log(SCALE_LOG_WIDTH)
"""The first sd is log-uniform."""
# What `settle` gives for each column: the normal stand-in's one-part length with the noise known,
# what its scales add, what naming its shape costs, and the mean's effective number of parameters.
# Then the number of wild rows, and the harmonic mean of the noise's variance.
KNOWN, SCALES, NAMING, SIZE, WILD_ROWS, VARIANCE = range(6)
# Last, what is left in the innovations: their correlations, kurtosis and largest size.
FIRST_LAG, SECOND_LAG, KURTOSIS, LARGEST, PARTS = range(6, 11)

# A fit ends after a turn that promised fewer nats than this, or after so many.
_CALM, _MOST_TURNS = 0.4, 12
# Student's t has wild rows as well with this chance, and so does it have a drifting variance.
_EXTRA_CHANCE = 0.15


@helper
def settle(course: Course, state: RunningState, parts: FloatArray) -> None:
    """Work in place, and fill in the parts of each column's length."""
    (columns, n), d = course.value.shape, len(course.states)
    trail, rows, unkept = np.empty((n, d + 2)), np.empty((5, n)), np.empty((0, 0))
    belief = np.empty(d + d * d)
    for c in range(columns):
        _pool(course, state, c)
        promise, shortest = np.inf, np.inf
        for turn in range(_MOST_TURNS):
            log_det, squares = advance(course, state, c, 1.0, 0, belief, trail)
            smooth(course, state, c, 0, trail, np.zeros(d + d * d), rows, unkept)
            misfit = squares - _record(course, state, c, rows, parts[c])
            parts[c, KNOWN] += (log_det + squares) / 2
            length = parts[c, KNOWN] + parts[c, SCALES] + parts[c, NAMING]
            if promise < _CALM or abs(shortest - length) < _CALM or turn == _MOST_TURNS - 1:
                break
            shortest, promise = length, choose_widths(course, state, c, trail)
            if state.tails == WILD:
                promise += mark_wild(course, state, c, rows)
            if state.tails == STUDENT:
                promise += weigh(course, state, c)
            promise += _pool(course, state, c)
            if state.memory != WHITE:
                promise += climb(course, state, c, misfit)
        _leftovers(state, c, parts[c])


@bare_helper
def _record(
    course: Course, state: RunningState, c: int, rows: FloatArray, parts: FloatArray
) -> float:
    """Keep what the smoother says of each row, and total all but the filter's part of the length.

    Return the sum of squares that is due to the noise, and not to the mean's prior.
    """
    value, variance, weight, n = course.value[c], state.variance[c], state.weight[c], rows.shape[1]
    squares, freedom, innovation = state.squares[c], state.freedom[c], state.innovation[c]
    seen, wild, loudness = 0, 0, course.loudness[c]
    known, total, free, jitter = -state.slack[c], 0.0, 0.0, course.jitter[c]
    now, loud, quiet, over_sd, precision = 0.0, 0.0, 0.0, 0.0, 0.0
    for t in range(n):
        if variance[t] != now or loudness[t] != loud:
            now, loud = variance[t], loudness[t]
            quiet, over_sd = 1 / loud, 1 / math.sqrt(now)
        squares[t], freedom[t] = rows[SQUARES, t] * now * quiet, max(rows[FREEDOM, t], 0.0)
        total, free, innovation[t] = total + rows[SQUARES, t], free + freedom[t], 0.0
        precision += over_sd**2
        if math.isnan(value[t]):
            continue
        if weight[t] == 0:
            wild, known = wild + 1, known + wild_cost(course, c, value[t])
            innovation[t] = rows[ALONE, t] * over_sd
        else:
            seen, known = seen + 1, known + jitter * weight[t] * over_sd**2 / 2
            squares[t] += jitter * weight[t] * quiet
            innovation[t] = rows[INNOVATION, t] * over_sd
    scales, own, kept = FIRST_SCALE_COST, 0.0, max(1 - course.shared / max(free, 1.0), 0.1)
    for t in range(n):
        freedom[t] *= kept
        own += freedom[t]
        if t == n - 1 or state.kinds[t + 1] % 2:
            scales, own = scales + math.log(max(own, 1.0) / math.pi) / 2, 0.0
            if t < n - 1:
                ratio = variance[t + 1] / loudness[t + 1] / variance[t] * loudness[t]
                scales += ratio_cost(math.log(ratio))
    naming = shape_cost(state.memory, state.shape[c], n) + widths_cost(course, state, c)
    if state.tails:
        chance = _EXTRA_CHANCE if state.tails == STUDENT else 0.5
        naming -= math.log(chance if wild else 1 - chance)
        naming += math.lgamma(n + 1) - math.lgamma(wild + 1) - math.lgamma(n - wild + 1)
        naming += math.log(max(wild * (wild + 1), 1))
    if state.tails == STUDENT:
        drifts = state.shape[c, DRIFT] > 0
        naming += DRIFT_COST - math.log(_EXTRA_CHANCE) if drifts else -math.log(1 - _EXTRA_CHANCE)
        naming += tail_cost(state.tail[c], n)
    parts[KNOWN], parts[SCALES] = known + seen * math.log(2 * math.pi) / 2, scales
    parts[NAMING], parts[SIZE], parts[WILD_ROWS] = naming, max(seen - free, 0.0), wild
    parts[VARIANCE] = n / precision
    return total


@register_jitable
def ratio_cost(log_ratio: Number) -> Number:
    """Of two variances. At a cut, the logarithm of the sd moves by a standard Cauchy variable."""
    return logarithm(math.pi * (1 + log_ratio * log_ratio / 4))


@bare_helper
def _pool(course: Course, state: RunningState, c: int) -> float:
    """Give each spread's segment the variance that its rows show. Return the nats that promises."""
    variance, loudness, n = state.variance[c], course.loudness[c], len(state.kinds)
    squares, freedom, promise, start = 0.0, 0.0, 0.0, 0
    least = max(course.jitter[c], LEAST_VARIANCE * course.start[c, 0])
    for t in range(n):
        squares, freedom = squares + state.squares[c, t], freedom + state.freedom[c, t]
        if t == n - 1 or state.kinds[t + 1] % 2:
            pooled = max(squares / max(freedom, 0.5), least)
            promise += freedom / 4 * math.log(pooled * loudness[start] / variance[start]) ** 2
            for i in range(start, t + 1):
                variance[i] = pooled * loudness[i]
            squares, freedom, start = 0.0, 0.0, t + 1
    return promise


@bare_helper
def _leftovers(state: RunningState, c: int, parts: FloatArray) -> None:
    last = before = squares = first = second = fourth = largest = 0.0
    for t in range(len(state.kinds)):
        now = state.innovation[c, t] * math.sqrt(state.weight[c, t])
        first, second, fourth = first + now * last, second + now * before, fourth + now**4
        squares, largest, last, before = squares + now**2, max(largest, abs(now)), now, last
    squares = max(squares, LEAST_VARIANCE)
    parts[FIRST_LAG], parts[SECOND_LAG] = first / squares, second / squares
    parts[KURTOSIS], parts[LARGEST] = fourth * len(state.kinds) / squares**2, largest
