"""The length along a regression's path, and the effects of its columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mmlfit.plots.style import (
    BLUE,
    GREY,
    LIGHT,
    ORANGE,
    RED,
    get_axes,
    label,
    legend,
    new_figure,
    plain,
)
from mmlfit.plots.weights import plot_weights

Scored = Sequence[Mapping[str, Any]]
"""Candidates or columns as dicts, best first."""

_MOST_BARS = 15  # More names would not be legible.
_DECADES = 4.1  # of penalties on each side of the best: further out, the path only flattens


def plot_path(paths: Mapping[str, Any], candidates: Scored, ax: Axes | None = None) -> Axes:
    """Draw the score against the support's size or, for ridge alone, against the penalty.

    ``paths`` has rows of (size, score) under "sparse", and of (penalty, score) under "dense".
    """
    ax, best = get_axes(ax), candidates[0]
    if "sparse" in paths:
        _draw_supports(ax, paths["sparse"], candidates)
        place = len(best["columns"]) if best["family"] == "sparse" else None
    elif "dense" in paths:
        penalty, score = paths["dense"].T
        near = np.abs(np.log10(penalty / best["alpha"])) < _DECADES
        ax.semilogx(penalty[near], score[near], color=BLUE, label="ridge path")
        label(ax, x="penalty (alpha)")
        place = best["alpha"]
    else:
        place = 0
    if place is not None:
        mark_shortest(ax, place, best["score"])
    label(ax, f"Length along the path; the shortest is {best['name']}", y="score (nats)")
    legend(ax)
    return ax


def mark_shortest(ax: Axes, place: float, score: float) -> None:
    ax.plot(place, score, "o", markersize=12, fillstyle="none", color=RED, label="shortest")


def plot_table(columns: Scored, unit: str, candidates: Scored) -> Any:
    """Draw the first columns' effects, pale unless they matter, and the candidates' weights."""
    figure, (ax, right) = new_figure(1, 2, (11.0, 4.4))
    columns = columns[:_MOST_BARS]
    colours = [BLUE if one["matters"] else LIGHT for one in columns]
    ax.barh(range(len(columns)), [one["effect"] for one in columns], color=colours, height=0.7)
    ax.set_yticks(range(len(columns)), [plain(one["column"], 30) for one in columns])
    ax.set(xlim=(0, None), ylim=(len(columns) - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
    ax.grid(False)
    label(ax, "Columns that matter", x=f"typical effect on {unit}")
    names, weights = ([one[key] for one in candidates] for key in ("name", "weight"))
    plot_weights(names, weights, right, top=6)
    return figure


def _draw_supports(ax: Axes, path: Any, candidates: Scored) -> None:
    sparse = [one for one in candidates if one["family"] == "sparse"]
    sizes = np.array([len(one["columns"]) for one in sparse])
    # The path counts free columns only, and the empty support shows how many are kept.
    path = path[path[:, 0] <= 3 * sizes.max() + 20]
    ax.plot(path[:, 0] + sizes.min(), path[:, 1], color=GREY, label="supports, screened")
    ax.plot(sizes, [one["score"] for one in sparse], "o", color=BLUE, label="supports, scored")
    for one in candidates:
        if one["family"] == "dense":
            ax.axhline(one["score"], color=ORANGE, linestyle="--", label=plain(one["name"]))
    ax.locator_params(axis="x", integer=True)
    label(ax, x="columns")
