"""Find the cuts with the shortest message, counting what each saves by being stated loosely."""

from collections.abc import Callable

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.paths import best_of_count, best_path, segment_matrix
from mmlfit.kernels.cutpoints.shortlist import block_size, shortlist
from mmlfit.kernels.cutpoints.track import Track
from mmlfit.kernels.cutpoints.windows import (
    Windows,
    best_splits,
    bounds_of,
    find_windows,
    new_segments,
)

Price = Callable[[int], float]
"""What the k-th cut adds to the message, if it is stated exactly."""

# The first path is paid this much for each cut, since looseness may yet save it.
_LENIENCY = 2.0
_ROUNDS = 8
# The most steps that an exact search for a given number of cuts may take.
_MOST_STEPS = 3e8


def find_cuts(track: Track, price: Price, least: int = 96, pin: float = 0.0) -> Windows:
    """Take the best path through a short list of places, then move, drop and add cuts."""
    n = track.value.shape[1]
    cuts = _first_cuts(track, price, least, block := block_size(n, least))
    if (finer := block_size(n, least, len(cuts))) <= block // 3:
        cuts = _first_cuts(track, price, least, finer, len(cuts))
    return _refine(track, cuts, price, pin)


def _first_cuts(track: Track, price: Price, least: int, block: int, count: int = 1) -> IntArray:
    """The price depends on the number of cuts, so the path is found again until they agree."""
    places, table = shortlist(track, least, price(count) / 3, block)
    for _ in range(_ROUNDS):
        cuts = _path(track, places, table, _LENIENCY - price(count))
        if abs(price(max(len(cuts), 1)) - price(count)) < 0.5:
            break
        count = max(len(cuts), 1)
    return cuts


def _refine(track: Track, cuts: IntArray, price: Price, pin: float = 0.0) -> Windows:
    """Move, drop and add cuts until none of those shortens the message."""
    windows = searched = None
    for _ in range(_ROUNDS):
        windows = find_windows(track, cuts, move=True, known=windows)
        cuts, bounds = windows.cuts, bounds_of(track, windows.cuts)
        if len(cuts):
            reward = np.concatenate(((0,), windows.credit(pin), (0,))) - price(len(cuts))
            cuts = _path(track, bounds, summarise(track, bounds), reward)
        if len(cuts) == len(windows.cuts):
            due = np.diff(bounds) > 0 if searched is None else new_segments(bounds, searched)
            splits, evidence = best_splits(track, bounds, due, price(len(cuts) + 1))
            cuts, searched = np.append(cuts, splits[evidence > price(len(cuts) + 1)]), bounds
            cuts.sort()
        if len(cuts) == len(windows.cuts):
            break
    assert windows is not None
    return windows


def find_count(track: Track, count: int, price: Price) -> Windows:
    """The best cuts of a given number: exact on short tracks, and then improved by moves."""
    least = max(384, 2 * count)
    places = shortlist(track, least, np.inf, block_size(track.value.shape[1], least))[0]
    # With evenly spaced places as well, there is room for any number that fits at all.
    places = np.union1d(places, np.linspace(0, places[-1], count + 2).astype(np.int64))
    if (count + 20) * len(places) ** 2 <= _MOST_STEPS:
        path = best_of_count(segment_matrix(track, places), count)
        assert path is not None
        cuts = places[path[1:-1]]
    else:
        cuts = resize(track, find_cuts(track, price).cuts, count)
    return find_windows(track, find_windows(track, cuts, move=True).cuts, move=True)


def resize(track: Track, cuts: IntArray, count: int) -> IntArray:
    """Drop the weakest cuts, or add the strongest, until there are ``count`` or no more fit."""
    while len(cuts) > count:
        windows = find_windows(track, cuts, move=True)
        evidence = np.concatenate(((np.inf,), windows.evidence, (np.inf,)))
        # Dropping a cut changes its neighbours' evidence, so they wait for the next round.
        dips = np.flatnonzero((evidence[1:-1] < evidence[:-2]) & (evidence[1:-1] <= evidence[2:]))
        weakest = dips[np.argsort(windows.evidence[dips])][: (len(cuts) - count + 1) // 2]
        cuts = np.delete(windows.cuts, weakest)
    while len(cuts) < count:
        every = np.ones(len(cuts) + 1, dtype=bool)
        splits, evidence = best_splits(track, bounds_of(track, cuts), every, -np.inf)
        strongest = np.argsort(-evidence)[: (count - len(cuts) + 1) // 2]
        if evidence[strongest[0]] == -np.inf:
            break
        cuts = np.union1d(cuts, splits[strongest[evidence[strongest] > -np.inf]])
    return cuts


def _path(
    track: Track, places: IntArray, table: FloatArray, reward: FloatArray | float
) -> IntArray:
    masses = track.log_mass[places] if track.log_mass.size else np.zeros(len(places))
    return places[best_path(track, places, table, masses + reward)[1:-1]]
