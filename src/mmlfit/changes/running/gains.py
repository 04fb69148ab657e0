"""With the noise held fixed: what a cut of each kind would gain at every row of a stretch."""

import math

import numpy as np

from mmlfit.changes.running.compiling import at_least, in_lanes, logarithm, on_stack
from mmlfit.changes.running.kalman import advance, entry, smooth
from mmlfit.changes.running.noise import ratio_cost
from mmlfit.changes.running.records import STUDENT, Course, Kinds, RunningState, persistence
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import bare_helper, helper
from mmlfit.kernels import tails
from mmlfit.kernels.lanes import LANES, LaneArray

# A spread needs so many degrees of freedom on each side, or it costs so many nats.
_FEWEST, _RULED_OUT = 4.0, 500.0
# The smoother's states are kept for so many rows at a time, which stay in the processor's cache.
_CHUNK = 16 * LANES


@helper
def spread_totals(state: RunningState) -> FloatArray:
    """Running sums of the squares and their freedom, if the spread may change."""
    columns, n = state.squares.shape
    totals = np.empty((columns if state.kind_costs[1] < np.inf else 0, n + 1, 2))
    for c in range(len(totals)):
        squares = freedom = totals[c, 0, 0] = totals[c, 0, 1] = 0.0
        for t in range(n):
            squares, freedom = squares + state.squares[c, t], freedom + state.freedom[c, t]
            totals[c, t + 1, 0], totals[c, t + 1, 1] = squares, freedom
    return totals


