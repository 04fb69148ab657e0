"""The result of forecasting from several past origins."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray


@dataclass(frozen=True, repr=False)
class Backtest:
    """Window i saw ``y[:origins[i]]``. ``actual`` and each of ``forecasts`` are (windows, h)."""

    y: FloatArray
    origins: IntArray
    actual: FloatArray
    forecasts: dict[str, FloatArray]
    period: int

    @property
    def errors(self) -> FloatArray:
        return self.actual - self.forecasts["mean"]

    @property
    def scores(self) -> dict[str, float]:
        """MAE, RMSE, sMAPE in percent, MASE, and each interval's coverage. Gaps are left out."""
        seen, size = ~np.isnan(self.actual), np.abs(self.errors)
        total = np.abs(self.actual) + np.abs(self.forecasts["mean"])
        past = self.y[: self.origins[0]]
        changes = np.abs(past[self.period :] - past[: -self.period])
        naive = np.nansum(changes) / max(np.count_nonzero(~np.isnan(changes)), 1)
        scores = {
            "mae": size[seen].mean(),
            "rmse": np.hypot.reduce(size[seen]) / np.sqrt(seen.sum()),
            "smape": 200 * np.mean(size[seen] / np.where(total > 0, total, 1)[seen]),
            "mase": size[seen].mean() / naive if naive else np.nan,
        }
        for level in (key[3:] for key in self.forecasts if key.startswith("hi-")):
            low, high = self.forecasts[f"lo-{level}"], self.forecasts[f"hi-{level}"]
            inside = (low <= self.actual) & (self.actual <= high)
            scores[f"coverage-{level}"] = inside[seen].mean()
        return {name: float(value) for name, value in scores.items()}

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {value:.4g}" for name, value in self.scores.items())
        return "Backtest over {} windows of {} steps: {}".format(*self.actual.shape, scores)

    def to_dict(self) -> dict[str, Any]:
        arrays = {"origins": self.origins, "actual": self.actual, **self.forecasts}
        return {**self.scores, **{name: array.tolist() for name, array in arrays.items()}}

    def plot(self, ax: Any = None) -> Any:
        """Draw each window's forecast over the series."""
        from mmlfit.plots.forecast import plot_backtest

        return plot_backtest(self.y, self.origins, self.forecasts["mean"], ax)
