"""What is done to each series of a panel, to forecast it or to backtest it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from mmlfit.core.arrays import FloatArray, as_count, as_floats
from mmlfit.core.text import counted
from mmlfit.forecasting.backtest import Backtest, window_origins
from mmlfit.forecasting.history import History, as_seasons
from mmlfit.tables.panel import Panel, PanelSeries
from mmlfit.times.calendar import Calendar, infer_calendar, time_text
from mmlfit.times.clocks import Clock

if TYPE_CHECKING:  # Loaded on first use, so that the command's --help needs no Numba.
    from mmlfit.forecasting.estimator import Forecaster

# The default horizon: so many steps with no season, else two short seasons or one long one, up to
# a week of hours.
_USUAL_HORIZON, _LONG_SEASON, _LONGEST_USUAL_HORIZON = 10, 12, 168


class SeriesWithFuture(NamedTuple):
    """A series, whose first column is the values, and its regressors' future."""

    past: PanelSeries
    future: PanelSeries | None


class SeriesForecast(NamedTuple):
    """All that need leave a worker. ``best`` and ``weight`` are the best candidate's."""

    best: str
    weight: float
    columns: dict[str, Any]
    shocks: list[Any]
    notes: list[str]

    def shock_columns(self) -> dict[str, Any]:
        time = self.columns["ds"].dtype
        kinds = {"kind": str, "start": time, "end": time, "size": float, "lasting": float}
        return {
            name: np.array([getattr(shock, name) for shock in self.shocks], dtype=kind)
            for name, kind in kinds.items()
        }


@dataclass(frozen=True)
class ForecastRecipe:
    """``model`` is not fitted. With no ``h``, a series' future or its seasons set it."""

    model: "Forecaster"
    h: int | None
    level: float | Sequence[float] | None
    clock: Clock | None = None
    regressors: Sequence[str] = ()

    def __post_init__(self) -> None:
        # A bad option is one error, not a failure of every series.
        from mmlfit.forecasting.estimator import as_horizon, as_levels

        as_horizon(self.h or 1)
        as_levels(self.level)
        as_seasons(self.model.season_length)

    def history(self, past: PanelSeries) -> History:
        calendar = infer_calendar(past.times, past.zone, self.clock)
        y = calendar.spread(as_floats(past.values[:, 0], gaps=True))
        X = np.empty((y.size, 0))
        if self.regressors:
            X = calendar.spread(as_floats(past.values[:, 1:], "X", ndim=(2,), gaps=True))
            for row, column in np.argwhere(np.isnan(X) & ~np.isnan(y)[:, None]):
                time = time_text(calendar.times()[row])
                raise ValueError(f"{self.regressors[column]!r} has no value at {time}")
        seasons = as_seasons(self.model.season_length, calendar)
        return History(y, X, tuple(self.regressors), seasons, calendar)

    def forecast(
        self, history: History, future: PanelSeries | None
    ) -> tuple["Forecaster", SeriesForecast]:
        """The fitted model, and its forecast."""
        calendar = cast(Calendar, history.calendar)
        X = _future_regressors(future, calendar, self.h) if self.regressors else None
        h = (self.h or _usual_horizon(history.period)) if X is None else len(X)
        model = self.model.new().fit_history(history)
        ahead, best = model.predict(h, X, self.level, expected=True), model.candidates_[0]
        columns = {"ds": calendar.future(h), **ahead, "at_limit": ahead.at_limit}
        return model, SeriesForecast(best.name, best.weight, columns, model.shocks_, ahead.notes)

    def __call__(self, task: SeriesWithFuture) -> SeriesForecast:
        return self.forecast(self.history(task.past), task.future)[1]


@dataclass(frozen=True)
class BacktestRecipe:
    """A series that is too short for all the windows has the last few."""

    forecasts: ForecastRecipe
    n_windows: int
    step: int | None = None
    refit: bool = True

    def __post_init__(self) -> None:
        as_count(self.n_windows, "n_windows")
        as_count(1 if self.step is None else self.step, "step")

    def __call__(self, series: PanelSeries) -> Backtest:
        recipe = self.forecasts
        history = recipe.history(series)
        history = history.rows(0, int(np.flatnonzero(history.observed)[-1]) + 1)
        h = recipe.h or _usual_horizon(history.period)
        origins = window_origins(history, h, self.n_windows, self.step)
        if not origins.size:
            size = counted(int(history.observed.sum()), "value")
            raise ValueError(
                f"with {size}, the series is too short to hold {h:,} back; give a shorter horizon"
            )
        return recipe.model.backtest_history(history, origins, h, recipe.level, self.refit)


def configured(model: Any, season_length: Any, options: dict[str, Any]) -> "Forecaster":
    """An unfitted copy of ``model``, by default a `Forecaster`, with these options."""
    from mmlfit.forecasting.estimator import Forecaster

    model = Forecaster() if model is None else model
    if not isinstance(model, Forecaster):
        raise ValueError(f"model must be an estimator such as mmlfit.AutoARIMA(), not {model!r}")
    season = {} if season_length is None else {"season_length": season_length}
    return type(model)(**model.get_params()).set_params(**season, **options)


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
    steps = calendar.locate(calendar.as_own(future.times, future.zone)) - calendar.size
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
