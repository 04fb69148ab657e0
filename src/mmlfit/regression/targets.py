"""The ways to code a table's target: its kind of noise, and the rows whose values are wild.

A wild row is named, and its value is sent by a code so wide that no size of it costs much. The
models then code the other rows.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.codes import log_choose
from mmlfit.regression.counts import LARGEST_COUNT, OverdispersedCounts
from mmlfit.regression.likelihoods import Likelihood, Softmax
from mmlfit.regression.rows import Rows
from mmlfit.regression.scaled import SCALES, ScaledNoise

MOST_WILD = 0.1
"""Of the rows that differ from the commonest value. More are a part of the noise."""

MOST_WILD_PASSES = 3
"""Wild values can hide milder ones, or make their neighbours look wild."""

# Counts that all lie above this are so like a density on roots or logs that they are not tried.
_SMALL_COUNT = 30
_FAR = 1.5  # times as far out as a row must be to pay. Nearer ones are the noise's own heavy tail.
_ROUNDING = 1e-6  # Residuals that differ by a smaller share of their size are alike.
_BULK, _BULK_DEVIATE = 0.8, 1.2816  # So many residuals lie within so many standard deviations.


@dataclass(frozen=True, eq=False)
class ClassTarget:
    """``y`` holds class codes. Every row is coded by the model."""

    y: FloatArray
    weight: FloatArray

    cost = 0.0

    @property
    def wild(self) -> BoolArray:
        return np.zeros(self.y.size, dtype=bool)

    @cached_property
    def noises(self) -> list[Likelihood]:
        return [Softmax.of(Rows(None, self.y, self.weight))]

    def recording(self, likelihood: Likelihood, outputs: FloatArray) -> float:
        return 0.0

    def with_wild(self, likelihood: Likelihood, outputs: FloatArray) -> None:
        return None


@dataclass(frozen=True, eq=False)
class NumberTarget:
    y: FloatArray
    weight: FloatArray
    wild: BoolArray

    @classmethod
    def of(cls, rows: Rows) -> Self:
        return cls(rows.y, rows.weight, np.zeros(rows.y.size, dtype=bool))

    @cached_property
    def counts(self) -> bool:
        """Whether the values may be counts."""
        y = self.y[~self.wild]
        return (
            bool(0 <= y.min() < min(_SMALL_COUNT, y.max()) and y.max() < LARGEST_COUNT)
            and not (y % 1).any()
        )

    @property
    def cost(self) -> float:
        """The length that names the noise, and the `wild_cost`."""
        return math.log(len(SCALES) + 1) + self.wild_cost

    @property
    def wild_cost(self) -> float:
        """The length that names the wild rows, and sends their values."""
        n, count = self.weight.sum(), self.weight[self.wild].sum()
        naming = math.log((count + 1) * (count + 2))
        if not count:
            return naming
        low, centre, high = np.quantile(self.y[~self.wild], [0, 0.5, 1])
        width = (high - low) / 2 or abs(centre) or 1.0
        # The density is 1 / (2 width u (1 + ln u)^2), where u is 1 more than the widths away.
        log_u = np.log(width + np.abs(self.y[self.wild] - centre)) - math.log(width)
        values = (math.log(2 * width) + log_u + 2 * np.log1p(log_u)) @ self.weight[self.wild]
        return naming + log_choose(n, count) + float(values)

    @cached_property
    def noises(self) -> list[Likelihood]:
        """Those that the values allow. The first is normal, and the best with no column."""
        y, weight = self.y[~self.wild], self.weight * ~self.wild
        low, varies = y.min(), y.min() < y.max()
        powers = [
            power for power in SCALES if power == 1 or (varies and (low > 0 or low == 0 < power))
        ]
        noises: list[Likelihood] = [ScaledNoise.at_power(self.y, weight, power) for power in powers]
        zeros = np.zeros((1, self.y.size))
        noises.sort(key=lambda one: one.n * math.log(one.scale) + self.recording(one, zeros))
        if self.counts:
            noises.append(OverdispersedCounts.of(Rows(None, self.y * ~self.wild, weight)))
        return noises

    def recording(self, likelihood: Likelihood, outputs: FloatArray) -> float:
        """The nats that put a length under this noise on the scale of all the others."""
        if isinstance(likelihood, ScaledNoise):
            return likelihood.recording(outputs, self.y, self.counts)
        return 0.0

    def with_wild(self, likelihood: Likelihood, outputs: FloatArray) -> Self | None:
        """With the rows that now look wild, if those differ. The residuals are judged against
        their own bulk, since wild values inflate the noise that was fitted."""
        residuals = likelihood.residuals(outputs, self.y)
        sizes = np.abs(residuals - np.median(residuals))
        _, which, ties = np.unique(self.y, return_inverse=True, return_counts=True)
        commonest = np.bincount(which, self.weight).max()
        # Where most rows are at a floor or a ceiling, only the others show the noise.
        shown = sizes[(ties[which] <= self.y.size / 2) | (ties.size == 1)]
        noise = max(
            np.quantile(shown, _BULK) / _BULK_DEVIATE, _ROUNDING * np.median(np.abs(residuals))
        )
        n = self.weight.sum()
        # A row is wild where the normal code is longer than its name and a code like Cauchy's.
        limit = math.sqrt(2 * math.log(n) + 2 * math.log(math.pi * (1 + 2 * math.log(n))))
        wild = sizes > _FAR * limit * noise
        if (wild == self.wild).all() or self.weight[wild].sum() > MOST_WILD * (n - commonest + 1):
            return None
        return replace(self, wild=wild)


Target = ClassTarget | NumberTarget
