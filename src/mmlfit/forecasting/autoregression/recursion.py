"""An autoregression's recursion: ``u[t] = sum(weights[k] u[t - k]) + e[t]``, with 0 before."""

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.compiled import vectorised


@vectorised
def run_recursion(weights: FloatArray, series: FloatArray, known: BoolArray) -> FloatArray:
    """Returns the errors. Where a value is not known the series holds its error, and gets it."""
    errors, backwards = np.zeros(series.size), np.zeros(weights.size)
    reach = weights.size - 1
    for k in range(weights.size):
        backwards[k] = weights[reach - k]
    for t in range(series.size):
        count, centre = min(t, reach), 0.0
        past, own = series[t - count : t], backwards[reach - count : reach]
        for k in range(count):
            centre += own[k] * past[k]
        if not known[t]:
            series[t] += centre
        errors[t] = series[t] - centre
    return errors


def responses(weights: FloatArray, count: int) -> FloatArray:
    """What one error adds to its own value and to each of those that follow."""
    series = np.zeros(count)
    series[0] = 1.0
    run_recursion(weights, series, np.zeros(count, dtype=np.bool_))
    return series


def error_variances(weights: FloatArray, observed: BoolArray) -> FloatArray:
    """Each error's variance, which takes in those of the gaps just before it."""
    rows = np.arange(observed.size)
    last = np.append(-1, np.maximum.accumulate(np.where(observed, rows, -1))[:-1])
    missed = rows - last - 1
    return np.cumsum(responses(weights, missed.max() + 1) ** 2)[missed]
