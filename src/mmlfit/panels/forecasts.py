"""Forecast every series of a panel."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from mmlfit.core.arrays import FloatArray, as_count, as_floats
from mmlfit.forecasting.history import History, as_seasons
from mmlfit.panels.each import apply_to_each
from mmlfit.tables.panel import Outcome, Panel, PanelSeries
from mmlfit.times.calendar import Calendar, infer_calendar, time_text
from mmlfit.times.clocks import Clock

if TYPE_CHECKING:  # Loaded on first use, so that the command's --help needs no Numba.
    from mmlfit.forecasting.estimator import Forecaster

# The default horizon: so many steps with no season, else two short seasons or one long one, up to
# a week of hours.
_USUAL_HORIZON, _LONG_SEASON, _LONGEST_USUAL_HORIZON = 10, 12, 168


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
    """Forecast ``h`` steps of each series in a pandas or Polars frame.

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
    panel, h = source.panel, as_count(h, "h")
    recipe = ForecastRecipe(h, season_length, level, usual_clock(panel), regressors, seed)
    outcome = apply_to_each(panel, recipe, "Forecasting", n_jobs, scheduler, with_future(future))
    columns = {index: result["forecast"] for index, result in outcome.results.items()}
    return source.to_frame(Outcome(columns, outcome.failures))


class SeriesWithFuture(NamedTuple):
    """A series, whose first column is the values, and its regressors' future."""

    past: PanelSeries
    future: PanelSeries | None


@dataclass(frozen=True)
class ForecastRecipe:
    """What is done to each series. With no ``h``, the series' future or its seasons set it."""

    h: int | None
    season_length: int | Sequence[int] | None
    level: float | Sequence[float] | None
    clock: Clock | None = None
    regressors: Sequence[str] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        # A bad option is one error, not a failure of every series.
        from mmlfit.forecasting.estimator import as_horizon, as_levels

        as_horizon(self.h or 1)
        as_levels(self.level)
        for length in [] if self.season_length is None else np.ravel(self.season_length).tolist():
            as_count(length, "a season's length")

    def history(self, past: PanelSeries) -> History:
        calendar = infer_calendar(past.times, past.zone, self.clock)
        y = calendar.spread(as_floats(past.values[:, 0], gaps=True))
        X = np.empty((y.size, 0))
        if self.regressors:
            X = calendar.spread(as_floats(past.values[:, 1:], "X", ndim=(2,), gaps=True))
            for row, column in np.argwhere(np.isnan(X) & ~np.isnan(y)[:, None]):
                time = time_text(calendar.times()[row])
                raise ValueError(f"{self.regressors[column]!r} has no value at {time}")
        seasons = as_seasons(self.season_length, calendar)
        return History(y, X, tuple(self.regressors), seasons, calendar)

    def forecast(
        self, history: History, future: PanelSeries | None
    ) -> tuple["Forecaster", dict[str, Any]]:
        """The fitted model, and the forecast's columns."""
        from mmlfit.forecasting.estimator import Forecaster

        calendar = cast(Calendar, history.calendar)
        X = _future_regressors(future, calendar, self.h) if self.regressors else None
        h = (self.h or _usual_horizon(history.period)) if X is None else len(X)
        model = Forecaster(seed=self.seed).fit_history(history)
        return model, {"ds": calendar.future(h), **model.predict(h, X, self.level, expected=False)}

    def __call__(self, task: SeriesWithFuture) -> dict[str, Any]:
        """The forecast, and the best candidate's name and weight: all that need leave a worker."""
        model, columns = self.forecast(self.history(task.past), task.future)
        best = model.candidates_[0]
        return {"best": best.name, "weight": best.weight, "forecast": columns}


def usual_clock(panel: Panel) -> Clock | None:
    """The step of a panel's longest series, for those too short or sparse to show their own."""
    if len(panel) > 1:
        longest = panel[int(np.argmax(np.diff(panel.bounds)))]
        with suppress(ValueError):
            return infer_calendar(longest.times, longest.zone).clock
    return None


def with_future(future: Panel | None) -> Callable[[PanelSeries], SeriesWithFuture]:
    """Pair series with their regressors' future. One that has no ids serves every series."""
    futures = {} if future is None else {id: future[place] for place, id in enumerate(future.ids)}
    return lambda past: SeriesWithFuture(past, futures.get(past.id, futures.get(None)))


def _usual_horizon(period: int) -> int:
    if period == 1:
        return _USUAL_HORIZON
    return 2 * period if period < _LONG_SEASON else min(period, _LONGEST_USUAL_HORIZON)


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
