"""Linear regression with normal errors."""

import math
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.models.contract import Family, Problem
from mmlfit.models.layout import Layout
from mmlfit.models.least_squares import LeastSquares
from mmlfit.models.normal_prior import NormalPrior
from mmlfit.models.prior_maps import CorrelatedNormals, IndependentNormals, Prior, default_scale
from mmlfit.models.priors import TINY, as_parameter, bounded


class Linear(Family):
    """``y = X @ coef + sd * noise``. For an intercept, X needs a column of ones.

    By default ``coef`` has Zellner's prior with one observation's information, about the mean of
    y, so the columns' units do not matter; ``sd`` is log-uniform. X may also be left to `fit`.
    """

    scaled_defaults = ("coef", "sd")

    def __init__(self, X: Any = None, coef: Any = None, sd: Any = None) -> None:
        super().__init__(coef=coef, sd=sd)
        self.X, self.takes_covariates = None if X is None else as_design(X), X is None
        self._sd = None if sd is None else bounded("sd", sd, TINY)

    def arguments(self) -> list[str]:
        return [] if self.X is None else ["X of {} x {}".format(*self.X.shape)]

    def given(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        if (X is None) == (self.X is None):
            raise ValueError("Linear needs X once: either in Linear(X) or as X=")
        y, X = as_floats(y), as_design(X) if self.X is None else self.X
        if len(X) != len(y):
            raise ValueError(f"X has {len(X)} rows, but y has {len(y)} values")
        coef = self.parameters["coef"]
        coef = _zellner(X, y) if coef is None else as_parameter("coef", coef, X.shape[1:])
        return linear_problem(y, X, "coef", coef, self._sd, precision)


def linear_problem(
    y: FloatArray, X: FloatArray, name: str, coef: Any, sd: Any, precision: float | None
) -> Problem:
    """Choose the closed forms that these priors and this precision allow."""
    centre: Any = np.linalg.lstsq(X, y, rcond=None)[0] if isinstance(coef, Prior) else coef.ravel()
    noise = math.sqrt(np.mean((y - X @ centre) ** 2))
    if sd is None:
        sd = bounded("sd", default_scale(max(data_scale(y), noise)), TINY)
    layout = Layout({name: coef, "sd": sd})
    least = min(noise, math.inf if isinstance(sd, Prior) else float(sd))
    # Density times width misstates a cell's log-probability by about (width / sd)**2 / 24.
    if precision and math.sqrt(len(y)) * precision**2 > 0.01 * least**2:
        return _Rounded(y, X, layout, centre, precision)
    normal = isinstance(coef, IndependentNormals | CorrelatedNormals) and not layout.discrete.any()
    return (NormalPrior if normal else LeastSquares)(y, X, layout, centre, precision)


def data_scale(y: FloatArray) -> float:
    """The data's own unit: their spread, or their size if they have none."""
    spread = float(np.std(y - y[0]))
    return spread or abs(float(y[0])) or 1.0


def as_design(X: Any) -> FloatArray:
    X = as_floats(X, "X", ndim=(1, 2))
    return X.reshape(len(X), -1)


def _zellner(X: FloatArray, y: FloatArray) -> Prior:
    norms = np.linalg.norm(X, axis=0)
    norms[norms == 0] = 1
    _, values, axes = np.linalg.svd(np.linalg.qr(X / norms, mode="r"))
    values = np.pad(values, (0, len(norms) - len(values)))
    inverse = (axes / np.where(values > 1e-12, values, 1)[:, None]).T / norms[:, None]
    constant = np.linalg.lstsq(X / norms, np.ones(len(y)), rcond=None)[0] / norms
    if np.allclose(X @ constant, 1, atol=1e-6):
        mean, unit = y.mean() * constant, data_scale(y)
    else:
        mean, unit = np.zeros(len(norms)), math.sqrt(np.mean(y**2)) or 1.0
    return CorrelatedNormals(mean, unit * math.sqrt(len(y)) * inverse)


class _Rounded(LeastSquares):
    """Values so coarse that each must be given its cell's probability."""

    def __init__(self, y: FloatArray, X: FloatArray, *rest: Any) -> None:
        super().__init__(y, X, *rest)
        self.rows, self.values, self.counts = X, y, np.ones(len(y))
        if (X[0] == X).all():
            values, counts = np.unique(y, return_counts=True)
            self.rows, self.values, self.counts = X[:1], values, counts.astype(np.float64)

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        blocks = np.array_split(points, 1 + len(points) * len(self.values) // 2**18)
        return np.concatenate([self._log_cells(block) @ self.counts for block in blocks])

    def _log_cells(self, points: FloatArray) -> FloatArray:
        coef, sd = self.parts(points)
        return log_normal_cells(self.values - coef @ self.rows.T, sd, self.precision or 0)


def log_normal_cells(residuals: Any, sd: Any, width: Any) -> FloatArray:
    """The log-probabilities of cells of this width around normal residuals."""
    middle, half = -np.abs(residuals) / sd, width / (2 * sd)
    upper = log_ndtr(middle + half)
    with np.errstate(all="ignore"):
        cell = upper + np.log(-np.expm1(log_ndtr(middle - half) - upper))
        density = np.log(half * math.sqrt(2 / math.pi)) - middle**2 / 2
    return np.where((half < 1e-6) | ~np.isfinite(cell), density, cell)
