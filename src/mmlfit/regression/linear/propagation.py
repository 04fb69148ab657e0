"""The evidence of a linear model under a Laplace prior, by expectation propagation.

With ``t = coef / noise``, each ``t_j`` has density ``rate * exp(-rate * |t_j|) / 2``. A normal
*site* stands in for each such factor, and the noise is integrated out.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import erfcx

from mmlfit.core.arrays import FloatArray
from mmlfit.regression.priors import PRIOR_VARIANCES
from mmlfit.regression.quadratic import WeightPosterior

_RATES = math.sqrt(2 / PRIOR_VARIANCES[1]), math.sqrt(2 / PRIOR_VARIANCES[0])
_SIDES = np.array([[1.0], [-1.0]])
# Nats left to gain for each so many columns: well within the error of the ball's gamma form.
_SETTLED, _SETTLED_COLUMNS = 0.01, 20
_MOST_TURNS = 40  # The rate moves only in the first half, so that the sites can settle.
_FULL_TURNS, _LATER_PACE = 2, 0.6  # Sites that all move at once overshoot, so they slow down.
_LEAST_DETERMINED = 0.15  # bounds how far the rate's step is lengthened
# Precisions stay positive: at least these shares of the squared rate, without a site and for one.
_LEAST_OUTER, _LEAST_SITE = 1e-5, 1e-6
_FAR, _LEAST_SPREAD = 10, 1e-12  # Past these, ndtr is 1, and a truncated variance is rounding.


class LassoPosterior(NamedTuple):
    """``log_mass`` is the log of the integral of ``noise**-freedom exp(-residual / 2 noise**2)``
    over the prior of ``t`` and over ``ln(noise)``. ``mean`` is that of ``t``."""

    log_mass: float
    noise: float
    mean: FloatArray
    error: float


class _TiltedMoments(NamedTuple):
    """Of each ``t_j`` with its true prior in place of its site: the summed log masses, the means,
    the variances, and the average of ``|t|``."""

    log_mass: float
    mean: FloatArray
    variance: FloatArray
    size: float


class Sites:
    """The sites of one support. Each integral starts from where the last one ended."""

    def __init__(self, gram: FloatArray, freedom: float, start: FloatArray) -> None:
        self.gram, self.freedom = gram, freedom
        self.settled = _SETTLED * max(1, start.size / _SETTLED_COLUMNS)
        self.rate = max(1 / max(float(np.abs(start).mean()), 1 / _RATES[1]), _RATES[0])
        # The first sites are those that uncorrelated columns would have.
        outer, outer_shift = gram.diagonal(), gram.diagonal() * start
        tilt = _tilt(outer, outer_shift, self.rate)
        tilt = self._retune(outer, outer_shift, self._rate_change(outer, tilt))
        precision = self._site_precision(outer, tilt)
        self.shift = tilt.mean * (outer + precision) - outer_shift
        self.normal = WeightPosterior(gram, precision)

    def integrate(
        self, cross: FloatArray, total: float, floor: float, tune: bool = False
    ) -> LassoPosterior:
        """Integrate over the parameters. With ``tune``, also move to the most probable rate."""
        for turn in range(_MOST_TURNS):
            mean, noise, log_mass = self._normal_integral(cross, total, floor)
            variance, precision = self.normal.triangle.diagonal(), self.normal.decay
            outer = np.maximum(1 / variance - precision, _LEAST_OUTER * self.rate**2)
            outer_shift = mean / variance - self.shift
            tilt = _tilt(outer, outer_shift, self.rate)
            log_mass += tilt.log_mass - (np.log(variance) + mean**2 / variance).sum() / 2
            # The length is stationary in the sites, so its error is of second order.
            shifted, widened = (tilt.mean - mean) ** 2 / variance, tilt.variance / variance - 1
            error = (shifted + widened**2 / 2).sum() / 2
            change = self._rate_change(outer, tilt) if tune and turn < _MOST_TURNS // 2 else 0.0
            gain = -mean.size * change * math.log(self.rate * tilt.size) / 2
            if error + gain < self.settled:
                break
            pace = 1.0 if turn < _FULL_TURNS else _LATER_PACE
            self._move(mean, outer, self._retune(outer, outer_shift, pace * change), pace)
        return LassoPosterior(float(log_mass), noise, mean, float(error))

    def _rate_change(self, outer: FloatArray, tilt: _TiltedMoments) -> float:
        """The EM step in ``ln(rate)``, lengthened by what the data leave undetermined."""
        determined = max(float(np.mean((outer * tilt.variance) ** 2)), _LEAST_DETERMINED)
        change = min(max(-math.log(self.rate * tilt.size) / determined, -1.0), 1.0)
        return min(max(change, math.log(_RATES[0] / self.rate)), math.log(_RATES[1] / self.rate))

    def _retune(self, outer: FloatArray, outer_shift: FloatArray, change: float) -> _TiltedMoments:
        self.rate *= math.exp(change)
        return _tilt(outer, outer_shift, self.rate)

    def _site_precision(self, outer: FloatArray, tilt: _TiltedMoments) -> FloatArray:
        return np.maximum(1 / tilt.variance - outer, _LEAST_SITE * self.rate**2)

    def _move(self, mean: FloatArray, outer: FloatArray, tilt: _TiltedMoments, pace: float) -> None:
        """Move the sites so that the normal's moments come nearer to the tilted ones."""
        variance, precision = self.normal.triangle.diagonal(), self.normal.decay
        change = pace * (self._site_precision(outer, tilt) - precision)
        # Factorising is the costly step, and the shifts settle without it.
        if ((change * variance) ** 2).sum() > self.settled:
            self.shift = self.shift + change * mean
            self.normal = WeightPosterior(self.gram, precision + change)
        self.shift = self.shift + pace * (tilt.mean - mean) / tilt.variance

    def _normal_integral(
        self, cross: FloatArray, total: float, floor: float
    ) -> tuple[FloatArray, float, float]:
        """In ``s = 1 / noise`` the integrand is ``s**freedom exp(-square s**2 / 2 + line s)``."""
        fitted, pushed = self.normal.solve(cross), self.normal.solve(self.shift)
        square, line = max(total - float(cross @ fitted), floor), float(cross @ pushed)
        s = (line + math.sqrt(line**2 + 4 * square * self.freedom)) / (2 * square)
        curvature = square * s**2 + self.freedom
        log_mass: Any = self.freedom * math.log(s) - square * s**2 / 2 + line * s
        log_mass += math.log(2 * math.pi / curvature) / 2 + 1 / (3 * curvature)
        log_mass += (self.shift @ pushed - self.normal.log_det) / 2
        log_mass += cross.size * math.log(2 * math.pi) / 2
        return s * fitted + pushed, 1 / s, float(log_mass)


def _tilt(precision: FloatArray, shift: FloatArray, rate: float) -> _TiltedMoments:
    """Moments of ``exp(shift t - precision t**2 / 2)`` times the prior: two truncated normals."""
    root = np.sqrt(precision)
    z = (_SIDES * shift - rate) / root
    # ln(ndtr(z)) + z**2 / 2, without the cancellation of its terms far below 0.
    log_side = np.log(erfcx(-np.minimum(z, _FAR) / math.sqrt(2)) / 2)
    log_side += (np.maximum(z, _FAR) ** 2 - _FAR**2) / 2
    hazard = np.exp(-log_side) / math.sqrt(2 * math.pi)
    log_both = np.logaddexp(*log_side)
    share, reach = np.exp(log_side - log_both), z + hazard
    above, below = share * reach
    spread = (share * (1 - hazard * reach).clip(_LEAST_SPREAD, 1)).sum(axis=0)
    spread += share.prod(axis=0) * reach.sum(axis=0) ** 2
    log_mass = (log_both + np.log(rate / 2 / root)).sum()
    size = ((above + below) / root).mean()
    return _TiltedMoments(log_mass, (above - below) / root, spread / precision, size)
