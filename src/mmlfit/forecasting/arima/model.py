"""One fitted ARIMA candidate: what it says of values that it has not seen, and its parameters."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.core.mixture import Student
from mmlfit.forecasting.arima import posterior
from mmlfit.forecasting.arima.columns import columns_of, design_of, waves_of
from mmlfit.forecasting.arima.design import without_regression
from mmlfit.forecasting.arima.gaps import responses
from mmlfit.forecasting.arima.posterior import Evaluation, coefficients, evaluate, expand
from mmlfit.forecasting.arima.priors import shape_of
from mmlfit.forecasting.arima.structure import Structure
from mmlfit.forecasting.contract import ForecastModel
from mmlfit.forecasting.history import History
from mmlfit.kernels.arma.polynomials import from_partial
from mmlfit.kernels.lanes import LANES, from_blocks, lane, lanes, to_blocks, total, vector

DRAWS = 2 * LANES - 1  # With the stated point, they fill two blocks.
_SIGNS = {"ar": 1, "ma": -1, "seasonal_ar": 1, "seasonal_ma": -1}


@dataclass(frozen=True, eq=False)
class ArimaModel(ForecastModel):
    """A candidate's stated parameters, and draws from its posterior."""

    structure: Structure
    points: FloatArray  # blocks of latent points: the stated one, then the draws
    coefficients: FloatArray
    variance: float
    incomplete: bool = False

    @property
    def stated(self) -> FloatArray:
        return self.points[0, :, 0].copy()

    def ahead(self, history: History, h: int) -> Student:
        """The centre is the stated model's forecast.

        The scale adds, over the posterior draws, the noise, the uncertainty of the regression
        coefficients, and each draw's distance from that centre.
        """
        design = design_of(history, self.structure)
        found = evaluate(design, shape_of(self.structure), self.points, h)
        return Student(*_moments(found, self.coefficients, design.freedom), design.freedom)

    def paths(self, history: History, h: int, count: int, rng: np.random.Generator) -> FloatArray:
        """Each path has its own parameters from the posterior."""
        design, shape = design_of(history, self.structure), shape_of(self.structure)
        found = evaluate(design, shape, self.points, h)
        seen = design._replace(observed=np.append(design.observed[:-h], np.ones(h, dtype=bool)))
        result, owners = np.empty((count, h)), 1 + rng.integers(DRAWS, size=count)
        for draw, size in zip(*np.unique(owners, return_counts=True), strict=True):
            block, slot = divmod(draw, LANES)
            factors, errors = found.factors[block, :, :, slot], found.errors[block, :, :, slot]
            sd = np.sqrt(factors[-1, -1] / rng.chisquare(design.freedom, size))
            shocks = rng.standard_normal((len(factors) - 1, size)) * sd
            means = errors[:, :-1] @ posterior.solve_coefficients(factors, shocks) - errors[:, -1:]
            process = expand(design, shape, to_blocks(self.points[None, block, :, slot]))
            noise = responses(seen, process, rng.standard_normal((h, size)))
            result[owners == draw] = (means + noise * sd).T
        return result

    def one_step(self, history: History) -> Student:
        """Under the stated model alone. A start value is predicted by the last one observed."""
        design, shape = design_of(history, self.structure), shape_of(self.structure)
        residual, lead = without_regression(design, self.coefficients), self.structure.lead
        found = evaluate(residual, shape, self.points[:1], design.observed.size)
        centre, variance = np.nan_to_num(history.y), np.empty(history.y.size)
        centre[lead:] -= found.errors[0, :, 0, 0]
        variance[lead:] = 1 / found.error_precision[0, :, 0]
        if lead > 1:
            time = np.arange(lead)
            last = np.maximum.accumulate(np.where(history.observed[:lead], time, 0))[:-1]
            explained = (
                columns_of(history.rows(0, lead), self.structure)[:, :-1] @ self.coefficients
            )
            centre[1:lead] = history.y[last] + explained[1:] - explained[last]
            start = np.exp(expand(design, shape, self.points).log_start_variance[0, 0])
            variance[1:lead] = (time[1:] - last) * start
        return Student(centre[1:], np.sqrt(variance[1:] * self.variance), design.freedom)

    def parameters(self, unit: float = 1.0) -> dict[str, Any]:
        s = self.structure
        factors = arma_coefficients(shape_of(s), self.stated[None])
        parameters: dict[str, Any] = {name: values[0] for name, values in factors.items()}
        counts = np.cumsum([s.lead == 0, s.drift, waves_of(s).turns.size])
        level, drift, pattern, effects = np.split(self.coefficients * unit, counts)
        if level.size:
            parameters["intercept"] = level.item()
        if drift.size:
            parameters["drift"] = drift.item()
        parameters |= waves_of(s).parameters(pattern)
        coef = dict(zip(s.regressors, effects, strict=True))
        return parameters | {"coef": coef, "sd": math.sqrt(self.variance) * unit}

    def objection(self, history: History) -> str | None:
        return "are too few" if history.y.size <= max(self.structure.lead, 1) else None


def arma_coefficients(shape: posterior.Shape, latent: FloatArray) -> dict[str, FloatArray]:
    """Each factor's coefficients, in statsmodels' signs, at (m, k) latent points."""
    settings = from_blocks(posterior.settings_at(shape, to_blocks(latent)))[: len(latent)]
    ends = np.cumsum([shape.p, shape.q, shape.seasonal_p, shape.seasonal_q])
    pairs = zip(_SIGNS.items(), np.split(np.tanh(settings), ends, axis=1), strict=False)
    return {name: sign * from_partial(partial) for (name, sign), partial in pairs}


@compiled
def _moments(found: Evaluation, beta: FloatArray, freedom: int) -> tuple[FloatArray, FloatArray]:
    blocks, h, last = len(found.errors), found.errors.shape[1], beta.size
    median, scale, solved = np.zeros(h), np.zeros(h), vector(last)
    for block in range(blocks):
        factors, error = lanes(found.factors)[block], lanes(found.errors)[block]
        conditional = coefficients(factors)
        for t in range(h):
            mean, stated = 0.0 - error[t, last], -lane(error[t, last], 0)
            spread = 1.0 / lanes(found.error_precision)[block, t]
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
