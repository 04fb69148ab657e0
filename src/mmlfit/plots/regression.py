"""The length along a regression's path."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mmlfit.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    get_axes,
    label,
    legend,
    plain,
)

Scored = Sequence[Mapping[str, Any]]
"""Candidates as dicts, best first."""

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
