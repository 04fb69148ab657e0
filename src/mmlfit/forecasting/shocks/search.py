"""Find a history's shocks: once roughly, then again under a pilot that the first cannot sway."""

import math
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.forecasting.history import History
from mmlfit.forecasting.pilot.filter import innovations
from mmlfit.forecasting.pilot.model import (
    FEWEST_VALUES,
    LOGS_FAVOURED,
    Pilot,
    PilotScale,
    open_scales,
    pilot_history,
)
from mmlfit.forecasting.shocks.scan import SHIFT, ScanResult, ScanRows, scan
from mmlfit.forecasting.unrest import FREEDOM

_CLIP = 3.0  # An error counts in the noise as at most so many sd.
_NEARBY = 15  # The noise is also judged among so many rows on each side,
_PHASE_PRIOR = 4  # and at each phase, shrunk as if by so many usual rows.
_ECHO = 0.4  # An error a season away that is this share of a shock makes it part of the season.
_ALIKE = 0.5  # So does a cycle that is nearer than this share of its distance from the usual.
_SETTLING, _HELD = 24, 0.5  # Over so many rows on each side, a shift keeps this share of its size.
_WILD = 20.0  # An error of so many sd is odd even as the last of a smooth series.
_LOOSE_SEASON = 50  # From this length, a yearly event can fall a row early or late.
_FEWEST_IN_SHIFT = 3  # Fewer rows at the end are a patch that has yet to close.


class Found(NamedTuple):
    """A shock in rows of the history, and on the pilot's scale. A shift runs on to the end."""

    start: int
    stop: int
    size: float
    usual: FloatArray | None  # what a patch's rows would have been; None for a shift
    cost: float
    length: float


_NO_SHOCKS: tuple[PilotScale, list[Found]] = PilotScale(False, 1.0), []


def find_shocks(history: History) -> tuple[PilotScale, list[Found]]:
    if not (usable := pilot_history(history)):
        return _NO_SHOCKS
    history, y = usable, usable.y
    pilot = Pilot.choose(history)[0]
    if not (rough := _scanned(y, pilot, pilot.rest, pilot.spread)).starts.any():
        return _NO_SHOCKS
    kept = history.observed & ~_in_patches(rough.starts)
    if np.count_nonzero(kept) < FEWEST_VALUES // 2:
        return _NO_SHOCKS
    # A shift is the best evidence on the scale, so that is chosen afresh.
    rivals = (_refitted(history, scale, pilot.season, rough, kept) for scale in open_scales(y))
    _, pilot, values = min(rivals, key=lambda rival: rival[0])
    errors = np.where(rough.starts != 0, np.inf, pilot.whitened(pilot.rest))
    spreads, rest = _spreads(errors, kept | (rough.starts != 0), pilot), values - pilot.pattern
    final = _scanned(y, pilot, rest, spreads)
    recurring = _recurring(final.errors, history.seasons)
    found = [one for one in _listed(final, pilot, rest, y) if not recurring[one.start]]
    if found and _is_turn(found[-1], pilot, y.size):
        found.pop()
    edges = np.array([0, *(one.start for one in found if one.usual is None), y.size])
    return pilot.scale, [
        one
        for one in found
        if (_held(one, rest, edges) if one.usual is None else _unlike_others(one, y, pilot.season))
    ]


def _is_turn(last: Found, pilot: Pilot, size: int) -> bool:
    """Whether odd last rows are better left to the families: in a smooth series, changes last."""
    if last.stop < size or last.usual is None or pilot.noise.white >= pilot.noise.walk:
        return False
    return last.usual.size > 1 or abs(last.size) < _WILD * pilot.spread


def _held(shift: Found, rest: FloatArray, edges: IntArray) -> bool:
    """Whether the levels on each side still differ, or a fall only began a slow return."""
    place = edges.searchsorted(shift.start)
    sides = rest[edges[place - 1] : shift.start][::-1], rest[shift.start : edges[place + 1]]
    before, after = (np.median(side[~np.isnan(side)][:_SETTLING]) for side in sides)
    return bool((after - before) / shift.size > _HELD)


def _unlike_others(patch: Found, y: FloatArray, season: float) -> bool:
    """Whether the usual values are no worse a match than the real ones for the cycles beside."""
    rows = np.arange(patch.start, patch.stop)
    both = np.array([y[rows], patch.usual])
    for others in (rows - round(season), rows + round(season)) if season else ():
        if others[0] >= 0 and others[-1] < y.size and rows.size < season:
            real, usual = np.nansum(np.abs(both - y[others]), axis=1)
            if real < _ALIKE * usual:
                return False
    return True


def _scanned(y: FloatArray, pilot: Pilot, rest: FloatArray, spreads: Any) -> ScanResult:
    seen = y[~np.isnan(y)]
    # Whole numbers cannot show less noise than their rounding.
    least = 0.0 if (seen % 1).any() else np.nan_to_num(pilot.scale.slopes(y)) / 2
    spreads = np.maximum(np.hypot(spreads, pilot.unsure), least)
    # The noise's size is itself uncertain, which lengthens its tails.
    freedom = 1 / (1 / FREEDOM + 1 / seen.size)
    return scan(ScanRows(rest, spreads, freedom, math.log(2 * seen.size)), pilot.noise)


