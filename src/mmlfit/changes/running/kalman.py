"""The Kalman filter, and the smoother of de Jong and Penzer (1998), for one column.

Going back, the smoother holds the score r and information N of a shift in the state at each row.
A normal shift of variance S there gains ``r' (N + 1/S)^-1 r / 2 - ln det(1 + S N) / 2`` nats.

A *belief* is the state's mean, then its covariance, in one flat array. The filter leaves a *trail*,
(rows, states + 2), of each row's covariance with the state, its surprise, and that one's variance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mmlfit.changes.running.records import (
    COEFFICIENTS,
    LAG,
    LEVEL,
    NOISE,
    SLOPE,
    Course,
    RunningState,
    noise_terms,
)
from mmlfit.changes.running.stack import on_stack
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled, inner

# A tuple's length is known when it is compiled, so without regressors every loop is unrolled.
_CORE = (LEVEL, SLOPE, NOISE, LAG)
# Variances are multiplied together, and their logarithm taken only past this size or its inverse.
_FLUSH = 1e100


class Smoothed(NamedTuple):
    """What `smooth` fills in. Any may be left empty.

    ``rows``, (5, n), has the fields below. ``fit`` and ``volume``, (kinds of shift, rows from the
    first), gain the two terms of each shift whose cost is finite. ``information``, (cuts, states,
    states), is N at each cut.
    """

    rows: FloatArray
    fit: FloatArray
    volume: FloatArray
    information: FloatArray


# Of each row: the innovation; its square and the freedom that this has, both over its variance;
# and the row's residual from all other rows, with its variance.
INNOVATION, SQUARES, FREEDOM, ALONE, ALONE_VARIANCE = range(5)


@inner
def first_belief(course: Course, state: RunningState, c: int, prior: float) -> FloatArray:
    """Before the first row, with so many times the prior's variance."""
    d = course.start.shape[1]
    belief = np.zeros(d + d * d)
    for i in range(d):
        belief[d + i * d + i] = prior * course.start[c, i] * state.widths[c, i]
    # A line of ordinary slope has its level's prior at the middle time.
    tilt = prior * course.start[c, SLOPE] * (state.widths[c, SLOPE] > 0) * course.span / 2
    belief[d] += tilt * course.span / 2
    belief[d + SLOPE] = belief[d + SLOPE * d] = -tilt
    own, apart = noise_terms(state.memory, state.shape[c])[4:]
    belief[d + NOISE * d + NOISE] = belief[d + LAG * d + LAG] = own * _innovations(state, c, 0)
    belief[d + NOISE * d + LAG] = belief[d + LAG * d + NOISE] = apart * _innovations(state, c, 0)
    return belief


@inner
def _innovations(state: RunningState, c: int, t: int) -> float:
    return state.variance[c, t] / (state.weight[c, t] or 1.0)


@inner
def advance(
    course: Course,
    state: RunningState,
    c: int,
    prior: float,
    start: int,
    belief: FloatArray,
    trail: FloatArray,
) -> tuple[float, float]:
    """Filter the trail's rows from ``start``. Return their ln determinant and sum of squares."""
    if course.design.shape[1]:
        return _advance(course.start[c], course, state, c, prior, start, belief, trail)
    return _advance(_CORE, course, state, c, prior, start, belief, trail)


@inner
def _advance(
    states: Any, course: Course, state: RunningState, c: int, prior: float, start: int,
    given: FloatArray, trail: FloatArray,
) -> tuple[float, float]:  # fmt: skip
    d = len(states)
    belief, shared = on_stack(d + d * d), on_stack(d)
    for i in range(d + d * d):
        belief[i] = given[i]
    last, before, blur, turn = noise_terms(state.memory, state.shape[c])[:4]
    value, variance, weight = course.value[c], state.variance[c], state.weight[c]
    steps, design, kinds, moved = course.steps, course.design, state.kinds, course.moved
    change, widths = course.change[c], state.widths[c]
    product, log_det, squares = 1.0, 0.0, 0.0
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
        total = max(total, variance[t] * (1 / _FLUSH))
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
        product *= total
        if not 1 / _FLUSH < product < _FLUSH:
            product, log_det = 1.0, log_det + math.log(product)
    for i in range(d + d * d):
        given[i] = belief[i]
    return log_det + math.log(product), squares


