"""Minima and curvature of functions that are cheap in batches and have no gradient.

A *factor* is a matrix whose columns are the directions of the differences, each about as long as
the function needs to rise by half a nat. So nothing here depends on units.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.progress import track

Objective = Callable[[FloatArray], FloatArray]
"""From rows of coordinates, (m, k), to values, (m,), which may be infinite."""

# The shares of a failed move that are tried, all in one batch.
_SHORTER = np.array([0.5, 0.25, 0.1, 0.03, 1e-2, 1e-3, 1e-5])
# Differences span so many times the distance that the tolerance allows, within this range: a loose
# tolerance is for a rough function, on which short differences would measure noise.
_STEP_RATIO, _STEP_RANGE = 5, (0.005, 0.05)
# The steps allowed, beside one for each coordinate to learn its curvature.
_MOST_STEPS = 60
# A flat direction grows by at most this factor a step, and the search goes on while one does.
_MOST_GROWTH = 4
# Differences over which the function rises by more nats than this are too wide to trust.
_MOST_RISE = 10
# A smaller relative rise is rounding; a smaller cosine would make the update singular.
_ROUNDING, _LEAST_COSINE = 1e-14, 1e-8


class Minimum(NamedTuple):
    point: FloatArray
    value: float
    factor: FloatArray


def minimise(
    objective: Objective, start: FloatArray, factor: FloatArray, tolerance: float = 1e-10
) -> Minimum:
    """Descend by BFGS in the span of the factor, until less than ``tolerance`` is left to gain.

    The factor is kept conjugate, and rescaled at each step by the curvature that it measures.
    """
    step = float(np.clip(_STEP_RATIO * tolerance**0.5, *_STEP_RANGE))
    point, last = start, None
    value, slope, bend = _differences(objective, point, factor, step)
    for _ in track(range(_MOST_STEPS + len(start) if np.isfinite(value) else 0), "Searching"):
        scale = np.where((slope == 0) & (bend == 0), 1, np.maximum(bend, _MOST_GROWTH**-2) ** -0.5)
        factor, slope = factor * scale, slope * scale
        if (bend * step**2 > _MOST_RISE).any():
            last, (value, slope, bend) = None, _differences(objective, point, factor, step)
            continue
        if last is not None:
            turn = _secant(last[0] / scale, slope - last[1] * scale)
            factor, slope = factor @ turn, turn.T @ slope
        if slope @ slope / 2 < tolerance and (scale[bend > 0] < _MOST_GROWTH).all():
            break
        move = -slope
        trial = _differences(objective, point + factor @ move, factor, step)
        if not trial[0] < value:
            values = objective(point + np.outer(_SHORTER, factor @ move))
            if not values.min() < value - tolerance:
                break
            move = move * _SHORTER[np.argmin(values)]
            trial = _differences(objective, point + factor @ move, factor, step)
        point, last = point + factor @ move, (move, slope)
        value, slope, bend = trial
    return Minimum(point, value, factor)


def curvature(objective: Objective, point: FloatArray, steps: FloatArray) -> FloatArray:
    """The Hessian along the columns of ``steps``, in their units, by central differences."""
    size = steps.shape[1]
    first, second = np.triu_indices(size, 1)
    moves = np.vstack([steps.T, steps.T[first] + steps.T[second]])
    values = objective(np.vstack([point, point + moves, point - moves]))
    with np.errstate(invalid="ignore"):
        bends = values[1:].reshape(2, -1).sum(axis=0) - 2 * values[0]
        matrix = np.diag(bends[:size])
        matrix[first, second] = (bends[size:] - bends[first] - bends[second]) / 2
    matrix[second, first] = matrix[first, second]
    return matrix


def _differences(
    objective: Objective, point: FloatArray, factor: FloatArray, step: float
) -> tuple[float, FloatArray, FloatArray]:
    """The value, and the first and second derivatives along each column of the factor."""
    values = objective(np.vstack([point, point + step * factor.T, point - step * factor.T]))
    with np.errstate(invalid="ignore"):
        rises = values[1:].reshape(2, -1) - values[0]
    rises[np.abs(rises) < _ROUNDING * max(1, abs(values[0]))] = 0
    walled = ~np.isfinite(rises)
    # Beside a wall the open side gives the slope, but only if it leads downhill.
    away = np.minimum(np.where(walled, 0, rises), 0)
    rises = np.where(walled.any(axis=0), 2 * away, rises)
    bend = np.where(walled.any(axis=0), 1, rises.sum(axis=0) / step**2)
    return float(values[0]), (rises[0] - rises[1]) / (2 * step), bend


def _secant(move: FloatArray, change: FloatArray) -> FloatArray:
    """A square root of the BFGS update of the identity, for this move and change of slope."""
    along, length = move @ change, move @ move
    if along <= _LEAST_COSINE * np.sqrt(length * (change @ change)):
        return np.eye(len(move))
    return np.eye(len(move)) + np.outer(move, move / np.sqrt(length * along) - change / along)
