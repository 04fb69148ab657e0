"""One fitted autoregression."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.mixture import Student
from mmlfit.forecasting.autoregression.design import DRIFT, FIRST_WAVE, LagForm
from mmlfit.forecasting.autoregression.recursion import error_variances, run_recursion
from mmlfit.forecasting.contract import ForecastModel
from mmlfit.forecasting.history import History
from mmlfit.forecasting.noise import Errors, Noise, on_lanes


@dataclass(frozen=True, eq=False)
class LagModel(ForecastModel):
    form: LagForm
    effects: FloatArray  # of the columns
    weights: FloatArray  # of each earlier value, in what the columns leave
    noise: Noise
    size: float  # to which the noise's returned at the end of the fit
    learnt: float  # the coefficients, counted in fractions, and prior variances that the data set

    kind_apart = True

    def ahead(self, history: History, h: int) -> Student:
        centre, errors = self._run(history)
        law = self.noise.ahead(on_lanes(centre[-h:]), errors)
        return Student(law.centre, law.scale * self._inflation(errors, h), law.freedom)

    def paths(self, history: History, h: int, count: int, rng: np.random.Generator) -> FloatArray:
        centre, errors = self._run(history)
        inflation = self._inflation(errors, h)
        errors.variances[:, -h:] = 1.0
        paths = self.noise.futures(errors, h, count, rng)
        unknown = np.zeros(h, dtype=np.bool_)
        for path in paths:
            run_recursion(self.weights[: h + 1], path, unknown)
        return centre[-h:] + paths * inflation

    def one_step(self, history: History) -> Student:
        return self.noise.one_step(*self._run(history))

    def parameters(self, unit: float = 1.0) -> dict[str, Any]:
        waves, effects = self.form.waves, self.effects * unit
        pattern, coef = np.split(effects[FIRST_WAVE:], [waves.turns.size])
        parameters = {"ar": self.weights[1:], "drift": effects[DRIFT], **waves.parameters(pattern)}
        return parameters | {"coef": dict(enumerate(coef))} | self.noise.parameters(self.size, unit)

    def _inflation(self, errors: Errors, h: int) -> FloatArray:
        """Of each step's scale, for the coefficients' own uncertainty.

        Fitted errors are too small by the share learnt, and new ones too large by as much. Where
        errors add up, so does a wrong mean of them, which counts once for each that is carried.
        """
        carried = np.minimum(errors.variances[0, -h:, 0] - 1, np.arange(h))
        return np.sqrt(1 + 2 * (self.learnt + carried) / errors.coded.sum())

    def _run(self, history: History) -> tuple[FloatArray, Errors]:
        """Each row's prediction, and its error."""
        explained, observed = self.effects @ self.form.columns(history), history.observed
        rest = np.where(observed, history.y - explained, 0.0)
        errors = run_recursion(self.weights, rest, observed)
        variances = on_lanes(error_variances(self.weights, observed))
        return explained + rest - errors, Errors(
            on_lanes(errors[:, None]), variances, history.coded
        )
