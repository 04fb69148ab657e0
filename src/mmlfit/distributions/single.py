"""One family, fitted to the summary of a sample."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.sample import SampleValues
from mmlfit.models.general.calls import pass_through
from mmlfit.models.general.forms import Arguments
from mmlfit.models.general.independent import Independent
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Exponentiated, Uniform

if TYPE_CHECKING:
    from mmlfit.distributions.families import DistributionFamily

# Density times width errs by about n (width / spread)**2 / 24: under 0.01 nats below this value.
# It also fails within so many cells of an end of the support, where there may be a pole.
_FINE, _NEAR_END = 0.25, 10
# Far from the data SciPy's densities can overflow, and give a log-probability above rounding.
_ROUNDING = 1e-6
# The top of the scale's prior is divided by these to start at 10, 2, 1, 1/2 and 1/10 of its unit.
_STARTING_DIVISORS = np.array([[10], [50], [100], [200], [1000]])


class SciPyLayout(Layout):
    """Shows users the arguments of the SciPy family, not the parameters that have the priors."""

    def __init__(self, family: "DistributionFamily", data: SampleValues) -> None:
        super().__init__(family.priors(data))
        self.family = family

    def call(self, **parameters: Any) -> tuple[Any, dict[str, Any]]:
        return pass_through(self.family.scipy, **self.family.arguments(**parameters))

    def draws(self, points: FloatArray) -> dict[str, Any]:
        arguments = self.family.arguments(**self.split(points))
        return {name: value[:, 0] for name, value in arguments.items() if np.ndim(value)}

    def named(self, stated: FloatArray) -> dict[str, Any]:
        arguments = self.family.arguments(**self.split(stated))
        return {name: np.asarray(value).item() for name, value in arguments.items()}


class SingleFamily(Independent):
    unimodal = True

    def __init__(self, family: "DistributionFamily", data: SampleValues) -> None:
        layout = SciPyLayout(family, data)
        super().__init__(data.x, layout, layout.call, None, data.precision)
        self.observed, self.start = data.summary, layout.from_latent(_starts(layout))
        wide = self.n * (data.precision / min(data.robust[1], data.moments[1])) ** 2 > _FINE
        room = min(data.low - family.support.low, family.support.high - data.high)
        self.coarse = not self.discrete and (wide or room < _NEAR_END * data.precision)

    def log_probability(self, arguments: Arguments) -> FloatArray:
        if self.discrete and self.rule.form is None:
            values = self._between_counts(arguments) @ self.observed.counts
        else:
            values = super().log_probability(arguments)
        return np.where(values > _ROUNDING, -np.inf, values)

    def _between_counts(self, arguments: Arguments) -> FloatArray:
        """The summary's values need not be whole, so the log-probability is interpolated."""
        below, share = np.divmod(self.observed.values, 1)
        lower = self.family.logpmf(below, **arguments)
        if not share.any():
            return lower
        return lower + share * (self.family.logpmf(below + 1, **arguments) - lower)


def _starts(layout: Layout) -> FloatArray:
    """Each parameter at its prior's centre, and the scale at a few multiples of its unit."""
    latent = np.zeros((len(_STARTING_DIVISORS), layout.dimension))
    for name, prior in layout.priors.items():
        if isinstance(prior, Exponentiated) and isinstance(prior.logarithm, Uniform):
            scales = np.exp(prior.logarithm.high) / _STARTING_DIVISORS
            latent[:, layout.axes[name]] = prior.to_latent(scales)
    return latent
