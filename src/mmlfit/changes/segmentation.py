"""A fit as plain state, in users' own units and positions: the model that a candidate carries."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.changes.contract import ChangeFamily, NoiseType
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.fits import CutFit
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.stated import Stated, least_squares


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`ChangePoints` describes the first three fields. The others are on the standard series."""

    change_points: IntArray
    segments: list[dict[str, Any]]
    params: dict[str, Any]
    family: ChangeFamily
    bounds: IntArray
    lines: Stated
    state: dict[NoiseType, Any]

    @classmethod
    def of(cls, fit: CutFit) -> "Segmentation":
        cuts, seen = fit.data.in_y(fit.cuts), fit.family.segments.summary(fit)
        columns = {"start": [0, *cuts.tolist()], "end": [*cuts.tolist(), fit.data.size]}
        for name, values in fit.family.segments.describe(fit, seen).items():
            values = np.where(seen.weight > 0, values, np.nan)
            columns[name] = (values[:, 0] if values.shape[1] == 1 else values).tolist()
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        params = {
            name: np.asarray(values[0] if len(values) == 1 else values).tolist()
            for part in fit.family.parts
            for name, values in part.parameters(fit).items()
        }
        return cls(cuts, rows, params, fit.family, fit.bounds, least_squares(seen), fit.state)

    @property
    def name(self) -> str:
        return self.family.describe(len(self.change_points))

    def means(self, data: StandardSeries, shared: bool = True) -> FloatArray:
        """The segments' mean at each row of y, by default with what they share, as a season."""
        means = self.lines.curve(np.multiply(data.positions(), data.pace), self.bounds)
        for noise, state in self.state.items() if shared else ():
            means += noise.shared_mean(data, state)
        return data.restored(means)
