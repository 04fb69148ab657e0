"""Users' values, checked and sorted, with the precision to which they were recorded."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_floats, as_frequencies
from mmlfit.core.precision import Precision

# The values are copied and sorted, so more would not fit in an ordinary machine's memory.
_MOST_VALUES = 200_000_000
# Past this, a bin's width would overflow.
_LARGEST = 1e300


@dataclass(frozen=True)
class SortedValues:
    """Sorted ``values`` within ``low`` and ``high``, the outer edges.

    ``cumulative``, (n + 1,), is the weight before each value, if there are weights. If ``step``
    is not 0, inner edges must lie a whole number of steps from ``origin``. No bin may be narrower
    than ``finest``. ``bounded`` says that the user gave the range. ``heaps`` are the places of
    values that repeat by habit.
    """

    values: FloatArray
    cumulative: FloatArray | None
    low: float
    high: float
    origin: float
    step: float
    finest: float
    bounded: bool
    heaps: FloatArray

    @property
    def total(self) -> float:
        return len(self.values) if self.cumulative is None else float(self.cumulative[-1])

    def weight_before(self, index: Any) -> Any:
        return index if self.cumulative is None else self.cumulative[index]

    def quantiles(self, shares: Any) -> FloatArray:
        index = np.asarray(shares) * self.total
        if self.cumulative is not None:
            index = self.cumulative[1:].searchsorted(index, "right")
        return self.values[np.minimum(index.astype(np.int64), len(self.values) - 1)]

    def counts(self, edges: FloatArray) -> Any:
        """As NumPy counts them: a bin holds its lower edge, and the last bin both."""
        index = np.append(self.values.searchsorted(edges[:-1]), len(self.values))
        return np.diff(self.weight_before(index))


def sorted_values(x: Any, weights: Any, range: Any, precision: Any) -> SortedValues:
    values, weights = _sorted(x, weights)
    if range is not None:
        low, high = _checked_range(range)
        inside = slice(values.searchsorted(low), values.searchsorted(high, "right"))
        values, weights = values[inside], None if weights is None else weights[inside]
        if not len(values):
            raise ValueError(f"x has no values in the range {low:g} to {high:g}")
    if max(-values[0], values[-1]) > _LARGEST:
        raise ValueError("x has a value beyond 1e300, too large for a bin to have a width")
    cumulative = None if weights is None else np.append(0.0, weights.cumsum())
    recorded = Precision(values, weights, precision)
    step, origin, noise = recorded.step, recorded.edge if recorded.step else 0.0, recorded.noise
    first, last, finest = values[0], values[-1], step or noise
    if range is None and last - first <= noise and not step:
        margin = max(0.5, 4 * noise)
        low, high, finest = first - margin, last + margin, 4 * margin
    elif range is None and step:
        cells = np.floor((np.array([first, last]) - origin) / step)
        low, high = min(origin + cells[0] * step, first), max(origin + (cells[1] + 1) * step, last)
    elif range is None:
        low, high = first, last
    bounded, heaps = range is not None, recorded.heaps.places
    return SortedValues(values, cumulative, low, high, origin, step, finest, bounded, heaps)


def _sorted(x: Any, weights: Any) -> tuple[FloatArray, FloatArray | None]:
    values = as_floats(x, "x", gaps=True)
    if len(values) > _MOST_VALUES:
        raise ValueError(f"x has {len(values):,} values, and the limit is {_MOST_VALUES:,}")
    if weights is None:
        values.sort()
        return values[: values.searchsorted(np.nan)], None
    weights = as_frequencies(weights, values)
    kept = weights > 0
    order = np.argsort(values[kept])
    return values[kept][order], weights[kept][order]


def _checked_range(range: Any) -> tuple[float, float]:
    ends = as_floats(range, "range", ndim=(0, 1))
    if ends.shape != (2,) or not 0 < ends[1] / 2 - ends[0] / 2 < _LARGEST:
        raise ValueError(f"range must be two numbers, the lower first, not {range!r}")
    return float(ends[0]), float(ends[1])
