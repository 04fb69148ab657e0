"""Stand-ins for zero and infinity, with which arithmetic gives no NaN."""

import numpy as np

from mmlfit.core.arrays import FloatArray

TINY = 1e-300
"""Stands for zero where a number must be positive, as the lower bound of a scale does."""

LOG_ZERO = -1e200
"""Stands for ln 0, so that zero times it is zero."""

HUGE = 1e150
"""A larger length came from `LOG_ZERO`. This and its inverse can still be squared."""

LARGEST_EXPONENT = 700
"""Short of where ``exp`` overflows."""

NO_WEIGHT = -50
"""A log-weight that adds nothing to a sum near 1. Lower ones would only slow ``exp`` down."""


def safe_log(values: FloatArray) -> FloatArray:
    return np.log(values, out=np.full(values.shape, LOG_ZERO), where=values > 0)


def overflowed(values: FloatArray) -> FloatArray:
    """Turn what came from `LOG_ZERO` back into infinity."""
    return np.where(np.abs(values) > HUGE, np.copysign(np.inf, values), values)
