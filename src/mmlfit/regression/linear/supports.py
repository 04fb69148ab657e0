"""The supports to score: those on one lasso path, and their prunings.

They are screened by a rough length, the evidence under a wide normal prior of the best scale.
"""

import numpy as np
from scipy.linalg.lapack import dpotri, dpotrs, dpstrf

from mmlfit.core.arrays import IntArray
from mmlfit.kernels.pruning import prune
from mmlfit.regression.linear.descent import path_supports
from mmlfit.regression.linear.squares import Squares
from mmlfit.regression.priors import least_squares_floor, penalty_cost, support_cost

MOST_COLUMNS = 2000
"""The largest support."""

_SPARE_ROWS = 0.25  # In a wide table, a support that left fewer would fit any target.
# With this many rows for each column, pruning all the columns finds the large supports at less
# cost than the path, which then stops at this share of the columns, or this number.
_TALL, _TALL_SHARE, _TALL_LEAST = 3, 0.25, 40
_PAST_BEST, _PAST_BEST_EXTRA = 4, 30  # Once its supports are so much larger, the path is all noise.
_OFFERED, _LEAST_GAIN = 10, 0.01  # columns in each splice, and the nats that call for another
_DEPENDENT, _TIE = 1e-10, 1e-6  # Rounding error: in a standard column's variance, and in a length.


class SupportScreen:
    """The shortest support found of each size, with its rough length."""

    def __init__(self, squares: Squares) -> None:
        self.squares = squares
        # Uneven weights make the rows count as fewer.
        rank = min(squares.values.size - squares.fixed, squares.freedom)
        spare = max(_SPARE_ROWS * rank, 1) if squares.size >= rank else 0
        self.largest = int(min(squares.size, rank - spare, MOST_COLUMNS))
        self.lengths = np.full(max(self.largest, 0) + 1, np.inf)
        self.lengths[0] = squares.freedom * np.log(squares.total / squares.freedom) / 2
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
        tall = self.largest == squares.size <= squares.values.size / _TALL
        limit = max(int(_TALL_SHARE * squares.size), _TALL_LEAST) if tall else self.largest
        for last in path_supports(squares, min(limit, self.largest)):
            # Pruning a large support finds its parts anyway, so sizes only need to double.
            if last.size >= 2 * pruned:
                self._prune(last)
                pruned = last.size
                if pruned > _PAST_BEST * self.best.size + _PAST_BEST_EXTRA:
                    break
        if self.largest == squares.size > pruned:
            self._prune(np.arange(self.largest))
        elif last.size > pruned:
            self._prune(last)

    def _splice(self) -> None:
        """Offer the best support the columns that its residuals favour, while that helps."""
        squares, before = self.squares, np.inf
        while self.lengths.min() < before - _LEAST_GAIN:
            before, best = self.lengths.min(), self.best
            room = min(best.size + _OFFERED, self.largest)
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
        gram = squares.block(support).T
        factor, pivots, size, _ = dpstrf(gram, tol=_DEPENDENT * squares.n, lower=1)
        support, factor = support[pivots[:size] - 1], factor[:size, :size]
        cross = squares.cross[support]
        coef = dpotrs(factor, cross, lower=1)[0]
        residual = max(squares.total - coef @ cross, least_squares_floor(squares.n))
        log_det = 2 * np.log(factor.diagonal()).sum()
        inverse = np.ascontiguousarray(dpotri(factor, lower=1)[0].T)
        pruning, sizes = prune(inverse, coef, (size, 1)), np.arange(size, 0, -1)
        variance = (residual + pruning.squares) / (squares.freedom - sizes)
        with np.errstate(divide="ignore"):
            volume = log_det + pruning.log_det + sizes * np.log(pruning.norms / sizes / variance)
        # Below zero the prior is tight, and the model is no better than the empty one.
        lengths = (squares.freedom * np.log(variance) + np.maximum(volume, 0)) / 2
        lengths, support = lengths + self._costs[sizes - 1], support[pruning.order]
        for gone in np.flatnonzero(lengths < self.lengths[sizes] - _TIE).tolist():
            self.lengths[size - gone], self.supports[size - gone] = lengths[gone], support[gone:]
