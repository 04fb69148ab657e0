"""A fit as plain state, in users' own units and positions: the model that a candidate carries."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.changes.contract import Finalist, Label
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.pattern import SEASON_NAMES
from mmlfit.changes.pieces import Pieces
from mmlfit.core.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`ChangePoints` describes the first five fields. ``data`` has no values, only their units."""

    change_points: IntArray
    intervals: IntArray
    savings: FloatArray
    segments: list[dict[str, Any]]
    params: dict[str, Any]
    label: Label
    wanders: bool
    pieces: Pieces
    data: StandardSeries

    @classmethod
    def of(
        cls,
        found: Finalist,
        pieces: Pieces,
        low: IntArray,
        high: IntArray,
        savings: FloatArray,
        params: dict[str, Any],
    ) -> "Segmentation":
        """``params`` have the columns outermost."""
        data = found.data
        cuts = data.in_y(found.cuts)
        columns = {"start": [0, *cuts.tolist()], "end": [*cuts.tolist(), data.size]}
        for name, values in pieces.segments(data).items():
            columns[name] = (values[:, 0] if values.shape[1] == 1 else values).tolist()
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        for name, season in zip(SEASON_NAMES, data.rewriting.seasons, strict=False):
            mixing = data.rewriting.mixing
            own = (season.values if mixing is None else mixing @ season.values) * data.unit[:, None]
            params = params | {name: np.exp(own) if data.rewriting.logged else own}
        params = {
            name: np.asarray(values[0] if len(values) == 1 else values).tolist()
            for name, values in params.items()
        }
        # A change just after a gap may have come anywhere in it.
        intervals = np.column_stack([data.in_y(low - 1) + 1, data.in_y(high)])
        plain = found.label, found.wanders, pieces, data.emptied()
        return cls(cuts, intervals, savings, rows, params, *plain)

    @property
    def name(self) -> str:
        return self.label.name(len(self.change_points))

    @property
    def scale(self) -> str:
        return "log" if self.data.rewriting.logged else "linear"

    def means(self, season: bool = True) -> FloatArray:
        """The segments' mean at each row of y, (rows, columns)."""
        pieces = self.pieces if season or self.data.regressors else self.pieces._replace(curve=None)
        return self.data.restored(pieces.means(self.data), season)
