"""How data came to be censored: the chance that each interval is reported for a value within it.

Data show only the limits that were met, so the design is estimated. If it does not depend on the
values, an interval A that was seen in n_A of n observations has the chance ``n_A / (n F(A))``, with
F Turnbull's estimate of their distribution. Whatever chance is left at x is that of an exact value.
Under right-censoring this is the reversed Kaplan-Meier curve; for one limit, or for bins, it is 1.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray, as_floats
from mmlfit.core.intervals import Intervals, is_censored

# Turnbull's iteration ends when no mass moves by more, or after so many rounds. It gives weights
# to terms that are each a divergence, so it need not settle fully.
_SETTLED, _MOST_ROUNDS = 1e-7, 300
# A smaller chance is rounding, and one below the second is not worth an interval of its own.
_LEAST_CHANCE, _LEAST_UNSEEN = 1e-6, 1e-3
# An edge is a value plus a reach, so it errs by up to this share of their size.
_ROUNDING = 4e-16


def between(low: Any, high: Any, counts: Any = None) -> Intervals:
    """Observations that each lie from ``low`` to ``high``, for `fit`, `compare` and `codelength`.

    Equal ends make an exact value, and an infinite end an open one. ``counts`` says how often each
    was seen, as in a frequency table. Unlike SciPy's ``CensoredData`` the rows keep their order, so
    they can be matched with covariates.
    """
    low, high = _ends(low, "low"), _ends(high, "high")
    counts = np.ones(len(low)) if counts is None else as_floats(counts, "counts")
    if not len(low) == len(high) == len(counts):
        raise ValueError(
            f"low, high and counts must be equally long, not {len(low)}, {len(high)} and "
            f"{len(counts)}"
        )
    for wrong, rule in (
        (low > high, "low must not exceed high"),
        (np.isinf(low) & np.isinf(high), "one end must be finite"),
        ((counts < 0) | (counts % 1 != 0), "counts must be whole and not negative"),
    ):
        if wrong.any():
            raise ValueError(f"{rule}, as at position {np.argmax(wrong)}")
    if not counts.any():
        raise ValueError("every count is 0")
    return Intervals.between(low, high)._replace(counts=counts)


def _ends(values: Any, name: str) -> FloatArray:
    cells = np.asarray(values)
    above, below = cells == np.inf, cells == -np.inf
    ends = as_floats(np.where(above | below, 0, cells) if (above | below).any() else values, name)
    ends[np.ravel(above)], ends[np.ravel(below)] = np.inf, -np.inf
    return ends


def as_intervals(y: Any) -> Intervals | None:
    """Censored or grouped data in one form; None for plain values."""
    return y if isinstance(y, Intervals) else Intervals.of_censored(y) if is_censored(y) else None


def edges(observed: Intervals) -> tuple[FloatArray, FloatArray]:
    """The lower and upper ends. Those that differ only by rounding are made one: bins must meet."""
    values = observed.values
    ends = np.concatenate([values - observed.below, values + observed.above])
    widths = np.nan_to_num(observed.below + observed.above, posinf=0)
    order = np.argsort(ends)
    slack = (_ROUNDING * np.tile(np.where(widths, np.abs(values) + widths, 0), 2))[order]
    with np.errstate(invalid="ignore"):
        new = np.append(True, np.diff(ends[order]) > slack[1:] + slack[:-1])
    ends[order] = ends[order][new][np.cumsum(new) - 1]
    return ends[: len(values)], ends[len(values) :]


def gathered(low: FloatArray, high: FloatArray, counts: FloatArray) -> list[FloatArray]:
    """Each distinct interval that occurs, in order, with its count."""
    distinct, places = np.unique(_as_pairs(low, high), return_inverse=True)
    totals = np.bincount(places, counts).astype(np.float64)
    return [column[totals > 0] for column in (distinct.real, distinct.imag, totals)]


class Censoring(NamedTuple):
    """Open intervals with their ``chance``, and that of an exact value between the ``steps``."""

    low: FloatArray
    high: FloatArray
    chance: FloatArray
    steps: FloatArray
    exact: FloatArray

    @classmethod
    def of(cls, low: FloatArray, high: FloatArray, counts: FloatArray) -> Self:
        low, high, counts = gathered(low, high, counts)
        wide, before = low < high, low == low.min()
        if wide.all() and (before ^ (high == np.inf)).all():
            # Each was inspected once, and so shows both the intervals that it could have been.
            times = np.where(before, high, low)
            starts, stops = np.full((len(times), 2), [low.min(), np.inf]).T
            both = np.append(starts, times), np.append(times, stops)
            low, high, chance = gathered(*both, np.tile(counts / counts.sum(), 2))
        else:
            chance = (counts / counts.sum() / turnbull(low, high, counts))[wide]
            low, high = low[wide], high[wide]
        ends = np.unique(np.concatenate([[-np.inf], low, high, [np.inf]]))
        first, last = np.searchsorted(ends, low), np.searchsorted(ends, high) - 1
        taken = _covering(first, last, chance, len(ends) - 1)
        if not wide.all():
            exact = np.where(taken < 1 - _LEAST_CHANCE, 1 - taken, 0)
            return cls(low, high, chance, ends[1:-1], exact)
        # No value is ever exact, so what is left belongs to intervals that were not seen: bins that
        # stayed empty, or those between other visits. The narrowest stand for them.
        unseen = taken < 1 - _LEAST_UNSEEN
        low, high = np.append(low, ends[:-1][unseen]), np.append(high, ends[1:][unseen])
        return cls(low, high, np.append(chance, 1 - taken[unseen]), np.empty(0), np.zeros(1))

    def exact_at(self, values: FloatArray) -> FloatArray:
        return self.exact[np.searchsorted(self.steps, values)]

    def pooled(self, most: int) -> "Censoring":
        """Nearly the same design, with at most so many steps and intervals of each kind."""
        ends = np.unique(np.append(self.low, self.high))
        narrowest = ends.searchsorted(self.high) - ends.searchsorted(self.low) == 1
        least = self.low.min(initial=np.inf, where=np.isfinite(self.low))
        tests = [np.isinf(self.high), np.isinf(self.low), narrowest, self.low == least]
        parts, kinds = [], np.select(tests, range(len(tests)), len(tests))
        for kind in np.unique(kinds):
            low, high, chance = (column[kinds == kind] for column in self[:3])
            order = np.argsort(np.nan_to_num([low, high], posinf=0, neginf=0).sum(axis=0))
            low, high, chance = low[order], high[order], chance[order]
            starts = _even_runs(chance, most)
            total = np.add.reduceat(chance, starts)
            means = [np.add.reduceat(chance * end, starts) / total for end in (low, high)]
            parts.append([*means, total])
        starts = _even_runs(np.abs(np.diff(self.exact, prepend=self.exact[0])), most)
        exact = np.add.reduceat(self.exact, starts) / np.diff(starts, append=len(self.exact))
        low, high, chance = np.concatenate(parts, axis=1)
        return Censoring(low, high, chance, self.steps[starts[1:] - 1], exact)


def _even_runs(sizes: FloatArray, most: int) -> IntArray:
    """Where to start so many runs of about the same total."""
    if len(sizes) <= most:
        return np.arange(len(sizes))
    run = np.floor((np.cumsum(sizes) - sizes / 2) * (most / (sizes.sum() or 1.0)))
    return np.flatnonzero(np.diff(run, prepend=-1))


def turnbull(low: FloatArray, high: FloatArray, counts: FloatArray) -> FloatArray:
    """Each interval's mass under the likeliest distribution of any shape.

    Other intervals are shared out by the last masses, and those open above then enter a
    product limit, so that right-censoring alone needs one round.
    """
    # An open interval's ends lie just inside its edges. Mass need only sit at upper ends.
    inset = (low < high).astype(np.float64)
    places, last = np.unique(_as_pairs(high, -inset), return_inverse=True)
    first, size = np.searchsorted(places, _as_pairs(low, inset)), len(places)
    ended = np.where(high < np.inf, counts, 0)
    survivors = _covering(np.zeros_like(first), first - 1, counts - ended, size)
    mass = np.full(size, 1 / size)
    for _ in range(_MOST_ROUNDS):
        events = mass * _covering(first, last, ended / _within(mass, first, last), size)
        at_risk = np.cumsum(events[::-1])[::-1] + survivors
        hazard = np.divide(events, at_risk, out=np.ones(size), where=at_risk > 0)
        before, mass = mass, hazard * np.cumprod(np.append(1, 1 - hazard[:-1]))
        if np.abs(mass - before).max() < _SETTLED:
            break
    return _within(mass, first, last)


def _within(mass: FloatArray, first: IntArray, last: IntArray) -> FloatArray:
    totals = np.append(0, np.cumsum(mass))
    return totals[last + 1] - totals[first]


def _covering(first: IntArray, last: IntArray, weights: FloatArray, size: int) -> FloatArray:
    """At each of so many places, the total weight of the ranges that hold it."""
    changes = np.bincount(first, weights, size + 1) - np.bincount(last + 1, weights, size + 1)
    return np.maximum(np.cumsum(changes[:size]), 0)


def _as_pairs(major: FloatArray, minor: FloatArray) -> np.ndarray:
    """Complex numbers, which NumPy sorts by one part and then by the other."""
    return np.column_stack([major, minor]).view(np.complex128).ravel()
