"""A history and its forecast, in the plain arrays that plots take."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.forecasting.history import History


def drawn_times(history: History, ahead: int = 0) -> Any:
    """As `History.times`, but by the local clock, and with numbers such as 202403 as dates."""
    calendar, stop = history.calendar, history.first + history.y.size + ahead
    local = None if calendar is None else calendar.wall_times(max(stop - calendar.size, 0))
    return history.times(ahead) if local is None else local[history.first : stop]


def draw_forecast(
    history: History,
    forecast: Mapping[str, Any],
    shocks: Sequence[Any],
    ax: Any = None,
    **labels: Any,
) -> Any:
    from mmlfit.plots.forecast import plot_fan

    given, drawn = history.times(), drawn_times(history, len(forecast["mean"]))
    places = (np.searchsorted(given, [shock.start, shock.end]) for shock in shocks)
    moved = [
        replace(shock, start=drawn[start], end=drawn[end])
        for shock, (start, end) in zip(shocks, places, strict=True)
    ]
    return plot_fan(history.y, forecast, ax, times=drawn, shocks=moved, **labels)
