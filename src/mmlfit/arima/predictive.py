"""What one fitted candidate says of values that it has not seen, in working units."""

from typing import NamedTuple

import numpy as np

from mmlfit.arima.beliefs import shape_of
from mmlfit.arima.posterior import Evaluation, coefficients, evaluate
from mmlfit.arima.series import Series
from mmlfit.arima.structure import Structure
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.models.arma.lanes import LANES, lane, lanes, total, vector

DRAWS = 2 * LANES - 1


class Fitted(NamedTuple):
    """A candidate's stated parameters, and draws from its posterior."""

    structure: Structure
    points: FloatArray  # blocks of latent points: the stated one, then the draws
    coefficients: FloatArray
    variance: float


def filtered(fitted: Fitted, series: Series, kept: int) -> Evaluation:
    design, shape = series.design(fitted.structure), shape_of(fitted.structure)
    return Evaluation(*evaluate(design, shape, fitted.points, kept))


def ahead(fitted: Fitted, series: Series, h: int) -> tuple[FloatArray, FloatArray, int]:
    """The median, scale and degrees of freedom of Student's t for the last ``h`` rows, all gaps.

    The median is the stated model's forecast. The scale adds, over the posterior draws, the noise,
    the uncertainty of the regression coefficients, and each draw's distance from that median.
    """
    design, found = series.design(fitted.structure), filtered(fitted, series, h)
    freedom = design.size - design.flat
    median, scale = _moments(
        found.errors, found.error_precision, found.factors, fitted.coefficients, freedom
    )
    return median, scale, freedom


@compiled
def _moments(
    errors: FloatArray,
    precision: FloatArray,
    all_factors: FloatArray,
    beta: FloatArray,
    freedom: int,
) -> tuple[FloatArray, FloatArray]:
    blocks, h, last = len(errors), errors.shape[1], beta.size
    median, scale, solved = np.zeros(h), np.zeros(h), vector(last)
    for block in range(blocks):
        factors, error = lanes(all_factors)[block], lanes(errors)[block]
        conditional = coefficients(factors)
        for t in range(h):
            mean, stated = 0.0 - error[t, last], -lane(error[t, last], 0)
            spread = 1.0 / lanes(precision)[block, t]
            for c in range(last):
                mean += conditional[c] * error[t, c]
                stated += beta[c] * lane(error[t, c], 0)
                solved[c] = error[t, c]
                for earlier in range(c):
                    solved[c] -= factors[c, earlier] * solved[earlier]
                spread += solved[c] * solved[c] / factors[c, c]
            if block == 0:
                median[t] = stated
            distance = mean - median[t]
            scale[t] += total(spread * factors[last, last] / freedom + distance * distance)
    for t in range(h):
        scale[t] = np.sqrt(scale[t] / (blocks * LANES))
    return median, scale
