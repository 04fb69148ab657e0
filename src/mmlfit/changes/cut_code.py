"""The prior of the cuts: their number, then their places, all equally likely."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from mmlfit.changes.data import Data
from mmlfit.changes.families import Family
from mmlfit.core.codes import log_choose

# The chance of k cuts follows rate^k / (k!)^_SPARSITY. With no factorial, a series with many real
# changes would collect chance ones; with all of it, they would be no easier to find than one.
_SPARSITY = 0.75
# The rate for a level in white noise, in a series of this length or more. It gives about 4% false
# alarms. Other families, or a choice among several, have more ways to fit chance, and get less.
_RATE, _USUAL_LENGTH = 0.65, 300
_RICHER, _AUTOCORRELATED = 0.6, 0.25


def cut_rate(n: int, families: Collection[Family]) -> float:
    plain = all(family.shape == "level" and family.noise == "white" for family in families)
    return _RATE * math.sqrt(min(n / _USUAL_LENGTH, 1)) * (1 if plain else _RICHER)


@dataclass(frozen=True)
class CutCode:
    n: int
    min_size: int
    rate: float

    @classmethod
    def of(cls, data: Data, family: Family) -> "CutCode":
        return cls(data.n, data.min_size, data.cut_rate * (_AUTOCORRELATED if family.order else 1))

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
