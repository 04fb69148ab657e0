"""A series made ready for the search: gaps closed, units removed, and its precision known."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.precision import Precision
from mmlfit.core.transforms import SCALE_RANGE
from mmlfit.kernels.cutpoints.priors import new_track
from mmlfit.kernels.cutpoints.track import Track

# Past this many rows, the search takes its shortcuts.
_LONG = 20_000
# So many values show the median, and the distance from it within which this share lie.
_SAMPLE, _BULK = 4096, 0.9
# Powers of two and variances past these would overflow.
_LARGEST_EXPONENT, _LARGEST_VARIANCE = 1000, 1e100
# Most series show in so many rows that they have noise. One that has none has runs of at least so
# many rows between its bends, and more steps than the last figure if it is a rounded ramp.
_GLANCE, _RUN, _RAMP = 64, 8, 3
# A value that leaves less than this share to the others gets this part of their quartiles' range.
_OTHERS, _BLUR = 0.6, 1 / 3
# An excerpt's stretches each have room for this many segments.
_ROOM = 10


@dataclass(frozen=True, eq=False)
class StandardSeries:
    """``value``, (columns, n), is ``(y - origin) / unit`` without the rows that are all gaps.

    ``rows`` holds each one's position among y's ``size``, and ``ticks`` its place in time, unless
    they just count up. For each column, in standard units: ``centre`` and ``spread`` are the mean
    and sd, ``step`` its recording precision (or 0), and ``jitter`` the variance that this hides.
    """

    value: FloatArray
    rows: IntArray | None
    ticks: IntArray | None
    size: int
    min_size: int
    observed: FloatArray
    origin: FloatArray
    unit: FloatArray
    centre: FloatArray
    spread: FloatArray
    step: FloatArray
    jitter: FloatArray

    def as_type(self, kind: Any, **more: Any) -> Any:
        return kind(**{one.name: getattr(self, one.name) for one in fields(StandardSeries)}, **more)

    def lean(self) -> "StandardSeries":
        """What a result keeps to draw the series: nothing that was cached for the search."""
        return replace(self)

    @property
    def n(self) -> int:
        return self.value.shape[1]

    @property
    def is_long(self) -> bool:
        return self.n > _LONG

    @cached_property
    def gaps(self) -> bool:
        return bool(self.observed.min() < self.n)

    @cached_property
    def log_cell(self) -> float:
        """What turns a log-density into a log-probability on the grid, or else into y's units."""
        return float(self.observed @ np.log(np.where(self.step > 0, self.step, 1 / self.unit)))

    def positions(self) -> IntArray:
        """The rows' places in time."""
        return np.arange(self.n) if self.ticks is None else self.ticks

    def in_y(self, rows: IntArray) -> IntArray:
        return rows if self.rows is None else self.rows[rows]

    @property
    def pace(self) -> float:
        """Rows for each tick, on average."""
        return 1.0 if self.ticks is None else max(self.n - 1, 1) / max(int(np.ptp(self.ticks)), 1)

    @cached_property
    def time(self) -> FloatArray:
        """The rows' times, scaled so that their mean step is 1."""
        return np.multiply(self.positions(), self.pace, dtype=np.float64)

    def track(self, prior: Any, value: FloatArray) -> Track:
        return new_track(prior, value, gaps=self.gaps, min_size=self.min_size)

    def restored(self, standard: FloatArray) -> FloatArray:
        """Values like ``value``, in y's rows, columns and units."""
        values = np.full((self.size, len(standard)), np.nan)
        values[self.in_y(np.arange(self.n))] = standard.T * self.unit + self.origin
        return values

    def most_cuts(self) -> int:
        return max(self.n // self.min_size - 1, 0)

    def excerpt(self, stretches: int, size: int) -> "StandardSeries":
        """Some evenly spaced stretches, joined."""
        starts = np.linspace(0, self.n - size, stretches).astype(np.int64)
        kept = (starts[:, None] + np.arange(size)).ravel()
        value = np.ascontiguousarray(self.value[:, kept])
        observed = np.count_nonzero(~np.isnan(value), axis=1).astype(np.float64)
        ticks, min_size = self.positions()[kept], min(self.min_size, size // _ROOM)
        return replace(
            self, value=value, rows=None, ticks=ticks, observed=observed, min_size=min_size
        )


def prepare(y: FloatArray, ticks: IntArray | None, min_size: int) -> StandardSeries:
    """Take over y, (n, columns), in which NaN is a gap."""
    value, rows = np.ascontiguousarray(y.T), None
    missing = np.isnan(value)
    if missing.any():
        if missing.all(axis=1).any():
            raise ValueError(f"column {np.argmax(missing.all(axis=1))} of y has no numbers")
        rows = np.flatnonzero(~missing.all(axis=0))
        value, ticks = np.ascontiguousarray(value[:, rows]), rows if ticks is None else ticks[rows]
    facts = np.array([_standardise(column, rows is not None) for column in value]).T.copy()
    return StandardSeries(value, rows, ticks, len(y), min(min_size, value.shape[1]), *facts)


def _standardise(column: FloatArray, gaps: bool) -> tuple[float, ...]:
    """Rescale a column in place, and return what `StandardSeries` knows of it."""
    seen = column[~np.isnan(column)] if gaps else column
    sample = np.sort(seen[:: max(1, len(seen) // _SAMPLE) | 1])
    recorded = Precision(seen)
    step, blur = _resolution(seen, sample, recorded)
    origin = sample[len(sample) // 2]
    unit = np.sort(np.abs(sample - origin))[int(len(sample) * _BULK)]
    unit = unit or np.abs(seen - origin).max() or abs(origin) or 1.0
    # A power of two changes no digit.
    unit = 2.0 ** min(max(math.frexp(unit)[1], -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    with np.errstate(over="ignore"):
        column -= origin
        column *= 1 / unit
        seen = column[~np.isnan(column)] if gaps else column
        centre = seen.mean()
        variance = seen @ seen / len(seen) - centre**2
    if not variance < _LARGEST_VARIANCE:
        raise ValueError("y has a value over 1e50 times as far out as the rest: is it a code?")
    finest = max(max(step, recorded.noise, blur) / unit, SCALE_RANGE[0])
    spread = max(math.sqrt(max(variance, 0)), finest)
    return len(seen), origin, unit, centre, spread, step / unit, finest**2 / 12


def _resolution(seen: FloatArray, sample: FloatArray, recorded: Precision) -> tuple[float, float]:
    """The step to which values were rounded, and the width to give a much repeated one; or 0."""
    noise = recorded.noise
    if _is_exact(seen[:_GLANCE], noise, part=len(seen) > _GLANCE) and _is_exact(seen, noise):
        return 0.0, 0.0
    if recorded.finest > noise:
        return recorded.finest, 0.0
    # Heavy tails would shrink without end onto a value, such as 0, that fills half of the series.
    others = sample[np.abs(sample - sample[len(sample) // 2]) > noise]
    if not 0 < len(others) < _OTHERS * len(sample):
        return 0.0, 0.0
    return 0.0, (others[len(others) * 3 // 4] - others[len(others) // 4]) * _BLUR


def _is_exact(values: FloatArray, noise: float, part: bool = False) -> bool:
    """Whether these are flat or straight stretches with no noise at all, or could be part of such.

    Their values then say nothing of rounding, unless they climb in many short, equal steps.
    """
    steps = np.diff(values)
    jumps, bends = np.abs(steps) > noise, np.abs(np.diff(steps)) > 2 * noise
    if not (jumps[1:] & jumps[:-1]).any():
        sizes = np.abs(steps[jumps])
        ramp = len(sizes) > max(_RAMP, len(values) / _RUN) and np.ptp(sizes) <= 2 * noise
        return part or not (ramp and np.ptp(values) > 1.5 * sizes[0])
    seldom = part or _RUN * bends.sum() < len(values)
    return seldom and not (bends[2:] & bends[1:-1] & bends[:-2]).any()
