"""What every fitted regression is, and what an ensemble of them answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray, as_level
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.length import Codelength
from mmlfit.core.mixture import Law
from mmlfit.core.score import Candidate
from mmlfit.regression.design import ColumnUnits
from mmlfit.regression.likelihoods import Likelihood
from mmlfit.regression.rows import Matrix, blocks

# New rows go in blocks as if they had at least this many columns: a model has more weights.
_LEAST_WIDTH = 1000

Doubt = FloatArray | float
"""The variance that unknown values add to each row's output."""


@dataclass(frozen=True, eq=False)
class FittedModel(ABC):
    """A model of rows of some columns."""

    likelihood: Likelihood  # without its rows

    @property
    @abstractmethod
    def columns(self) -> IntArray:
        """Those that it uses."""

    @abstractmethod
    def outputs(self, X: Matrix) -> FloatArray:
        """Shape (outputs, rows)."""

    def law(self, X: Matrix, doubt: Doubt = 0.0) -> Law:
        """The law of each row's new target, which the likelihood makes from the outputs'."""
        raise NotImplementedError(f"{type(self).__name__} gives no intervals")

    def contrast_variance(self, X: Matrix, mix: FloatArray, heads: FloatArray) -> FloatArray:
        """The posterior variance of each entry of ``heads @ outputs(X) @ mix.T``."""
        raise NotImplementedError(f"{type(self).__name__} gives no intervals")

    def interacts(self, column: int) -> bool:
        """Whether a column's effect on the outputs may depend on the other columns."""
        return True

    def swapped_outputs(self, X: FloatArray, others: FloatArray) -> Iterator[FloatArray]:
        """For each of `columns` in turn, the outputs with that column taken from other rows."""
        raise NotImplementedError(f"{type(self).__name__} is no model of a table")

    def predict(self, X: Matrix) -> FloatArray:
        """A column of predictions, or one of probabilities for each class."""
        return self.likelihood.predict(self.outputs(X)).T


@dataclass(frozen=True, eq=False)
class Regression(FittedModel):
    """A model of the free columns in ``support``. It takes rows of the user's columns."""

    units: ColumnUnits
    support: IntArray

    @property
    def columns(self) -> IntArray:
        return np.sort(np.append(self.units.kept, self.units.free[self.support]))

    def candidate(
        self, kind: str, cost: float, length: Codelength, **details: Any
    ) -> Candidate[Self]:
        """With its message, under a name such as "lasso on 3 columns"."""
        columns = self.columns.tolist()
        name = f"{kind} on {len(columns)} column{'s' * (len(columns) > 1)}"
        details |= {"columns": columns, **self.likelihood.details()}
        return Candidate(name if columns else "no column", cost, length, self, details)


def predict(ensemble: Ensemble[FittedModel], X: Matrix) -> FloatArray:
    return in_blocks(X, lambda rows: ensemble.mean(lambda model: model.predict(rows)))


def interval(
    ensemble: Ensemble[FittedModel],
    X: Matrix,
    level: Any,
    doubt_of: Callable[[Matrix], Doubt] = lambda rows: 0.0,
) -> FloatArray:
    """A lower and an upper column: quantiles of the members' mixture."""
    chance, likelihood = as_level(level), ensemble.best.likelihood

    def bounds(rows: Matrix) -> FloatArray:
        doubt = doubt_of(rows)
        return likelihood.bounds(ensemble.mixture(lambda one: one.law(rows, doubt)), chance).T

    return in_blocks(X, bounds)


def in_blocks(X: Matrix, answer: Callable[[Matrix], FloatArray]) -> FloatArray:
    """Answer for a few rows at a time, so that memory stays small."""
    parts = blocks(X.shape[0], max(X.shape[1], _LEAST_WIDTH))
    # Models take columns apart, which is quickest where each runs along memory.
    arrange = np.asfortranarray if isinstance(X, np.ndarray) else lambda rows: rows
    return np.concatenate([answer(arrange(X[rows])) for rows in parts])
