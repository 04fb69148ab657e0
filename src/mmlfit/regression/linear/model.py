"""Fitted linear models. Their weights are in standard units: the fixed columns', then the free."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.mixture import Law
from mmlfit.regression.model import Regression
from mmlfit.regression.rows import Matrix


@dataclass(frozen=True, eq=False)
class LinearModel(Regression):
    """``weights`` has a row for each output. It is the posterior's mean, or else its mode."""

    weights: FloatArray

    def outputs(self, X: Matrix) -> FloatArray:
        return self.units.apply(self.weights, self.support, X)

    def coefficients(self) -> FloatArray:
        """Rows of an intercept and each of the user's columns' slopes."""
        return self.likelihood.coefficients(self.units.restore(self.weights, self.support))


@dataclass(frozen=True, eq=False)
class SquaresModel(LinearModel):
    """A lasso or a ridge. ``stated`` is the point in its message.

    ``leverage`` gives the variance of rows' fitted values over that of the noise, from their free
    columns. It can be as large as the table, so only a model that has a share keeps it.
    """

    stated: FloatArray
    n: float
    leverage: Callable[[FloatArray], FloatArray] | None

    def law(self, X: Matrix) -> Law:
        assert self.leverage, "a model that has no share gives no intervals"
        fixed, free = self.units.standardise(X, self.support)
        leverage = np.einsum("ij,ij->i", fixed, fixed) / self.n + self.leverage(free)
        variance, freedom = leverage / self.likelihood.precision, max(self.n - fixed.shape[1], 1)
        return self.likelihood.law(self.outputs(X), variance, freedom)
