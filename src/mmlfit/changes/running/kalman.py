"""The Kalman filter, and the smoother of de Jong and Penzer (1998), for one column.

Going back, the smoother holds the score r and information N of a shift in the state at each row.
A normal shift of variance S there gains ``r' (N + 1/S)^-1 r / 2 - ln det(1 + S N) / 2`` nats.

A *belief* is the state's mean, then its covariance, in one flat array of which only the upper
triangle is kept up. The score and the information lie likewise. The filter leaves a *trail*,
(rows, states + 2), of each row's covariance with the state, its surprise, and that one's variance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mmlfit.changes.running.compiling import NO_LOGS, Number, at_least, log_sum, on_stack, with_log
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
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import bare_helper, compiled

# Rounding could leave a row's variance below 0, so it is at least this share of the noise's.
_LEAST_SHARE = 1e-100

# Of each row: the innovation; its square and the freedom that this has, both over its variance;
# and the row's residual from all other rows, with its variance.
INNOVATION, SQUARES, FREEDOM, ALONE, ALONE_VARIANCE = range(5)


@bare_helper
def entry(d: int, i: int, j: int) -> int:
    """Where a belief of d states keeps the covariance of two."""
    return d + (i * d + j if i < j else j * d + i)


@bare_helper
def first_belief(
    course: Course, state: RunningState, c: int, prior: float, belief: FloatArray
) -> None:
    """Fill in that of the mean before the first row, with so many times the prior's variance."""
    d = len(course.states)
    for i in range(d + d * d):
        belief[i] = 0.0
    for i in range(d):
        width = state.widths[c, i]
        belief[d + i * d + i] = prior * course.start[c, i] * max(width, 1.0 * (width > 0))
    # A line of ordinary slope has its level's prior at the middle time.
    tilt = prior * course.start[c, SLOPE] * (state.widths[c, SLOPE] > 0) * course.span / 2
    belief[d] += tilt * course.span / 2
    belief[d + SLOPE] = -tilt


@bare_helper
def advance(
    course: Course, state: RunningState, c: int, prior: float, start: int, given: FloatArray,
    trail: FloatArray,
) -> tuple[float, float]:  # fmt: skip
    """Filter the trail's rows from ``start``. Return their ln determinant and sum of squares.

    The ``given`` belief moves on with them. At the first row it is filled in.
    """
    terms = noise_terms(state.memory, state.shape[c])
    return run_filter(course, state, c, prior, terms, start, len(trail), given, trail)


@bare_helper
def run_filter(
    course: Course, state: RunningState, c: int, prior: float, terms: Any, start: int, rows: int,
    given: FloatArray, trail: FloatArray | None,
) -> tuple[Number, Number]:  # fmt: skip
    """As `advance`, for any `noise_terms`. With no trail they may be lanes."""
    d, last, before, blur, turn = len(course.states), terms[0], terms[1], terms[2], terms[3]
    belief, shared = on_stack(d + d * d, last), on_stack(d, last)
    value, variance, weight = course.value[c], state.variance[c], state.weight[c]
    if start == 0:
        first_belief(course, state, c, prior, given)
    for i in range(d + d * d):
        belief[i] = given[i]
    if start == 0:
        fresh = variance[0] / (weight[0] or 1.0)
        belief[d + NOISE * d + NOISE] = belief[d + LAG * d + LAG] = terms[4] * fresh
        belief[d + NOISE * d + LAG] = terms[5] * fresh
    steps, design, kinds, moved = course.steps, course.design, state.kinds, course.moved
    change, widths = course.change[c], state.widths[c]
    log_det, squares = (0 * last + NO_LOGS[0], 0 * last + NO_LOGS[1]), 0.0
    for row in range(np.uint64(rows)):
        t = np.uint64(start) + row
        for _ in range(steps[t]):
            for i in range(COEFFICIENTS**2):
                j, k = i // COEFFICIENTS, i % COEFFICIENTS
                belief[d + j * d + k] = belief[entry(d, j, k)]
            # The mean and the covariance's rows, and then its columns.
            for i in range(COEFFICIENTS + 1):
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
            shared[i] = belief[d + LEVEL * d + i] + belief[entry(d, NOISE, i)]
        for j in range(COEFFICIENTS, d):
            surprise -= design[t, j - COEFFICIENTS] * belief[j]
            for i in range(d):
                shared[i] += design[t, j - COEFFICIENTS] * belief[entry(d, i, j)]
        total = shared[LEVEL] + blur * variance[t] + shared[NOISE]
        for j in range(COEFFICIENTS, d):
            total += design[t, j - COEFFICIENTS] * shared[j]
        total = at_least(total, variance[t] * _LEAST_SHARE)
        if trail is not None:
            for i in range(d):
                trail[row, i] = shared[i]
            trail[row, d], trail[row, d + 1] = surprise, total
        if weight[t] == 0 or math.isnan(value[t]):
            continue
        inverse = 1 / total
        for i in range(d):
            belief[i] += (shared[i] * surprise) * inverse
            for j in range(d):
                belief[d + i * d + j] -= (shared[i] * shared[j]) * inverse
        squares += surprise * surprise * inverse
        log_det = with_log(log_det, total)
    if trail is not None:
        for i in range(d):
            given[i] = belief[i]
            for j in range(d):
                given[d + i * d + j] = belief[entry(d, i, j)]
    return log_sum(log_det), squares


