"""Measurements with normal errors."""

from typing import Any

import numpy as np

from mmlfit.models.contract import Family, Problem
from mmlfit.models.linear import data_scale, linear_problem
from mmlfit.models.prior_maps import IndependentNormals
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
        mean = IndependentNormals(y.mean(), data_scale(y)) if self._mean is None else self._mean
        return linear_problem(y, np.ones((len(y), 1)), "mean", mean, self._sd, precision)
