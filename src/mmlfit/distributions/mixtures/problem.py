"""A mixture of a given size, with its priors, fitted to the summary of a sample."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.transforms import SCALE_RANGE
from mmlfit.distributions.cells import Cells, Tally, rated
from mmlfit.distributions.integral import Effort, Integral
from mmlfit.distributions.laws import Arguments
from mmlfit.distributions.mixtures.chains import Landscape, chain_sample
from mmlfit.distributions.mixtures.law import MixtureLaw
from mmlfit.distributions.mixtures.priors import (
    FARTHEST_MEAN,
    MEANS_SPREAD,
    SimilarScales,
    SortedMeans,
    unblurred_logs,
)
from mmlfit.distributions.mixtures.screen import FEWEST_IN_COMPONENT, MixtureScreen, RoughMixtures
from mmlfit.distributions.mixtures.sums import Columns, column_logs
from mmlfit.distributions.mixtures.walk import ScalePrior, log_prior_constant, unpacked
from mmlfit.distributions.peak import PosteriorPeak
from mmlfit.distributions.problem import CellProblem, Target
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Dirichlet

# Cells span this many of a component's deviations. They reach to where it expects so many values
# further out, and at least so many deviations.
_CELL_SPAN, _OUTER_COUNT, _LEAST_REACH = 0.45, 0.02, 2.5
# Every component is blurred by this share of EM's narrowest, or a few tied values, or one point of
# a summary, would make a mode of the posterior. Among heaps the blur is nearly their width, which
# is EM's own limit, so that both see the same modes.
_LEAST_SHARE, _HEAP_SHARE = 0.4, 0.98
# Chains start among so many draws near the peak, and as many near EM's rivals.
_FIRST_DRAWS = 128
# They start again, up to so many times, at a mode with so many nats more mass than they had found.
_MOST_RESTARTS, _FAR_BETTER = 3, 1.0
# A ball's chains start among so many states, whose divergence is under so many nats a coordinate.
_BALL_STARTS, _FAR_EACH = 256, 2


class NormalMixture(CellProblem):
    """Points hold the weights, the means and the standard deviations.

    Coordinates are those of `walk`, in units of the means' prior.
    """

    law: MixtureLaw
    rough_cells = 0.01

    def __init__(self, screen: MixtureScreen, found: RoughMixtures) -> None:
        data, of_logs = screen.data, screen.law.of_logs
        self.law, self.first = screen.law, found.parts
        (_, means, sds), count = self.first, found.size
        centre, sd = data.log_moments if of_logs else data.moments
        spread = max(MEANS_SPREAD * sd, np.abs(means - centre).max() / FARTHEST_MEAN)
        unit, self.centre, self.spread = np.exp(np.log(sds).mean()), centre, spread
        least = max(_LEAST_SHARE * sds.min(), _HEAP_SHARE * data.heap_width(of_logs))
        self.rivals = screen.rivals(found, least)
        priors = {
            "weight": Dirichlet(np.ones(count)),
            "mean": SortedMeans(centre, spread, count),
            "sd": SimilarScales(unit, count, least),
        }
        widths = np.exp(means) * np.minimum(sds, 1) if of_logs else sds
        super().__init__(data, Layout(priors), widths.min(), (0.0,) * of_logs)
        low, high = np.log(np.multiply(SCALE_RANGE, unit / spread)).tolist()
        self.scales = ScalePrior(low, high, float(least / spread) ** 2)
        self.log_constant = log_prior_constant(count)

    def landscape(self, target: Target) -> Landscape:
        columns, log_units = self._columns(target.tally)
        return Landscape(columns, self.scales, self.log_constant, target.top - log_units)

    def energy(self, target: Target, points: FloatArray) -> FloatArray:
        columns, log_units = self._columns(target.tally)
        logs = column_logs(columns, self._standard(points))
        return target.top - log_units - logs @ columns.counts + rated(logs, target.tally.rates)

    def log_masses(self, cells: Cells, points: FloatArray) -> FloatArray:
        columns = self._columns(Tally(cells, np.zeros(len(cells.low))))[0]
        return column_logs(columns, self._standard(points))

    def _columns(self, tally: Tally) -> tuple[Columns, float]:
        return self.law.columns(tally, self.centre, self.spread)

    def _standard(self, points: FloatArray) -> FloatArray:
        mixtures = points.reshape(-1, *self.first.shape) - [[0], [self.centre], [0]]
        mixtures[:, 1:] /= self.spread
        return mixtures

    def integral(self, target: Target, peak: PosteriorPeak, effort: Effort) -> Integral:
        """If a chain finds a far better mode than EM did, the others lag, so all restart there."""
        rivals = self.rivals[np.arange(_FIRST_DRAWS) % len(self.rivals)]
        noise = effort.rng.standard_normal((_FIRST_DRAWS, len(peak.centre)))
        others = self.to_coordinates(rivals, self.anchor) + self._spreads(rivals) * noise
        found = self._chains(target, peak, others, effort)
        for _ in range(_MOST_RESTARTS if target is self.observed else 0):
            better = self._higher_peak(found.peak, found)
            if better.log_mass < max(found.peak.log_mass, found.points.log_z) + _FAR_BETTER:
                break
            found = self._chains(target, better, others[:0], effort)
        return found

    def _chains(
        self, target: Target, peak: PosteriorPeak, others: FloatArray, effort: Effort
    ) -> Integral:
        noise = effort.rng.standard_normal((2 * _FIRST_DRAWS, len(peak.centre)))
        near = peak.centre + noise @ peak.factor.T
        # A draw along a direction that only seemed flat would take long to come back.
        near = near[np.argsort(-np.subtract(*self.measure(target, near)))[:_FIRST_DRAWS]]
        points, log_prior = self.from_coordinates(np.vstack([near, others]), self.anchor)
        starts = self.to_coordinates(points[log_prior > -np.inf], self.anchor)
        sample, error = chain_sample(self.landscape(target), starts, effort)
        return Integral(sample, peak, error)

    def _higher_peak(self, peak: PosteriorPeak, posterior: Integral) -> PosteriorPeak:
        """Random states lie well below their own peak, so a higher one shows a better mode."""
        if (higher := super().best_peak(peak, posterior)) is peak:
            return peak
        return self.peak(self.observed, higher.centre, np.diag(self.first_spreads()))

    def best_peak(self, peak: PosteriorPeak, posterior: Integral) -> PosteriorPeak:
        rival = self._higher_peak(peak, posterior)
        point = self.from_coordinates(rival.centre[None], self.anchor)[0][0]
        populous = point[self.layout.columns["weight"]].min() * self.total >= FEWEST_IN_COMPONENT
        return rival if populous and rival.log_mass > peak.log_mass else peak

    def ball_integral(
        self, target: Target, stated: FloatArray, posterior: Integral, effort: Effort
    ) -> Integral:
        """The posterior's chains have already spread into the corners, which the ball shares.

        Those in modes that give other distributions are put back beside the stated point.
        """
        states = posterior.points.latent[:: -(-len(posterior.points.latent) // _BALL_STARTS)].copy()
        far = ~(self.measure(target, states)[1] < _FAR_EACH * states.shape[1])
        noise = effort.rng.standard_normal(states.shape)[far] * self._spreads(
            stated.reshape(1, 3, -1)
        )
        states[far] = self._in_order(self.to_coordinates(stated[None], self.anchor) + noise)
        sample, error = chain_sample(self.landscape(target), states, effort, spread=True)
        return Integral(sample, posterior.peak, error)

    def _in_order(self, coordinates: FloatArray) -> FloatArray:
        return self.to_coordinates(self.from_coordinates(coordinates, self.anchor)[0], self.anchor)

    def arguments(self, points: FloatArray) -> Arguments:
        return {name: points[:, column] for name, column in self.layout.columns.items()}

    def from_coordinates(
        self, coordinates: FloatArray, anchor: float
    ) -> tuple[FloatArray, FloatArray]:
        """Coordinates in any order give the point whose means rise."""
        mixtures, log_prior = unpacked(np.ascontiguousarray(coordinates), self.scales)
        with np.errstate(over="ignore"):
            mixtures[:, 2] = np.sqrt(np.exp(2 * mixtures[:, 2]) + self.scales.blur)
            mixtures[:, 1:] *= self.spread
        mixtures[:, 1] += self.centre
        return mixtures.reshape(-1, self.layout.width), log_prior + self.log_constant

    def to_coordinates(self, points: FloatArray, anchor: float) -> FloatArray:
        mixtures = self._standard(points)
        mixtures[:, 0] = np.log(mixtures[:, 0] / mixtures[:, 0, :1])
        mixtures[:, 2] = unblurred_logs(mixtures[:, 2], self.scales.blur)
        return mixtures.reshape(-1, self.layout.width)[:, 1:].copy()

    def starts(self) -> FloatArray:
        return self.to_coordinates(self.first[None], self.anchor)

    def first_spreads(self) -> FloatArray:
        return self._spreads(self.first[None])[0]

    def _spreads(self, mixtures: FloatArray) -> FloatArray:
        """Of each coordinate, if each value's component were known."""
        units = np.ones(mixtures.shape)
        units[:, 1] = mixtures[:, 2] / self.spread
        return (units / np.sqrt(self.total * mixtures[:, :1])).reshape(len(mixtures), -1)[:, 1:]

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
