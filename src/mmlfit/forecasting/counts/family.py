"""The family of counts: which series it suits, and its candidates."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.precision import Precision
from mmlfit.core.score import Candidate
from mmlfit.forecasting.contract import ForecastModel
from mmlfit.forecasting.counts.model import CountEffects, CountModel, CountTrend, split
from mmlfit.forecasting.counts.part import CountPart
from mmlfit.forecasting.counts.recursion import CountGrid
from mmlfit.forecasting.history import History
from mmlfit.forecasting.transforms import DataTransform, is_constant

DISCOUNTS = np.array([1, 0.995, 0.98, 0.95, 0.92, 0.88, 0.82, 0.72, 0.5])
# In typical sales: effects that switch demand on and off, and those of about 100% and 35%.
STRENGTHS = np.array([1 / 8, 1.0, 8.0])
_POWERS = np.linspace(0, 1, 8)  # of the top dispersion, which make the grid
_LEAST_TOP_DISPERSION = 3.0  # Even sales of single units can come in bursts.
_EFFECT_ODDS = 0.1  # of each season, and of X: with few sales, chance patterns are common
# A trend is a change in the log of the rate over the series, of up to so many steps of this size.
_MOST_STEPS, _TREND_STEP, _STEP_RATIO, _TREND_CHANCE = 10, 0.4, 0.8, 0.2
_PLAIN_TREND = 6.0  # in nats: a fainter one is no better than a level that drifts
# The densities take ten times as long, so they are not tried where small counts beat the best that
# can be hoped of them: a plain normal code, which pays so many nats for its name and parameters,
# less so many for each value that is not zero. Set on real counts of 9 to 300 values.
_PLAIN_NAMING, _HOPE = 6.0, 0.15
# Above this mean, and with few zeros, densities describe counts as well and know more shapes.
_LARGE, _FEW_ZEROS = 20, 0.1
_MOST_CELLS = 1e6  # Finer amounts are counted in steps of the largest over this.
_MOST_VALUES = 200_000  # The chances of all rows at all points must fit in memory.


def count_candidates(
    history: History, transforms: dict[str, DataTransform], seed: int
) -> Iterator[Candidate[ForecastModel]]:
    """The shortest of: counts, or sales that each have a size; with or without effects."""
    if "none" not in transforms or not (step := count_step(history)):
        return
    counts = np.rint(history.y / step)
    found = (_with_seasons(history, counts, step, one) for one in _regressions(history))
    cost, model = min(found, key=_length)
    rivals = [(cost - math.log1p(-_TREND_CHANCE), model)]
    if steps := _trend_steps(counts):
        trend = CountTrend(_TREND_STEP * steps, history.first, counts.size)
        # The chances of 1, 2, 3 ... steps each way fall by a constant ratio.
        cost -= math.log(_TREND_CHANCE / 2 * (1 - _STEP_RATIO) * _STEP_RATIO ** (abs(steps) - 1))
        trending = _fitted(history, counts, step, model.effects._replace(trend=trend))
        rivals += [(cost, one) for one in trending]
    cost, model = best = min(rivals, key=_length)
    model = replace(model, unrivalled=_is_unrivalled(history, counts, _length(best)))
    name, details = _describe(model, history.names)
    yield Candidate(name, cost, model.length(history, seed), model, details)


def _length(named: tuple[float, CountModel]) -> float:
    return named[0] + sum(part.one_part for part in named[1].parts)


def _trend_steps(counts: FloatArray) -> int:
    """The trend on the grid that a Poisson regression finds likeliest; 0 unless it is plain."""
    seen = np.flatnonzero(counts == counts)
    values, time = counts[seen], seen / counts.size
    if not (total := values.sum()):
        return 0
    steps = np.arange(-_MOST_STEPS, _MOST_STEPS + 1)
    changes = _TREND_STEP * steps
    gains = changes * (values @ time) - total * np.log(np.exp(np.outer(changes, time)).mean(axis=1))
    dispersion = max(np.mean(np.diff(values) ** 2) / (2 * values.mean()), 1)
    return int(steps[gains.argmax()]) if gains.max() > _PLAIN_TREND * dispersion else 0


def count_step(history: History) -> float:
    """The unit in which the values are counts, or 0 if they are better not taken so."""
    values = history.y[history.observed]
    if values.min() < 0 or history.y.size > _MOST_VALUES:
        return 0.0
    if is_constant(history):
        return float(values[0] == 0)
    sparse = np.count_nonzero(values) < (1 - _FEW_ZEROS) * values.size
    if not sparse and np.diff(np.unique(values)).min() * _LARGE < values.mean():
        return 0.0
    whole = values.max() < _MOST_CELLS and not (values % 1).any()
    plain = whole and np.gcd.reduce(values.astype(np.int64)) == 1  # the usual case, told quickly
    step = 1.0 if plain or (precision := Precision(values)).whole else precision.finest
    step = max(step, values.max() / _MOST_CELLS)
    cells = values / step
    return (
        step if sparse or (cells.mean() <= _LARGE and np.allclose(cells, np.rint(cells))) else 0.0
    )


def _regressions(history: History) -> Iterator[CountEffects]:
    yield CountEffects()
    if history.names:
        rows = history.regressors[history.observed]
        yield CountEffects((), tuple(rows.mean(axis=0)), tuple(np.ptp(rows, axis=0)))


def _with_seasons(
    history: History, counts: FloatArray, step: float, effects: CountEffects
) -> tuple[float, CountModel]:
    """Each season that came round twice joins the effects in turn, if it pays for its name."""
    seasons = [season for season in history.seasons if 2 * season <= history.y.size]
    none = (len(seasons) + bool(history.names)) * math.log1p(_EFFECT_ODDS)

    def shortest(effects: CountEffects) -> tuple[float, CountModel]:
        cost = none - effects.terms * math.log(_EFFECT_ODDS)
        return min(((cost, one) for one in _fitted(history, counts, step, effects)), key=_length)

    best = shortest(effects)
    for season in seasons:
        taken = best[1].effects
        best = min(best, shortest(taken._replace(seasons=(*taken.seasons, season))), key=_length)
    return best


def _fitted(
    history: History, counts: FloatArray, step: float, effects: CountEffects
) -> Iterator[CountModel]:
    columns = effects.columns(history)

    def part(values: FloatArray, binary: bool = False) -> CountPart:
        # The size of the sale that a typical unit is part of bounds the dispersion.
        seen = values[values == values]
        size = max(seen @ seen / max(seen.sum(), 1), 1)
        top = max(2 * size, _LEAST_TOP_DISPERSION)
        dispersions = np.zeros(1) if binary else top**_POWERS
        strengths = size * STRENGTHS if columns.size else np.ones(1)
        rows = np.repeat(DISCOUNTS, strengths.size), np.tile(strengths, DISCOUNTS.size)
        return CountPart.fit(values, columns, CountGrid(*rows, dispersions))

    yield CountModel(step, effects, part(counts))
    if (counts == 0).any():
        sold, sizes = split(counts)
        yield CountModel(step, effects, part(sizes), part(sold, binary=True))


def _is_unrivalled(history: History, counts: FloatArray, length: float) -> bool:
    values = counts[history.observed]
    if values.mean() > _LARGE:
        return False
    if not values.any():  # A density would be certain of 0 for ever.
        return True
    plain = _plain_length(history, counts[:, None])
    if history.names:
        # A density's regressors add to the level, which factors on a rate near 0 are slow to match.
        naming = len(history.names) / 2 * math.log(values.size) - math.log(_EFFECT_ODDS)
        if _plain_length(history, np.column_stack([history.regressors, counts])) + naming < plain:
            return False
    return length < plain + _PLAIN_NAMING - _HOPE * int(np.count_nonzero(values))


def _plain_length(history: History, table: FloatArray) -> float:
    """The shortest normal code of the last column given the others, as levels or as changes."""
    seen = table[history.observed]
    lags = [1, *map(round, history.usable_seasons)]
    changes = [seen - seen.mean(axis=0), *(table[lag:] - table[:-lag] for lag in lags)]
    changes = [one[~np.isnan(one[:, -1])] for one in changes]
    # Each count stands for its cell, whose variance is a twelfth.
    variance = min(_unexplained(one) for one in changes if 2 * len(one) >= len(seen)) + 1 / 12
    return (len(seen) - 1) / 2 * math.log(2 * math.pi * math.e * variance)


def _unexplained(table: FloatArray) -> float:
    X, y = table[:, :-1], table[:, -1]
    return float(np.mean((y - X @ np.linalg.lstsq(X, y, rcond=None)[0]) ** 2))


def _describe(model: CountModel, names: tuple[str, ...]) -> tuple[str, dict[str, object]]:
    regressors = list(names) if model.effects.centres else []
    parts = [*(f"a season of {season:g}" for season in model.effects.seasons), *regressors]
    parts += ["a trend"] * bool(model.effects.trend.change)
    name = "Intermittent demand" if model.sales else "Counts"
    name += f" with {', '.join(parts)}" if parts else ""
    return name, {"family": "counts", "log": False, "regressors": regressors}
