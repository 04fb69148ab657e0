"""With the noise held fixed: move and drop each cut given the others, and look for new ones."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.changes.running.kalman import Smoothed, advance, smooth
from mmlfit.changes.running.noise import ratio_cost
from mmlfit.changes.running.records import STUDENT, Course, RunningState, cut_bounds, persistence
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import bare_helper, compiled, helper
from mmlfit.kernels import tails

# A cut is weighed on the rows up to this many cuts past its neighbour, which keeps the time linear.
_REACH = 3
# A spread needs so many degrees of freedom on each side, or it costs so many nats.
_FEWEST, _RULED_OUT = 4.0, 500.0
# A place this many nats below the best adds nothing to a sum.
_NEGLIGIBLE = 16.0
# A cut moves, or changes its kind, only for this many nats, so that the search ends.
_INERTIA = 0.02


class CutSurvey(NamedTuple):
    """For each cut: its place and kind, and ln of the weight of all its places together.

    ``evidence`` is that weight, less its kind's cost, over the weight of no cut. ``looseness`` is
    over that of its own place alone. Row ``j % 2`` of ``profile`` holds, between the neighbours of
    cut j, each place's log weight over its own, and of ``fit`` the part due to a better fit.
    """

    cuts: IntArray
    kinds: IntArray
    evidence: FloatArray
    looseness: FloatArray
    profile: FloatArray
    fit: FloatArray


_NO_ROWS = np.empty(0, np.int64)
NO_CUTS = CutSurvey(
    _NO_ROWS, _NO_ROWS, np.empty(0), np.empty(0), np.empty((2, 0)), np.empty((2, 0))
)


@compiled
def survey_cuts(
    course: Course, state: RunningState, move: bool, price: float
) -> tuple[CutSurvey, int]:
    """With ``move``, each cut takes its best place and kind, or goes if it is not worth ``price``.

    Also return the number of cuts that changed. The survey is of use only if none did.
    """
    n, kinds, costs = len(state.kinds), state.kinds, state.kind_costs
    bounds, d = cut_bounds(kinds), len(course.states)
    k, beliefs, totals = len(bounds) - 2, np.empty((len(course.value), d + d * d)), _totals(state)
    found = CutSurvey(
        bounds[1:-1], np.zeros(k, np.int64), np.zeros(k), np.zeros(k),
        np.empty((2, n)), np.zeros((2, n)),
    )  # fmt: skip
    for t in range(n):
        found.profile[0, t] = found.profile[1, t] = -np.inf
    start, changed, dropped = 0, 0, False
    for j in range(k):
        own, following = bounds[j + 1], bounds[j + 2]
        old, kinds[own] = kinds[own], 0
        end = bounds[min(j + 2 + _REACH, k + 1)]
        fit, gains = _gains(course, state, beliefs, totals, start, following, end, own)
        low, high = course.min_size, following - start - course.min_size + 1
        kind, place, evidence, peak = _best(gains, costs, low, high, old, own - start, move)
        # Dropping a cut changes its neighbour's evidence, so that one waits for a new noise.
        dropped = move and evidence < price and not dropped
        changed += dropped or kind != old or start + place != own
        if dropped:
            continue
        kinds[start + place] = found.kinds[j] = kind
        found.evidence[j] = evidence
        # A cut is credited with the width of its best place, and not with what moving would gain.
        found.looseness[j] = evidence + costs[kind] - max(gains[kind, place], peak - _INERTIA)
        for row in range(low, high):
            found.profile[j % 2, start + row] = gains[kind, row] - gains[kind, place]
            found.fit[j % 2, start + row] = fit[kind, row] - fit[kind, place]
        trail = np.empty((place, d + 2))
        for c in range(len(beliefs) if j < k - 1 else 0):
            advance(course, state, c, 1.0, start, beliefs[c], trail)
        start += place
    return found, changed


@compiled
def add_cuts(
    course: Course, state: RunningState, price: float, room: int
) -> tuple[int, int, float]:
    """Add each segment's best cut if it pays, unless a better one lies in the next segment.

    Return the best one's place and kind, and what it saves. At a price of -inf it alone is added.
    """
    bounds, n, d = cut_bounds(state.kinds), len(state.kinds), len(course.states)
    beliefs, costs, size = np.empty((len(course.value), d + d * d)), state.kind_costs, len(bounds)
    gains = _gains(course, state, beliefs, _totals(state), 0, n, n, 0)[1]
    places, kinds, evidence = np.zeros(size, np.int64), np.zeros(size, np.int64), np.empty(size)
    best, evidence[size - 1] = size - 1, -np.inf
    for m in range(size - 1):
        low, high = bounds[m] + course.min_size, bounds[m + 1] - course.min_size + 1
        kinds[m], places[m], evidence[m], _ = _best(gains, costs, low, high, 0, low, True)
        best = m if evidence[m] > evidence[best] else best
    for m in range(size - 1):
        peak = evidence[m] > max(evidence[m - 1], price) and evidence[m] >= evidence[m + 1]
        if room > 0 and (m == best if price == -np.inf else peak):
            state.kinds[places[m]], room = kinds[m], room - 1
    return places[best], kinds[best], evidence[best] - price if kinds[best] else -np.inf


@helper
def _totals(state: RunningState) -> FloatArray:
    """Running sums of the squares and their freedom, if the spread may change."""
    columns, n = state.squares.shape
    totals = np.zeros((columns if state.kind_costs[1] < np.inf else 0, n + 1, 2))
    for c in range(len(totals)):
        for t in range(n):
            totals[c, t + 1, 0] = totals[c, t, 0] + state.squares[c, t]
            totals[c, t + 1, 1] = totals[c, t, 1] + state.freedom[c, t]
    return totals


@helper
def _gains(
    course: Course, state: RunningState, beliefs: FloatArray, totals: FloatArray, start: int,
    stop: int, end: int, own: int,
) -> tuple[FloatArray, FloatArray]:  # fmt: skip
    """What a cut of each kind gains from ``start`` to ``stop``: in fit, and in all.

    The noise may have been fitted to that cut at its ``own`` row, or else that is 0. Student's
    weights then overstate what the rows say of it.
    """
    shifts, size, costs = len(course.moved), stop - start, state.kind_costs
    parts = np.zeros((shifts, len(course.states) + 1), np.int64)
    for m in range(shifts):
        for i in range(len(course.states)):
            if course.moved[m, i] and min(costs[2 * m], costs[2 * m + 1]) < np.inf:
                parts[m, 0] += 1
                parts[m, parts[m, 0]] = i
    terms = np.zeros((shifts, size)), np.zeros((shifts, size))
    out = Smoothed(np.empty((0, 0)), parts, terms[0], terms[1], np.empty((0, 0, 0)))
    trail, information = np.empty((end - start, len(course.states) + 2)), 0.0
    fit, gains = np.zeros((2 * shifts, size)), np.empty((2 * shifts, size))
    for c in range(len(beliefs)):
        advance(course, state, c, 1.0, start, beliefs[c].copy(), trail)
        smooth(course, state, c, start, trail, out)
        information += tails.INFORMATION[state.tail[c]] if own and state.tails == STUDENT else 1.0
        earlier, later = _across(course, state, c, own) if own else (1.0, 1.0)
        for kind in range(2 * shifts):
            held = out.fit[kind // 2, max(own - start, 0)]
            for row in range(size if costs[kind] < np.inf else 0):
                more, moved = out.fit[kind // 2, row] - held, abs(start + row - own)
                if own and kind % 2:
                    # The factor fades as the moved rows outweigh the segment that they join.
                    factor, joined = (
                        (later, own - start) if start + row > own else (earlier, stop - own)
                    )
                    factor = (moved + joined * factor) / (moved + joined)
                    more *= factor if more < 0 else min(factor, 1.0)
                fit[kind, row] += held + more
    share, spread = information / len(beliefs), np.zeros((2, size))
    if len(totals):
        _spread_gains(state.kinds, totals, start, (3 * share - 1) / 2, spread)
    for kind in range(2 * shifts):
        for row in range(size if costs[kind] < np.inf else 0):
            fit[kind, row] = share * fit[kind, row] + (spread[0, row] if kind % 2 else 0.0)
            gains[kind, row] = fit[kind, row] - out.volume[kind // 2, row]
            gains[kind, row] -= spread[1, row] if kind % 2 else 0.0
    return fit, gains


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
def _spread_gains(
    kinds: IntArray, totals: FloatArray, start: int, share: float, out: FloatArray
) -> None:
    """Add each row's gain in fit from a new variance, and then what stating that costs."""
    first, last = start, start
    while first and kinds[first] % 2 == 0:
        first -= 1
    for row in range(out.shape[1]):
        t = start + row
        if t == last:
            first, last = t if kinds[t] % 2 else first, t + 1
            while last < len(kinds) and kinds[last] % 2 == 0:
                last += 1
        for c in range(len(totals)):
            whole, left = (
                totals[c, last, 0] - totals[c, first, 0],
                totals[c, t, 0] - totals[c, first, 0],
            )
            before, after = (
                totals[c, t, 1] - totals[c, first, 1],
                totals[c, last, 1] - totals[c, t, 1],
            )
            if min(before, after) < _FEWEST or not 0 < left < whole:
                out[1, row] = _RULED_OUT
                break
            ratio, both = (whole - left) / after / (left / before), before + after
            gain = both * math.log((before + after * ratio) / both) - after * math.log(ratio)
            out[0, row] += share * gain / 2
            out[1, row] += ratio_cost(ratio) + math.log(before * after / both / math.pi) / 2


@bare_helper
def _best(
    gains: FloatArray, costs: FloatArray, low: int, high: int, old: int, own: int, move: bool
) -> tuple[int, int, float, float]:
    """The kind with most evidence between these rows, its place, that evidence, and its peak."""
    chosen, place, most, peak = old, own, -np.inf, 0.0
    for kind in range(len(costs)):
        if costs[kind] == np.inf or low >= high or not (move or kind == old):
            continue
        best, total = own, 0.0
        for row in range(low, high):
            best = row if gains[kind, row] > gains[kind, best] else best
        for row in range(low, high):
            if gains[kind, row] > gains[kind, best] - _NEGLIGIBLE:
                total += math.exp(gains[kind, row] - gains[kind, best])
        evidence = gains[kind, best] + math.log(total) - costs[kind]
        if evidence + _INERTIA * (kind == old) > most + _INERTIA * (chosen == old):
            moves = move and gains[kind, best] > gains[kind, own] + _INERTIA
            chosen, place, most, peak = kind, best if moves else own, evidence, gains[kind, best]
    return chosen, place, most, peak
