"""Posterior intervals of the slopes, over all the linear candidates."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_level
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.mixture import Mixture, Student
from mmlfit.regression.linear.model import LinearModel

_COLUMNS_AT_ONCE = 200  # Each takes a row as wide as the table.
# A slope that is left out is a spike at 0. This share of the widest spread stands in for no width.
_SPIKE = 1e-9


def slope_intervals(ensemble: Ensemble[Any], level: Any) -> FloatArray:
    """Shape (rows of coefficients times columns, 2)."""
    shares, models = zip(*ensemble.members, strict=True)
    spreads = np.array([_spreads(model).ravel() for model in models])
    widest = spreads.max(axis=0)
    unit = np.where(widest > 0, widest, 1.0)
    laws = [
        Student(model.coefficients()[:, 1:].ravel() / unit, (sd / unit).clip(_SPIKE), model.freedom)
        for model, sd in zip(models, spreads, strict=True)
    ]
    ends = (1 + as_level(level) * np.array([-1, 1])) / 2
    bounds = Mixture(list(zip(shares, laws, strict=True))).quantiles(ends)
    return (np.where(np.abs(bounds) > math.sqrt(_SPIKE), bounds, 0.0) * unit).T


def _spreads(model: LinearModel) -> FloatArray:
    """Each slope's standard deviation, from the contrast between the mean row and one that is a
    unit further along that column."""
    units, likelihood, outputs = model.units, model.likelihood, len(model.weights)
    heads = likelihood.coefficients(np.eye(outputs, 1 + outputs, 1))[:, 1:] / likelihood.scale
    spreads = np.zeros((len(heads), units.mean.size))
    for start in range(0, model.columns.size, _COLUMNS_AT_ONCE):
        columns = model.columns[start : start + _COLUMNS_AT_ONCE]
        rows, mix = (
            np.tile(units.mean, (columns.size + 1, 1)),
            np.eye(columns.size, columns.size + 1),
        )
        rows[np.arange(columns.size), columns] += units.scale[columns]
        mix[:, -1] = -1
        standard = np.sqrt(model.contrast_variance(rows, mix, heads))
        spreads[:, columns] = standard * (likelihood.scale / units.scale[columns])
    return spreads
