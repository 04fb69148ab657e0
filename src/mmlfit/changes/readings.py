"""The ways to rewrite a series that could be shortest: logarithms, a season, and mixed columns."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.changes.columns import decorrelated
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.seasons import SeasonGuess, guess_season, likely_season
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.core.extremes import TINY

# The log scale has this prior chance. A quick length must favour it by the first figure for it to
# be tried. One that favours logarithms, or a season, by the second spares the plain series.
_LOG_CHANCE, _HINT, CLEAR = 0.2, 3.0, 10.0
# So many steps between rows show which scale suits them.
_SAMPLE = 20_000


def scales(data: StandardSeries) -> list[StandardSeries]:
    """The series, or its logarithms, or both if either may suit it."""
    zero = -data.origin / data.unit
    if not (data.extremes[0] > zero).all():
        return [data]
    gain = _log_gain(data.value, zero, data.n // _SAMPLE + 1)
    if not gain > _HINT:
        return [data]
    value = np.log(data.value - zero[:, None])
    middle = np.nansum(value, axis=1) / data.observed
    logged = data.holding(
        value - middle[:, None],
        origin=middle + np.log(data.unit),
        unit=np.ones(len(value)),
        step=np.zeros(len(value)),
        jitter=data.jitter * np.exp(-2 * middle),
        log_cell=data.log_cell - middle @ data.observed,
        rewriting=data.rewriting._replace(logged=True, cost=-math.log(_LOG_CHANCE)),
    )
    plain = replace(data, rewriting=data.rewriting.charged(-math.log(1 - _LOG_CHANCE)))
    return [logged] if gain > CLEAR else [logged, plain]


def likely_readings(
    data: StandardSeries, periods: tuple[int, ...], season_length: int | None, seek: bool
) -> tuple[list[StandardSeries], SeasonGuess | None]:
    """The series less any season, and then less what its columns share. Also return that season.

    With ``seek``, a period that the calendar does not suggest may be found.
    """
    # A season, or a correlation, is that of what regressors leave.
    fitted = data.regressors and data.regressors.explained(data.value)
    rest = data if fitted is None else data.holding(data.value - fitted)
    if season_length is None:
        guess = likely_season(rest.on_clock(), periods, seek and not data.exact.all())
    else:
        guess = guess_season(rest.on_clock(), season_length) if season_length > 1 else None
    found = [_without(rest, guess)] if guess else []
    if not guess or (season_length is None and guess.gain < CLEAR):
        found.append(rest)
    if len(data.value) > 1:
        found = [decorrelated(one) or one for one in found]
    if fitted is not None:
        found = [one.holding(one.value + _unmixed(one, fitted)) for one in found]
    return found, guess


def _unmixed(data: StandardSeries, value: FloatArray) -> Any:
    mixing = data.rewriting.mixing
    return value if mixing is None else np.linalg.solve(mixing, value)


def _without(data: StandardSeries, guess: SeasonGuess) -> StandardSeries:
    cost = data.rewriting.cost + guess.cost + guess.pattern.cost
    rewriting = data.rewriting._replace(season=guess.pattern, cost=cost)
    return data.holding(data.value - guess.pattern.at(data.beats()), rewriting=rewriting)


@compiled
def _log_gain(value: FloatArray, zero: FloatArray, stride: int) -> float:
    """The nats that logarithms save, if the steps are Laplace noise about their mean."""
    gain = 0.0
    for c in range(len(value)):
        count, plain, logged, plain_size, log_size = 0, 0.0, 0.0, TINY, TINY
        for sized in (False, True):
            for t in range(1, value.shape[1], stride):
                now, last = value[c, t] - zero[c], value[c, t - 1] - zero[c]
                if math.isnan(now + last):
                    continue
                if sized:
                    plain_size += abs(now - last - plain / count)
                    log_size += abs(math.log(now / last) - logged / count)
                    gain -= math.log(now * last) / 2 if count > 1 else 0.0
                else:
                    count, plain, logged = (
                        count + 1,
                        plain + now - last,
                        logged + math.log(now / last),
                    )
        gain += count * (math.log(plain_size) - math.log(log_size)) if count > 1 else 0.0
    return gain
