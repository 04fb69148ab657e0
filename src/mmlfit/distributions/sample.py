"""A sample at its recording precision, with the statistics that place the priors."""

from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.core.arrays import as_floats
from mmlfit.core.intervals import Intervals
from mmlfit.core.precision import Precision
from mmlfit.distributions.summary import summarised

# Within this range the squares of the spread, and of a default scale's ends, are still floats.
_LEAST_RANGE, _MOST_RANGE = 1e-140, 1e140
# A spike is so many times as frequent as any other value, and has this share of the sample.
_SPIKE_RATIO, _SPIKE_SHARE = 10, 0.02
# With fewer distinct values one may lead without being a spike; counts have families for it.
_FEWEST_WITH_SPIKE, _FEWEST_COUNTS_WITH_SPIKE = 8, 50
_NORMAL_QUARTILE_RANGE = 1.349


class SampleValues:
    """``observed`` holds each distinct value's cell, and ``summary`` a quicker stand-in.

    ``counts`` says that the values can be counts, and ``rounded`` that they lie on a grid.
    """

    def __init__(self, values: Any, precision: float | None) -> None:
        self.x = x = as_floats(values, "x")
        if len(x) < 3:
            raise ValueError(f"choosing a distribution needs at least 3 values, not {len(x)}")
        exact = Intervals.of(x, grouped=True)
        recorded = Precision(exact.values, exact.counts, precision)
        self.low, self.high = float(exact.values[0]), float(exact.values[-1])
        self.precision = 1.0 if recorded.whole else recorded.width
        self.rounded = recorded.step > 0
        self.counts = recorded.whole and self.low >= 0 and not (exact.values % 1).any()
        if self.high - self.low < self.precision / 2 or self.high == self.low:
            raise ValueError(f"all {len(x):,} values are {x[0]:g}: there is no spread to describe")
        if not _LEAST_RANGE < self.high - self.low < _MOST_RANGE:
            limits = f"{_LEAST_RANGE:g} and {_MOST_RANGE:g}"
            raise ValueError(f"the values' range must lie between {limits}: change the units")
        self.observed = exact.rounded(self.precision)

    def spike(self) -> tuple[float, float] | None:
        """A value that recurs far more than a density allows, as zero does in rain; its share."""
        values, counts, n = self.observed.values, self.observed.counts, len(self.x)
        second, most = np.sort(counts)[-2:]
        fewest = _FEWEST_COUNTS_WITH_SPIKE if self.counts else _FEWEST_WITH_SPIKE
        if len(values) < fewest or most < max(_SPIKE_RATIO * second, _SPIKE_SHARE * n):
            return None
        return float(values[np.argmax(counts)]), float(most / n)

    @property
    def binary(self) -> bool:
        return self.counts and self.high == 1

    @cached_property
    def summary(self) -> Intervals:
        return summarised(self.observed)

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and standard deviation."""
        return float(self.x.mean()), float(self.x.std())

    @cached_property
    def robust(self) -> tuple[float, float]:
        """As `moments`, from the quartiles, which outliers do not move."""
        low, middle, high = np.quantile(self.x, [0.25, 0.5, 0.75])
        return float(middle), float(high - low) / _NORMAL_QUARTILE_RANGE or self.moments[1]

    @cached_property
    def log_moments(self) -> tuple[float, float]:
        """The mean and standard deviation of the logarithms. Zero counts as within its cell."""
        logs = np.log(np.maximum(self.x, self.precision / 4))
        return float(logs.mean()), float(logs.std())
