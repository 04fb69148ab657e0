"""Heavy tails, as row weights that let normal innovations stand in for them."""

import math

import numpy as np
from numba.extending import register_jitable

from mmlfit.changes.running.compiling import NO_LOGS, log_sum, with_log
from mmlfit.changes.running.kalman import ALONE, ALONE_VARIANCE, FREEDOM, SQUARES
from mmlfit.changes.running.records import (
    DRIFT,
    FIRST_ORDER,
    WHITE,
    Course,
    RunningState,
    persistence,
)
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import bare_helper, helper
from mmlfit.kernels import tails

# A wild row is Cauchy, and this many times as wide as the series.
_WILD_WIDTH = 3.0
# Noise that persists so far could swallow a lasting jump. So where its few largest innovations are
# this many times any other, its density falls by this further power of their size. Chance leaves
# such a gap in one walk of t(3) steps in 25. They are few if no more than one in so many rows,
# and no more than the last figure.
_PERSISTS, _GAP, _FALL, _RARE, _MOST_JUMPS = 0.5, 3.0, 16.0, 20, 30
# It must also remember for one part in so many of the series, or a jump would only be a shock.
_PARTS = 60
# An innovation of so many scales is worth trying as a step.
_JUMP = 6.0
# In noise that persists so far the variance may drift: each row moves it by one of these shares of
# its surprise, as Student's t with the next figure's freedom weighs that. So many rows start it.
# A quicker drift would pass for sudden changes of spread.
_DRIFTS_FROM, _RATES, _DRIFT_FREEDOM, _FIRST_ROWS = 0.85, (0.04, 0.1), 5.0, 8
# Few rows cannot tell one tail from the next. So the middle one has a share of the prior to itself,
# which falls from all to none at so many rows.
_SHORT = 150
DRIFT_COST = math.log(len(_RATES)) + 3.0
"""It names the rate, and the first variance to within a factor of 2 among twenty."""


@helper
def weigh(course: Course, state: RunningState, c: int) -> float:
    """Choose Student's t, its scale and any drift, and take EM's weights. Return their change.

    With memory, the first row and any after a gap keep a normal innovation, which is exact. So is
    one weight for all the innovations of an AR(1) across rows that no column has.
    """
    value, weight, n = course.value[c], state.weight[c], len(state.kinds)
    squares, rows, size, run = np.empty(n), np.zeros(n, np.int64), 0, 0
    for t in range(n):
        seen = weight[t] > 0 and not math.isnan(value[t])
        joined = course.steps[t] == 1 or state.memory == FIRST_ORDER
        run = (run + 1 if joined else 1) if seen else 0
        if run > min(state.memory, 2):
            squares[size] = state.innovation[c, t] ** 2 + course.jitter[c] / state.variance[c, t]
            if course.steps[t] > 1 and state.memory == FIRST_ORDER:
                squares[size] = state.squares[c, t] * course.loudness[c, t]
                squares[size] /= state.variance[c, t] * weight[t]
            rows[size], size = t, size + 1
        elif seen:
            weight[t] = 1.0
    state.slack[c] = state.shape[c, DRIFT] = promise = 0.0
    if not size:
        return promise
    root, local, relative = (
        persistence(state.memory, state.shape[c]),
        np.empty(size),
        np.empty(size),
    )
    for i in range(size):
        local[i] = 1.0
    tail, scale, fit, bound = _fit_tamed(squares[:size], local, relative, root, n)
    if root > _DRIFTS_FROM and size > 2 * _FIRST_ROWS and state.kind_costs[1] == np.inf:
        drifting, spare, best, most = np.empty(size), np.empty(size), 0.0, -np.inf
        for rate in _RATES:
            likelihood = _drift(squares[:size], rate, spare)
            if likelihood > most:
                drifting, spare, best, most = spare, drifting, rate, likelihood
        other = _fit_tamed(squares[:size], drifting, relative, root, n)
        if other[2] - DRIFT_COST > fit:
            (tail, scale, fit, bound), local, state.shape[c, DRIFT] = other, drifting, best
    state.tail[c], state.jump[c], largest = tail, 0, _JUMP**2
    logs, slack = NO_LOGS, 0.0
    for i in range(size):
        t, precision = rows[i], 1 / (local[i] * scale)
        square = squares[i] * precision
        own = tails.row_weight(square, tail)
        logs, slack = with_log(logs, own), slack + own * square / 2 - _fall(square * scale, bound)
        own *= precision * scale
        promise += ((own - weight[t]) / (own + weight[t])) ** 2
        weight[t] = own
        state.squares[c, t] = own * squares[i] * state.variance[c, t] / course.loudness[c, t]
        if square > largest:
            state.jump[c], largest = t, square
    # Student's density is a power of the weight, so one sum of logarithms serves it and the normal.
    peak = tails.row_weight(0.0, tail)
    power = peak / (peak - 1) / 2
    height = tails.log_density(0.0, tail) - power * math.log(peak) + math.log(2 * math.pi) / 2
    state.slack[c] = slack + size * height + (power - 0.5) * log_sum(logs)
    return promise