@helper
def cut_gains(
    course: Course, state: RunningState, costs: FloatArray, beliefs: FloatArray,
    totals: FloatArray, start: int, stop: int, end: int, own: int,
) -> tuple[FloatArray, FloatArray]:  # fmt: skip
    """What each kind of finite cost gains from ``start`` to ``stop``: in fit, and in all.

    The rows up to ``end`` are weighed. The noise may have been fitted to that cut at its ``own``
    row, or else that is 0. Student's weights then overstate what the rows say of it.
    """
    shifts, size, d = len(course.moved), stop - start, len(course.states)
    width, information = (size + LANES - 1) // LANES * LANES, 0.0
    fit, gains = np.empty((2 * shifts, size)), np.empty((2 * shifts, size))
    better, volume, spread = (
        np.zeros((shifts, width)),
        np.zeros((shifts, width)),
        np.zeros((2, width)),
    )
    trail, kept, no_rows = (
        np.empty((end - start, d + 2)),
        np.zeros((d + d * d, _CHUNK)),
        np.empty((0, 0)),
    )
    for c in range(len(beliefs)):
        information += tails.INFORMATION[state.tail[c]] if own and state.tails == STUDENT else 1.0
    share = information / len(beliefs)
    for c in range(len(beliefs)):
        belief, back, high = np.empty(d + d * d), np.zeros(d + d * d), len(trail)
        for i in range(len(belief)):
            belief[i] = beliefs[c, i]
        advance(course, state, c, 1.0, start, belief, trail)
        wide, out = in_lanes(kept), (in_lanes(better), in_lanes(volume))
        for low in range((size - 1) // _CHUNK * _CHUNK, -1, -_CHUNK):
            smooth(course, state, c, start + low, trail[low:high], back, no_rows, kept)
            _shift_gains(course, state, c, costs, wide, low // LANES, out)
            high = low
        across = _across(course, state, c, own) if own else (1.0, 1.0)
        for kind in range(2 * shifts):
            if costs[kind] < np.inf:
                passed = own - start if own and kind % 2 else 0
                _add_fit(better[kind // 2], share, passed, across, fit[kind], c > 0)
        if len(totals):
            sides = np.empty((4, width))
            _split_spreads(state.kinds, totals[c], start, size, sides, spread[1])
            _spread_gains(in_lanes(sides), (3 * share - 1) / 2, in_lanes(spread))
    for kind in range(2 * shifts):
        own_fit, total, paid, odd = fit[kind], gains[kind], volume[kind // 2], float(kind % 2)
        for row in range(size if costs[kind] < np.inf else 0):
            own_fit[row] += odd * spread[0, row]
            total[row] = own_fit[row] - paid[row] - odd * spread[1, row]
    return fit, gains


@bare_helper
def _shift_gains(
    course: Course, state: RunningState, c: int, costs: FloatArray, kept: LaneArray, first: int,
    out: tuple[LaneArray, LaneArray],
) -> None:  # fmt: skip
    """Set ``r' (N + 1/S)^-1 r / 2`` and add ``ln det(1 + S N) / 2``, by elimination."""
    d, (better, volume) = len(course.states), out
    work, moved = on_stack(d + d * d, kept[0, 0]), on_stack(d, d)
    for m in range(len(course.moved)):
        size = 0
        for i in range(d):
            if course.moved[m, i] and (costs[2 * m] < np.inf or costs[2 * m + 1] < np.inf):
                moved[size], size = i, size + 1
        for block in range(min(kept.shape[1], better.shape[1] - first) if size else 0):
            for i in range(size):
                work[i] = kept[moved[i], block]
                for j in range(i, size):
                    work[d + i * d + j] = kept[entry(d, moved[i], moved[j]), block]
            gain = 0.0
            for i in range(size):
                variance = course.change[c, moved[i]] * state.widths[c, moved[i]]
                pivot = 1 + at_least(work[d + i * d + i], 0.0) * variance
                over = variance / pivot
                gain += work[i] * work[i] * over
                volume[m, first + block] += logarithm(pivot) * 0.5
                for j in range(i + 1, size):
                    pull = work[d + i * d + j] * over
                    work[j] -= work[i] * pull
                    for k in range(j, size):
                        work[d + j * d + k] -= work[d + i * d + k] * pull
            better[m, first + block] = gain * 0.5


@bare_helper
def _add_fit(
    better: FloatArray, share: float, own: int, across: tuple[float, float], fit: FloatArray,
    adds: bool,
) -> None:  # fmt: skip
    """Set, or add, one column's part. ``own`` is the row of a cut that changes the spread, or 0."""
    held = better[own]
    for row in range(len(fit)):
        more = better[row] - held
        if own:
            # The factor fades as the moved rows outweigh the segment that they join.
            factor, joined = (across[1], own) if row > own else (across[0], len(fit) - own)
            factor = (abs(row - own) + joined * factor) / (abs(row - own) + joined)
            more *= factor if more < 0 else min(factor, 1.0)
        fit[row] = share * (held + more) + (fit[row] if adds else 0.0)


@bare_helper
def _across(course: Course, state: RunningState, c: int, own: int) -> tuple[float, float]:
    """The factors on what a shift loses by moving earlier, or later, with a change of spread.

    The rows that they pass take the other side's variance. But a memory puts part of the shift
    into the innovation at its own row, and that loses no less.
    """
    rise = state.variance[c, own] / state.variance[c, own - 1]
    rise *= course.loudness[c, own - 1] / course.loudness[c, own]
    power = 1 - persistence(state.memory, state.shape[c]) ** 2
    return max(1 / rise, rise**-power), max(rise, rise**power)


@bare_helper
def _split_spreads(
    kinds: Kinds, totals: FloatArray, start: int, size: int, sides: FloatArray, cost: FloatArray
) -> None:
    """The squares before and after each row, as far as its spread reaches, and their freedom."""
    first, last = start, start
    while first and kinds[first] % 2 == 0:
        first -= 1
    for row in range(len(cost)):
        t = start + min(row, size - 1)
        if t == last:
            first, last = t if kinds[t] % 2 else first, t + 1
            while last < len(kinds) and kinds[last] % 2 == 0:
                last += 1
        left, right = totals[t, 0] - totals[first, 0], totals[last, 0] - totals[t, 0]
        before, after = totals[t, 1] - totals[first, 1], totals[last, 1] - totals[t, 1]
        if not (before >= _FEWEST and after >= _FEWEST and left > 0 and right > 0):
            left = right = before = after = 1.0
            cost[row] += _RULED_OUT
        sides[0, row], sides[1, row], sides[2, row], sides[3, row] = left, right, before, after


@bare_helper
def _spread_gains(sides: LaneArray, share: float, out: LaneArray) -> None:
    """Add each row's gain in fit from a new variance, and then what stating that costs."""
    for block in range(sides.shape[1]):
        left, right = sides[0, block], sides[1, block]
        before, after = sides[2, block], sides[3, block]
        both, earlier = before + after, before / left
        rise = logarithm(right / after * earlier)
        gain = both * logarithm((left + right) / both * earlier) - after * rise
        out[0, block] += gain * (share / 2)
        out[1, block] += ratio_cost(rise) + logarithm(before * after / (both * math.pi)) * 0.5
