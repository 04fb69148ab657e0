"""Mixtures of normal distributions, of the values or of their logarithms."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import helmert
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import TINY
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.distributions import mixture_kernels as kernels
from mmlfit.distributions.cells import Tally
from mmlfit.distributions.formulas import HALF_LOG_TAU
from mmlfit.distributions.laws import Arguments, halved
from mmlfit.distributions.problem import CellProblem
from mmlfit.distributions.sample import SampleValues
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Dirichlet, Prior, default_scale

# The means' prior is so many times as wide as the data, and holds EM's within so many deviations.
_MEANS_SPREAD, _FARTHEST_MEAN = 1.5, 3
# A limit on the log-ratios of scales, which keeps every term finite.
_MOST_LOG_RATIO = 50
# Cells span this many of a component's deviations. They reach to where it expects so many values
# further out, and at least so many deviations.
_CELL_SPAN, _OUTER_COUNT, _LEAST_REACH = 0.45, 0.02, 2.5
# In a component narrower than so many cells, density times width errs by over 1% a value.
_FEW_CELLS = 2


class SortedMeans(Prior):
    """Independent normals, put in order. That leaves one of the relabelled copies of a mixture.

    Each is the least of those that remain, and so takes its share of the tail above the last.
    """

    def __init__(self, centre: float, spread: float, count: int) -> None:
        super().__init__((count,))
        self.centre, self.spread, self.remaining = centre, spread, np.arange(count, 0, -1)

    def from_latent(self, latent: FloatArray) -> FloatArray:
        above = np.cumsum(log_ndtr(-latent) / self.remaining, axis=1)
        return self.centre - self.spread * ndtri_exp(np.minimum(above, -TINY))

    def to_latent(self, values: FloatArray) -> FloatArray:
        above = log_ndtr((self.centre - values) / self.spread)
        return -ndtri_exp(np.minimum(np.diff(above, prepend=0) * self.remaining, -TINY))


class SimilarScales(Prior):
    """A log-uniform scale, about which each component's is log-normal. So none is a spike."""

    def __init__(self, unit: float, count: int) -> None:
        super().__init__((count,))
        self.common, self.contrasts = default_scale(unit), helmert(count)

    def from_latent(self, latent: FloatArray) -> FloatArray:
        ratios = np.exp(np.clip(latent[:, 1:] @ self.contrasts, -_MOST_LOG_RATIO, _MOST_LOG_RATIO))
        return self.common.from_latent(latent[:, :1]) * ratios

    def to_latent(self, values: FloatArray) -> FloatArray:
        common = self.common.to_latent(np.exp(np.log(values).mean(axis=1, keepdims=True)))
        return np.hstack([common, np.log(values) @ self.contrasts.T])


@dataclass(frozen=True)
class MixtureLaw:
    """Its arguments are ``weight``, ``mean`` and ``sd``, each (m, components)."""

    of_logs: bool

    def forward(self, x: FloatArray) -> FloatArray:
        return np.log(np.maximum(x, TINY)) if self.of_logs else np.array(x)

    def back(self, values: FloatArray) -> FloatArray:
        return np.exp(values) if self.of_logs else values

    def log_density(self, x: FloatArray, arguments: Arguments) -> FloatArray:
        values = self.forward(x)
        top, total = kernels.density_parts(values, *arguments.values())
        top += np.log(total, out=total)
        top -= HALF_LOG_TAU + self.of_logs * values
        return top

    def tail(self, x: FloatArray, arguments: Arguments, upper: bool) -> FloatArray:
        weight, mean, sd = arguments.values()
        return kernels.tails(self.forward(x), weight, mean, sd, 1.0 if upper else -1.0)

    def quantiles(self, chances: FloatArray, arguments: Arguments) -> FloatArray:
        """By halving between the components' own."""
        weight, mean, sd = (part[:, None] for part in arguments.values())
        own = mean + sd * ndtri(chances)[..., None]

        def below(values: FloatArray) -> FloatArray:
            return (weight * ndtr((values[..., None] - mean) / sd)).sum(axis=2)

        return self.back(halved(below, chances, own.min(axis=2), own.max(axis=2)))


