"""A sample at its recording precision, with the statistics that place the priors."""

from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_floats, as_frequencies
from mmlfit.core.heaps import Heaps
from mmlfit.core.intervals import Intervals, is_censored
from mmlfit.core.precision import Precision
from mmlfit.distributions.cells import Tally
from mmlfit.distributions.filling import filled
from mmlfit.distributions.summary import censored_among, summarised, summarised_intervals
from mmlfit.inference.sampling.points import typical
from mmlfit.models.general.censoring import Censoring, as_intervals, edges, gathered

# Within this range the squares of the spread, and of a default scale's ends, are still floats.
_LEAST_RANGE, _MOST_RANGE = 1e-140, 1e140
# Floats are finer near zero, so the cell of unrounded values is at most this share of the least.
_CELL_SHARE = 1e-3
# A spike is so many times as frequent as any other value, and has this share of the sample.
_SPIKE_RATIO, _SPIKE_SHARE = 10, 0.02
# With fewer distinct values one may lead without being a spike; counts have families for it.
_FEWEST_WITH_SPIKE, _FEWEST_COUNTS_WITH_SPIKE = 8, 50
_NORMAL_QUARTILE_RANGE = 1.349
# The divergence sees the censoring through so many limits of each kind.
_MOST_LIMITS = 24
# Turnbull's estimate takes hundreds of rounds to share out intervals that have an upper end. With
# more of those than this, it sees the summary.
_MOST_SHARED = 5000
# Within this many cells of an end of the support there may be a pole, so cells take their masses.
_NEAR_END = 10
# The mass of a cell under this share of the spread would be mostly the rounding of its two tails.
_THINNEST = 1e-9


def read_sample(x: Any, weights: Any, precision: float | None) -> "SampleValues":
    given = as_intervals(x)
    if given is None and weights is None:
        return SampleValues(Intervals.of(as_floats(x, "x"), grouped=True), precision)
    given = Intervals.of(as_floats(x, "x")) if given is None else given
    counts = given.counts
    if weights is not None:
        kinds = given.exact + 2 * np.isinf(given.below) + 4 * np.isinf(given.above)
        if is_censored(x) and np.ptp(kinds):
            raise ValueError(
                "CensoredData reorders its rows, so weights cannot be matched to them; "
                "pass mmlfit.between(low, high, counts) instead"
            )
        counts = counts * as_frequencies(weights, given.values)
    low, high, counts = gathered(*edges(given), counts)
    exact = (low == high).all()
    distinct = Intervals(low, counts) if exact else Intervals.between(low, high)
    return SampleValues(distinct._replace(counts=counts), precision)


