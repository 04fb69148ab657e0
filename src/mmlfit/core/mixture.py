"""Predictive laws, and the quantiles of their mixture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from mmlfit.core.arrays import FloatArray

# A quantile is found to this many standard normal deviations, mostly in 5 steps. Only a jump
# in the cdf, which is found by halving, takes them all.
_TOLERANCE, _MOST_STEPS = 1e-7, 60
_QUARTILES = np.array([0.25, 0.75])
_FIRST_SLOPE = np.ptp(ndtri(_QUARTILES))  # that of a normal law whose quartiles are 1 apart
# Chances are kept this far from 0 and 1, whose normal deviates are infinite.
_MARGIN = 1e-15
# With this much freedom Hill's series for Student's cdf is within the tolerance, and with this many
# values it is faster than SciPy's. Its squares would overflow beyond the last number.
_SERIES_FREEDOM, _SERIES_VALUES, _FARTHEST = 20, 100, 1e100


class Law(Protocol):
    """The distribution of each of m unknown values."""

    def cdf(self, values: FloatArray) -> FloatArray:
        """The chance of being at most each of ``values``. Both are (k, m); NaN is ignored."""

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        """Shape (k, m), for k probabilities."""


@dataclass(frozen=True)
class Student:
    """Student's t at each of m places."""

    centre: FloatArray
    scale: FloatArray
    freedom: float | FloatArray

    def cdf(self, values: FloatArray) -> FloatArray:
        t = (values - self.centre) / self.scale
        if np.min(self.freedom) < _SERIES_FREEDOM or t.size < _SERIES_VALUES:
            return stdtr(self.freedom, t)
        a = self.freedom - 0.5
        y, b = a * np.log1p(np.minimum(np.abs(t), _FARTHEST) ** 2 / self.freedom), 48 * a**2
        excess = y + 3 - (((0.4 * y + 3.3) * y + 24) * y + 85.5) / (0.8 * y**2 + 100 + b)
        return ndtr(np.copysign(np.sqrt(y) * (1 + excess / b), t))

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        return self.centre + self.scale * stdtrit(self.freedom, probabilities[:, None])


@dataclass(frozen=True)
class Mixture:
    """Laws, each after its share. The shares sum to 1."""

    parts: Sequence[tuple[float, Law]]

    def cdf(self, values: FloatArray) -> FloatArray:
        return np.asarray(sum(share * law.cdf(values) for share, law in self.parts))

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        """By the secant method between the parts' own quantiles, halving where it does badly."""
        with_quartiles = np.append(probabilities, _QUARTILES)
        own = np.array([law.quantiles(with_quartiles) for _, law in self.parts])
        centre, spread = own[0, :-2], own[0, -1] - own[0, -2]
        if len(own) == 1:
            return centre
        # In u, even a wild upper bound in logs is near, and the miss is almost a line.
        width = np.where(spread > 0, spread, 1.0)  # Counts can have equal quartiles.
        places, targets = np.arcsinh((own[:, :-2] - centre) / width), ndtri(probabilities)[:, None]
        low, high = places.min(axis=0), places.max(axis=0)
        u = np.einsum("p,pkm->km", [share for share, _ in self.parts], places)
        last, last_miss, open_ = u, np.inf, low < high
        with np.errstate(divide="ignore", invalid="ignore"):
            for step in range(_MOST_STEPS):
                chances = self.cdf(np.where(open_, centre + width * np.sinh(u), np.nan))
                miss = ndtri(_MARGIN + chances * (1 - 2 * _MARGIN)) - targets
                size, below = np.abs(miss), miss < 0
                if not (open_ := open_ & (size > _TOLERANCE)).any():
                    break
                low, high = np.where(below, u, low), np.where(below, high, u)
                trial = u - miss / ((miss - last_miss) / (u - last) if step else _FIRST_SLOPE)
                sound = (2 * size < np.abs(last_miss)) & (low < trial) & (trial < high)
                trial = np.where(sound, trial, (low + high) / 2)
                last, last_miss, u = u, miss, np.where(open_, trial, u)
        return centre + width * np.sinh(u)
