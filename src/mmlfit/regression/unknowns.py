"""What it costs a prediction that the average stands in for a new category, or for a gap in a
column that had none. The same is done to training rows, to see how far their outputs move."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.regression.model import Doubt, FittedModel
from mmlfit.regression.rows import Rows
from mmlfit.tables.predictors import Predictor

_FEW_ROWS = 50  # tell a mean of posterior variances, which are alike and slow to find


@dataclass(frozen=True, eq=False)
class Unknowns:
    """For a model with one output, and a ``sample`` of its training rows."""

    model: FittedModel
    predictors: Sequence[Predictor]
    sample: Rows

    def doubt(self, X: FloatArray) -> Doubt:
        columns = self.model.columns
        unknown = np.isnan(X[:, columns]) & [not self.predictors[at].flagged for at in columns]
        if not unknown.any():
            return 0.0
        new = unknown & [self.predictors[at].levels > 0 for at in columns]
        patterns, which = np.unique(new, axis=0, return_inverse=True)
        shrunk = np.array([self._shrunk_away(columns[pattern]) for pattern in patterns])
        return ((unknown @ self._moves) ** 2).sum(axis=1) + shrunk[which.ravel()]

    @cached_property
    def _moves(self) -> FloatArray:
        """For each of the model's columns and each row, times the root of the row's share."""
        X, weight = self.sample.X, self.sample.weight
        blank = np.vstack(list(self.model.swapped_outputs(X, np.full(X.shape, np.nan))))
        return (blank - self.model.outputs(X)) * np.sqrt(weight / weight.sum())

    def _shrunk_away(self, columns: IntArray) -> float:
        """Categories differ by more than their fitted effects do: by those effects' variance."""
        same = np.eye(len(rows := self.sample.X[:_FEW_ROWS]))
        both = np.vstack([rows, rows])
        both[len(rows) :, columns] = np.nan
        variance = self.model.contrast_variance(both, np.hstack([same, -same]), np.ones((1, 1)))
        return float(variance.clip(0).mean())
