"""What lies past the smallest and largest values, since a sample stops short of its source."""

import math
from dataclasses import dataclass

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.histograms.values import SortedValues

# An end this many mean gaps from zero is taken to be bounded by it.
_NEAR = 3.0
# A bin with fewer values than this says too little of its gaps to be widened.
_ENOUGH = 8
# The power of the tail past an end, and its share of the mass if zero bounds that end.
_TAIL_INDEX, _PAST_ZERO = 3.0, 0.01
# So many outer values show how the density fades.
_OUTER = 4
# A number is as round as zero if its last digit stands this many decades above the data's span.
_DECADES = 2


@dataclass(frozen=True)
class End:
    """One end of the data, at ``start``, facing ``sign``. Its bin reaches to ``edge``.

    The density goes on with ``mass`` in a tail of this ``scale``, after a flat ``shelf`` of mass
    up to the edge if that is a natural bound.
    """

    sign: int
    start: float
    edge: float
    mass: float = 0.0
    scale: float = 1.0
    shelf: float = 0.0

    def log_density(self, x: FloatArray) -> FloatArray:
        """At points past the start."""
        if not self.mass:
            return np.full(x.shape, -np.inf)
        beyond = self.sign * (x - (self.edge if self.shelf else self.start))
        fall = (_TAIL_INDEX + 1) * np.log1p(np.maximum(beyond, 0) / (_TAIL_INDEX * self.scale))
        tail = math.log(self.mass / self.scale) - fall
        if not self.shelf:
            return tail
        return np.where(beyond > 0, tail, math.log(self.shelf / abs(self.edge - self.start)))


def find_end(sample: SortedValues, sign: int, width: float, count: float) -> End:
    """``width`` and ``count`` are those of the outer bin on this side."""
    start, n = sample.low if sign < 0 else sample.high, sample.total
    if sample.bounded:
        return End(sign, start, start)
    gap, share = width / max(count, 1), 1 / (n + 2)
    if sample.values[-1] - sample.values[0] < sample.finest / 2:
        return End(sign, start, start, share / 2, gap)
    # Where the density fades, the last few values are further apart than their bin's mean gap.
    outer = sample.values[::-sign][:_OUTER]
    fading = float(np.mean(np.abs(np.diff(outer)) * np.arange(1, len(outer))))
    scale = max(gap, math.sqrt(gap) * math.sqrt(fading / 2))
    zero = _nearest_zero(start, sample.high - sample.low)
    if not sample.step and 0 <= sign * (zero - start) < _NEAR * gap < width / _ENOUGH:
        return End(sign, start, zero, share * _PAST_ZERO, scale, share * abs(zero - start) / gap)
    # Half of all samples from a flat density stop more than this far from its end.
    reach = math.log(2) * gap if count >= _ENOUGH else 0.0
    if sample.step:
        reach -= reach % sample.step
    elif 0 <= sign * (zero - start) < reach:
        reach = sign * (zero - start)
    return End(sign, start, start + sign * reach, share, scale)


def _nearest_zero(value: float, span: float) -> float:
    """Zero, or a number so round beside the data's span that it must be their origin."""
    unit = 10.0 ** min(math.ceil(math.log10(span)) + _DECADES, 308)
    return round(value / unit) * unit + 0.0
