"""An exponential and a logarithm for loops that should use SIMD.

The library's take one number at a time. These polynomials are about eight times as fast, and good
to 1e-9 and 1e-15.
"""

import math

import numpy as np

from mmlfit.core.compiled import inner

# exp(x) is a power of 2 times a short series. Below the floor it would be denormal. Adding the last
# number moves a whole float into the low bits.
_EXP_FLOOR, _TO_LOW_BITS = -600.0, 1.5 * 2**52
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(8, -1, -1))
# With x = m 2**e, and m within a factor of root 2 of 1, ln m is a series in (m - 1) / (m + 1).
_MANTISSA_BITS, _ROOT_HALF_BITS = 52, int(np.sqrt(0.5).view(np.int64))
_LOG_SERIES = tuple(2 / power for power in range(17, 0, -2))


@inner
def quick_exp(x: float) -> float:
    """For x up to 700."""
    x, value = max(x, _EXP_FLOOR), 0.0
    twos = np.rint(x * (1 / math.log(2)))
    for coefficient in _EXP_SERIES:
        value = value * (x - twos * math.log(2)) + coefficient
    exponent = np.float64(twos + _TO_LOW_BITS).view(np.int64) << _MANTISSA_BITS
    return np.int64(np.float64(value).view(np.int64) + exponent).view(np.float64)


@inner
def quick_log(x: float) -> float:
    """For positive, finite x that is not denormal."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    m = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    ratio, series = (m - 1) / (m + 1), 0.0
    for coefficient in _LOG_SERIES:
        series = series * (ratio * ratio) + coefficient
    return np.int32(exponent) * math.log(2) + series * ratio
