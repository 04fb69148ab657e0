"""A coding cell, over the posterior, for each pair of parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmlfit.plots.style import BLUE, GREY, INK, RED, label, new_figure, plain

Values = Mapping[str, Any]


def plot_region(region: Values, stated: Values, posterior: Values, title: str) -> Figure:
    """Draw draws from the region by name. ``stated`` and ``posterior`` may be empty."""
    names = list(region)
    side = max(len(names) - 1, 1)
    size = (6.4, 4.4) if side == 1 else (1.2 + 1.9 * side, 1.2 + 1.8 * side)
    figure, grid = new_figure(side, side, size, sharex="col", sharey="row", squeeze=False)
    if len(names) == 1:
        _draw_one(grid[0, 0], names[0], region, stated, posterior, title)
    for row, column in np.ndindex(grid.shape if len(names) > 1 else (0, 0)):
        ax, x, y = grid[row, column], names[column], names[row + 1]
        if column > row:
            ax.remove()
            continue
        _draw_pair(ax, x, y, region, stated, posterior, title)
        label(ax, x=x if row == side - 1 else None, y=y if column == 0 else None)
    handles, labels = grid[0, 0].get_legend_handles_labels()
    key = figure.legend(handles, labels, loc="outside upper left", ncols=3, frameon=False)
    for handle in key.legend_handles:
        if handle is not None and handle.get_alpha() and len(names) > 1:
            handle.set(alpha=1, markersize=6)
    return figure


def _draw_one(
    ax: Axes, name: str, region: Values, stated: Values, posterior: Values, title: str
) -> None:
    values = np.concatenate([region[name], posterior.get(name, [])])
    low, high = np.quantile(values, [0.0005, 0.9995])
    whole = region[name].dtype.kind == "i" and high - low < 100
    edges = (
        np.arange(int(low) - 0.5, high + 1) if whole else np.histogram_bin_edges([low, high], 50)
    )
    bins = edges.tolist()
    ax.hist(region[name], bins, density=True, color=BLUE, alpha=0.5, label=plain(title))
    if posterior:
        ax.hist(posterior[name], bins, density=True, histtype="step", color=INK, label="posterior")
    if stated:
        ax.axvline(stated[name], color=RED, label="estimate")
    label(ax, x=name, y="density")


def _draw_pair(
    ax: Axes, x: str, y: str, region: Values, stated: Values, posterior: Values, title: str
) -> None:
    dots: dict[str, Any] = {"markersize": 3, "markeredgewidth": 0, "rasterized": True}
    if posterior:
        draws = posterior[x][:1500], posterior[y][:1500]
        ax.plot(*draws, "o", color=GREY, alpha=0.35, label="posterior", **dots)
    ax.plot(region[x], region[y], "o", color=BLUE, alpha=0.4, label=plain(title), **dots)
    if stated:
        ax.plot(stated[x], stated[y], "P", color=RED, ms=9, mec="white", label="estimate")
    ax.grid(False)
    ax.locator_params(nbins=4)
