"""The peak of a log-density that is cheap in batches, and the normal that fits it there."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray

# Differences span this many deviations: wide enough to see through a kink at each observation.
_STEP = 0.5
# Multiples of Newton's step, all tried in one batch.
_STRIDES = np.array([4, 2, 1, 0.5, 0.25, 0.1, 0.02, 0.002])[:, None]
# A flat direction widens by at most this factor a round, and a stencil that meets a wall narrows.
_MOST_GROWTH, _NARROWING = 4.0, 4.0
# The search ends with so few nats left to gain for each coordinate, if no curvature changed by more
# than this factor, or after so many such rounds in a row: along a ridge it never stops changing.
_SETTLED_EACH, _SAME_CURVATURE, _CALM_ROUNDS = 0.04, 3.0, 3
_MOST_ROUNDS = 40


class PosteriorPeak(NamedTuple):
    """``centre + factor @ z``, with standard normal z, is the density to second order."""

    centre: FloatArray
    factor: FloatArray
    height: float

    @property
    def log_mass(self) -> float:
        volume = np.linalg.slogdet(self.factor)[1] + len(self.centre) * np.log(2 * np.pi) / 2
        return float(self.height + volume)


def find_peak(
    log_density: Callable[[FloatArray], FloatArray], centre: FloatArray, factor: FloatArray
) -> PosteriorPeak:
    """Newton's method on differences, from a point of finite height and a guess of the factor."""
    stencil, slopes, bends = _stencil(len(centre))
    height, settled, calm = -np.inf, _SETTLED_EACH * len(centre), 0
    for _ in range(_MOST_ROUNDS):
        heights = log_density(centre + stencil @ factor.T)
        height = heights[0]
        if heights.min() == -np.inf:
            # The wall may be near only because the centre stands beside it.
            centre = centre + factor @ stencil[heights.argmax()]
            factor = factor / _NARROWING
            continue
        curvatures, axes = np.linalg.eigh(bends @ (height - heights))
        curvatures = np.maximum(np.abs(curvatures), _MOST_GROWTH**-2)
        axes = axes / np.sqrt(curvatures)
        factor, slope = factor @ axes, (slopes @ (heights - height)) @ axes
        move, gain = factor @ slope, slope @ slope / 2
        steady = np.abs(np.log(curvatures)).max() < np.log(_SAME_CURVATURE)
        if gain >= settled:
            trials = centre + _STRIDES * move
            heights = log_density(trials)
            if (gain := heights.max() - height) > 0:
                centre, height = trials[heights.argmax()], heights.max()
        calm = calm + 1 if gain < settled else 0
        if calm >= (1 if steady else _CALM_ROUNDS):
            break
    return PosteriorPeak(centre, factor, float(height))


@cache
def _stencil(size: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Offsets, and the matrices that take the rises there to the gradient and to the Hessian."""
    first, second = np.triu_indices(size, 1)
    unit = np.eye(size)
    moves = np.vstack([unit, unit[first] + unit[second]])
    picks = np.eye(1 + 2 * len(moves))
    forward, back = np.split(picks[1:], 2)
    both = forward + back
    bends = np.zeros((size, size, len(picks)))
    bends[range(size), range(size)] = both[:size]
    bends[first, second] = bends[second, first] = (both[size:] - both[first] - both[second]) / 2
    offsets = _STEP * np.vstack([np.zeros(size), moves, -moves])
    return offsets, (forward - back)[:size] / (2 * _STEP), bends / _STEP**2
