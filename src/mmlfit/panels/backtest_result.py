"""A panel's backtest: its scores for each series and overall."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mmlfit.core.text import aligned, counted
from mmlfit.forecasting.backtest import NAIVE, Backtest
from mmlfit.panels.names import SeriesNames
from mmlfit.tables.panel import Outcome

Tabulate = Callable[[Callable[[Backtest], dict[str, Any]], Sequence[str]], Any]
"""Stacks each series' columns under its ids, given those of the columns that hold times."""

_LABELS = {"mae": "MAE", "rmse": "RMSE", "smape": "sMAPE, %", "mase": "MASE"}


class PanelBacktest:
    """How the forecasts from past origins did.

    Attributes
    ----------
    overall : the scores averaged over the series. RMSE is averaged in its square.
    scores : a frame with a row for each series: its ids, ``windows``, and the scores.
    forecasts : a frame with a row for each step of each window: the ids, ``cutoff`` (the last time
        seen), ``ds``, ``y``, the forecast's columns and ``naive``.
    series : each id's own `Backtest`.
    failures : the reason for each id that has none.
    """

    def __init__(self, outcome: Outcome, names: SeriesNames, tabulate: Tabulate) -> None:
        self._results: dict[int, Backtest] = outcome.results
        self._names, self.failures = names, outcome.failures
        self.series = {names.ids[index]: result for index, result in self._results.items()}
        self.scores = tabulate(_score_columns, [])
        self.forecasts = tabulate(_window_columns, ["cutoff", "ds"])
        first = next(iter(self._results.values()))
        self.overall = {name: _average(name, self._of_each(name)) for name in first.scores}

    def summary(self) -> str:
        count, overall = len(self.series), self.overall
        windows, steps = np.transpose([result.rows.shape for result in self.series.values()])
        subject = f" of {count:,} series" * (len(self._names.ids) > 1)
        lines = [f"Backtest{subject} over {_span(windows, 'window')} of {_span(steps, 'step')}", ""]
        own = [name for name in overall if not name.startswith(NAIVE)]
        seasonal = any(result.history.period > 1 for result in self.series.values())
        columns = (
            ["", *(_LABELS.get(name, name) for name in own)],
            ["mmlfit", *(f"{overall[name]:.4g}" for name in own)],
            [
                "seasonal " * seasonal + "naive",
                *(f"{overall[NAIVE + name]:.4g}" if name in _LABELS else "" for name in own),
            ],
        )
        cells = (aligned(column, right=place > 0) for place, column in enumerate(columns))
        lines += ["  " + "  ".join(row).rstrip() for row in zip(*cells, strict=True)]
        if count > 1:
            ours, naive = self._of_each("mae"), self._of_each(NAIVE + "mae")
            tied = np.isclose(ours, naive, atol=0)
            better, worse = (
                np.count_nonzero(side & ~tied) for side in (ours < naive, ours > naive)
            )
            lines += ["", f"MAE is below the naive's on {better:,} series, and above on {worse:,}."]
        return "\n".join(lines)

    __repr__ = summary

    def to_dict(self) -> dict[str, Any]:
        """The scores. With several id columns, a series' key is its ids joined by " / "."""
        return {
            "overall": self.overall,
            "series": {
                _key(id): {"windows": result.origins.size, **result.scores}
                for id, result in self.series.items()
            },
            "failed": {_key(id): reason for id, reason in self.failures.items()},
        }

    def plot(self, series: Any = None, title: str = "Backtest") -> Any:
        """Draw the windows of one id or a list of them; by default, of the largest series."""
        chosen = [] if series is None else self._names.find(series)
        values = {index: result.y for index, result in self._results.items()}
        return self._names.plot(title, values, lambda i, ax: self._results[i].plot(ax), chosen)

    def _of_each(self, score: str) -> Any:
        return np.array([result.scores[score] for result in self._results.values()])


def _score_columns(result: Backtest) -> dict[str, Any]:
    return {
        name: [score] for name, score in {"windows": result.origins.size, **result.scores}.items()
    }


def _window_columns(result: Backtest) -> dict[str, Any]:
    times, rows = result.history.times(), result.rows
    cutoffs = np.repeat(times[result.origins - 1], rows.shape[1])
    columns = {"ds": times[rows], "y": result.actual, **result.forecasts, "naive": result.naive}
    return {"cutoff": cutoffs, **{name: values.ravel() for name, values in columns.items()}}


def _average(name: str, scores: Any) -> float:
    """A series that never changed has no MASE, and is left out of that one."""
    scores = scores[~np.isnan(scores)]
    if not scores.size:
        return np.nan
    if name.endswith("rmse"):
        return float(np.hypot.reduce(scores) / np.sqrt(scores.size))
    return float(scores.mean())


def _span(counts: Any, noun: str) -> str:
    least, most = int(counts.min()), int(counts.max())
    return f"{least:,} to " * (least < most) + counted(most, noun)


def _key(id: Any) -> str:
    return " / ".join(map(str, id)) if isinstance(id, tuple) else "y" if id is None else str(id)
