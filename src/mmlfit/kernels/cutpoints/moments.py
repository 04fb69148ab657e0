"""Summaries of stretches of a track, which join without loss of digits.

Running sums would lose a short segment's slope in a long series, or its noise beside a large
step. So each summary is centred on its own least-squares line.

A *table*, (pieces, versions, columns, fields), summarises consecutive pieces. Version v is for a
segment that began v rows before the piece, and the last version for any earlier start.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled, inner, vectorised
from mmlfit.kernels.cutpoints.track import Filter, Track

# Rows are whitened this many at a time, so that the sums over them can use SIMD.
_CHUNK = 256
_WEIGHT, _TIME, _VALUE = range(3)


class Moments(NamedTuple):
    """A weighted least-squares line: ``mean + slope (t - time)``, and its residual ``squares``.

    ``leverage`` is the sum of squared distances from the mean time.
    """

    rows: Any
    weight: Any
    time: Any
    mean: Any
    leverage: Any
    slope: Any
    squares: Any

    @classmethod
    def of(cls, table: FloatArray, version: int = 0) -> "Moments":
        """Views of a table, (pieces, columns). By default each piece is a whole segment."""
        return cls(*table[:, version].transpose(2, 0, 1))


FIELDS, _SQUARES = len(Moments._fields), Moments._fields.index("squares")
NOTHING = Moments(*[0.0] * FIELDS)


@vectorised
def merge(left: Moments, right: Moments) -> Moments:
    weight = left.weight + right.weight
    inverse = 1 / weight if weight > 0 else 0.0
    first, second = left.weight * inverse, right.weight * inverse
    between = left.weight * second
    run, rise = right.time - left.time, right.mean - left.mean
    leverage = left.leverage + right.leverage + between * run * run
    slope, squares = 0.0, left.squares + right.squares
    if leverage > 0:
        slope = left.leverage * left.slope + right.leverage * right.slope + between * run * rise
        slope /= leverage
        squares += left.leverage * (left.slope - slope) ** 2
        squares += right.leverage * (right.slope - slope) ** 2
        rise -= slope * run
    time = first * left.time + second * right.time
    mean = first * left.mean + second * right.mean
    squares += between * rise * rise
    return Moments(left.rows + right.rows, weight, time, mean, leverage, slope, squares)


@inner
def load(table: FloatArray, i: int, v: int, c: int) -> Moments:
    return Moments(
        table[i, v, c, 0], table[i, v, c, 1], table[i, v, c, 2], table[i, v, c, 3],
        table[i, v, c, 4], table[i, v, c, 5], table[i, v, c, 6],
    )  # fmt: skip


@inner
def store(table: FloatArray, i: int, v: int, c: int, moments: Moments) -> None:
    table[i, v, c, 0], table[i, v, c, 1], table[i, v, c, 2], table[i, v, c, 3] = moments[:4]
    table[i, v, c, 4], table[i, v, c, 5], table[i, v, c, 6] = moments[4:]


@inner
def extend(moments: Moments, table: FloatArray, piece: int, v: int, c: int) -> Moments:
    """Add the next piece to the version-v moments of a stretch."""
    version = min(v + int(moments.rows), table.shape[1] - 1)
    return merge(moments, load(table, piece, version, c))


@inner
def load_filter(filters: FloatArray, c: int, v: int) -> Filter:
    return Filter(filters[c, v, 0], filters[c, v, 1], filters[c, v, 2], filters[c, v, 3])


@compiled
def summarise(track: Track, places: IntArray) -> FloatArray:
    """The table of the pieces between these places. No segment may begin before the first."""
    columns, versions = track.filters.shape[:2]
    table = np.empty((len(places) - 1, versions, columns, FIELDS))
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
        store(table, piece, 0, c, Moments(size, size, 0.0, mean, 0.0, 0.0, squares))


@vectorised
def _filtered_column(track: Track, places: IntArray, c: int, table: FloatArray) -> None:
    # A whitened row is again a weighted point on the segment's line, at another time.
    value, weight, spread, time = track.value, track.weight, track.spread, track.time
    filters, order = track.filters, track.filters.shape[1] - 1
    a1, a2, rest, _ = load_filter(filters, c, order)
    points = np.empty((3, _CHUNK))
    y1 = y2 = t1 = t2 = 0.0
    for piece in range(len(places) - 1):
        for v in range(order + 1):
            store(table, piece, v, c, NOTHING)
        # A plain 0 would have `_fit_points` compiled for that constant too.
        body, heads, filled, variance = NOTHING, 0, 0 * piece, 0.0
        for i in range(np.uint64(places[piece]), np.uint64(places[piece + 1])):
            y = value[c, i]
            if math.isnan(y):
                continue
            t = time[i] if time.size else 0.0
            w = weight[c, i] if weight.size else 1.0
            variance += spread[c, i] if spread.size else 0.0
            if heads < order:
                for v in range(order + 1):
                    b1, b2, left, precision = load_filter(filters, c, min(v + heads, order))
                    at, to = (t - b1 * t1 - b2 * t2) / left, (y - b1 * y1 - b2 * y2) / left
                    head = Moments(1.0, w * left * left * precision, at, to, 0.0, 0.0, 0.0)
                    store(table, piece, v, c, merge(load(table, piece, v, c), head))
                heads += 1
            else:
                points[_WEIGHT, filled] = w * (rest * rest)
                points[_TIME, filled] = (t - a1 * t1 - a2 * t2) * (1 / rest)
                points[_VALUE, filled] = (y - a1 * y1 - a2 * y2) * (1 / rest)
                filled += 1
                if filled == _CHUNK:
                    body, filled = merge(body, _fit_points(points, filled)), 0 * filled
            y1, y2, t1, t2 = y, y1, t, t1
        if filled:
            body = merge(body, _fit_points(points, filled))
        for v in range(order + 1):
            store(table, piece, v, c, merge(load(table, piece, v, c), body) if heads else body)
            table[piece, v, c, _SQUARES] += variance


@vectorised
def _fit_points(points: FloatArray, size: int) -> Moments:
    if size == 1:
        return Moments(1.0, points[_WEIGHT, 0], points[_TIME, 0], points[_VALUE, 0], 0.0, 0.0, 0.0)
    weight = time = mean = leverage = cross = squares = 0.0
    for i in range(size):
        weight += points[_WEIGHT, i]
        time += points[_WEIGHT, i] * points[_TIME, i]
        mean += points[_WEIGHT, i] * points[_VALUE, i]
    time, mean = time / weight, mean / weight
    for i in range(size):
        leverage += points[_WEIGHT, i] * (points[_TIME, i] - time) ** 2
        cross += points[_WEIGHT, i] * (points[_TIME, i] - time) * (points[_VALUE, i] - mean)
    slope = cross / leverage if leverage > 0 else 0.0
    for i in range(size):
        residual = points[_VALUE, i] - mean - slope * (points[_TIME, i] - time)
        squares += points[_WEIGHT, i] * residual**2
    return Moments(float(size), weight, time, mean, leverage, slope, squares)
