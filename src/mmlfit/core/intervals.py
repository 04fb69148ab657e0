"""Observations as intervals, and the one probability of an interval.

With ``T`` the smaller tail of a distribution, which unlike the larger keeps its digits,
``ln P = ln T(near edge) + ln(1 - T(far edge) / T(near edge))``.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy.special import log_ndtr

from mmlfit.core.arrays import BoolArray, FloatArray

# An interval with less of its tail than this is given density times width, which errs by about
# the square of the share, where the difference of the tails has lost half of its digits.
_NARROW = 1e-7
# Above this a distribution function has lost four digits, and the other tail is worth its time.
_NEAR_ONE = 0.9999


class Tails(Protocol):
    """Continuous distributions, whose parameters broadcast against the observations."""

    def tail_and_share(self, observed: "Intervals") -> tuple[FloatArray, FloatArray]:
        """The log-mass of a tail that just holds each interval, and the interval's share of it."""

    def log_density(self, values: FloatArray, chosen: BoolArray) -> FloatArray:
        """At the chosen entries only, of the values broadcast against the parameters."""


class Intervals(NamedTuple):
    """``counts`` observations, each known to lie from ``below`` under a value to ``above`` over it.

    An exact value has both at 0, a rounded one both at half the precision, and an open end is
    infinite. Unlike edges, these reaches keep their digits in a narrow cell far from zero.
    """

    values: FloatArray
    counts: FloatArray
    below: FloatArray | float = 0.0
    above: FloatArray | float = 0.0

    @classmethod
    def of(cls, y: FloatArray, precision: float | None = None, grouped: bool = False) -> Self:
        """Exact or rounded values. If grouped, they are sorted and each is held once."""
        values, counts = np.unique(y, return_counts=True) if grouped else (y, np.ones(y.size))
        return cls(values.ravel(), counts.astype(np.float64)).rounded(precision or 0.0)

    def rounded(self, precision: Any) -> Self:
        return self._replace(below=precision / 2, above=precision / 2)

    def log_probabilities(self, tails: Tails) -> FloatArray:
        """Each interval's log-probability; for an exact value, its log-density.

        Where a tail underflows, the density stands in for it too.
        """
        with np.errstate(all="ignore"):
            logs, share = tails.tail_and_share(self)
            narrow = ~(share > _NARROW)
            logs += np.log(share, out=share)
            if narrow.any():
                log_width = np.nan_to_num(np.log(self.below + self.above), posinf=0, neginf=0)
                logs[narrow] = tails.log_density(self.values, narrow) + _at(log_width, narrow)
        return logs

    def log_likelihood(self, tails: Tails) -> FloatArray:
        return self.log_probabilities(tails) @ self.counts


class NormalTails(NamedTuple):
    mean: Any
    sd: Any

    def tail_and_share(self, observed: Intervals) -> tuple[FloatArray, FloatArray]:
        residuals = observed.values - self.mean
        low, high = residuals - observed.below, residuals + observed.above
        near = log_ndtr(np.minimum(high, -low) / self.sd)
        return near, -np.expm1(log_ndtr(np.minimum(low, -high) / self.sd) - near)

    def log_density(self, values: FloatArray, chosen: BoolArray) -> FloatArray:
        log_scale = np.log(self.sd * math.sqrt(2 * math.pi))
        return _at(-log_scale - ((values - self.mean) / self.sd) ** 2 / 2, chosen)


class SciPyTails(NamedTuple):
    """A SciPy family, and its arguments by name."""

    family: Any
    arguments: Mapping[str, Any]

    def tail_and_share(self, observed: Intervals) -> tuple[FloatArray, FloatArray]:
        low, high = observed.values - observed.below, observed.values + observed.above
        near, far = self.family.cdf(high, **self.arguments), self.family.cdf(low, **self.arguments)
        if (upper := (near > _NEAR_ONE) & (far > 1 - _NEAR_ONE)).any():
            edges = np.stack([_at(low, upper), _at(high, upper)])
            near[upper], far[upper] = self.family.sf(edges, **self._arguments_at(upper))
        share = np.divide(near - far, near, out=far)
        return np.log(near, out=near), share

    def log_density(self, values: FloatArray, chosen: BoolArray) -> FloatArray:
        return self.family.logpdf(_at(values, chosen), **self._arguments_at(chosen))

    def _arguments_at(self, chosen: BoolArray) -> dict[str, FloatArray]:
        return {name: _at(value, chosen) for name, value in self.arguments.items()}


def _at(values: Any, chosen: BoolArray) -> FloatArray:
    return np.broadcast_to(values, chosen.shape)[chosen]
