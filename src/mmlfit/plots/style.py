"""The look that all plots share. Nothing here changes Matplotlib's global settings."""

from typing import Any

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, MultipleLocator

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
INK, GREY, LIGHT = "#222222", "#777777", "#E3E3E3"
"""Data are drawn in INK, what a model says in BLUE, and what needs attention in RED."""

SIZE = (8.0, 4.2)
_DURATIONS: dict[str, Any] = {"d": "D", "h": "h", "min": "m", "s": "s"}


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = SIZE, **options: Any
) -> tuple[Figure, Any]:
    """As ``plt.subplots``, in the house style."""
    figure, axes = plt.subplots(rows, columns, figsize=size, layout="constrained", **options)
    for ax in np.ravel(axes):
        _style(ax)
    return figure, axes


def new_grid(count: int, title: str) -> tuple[Figure, list[Axes]]:
    """Axes for so many of a panel's series."""
    columns = min(count, 2)
    rows = -(-count // columns)
    figure, grid = new_figure(rows, columns, (5.0 * columns, 0.6 + 2.5 * rows))
    axes = list(np.ravel(grid))
    for spare in axes[count:]:
        spare.remove()
    figure.suptitle(plain(title), x=0.01, ha="left")
    return figure, axes[:count]


def get_axes(ax: Axes | None = None, size: tuple[float, float] = SIZE) -> Axes:
    """Return the user's axes as they are, or new ones."""
    return new_figure(size=size)[1] if ax is None else ax


def plain(text: object, width: int = 90) -> str:
    """Users' text, cut to a width, and escaped so that dollars do not start a formula."""
    line = " ".join(str(text).split())
    return (line if len(line) <= width else line[: width - 1] + "…").replace("$", r"\$")


def label(ax: Axes, title: object = None, x: object = None, y: object = None) -> None:
    """Set the title and the axis labels that are given, as plain text."""
    if title is not None:
        ax.set_title(plain(title), loc="left", fontsize=11, color=INK)
    if x is not None:
        ax.set_xlabel(plain(x))
    if y is not None:
        ax.set_ylabel(plain(y, 50))


def legend(ax: Axes, **options: Any) -> None:
    """Add a quiet legend. Labels that hold users' text must have been through `plain`."""
    ax.legend(**{"frameon": False, "fontsize": 9, **options})


def time_axis(ax: Axes, times: Any) -> None:
    """Give the x axis ticks that suit these times: short dates, durations, or whole numbers."""
    kind = np.asarray(times).dtype.kind
    if kind == "M":
        locator = mdates.AutoDateLocator(minticks=4, maxticks=9)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator))
    elif kind == "m":  # Matplotlib draws a duration as a count of its own unit.
        (low, high), own = ax.get_xlim(), np.ones((), np.asarray(times).dtype)
        sizes = {name: float(np.timedelta64(1, unit) / own) for name, unit in _DURATIONS.items()}
        name = next((name for name in sizes if high - low > 3 * sizes[name]), "s")
        ticks = MaxNLocator(7, steps=[1, 2, 5]).tick_values(low / sizes[name], high / sizes[name])
        ax.xaxis.set_major_locator(MultipleLocator((ticks[1] - ticks[0]) * sizes[name]))
        ax.xaxis.set_major_formatter(lambda tick, _: f"{tick / sizes[name]:g} {name}")
    elif kind in "iu":
        ax.locator_params(axis="x", integer=True)
        ax.ticklabel_format(axis="x", useOffset=False)


def thinned(values: Any, buckets: int = 2000) -> Any:
    """Indices that draw the same line as a long series: each bucket's lowest and highest point."""
    values = np.asarray(values, dtype=float)
    width = len(values) // buckets
    if width < 4:
        return np.arange(len(values))
    starts = np.arange(0, len(values) - width + 1, width)
    blocks = values[: starts[-1] + width].reshape(-1, width)
    low = np.where(np.isnan(blocks), np.inf, blocks).argmin(axis=1)
    high = np.where(np.isnan(blocks), -np.inf, blocks).argmax(axis=1)
    rest = np.arange(starts[-1] + width - 1, len(values))
    return np.unique(np.concatenate([[0], starts + low, starts + high, rest]))


def _style(ax: Axes) -> None:
    ax.set_prop_cycle(color=PALETTE)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    ax.grid(axis="y", color=LIGHT, linewidth=0.6)
    ax.set_axisbelow(True)
