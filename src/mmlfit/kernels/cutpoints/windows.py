"""Where each cut could lie, given its neighbours."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.compiled import compiled, inner
from mmlfit.core.extremes import TINY
from mmlfit.kernels.cutpoints.profiles import find_profile, highest
from mmlfit.kernels.cutpoints.track import Track

SAMPLE = 8
"""The fewest places that stand for a window in a sum."""

TAIL = 0.025
"""The weight beyond each end of a 95% interval."""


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

    def credit(self, move_cost: float) -> FloatArray:
        """The looseness that a message can claim, if moving a cut at all has this divergence."""
        if not move_cost:
            return self.looseness
        return np.logaddexp(self.looseness - move_cost, math.log(-math.expm1(-move_cost)))


def find_windows(
    track: Track, cuts: IntArray, *, move: bool, sample: int = SAMPLE, known: Windows | None = None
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
            places, profile, stride = find_profile(track, start, (start + end) // 2, end, enough)
            if stride:
                best, total = highest(profile), 0.0
                for gain in profile:
                    total += math.exp(gain - profile[best])
                cuts[m], evidence[m] = places[1 + best], profile[best] + math.log(total * stride)
    return cuts, evidence


@compiled
def _survey(track: Track, bounds: IntArray, due: BoolArray, move: bool, out: Windows) -> None:
    for m in range(len(due)):
        if not due[m]:
            continue
        places, profile, stride = find_profile(
            track, bounds[m], bounds[m + 1], bounds[m + 2], -np.inf
        )
        best = own = highest(profile)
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
            if above > TAIL and below < 1 - TAIL:
                out.low[m] = min(out.low[m], places[1 + i])
                out.high[m] = max(out.high[m], places[1 + i])
            below = above
        _sample(places[1:-1], roots, own, stride, out.places[m], out.log_mass[m])


@inner
def _sample(
    places: IntArray, roots: FloatArray, own: int, stride: int, kept: IntArray, log_mass: FloatArray
) -> None:
    """Keep the cut's own place, and a systematic sample of others by the roots of their weights.

    Their masses make the sample's total weight exact.
    """
    total = whole = sampled = 0.0
    for i in range(len(places)):
        total += roots[i] if i != own else 0.0
    rate = np.inf if len(places) <= len(kept) else (len(kept) - 1) / max(total, TINY)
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
            log_mass[j] = math.log(log_mass[j] * stride * whole / max(sampled, TINY))
        else:
            kept[j] = -1
