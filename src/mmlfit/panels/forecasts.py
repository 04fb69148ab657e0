"""Forecast every series of a panel."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, as_count, as_floats, as_level
from mmlfit.panels.each import apply_to_each
from mmlfit.tables.panel import Panel, PanelSeries
from mmlfit.times.calendar import Calendar, infer_calendar, time_text
from mmlfit.times.clocks import Clock

if TYPE_CHECKING:  # Loaded on first use, so that the command's --help needs no Numba.
    from mmlfit.forecasting.estimator import AutoARIMA


def forecast(
    frame: Any,
    h: int,
    season_length: int | Sequence[int] | None = None,
    level: float | Sequence[float] | None = None,
    X_future: Any = None,
    *,
    n_jobs: int | None = None,
    scheduler: Any = None,
    seed: int = 0,
) -> Any:
    """Forecast ``h`` steps of each series in a pandas or Polars frame, with `AutoARIMA`.

    ``frame`` has the columns ``unique_id``, ``ds`` and ``y``. The result, a frame of the same
    kind, has ``unique_id``, ``ds``, ``mean``, and ``lo-L`` and ``hi-L`` for each level. Seasons
    are inferred from the dates unless given, and missing dates are gaps. The regressors are the
    columns that ``X_future`` has beside ``unique_id`` and ``ds``.

    A series that cannot be forecast is left out and named in a warning. Large panels run on
    ``n_jobs`` cores (all by default), or on the Dask cluster at ``scheduler``.
    """
    from mmlfit.tables.frames import ID, TIME, VALUE, as_frame, read_frame

    regressors, future = [], None
    if X_future is not None:
        given = as_frame(X_future, "X_future").columns
        regressors = [name for name in given if name not in (ID, TIME, VALUE)]
        if not regressors:
            raise ValueError(f"X_future has no regressors, only the columns {given}")
        future = read_frame(X_future, regressors, "X_future").panel
    source = read_frame(frame, [VALUE, *regressors])
    panel = source.panel
    forecaster = Forecaster(
        as_count(h, "h"), season_length, level, usual_clock(panel), regressors, seed
    )
    outcome = apply_to_each(
        panel, forecaster.columns, "Forecasting", n_jobs, scheduler, with_future(future)
    )
    return source.to_frame(outcome)


class Task(NamedTuple):
    """A series, whose first column is the values, and its regressors' future."""

    past: PanelSeries
    future: PanelSeries | None


class Forecast(NamedTuple):
    model: "AutoARIMA"
    calendar: Calendar
    y: FloatArray
    columns: dict[str, Any]


@dataclass(frozen=True)
class Forecaster:
    """What is done to each series. With no ``h``, the series' future or its seasons set it."""

    h: int | None
    season_length: int | Sequence[int] | None
    level: float | Sequence[float] | None
    clock: Clock | None = None
    regressors: Sequence[str] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        # A bad option is one error, not a failure of every series.
        from mmlfit.forecasting.estimator import LONGEST_HORIZON

        if (self.h or 0) > LONGEST_HORIZON:
            raise ValueError(f"the horizon is {self.h:,} steps; the limit is {LONGEST_HORIZON:,}")
        for level in [] if self.level is None else np.ravel(self.level).tolist():
            as_level(level)
        for length in [] if self.season_length is None else np.ravel(self.season_length).tolist():
            as_count(length, "a season's length")

    def __call__(self, task: Task) -> Forecast:
        from mmlfit.forecasting.estimator import AutoARIMA

        past, future = task
        calendar = infer_calendar(past.times, past.zone, self.clock)
        y = calendar.spread(as_floats(past.values[:, 0], gaps=True))
        seasons = (calendar.seasons or 1) if self.season_length is None else self.season_length
        h, X, X_future = self.h or _usual_horizon(seasons), None, None
        if self.regressors:
            X = _past_regressors(past, calendar, y, self.regressors)
            X_future = _future_regressors(future, calendar, self.h)
            h = len(X_future)
        model = AutoARIMA(season_length=seasons, seed=self.seed).fit(y, X)
        predicted = model.predict(h, X_future, self.level)
        return Forecast(model, calendar, y, {"ds": calendar.future(h), **predicted})

    def columns(self, task: Task) -> dict[str, Any]:
        """The forecast alone, which is all that need travel back from a worker."""
        return self(task).columns

    def outline(self, task: Task) -> dict[str, Any]:
        """The forecast, with the best candidate's name and weight."""
        result = self(task)
        best = result.model.candidates_[0]
        return {"best": best.name, "weight": best.weight, "forecast": result.columns}


def usual_clock(panel: Panel) -> Clock | None:
    """The step of a panel's longest series, for those too short or sparse to show their own."""
    if len(panel) > 1:
        longest = panel[int(np.argmax(np.diff(panel.bounds)))]
        with suppress(ValueError):
            return infer_calendar(longest.times, longest.zone).clock
    return None


def with_future(future: Panel | None) -> Callable[[PanelSeries], Task]:
    """Pair series with their regressors' future. One that has no ids serves every series."""
    futures = {} if future is None else {id: future[place] for place, id in enumerate(future.ids)}
    return lambda past: Task(past, futures.get(past.id, futures.get(None)))


def _usual_horizon(seasons: int | Sequence[int]) -> int:
    shortest = int(np.min(seasons))
    return 10 if shortest == 1 else 2 * shortest if shortest < 12 else min(shortest, 168)


def _past_regressors(
    past: PanelSeries, calendar: Calendar, y: FloatArray, names: Sequence[str]
) -> Any:
    """A frame, so that the model calls the regressors by their names."""
    import polars as pl

    X = calendar.spread(as_floats(past.values[:, 1:], "X", ndim=(2,), gaps=True))
    if len(lacking := np.argwhere(np.isnan(X) & ~np.isnan(y)[:, None])):
        row, column = lacking[0]
        raise ValueError(f"{names[column]!r} has no value at {time_text(calendar.times()[row])}")
    return pl.DataFrame(X, list(map(str, names)), orient="row")


def _future_regressors(future: PanelSeries | None, calendar: Calendar, h: int | None) -> FloatArray:
    if future is None or not len(future.times):
        raise ValueError("the regressors have no future values")
    if (future.times.dtype.kind == "M") != (calendar.observed.dtype.kind == "M"):
        raise ValueError("the past and future times must both be dates, or both be numbers")
    steps = calendar.locate(future.times) - calendar.size
    h = h or max(int(np.count_nonzero(steps >= 0)), 1)
    ahead = (steps >= 0) & (steps < h)
    X = np.full((h, future.values.shape[1]), np.nan)
    if ahead.any():
        X[steps[ahead]] = as_floats(future.values[ahead], "X_future", ndim=(2,), gaps=True)
    faulty = np.isnan(X).any(axis=1) | (np.bincount(steps[ahead], minlength=h) > 1)
    if faulty.any():
        time = time_text(calendar.future(int(np.argmax(faulty)) + 1)[-1])
        raise ValueError(f"the regressors need exactly one future value each for {time}")
    return X
