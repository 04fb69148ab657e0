"""The Kalman filter, and the smoother of de Jong and Penzer (1998), for one column.

Going back, the smoother holds the score r and information N of a shift in the state at each row.
A normal shift of variance S there gains ``r' (N + 1/S)^-1 r / 2 - ln det(1 + S N) / 2`` nats.

A *belief* is the state's mean, then its covariance, in one flat array. The filter leaves a *trail*,
(rows, states + 2), of each row's covariance with the state, its surprise, and that one's variance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mmlfit.changes.running.compiling import NO_LOGS, log_sum, on_stack, with_log
from mmlfit.changes.running.records import (
    COEFFICIENTS,
    LAG,
    LEVEL,
    NOISE,
    SLOPE,
    Course,
    RunningState,
    cut_bounds,
    noise_terms,
)
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import bare_helper, compiled

# Rounding could leave a row's variance below 0, so it is at least this share of the noise's.
_LEAST_SHARE = 1e-100


class Smoothed(NamedTuple):
    """What `smooth` fills in. Any may be left empty.

    ``rows``, (5, n), has the fields below. Row m of ``parts`` has the number of states that the
    m-th kind of shift moves, and then those. ``fit`` and ``volume``, (kinds of shift, rows from the
    first), take its first term and add its second. ``information``, (cuts, states, states), is N
    at each cut.
    """

    rows: FloatArray
    parts: IntArray
    fit: FloatArray
    volume: FloatArray
    information: FloatArray


# Of each row: the innovation; its square and the freedom that this has, both over its variance;
# and the row's residual from all other rows, with its variance.
INNOVATION, SQUARES, FREEDOM, ALONE, ALONE_VARIANCE = range(5)


@bare_helper
def first_belief(
    course: Course, state: RunningState, c: int, prior: float, belief: FloatArray
) -> None:
    """Fill in that before the first row, with so many times the prior's variance."""
    d = len(course.states)
    for i in range(d + d * d):
        belief[i] = 0.0
    for i in range(d):
        belief[d + i * d + i] = prior * course.start[c, i] * state.widths[c, i]
    # A line of ordinary slope has its level's prior at the middle time.
    tilt = prior * course.start[c, SLOPE] * (state.widths[c, SLOPE] > 0) * course.span / 2
    belief[d] += tilt * course.span / 2
    belief[d + SLOPE] = belief[d + SLOPE * d] = -tilt
    own, apart = noise_terms(state.memory, state.shape[c])[4:]
    fresh = state.variance[c, 0] / (state.weight[c, 0] or 1.0)
    belief[d + NOISE * d + NOISE] = belief[d + LAG * d + LAG] = own * fresh
    belief[d + NOISE * d + LAG] = belief[d + LAG * d + NOISE] = apart * fresh


