"""A series with its segments, and each change with its interval."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mmlfit.plots.style import BLUE, GREY, RED, SIZE, label, legend, new_figure, thinned, time_axis

# More columns, full-height marks, dots or solid lines than these would crowd the page.
_MOST_COLUMNS, _MOST_MARKED, _MOST_DOTS, _MOST_SOLID = 6, 60, 2000, 1500
# Lines would fill the page with data of so few distinct values, if there are this many rows.
_FEW_VALUES, _MANY_ROWS = 3, 80
# Values are left off if their range is this many times that without this share at each end.
_WILD_RANGE, _WILD_SHARE = 8, 0.02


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
        band = None if sds is None else sds[:, c]
        _draw_series(panel, times, values[:, c], means[:, c], cuts, band)
        _draw_changes(panel, times, cuts, intervals)
        label(panel, y=names[c] if c < len(names) else None)
        time_axis(panel, times)
    label(axes[0], title)
    if ax is None:
        below = 0.5, -0.14 - 0.1 * (columns > 1)
        legend(axes[-1], loc="upper center", bbox_to_anchor=below, ncols=5)
    return axes[0] if len(axes) == 1 else np.array(axes)


def _draw_series(ax: Axes, times: Any, values: Any, means: Any, cuts: Any, sds: Any) -> None:
    shown = thinned(values)
    # Lines would hide values between two gaps.
    style = ".-" if np.isnan(values).any() and len(values) < _MOST_DOTS else "-"
    if len(values) >= _MANY_ROWS and len(np.unique(values[shown])) <= _FEW_VALUES:
        style = "."
    shade = 1 if len(values) < _MOST_SOLID else 0.45
    ax.plot(times[shown], values[shown], style, color=GREY, alpha=shade, lw=0.8, ms=2, label="data")
    # Each segment is a straight line, so its first and last rows draw it.
    seen = np.flatnonzero(~np.isnan(means))
    firsts = np.append(0, seen.searchsorted(cuts))
    ends = seen[np.column_stack([firsts, np.append(firsts[1:], len(seen)) - 1])[:, [0, 1, 1]]]
    line = means[ends] + [0, 0, np.nan]
    x = times[ends.ravel()]
    ax.plot(x, line.ravel(), color=BLUE, lw=2, label="segments")
    if sds is not None:
        low, high = ((line + sign * 2 * sds[:, None]).ravel() for sign in (-1, 1))
        ax.fill_between(x, low, high, color=BLUE, alpha=0.15, lw=0, label="± 2 sd")
    _leave_out_spikes(ax, values[shown], line)


def _leave_out_spikes(ax: Axes, values: Any, line: Any) -> None:
    """A few wild values would flatten everything else."""
    low, high = np.nanquantile(values, [_WILD_SHARE, 1 - _WILD_SHARE], method="nearest")
    low, high = min(low, np.nanmin(line)), max(high, np.nanmax(line))
    reach = high - low
    if reach and np.nanmax(values) - np.nanmin(values) > _WILD_RANGE * reach:
        low, high = max(low - reach, np.nanmin(values)), min(high + reach, np.nanmax(values))
        ax.set_ylim(low - reach / 10, high + reach / 10)
        hidden = int(np.count_nonzero((values < low) | (values > high)))
        note = f"{hidden} value{'s' * (hidden > 1)} off the scale"
        ax.text(0.99, 0.98, note, transform=ax.transAxes, ha="right", va="top", size=8, color=GREY)


def _draw_changes(ax: Axes, times: Any, cuts: Any, intervals: Any) -> None:
    if not len(cuts):
        return
    many, across = len(cuts) > _MOST_MARKED, ax.get_xaxis_transform()
    top, width = (0.03, 0.5) if many else (1, 1.2)
    ax.vlines(times[cuts], 0, top, transform=across, color=RED, lw=width, label="change")
    for index, (low, high) in enumerate([] if many else times[intervals]):
        ax.axvspan(low, high, color=RED, alpha=0.15, lw=0, label=None if index else "95% interval")
