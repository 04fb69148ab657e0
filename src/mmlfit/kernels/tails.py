"""Heavy-tailed noise: Student's t, or a normal with a few wild values from a wide Cauchy.

Both are normal scale mixtures, so given a weight for each row a normal model can stand in.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled, inner
from mmlfit.core.extremes import TINY

# For each tail: the share of its t part, that part's degrees of freedom, and its width.
_SHARE, _FREEDOM, _WIDTH = np.array(
    [(1, 1, 1), (1, 2, 1), (1, 3, 1), (1, 5, 1), (1, 8, 1), (0.004, 1, 4), (0.03, 1, 4)]
).T.copy()
_HEIGHT = _SHARE / _WIDTH / np.sqrt(np.pi * _FREEDOM)
_HEIGHT *= np.exp(gammaln((_FREEDOM + 1) / 2) - gammaln(_FREEDOM / 2))
_LOG_HEIGHT = np.log(_HEIGHT)

TAIL_COST = math.log(len(_SHARE))
STUDENT_TAILS = 5
"""The first so many are Student's t alone, heaviest first."""
USUAL_TAIL = 2
"""Student's t with 3 degrees of freedom: a first guess."""
INFORMATION = np.where(_SHARE == 1, (_FREEDOM + 1) / (_FREEDOM + 3), 1 - 2 * _SHARE)
"""Each tail's Fisher information about location, where the standard normal's is 1."""

# Squares are grouped by their bits but for the last so many: eight groups to a doubling.
_DROPPED_BITS = 49
# EM starts from the median square, which is about this share of the squared scale.
_MEDIAN_SQUARE, _EM_STEPS = 0.5, 4


class TailFit(NamedTuple):
    """A tail, its squared scale, and to within 1% the nats that it gains over a normal."""

    tail: int
    scale: float
    gain: float


@inner
def _parts(square: float, tail: int) -> tuple[float, float]:
    """The densities of a mixture's wild and tame parts."""
    wild = _HEIGHT[tail] / (1 + square / _WIDTH[tail] ** 2) + TINY
    return wild, (1 - _SHARE[tail]) / math.sqrt(2 * math.pi) * math.exp(-square / 2)


@compiled
def log_density(square: float, tail: int) -> float:
    """At this squared, standardised residual."""
    if tail < STUDENT_TAILS:
        return _LOG_HEIGHT[tail] - (_FREEDOM[tail] + 1) / 2 * math.log(1 + square / _FREEDOM[tail])
    wild, tame = _parts(square, tail)
    return math.log(wild + tame)


@compiled
def row_weight(square: float, tail: int) -> float:
    """The precision of the normal whose log-density has the same slope there."""
    weight = (_FREEDOM[tail] + 1) / (_FREEDOM[tail] * _WIDTH[tail] ** 2 + square)
    if tail < STUDENT_TAILS:
        return weight
    wild, tame = _parts(square, tail)
    return (wild * weight + tame) / (wild + tame)


@compiled
def to_densities(squares: FloatArray, tail: int) -> None:
    """Replace squared, standardised residuals by their log-densities."""
    for i in range(len(squares)):
        squares[i] = log_density(squares[i], tail)


@compiled
def to_weights(squares: FloatArray, scale: float, tail: int) -> float:
    """Replace squared residuals by their weights, or 1 at a gap. Return their log-likelihood."""
    total, half_log = 0.0, math.log(scale) / 2
    for i in range(len(squares)):
        square, squares[i] = squares[i] / scale, 1.0
        if not math.isnan(square):
            total, squares[i] = (
                total + log_density(square, tail) - half_log,
                row_weight(square, tail),
            )
    return total


def best_tail(squares: FloatArray) -> TailFit:
    """The tail that fits these squared residuals best."""
    return fit_tail(squares, 0, len(_SHARE))


@compiled
def fit_tail(squares: FloatArray, first: int, end: int) -> TailFit:
    """The best of a range of tails."""
    values, counts, median = _grouped(squares)
    n, best, total = len(squares), TailFit(first, median, -np.inf), 0.0
    for i in range(len(values)):
        total += values[i] * counts[i]
    normal = -n / 2 * (math.log(2 * math.pi * total / n) + 1)
    for tail in range(first, end):
        scale = median / _MEDIAN_SQUARE
        for _ in range(_EM_STEPS):
            change = 0.0
            for i in range(len(values)):
                change += row_weight(values[i] / scale, tail) * values[i] * counts[i]
            # The plain step of EM, lengthened, since it is slow under heavy tails.
            scale *= (change / n / scale) ** (1 / INFORMATION[tail])
        gain = -n / 2 * math.log(scale) - normal
        for i in range(len(values)):
            gain += log_density(values[i] / scale, tail) * counts[i]
        if gain > best.gain:
            best = TailFit(tail, scale, gain)
    return best


def freedom(tail: IntArray) -> FloatArray:
    return _FREEDOM[tail]


def describe_tail(tail: int) -> dict[str, float]:
    if _SHARE[tail] == 1:
        return {"degrees_of_freedom": float(_FREEDOM[tail])}
    return {"outlier_share": float(_SHARE[tail])}


@inner
def _grouped(squares: FloatArray) -> tuple[FloatArray, FloatArray, float]:
    """The means of groups of like size, their counts, and about the median. Nothing is sorted."""
    bits, low, high = squares.view(np.int64), 2**63 - 1, 0
    for one in bits:
        low, high = min(low, one >> _DROPPED_BITS), max(high, one >> _DROPPED_BITS)
    values, counts = np.zeros(high - low + 1), np.zeros(high - low + 1)
    for i in range(len(bits)):
        values[(bits[i] >> _DROPPED_BITS) - low] += squares[i]
        counts[(bits[i] >> _DROPPED_BITS) - low] += 1
    size, below, median = 0, 0.0, TINY
    for group in range(len(values)):
        if counts[group]:
            values[size], counts[size] = values[group] / counts[group], counts[group]
            median = max(values[size], TINY) if below <= len(bits) / 2 else median
            size, below = size + 1, below + counts[size]
    return values[:size], counts[:size], median
