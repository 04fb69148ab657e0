"""A forecast's fan, its residuals' diagnostics, and its model's poles and zeros."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from numpy.typing import ArrayLike

from mmlfit.plots import style
from mmlfit.plots.style import BLUE, GREY, INK, RED, get_axes, label, legend, new_figure, time_axis

# A fan stays legible after so many horizons of the past, and a short one after so many values.
_HORIZONS_SHOWN, _FEWEST_SHOWN = 8, 100
_FEWEST_LAGS, _MOST_LAGS = 20, 400  # Between these, two seasons are shown.
_HEADROOM = 0.15  # of the height, for the legend: a season leaves no corner free
_MOST_DOTS = 2000  # More would only overlap.


def plot_fan(
    y: ArrayLike,
    forecast: Mapping[str, Any],
    ax: Axes | None = None,
    *,
    times: ArrayLike | None = None,
    shocks: Sequence[Any] = (),
    title: str | None = "Forecast",
    y_label: str | None = None,
) -> Axes:
    """Draw a series, then ``forecast["mean"]`` within a band for each "lo-L" and "hi-L" pair.

    ``times`` are those of the series and then of the forecast. Each of ``shocks`` has a ``kind``,
    and a ``start`` and an ``end`` among those times.
    """
    y, mean = np.asarray(y, dtype=float), np.asarray(forecast["mean"], dtype=float)
    times = np.arange(len(y) + len(mean)) if times is None else np.asarray(times)
    shown = max(_HORIZONS_SHOWN * len(mean), _FEWEST_SHOWN)
    y, times, ahead = y[-shown:], times[: len(y)][-shown:], times[len(y) :]

    ax = get_axes(ax)
    draw_series(ax, times, y, label="data")
    # The fan opens from the last value, so that even one step ahead has a width.
    last = np.flatnonzero(np.isfinite(y))[-1:]
    span = np.concatenate([times[last], ahead])
    ax.plot(span, np.append(y[last], mean), color=BLUE, linewidth=1.8, label="forecast")
    bounds = (name for name in forecast if name.startswith(("lo-", "hi-")))
    draw_bands(ax, span, {name: np.append(y[last], forecast[name]) for name in bounds})
    _mark_shocks(ax, times, y, shocks)
    time_axis(ax, times)
    ax.margins(x=0.01)
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + _HEADROOM * (top - bottom))
    label(ax, title, y=y_label)
    legend(ax, loc="upper left", ncols=3)
    return ax


def plot_residuals(residuals: ArrayLike, times: ArrayLike | None = None, period: int = 1) -> Figure:
    """Draw residuals over time, their autocorrelations, and their quantiles against a normal's."""
    residuals = np.asarray(residuals, dtype=float)
    times = np.arange(len(residuals)) if times is None else np.asarray(times)
    figure, axes = new_figure(2, 2, (8.0, 6.0))
    axes[0, 1].remove()
    over_time = axes[0, 0]
    over_time.set_subplotspec(over_time.get_gridspec()[0, :])
    over_time.axhline(0, color=GREY, linewidth=0.8)
    draw_series(over_time, times, residuals)
    time_axis(over_time, times)
    label(over_time, "Residuals")
    lags = min(max(_FEWEST_LAGS, 2 * period + 1), _MOST_LAGS, len(residuals) // 2)
    _draw_autocorrelations(axes[1, 0], residuals, lags)
    _draw_quantiles(axes[1, 1], residuals[np.isfinite(residuals)])
    return figure


def plot_roots(poles: Any, zeros: Any, ax: Axes | None = None) -> Axes:
    """Draw the inverse roots of the AR (poles) and MA (zeros) polynomials in the unit circle.

    The first row of each is the stated model's. The others form a cloud that shows its uncertainty.
    """
    ax = get_axes(ax, (5.0, 5.9))
    ax.add_patch(Circle((0, 0), 1, fill=False, color=GREY))
    ax.axhline(0, color=style.LIGHT, linewidth=0.8, zorder=0)
    ax.axvline(0, color=style.LIGHT, linewidth=0.8, zorder=0)
    for rows, name, colour, marker in (poles, "poles", BLUE, "x"), (zeros, "zeros", RED, "o"):
        roots, cloud = rows[0], rows[1:].ravel()
        if cloud.size:
            ax.scatter(cloud.real, cloud.imag, 9, colour, alpha=0.12, lw=0, rasterized=True)
            ax.scatter([], [], 14, colour, alpha=0.4, lw=0, label=f"uncertainty of the {name}")
        if roots.size:
            look: Any = {"marker": marker, "ms": 8, "mew": 1.6, "mfc": "none", "ls": ""}
            ax.plot(roots.real, roots.imag, color=INK, label=name, **look)
    if np.size(poles) + np.size(zeros):
        legend(ax, loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=2)
    else:
        ax.text(0, 0.1, "none: the model has no AR or MA terms", ha="center", color=GREY)
    ticks = (-1, -0.5, 0, 0.5, 1)
    ax.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), xticks=ticks, yticks=ticks, aspect="equal")
    ax.grid(False)
    label(ax, "Poles and zeros", "real part", "imaginary part")
    return ax


