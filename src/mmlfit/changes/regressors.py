"""The columns of X, on whose regression a series may change."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, as_floats

# Each row takes time in proportion to the cube of their number.
_MOST = 50


class Regressors(NamedTuple):
    """``value``, (n, regressors), is ``(X - origin) / unit``."""

    value: FloatArray
    origin: FloatArray
    unit: FloatArray

    @classmethod
    def of(cls, table: FloatArray) -> "Regressors":
        peak = np.abs(table).max(axis=0)
        peak[peak == 0] = 1
        origin, sd = (table / peak).mean(axis=0), (table / peak).std(axis=0)
        # A constant column is the level over again, and gets no coefficient.
        varies = np.ptp(table, axis=0) > 0
        value = np.ascontiguousarray((table / peak - origin) * varies / np.where(varies, sd, 1))
        return cls(value, origin * peak, np.where(varies, sd, 1) * peak)

    def explained(self, value: FloatArray) -> FloatArray:
        """One least-squares fit to all the rows of each column, without its level."""
        fits = np.empty_like(value)
        for c, column in enumerate(value):
            seen = ~np.isnan(column)
            rows = self.value[seen] - self.value[seen].mean(axis=0)
            fits[c] = self.value @ np.linalg.lstsq(rows, column[seen], rcond=None)[0]
        return fits


def as_regressors(X: Any, rows: int, names: Sequence[Any] = ()) -> FloatArray:
    """(rows, regressors), in which NaN is a gap."""
    table = as_floats(X, "X", ndim=(1, 2), gaps=True)
    if len(table) != rows:
        raise ValueError(f"X has {len(table):,} rows, and y has {rows:,}")
    table = table.reshape(rows, -1)
    if table.shape[1] > _MOST:
        raise ValueError(f"X has {table.shape[1]:,} columns, and the limit is {_MOST}")
    if len(empty := np.flatnonzero(np.isnan(table).all(axis=0))):
        raise ValueError(f"column {names[empty[0]] if names else empty[0]} of X has no numbers")
    if np.isnan(table).any(axis=1).all():
        raise ValueError("every row of X has a missing value")
    return table
