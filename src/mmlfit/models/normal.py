"""Measurements with normal errors."""

from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.models.contract import Family, Problem
from mmlfit.models.general.standard import as_scipys, typical_values
from mmlfit.models.linear import data_scale, linear_problem, plain_normal
from mmlfit.models.prior_maps import IndependentNormals, default_scale
from mmlfit.models.priors import TINY, as_parameter, bounded


class Normal(Family):
    """Independent normal values.

    By default ``mean`` is normal with the data's own mean and spread, and ``sd`` log-uniform.
    """

    scaled_defaults = ("mean", "sd")

    def __init__(self, mean: Any = None, sd: Any = None) -> None:
        super().__init__(mean=mean, sd=sd)
        self._mean = None if mean is None else as_parameter("mean", mean, ())
        self._sd = None if sd is None else bounded("sd", sd, TINY)

    def given(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        y = self.observations(y, X)
        return linear_problem(y, np.ones((len(y), 1)), "mean", self._prior(y), self._sd, precision)

    def given_censored(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        values = self.observations(typical_values(y), X)
        sd = default_scale(data_scale(values)) if self._sd is None else self._sd
        return as_scipys(y, {"mean": self._prior(values), "sd": sd}, plain_normal, None, precision)

    def _prior(self, y: FloatArray) -> Any:
        return IndependentNormals(y.mean(), data_scale(y)) if self._mean is None else self._mean
