"""The ARIMA family: from users' options and a series to the space of structures, and its best."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_count
from mmlfit.core.score import Candidate
from mmlfit.forecasting.arima.measure import BRIEF_TOLERANCE, measure, tolerance_for
from mmlfit.forecasting.arima.search import Screened, StructureSearch
from mmlfit.forecasting.arima.space import Orders, StructureSpace, cost
from mmlfit.forecasting.calendar.year import WEEKS_IN_YEAR
from mmlfit.forecasting.contract import ForecastModel, has_long_autoregression
from mmlfit.forecasting.history import History
from mmlfit.forecasting.transforms import DataTransform, is_constant

MOST_STATE = 5_000_000  # of the values times the longest lag, which sets the filter's memory

# Past these, seasons get a Fourier pattern alone. Gaps make each step cost the period squared.
_LONGEST_PERIOD, _MOST_WORK, _MOST_WORK_WITH_GAPS = 200, 2e8, 2e7
# Past this product of the rows and the seasons, a brief search leaves patterns to the long
# autoregression.
_MOST_SEASONAL_WORK = 3000
# A season up to a year of months then gets a difference, with one of these orders: about a level
# that returns, or one that wanders. A search among more took three times as long and did no better.
# On hourly series no such model helped.
_LONGEST_USUAL, _USUAL_ORDERS, _USUAL_SEASONAL_ORDER = 12, ((2, 0, 1), (0, 1, 1)), (0, 1, 1)
_BRIEFLY_MEASURED = 3  # Beside other families, more change a forecast too little.


def arima_candidates(
    history: History, transforms: dict[str, DataTransform], seed: int, **given: Any
) -> Iterator[Candidate[ForecastModel]]:
    """The structures that could matter, with their MML08 lengths. ``given`` fixes some parts."""
    search = StructureSearch(history, transforms, _space(history, tuple(transforms), **given))
    for found in search.run(brief=False):
        tolerance = tolerance_for(history.y.size, found.length - search.best)
        yield _candidate(search, found, seed, tolerance)


def brief_arima_candidates(
    history: History, transforms: dict[str, DataTransform], seed: int
) -> Iterator[Candidate[ForecastModel]]:
    """The best few of a shorter search, for use beside other families."""
    space, rows = _space(history, tuple(transforms)), history.y.size
    if rows * sum(space.seasons) > _MOST_SEASONAL_WORK and has_long_autoregression(history):
        return _usual_candidates(history, transforms, seed, space)
    search = StructureSearch(history, transforms, space)
    best = search.run(brief=True)[:_BRIEFLY_MEASURED]
    return (_candidate(search, found, seed, BRIEF_TOLERANCE) for found in best)


def _usual_candidates(
    history: History, transforms: dict[str, DataTransform], seed: int, space: StructureSpace
) -> Iterator[Candidate[ForecastModel]]:
    """The shortest of the usual seasonal ARIMAs, which is cheap on a long series."""
    if not 1 < space.period <= _LONGEST_USUAL:
        return
    incomplete = len(space.seasons) > 1  # It knows only the shortest.
    space = space._replace(seasonal_order=_USUAL_SEASONAL_ORDER, drift=False, seasons=())
    spaces = (space._replace(order=order) for order in _USUAL_ORDERS)
    searches = [StructureSearch(history, transforms, one) for one in spaces]
    found = [(best, search) for search in searches for best in search.run(brief=True)[:1]]
    for best, search in sorted(found, key=lambda pair: pair[0].length)[:1]:
        candidate = _candidate(search, best, seed, BRIEF_TOLERANCE, incomplete)
        yield replace(candidate, model_cost=candidate.model_cost + math.log(len(searches)))


def _candidate(
    search: StructureSearch,
    found: Screened,
    seed: int,
    tolerance: float,
    incomplete: bool = False,
) -> Candidate[ForecastModel]:
    _, structure, mode, axes = found
    model, length = measure(search.design(structure), structure, mode, axes, seed, tolerance)
    model = replace(model, incomplete=incomplete)
    name, details = structure.describe(search.names)
    candidate = Candidate(name, cost(search.space, structure), length, model, details)
    return search.transforms[structure.transform].charge(candidate)


def given_period(seasonal_order: Any) -> int | None:
    if seasonal_order is None or np.size(seasonal_order) != 4:
        return None
    return as_count(seasonal_order[3], "the period in seasonal_order", 0) or 1


def _space(
    history: History,
    transforms: tuple[str, ...],
    order: Any = None,
    seasonal_order: Any = None,
    drift: bool | None = None,
) -> StructureSpace:
    if drift not in (None, True, False):
        raise ValueError(f"drift must be True, False or None, not {drift!r}")
    if period := given_period(seasonal_order):
        seasonal_order = seasonal_order[:3]
    else:
        period = next((int(season) for season in history.seasons if season.is_integer()), 1)
    orders, seasonal = _orders(order, "order"), _orders(seasonal_order, "seasonal_order")
    seasons = history.usable_seasons
    if any(seasonal) and period == 1 and WEEKS_IN_YEAR in history.seasons:
        period = round(WEEKS_IN_YEAR)
    if any(seasonal) and period == 1:
        raise ValueError("seasonal_order needs a period: give season_length, or (P, D, Q, period)")
    if order is not None and seasonal_order is None and None not in orders:
        seasonal = (0, 0, 0)
    if order is None and seasonal_order is None and is_constant(history):
        # Every model fits a constant exactly, so the plainest is stated.
        orders, seasonal, seasons, period = (0, 0, 0), (0, 0, 0), (), 1
    if not any(seasonal) and not _suits_seasonal_arima(history.y, period):
        period, seasonal = 1, (0, 0, 0)
    _check_size(history.y.size, orders, seasonal, period)
    return StructureSpace(transforms, orders, seasonal, drift, period, seasons, len(history.names))


def _orders(given: Any, name: str) -> Orders:
    if given is None:
        return None, None, None
    if np.shape(given) != (3,):
        raise ValueError(f"{name} must be three whole numbers, or None for each that is free")
    p, d, q = (None if k is None else as_count(k, f"each part of {name}", 0) for k in given)
    return p, d, q


def _suits_seasonal_arima(y: FloatArray, period: int) -> bool:
    most = _MOST_WORK_WITH_GAPS if np.isnan(y).any() else _MOST_WORK
    cheap = y.size * period**2 <= most and 2 * y.size * period <= MOST_STATE
    return 1 < period <= min(_LONGEST_PERIOD, y.size - 2) and cheap


def _check_size(n: int, orders: Orders, seasonal: Orders, period: int) -> None:
    p, d, q = (
        (own or 0) + period * (more or 0) for own, more in zip(orders, seasonal, strict=True)
    )
    if d >= n:
        raise ValueError(f"y is too short: differencing uses up {d} values, and it has {n}")
    if (lag := max(p, q) + d) * max(n, lag) > MOST_STATE:
        raise ValueError(
            f"a lag of {lag} is too long for {n:,} values; leave the orders free, "
            "and a long season gets a Fourier pattern"
        )
