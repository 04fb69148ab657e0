"""A candidate's MML08 estimate and length.

The ARMA coefficients minimise the length. The regression coefficients have shrinking priors, under
which the free minimiser overfits, so they are stated at their posterior mean. The noise variance
that minimises the length then has a closed form.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.arima.design import Design, without_regression
from mmlfit.arima.newton import minimise
from mmlfit.arima.penalty import coefficient_terms, penalties
from mmlfit.arima.posterior import Shape, evaluate, expand
from mmlfit.arima.probes import probe_traces
from mmlfit.arima.sampling import Sample
from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball
from mmlfit.models.arma.lanes import LANES
from mmlfit.models.arma.traces import autocovariances, inverse_sums

# What the gamma form adds to the sampling error, as seen against a slow check.
_FORM_ERROR = 0.04

# The search for the estimate uses this many blocks of the sample; its length uses them all.
_SEARCH_BLOCKS = 16
_SETTLED = 0.1


class Estimate(NamedTuple):
    latent: FloatArray
    coefficients: FloatArray
    variance: float
    log_likelihood: float
    ball: Ball


def estimate(design: Design, shape: Shape, sample: Sample, axes: FloatArray, seed: int) -> Estimate:
    """Find the stated point, starting from the posterior's centre with the posterior's axes."""
    message = _Message(design, shape, sample)
    latent, stated = sample.mean, shape.first_group
    if stated:
        latent = minimise(message.search_lengths, latent, axes[:stated, :stated].copy(), _SETTLED)[
            0
        ]
    return message.final(latent, seed)


class _Message:
    """The length as a function of the stated latent point, over one fixed sample."""

    def __init__(self, design: Design, shape: Shape, sample: Sample) -> None:
        self.design, self.shape, self.sample = design, shape, sample
        found, beta = sample.found, sample.coefficients
        self.residual = without_regression(design, beta)
        self.terms = coefficient_terms(found.gram, found.prior_precision, beta, design.flat)
        self.prior_squares = float(np.vdot(sample.weight, np.fmax(self.terms[:, 3], 0)))
        # A weightless point may have a root so near the unit circle that its predictor is n long.
        alive = sample.weight > 1e-9
        self.log_mass = np.where(alive, sample.log_mass, -np.inf)
        points = np.where(alive[:, None], sample.points, sample.mean[:, None])
        self.processes = ar, ma, log_variance = expand(design, shape, points)
        self.sums, log_det = inverse_sums(ar, ma, design.observed.size)
        self.log_det = log_det.reshape(-1, LANES) + design.start_size * log_variance

    def search_lengths(self, points: FloatArray) -> FloatArray:
        """Lengths but for a constant. Gaps count as filled in the penalty, which barely tilts it."""
        stated = self.shape.first_group
        count = 1 + stated * (stated + 3) // 2
        detail, variance, _ = self._detail(points, count)
        lengths = np.zeros((len(points), LANES))
        lengths.ravel()[:count] = detail + self._penalties(points, variance, _SEARCH_BLOCKS)[0]
        return lengths

    def final(self, latent: FloatArray, seed: int) -> Estimate:
        design, point = self.design, np.repeat(latent, LANES).reshape(1, -1, LANES)
        detail, variance, log_det = self._detail(point, 1)
        if design.gaps:
            stated = expand(design, self.shape, point)
            traces = probe_traces(design, stated, self.processes, seed)
            traces += design.start_size * np.exp(stated[2] - self.processes[2])
            found = self.terms, self.log_mass, self.sample.found.log_det, traces[None], log_det
            result = penalties(*found, variance, design.size, design.flat)
        else:
            result = self._penalties(point, variance, len(self.terms))
        penalty, round_off, error = result.ravel().tolist()
        ball = Ball(penalty - round_off, round_off, math.hypot(error, _FORM_ERROR))
        return Estimate(latent, self.sample.coefficients, variance.item(), -detail.item(), ball)

    def _detail(self, points: FloatArray, count: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The negative log-likelihood, the noise variance and ``ln |S*|`` at the first points."""
        _, log_det, _, _, factors, _, _ = evaluate(self.residual, self.shape, points, 0)
        squares, log_det, n = factors.ravel()[:count], log_det.ravel()[:count], self.design.size
        variance = squares / (n - self.design.flat) + self.prior_squares / n
        detail = (n * np.log(2 * math.pi * variance) + log_det + squares / variance) / 2
        return detail, variance, log_det

    def _penalties(self, points: FloatArray, variance: FloatArray, blocks: int) -> FloatArray:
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
