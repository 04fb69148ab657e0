"""The places where an edge may lie, and the prior mass of each.

The prior is a density over the whole range, which a receiver could know from four numbers. The
places are a quadrature of it: fine where the data are dense, and never set by any one datum.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.extremes import TINY
from mmlfit.histograms.values import SortedValues

# Every cell is halved this many times. After that only crowded or lopsided ones are.
_FIRST_HALVINGS = 6
# Crowded cells hold more than a share of the values. The best number of bins grows as the cube
# root of the values, so there are this many shares for each, within limits.
_SHARES_EACH, _FEWEST_SHARES, _MOST_SHARES = 8, 32, 700
# Lopsided cells have halves whose counts differ by this many sd.
_LOPSIDED = 3
# After so many halvings, a cell is left whole if a heap holds this share of it.
_BLIND_HALVINGS, _HEAP_SHARE = 4, 0.25
# The average over partitions takes time and memory as the square of this.
_MOST_CELLS = 3000
# The bulk is the first of these central ranges that has any width, and is not so narrow beside the
# whole that the warp would overflow.
_BULK_TAILS, _NARROWEST = np.array([0.25, 0.1, 0.01, 0.0]), 1e-200


@dataclass(frozen=True)
class FineCells:
    """Neighbouring ``edges`` hold ``counts``. ``log_mass`` is each edge's, as a cut."""

    edges: FloatArray
    counts: FloatArray
    log_mass: FloatArray

    @property
    def widths(self) -> FloatArray:
        return self.edges[1:] - self.edges[:-1]

    @property
    def before(self) -> FloatArray:
        """The count below each edge."""
        return np.append(0, self.counts.cumsum())


@dataclass(frozen=True)
class CellScale:
    """A scale that is linear through the bulk of the data and logarithmic in its tails."""

    centre: float
    scale: float

    @classmethod
    def of(cls, sample: SortedValues) -> "CellScale":
        spreads = sample.quantiles(1 - _BULK_TAILS) - sample.quantiles(_BULK_TAILS)
        span = sample.high - sample.low
        scale = next(iter(spreads[spreads > sample.finest / 2]), span)
        return cls(float(sample.quantiles([0.5])[0]), max(scale, span * _NARROWEST))

    def forward(self, x: FloatArray) -> FloatArray:
        return np.arcsinh((x - self.centre) / self.scale)

    def back(self, u: FloatArray) -> FloatArray:
        return self.centre + self.scale * np.sinh(u)


def make_cells(sample: SortedValues) -> FineCells:
    warp = CellScale.of(sample)
    crowded = np.clip(_SHARES_EACH * sample.total ** (1 / 3), _FEWEST_SHARES, _MOST_SHARES)
    edges = _edges(sample, warp, crowded)
    # Half of the prior is even on the warped scale. Half is Cauchy, so that one far outlier does
    # not make every edge in the bulk dear.
    warped = warp.forward(edges)
    bulk = np.arctan(np.sinh(warped))
    shares = np.diff(warped) / np.ptp(warped) + np.diff(bulk) / max(np.ptp(bulk), TINY)
    # An edge stands for the places on both sides of it only as far as the nearer next edge.
    masses = np.maximum(np.minimum(shares[1:], shares[:-1]), TINY)
    log_mass = np.concatenate(((0,), np.log(masses / masses.sum()), (0,)))
    return FineCells(edges, sample.counts(edges).astype(np.float64), log_mass)


def _edges(sample: SortedValues, warp: CellScale, crowded: float) -> FloatArray:
    """Halve cells on the warped scale until none holds over one part in ``crowded``."""
    found = [np.array([sample.low, sample.high])]
    low, high = found[0][:1], found[0][1:]
    # An outer cell may be half a step wide, less rounding.
    narrowest = sample.finest * (0.499 if sample.step else 1)
    while len(low) and sum(map(len, found)) + len(low) < _MOST_CELLS:
        middle = warp.back((warp.forward(low) + warp.forward(high)) / 2)
        if sample.step:
            middle = np.maximum(np.minimum(middle, high - sample.step), low + sample.step)
            middle = sample.origin + np.rint((middle - sample.origin) / sample.step) * sample.step
        room = np.maximum(narrowest, 2 * np.spacing(abs(middle)))
        split = (middle - low >= room) & (high - middle >= room)
        if len(found) > _FIRST_HALVINGS:
            split &= _is_worth_halving(sample, low, middle, high, sample.total / crowded)
        if len(found) > _BLIND_HALVINGS and len(sample.heaps):
            split &= ~_is_mostly_a_heap(sample, low, high)
        found.append(new := middle[split])
        low, high = np.concatenate((low[split], new)), np.concatenate((new, high[split]))
    return np.sort(np.concatenate(found))


def _is_worth_halving(
    sample: SortedValues, low: FloatArray, middle: FloatArray, high: FloatArray, crowd: float
) -> BoolArray:
    first, second, end = (sample.values.searchsorted(edge) for edge in (low, middle, high))
    end[high == sample.high] = len(sample.values)
    start, below, above = map(sample.weight_before, (first, second, end))
    count = above - start
    lopsided = (2 * below - start - above) ** 2.0 > _LOPSIDED**2 * count
    # Halving a cell of one repeated value would go on for ever, and show nothing more.
    span = sample.values[end - 1] - sample.values[np.minimum(first, len(sample.values) - 1)]
    varied = (span > sample.finest / 2) | (sample.step > 0)
    return varied & ((count > max(crowd, 2)) | lopsided)


def _is_mostly_a_heap(sample: SortedValues, low: FloatArray, high: FloatArray) -> BoolArray:
    """Closing in on every heap would give a comb, which shows the repeats and hides the shape."""

    def weight(low: FloatArray, high: FloatArray) -> Any:
        first, end = sample.values.searchsorted(low), sample.values.searchsorted(high, "right")
        return sample.weight_before(end) - sample.weight_before(first)

    heaps, reach = sample.heaps, sample.step / 2 or sample.finest
    order = np.argsort(low)
    cell = order[low[order].searchsorted(heaps, "right") - 1]
    within = (low[cell] <= heaps) & (heaps <= high[cell])
    large = weight(heaps - reach, heaps + reach) > _HEAP_SHARE * weight(low, high)[cell]
    return np.bincount(cell[within & large], minlength=len(low)) > 0
