"""The Kalman filter of white noise about a level that walks and has a damped slope."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled, inner

_DAMPING = 0.9


class PilotNoise(NamedTuple):
    """The variances of the three kinds of noise, relative to one another."""

    white: float
    walk: float
    slope: float


class PilotState(NamedTuple):
    level: float
    slope: float
    level_variance: float
    covariance: float
    slope_variance: float


@inner
def started(value: float, noise: PilotNoise) -> PilotState:
    return PilotState(value, 0.0, noise.white, 0.0, noise.slope / (1 - _DAMPING**2))


@inner
def advanced(state: PilotState, noise: PilotNoise) -> PilotState:
    slope, cross = _DAMPING * state.slope, _DAMPING * state.covariance
    variance = _DAMPING**2 * state.slope_variance + noise.slope
    level_variance = state.level_variance + 2 * cross + variance + noise.walk
    return PilotState(state.level + slope, slope, level_variance, cross + variance, variance)


@inner
def updated(state: PilotState, error: float, variance: float) -> PilotState:
    gain, slope_gain = state.level_variance / variance, state.covariance / variance
    return PilotState(
        state.level + gain * error,
        state.slope + slope_gain * error,
        state.level_variance * (1 - gain),
        state.covariance * (1 - gain),
        state.slope_variance - slope_gain * state.covariance,
    )


@compiled
def innovations(
    columns: FloatArray, values: FloatArray, noise: PilotNoise
) -> tuple[FloatArray, float]:
    """Each row of ``columns`` as one-step errors over their sd, and the sum of the sds' logs.

    The gaps are those of ``values``. There, and at the first value, the errors are 0.
    """
    errors, log_spread = np.zeros(columns.shape), 0.0
    for c in range(len(columns)):
        state, begun = started(0.0, noise), False
        for t in range(values.size):
            state = advanced(state, noise)
            if np.isnan(values[t]):
                continue
            if begun:
                error, variance = columns[c, t] - state.level, state.level_variance + noise.white
                errors[c, t], state = error / math.sqrt(variance), updated(state, error, variance)
                if c == 0:
                    log_spread += math.log(variance) / 2
            else:
                state, begun = started(columns[c, t], noise), True
    return errors, log_spread