@helper
def _fit_tamed(
    squares: FloatArray, local: FloatArray, relative: FloatArray, root: float, rows: int
) -> tuple[int, float, float, float]:
    """The tail and scale, the log-likelihood, and the bound past which a square is a jump."""
    n = len(squares)
    lasts = root > max(_PERSISTS, 1 - _PARTS / rows)
    tops = np.zeros(min(max(n // _RARE, 2), _MOST_JUMPS) + 1)
    for i in range(n):
        square = relative[i] = squares[i] / local[i]
        for j in range(len(tops) if square > tops[-1] and lasts else 0):
            if square > tops[j]:
                tops[j], square = square, tops[j]
    bound, total = np.inf, 0.0
    for j in range(1, len(tops)):
        bound = _GAP**2 * tops[j] if tops[j - 1] > _GAP**2 * tops[j] > 0 else bound
    for i in range(n):
        relative[i] = min(relative[i], bound)
        total += relative[i]
    # A plain 0 would have the callee compiled for that constant too.
    tail, scale, gain = tails.fit_tail(relative, 0 * n, tails.STUDENT_TAILS)
    if tail != tails.USUAL_TAIL and rows < _SHORT:
        usual = tails.fit_tail(relative, tails.USUAL_TAIL, tails.USUAL_TAIL + 1)
        if usual.gain - tail_cost(usual.tail, rows) > gain - tail_cost(tail, rows):
            tail, scale, gain = usual
    fit = gain - n / 2 * (math.log(2 * math.pi * total / n) + 1)
    for top in tops:
        if top > bound:
            fit += tails.log_density(top / scale, tail) - tails.log_density(bound / scale, tail)
            fit -= _fall(top, bound)
    return tail, scale, fit, bound


@register_jitable
def tail_cost(tail: int, rows: int) -> float:
    """Naming one of Student's tails."""
    usual = max(1 - rows / _SHORT, 0.0)
    return -math.log((1 - usual) / tails.STUDENT_TAILS + usual * (tail == tails.USUAL_TAIL))


@bare_helper
def _fall(square: float, bound: float) -> float:
    return _FALL / 2 * math.log(square / bound) if square > bound else 0.0


@bare_helper
def _drift(squares: FloatArray, rate: float, local: FloatArray) -> float:
    """Each row's variance from those before it, with geometric mean 1. Return a log-likelihood."""
    now, total, logs = 0.0, NO_LOGS, NO_LOGS
    for i in range(_FIRST_ROWS):
        now += squares[i] / _FIRST_ROWS
    for i in range(len(squares)):
        local[i], spread = now, _DRIFT_FREEDOM * now + squares[i]
        total, logs = with_log(total, spread), with_log(logs, now)
        now += rate * now * ((_DRIFT_FREEDOM + 1) * squares[i] / spread - 1)
    middle = math.exp(log_sum(logs) / len(squares))
    for i in range(len(squares)):
        local[i] *= 1 / middle
    return (_DRIFT_FREEDOM * log_sum(logs) - (_DRIFT_FREEDOM + 1) * log_sum(total)) / 2


@bare_helper
def wild_cost(course: Course, c: int, value: float) -> float:
    width = _WILD_WIDTH * math.sqrt(course.start[c, 0])
    return math.log(math.pi * width * (1 + (value / width) ** 2))


@helper
def mark_wild(course: Course, state: RunningState, c: int, rows: FloatArray) -> float:
    """Set aside each row that is cheaper to name, unless a jump at it explains more."""
    value, weight, n = course.value[c], state.weight[c], len(state.kinds)
    alone, wild = np.zeros(n + 2), 0.0
    for t in range(n):
        wild += 1 - weight[t]
        if rows[ALONE_VARIANCE, t] > 0 and not math.isnan(value[t]):
            alone[t + 1] = rows[ALONE, t] ** 2 / rows[ALONE_VARIANCE, t]
    price, promise = math.log(n / max(wild, 1.0)) + 1, 0.0
    for t in range(n):
        own = alone[t + 1]
        if own < price and weight[t] > 0:
            continue
        # The noise would be smaller without the row.
        saved = own if weight[t] == 0 else -n * math.log(max(1 - own / n, 1 / n))
        saved += math.log(2 * math.pi * max(rows[ALONE_VARIANCE, t], course.jitter[c]))
        gain = saved / 2 - wild_cost(course, c, value[t]) - price
        if weight[t] == 0 and gain < 0:
            weight[t], promise = 1.0, promise + 1
        elif weight[t] > 0 and gain > 0:
            rival = max(alone[t], alone[t + 2])
            for i in range(t, min(t + 2, n) if state.memory != WHITE and 0 < t < n - 1 else t):
                rival = max(rival, rows[SQUARES, i] / max(rows[FREEDOM, i], 0.5))
            if state.memory == WHITE or own >= rival:
                weight[t], promise = 0.0, promise + 1
    return promise
