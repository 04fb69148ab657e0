"""A discounted level, times effects that are learnt on the way, and the chances that it gives.

    level = (w a + a0) / (w b + b0),  then  a <- w a + y,  b <- w b + factor

The effects of each phase and regressor multiply into ``factor``. Each has a gamma posterior, and
is updated as in West and Harrison's dynamic generalised linear models, so none need be stated.
A stated trend multiplies into it too.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.compiled import compiled, inner

# The level's prior: a quarter of a unit in half a row, or in less where the mean is higher.
PRIOR_COUNT, PRIOR_ROWS = 0.25, 0.5
_LARGEST_EFFECT = 20.0  # in logs, so that a wild regressor leaves the mean finite
_FEW = 8  # For smaller counts a product is quicker than the gamma function.
_LARGEST_RATE = 1e15  # Poisson draws must fit in an integer.


class CountColumns(NamedTuple):
    """For each row, the effects that bear on it, and how much."""

    effects: IntArray
    amounts: FloatArray
    size: int  # the number of effects
    trend: FloatArray  # each row's stated part of the log of its factor


class CountGrid(NamedTuple):
    """The parameters. A point is a row of ``discounts`` and ``strengths``, and a dispersion."""

    discounts: FloatArray
    strengths: FloatArray  # the counts that each effect's prior is worth
    dispersions: FloatArray  # a dispersion of 0 means that the values are 0 or 1


@compiled
def track(
    y: FloatArray,
    drawn: BoolArray,
    columns: CountColumns,
    discount: float,
    strength: float,
    dispersion: float,
) -> FloatArray:
    """Each row's mean, its variance over that of a Poisson, and the level's drift since a value.

    Rows that are ``drawn`` are filled with draws at this dispersion, which has no other use.
    """
    found, effects = np.empty((3, y.size)), np.zeros(columns.size)
    variances = np.full(columns.size, 1 / strength)
    a = b = total = rows = drift = 0.0
    for t in range(y.size):
        log_factor, doubt = columns.trend[t], 0.0
        for c in range(columns.effects.shape[1]):
            effect, amount = columns.effects[t, c], columns.amounts[t, c]
            log_factor += amount * effects[effect]
            doubt += amount * amount * variances[effect]
        log_factor = min(max(log_factor, -_LARGEST_EFFECT), _LARGEST_EFFECT)
        factor = math.exp(log_factor) if log_factor else 1.0
        counts = discount * a + PRIOR_COUNT
        span = discount * b + min(
            PRIOR_ROWS, PRIOR_COUNT * (rows + PRIOR_ROWS) / (total + PRIOR_COUNT)
        )
        mean = factor * counts / span
        excess = 1 + mean * (1 / counts + doubt)
        if dispersion == 0:
            mean = min(mean, 1 - PRIOR_COUNT / (span + PRIOR_COUNT))
        found[0, t], found[1, t], found[2, t] = mean, excess, drift
        if drawn[t]:
            y[t] = _draw(mean, excess * dispersion)
        if np.isnan(y[t]):
            drift += factor * excess / (span + factor) ** 2 * span / counts
            continue
        if doubt and total:
            surprise = math.log((1 + doubt * y[t]) / (1 + doubt * mean))
            learnt = y[t] / (1 + doubt * y[t])
            for c in range(columns.effects.shape[1]):
                effect = columns.effects[t, c]
                pull = columns.amounts[t, c] * variances[effect]
                effects[effect] += pull / doubt * surprise
                variances[effect] -= pull * pull * learnt
        a, b, drift = discount * a + y[t], discount * b + factor, 0.0
        total, rows = total + y[t], rows + factor
    return found


@compiled
def log_chances(y: FloatArray, columns: CountColumns, grid: CountGrid) -> FloatArray:
    """(points, rows): each value's log chance after the first; 0 at gaps."""
    width, drawn = grid.dispersions.size, np.zeros(y.size, dtype=np.bool_)
    chances = np.zeros((grid.discounts.size * width, y.size))
    for row in range(grid.discounts.size):
        found = track(
            y, drawn, columns, grid.discounts[row], grid.strengths[row], grid.dispersions[0]
        )
        for t in range(1, y.size):
            if np.isnan(y[t]):
                continue
            mean, excess = found[0, t], found[1, t]
            log_factorial = math.lgamma(y[t] + 1)
            for column in range(width):
                dispersion = grid.dispersions[column]
                if dispersion == 0:
                    chance = math.log(mean if y[t] else 1 - mean)
                else:
                    ratio = excess * dispersion
                    shape = mean / (ratio - 1)
                    chance = -shape * math.log(ratio)
                    if y[t]:
                        chance += _log_rising(shape, y[t], 1 - 1 / ratio) - log_factorial
                chances[row * width + column, t] = chance
    return chances


@compiled
def divergences(
    paths: FloatArray, columns: CountColumns, grid: CountGrid, stated: int
) -> FloatArray:
    """(paths, points): unbiased estimates of each point's divergence from that which drew them.

    With r the ratio of one value's chances, ``r - 1`` has mean 0, and adding it to ``-ln r`` takes
    away most of the noise.
    """
    found = np.zeros((len(paths), grid.discounts.size * grid.dispersions.size))
    for path in range(len(paths)):
        chances = log_chances(paths[path], columns, grid)
        for point in range(len(chances)):
            for t in range(paths.shape[1]):
                log_ratio = chances[point, t] - chances[stated, t]
                found[path, point] += math.exp(log_ratio) - 1 - log_ratio
    return found


@compiled
def draw_paths(
    y: FloatArray,
    drawn: BoolArray,
    columns: CountColumns,
    grid: CountGrid,
    points: IntArray,
    seed: int,
) -> FloatArray:
    """For each row of ``drawn`` and its point, y's last values with those marked drawn afresh."""
    np.random.seed(seed)  # noqa: NPY002 (Numba's own stream, which compiles far sooner)
    paths, start = np.empty(drawn.shape), y.size - drawn.shape[1]
    marked = np.zeros(y.size, dtype=np.bool_)
    for path in range(len(paths)):
        row, column = divmod(points[path], grid.dispersions.size)
        values = y.copy()
        for t in range(start, y.size):
            marked[t] = drawn[path, t - start]
        track(
            values,
            marked,
            columns,
            grid.discounts[row],
            grid.strengths[row],
            grid.dispersions[column],
        )
        for t in range(start, y.size):
            paths[path, t - start] = values[t]
    return paths


@inner
def _log_rising(shape: float, count: float, base: float) -> float:
    """The log of ``base**count shape (shape + 1) ... (shape + count - 1)``."""
    if count >= _FEW:
        return math.lgamma(shape + count) - math.lgamma(shape) + count * math.log(base)
    product = 1.0
    for i in range(int(count)):
        product *= (shape + i) * base
    return math.log(product)


@inner
def _draw(mean: float, ratio: float) -> float:
    if ratio == 0:
        return 1.0 if np.random.random() < mean else 0.0  # noqa: NPY002
    rate = np.random.gamma(mean / (ratio - 1), ratio - 1)  # noqa: NPY002
    return float(np.random.poisson(min(rate, _LARGEST_RATE)))  # noqa: NPY002
