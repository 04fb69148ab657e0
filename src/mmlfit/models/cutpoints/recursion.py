"""The sum over all placings of the cuts, ``ln E_prior exp(-b L)``, by a forward recursion."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.models.cutpoints.moments import NOTHING, extend, load, store, summarise
from mmlfit.models.cutpoints.segments import log_weight, prior_of, table_weights
from mmlfit.models.cutpoints.track import Track
from mmlfit.models.cutpoints.windows import Windows, best_splits, bounds_of, find_windows

# Neighbours count as independent where the gap between their windows is this many widths.
_APART = 2
# Errors for each cut, in nats, that bound those seen against the sum over every place.
_SAMPLING_ERROR, _INDEPENDENCE_ERROR = 0.03, 0.003
_LADDER_ERROR = 0.2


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

    def stage(self, m: int) -> tuple[IntArray, FloatArray]:
        """The places of a stage, and their masses."""
        rows = slice(self.offsets[m], self.offsets[m + 1])
        return self.places[self.members[rows]], self.log_mass[rows]

    def on(self, track: Track) -> "Chain":
        """The same places, on a track with other values."""
        return replace(self, track=track, table=summarise(track, self.places))

    def log_sum(self, b: Any, pin: float = 0.0) -> Any:
        """The sum at each real or complex b. A cut off its stated place adds ``pin`` to L."""
        stages = self.members, self.offsets, self.log_mass, self.anchors, self.linked
        return _forward(self.track, self.places, self.table, *stages, float(pin), b)


def fixed_chain(track: Track, cuts: IntArray) -> Chain:
    """Hold every cut at its place."""
    linked = np.ones(len(cuts) + 1, dtype=bool)
    return _chain(track, cuts, cuts[:, None], np.zeros((len(cuts), 1)), linked, 0.0)


def full_chain(track: Track, cuts: IntArray) -> Chain:
    """Let every cut take every place: the exact sum, at a cost of order k n^2."""
    return _shared_chain(track, cuts, np.arange(1, track.value.shape[1]))


def window_chain(track: Track, windows: Windows) -> Chain:
    """Let each cut take a sample of the places in its window."""
    n, k = track.value.shape[1], len(windows.cuts)
    first = np.append(windows.places[:, 0], n)
    last = np.append(0, windows.places.max(axis=1, initial=0))
    widths = np.append(0, last[1:] - first[:-1])
    linked = first - last < _APART * (widths + np.append(widths[1:], 0)) + track.min_size
    joint = np.count_nonzero(linked[1:-1])
    error = _strays(track, windows) + _SAMPLING_ERROR * (joint + k**0.5) + _INDEPENDENCE_ERROR * k
    return _chain(track, windows.cuts, windows.places, windows.log_mass, linked, float(error))


def chain_around(track: Track, cuts: IntArray, budget: int, reserve: int = 0) -> Chain:
    """The most exact chain of about ``budget`` links, or up to ``reserve`` if that is too rough."""
    k, n = len(cuts), track.value.shape[1]
    if k == 0:
        return fixed_chain(track, cuts)
    if _shared_links(n, k) <= budget:
        return full_chain(track, cuts)
    windows = find_windows(track, cuts, move=False, sample=sample_size(k, budget))
    chain = window_chain(track, windows)
    if chain.error < _LADDER_ERROR or _shared_links(8 * k, k) > reserve:
        return chain
    # Some cut is so weak that it could lie anywhere, so all must share their places.
    places = np.arange(1, n) if _shared_links(n, k) <= reserve else _ladder(cuts, n)
    fits = _shared_links(len(places), k) <= reserve
    return _shared_chain(track, cuts, places) if fits else chain


def sample_size(cuts: int, budget: int) -> int:
    return int(np.clip((budget / max(cuts, 1)) ** 0.5, 8, 256))


def _ladder(cuts: IntArray, n: int) -> IntArray:
    """Places all along the track, and closer together near each cut."""
    steps = np.unique(np.geomspace(1, n, 3 * n.bit_length()).astype(np.int64))
    near = cuts[:, None] + np.concatenate([steps, -steps, (0,)])
    return np.unique(np.append(near, np.linspace(1, n - 1, 32).astype(np.int64)).clip(1, n - 1))


def _shared_links(places: int, cuts: int) -> int:
    return 2 * places + (cuts - 1) * places**2 // 2


def _shared_chain(track: Track, cuts: IntArray, places: IntArray) -> Chain:
    """Every cut may take any of these places, and each stands for those nearest to it."""
    k, n = len(cuts), track.value.shape[1]
    padded = np.concatenate(((0,), places, (n,)))
    log_mass = np.tile(np.log((padded[2:] - padded[:-2]) / 2), (k, 1))
    error = _LADDER_ERROR * (len(places) < n - 1)
    return _chain(track, cuts, np.tile(places, (k, 1)), log_mass, np.ones(k + 1, dtype=bool), error)


def _strays(track: Track, windows: Windows) -> float:
    """About what a sum over windows misses, since a weak cut, or pair, could lie anywhere."""
    k, bounds = len(windows.cuts), bounds_of(track, windows.cuts)
    if k < 2 or windows.evidence.min() > 2 * math.log(bounds[-1]) + 10:
        return 0.0
    some = np.arange(k + 1) % (k // 8 + 1) == 0
    elsewhere = best_splits(track, bounds, some, -np.inf)[1][some]
    anywhere = np.logaddexp.reduce(elsewhere) + math.log((k + 1) / len(elsewhere))

    def weights(places: IntArray) -> FloatArray:
        return table_weights(track.kind, track.prior, summarise(track, places)).sum(axis=1)

    each = weights(bounds)
    pairs = each[:-2] + each[1:-1] + each[2:] + windows.looseness[:-1] + windows.looseness[1:]
    if track.log_mass.size:
        pairs += track.log_mass[bounds[1:-2]] + track.log_mass[bounds[2:-1]]
    for first in range(min(3, k - 1)):
        pairs[first::3] -= weights(bounds[first::3].copy())
    odds = np.append(anywhere - windows.evidence, 2 * anywhere - pairs)
    return float(np.logaddexp(0, odds).sum())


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
