"""Forecast every series of a panel."""

from collections.abc import Sequence
from typing import Any

from mmlfit.core.arrays import as_count
from mmlfit.panels.each import apply_to_each
from mmlfit.panels.framing import Ids, as_result, read_future, read_panel, warn_of
from mmlfit.panels.recipe import (
    ForecastRecipe,
    SeriesForecast,
    configured,
    usual_clock,
    with_future,
)


def forecast(
    frame: Any,
    h: int,
    season_length: float | Sequence[float] | None = None,
    level: float | Sequence[float] | None = None,
    X_future: Any = None,
    *,
    id: Ids = None,
    model: Any = None,
    return_shocks: bool = False,
    n_jobs: int | None = None,
    scheduler: Any = None,
    **options: Any,
) -> Any:
    """Forecast ``h`` steps of each series in a pandas or Polars frame.

    A series that cannot be forecast is left out and named in a warning.

    Parameters
    ----------
    frame : has the columns ``unique_id``, ``ds`` and ``y``. Missing dates are gaps.
    season_length : by default each series' dates decide.
    level : the intervals' levels, in percent.
    X_future : the regressors' future. They are its columns beside the ids and ``ds``.
    id : the column, or columns, that name each row's series, if not ``unique_id``.
    model : the estimator, such as ``AutoARIMA(order=(0, 1, 1))``; by default a `Forecaster`.
    return_shocks : also return a frame with a row for each shock.
    n_jobs, scheduler : the cores to use (all by default), or the address of a Dask cluster.
    **options : the estimator's, such as ``lower``, ``upper``, ``holidays``, ``shocks``,
        ``transform`` and ``seed``.

    Returns
    -------
    A frame of the same kind, with the ids, ``ds``, ``mean`` (a median), ``lo-L`` and ``hi-L`` for
    each level, ``expected``, and ``at_limit``, which says whether a limit holds ``mean``.
    """
    estimator, h = configured(model, season_length, options), as_count(h, "h")
    regressors, future = ([], None) if X_future is None else read_future(X_future, id)
    source = read_panel(frame, regressors, id)
    panel = source.panel
    recipe = ForecastRecipe(estimator, h, level, usual_clock(panel), regressors)
    outcome = apply_to_each(panel, recipe, "Forecasting", n_jobs, scheduler, with_future(future))
    warn_of(outcome.failures)
    forecasts = as_result(source, outcome, lambda result: result.columns, ["ds"])
    if not return_shocks:
        return forecasts
    return forecasts, as_result(source, outcome, SeriesForecast.shock_columns, ["start", "end"])
