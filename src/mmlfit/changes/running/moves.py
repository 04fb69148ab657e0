"""With the noise held fixed: move and drop each cut given the others, and look for new ones."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.changes.running.gains import cut_gains
from mmlfit.changes.running.kalman import advance
from mmlfit.changes.running.records import Course, RunningState, cut_bounds
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import bare_helper, helper

# A cut is weighed on the rows up to this many cuts past its neighbour, which keeps the time linear.
_REACH = 3
# A place this many nats below the best adds nothing to a sum.
_NEGLIGIBLE = 16.0
# A cut moves, or changes its kind, only for this many nats, so that the search ends.
_INERTIA = 0.02


HOLD, POOL, MOVE = range(3)
"""A survey's tasks. To pool is to hold the cuts, but profile each place by all kinds together."""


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


@helper
def survey_cuts(
    course: Course, state: RunningState, totals: FloatArray, task: int, price: float
) -> tuple[CutSurvey, int]:
    """To `MOVE`, each cut takes its best place and kind, or goes if it is not worth ``price``.

    Also return the number of cuts that changed. The survey is of use only if none did.
    """
    kinds, costs, move = state.kinds, np.empty(len(state.kind_costs)), task == MOVE
    bounds, d = cut_bounds(kinds), len(course.states)
    k, beliefs = len(bounds) - 2, np.empty((len(course.value), d + d * d))
    n = len(kinds) if k else 0
    found = CutSurvey(
        bounds[1:-1], np.zeros(k, np.int64), np.zeros(k), np.zeros(k),
        np.empty((2, n)), np.zeros((2, n)),
    )  # fmt: skip
    for t in range(n):
        found.profile[0, t] = found.profile[1, t] = -np.inf
    start, changed, dropped = 0, 0, False
    for j in range(k):
        own, following = bounds[j + 1], bounds[j + 2]
        old, kinds[own] = np.int64(kinds[own]).item(), 0
        end = bounds[min(j + 2 + _REACH, k + 1)]
        for kind in range(len(costs)):
            costs[kind] = state.kind_costs[kind] if task != HOLD or kind == old else np.inf
        fit, gains = cut_gains(course, state, costs, beliefs, totals, start, following, end, own)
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
        if task == POOL:
            for row in range(low, high):
                found.profile[j % 2, start + row] = _pooled(gains, costs, row)
        trail = np.empty((place, d + 2))
        for c in range(len(beliefs) if j < k - 1 else 0):
            advance(course, state, c, 1.0, start, beliefs[c], trail)
        start += place
    return found, changed


@helper
def add_cuts(
    course: Course, state: RunningState, totals: FloatArray, price: float, room: int
) -> tuple[int, int, float]:
    """Add each segment's best cut if it pays, unless a better one lies in the next segment.

    Return the best one's place and kind, and what it saves. At a price of -inf it alone is added.
    """
    bounds, n, d = cut_bounds(state.kinds), len(state.kinds), len(course.states)
    beliefs, costs, size = np.empty((len(course.value), d + d * d)), state.kind_costs, len(bounds)
    gains = cut_gains(course, state, costs, beliefs, totals, 0, n, n, 0)[1]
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


@bare_helper
def _pooled(gains: FloatArray, costs: FloatArray, row: int) -> float:
    total = -np.inf
    for kind in range(len(costs)):
        if costs[kind] < np.inf:
            own = gains[kind, row] - costs[kind]
            total = max(total, own) + math.log(1 + math.exp(-abs(total - own)))
    return total


@bare_helper
def _best(
    gains: FloatArray, costs: FloatArray, low: int, high: int, old: int, own: int, move: bool
) -> tuple[int, int, float, float]:
    """The kind with most evidence between these rows, its place, that evidence, and its peak."""
    chosen, place, most, peak = old, own, -np.inf, 0.0
    for kind in range(len(costs)):
        if costs[kind] == np.inf or low >= high or not (move or kind == old):
            continue
        best, top, between = own, gains[kind, own], gains[kind, low:high]
        for row in range(len(between)):
            if between[row] > top:
                best, top = low + row, between[row]
        evidence = top + math.log(_weight(between, top)) - costs[kind]
        if evidence + _INERTIA * (kind == old) > most + _INERTIA * (chosen == old):
            moves = move and gains[kind, best] > gains[kind, own] + _INERTIA
            chosen, place, most, peak = kind, best if moves else own, evidence, gains[kind, best]
    return chosen, place, most, peak


@bare_helper
def _weight(logs: FloatArray, top: float) -> float:
    """The sum of ``exp(logs - top)`` to six digits, by a series that needs no call at each row."""
    total = 0.0
    for i in range(len(logs)):
        if logs[i] > top - _NEGLIGIBLE:
            x = (logs[i] - top) / 64
            term = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
            for _ in range(6):
                term *= term
            total += term
    return total
