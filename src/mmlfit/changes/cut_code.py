"""The prior of the cuts: their number, then their places, all equally likely."""

import math
from functools import lru_cache
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import numpy as np

from mmlfit.core.codes import log_choose

# The chance of k cuts is that of k - 1 times rate / k^_SPARSITY. With no such power, a series with
# many real changes would collect chance ones. It fades as segments shorten to _DENSE rows, or
# dense changes would be taken for wild steps of a random walk.
_SPARSITY, _DENSE = 0.75, 30
# The rate for a level in white noise, in a series of this length or more. It gives about 3% false
# alarms. Other families, or a choice among several, have more ways to fit chance, and get less.
_RATE, _USUAL_LENGTH, _RICHER = 0.7, 300, 0.6
# More cuts than this add nothing to the prior's total.
_SUMMED = 80
# Under that prior a level that often steps would lose to one that wanders. So levels keep this
# chance for so many cuts or more, at any rate.
_CROWD_CHANCE, _CROWD = 0.05, 4


def cut_rate(n: int, classic: bool) -> float:
    return _RATE * math.sqrt(min(n / _USUAL_LENGTH, 1)) * (1 if classic else _RICHER)


class CutCode(NamedTuple):
    """The k-th cut has ``1 + boost / k`` times the ``rate``.

    So many rows say no more of a level than one does in white noise: the noise's ``memory``.
    If it ``crowds``, many cuts cost less than their prices, which each must still be worth.
    """

    n: int
    min_size: int
    rate: float
    boost: float = 0.0
    memory: float = 1.0
    crowds: bool = False

    def number_cost(self, k: int) -> float:
        sparse = _number_cost(k, self.n / self.memory, self.rate, self.boost)
        if not self.crowds:
            return sparse
        crowd = math.log(_CROWD_CHANCE * _CROWD / (k * (k + 1))) if k >= _CROWD else -math.inf
        return -float(np.logaddexp(math.log1p(-_CROWD_CHANCE) - sparse, crowd))

    def relief(self, k: int) -> float:
        """How much less than its `price` the k-th cut adds to the message."""
        if not self.crowds or k < _CROWD:
            return 0.0
        odds = _odds(k, self.n / self.memory, self.rate, self.boost)
        return self.number_cost(k - 1) - self.number_cost(k) - math.log(odds)

    def log_placings(self, k: int) -> float:
        return log_choose(self.n - (k + 1) * self.min_size + k, k) if k else 0.0

    def price(self, k: int) -> float:
        """What the k-th cut adds to both, if it is stated exactly and there is ample room."""
        room = max(self.n - (k + 1) * self.min_size + 1, self.n / 2)
        return math.log(room / k / _odds(k, self.n / self.memory, self.rate, self.boost))


def _odds(k: int, n: float, rate: float, boost: float) -> float:
    """Those of k cuts against one fewer."""
    return rate * (1 + boost / k) / max(min(k, (n / (_DENSE * k)) ** 2), 1) ** _SPARSITY


@lru_cache(maxsize=4096)
def _number_cost(k: int, n: float, rate: float, boost: float) -> float:
    odds = (_odds(j, n, rate, boost) for j in range(1, (k or _SUMMED) + 1))
    if k:
        return _number_cost(0, n, rate, boost) - sum(map(math.log, odds))
    return math.log1p(sum(accumulate(odds, mul)))