@bare_helper
def advance(
    course: Course, state: RunningState, c: int, prior: float, start: int, given: FloatArray,
    trail: FloatArray,
) -> tuple[float, float]:  # fmt: skip
    """Filter the trail's rows from ``start``. Return their ln determinant and sum of squares.

    The ``given`` belief moves on with them. At the first row it is filled in.
    """
    d = len(course.states)
    belief, shared = on_stack(d + d * d), on_stack(d)
    if start == 0:
        first_belief(course, state, c, prior, given)
    for i in range(d + d * d):
        belief[i] = given[i]
    last, before, blur, turn = noise_terms(state.memory, state.shape[c])[:4]
    value, variance, weight = course.value[c], state.variance[c], state.weight[c]
    steps, design, kinds, moved = course.steps, course.design, state.kinds, course.moved
    change, widths = course.change[c], state.widths[c]
    log_det, squares = NO_LOGS, 0.0
    for row in range(np.uint64(len(trail))):
        t = np.uint64(start) + row
        for _ in range(steps[t]):
            # The mean and the covariance's rows, and then its columns.
            for i in range(d + 1):
                belief[i * d + LEVEL] += belief[i * d + SLOPE]
                now = belief[i * d + NOISE]
                belief[i * d + NOISE] = last * now + before * belief[i * d + LAG]
                belief[i * d + LAG] = now
            for i in range(d, 2 * d):
                belief[LEVEL * d + i] += belief[SLOPE * d + i]
                now = belief[NOISE * d + i]
                belief[NOISE * d + i] = last * now + before * belief[LAG * d + i]
                belief[LAG * d + i] = now
            belief[d + NOISE * d + NOISE] += variance[t] / (weight[t] or 1.0)
            belief[d + SLOPE * d + SLOPE] += turn * variance[t]
        if kinds[t] > 1:
            for i in range(d):
                belief[d + i * d + i] += prior * moved[kinds[t] // 2, i] * change[i] * widths[i]
        surprise = value[t] - belief[LEVEL] - belief[NOISE]
        for i in range(d):
            shared[i] = belief[d + LEVEL * d + i] + belief[d + NOISE * d + i]
        for j in range(COEFFICIENTS, d):
            surprise -= design[t, j - COEFFICIENTS] * belief[j]
            for i in range(d):
                shared[i] += design[t, j - COEFFICIENTS] * belief[d + j * d + i]
        total = shared[LEVEL] + shared[NOISE] + blur * variance[t]
        for j in range(COEFFICIENTS, d):
            total += design[t, j - COEFFICIENTS] * shared[j]
        total = max(total, variance[t] * _LEAST_SHARE)
        for i in range(d):
            trail[row, i] = shared[i]
        trail[row, d], trail[row, d + 1] = surprise, total
        if weight[t] == 0 or math.isnan(surprise):
            continue
        inverse = 1 / total
        for i in range(d):
            belief[i] += shared[i] * (surprise * inverse)
            for j in range(d):
                belief[d + i * d + j] -= (shared[i] * shared[j]) * inverse
        squares += surprise * surprise * inverse
        log_det = with_log(log_det, total)
    for i in range(d + d * d):
        given[i] = belief[i]
    return log_sum(log_det), squares


@bare_helper
def smooth(
    course: Course, state: RunningState, c: int, start: int, trail: FloatArray, out: Smoothed
) -> None:
    """Go back over a trail, and leave in it each row's score in place of its covariances."""
    d = len(course.states)
    # The score and the information lie as a belief's mean and covariance do.
    back, seen, pull = on_stack(d + d * d), on_stack(d), on_stack(d)
    for i in range(d + d * d):
        back[i] = 0.0
    last, before, blur, turn, own, apart = noise_terms(state.memory, state.shape[c])
    variance, weight, steps = state.variance[c], state.weight[c], course.steps
    design, (rows, parts, fit, volume, information_at), cut = course.design, out, 0
    held, work, shifts = on_stack(d + d * d), on_stack(d + d * d), on_stack(d)
    for i in range(d):
        shifts[i] = course.change[c, i] * state.widths[c, i]
    seen[LEVEL], seen[SLOPE], seen[NOISE], seen[LAG] = 1.0, 0.0, 1.0, 0.0
    for back_row in range(len(trail)):
        row = np.uint64(len(trail) - 1 - back_row)
        t, inverse = np.uint64(start) + row, 1 / trail[row, d + 1]
        left, known = trail[row, d], 0.0
        for i in range(d):
            left -= trail[row, i] * back[i]
            total = 0.0
            for j in range(d):
                total += back[d + i * d + j] * trail[row, j]
            known += total * trail[row, i]
            pull[i] = total * inverse
        alone, alone_variance, squares, freedom = left, trail[row, d + 1] - known, 0.0, 0.0
        if weight[t] != 0 and not math.isnan(left):
            score, information = left * inverse, inverse + known * inverse * inverse
            for j in range(COEFFICIENTS, d):
                seen[j] = design[t, j - COEFFICIENTS]
            for i in range(d):
                back[i] += seen[i] * score
                half = seen[i] * information - pull[i]
                for j in range(d):
                    back[d + i * d + j] += half * seen[j] - seen[i] * pull[j]
            alone_variance = 1 / information
            alone = score * alone_variance
            squares, freedom = blur * variance[t] * score**2, blur * variance[t] * information
        for i in range(d):
            trail[row, i] = back[i]
        if row < fit.shape[1]:
            # A copy, as reading at places not known beforehand would move it out of the registers.
            for i in range(d + d * d):
                held[i] = back[i]
            for m in range(len(parts)):
                if parts[m, 0]:
                    gain, product = _shift_gain(held, shifts, parts[m], d, work)
                    fit[m, row] = gain / 2
                    volume[m, row] += math.log(product) / 2
        if len(information_at) and state.kinds[t]:
            cut += 1
            for i in range(d):
                for j in range(d):
                    information_at[-cut, i, j] = back[d + i * d + j]
        fresh = variance[t] / (weight[t] or 1.0)
        innovation = fresh * back[NOISE]
        if t == 0:
            now, lag = back[NOISE], back[LAG]
            squares += fresh * (own * (now**2 + lag**2) + 2 * apart * now * lag)
            freedom += fresh * own * (back[d + NOISE * d + NOISE] + back[d + LAG * d + LAG])
            freedom += fresh * 2 * apart * back[d + NOISE * d + LAG]
        for _ in range(steps[t]):
            squares += fresh * back[NOISE] ** 2 + turn * variance[t] * back[SLOPE] ** 2
            freedom += turn * variance[t] * back[d + SLOPE * d + SLOPE]
            freedom += fresh * back[d + NOISE * d + NOISE]
            for i in range(d + 1):
                back[i * d + SLOPE] += back[i * d + LEVEL]
                now = back[i * d + NOISE]
                back[i * d + NOISE], back[i * d + LAG] = (
                    last * now + back[i * d + LAG],
                    before * now,
                )
            for i in range(d, 2 * d):
                back[SLOPE * d + i] += back[LEVEL * d + i]
                now = back[NOISE * d + i]
                back[NOISE * d + i], back[LAG * d + i] = (
                    last * now + back[LAG * d + i],
                    before * now,
                )
        if len(rows):
            rows[INNOVATION, t], rows[SQUARES, t], rows[FREEDOM, t] = innovation, squares, freedom
            rows[ALONE, t], rows[ALONE_VARIANCE, t] = alone, alone_variance


@bare_helper
def _shift_gain(back: Any, shifts: Any, parts: IntArray, d: int, work: Any) -> tuple[float, float]:
    """``r' (N + 1/S)^-1 r`` and ``det(1 + S N)``, by elimination."""
    size, gain, product = parts[0], 0.0, 1.0
    for i in range(size):
        work[i] = back[parts[1 + i]]
        for j in range(i + 1):
            work[d + i * d + j] = back[d + parts[1 + i] * d + parts[1 + j]]
    for i in range(size):
        pivot = 1 + max(work[d + i * d + i], 0.0) * shifts[parts[1 + i]]
        over = shifts[parts[1 + i]] / pivot
        gain, product = gain + work[i] * work[i] * over, product * pivot
        for j in range(i + 1, size):
            pull = work[d + j * d + i] * over
            work[j] -= work[i] * pull
            for k in range(i + 1, j + 1):
                work[d + j * d + k] -= work[d + k * d + i] * pull
    return gain, product


@compiled
def filtered(course: Course, state: RunningState, prior: float) -> tuple[float, float]:
    """The ln determinant and the sum of squares of all rows and columns."""
    d, log_det, squares = len(course.states), 0.0, 0.0
    belief, trail = np.empty(d + d * d), np.empty((len(state.kinds), d + 2))
    for c in range(len(course.value)):
        own = advance(course, state, c, prior, 0, belief, trail)
        log_det, squares = log_det + own[0], squares + own[1]
    return log_det, squares


@compiled
def mean_states(
    course: Course, state: RunningState, prior: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each row's mean, (columns, n); each segment's first state; and N at each cut."""
    (columns, n), d = course.value.shape, course.start.shape[1]
    k, empty = len(cut_bounds(state.kinds)) - 2, np.empty((0, 0))
    means, firsts = np.empty((columns, n)), np.empty((columns, k + 1, d))
    trail, information = np.empty((n, d + 2)), np.empty((columns, k, d, d))
    belief, no_parts = np.empty(d + d * d), np.empty((0, 0), np.int64)
    for c in range(columns):
        advance(course, state, c, prior, 0, belief, trail)
        smooth(course, state, c, 0, trail, Smoothed(empty, no_parts, empty, empty, information[c]))
        first_belief(course, state, c, prior, belief)
        now, segment = np.zeros(d), 0
        for i in range(d * d):
            now[i // d] += belief[d + i] * trail[0, i % d]
        for t in range(n):
            now[LEVEL] += course.steps[t] * now[SLOPE]
            if t == 0 or state.kinds[t]:
                for i in range(d):
                    shift = prior * course.change[c, i] * state.widths[c, i] * trail[t, i]
                    now[i] += shift * course.moved[state.kinds[t] // 2, i]
                    firsts[c, segment, i] = now[i]
                segment += 1
            means[c, t] = now[LEVEL]
            for j in range(COEFFICIENTS, d):
                means[c, t] += course.design[t, j - COEFFICIENTS] * now[j]
    return means, firsts, information
