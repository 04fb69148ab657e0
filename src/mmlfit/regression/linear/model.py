"""Fitted linear models. Their weights are in standard units: the fixed columns', then the free."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.mixture import Law
from mmlfit.regression.model import Doubt, Regression
from mmlfit.regression.quadratic import quadratic_form
from mmlfit.regression.rows import Matrix
from mmlfit.regression.spectrum import Spectrum


@dataclass(frozen=True, eq=False)
class LinearModel(Regression):
    """``weights`` has a row for each output. It is the posterior's mean, or else its mode."""

    weights: FloatArray

    @property
    def freedom(self) -> float:
        """Of the Student's t that its estimates follow."""
        return math.inf

    def outputs(self, X: Matrix) -> FloatArray:
        return self.units.apply(self.weights, self.support, X)

    def law(self, X: Matrix, doubt: Doubt = 0.0) -> Law:
        fixed, free = self.units.standardise(X, self.support)
        (variance,), count = self._variance(fixed, free, np.ones((1, 1))), fixed.shape[1]
        outputs = np.dot(self.weights[:, :count], fixed.T) + self.weights[:, count:] @ free.T
        return self.likelihood.law(outputs, variance + doubt, self.freedom)

    def contrast_variance(self, X: Matrix, mix: FloatArray, heads: FloatArray) -> FloatArray:
        fixed, free = (mix @ part for part in self.units.standardise(X, self.support))
        return self._variance(fixed, free, heads)

    def interacts(self, column: int) -> bool:
        return False

    def coefficients(self) -> FloatArray:
        """Rows of an intercept and each of the user's columns' slopes."""
        return self.likelihood.coefficients(self.units.restore(self.weights, self.support))

    @abstractmethod
    def _variance(self, fixed: FloatArray, free: FloatArray, heads: FloatArray) -> FloatArray:
        """Of ``heads`` times the outputs for rows of standard columns: (heads, rows)."""


@dataclass(frozen=True, eq=False)
class SquaresModel(LinearModel):
    """A lasso or a ridge. ``stated`` is the point in its message.

    ``leverage`` gives the variance of rows' fitted values over that of the noise, from their free
    columns. It can be as large as the table, so only a model that has a share keeps it.
    """

    stated: FloatArray
    n: float
    leverage: Callable[[FloatArray], FloatArray] | None

    @property
    def freedom(self) -> float:
        return max(self.n - len(self.units.loadings), 1)

    def without_doubt(self) -> Self:
        return replace(self, leverage=None)

    def _variance(self, fixed: FloatArray, free: FloatArray, heads: FloatArray) -> FloatArray:
        assert self.leverage, "a model that has no share gives no intervals"
        leverage = np.einsum("ij,ij->i", fixed, fixed) / self.n + self.leverage(free)
        return heads**2 * leverage / self.likelihood.precision


@dataclass(frozen=True, eq=False)
class GeneralisedModel(LinearModel):
    """``triangle`` is the lower one of the weights' covariance, kept by a model that has a share.

    With a ``spectrum`` those weights are on its axes, and off them have the ``prior_variance``.
    """

    triangle: FloatArray | None
    spectrum: Spectrum | None
    prior_variance: float

    def without_doubt(self) -> Self:
        return replace(self, triangle=None, spectrum=None)

    def _variance(self, fixed: FloatArray, free: FloatArray, heads: FloatArray) -> FloatArray:
        assert self.triangle is not None, "a model that has no share gives no intervals"
        seen, unseen = self.spectrum.split(free) if self.spectrum else (free, 0.0)
        rows = np.hstack([fixed, seen])
        return np.array(
            [
                quadratic_form(self.triangle, np.kron(head, rows))
                + head @ head * self.prior_variance * unseen
                for head in heads
            ]
        )
