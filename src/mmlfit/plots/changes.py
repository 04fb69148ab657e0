"""A series with its segments, and each change with its interval."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from mmlfit.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    SIZE,
    label,
    legend,
    new_figure,
    thinned,
    time_axis,
)

# More columns, full-height marks, dots or solid lines than these would crowd the page.
_MOST_COLUMNS, _MOST_MARKED, _MOST_DOTS, _MOST_SOLID = 6, 60, 2000, 1500
# Lines would fill the page with data of so few distinct values, if there are this many rows.
_FEW_VALUES, _MANY_ROWS = 3, 80
# Values are left off if their range is this many times that without this share at each end.
_WILD_RANGE, _WILD_SHARE = 8, 0.02


class DrawnChanges(NamedTuple):
    """``values`` and ``means`` are (n, columns). ``changed``, (cuts, columns), says where a cut is
    marked. ``sds``, (segments, columns), adds a band, and ``outline`` has its own cuts and means.
    """

    values: Any
    means: Any
    cuts: Any
    intervals: Any
    changed: Any
    sds: Any = None
    outline: Any = None


def plot_changes(
    drawn: DrawnChanges,
    times: Any = None,
    names: Sequence[Any] = (),
    title: Any = None,
    ax: Any = None,
) -> Any:
    """Each of six columns, those that changed first, gets its own axes or one of those given."""
    values, means, cuts, intervals, changed, sds, outline = drawn
    columns = min(values.shape[1], _MOST_COLUMNS)
    size = SIZE[0], max(SIZE[1], 1 + 1.7 * columns)
    axes = list(np.ravel(new_figure(columns, size=size, sharex=True)[1] if ax is None else ax))
    axes = axes[:columns]
    shown = np.sort(np.argsort(-changed.sum(axis=0), kind="stable")[: len(axes)])
    if len(axes) < values.shape[1]:
        title = f"{title} ({len(axes)} of {values.shape[1]} columns)"
    times = np.arange(len(values)) if times is None else times
    for c, panel in zip(shown, axes, strict=True):
        band = None if sds is None else sds[:, c]
        _draw_series(panel, times, values[:, c], means[:, c], cuts, band)
        if outline is not None and len(outline[0]):
            x, line = _pieces(times, outline[1][:, c], outline[0])[:2]
            panel.plot(x, line, "--", color=ORANGE, lw=1.6, label="outline (shape only)")
        _draw_changes(panel, times, cuts[changed[:, c]], intervals[changed[:, c]])
        label(panel, y=names[c] if c < len(names) else None)
        time_axis(panel, times)
    label(axes[0], title)
    if ax is None:
        below = 0.5, -0.14 - 0.1 * (columns > 1)
        marks = {
            text: mark
            for one in axes
            for mark, text in zip(*one.get_legend_handles_labels(), strict=True)
        }
        legend(
            axes[-1],
            handles=list(marks.values()),
            loc="upper center",
            bbox_to_anchor=below,
            ncols=5,
        )
    return axes[0] if len(axes) == 1 else np.array(axes)


def _draw_series(ax: Axes, times: Any, values: Any, means: Any, cuts: Any, sds: Any) -> None:
    shown = thinned(values)
    # Lines would hide values between two gaps.
    style = ".-" if np.isnan(values).any() and len(values) < _MOST_DOTS else "-"
    if len(values) >= _MANY_ROWS and len(np.unique(values[shown])) <= _FEW_VALUES:
        style = "."
    shade = 1 if len(values) < _MOST_SOLID else 0.45
    ax.plot(times[shown], values[shown], style, color=GREY, alpha=shade, lw=0.8, ms=2, label="data")
    x, line, segment = _pieces(times, means, cuts)
    ax.plot(x, line, color=BLUE, lw=1.8, label="segments")
    if sds is not None:
        low, high = (line + sign * 2 * sds[segment] for sign in (-1, 1))
        ax.fill_between(x, low, high, color=BLUE, alpha=0.15, lw=0, label="± 2 sd")
    _leave_out_spikes(ax, values[shown], line)


def _pieces(times: Any, means: Any, cuts: Any) -> tuple[Any, Any, Any]:
    """The times, values and segments of enough rows to draw the means, with a break at each cut."""
    seen = np.flatnonzero(~np.isnan(means))
    firsts = seen.searchsorted(cuts)
    kept = np.union1d(np.r_[0, firsts - 1, firsts, len(seen) - 1], thinned(means[seen]))
    rows = seen[kept]
    breaks = rows.searchsorted(cuts)
    drawn = np.insert(rows, breaks, rows[breaks - 1])
    return times[drawn], np.insert(means[rows], breaks, np.nan), cuts.searchsorted(drawn, "right")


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
