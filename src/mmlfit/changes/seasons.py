"""Find a season's period and pattern from the steps between rows, which cuts hardly disturb."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.changes.data import StandardSeries
from mmlfit.changes.noise.rough import rough_noise
from mmlfit.changes.pattern import Pattern, noise_precision
from mmlfit.changes.turns import only_traces_steps
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.core.extremes import TINY
from mmlfit.kernels.cutpoints.priors import LevelPrior, new_track
from mmlfit.kernels.cutpoints.search import find_cuts
from mmlfit.kernels.cutpoints.track import Track, noise_filters

# A season whose quick length falls short by no more nats than this is still worth a try.
_DOUBTFUL = 2.0
# A step counts for no more than so many sd, taken from the quantile that holds 1.645 of them.
_CLIP, _QUANTILE = 4 / 1.645, 0.9
# Beyond that its density falls as this power.
_TAIL_POWER = 4
# With no calendar, a period is sought in so many first rows, and must repeat so often in them.
_SOUGHT, _FEWEST_CYCLES = 4096, 4
# So many rows settle a long period exactly.
_SHARPENED = 10 * _SOUGHT
# The periodogram is this many times finer than the rows resolve. Its background is taken over this
# factor in frequency each way, and so many more frequencies. Chance seldom gives a harmonic more
# nats than the last figure.
_FINER, _BAND, _BESIDE, _HARMONIC_PRICE = 8, 1.6, 5, 2.0
# Harmonics that gain so many nats for each row leak into others, and these factors are then tried.
_LEAKS, _FACTORS = 1.0, (2, 3, 5)
# Harmonics with this mean power are worth any price, so no period that lacks them is tried.
_NEEDED = 10
# Shorter periods gain nothing from blocks.
_BLOCKS_FROM = 16
# The rows in usual days, weeks and years, beside the short ones. Together they have this chance.
_CALENDARS, _CALENDAR_CHANCE = (72, 96, 144, 168, 288, 336, 365, 480, 672, 720), 1 / 16
# Flat stretches that take turns are changes, unless they fill a calendar's period or a day of hours
# or half hours, or repeat so often within one that is no longer than the last figure.
_SHORT_DAYS, _FEWEST_TURNS, _SHORT = (24, 48), 6, 60
# A day of minutes is too long to show in the first rows, so it is simply tried. It must gain this.
_MINUTES, _MINUTES_GAIN = 1440, 20.0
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


def likely_season(data: StandardSeries, periods: tuple[int, ...], seek: bool) -> SeasonGuess | None:
    """The best of a calendar's periods. Failing those, ``seek`` asks the values for one."""
    periods = tuple(period for period in periods if 2 * period <= data.observed.min())
    guesses = [guess_season(data, period, math.log(4 * len(periods))) for period in periods]
    if seek and all(guess.gain < 0 for guess in guesses):
        guesses += filter(None, [_found_season(data), _day_of_minutes(data)])
    worthy = (guess for guess in guesses if guess.gain > -_DOUBTFUL)
    return min(worthy, key=lambda guess: guess.length, default=None)


def guess_season(data: StandardSeries, period: int, cost: float = 0.0) -> SeasonGuess:
    """The pattern, in whichever shape is shortest in autoregressive noise."""
    values, rest, wild = _free_pattern(data, period)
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
    best = shapes[np.argmax(gains)]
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
        steps, wild = _tame_steps(filled(data.value - pattern[:, positions % period], positions))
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


def _tame_steps(value: FloatArray) -> tuple[FloatArray, float]:
    """The steps between rows, less their drift, and with none far beyond the rest."""
    steps = value[:, 1:] - value[:, :-1]
    middle, far = steps.shape[1] // 2, int(steps.shape[1] * _QUANTILE)
    centre = np.partition(steps, middle, axis=1)[:, middle, None]
    reach = _CLIP * np.partition(np.abs(steps - centre), far, axis=1)[:, far, None]
    excess = np.maximum(np.abs(steps - centre) / np.where(reach > 0, reach, np.inf), 1)
    steps = (steps - centre) / excess
    return steps - steps.mean(axis=1, keepdims=True), _TAIL_POWER * float(np.log(excess).sum())


def _period_costs() -> FloatArray:
    """What it costs to name each period that the values may show. Dates' own have a quarter."""
    periods = np.arange(_SOUGHT + 1)
    chance = 1 / np.maximum(4 * periods * (periods - 1), 1)
    chance[list(_CALENDARS)] += _CALENDAR_CHANCE / len(_CALENDARS)
    return -np.log(chance)


