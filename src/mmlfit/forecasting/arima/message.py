"""A candidate's MML08 estimate and length.

The ARMA coefficients minimise the length. The regression coefficients have shrinking priors, under
which the free minimiser overfits, so they are stated at their posterior mean. The noise variance
that minimises the length then has a closed form.
"""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.arima.design import ArimaDesign, without_regression
from mmlfit.forecasting.arima.gaps import traces_with_gaps
from mmlfit.forecasting.arima.penalty import Penalties, coefficient_terms, penalties
from mmlfit.forecasting.arima.posterior import ArmaProcesses, Shape, evaluate, expand
from mmlfit.forecasting.arima.sampling import WEIGHTLESS, ArimaSample
from mmlfit.forecasting.latent.newton import minimise
from mmlfit.kernels.arma.traces import autocovariances, inverse_sums
from mmlfit.kernels.lanes import LANES, to_blocks

# The search for the estimate uses this many blocks of the sample; its length uses them all.
_SEARCH_BLOCKS = 16
_SETTLED = 0.1  # It stops when fewer nats than this are left to win.

# Past this length weightless points are dropped: with a root near 1, their predictors are n long.
_LONG = 100

# The correction for gaps grows with their share, and so do its blocks: all of them from a quarter.
_GAPS_NEEDING_ALL, _FEWEST_GAP_BLOCKS = 0.25, 8


class ArimaMessage:
    """The length as a function of the stated latent point, for one sample and one ``beta``."""

    def __init__(
        self, design: ArimaDesign, shape: Shape, sample: ArimaSample, beta: FloatArray
    ) -> None:
        self.design, self.shape, self.sample = design, shape, sample
        self.residual, found = without_regression(design, beta), sample.found
        self.terms = coefficient_terms(found.gram, found.prior_precision, beta, design.flat)
        self.prior_squares = float(np.vdot(sample.weight, np.fmax(self.terms.squares[:, 0], 0)))
        points, self.log_mass = sample.points, sample.log_mass
        if design.size > _LONG:
            alive = sample.weight > WEIGHTLESS
            heaviest = np.divmod(sample.weight.argmax(), LANES)
            points = np.where(alive[:, None], points, points[heaviest[0], :, heaviest[1], None])
            self.log_mass = np.where(alive, sample.log_mass, -np.inf)
        ar, ma, log_variance = self.processes = expand(design, shape, points)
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
        lengths.ravel()[:count] = detail + self._penalties(points, variance, _SEARCH_BLOCKS).penalty
        return lengths

    def state(self, latent: FloatArray) -> tuple[float, float, Penalties]:
        """The noise variance, the log-likelihood, and the penalty as if gaps were filled."""
        point = to_blocks(latent[None])
        detail, variance, _ = self._detail(point, 1)
        return variance.item(), -detail.item(), self._penalties(point, variance, len(self.log_mass))

    def with_gaps(self, own: Penalties, latent: FloatArray, seed: int) -> Penalties:
        """Add what the gaps do to `state`'s penalty.

        That is the difference of two estimates on the same points, so with few gaps a few will do.
        """
        design, point = self.design, to_blocks(latent[None])
        wanted = len(self.log_mass) * (1 - design.observed.mean()) / _GAPS_NEEDING_ALL
        blocks = 2 ** math.ceil(math.log2(max(wanted, _FEWEST_GAP_BLOCKS)))
        _, variance, log_det = self._detail(point, 1)
        stated = expand(design, self.shape, point)
        sampled = ArmaProcesses(*(array[:blocks] for array in self.processes))
        traces = traces_with_gaps(design, stated, sampled, seed)
        traces += design.start_size * np.exp(stated.log_start_variance - sampled.log_start_variance)
        found = self.terms, self.log_mass, self.sample.found.log_det, traces[None], log_det
        exact = penalties(*found, variance, design.size, design.flat)
        filled = self._penalties(point, variance, blocks)
        penalty = own.penalty + exact.penalty - filled.penalty
        round_off = own.round_off + exact.round_off - filled.round_off
        return own._replace(penalty=penalty, round_off=round_off)

    def _detail(self, points: FloatArray, count: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The negative log-likelihood, the noise variance and ``ln |S*|`` at the first points."""
        found, n = evaluate(self.residual, self.shape, points), self.design.size
        squares, log_det = found.factors.ravel()[:count], found.log_det.ravel()[:count]
        variance = squares / self.design.freedom + self.prior_squares / n
        detail = (n * np.log(2 * math.pi * variance) + log_det + squares / variance) / 2
        return detail, variance, log_det

    def _penalties(self, points: FloatArray, variance: FloatArray, blocks: int) -> Penalties:
        design, count, rows = self.design, variance.size, self.design.observed.size
        ar, ma, log_variance = expand(design, self.shape, points)
        covariances, log_det = autocovariances(ar, ma, rows, len(self.sums))
        traces = (covariances[:count] @ self.sums[:, : blocks * LANES]).reshape(count, -1, LANES)
        if design.start_size:
            sampled = self.processes.log_start_variance[:blocks]
            traces += design.start_size * np.exp(log_variance.reshape(-1, 1, 1)[:count] - sampled)
            log_det += design.start_size * log_variance.ravel()
        size = rows + design.start_size
        found = self.terms, self.log_mass, self.log_det, traces, log_det
        return penalties(*found, variance, size, design.flat)
