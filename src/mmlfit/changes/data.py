"""A series made ready for the search: gaps closed, units removed, and its precision known."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mmlfit.changes.curve import Arc
from mmlfit.changes.pattern import Pattern, paced
from mmlfit.changes.regressors import Regressors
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
# Noise wanders if it remembers for one part in so many of the series, and its root is this large.
MEMORIES, _LEAST_ROOT = 20, 0.5
# A value is much repeated if it fills this share of the rows.
_REPEATED = 0.25
# An excerpt's stretches each have room for this many segments.
_ROOM = 10


class Rewriting(NamedTuple):
    """What was done to the series before any segment was fitted, and the ``cost`` of saying so.

    In this order: logarithms were taken, each column lost its regression on earlier ones, which
    ``mixing`` undoes, and up to two ``seasons``, the clearer first, and a ``curve`` were taken out.
    """

    logged: bool = False
    mixing: FloatArray | None = None
    seasons: tuple[Pattern, ...] = ()
    curve: Arc | None = None
    cost: float = 0.0

    def charged(self, cost: float) -> "Rewriting":
        return self._replace(cost=self.cost + cost)

    @property
    def shared(self) -> int:
        """The parameters of each column's mean that all segments share."""
        return sum(season.size for season in self.seasons) + bool(self.curve)

    @property
    def clauses(self) -> list[str]:
        seasons = (f"season {season.period}" for season in self.seasons)
        mixed = self.mixing is not None and "correlated"
        clauses = self.curve and "curved", self.logged and "log scale", *seasons, mixed
        return [clause for clause in clauses if clause]


