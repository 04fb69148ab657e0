"""The evidence of a linear model under a Laplace prior, by expectation propagation.

With ``t = coef / noise``, each ``t_j`` has density ``rate * exp(-rate * |t_j|) / 2``. A normal
*site* stands in for each such factor, and the noise is integrated out.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from mmlfit.core.arrays import FloatArray
from mmlfit.models.supervised.priors import PRIOR_VARIANCES
from mmlfit.models.supervised.quadratic import Gaussian

_RATES = math.sqrt(2 / PRIOR_VARIANCES[1]), math.sqrt(2 / PRIOR_VARIANCES[0])
_SIDES = np.array([[1.0], [-1.0]])
_SETTLED = 0.01
_STALE = 0.02


@dataclass(frozen=True)
class Posterior:
    """``log_mass`` is the log of the integral of ``noise**-freedom exp(-residual / 2 noise**2)``
    over the prior of ``t`` and over ``ln(noise)``. ``mean`` is that of ``t``."""

    log_mass: float
    noise: float
    mean: FloatArray
    error: float


class Sites:
    """The sites of one support. Each integral starts from where the last one ended."""

    def __init__(self, gram: FloatArray, freedom: float, start: FloatArray) -> None:
        self.gram, self.freedom = gram, freedom
        self.rate = max(1 / max(float(np.abs(start).mean()), 1 / _RATES[1]), _RATES[0])
        # A coefficient far from zero feels only the slope of its prior.
        near = np.exp(-(start**2) * gram.diagonal() / 8)
        self.shift = -self.rate * np.sign(start) * (1 - near)
        self.normal = Gaussian(gram, self.rate**2 * (near / 2 + 1e-3))

    def integrate(
        self, cross: FloatArray, total: float, floor: float, tune: bool = False
    ) -> Posterior:
        """Integrate over the parameters. With ``tune``, also move to the most probable rate."""
        last = math.inf
        for step in range(60):
            mean, noise, log_mass = self._normal_integral(cross, total, floor)
            variance, precision = self.normal.triangle.diagonal(), self.normal.decay
            outer = np.maximum(1 / variance - precision, 1e-5 * self.rate**2)
            outer_shift = mean / variance - self.shift
            log_tilted, centre, spread, size = _tilt(outer, outer_shift, self.rate)
            log_mass += log_tilted - (np.log(variance) + mean**2 / variance).sum() / 2
            mismatch = ((centre - mean) ** 2 / variance + (spread / variance - 1) ** 2 / 2).sum()
            rate = float(np.clip(1 / size, *_RATES)) if tune else self.rate
            mismatch += mean.size * math.log(rate / self.rate) ** 2
            error, last = min(abs(log_mass - last), mismatch), log_mass
            if error < _SETTLED * max(1, mean.size / 50):
                break
            self.rate, pace = rate, 1.0 if step < 2 else 0.6
            change = pace * (np.maximum(1 / spread - outer, 1e-6 * rate**2) - precision)
            # Factorising is the costly step, and the sites' shifts settle without it.
            if np.mean((change * variance) ** 2) > _STALE**2:
                self.shift = self.shift + change * mean
                self.normal = Gaussian(self.gram, precision + change)
            self.shift = self.shift + pace * (centre - mean) / spread
        return Posterior(float(log_mass), noise, mean, float(error))

    def _normal_integral(
        self, cross: FloatArray, total: float, floor: float
    ) -> tuple[FloatArray, float, float]:
        """In ``s = 1 / noise`` the integrand is ``s**freedom exp(-square s**2 / 2 + line s)``."""
        fitted, pushed = self.normal.solve(cross), self.normal.solve(self.shift)
        square, line = max(total - float(cross @ fitted), floor), float(cross @ pushed)
        s = (line + math.sqrt(line**2 + 4 * square * self.freedom)) / (2 * square)
        curvature = square * s**2 + self.freedom
        log_mass = self.freedom * math.log(s) - square * s**2 / 2 + line * s
        log_mass += math.log(2 * math.pi / curvature) / 2 + 1 / (3 * curvature)
        log_mass += (
            self.shift @ pushed - self.normal.log_det + cross.size * math.log(2 * math.pi)
        ) / 2
        return s * fitted + pushed, 1 / s, float(log_mass)


def _tilt(
    precision: FloatArray, shift: FloatArray, rate: float
) -> tuple[float, FloatArray, FloatArray, float]:
    """Moments of ``exp(shift t - precision t**2 / 2)`` times the prior: two truncated normals.

    Returns the summed log masses, the means, the variances and the average of ``|t|``.
    """
    root = np.sqrt(precision)
    z = (_SIDES * shift - rate) / root
    log_side = log_ndtr(z) + z**2 / 2
    hazard = np.exp(-log_side) / math.sqrt(2 * math.pi)
    log_both = np.logaddexp(*log_side)
    share, reach = np.exp(log_side - log_both), z + hazard
    above, below = share * reach
    spread = (share * (1 - hazard * reach)).sum(axis=0) + share.prod(axis=0) * reach.sum(0) ** 2
    log_mass = (log_both + np.log(rate / 2 / root)).sum()
    return log_mass, (above - below) / root, spread / precision, ((above + below) / root).mean()
