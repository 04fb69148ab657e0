"""The exact filter of an ARMA process, on lanes, in innovations form.

    e[t] = z[t] - x[0]        x[i] <- x[i+1] + ar[i] x[0] + gain[t, i] e[t]

Gains and precisions (1 / variance of ``e``) do not depend on the data, so they are found once and
serve any number of columns. Past their last row the filter is steady and that row repeats.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.compiled import inner
from mmlfit.kernels.arma.polynomials import autocovariance, multiply
from mmlfit.kernels.lanes import LANES, LaneArray, lane, lanes, largest, log, matrix, vector

# The filter is steady once its squared change is below rounding. Checks are spaced, as each one
# must look across the lanes.
_STEADY, _ROWS_PER_CHECK = 1e-24, 4
# Logs are slow, and a product of so few variances stays in range. Gaps make them larger.
_ROWS_PER_LOG, _ROWS_PER_LOG_WITH_GAPS = 32, 16


class ArmaFilter(NamedTuple):
    ar: LaneArray
    gain: LaneArray
    precision: LaneArray
    rows: int  # of the gains and precisions that are in use
    log_det: Any  # of the covariance


@inner
def _first_step(ar: LaneArray, ma: LaneArray) -> tuple[LaneArray, Any]:
    """The covariance of the next state with the first value, and that value's variance."""
    covariance = autocovariance(ar, ma, ar.size + 1)
    cross = vector(ar.size + 1)
    for i in range(ar.size):
        value = covariance[i + 1]
        for j in range(i):
            value -= ar[j] * covariance[i - j]
        cross[i] = value
    return cross, covariance[0]


@inner
def stationary_filter(ar: LaneArray, ma: LaneArray, n: int) -> ArmaFilter:
    """The filter for ``n`` values with no gaps, by Schur's recursion: O(order) a step."""
    size = ar.size
    cross, variance = _first_step(ar, ma)
    change = vector(size + 1)
    for i in range(size):
        change[i] = cross[i]
    gain, precision = lanes(np.empty((n, size, LANES))), lanes(np.empty((n, LANES)))
    log_det, product, rows = 0.0, 1.0, 0
    while True:
        inverse = 1.0 / variance
        precision[rows] = inverse
        product *= variance
        head, reflection, left = change[0], change[0] * inverse, 0.0
        for i in range(size):
            gain[rows, i] = cross[i] * inverse
            left += change[i] * change[i]
            moved = change[i + 1] + ar[i] * head
            change[i] = moved - reflection * cross[i]
            cross[i] -= reflection * moved
        rows += 1
        if rows == n or (rows % _ROWS_PER_CHECK == 0 and not largest(left) > _STEADY):
            break
        variance -= reflection * head
        if rows % _ROWS_PER_LOG == 0:
            log_det, product = log_det + log(product), 1.0
    log_det += log(product)
    if rows < n:
        log_det += (n - rows) * log(variance)
    return ArmaFilter(ar, gain, precision, rows, log_det)


@inner
def general_filter(
    ar: LaneArray,
    ma: LaneArray,
    observed: BoolArray,
    differencing: FloatArray,
    unknown: FloatArray,
    unknown_variance: Any,
) -> ArmaFilter:
    """The Kalman filter of an integrated process with gaps: O(order**2) a step.

    The process is ``z[t] = sum(differencing[i] z[t-1-i]) + ARMA``. Earlier values of ``z`` are
    zero, except that each row of ``unknown`` is an independent contribution of theirs to the first
    steps, times a normal variable of ``unknown_variance``.
    """
    integrate = vector(differencing.size)
    for i in range(integrate.size):
        integrate[i] = differencing[i]
    order = ar.size
    while order > 0 and not largest(ar[order - 1] * ar[order - 1]) > 0:
        order -= 1
    size = max(order + integrate.size, ar.size)
    whole_ar = multiply(ar, integrate, np.int64(1), size)
    whole_ma, own, joint = vector(size), vector(size), vector(size)
    for i in range(ma.size):
        whole_ma[i] = ma[i]
    covariance = _first_covariance(ar, ma, size, unknown, unknown_variance)
    gain, precision = matrix(observed.size, size), vector(observed.size)
    log_det, product = 0.0, 1.0
    for t in range(observed.size):
        variance = covariance[0, 0] + 1.0
        inverse = 1.0 / variance
        precision[t] = inverse
        for i in range(size):
            own[i] = covariance[0, i + 1] + whole_ma[i]
            joint[i] = own[i] * inverse + whole_ar[i]
        for i in range(size):
            learnt, noise = own[i] * inverse, whole_ma[i]
            for j in range(i, size):
                covariance[i, j] = covariance[i + 1, j + 1] + noise * whole_ma[j] - learnt * own[j]
            if observed[t]:
                gain[t, i] = joint[i]
            else:
                for j in range(i, size):
                    covariance[i, j] += variance * joint[i] * joint[j]
        if observed[t]:
            product *= variance
        if (t + 1) % _ROWS_PER_LOG_WITH_GAPS == 0:
            log_det, product = log_det + log(product), 1.0
    return ArmaFilter(whole_ar, gain, precision, observed.size, log_det + log(product))