@dataclass(frozen=True, eq=False)
class StandardSeries:
    """``value``, (columns, n), is ``(y - origin) / unit`` without the rows that are all gaps.

    ``rows`` holds each one's position among y's ``size``, and ``ticks`` its place in time, unless
    they just count up. For each column, in standard units: ``centre`` and ``spread`` are the mean
    and sd, ``step`` its recording precision (or 0), and ``jitter`` the variance that this hides.
    ``exact`` is 1 if it has no noise, and ``repeated`` any value that fills much of it, or NaN.
    ``clock`` holds the ticks by the local clock, if that was changed.
    ``log_cell`` turns a log-density into a log-probability on the grid, or else into y's units.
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
    exact: FloatArray
    repeated: FloatArray
    log_cell: float
    rewriting: Rewriting
    regressors: Regressors | None
    clock: IntArray | None

    def as_type(self, kind: Any, **more: Any) -> Any:
        return kind(**{one.name: getattr(self, one.name) for one in fields(StandardSeries)}, **more)

    def emptied(self) -> "StandardSeries":
        """All but the values: what a model needs to give its answer in y's rows and units."""
        regressors = self.regressors and self.regressors._replace(value=np.empty((0, 0)))
        empty = replace(self, value=np.empty((0, self.n)), regressors=regressors)
        return empty.as_type(StandardSeries)

    @property
    def n(self) -> int:
        return self.value.shape[1]

    @property
    def is_long(self) -> bool:
        return self.n > _LONG

    @cached_property
    def gaps(self) -> bool:
        return bool(self.observed.min() < self.n)

    def holding(self, value: FloatArray, **changed: Any) -> "StandardSeries":
        """The same rows with other values."""
        value, rows = np.ascontiguousarray(value), value.shape[1]
        if self.gaps:
            centre, sd = np.nanmean(value, axis=1), np.nanstd(value, axis=1)
        else:
            away = value - (centre := value.sum(axis=1) / rows)[:, None]
            sd = np.sqrt(np.einsum("cn,cn->c", away, away) / rows)
        spread = np.maximum(sd, np.sqrt(12 * changed.get("jitter", self.jitter)))
        return replace(self, value=value, centre=centre, spread=spread, **changed)

    @cached_property
    def extremes(self) -> tuple[FloatArray, FloatArray]:
        return np.fmin.reduce(self.value, axis=1), np.fmax.reduce(self.value, axis=1)

    def positions(self) -> IntArray:
        """The rows' places in time."""
        return np.arange(self.n) if self.ticks is None else self.ticks

    def beats(self) -> IntArray:
        """The places that a season follows."""
        return self.positions() if self.clock is None else self.clock

    def on_clock(self, pace: float = 1.0) -> "StandardSeries":
        """The rows at their `beats`, taken at this pace, without those that repeat one."""
        if self.clock is None and pace == 1:
            return self
        beats = paced(self.beats(), pace)
        kept = np.append(True, beats[1:] > np.maximum.accumulate(beats)[:-1])
        return replace(self, value=self.value.compress(kept, axis=1), ticks=beats[kept], clock=None)

    def outlasts(self, root: float) -> bool:
        """Whether noise with this AR root wanders: it remembers for a good part of the series."""
        return root > max(1 - MEMORIES * self.pace / self.n, _LEAST_ROOT)

    def sd_in_y(self, sd: FloatArray, level: FloatArray | None = None) -> FloatArray:
        """From the working columns' sd, (..., columns). That of logarithms is relative, unless it
        is asked for at a working level.
        """
        mixing = self.rewriting.mixing
        sd = (sd if mixing is None else np.sqrt(sd**2 @ mixing.T**2)) * self.unit
        if level is None or not self.rewriting.logged:
            return sd
        return sd * np.exp((level if mixing is None else level @ mixing.T) + self.origin)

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

    def restored(self, standard: FloatArray, season: bool = True) -> FloatArray:
        """Values like ``value``, in y's rows, columns and units."""
        logged, mixing, patterns, curve, _ = self.rewriting
        standard = standard + curve.at(self.time) if curve else standard
        for pattern in patterns if season else ():
            standard = standard + pattern.at(self.beats())
        own = (standard if mixing is None else mixing @ standard).T * self.unit + self.origin
        values = np.full((self.size, len(standard)), np.nan)
        values[self.in_y(np.arange(self.n))] = np.exp(own) if logged else own
        return values

    def most_cuts(self) -> int:
        return max(self.n // self.min_size - 1, 0)

    def first(self, rows: int) -> "StandardSeries":
        return self if rows >= self.n else self.excerpt(1, rows)

    def excerpt(self, stretches: int, size: int) -> "StandardSeries":
        """Some evenly spaced stretches, joined."""
        starts = np.linspace(0, self.n - size, stretches).astype(np.int64)
        kept = (starts[:, None] + np.arange(size)).ravel()
        value = np.ascontiguousarray(self.value[:, kept])
        observed = np.count_nonzero(~np.isnan(value), axis=1).astype(np.float64)
        ticks, min_size = self.positions()[kept], min(self.min_size, size // _ROOM)
        changed = {"rows": None, "clock": None, "observed": observed, "min_size": min_size}
        return replace(self, value=value, ticks=ticks, **changed)  # type: ignore[arg-type]


def prepare(
    y: FloatArray,
    ticks: IntArray | None,
    min_size: int,
    X: FloatArray | None = None,
    clock: IntArray | None = None,
) -> StandardSeries:
    """Take over y, (n, columns), in which NaN is a gap. So is a row in which X has one."""
    if X is not None:
        y[np.isnan(X).any(axis=1)] = np.nan
    value, rows = np.ascontiguousarray(y.T), None
    missing = np.isnan(value)
    if missing.any():
        if missing.all(axis=1).any():
            raise ValueError(f"column {np.argmax(missing.all(axis=1))} of y has no numbers")
        rows = np.flatnonzero(~missing.all(axis=0))
        value, ticks = np.ascontiguousarray(value[:, rows]), rows if ticks is None else ticks[rows]
        X, clock = None if X is None else X[rows], None if clock is None else clock[rows]
    facts = np.array([_standardise(column, rows is not None) for column in value]).T.copy()
    observed, origin, unit, centre, spread, step, jitter, exact, repeated = facts
    return StandardSeries(
        value, rows, ticks, len(y), min(min_size, value.shape[1]), observed, origin, unit, centre,
        spread, step, jitter, exact, repeated,
        log_cell=float(observed @ np.log(np.where(step > 0, step, 1 / unit))),
        rewriting=Rewriting(), regressors=None if X is None else Regressors.of(X), clock=clock,
    )  # fmt: skip


def _standardise(column: FloatArray, gaps: bool) -> tuple[float, ...]:
    """Rescale a column in place, and return what `StandardSeries` knows of it."""
    seen = column[~np.isnan(column)] if gaps else column
    sample = np.sort(seen[:: max(1, len(seen) // _SAMPLE) | 1])
    recorded = Precision(seen)
    noise = recorded.noise
    exact = _is_exact(seen[:_GLANCE], noise, len(seen) > _GLANCE) and _is_exact(seen, noise)
    step, blur = (0.0, 0.0) if exact else _resolution(sample, recorded)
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
    run = int(len(sample) * _REPEATED) + 1
    same = sample[run:][sample[run:] == sample[:-run]]
    repeated = (same[len(same) // 2] - origin) * (1 / unit) if len(same) else np.nan
    finest = max(max(step, recorded.noise, blur) / unit, SCALE_RANGE[0])
    spread = max(math.sqrt(max(variance, 0)), finest)
    return len(seen), origin, unit, centre, spread, step / unit, finest**2 / 12, exact, repeated


def _resolution(sample: FloatArray, recorded: Precision) -> tuple[float, float]:
    """The step to which values were rounded, and the width to give a much repeated one; or 0."""
    noise = recorded.noise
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
