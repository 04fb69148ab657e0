"""A fitted curve over its data, with its band, above the residuals."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmlfit.plots.style import BLUE, GREY, INK, label, legend, new_figure, plain

# With more observations than this, the dots are smaller and drawn as an image.
_MANY = 1000
# The characters that fit across the figure.
_TITLE_WIDTH = 85


class CurveBand(NamedTuple):
    """The expected data along x, with their 95% posterior interval."""

    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def plot_curve(
    curve: CurveBand,
    x: np.ndarray,
    edges: tuple[np.ndarray, np.ndarray],
    fitted: np.ndarray,
    title: str,
    x_label: str,
) -> Figure:
    """Each observation lies between its edges, which are equal unless it is censored."""
    figure, (top, bottom) = new_figure(2, 1, (8.0, 5.6), sharex=True, height_ratios=[3, 1])
    _draw_data(top, x, *edges)
    top.plot(curve.x, curve.mean, color=BLUE, label="posterior mean")
    band = {"color": BLUE, "alpha": 0.25, "linewidth": 0, "label": "95% interval of the mean"}
    top.fill_between(curve.x, curve.low, curve.high, **band)
    label(top, y="y")
    figure.suptitle(plain(title, _TITLE_WIDTH), x=0.01, ha="left", fontsize=11, color=INK)
    legend(top, loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    bottom.axhline(0, color=BLUE, linewidth=1)
    _draw_data(bottom, x, edges[0] - fitted, edges[1] - fitted)
    label(bottom, x=x_label, y="residual")
    return figure


def _draw_data(ax: Axes, x: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    many, exact = len(x) > _MANY, low == high
    size = 1.5 if many else 4
    for chosen, values, marker, colour, name in (
        (exact, low, "o", INK, "data"),
        (np.isinf(high), low, "^", GREY, "at least"),
        (np.isinf(low), high, "v", GREY, "at most"),
    ):
        if chosen.any():
            ax.plot(
                x[chosen], values[chosen], marker, c=colour, ms=size, label=name, rasterized=many
            )
    if (closed := ~exact & np.isfinite(high - low)).any():
        ax.vlines(x[closed], low[closed], high[closed], color=GREY, label="within", rasterized=many)
