"""The likelihood and divergence of a linear model, from one QR decomposition."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.core.extremes import HUGE
from mmlfit.core.intervals import Intervals, NormalTails
from mmlfit.models.contract import Divergences, Problem, in_blocks
from mmlfit.models.general.densities import blurred
from mmlfit.models.layout import Layout

RANK_TOLERANCE = 1e-12
"""A relative singular value below this is rounding, and its direction has no effect."""


def as_rows(X: Any, columns: int) -> FloatArray:
    """New covariates as a matrix: a flat list is one column, or else one row."""
    X = as_floats(X, "X", ndim=(1, 2))
    if X.ndim == 1:
        X = X[:, None] if columns == 1 else X[None]
    if X.shape[1] != columns:
        raise ValueError(f"X must have {columns} columns, not {X.shape[1]}")
    return X


class LeastSquares(Problem):
    """``|y - X coef|^2 = squares + |root (coef - centre) - target|^2``.

    The layout holds the coefficients, then ``sd``. Measuring from a good ``centre`` keeps the
    digits of data that lie far from zero.
    """

    unimodal = True
    likelihood_only = ("y", "observed")

    def __init__(
        self, y: FloatArray, X: FloatArray, layout: Layout, centre: FloatArray, precision: Any
    ) -> None:
        super().__init__(y, layout, precision)
        self.centre, size = centre, X.shape[1]
        self.identical = "mean" in layout.names
        self.X, self.varying = X[:1] if self.identical else X, not self.identical
        triangle: Any = np.linalg.qr(np.column_stack([X, y - X @ centre]), mode="r")
        self.root, self.target = triangle[:size, :size], triangle[:size, size]
        self.squares = float((triangle[size:, size] ** 2).sum())

    def parts(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The coefficients, (m, p), and sd, (m, 1)."""
        coef, sd = self.layout.split(points).values()
        return coef, np.maximum(sd, 1 / HUGE)

    def as_recorded(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """As `parts`, for the divergence."""
        return self.parts(points)

    def fitted(self, coef: FloatArray) -> FloatArray:
        return (coef - self.centre) @ self.root.T

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        coef, sd = self.parts(points)
        squares = self.squares + ((self.fitted(coef) - self.target) ** 2).sum(axis=1)
        log_scale = np.log(sd[:, 0] * math.sqrt(2 * math.pi))
        with np.errstate(over="ignore"):
            return self.log_cell - self.n * log_scale - squares / (2 * sd[:, 0] ** 2)

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        return self.divergence_to(points, stated)(stated[None])[0]

    def divergence_to(self, points: FloatArray, near: FloatArray | None = None) -> Divergences:
        coef, sd = self.as_recorded(points)
        origin = self.parts(points[0] if near is None else near)[0]
        fitted = (coef - origin) @ self.root.T
        sizes = (fitted**2).sum(axis=1)

        def divergences(stated: FloatArray) -> FloatArray:
            own_coef, own_sd = self.as_recorded(stated)
            own = (own_coef - origin) @ self.root.T
            squares = (own**2).sum(axis=1, keepdims=True) - 2 * own @ fitted.T + sizes
            twice_log = 2 * np.log(own_sd / sd.T)
            with np.errstate(over="ignore"):
                return (self.n * (np.expm1(twice_log) - twice_log) + squares / sd.T**2) / 2

        return divergences

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        coef, sd = self.parts(stated)
        return self.rounded(rng.normal(self.X @ coef[0], sd.item(), self.n))

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        coef = self.parts(points)[0]
        if self.identical:
            return self.for_each_row(coef, X)
        return coef @ (self.X if X is None else as_rows(X, coef.shape[1])).T

    def distribution(self, stated: FloatArray) -> Any:
        from scipy.stats import norm

        coef, sd = self.parts(stated)
        return norm(coef.item() if self.identical else self.X @ coef[0], sd.item())


class RoundedLeastSquares(LeastSquares):
    """Each value has its cell's probability, but the cells are no wider than the noise."""

    def __init__(self, y: FloatArray, X: FloatArray, *rest: Any) -> None:
        super().__init__(y, X, *rest)
        self.rows = X[:1] if (X[0] == X).all() else X
        self.observed = Intervals.of(y, self.precision, grouped=len(self.rows) == 1)

    def as_recorded(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        coef, sd = self.parts(points)
        return coef, blurred(sd, self.precision or 0.0)

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        def of_block(block: FloatArray) -> FloatArray:
            coef, sd = self.parts(block)
            return self.observed.log_likelihood(NormalTails(coef @ self.rows.T, sd))

        return in_blocks(of_block, points, len(self.observed.values))
