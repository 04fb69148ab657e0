"""Each kind of segment as its conjugate prior, whose fields hold a number for each column.

``estimate`` gives the posterior's centre, which is where the message is shortest or nearly.
``cost`` gives the L of `segments` at stated parameters.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln, gammaln

from mmlfit.core.arrays import FloatArray
from mmlfit.kernels.cutpoints.moments import Moments
from mmlfit.kernels.cutpoints.stated import Stated, least_squares
from mmlfit.kernels.cutpoints.track import Track, white_filters

SLOPE_VARIANCE = 12
"""A line over m rows varies as much as a level if its slope's variance is this over m squared."""


class LevelPrior(NamedTuple):
    """Levels, and the root mean square of a line about its level, are normal with sd ``spread``.

    The noise has a known ``precision``. ``jitter`` is the variance that rounding hides.
    """

    precision: Any
    centre: Any
    spread: Any
    jitter: Any = 0.0

    def estimate(self, seen: Moments) -> Stated:
        ratio = self.precision * self.spread**2
        tilt = SLOPE_VARIANCE * ratio * seen.leverage / np.maximum(seen.rows, 1) ** 2
        level = seen.mean - (seen.mean - self.centre) / (1 + ratio * seen.weight)
        return least_squares(seen)._replace(level=level, slope=seen.slope - seen.slope / (1 + tilt))

    def cost(self, seen: Moments, stated: Stated) -> FloatArray:
        level = stated.level + stated.slope * (seen.time - stated.time)
        squares = seen.squares + seen.weight * (seen.mean - level) ** 2
        return self.precision * (squares + seen.leverage * (seen.slope - stated.slope) ** 2) / 2


class VariancePrior(LevelPrior):
    """Each segment's precisions, of noise and level, are these times a standard exponential."""

    def estimate(self, seen: Moments) -> Stated:
        stated = super().estimate(seen)
        misfit = self._misfit(seen, stated) + ((stated.level - self.centre) / self.spread) ** 2
        return stated._replace(variance=(2 + misfit) / (2 + seen.rows))

    def cost(self, seen: Moments, stated: Stated) -> FloatArray:
        misfit = self._misfit(seen, stated)
        return (misfit / stated.variance + seen.rows * np.log(stated.variance)) / 2

    def _misfit(self, seen: Moments, stated: Stated) -> FloatArray:
        return 2 * super().cost(seen, stated) + self.precision * self.jitter * seen.rows


class HurdlePrior(LevelPrior):
    """A row is present, with a chance that is uniform, and then normal. Its weight says which."""

    def chance(self, seen: Moments) -> FloatArray:
        return (seen.weight + 0.5) / (seen.rows + 1)

    def cost(self, seen: Moments, stated: Stated) -> FloatArray:
        chance, absent = self.chance(seen), seen.rows - seen.weight
        return (
            super().cost(seen, stated) - seen.weight * np.log(chance) - absent * np.log1p(-chance)
        )


class RatePrior(NamedTuple):
    """Poisson counts, whose rates are gamma."""

    shape: Any
    rate: Any
    log_constant: Any

    @classmethod
    def of(cls, shape: Any, rate: Any) -> "RatePrior":
        return cls(shape, rate, shape * np.log(rate) - gammaln(shape))

    def estimate(self, seen: Moments) -> Stated:
        level = (self.shape + seen.weight * seen.mean - 0.5) / (self.rate + seen.weight)
        return least_squares(seen)._replace(level=level)

    def cost(self, seen: Moments, stated: Stated) -> FloatArray:
        return seen.weight * (stated.level - seen.mean * np.log(stated.level))


class ChancePrior(NamedTuple):
    """A beta chance. A row of y successes has ``size - bounded * y`` failures.

    So ``bounded`` is 1 for binomial data, and 0 for negative binomial counts.
    """

    successes: Any
    failures: Any
    size: Any
    bounded: Any
    log_constant: Any

    @classmethod
    def of(cls, successes: Any, failures: Any, size: Any, bounded: bool) -> "ChancePrior":
        return cls(successes, failures, size, bounded, -betaln(successes, failures))

    def estimate(self, seen: Moments) -> Stated:
        odds = self.successes + seen.weight * seen.mean - 0.5
        odds /= self.failures + seen.weight * self._failures(seen.mean) - 0.5
        return least_squares(seen)._replace(level=self.size * odds / (1 + self.bounded * odds))

    def cost(self, seen: Moments, stated: Stated) -> FloatArray:
        odds = stated.level / self._failures(stated.level)
        each = seen.mean * np.log1p(1 / odds) + self._failures(seen.mean) * np.log1p(odds)
        return seen.weight * each

    def _failures(self, successes: FloatArray) -> FloatArray:
        return self.size - self.bounded * successes


class MassPrior(NamedTuple):
    """Bins whose masses are uniform on the simplex. `masses` has the factor that ties them."""


# A track holds its prior as a kind and a table, so that kernels compile once for all kinds.
_KINDS: tuple[Any, ...] = (
    LevelPrior,
    VariancePrior,
    HurdlePrior,
    RatePrior,
    ChancePrior,
    MassPrior,
)
LEVEL, VARIANCE, HURDLE, RATE, CHANCE, MASS = range(len(_KINDS))
_WIDTH = max(len(kind._fields) for kind in _KINDS)


def new_track(prior: Any, value: FloatArray, **fields: Any) -> Track:
    """A track in white noise."""
    return with_prior(Track(0, value, value, white_filters(len(value)), **fields), prior)


def with_prior(track: Track, prior: Any, columns: int = 0) -> Track:
    """With other ``columns`` than its values have, a track can only weigh a table."""
    table = np.zeros((columns or len(track.value), _WIDTH))
    for index, field in enumerate(prior):
        table[:, index] = field
    return track._replace(kind=_KINDS.index(type(prior)), prior=table)


def prior_of(track: Track) -> Any:
    kind = _KINDS[track.kind]
    return kind(*track.prior.T[: len(kind._fields)])
