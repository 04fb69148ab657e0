"""The estimator in which every family of forecasts competes."""

import inspect
import math
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray, as_count, as_floats, as_level
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.mixture import Mixture
from mmlfit.core.score import Candidate, candidates_table
from mmlfit.core.text import counted
from mmlfit.forecasting import registry
from mmlfit.forecasting.alignment import aligned
from mmlfit.forecasting.backtest import Backtest, window_origins
from mmlfit.forecasting.calendar.effects import CalendarEffects, CalendarReport
from mmlfit.forecasting.contract import MOST_ROWS, ForecastModel
from mmlfit.forecasting.drawing import draw_forecast, drawn_times
from mmlfit.forecasting.history import History, check_complete
from mmlfit.forecasting.limits import Limits
from mmlfit.forecasting.prediction import Outlook, Prediction
from mmlfit.forecasting.preparation import Preparation
from mmlfit.forecasting.shares import tempered_shares
from mmlfit.forecasting.shocks.report import Shock
from mmlfit.forecasting.statsforecast_api import StatsForecastModel
from mmlfit.forecasting.transforms import open_transforms
from mmlfit.forecasting.treatments import TreatmentOptions
from mmlfit.tables.indexes import index_stamps

# Limits on memory, well above what users bring.
MOST_VALUES, LONGEST_HORIZON, _MOST_SIMULATED = 2_000_000, 100_000, 100_000_000

_MOST_SHOCKS_NOTED = 8
_LONGEST_SHOWN = 12  # A parameter with more values would overrun its line of the summary.


