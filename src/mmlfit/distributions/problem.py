"""A family's likelihood and divergence on a sample, both as sums over cells.

The divergence is that between the chances of a few dozen cells, cut at the stated distribution's
quantiles. It is exact for coarsely rounded values and for counts. For the others it falls short by
under 1%, and unlike a quadrature of densities it is never negative and minds no kink or pole.
"""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import HUGE
from mmlfit.core.intervals import Intervals
from mmlfit.distributions.cells import Cells, Tally
from mmlfit.distributions.chains import chain_sample
from mmlfit.distributions.integral import Proposal, Target, importance_sample
from mmlfit.distributions.laws import Arguments, Formulas
from mmlfit.distributions.peak import PosteriorPeak, find_peak
from mmlfit.distributions.sample import SampleValues
from mmlfit.distributions.summary import censored_among
from mmlfit.inference.sampling.points import WeightedPoints, effective_size, resample
from mmlfit.models.contract import Problem, in_blocks
from mmlfit.models.layout import Layout

# The outermost cells expect so many of the n values. One that expects under half as many is left
# out, so an end of the support is felt only where a sample could show it.
_OUTER_COUNT = 0.002
# Cells span this many normal deviations, and so lose a twelfth of its square of the divergence.
_CELL_SPAN = 0.25
# Density times width moves a scale by sqrt(2 n) (width / spread)**2 / 24 of its own deviation.
# Above this value of sqrt(n) (width / spread)**2, that is over 0.02, and cells take their masses.
_FINE = 0.35
# So they do within this many cells of an end of the support, where there may be a pole.
_NEAR_END = 10
# Uneven weights are the sign of a funnel, whose far end a sample misses with no sign in its
# scatter. Against fine grids that is up to so many nats.
_HIDDEN = 0.08
# Draws for users need no more accuracy than this.
_DRAWS_TOLERANCE = 0.02


class Integral(NamedTuple):
    """Weighted coordinates. ``error`` is that of their total mass, beyond their own scatter."""

    points: WeightedPoints
    proposal: Proposal
    error: float


class Expected(NamedTuple):
    """The reports that data from near one point could give: cells, and each one's chance.

    ``log_chance`` is that a value in the cell is reported as that cell. ``anchor`` is the lowest
    upper edge, below which a threshold must lie.
    """

    cells: Cells
    log_chance: FloatArray
    anchor: float


