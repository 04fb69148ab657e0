"""Backtest every series of a panel."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from mmlfit.core.arrays import as_count
from mmlfit.panels.backtest_result import PanelBacktest
from mmlfit.panels.each import apply_to_each
from mmlfit.panels.framing import Ids, as_result, read_panel, warn_of
from mmlfit.panels.names import SeriesNames
from mmlfit.panels.recipe import BacktestRecipe, ForecastRecipe, configured, usual_clock


def backtest(
    frame: Any,
    h: int,
    n_windows: int = 5,
    season_length: float | Sequence[float] | None = None,
    level: float | Sequence[float] | None = 95,
    *,
    step: int | None = None,
    refit: bool = True,
    regressors: str | Sequence[str] = (),
    id: Ids = None,
    model: Any = None,
    n_jobs: int | None = None,
    scheduler: Any = None,
    **options: Any,
) -> PanelBacktest:
    """Forecast each series from past origins, and score that beside the seasonal naive forecast.

    Each series' last window ends at its last value. One that is too short has fewer windows; one
    that has none is left out and named in a warning. The other arguments are `forecast`'s.

    Parameters
    ----------
    step : the rows from one origin to the next; by default h.
    refit : whether each window has a fit of its own, or keeps that of the first.
    regressors : columns of the frame. Their values in a window are taken as known beforehand.
    """
    estimator, h = configured(model, season_length, options), as_count(h, "h")
    regressors = [regressors] if isinstance(regressors, str) else list(regressors)
    source = read_panel(frame, regressors, id)
    panel = source.panel
    forecasts = ForecastRecipe(estimator, h, level, usual_clock(panel), regressors)
    recipe = BacktestRecipe(forecasts, n_windows, step, refit)
    outcome = apply_to_each(panel, recipe, "Backtesting", n_jobs, scheduler)
    warn_of(outcome.failures)
    keys = {} if source.keys is None else source.keys.to_dict(as_series=False)
    return PanelBacktest(outcome, SeriesNames(panel.ids, keys), partial(as_result, source, outcome))