class Forecaster(StatsForecastModel):
    """Forecast with the candidates of every family, weighted by the length of their messages.

    Parameters
    ----------
    season_length : number or list, optional
        The steps in a season, or several such as ``(24, 168)``. By default the dates of a pandas
        index decide; without them there is none.
    alias : str
        The model's name in statsforecast's tables.
    transform : "auto", "log", "sqrt" or "none"
    lower, upper : number, optional
        Limits on every forecast, bound and path. By default data never below 0 stay so.
    holidays : "auto", a country's code, a list of dates, or None
    shocks : bool
        Whether spikes, dips and shifts are looked for.
    seed : int
        Shifts the quasi-random points behind each length.

    Attributes
    ----------
    params_, codelength_ : those of the best candidate.
    candidates_ : every model whose MML08 length was computed, best first, with its weight, which
        follows its score, and its more even share in the forecast.
    fitted_, residuals_ : one-step forecasts of y, and y less those. The first is NaN.
    """

    _history: History | None = None
    _gives_expected = True
    _most_rows: int | None = MOST_ROWS

    def __init__(
        self,
        season_length: Any = None,
        alias: str = "MML",
        *,
        transform: str = "auto",
        lower: float | str | None = "auto",
        upper: float | None = None,
        holidays: Any = "auto",
        shocks: bool = True,
        seed: int = 0,
    ) -> None:
        self.season_length, self.alias = season_length, alias
        self.transform, self.seed = transform, seed
        self.lower, self.upper, self.holidays, self.shocks = lower, upper, holidays, shocks

    def fit(self, y: Any, X: Any = None) -> Self:
        """``y`` may have gaps (NaN, or dates missing from its index); X has a row for each."""
        return self.fit_history(History.read(y, X, self.season_length))

    def fit_history(self, history: History) -> Self:
        """As `fit`, for data that are checked and on their grid, and have their seasons."""
        seen, seed = np.flatnonzero(history.observed), as_count(self.seed, "seed", 0)
        if seen.size < 2:
            raise ValueError("y is too short: a forecast needs at least 2 values, and it has 1")
        if (size := seen[-1] + 1 - seen[0]) > MOST_VALUES:
            raise ValueError(f"y has {size:,} values; the limit is {MOST_VALUES:,}")
        Limits.of(self.lower, self.upper, history.y)  # A bad limit is an error before any work.
        options = TreatmentOptions(self.holidays, self.shocks, self._most_rows)
        preparation, coded = Preparation.fit(registry.TREATMENTS, history, options)
        transforms, families = open_transforms(coded, self.transform), self._families()
        found: list[Candidate[ForecastModel]] = []
        for family in families:
            if not any(candidate.model.unrivalled for candidate in found):
                found += family(coded, transforms, seed)
        self._ensemble: Ensemble[ForecastModel] = Ensemble.of(
            preparation.charged(one, math.log(len(families))) for one in found
        )
        self._history, self._preparation = history, preparation
        self.candidates_ = list(self._ensemble.candidates)
        if len(families) > 1:
            shares = tempered_shares(self.candidates_, int(coded.observed.sum()))
            self._ensemble = self._ensemble.reweighed(shares)
            pairs = zip(self.candidates_, self._ensemble.shares, strict=True)
            self.candidates_ = [replace(candidate, share=share) for candidate, share in pairs]
        self.codelength_ = self.candidates_[0].codelength
        return self

    def predict(
        self,
        h: int,
        X: Any = None,
        level: Any = None,
        *,
        best_only: bool = False,
        expected: bool | None = None,
    ) -> Prediction:
        """``mean`` for the next h steps and, for each level in percent, ``lo-L`` and ``hi-L``.

        ``mean`` is a median, and ``expected`` the expected value, which `AutoARIMA` gives only if
        asked. The candidates are weighted, unless ``best_only`` asks for that of `params_`.
        """
        outlook = self._outlook(self._with_future(h, X), int(h))
        members = [(1.0, self._ensemble.best)] if best_only else self._ensemble.members
        laws = [(share, model.ahead(outlook.seen, outlook.steps)) for share, model in members]
        expected = self._gives_expected if expected is None else expected
        prediction = outlook.prediction(Mixture(laws), as_levels(level), expected)
        prediction.notes[:0] = self.notes_
        return prediction

    def predict_in_sample(self, level: Any = None) -> dict[str, FloatArray]:
        """``fitted``, each value's forecast from those before it, with bounds as in `predict`."""
        size = self._past.trimmed().y.size
        outlook = self._outlook(self._past, size)
        mixture = self._ensemble.mixture(lambda model: model.one_step(outlook.seen))
        unknown = np.full(self._past.y.size - size, np.nan)
        return {
            "fitted" if name == "mean" else f"fitted-{name}": np.append(unknown, row)
            for name, row in outlook.prediction(mixture, as_levels(level), False).items()
        }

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
            raise ValueError(f"the errors are the model's own, not {error_distribution!r}")
        if y is not None:
            # One model serves a panel, so its own seed would give each series the same draws.
            seed = secrets.randbits(64) if seed is None else seed
            return self.new().fit(y, X).simulate(h, n_paths, X_future, seed=seed)
        outlook = self._outlook(self._with_future(h, X if X_future is None else X_future), int(h))
        h, count = outlook.steps, as_count(n_paths, "n_paths")
        if count * h > _MOST_SIMULATED:
            raise ValueError(f"n_paths times h is {count * h:,}; the limit is {_MOST_SIMULATED:,}")
        rng = np.random.default_rng(self.seed if seed is None else seed)
        shares, models = zip(*self._ensemble.members, strict=True)
        paths, owners = np.empty((count, h)), rng.choice(len(models), count, p=shares)
        for index, size in zip(*np.unique(owners, return_counts=True), strict=True):
            paths[owners == index] = models[index].paths(outlook.seen, h, int(size), rng)
        mixture = self._ensemble.mixture(lambda model: model.ahead(outlook.seen, h))
        return outlook.paths(paths, mixture, rng)

    def update(self, y: Any, X: Any = None) -> Self:
        """Append new observations. The candidates, their weights and parameters stay as fitted."""
        past, values = self._past, as_floats(np.atleast_1d(y), gaps=True)
        places = past.y.size + np.arange(values.size)
        if past.calendar is not None and (stamps := index_stamps(y)):
            places = past.calendar.locate(past.calendar.as_own(*stamps)) - past.first
            if places.min() < past.y.size or np.unique(places).size < places.size:
                raise ValueError("the new values' dates must all differ, and follow the last one")
        rows = past.later_regressors(X, past.first + places)
        check_complete(rows, ~np.isnan(values))
        longer = past.with_gaps(np.full((places.max() + 1 - past.y.size, rows.shape[1]), np.nan))
        longer.y[places], longer.regressors[places] = values, rows
        return self._move_to(longer)

    def applied_to(self, y: Any, X: Any = None) -> Self:
        """A copy with the fitted parameters, on other data. Their dates, or the values that they
        share with the fitted series, say when they start; otherwise they start when it did."""
        history = History.read(y, X, None, like=self._past)
        return self.new()._move_to(aligned(history, self._past) or replace(history, first=0))

    def _forwarded(self, y: Any, X: Any = None) -> Self:
        """For statsforecast, whose windows slide on with no dates. One that is lost is refitted."""
        past, history = self._past, History.read(y, X, None, like=self._past)
        placed = aligned(history, past) or aligned(history, past.shared.get("window", past))
        if placed is None:
            return self.new().fit(y, X)
        past.shared["window"] = placed
        return self.new()._move_to(placed)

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
        whole = History.read(y, X, self.season_length)
        if (origins := window_origins(whole, h, n_windows, step)).size < n_windows:
            raise ValueError(
                f"y is too short for {n_windows} windows: it has {whole.y.size} values"
            )
        return self.backtest_history(whole, origins, int(h), level, refit)

    def backtest_history(
        self, whole: History, origins: IntArray, h: int, level: Any, refit: bool
    ) -> Backtest:
        """As `backtest`, from these origins."""
        model, results = self.new(), list[Prediction]()
        for origin in origins:
            advance = model.fit_history if refit or not results else model._move_to
            # Only a gap can lack a regressor. It is not scored, so any row can stand in.
            future = whole.regressors[origin : origin + h]
            unknown = np.isnan(future.sum(axis=1))
            future = np.where(unknown[:, None], whole.regressors[whole.observed.argmax()], future)
            advance(whole.rows(0, origin))
            results.append(model.predict(h, future if whole.names else None, level))
            for column in results[-1].values():
                column[unknown] = np.nan
        forecasts = {key: np.array([result[key] for result in results]) for key in results[0]}
        return Backtest(whole, origins, forecasts)

    @property
    def params_(self) -> dict[str, Any]:
        """The best candidate's, on its transform's scale. Time counts steps from y's first row."""
        _ = self._past  # It raises if there is no fit.
        return self._preparation.restate(self._ensemble.best.parameters())

    @property
    def notes_(self) -> list[str]:
        """Sentences on the calendar, the shocks and any rows that were left out."""
        earlier = len(shocks := self.shocks_) - _MOST_SHOCKS_NOTED
        omitted = [f"{counted(earlier, 'earlier shock')}: see shocks_."] * (earlier > 0)
        others = [note for one in self._preparation.treatments for note in one.notes]
        return [*others, *omitted, *map(str, shocks[-_MOST_SHOCKS_NOTED:])]

    @property
    def calendar_(self) -> CalendarReport | None:
        """The holidays and other days that shorten the message, if any do."""
        _ = self._past
        found = (one for one in self._preparation.treatments if isinstance(one, CalendarEffects))
        return next((one.report for one in found), None)

    @property
    def shocks_(self) -> list[Shock]:
        """What was set aside or found to last, in order of time."""
        _ = self._past
        found = (shock for one in self._preparation.treatments for shock in one.shocks)
        return sorted(found, key=lambda shock: shock.start)

    @property
    def fitted_(self) -> FloatArray:
        return self.predict_in_sample()["fitted"]

    @property
    def residuals_(self) -> FloatArray:
        return self._past.y - self.fitted_

    def summary(self) -> str:
        texts = self.parameter_texts(_LONGEST_SHOWN)
        values = (f"  {name:<12} {text}" for name, text in texts.items())
        heading = [self.candidates_[0].name, str(self.codelength_), ""]
        notes = ["", *self.notes_] if self.notes_ else []
        return "\n".join([*heading, *values, *notes, "", candidates_table(self.candidates_)])

    def parameter_texts(self, longest: int) -> dict[str, str]:
        """Those of `params_` that have up to so many values."""
        rows = {name: np.ravel(value) for name, value in self.params_.items()}
        shown = {name: row for name, row in rows.items() if 0 < row.size <= longest}
        return {name: " ".join(f"{part:.4g}" for part in row) for name, row in shown.items()}

    def to_dict(self) -> dict[str, Any]:
        return {
            "params": {name: np.asarray(value).tolist() for name, value in self.params_.items()},
            "best": self.candidates_[0].name,
            **self.candidates_[0].details,
            "shocks": [shock.to_dict() for shock in self.shocks_],
            "calendar": self.calendar_ and self.calendar_.to_dict(),
            "codelength": self.codelength_.to_dict(),
            "candidates": [candidate.to_dict() for candidate in self.candidates_],
        }

    def plot(self, h: int = 12, X: Any = None, level: Any = (80, 95), ax: Any = None) -> Any:
        """Draw the series and its forecast as a fan."""
        return draw_forecast(self._past, self.predict(h, X, level), self.shocks_, ax)

    def plot_weights(self, ax: Any = None) -> Any:
        from mmlfit.plots.weights import plot_weights

        ranked = self.candidates_
        return plot_weights([one.name for one in ranked], [one.weight for one in ranked], ax)

    def plot_residuals(self) -> Any:
        """Draw the one-step errors over time, their autocorrelations and their quantiles."""
        from mmlfit.plots.forecast import plot_residuals

        return plot_residuals(self.residuals_, drawn_times(self._past), self._past.period)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **options: Any) -> Self:
        if unknown := options.keys() - self.get_params():
            raise ValueError(f"{type(self).__name__} has no option {min(unknown)!r}")
        vars(self).update(options)
        return self

    def _families(self) -> Sequence[Callable[..., Any]]:
        return registry.FAMILIES

    @property
    def _past(self) -> History:
        if self._history is None:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self._history

    def _with_future(self, h: int, X: Any) -> History:
        end = self._past.first + self._past.y.size
        future = self._past.later_regressors(X, end + np.arange(as_horizon(h)))
        check_complete(future)
        return self._past.with_gaps(future)

    def _treated(self, history: History) -> History:
        return self._preparation.stages(history)[-1]

    def _outlook(self, history: History, count: int) -> Outlook:
        limits = Limits.of(self.lower, self.upper, history.y)
        return Outlook(self._preparation, history, count, limits)

    def _move_to(self, history: History) -> Self:
        """Run the fitted models on other data. Those that cannot describe the data drop out.

        If all do, as logs would on negative values, the estimator is fitted afresh.
        """
        preparation = self._preparation.moved_to(history)
        treated = preparation.stages(history)[-1]
        ensemble = self._ensemble.where(lambda model: not model.objection(treated))
        if ensemble is None and self.transform == "auto":
            return self.fit_history(history)
        if ensemble is None:
            cause = self._ensemble.best.objection(treated)
            raise ValueError(f"the fitted model cannot take these values, which {cause}; refit it")
        self._history, self._preparation, self._ensemble = history, preparation, ensemble
        return self


class NotFittedError(ValueError, AttributeError):
    """As scikit-learn's, which takes longer to import than a forecast takes to make."""


def as_horizon(h: Any) -> int:
    if as_count(h, "h") > LONGEST_HORIZON:
        raise ValueError(f"the horizon is {h:,} steps; the limit is {LONGEST_HORIZON:,}")
    return int(h)


def as_levels(level: Any) -> list[float]:
    """The distinct levels in percent, lowest first."""
    return [] if level is None else sorted(set(np.ravel(level).tolist()), key=as_level)
