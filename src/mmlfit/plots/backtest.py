"""Forecasts from several origins, over the series that they forecast."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from mmlfit.plots.style import BLUE, INK, get_axes, label, legend, time_axis


def plot_backtest(
    y: NDArray[np.float64],
    origins: NDArray[np.int64],
    forecasts: NDArray[np.float64],
    ax: Axes | None = None,
) -> Axes:
    """``forecasts`` has a row for each origin, the index of the first value that it forecasts."""
    ax, h = get_axes(ax), forecasts.shape[1]
    times = np.arange(max(2 * origins[0] - len(y) - 2 * h, 0), len(y))
    ax.plot(times, y[times], color=INK, linewidth=1.1, label="data")
    lines = ax.plot(np.add.outer(np.arange(h), origins), forecasts.T, color=BLUE, linewidth=1.6)
    lines[0].set_label("forecast")
    ax.plot(origins, forecasts[:, 0], "o", color=BLUE, markersize=4, label="first step")
    time_axis(ax, times)
    label(ax, "Backtest", "step")
    legend(ax)
    return ax
