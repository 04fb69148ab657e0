"""Which seasons a series has: those that its dates suggest, or that its values show."""

import math

import numpy as np

from mmlfit.changes.data import StandardSeries
from mmlfit.changes.noise.rough import rough_noise
from mmlfit.changes.rings import only_traces_steps
from mmlfit.changes.seasons import SeasonGuess, filled, guess_season
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.core.extremes import TINY

# A season whose quick length falls short by no more nats than this is still worth a try.
_DOUBTFUL = 2.0
# With no calendar, a period is sought in so many first rows, and must repeat so often in them.
_SOUGHT, _FEWEST_CYCLES = 4096, 4
# So many rows settle a long period exactly.
_SHARPENED = 10 * _SOUGHT
# The periodogram is this many times finer than the rows resolve. Its background is taken over this
# factor in frequency each way, and so many more frequencies. Chance seldom gives a harmonic more
# nats than the last figure.
_FINER, _BAND, _BESIDE, _HARMONIC_PRICE = 8, 1.6, 5, 2.0
# Harmonics that gain so many nats for each row leak into others, and these factors are then tried.
_LEAKS, _FACTORS = 1.0, (2, 3, 5, 7, 11, 13, 17, 19)
# Harmonics with this mean power are worth any price, so no period that lacks them is tried.
_NEEDED = 10
# The rows in usual days, weeks and years, beside the short ones. Together they have this chance.
_CALENDARS, _CALENDAR_CHANCE = (72, 96, 144, 168, 288, 336, 365, 480, 672, 720), 1 / 16
# Flat stretches that take turns are changes, unless they fill a calendar's period or a day of hours
# or half hours, or repeat so often within one that is no longer than the last figure.
_SHORT_DAYS, _FEWEST_TURNS, _SHORT = (24, 48), 6, 60
# A day of minutes is too long to show in the first rows, so it is simply tried. It must gain this.
_MINUTES, _MINUTES_GAIN = 1440, 20.0
# A year of weeks or days has these many more, on average.
_YEARS = {round(year): year for year in 365.2425 * np.array([1, 5, 7]) / 7}
# A whole period serves until it has slipped from the true one by so many ticks.
_SLIP = 0.5
# A second season that no dates suggest is sought from so many rows on.
_ROWS_FOR_TWO = 256


def likely_seasons(
    data: StandardSeries, periods: tuple[float, ...], seek: bool
) -> list[SeasonGuess]:
    """The best season, and if that is clear, the best in what it leaves."""
    first = _likely_season(data, periods, seek)
    if not first or not first.is_clear(second=False):
        return [first] if first else []
    pattern = first.pattern
    others = tuple(period for period in periods if pattern.period % round(period))
    seek &= data.n >= _ROWS_FOR_TWO and not periods
    second = (others or seek) and _likely_season(first.taken_from(data), others, seek)
    if not second or not pattern.period % second.pattern.period:
        return [first]
    if second.pattern.period < pattern.period:
        # The longer pattern has taken what it could of the shorter.
        ticks = pattern.period / pattern.pace
        first = guess_season(second.taken_from(data), ticks, first.cost)._replace(gain=first.gain)
    return [first, second]


def _likely_season(
    data: StandardSeries, periods: tuple[float, ...], seek: bool
) -> SeasonGuess | None:
    """The best of a calendar's periods. Failing those, ``seek`` asks the values for one."""
    periods = tuple(period for period in periods if 2 * round(period) <= data.observed.min())
    guesses = []
    for ticks in periods:
        whole = guess_season(data, round(ticks), math.log(4 * len(periods)))
        guesses += _with_fraction(data, whole, ticks)
    if seek and all(guess.gain < 0 for guess in guesses):
        for whole in filter(None, [_found_season(data), _day_of_minutes(data)]):
            guesses += _with_fraction(data, whole, whole.pattern.period)
    worthy = (guess for guess in guesses if guess.gain > -_DOUBTFUL)
    return min(worthy, key=lambda guess: guess.length, default=None)


def _with_fraction(data: StandardSeries, whole: SeasonGuess, ticks: float) -> list[SeasonGuess]:
    """Add the season of so many ticks, or of a year, if the whole period slips from it."""
    period = whole.pattern.period
    ticks = _YEARS.get(period, ticks)
    if data.positions()[-1] * abs(1 - period / ticks) < _SLIP:
        return [whole]
    return [whole, guess_season(data, ticks, whole.cost + math.log(2))]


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
