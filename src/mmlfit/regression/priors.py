"""The priors and codes that put every regression and network on one scale.

All code the same data, the target given the columns. A numeric target is standardised; its noise
is log-uniform over the default range, and the fixed columns' coefficients are uniform.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.codes import log_choose
from mmlfit.core.transforms import SCALE_LOG_WIDTH

FIXED_WIDTH = 10.0
"""The range of the intercept, in standard deviations of the target."""

FIXED_DECAY = 2 * math.pi / FIXED_WIDTH**2
"""The precision of the normal prior that stands in for it where the loss is not quadratic."""

PRIOR_VARIANCES = (1e-8, 1e14)
"""The range in which a prior's variance is sought, in standard units."""

MARGIN = 5.0
"""A model this many nats behind has under 1% of the weight, and gets no more work."""

_SIGNAL_SPREAD = 2.0  # of the log signal's Cauchy prior, so that half of it lies from 0.14 to 7.4
_UNIFORM_SIZE = 0.01  # the chance of a support's size being uniform: it costs 4.6 nats at most
_TINY = 1e-12  # keeps a ratio finite where the data determine no weight


def least_squares_floor(n: float) -> float:
    """What is added to the residual sum of squares, so that an exact fit has a finite length.

    A length is ``n / 2`` times the logarithm of that sum, so more rows magnify its rounding.
    """
    return 1e-14 * n * max(n, 100)


def penalty_cost(count: Any, signal: Any = 1.0) -> Any:
    """The length that names the prior variance shared by ``count`` coefficients.

    ``signal`` is the variance that the prior gives a weighted sum of standard inputs. Its
    logarithm has a Cauchy prior around 0. That is known to ``sqrt(2 / count)``, so it is stated
    on a grid ``sqrt(12)`` times as wide, which costs half a nat of rounding.
    """
    centre, half = np.log(signal) / _SIGNAL_SPREAD, np.sqrt(6 / count) / _SIGNAL_SPREAD
    return 0.5 - np.log((np.arctan(centre + half) - np.arctan(centre - half)) / np.pi)


class Penalty(NamedTuple):
    """A normal prior around 0 for a group of weights, with precision ``alpha * shares``."""

    places: IntArray
    alpha: float
    inputs: float  # ``inputs / alpha`` is the signal of `penalty_cost`
    coefficients: int  # the weights that tell of ``alpha``: biases do not count
    shares: FloatArray | float = 1.0
    least: float = 1 / PRIOR_VARIANCES[1]  # bounds ``alpha``

    @property
    def cost(self) -> float:
        count = self.coefficients
        return float(penalty_cost(count, self.inputs / self.alpha)) if count else 0.0

    def step(self, weights: FloatArray, determined: float, flattening: float) -> float:
        """MacKay's change of ``ln(alpha)`` towards the most probable, with its prior's pull."""
        size = self.alpha * float((self.shares * weights[self.places] ** 2).sum()) + flattening
        log_signal = math.log(self.inputs / self.alpha)
        pull = 4 * log_signal / (_SIGNAL_SPREAD**2 + log_signal**2)
        return math.log((determined + max(pull, _TINY)) / (size + max(-pull, _TINY)))


def support_cost(columns: int, size: int) -> float:
    """The length that names ``size`` of the columns.

    Mostly the size is geometric, which charges a stray column a bit more than a uniform size
    does. The uniform part keeps large supports within reach.
    """
    chance = (1 - _UNIFORM_SIZE) * 0.5 ** (size + 1) + _UNIFORM_SIZE / (columns + 1)
    return log_choose(columns, size) - math.log(chance)


def flat_log_mass(n: float, fixed: int) -> float:
    """The log of the flat priors' density, times the fixed coefficients' volume at unit noise."""
    return fixed * (math.log(2 * math.pi / n) / 2 - math.log(FIXED_WIDTH)) - math.log(
        SCALE_LOG_WIDTH
    )
