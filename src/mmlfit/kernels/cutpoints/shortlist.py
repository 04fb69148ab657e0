"""Cut a long track's places down to a short list, by joining the pieces that differ least."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.core.extremes import TINY
from mmlfit.kernels.cutpoints.moments import Moments, extend, load, store, summarise
from mmlfit.kernels.cutpoints.segments import log_weight, prior_row, table_weights
from mmlfit.kernels.cutpoints.track import Track

# Blocks are short enough to show a short segment, unless their table would then fill the memory.
_LARGEST_BLOCK, _MOST_BLOCKS = 32, 2_000_000
# There are at least this many, and this many for each place wanted or cut expected.
_FEWEST_BLOCKS, _BLOCKS_EACH = 2048, 8
# A block is rough if its scatter is this many times 1 / root(rows), about 5 sd, above the median
# of a sample of blocks.
_ROUGH, _SAMPLE = 7, 512
# Joining stops when a round keeps this share of the pieces.
_SETTLED = 0.97


def block_size(n: int, least: int, cuts: int = 0) -> int:
    """The rows to take together at first."""
    blocks = max(_FEWEST_BLOCKS, _BLOCKS_EACH * max(least, cuts))
    return max(min(n // blocks, _LARGEST_BLOCK), 1 + n // _MOST_BLOCKS)


def shortlist(track: Track, least: int, strong: float, block: int) -> tuple[IntArray, FloatArray]:
    """About ``least`` places, with any more whose cut gains ``strong`` nats, and their table."""
    n = track.value.shape[1]
    places = np.append(np.arange(0, n, block), n)
    table = summarise(track, places)
    if block > 1 and len(rough := _rough_blocks(table[:-1], block)):
        inner = (places[rough, None] + np.arange(1, block)).ravel()
        places = np.insert(places, np.repeat(rough + 1, block - 1), inner)
        table = summarise(track, places)
    weights = table_weights(track, table).sum(axis=1)
    size = _join_weakest(track, places, table, weights, least, strong)
    return places[: size + 1], table[:size]


def _rough_blocks(table: FloatArray, block: int) -> IntArray:
    """The few blocks whose scatter could hide a short segment."""
    squares = Moments.of(table, version=-1).squares
    usual = np.median(squares[:: max(1, len(table) // _SAMPLE)], axis=0)
    excess = (squares / np.maximum(usual, TINY)).max(axis=1)
    rough = np.flatnonzero(excess > 1 + _ROUGH / math.sqrt(block))
    most = len(table) // (2 * block)
    return rough if len(rough) <= most else np.sort(rough[np.argsort(excess[rough])[-most:]])


@compiled
def _join_weakest(
    track: Track, places: IntArray, table: Any, weights: FloatArray, least: int, strong: float
) -> int:
    """Work in place, and return the number of pieces left.

    Each round removes every weak cut that is no stronger than its two neighbours.
    """
    kind, priors, (size, versions, columns) = track.kind, track.prior, table.shape[:3]
    gains = np.full(size + 1, np.inf)
    while size > least:
        gains[size] = np.inf
        for cut in range(1, size):
            gains[cut] = weights[cut - 1] + weights[cut]
            for c in range(columns):
                both = extend(load(table, cut - 1, 0, c), table, cut, 0, c)
                gains[cut] -= log_weight(kind, prior_row(priors, c), both, 1.0)
        kept = piece = 0
        while piece < size:
            gain = gains[piece + 1]
            join = gain < strong and gain <= gains[piece] and gain <= gains[piece + 2]
            for v in range(versions):
                for c in range(columns):
                    moments = load(table, piece, v, c)
                    if join:
                        moments = extend(moments, table, piece + 1, v, c)
                    store(table, kept, v, c, moments)
            places[kept] = places[piece]
            weights[kept] = weights[piece] + weights[piece + 1] - gain if join else weights[piece]
            kept, piece = kept + 1, piece + 1 + join
        places[kept] = places[size]
        size, settled = kept, kept > _SETTLED * size
        if settled:
            break
    return size
