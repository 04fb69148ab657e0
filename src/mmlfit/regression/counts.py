"""Counts, whose variance may exceed their mean: the negative binomial."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import betainc, betaln, xlogy

from mmlfit.core.arrays import FloatArray
from mmlfit.core.mixture import Law
from mmlfit.regression.likelihoods import Expansion, Likelihood, NoiseCost, Partition
from mmlfit.regression.rows import Rows

SHAPES = (1e-3, 1e6)
"""The shape is log-uniform over this range. At the top, small counts are as good as Poisson."""

LARGEST_COUNT = 1e9
"""The log of a larger count's factorial would lose its digits."""

_FINE_STEP, _LONGEST_STEP = 0.05, 1.5  # of the log shape: for its curvature, and towards its best
_FLAT = 1e-9  # stands in for a curvature of 0
_LARGEST_OUTPUT = 30.0  # Far beyond the training rows, a mean stays finite.


@dataclass(frozen=True)
class CountTargetLaw:
    """The negative binomial at each of m places."""

    mean: FloatArray
    shape: FloatArray

    def cdf(self, values: FloatArray) -> FloatArray:
        whole = np.floor(np.nan_to_num(values)) + 1
        chances = betainc(self.shape, whole.clip(1), self.shape / (self.shape + self.mean))
        return np.where(whole > 0, chances, 0.0)

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        from scipy.stats import nbinom  # It is slow to load, and only counts need it.

        return nbinom.ppf(probabilities[:, None], self.shape, self.shape / (self.shape + self.mean))


@dataclass(frozen=True, eq=False)
class OverdispersedCounts(Likelihood):
    """The mean is ``level * exp(output)``, and the variance ``mean + mean**2 / shape``."""

    level: float = 1.0
    shape: float = 4.0
    sharpness: float = 1.0  # the loss's curvature in the log of the shape

    name, effect_units = "counts", "percent"

    @classmethod
    def of(cls, rows: Rows) -> Self:
        return cls(rows.y[None], rows.weight, float(np.average(rows.y, weights=rows.weight)))

    def mean(self, outputs: FloatArray) -> FloatArray:
        return self.level * np.exp(np.minimum(outputs, _LARGEST_OUTPUT))

    def loss(self, outputs: FloatArray) -> Any:
        outputs, y = outputs[..., 0, :].astype(np.float64, copy=False), self.y[0]
        odds = outputs + math.log(self.level / self.shape)
        return ((y + self.shape) * np.log1p(np.exp(odds)) - y * odds) @ self.weight + self._constant

    def expand(self, outputs: FloatArray) -> Expansion:
        mean = self.mean(outputs)
        weight = self.weight / (1 + mean / self.shape)
        return Expansion((mean - self.y) * weight, np.sqrt(mean * weight)[None])

    def details(self) -> dict[str, Any]:
        return {"scale": "counts", "shape": self.shape}

    def law(self, outputs: FloatArray, variance: FloatArray, freedom: float) -> CountTargetLaw:
        """Doubt about the mean adds to the overdispersion."""
        doubt = np.expm1(np.minimum(variance, _LARGEST_OUTPUT))
        return CountTargetLaw(self.mean(outputs)[0], 1 / (doubt + (1 + doubt) / self.shape))

    def bounds(self, law: Law, chance: float) -> FloatArray:
        """Whole numbers. Quantiles of counts hold more than they must, so the top one is given
        up where the rest still hold enough."""
        low, high, one_sided = law.quantiles(
            np.array([(1 - chance) / 2, (1 + chance) / 2, chance])
        ).round()
        below, under = law.cdf(np.array([low - 1, high - 1]))
        return (
            np.array([low, np.where(low == 0, one_sided, high - (under - below >= chance))]) + 0.0
        )

    def effect(self, change: FloatArray) -> FloatArray:
        return 100 * np.expm1(np.minimum(change, _LARGEST_OUTPUT))

    def residuals(self, outputs: FloatArray, targets: FloatArray) -> FloatArray:
        """Deviance residuals. What is no count is infinitely far out."""
        mean, y = self.mean(outputs)[0], targets.clip(0, LARGEST_COUNT)
        half = xlogy(y, y / mean) - (y + self.shape) * np.log(
            (y + self.shape) / (mean + self.shape)
        )
        return np.where(y == targets, np.sign(y - mean) * np.sqrt(2 * half.clip(0)), np.inf)

    def retuned(self, outputs: FloatArray, determined: float) -> tuple[Self, float]:
        """Each weight that the data determine costs half the log of the rows' information."""
        mean = self.mean(outputs)[0]

        def nats(shape: float) -> float:
            information = math.log((mean / (1 + mean / shape)) @ self.weight)
            return replace(self, shape=shape).loss(outputs) + determined * information / 2

        below, here, above = (nats(self.shape * math.exp(_FINE_STEP * k)) for k in (-1, 0, 1))
        slope, bend = (above - below) / (2 * _FINE_STEP), (above + below - 2 * here) / _FINE_STEP**2
        change = -slope / max(bend, abs(slope) / _LONGEST_STEP, _FLAT)
        shape = min(max(self.shape * math.exp(change), SHAPES[0]), SHAPES[1])
        gain = here - nats(shape)
        return replace(self, shape=shape if gain > 0 else self.shape, sharpness=bend), max(gain, 0)

    def noise_cost(self, determined: float) -> NoiseCost:
        """Where the data only say that the shape is large, all the top of its range serves."""
        width = math.log(SHAPES[1] / SHAPES[0])
        known = math.sqrt(2 * math.pi / max(self.sharpness, _FLAT))
        cost = math.log(width / min(known, width / 3))
        return NoiseCost(1, cost, cost)

    def partition(self) -> Partition:
        sizes, offsets = self.y[0] + self.shape, np.log([self.shape, self.level])
        return Partition(sizes * self.weight, self.y / sizes, np.array([[0.0], [1.0]]), offsets)

    @cached_property
    def _constant(self) -> float:
        """The part of the loss that no output changes."""
        values, which = np.unique(self.y[0], return_inverse=True)
        terms = betaln(values + 1, self.shape) + np.log(values + self.shape)
        return float(terms @ np.bincount(which, self.weight))
