"""What one cut gains at each place between its neighbours, found from coarse to fine."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import inner
from mmlfit.kernels.cutpoints.moments import NOTHING, load, merge, summarise
from mmlfit.kernels.cutpoints.paths import sweep
from mmlfit.kernels.cutpoints.segments import log_weight, prior_row
from mmlfit.kernels.cutpoints.track import Track

# A window holds the places within this many nats of the best.
_DEPTH = 10.0
# Up to this many places are all tried. A window wider than the second figure is strided.
_NEAR, _WIDEST = 96, 2048
# The ladder is centred anew, so many times at most, until its peak is this part of a window away.
_LOOKS, _CENTRED = 8, 4
# The nats by which the peak may stand above the ladder's best rung.
_SLACK = 4
# Rungs close in on the centre and on the ends by these factors, down to these steps, since the
# profile is sharpest there. They cross the whole in no fewer than this many.
_CENTRE_FACTOR, _END_FACTOR, _CENTRE_STEP, _END_STEP = 3, 6, 8, 24
_FEWEST_RUNGS, _MOST_RUNGS = 6, 128


@inner
def find_profile(
    track: Track, start: int, cut: int, end: int, enough: float
) -> tuple[IntArray, FloatArray, int]:
    """Evenly spaced places that hold ``cut`` and nearly all the weight, their profile and step.

    The step is 0 if a first look shows that the evidence cannot be ``enough``.
    """
    low, high = start + track.min_size, end - track.min_size
    first, last, centre = low, high, cut
    for _ in range(_LOOKS):
        if last - first <= _NEAR:
            break
        places = _ladder(start, low, centre, high, end)
        profile = _profile(track, places)
        best = highest(profile)
        if profile[best] + math.log(high - low) / 2 < enough - _SLACK:
            return places, profile, 0
        first, last = _span(places, profile, profile[best] - _DEPTH)
        if abs(places[1 + best] - centre) <= (last - first) // _CENTRED:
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


@inner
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


@inner
def _ladder(start: int, low: int, centre: int, high: int, end: int) -> IntArray:
    """The ends, and places from low to high: closer together near the centre and the limits."""
    places, size, place = np.empty(_MOST_RUNGS, np.int64), 1, low
    places[0] = start
    while place < high:
        places[size], size = place, size + 1
        near = (_CENTRE_FACTOR - 1) * abs(place - centre)
        near //= _CENTRE_FACTOR if place < centre else 1
        ends = (_END_FACTOR - 1) * min(_END_FACTOR * (place - low), high - place) // _END_FACTOR
        step = min(max(near, _CENTRE_STEP), (high - low) // _FEWEST_RUNGS, ends + _END_STEP)
        place = min(place + step, centre) if place < centre else place + step
    places[size], places[size + 1] = high, end
    return places[: size + 2]


@inner
def _profile(track: Track, places: IntArray) -> FloatArray:
    """What a cut at each inner place gains over no cut between the two outer ones."""
    kind, priors, table = track.kind, track.prior, summarise(track, places)
    gains, order = np.zeros(len(places)), table.shape[1] - 1
    sweep(kind, priors, table, 0, gains)
    for c in range(len(priors)):
        # The rest of the stretch, for a segment that began 0, 1 or 2 rows before it.
        prior, fresh, second, later = prior_row(priors, c), NOTHING, NOTHING, NOTHING
        for i in range(len(table) - 1, 0, -1):
            count = load(table, i, 0, c).rows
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


@inner
def highest(values: FloatArray) -> int:
    best = 0
    for i in range(len(values)):
        if values[i] > values[best]:
            best = i
    return best
