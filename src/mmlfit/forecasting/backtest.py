"""Forecasts from several past origins, scored beside the seasonal naive forecast."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray, as_count
from mmlfit.core.text import counted
from mmlfit.forecasting.drawing import drawn_times
from mmlfit.forecasting.history import History

NAIVE = "naive_"  # before the name of a score that is the seasonal naive forecast's


@dataclass(frozen=True, repr=False)
class Backtest:
    """Window i saw ``y[:origins[i]]``. ``actual`` and each of ``forecasts`` are (windows, h)."""

    history: History
    origins: IntArray
    forecasts: dict[str, FloatArray]

    @property
    def y(self) -> FloatArray:
        return self.history.y

    @property
    def rows(self) -> IntArray:
        """The row of ``y`` that each forecast is for."""
        return np.add.outer(self.origins, np.arange(self.forecasts["mean"].shape[1]))

    @property
    def actual(self) -> FloatArray:
        return self.y[self.rows]

    @property
    def errors(self) -> FloatArray:
        return self.actual - self.forecasts["mean"]

    @property
    def naive(self) -> FloatArray:
        """The last value at the same point of the shortest season or, with none, the last."""
        period, naive = self.history.period, np.empty(self.rows.shape)
        for window, origin in enumerate(self.origins):
            seen = np.flatnonzero(~np.isnan(self.y[:origin]))
            latest = np.full(period, -1)
            np.maximum.at(latest, seen % period, seen)
            rows = latest[self.rows[window] % period]
            naive[window] = self.y[np.where(rows < 0, seen[-1], rows)]
        return naive

    @cached_property
    def scores(self) -> dict[str, float]:
        """MAE, RMSE, sMAPE in percent, MASE, bias and each interval's coverage; then the naive
        forecast's errors. Gaps are left out."""
        seen = ~np.isnan(self.actual)
        actual, scale = self.actual[seen], self._scale()
        columns = {name: values[seen] for name, values in self.forecasts.items()}
        scores = _errors(actual, columns["mean"], scale)
        scores["bias"] = np.mean(columns.get("expected", columns["mean"]) - actual)
        for level in (key[3:] for key in columns if key.startswith("hi-")):
            inside = (columns[f"lo-{level}"] <= actual) & (actual <= columns[f"hi-{level}"])
            scores[f"coverage-{level}"] = inside.mean()
        scores |= {NAIVE + k: v for k, v in _errors(actual, self.naive[seen], scale).items()}
        return {name: float(value) for name, value in scores.items()}

    def __repr__(self) -> str:
        windows, h = self.rows.shape
        scores = self.scores
        own = (f"{name} {value:.4g}" for name, value in scores.items() if NAIVE not in name)
        return (
            f"Backtest over {counted(windows, 'window')} of {counted(h, 'step')}: "
            f"{', '.join(own)}; the naive forecast's mae is {scores['naive_mae']:.4g}"
        )

    def to_dict(self) -> dict[str, Any]:
        arrays = {"origins": self.origins, "actual": self.actual, **self.forecasts}
        arrays["naive"] = self.naive
        return {**self.scores, **{name: array.tolist() for name, array in arrays.items()}}

    def plot(self, ax: Any = None, **labels: Any) -> Any:
        """Draw each window's forecast and intervals over the series. Labels: title, y_label."""
        from mmlfit.plots.backtest import plot_backtest

        times = drawn_times(self.history)
        return plot_backtest(self.y, times, self.rows, self.forecasts, ax, **labels)

    def _scale(self) -> float:
        """MASE's: the mean change over a season, or failing that a step, before the first origin
        that has seen one."""
        for lag in self.history.period, 1:
            changes = np.abs(self.y[lag:] - self.y[:-lag])
            for origin in self.origins:
                if np.nansum(past := changes[: max(origin - lag, 0)]):
                    return float(np.nanmean(past))
        return np.nan


def window_origins(history: History, h: int, n_windows: int, step: int | None) -> IntArray:
    """The origins, ``step`` apart and ending h before the last row, that have 2 values to fit."""
    h, count = as_count(h, "h"), as_count(n_windows, "n_windows")
    last, stride = history.y.size - h, as_count(h if step is None else step, "step")
    seen = np.flatnonzero(history.observed)
    earliest = seen[1] + 1 if seen.size > 1 else history.y.size
    return np.arange(last, earliest - 1, -min(stride, history.y.size))[:count][::-1]


def _errors(actual: FloatArray, forecast: FloatArray, scale: float) -> dict[str, Any]:
    size, total = np.abs(actual - forecast), np.abs(actual) + np.abs(forecast)
    return {
        "mae": size.mean(),
        "rmse": np.hypot.reduce(size) / np.sqrt(size.size),
        "smape": 200 * np.mean(size / np.where(total > 0, total, 1)),
        "mase": size.mean() / scale,
    }
