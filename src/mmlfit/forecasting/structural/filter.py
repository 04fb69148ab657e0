"""The Kalman filter of a structural model, on lanes.

    y[t] = level + swing + season[t mod period] + columns[t] @ effects + white noise
    level <- level + slope + walk        slope <- damping * slope + bend
    swing <- memory * swing + push       season[t mod period] <- itself + wander

The first value sets the level. The effects are states that never move.
"""

from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.kernels.lanes import LANES, lanes, matrix, vector

# The rows of a block of settings. All are variances but the memory, and those of the columns'
# groups follow. The swing's and the slope's are their variances in the long run.
WHITE, WALK, SWING, MEMORY, SLOPE, SEASON, WANDER, FIRST_GROUP = range(8)
LEVEL, TREND, _SWING, FIRST_PHASE = range(4)  # places in the state

_UNKNOWN = 1e8  # The level's first variance: far above the others, with 8 digits left to them.


class StructuralDesign(NamedTuple):
    observed: BoolArray
    columns: FloatArray
    groups: IntArray  # the setting that holds each column's prior variance
    season: FloatArray  # the covariance of its phases, at unit size
    damping: float


@compiled
def run_filter(
    design: StructuralDesign, settings: FloatArray, series: FloatArray, given: int
) -> tuple[FloatArray, FloatArray]:
    """Turn (blocks, rows, count, LANES) values into one-step errors, in place.

    From row ``given`` on it turns errors into values instead. Returns the errors' variances, and
    the last state of the last series.
    """
    blocks, rows, count = series.shape[0], series.shape[1], series.shape[2]
    period, width, damping = len(design.season), design.groups.size, design.damping
    fixed = FIRST_PHASE + period
    size = fixed + width
    variances, states = np.zeros((blocks, rows, LANES)), np.zeros((blocks, size, LANES))
    for block in range(blocks):
        own, values = lanes(settings)[block], lanes(series)[block]
        # Only the upper triangle of the covariance is kept.
        covariance, state, cross = matrix(size, size), matrix(count, size), vector(size)
        memory = own[MEMORY]
        covariance[LEVEL, LEVEL] = _UNKNOWN
        covariance[TREND, TREND], covariance[_SWING, _SWING] = own[SLOPE], own[SWING]
        for c in range(width):
            covariance[fixed + c, fixed + c] = own[design.groups[c]]
        for i in range(period):
            for j in range(i, period):
                covariance[FIRST_PHASE + i, FIRST_PHASE + j] = own[SEASON] * design.season[i, j]
        for t in range(rows):
            phase = FIRST_PHASE + t % max(period, 1)
            if period and t >= period:
                covariance[phase, phase] += own[WANDER]
            for i in range(size):
                value = covariance[LEVEL, i] + covariance[min(i, _SWING), max(i, _SWING)]
                if period:
                    value += covariance[min(i, phase), max(i, phase)]
                for c in range(width):
                    value += design.columns[t, c] * covariance[min(i, fixed + c), max(i, fixed + c)]
                cross[i] = value
            variance = own[WHITE] + cross[LEVEL] + cross[_SWING] + (cross[phase] if period else 0.0)
            for c in range(width):
                variance += design.columns[t, c] * cross[fixed + c]
            lanes(variances)[block, t] = variance
            inverse = (1.0 if design.observed[t] else 0.0) / variance
            for k in range(count):
                centre = state[k, LEVEL] + state[k, _SWING] + (state[k, phase] if period else 0.0)
                for c in range(width):
                    centre += design.columns[t, c] * state[k, fixed + c]
                error = values[t, k] - centre if t < given else values[t, k]
                values[t, k] = error if t < given else centre + error
                error *= inverse
                for i in range(size):
                    state[k, i] += cross[i] * error
                state[k, LEVEL] += state[k, TREND]
                state[k, TREND] *= damping
                state[k, _SWING] *= memory
            for i in range(size):
                gain = cross[i] * inverse
                # Unsigned indexes spare the innermost loop a check for negative ones.
                for j in range(np.uint64(i), np.uint64(size)):
                    covariance[np.uint64(i), j] -= gain * cross[j]
            covariance[LEVEL, LEVEL] += covariance[LEVEL, TREND] + own[WALK]
            for j in range(TREND, size):
                covariance[LEVEL, j] += covariance[TREND, j]
                covariance[TREND, j] *= damping
            for j in range(size):
                covariance[min(j, _SWING), max(j, _SWING)] *= memory
            covariance[LEVEL, LEVEL] += covariance[LEVEL, TREND]
            covariance[LEVEL, TREND] *= damping
            covariance[TREND, TREND] *= damping
            covariance[TREND, TREND] += own[SLOPE] * (1 - damping * damping)
            covariance[_SWING, _SWING] *= memory
            covariance[_SWING, _SWING] += own[SWING] * (1.0 - memory * memory)
        for i in range(size):
            lanes(states)[block, i] = state[count - 1, i]
    return variances, states
