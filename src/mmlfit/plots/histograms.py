"""Bins of any width with the averaged density, on scales that keep heavy tails readable."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mmlfit.plots.style import BLUE, GREY, INK, SKY, get_axes, label, legend

# An axis turns logarithmic once the middle half of the values would fill less than this of it.
_LEAST_SHARE = 1 / 25
# A spike this many times taller than the rest is cut off, and labelled.
_SPIKE = 4


def plot_histogram(
    edges: Any, counts: Any, cells: Any, heights: Any, name: Any = None, ax: Any = None
) -> Axes:
    """``heights`` is the averaged density between the finer edges in ``cells``."""
    ax = get_axes(ax)
    shares = counts / counts.sum()
    density = shares / np.diff(edges)
    spikes = (np.diff(edges) < np.ptp(edges) / 200) & (np.diff(edges) < _neighbours(edges) / 20)
    spikes &= density > _SPIKE * density[~spikes].max(initial=0)
    logarithmic = _scale_axes(
        ax, edges, np.where(spikes, 0, shares) if not spikes.all() else shares
    )
    floor = density[counts > 0].min() / 5 if logarithmic else 0
    ax.stairs(
        np.maximum(density, floor),
        edges,
        baseline=floor,
        fill=True,
        color=SKY,
        alpha=0.55,
        label="bins",
    )
    ax.vlines(
        edges[1:-1], floor, np.minimum(density[1:], density[:-1]).clip(floor), color="white", lw=0.6
    )
    ax.stairs(np.maximum(density, floor), edges, baseline=floor, color=BLUE, lw=0.8)
    if len(heights) > 1:
        ax.stairs(heights, cells, baseline=None, color=INK, lw=1.1, label="average over partitions")
    if logarithmic:
        ax.set_ylim(floor, 3 * density.max())
    else:
        _cut_off_spikes(ax, edges, shares, density, spikes)
    title = f"{len(counts)} bin{'s' * (len(counts) > 1)} of {counts.sum():,.0f} values"
    label(ax, title, name, "density")
    legend(ax, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    return ax


def _neighbours(edges: Any) -> Any:
    """The width of each bin's wider neighbour."""
    widths = np.pad(np.diff(edges), 1)
    return np.maximum(widths[2:], widths[:-2])


def _scale_axes(ax: Axes, edges: Any, shares: Any) -> bool:
    """Return whether the density is on a log scale."""
    low, middle, high = np.interp(
        [0.25, 0.5, 0.75], np.append(0, shares.cumsum()) / shares.sum(), edges
    )
    if high - low >= _LEAST_SHARE * np.ptp(edges):
        return False
    ax.set_yscale("log")
    if edges[0] > 0 and middle < 30 * (high - low):
        ax.set_xscale("log")
    elif abs(middle) < 30 * (high - low):
        ax.set_xscale("symlog", linthresh=10.0 ** np.ceil(np.log10(max(-low, high))), linscale=2)
        ax.xaxis.get_major_locator().set_params(numticks=9)
    else:
        _centre_scale(ax, edges, middle, high - low)
    ax.set_xlim(edges[0], edges[-1])
    return True


def _centre_scale(ax: Axes, edges: Any, centre: float, spread: float) -> None:
    """Linear through a bulk that lies far from zero, and logarithmic on both sides of it."""
    scale = lambda x: np.arcsinh((x - centre) / spread)  # noqa: E731
    unscale = lambda u: centre + spread * np.sinh(u)  # noqa: E731
    ax.set_xscale("function", functions=(scale, unscale))
    ticks = np.append(unscale(np.linspace(*scale(edges[[0, -1]]), 7)), centre)
    unit = 10.0 ** np.floor(np.log10(np.abs(ticks - centre) / 2 + spread))
    ticks = np.unique(np.rint(ticks / unit) * unit)
    ticks = ticks[np.diff(scale(ticks), prepend=-np.inf) > np.ptp(scale(edges)) / 12]
    ax.set_xticks(ticks, [f"{tick:.12g}" if abs(tick) < 1e7 else f"{tick:.6g}" for tick in ticks])


def _cut_off_spikes(ax: Axes, edges: Any, shares: Any, density: Any, spikes: Any) -> None:
    if not spikes.any() or not density[~spikes].any():
        return
    top = 1.35 * density[~spikes].max()
    ax.set_ylim(0, top)
    for index in np.flatnonzero(spikes)[:8]:
        low, high = edges[index : index + 2]
        place = 0.0 if low <= 0 <= high else (low + high) / 2
        ax.annotate(
            f" {shares[index]:.1%} at {place:.4g}", (high, 0.96 * top), fontsize=9, color=GREY
        )
