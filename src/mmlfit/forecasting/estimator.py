"""The `AutoARIMA` estimator."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_count, as_floats
from mmlfit.forecasting import report
from mmlfit.forecasting.arima.fitting import fit_ensemble
from mmlfit.forecasting.arima.parameters import stated_parameters
from mmlfit.forecasting.backtest import Backtest
from mmlfit.forecasting.ensemble import Ensemble
from mmlfit.forecasting.mixture import summarise
from mmlfit.forecasting.regressors import Regressors, as_table
from mmlfit.forecasting.statsforecast_api import StatsForecastModel
from mmlfit.times.calendar import Calendar, index_calendar, index_times

LONGEST_HORIZON = 100_000
_MOST_SIMULATED = 100_000_000


class AutoARIMA(StatsForecastModel):
    """Forecast with seasonal ARIMA models, chosen and weighted by the length of their messages.

    Parameters
    ----------
    season_length : number or list, optional
        The steps in a season, or several such as ``(24, 168)``. By default the dates of a pandas
        index decide; without them there is none.
    alias : str
        The model's name in statsforecast's tables.
    order, seasonal_order : optional
        ``(p, d, q)`` and ``(P, D, Q)`` or ``(P, D, Q, period)``. A part that is None is chosen.
    drift : bool, optional
        Whether there is a linear trend; by default it is chosen.
    transform : "auto", "log" or "none"
    seed : int
        Shifts the quasi-random points behind each length.

    Attributes
    ----------
    order_, seasonal_order_, params_, codelength_ : those of the best candidate.
    candidates_ : every model whose MML08 length was computed, best first, with its weight.
    fitted_, residuals_ : one-step forecasts of y, and y less those. The first is NaN.
    """

    _OPTIONS = ("season_length", "alias", "order", "seasonal_order", "drift", "transform", "seed")

    def __init__(
        self,
        season_length: Any = None,
        alias: str = "MMLARIMA",
        *,
        order: Any = None,
        seasonal_order: Any = None,
        drift: bool | None = None,
        transform: str = "auto",
        seed: int = 0,
    ) -> None:
        self.season_length, self.alias = season_length, alias
        self.order, self.seasonal_order = order, seasonal_order
        self.drift, self.transform, self.seed = drift, transform, seed
        self._ensemble: Ensemble | None = None

    def fit(self, y: Any, X: Any = None) -> "AutoARIMA":
        """``y`` may have gaps (NaN, or dates missing from its index); X has a row for each."""
        values, table, calendar = _read(y, X)
        observed = ~np.isnan(values)
        if np.count_nonzero(observed) < 2:
            raise ValueError("y is too short: a forecast needs at least 2 values, and it has 1")
        regressors = Regressors.learn(X, table, observed)
        self._ensemble, self.candidates_ = fit_ensemble(
            values,
            regressors.to_working(table, observed),
            regressors.kept_names,
            as_count(self.seed, "seed", 0),
            season_length=self._seasons(calendar),
            order=self.order,
            seasonal_order=self.seasonal_order,
            drift=self.drift,
            transform=self.transform,
        )
        self._regressors, self._calendar, best = regressors, calendar, self.candidates_[0]
        self.order_, self.seasonal_order_ = best.details["order"], best.details["seasonal_order"]
        self.codelength_ = best.codelength
        return self

    def predict(
        self, h: int, X: Any = None, level: Any = None, *, best_only: bool = False
    ) -> dict[str, FloatArray]:
        """``mean`` for the next h steps and, for each level in percent, ``lo-L`` and ``hi-L``.

        The candidates are weighted, unless ``best_only`` asks for the one that `params_` states.
        """
        model = self._model
        if best_only:
            model = replace(model, members=model.members[:1], weights=[1.0])
        return summarise(model.ahead(self._future(h, X)), level, "mean")

    def predict_in_sample(self, level: Any = None) -> dict[str, FloatArray]:
        """``fitted``, each value's forecast from those before it, with bounds as in `predict`."""
        return summarise(self._model.one_step(), level, "fitted")

    def simulate(
        self,
        h: int,
        n_paths: int = 1000,
        X_future: Any = None,
        *,
        seed: int | None = None,
        y: Any = None,
        X: Any = None,
        error_distribution: str = "normal",
        error_params: Any = None,
    ) -> FloatArray:
        """Draw (n_paths, h) futures, each with its own candidate, parameters and noise.

        The last four arguments are statsforecast's: with ``y``, a copy is first fitted to y and X.
        """
        if error_distribution != "normal":
            raise ValueError(f"the errors of AutoARIMA are normal, not {error_distribution!r}")
        if y is not None:
            return self.new().fit(y, X).simulate(h, n_paths, X_future, seed=seed)
        future = self._future(h, X if X_future is None else X_future)
        count = as_count(n_paths, "n_paths")
        if count * h > _MOST_SIMULATED:
            raise ValueError(f"n_paths times h is {count * h:,}; the limit is {_MOST_SIMULATED:,}")
        rng = np.random.default_rng(self.seed if seed is None else seed)
        return self._model.simulate(future, count, rng)

    def update(self, y: Any, X: Any = None) -> "AutoARIMA":
        """Append new observations. The candidates, their weights and parameters stay as fitted."""
        model, values = self._model, as_floats(np.atleast_1d(y), gaps=True)
        rows = self._regressors.to_working(self._regressors.read(X, values.size), ~np.isnan(values))
        places = model.y.size + np.arange(values.size)
        if self._calendar is not None and (times := index_times(y)) is not None:
            places = self._calendar.locate(times)
            if places.min() < model.y.size or np.unique(places).size < places.size:
                raise ValueError("the new values' dates must all differ, and follow the last one")
        size = int(places.max()) + 1
        longer, table = np.full(size, np.nan), np.zeros((size, rows.shape[1]))
        longer[: model.y.size], table[: model.y.size] = model.y, model.regressors
        longer[places], table[places] = values, rows
        self._ensemble = model.with_data(longer, table)
        return self

    def applied_to(self, y: Any, X: Any = None) -> "AutoARIMA":
        """A copy with the fitted parameters, on a series that starts when the fitted one did."""
        model, other = self._model, copy.copy(self)
        values, table, other._calendar = _read(y, X, self._regressors)
        rows = self._regressors.to_working(table, ~np.isnan(values))
        other._ensemble = model.with_data(values, rows)
        return other

    def backtest(
        self,
        y: Any,
        h: int,
        X: Any = None,
        *,
        n_windows: int = 5,
        step: int | None = None,
        level: Any = None,
        refit: bool = True,
    ) -> Backtest:
        """Forecast h steps from each of ``n_windows`` origins, ``step`` (by default h) apart."""
        values, table, calendar = _read(y, X)
        h, count = as_count(h, "h"), as_count(n_windows, "n_windows")
        origins = values.size - h - as_count(h if step is None else step, "step") * np.arange(count)
        if origins[-1] < 2:
            raise ValueError(f"y is too short for {count} windows: it has {values.size} values")
        origins, seasons = origins[::-1], self._seasons(calendar)
        model = self.new().set_params(season_length=seasons)
        results: list[dict[str, FloatArray]] = []
        for origin in origins:
            past, future = (None, None) if X is None else np.split(table[: origin + h], [origin])
            advance = model.fit if refit or not results else model.applied_to
            results.append(advance(values[:origin], past).predict(h, future, level))
        forecasts = {key: np.array([result[key] for result in results]) for key in results[0]}
        actual = values[np.add.outer(origins, np.arange(h))]
        return Backtest(values, origins, actual, forecasts, round(float(np.min(seasons))))

    @property
    def params_(self) -> dict[str, Any]:
        return stated_parameters(self._model, self._regressors)

    @property
    def fitted_(self) -> FloatArray:
        return self.predict_in_sample()["fitted"]

    @property
    def residuals_(self) -> FloatArray:
        return self._model.y - self.fitted_

    def summary(self) -> str:
        return report.summary(self)

    def to_dict(self) -> dict[str, Any]:
        return {
            "params": {name: np.asarray(value).tolist() for name, value in self.params_.items()},
            "best": self.candidates_[0].name,
            "order": self.order_,
            "seasonal_order": self.seasonal_order_,
            "codelength": self.codelength_.to_dict(),
            "candidates": [candidate.to_dict() for candidate in self.candidates_],
        }

    def plot(self, h: int = 12, X: Any = None, level: Any = (80, 95), ax: Any = None) -> Any:
        """Draw the series and its forecast as a fan."""
        return report.plot_fan(self._model, self._calendar, self.predict(h, X, level), ax)

    def plot_weights(self, ax: Any = None) -> Any:
        return report.plot_weights(self.candidates_, ax)

    def plot_residuals(self) -> Any:
        """Draw the one-step errors over time, their autocorrelations and their quantiles."""
        return report.plot_residuals(self._model, self._calendar, self.residuals_)

    def plot_roots(self, ax: Any = None) -> Any:
        """Draw the best candidate's poles and zeros, with those of its uncertainty region."""
        return report.plot_roots(self._model, self.codelength_.round_off + 1, self.seed, ax)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._OPTIONS}

    def set_params(self, **options: Any) -> "AutoARIMA":
        if unknown := options.keys() - set(self._OPTIONS):
            raise ValueError(f"AutoARIMA has no option {min(unknown)!r}")
        vars(self).update(options)
        return self

    @property
    def _model(self) -> Ensemble:
        if self._ensemble is None:
            raise NotFittedError("this AutoARIMA is not fitted yet: call fit first")
        return self._ensemble

    def _seasons(self, calendar: Calendar | None) -> Any:
        if self.season_length is not None:
            return self.season_length
        return (calendar and calendar.seasons) or 1

    def _future(self, h: int, X: Any) -> FloatArray:
        if as_count(h, "h") > LONGEST_HORIZON:
            raise ValueError(f"h is {h:,}; the limit is {LONGEST_HORIZON:,}")
        return self._regressors.to_working(self._regressors.read(X, int(h)))


class NotFittedError(ValueError, AttributeError):
    """As scikit-learn's, which takes longer to import than a forecast takes to make."""


def _read(
    y: Any, X: Any, known: Regressors | None = None
) -> tuple[FloatArray, FloatArray, Calendar | None]:
    """The values and regressors in time order, with NaN at missing dates."""
    values, calendar = as_floats(y, gaps=True), index_calendar(y)
    table = as_table(X, values.size) if known is None else known.read(X, values.size)
    if calendar is None:
        return values, table, None
    return calendar.spread(values), calendar.spread(table), calendar