@inner
def _first_covariance(
    ar: LaneArray, ma: LaneArray, size: int, unknown: FloatArray, unknown_variance: Any
) -> LaneArray:
    """The upper triangle of the first state's covariance, with a border of zeros."""
    covariance = matrix(size + 1, size + 1)
    cross, variance = _first_step(ar, ma)
    for i in range(ar.size - 1, -1, -1):
        for j in range(i, ar.size):
            through_ar = ar[i] * cross[j] + ar[j] * (cross[i] - ar[i] * variance)
            covariance[i, j] = covariance[i + 1, j + 1] + ma[i] * ma[j] + through_ar
    for row in range(unknown.shape[0]):
        state = vector(size)
        for i in range(unknown.shape[1]):
            state[i] += unknown[row, i]
            for j in range(min(ar.size, size - i - 1)):
                state[i + j + 1] -= ar[j] * unknown[row, i]
        for i in range(size):
            for j in range(i, size):
                covariance[i, j] += unknown_variance * state[i] * state[j]
    return covariance


@inner
def whiten(
    arma: ArmaFilter, columns: FloatArray, observed: BoolArray, gram: LaneArray, errors: LaneArray
) -> None:
    """ArmaFilter each column: add ``columns' S^-1 columns`` to the lower triangle of ``gram``.

    A ``gram`` of one entry gets the trace instead. ``errors`` is filled with the last rows of
    ``e``; at a gap that is the column's value less its prediction, which the filter ignores.
    """
    ar, gain, (n, width) = arma.ar, arma.gain, columns.shape
    state, error = matrix(width, ar.size + 1), vector(width)
    for t in range(n):
        row = min(t, arma.rows - 1)
        weight = arma.precision[row] if observed[t] else 0.0
        for c in range(width):
            prediction = state[c, 0]
            innovation = columns[t, c] - prediction
            error[c] = innovation
            for i in range(ar.size):
                state[c, i] = state[c, i + 1] + ar[i] * prediction + gain[row, i] * innovation
            weighted = weight * innovation
            if len(gram) == 1:
                gram[0, 0] += weighted * innovation
                continue
            for other in range(c + 1):
                gram[c, other] += weighted * error[other]
        if t >= n - len(errors):
            for c in range(width):
                errors[t - n + len(errors), c] = error[c]


@inner
def colour(arma: ArmaFilter, noise: FloatArray, first: int) -> FloatArray:
    """Undo `whiten` for the first lane: turn columns of standard innovations into values.

    The rows are those from ``first`` on; earlier innovations are zero.
    """
    ar, gain, (n, width) = arma.ar, arma.gain, noise.shape
    values, state = np.zeros((n, width)), np.zeros((width, ar.size + 1))
    for t in range(n):
        row = min(first + t, arma.rows - 1)
        deviation = 1 / math.sqrt(lane(arma.precision[row], 0))
        for c in range(width):
            prediction, innovation = state[c, 0], noise[t, c] * deviation
            values[t, c] = prediction + innovation
            for i in range(ar.size):
                change = ar[i] * prediction + gain[row, i] * innovation
                state[c, i] = state[c, i + 1] + lane(change, 0)
    return values
