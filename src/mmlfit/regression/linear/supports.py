"""The supports worth scoring: those on one lasso path, and their prunings.

They are screened by a rough length, the evidence under a wide normal prior of the best scale.
"""

import math

import numpy as np
from scipy.linalg.lapack import dpotri, dpotrs, dpstrf

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled, vectorised
from mmlfit.regression.linear.descent import path_supports
from mmlfit.regression.linear.squares import Squares
from mmlfit.regression.priors import least_squares_floor, penalty_cost, support_cost

MOST_COLUMNS = 2000
"""The largest support."""

_SPARE_ROWS = 0.25


class Screen:
    """The shortest support found of each size, with its rough length."""

    def __init__(self, squares: Squares) -> None:
        self.squares = squares
        rank = squares.values.size - squares.fixed
        spare = max(_SPARE_ROWS * rank, 1) if squares.size >= rank else 0
        self.largest = int(min(squares.size, rank - spare, MOST_COLUMNS))
        self.lengths = np.full(max(self.largest, 0) + 1, np.inf)
        self.lengths[0] = _rough_length(squares.freedom, 0, squares.total, 0.0, 0.0)
        self.lengths[0] += support_cost(squares.size, 0)
        self.supports = {0: np.zeros(0, dtype=np.int64)}
        sizes = np.arange(1, self.lengths.size)
        self._costs = penalty_cost(sizes) + [support_cost(squares.size, k) for k in sizes.tolist()]
        if self.largest > 0 and squares.cross.any():
            self._follow_path()
            self._splice()

    @property
    def best(self) -> IntArray:
        return self.supports[int(self.lengths.argmin())]

    def _follow_path(self) -> None:
        squares, pruned, last = self.squares, 0, self.best
        # With rows to spare, pruning all the columns finds the large supports at less cost.
        tall = self.largest == squares.size <= squares.values.size / 3
        for last in path_supports(
            squares, min(max(squares.size // 4, 40), squares.size) if tall else self.largest
        ):
            # Pruning a large support finds its parts anyway, so sizes only need to double.
            if last.size >= 2 * pruned:
                self._prune(last)
                pruned = last.size
                if pruned > 4 * self.best.size + 30:
                    break
        if self.largest == squares.size > pruned:
            self._prune(np.arange(self.largest))
        elif last.size > pruned:
            self._prune(last)

    def _splice(self) -> None:
        """Offer the best support the columns that its residuals favour, while that helps."""
        squares, before = self.squares, np.inf
        while self.lengths.min() < before - 0.01:
            before, best = self.lengths.min(), self.best
            room = min(best.size + 10, self.largest)
            if not 0 < best.size < room < squares.size:
                return
            coef = np.zeros(squares.size)
            coef[best] = np.linalg.solve(squares.block(best), squares.cross[best])
            pull = np.abs(squares.gradient(coef))
            pull[best] = np.inf
            self._prune(np.sort(np.argpartition(-pull, room)[:room]))

    def _prune(self, support: IntArray) -> None:
        """Screen a support, and what is left as its least useful columns go one by one."""
        squares = self.squares
        if not support.size:
            return
        factor, pivots, size, _ = dpstrf(squares.block(support).T, tol=1e-10 * squares.n, lower=1)
        support, factor = support[pivots[:size] - 1], factor[:size, :size]
        cross = squares.cross[support]
        coef = dpotrs(factor, cross, lower=1)[0]
        residual = max(squares.total - coef @ cross, least_squares_floor(squares.n))
        log_det = 2 * np.log(factor.diagonal()).sum()
        inverse = np.ascontiguousarray(dpotri(factor, lower=1)[0].T)
        lengths = np.full(size + 1, np.inf)
        _eliminate(inverse, coef, support, lengths, squares.freedom, residual, log_det)
        lengths[1:] += self._costs[:size]
        for count in np.flatnonzero(lengths < self.lengths[: size + 1] - 1e-6).tolist():
            self.lengths[count], self.supports[count] = lengths[count], support[size - count :]


@compiled
def _rough_length(freedom: float, size: int, residual: float, log_det: float, norm: float) -> float:
    variance = residual / (freedom - size)
    length = freedom * math.log(variance)
    if size:
        volume = log_det + size * math.log(norm / size / variance)
        # Below zero the prior is tight, and the model is no better than the empty one.
        length += volume if volume > 0 else 0.0
    return length / 2


@vectorised
def _eliminate(
    inverse: FloatArray,
    coef: FloatArray,
    support: IntArray,
    lengths: FloatArray,
    freedom: float,
    residual: float,
    log_det: float,
) -> None:
    """Backward elimination on the upper triangle of the inverse Gram matrix.

    Each column that goes is moved to the front, so ``support[-k:]`` has length ``lengths[k]``.
    """
    size = coef.size
    column = np.empty(size)
    for first in range(size):
        worst, loss, norm = first, np.inf, 0.0
        for j in range(first, size):
            norm += coef[j] * coef[j]
            if coef[j] * coef[j] < loss * inverse[j, j]:
                worst, loss = j, coef[j] * coef[j] / inverse[j, j]
        lengths[size - first] = _rough_length(freedom, size - first, residual, log_det, norm)
        pivot, value = inverse[worst, worst], coef[worst]
        if not pivot > 0:
            return
        residual += loss
        log_det += math.log(pivot)
        for j in range(first, worst):
            column[j] = inverse[j, worst]
            inverse[j, worst] = inverse[first, j]
        for j in range(worst + 1, size):
            column[j] = inverse[worst, j]
            inverse[worst, j] = inverse[first, j]
        column[worst], inverse[worst, worst] = column[first], inverse[first, first]
        coef[worst] = coef[first]
        support[worst], support[first] = support[first], support[worst]
        for j in range(first + 1, size):
            share = column[j] / pivot
            coef[j] -= share * value
            row, rest = inverse[j, j:], column[j:]
            for i in range(size - j):
                row[i] -= share * rest[i]
