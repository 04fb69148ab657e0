"""A series with its segments, and each change with its interval."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mmlfit.plots.style import (
    BLUE,
    GREY,
    RED,
    SIZE,
    label,
    legend,
    new_figure,
    thinned,
    time_axis,
)

_MOST_COLUMNS, _MOST_MARKED = 6, 60


def plot_changes(
    values: Any,
    means: Any,
    cuts: Any,
    intervals: Any,
    times: Any = None,
    sds: Any = None,
    names: Sequence[Any] = (),
    title: Any = None,
    ax: Any = None,
) -> Any:
    """``values`` and ``means`` are (n, columns); ``sds``, (segments, columns), adds a band.

    Each of the first six columns gets its own axes, or one of those given.
    """
    columns = min(values.shape[1], _MOST_COLUMNS)
    size = SIZE[0], max(SIZE[1], 1 + 1.7 * columns)
    axes = list(np.ravel(new_figure(columns, size=size, sharex=True)[1] if ax is None else ax))
    axes = axes[:columns]
    if len(axes) < values.shape[1]:
        title = f"{title} (the first {len(axes)} of {values.shape[1]} columns)"
    times = np.arange(len(values)) if times is None else times
    for c, panel in enumerate(axes):
        _draw_series(
            panel, times, values[:, c], means[:, c], cuts, None if sds is None else sds[:, c]
        )
        _draw_changes(panel, times, cuts, intervals)
        label(panel, y=names[c] if c < len(names) else None)
        time_axis(panel, times)
    label(axes[0], title)
    if ax is None:
        legend(
            axes[-1], loc="upper center", bbox_to_anchor=(0.5, -0.14 - 0.1 * (columns > 1)), ncols=5
        )
    return axes[0] if len(axes) == 1 else np.array(axes)


def _draw_series(ax: Axes, times: Any, values: Any, means: Any, cuts: Any, sds: Any) -> None:
    shown = thinned(values)
    # Lines would hide values between two gaps, and would fill the page with 0/1 data.
    style = ".-" if np.isnan(values).any() and len(values) < 2000 else "-"
    style = "." if len(np.unique(values[shown])) <= 3 < len(values) // 20 else style
    shade = 1 if len(values) < 1500 else 0.45
    ax.plot(times[shown], values[shown], style, color=GREY, alpha=shade, lw=0.8, ms=2, label="data")
    # Each segment is a straight line, so its first and last rows draw it.
    seen = np.flatnonzero(~np.isnan(means))
    firsts = np.append(0, seen.searchsorted(cuts))
    ends = seen[np.column_stack([firsts, np.append(firsts[1:], len(seen)) - 1])[:, [0, 1, 1]]]
    line = means[ends] + [0, 0, np.nan]
    ax.plot(times[ends.ravel()], line.ravel(), color=BLUE, lw=2, label="segments")
    if sds is not None:
        low, high = ((line + sign * 2 * sds[:, None]).ravel() for sign in (-1, 1))
        ax.fill_between(
            times[ends.ravel()], low, high, color=BLUE, alpha=0.15, lw=0, label="± 2 sd"
        )
    _leave_out_spikes(ax, values[shown], line)


def _leave_out_spikes(ax: Axes, values: Any, line: Any) -> None:
    """A few wild values would flatten everything else."""
    low, high = np.nanquantile(values, [0.02, 0.98], method="nearest")
    low, high = min(low, np.nanmin(line)), max(high, np.nanmax(line))
    reach = high - low
    if reach and np.nanmax(values) - np.nanmin(values) > 8 * reach:
        low, high = max(low - reach, np.nanmin(values)), min(high + reach, np.nanmax(values))
        ax.set_ylim(low - reach / 10, high + reach / 10)
        hidden = int(np.count_nonzero((values < low) | (values > high)))
        note = f"{hidden} value{'s' * (hidden > 1)} off the scale"
        ax.text(
            0.99, 0.98, note, transform=ax.transAxes, ha="right", va="top", fontsize=8, color=GREY
        )


def _draw_changes(ax: Axes, times: Any, cuts: Any, intervals: Any) -> None:
    if not len(cuts):
        return
    many, across = len(cuts) > _MOST_MARKED, ax.get_xaxis_transform()
    top, width = (0.03, 0.5) if many else (1, 1.2)
    ax.vlines(times[cuts], 0, top, transform=across, color=RED, lw=width, label="change")
    for index, (low, high) in enumerate([] if many else times[intervals]):
        ax.axvspan(low, high, color=RED, alpha=0.15, lw=0, label=None if index else "95% interval")
