"""The sums of squares and products on which every linear candidate rests."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.regression.design import Design
from mmlfit.regression.likelihoods import LEAST_FREEDOM, NormalNoise
from mmlfit.regression.linear.model import SquaresModel
from mmlfit.regression.priors import least_squares_floor

_WHOLE_GRAM = 2000  # Past this many columns, or twice the rows, parts of it are cheaper.


class Squares:
    """A least-squares problem in the free columns, with the fixed ones projected out."""

    def __init__(self, design: Design, likelihood: NormalNoise) -> None:
        self.design, self.n, self.size = design, design.n, design.size
        self.fixed = design.fixed.shape[1]
        self.freedom = self.n - self.fixed
        if self.freedom < LEAST_FREEDOM:
            raise ValueError(f"{self.fixed - 1} kept columns need more than {self.n:g} rows")
        values, self.likelihood = likelihood.y[0] * design.root_weight, likelihood.without_rows()
        self.fixed_coef = design.fixed.T @ values / self.n
        self.values = values - design.fixed @ self.fixed_coef
        self.cross = design.cross(self.values)
        self.total = float(self.values @ self.values) + least_squares_floor(self.n)
        self.constant = self.n * (math.log(2 * math.pi) / 2 + math.log(likelihood.scale))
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

    def model(
        self,
        support: IntArray,
        stated: FloatArray,
        mean: FloatArray,
        noise: float,
        leverage: Callable[[FloatArray], FloatArray],
    ) -> SquaresModel:
        """The fitted model that has these coefficients on ``support``."""
        mean, stated = (np.append(self.fixed_coef, coef)[None] for coef in (mean, stated))
        likelihood = replace(self.likelihood, precision=noise**-2)
        return SquaresModel(likelihood, self.design.units, support, mean, stated, self.n, leverage)
