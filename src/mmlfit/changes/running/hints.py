"""Quick signs of which fits are worth a try."""

import math
from itertools import pairwise

import numpy as np

from mmlfit.changes.data import StandardSeries
from mmlfit.changes.noise.rough import rough_noise
from mmlfit.changes.running.families import RunningFamily
from mmlfit.changes.running.fits import RunningFit
from mmlfit.changes.running.noise import FIRST_LAG, KURTOSIS, LARGEST, SECOND_LAG
from mmlfit.changes.running.records import FIRST_ORDER, SECOND_ORDER, WHITE, WILD
from mmlfit.changes.segments.normal import first_track
from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import TINY
from mmlfit.kernels.cutpoints.priors import prior_of
from mmlfit.kernels.cutpoints.track import Track

# A lag, or kurtosis, is hinted at by this chi-squared, and a wild row by an innovation of so many
# sd. A part of the memory may go if its own chi-squared is under the last figure.
_HINT, _WILD_HINT, _SMALL = 3.0, 3.3, 40.0
# Steps between rows with a higher correlation than this show no levels under the noise. Nor do
# those above the second figure, if such a share of their variance lasts for so many rows.
_NO_LEVELS, _WALK_LIKE, _LASTS, _LATER = -0.02, -0.2, 0.65, 8
# No step in a walk costs fewer nats than this.
_JUMP_COST = 8.0

CROWD = 10
"""Fewer cuts than this cost too little to hide a real step, or a smooth curve, among them."""


def level_lag(track: Track, variance: FloatArray) -> float | None:
    """The least correlation of neighbouring steps between rows, unless they are a walk's."""
    reach = 2 * np.sqrt(variance)[:, None]
    steps = np.maximum(np.minimum(track.value[:, 1:] - track.value[:, :-1], reach), -reach)
    steps = np.nan_to_num(steps) if track.gaps else steps
    steps -= steps.sum(axis=1, keepdims=True) / steps.shape[1]
    lagged = min(row[1:] @ row[:-1] / (row @ row or 1) for row in steps)
    if lagged > _NO_LEVELS:
        return None
    if lagged < _WALK_LIKE:
        return lagged
    paths = steps.cumsum(axis=1)
    moves = paths[:, _LATER:] - paths[:, :-_LATER]
    lasts = (moves**2).sum(axis=1) > _LASTS * _LATER * (steps**2).sum(axis=1)
    return None if lasts.all() else lagged


def is_walk(data: StandardSeries) -> bool:
    """Whether it wanders, and its steps show no levels under the noise."""
    if not data.outlasts(rough_noise(data.value).pacf[:, 0].max()):
        return False
    track = first_track(data, data.value)
    return level_lag(track, 1 / prior_of(track).precision) is None


def jumps_gain(fit: RunningFit) -> float:
    """The most that a walk would gain from steps at its largest innovations."""
    n, seen = fit.data.n, fit.state.innovation**2 * fit.state.weight
    left = np.sort(seen, axis=1).cumsum(axis=1)[:, ::-1][:, : n // 2]
    gains = n / 2 * np.log(left[:, :1] / np.maximum(left, TINY))
    return float((gains - _JUMP_COST * np.arange(n // 2)).max(axis=1).sum())


def is_overcut(fit: RunningFit) -> bool:
    """Whether many cuts may be a memory's swings, whose cost hides what the real steps save."""
    return bool(fit.family.memory) and not fit.wanders and len(fit.cuts) >= CROWD


def is_hinted(fit: RunningFit, family: RunningFamily) -> bool:
    """Whether a fit's innovations or cuts make a family that differs in one part worth a try."""
    old, rows = fit.family, fit.rows

    if family.tails > old.tails:
        if old.tails and not fit.is_twin:
            return True
        # A cut may be a jump that heavy tails would take, or half of a spike.
        bounds = [0, *fit.cuts.tolist(), fit.data.n]
        brief = min(b - a for a, b in pairwise(bounds)) <= 2 * fit.data.min_size
        if family.tails == WILD:
            return brief or max(row[LARGEST] for row in rows) > _WILD_HINT
        peaked = _squared(fit, [max(row[KURTOSIS] - 3, 0) for row in rows]) > 24 * _HINT
        return peaked or brief or old.varied or bool(old.memory and len(fit.cuts))
    if family.memory == old.memory:
        return family.sloped or not fit.is_bent
    if family.memory < min(old.memory, SECOND_ORDER):
        if old.memory > SECOND_ORDER:
            return family.memory == FIRST_ORDER or len(fit.cuts) > 0
        return _squared(fit, np.tanh(fit.state.shape[:, family.memory]).tolist()) < _SMALL
    if old.memory > FIRST_ORDER:
        return old.memory > SECOND_ORDER or max(fit.state.shape[:, 1].tolist()) > 0
    first, second = (_squared(fit, [row[lag] for row in rows]) for lag in (FIRST_LAG, SECOND_LAG))
    if old.memory == WHITE:
        return family.memory == FIRST_ORDER and first + second / 2 > _HINT
    negative = min(row[FIRST_LAG] for row in rows) < 0
    return first + second > _HINT and (family.memory == SECOND_ORDER or negative)


def _squared(fit: RunningFit, values: list[float]) -> float:
    """The chi-squared of a correlation in each column."""
    return fit.data.n * math.hypot(*values) ** 2 / len(values)
