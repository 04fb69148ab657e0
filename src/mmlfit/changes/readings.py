"""The ways to rewrite a series that could be shortest: logarithms, a season, and mixed columns."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.changes.columns import decorrelated
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.seasons import SeasonGuess, guess_season, likely_season
from mmlfit.core.arrays import FloatArray

# The log scale has this prior chance. A quick length must favour it by the first figure for it to
# be tried. One that favours logarithms, or a season, by the second spares the plain series.
_LOG_CHANCE, _HINT, _CLEAR = 0.2, 3.0, 10.0
# So many steps between rows show which scale suits them.
_SAMPLE = 20_000


def scales(data: StandardSeries) -> list[StandardSeries]:
    """The series, or its logarithms, or both if either may suit it."""
    lowest = (np.nanmin if data.gaps else np.min)(data.value, axis=1) * data.unit + data.origin
    if not (lowest > 0).all():
        return [data]
    stride = data.n // _SAMPLE + 1
    pairs = np.stack([data.value[:, 1::stride], data.value[:, :-1:stride]])
    pairs += (data.origin / data.unit)[:, None]
    logs = np.log(pairs)
    gain = _roughness(pairs) - _roughness(logs) - np.nansum(logs[0] + logs[1]) / 2
    if not gain > _HINT:
        return [data]
    value = np.log(data.value + (data.origin / data.unit)[:, None])
    middle = np.nanmean(value, axis=1)
    logged = data.holding(
        value - middle[:, None],
        origin=middle + np.log(data.unit),
        unit=np.ones(len(value)),
        step=np.zeros(len(value)),
        jitter=data.jitter * np.exp(-2 * middle),
        log_cell=data.log_cell - np.nansum(value),
        rewriting=data.rewriting._replace(logged=True, cost=-math.log(_LOG_CHANCE)),
    )
    plain = replace(data, rewriting=data.rewriting.charged(-math.log(1 - _LOG_CHANCE)))
    return [logged] if gain > _CLEAR else [logged, plain]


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
    doubted = guess and (guess.gain < _CLEAR)
    if not guess or (season_length is None and doubted):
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


def _roughness(pairs: FloatArray) -> float:
    """The length of the steps as Laplace noise about their mean, but for a constant."""
    total = 0.0
    for steps in pairs[0] - pairs[1]:
        steps = steps[~np.isnan(steps)]
        if len(steps) > 1:
            total += len(steps) * math.log(np.abs(steps - steps.mean()).mean() + 1e-300)
    return total