def _refitted(
    history: History, scale: PilotScale, season: float, rough: ScanResult, kept: BoolArray
) -> tuple[float, Pilot, FloatArray]:
    """A pilot without the rough shocks, after its length; and the values that still have them."""
    pilot = Pilot.fit(scale.forward(history.y), scale, season)[1]
    values = pilot.unexplained(history)
    clean = _without(values, rough, _shift_sizes(pilot, values - pilot.pattern, rough))
    length, pilot = Pilot.fit(clean, scale, season, robust=False)
    jacobian = np.log(scale.slopes(history.y[kept][1:])).sum()
    return length - jacobian - LOGS_FAVOURED * scale.log, pilot, values


def _listed(result: ScanResult, pilot: Pilot, rest: FloatArray, y: FloatArray) -> list[Found]:
    sizes, time, found = _shift_sizes(pilot, rest, result), np.arange(y.size), []
    clean = _without(rest, result, sizes)
    known, least = ~np.isnan(clean), 0.0 if np.fmin.reduce(y) >= 0 else -np.inf
    level = np.interp(time, time[known], clean[known]) + sizes.cumsum()
    for start in np.flatnonzero(result.starts).tolist():
        cost, stop = float(result.costs[start]), start + int(result.starts[start])
        if result.starts[start] == SHIFT:
            if y.size - start >= _FEWEST_IN_SHIFT or result.starts[start + 1 :].any():
                found.append(Found(start, y.size, float(sizes[start]), None, cost, 0.0))
                continue
            stop = y.size
        rows = slice(start, stop)
        departures = result.departures[rows] if stop == y.size else (rest - level)[rows]
        size = departures[-1] if stop == y.size else np.nanmean(departures)
        if result.starts[start] == SHIFT:
            size = sizes[start]
        usual = pilot.scale.backward(pilot.scale.forward(y[rows]) - departures).clip(least)
        length = np.nansum(result.densities[rows] - np.log(pilot.scale.slopes(y[rows])))
        found.append(Found(start, stop, float(size), usual, cost, float(length)))
    return found


def _in_patches(starts: IntArray) -> BoolArray:
    inside = np.zeros(starts.size, dtype=bool)
    for start in np.flatnonzero(starts > 0):
        inside[start : start + starts[start]] = True
    return inside


def _without(values: FloatArray, result: ScanResult, sizes: FloatArray) -> FloatArray:
    return np.where(_in_patches(result.starts), np.nan, values - sizes.cumsum())


def _shift_sizes(pilot: Pilot, rest: FloatArray, result: ScanResult) -> FloatArray:
    """At each shift's row, its size by generalised least squares between the shifts about it."""
    sizes, edges = np.zeros(rest.size), np.flatnonzero(result.starts == SHIFT)
    if not edges.size:
        return sizes
    rest, edges = np.where(_in_patches(result.starts), np.nan, rest), np.r_[0, edges, rest.size]
    for before, start, after in zip(edges, edges[1:], edges[2:], strict=False):
        stretch = rest[before:after]
        columns = np.array([stretch, np.arange(before, after) >= start])
        values, step = innovations(columns, stretch, pilot.noise)[0]
        sizes[start] = values @ step / (step @ step)
    return sizes


def _recurring(errors: FloatArray, seasons: tuple[float, ...]) -> BoolArray:
    """Whether a like error came a season before or after, which the families can learn."""
    recurring = np.zeros(errors.size, dtype=bool)
    for season in seasons:
        slack = int(season >= _LOOSE_SEASON)
        for lag in range(round(season) - slack, min(round(season) + slack + 1, errors.size)):
            product = errors[lag:] * errors[:-lag]
            recurring[lag:] |= product > _ECHO * errors[lag:] ** 2
            recurring[:-lag] |= product > _ECHO * errors[:-lag] ** 2
    return recurring


def _spreads(errors: FloatArray, counted: BoolArray, pilot: Pilot) -> FloatArray:
    """Each row's noise: the whole series', or more if its neighbours or its phase have more."""

    def nearby(values: FloatArray) -> FloatArray:
        return np.convolve(values, np.ones(2 * _NEARBY + 1))[_NEARBY:-_NEARBY]

    squares, variances = errors**2, np.full(errors.size, pilot.spread**2)
    counts = np.maximum(nearby(counted.astype(np.float64)), 1)
    for _ in range(2):
        clipped = np.minimum(squares, _CLIP**2 * variances)
        overall = max(clipped.sum() / (counted.sum() - 1), pilot.spread**2)
        variances = np.maximum(nearby(clipped) / counts, overall)
    if pilot.season:
        phases = (np.arange(errors.size) % pilot.season).astype(np.int64)
        sums = np.bincount(phases, np.minimum(squares / variances, _CLIP**2))
        ratios = (sums + _PHASE_PRIOR) / (np.bincount(phases, counted) + _PHASE_PRIOR)
        variances *= np.maximum(ratios, 1)[phases]
    return np.sqrt(variances)
