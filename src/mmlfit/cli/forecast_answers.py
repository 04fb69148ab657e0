"""What ``mmlfit forecast`` prints, saves and draws: for one series, many, or a backtest."""

from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from mmlfit.cli.many import count_series, models_text, series_names, stacked
from mmlfit.cli.options import Options
from mmlfit.cli.output import deliver, report_failures
from mmlfit.cli.printing import table_text
from mmlfit.core.text import counted, listed
from mmlfit.forecasting.drawing import draw_forecast
from mmlfit.forecasting.history import History
from mmlfit.panels.backtest_result import PanelBacktest
from mmlfit.panels.recipe import ForecastRecipe, SeriesForecast, SeriesWithFuture
from mmlfit.tables.panel import Outcome
from mmlfit.tables.reading.series import SeriesTable
from mmlfit.tables.saving import times_as_text
from mmlfit.times.calendar import Calendar

_LONGEST_SHOWN = 6  # A parameter with more values would crowd the one line that has them all.
_ROWS_SHOWN = 10  # Of a table that is not the main answer.


def forecast_one(
    data: SeriesTable,
    task: SeriesWithFuture,
    recipe: ForecastRecipe,
    options: Options,
    shocks_out: Path | None,
) -> None:
    history = recipe.history(task.past)
    model, result = recipe.forecast(history, task.future)
    y, calendar = history.y, cast(Calendar, history.calendar)
    name, gaps = data.columns[0], int(np.isnan(y).sum())
    outcome = Outcome({0: result}, {})
    table, shocks = _tables(data, outcome)
    facts = counted(len(y) - gaps, "value") + f" and {counted(gaps, 'gap')}" * (gaps > 0)
    if data.time is not None:
        first, last = data.time_series(history.times()[[0, -1]])
        facts += f", {calendar.name}, {first} to {last}"
    values = ", ".join(map(" ".join, model.parameter_texts(_LONGEST_SHOWN).items()))
    heading = [f"{name}: {facts}", f"Best model: {result.best}", f"  {values}", *result.notes]
    [own] = _series_json(outcome, table, shocks)
    deliver(
        options,
        text="\n".join([*heading, "", _forecast_text(table)]),
        data={
            "column": name,
            "frequency": calendar.name,
            "n": len(y),
            "gaps": gaps,
            **model.to_dict(),
            **own,
        },
        table=table,
        plot=partial(_fan, history, result, title=f"Forecast of {name}", y_label=name),
        candidates=model.candidates_,
        beside=(shocks_out, shocks),
    )


def deliver_many(
    data: SeriesTable,
    outcome: Outcome,
    recipe: ForecastRecipe,
    shown: list[int],
    options: Options,
    shocks_out: Path | None,
) -> None:
    panel, name, results = data.panel, data.columns[0], outcome.results
    report_failures(outcome.failures)
    table, shocks = _tables(data, outcome)
    parts = [f"{name}: {count_series(outcome)}", _forecast_text(table)]
    if held := [panel.ids[i] for i, result in results.items() if result.columns["at_limit"].any()]:
        parts.append(f"A limit holds the forecast of {listed(held)}.")
    if len(shocks):
        struck = sum(bool(result.shocks) for result in results.values())
        heading = f"{counted(len(shocks), 'shock')} in {struck:,} series:"
        parts.append(f"{heading}\n{table_text(shocks, _ROWS_SHOWN, where='--shocks-out')}")
    parts.append(models_text(panel, Outcome({i: r._asdict() for i, r in results.items()}, {})))

    def as_json() -> dict[str, Any]:
        own = _series_json(outcome, table, shocks)
        series = dict(zip((panel.ids[index] for index in results), own, strict=True))
        return {"column": name, "series": series, "failed": outcome.failures}

    def plot() -> Any:
        return series_names(data).plot(
            f"Forecasts of {name}",
            {index: panel[index].values[:, 0] for index in results},
            lambda index, ax: _fan(recipe.history(panel[index]), results[index], ax),
            shown,
        )

    text = "\n\n".join(parts)
    deliver(options, text=text, data=as_json, table=table, plot=plot, beside=(shocks_out, shocks))


def deliver_backtest(
    data: SeriesTable,
    outcome: Outcome,
    show: list[str] | None,
    options: Options,
    windows_out: Path | None,
) -> None:
    report_failures(outcome.failures)
    result = PanelBacktest(outcome, series_names(data), partial(stacked, data, outcome))
    name, parts = data.columns[0], [result.summary()]
    if data.id is None:
        plot = partial(outcome.results[0].plot, title=f"Backtest of {name}", y_label=name)
    else:
        plot = partial(result.plot, show, f"Backtest of {name}")
        parts.append(table_text(result.scores.drop("rmse", "smape", "naive_rmse", "naive_smape")))

    def as_json() -> dict[str, Any]:
        windows = times_as_text(result.forecasts).to_dict(as_series=False)
        return {"column": name, **result.to_dict(), "forecasts": windows}

    text, beside = f"{name}: " + "\n\n".join(parts), (windows_out, result.forecasts)
    deliver(options, text=text, data=as_json, table=result.scores, plot=plot, beside=beside)


def _tables(data: SeriesTable, outcome: Outcome) -> tuple[pl.DataFrame, pl.DataFrame]:
    forecasts = stacked(data, outcome, lambda result: result.columns, ["ds"])
    return forecasts, stacked(data, outcome, SeriesForecast.shock_columns, ["start", "end"])


def _forecast_text(table: pl.DataFrame) -> str:
    held = pl.when("at_limit").then(pl.lit("yes")).alias("at_limit")
    shown = table.with_columns(held) if table["at_limit"].any() else table.drop("at_limit")
    return table_text(shown, same_units=True)


def _series_json(outcome: Outcome, table: pl.DataFrame, shocks: pl.DataFrame) -> list[Any]:
    """The times come from the tables, where they have the file's zone."""
    first = next(iter(outcome.results.values()))
    times = iter(times_as_text(table).to_series(-len(first.columns)))
    found = times_as_text(shocks.select(list(first.shock_columns()))).iter_rows(named=True)
    return [
        {
            "best": result.best,
            "weight": result.weight,
            "shocks": list(islice(found, len(result.shocks))),
            "notes": result.notes,
            "forecast": {
                "time": list(islice(times, len(result.columns["ds"]))),
                **{name: values for name, values in result.columns.items() if name != "ds"},
            },
        }
        for result in outcome.results.values()
    ]


def _fan(history: History, result: SeriesForecast, ax: Any = None, **labels: Any) -> Any:
    return draw_forecast(history, result.columns, result.shocks, ax, **labels)
