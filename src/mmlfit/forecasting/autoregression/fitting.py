"""An autoregression's coefficients, by reweighted Gauss-Newton steps.

Each group of coefficients has a normal prior, whose variance is set by the evidence. The message
names those variances, and the noise's tail, rate and usual size, each on a grid.
"""

import math
from typing import Self

import numpy as np
from scipy.linalg import lapack

from mmlfit.core.arrays import FloatArray
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.forecasting.autoregression.design import DRIFT, LEVEL, LagDesign
from mmlfit.forecasting.autoregression.recursion import error_variances, responses, run_recursion
from mmlfit.forecasting.history import History
from mmlfit.forecasting.noise import Errors, Noise, on_lanes
from mmlfit.kernels.lanes import LANES

# From almost normal to 2.9 degrees of freedom, and from a steady size to one that soon forgets.
_TAILS, _RATES = (
    grid.reshape(-1, LANES)
    for grid in np.meshgrid((0.0, 0.12, 0.22, 0.35), (0.0, 0.015, 0.04, 0.09, 0.18, 0.33))
)
# The steps weigh rows by this milder noise. Under the stated one they would learn from calm spells
# alone, and not how a large error carries on, which is what a forecast after one needs.
_MILD_TAIL, _MILD_RATE = 0.04, 0.015
# The usual size comes from the median error, or from that of the last quarter if it is smaller.
_MEDIAN_SQUARE, _RECENT, _SIZE_GRID = 0.5, 4, 2  # The last is the steps to a factor of e.

# The usual prior variance of a group, and the number of coefficients that this guess counts for.
# Those of the drift and the columns are in units of the noise. A drift must be plain to count.
_USUAL = {"level": (1.0, 1.0), "drift": (1e-4, 2.0), "columns": (1e-3, 0.1), "lags": (0.1, 1.0)}
_GRID = 2.0  # The named variances are 1 apart in the log of their roots.

_STEP_SHARES = (1.0, 0.5, 0.2, 0.0)  # of a step, tried until one goes downhill
# An error's effect may grow as a trend's does, to this many times the steps since, but no faster.
_MOST_GROWTH, _CHECKED_STEPS = 3, 4000


