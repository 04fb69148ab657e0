"""What a plot shows of a sample. A result keeps this in place of the values."""

from typing import NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.sample import SampleValues

# The axis spans twice the distance between these quantiles, so that outliers do not squeeze it.
_BULK = 0.02, 0.98
# Up to so many cells get a bar each. Otherwise bars number a multiple of a power of n, up to a
# number that can still be told apart.
_MOST_CELLS, _BARS, _BARS_POWER, _MOST_BARS = 45, 2.5, 0.4, 80
# Ranks in each tail, evenly spread on the plot's log scale.
_TAIL_POINTS = 150


class Sketch(NamedTuple):
    """Bars, with ``hidden`` of the n values off their axis; and the share as far out as some."""

    n: int
    hidden: int
    edges: FloatArray
    heights: FloatArray
    tail_values: FloatArray
    tail_shares: FloatArray

    @classmethod
    def of(cls, data: SampleValues) -> Self:
        """Bars are whole numbers of recording cells wide, so that they show no comb."""
        x, n, precision = np.sort(data.x), len(data.x), data.precision
        lower, upper = np.quantile(x, _BULK, method="nearest")
        shown = x[np.abs(x - (lower + upper) / 2) <= upper - lower] if upper > lower else x
        span, bars = np.ptp(shown) + precision, min(_BARS * n**_BARS_POWER, _MOST_BARS)
        cells = span / precision
        width = precision * (1 if cells < _MOST_CELLS else np.ceil(cells / bars))
        count = np.ceil(np.round(span / width, 6))
        edges = shown[0] - precision / 2 + width * np.arange(count + 1)
        heights = np.diff(x.searchsorted(edges)) / n / width
        ranks = np.geomspace(1, n / 2, _TAIL_POINTS).astype(int)
        values = np.unique(x[np.concatenate([ranks - 1, n - ranks])])
        shares = np.minimum(x.searchsorted(values, "right"), n - x.searchsorted(values)) / n
        return cls(n, n - len(shown), edges, heights, values, shares)
