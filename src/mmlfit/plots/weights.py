"""The weights of competing models."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from mmlfit.plots.style import BLUE, GREY, SKY, get_axes, label, plain


def plot_weights(
    names: Sequence[str],
    weights: ArrayLike,
    ax: Axes | None = None,
    *,
    top: int = 10,
    title: str = "Weights of the candidates",
) -> Axes:
    """Draw one bar for each of the ``top`` heaviest candidates, and one for all the others."""
    weights = np.asarray(weights, dtype=float)
    order = np.argsort(-weights, kind="stable")
    shown, others = (order, order[:0]) if len(order) <= top + 1 else (order[:top], order[top:])
    labels = [plain(names[index], 60) for index in shown]
    lengths = list(weights[shown])
    colours = [BLUE] + [SKY] * (len(shown) - 1)
    if len(others):
        labels.append(f"{len(others)} others")
        lengths.append(weights[others].sum())
        colours.append(GREY)

    ax = get_axes(ax, (7.0, 1.2 + 0.32 * len(labels)))
    bars = ax.barh(range(len(labels)), lengths, color=colours, height=0.7)
    percents = [f"{length:.1%}" if round(length, 3) else "< 0.1%" for length in lengths]
    ax.bar_label(bars, percents, padding=3, fontsize=9)
    ax.set_yticks(range(len(labels)), labels)
    ax.set(xlim=(0, 1.14 * max(lengths)), ylim=(len(labels) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.tick_params(axis="y", length=0)
    ax.grid(False)
    label(ax, title, x="weight")
    return ax