_PERIOD_COSTS = _period_costs()


def _day_of_minutes(data: StandardSeries) -> SeasonGuess | None:
    head, cost = data.first(_SHARPENED), _PERIOD_COSTS[_MINUTES]
    if head.observed.min() < _FEWEST_CYCLES * _MINUTES:
        return None
    if (guess := guess_season(head, _MINUTES, cost)).gain < _MINUTES_GAIN:
        return None
    return guess if head is data else guess_season(data, _MINUTES, cost)


def _found_season(data: StandardSeries) -> SeasonGuess | None:
    positions = data.positions()[:_SOUGHT]
    size = int(positions.searchsorted(2 * _SOUGHT))
    if size < 4 * _FEWEST_CYCLES or np.isnan(data.value[:, :size]).all(axis=1).any():
        return None
    value = filled(data.value[:, :size], positions[:size])
    head = data.first(size)
    n = value.shape[1]
    power = np.abs(np.fft.rfft(_flattened(value), _FINER * 2 ** (n - 1).bit_length())) ** 2
    period, gain = _strongest_period(power, n, _PERIOD_COSTS[: n // _FEWEST_CYCLES + 1])
    if gain < 0:
        return None

    def guess(period: int, rows: StandardSeries = head) -> SeasonGuess:
        return guess_season(rows, period, _PERIOD_COSTS[period])

    # What leaks from strong harmonics may favour a multiple of their period.
    best = guess(period)
    for factor in _FACTORS if gain > _LEAKS * n else ():
        while (period := best.pattern.period) % factor == 0 and period > factor:
            lost = best.power[np.arange(period) % factor > 0]
            if lost.mean() > _NEEDED or (other := guess(period // factor)).length >= best.length:
                break
            best = other
    period = best.pattern.period
    # Few cycles hardly tell a long period from its neighbours, so more rows are asked.
    if period**2 > 2 * n and head is not data:
        best = guess(period, head := data.first(_SHARPENED))
    for step in (-1, 1) if period**2 > 2 * n else ():
        while 2 < (near := best.pattern.period + step) <= n // 2:
            if (other := guess(near, head)).length >= best.length:
                break
            best = other
    period = best.pattern.period
    usual = period in _SHORT_DAYS + _CALENDARS or period <= min(_SHORT, data.n / _FEWEST_TURNS)
    if best.gain < -_DOUBTFUL or (
        not usual and only_traces_steps(value, data.jitter, best.pattern)
    ):
        return None
    best = best if head is data else guess(period, data)
    # Changes at about even intervals gain in AR noise too, but hardly in the periodogram.
    return best._replace(gain=min(best.gain, gain))


def _flattened(value: FloatArray) -> FloatArray:
    """What each row adds to the last one's share of it, so that no trend leaks into a harmonic."""
    flat = value[:, 1:] - np.maximum(rough_noise(value).pacf[:, :1], 0) * value[:, :-1]
    return flat - flat.sum(axis=1, keepdims=True) / flat.shape[1]


@compiled
def _strongest_period(power: FloatArray, n: int, costs: FloatArray) -> tuple[int, float]:
    """The period whose first harmonics stand highest above their background, and its gain."""
    columns, top, longest = power.shape[0], power.shape[1] - 1, len(costs) - 1
    logs, gains = np.zeros(n // 2 + 1), np.zeros((longest + 1, longest // 2 + 1))
    background = np.empty(n // 2 + 2)
    for c in range(columns):
        for i in range(1, n // 2 + 1):
            logs[i] = logs[i - 1] + math.log(power[c, 2 * i * top // n] + TINY)
        for i in range(len(background)):
            low, high = max(int(i / _BAND) - _BESIDE, 0), min(int(i * _BAND) + _BESIDE, n // 2)
            background[i] = math.exp((logs[high] - logs[low]) / (high - low) + np.euler_gamma)
        for period in range(2, longest + 1):
            for wave in range(1, period // 2 + 1):
                own = power[c, int(2 * top * wave / period + 0.5)] / background[n * wave // period]
                gains[period, wave] += own / (1 + (2 * wave == period)) - _HARMONIC_PRICE
    best, most = 2, -np.inf
    for period in range(2, longest + 1):
        total = -costs[period] - columns * _HARMONIC_PRICE
        for wave in range(1, period // 2 + 1):
            total += gains[period, wave]
            if total > most:
                best, most = period, total
    return best, most
