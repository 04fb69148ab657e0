"""A sample at its recording precision, and a summary of it that is quick to evaluate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.core.precision import Precision

Weighted = tuple[FloatArray, FloatArray]
"""Values in order, and how many observations each stands for."""


@dataclass(frozen=True, eq=False)
class Data:
    x: FloatArray
    precision: float
    distinct: Weighted

    @classmethod
    def of(cls, values: Any, precision: float | None) -> "Data":
        x = as_floats(values, "x")
        distinct, counts = np.unique(x, return_counts=True)
        if len(x) < 3:
            raise ValueError(f"choosing a distribution needs at least 3 values, not {len(x)}")
        recorded = Precision(distinct, counts.astype(np.float64), precision)
        precision = 1.0 if recorded.whole else recorded.width
        if distinct[-1] - distinct[0] < precision / 2 or len(distinct) == 1:
            raise ValueError(f"all {len(x):,} values are {x[0]:g}: there is no spread to describe")
        if not 1e-140 < distinct[-1] - distinct[0] < 1e140:
            raise ValueError(
                "the values' range must lie between 1e-140 and 1e140: change the units"
            )
        return cls(x, precision, (distinct, counts.astype(np.float64)))

    def spike(self) -> tuple[float, float] | None:
        """A value that recurs far more than a density allows, as zero does in rain; its share."""
        values, counts = self.distinct
        second, most = np.sort(counts)[-2:]
        if len(values) < (50 if self.counts else 8) or most < max(10 * second, len(self.x) / 50):
            return None
        return float(values[np.argmax(counts)]), float(most / len(self.x))

    @property
    def low(self) -> float:
        return float(self.distinct[0][0])

    @property
    def high(self) -> float:
        return float(self.distinct[0][-1])

    @cached_property
    def counts(self) -> bool:
        return self.precision == 1 and self.low >= 0 and bool((self.distinct[0] % 1 == 0).all())

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and standard deviation."""
        return float(self.x.mean()), float(self.x.std())

    @cached_property
    def robust(self) -> tuple[float, float]:
        """As `moments`, from the quartiles, which outliers do not move."""
        low, middle, high = np.quantile(self.x, [0.25, 0.5, 0.75])
        return float(middle), float(high - low) / 1.349 or self.moments[1]

    @cached_property
    def log_moments(self) -> tuple[float, float]:
        """The mean and standard deviation of the logarithms. Zero counts as within its cell."""
        logs = np.log(np.maximum(self.x, self.precision / 4))
        return float(logs.mean()), float(logs.std())

    @cached_property
    def summary(self) -> Weighted:
        """A few hundred weighted values whose sums of smooth functions are nearly the data's.

        Neighbouring values are grouped, most finely in the tails, and each group is replaced by
        the two points that match its first three moments.
        """
        values, counts = self.distinct
        groups = max(int(5 * len(self.x) ** 0.4), 48)
        if len(values) <= 2 * groups:
            return self.distinct
        edge = ndtri(0.5 / len(self.x))
        ranks = len(self.x) * ndtr(np.linspace(edge, -edge, groups))
        cuts = np.searchsorted(np.cumsum(counts), ranks)
        heavy = np.flatnonzero(counts > 4 * len(self.x) / groups)
        gaps = np.argsort(np.diff(values))[-8:] + 1
        first = np.unique(np.concatenate([[0, 1, len(values) - 1], cuts, heavy, heavy + 1, gaps]))
        return _two_points(values, counts, first[first < len(values)])


def _two_points(values: FloatArray, counts: FloatArray, first: np.ndarray) -> Weighted:
    sizes, mass = np.diff(first, append=len(values)), np.add.reduceat(counts, first)
    offsets = values - np.repeat(values[first], sizes)
    mean = np.add.reduceat(counts * offsets, first) / mass
    offsets -= np.repeat(mean, sizes)
    sd = np.sqrt(np.add.reduceat(counts * offsets**2, first) / mass)
    scores = offsets / np.repeat(np.where(sd > 0, sd, 1), sizes)
    lean = np.add.reduceat(counts * scores**3, first) / mass / 2
    reach = np.sqrt(1 + lean**2)
    sides = np.array([[-1.0], [1.0]])
    nodes = values[first] + mean + sd * (lean + sides * reach)
    nodes, index = np.unique(np.clip(nodes, values[0], values[-1]), return_inverse=True)
    weights = mass * (1 - sides * lean / reach) / 2
    return nodes, np.bincount(index.ravel(), weights.ravel()).astype(np.float64)
