"""Summaries of stretches of a track, which join without loss of digits.

Running sums would lose a short segment's slope in a long series, or its noise beside a large
step. So each summary is centred on its own least-squares line.

A *table*, (pieces, versions, columns, 7), summarises consecutive pieces. Version v is for a
segment that began v rows before the piece, and the last version for any earlier start.
"""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled, vectorised
from mmlfit.kernels.cutpoints.track import Track

Moments = tuple[float, float, float, float, float, float, float]
COUNT, WEIGHT, TIME, MEAN, LEVERAGE, SLOPE, SQUARES = range(7)
"""Rows, their total weight, mean time and value, sum of squared times, slope and residual sum."""

NOTHING = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
_CHUNK = 256


@vectorised
def merge(left: Moments, right: Moments) -> Moments:
    weight = left[WEIGHT] + right[WEIGHT]
    inverse = 1 / weight if weight > 0 else 0.0
    first, second = left[WEIGHT] * inverse, right[WEIGHT] * inverse
    between = left[WEIGHT] * second
    run, rise = right[TIME] - left[TIME], right[MEAN] - left[MEAN]
    leverage = left[LEVERAGE] + right[LEVERAGE] + between * run * run
    slope, squares = 0.0, left[SQUARES] + right[SQUARES]
    if leverage > 0:
        slope = left[LEVERAGE] * left[SLOPE] + right[LEVERAGE] * right[SLOPE] + between * run * rise
        slope /= leverage
        squares += left[LEVERAGE] * (left[SLOPE] - slope) ** 2
        squares += right[LEVERAGE] * (right[SLOPE] - slope) ** 2
        rise -= slope * run
    time = first * left[TIME] + second * right[TIME]
    mean = first * left[MEAN] + second * right[MEAN]
    squares += between * rise * rise
    return left[COUNT] + right[COUNT], weight, time, mean, leverage, slope, squares


@compiled
def load(table: FloatArray, i: int, v: int, c: int) -> Moments:
    return (
        table[i, v, c, 0], table[i, v, c, 1], table[i, v, c, 2], table[i, v, c, 3],
        table[i, v, c, 4], table[i, v, c, 5], table[i, v, c, 6],
    )  # fmt: skip


@compiled
def store(table: FloatArray, i: int, v: int, c: int, moments: Moments) -> None:
    table[i, v, c, 0], table[i, v, c, 1], table[i, v, c, 2], table[i, v, c, 3] = moments[:4]
    table[i, v, c, 4], table[i, v, c, 5], table[i, v, c, 6] = moments[4:]


@compiled
def extend(moments: Moments, table: FloatArray, piece: int, v: int, c: int) -> Moments:
    """Add the next piece to the version-v moments of a stretch."""
    version = min(v + int(moments[COUNT]), table.shape[1] - 1)
    return merge(moments, load(table, piece, version, c))


@compiled
def summarise(track: Track, places: IntArray) -> FloatArray:
    """The table of the pieces between these places. No segment may begin before the first."""
    columns, versions = track.filters.shape[:2]
    table = np.empty((len(places) - 1, versions, columns, 7))
    extras = track.weight.size + track.spread.size + track.time.size
    for c in range(columns):
        if versions == 1 and extras == 0 and not track.gaps:
            _plain_column(track.value[c], places, c, table)
        else:
            _filtered_column(track, places, c, table)
    return table


@vectorised
def _plain_column(value: FloatArray, places: IntArray, c: int, table: FloatArray) -> None:
    for piece in range(len(places) - 1):
        start, end = np.uint64(places[piece]), np.uint64(places[piece + 1])
        size, mean, squares = float(end - start), value[start], 0.0
        if size > 1:
            origin, total = mean, 0.0
            for i in range(start, end):
                total += value[i] - origin
                squares += (value[i] - origin) ** 2
            mean, squares = origin + total / size, squares - total * total / size
        store(table, piece, 0, c, (size, size, 0.0, mean, 0.0, 0.0, squares))


@vectorised
def _filtered_column(track: Track, places: IntArray, c: int, table: FloatArray) -> None:
    # A whitened row is again a weighted point on the segment's line, at another time.
    value, weight, spread, time = track.value, track.weight, track.spread, track.time
    filters, order = track.filters, track.filters.shape[1] - 1
    a1, a2, rest = filters[c, order, 0], filters[c, order, 1], filters[c, order, 2]
    points = np.empty((3, _CHUNK))
    y1 = y2 = t1 = t2 = 0.0
    for piece in range(len(places) - 1):
        for v in range(order + 1):
            store(table, piece, v, c, NOTHING)
        body, heads, filled, variance = NOTHING, 0, 0, 0.0
        for i in range(np.uint64(places[piece]), np.uint64(places[piece + 1])):
            y = value[c, i]
            if math.isnan(y):
                continue
            t = time[i] if time.size else 0.0
            w = weight[c, i] if weight.size else 1.0
            variance += spread[c, i] if spread.size else 0.0
            if heads < order:
                for v in range(order + 1):
                    f = min(v + heads, order)
                    b1, b2, left = filters[c, f, 0], filters[c, f, 1], filters[c, f, 2]
                    at, to = (t - b1 * t1 - b2 * t2) / left, (y - b1 * y1 - b2 * y2) / left
                    head = (1.0, w * left * left * filters[c, f, 3], at, to, 0.0, 0.0, 0.0)
                    store(table, piece, v, c, merge(load(table, piece, v, c), head))
                heads += 1
            else:
                points[0, filled] = w * (rest * rest)
                points[1, filled] = (t - a1 * t1 - a2 * t2) * (1 / rest)
                points[2, filled] = (y - a1 * y1 - a2 * y2) * (1 / rest)
                filled += 1
                if filled == _CHUNK:
                    body, filled = merge(body, _fit_points(points, filled)), 0
            y1, y2, t1, t2 = y, y1, t, t1
        if filled:
            body = merge(body, _fit_points(points, filled))
        for v in range(order + 1):
            store(table, piece, v, c, merge(load(table, piece, v, c), body) if heads else body)
            table[piece, v, c, SQUARES] += variance


@vectorised
def _fit_points(points: FloatArray, size: int) -> Moments:
    """Summarise the first columns of (weights, times, values)."""
    if size == 1:
        return 1.0, points[0, 0], points[1, 0], points[2, 0], 0.0, 0.0, 0.0
    weight = time = mean = leverage = cross = squares = 0.0
    for i in range(size):
        weight += points[0, i]
        time += points[0, i] * points[1, i]
        mean += points[0, i] * points[2, i]
    time, mean = time / weight, mean / weight
    for i in range(size):
        leverage += points[0, i] * (points[1, i] - time) ** 2
        cross += points[0, i] * (points[1, i] - time) * (points[2, i] - mean)
    slope = cross / leverage if leverage > 0 else 0.0
    for i in range(size):
        squares += points[0, i] * (points[2, i] - mean - slope * (points[1, i] - time)) ** 2
    return float(size), weight, time, mean, leverage, slope, squares
