"""Predictive laws, and the quantiles of their mixture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled

# A search takes its last step from within so many standard normal deviations, mostly after two or
# three rounds. A jump in the cdf is found by halving, to this share of a deviation.
_TOLERANCE, _JUMP, _MOST_ROUNDS = 5e-5, 1e-10, 100
_ROUNDING = 1e-15  # of a value: no gap can be halved below it
_BESIDE = np.array([[-0.25], [0.25]])  # deviates about a quantile, which give the first slope
_FARTHEST_PART = 2.0  # in deviations: a part counts for no more in the first guess
_AT, _LOW, _HIGH, _LAST, _LAST_MISS, _CENTRE, _WIDTH = range(7)  # the rows of a search

# Student's tail is tabulated at even steps in t / (t + _BEND). Cubics through them are within 1e-5
# deviations up to the 99.9% quantile, and many times as fast as the incomplete beta function.
_STEPS, _BEND = 192, 3.0


class Law(Protocol):
    """The distribution of each of m unknown values."""

    def cdf(self, values: FloatArray) -> FloatArray:
        """The chance of being at most each of ``values``. Both are (k, m); NaN is ignored."""

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        """Shape (k, m), for k probabilities."""


@dataclass(frozen=True)
class Student:
    """Student's t at each of m places."""

    centre: FloatArray
    scale: FloatArray
    freedom: float | FloatArray

    def cdf(self, values: FloatArray) -> FloatArray:
        t = (values - self.centre) / self.scale
        if isinstance(self.freedom, np.ndarray):
            return stdtr(self.freedom, t)
        return _look_up(_tails(self.freedom), t.ravel()).reshape(t.shape)

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        return self.centre + self.scale * stdtrit(self.freedom, probabilities[:, None])


@dataclass(frozen=True)
class Mixture:
    """Laws, each after its share. The shares sum to 1."""

    parts: Sequence[tuple[float, Law]]

    def cdf(self, values: FloatArray) -> FloatArray:
        return np.asarray(sum(share * law.cdf(values) for share, law in self.parts))

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        """By the secant method between the parts' own quantiles, halving where it does badly."""
        shares, laws = zip(*self.parts, strict=True)
        if len(laws) == 1:
            return np.asarray(laws[0].quantiles(probabilities))
        own = np.array([law.quantiles(probabilities) for law in laws])
        targets, main = ndtri(probabilities), shares.index(max(shares))
        beside = laws[main].quantiles(ndtr(targets + _BESIDE).ravel()).reshape(2, *own.shape[1:])
        width = (beside[1] - beside[0]) / np.ptp(_BESIDE)
        width[~(width > 0)] = 1.0  # Counts, and values at a limit, can have equal quantiles.
        reach, centre = _FARTHEST_PART * width, own[main]
        found = centre + np.einsum("p,pkm->km", shares, (own - centre).clip(-reach, reach))
        unknown = np.full_like(found, np.nan)
        search = np.array([found, own.min(axis=0), own.max(axis=0), found, unknown, centre, width])
        trials = np.where(search[_LOW] < search[_HIGH], found, np.nan)
        for _ in range(_MOST_ROUNDS):
            misses = ndtri(np.minimum(self.cdf(trials), 1.0)) - targets[:, None]
            if not _advance(search.reshape(len(search), -1), misses.ravel(), trials.ravel()):
                break
        return search[_AT]


@compiled
def _advance(search: FloatArray, misses: FloatArray, trials: FloatArray) -> int:
    """Move each trial on, or make it NaN once its quantile is found. Returns how many are left."""
    left = 0
    for i in range(trials.size):
        if math.isnan(trials[i]):
            continue
        at, miss, last_miss, width = trials[i], misses[i], search[_LAST_MISS, i], search[_WIDTH, i]
        search[_LOW if miss < 0 else _HIGH, i] = at
        low, high, first = search[_LOW, i], search[_HIGH, i], math.isnan(last_miss)
        trial = at - miss * (width if first else (at - search[_LAST, i]) / (miss - last_miss))
        sound = low < trial < high and (first or 2 * abs(miss) < abs(last_miss))
        close, jump = not abs(miss) > _TOLERANCE, high - low < _JUMP * width + _ROUNDING * abs(at)
        if not sound:
            # In the arcsinh, even a wild upper bound in logs is near.
            centre = search[_CENTRE, i]
            middle = (math.asinh((low - centre) / width) + math.asinh((high - centre) / width)) / 2
            trial = at if close else high if jump else centre + width * math.sinh(middle)
        search[_AT, i], search[_LAST, i], search[_LAST_MISS, i] = trial, at, miss
        trials[i] = math.nan if close or jump else trial
        left += not (close or jump)
    return left


@lru_cache(maxsize=64)
def _tails(freedom: float) -> FloatArray:
    """The chance of exceeding each tabulated t, from one step below 0 to one beyond infinity."""
    steps = np.arange(-1, _STEPS)
    return np.append(stdtr(freedom, _BEND * steps / (steps - _STEPS)), [0.0, 0.0])


@compiled
def _look_up(tails: FloatArray, t: FloatArray) -> FloatArray:
    chances = np.empty(t.size)
    for i in range(t.size):
        if math.isnan(t[i]):
            chances[i] = t[i]
            continue
        place = _STEPS - _STEPS * _BEND / (abs(t[i]) + _BEND)
        step = min(int(place), _STEPS - 1)
        x, near = place - step, tails[step : step + 4]
        inner = (x + 1) * (x - 2) * ((x - 1) * near[1] - x * near[2]) * 0.5
        outer = x * (x - 1) * ((x + 1) * near[3] - (x - 2) * near[0]) * (1 / 6)
        chances[i] = 0.5 + math.copysign(0.5 - max(inner + outer, 0.0), t[i])
    return chances
