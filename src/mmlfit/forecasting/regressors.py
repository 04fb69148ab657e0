"""Regressors, rid of redundant columns and put in working units."""

from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.forecasting.history import History
from mmlfit.forecasting.transforms import step_size
from mmlfit.forecasting.treatments import Treatment

MOST_REGRESSORS = 200

_CONSTANT = 1e-14  # A column whose span is this share of its size varies only by rounding.
_REDUNDANT = 1e-6  # One that earlier columns explain to within this share adds nothing.


class StandardRegressors(Treatment):
    """The useful columns start at 0 and change by about 1 a step. A missing cell becomes 0."""

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self.width, rows = len(history.names), history.regressors[history.observed]
        if self.width > MOST_REGRESSORS:
            raise ValueError(f"X has {self.width} columns; the limit is {MOST_REGRESSORS}")
        self.kept = _independent(rows)
        self.origins = rows[0, self.kept]
        self.units = np.array([step_size(rows[:, column]) for column in self.kept])

    def apply(self, history: History) -> History:
        if not self.width:
            return history
        working = np.nan_to_num((history.regressors[:, self.kept] - self.origins) / self.units)
        names = tuple(str(history.names[column]) for column in self.kept)
        return replace(history, regressors=working, names=names)

    def restate(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """``coef`` gets an entry for each column that was given, if any was."""
        coef = np.zeros(self.width)
        for column, effect in parameters.get("coef", {}).items():
            coef[self.kept[column]] = effect / self.units[column]
        if "intercept" in parameters:
            parameters["intercept"] -= float(coef[self.kept] @ self.origins)
        parameters["coef"] = coef
        if not self.width:
            del parameters["coef"]
        return parameters


def _independent(rows: FloatArray) -> IntArray:
    """The columns that are not constant, nor a combination of earlier ones."""
    kept, basis = [], np.empty((len(rows), 0))
    for index, column in enumerate(rows.T):
        if (span := np.ptp(column)) > _CONSTANT * np.abs(column).max():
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
