"""One family, fitted to the summary of a sample."""

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.laws import Arguments, CountLaw
from mmlfit.distributions.problem import CellProblem
from mmlfit.distributions.sample import SampleValues
from mmlfit.inference.sampling.points import log_prior
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Exponentiated, Prior, Uniform

if TYPE_CHECKING:
    from mmlfit.distributions.families import DistributionFamily

# The top of the scale's prior is divided by these to start at 10, 2, 1, 1/2 and 1/10 of its unit.
_STARTING_DIVISORS = np.array([[10.0], [50], [100], [200], [1000]])
# Other parameters start at so many of their priors' deviations, and a gap at so many spreads.
_STARTING_SCORES, _STARTING_GAPS = (-1.0, 0.0, 1.0), (1e-3, 0.1, 2.0)
# A guess of the posterior deviation of a wide scale's coordinate, times the root of n; and a gap's.
_SCALE_SPREAD, _GAP_SPREAD = 0.12, 0.3


class Threshold(Prior):
    """Where a family's values start: a log-normal distance below the data's middle."""

    def __init__(self, data: SampleValues, typical: float) -> None:
        """``typical`` is the median distance, in the data's spreads."""
        super().__init__()
        self.top, self.spread = data.robust[0] + data.precision / 2, data.robust[1]
        self.typical = typical * self.spread

    def from_latent(self, latent: FloatArray) -> FloatArray:
        return self.top - self.typical * np.exp(latent)

    def to_latent(self, values: FloatArray) -> FloatArray:
        return np.log((self.top - values) / self.typical)


class SciPyLayout(Layout):
    """Shows users the arguments of the SciPy family, not the parameters that have the priors."""

    def __init__(self, family: "DistributionFamily", data: SampleValues) -> None:
        super().__init__(family.priors(data))
        self.family = family
        self.statistics = {name: value.item() for name, value in self.known.items()}

    def arguments(self, points: FloatArray) -> dict[str, Any]:
        free = {name: points[:, column] for name, column in self.columns.items()}
        return self.family.arguments(**free, **self.statistics)

    def draws(self, points: FloatArray) -> dict[str, Any]:
        arguments = self._shown(points)
        return {name: value[:, 0] for name, value in arguments.items() if value.ndim}

    def named(self, stated: FloatArray) -> dict[str, Any]:
        return {name: value.item() for name, value in self._shown(stated[None]).items()}

    def _shown(self, points: FloatArray) -> dict[str, Any]:
        whole = {name for name, prior in self.priors.items() if prior.discrete}
        arguments = self.arguments(points).items()
        return {k: np.asarray(v, np.int64 if k in whole else None) for k, v in arguments}


class SingleFamily(CellProblem):
    """Coordinates are the latent ones, but for a threshold's, which comes first."""

    layout: SciPyLayout

    def __init__(self, family: "DistributionFamily", data: SampleValues) -> None:
        layout, self.family = SciPyLayout(family, data), family
        self.discrete = isinstance(family.law, CountLaw)
        first = next(iter(layout.priors.values()))
        self.threshold = first if isinstance(first, Threshold) else None
        self.free: list[Any] = [prior for prior in layout.priors.values() if prior.dimension]
        self.has_free_end |= self.threshold is not None
        ends = [family.support.low, family.support.high]
        ends += [data.low] * self.has_free_end
        super().__init__(data, layout, min(data.robust[1], data.moments[1]), tuple(ends))

    @property
    def naming(self) -> float:
        """The nats that name whatever has no coordinate."""
        return 0.0

    @property
    def law(self) -> Any:  # type: ignore[override]
        return self.family.law

    def arguments(self, points: FloatArray) -> Arguments:
        return self.layout.arguments(points)

    def from_coordinates(
        self, coordinates: FloatArray, anchor: float
    ) -> tuple[FloatArray, FloatArray]:
        with np.errstate(all="ignore"):
            points = self.layout.from_latent(coordinates)
            if self.threshold is None:
                return points, log_prior(coordinates)
            top, spread = self.threshold.top, self.threshold.spread
            latent, log_gap = coordinates.copy(), coordinates[:, 0] + math.log(spread)
            points[:, 0] = anchor - np.exp(log_gap)
            latent[:, 0] = self.threshold.to_latent(points[:, 0])
            density = log_prior(latent) + log_gap - np.log(top - points[:, 0])
            return points, np.fmax(density, -np.inf)

    def to_coordinates(self, points: FloatArray, anchor: float) -> FloatArray:
        coordinates = self.layout.to_latent(points)
        if self.threshold is not None:
            gap = np.maximum(anchor - points[:, 0], np.spacing(abs(anchor)))
            coordinates[:, 0] = np.log(gap) - math.log(self.threshold.spread)
        return coordinates

    def starts(self) -> FloatArray:
        return np.array(list(itertools.product(*self.choices())))

    def choices(self) -> list[Any]:
        """The values of each coordinate that are tried as starts."""
        choices = [_starts(prior) for prior in self.free]
        if self.threshold is not None:
            gaps = np.multiply(_STARTING_GAPS, self.threshold.spread)
            gaps[0] = min(gaps[0], abs(self.anchor) / 2 or np.inf)  # A Pareto's must be positive.
            choices[0] = np.log(gaps / self.threshold.spread)
        return choices

    def first_spreads(self) -> FloatArray:
        spreads = [_SCALE_SPREAD if _is_scale(one) else 1 for one in self.free]
        gap = np.arange(len(spreads)) < (self.threshold is not None)
        return np.where(gap, _GAP_SPREAD, np.divide(spreads, self.total**0.5))

    def held(self, stated: FloatArray) -> tuple[FloatArray, list[int]]:
        """A density that starts with a jump is likeliest when it starts at the lowest cell."""
        if not self.family.starts_sharply:
            return stated, []
        rivals = np.array([stated, [self.anchor - self.step, *stated[1:]]])
        return rivals[self.log_likelihood(rivals).argmax()], [0]

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        return self.for_each_row(self.family.scipy.mean(**self.arguments(points)), X)

    def distribution(self, stated: FloatArray) -> Any:
        return self.family.scipy(**self.layout.named(stated))


def _is_scale(prior: Prior) -> bool:
    return isinstance(prior, Exponentiated) and isinstance(prior.logarithm, Uniform)


def _starts(prior: Any) -> Any:
    if _is_scale(prior):
        return prior.to_latent(np.exp(prior.logarithm.high) / _STARTING_DIVISORS)[:, 0]
    return _STARTING_SCORES
