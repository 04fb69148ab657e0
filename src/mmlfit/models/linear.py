"""Linear regression with normal errors."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.core.extremes import TINY
from mmlfit.models.contract import Family, Problem
from mmlfit.models.general.censoring import as_intervals
from mmlfit.models.general.densities import too_coarse
from mmlfit.models.general.standard import as_scipys
from mmlfit.models.layout import Layout
from mmlfit.models.least_squares import RANK_TOLERANCE, LeastSquares, RoundedLeastSquares, as_rows
from mmlfit.models.normal_prior import NormalPrior
from mmlfit.models.prior_maps import CorrelatedNormals, IndependentNormals, Prior, default_scale
from mmlfit.models.priors import as_parameter, bounded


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
        y = as_floats(y)
        X, coef = self._design(y, X)
        return linear_problem(y, X, "coef", coef, self._sd, precision)

    def given_censored(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        intervals: Any = as_intervals(y)
        X, coef = self._design(intervals.values, X)
        sd = default_scale(data_scale(intervals.values)) if self._sd is None else self._sd
        return as_scipys(y, {"coef": coef, "sd": sd}, _regression, X, precision)

    def _design(self, y: FloatArray, X: Any) -> tuple[FloatArray, Any]:
        """The covariates, and the coefficients' prior."""
        if (X is None) == (self.X is None):
            raise ValueError("Linear needs X once: either in Linear(X) or as X=")
        X = as_design(X) if self.X is None else self.X
        if len(X) != len(y):
            raise ValueError(f"X has {len(X)} rows, but y has {len(y)} values")
        coef = self.parameters["coef"]
        return X, _zellner(X, y) if coef is None else as_parameter("coef", coef, X.shape[1:])


def plain_normal(mean: FloatArray, sd: FloatArray) -> tuple[Any, dict[str, Any]]:
    from scipy.stats import norm

    return norm, {"loc": mean, "scale": sd}


def _regression(coef: FloatArray, sd: FloatArray, X: Any) -> tuple[Any, dict[str, Any]]:
    return plain_normal(coef @ as_rows(X, coef.shape[1]).T, sd)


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
    if precision and least < precision:
        function, rows = (plain_normal, None) if name == "mean" else (_regression, X)
        return as_scipys(y, {name: coef, "sd": sd}, function, rows, precision)
    if too_coarse(len(y), precision, least):
        return RoundedLeastSquares(y, X, layout, centre, precision)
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
    inverse = (axes / np.where(values > RANK_TOLERANCE, values, 1)[:, None]).T / norms[:, None]
    constant = np.linalg.lstsq(X / norms, np.ones(len(y)), rcond=None)[0] / norms
    if np.allclose(X @ constant, 1, atol=1e-6):
        mean, unit = y.mean() * constant, data_scale(y)
    else:
        mean, unit = np.zeros(len(norms)), math.sqrt(np.mean(y**2)) or 1.0
    return CorrelatedNormals(mean, unit * math.sqrt(len(y)) * inverse)