@bare_helper
def smooth(
    course: Course, state: RunningState, c: int, start: int, trail: FloatArray, given: FloatArray,
    rows: FloatArray, kept: FloatArray,
) -> None:  # fmt: skip
    """Go back over a trail, and leave in it each row's score in place of its covariances.

    The ``given`` score and information, which are 0 at the end, move back with it. ``kept`` takes
    those of as many first rows as it has columns. ``rows``, (5, n) or empty, has the fields above.
    """
    d = len(course.states)
    back, seen, pull = on_stack(d + d * d, 0.0), on_stack(d, 0.0), on_stack(d, 0.0)
    for i in range(d + d * d):
        back[i] = given[i]
    last, before, blur, turn, own, apart = noise_terms(state.memory, state.shape[c])
    variance, weight, steps = state.variance[c], state.weight[c], course.steps
    for back_row in range(len(trail)):
        row = np.uint64(len(trail) - 1 - back_row)
        t, inverse = np.uint64(start) + row, 1 / trail[row, d + 1]
        left, known = trail[row, d], 0.0
        for i in range(d):
            left -= trail[row, i] * back[i]
            total = -0.0
            for j in range(d):
                total += back[entry(d, i, j)] * trail[row, j]
            known += total * trail[row, i]
            pull[i] = total * inverse
        alone, alone_variance, squares, freedom = left, trail[row, d + 1] - known, 0.0, 0.0
        if weight[t] != 0 and not math.isnan(left):
            score, information = left * inverse, inverse + known * (inverse * inverse)
            for i in range(d):
                seen[i] = course.design[t, i - COEFFICIENTS] if i >= COEFFICIENTS else 1.0
                if i != SLOPE and i != LAG:
                    back[i] += seen[i] * score
                    pull[i] -= seen[i] * information / 2
            for i in range(d):
                if i != SLOPE and i != LAG:
                    for j in range(d):
                        back[entry(d, i, j)] -= seen[i] * pull[j] * (1 + (i == j))
            alone_variance = 1 / information
            alone = score * alone_variance
            squares, freedom = blur * variance[t] * score**2, blur * variance[t] * information
        for i in range(d):
            trail[row, i] = back[i]
        if row < np.uint64(kept.shape[1]):
            for i in range(d):
                kept[i, row] = back[i]
                for j in range(d):
                    kept[entry(d, i, j), row] = back[entry(d, i, j)]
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
            for i in range(COEFFICIENTS**2):
                j, k = i // COEFFICIENTS, i % COEFFICIENTS
                back[d + j * d + k] = back[entry(d, j, k)]
            for i in range(COEFFICIENTS + 1):
                back[i * d + SLOPE] += back[i * d + LEVEL]
                now = back[i * d + NOISE]
                back[i * d + NOISE] = last * now + back[i * d + LAG]
                back[i * d + LAG] = before * now
            for i in range(d, 2 * d):
                back[SLOPE * d + i] += back[LEVEL * d + i]
                now = back[NOISE * d + i]
                back[NOISE * d + i] = last * now + back[LAG * d + i]
                back[LAG * d + i] = before * now
        if len(rows):
            rows[INNOVATION, t], rows[SQUARES, t], rows[FREEDOM, t] = innovation, squares, freedom
            rows[ALONE, t], rows[ALONE_VARIANCE, t] = alone, alone_variance
    for i in range(d):
        given[i] = back[i]
        for j in range(d):
            given[d + i * d + j] = back[entry(d, i, j)]


class Smoothed(NamedTuple):
    """Each row's mean, (columns, n); each segment's first state, and its N, flat; and the ln
    determinant and the sum of squares of all rows and columns.
    """

    means: FloatArray
    firsts: FloatArray
    information: FloatArray
    log_det: float
    squares: float


@compiled
def _smoothed(course: Course, state: RunningState, prior: float, back: bool) -> Smoothed:
    """With so many times the mean's prior variance. Unless it goes ``back``, only the sums."""
    (columns, n), d, bounds = course.value.shape, len(course.states), cut_bounds(state.kinds)
    log_det = squares = 0.0
    k, no_rows, kept = len(bounds) - 2, np.empty((0, 0)), np.empty((d + d * d, 1))
    means, firsts = np.empty((columns, n)), np.empty((columns, k + 1, d))
    trail, information = np.empty((n, d + 2)), np.empty((columns, k + 1, d * d))
    for c in range(columns):
        belief, score, now = np.empty(d + d * d), np.zeros(d + d * d), np.zeros(d)
        own = advance(course, state, c, prior, 0, belief, trail)
        log_det, squares = log_det + own[0], squares + own[1]
        if not back:
            continue
        for m in range(k, -1, -1):
            smooth(
                course, state, c, bounds[m], trail[bounds[m] : bounds[m + 1]], score, no_rows, kept
            )
            for i in range(d * d):
                information[c, m, i] = kept[entry(d, i // d, i % d), 0]
        first_belief(course, state, c, prior, belief)
        for i in range(d * d):
            now[i // d] += belief[entry(d, i // d, i % d)] * trail[0, i % d]
        segment = 0
        for t in range(n):
            now[LEVEL] += course.steps[t] * now[SLOPE]
            if t == bounds[segment]:
                for i in range(d):
                    shift = prior * course.change[c, i] * state.widths[c, i] * trail[t, i]
                    now[i] += shift * course.moved[state.kinds[t] // 2, i]
                    firsts[c, segment, i] = now[i]
                segment += 1
            means[c, t] = now[LEVEL]
            for j in range(COEFFICIENTS, d):
                means[c, t] += course.design[t, j - COEFFICIENTS] * now[j]
    return Smoothed(means, firsts, information, log_det, squares)


def mean_states(course: Course, state: RunningState, prior: float) -> Smoothed:
    return _smoothed(course, state, prior, True)


def filtered(course: Course, state: RunningState, prior: float) -> tuple[float, float]:
    return _smoothed(course, state, prior, False)[3:]
