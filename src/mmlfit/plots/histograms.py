"""Bins of any width with the averaged density, on scales that keep heavy tails readable."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mmlfit.plots.style import BLUE, GREY, INK, SKY, get_axes, label, legend

# The middle half of the values should fill at least this much of the x axis.
_LEAST_SHARE = 1 / 25
# To that end, outer bins with no more than this share of the values may be left off.
_STRAYS = 0.005
# A bin this many times as tall as its neighbours, and under this share of the range, is cut off
# and labelled, if the other bins hold that share of the values. More labels would overlap.
_SPIKE, _NARROW, _MOST_LABELS = 8, 0.01, 8
# Zero belongs on a warped axis if the median is within this many middle halves of it.
_NEAR_ZERO = 3


def plot_histogram(
    edges: Any, counts: Any, cells: Any, heights: Any, name: Any = None, ax: Any = None
) -> Axes:
    """``heights`` is the averaged density between the finer edges in ``cells``."""
    ax = get_axes(ax)
    shares = counts / counts.sum()
    density = shares / np.diff(edges)
    spikes = _find_spikes(edges, density)
    rest = np.append(0, np.where(spikes, 0, shares).cumsum())
    quartiles = np.interp([0.25, 0.5, 0.75], rest / rest[-1], edges)
    shown = _linear_view(edges, shares, quartiles[2] - quartiles[0])
    floor = density[counts > 0].min() / 5 if shown is None else 0
    _draw_bins(ax, edges, np.maximum(density, floor), floor)
    ax.stairs(heights, cells, baseline=None, color=INK, lw=1.1, label="average over partitions")
    if shown is None:
        _warp_x_axis(ax, edges, *quartiles)
        ax.set_yscale("log")
        ax.set_ylim(floor, 3 * density.max())
    else:
        _leave_off_strays(ax, edges, counts, *shown)
        _cut_off_spikes(ax, edges, shares, density, spikes)
    title = f"{len(counts)} bin{'s' * (len(counts) > 1)} of {counts.sum():,.0f} values"
    label(ax, title, name, "density")
    legend(ax, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    return ax


def _draw_bins(ax: Axes, edges: Any, density: Any, floor: float) -> None:
    ax.stairs(density, edges, baseline=floor, fill=True, color=SKY, alpha=0.55, label="bins")
    ax.vlines(edges[1:-1], floor, np.minimum(density[1:], density[:-1]), color="white", lw=0.6)
    ax.stairs(density, edges, baseline=floor, color=BLUE, lw=0.8)


def _find_spikes(edges: Any, density: Any) -> Any:
    beside, widths = np.pad(density, 1), np.diff(edges)
    spikes = density > _SPIKE * np.maximum(beside[2:], beside[:-2])
    spikes &= widths < _NARROW * np.ptp(edges)
    others = density[~spikes].max(initial=0)
    spare = others > 0 and (density * widths)[~spikes].sum() > _NARROW
    return spikes & (density > 2 * others) & spare


def _linear_view(edges: Any, shares: Any, middle_half: float) -> tuple[int, int] | None:
    """The first and last edge to show on plain axes, if any will do."""
    first, last, before = 0, len(shares), np.append(0, shares.cumsum())
    while middle_half < _LEAST_SHARE * (edges[last] - edges[first]):
        lower = edges[first + 1] - edges[first] > edges[last] - edges[last - 1]
        first, last = first + int(lower), last - int(not lower)
        if before[first] + 1 - before[last] > _STRAYS + 1e-9 or first == last:
            return None
    return first, last


def _leave_off_strays(ax: Axes, edges: Any, counts: Any, first: int, last: int) -> None:
    if last - first == len(counts):
        return
    margin = (edges[last] - edges[first]) / 20
    ax.set_xlim(edges[first] - margin, edges[last] + margin)
    sides = [(counts[:first], edges[0], "left", 0.01), (counts[last:], edges[-1], "right", 0.99)]
    for hidden, end, side, place in sides:
        if hidden.sum():
            note = f"{hidden.sum():,.0f} more to the {side},\nas far as {end:.4g}"
            ax.text(place, 0.9, note, transform=ax.transAxes, ha=side, va="top", size=9, color=GREY)


def _warp_x_axis(ax: Axes, edges: Any, low: float, middle: float, high: float) -> None:
    """Logarithmic for positive values; else linear through the bulk and logarithmic beyond."""
    spread = high - low
    if edges[0] >= 0 and middle < _NEAR_ZERO * spread:
        ax.set_xscale("log")
        ax.set_xlim(edges[0] or edges[1] / 5, edges[-1])
        return
    centre = middle if abs(middle) > _NEAR_ZERO * spread else 0.0

    def warp(x: Any) -> Any:
        return np.arcsinh((x - centre) / spread)

    ax.set_xscale("function", functions=(warp, lambda u: centre + spread * np.sinh(u)))
    decades = np.arange(np.ceil(np.log10(2 * spread)), np.log10(np.abs(edges - centre).max()))
    steps = 10 ** decades[:: len(decades) // 5 + 1]
    origin = np.round(centre, int(-np.floor(np.log10(spread))))
    ticks = origin + np.concatenate([-steps[::-1], (0,), steps])
    ax.set_xticks(ticks, [f"{tick:.12g}" if abs(tick) < 1e6 else f"{tick:.6g}" for tick in ticks])
    ax.set_xlim(edges[0], edges[-1])


def _cut_off_spikes(ax: Axes, edges: Any, shares: Any, density: Any, spikes: Any) -> None:
    if not spikes.any():
        return
    top = 1.35 * density[~spikes].max()
    ax.set_ylim(0, top)
    for index in np.flatnonzero(spikes)[:_MOST_LABELS]:
        low, high = edges[index : index + 2]
        place = 0.0 if low <= 0 <= high else (low + high) / 2
        ax.text(high, 0.96 * top, f" {shares[index]:.1%} at {place:.4g}", size=9, color=GREY)
