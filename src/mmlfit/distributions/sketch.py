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
        x, counts, n, precision = data.filled.values, data.filled.counts, data.n, data.precision
        before = np.append(0, counts.cumsum())

        def ranked(ranks: FloatArray) -> FloatArray:
            return x[np.minimum(before[1:].searchsorted(ranks), len(x) - 1)]

        lower, upper = ranked(n * np.array(_BULK))
        known = (x >= data.low) & (x <= data.high)  # Past a limit, values are only guessed.
        shown = known & (np.abs(x - (lower + upper) / 2) <= (upper - lower or np.inf))
        span, bars = np.ptp(x[shown]) + precision, min(_BARS * n**_BARS_POWER, _MOST_BARS)
        cells = span / precision
        width = precision * (1 if cells < _MOST_CELLS else np.ceil(cells / bars))
        count = np.ceil(np.round(span / width, 6))
        edges = x[shown][0] - precision / 2 + width * np.arange(count + 1)
        heights = np.diff(before[x.searchsorted(edges)]) / n / width
        ranks = np.floor(np.geomspace(1, n / 2, _TAIL_POINTS))
        values = np.unique(ranked(np.concatenate([ranks, n + 1 - ranks])))
        values = values[(values >= data.low) & (values <= data.high)]
        shares = (
            np.minimum(before[x.searchsorted(values, "right")], n - before[x.searchsorted(values)])
            / n
        )
        return cls(round(n), round(counts[~shown].sum()), edges, heights, values, shares)
