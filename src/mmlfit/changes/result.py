"""The changes found in one series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmlfit.changes.cut_code import CutCode
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.descent import ScreenedFit
from mmlfit.changes.length import rank_fits
from mmlfit.changes.segmentation import Segmentation
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate
from mmlfit.kernels.cutpoints.windows import find_windows
from mmlfit.times.calendar import time_text

_MOST_PRINTED = 20


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """The best model, with its changes' intervals and savings. ``data`` is kept to be drawn.

    A lone fit needs no length to win, so it stands in ``ranking`` until one is asked for.
    """

    model: Segmentation
    intervals: IntArray
    savings: FloatArray
    ranking: list[Candidate[Segmentation]] | tuple[list[ScreenedFit], CutCode]
    data: StandardSeries
    times: NDArray[Any] | None
    zone: tzinfo | None

    @classmethod
    def of(cls, finalists: list[ScreenedFit], code: CutCode, times: Any, zone: Any) -> "Changes":
        ranked = rank_fits(finalists, code) if len(finalists) > 1 else []
        _, _, fit, windows = ranked[0].model if ranked else finalists[0]
        plain = [replace(one, model=Segmentation.of(one.model.fit)) for one in ranked]
        data, even = fit.data.lean(), fit.even_track()
        places = find_windows(even, fit.cuts, move=False) if even else windows
        price = code.price(max(len(fit.cuts), 1)) + fit.restart
        return cls(
            model=plain[0].model if plain else Segmentation.of(fit),
            # A change just after a gap may have come anywhere in it.
            intervals=np.column_stack([data.in_y(places.low - 1) + 1, data.in_y(places.high)]),
            savings=fit.family.segments.evidence(fit, windows.evidence) - price,
            ranking=plain or (finalists, code),
            data=data,
            times=None if times is None else np.asarray(times),
            zone=zone,
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"ranking": self.candidates}

    @property
    def candidates(self) -> list[Candidate[Segmentation]]:
        if isinstance(ranking := self.ranking, tuple):
            ranking = [replace(one, model=self.model) for one in rank_fits(*ranking)]
            vars(self)["ranking"] = ranking
        return ranking

    @property
    def codelength(self) -> Codelength:
        return self.candidates[0].codelength

    def __repr__(self) -> str:
        lines = [f"{self.model.name} (weight {self.candidates[0].weight:.2f})"]
        shown = slice(_MOST_PRINTED)
        places = np.column_stack([self.model.change_points, self.intervals])[shown]
        for row, saving in zip(places, self.savings[shown], strict=True):
            at, low, high = self._labels(row)
            lines.append(f"  at {at} (95%: {low} to {high}), saving {saving:.1f} nats")
        if len(self.savings) > _MOST_PRINTED:
            lines.append(f"  ... and {len(self.savings) - _MOST_PRINTED:,} more")
        return "\n".join([*lines, repr(self.codelength)])

    def to_dict(self) -> dict[str, Any]:
        dated = {}
        if self.times is not None:
            dated = {"times": self._labels(self.model.change_points)}
            dated["time_intervals"] = [self._labels(row) for row in self.intervals]
        return {
            "best": self.model.name,
            "change_points": self.model.change_points.tolist(),
            "intervals": self.intervals.tolist(),
            **dated,
            "savings": self.savings.tolist(),
            "segments": self.model.segments,
            "segment_type": self.model.family.segments.name,
            "noise_type": self.model.family.noise_name,
            "params": self.model.params,
            "codelength": self.codelength.to_dict(),
        }

    def plot(self, ax: Any = None, names: Sequence[Any] = (), title: Any = None) -> Any:
        """Draw each column with its segments, and each change with its interval."""
        from mmlfit.plots.changes import plot_changes

        model, bands = self.model, None
        if model.family.segments.varies_noise:
            bands = np.reshape([part["sd"] for part in model.segments], (len(model.segments), -1))
        values, means = self.data.restored(self.data.value), model.means(self.data, shared=False)
        title = model.name if title is None else title
        marks = model.change_points, self.intervals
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
