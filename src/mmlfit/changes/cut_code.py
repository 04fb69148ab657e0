"""The prior of the cuts: their number, then their places, all equally likely."""

import math
from dataclasses import dataclass
from functools import cache

from mmlfit.changes.families import Family
from mmlfit.core.codes import log_choose

# The chance of k cuts follows rate^k / (k!)^_SPARSITY. With no factorial, a series with many real
# changes would collect chance ones; with all of it, they would be no easier to find than one.
_SPARSITY = 2 / 3
# Shorter series are expected to hold fewer cuts, and so are families with more ways to fit chance.
_USUAL_LENGTH = 500
_RICH_RATE, _AUTOCORRELATED_RATE = 0.4, 0.15


@dataclass(frozen=True)
class CutCode:
    n: int
    min_size: int
    rate: float

    @classmethod
    def of(cls, family: Family, n: int, min_size: int) -> "CutCode":
        rate = math.sqrt(min(n / _USUAL_LENGTH, 1))
        rate *= _AUTOCORRELATED_RATE if family.order else 1
        rate *= _RICH_RATE if family.heavy or family.shape != "level" else 1
        return cls(n, min_size, rate)

    def number_cost(self, k: int) -> float:
        return _log_total(self.rate) - _log_share(k, self.rate)

    def log_placings(self, k: int) -> float:
        return log_choose(self.n - (k + 1) * self.min_size + k, k) if k else 0.0

    def price(self, k: int) -> float:
        """What the k-th cut adds to both, if it is stated exactly and there is ample room."""
        room = max(self.n - (k + 1) * self.min_size + 1, self.n / 2)
        return math.log(room / self.rate) - (1 - _SPARSITY) * math.log(k)


def _log_share(k: int, rate: float) -> float:
    return k * math.log(rate) - _SPARSITY * math.lgamma(k + 1)


@cache
def _log_total(rate: float) -> float:
    return math.log(sum(math.exp(_log_share(k, rate)) for k in range(40)))
