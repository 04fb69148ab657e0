"""The sums of earlier changes from which the next change is predicted.

A few running averages stand for hundreds of lags, and for a moving-average part. The choices were
made on hourly, daily and weekly series; no finer or richer one gained.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray

_RECENT, _AROUND_A_SEASON = range(4), (-1, 0, 1)  # single lags, as steps past a whole stride
_SHIFT_DECAY = 0.7  # Their prior scale falls as this power of the distance.
# The share of its weight that an average keeps: a step, a season, and a step beyond a season.
_STEP_MEMORIES, _SEASON_MEMORIES, _BLURS = (0.7, 0.9, 0.97, 0.993), (0.5, 0.85), (0.7, 0.93)
_BLUR_SCALE = 0.5  # the prior scale of a blurred lag, beside a sharp one's
_FADED = 0.01  # An average stops where its weights fall below this share of the first.


class Lags(NamedTuple):
    """``kernels[j, k]`` is the weight in sum j of the value k steps back."""

    kernels: FloatArray
    groups: IntArray  # sums whose coefficients share a prior variance


@lru_cache(maxsize=4)
def lags_of(seasons: tuple[float, ...], rows: int) -> Lags:
    """Recent changes and their averages; then, for each season, the last one and an average."""
    groups = [
        [_shifted(_average(1, 0.0, rows), shift) for shift in _RECENT],
        [_average(1, memory, rows) for memory in _STEP_MEMORIES],
    ]
    for season in seasons:
        for memories in ((0.0,), _SEASON_MEMORIES):
            sharp = [_average(season, memory, rows) for memory in memories]
            blurs = [_BLUR_SCALE * _average(1, blur, rows) for blur in _BLURS]
            near = [_shifted(one, shift) for one in sharp for shift in _AROUND_A_SEASON]
            groups.append(near + [np.convolve(one, blur) for one in sharp for blur in blurs])
    sums = [one for group in groups for one in group]
    changes = np.zeros((len(sums), max(one.size for one in sums)))
    for row, one in zip(changes, sums, strict=True):
        row[: one.size] = one
    members = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return Lags(np.diff(changes, prepend=0, append=0), members)


def _average(stride: float, memory: float, rows: int) -> FloatArray:
    """Fading weights at each stride back, within half the rows. A fraction is split in two."""
    count = math.ceil(math.log(_FADED) / math.log(memory)) if memory else 1
    weights = memory ** np.arange(max(min(count, int(rows / 2 / stride)), 1))
    parts, below = np.modf(stride * np.arange(1, weights.size + 1))
    places, shares = np.r_[below, below + 1], np.r_[weights * (1 - parts), weights * parts]
    return np.bincount(places.astype(np.int64), shares) / np.linalg.norm(weights)


def _shifted(weights: FloatArray, shift: int) -> FloatArray:
    moved = np.append(np.zeros(shift), weights) if shift > 0 else weights[-shift:]
    return moved * (1 + abs(shift)) ** -_SHIFT_DECAY