def draw_bands(ax: Axes, times: Any, columns: Mapping[str, Any]) -> None:
    """Shade between each "lo-L" and "hi-L" pair."""
    levels = sorted((key[3:] for key in columns if key.startswith("lo-")), key=float)
    for rank, level in enumerate(levels):
        low, high = columns[f"lo-{level}"], columns[f"hi-{level}"]
        shade = 1 - 0.8 ** (len(levels) - rank)
        colour = tuple(1 - shade * (1 - part) for part in (0, 0.45, 0.7))
        band = f"{level}% interval"
        ax.fill_between(times, low, high, color=colour, lw=0, zorder=1 - rank / 100, label=band)


def draw_series(ax: Axes, times: Any, values: Any, **options: Any) -> None:
    """Draw a series. A value between two gaps has no line to lie on, so it gets a dot."""
    kept = style.thinned(values)
    times, values = times[kept], values[kept]
    gaps = np.pad(np.isnan(values), 1, constant_values=True)
    alone = gaps[:-2] & gaps[2:]
    ax.plot(times, values, color=INK, linewidth=1, **options)
    ax.plot(times[alone], values[alone], ".", color=INK, markersize=3)


def _mark_shocks(ax: Axes, times: Any, y: Any, shocks: Sequence[Any]) -> None:
    """A shift gets a dashed line, and any other shock a dot on each of its rows."""
    marked: dict[str, Any] = {}
    for shock in shocks:
        if (rows := (shock.start <= times) & (times <= shock.end)).any():
            marked[shock.kind] = marked.get(shock.kind, False) | rows
    for kind, rows in marked.items():
        if kind == "shift":
            across = ax.get_xaxis_transform()
            ax.vlines(times[rows], 0, 1, RED, "dashed", label=kind, lw=1, transform=across)
        else:
            marker = {"spike": "^", "dip": "v"}.get(kind, ".")
            ax.plot(times[rows], y[rows], marker, color=RED, markersize=5, label=kind)


def _draw_autocorrelations(ax: Axes, residuals: Any, lags: int) -> None:
    count = max(np.isfinite(residuals).sum(), 1)
    centred = np.nan_to_num(residuals - np.nansum(residuals) / count)
    products = np.array([centred[lag:] @ centred[:-lag] for lag in range(1, lags + 1)])
    correlations = products / (centred @ centred or 1)
    limit = NormalDist().inv_cdf(0.975) / np.sqrt(count)
    ax.axhspan(-limit, limit, color=BLUE, alpha=0.15, lw=0, label="95% range for pure noise")
    ax.vlines(np.arange(1, lags + 1), 0, correlations, color=INK, lw=1.5 if lags < 80 else 0.6)
    ax.axhline(0, color=GREY, linewidth=0.8)
    reach = 1.5 * np.abs(correlations).max(initial=limit)
    ax.set_ylim(-reach, reach)
    ax.locator_params(axis="x", integer=True)
    label(ax, "Autocorrelation", "lag")
    legend(ax, loc="upper right")


def _draw_quantiles(ax: Axes, residuals: Any) -> None:
    count = len(residuals)
    ranks = np.unique(np.linspace(0, count - 1, min(count, _MOST_DOTS)).astype(int))
    normal = np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in ranks])
    if count:
        ax.plot(normal, residuals.mean() + residuals.std() * normal, color=BLUE, linewidth=1.2)
    ax.plot(normal, np.sort(residuals)[ranks], ".", color=INK, markersize=4)
    label(ax, "Against a normal distribution", "normal quantile", "residual")
