"""Users' regressors: checked, rid of redundant columns, and put in working units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray, as_floats
from mmlfit.forecasting.arima.series import step_size

MOST_REGRESSORS = 200

# A column that earlier ones explain to within this share of its size adds nothing.
_REDUNDANT = 1e-6


@dataclass(frozen=True)
class Regressors:
    """What was learnt of X when fitting, so that later rows get the same treatment."""

    names: tuple[Any, ...]
    named: bool
    kept: IntArray
    origin: FloatArray
    scale: FloatArray

    @classmethod
    def learn(cls, X: Any, table: FloatArray, observed: BoolArray) -> "Regressors":
        if table.shape[1] > MOST_REGRESSORS:
            raise ValueError(f"X has {table.shape[1]} columns; the limit is {MOST_REGRESSORS}")
        named = hasattr(X, "columns")
        names = tuple(X.columns) if named else tuple(f"x{i}" for i in range(table.shape[1]))
        rows = table[observed]
        kept = _independent(rows)
        scale = np.array([step_size(rows[:, column]) for column in kept])
        return cls(names, named, kept, rows[0, kept], scale)

    @property
    def kept_names(self) -> tuple[str, ...]:
        return tuple(str(self.names[column]) for column in self.kept)

    def read(self, X: Any, rows: int) -> FloatArray:
        """Check later rows. A frame's columns are matched by name, in any order."""
        if X is None and self.names:
            raise ValueError(f"the model has regressors, so it needs X with {rows} rows")
        if X is not None and not self.names:
            raise ValueError("X is given, but the model was fitted without regressors")
        if self.named and hasattr(X, "columns"):
            if lacking := [name for name in self.names if name not in X.columns]:
                raise ValueError(f"X lacks the column {lacking[0]!r}")
            X = X[list(self.names)]
        table = as_table(X, rows)
        if table.shape[1] != len(self.names):
            raise ValueError(f"X must have {len(self.names)} columns, not {table.shape[1]}")
        return table

    def to_working(self, table: FloatArray, needed: BoolArray | None = None) -> FloatArray:
        """Only the ``needed`` rows, by default all, must be complete."""
        if not self.names:
            return table
        missing = np.isnan(table) if needed is None else np.isnan(table) & needed[:, None]
        if missing.any():
            row, column = np.argwhere(missing)[0]
            raise ValueError(f"X has a missing value (NaN) at row {row}, column {column}")
        return np.nan_to_num((table[:, self.kept] - self.origin) / self.scale)


def as_table(X: Any, rows: int) -> FloatArray:
    if X is None:
        return np.empty((rows, 0))
    table = as_floats(X, "X", ndim=(1, 2), gaps=True)
    if len(table) != rows:
        raise ValueError(f"X must have {rows} rows, one for each value, not {len(table)}")
    return table.reshape(rows, -1)


def _independent(rows: FloatArray) -> IntArray:
    """The columns that are not constant, nor a combination of earlier ones."""
    kept, basis = [], np.empty((len(rows), 0))
    for index, column in enumerate(rows.T):
        if (span := np.ptp(column)) > 1e-14 * np.abs(column).max():
            left = (column - column.mean()) / span
            size = np.linalg.norm(left)
            # Once the basis spans the rows every column is a combination; the prior parts them.
            if basis.shape[1] >= len(rows) - 1:
                kept.append(index)
                continue
            for _ in range(2):
                left -= basis @ (basis.T @ left)
            if np.linalg.norm(left) > _REDUNDANT * size:
                kept.append(index)
                basis = np.column_stack([basis, left / np.linalg.norm(left)])
    return np.array(kept, dtype=np.int64)
