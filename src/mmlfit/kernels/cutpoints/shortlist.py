"""Cut a long track's places down to a short list, by joining the pieces that differ least."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.kernels.cutpoints.moments import SQUARES, extend, load, store, summarise
from mmlfit.kernels.cutpoints.segments import log_weight, prior_of, table_weights
from mmlfit.kernels.cutpoints.track import Track

_LARGEST_BLOCK, _MOST_BLOCKS = 32, 2_000_000


def block_size(n: int, least: int, cuts: int = 0) -> int:
    """Rows to take together at first: several blocks for each place wanted, or cut expected."""
    return max(min(n // max(2048, 8 * least, 8 * cuts), _LARGEST_BLOCK), 1 + n // _MOST_BLOCKS)


def shortlist(track: Track, least: int, strong: float, block: int) -> tuple[IntArray, FloatArray]:
    """About ``least`` places, with any more whose cut gains ``strong`` nats, and their table."""
    n = track.value.shape[1]
    places = np.append(np.arange(0, n, block), n)
    table = summarise(track, places)
    if block > 1 and len(rough := _rough_blocks(table[:-1], block)):
        inner = (places[rough, None] + np.arange(1, block)).ravel()
        places = np.insert(places, np.repeat(rough + 1, block - 1), inner)
        table = summarise(track, places)
    weights = table_weights(track.kind, track.prior, table).sum(axis=1)
    size = _join_weakest(track.kind, track.prior, places, table, weights, least, strong)
    return places[: size + 1], table[:size]


def _rough_blocks(table: FloatArray, block: int) -> IntArray:
    """The few blocks whose scatter could hide a short segment."""
    squares = table[:, -1, :, SQUARES]
    usual = np.median(squares[:: max(1, len(table) // 512)], axis=0)
    excess = (squares / np.maximum(usual, 1e-300)).max(axis=1)
    rough = np.flatnonzero(excess > 1 + 7 / math.sqrt(block))
    most = len(table) // (2 * block)
    return rough if len(rough) <= most else np.sort(rough[np.argsort(excess[rough])[-most:]])


@compiled
def _join_weakest(
    kind: int,
    priors: FloatArray,
    places: IntArray,
    table: FloatArray,
    weights: FloatArray,
    least: int,
    strong: float,
) -> int:
    """Work in place, and return the number of pieces left.

    Each round removes every weak cut that is no stronger than its two neighbours.
    """
    size, versions, columns = table.shape[:3]
    gains = np.full(size + 1, np.inf)
    while size > least:
        gains[size] = np.inf
        for cut in range(1, size):
            gains[cut] = weights[cut - 1] + weights[cut]
            for c in range(columns):
                both = extend(load(table, cut - 1, 0, c), table, cut, 0, c)
                gains[cut] -= log_weight(kind, prior_of(priors, c), both, 1.0)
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
        size, settled = kept, kept > 0.97 * size
        if settled:
            break
    return size
