"""Values that recur far more often than their neighbours, as prices and shared attributes do."""

from typing import NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray

# The density around a value is that of so many distinct values on either side.
_NEIGHBOURS = 4
# A heap would save more nats in a bin of its own than this, the price of two edges and a mass. On a
# fine grid any tie would, so it counts as at most so many times as high as the density around it.
_PRICE, _MOST_HEIGHT = 8.0, 20.0
# In a large sample any peak would pay, so a heap must also be so many times as high.
_LEAST_HEIGHT = 1.5
# So many heaps make repetition a habit of the source. One that holds so many times as much as the
# least of those is still a spike in its own right.
_HABIT, _SPIKE_RATIO = 4, 4.0


class Heaps(NamedTuple):
    """The ``places`` of heaps that are too common to be features of the distribution's shape.

    Spread at the density around it, each one's ``count`` would cover its ``stretch``.
    """

    places: FloatArray
    counts: FloatArray
    stretches: FloatArray

    @classmethod
    def among(cls, values: FloatArray, counts: FloatArray, width: float) -> Self:
        """From sorted, distinct values, each in a cell of this width."""
        own = np.flatnonzero(counts * np.log(_MOST_HEIGHT) > _PRICE)
        if len(own) < _HABIT:
            return cls(*np.empty((3, 0)))
        low, high = np.maximum(own - _NEIGHBOURS, 0), np.minimum(own + _NEIGHBOURS, len(values) - 1)
        totals, sizes = counts.cumsum(), counts[own]
        around = totals[high] - totals[low] + counts[low] - sizes
        stretches = (values[high] - values[low]) * (sizes / around)
        heights = np.minimum(stretches, _MOST_HEIGHT * width) / width
        heap = (sizes * (np.log(heights) - 1 + 1 / heights) > _PRICE) & (heights > _LEAST_HEIGHT)
        common = np.sort(sizes * heap)[-_HABIT]
        heap &= sizes <= _SPIKE_RATIO * common
        return cls(values[own[heap]], sizes[heap], stretches[heap])
