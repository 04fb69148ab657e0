"""Find a season's pattern from the steps between rows, which cuts hardly disturb."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmlfit.changes.data import StandardSeries
from mmlfit.changes.noise.rough import rough_noise
from mmlfit.changes.pattern import Pattern, noise_precision
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.priors import LevelPrior, new_track
from mmlfit.kernels.cutpoints.search import find_cuts
from mmlfit.kernels.cutpoints.track import Track, noise_filters

CLEAR = 10.0
"""A quick length that favours a season, or logarithms, by so many nats spares the plain series."""

# A step counts for no more than so many sd, taken from the quantile that holds 1.645 of them.
_CLIP, _QUANTILE = 4 / 1.645, 0.9
# Beyond that its density falls as this power.
_TAIL_POWER = 4
# Shorter periods gain nothing from blocks.
_BLOCKS_FROM = 16
# Gaps are filled from the pattern, and the pattern found again, so many times.
_FILLINGS = 3


class SeasonGuess(NamedTuple):
    """``cost`` names the period, and ``gain`` is about what the season saves after all costs.

    That is in its own noise, so periods are compared by their ``length``. ``power`` is each
    harmonic's squared size, in standard errors.
    """

    pattern: Pattern
    cost: float
    gain: float
    length: float
    power: FloatArray

    def is_clear(self, second: bool) -> bool:
        """Beside another season, the rough noise flatters each shape by up to about a nat."""
        return self.gain > CLEAR + second * self.pattern.size

    def taken_from(self, data: StandardSeries) -> StandardSeries:
        rewriting = data.rewriting.charged(self.cost + self.pattern.cost)
        rewriting = rewriting._replace(seasons=(*rewriting.seasons, self.pattern))
        return data.holding(data.value - self.pattern.at(data.beats()), rewriting=rewriting)


def guess_season(data: StandardSeries, ticks: float, cost: float = 0.0) -> SeasonGuess:
    """The pattern of so many ticks, in whichever shape is shortest in autoregressive noise."""
    period = round(ticks)
    values, rest, wild = _free_pattern(data.on_clock(period / ticks), period)
    free, (pacf, terms, variance) = Pattern(values, period // 2), rough_noise(rest)
    variance = variance * data.n / max(data.n - period, 1) + data.jitter
    precision = noise_precision(period, terms, variance)
    waves = np.fft.fft(values, norm="ortho")
    certainty = precision * (data.observed / period)[:, None]

    power = certainty * np.abs(waves) ** 2
    whole = power.sum() / 2

    def gain(pattern: Pattern) -> float:
        left = waves - np.fft.fft(pattern.values, norm="ortho")
        fit = whole - (certainty * np.abs(left) ** 2).sum() / 2
        return fit + pattern.log_z(np.ones(1), data.observed, precision)[0] - pattern.cost - cost

    # A harmonic whose two parts have this power z saves about z - ln(1 + z), less its price.
    totals, counts = power[:, 1 : period // 2 + 1].cumsum(axis=1), np.arange(1, period // 2 + 1)
    count = 1 + int((totals - counts * (1 + np.log1p(totals / counts))).sum(axis=0).argmax())
    shapes = [free]
    if count < period // 2:
        shapes.append(Pattern(np.fft.irfft(np.fft.rfft(values)[:, : count + 1], period), count))
    if period >= _BLOCKS_FROM and count > 1:
        own = data.observed / period / variance
        prior = LevelPrior(own, 0.0, values.std(axis=1) + own**-0.5)
        track = new_track(prior, values)._replace(filters=noise_filters(pacf))
        if (blocks := phase_blocks(track)).any():
            means = np.array([np.bincount(blocks, row) for row in values]) / np.bincount(blocks)
            shapes.append(Pattern(means[:, blocks], blocks=blocks))
    gains = list(map(gain, shapes))
    length = wild + data.observed @ np.log(variance) / 2 + whole - max(gains)
    best = replace(shapes[np.argmax(gains)], pace=period / ticks)
    return SeasonGuess(
        best, cost, max(gains), length - len(values) * period / 2, power.mean(axis=0)
    )


def phase_blocks(track: Track) -> IntArray:
    """Number the blocks of a track of phases. The cycle is opened at its largest step."""
    period = track.value.shape[1]
    turn = int(np.abs(track.value - np.roll(track.value, 1, axis=1)).sum(axis=0).argmax())
    value, weight = (np.roll(field, -turn, axis=1) for field in (track.value, track.weight))
    track = track._replace(value=value, weight=weight)
    cuts = find_cuts(track, lambda k: math.log(period / k)).cuts
    return np.roll(cuts.searchsorted(np.arange(period), side="right"), turn)


def _free_pattern(data: StandardSeries, period: int) -> tuple[FloatArray, FloatArray, float]:
    """Sum the typical step into each phase.

    Also return the series without it or any wild step, and about what naming those would cost.
    """
    positions, columns = data.positions(), len(data.value)
    grid = np.full((columns, (positions[-1] // period + 1) * period + 1), np.nan)
    grid[:, 1 + positions] = data.value
    ordered = np.sort(np.diff(grid).reshape(columns, -1, period), axis=1)
    seen = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None]
    low, high = (np.take_along_axis(ordered, i, axis=1) for i in ((seen - 1) // 2, seen // 2))
    typical = np.where(seen > 0, (low + high) / 2, 0.0)[:, 0]
    phase = np.arange(positions[-1] + 1) % period
    visits = np.maximum(np.bincount(phase[1:], minlength=period), 1)
    for _ in range(_FILLINGS if data.gaps or data.ticks is not None else 1):
        pattern = np.cumsum(typical - typical.mean(axis=1, keepdims=True), axis=1)
        steps, wild = tame_steps(filled(data.value - pattern[:, positions % period], positions))
        more = np.array([np.bincount(phase[1:], row, period) for row in steps]) / visits
        typical = typical + more
    pattern = np.cumsum(typical - typical.mean(axis=1, keepdims=True), axis=1)
    rest = (steps - more[:, phase[1:]]).cumsum(axis=1)
    return pattern - pattern.mean(axis=1, keepdims=True), rest, wild


def filled(value: FloatArray, positions: IntArray) -> FloatArray:
    """The columns at every tick, with straight lines across their gaps."""
    seen = ~np.isnan(value)
    if positions[-1] < len(positions) and seen.all():
        return value
    ticks = np.arange(positions[-1] + 1)
    rows = zip(seen, value, strict=True)
    return np.array([np.interp(ticks, positions[kept], row[kept]) for kept, row in rows])


def tame_steps(value: FloatArray) -> tuple[FloatArray, float]:
    """The steps between rows, less their drift, and with none far beyond the rest."""
    steps = value[:, 1:] - value[:, :-1]
    middle, far = steps.shape[1] // 2, int(steps.shape[1] * _QUANTILE)
    centre = np.partition(steps, middle, axis=1)[:, middle, None]
    reach = _CLIP * np.partition(np.abs(steps - centre), far, axis=1)[:, far, None]
    excess = np.maximum(np.abs(steps - centre) / np.where(reach > 0, reach, np.inf), 1)
    steps = (steps - centre) / excess
    return steps - steps.mean(axis=1, keepdims=True), _TAIL_POWER * float(np.log(excess).sum())
