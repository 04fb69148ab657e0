"""The sum over all placings of the cuts, ``ln E_prior exp(-b L)``, by a forward recursion."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.ball import Ball, gamma_ball, transform_ball
from mmlfit.core.compiled import compiled
from mmlfit.models.cutpoints.moments import NOTHING, extend, load, store, summarise
from mmlfit.models.cutpoints.segments import log_weight, prior_of
from mmlfit.models.cutpoints.track import Track
from mmlfit.models.cutpoints.windows import Windows, bounds_of, find_windows

# Neighbours count as independent where the gap between their windows is this many widths.
_APART = 2
# Errors for each cut, in nats, that bound those seen against the sum over every place.
_SAMPLING_ERROR, _INDEPENDENCE_ERROR = 0.03, 0.003


@dataclass(frozen=True)
class Chain:
    """The places that each cut may take, as stages between the track's two ends.

    Stage m is ``members[offsets[m]:offsets[m + 1]]``: indices of ``places``, each with a
    ``log_mass``. ``anchors[m]`` is the index of its stated place. ``linked[m]`` says whether it
    is summed jointly with the next stage, and ``error`` what these shortcuts may cost.
    """

    track: Track
    places: IntArray
    table: FloatArray
    members: IntArray
    offsets: IntArray
    log_mass: FloatArray
    anchors: IntArray
    linked: BoolArray
    error: float = 0.0

    @property
    def links(self) -> int:
        """The number of segments that one sum weighs."""
        sizes = np.diff(self.offsets)
        pairs = np.where(self.linked, sizes[:-1] * sizes[1:], sizes[:-1] + sizes[1:])
        return int(pairs.sum()) * len(self.track.prior)

    def log_sum(self, b: Any, pin: float = 0.0) -> Any:
        """The sum at each real or complex b. A cut off its stated place adds ``pin`` to L."""
        stages = self.members, self.offsets, self.log_mass, self.anchors, self.linked
        return _forward(self.track, self.places, self.table, *stages, float(pin), b)


def full_chain(track: Track, cuts: IntArray) -> Chain:
    """Let every cut take every place: the exact sum, at a cost of order k n^2."""
    k, n = len(cuts), track.value.shape[1]
    places = np.tile(np.arange(1, n), (k, 1))
    return _chain(track, cuts, places, np.zeros(places.shape), np.ones(k + 1, dtype=bool), 0.0)


def window_chain(track: Track, windows: Windows) -> Chain:
    """Let each cut take a sample of the places in its window."""
    n, k = track.value.shape[1], len(windows.cuts)
    first = np.append(windows.places[:, 0], n)
    last = np.append(0, windows.places.max(axis=1, initial=0))
    widths = np.append(0, last[1:] - first[:-1])
    linked = first - last < _APART * (widths + np.append(widths[1:], 0)) + track.min_size
    # A cut that gains little could also lie beyond its neighbours.
    strays = np.log1p((k - 1) * np.exp(-np.maximum(windows.evidence, 0))).sum() if k else 0.0
    joint = np.count_nonzero(linked[1:-1])
    error = strays + _SAMPLING_ERROR * (joint + k**0.5) + _INDEPENDENCE_ERROR * k
    return _chain(track, windows.cuts, windows.places, windows.log_mass, linked, float(error))


def chain_around(track: Track, cuts: IntArray, budget: int) -> Chain:
    """The exact chain if it has no more links than the budget, or else windows that about fit."""
    k, n = len(cuts), track.value.shape[1]
    if k == 0 or 2 * n + (k - 1) * n * n // 2 <= budget:
        return full_chain(track, cuts)
    return window_chain(track, find_windows(track, cuts, move=False, sample=sample_size(k, budget)))


def sample_size(cuts: int, budget: int) -> int:
    return int(np.clip((budget / max(cuts, 1)) ** 0.5, 12, 96))


def transform_or_gamma(log_z: Any, links: int, budget: int, tolerance: float) -> Ball:
    """Invert the transform; past the budget, where there are many cuts, use the gamma form."""
    if links <= budget:
        return transform_ball(log_z, tolerance, most_terms=256)
    return gamma_ball(*real_moments(log_z))


def real_moments(log_z: Any) -> tuple[float, float, float]:
    """As `transform_moments`, but from real b, which is several times faster here."""
    step = 1 / 32
    below, centre, above = log_z(np.array([1 - step, 1, 1 + step])).real
    return centre, (below - above) / (2 * step), max((below - 2 * centre + above) / step**2, 0.0)


def _chain(
    track: Track,
    cuts: IntArray,
    stages: IntArray,
    log_mass: FloatArray,
    linked: BoolArray,
    error: float,
) -> Chain:
    used = stages >= 0
    members, masses = bounds_of(track, stages[used]), np.concatenate(((0,), log_mass[used], (0,)))
    if track.log_mass.size:
        masses[1:-1] += track.log_mass[members[1:-1]]
    offsets = np.concatenate(((0, 1), used.sum(axis=1), (1,))).cumsum()
    places = np.sort(members, kind="stable")
    places = places[np.diff(places, prepend=-1) > 0]
    members, anchors = places.searchsorted(members), places.searchsorted(bounds_of(track, cuts))
    table = summarise(track, places)
    return Chain(track, places, table, members, offsets, masses, anchors, linked, error)


@compiled
def _forward(
    track: Track,
    places: IntArray,
    table: FloatArray,
    members: IntArray,
    offsets: IntArray,
    log_mass: FloatArray,
    anchors: IntArray,
    linked: BoolArray,
    pin: float,
    b: Any,
) -> Any:
    sums = np.zeros((len(members), len(b)), b.dtype)
    through, stated = np.zeros((1, len(b)), b.dtype), np.zeros((1, len(b)), b.dtype)
    for m in range(len(anchors) - 1):
        here, there = members[offsets[m] : offsets[m + 1]], members[offsets[m + 1] : offsets[m + 2]]
        before, after = sums[offsets[m] : offsets[m + 1]], sums[offsets[m + 1] : offsets[m + 2]]
        if linked[m]:
            _step(track, places, table, here, before, there, after, b)
        else:
            # Far apart, w(s, t) = w(s, next anchor) w(anchor, t) / w(anchor, next anchor).
            anchor, following = anchors[m : m + 1], anchors[m + 1 : m + 2]
            _step(track, places, table, here, before, following, through, b)
            _step(track, places, table, anchor, sums[:1], following, stated, b)
            for j in range(len(b)):
                through[0, j] -= stated[0, j]
            _step(track, places, table, anchor, through, there, after, b)
        for i in range(len(there)):
            moved = pin if there[i] != anchors[m + 1] else 0.0
            for j in range(len(b)):
                after[i, j] += log_mass[offsets[m + 1] + i] - b[j] * moved
    return sums[-1]


@compiled
def _step(
    track: Track,
    places: IntArray,
    table: FloatArray,
    starts: IntArray,
    before: Any,
    ends: IntArray,
    after: Any,
    b: Any,
) -> None:
    """``after[t] = ln sum over s of exp(before[s] + weight of the segment from s to t)``."""
    kind, priors, columns = track.kind, track.prior, len(track.prior)
    running, terms = np.empty((len(starts), 1, columns, 7)), np.empty(len(starts), b.dtype)
    live, piece = 0, starts[0]
    for e in range(len(ends)):
        while piece < ends[e]:
            if live < len(starts) and starts[live] == piece:
                for c in range(columns):
                    store(running, live, 0, c, NOTHING)
                live += 1
            for s in range(live):
                for c in range(columns):
                    store(running, s, 0, c, extend(load(running, s, 0, c), table, piece, 0, c))
            piece += 1
        usable = live
        while usable and places[ends[e]] - places[starts[usable - 1]] < track.min_size:
            usable -= 1
        for j in range(len(b)):
            top = b[j] * 0 - 1e300
            for s in range(usable):
                terms[s] = before[s, j]
                for c in range(columns):
                    terms[s] += log_weight(kind, prior_of(priors, c), load(running, s, 0, c), b[j])
                if terms[s].real > top.real:
                    top = terms[s]
            if usable > 1:
                total = b[j] * 0
                for s in range(usable):
                    if terms[s].real > top.real - 30:
                        total += np.exp(terms[s] - top)
                top += np.log(total) if top.real > -1e299 else 0.0
            after[e, j] = top
