"""Where each cut could lie, given its neighbours."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.models.cutpoints.moments import COUNT, NOTHING, load, merge, summarise
from mmlfit.models.cutpoints.paths import sweep
from mmlfit.models.cutpoints.segments import log_weight, prior_of
from mmlfit.models.cutpoints.track import Track

# A window holds the places within this many nats of the best.
_DEPTH = 10.0
# Up to this many places are all tried. A window wider than the second figure is strided.
_NEAR, _WIDEST = 96, 2048
_TAIL = 0.025


class Windows(NamedTuple):
    """For each cut: its place, and the log weight of all its places together.

    ``evidence`` is that weight over the weight of no cut, and ``looseness`` over that of its own
    place alone. ``low`` and ``high`` bound the central 95% of it. Rows of ``places`` and
    ``log_mass`` are a weighted sample for sums over the window, padded with -1.
    """

    cuts: IntArray
    evidence: FloatArray
    looseness: FloatArray
    low: IntArray
    high: IntArray
    places: IntArray
    log_mass: FloatArray

    def credit(self, pin: float) -> FloatArray:
        """The looseness that a message can claim, if moving a cut at all costs ``pin`` nats."""
        if not pin:
            return self.looseness
        return np.logaddexp(self.looseness - pin, math.log(-math.expm1(-pin)))


def find_windows(
    track: Track, cuts: IntArray, *, move: bool, sample: int = 8, known: Windows | None = None
) -> Windows:
    """Survey each cut between its neighbours. With ``move``, each goes to its best place.

    A cut that is ``known`` with the same neighbours is not surveyed again.
    """
    k = len(cuts)
    bounds, due = bounds_of(track, cuts), np.ones(k, dtype=bool)
    windows = Windows(
        bounds[1:-1], np.empty(k), np.empty(k), np.empty(k, np.int64), np.empty(k, np.int64),
        np.empty((k, sample), np.int64), np.empty((k, sample)),
    )  # fmt: skip
    if known is not None:
        before = bounds_of(track, known.cuts)
        fresh = new_segments(bounds, before)
        due = fresh[:-1] | fresh[1:]
        rows = known.cuts.searchsorted(cuts[~due])
        for field, old in zip(windows, known, strict=True):
            field[~due] = old[rows]
    _survey(track, bounds, due, move, windows)
    return windows


def new_segments(bounds: IntArray, before: IntArray) -> BoolArray:
    """Which segments are not among those of the earlier bounds."""
    index = before.searchsorted(bounds)
    same = before[index] == bounds
    return ~(same[:-1] & same[1:] & (index[1:] == index[:-1] + 1))


def bounds_of(track: Track, cuts: IntArray) -> IntArray:
    return np.concatenate(((0,), cuts, (track.value.shape[1],))).astype(np.int64)


@compiled
def best_splits(
    track: Track, bounds: IntArray, due: BoolArray, enough: float
) -> tuple[IntArray, FloatArray]:
    """Each due segment's best further cut and its evidence, or -inf if far short of enough."""
    cuts, evidence = np.zeros(len(bounds) - 1, np.int64), np.full(len(bounds) - 1, -np.inf)
    for m in range(len(cuts)):
        start, end = bounds[m], bounds[m + 1]
        if due[m] and end - start >= 2 * track.min_size:
            places, profile, stride = _window(track, start, (start + end) // 2, end, enough)
            if stride:
                cuts[m] = places[1 + _best(profile)]
                evidence[m] = log_sum(profile) + math.log(stride)
    return cuts, evidence


@compiled
def log_sum(values: FloatArray) -> float:
    top, total = values[_best(values)], 0.0
    for value in values:
        total += math.exp(value - top)
    return top + math.log(total)


@compiled
def _survey(track: Track, bounds: IntArray, due: BoolArray, move: bool, out: Windows) -> None:
    for m in range(len(due)):
        if not due[m]:
            continue
        places, profile, stride = _window(track, bounds[m], bounds[m + 1], bounds[m + 2], -np.inf)
        best = own = _best(profile)
        if not move:
            own = (bounds[m + 1] - places[1]) // stride
        bounds[m + 1] = out.low[m] = out.high[m] = places[1 + own]
        roots, total = np.empty(len(profile)), 0.0
        for i in range(len(profile)):
            roots[i] = math.exp((profile[i] - profile[best]) / 2)
            total += roots[i] ** 2
        out.evidence[m] = profile[best] + math.log(total * stride)
        out.looseness[m] = out.evidence[m] - profile[own]
        below = 0.0
        for i in range(len(profile)):
            above = below + roots[i] ** 2 / total
            if above > _TAIL and below < 1 - _TAIL:
                out.low[m] = min(out.low[m], places[1 + i])
                out.high[m] = max(out.high[m], places[1 + i])
            below = above
        _sample(places[1:-1], roots, own, stride, out.places[m], out.log_mass[m])


@compiled
def _window(
    track: Track, start: int, cut: int, end: int, enough: float
) -> tuple[IntArray, FloatArray, int]:
    """Evenly spaced places that hold ``cut`` and nearly all the weight, their profile and step.

    The step is 0 if a first look shows that the evidence cannot be ``enough``.
    """
    low, high = start + track.min_size, end - track.min_size
    first, last, centre = low, high, cut
    for _ in range(8):
        if last - first <= _NEAR:
            break
        places = _ladder(start, low, centre, high, end)
        profile = _profile(track, places)
        best = _best(profile)
        if profile[best] + math.log(high - low) / 2 < enough - 4:
            return places, profile, 0
        first, last = _span(places, profile, profile[best] - _DEPTH)
        if abs(places[1 + best] - centre) <= (last - first) // 4:
            break
        centre = places[1 + best]
    first, last = min(first, cut), max(last, cut)
    stride = 1 + (last - first) // _WIDEST
    first += (cut - first) % stride
    places = np.empty((last - first) // stride + 3, np.int64)
    for i in range(len(places)):
        places[i] = first + (i - 1) * stride
    places[0], places[-1] = start, end
    return places, _profile(track, places), stride


@compiled
def _span(places: IntArray, profile: FloatArray, floor: float) -> tuple[int, int]:
    """Where the profile, joined by straight lines, first and last reaches the floor."""
    low, high = 0, len(profile) - 1
    while profile[low] < floor:
        low += 1
    while profile[high] < floor:
        high -= 1
    first, last = places[low + 1], places[high + 1]
    if low > 0:
        share = (profile[low] - floor) / (profile[low] - profile[low - 1])
        first -= int(share * (first - places[low])) + 1
    if high < len(profile) - 1:
        share = (profile[high] - floor) / (profile[high] - profile[high + 1])
        last += int(share * (places[high + 2] - last)) + 1
    return max(first, places[1]), min(last, places[-2])


@compiled
def _ladder(start: int, low: int, centre: int, high: int, end: int) -> IntArray:
    """The ends, and places from low to high: closer together near the centre and the limits."""
    places, size, place = np.empty(128, np.int64), 1, low
    places[0] = start
    while place < high:
        places[size], size = place, size + 1
        near = (centre - place) * 2 // 3 if place < centre else 2 * (place - centre)
        ends = min(5 * (place - low), (high - place) * 5 // 6) + 24
        step = min(max(near, 8), (high - low) // 6, ends)
        place = min(place + step, centre) if place < centre else place + step
    places[size], places[size + 1] = high, end
    return places[: size + 2]


@compiled
def _profile(track: Track, places: IntArray) -> FloatArray:
    """What a cut at each inner place gains over no cut between the two outer ones."""
    kind, priors, table = track.kind, track.prior, summarise(track, places)
    gains, order = np.zeros(len(places)), table.shape[1] - 1
    sweep(kind, priors, table, 0, gains)
    for c in range(len(priors)):
        # The rest of the stretch, for a segment that began 0, 1 or 2 rows before it.
        prior, fresh, second, later = prior_of(priors, c), NOTHING, NOTHING, NOTHING
        for i in range(len(table) - 1, 0, -1):
            count = table[i, 0, c, COUNT]
            if order == 0:
                fresh = merge(load(table, i, 0, c), fresh)
            elif count > 0:
                fresh = merge(load(table, i, 0, c), second if count == 1 else later)
                second = merge(load(table, i, 1, c), later)
                later = merge(load(table, i, 2, c), later) if order == 2 else second
            gains[i] += log_weight(kind, prior, fresh, 1.0)
    log_mass = track.log_mass
    for i in range(1, len(table)):
        gains[i] += (log_mass[places[i]] if log_mass.size else 0.0) - gains[-1]
    return gains[1:-1]


@compiled
def _sample(
    places: IntArray, roots: FloatArray, own: int, stride: int, kept: IntArray, log_mass: FloatArray
) -> None:
    """Keep the cut's own place, and a systematic sample of others by the roots of their weights.

    Their masses make the sample's total weight exact.
    """
    total = whole = sampled = 0.0
    for i in range(len(places)):
        total += roots[i] if i != own else 0.0
    rate = np.inf if len(places) <= len(kept) else (len(kept) - 1) / max(total, 1e-300)
    size, due = 0, 0.5
    for i in range(len(places)):
        chance = min(rate * roots[i], 1.0) if roots[i] > 0 else 0.0
        whole += roots[i] ** 2
        due += chance if i != own else 0.0
        if i == own or due >= 1:
            due -= i != own
            mass = 1.0 if i == own else 1 / chance
            kept[size], log_mass[size] = places[i], mass
            sampled += mass * roots[i] ** 2
            size += 1
    for j in range(len(kept)):
        if j < size:
            log_mass[j] = math.log(log_mass[j] * stride * whole / max(sampled, 1e-300))
        else:
            kept[j] = -1


@compiled
def _best(values: FloatArray) -> int:
    best = 0
    for i in range(len(values)):
        if values[i] > values[best]:
            best = i
    return best
