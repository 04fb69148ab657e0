"""The ways to rewrite a series that could be shortest: logarithms, seasons, mixing and a curve."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.changes.columns import decorrelated
from mmlfit.changes.curve import best_curve
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.noise.rough import rough_noise
from mmlfit.changes.periods import likely_seasons
from mmlfit.changes.running.course import tamed
from mmlfit.changes.seasons import CLEAR, SeasonGuess, filled, guess_season
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.core.extremes import TINY
from mmlfit.kernels.cutpoints.moments import Moments, summarise
from mmlfit.kernels.cutpoints.priors import LevelPrior
from mmlfit.kernels.cutpoints.stated import least_squares
from mmlfit.kernels.cutpoints.windows import bounds_of

# The log scale has this prior chance. A quick length must favour it by so many nats for it to
# be tried.
_LOG_CHANCE, _HINT = 0.2, 3.0
# So many steps between rows show which scale suits them.
_SAMPLE = 20_000
# No cut costs a column more nats than this, beside what the chance fit of two free lines gains.
_CUT_COST = 12.0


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
    data: StandardSeries, periods: tuple[float, ...], season_length: int | None, seek: bool
) -> tuple[list[StandardSeries], list[SeasonGuess]]:
    """The series less any seasons, and then less what its columns share. Also return the seasons.

    With ``seek``, a period that the calendar does not suggest may be found.
    """
    # A season, or a correlation, is that of what regressors leave.
    fitted = data.regressors and data.regressors.explained(data.value)
    rest = data if fitted is None else data.holding(data.value - fitted)
    if season_length is None:
        guesses = likely_seasons(rest.on_clock(), periods, seek and not data.exact.all())
    else:
        guesses = [guess_season(rest.on_clock(), season_length)] if season_length > 1 else []
    found = [rest]
    for guess in guesses:
        doubted = season_length is None and not guess.is_clear(guess is not guesses[0])
        found = [guess.taken_from(found[0]), *(found[:1] if doubted else ())]
    if len(data.value) > 1:
        found = [decorrelated(one) or one for one in found]
    if fitted is not None:
        found = [one.holding(one.value + _unmixed(one, fitted)) for one in found]
    return found, guesses


def uncurved(data: StandardSeries, cuts: IntArray) -> StandardSeries | None:
    """The series less a gentle curve, if that fits it nearly as well as lines between the cuts."""
    value = filled(tamed(data)[0].value, np.arange(data.n))
    curve, left = best_curve(value, data.time, data.spread)
    track = data.track(LevelPrior(1.0, 0.0, 1.0), value)._replace(time=data.time)
    bounds = bounds_of(track, cuts)
    rival = least_squares(Moments.of(summarise(track, bounds))).innovations(track, bounds)
    own, other = (rough_noise(one).variance + data.jitter for one in (left, rival))
    if data.observed @ np.log(own / other) / 2 > _CUT_COST * len(cuts) * len(value):
        return None
    rewriting = data.rewriting.charged(curve.cost)._replace(curve=curve)
    return data.holding(data.value - curve.at(data.time), rewriting=rewriting)


def _unmixed(data: StandardSeries, value: FloatArray) -> Any:
    mixing = data.rewriting.mixing
    return value if mixing is None else np.linalg.solve(mixing, value)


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
