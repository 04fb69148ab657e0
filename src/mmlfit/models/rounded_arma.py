"""An ARMA process whose noise is smaller than the step to which it was recorded.

Given the cells so far, the state is taken as normal with the right mean and covariance. That gives
each next cell a probability, and these sum to 1, so it is a code however good the approximation.
"""

import math
from functools import partial

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.codes import HALF_LOG_TAU
from mmlfit.core.compiled import compiled, inner
from mmlfit.core.extremes import LOG_ZERO
from mmlfit.models.contract import Problem
from mmlfit.models.general.functions import Functions
from mmlfit.models.general.simulated import Simulated
from mmlfit.models.layout import Layout

# Past so many deviations a normal tail is about to underflow, and is as good as exponential.
_FAR = 30.0
# Each doubles the lags that the state's covariance sums, until the transition's power is below the
# second number. That of a process that is not stationary never is.
_MOST_DOUBLINGS, _FADED = 36, 1e-8


def rounded_arma(y: FloatArray, layout: Layout, precision: float) -> Problem:
    """The divergence has no closed form, and is averaged over drawn series."""
    functions = Functions(
        partial(_log_probabilities, precision),
        None,
        partial(_simulate, y[0], precision),
        partial(_predict, y, precision),
        discrete=False,
    )
    return Simulated(y, layout, functions, None, None)


def _log_probabilities(step: float, y: FloatArray, **values: FloatArray) -> FloatArray:
    return _run(y, step, np.empty(0), **values)[0]


def _predict(y: FloatArray, step: float, **values: FloatArray) -> FloatArray:
    return _run(y, step, np.empty(0), **values)[1]


def _simulate(
    origin: float, step: float, rng: np.random.Generator, n: int, **values: FloatArray
) -> FloatArray:
    return _run(np.full(n, origin), step, rng.standard_normal(n), **values)[2]


def _run(
    y: FloatArray, step: float, noise: FloatArray, ar: FloatArray, ma: FloatArray, sd: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """As `_filter`, for one point or many."""
    ar, ma, sd, y = np.atleast_2d(ar), np.atleast_2d(ma), np.reshape(sd, (-1, 1)), np.array(y)
    pull, shock = np.zeros((2, len(sd), max(ar.shape[1], ma.shape[1] + 1)))
    pull[:, : ar.shape[1]], shock[:, :1], shock[:, 1 : 1 + ma.shape[1]] = ar, sd, sd * ma
    return *_filter(pull, shock, y, float(step), noise), y


@compiled
def _filter(
    pull: FloatArray, shock: FloatArray, y: FloatArray, step: float, noise: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each cell's log-probability and each value's expectation, (points, n).

    The value is ``x[0]``, and ``x[i] <- x[i+1] + pull[i] x[0] + shock[i] e``. Given noise, each
    value of y is first moved by whole steps to a draw.
    """
    count, size = pull.shape
    logs, means = np.empty((count, y.size)), np.zeros((count, y.size))
    state, covariance, first = (
        np.empty(size + 1),
        np.zeros((size + 1, size + 1)),
        np.zeros(size + 1),
    )
    for row in range(count):
        a, b = pull[row], shock[row]
        state[:], logs[row] = 0.0, LOG_ZERO
        if not (b[0] > 0 and _stationary_covariance(a, b, covariance)):
            continue
        for t in range(y.size):
            mean, variance = state[0], covariance[0, 0]
            sd = math.sqrt(variance)
            if noise.size:
                y[t] += step * np.rint((mean + sd * noise[t] - y[t]) / step)
            log_mass, shift, kept = _within(abs(y[t] - mean) / sd, step / sd)
            logs[row, t], means[row, t] = log_mass, mean
            shift = shift if y[t] > mean else -shift
            for i in range(size):
                first[i] = covariance[0, i] / sd
                state[i] += first[i] * shift
            now = state[0]
            for i in range(size):
                state[i] = state[i + 1] + a[i] * now
                for j in range(i, size):
                    along = (first[i + 1] + a[i] * sd) * (first[j + 1] + a[j] * sd)
                    rest = covariance[i + 1, j + 1] - first[i + 1] * first[j + 1]
                    covariance[i, j] = rest + kept * along + b[i] * b[j]
            covariance[0, 0] = max(covariance[0, 0], b[0] * b[0])
    return logs, means


@inner
def _within(distance: float, width: float) -> tuple[float, float, float]:
    """A standard normal's log-mass, mean and variance in a cell so far above 0."""
    low, high = distance - width / 2, distance + width / 2
    if low > _FAR:
        log_tail = -low * low / 2 - math.log(low + 1 / low) - HALF_LOG_TAU
        return (
            log_tail + math.log(-math.expm1(-width * distance)),
            min(low + 1 / low, distance),
            0.0,
        )
    mass = (math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2))) / 2
    if not mass > 0:
        return LOG_ZERO, distance, 0.0
    near = math.exp(-low * low / 2 - HALF_LOG_TAU) / mass
    far = math.exp(-high * high / 2 - HALF_LOG_TAU) / mass
    variance = 1 + low * near - high * far - (near - far) ** 2
    return math.log(mass), near - far, min(max(variance, 0.0), width * width / 12)


@inner
def _stationary_covariance(pull: FloatArray, shock: FloatArray, covariance: FloatArray) -> bool:
    """Fill in the state's covariance, and say whether it has one."""
    size = pull.size
    power, work = np.zeros((size, size)), np.empty((2, size, size))
    for i in range(size):
        for j in range(size):
            covariance[i, j], power[i, j] = shock[i] * shock[j], j == i + 1
        power[i, 0] = pull[i]
    for _ in range(_MOST_DOUBLINGS):
        work[:] = 0.0
        for i, j, k in np.ndindex(size, size, size):
            work[0, i, j] += power[i, k] * covariance[k, j]
            work[1, i, j] += power[i, k] * power[k, j]
        for i, j, k in np.ndindex(size, size, size):
            covariance[i, j] += work[0, i, k] * power[j, k]
        left = 0.0
        for i, j in np.ndindex(size, size):
            power[i, j] = work[1, i, j]
            left += math.fabs(power[i, j])
        if left < _FADED:
            return True
    return False
