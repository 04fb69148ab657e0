"""Heavy-tailed noise: Student's t, or a normal with a few wild values from a wide Cauchy.

Both are normal scale mixtures, so given a weight for each row a normal model can stand in.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import TINY

# For each tail: the share of its t part, that part's degrees of freedom, and its width.
_SHARE, _FREEDOM, _WIDTH = np.array(
    [(1, 1, 1), (1, 2, 1), (1, 3, 1), (1, 5, 1), (1, 8, 1), (0.004, 1, 4), (0.03, 1, 4)]
).T
_HEIGHT = _SHARE / _WIDTH / np.sqrt(np.pi * _FREEDOM)
_HEIGHT *= np.exp(gammaln((_FREEDOM + 1) / 2) - gammaln(_FREEDOM / 2))

TAIL_COST = math.log(len(_SHARE))
USUAL_TAIL = 2
"""Student's t with 3 degrees of freedom: a first guess."""
INFORMATION = np.where(_SHARE == 1, (_FREEDOM + 1) / (_FREEDOM + 3), 1 - 2 * _SHARE)
"""Each tail's Fisher information about location, where the standard normal's is 1."""

# A tail shows in the largest values, so these are kept one by one, and the rest only in groups.
_KEPT, _GROUPS = 40, 40
# EM starts from the median square, which is about this share of the squared scale.
_MEDIAN_SQUARE, _EM_STEPS = 0.5, 4


class TailFit(NamedTuple):
    """A tail, its squared scale, and to within 1% the nats that it gains over a normal."""

    tail: int
    scale: float
    gain: float


def tail_terms(squares: FloatArray, tail: "int | np.ndarray") -> tuple[FloatArray, FloatArray]:
    """The density at these squared, standardised residuals, and each one's weight."""
    base = _FREEDOM[tail] * _WIDTH[tail] ** 2
    inverse = 1 / (base + squares)
    wild = _HEIGHT[tail] * (base * inverse) ** ((_FREEDOM[tail] + 1) / 2) + TINY
    weight = (_FREEDOM[tail] + 1) * inverse
    if np.all(_SHARE[tail] == 1):
        return wild, weight
    tame = (1 - _SHARE[tail]) / math.sqrt(2 * math.pi) * np.exp(np.minimum(squares, 1e3) / -2)
    return wild + tame, (wild * weight + tame) / (wild + tame)


def best_tail(squares: FloatArray) -> TailFit:
    """The tail that fits these squared residuals best."""
    values, counts, median = _grouped(squares)
    tails, n = np.arange(len(_SHARE))[:, None], len(squares)
    scales = np.full((len(tails), 1), median / _MEDIAN_SQUARE)
    for _ in range(_EM_STEPS):
        weight = tail_terms(values / scales, tails)[1]
        # The plain step of EM, lengthened, since it is slow under heavy tails.
        change = (weight * values) @ counts[:, None] / n / scales
        scales *= change ** (1 / INFORMATION[:, None])
    fits = np.log(tail_terms(values / scales, tails)[0]) @ counts - n / 2 * np.log(scales[:, 0])
    normal = -n / 2 * (math.log(2 * math.pi * (values @ counts) / n) + 1)
    best = int(np.argmax(fits))
    return TailFit(best, float(scales[best, 0]), float(fits[best] - normal))


def describe_tail(tail: int) -> dict[str, float]:
    if _SHARE[tail] == 1:
        return {"degrees_of_freedom": float(_FREEDOM[tail])}
    return {"outlier_share": float(_SHARE[tail])}


def _grouped(squares: FloatArray) -> tuple[FloatArray, FloatArray, float]:
    """The largest values one by one, and the means of groups that widen towards the smallest."""
    ordered, n = np.sort(squares), len(squares)
    if n <= _KEPT + _GROUPS:
        return ordered, np.ones(n), ordered[n // 2]
    ranks = _KEPT * (n / _KEPT) ** (np.arange(_GROUPS + 1) / _GROUPS)
    starts = np.unique(n - np.append(np.arange(1, _KEPT), np.rint(ranks)).astype(np.int64))
    counts = np.diff(starts, append=n).astype(np.float64)
    return np.add.reduceat(ordered, starts) / counts, counts, ordered[n // 2]
