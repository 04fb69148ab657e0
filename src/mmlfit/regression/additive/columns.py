"""A table's columns in the forms from which terms are built.

Each row of the table has one value for each column: a number, or a category's code. NaN is a gap
or an unknown category, and has the average of every feature.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray

GAP = 255
"""The bin of a gap. Bins are bytes, so the rarest categories share it."""

# A slope runs on beyond the training rows for this many standard deviations, and then holds: a
# wild value in a new row should not give a wild prediction.
_REACH = 1.0
# The knots that a number has, and its waves, grow with these powers of the rows.
_KNOTS_POWER, _WAVES_POWER, _FIRST_WAVES = 0.55, 0.2, 3.3
_SHAPES = 4  # of a number in a pair; a category has the square. Rules find what is finer.
_MOST_WAVES = 20  # Steps are offered for what is finer.
_MARGIN = 0.1  # Cosines are flat at their ends, so the rows stop this far short of those.
_SMOOTHNESS = 1.5  # The k-th wave is expected to be k to this power smaller than the first.


@dataclass(frozen=True, eq=False)
class NumberScale:
    """``knots`` are values at even ranks, and ``places`` lie from 0 to 1, halfway between their
    rank and their value, so that a curve can bend both where rows are dense and in a long tail."""

    knots: FloatArray
    places: FloatArray
    around: FloatArray  # the two training values between which each bin ends
    mean: float
    spread: float
    waves: int
    gaps: bool

    @classmethod
    def of(cls, values: FloatArray, weight: FloatArray) -> "NumberScale":
        known = ~np.isnan(values)
        distinct, which = np.unique(values[known], return_inverse=True)
        if distinct.size < 2:
            return cls(
                distinct, np.zeros(distinct.size), np.zeros((2, 0)), 0, 1, 0, not known.all()
            )
        mass = np.bincount(which, weight[known])
        n, ends = mass.sum(), mass.cumsum()
        chosen = _at_even_ranks(ends, int(n**_KNOTS_POWER) + 2)
        low, width = distinct[0], distinct[-1] - distinct[0]
        shares, ranks = (distinct - low) / width, (ends - mass / 2)[chosen]
        places = (shares[chosen] + (ranks - ranks[0]) / (ranks[-1] - ranks[0])) / 2
        centre = mass @ shares / n
        spread = math.sqrt(mass @ (shares - centre) ** 2 / n) if distinct.size > 2 else 0.5
        waves = min(distinct.size - 1, round(_FIRST_WAVES * n**_WAVES_POWER), _MOST_WAVES) * (
            distinct.size > 2
        )
        around = distinct[_at_even_ranks(ends, GAP - 1)[:-1] + np.array([[0], [1]])]
        moments = float(low + width * centre), float(width * spread)
        return cls(distinct[chosen], places, around, *moments, waves, not known.all())

    @property
    def bins(self) -> int:
        return self.around.shape[1] + 1


@dataclass(frozen=True, eq=False)
class CategoryScale:
    """``shares`` are the training rows' in each category that has an effect, commonest first."""

    shares: FloatArray

    @classmethod
    def of(cls, codes: FloatArray, weight: FloatArray, levels: int) -> "CategoryScale":
        own = codes < levels
        return cls(np.bincount(codes[own].astype(np.int64), weight[own], levels) / weight.sum())

    @property
    def bins(self) -> int:
        return min(self.shares.size, GAP)


class NumberColumn:
    def __init__(self, scale: NumberScale, values: FloatArray) -> None:
        self.scale, self.values, self.gaps = scale, values, np.isnan(values)

    @cached_property
    def standard(self) -> FloatArray:
        low, high = self.scale.knots[[0, -1]]
        reach = _REACH * self.scale.spread
        held = self.values.clip(low - reach, high + reach)
        return self._filled((held - self.scale.mean) / self.scale.spread)

    @cached_property
    def place(self) -> FloatArray:
        """From 0 to 1. A gap lies in the middle."""
        return np.where(self.gaps, 0.5, np.interp(self.values, self.scale.knots, self.scale.places))

    @cached_property
    def bins(self) -> IntArray:
        cuts = (self.scale.around / 2).sum(axis=0)
        return np.where(self.gaps, GAP, np.searchsorted(cuts, self.values)).astype("u1")

    def waves(self, count: int) -> FloatArray:
        """Cosines, whose sum under a standard normal prior is a curve with a variance near 1."""
        angles = (np.pi * (_MARGIN + (1 - 2 * _MARGIN) * self.place)).astype("f")
        orders = np.arange(1, count + 1, dtype="f")[:, None]
        waves, (low, high) = np.cos(orders * angles), self.scale.knots[[0, -1]]
        # They run on as the slope does, or a curve that had levelled off would take off again.
        if (beyond := np.flatnonzero((self.values < low) | (self.values > high))).size:
            held = self.scale.mean + self.scale.spread * self.standard[beyond]
            turn = np.pi * (1 - 2 * _MARGIN) * (held - held.clip(low, high)) / (high - low) / 2
            waves[:, beyond] -= orders * np.sin(orders * angles[beyond]) * turn
        return self._filled(waves / orders**_SMOOTHNESS)

    @cached_property
    def shapes(self) -> FloatArray:
        """A few features that vary as the column does, for products with another's."""
        if not self.scale.waves:
            return self.standard[None].astype("f")
        return self.waves(min(_SHAPES, self.scale.waves)) * math.sqrt(2)

    def _filled(self, features: FloatArray) -> FloatArray:
        features[..., self.gaps] = 0
        return features


class CategoryColumn:
    def __init__(self, scale: CategoryScale, values: FloatArray) -> None:
        self.scale, self.values, self.gaps = scale, values, np.isnan(values)

    @cached_property
    def bins(self) -> IntArray:
        return np.where(self.values < self.scale.bins, self.values, GAP).astype("u1")

    def indicators(self, most: int) -> FloatArray:
        """One for each of the commonest categories, less its mean. Of two, one says it all."""
        shares, two = self.scale.shares, self.scale.shares.size == 2
        count = 1 if two else min(most, shares.size)
        features = (self.values == np.arange(count)[:, None]) - shares[:count, None]
        features[:, self.gaps] = 0
        return 2 * features if two else features

    @cached_property
    def shapes(self) -> FloatArray:
        return self.indicators(_SHAPES**2).astype("f")


Scale = NumberScale | CategoryScale
Column = NumberColumn | CategoryColumn


def measure(X: FloatArray, weight: FloatArray, levels: Sequence[int]) -> list[Scale]:
    """``levels`` counts each column's categories, and is 0 for a number."""
    return [
        CategoryScale.of(values, weight, count) if count else NumberScale.of(values, weight)
        for values, count in zip(X.T, levels, strict=True)
    ]


def _at_even_ranks(ends: FloatArray, count: int) -> IntArray:
    """Up to ``count`` places among sorted values, whose weights run up to ``ends``."""
    if ends.size <= count:
        return np.arange(ends.size)
    # A rank that falls on an end must not tip over with the rounding of the weights.
    inner = np.searchsorted(ends, np.linspace(0, ends[-1], count)[1:-1] * (1 - 1e-9))
    return np.unique(np.r_[0, inner, ends.size - 1])


def view(scales: Sequence[Scale], X: FloatArray) -> list[Column]:
    return [
        NumberColumn(scale, values)
        if isinstance(scale, NumberScale)
        else CategoryColumn(scale, values)
        for scale, values in zip(scales, np.ascontiguousarray(X.T), strict=True)
    ]
