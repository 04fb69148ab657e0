"""Find the cuts with the shortest message, counting what each saves by being stated loosely."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mmlfit.core.arrays import IntArray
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
# A search that has not settled in this many rounds stops. Prices this near count as settled.
_ROUNDS, _SAME_PRICE = 8, 0.5
# The short list keeps any place that gains one part in this of a cut's price. It is made again if
# the cuts prove so dense as to ask for blocks this many times finer.
_PART_OF_PRICE, _FINER = 3, 3
# Its length grows as twice the root of the rows between these limits, or is the last figure at
# least if the number of cuts is given.
_FEWEST_PLACES, _MOST_PLACES, _COUNTED_PLACES = 96, 512, 384
# The most steps that an exact search for a given number of cuts may take, and those that
# weighing a segment counts as.
_MOST_STEPS, _WEIGHING_STEPS = 3e8, 20


def find_cuts(track: Track, price: Price, move_cost: float = 0.0) -> Windows:
    """Take the best path through a short list of places, then move, drop and add cuts."""
    return refine(track, first_cuts(track, price), price, move_cost)


def first_cuts(track: Track, price: Price) -> IntArray:
    """The best path through a short list of places, with a few cuts too many."""
    n = track.value.shape[1]
    least = min(max(int(2 * n**0.5), _FEWEST_PLACES), _MOST_PLACES)
    cuts = _lenient_cuts(track, price, least, block := block_size(n, least))
    if (finer := block_size(n, least, len(cuts))) <= block // _FINER:
        cuts = _lenient_cuts(track, price, least, finer, len(cuts))
    return cuts


def thinned(track: Track, cuts: IntArray, price: Price) -> IntArray:
    """Those of the cuts that may still pay, without asking where else each could lie."""
    bounds = bounds_of(track, cuts)
    return best_cuts(
        track, bounds, summarise(track, bounds), price(len(cuts) or 1) - _LENIENCY / 2
    )[0]


def quick_cuts(track: Track, price: Price) -> IntArray:
    """The best path through a few places, as a start for some other search."""
    n = track.value.shape[1]
    least = int(2 * n**0.5)
    return _lenient_cuts(track, price, least, block_size(n, least))


def at_own_price(find: Callable[[float], Any], price: Price, count: int, near: float) -> Any:
    """The price depends on the number of cuts, so find both again until they agree so nearly.

    ``find`` gives an answer and its number of cuts, as this does.
    """
    for _ in range(_ROUNDS):
        answer, count = find(paid := price(max(count, 1)))
        if abs(price(max(count, 1)) - paid) < near:
            break
    return answer, count


def best_cuts(track: Track, places: IntArray, table: Any, price: Any) -> tuple[IntArray, int]:
    """The best of these places, at one price for all or one for each, and their number."""
    masses = track.log_mass[places] if track.log_mass.size else np.zeros(len(places))
    cuts = places[best_path(track, places, table, masses - price)[1:-1]]
    return cuts, len(cuts)


def _lenient_cuts(track: Track, price: Price, least: int, block: int, count: int = 1) -> IntArray:
    find = partial(best_cuts, track, *shortlist(track, least, price(count) / _PART_OF_PRICE, block))
    return at_own_price(find, lambda k: price(k) - _LENIENCY, count, _SAME_PRICE)[0]


def refine(track: Track, cuts: IntArray, price: Price, move_cost: float) -> Windows:
    """Move, drop and add cuts until none of those shortens the message."""
    windows, searched = None, None
    for _ in range(_ROUNDS):
        windows = find_windows(track, cuts, move=True, known=windows)
        cuts, bounds = windows.cuts, bounds_of(track, windows.cuts)
        if len(cuts):
            prices = price(len(cuts)) - np.concatenate(((0,), windows.credit(move_cost), (0,)))
            cuts = best_cuts(track, bounds, summarise(track, bounds), prices)[0]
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
    least = max(_COUNTED_PLACES, 2 * count)
    places = shortlist(track, least, np.inf, block_size(track.value.shape[1], least))[0]
    # With evenly spaced places as well, there is room for any number that fits at all.
    places = np.union1d(places, np.linspace(0, places[-1], count + 2).astype(np.int64))
    if (count + _WEIGHING_STEPS) * len(places) ** 2 <= _MOST_STEPS:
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
