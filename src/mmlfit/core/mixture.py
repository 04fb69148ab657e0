"""Predictive laws, and the quantiles of their mixture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from mmlfit.core.arrays import FloatArray

# A quantile is found to this many standard normal deviations, in far fewer steps than the limit.
_TOLERANCE, _MOST_STEPS = 1e-7, 60
# Chances are kept this far from 0 and 1, whose normal deviates are infinite.
_MARGIN = 1e-15


class Law(Protocol):
    """The distribution of each of m unknown values."""

    def cdf(self, values: FloatArray) -> FloatArray:
        """The chance of being at most each of ``values``. Both have shape (k, m)."""

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        """Shape (k, m), for k probabilities."""


@dataclass(frozen=True)
class Student:
    """Student's t at each of m places."""

    centre: FloatArray
    scale: FloatArray
    freedom: float

    def cdf(self, values: FloatArray) -> FloatArray:
        return stdtr(self.freedom, (values - self.centre) / self.scale)

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        return self.centre + self.scale * stdtrit(self.freedom, probabilities)[:, None]


@dataclass(frozen=True)
class Mixture:
    """Laws, each after its share. The shares sum to 1."""

    parts: Sequence[tuple[float, Law]]

    def cdf(self, values: FloatArray) -> FloatArray:
        return np.sum([share * law.cdf(values) for share, law in self.parts], axis=0)

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        """By false position (Anderson and Bjorck's), between the parts' own quantiles."""
        with_quartiles = np.append(probabilities, [0.25, 0.75])
        own = np.array([law.quantiles(with_quartiles) for _, law in self.parts])
        width = own[0, -1] - own[0, -2] + np.finfo(float).tiny
        own, targets = own[:, :-2], ndtri(probabilities)[:, None]
        if len(own) == 1:
            return own[0]

        # On this scale even a wild upper bound in logs is near, and the miss is almost a line.
        def value(u: FloatArray) -> FloatArray:
            return own[0] + width * np.sinh(u)

        def miss(u: FloatArray) -> FloatArray:
            return ndtri(_MARGIN + self.cdf(value(u)) * (1 - 2 * _MARGIN)) - targets

        with np.errstate(divide="ignore", invalid="ignore"):
            old, new = (np.arcsinh((end - own[0]) / width) for end in (own.min(0), own.max(0)))
            old_miss, new_miss = miss(old), miss(new)
            new = np.where(old_miss >= 0, old, new)
            for _ in range(_MOST_STEPS):
                open_ = (np.abs(new_miss) > _TOLERANCE) & (old_miss * new_miss < 0)
                if not open_.any():
                    break
                trial = np.where(open_, new - new_miss * (new - old) / (new_miss - old_miss), new)
                trial_miss = miss(trial)
                crossed = trial_miss * new_miss < 0
                shrink = np.where(open_, 1 - trial_miss / new_miss, 1.0)
                old = np.where(crossed, new, old)
                old_miss = np.where(crossed, new_miss, old_miss * np.where(shrink > 0, shrink, 0.5))
                new, new_miss = trial, trial_miss
        return value(new)
