"""Find the changes in every series of a panel."""

from functools import partial
from typing import TYPE_CHECKING, Any

from mmlfit.panels.each import apply_to_each
from mmlfit.tables.panel import PanelSeries

if TYPE_CHECKING:
    from mmlfit.changes.detect import Detector
    from mmlfit.changes.result import Changes


def find_changes(
    frame: Any,
    segments: str = "auto",
    noise: str = "auto",
    *,
    n_changes: int | None = None,
    min_size: int = 2,
    season_length: int | None = None,
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> Any:
    """Find the changes in each series of a pandas or Polars frame, with `ChangePoints`.

    ``frame`` has the columns ``unique_id``, ``ds`` and ``y``. The result, a frame of the same
    kind, has a row for each change: ``unique_id``; ``ds``, the new segment's first time;
    ``earliest`` and ``latest``, its 95% interval; ``change_point``, its 0-based index in the
    series; and ``saving``, in nats. A series with no change has no row.

    A series that fails is left out and named in a warning. Large panels run on ``n_jobs`` cores
    (all by default), or on the Dask cluster at ``scheduler``.
    """
    from mmlfit.changes.detect import Detector
    from mmlfit.tables.frames import read_frame

    detector = Detector(segments, noise, n_changes, min_size, season_length)
    source = read_frame(frame)
    outcome = apply_to_each(
        source.panel, partial(_columns, detector), "Finding changes", n_jobs, scheduler
    )
    return source.to_frame(outcome, time_columns=("ds", "earliest", "latest"))


def detect(detector: "Detector", series: PanelSeries) -> "Changes":
    values = series.values[:, 0] if series.values.shape[1] == 1 else series.values
    return detector(values, series.times, series.zone)


def change_columns(found: "Changes") -> dict[str, Any]:
    assert found.times is not None
    return {
        "ds": found.times[found.model.change_points],
        "earliest": found.times[found.intervals[:, 0]],
        "latest": found.times[found.intervals[:, 1]],
        "change_point": found.model.change_points,
        "saving": found.savings,
    }


def plain_answer(detector: "Detector", series: PanelSeries) -> dict[str, Any]:
    """A series' answer, without its data, to send back from a worker."""
    found = detect(detector, series)
    return {**found.to_dict(), "weight": found.candidates[0].weight, "table": change_columns(found)}


def _columns(detector: "Detector", series: PanelSeries) -> dict[str, Any]:
    return change_columns(detect(detector, series))