class CellProblem(Problem):
    """Samplers work in *coordinates*, which are unbounded and in which the posterior is smooth.

    A threshold's coordinate is the logarithm of its gap below an ``anchor``.
    """

    law: Formulas
    multimodal = False
    """Whether mass may lie far from the peak, where only long chains find it."""
    rough_cells = 0.005
    """The error of the penalty for each coordinate, in nats, that the cells' width causes."""

    def __init__(
        self, data: SampleValues, layout: Layout, spread: float, ends: tuple[float, ...]
    ) -> None:
        """The density bends within a ``spread``, and may have poles at the ``ends``."""
        super().__init__(np.empty(0), layout, data.precision)
        self.total, self.n = data.n, round(data.n)
        self.shape, self.step, self.on_grid = (self.n,), data.precision, data.rounded
        self.middle, self.origin = data.robust[0], data.low - data.precision / 2
        self.censoring = data.censoring
        self.anchor = float((data.observed.values + data.observed.above).min())
        self.coarse = self.total**0.5 * (data.precision / spread) ** 2 > _FINE
        self.ends = ends
        self.tally = self.tally_of(data.summary)

    @abstractmethod
    def arguments(self, points: FloatArray) -> Arguments:
        """The law's arguments, as columns."""

    @abstractmethod
    def from_coordinates(
        self, coordinates: FloatArray, anchor: float
    ) -> tuple[FloatArray, FloatArray]:
        """Points, and the log-density of the prior in these coordinates."""

    @abstractmethod
    def to_coordinates(self, points: FloatArray, anchor: float) -> FloatArray: ...

    @abstractmethod
    def starts(self) -> FloatArray:
        """Coordinates, of which one at least is near the posterior's peak."""

    @abstractmethod
    def first_spreads(self) -> FloatArray:
        """A guess of each coordinate's posterior deviation."""

    def held(self, stated: FloatArray) -> tuple[FloatArray, list[int]]:
        """The point moved into any corner where the message is shortest, and what that fixes."""
        return stated, []

    def tidy(self, points: FloatArray) -> FloatArray:
        """The same distributions, as users should see them."""
        return points

    def edges(self, stated: FloatArray) -> FloatArray:
        """Where to cut: at even steps of the normal score."""
        reach = -ndtri(_OUTER_COUNT / self.total)
        scores = np.linspace(-reach, reach, 1 + math.ceil(2 * reach / _CELL_SPAN))
        return self.law.quantiles(ndtr(scores), self.arguments(stated[None]))[0]

    def tally_of(self, observed: Intervals, exactly: bool = False) -> Tally:
        """With ``exactly``, every rounded value takes its cell's mass."""
        wide = censored_among(observed, self.step)
        if not self.discrete:
            wide = wide | self.coarse | (exactly and self.on_grid)
            for end in self.ends:
                wide |= np.abs(observed.values - end) < _NEAR_END * self.step
        return Tally.of(observed, wide, self.middle, self.step)

    def log_likelihood(self, points: FloatArray, tally: Tally | None = None) -> FloatArray:
        own = self.tally if tally is None else tally
        with np.errstate(all="ignore"):
            logs = _in_blocks(
                lambda block: own.log_likelihood(self.law, self.arguments(block)),
                points,
                len(own.values) + len(own.cell_counts),
            )
            return np.where(np.abs(logs) < HUGE, logs, -np.inf)

    def expected(self, stated: FloatArray) -> Expected:
        with np.errstate(all="ignore"):
            edges = self.edges(stated)
        edges = edges[np.isfinite(edges)]
        if self.on_grid:
            # Each edge moves to its cell's top. The ends, and cells with several, keep both sides.
            tops, crowd = np.unique(np.ceil((edges - self.origin) / self.step), return_counts=True)
            crowd[[0, -1]] += 1
            edges = self.origin + self.step * np.append(tops, tops[crowd > 1] - 1)
        low, high, chance = self._reports(edges)
        masses = self.log_masses(Cells.of(low, high, self.middle, self.step), stated[None])[0]
        kept = self.total * chance * np.exp(masses) > _OUTER_COUNT / 2
        # Thin cells between heavy ones count too; only the outer ones can lie past the support.
        kept |= (
            (chance > 0) & (low > low[kept].min()) & (high < high[kept].max()) & (masses > -HUGE)
        )
        cells = Cells.of(low[kept], high[kept], self.middle, self.step)
        return Expected(cells, np.log(chance[kept]), float(high[kept].min()))

    def _reports(self, edges: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The ends of all that can be reported, and the chance that a value within it is."""
        design = self.censoring
        edges = np.unique(
            np.concatenate([[-np.inf, np.inf], edges, design.steps if design else []])
        )
        if design is None:
            return edges[:-1], edges[1:], np.ones(len(edges) - 1)
        low, high = np.append(edges[:-1], design.low), np.append(edges[1:], design.high)
        return low, high, np.append(design.exact_at(edges[1:]), design.chance)

    def log_masses(self, cells: Cells, points: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            return _in_blocks(
                lambda block: cells.log_masses(self.law, self.arguments(block)),
                points,
                len(cells.near),
            )

    def counts_from(self, expected: Expected, stated: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The counts that each stated point expects, (s, cells), and their log-likelihood there.

        The divergence to a point is that log-likelihood, less theirs at the point.
        """
        logs = self.log_masses(expected.cells, stated)
        shares = np.exp(logs + expected.log_chance)
        whole = shares.sum(axis=1)
        with np.errstate(all="ignore"):
            counts = shares * (self.total / whole)[:, None]
            return counts, (counts * logs).sum(axis=1) - self.total * np.log(whole)

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        expected = self.expected(stated)
        (counts,), (top,) = self.counts_from(expected, stated[None])
        return _energy(top - self.log_masses(expected.cells, points) @ counts)

    def posterior_target(self, coordinates: FloatArray) -> tuple[FloatArray, FloatArray]:
        points, log_prior = self.from_coordinates(coordinates, self.anchor)
        return log_prior, -self.log_likelihood(points)

    def tilted_target(self, stated: FloatArray, expected: Expected) -> Target:
        (counts,), (top,) = self.counts_from(expected, stated[None])

        def target(coordinates: FloatArray) -> tuple[FloatArray, FloatArray]:
            points, log_prior = self.from_coordinates(coordinates, expected.anchor)
            return log_prior, _energy(top - self.log_masses(expected.cells, points) @ counts)

        return target

    def posterior_peak(self) -> PosteriorPeak | None:
        """None if no start can have given the data."""
        starts = self.starts()
        heights = np.subtract(*self.posterior_target(starts))
        if heights.max() == -np.inf:
            return None
        factor = np.diag(self.first_spreads())
        return peak_of(self.posterior_target, starts[heights.argmax()], factor)

    def tilted_peak(
        self, stated: FloatArray, expected: Expected, target: Target, factor: FloatArray
    ) -> PosteriorPeak:
        return peak_of(target, self.to_coordinates(stated[None], expected.anchor)[0], factor)

    def tilted(self, stated: FloatArray, size: int, rng: np.random.Generator) -> FloatArray:
        expected = self.expected(stated)
        target = self.tilted_target(stated, expected)
        factor = np.diag(self.first_spreads())
        peak = self.tilted_peak(stated, expected, target, factor)
        return self.draws(target, peak, expected.anchor, size, rng)

    def draws(
        self,
        target: Target,
        peak: PosteriorPeak,
        anchor: float,
        size: int,
        rng: np.random.Generator,
    ) -> FloatArray:
        sample = integrate(
            target, peak, _DRAWS_TOLERANCE * len(peak.centre), rng, fewest=size
        ).points
        chosen = rng.permutation(resample(sample.weights, size, rng))
        return self.tidy(self.from_coordinates(sample.latent[chosen], anchor)[0])

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        values = self.distribution(stated).rvs(self.n, random_state=rng)
        return self.rounded(values.astype(np.float64))


def peak_of(target: Target, start: FloatArray, factor: FloatArray) -> PosteriorPeak:
    return find_peak(lambda coordinates: np.subtract(*target(coordinates)), start, factor)


def integrate(
    target: Target,
    peak: PosteriorPeak,
    tolerance: float,
    rng: np.random.Generator,
    patience: float = 1.0,
    fewest: int = 0,
    chained: bool = False,
) -> Integral:
    """By importance sampling where that can be trusted, unless ``chained`` asks for chains."""
    sample, proposal, trusted = importance_sample(target, peak, tolerance, fewest, rng)
    uneven = 1 - effective_size(sample.weights) / len(sample.weights)
    hidden = _HIDDEN * uneven**2 / patience
    if trusted and not chained:
        return Integral(sample, proposal, hidden)
    sample, error = chain_sample(target, sample, proposal, tolerance, patience, rng)
    return Integral(sample, proposal, math.hypot(error, hidden))


def _energy(values: FloatArray) -> FloatArray:
    return np.where(values < HUGE**0.5, values, np.inf)


def _in_blocks(function: Any, points: FloatArray, columns: int) -> FloatArray:
    """Most batches are one block, for which splitting would cost as much as the work."""
    small = len(points) * columns < 1 << 16
    return function(points) if small else in_blocks(function, points, 8 * columns)
