"""``mmlfit changes``."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import polars as pl
from cyclopts import Parameter

from mmlfit.cli.many import count_series, models_text
from mmlfit.cli.options import DEFAULTS, Column, File, Id, Jobs, Options, Repeated, Scheduler, Time
from mmlfit.cli.output import deliver, report_failures
from mmlfit.cli.printing import table_text
from mmlfit.core.text import counted, unique_names
from mmlfit.panels.changes import change_columns, detect, plain_answer
from mmlfit.panels.each import apply_to_each
from mmlfit.panels.names import MOST_PLOTTED
from mmlfit.tables.panel import Outcome
from mmlfit.tables.reading.files import read_table
from mmlfit.tables.reading.series import SeriesTable, read_series

if TYPE_CHECKING:
    from mmlfit.changes.detect import Detector
    from mmlfit.changes.result import Changes


def changes(
    file: File,
    /,
    *,
    column: Column = None,
    columns: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    time: Time = None,
    segments: str = "auto",
    noise: str = "auto",
    n_changes: int | None = None,
    min_size: int = 2,
    season: int | None = None,
    id: Id = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    repeated: Repeated = None,
    options: Options = DEFAULTS,
) -> None:
    """Find where a series changes, or many.

    Parameters
    ----------
    columns
        Several columns that change together.
    segments
        What may change: level, line, variance, counts or binary.
    noise
        white, autocorrelated or heavy-tailed.
    n_changes
        The number of changes, if it is known.
    min_size
        The fewest values in a segment.
    season
        The steps in a season, such as 12; 1 for none. By default the dates decide.
    """
    from mmlfit.changes.detect import Detector

    detector = Detector(segments, noise, n_changes, min_size, season)
    wanted = ([] if column is None else [column]) + (columns or [])
    data = read_series(read_table(file, options), wanted, time, id, repeated)
    if data.id is None:
        _report_one(data, detect(detector, data.panel[0]), options)
    else:
        outcome = apply_to_each(
            data.panel, partial(plain_answer, detector), "Finding changes", jobs, scheduler
        )
        _report_many(data, outcome, detector, options)


def _report_one(data: SeriesTable, found: "Changes", options: Options) -> None:
    series, table = data.panel[0], _change_table(data, change_columns(found))
    facts = counted(len(series.times), "row")
    if data.time is not None:
        facts += ", {} to {}".format(*data.time_series(series.times[[0, -1]]))
    parts = [f"{', '.join(data.columns)}: {facts}\nBest model: {found.model.name}"]
    if len(table):
        key = "Each change starts a new segment. It has a 95% interval, and saves these nats:"
        parts.append(f"{key}\n{table_text(table.drop('change_point'))}")
    parts.append(f"Segments:\n{table_text(_segment_table(data, found))}")
    deliver(
        options,
        text="\n\n".join(parts),
        data=lambda: {"columns": data.columns, **found.to_dict()},
        table=table,
        plot=lambda: found.plot(names=data.columns),
        candidates=found.candidates,
    )


def _report_many(
    data: SeriesTable, outcome: Outcome, detector: "Detector", options: Options
) -> None:
    report_failures(outcome.failures)
    series, columns = outcome.stack(lambda result: result["table"])
    table = _change_table(data, columns, data.id_columns(series))
    title = f"{', '.join(data.columns)}: {count_series(outcome)}, {counted(len(table), 'change')}"
    shown = [table_text(table.drop("change_point"))] if len(table) else []
    deliver(
        options,
        text="\n\n".join([title, *shown, models_text(data.panel, outcome)]),
        data=partial(_panel_json, data, outcome),
        table=table,
        plot=partial(_plot_panel, data, outcome, detector),
    )


def _change_table(
    data: SeriesTable, columns: dict[str, Any], ids: Sequence[pl.Series] = ()
) -> pl.DataFrame:
    # The three columns of times are converted together, so that they have one type.
    times = data.time_series(np.concatenate([columns[key] for key in ("ds", "earliest", "latest")]))
    size = len(columns["ds"])
    results = {"earliest": times[size : 2 * size], "latest": times[2 * size :]}
    results |= {key: columns[key] for key in ("change_point", "saving")}
    keys = [*ids, times[:size]]
    names = unique_names([key.name for key in keys], list(results))
    return pl.DataFrame({**dict(zip(names, keys, strict=True)), **results})


def _segment_table(data: SeriesTable, found: "Changes") -> dict[str, Any]:
    assert found.times is not None
    segments = found.model.segments
    starts, ends = (np.array([part[key] for part in segments]) for key in ("start", "end"))
    times = data.time_series(found.times[np.append(starts, ends - 1)])
    table = {"from": times[: len(starts)], "to": times[len(starts) :], "rows": ends - starts}
    for key in [key for key in segments[0] if key not in ("start", "end")]:
        values = np.reshape([part[key] for part in segments], (len(starts), -1))
        names = [key] if len(data.columns) == 1 else [f"{name} {key}" for name in data.columns]
        table |= dict(zip(names, values.T, strict=True))
    return table


def _panel_json(data: SeriesTable, outcome: Outcome) -> dict[str, Any]:
    series = {
        data.panel.ids[index]: {key: value for key, value in result.items() if key != "table"}
        for index, result in outcome.results.items()
    }
    return {"columns": data.columns, "series": series, "failed": outcome.failures}


def _plot_panel(data: SeriesTable, outcome: Outcome, detector: "Detector") -> Any:
    from mmlfit.plots.style import new_grid

    shown = list(outcome.results)[:MOST_PLOTTED]
    figure, axes = new_grid(len(shown), len(outcome.results), "Changes", data.columns[0])
    for index, ax in zip(shown, axes, strict=True):
        found = detect(detector, data.panel[index])
        found.plot(ax, title=f"{data.panel.ids[index]}: {found.model.name}")
    return figure
