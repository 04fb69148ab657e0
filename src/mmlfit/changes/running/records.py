"""What the kernels are told of a series, and of one family's fit to it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.compiled import compiled, helper

# The state is the mean's level and slope, the noise now and a step ago, and any coefficients.
LEVEL, SLOPE, NOISE, LAG, COEFFICIENTS = range(5)
# The noise's memory. The last two are an AR(1) with white noise, and with a slope that walks.
WHITE, FIRST_ORDER, SECOND_ORDER, BLURRED, CURVING = range(5)
# Its tails: normal, normal but for a few wild rows, or Student's t with any rows wilder still.
NORMAL, WILD, STUDENT = range(3)
# The last entry of the noise's shape.
DRIFT = 2

Kinds = NDArray[np.int8]


class Course(NamedTuple):
    """``value``, (columns, n), is about its prior's centre. Row t is ``steps[t]`` after the last.

    ``loudness``, like ``value``, is each row's known relative variance.
    ``design`` is (n, regressors). ``start`` and ``change``, (columns, states), are the variances
    of the first mean and of a shift in it. Row m of ``moved`` marks the states that the m-th
    kind of shift moves; the first moves none. ``shared`` counts the parameters already fitted
    to each column. ``states`` has an entry for each. Without regressors it is a tuple, whose
    length is known when a kernel is compiled, so that every loop over it is unrolled.
    """

    value: FloatArray
    loudness: FloatArray
    steps: IntArray
    design: FloatArray
    start: FloatArray
    change: FloatArray
    moved: BoolArray
    jitter: FloatArray
    span: float
    shared: float
    min_size: int
    states: Any


class RunningState(NamedTuple):
    """A fit, which kernels change in place.

    ``kinds`` has for each row twice its kind of shift, plus 1 if the spread changes there, and
    ``kind_costs`` what each such code costs. ``widths``, (columns, states), multiplies the
    course's variances, but narrows only the shifts'. ``shape``, (columns, 3), holds the inverse
    hyperbolic tangents of the partial autocorrelations, or the first of them and a logarithm of the
    other noise's size; then the rate at which the variance drifts. ``jump`` is the row of any very
    large innovation.

    The last five are (columns, n). A row's innovation has the variance ``variance / weight``, and
    a weight of 0 marks a wild row. ``slack`` turns that normal's log-density into the ``tail``'s.
    ``innovation`` is standardised, and ``squares / freedom`` is what a row says of its variance.
    """

    memory: int
    tails: int
    kind_costs: FloatArray
    kinds: Kinds
    widths: FloatArray
    shape: FloatArray
    tail: IntArray
    jump: IntArray
    slack: FloatArray
    variance: FloatArray
    weight: FloatArray
    innovation: FloatArray
    squares: FloatArray
    freedom: FloatArray


@helper
def cut_bounds(kinds: Kinds) -> IntArray:
    """Each segment's first row, and then the end."""
    size = 2
    for t in range(1, len(kinds)):
        size += kinds[t] != 0
    bounds, size = np.zeros(size, np.int64), 1
    for t in range(1, len(kinds) + 1):
        if t == len(kinds) or kinds[t]:
            bounds[size], size = t, size + 1
    return bounds


@compiled
def noise_terms(memory: int, shape: FloatArray) -> tuple[float, float, float, float, float, float]:
    """One column's two AR coefficients, then four ratios to its innovations' variance.

    Those are of the white noise's variance, the slope's steps', the AR's own, and its covariance a
    step apart.
    """
    first = math.tanh(shape[0]) if memory != WHITE else 0.0
    second = math.tanh(shape[1]) if memory == SECOND_ORDER else 0.0
    blur = math.exp(2 * shape[1]) if memory == BLURRED else 0.0
    turn = math.exp(4 * shape[1]) if memory == CURVING else 0.0
    own = 1 / ((1 - first**2) * (1 - second**2))
    return first * (1 - second), second, blur, turn, own, own * first


@compiled
def persistence(memory: int, shape: FloatArray) -> float:
    """The size of the AR's largest root, if that is no oscillation of a few steps; else 0."""
    if memory == CURVING:
        return 1.0
    last, before = noise_terms(memory, shape)[:2]
    gap = last**2 + 4 * before
    return max((last + math.sqrt(gap)) / 2 if gap >= 0 else math.sqrt(-before) * (last > 1), 0.0)
