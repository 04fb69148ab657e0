"""The changes found in one series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmlfit.changes.contract import Finalist
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.finalists import ranked, winner, winning_cuts
from mmlfit.changes.outline import Outline, outline, roams
from mmlfit.changes.segmentation import Segmentation
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate
from mmlfit.times.calendar import time_text

_MOST_PRINTED = 20
OUTLINE_CAUTION = "a description of its shape, and no evidence of a change"


class Names(NamedTuple):
    """Those of y's columns and X's. Where there are none, their numbers serve."""

    columns: Sequence[Any] = ()
    regressors: Sequence[Any] = ()


NO_NAMES = Names()


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """The best model of a series. ``data`` is kept to be drawn.

    A clear winner needs few messages or none, so the ``finalists`` wait until theirs are asked for.
    So do its segments. A pickle holds the answers in their place.
    """

    change_points: IntArray
    finalists: list[Finalist]
    data: StandardSeries
    times: NDArray[Any] | None
    zone: tzinfo | None
    names: Names

    @classmethod
    def of(
        cls, finalists: list[Finalist], data: StandardSeries, times: Any, zone: Any, names: Names
    ) -> "Changes":
        times = None if times is None else np.asarray(times)
        return cls(winning_cuts(finalists), finalists, data, times, zone, names)

    def __getstate__(self) -> dict[str, Any]:
        plain = {"model": self.model, "candidates": self.candidates, "finalists": []}
        plain["data"] = replace(self.data)
        return {key: value for key, value in vars(self).items() if key != "outline"} | plain

    @cached_property
    def model(self) -> Segmentation:
        return winner(self.finalists).segmentation()

    @cached_property
    def candidates(self) -> list[Candidate[Segmentation]]:
        found: list[Candidate[Any]] = ranked(self.finalists)
        best = winner(self.finalists)
        return [
            replace(one, model=self.model if one.model is best else one.model.segmentation())
            for one in found
        ]

    # With no change, these three need no model, and so no choice among the closest rivals.

    @property
    def intervals(self) -> IntArray:
        return self.model.intervals if len(self.change_points) else np.empty((0, 2), np.int64)

    @property
    def savings(self) -> FloatArray:
        return self.model.savings if len(self.change_points) else np.empty(0)

    @cached_property
    def changes(self) -> list[dict[str, Any]]:
        """For each change, the quantities that changed, and the columns that those belong to."""
        found, several = [], len(self.data.value) > 1
        changed = self.model.pieces.changed(self.model.data) if len(self.change_points) else []
        for cut, entries in zip(self.change_points.tolist(), changed, strict=True):
            for entry in entries:
                for key, names in zip(("column", "regressor"), self.names, strict=True):
                    if key in entry and len(names):
                        entry[key] = names[entry[key]]
            columns = list(dict.fromkeys(entry["column"] for entry in entries))
            words = "; ".join(_words(entry, several) for entry in entries)
            found.append(
                {"change_point": cut, "changed": entries, "columns": columns, "text": words}
            )
        return found

    @cached_property
    def outline(self) -> Outline | None:
        """A few straight pieces, if the noise wanders. They follow what a season leaves."""
        model, data = self.model, self.data
        if not model.wanders or data.regressors:
            return None
        if model.data.rewriting.seasons:
            season = (model.means() - model.means(season=False))[data.in_y(np.arange(data.n))]
            data = data.holding(np.ascontiguousarray(data.value - (season / data.unit).T))
        return outline(data) if roams(data) else None

    @property
    def outline_cuts(self) -> IntArray:
        return self.model.change_points if self.outline is None else self.outline.cuts

    @property
    def codelength(self) -> Codelength:
        return self.candidates[0].codelength

    def __repr__(self) -> str:
        lines = [f"{self.model.name} (weight {self.candidates[0].weight:.2f})"]
        shown = slice(_MOST_PRINTED)
        model = self.model
        places = np.column_stack([model.change_points, model.intervals])[shown]
        for row, saving, change in zip(places, model.savings, self.changes, strict=False):
            at, low, high = self._labels(row)
            lines.append(
                f"  at {at} (95%: {low} to {high}), saving {saving:.1f} nats: {change['text']}"
            )
        if len(model.savings) > _MOST_PRINTED:
            lines.append(f"  ... and {len(model.savings) - _MOST_PRINTED:,} more")
        if self.outline is not None and len(self.outline.cuts):
            turns = ", ".join(map(str, self._labels(self.outline.cuts)))
            lines.append(f"The noise wanders. The outline turns at {turns}: {OUTLINE_CAUTION}.")
        return "\n".join([*lines, repr(self.codelength)])

    def to_dict(self) -> dict[str, Any]:
        model, dated = self.model, {}
        if self.times is not None:
            dated = {"times": self._labels(model.change_points)}
            dated["time_intervals"] = [self._labels(row) for row in model.intervals]
            dated["outline_times"] = self._labels(self.outline_cuts)
        return {
            "best": model.name,
            "change_points": model.change_points.tolist(),
            "intervals": model.intervals.tolist(),
            **dated,
            "savings": model.savings.tolist(),
            "changes": self.changes,
            "segments": model.segments,
            "segment_type": model.label.segment_type,
            "noise_type": model.label.noise_type,
            "scale": model.scale,
            "wanders": self.outline is not None,
            "outline": self.outline_cuts.tolist(),
            "params": model.params,
            "codelength": self.codelength.to_dict(),
        }

    def plot(self, ax: Any = None, title: Any = None) -> Any:
        """Draw each column with its segments, each change with its interval, and any outline."""
        from mmlfit.plots.changes import DrawnChanges, plot_changes

        model, bands, several = self.model, None, len(self.data.value) > 1
        if model.pieces.respread.any() and not model.wanders and model.scale == "linear":
            bands = np.reshape([part["sd"] for part in model.segments], (len(model.segments), -1))
        changed: FloatArray = np.ones((len(model.change_points), len(self.data.value)))
        labels = list(self.names.columns) or list(range(changed.shape[1]))
        for row, change in zip(changed, self.changes if several else (), strict=False):
            row[:] = [label in change["columns"] for label in labels]
        drawn = DrawnChanges(
            self.data.restored(self.data.value), model.means(season=False), model.change_points,
            model.intervals, changed > 0, bands, self.outline,
        )  # fmt: skip
        title = model.name if title is None else title
        axes = plot_changes(drawn, self.times, self.names.columns, title, ax)
        if self.zone is not None:
            np.ravel(axes)[-1].set_xlabel("UTC")
        return axes

    def _labels(self, rows: IntArray) -> list[Any]:
        """Rows as their times, if known. Dates are text, in their own zone."""
        times = rows if self.times is None else self.times[rows]
        if times.dtype.kind != "M":
            return times.tolist()
        if self.zone is None:
            return [time_text(time) for time in times]
        moments = times.astype("M8[us]").tolist()
        return [str(moment.replace(tzinfo=UTC).astimezone(self.zone)) for moment in moments]


def _words(entry: dict[str, Any], several: bool) -> str:
    """Such as "flow level 1098 to 850", with enough digits to tell the two apart."""
    before, after = entry["before"], entry["after"]
    digits = next((d for d in range(4, 17) if f"{before:.{d - 1}g}" != f"{after:.{d - 1}g}"), 4)
    column = entry["column"] if isinstance(entry["column"], str) else f"column {entry['column']}"
    what = entry["what"] + (f" of {entry['regressor']}" if "regressor" in entry else "")
    old, new = (f"{float(f'{one:.{digits}g}'):.15g}" for one in (before, after))
    return f"{column} " * several + f"{what} {old} to {new}"
