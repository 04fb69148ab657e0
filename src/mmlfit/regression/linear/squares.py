"""The sums of squares and products on which every linear candidate rests."""

import math

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.regression.design import Design
from mmlfit.regression.priors import least_squares_floor

_WHOLE_GRAM = 2000


class Squares:
    """A least-squares problem in the free columns, with the fixed ones projected out.

    ``values`` carry the root weights, as the design does, and are in units of ``scale``.
    """

    def __init__(self, design: Design, values: FloatArray, scale: float = 1.0) -> None:
        self.design, self.n, self.size = design, design.n, design.size
        self.fixed = design.fixed.shape[1]
        self.freedom = self.n - self.fixed
        self.fixed_coef = design.fixed.T @ values / self.n
        self.values = values - design.fixed @ self.fixed_coef
        self.cross = design.cross(self.values)
        self.total = float(self.values @ self.values) + least_squares_floor(self.n)
        self.constant = self.n * (math.log(2 * math.pi) / 2 + math.log(scale))
        """The part of the negative log-likelihood that depends on no parameter."""
        small = self.size <= min(2 * values.size, _WHOLE_GRAM)
        self.gram = design.gram() if small else None

    def block(self, columns: IntArray) -> FloatArray:
        """The Gram matrix of some columns."""
        if self.gram is None:
            return self.design.gram(columns)
        return self.gram.take(columns, axis=0).take(columns, axis=1)

    def gradient(self, coef: FloatArray) -> FloatArray:
        """Every column's product with the residuals."""
        if self.gram is None:
            return self.design.cross(self.values - self.design.times(coef))
        return self.cross - self.gram @ coef

    def log_likelihood(self, residual: float, variance: float) -> float:
        return -self.constant - (self.n * math.log(variance) + residual / variance) / 2
