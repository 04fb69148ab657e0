"""A table's fit against its data, and each column's effect."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mmlfit.plots.style import (
    BLUE,
    GREY,
    INK,
    PALETTE,
    RED,
    label,
    legend,
    new_figure,
    plain,
    time_axis,
)

# More panels, categories or classes would not be legible.
_MOST_EFFECTS, _ACROSS, _MOST_LEVELS, _MOST_CLASSES = 11, 3, 14, len(PALETTE)
_CHANCE_GROUPS, _MOST_TICKS = 10, 4


def plot_fit(
    target: str,
    classes: Sequence[str],
    y: Any,
    predictions: Any,
    bounds: Any,
    effects: Sequence[Mapping[str, Any]],
) -> Figure:
    """``predictions`` has a column of means, with ``bounds``, or of chances for each class."""
    shown = effects[:_MOST_EFFECTS]
    across = min(len(shown) + 1, _ACROSS) if len(shown) != _ACROSS else 2
    down = -(-(len(shown) + 1) // across)
    figure, grid = new_figure(down, across, (0.6 + 3.9 * across, 0.4 + 2.9 * down))
    first, *axes = np.ravel(grid)
    if classes:
        _draw_chances(first, classes, y, predictions)
    else:
        _draw_numbers(first, y, predictions[:, 0], bounds)
    for ax, effect in zip(axes, shown, strict=False):
        _draw_effect(ax, effect, f"log odds of {classes[1]}" if len(classes) == 2 else target)
    for ax in (first, *axes):
        if isinstance(ax.xaxis.get_major_locator(), MaxNLocator):
            ax.locator_params(axis="x", nbins=_MOST_TICKS)
    for spare in axes[len(shown) :]:
        spare.remove()
    rest = f" (the first {len(shown)} of {len(effects)})" * (len(shown) < len(effects))
    what = f"the effects, with 95% intervals{rest}" if shown else "no column matters"
    figure.suptitle(f"{plain(target, 40)}: the fit, and {what}", x=0.01, ha="left")
    return figure


def _draw_numbers(ax: Axes, y: Any, means: Any, bounds: Any) -> None:
    order, outside = np.argsort(means), (y < bounds[:, 0]) | (y > bounds[:, 1])
    ax.fill_between(
        means[order], *bounds[order].T, color=BLUE, alpha=0.15, linewidth=0, label="95% interval"
    )
    ax.scatter(means, y, s=7, c=np.where(outside, RED, INK), alpha=0.5, linewidths=0)
    ax.plot(means[order[[0, -1]]], means[order[[0, -1]]], color=BLUE)
    label(ax, "Training rows", x="predicted", y="observed")
    legend(ax, loc="upper left")


def _draw_chances(ax: Axes, classes: Sequence[str], y: Any, chances: Any) -> None:
    """How often each class came, among rows that were given a like chance of it."""
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    codes = [1] if len(classes) == 2 else range(min(len(classes), _MOST_CLASSES))
    for code, colour in zip(codes, PALETTE, strict=False):
        groups = np.array_split(np.argsort(chances[:, code]), min(_CHANCE_GROUPS, len(y)))
        points = np.array(
            [(chances[rows, code].mean(), (y[rows] == code).mean()) for rows in groups]
        )
        ax.plot(*points.T, "o-", markersize=4, color=colour, label=plain(classes[code], 20))
    label(ax, "Training rows", x="predicted chance", y="observed share")
    legend(ax, loc="upper left")


def _draw_effect(ax: Axes, effect: Mapping[str, Any], measure: str) -> None:
    at = effect["at"]
    parts = np.array([effect["change"][key] for key in ("value", "low", "high")])
    heads = parts.reshape(3, len(at), -1).transpose(2, 0, 1)[:_MOST_CLASSES]
    measure = "log odds" if len(heads) > 1 else measure
    if effect["shape"] == "categories":
        kept = np.argsort(heads[0, 0, :_MOST_LEVELS])
        for head, (value, low, high) in enumerate(heads[:, :, kept]):
            rows = np.arange(kept.size) + 0.6 * ((head + 0.5) / len(heads) - 0.5)
            ax.hlines(rows, low, high, color=PALETTE[head])
            ax.plot(value, rows, "o", markersize=4, color=PALETTE[head])
        ax.set_yticks(
            range(kept.size),
            [plain("missing" if at[code] is None else at[code], 18) for code in kept],
        )
        ax.set_ylim(-0.6, kept.size - 0.4)
        ax.axvline(0, color=GREY, linewidth=0.8)
        some = f" (the {kept.size} commonest)" * (kept.size < len(at))
        label(ax, effect["column"][:24] + some, x=f"change in {measure}")
        axis: Any = ax.xaxis
    else:
        at = np.array(at, dtype="M8[s]" if isinstance(at[0], str) else float)
        for colour, (value, low, high) in zip(PALETTE, heads, strict=False):
            ax.fill_between(at, low, high, color=colour, alpha=0.2, linewidth=0)
            ax.plot(at, value, color=colour)
        ax.axhline(0, color=GREY, linewidth=0.8)
        time_axis(ax, at)
        label(ax, effect["column"][:40], y=f"change in {measure}")
        axis = ax.yaxis
    if effect["units"] == "percent":
        axis.set_major_formatter(PercentFormatter())
