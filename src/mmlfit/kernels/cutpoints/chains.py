"""Choose the places that a recursion sums over: all of them, or few enough for a budget."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.recursion import Chain
from mmlfit.kernels.cutpoints.segments import table_weights
from mmlfit.kernels.cutpoints.track import Track
from mmlfit.kernels.cutpoints.windows import SAMPLE, Windows, best_splits, bounds_of, find_windows

# Neighbours count as independent where the gap between their windows is this many widths.
_APART = 2
# Errors for each cut, in nats, that bound those seen against the sum over every place.
_SAMPLING_ERROR, _INDEPENDENCE_ERROR = 0.03, 0.003
_LADDER_ERROR = 0.2
# However the budget divides, a window is sampled at no more places than this.
_LARGEST_SAMPLE = 256
# A ladder has this many places for each doubling of the distance from a cut, and some even ones.
_RUNGS, _EVEN_RUNGS = 3, 32
# Cuts whose evidence is this many nats above that of a chance pair stay in their windows.
_FIRM = 10
# So many segments stand for all, in asking where else a cut could go.
_SEGMENTS_ASKED = 8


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
    first, last = windows.places[:, 0], windows.places.max(axis=1, initial=0)
    gaps = np.concatenate((first, (n,))) - np.concatenate(((0,), last))
    widths = np.concatenate(((0,), last - first, (0,)))
    linked = gaps < _APART * (widths[:-1] + widths[1:]) + track.min_size
    joint = np.count_nonzero(linked[1:-1])
    error = _missed(track, windows) + _SAMPLING_ERROR * (joint + k**0.5) + _INDEPENDENCE_ERROR * k
    return _chain(track, windows.cuts, windows.places, windows.log_mass, linked, float(error))


def chain_around(track: Track, cuts: IntArray, budget: int, reserve: int = 0) -> Chain:
    """The most exact chain of about ``budget`` links, or up to ``reserve`` if that is too rough."""
    k, n = len(cuts), track.value.shape[1]
    if k == 0:
        return fixed_chain(track, cuts)
    if _shared_links(n, k) <= budget:
        return full_chain(track, cuts)
    sample = min(max(int((budget / k) ** 0.5), SAMPLE), _LARGEST_SAMPLE)
    chain = window_chain(track, find_windows(track, cuts, move=False, sample=sample))
    if chain.error < _LADDER_ERROR or _shared_links(SAMPLE * k, k) > reserve:
        return chain
    # Some cut is so weak that it could lie anywhere, so all must share their places.
    places = np.arange(1, n) if _shared_links(n, k) <= reserve else _ladder(cuts, n)
    fits = _shared_links(len(places), k) <= reserve
    return _shared_chain(track, cuts, places) if fits else chain


def _ladder(cuts: IntArray, n: int) -> IntArray:
    """Places all along the track, and closer together near each cut."""
    steps = np.unique(np.geomspace(1, n, _RUNGS * n.bit_length()).astype(np.int64))
    near = cuts[:, None] + np.concatenate([steps, -steps, (0,)])
    even = np.linspace(1, n - 1, _EVEN_RUNGS).astype(np.int64)
    return np.unique(np.append(near, even).clip(1, n - 1))


def _shared_links(places: int, cuts: int) -> int:
    return 2 * places + (cuts - 1) * places**2 // 2


def _shared_chain(track: Track, cuts: IntArray, places: IntArray) -> Chain:
    """Every cut may take any of these places, and each stands for those nearest to it."""
    k, n = len(cuts), track.value.shape[1]
    padded = np.concatenate(((0,), places, (n,)))
    log_mass = np.log((padded[2:] - padded[:-2]) / 2)[None].repeat(k, axis=0)
    error = _LADDER_ERROR * (len(places) < n - 1)
    stages, linked = places[None].repeat(k, axis=0), np.ones(k + 1, dtype=bool)
    return _chain(track, cuts, stages, log_mass, linked, error)


def _missed(track: Track, windows: Windows) -> float:
    """About what a sum over windows misses, since a weak cut, or pair, could lie anywhere."""
    k, bounds = len(windows.cuts), bounds_of(track, windows.cuts)
    if k < 2 or windows.evidence.min() > 2 * math.log(bounds[-1]) + _FIRM:
        return 0.0
    some = np.arange(k + 1) % (k // _SEGMENTS_ASKED + 1) == 0
    elsewhere = best_splits(track, bounds, some, -np.inf)[1][some]
    anywhere = np.logaddexp.reduce(elsewhere) + math.log((k + 1) / len(elsewhere))

    def weights(places: IntArray) -> FloatArray:
        return table_weights(track, summarise(track, places)).sum(axis=1)

    each = weights(bounds)
    pairs = each[:-2] + each[1:-1] + each[2:] + windows.looseness[:-1] + windows.looseness[1:]
    if track.log_mass.size:
        pairs += track.log_mass[bounds[1:-2]] + track.log_mass[bounds[2:-1]]
    for first in range(min(3, k - 1)):
        pairs[first::3] -= weights(bounds[first::3].copy())
    odds = np.append(anywhere - windows.evidence, 2 * anywhere - pairs)
    return float(np.logaddexp(0, odds).sum())


def _chain(
    track: Track, cuts: IntArray, stages: IntArray, log_mass: FloatArray, linked: Any, error: float
) -> Chain:
    used = stages >= 0
    members, masses = bounds_of(track, stages[used]), np.concatenate(((0,), log_mass[used], (0,)))
    if track.log_mass.size:
        masses[1:-1] += track.log_mass[members[1:-1]]
    offsets = np.concatenate(((0, 1), used.sum(axis=1), (1,))).cumsum()
    places = np.sort(members, kind="stable")
    places = places[np.concatenate(((True,), places[1:] > places[:-1]))]
    members, anchors = places.searchsorted(members), places.searchsorted(bounds_of(track, cuts))
    table = summarise(track, places)
    return Chain(track, places, table, members, offsets, masses, anchors, linked, error)
