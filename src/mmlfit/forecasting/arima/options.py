"""From users' options and a series to the space of structures."""

from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_count
from mmlfit.forecasting.arima.space import Orders, Space

MOST_VALUES = 2_000_000
MOST_STATE = 5_000_000
"""Of the number of values times the longest lag, which sets the filter's memory."""

# Past these, seasons get a Fourier pattern alone. Gaps make each step cost the period squared.
_LONGEST_PERIOD, _MOST_WORK, _MOST_WORK_WITH_GAPS = 200, 2e8, 2e7

_TRANSFORMS = {"auto": (True, False), "log": (True,), "none": (False,)}


def make_space(
    y: FloatArray,
    season_length: Any,
    order: Any,
    seasonal_order: Any,
    drift: bool | None,
    transform: str,
    width: int,
) -> Space:
    """``y`` runs from its first observed value to its last; ``width`` counts the regressors."""
    if y.size > MOST_VALUES:
        raise ValueError(f"y has {y.size:,} values; the limit is {MOST_VALUES:,}")
    if drift not in (None, True, False):
        raise ValueError(f"drift must be True, False or None, not {drift!r}")
    seasons = _seasons(season_length)
    if seasonal_order is not None and np.size(seasonal_order) == 4:
        *seasonal_order, given = seasonal_order
        period = as_count(given, "the period in seasonal_order", 0) or 1
        seasons = tuple(sorted({*seasons, float(period)} - {1.0}))
    else:
        period = next((int(season) for season in seasons if season.is_integer()), 1)
    orders, seasonal = _orders(order, "order"), _orders(seasonal_order, "seasonal_order")
    if any(seasonal) and period == 1:
        raise ValueError("seasonal_order needs a period: give season_length, or (P, D, Q, period)")
    if order is not None and seasonal_order is None and None not in orders:
        seasonal = (0, 0, 0)
    if order is None and seasonal_order is None and np.nanmin(y) == np.nanmax(y):
        # Every model fits a constant exactly, so the plainest is stated.
        orders, seasonal, seasons, period = (0, 0, 0), (0, 0, 0), (), 1
    if not any(seasonal) and not _suits_seasonal_arima(y, period):
        period, seasonal = 1, (0, 0, 0)
    _check_size(y.size, orders, seasonal, period)
    usable = tuple(season for season in seasons if season + 2 <= y.size)
    return Space(_logs(y, transform), orders, seasonal, drift, period, usable, width)


def _seasons(season_length: Any) -> tuple[float, ...]:
    lengths = np.ravel(season_length).tolist()
    for length in lengths:
        if not isinstance(length, int | float) or not (length == 1 or 2 <= length < np.inf):
            raise ValueError(f"a season's length is 1 for none, or at least 2; not {length!r}")
    return tuple(sorted({float(length) for length in lengths} - {1.0}))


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
        raise ValueError(
            f"y is too short: its {n} values leave none after {d} are differenced away"
        )
    if (lag := max(p, q) + d) * max(n, lag) > MOST_STATE:
        raise ValueError(
            f"a lag of {lag} is too long for {n:,} values; leave the orders free, "
            "and a long season gets a Fourier pattern"
        )


def _logs(y: FloatArray, transform: str) -> tuple[bool, ...]:
    if transform not in _TRANSFORMS:
        raise ValueError(f"transform must be one of {list(_TRANSFORMS)}, not {transform!r}")
    low, high = np.fmin.reduce(y), np.fmax.reduce(y)
    if transform == "log" and low <= 0:
        raise ValueError(f"a log transform needs positive values, but y has {low:g}")
    return (False,) if transform == "auto" and not 0 < low < high else _TRANSFORMS[transform]
