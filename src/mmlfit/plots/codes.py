"""Strict MML's cells, and the parts of a real message."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from mmlfit.plots.style import BLUE, GREY, INK, LIGHT, ORANGE, PALETTE, get_axes, label

# Cells in tails of less than this mass would stretch the axes for nothing.
_SHOWN_TAIL = 1e-4
_MOST_SHADED = 60  # More cells' stripes would blur into grey.
_CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def plot_intervals(
    ends: np.ndarray,
    estimates: np.ndarray,
    masses: np.ndarray,
    title: str,
    statistic: str,
    parameter: str,
    logarithmic: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the staircase of estimates. ``ends`` is (cells, 2)."""
    ax = get_axes(ax)
    shown = np.minimum(np.cumsum(masses), np.cumsum(masses[::-1])[::-1]) > _SHOWN_TAIL
    ends, estimates = ends[shown], estimates[shown]
    if logarithmic:
        ax.set(xscale="log", yscale="log")
        with np.errstate(divide="ignore"):
            ends = np.exp(_closed(np.log(ends), -np.log(estimates[0])))
    else:
        ends = _closed(ends, estimates[0])
    if len(ends) <= _MOST_SHADED:
        for start, stop in ends[1::2]:
            ax.axvspan(start, stop, color=LIGHT, alpha=0.5, linewidth=0)
    ax.hlines(estimates, ends[:, 0], ends[:, 1], color=BLUE, linewidth=2.5)
    ax.margins(x=0.01)
    label(ax, title, statistic.removeprefix("the "), f"estimate of {parameter}")
    return ax


def plot_triangle(cells: Sequence[np.ndarray], title: str, ax: Axes | None = None) -> Axes:
    """Draw each vector of three counts as a dot, coloured by its cell."""
    ax = get_axes(ax, (6.0, 5.4))
    n = cells[0][0].sum()
    places = [counts @ _CORNERS / n for counts in cells]
    size = min(300 / (n + 2), 22) ** 2
    for place, colour in zip(places, _colours(cells), strict=True):
        ax.scatter(place[:, 0], place[:, 1], s=size, color=colour, marker="h", linewidths=0)
    for outcome, (corner, shift) in enumerate(zip(_CORNERS, (-22, -22, 15), strict=True)):
        text = f"all {outcome}s"
        ax.annotate(text, corner, (0, shift), textcoords="offset points", ha="center", color=INK)
    ax.set(aspect="equal", xlim=(-0.1, 1.1), ylim=(-0.1, 0.98))
    ax.set_axis_off()
    label(ax, title)
    return ax


def plot_masses(masses: np.ndarray, title: str, ax: Axes | None = None) -> Axes:
    ax = get_axes(ax)
    ax.bar(np.arange(1, len(masses) + 1), np.sort(masses)[::-1], color=BLUE)
    ax.locator_params(axis="x", integer=True)
    label(ax, title, "cells, likeliest first", "probability")
    return ax


def plot_parts(parts: Mapping[str, float], ax: Axes | None = None) -> Axes:
    ax = get_axes(ax, (7.0, 2.4))
    bars = ax.barh(list(parts), list(parts.values()), 0.6, color=[GREY, BLUE, ORANGE])
    ax.bar_label(bars, [f"{size:,.1f}" for size in parts.values()], padding=4)
    ax.invert_yaxis()
    ax.margins(x=0.15)
    ax.grid(False)
    label(ax, "Parts of the message", x="bytes")
    return ax


def _closed(ends: np.ndarray, centre: float) -> np.ndarray:
    """Cut open ends short, a little beyond the others, or else beyond the centre."""
    finite = ends[np.isfinite(ends)]
    low, high = (finite.min(), finite.max()) if finite.size else (centre, centre)
    margin = 0.2 * (high - low) or abs(high) or 1.0
    return np.clip(ends, low - margin, high + margin)


def _colours(cells: Sequence[np.ndarray]) -> list[str]:
    """Give each cell the least used colour that no earlier neighbour has."""
    owner = {tuple(row): index for index, counts in enumerate(cells) for row in counts.tolist()}
    moves = [(1, -1, 0), (-1, 1, 0), (1, 0, -1), (-1, 0, 1), (0, 1, -1), (0, -1, 1)]
    colours: dict[int | None, str] = {}
    for index, counts in enumerate(cells):
        around = (counts[:, None] + moves).reshape(-1, 3).tolist()
        taken = {colours.get(owner.get(tuple(row))) for row in around}
        used = list(colours.values())
        colours[index] = min(
            (*PALETTE, GREY, INK), key=lambda c: (c in taken, c not in PALETTE, used.count(c))
        )
    return list(colours.values())