@inner
def smooth(
    course: Course, state: RunningState, c: int, start: int, trail: FloatArray, out: Smoothed
) -> None:
    """Go back over a trail, and leave in it each row's score in place of its covariances."""
    if course.design.shape[1]:
        _smooth(course.start[c], course, state, c, start, trail, out)
    else:
        _smooth(_CORE, course, state, c, start, trail, out)


@inner
def _smooth(
    states: Any, course: Course, state: RunningState, c: int, start: int, trail: FloatArray,
    out: Smoothed,
) -> None:  # fmt: skip
    d = len(states)
    # The score and the information lie as a belief's mean and covariance do.
    back, seen, pull = on_stack(d + d * d), on_stack(d), on_stack(d)
    for i in range(d + d * d):
        back[i] = 0.0
    last, before, blur, turn, own, apart = noise_terms(state.memory, state.shape[c])
    variance, weight, steps, design = (
        state.variance[c],
        state.weight[c],
        course.steps,
        course.design,
    )
    rows, fit, volume, moved = out.rows, out.fit, out.volume, course.moved
    information_at, kinds = out.information, state.kinds
    parts, sizes = np.zeros((len(moved), d), np.int64), np.zeros(len(moved), np.int64)
    shifts, work, cut = course.change[c] * state.widths[c], np.empty((d + 1, d)), 0
    for m in range(len(fit)):
        for i in range(d):
            if moved[m, i] and min(state.kind_costs[2 * m], state.kind_costs[2 * m + 1]) < np.inf:
                parts[m, sizes[m]] = i
                sizes[m] += 1
    seen[LEVEL], seen[SLOPE], seen[NOISE], seen[LAG], held = 1.0, 0.0, 1.0, 0.0, np.empty(d + d * d)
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
            for i in range(d + d * d):
                held[i] = back[i]
            for m in range(len(fit)):
                # Elimination on N + 1/S, with the score as its last row.
                size, gain, product = sizes[m], 0.0, 1.0
                for i in range(size):
                    work[d, i] = held[parts[m, i]]
                    for j in range(i + 1):
                        work[i, j] = held[d + parts[m, i] * d + parts[m, j]]
                for i in range(size):
                    pivot = 1 + max(work[i, i], 0.0) * shifts[parts[m, i]]
                    over = shifts[parts[m, i]] / pivot
                    gain, product = gain + work[d, i] ** 2 * over, product * pivot
                    for j in range(i + 1, size):
                        work[d, j] -= work[d, i] * work[j, i] * over
                        for k in range(i + 1, j + 1):
                            work[j, k] -= work[j, i] * work[k, i] * over
                if size:
                    fit[m, row] += gain / 2
                    volume[m, row] += math.log(product) / 2
        if len(information_at) and kinds[t]:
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


@compiled
def filtered(course: Course, state: RunningState, prior: float) -> tuple[float, float]:
    """The ln determinant and the sum of squares of all rows and columns."""
    trail, log_det, squares = np.empty((len(state.kinds), course.start.shape[1] + 2)), 0.0, 0.0
    for c in range(len(course.value)):
        own = advance(course, state, c, prior, 0, first_belief(course, state, c, prior), trail)
        log_det, squares = log_det + own[0], squares + own[1]
    return log_det, squares


@compiled
def mean_states(
    course: Course, state: RunningState, prior: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each row's mean, (columns, n); each segment's first state; and N at each cut."""
    (columns, n), d = course.value.shape, course.start.shape[1]
    k, empty = np.count_nonzero(state.kinds), np.empty((0, 0))
    means, firsts = np.empty((columns, n)), np.empty((columns, k + 1, d))
    trail, information = np.empty((n, d + 2)), np.empty((columns, k, d, d))
    for c in range(columns):
        advance(course, state, c, prior, 0, first_belief(course, state, c, prior), trail)
        smooth(course, state, c, 0, trail, Smoothed(empty, empty, empty, information[c]))
        belief, now, segment = first_belief(course, state, c, prior), np.zeros(d), 0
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
