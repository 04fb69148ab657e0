"""Regressors' past and future: from a second file, or from last rows that have no value."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mmlfit.core.text import counted, note
from mmlfit.tables.panel import Panel
from mmlfit.tables.reading.files import read_second_table
from mmlfit.tables.reading.names import simple_name
from mmlfit.tables.reading.series import SeriesTable, read_series
from mmlfit.tables.reading.table import Table
from mmlfit.times.calendar import infer_calendar


def with_regressors(
    read: Callable[[list[str]], SeriesTable], table: Table, wanted: list[str], file: str | None
) -> tuple[SeriesTable, Panel | None]:
    """Return the series, as ``read(regressors)`` gives them, and the regressors' future."""
    names = table.find_all(wanted)
    if file is None:
        data = read(names)
        return _split_off_future(data) if names else (data, None)
    second = read_second_table(file, table.options)
    if not names:
        raise ValueError("--future holds the regressors' values, so name them with --regressors")
    data = read(names)
    return with_gaps(data), _read_future(second, data)


def _read_future(table: Table, past: SeriesTable) -> Panel:
    present = set(map(simple_name, table.names))
    time = past.time if simple_name(past.time or "") in present else None
    ids = [name for name in past.keys.columns if simple_name(name) in present]
    future = read_series(table, past.columns[1:], time if past.time else "none", ids)
    panel = future.panel
    if panel.faults:
        raise ValueError(next(iter(panel.faults.values())))
    if future.time is not None:
        return panel
    # Rows with no times follow on from the last row of their series.
    places = {id: place for place, id in enumerate(past.panel.ids)}
    times = []
    for place, id in enumerate(panel.ids):
        before = past.panel[places.get(id, 0)]
        times.append(infer_calendar(before.times, before.zone).future(len(panel[place].times)))
    return replace(panel, times=np.concatenate(times))


def _split_off_future(data: SeriesTable) -> tuple[SeriesTable, Panel]:
    panel = data.panel
    codes = np.repeat(np.arange(len(panel)), np.diff(panel.bounds))
    known = np.flatnonzero(~np.isnan(panel.values[:, 0]))
    last = np.full(len(panel), -1)
    np.maximum.at(last, codes[known], known)
    ahead = np.arange(len(codes)) > last[codes]
    if not ahead.any():
        raise ValueError(
            "--regressors needs their future values: give them with --future FILE, "
            "or in last rows that leave the values to forecast empty"
        )
    past, future = (
        Panel.from_sorted(
            panel.ids, codes[rows], panel.times[rows], values, panel.zone, panel.faults
        )
        for rows, values in ((~ahead, panel.values[~ahead]), (ahead, panel.values[ahead, 1:]))
    )
    return with_gaps(replace(data, panel=past)), future


def with_gaps(data: SeriesTable) -> SeriesTable:
    values = data.panel.values
    incomplete = np.isnan(values[:, 1:]).any(axis=1) & ~np.isnan(values[:, 0])
    if incomplete.any():
        note(f"a regressor is missing in {counted(int(incomplete.sum()), 'row')}, taken as gaps")
        values[incomplete, 0] = np.nan
    return data