class SampleValues:
    """``observed`` holds each distinct cell or interval, and ``summary`` a quicker stand-in.

    ``counts`` says that the values can be counts, and ``rounded`` that they lie on a grid. ``low``
    and ``high`` are the extremes among values and limits. The statistics describe ``filled``: the
    sorted values, with stand-ins for any that are censored.
    """

    def __init__(self, distinct: Intervals, precision: float | None) -> None:
        self.n, exact = float(distinct.counts.sum()), distinct.exact
        if self.n < 3:
            raise ValueError(f"choosing a distribution needs at least 3 values, not {self.n:g}")
        self.censored = float(distinct.counts[~exact].sum())
        marks, tallies = (distinct.values, distinct.counts) if exact.all() else _marks(distinct)
        recorded = Precision(marks, tallies, precision)
        if exact.all():
            distinct = distinct._replace(values=(marks := recorded.restored(marks)))
        self.low, self.high = float(marks[0]), float(marks[-1])
        # Limits alone are not rounded values: they are edges.
        self.rounded = bool(recorded.step > 0 and exact.any())
        whole = recorded.whole and self.rounded
        self.precision = 1.0 if whole else recorded.width if exact.any() else recorded.noise
        if not (self.rounded or recorded.given) and self.low > 0:
            self.precision = min(self.precision, max(_CELL_SHARE * self.low, _LEAST_RANGE))
        self.counts = whole and self.low >= 0 and not (marks % 1).any()
        if self.high - self.low < self.precision / 2 or self.high == self.low:
            same = f"all {self.n:,.0f} values are {self.low:g}"
            raise ValueError(f"{same}: there is no spread to describe")
        if not _LEAST_RANGE < self.high - self.low < _MOST_RANGE:
            limits = f"{_LEAST_RANGE:g} and {_MOST_RANGE:g}"
            raise ValueError(f"the values' range must lie between {limits}: change the units")
        self.heaps = recorded.heaps if exact.all() else _heaps_of_exact(distinct, self.precision)
        self.observed = self.filled = distinct.rounded(self.precision)
        self.anchor = float((self.observed.values + self.observed.above).min())
        self._tallies: dict[tuple[Any, ...], Tally] = {}
        self.censoring: Censoring | None = None
        if self.censored:
            shared = np.count_nonzero(~exact & np.isfinite(distinct.above))
            design = self._unrounded_summary() if shared > _MOST_SHARED else distinct
            rows = *edges(design), design.counts
            self.censoring, self.filled = Censoring.of(*rows).pooled(_MOST_LIMITS), filled(*rows)

    def _unrounded_summary(self) -> Intervals:
        wide = censored_among(self.summary, self.precision)
        below, above = (np.where(wide, reach, 0) for reach in self.summary[2:])
        return self.summary._replace(below=below, above=above)

    def spike(self) -> tuple[float, float] | None:
        """A value that recurs far more than a density allows, as zero does in rain; its share."""
        values, counts = self.observed.values, self.observed.counts
        if self.censored:
            return None
        second, most = np.sort(counts)[-2:]
        fewest = _FEWEST_COUNTS_WITH_SPIKE if self.counts else _FEWEST_WITH_SPIKE
        if len(values) < fewest or most < max(_SPIKE_RATIO * second, _SPIKE_SHARE * self.n):
            return None
        return float(values[np.argmax(counts)]), float(most / self.n)

    def without(self, value: float) -> "SampleValues":
        kept = self.observed.values != value
        others = Intervals(self.observed.values[kept], self.observed.counts[kept])
        return SampleValues(others, self.precision if self.rounded else None)

    @property
    def largest(self) -> float:
        """Among the values, the limits and the stand-ins."""
        return max(self.high, self.filled.values[-1])

    @property
    def binary(self) -> bool:
        return self.counts and self.high == 1

    @cached_property
    def commonest_share(self) -> float:
        """That of the commonest value that is not censored."""
        exact = ~censored_among(self.observed, self.precision)
        return float(self.observed.counts[exact].max(initial=0) / self.n)

    @cached_property
    def summary(self) -> Intervals:
        if self.censored:
            return summarised_intervals(self.observed, self.precision)
        return summarised(self.observed, self.precision)

    @cached_property
    def filled_summary(self) -> Intervals:
        return summarised(self.filled) if self.censored else self.summary

    def tally(self, whole: bool, as_cells: bool, ends: tuple[float, ...] = ()) -> Tally:
        """Of the ``whole`` sample or its summary. Families that ask alike share one.

        Values take their cells' masses if ``as_cells``, or if they are near one of the ``ends``.
        """
        observed, reach = self.observed if whole else self.summary, _NEAR_END * self.precision
        ends = tuple(end for end in ends if self.low - reach < end < self.high + reach)
        key = observed is self.observed, as_cells or ends
        if key not in self._tallies:
            distances = np.abs(observed.values - self.robust[0]) + self.robust[1]
            wide = as_cells & (self.precision > _THINNEST * distances)
            wide |= censored_among(observed, self.precision)
            for end in ends:
                wide |= np.abs(observed.values - end) < reach
            self._tallies[key] = Tally.of(observed, wide, self.robust[0], self.precision)
        return self._tallies[key]

    def quantiles(self, shares: Any) -> FloatArray:
        """Each value stands at the middle of its own share."""
        values, counts = self.filled.values, self.filled.counts
        before = np.cumsum(counts) - counts
        first, last = (
            before + np.minimum(counts, 1) / 2,
            before + counts - np.minimum(counts, 1) / 2,
        )
        ranks = np.column_stack([first, last]).ravel()
        return np.interp(np.multiply(shares, self.n), ranks, values.repeat(2))

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and standard deviation."""
        return _moments(self.filled.values, self.filled.counts)

    @cached_property
    def robust(self) -> tuple[float, float]:
        """As `moments`, from the quartiles, which outliers do not move."""
        low, middle, high = self.quantiles([0.25, 0.5, 0.75])
        return float(middle), float(high - low) / _NORMAL_QUARTILE_RANGE or self.moments[1]

    @cached_property
    def log_moments(self) -> tuple[float, float]:
        """The mean and standard deviation of the logarithms."""
        return _moments(self.logs(self.filled.values), self.filled.counts)

    def heap_width(self, of_logs: bool) -> float:
        """The stretch that the typical value in a heap stands for, or 0 if there are no heaps."""
        places, counts, stretches = self.heaps
        if of_logs:
            stretches = np.log1p(stretches / np.maximum(places, self.precision))
        order = np.argsort(stretches)
        return float(stretches[order[typical(counts[order], 1)[0]]]) if len(places) else 0.0

    def logs(self, values: FloatArray) -> FloatArray:
        """Zero counts as within its cell."""
        return np.log(np.maximum(values, self.precision / 4))


def _marks(intervals: Intervals) -> tuple[FloatArray, FloatArray]:
    """The distinct values and finite limits, and how often each was written down."""
    ends, counts = np.concatenate(edges(intervals)), np.tile(intervals.counts, 2)
    counts[: len(intervals.counts)] *= ~intervals.exact
    marks, places = np.unique(ends[np.isfinite(ends)], return_inverse=True)
    return marks, np.bincount(places, counts[np.isfinite(ends)]).astype(np.float64)


def _heaps_of_exact(intervals: Intervals, precision: float) -> Heaps:
    """A limit that many values share is no heap."""
    return Heaps.among(
        intervals.values[intervals.exact], intervals.counts[intervals.exact], precision
    )


def _moments(values: FloatArray, counts: FloatArray) -> tuple[float, float]:
    mean = np.average(values, weights=counts)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=counts)))
