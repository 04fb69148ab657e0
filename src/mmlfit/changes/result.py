"""The changes found in one series."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmlfit.changes.data import Data
from mmlfit.changes.length import Ranking
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate
from mmlfit.kernels.cutpoints.estimates import Stated
from mmlfit.times.calendar import time_text

_MOST_PRINTED = 20


@dataclass(frozen=True, eq=False)
class Drawing:
    """What it takes to give back the series and its fitted means, in y's rows and units."""

    data: Data
    size: int
    bounds: IntArray
    lines: Stated
    pattern: FloatArray

    def values(self) -> FloatArray:
        return self._restored(self.data.value)

    def means(self, seasonal: bool) -> FloatArray:
        means = self.lines.curve(self.data.time, self.bounds)
        if seasonal and self.pattern.size:
            means += self.pattern[:, self.data.positions() % self.pattern.shape[1]]
        return self._restored(means)

    def _restored(self, standard: FloatArray) -> FloatArray:
        values = np.full((self.size, len(standard)), np.nan)
        values[self.data.in_y(np.arange(self.data.n))] = (
            standard.T * self.data.unit + self.data.origin
        )
        return values


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """`ChangePoints` describes these fields, under the same names with an underscore."""

    change_points: IntArray
    intervals: IntArray
    savings: FloatArray
    segments: list[dict[str, Any]]
    segment_type: str
    noise_type: str
    params: dict[str, Any]
    ranking: Ranking
    times: NDArray[Any] | None
    zone: tzinfo | None
    drawing: Drawing

    @property
    def name(self) -> str:
        return self.ranking.best.name

    @property
    def candidates(self) -> list[Candidate]:
        return self.ranking.candidates

    @property
    def codelength(self) -> Codelength:
        return self.candidates[0].codelength

    def __repr__(self) -> str:
        lines = [f"{self.name} (weight {self.candidates[0].weight:.2f})"]
        shown = slice(_MOST_PRINTED)
        places = np.column_stack([self.change_points, self.intervals])[shown]
        for row, saving in zip(places, self.savings[shown], strict=True):
            at, low, high = self._labels(row)
            lines.append(f"  at {at} (95%: {low} to {high}), saving {saving:.1f} nats")
        if len(self.savings) > _MOST_PRINTED:
            lines.append(f"  ... and {len(self.savings) - _MOST_PRINTED:,} more")
        return "\n".join([*lines, repr(self.codelength)])

    def to_dict(self) -> dict[str, Any]:
        dated = {}
        if self.times is not None:
            dated = {"times": self._labels(self.change_points)}
            dated["time_intervals"] = [self._labels(row) for row in self.intervals]
        return {
            "best": self.name,
            "change_points": self.change_points.tolist(),
            "intervals": self.intervals.tolist(),
            **dated,
            "savings": self.savings.tolist(),
            "segments": self.segments,
            "segment_type": self.segment_type,
            "noise_type": self.noise_type,
            "params": self.params,
            "codelength": self.codelength.to_dict(),
        }

    def plot(self, ax: Any = None, names: Sequence[Any] = (), title: Any = None) -> Any:
        """Draw each column with its segments, and each change with its interval."""
        from mmlfit.plots.changes import plot_changes

        bands = None
        if self.segment_type == "variance":
            bands = np.array([segment["sd"] for segment in self.segments]).reshape(
                len(self.segments), -1
            )
        values, means = self.drawing.values(), self.drawing.means(seasonal=False)
        title = self.name if title is None else title
        marks = self.change_points, self.intervals
        axes = plot_changes(values, means, *marks, self.times, bands, names, title, ax)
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
