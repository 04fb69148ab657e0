"""A sample under its fitted distributions."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mmlfit.plots.style import BLUE, GREEN, INK, LIGHT, ORANGE, label, legend, new_figure, plain

Curves = Mapping[str, Callable[[Any], Any]]
"""Distribution functions by label, the best first."""

_STYLES = [(BLUE, 2.0, "-"), (ORANGE, 1.3, "--"), (GREEN, 1.3, ":")]


def plot_distributions(x: Any, precision: float, curves: Curves, name: str, ax: Axes | None) -> Any:
    """Draw the density; and in a figure of its own, the share of values beyond each as well."""
    if ax is not None:
        return _draw_density(ax, x, precision, curves, name)
    figure, (left, right) = new_figure(1, 2, (10.0, 4.0), width_ratios=[3, 2])
    _draw_density(left, x, precision, curves, name)
    _draw_tails(right, x, precision, curves, name)
    return figure


def _draw_density(ax: Axes, x: Any, precision: float, curves: Curves, name: str) -> Axes:
    """Bins and curves are whole numbers of recording cells wide, so that neither shows a comb."""
    lower, upper = np.quantile(x, [0.02, 0.98], method="nearest")
    shown = x[np.abs(x - (lower + upper) / 2) <= upper - lower] if upper > lower else x
    low, span = shown.min() - precision / 2, np.ptp(shown) + precision
    few = span / precision < 45
    width = precision * (1 if few else np.ceil(span / precision / min(2.5 * len(x) ** 0.4, 80)))
    edges = low + width * np.arange(np.ceil(span / width - 1e-6) + 1)
    heights = np.histogram(x, edges)[0] / len(x) / width
    ax.bar(edges[:-1], heights, width, align="edge", color=LIGHT, edgecolor="white", label="data")

    step = precision * np.ceil(span / precision / 400)
    grid = low + step * np.arange(np.ceil(span / step - 1e-6) + 1)
    peak = heights.max()
    for (text, cdf), (colour, weight, dashes) in zip(curves.items(), _STYLES, strict=False):
        density = np.diff(cdf(grid)) / step
        style: dict[str, Any] = {"color": colour, "lw": weight, "ls": dashes, "ms": 2 * weight}
        ax.plot(grid[1:] - step / 2, density, marker="o" if few else "", label=plain(text), **style)
        peak = max(peak, min(density.max(), 1.5 * heights.max()))
    ax.set_ylim(0, 1.15 * peak)
    if precision == 1:
        ax.locator_params(axis="x", integer=True)
    hidden = f" ({len(x) - len(shown):,} off the axis)" if len(shown) < len(x) else ""
    label(ax, f"{len(x):,} values{hidden}", name, "probability" if precision == 1 else "density")
    legend(ax)
    return ax


def _draw_tails(ax: Axes, x: Any, precision: float, curves: Curves, name: str) -> None:
    ordered = np.sort(x)
    ranks = np.geomspace(1, len(x) / 2, 150).astype(int)
    values = np.unique(ordered[np.concatenate([ranks - 1, len(x) - ranks])])
    below = np.searchsorted(ordered, values, side="right") / len(x)
    above = 1 - np.searchsorted(ordered, values, side="left") / len(x)
    ax.plot(values, np.minimum(below, above), "o", color=INK, ms=2.5, zorder=3)
    between = np.linspace(values[0], values[-1], 200) - values[0]
    values = np.union1d(values, values[0] + np.rint(between / precision) * precision)
    for cdf, (colour, weight, dashes) in zip(curves.values(), _STYLES, strict=False):
        tail = np.minimum(cdf(values + precision / 2), 1 - cdf(values - precision / 2))
        ax.plot(values, np.maximum(tail, 1e-12), color=colour, lw=weight, ls=dashes)
    ax.set(yscale="log", ylim=(0.2 / len(x), 1))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    if ordered[0] > 0 and ordered[-1] > 30 * np.median(x):
        ax.set_xscale("log")
    label(ax, "The tails", name, "share of values as far out")
