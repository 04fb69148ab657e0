"""Past forecasts, over what then happened."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mmlfit.plots.forecast import draw_bands, draw_series
from mmlfit.plots.style import BLUE, GREY, get_axes, label, legend, time_axis

_LEAST_CONTEXT = 24  # Rows before the first window, of which there are as many as in two windows.
_MOST_ORIGINS_MARKED = 20  # More lines would hide the data.


def plot_backtest(
    y: Any,
    times: Any,
    rows: Any,
    forecasts: Mapping[str, Any],
    ax: Axes | None = None,
    *,
    title: str | None = "Backtest",
    y_label: str | None = None,
) -> Axes:
    """``rows``, and each of ``forecasts``, has a row for each window and a column for each step."""
    ax, (windows, h) = get_axes(ax), rows.shape
    shown = slice(max(rows[0, 0] - max(2 * h, _LEAST_CONTEXT), 0), None)
    draw_series(ax, times[shown], y[shown], label="data", zorder=3)
    # Each forecast holds for half a step either way, so that even a single step has a width.
    half = np.median(np.diff(times)) / 2
    ends = np.column_stack([times[rows[:, 0]] - half, times[rows], times[rows[:, -1]] + half])
    span = np.pad(ends, [(0, 0), (0, 1)], mode="edge").ravel()
    gaps = np.full((windows, 1), np.nan)
    columns = {
        name: np.hstack([values[:, :1], values, values[:, -1:], gaps]).ravel()
        for name, values in forecasts.items()
    }
    ax.plot(span, columns["mean"], color=BLUE, linewidth=1.6, label="forecast")
    draw_bands(ax, span, columns)
    if windows <= _MOST_ORIGINS_MARKED:
        across = ax.get_xaxis_transform()
        ax.vlines(ends[:, 0], 0, 1, GREY, "dotted", label="origin", lw=0.9, transform=across)
    time_axis(ax, times)
    ax.margins(x=0.01)
    label(ax, title, y=y_label)
    legend(ax, ncols=2)
    return ax
