"""Backward elimination: set groups of a normal vector's entries to 0, the least useful first."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import vectorised

_NO_PRIOR, _NO_MODES = np.zeros(0), np.zeros((0, 0))


class Pruning(NamedTuple):
    """Entry ``k`` is of the model that has only the groups ``order[k:]``.

    Where rounding has spoilt the covariance, the rest of ``squares`` is infinite.
    """

    order: IntArray
    squares: FloatArray  # the squared distance from the first mode, in standard errors
    log_det: FloatArray  # of the first covariance of the entries that are gone
    norms: FloatArray  # the mode's sum of squares


def prune(
    covariance: FloatArray,
    mode: FloatArray,
    shape: tuple[int, ...],
    log_prior: FloatArray = _NO_PRIOR,
    modes: FloatArray = _NO_MODES,
) -> Pruning:
    """``shape`` is that of the first entries, as rows of groups. The upper triangle of
    ``covariance`` is read, and overwritten.

    The group that goes adds least to ``squares + log_det + log_prior`` or, with no
    ``log_prior``, to ``squares`` alone. ``modes`` is zeros that get a row for each model.
    """
    count, width = shape
    pruning = Pruning(np.arange(count), np.full(count, np.inf), np.zeros(count), np.zeros(count))
    block = np.empty((width + 1, width))
    _prune(covariance, mode.copy(), np.arange(mode.size), log_prior, block, pruning, modes)
    return pruning


@vectorised
def _prune(
    covariance: FloatArray,
    mode: FloatArray,
    entry: IntArray,
    log_prior: FloatArray,
    block: FloatArray,
    pruning: Pruning,
    modes: FloatArray,
) -> None:
    """What goes is first swapped to the front, so that the work shrinks with the model."""
    order, width, squares, log_det = pruning.order, block.shape[1], 0.0, 0.0
    for step in range(order.size):
        pruning.squares[step], pruning.log_det[step] = squares, log_det
        for j in range(step * width, mode.size):
            pruning.norms[step] += mode[j] * mode[j]
            if modes.size:
                modes[step, entry[j]] = mode[j]
        worst, least = step, np.inf
        for group in range(step, order.size):
            start, rise = group * width, log_prior[order[group]] if log_prior.size else 0.0
            for i in range(width):
                # A row of the group's own factor and, in the last row, what is new in its entry.
                value = mode[start + i]
                for j in range(i + 1):
                    shared = covariance[start + j, start + i]
                    for k in range(j):
                        shared -= block[i, k] * block[j, k] / block[k, k]
                    block[i, j] = shared
                    value -= shared / block[j, j] * block[width, j] if j < i else 0.0
                block[width, i] = value
                rise += value * value / shared if shared > 0 else np.inf
                rise += math.log(shared) if log_prior.size else 0.0
            if rise < least:
                worst, least = group, rise
        if least == np.inf:
            return
        order[step], order[worst] = order[worst], order[step]
        for i in range(width):
            a, b = step * width + i, worst * width + i
            for j in range(a + 1, b):
                covariance[a, j], covariance[j, b] = covariance[j, b], covariance[a, j]
            for j in range(b + 1, mode.size):
                covariance[a, j], covariance[b, j] = covariance[b, j], covariance[a, j]
            covariance[a, a], covariance[b, b] = covariance[b, b], covariance[a, a]
            mode[a], mode[b], entry[a], entry[b] = mode[b], mode[a], entry[b], entry[a]
            squares += mode[a] * mode[a] / covariance[a, a]
            log_det += math.log(covariance[a, a])
            for j in range(a + 1, mode.size):
                share = covariance[a, j] / covariance[a, a]
                mode[j] -= share * mode[a]
                row, rest = covariance[j, j:], covariance[a, j:]
                for k in range(mode.size - j):
                    row[k] -= share * rest[k]
