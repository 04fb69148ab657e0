"""What one fitted candidate says of values that it has not seen, in working units."""

from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.forecasting.arima.beliefs import shape_of
from mmlfit.forecasting.arima.design import without_regression
from mmlfit.forecasting.arima.posterior import (
    Evaluation,
    coefficients,
    evaluate,
    expand,
    solve_coefficients,
)
from mmlfit.forecasting.arima.probes import responses
from mmlfit.forecasting.arima.series import Series
from mmlfit.forecasting.arima.structure import Structure
from mmlfit.kernels.lanes import LANES, lane, lanes, to_blocks, total, vector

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


def one_step(fitted: Fitted, series: Series) -> tuple[FloatArray, FloatArray, int]:
    """As `ahead`, for each row given those before it, under the stated model alone.

    The first row has no prediction, and a start value is predicted by the last one observed.
    """
    structure, design = fitted.structure, series.design(fitted.structure)
    residual, shape = without_regression(design, fitted.coefficients), shape_of(structure)
    found = Evaluation(*evaluate(residual, shape, fitted.points[:1], design.observed.size))
    values, lead = series.working(structure.log), structure.lead
    median, variance = np.full(values.size, np.nan), np.full(values.size, np.nan)
    median[lead:] = values[lead:] - found.errors[0, :, 0, 0]
    variance[lead:] = 1 / found.error_precision[0, :, 0]
    if lead > 1:
        time = np.arange(lead)
        last = np.maximum.accumulate(np.where(series.observed[:lead], time, 0))[:-1]
        explained = series.columns(structure)[:lead, :-1] @ fitted.coefficients
        median[1:lead] = values[last] + explained[1:] - explained[last]
        variance[1:lead] = (time[1:] - last) * np.exp(expand(design, shape, fitted.points)[2][0, 0])
    median[0] = np.nan
    return median, np.sqrt(variance * fitted.variance), design.size - design.flat


def paths(
    fitted: Fitted, series: Series, h: int, count: int, rng: np.random.Generator
) -> FloatArray:
    """``count`` draws of the last ``h`` rows, each with its own parameters from the posterior."""
    design, found = series.design(fitted.structure), filtered(fitted, series, h)
    seen = design._replace(observed=np.append(design.observed[:-h], np.ones(h, dtype=bool)))
    result, owners = np.empty((count, h)), 1 + rng.integers(DRAWS, size=count)
    for draw in np.unique(owners):
        (block, slot), size = divmod(draw, LANES), np.count_nonzero(owners == draw)
        factors, errors = found.factors[block, :, :, slot], found.errors[block, :, :, slot]
        sd = np.sqrt(factors[-1, -1] / rng.chisquare(design.size - design.flat, size))
        beta = solve_coefficients(factors, rng.standard_normal((len(factors) - 1, size)) * sd)
        point = to_blocks(fitted.points[None, block, :, slot])
        process = expand(design, shape_of(fitted.structure), point)
        noise = responses(seen, process, rng.standard_normal((h, size)))
        result[owners == draw] = (errors[:, :-1] @ beta - errors[:, -1:] + noise * sd).T
    return result
