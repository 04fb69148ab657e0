"""``mmlfit changes``."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from mmlfit.cli.many import check_shown, count_series, models_text, series_names, stacked
from mmlfit.cli.options import (
    DEFAULTS,
    Column,
    File,
    Id,
    Jobs,
    Options,
    Repeated,
    Scheduler,
    Several,
    Show,
    Time,
)
from mmlfit.cli.output import deliver, report_failures
from mmlfit.cli.printing import table_text
from mmlfit.core.text import counted
from mmlfit.panels.changes import change_columns, detect, plain_answer
from mmlfit.panels.each import apply_to_each
from mmlfit.tables.panel import Outcome
from mmlfit.tables.reading.files import read_table
from mmlfit.tables.reading.series import SeriesTable, read_series

if TYPE_CHECKING:
    from mmlfit.changes.detect import Detector
    from mmlfit.changes.result import Changes, Names


def changes(
    file: File,
    /,
    *,
    column: Column = None,
    columns: Several = None,
    regressors: Several = None,
    time: Time = None,
    segments: str = "auto",
    noise: str = "auto",
    n_changes: int | None = None,
    min_size: int = 2,
    season: int | None = None,
    id: Id = None,
    show: Show = None,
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
    regressors
        Columns that explain the series. The regression on them is then what changes.
    segments
        What may change: level, line, bend, variance, counts, binary or intermittent.
    noise
        white, autocorrelated or heavy-tailed.
    n_changes
        The number of changes, if it is known.
    min_size
        The fewest values in a segment.
    season
        The steps in a season, such as 12; 1 for none. By default the dates or values decide.
    """
    from mmlfit.changes.detect import Detector
    from mmlfit.changes.result import Names

    check_shown(show, options)
    detector = Detector(segments, noise, n_changes, min_size, season)
    wanted = ([] if column is None else [column]) + (columns or [])
    data = read_series(read_table(file, options), wanted, time, id, repeated, regressors or ())
    shown = series_names(data).find(show or [])
    size = len(data.columns) - len(regressors or ())
    names = Names(data.columns[:size], data.columns[size:])
    if data.id is None:
        _report_one(data, detect(detector, names, data.panel[0]), options)
    else:
        outcome = apply_to_each(
            data.panel, partial(plain_answer, detector, names), "Finding changes", jobs, scheduler
        )
        plot = partial(_plot_panel, data, outcome, detector, names, shown)
        _report_many(data, outcome, names, plot, options)


def _report_one(data: SeriesTable, found: "Changes", options: Options) -> None:
    series, table = (
        data.panel[0],
        _change_table(data, Outcome({0: {"table": change_columns(found)}}, {})),
    )
    facts = counted(len(series.times), "row")
    if data.time is not None:
        facts += ", {} to {}".format(*data.time_series(series.times[[0, -1]]))
    parts = [f"{_subject(found.names)}: {facts}\nBest model: {found.model.name}"]
    if len(table):
        key = "Each change starts a new segment. It has a 95% interval, and saves these nats:"
        parts.append(f"{key}\n{_changes_text(table)}")
    parts.append(f"Segments:\n{table_text(_segment_table(data, found))}")
    if found.outline is not None and len(found.outline.cuts):
        parts.append(_outline_text(data, found))
    deliver(
        options,
        text="\n\n".join(parts),
        data=lambda: {**found.names._asdict(), **found.to_dict()},
        table=table,
        plot=found.plot,
        candidates=found.candidates,
    )


def _report_many(
    data: SeriesTable, outcome: Outcome, names: "Names", plot: Any, options: Options
) -> None:
    report_failures(outcome.failures)
    table = _change_table(data, outcome)
    title = f"{_subject(names)}: {count_series(outcome)}, {counted(len(table), 'change')}"
    shown = [_changes_text(table)] if len(table) else []
    deliver(
        options,
        text="\n\n".join([title, *shown, models_text(data.panel, outcome)]),
        data=partial(_panel_json, data, outcome, names),
        table=table,
        plot=plot,
    )


def _subject(names: "Names") -> str:
    return " on ".join(", ".join(part) for part in names if part)


def _changes_text(table: pl.DataFrame) -> str:
    return table_text(table.drop("change_point", "what", "before", "after"))


def _outline_text(data: SeriesTable, found: "Changes") -> str:
    from mmlfit.changes.result import OUTLINE_CAUTION

    assert found.outline is not None
    cuts, means = found.outline
    seen = np.flatnonzero(~np.isnan(means[:, 0]))
    starts, lasts = (
        np.append(seen[0], cuts),
        seen[np.append(seen.searchsorted(cuts), len(seen)) - 1],
    )
    table = _spans(data, found, starts, lasts + 1)
    table |= _by_column("first", means[starts], found) | _by_column("last", means[lasts], found)
    return f"The noise wanders. This outline is {OUTLINE_CAUTION}:\n{table_text(table)}"


def _change_table(data: SeriesTable, outcome: Outcome) -> pl.DataFrame:
    return stacked(data, outcome, lambda result: result["table"], ("ds", "earliest", "latest"))


def _segment_table(data: SeriesTable, found: "Changes") -> dict[str, Any]:
    segments = found.model.segments
    table = _spans(
        data, found, *(np.array([one[key] for one in segments]) for key in ("start", "end"))
    )
    for key in [key for key in segments[0] if key not in ("start", "end")]:
        values = np.reshape(
            [one[key] for one in segments], (len(segments), len(found.names.columns), -1)
        )
        labels = (
            [f"per {name}" for name in found.names.regressors] if key == "coefficients" else [key]
        )
        for index, label in enumerate(labels):
            table |= _by_column(label, values[..., index], found)
    return table


def _spans(data: SeriesTable, found: "Changes", starts: Any, ends: Any) -> dict[str, Any]:
    assert found.times is not None
    times = data.time_series(found.times[np.append(starts, ends - 1)])
    return {"from": times[: len(starts)], "to": times[len(starts) :], "rows": ends - starts}


def _by_column(key: str, values: Any, found: "Changes") -> dict[str, Any]:
    columns = found.names.columns
    labels = [key] if len(columns) == 1 else [f"{name} {key}" for name in columns]
    return dict(zip(labels, values.T, strict=True))


def _panel_json(data: SeriesTable, outcome: Outcome, names: "Names") -> dict[str, Any]:
    series = {
        data.panel.ids[index]: {key: value for key, value in result.items() if key != "table"}
        for index, result in outcome.results.items()
    }
    return {**names._asdict(), "series": series, "failed": outcome.failures}


def _plot_panel(
    data: SeriesTable, outcome: Outcome, detector: "Detector", names: "Names", shown: list[int]
) -> Any:
    def draw(index: int, ax: Any) -> None:
        found = detect(detector, names, data.panel[index])
        found.plot(ax)
        ax.set_xlabel(found.model.name + "; times in UTC" * bool(found.zone), fontsize=8)
        ax.legend()

    values = {index: data.panel[index].values[:, 0] for index in outcome.results}
    return series_names(data).plot(f"Changes in {_subject(names)}", values, draw, shown)