class LagFit:
    """``like`` is a fit of the same design on another transform, from which to start."""

    def __init__(self, design: LagDesign, history: History, like: Self | None = None) -> None:
        self.design, self.history, self.least = design, history, history.floor
        self.coded, self.coefficients = history.coded, np.zeros(design.groups.size)
        self.precision, self.variances = self.coded * 1.0, np.ones(design.groups[-1] + 1)
        self.variances[design.groups[design.of_lags]] = _USUAL["lags"][0]
        if like is not None:
            self.coefficients[design.of_lags] = like.coefficients[design.of_lags]
            self.precision, self.variances = like.precision * self.coded, like.variances.copy()
        self._move_to(self.coefficients)
        self._step(design.of_columns, design.column_slopes(self.weights))
        if like is None:
            self._step(design.of_lags, design.lag_slopes(self.rest))
        self._reweigh(self._noise(_MILD_TAIL, _MILD_RATE))

    def improve(self, last: bool = False) -> None:
        """One step in all the coefficients. The last rounds the variances, and states the noise."""
        if last:
            self.variances = np.exp(_GRID * np.rint(np.log(self.variances) / _GRID))
        slopes = self.design.column_slopes(self.weights), self.design.lag_slopes(self.rest)
        self._step(slice(None), np.vstack(slopes), last)
        self._reweigh(self._best_noise() if last else self._noise(_MILD_TAIL, _MILD_RATE))

    @property
    def spreads(self) -> FloatArray:
        """Each coefficient's standard deviation under the prior."""
        return np.sqrt(self.variances[self.design.groups])

    @property
    def cost(self) -> float:
        """Of all that lies on a grid. A variance is named by its steps from the usual one."""
        steps = np.rint(np.log(self.variances) / _GRID) - np.rint(np.log(self._usual()[0]) / _GRID)
        # Chances of 2**-|steps| sum to 3.
        naming = steps.size * math.log(3) + np.abs(steps).sum() * math.log(2)
        return float(naming) + math.log(_TAILS.size) + math.log(2 * _SIZE_GRID * SCALE_LOG_WIDTH)

    @property
    def one_part(self) -> float:
        """By Laplace's approximation."""
        squares = np.square(self.coefficients / self.spreads).sum()
        return float(self.detail + self._narrowing + squares / 2)

    def _usual(self, size: float = 1.0) -> FloatArray:
        usual = np.tile(_USUAL["columns"], (self.variances.size, 1))
        usual[DRIFT] = _USUAL["drift"]
        usual[:, 0] *= size
        usual[LEVEL], usual[self.design.groups[self.design.of_lags]] = (
            _USUAL["level"],
            _USUAL["lags"],
        )
        return usual.T

    def _step(self, part: slice, slopes: FloatArray, hold: bool = False) -> None:
        root, spreads, start = np.sqrt(self.precision), self.spreads, self.coefficients
        sd, groups = spreads[part], self.design.groups[part]
        slopes *= root
        gram = slopes @ slopes.T
        moment = slopes @ (self.errors * root) + gram @ start[part]
        inverse = inverse_root(gram * sd * sd[:, None])
        step = np.zeros(start.size)
        step[part] = sd * (inverse.T @ (inverse @ (moment * sd))) - start[part]
        before = self._energy(spreads)
        for share in _STEP_SHARES:
            self._move_to(start + share * step)
            if self._energy(spreads) <= before and _is_tame(self.weights):
                break
        learnt = 1 - np.square(inverse).sum(axis=0)
        self.learnt, self._narrowing = learnt.sum(), -np.log(inverse.diagonal()).sum()
        if not hold:
            usual, worth = self._usual(1 / float(np.median(self.precision[self.coded])))
            squares = np.bincount(groups, self.coefficients[part] ** 2, usual.size) + worth * usual
            counts = np.bincount(groups, learnt, usual.size) + worth
            self.variances[groups] = (squares / counts)[groups]

    def _energy(self, spreads: FloatArray) -> float:
        return float(self.errors**2 @ self.precision + np.square(self.coefficients / spreads).sum())

    def _move_to(self, coefficients: FloatArray) -> None:
        design, observed = self.design, self.history.observed
        self.coefficients, self.weights = coefficients, design.weights(coefficients)
        explained = coefficients[design.of_columns] @ design.columns
        self.rest = np.where(observed, self.history.y - explained, 0.0)
        self.errors = run_recursion(self.weights, self.rest, observed)

    def _noise(self, tail: float, rate: float) -> Noise:
        squares = np.square(self.errors[self.coded])
        typical = min(np.median(squares), np.median(squares[-squares.size // _RECENT :]))
        usual = max(float(typical) / _MEDIAN_SQUARE, self.least)
        usual = math.exp(round(math.log(usual) * _SIZE_GRID) / _SIZE_GRID)
        return Noise(np.full((1, LANES), tail), np.full((1, LANES), rate), self.least, usual)

    def _best_noise(self) -> Noise:
        grid = self._noise(0.0, 0.0)._replace(tail=_TAILS, rate=_RATES)
        costs = grid.run(self._errors(len(_TAILS))).costs.sum(axis=(1, 2))
        best = divmod(int(costs.argmin()), LANES)
        return grid._replace(tail=on_lanes(_TAILS[best]), rate=on_lanes(_RATES[best]))

    def _errors(self, blocks: int) -> Errors:
        own = on_lanes(error_variances(self.weights, self.history.observed), blocks)
        return Errors(on_lanes(self.errors[:, None], blocks), own, self.coded)

    def _reweigh(self, noise: Noise) -> None:
        self.noise, run, tail = noise, noise.run(errors := self._errors(1)), noise.tail[0, 0]
        squares = np.maximum(run.sizes[0, :, 0, 0] * errors.variances[0, :, 0], noise.floor)
        self.detail, self.size = float(run.costs[0, :, 0, 0].sum()), float(run.settled[0, 0, 0])
        self.precision = self.coded * (1 + tail) / (squares + tail * self.errors**2)


def inverse_root(curvature: FloatArray) -> FloatArray:
    """The inverse of the lower Cholesky factor of the curvature plus the prior's, which is 1."""
    # An exact pattern makes the curvature so large that rounding could hide the prior's.
    diagonal = 1 + np.finfo(float).eps * len(curvature) * curvature.diagonal()
    factor, _ = lapack.dpotrf(curvature + np.diag(diagonal), lower=1)
    return np.asarray(lapack.dtrtri(factor, lower=1)[0])


def _is_tame(weights: FloatArray) -> bool:
    count = min(2 * weights.size, max(_CHECKED_STEPS, weights.size))
    return bool(np.abs(responses(weights, count)).max() < _MOST_GROWTH * count)
