"""One fitted structural candidate, and a history as it sees it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.mixture import Student
from mmlfit.forecasting.contract import ForecastModel
from mmlfit.forecasting.history import History
from mmlfit.forecasting.noise import MOST_CELLS, Errors, Noise, on_lanes
from mmlfit.forecasting.structural import filter as kalman
from mmlfit.forecasting.structural.form import StructuralForm
from mmlfit.kernels.lanes import LANES


class StructuralSeries:
    """Each method takes blocks of latent points. Other ``values`` are (rows, count)."""

    def __init__(self, history: History, form: StructuralForm) -> None:
        self.form, self.floor, self.design = form, history.floor, form.design(history)
        self.values, self.coded = np.nan_to_num(history.y)[:, None], history.coded

    def filter(
        self, points: FloatArray, values: FloatArray | None = None
    ) -> tuple[Noise, Errors, FloatArray]:
        """The noise, the one-step errors and the last state."""
        settings, noise = self.form.settings(points, self.floor)
        return noise, *self._filter(settings, self.values if values is None else values)

    def costs(self, points: FloatArray, values: FloatArray | None = None) -> FloatArray:
        """(blocks, rows, count, LANES): -ln density of each value, given those before it."""
        noise, errors, _ = self.filter(points, values)
        return noise.run(errors).costs

    def energy(self, points: FloatArray) -> FloatArray:
        """-ln [p(data | latent) exp(-|latent|**2 / 2)]."""
        return np.asarray(self.costs(points).sum(axis=(1, 2)) + np.square(points).sum(axis=1) / 2)

    def draw(
        self, points: FloatArray, first: int, count: int, rng: np.random.Generator
    ) -> FloatArray:
        """(blocks, rows, count, LANES) series, whose rows from ``first`` on are drawn."""
        settings, noise = self.form.settings(points, self.floor)
        errors, _ = self._filter(settings, self.values.repeat(count, axis=1))
        series = noise.extended(errors, first, rng).values
        series[:, :first] = self.values[:first, :, None]
        kalman.run_filter(self.design, settings, series, first)
        return series

    def fitted(self, points: FloatArray) -> tuple["StructuralModel", float]:
        """The model that states the first point, and its negative log-likelihood."""
        noise, errors, state = self.filter(points[:1])
        run = noise.run(errors)
        end = state[0, :, 0].copy(), run.settled[0, 0, 0]
        model = StructuralModel(self.form, points, *end, untempered=self.form.steady)
        return model, float(run.costs[0, :, 0, 0].sum())

    def _filter(self, settings: FloatArray, values: FloatArray) -> tuple[Errors, FloatArray]:
        errors = on_lanes(values, len(settings))
        variances, state = kalman.run_filter(self.design, settings, errors, self.coded.size)
        return Errors(errors, variances, self.coded), state


@dataclass(frozen=True, eq=False)
class StructuralModel(ForecastModel):
    form: StructuralForm
    points: FloatArray  # blocks of latent points: the stated one, then draws from the posterior
    state: FloatArray  # at the end of the fit
    size: float  # of the noise then
    untempered: bool = False

    kind_apart = True
    incomplete = True  # Its slope mimics a cycle for one step, and no farther.

    def ahead(self, history: History, h: int) -> Student:
        noise, errors, _ = StructuralSeries(history, self.form).filter(self.points)
        return noise.ahead(-errors.values[:, -h:, 0], errors)

    def paths(self, history: History, h: int, count: int, rng: np.random.Generator) -> FloatArray:
        """The paths take turns at the draws from the posterior."""
        whole, each = np.append(history.y[:-h], np.zeros(h)), len(self.points) * LANES
        series = StructuralSeries(replace(history, y=whole), self.form)
        turns, most = -(-count // each), max(MOST_CELLS // (whole.size * each), 1)
        parts = [
            series.draw(self.points, whole.size - h, min(most, turns - done), rng)[:, -h:].copy()
            for done in range(0, turns, most)
        ]
        return rng.permutation(np.concatenate(parts, axis=2).swapaxes(1, 3).reshape(-1, h))[:count]

    def one_step(self, history: History) -> Student:
        noise, errors, _ = StructuralSeries(history, self.form).filter(self.points[:1])
        return noise.one_step(np.nan_to_num(history.y) - errors.values[0, :, 0, 0], errors)

    def parameters(self, unit: float = 1.0) -> dict[str, Any]:
        form, (settings, noise) = self.form, self.form.settings(self.points[:1], 0.0)
        own, ends = settings[0, :, 0], np.cumsum([form.phases, 1, form.waves.turns.size])
        season, drift, pattern, coef = np.split(self.state[kalman.FIRST_PHASE :] * unit, ends)
        level, slope = self.state[[kalman.LEVEL, kalman.TREND]] * unit
        moves = {"drift": drift.item(), "slope": slope, "lasting": own[kalman.WALK]}
        parameters = {"intercept": level} if form.steady else moves
        parameters |= form.waves.parameters(pattern) | ({"season": season} if season.size else {})
        return parameters | {"coef": dict(enumerate(coef))} | noise.parameters(self.size, unit)
