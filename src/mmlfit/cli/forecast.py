"""``mmlfit forecast``."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, cast

import numpy as np
import polars as pl
from cyclopts import Parameter

from mmlfit.cli.many import MOST_PLOTTED, count_series, models_text
from mmlfit.cli.options import DEFAULTS, Column, File, Id, Jobs, Options, Repeated, Scheduler, Time
from mmlfit.cli.output import deliver, report_failures, unique_names
from mmlfit.cli.printing import table_text
from mmlfit.core.arrays import as_count
from mmlfit.core.text import counted
from mmlfit.panels.each import apply_to_each
from mmlfit.panels.forecasts import ForecastRecipe, SeriesWithFuture, usual_clock, with_future
from mmlfit.tables.panel import Outcome
from mmlfit.tables.reading.files import read_table
from mmlfit.tables.reading.regressors import with_regressors
from mmlfit.tables.reading.series import SeriesTable, read_series
from mmlfit.tables.saving import times_as_text
from mmlfit.times.calendar import Calendar, IrregularTimes

Several = Annotated[list[str] | None, Parameter(consume_multiple=True)]

_LONGEST_SHOWN = 6  # A parameter with more values would crowd the one line that has them all.


def forecast(
    file: File,
    /,
    *,
    column: Column = None,
    time: Time = None,
    horizon: int | None = None,
    season: Several = None,
    level: Several = None,
    regressors: Several = None,
    future: str | None = None,
    id: Id = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    repeated: Repeated = None,
    options: Options = DEFAULTS,
) -> None:
    """Forecast a series, or many.

    Parameters
    ----------
    horizon
        The number of steps ahead; by default a season or two.
    season
        The steps in a season, such as 12, or 24 168; 1 for none. By default the dates decide.
    level
        The intervals' levels in percent, such as 80 95; by default 95.
    regressors
        Columns that may help to predict the values.
    future
        A file of the regressors' future values, if FILE's last rows do not hold them.
    """
    horizon = None if horizon is None else as_count(horizon, "--horizon")
    seasons, levels = _numbers(season, "--season"), _numbers(level, "--level") or [95]
    table = read_table(file, options)
    read = partial(read_series, table, [column] if column else [], time, id, repeated)
    data, ahead = with_regressors(read, table, regressors or [], future)
    del table, read
    recipe = ForecastRecipe(horizon, seasons, levels, usual_clock(data.panel), data.columns[1:])
    paired = with_future(ahead)
    if data.id is None:
        _forecast_one(data, paired(data.panel[0]), recipe, options)
    else:
        outcome = apply_to_each(data.panel, recipe, "Forecasting", jobs, scheduler, paired)
        _deliver_many(data, outcome, recipe, options)


def _numbers(words: list[str] | None, flag: str) -> Any:
    try:
        numbers = [float(part.rstrip("%")) for word in words or [] for part in word.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes numbers, not {' '.join(words or [])!r}") from None
    return [int(number) if number.is_integer() else number for number in numbers] or None


def _forecast_one(
    data: SeriesTable, task: SeriesWithFuture, recipe: ForecastRecipe, options: Options
) -> None:
    try:
        history = recipe.history(task.past)
    except IrregularTimes as error:
        raise ValueError(f"{error}; --time none takes the rows as equal steps") from None
    model, columns = recipe.forecast(history, task.future)
    y, calendar = history.y, cast(Calendar, history.calendar)
    name, gaps = data.columns[0], int(np.isnan(y).sum())
    table = _table(data, columns)
    facts = counted(len(y) - gaps, "value") + f" and {counted(gaps, 'gap')}" * (gaps > 0)
    if data.time is not None:
        first, last = data.time_series(history.times()[[0, -1]])
        facts += f", {calendar.name}, {first} to {last}"
    values = ", ".join(map(" ".join, model.parameter_texts(_LONGEST_SHOWN).items()))
    best = f"Best model: {model.candidates_[0].name}\n  {values}"

    def plot() -> Any:
        from mmlfit.plots.forecast import plot_fan

        times = history.times(len(table))
        return plot_fan(y, columns, times=times, title=f"Forecast of {name}", y_label=name)

    deliver(
        options,
        text=f"{name}: {facts}\n{best}\n\n{table_text(table, same_units=True)}",
        data={
            "column": name,
            "frequency": calendar.name,
            "n": len(y),
            "gaps": gaps,
            **model.to_dict(),
            "forecast": _timed(table.to_series(0), columns),
        },
        table=table,
        plot=plot,
        candidates=model.candidates_,
    )


def _deliver_many(
    data: SeriesTable, outcome: Outcome, recipe: ForecastRecipe, options: Options
) -> None:
    panel = data.panel
    report_failures(outcome.failures)
    series, columns = outcome.stack(lambda result: result["forecast"])
    table = _table(data, columns, data.id_columns(series))
    title = f"{data.columns[0]}: {count_series(outcome)}"
    deliver(
        options,
        text="\n\n".join([title, table_text(table, same_units=True), models_text(panel, outcome)]),
        data=partial(_panel_json, data, outcome, table),
        table=table,
        plot=partial(_plot_panel, data, outcome, recipe),
    )


def _table(
    data: SeriesTable, columns: dict[str, Any], ids: Sequence[pl.Series] = ()
) -> pl.DataFrame:
    results = {name: values for name, values in columns.items() if name != "ds"}
    times = data.time_series(columns["ds"])
    keys = [*ids, times]
    names = unique_names([key.name for key in keys], list(results))
    return pl.DataFrame({**dict(zip(names, keys, strict=True)), **results})


def _timed(times: Any, columns: dict[str, Any]) -> dict[str, Any]:
    return {"time": times, **{name: values for name, values in columns.items() if name != "ds"}}


def _panel_json(data: SeriesTable, outcome: Outcome, table: pl.DataFrame) -> dict[str, Any]:
    times, start, series = times_as_text(table).to_series(1).to_list(), 0, {}
    for index, result in outcome.results.items():
        end = start + len(result["forecast"]["ds"])
        timed = _timed(times[start:end], result["forecast"])
        series[data.panel.ids[index]] = {**result, "forecast": timed}
        start = end
    return {"column": data.columns[0], "series": series, "failed": outcome.failures}


def _plot_panel(data: SeriesTable, outcome: Outcome, recipe: ForecastRecipe) -> Any:
    from mmlfit.plots.forecast import plot_fans

    fans = []
    for index in list(outcome.results)[:MOST_PLOTTED]:
        series, columns = data.panel[index], outcome.results[index]["forecast"]
        history = recipe.history(series)
        times = history.times(len(columns["ds"]))
        fans.append({"y": history.y, "forecast": columns, "times": times, "title": series.id})
    return plot_fans(fans, len(outcome.results), data.columns[0])
