"""A candidate's MML08 estimate and length.

The ARMA coefficients minimise the length. The regression coefficients have shrinking priors, under
which the free minimiser overfits, so they are stated at their posterior mean. The noise variance
that minimises the length then has a closed form.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball
from mmlfit.forecasting.arima.design import Design, without_regression
from mmlfit.forecasting.arima.newton import minimise
from mmlfit.forecasting.arima.penalty import coefficient_terms, penalties
from mmlfit.forecasting.arima.posterior import Shape, evaluate, expand
from mmlfit.forecasting.arima.probes import probe_traces
from mmlfit.forecasting.arima.sampling import Sample
from mmlfit.kernels.arma.traces import autocovariances, inverse_sums
from mmlfit.kernels.lanes import LANES, to_blocks

# The search for the estimate uses this many blocks of the sample; its length uses them all.
_SEARCH_BLOCKS = 16
_SETTLED = 0.1

# Past this length weightless points are dropped: with a root near 1, their predictors are n long.
_LONG = 100


class Statement(NamedTuple):
    """What follows from a stated point. ``tilted`` weighs the sample by ``exp(-D)``."""

    variance: float
    log_likelihood: float
    ball: Ball
    tilted: FloatArray


class Message:
    """The length as a function of the stated latent point, for one sample and one ``beta``."""

    def __init__(self, design: Design, shape: Shape, sample: Sample, beta: FloatArray) -> None:
        self.design, self.shape, self.sample = design, shape, sample
        self.residual, found = without_regression(design, beta), sample.found
        self.terms = coefficient_terms(found.gram, found.prior_precision, beta, design.flat)
        self.prior_squares = float(np.vdot(sample.weight, np.fmax(self.terms[:, 3], 0)))
        points, self.log_mass = sample.points, sample.log_mass
        if design.size > _LONG:
            alive = sample.weight > 1e-10
            heaviest = np.divmod(sample.weight.argmax(), LANES)
            points = np.where(alive[:, None], points, points[heaviest[0], :, heaviest[1], None])
            self.log_mass = np.where(alive, sample.log_mass, -np.inf)
        self.processes = ar, ma, log_variance = expand(design, shape, points)
        self.sums, log_det = inverse_sums(ar, ma, design.observed.size)
        self.log_det = log_det.reshape(-1, LANES) + design.start_size * log_variance

    def shortest(self, start: FloatArray, axes: FloatArray) -> FloatArray:
        """The latent point of the shortest message, from the posterior's centre and axes."""
        if stated := self.shape.first_group:
            return minimise(self._lengths, start, axes[:stated, :stated].copy(), _SETTLED)[0]
        return start

    def _lengths(self, points: FloatArray) -> FloatArray:
        """Lengths but for a constant. The penalty counts gaps as filled, which barely tilts it."""
        stated = self.shape.first_group
        count = 1 + stated * (stated + 3) // 2
        detail, variance, _ = self._detail(points, count)
        lengths = np.zeros((len(points), LANES))
        lengths.ravel()[:count] = detail + self._penalties(points, variance, _SEARCH_BLOCKS)[0][0]
        return lengths

    def state(self, latent: FloatArray) -> Statement:
        """The message at one point. Its ball counts gaps as filled, until `gap_correction`."""
        point = to_blocks(latent[None])
        detail, variance, _ = self._detail(point, 1)
        result, tilted = self._penalties(point, variance, len(self.terms))
        penalty, round_off, error = result.ravel().tolist()
        ball = Ball(penalty - round_off, round_off, error)
        return Statement(variance.item(), -detail.item(), ball, tilted)

    def gap_correction(self, latent: FloatArray, seed: int) -> FloatArray:
        """What the gaps add to the assertion and the round-off.

        It is the difference of two estimates on the same points, so with few gaps a few will do.
        """
        design, point = self.design, to_blocks(latent[None])
        wanted = len(self.terms) * 4 * (1 - design.observed.mean())
        blocks = min(2 ** math.ceil(math.log2(max(wanted, 8))), len(self.terms))
        _, variance, log_det = self._detail(point, 1)
        stated = expand(design, self.shape, point)
        ar, ma, log_variance = (array[:blocks] for array in self.processes)
        traces = probe_traces(design, stated, (ar, ma, log_variance), seed)
        traces += design.start_size * np.exp(stated[2] - log_variance)
        found = self.terms, self.log_mass, self.sample.found.log_det, traces[None], log_det
        exact = penalties(*found, variance, design.size, design.flat)[0]
        penalty, round_off, _ = (exact - self._penalties(point, variance, blocks)[0]).ravel()
        return np.array([penalty - round_off, round_off])

    def _detail(self, points: FloatArray, count: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The negative log-likelihood, the noise variance and ``ln |S*|`` at the first points."""
        _, log_det, _, _, factors, _, _ = evaluate(self.residual, self.shape, points, 0)
        squares, log_det, n = factors.ravel()[:count], log_det.ravel()[:count], self.design.size
        variance = squares / (n - self.design.flat) + self.prior_squares / n
        detail = (n * np.log(2 * math.pi * variance) + log_det + squares / variance) / 2
        return detail, variance, log_det

    def _penalties(
        self, points: FloatArray, variance: FloatArray, blocks: int
    ) -> tuple[FloatArray, FloatArray]:
        design, count, rows = self.design, variance.size, self.design.observed.size
        ar, ma, log_variance = expand(design, self.shape, points)
        covariances, log_det = autocovariances(ar, ma, rows, len(self.sums))
        traces = (covariances[:count] @ self.sums[:, : blocks * LANES]).reshape(count, -1, LANES)
        if design.start_size:
            stated = log_variance.reshape(-1, 1, 1)[:count]
            traces += design.start_size * np.exp(stated - self.processes[2][:blocks])
            log_det += design.start_size * log_variance.ravel()
        size = rows + design.start_size
        found = self.terms, self.log_mass, self.log_det, traces, log_det
        return penalties(*found, variance, size, design.flat)
