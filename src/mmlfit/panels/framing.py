"""Between users' frames and the functions that take a panel."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from mmlfit.core.text import listed, unique_names
from mmlfit.tables.frames import (
    ID,
    TIME,
    VALUE,
    PanelFrame,
    SeriesWarning,
    as_frame,
    id_names,
    read_frame,
)
from mmlfit.tables.panel import Outcome, Panel, repeated_rows

Ids = str | Sequence[str] | None


def read_panel(frame: Any, regressors: Sequence[str], id: Ids) -> PanelFrame:
    frame = as_frame(frame, ids=id)
    source = read_frame(frame.to_native(), [VALUE, *regressors], ids=id)
    levels = getattr(nw.maybe_get_index(frame), "names", [])
    spare = [
        name for name in (*frame.columns, *levels) if name not in (TIME, VALUE, None, *regressors)
    ]
    times = source.panel.times
    if source.keys is None and spare and repeated_rows(np.zeros(len(times)), times).size:
        raise ValueError(
            f"{TIME} repeats and there is no {ID}: if some of {listed(spare)} tell the series "
            "apart, name them with id="
        )
    return source


def read_future(X_future: Any, id: Ids) -> tuple[list[str], Panel]:
    """The regressors' names and their values. With none of the ids, they serve every series."""
    given = as_frame(X_future, "X_future", id).columns
    regressors = [name for name in given if name not in (*id_names(id), TIME, VALUE)]
    if not regressors:
        raise ValueError(f"X_future has no regressors, only the columns {given}")
    own = id if set(id_names(id)) & set(given) else None
    return regressors, read_frame(X_future, regressors, "X_future", own).panel


def as_result(
    source: PanelFrame, outcome: Outcome, columns_of: Callable[[Any], Any], times: Sequence[str]
) -> Any:
    """Each result's columns under its ids. An id with the name of one of them is renamed."""
    blocks = {index: columns_of(result) for index, result in outcome.results.items()}
    if source.keys is not None:
        own = source.keys.columns
        renamed = zip(own, unique_names(own, list(next(iter(blocks.values())))), strict=True)
        source = replace(source, keys=source.keys.rename(dict(renamed)))
    return source.to_frame(Outcome(blocks, {}), times)


def warn_of(failures: Mapping[Any, str]) -> None:
    if failures:
        warnings.warn(SeriesWarning(failures), stacklevel=3)
