"""The prior of the cuts: their number, then their places, all equally likely."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from mmlfit.changes.contract import ChangeFamily
from mmlfit.core.arrays import FloatArray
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


def cut_rate(n: int, families: Collection[ChangeFamily]) -> float:
    plain = all(family.segments.classic and family.noise_name == "white" for family in families)
    return _RATE * math.sqrt(min(n / _USUAL_LENGTH, 1)) * (1 if plain else _RICHER)


@dataclass(frozen=True)
class CutCode:
    n: int
    min_size: int
    rate: float

    def number_cost(self, k: int) -> float:
        return _log_total(self.n, self.rate) - float(_log_shares(k, self.n, self.rate)[k])

    def log_placings(self, k: int) -> float:
        return log_choose(self.n - (k + 1) * self.min_size + k, k) if k else 0.0

    def price(self, k: int) -> float:
        """What the k-th cut adds to both, if it is stated exactly and there is ample room."""
        room = max(self.n - (k + 1) * self.min_size + 1, self.n / 2)
        return math.log(room / k / self.rate) + float(_sparsity(k, self.n))


def _sparsity(k: Any, n: int) -> Any:
    return _SPARSITY * np.log(np.maximum(np.minimum(k, (n / (_DENSE * k)) ** 2), 1))


def _log_shares(most: int, n: int, rate: float) -> FloatArray:
    """The prior of 0 to ``most`` cuts, but for a constant."""
    return np.append(0.0, np.cumsum(math.log(rate) - _sparsity(np.arange(1, most + 1), n)))


@lru_cache(maxsize=64)
def _log_total(n: int, rate: float) -> float:
    return math.log(np.exp(_log_shares(_SUMMED, n, rate)).sum())
