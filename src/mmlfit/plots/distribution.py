"""A sample under its fitted distributions."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mmlfit.plots.style import BLUE, GREEN, INK, LIGHT, ORANGE, label, legend, new_figure, plain

Curves = Mapping[str, Callable[[Any], Any]]
"""Distribution functions by label, the best first."""

_STYLES = [(BLUE, 2.0, "-"), (ORANGE, 1.3, "--"), (GREEN, 1.3, ":")]
# Enough for a smooth curve; and how far past the median the values must reach for a log axis.
_CURVE_POINTS, _LOG_AXIS_RATIO = 400, 30


def plot_distributions(
    sketch: Any, precision: float, curves: Curves, name: str, ax: Axes | None
) -> Any:
    """Draw a sample's `Sketch`: the density, and in a figure of its own the tails as well."""
    if ax is not None:
        return _draw_density(ax, sketch, precision, curves, name)
    figure, (left, right) = new_figure(1, 2, (10.0, 4.0), width_ratios=[3, 2])
    _draw_density(left, sketch, precision, curves, name)
    _draw_tails(right, sketch, precision, curves, name)
    return figure


def _draw_density(ax: Axes, sketch: Any, precision: float, curves: Curves, name: str) -> Axes:
    """Curves step by whole numbers of recording cells, so that they show no comb."""
    edges, heights, widths = sketch.edges, sketch.heights, np.diff(sketch.edges)
    ax.bar(edges[:-1], heights, widths, align="edge", color=LIGHT, edgecolor="white", label="data")
    cells = round(np.ptp(edges) / precision)
    few, step = cells == len(heights), precision * np.ceil(cells / _CURVE_POINTS)
    grid = edges[0] + step * np.arange(round(np.ptp(edges) / step) + 1)
    peak = heights.max()
    for (text, cdf), (colour, weight, dashes) in zip(curves.items(), _STYLES, strict=False):
        density = np.diff(cdf(grid)) / step
        style: dict[str, Any] = {"color": colour, "lw": weight, "ls": dashes, "ms": 2 * weight}
        ax.plot(grid[1:] - step / 2, density, marker="o" if few else "", label=plain(text), **style)
        peak = max(peak, min(density.max(), 1.5 * heights.max()))
    ax.set_ylim(0, 1.15 * peak)
    if precision == 1:
        ax.locator_params(axis="x", integer=True)
    hidden = f" ({sketch.hidden:,} off the axis)" if sketch.hidden else ""
    label(ax, f"{sketch.n:,} values{hidden}", name, "probability" if precision == 1 else "density")
    legend(ax)
    return ax


def _draw_tails(ax: Axes, sketch: Any, precision: float, curves: Curves, name: str) -> None:
    values, shares = sketch.tail_values, sketch.tail_shares
    ax.plot(values, shares, "o", color=INK, ms=2.5, zorder=3)
    if values[0] > 0 and values[-1] > _LOG_AXIS_RATIO * values[np.argmax(shares)]:
        ax.set_xscale("log")
    between = np.linspace(values[0], values[-1], _CURVE_POINTS) - values[0]
    values = np.union1d(values, values[0] + np.rint(between / precision) * precision)
    for cdf, (colour, weight, dashes) in zip(curves.values(), _STYLES, strict=False):
        tail = np.minimum(cdf(values + precision / 2), 1 - cdf(values - precision / 2))
        ax.plot(values, np.maximum(tail, 1e-12), color=colour, lw=weight, ls=dashes)
    ax.set(yscale="log", ylim=(0.2 / sketch.n, 1))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    label(ax, "The tails", name, "share of values as far out")
