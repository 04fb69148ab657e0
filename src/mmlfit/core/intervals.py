"""Observations as intervals, and the one probability of an interval.

With ``T`` the smaller tail of a distribution, which unlike the larger keeps its digits,
``ln P = ln T(near edge) + ln(1 - T(far edge) / T(near edge))``.
"""

import math
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy.special import log_ndtr

from mmlfit.core.arrays import BoolArray, FloatArray, as_floats
from mmlfit.core.extremes import TINY

# An interval with less of its tail than this is given density times width, which errs by about
# the square of the share, where the difference of the tails has lost half of its digits.
NARROW = 1e-7
# Above this a distribution function has lost four digits, and the other tail is worth its time.
_NEAR_ONE = 0.9999
# Below this a tail is about to underflow, and an open end asks for its logarithm.
_LOG_LEAST = math.log(TINY)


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

    @classmethod
    def between(cls, low: FloatArray, high: FloatArray) -> Self:
        """One observation within each pair of edges. An open interval's value is its finite end."""
        with np.errstate(invalid="ignore"):
            values = np.where(
                np.isinf(low), high, np.where(np.isinf(high), low, low / 2 + high / 2)
            )
        return cls(values, np.ones(len(values)), values - low, high - values)

    @classmethod
    def of_censored(cls, data: Any, name: str = "y") -> Self:
        """From SciPy's ``CensoredData``, in its order: exact, left, right, intervals."""
        # SciPy offers no public way to read the four parts.
        exact, left, right, (low, high) = (
            data._uncensored,
            data._left,
            data._right,
            data._interval.T,
        )
        observed = cls.between(
            np.concatenate([exact, np.full(len(left), -np.inf), right, low]),
            np.concatenate([exact, left, np.full(len(right), np.inf), high]),
        )
        return observed._replace(values=as_floats(observed.values, name))

    @property
    def exact(self) -> BoolArray:
        """Which intervals have no width."""
        return np.broadcast_to(self.below + self.above == 0, self.values.shape)

    def rounded(self, precision: Any) -> Self:
        """Give each exact value a cell of this width. Censored ones keep their edges."""
        if not np.ndim(self.below):
            return self._replace(below=precision / 2, above=precision / 2)
        half = self.exact * precision / 2
        return self._replace(below=self.below + half, above=self.above + half)

    def log_probabilities(self, tails: Tails) -> FloatArray:
        """Each interval's log-probability; for an exact value, its log-density.

        Where a tail underflows, the density stands in for it too.
        """
        with np.errstate(all="ignore"):
            logs, share = tails.tail_and_share(self)
            narrow = ~(share > NARROW)
            logs += np.log(share, out=share)
            if narrow.any():
                log_width = np.nan_to_num(np.log(self.below + self.above), posinf=0, neginf=0)
                logs[narrow] = tails.log_density(self.values, narrow) + _at(log_width, narrow)
        return logs

    def log_likelihood(self, tails: Tails) -> FloatArray:
        return self.log_probabilities(tails) @ self.counts


def is_censored(data: Any) -> bool:
    """Whether these are SciPy's ``CensoredData``. Whoever has some has imported it already."""
    stats = sys.modules.get("scipy.stats")
    return stats is not None and isinstance(data, stats.CensoredData)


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
        logs = np.log(near, out=near)
        for reach, log_tail in ((observed.below, "logcdf"), (observed.above, "logsf")):
            if np.isinf(reach).any() and (lost := np.isinf(reach) & (logs < _LOG_LEAST)).any():
                values, arguments = _at(observed.values, lost), self._arguments_at(lost)
                logs[lost] = getattr(self.family, log_tail)(values, **arguments)
                share[lost] = logs[lost] > -np.inf
        return logs, share

    def log_density(self, values: FloatArray, chosen: BoolArray) -> FloatArray:
        return self.family.logpdf(_at(values, chosen), **self._arguments_at(chosen))

    def _arguments_at(self, chosen: BoolArray) -> dict[str, FloatArray]:
        return {name: _at(value, chosen) for name, value in self.arguments.items()}


def _at(values: Any, chosen: BoolArray) -> FloatArray:
    return np.broadcast_to(values, chosen.shape)[chosen]
