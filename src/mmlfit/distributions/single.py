"""One family, fitted to the summary of a sample."""

from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.data import Data
from mmlfit.distributions.families import KINDS
from mmlfit.models.general.calls import pass_through
from mmlfit.models.general.forms import Arguments
from mmlfit.models.general.independent import Independent
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Exponentiated, Uniform


class SciPyLayout(Layout):
    """Shows users the arguments of the SciPy family, not the parameters that have the priors."""

    def __init__(self, name: str, data: Data) -> None:
        super().__init__(KINDS[name].priors(data))
        self.name = name

    def call(self, **parameters: Any) -> tuple[Any, dict[str, Any]]:
        kind = KINDS[self.name]
        return pass_through(kind.family, **kind.arguments(**parameters))

    def draws(self, points: FloatArray) -> dict[str, Any]:
        arguments = KINDS[self.name].arguments(**self.split(points))
        return {name: value[:, 0] for name, value in arguments.items() if np.ndim(value)}

    def named(self, stated: FloatArray) -> dict[str, Any]:
        arguments = KINDS[self.name].arguments(**self.split(stated))
        return {name: np.asarray(value).item() for name, value in arguments.items()}


class Single(Independent):
    unimodal = True

    def __init__(self, name: str, data: Data) -> None:
        layout = SciPyLayout(name, data)
        super().__init__(data.x, layout, layout.call, None, data.precision)
        self.data, self.start = data, layout.from_latent(_starts(layout))
        # Density times width is near enough to a cell's probability, but for wide cells or a pole.
        wide = self.n * (data.precision / min(data.robust[1], data.moments[1])) ** 2 > 0.25
        room = {"positive": data.low, "unit": min(data.low, 1 - data.high)}
        close = room.get(KINDS[name].support, np.inf) < 10 * data.precision
        self.coarse = not self.discrete and (wide or close)
        self.distinct = data.summary
        if self.discrete:
            self.rule.log_density = self._between_counts

    def _between_counts(self, x: FloatArray, **arguments: Any) -> FloatArray:
        """The summary's values need not be whole, so the log-probability is interpolated."""
        below, share = np.floor(x), x % 1
        lower = self.family.logpmf(below, **arguments)
        if not share.any():
            return lower
        return lower + share * (self.family.logpmf(below + 1, **arguments) - lower)

    def log_probability(self, arguments: Arguments) -> FloatArray:
        # Far from the data SciPy's densities can overflow to +inf, as well as to zero.
        values = super().log_probability(arguments)
        return np.where(values > 1e-6, -np.inf, values)


def _starts(layout: Layout) -> FloatArray:
    """Each parameter at its prior's centre, and the scale at a few multiples of its unit."""
    latent = np.zeros((5, layout.dimension))
    for name, prior in layout.priors.items():
        if isinstance(prior, Exponentiated) and isinstance(prior.logarithm, Uniform):
            scales = np.exp(prior.logarithm.high) / np.array([[10], [50], [100], [200], [1000]])
            latent[:, layout.axes[name]] = prior.to_latent(scales)
    return latent
