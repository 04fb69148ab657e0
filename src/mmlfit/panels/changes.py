"""Find the changes in every series of a panel."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mmlfit.panels.each import apply_to_each
from mmlfit.tables.panel import PanelSeries

if TYPE_CHECKING:
    from mmlfit.changes.detect import Detector
    from mmlfit.changes.result import Changes, Names


def find_changes(
    frame: Any,
    segments: str = "auto",
    noise: str = "auto",
    *,
    n_changes: int | None = None,
    min_size: int = 2,
    season_length: int | None = None,
    regressors: str | Sequence[str] = (),
    id: str | Sequence[str] | None = None,
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> Any:
    """Find the changes in each series of a pandas or Polars frame, with `ChangePoints`.

    ``frame`` has the columns ``unique_id``, ``ds`` and ``y``. The result, a frame of the same
    kind, has a row for each change: ``unique_id``; ``ds``, the new segment's first time;
    ``earliest`` and ``latest``, its 95% interval; ``change_point``, its 0-based index in the
    series; ``saving``, in nats; ``what`` changed most clearly, with its values ``before`` and
    ``after``; and a ``description`` of all that changed. A series with no change has no row.

    With ``regressors``, the names of further columns, the regression of y on those is what changes.
    ``id`` names the column or columns that tell the series apart, in place of ``unique_id``.

    A series that fails is left out and named in a warning. Large panels run on ``n_jobs`` cores
    (all by default), or on the Dask cluster at ``scheduler``.
    """
    from mmlfit.changes.detect import Detector
    from mmlfit.changes.result import Names
    from mmlfit.panels.framing import as_result, read_panel, warn_of
    from mmlfit.tables.frames import VALUE

    detector = Detector(segments, noise, n_changes, min_size, season_length)
    regressors = [regressors] if isinstance(regressors, str) else list(regressors)
    names = Names([VALUE], regressors)
    source = read_panel(frame, regressors, id)
    outcome = apply_to_each(
        source.panel, partial(_columns, detector, names), "Finding changes", n_jobs, scheduler
    )
    warn_of(outcome.failures)
    return as_result(source, outcome, dict, ("ds", "earliest", "latest"))


def detect(detector: "Detector", names: "Names", series: PanelSeries) -> "Changes":
    """The series' values are its columns, and then any regressors."""
    y, X = np.split(series.values, [len(names.columns)], axis=1)
    return detector(y, series.times, series.zone, X if X.size else None, names)


def change_columns(found: "Changes") -> dict[str, Any]:
    assert found.times is not None
    clearest = [change["changed"][0] for change in found.changes]
    return {
        "ds": found.times[found.change_points],
        "earliest": found.times[found.intervals[:, 0]],
        "latest": found.times[found.intervals[:, 1]],
        "change_point": found.change_points,
        "saving": found.savings,
        "what": np.array([one["what"] for one in clearest], dtype=str),
        "before": np.array([one["before"] for one in clearest]),
        "after": np.array([one["after"] for one in clearest]),
        "description": np.array([change["text"] for change in found.changes], dtype=str),
    }


def plain_answer(detector: "Detector", names: "Names", series: PanelSeries) -> dict[str, Any]:
    """A series' answer, without its data, to send back from a worker."""
    found = detect(detector, names, series)
    return {**found.to_dict(), "weight": found.candidates[0].weight, "table": change_columns(found)}


def _columns(detector: "Detector", names: "Names", series: PanelSeries) -> dict[str, Any]:
    return change_columns(detect(detector, names, series))
