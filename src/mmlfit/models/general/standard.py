"""The standard families as SciPy's, for censored or coarse data, to which no prior is conjugate."""

from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.models.contract import Problem
from mmlfit.models.general.arguments import Function
from mmlfit.models.general.censoring import as_intervals
from mmlfit.models.general.independent import Independent
from mmlfit.models.layout import Layout

# A frequency table may count billions, and so many values show its location and scale.
_MOST_REPEATS = 100_000


def typical_values(y: Any) -> FloatArray:
    """A value for each interval that was seen, which is enough to scale a default prior."""
    intervals = as_intervals(y)
    assert intervals is not None
    shrinkage = min(_MOST_REPEATS / intervals.counts.sum(), 1)
    return np.repeat(intervals.values, np.ceil(shrinkage * intervals.counts).astype(np.int64))


def as_scipys(
    y: Any, parameters: dict[str, Any], function: Function, X: Any, precision: float | None
) -> Problem:
    problem = Independent(y, Layout(parameters), function, X, precision)
    problem.unimodal = True  # These families are log-concave, so their intervals are too.
    return problem