class NormalMixture(CellProblem):
    """Points hold the weights, the means and the standard deviations. ``start`` is EM's answer.

    Coordinates are the log-ratios of the weights to the first, the means in the start's deviations,
    and the log-deviations. They come in every labelling, so each point has only a share of its
    prior mass: nearly all of it in the labelling that is nearest to the start's.
    """

    law: MixtureLaw
    multimodal = True
    rough_cells = 0.01

    def __init__(self, data: SampleValues, start: FloatArray, of_logs: bool = False) -> None:
        self.law, self.first = MixtureLaw(of_logs), start.reshape(3, -1)
        (_, means, sds), count = self.first, len(start) // 3
        centre, sd = data.log_moments if of_logs else data.moments
        spread = max(_MEANS_SPREAD * sd, np.abs(means - centre).max() / _FARTHEST_MEAN)
        priors = {
            "weight": Dirichlet(np.ones(count)),
            "mean": SortedMeans(centre, spread, count),
            "sd": SimilarScales(np.exp(np.log(sds).mean()), count),
        }
        super().__init__(data, Layout(priors), self._narrowest(start[None])[0], (0.0,) * of_logs)
        self.exact_tally = self.tally_of(data.summary, exactly=True)
        self.frame = kernels.MixtureFrame.around(self.first, data.n, centre, spread)
        self.log_constant = (
            math.lgamma(count) + math.lgamma(count + 1)  # The simplex's volume, and the labellings.
            + np.log(sds / spread).sum()
            - math.log(SCALE_LOG_WIDTH * math.sqrt(count))
            - (2 * count - 1) * HALF_LOG_TAU
        )  # fmt: skip

    def log_likelihood(self, points: FloatArray, tally: Tally | None = None) -> FloatArray:
        """A component can shrink onto repeated values, which must then take their cells' masses."""
        logs = super().log_likelihood(points, tally)
        if tally is None and self.on_grid and not self.coarse:
            narrow = self._narrowest(points) < _FEW_CELLS * self.step
            if narrow.any():
                logs[narrow] = super().log_likelihood(points[narrow], self.exact_tally)
        return logs

    def _narrowest(self, points: FloatArray) -> FloatArray:
        _, mean, sd = points.reshape(len(points), 3, -1).transpose(1, 0, 2)
        with np.errstate(over="ignore", invalid="ignore"):
            return (np.exp(mean) * np.minimum(sd, 1) if self.law.of_logs else sd).min(axis=1)

    def arguments(self, points: FloatArray) -> Arguments:
        return {name: points[:, column].copy() for name, column in self.layout.columns.items()}

    def from_coordinates(
        self, coordinates: FloatArray, anchor: float
    ) -> tuple[FloatArray, FloatArray]:
        points, log_prior = kernels.points_and_prior(np.ascontiguousarray(coordinates), self.frame)
        return points, log_prior + self.log_constant

    def to_coordinates(self, points: FloatArray, anchor: float) -> FloatArray:
        (weight, mean, sd), (_, means, sds) = np.split(points, 3, axis=1), self.first
        ratios = np.log(weight[:, 1:] / weight[:, :1])
        return np.hstack([ratios, (mean - means) / sds, np.log(sd / sds)])

    def starts(self) -> FloatArray:
        return self.to_coordinates(self.first.reshape(1, -1), self.anchor)

    def first_spreads(self) -> FloatArray:
        return np.tile((self.total * self.first[0]) ** -0.5, 3)[1:]

    def tidy(self, points: FloatArray) -> FloatArray:
        return in_order(points.reshape(len(points), 3, -1))

    def edges(self, stated: FloatArray) -> FloatArray:
        """Each component's own, but for those that fall within the cells of a narrower one."""
        weight, mean, sd = stated.reshape(3, -1)
        reach = np.maximum(
            -ndtri(np.minimum(_OUTER_COUNT / self.total / weight, 0.5)), _LEAST_REACH
        )
        steps = math.ceil(reach.max() / _CELL_SPAN)
        scores = _CELL_SPAN * np.arange(-steps, steps + 1)
        edges = mean[:, None] + sd[:, None] * scores
        within = np.abs(edges[..., None] - mean) < reach * sd
        own = np.abs(scores) < reach[:, None] + _CELL_SPAN / 2
        return self.law.back(edges[own & ~(within & (sd < sd[:, None, None])).any(axis=2)])

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        weight, mean, sd = np.split(points, 3, axis=1)
        means = np.exp(mean + sd**2 / 2) if self.law.of_logs else mean
        return self.for_each_row((weight * means).sum(axis=1, keepdims=True), X)

    def distribution(self, stated: FloatArray) -> Any:
        from mmlfit.distributions.scipy_extensions import lognormal_mixture, normal_mixture

        return (lognormal_mixture if self.law.of_logs else normal_mixture)(*stated.reshape(3, -1))


def in_order(mixtures: FloatArray) -> FloatArray:
    """From (m, 3, components) to points whose means rise."""
    order = np.argsort(mixtures[:, 1], axis=1)[:, None]
    return np.take_along_axis(mixtures, order, axis=2).reshape(len(mixtures), -1)
