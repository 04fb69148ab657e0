"""A family's likelihood and divergence on a sample, both as sums over cells.

The divergence is that between the chances of a few dozen cells, cut at the stated distribution's
quantiles. It is exact for coarsely rounded values and for counts. For the others it falls short by
under 1%, and unlike a quadrature of densities it is never negative and minds no kink or pole.
"""

import math
from abc import abstractmethod
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import HUGE
from mmlfit.distributions.cells import Cells, Tally, rated
from mmlfit.distributions.integral import Effort, Integral, importance_sample
from mmlfit.distributions.laws import Arguments, Formulas
from mmlfit.distributions.peak import PosteriorPeak, find_peak
from mmlfit.distributions.sample import SampleValues
from mmlfit.inference.sampling.points import resample
from mmlfit.models.contract import Problem, in_blocks
from mmlfit.models.layout import Layout

# The outermost cells expect so many of the n values. One that expects under half as many is left
# out, so an end of the support is felt only where a sample could show it.
_OUTER_COUNT = 0.002
# Cells serve two points that differ by no more values than this where either one's support ends.
_MOST_MOVED = 0.01
# Cells span this many normal deviations, and so lose a twelfth of its square of the divergence.
_CELL_SPAN = 0.25
# Density times width moves a scale by sqrt(2 n) (width / spread)**2 / 24 of its own deviation.
# Above this value of sqrt(n) (width / spread)**2, that is over 0.02, and cells take their masses.
_FINE = 0.35
# So they do if one value has this share. On a third, Student's t has no bound to its density.
_TIED = 0.25
# The search for a peak leaves less than this to gain, in nats.
_HIGHER = 0.5
# Draws for users need no more accuracy than this, for each coordinate.
_DRAWS_TOLERANCE = 0.02
# As many points are cheap as so many terms of the likelihood allow, within this range.
_CHEAP_TERMS, _CHEAP_RANGE = 1 << 18, (512, 4096)
# A batch of more numbers than this is split into blocks.
_ONE_BLOCK = 1 << 16


class Target(NamedTuple):
    """The prior times ``exp(-energy)``, where the energy is ``top`` less a tally's log-likelihood.

    The data's own tally gives the posterior, and the counts that a point expects give its ball.
    ``anchor`` is the lowest upper edge, below which a threshold must lie.
    """

    tally: Tally
    top: float
    anchor: float


class Expected(NamedTuple):
    """The reports that data from near one point could give: cells, and each one's chance.

    ``chance`` is that a value in the cell is reported as that cell, or 0 if none is expected there.
    Under censoring those chances are estimates, and a distribution's reports need not add up to n.
    So each cell's count is taken as Poisson, with its mass times its entry in ``rates`` as the
    mean, which keeps the divergence from falling below 0.
    """

    cells: Cells
    chance: FloatArray
    rates: FloatArray | None
    anchor: float


class CellProblem(Problem):
    """Samplers work in *coordinates*, which are unbounded and in which the posterior is smooth.

    A threshold's coordinate is the logarithm of its gap below an ``anchor``.
    """

    law: Formulas
    rough_cells = 0.005
    """The error of the penalty for each coordinate, in nats, that the cells' width causes."""
    has_free_end = False
    """Whether the parameters move an end of the support."""

    def __init__(
        self, data: SampleValues, layout: Layout, spread: float, ends: tuple[float, ...]
    ) -> None:
        """The density bends within a ``spread``, and may have poles at the ``ends``."""
        super().__init__(np.empty(0), layout, data.precision)
        self.total, self.n = data.n, round(data.n)
        self.shape, self.step, self.on_grid = (self.n,), data.precision, data.rounded
        self.middle, self.origin = data.robust[0], data.low - data.precision / 2
        self.censoring = data.censoring
        wide = data.n**0.5 * (data.precision / spread) ** 2 > _FINE
        self.coarse = not self.discrete and (wide or data.commonest_share > _TIED)
        self.ends = () if self.discrete else ends
        self.anchor = data.anchor
        self.observed = Target(data.tally(False, self.coarse, self.ends), 0.0, data.anchor)
        self.cheap = int(np.clip(_CHEAP_TERMS // self.observed.tally.size, *_CHEAP_RANGE))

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

    def edges(self, stated: FloatArray) -> FloatArray:
        """Where to cut: at even steps of the normal score."""
        return self.law.quantiles(_even_chances(self.total), self.arguments(stated[None]))[0]

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        return -self.energy(self.observed, points)

    def whole_tally(self, data: SampleValues) -> Tally:
        """Of the values themselves and not their summary, with every rounded one as its cell."""
        return data.tally(True, self.coarse or (self.on_grid and not self.discrete), self.ends)

    def energy(self, target: Target, points: FloatArray) -> FloatArray:
        tally = target.tally
        with np.errstate(all="ignore"):
            logs = _in_blocks(
                lambda block: tally.log_likelihood(self.law, self.arguments(block)),
                points,
                tally.size,
            )
        return np.where(np.abs(logs) < HUGE, target.top - logs, np.inf)

    def measure(self, target: Target, coordinates: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The log-prior and the energy."""
        points, log_prior = self.from_coordinates(coordinates, target.anchor)
        return log_prior, self.energy(target, points)

    def expected(self, stated: FloatArray) -> Expected:
        with np.errstate(all="ignore"):
            edges = self.edges(stated)
        edges = edges[np.isfinite(edges)]
        # Beside a pole, quantiles crowd within the cell of one float.
        if self.on_grid or np.diff(np.sort(edges)).min() < self.step:
            # Each edge moves to its cell's top. The ends, and cells with several, keep both sides.
            tops, crowd = np.unique(np.ceil((edges - self.origin) / self.step), return_counts=True)
            crowd[[0, -1]] += 1
            edges = self.origin + self.step * np.append(tops, tops[crowd > 1] - 1)
        low, high, chance = self._reports(edges)
        cells = Cells.of(low, high, self.middle, self.step)
        masses = self.log_masses(cells, stated[None])[0]
        kept = self.total * chance * np.exp(masses) > _OUTER_COUNT / 2
        # Thin cells between heavy ones count too; only the outer ones can lie past the support.
        kept |= (
            (chance > 0) & (low > low[kept].min()) & (high < high[kept].max()) & (masses > -HUGE)
        )
        anchor = float(high[kept].min())
        if self.censoring is None:
            return Expected(cells.only(kept), chance[kept], None, anchor)
        used = chance > 0
        return Expected(cells.only(used), (chance * kept)[used], self.total * chance[used], anchor)

    def covers(self, expected: Expected, first: FloatArray, stated: FloatArray) -> bool:
        """Whether the first point's cells serve another. They cannot follow an end that moves."""
        if not self.has_free_end:
            return True
        with np.errstate(all="ignore"):
            both = self.arguments(np.array([first, stated]))
            below = self.total * self.law.tail(expected.cells.edges[1:-1], both, False)
        beyond = np.minimum(below, self.total - below)
        return not (
            np.ptp(beyond, axis=0)[beyond.min(axis=0) < 2 * _OUTER_COUNT] > _MOST_MOVED
        ).any()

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
                len(cells.low),
            )

    def counts_from(self, expected: Expected, stated: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The counts that each stated point expects, (s, cells), and their log-likelihood there.

        The divergence to a point is that log-likelihood, less theirs at the point.
        """
        logs = self.log_masses(expected.cells, stated)
        shares, rate = np.exp(logs) * expected.chance, rated(logs, expected.rates)
        reports = self.total if expected.rates is None else rate
        with np.errstate(all="ignore"):
            scale = reports / shares.sum(axis=1)
            counts = shares * scale[:, None]
            top = (counts * logs).sum(axis=1) + reports * np.log(scale / self.total)
        return counts, top - rate

    def around(self, stated: FloatArray, expected: Expected) -> Target:
        """The target whose energy is the divergence from this point."""
        (counts,), (top,) = self.counts_from(expected, stated[None])
        return Target(Tally(expected.cells, counts, rates=expected.rates), top, expected.anchor)

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        return self.energy(self.around(stated, self.expected(stated)), points)

    def posterior_peak(self) -> PosteriorPeak | None:
        """None if no start can have given the data."""
        starts = self.starts()
        heights = np.subtract(*self.measure(self.observed, starts))
        if heights.max() == -np.inf:
            return None
        return self.peak(self.observed, starts[heights.argmax()], np.diag(self.first_spreads()))

    def peak(self, target: Target, start: FloatArray, factor: FloatArray) -> PosteriorPeak:
        return find_peak(lambda rows: np.subtract(*self.measure(target, rows)), start, factor)

    def integral(self, target: Target, peak: PosteriorPeak, effort: Effort) -> Integral:
        measure = partial(self.measure, target)
        return importance_sample(measure, peak, self.first_spreads(), effort, self.cheap)

    def best_peak(self, peak: PosteriorPeak, posterior: Integral) -> PosteriorPeak:
        """This one, unless the posterior's sample has found a higher."""
        states = posterior.points.latent
        heights = self.from_coordinates(states, self.anchor)[1] - posterior.points.energy
        if heights.max() <= peak.height + _HIGHER:
            return peak
        return PosteriorPeak(states[heights.argmax()], posterior.peak.factor, heights.max())

    def ball_integral(
        self, target: Target, stated: FloatArray, posterior: Integral, effort: Effort
    ) -> Integral:
        """The target is `around` the stated point, and much like the posterior.

        A point stated far out in its prior can be a poorer start than the posterior's peak.
        """
        mode = self.from_coordinates(posterior.peak.centre[None], self.anchor)[0]
        starts = self.to_coordinates(np.vstack([stated, mode]), target.anchor)
        start = starts[np.subtract(*self.measure(target, starts)).argmax()]
        peak = self.peak(target, start, posterior.peak.factor)
        return self.integral(target, peak._replace(factor=peak.factor * posterior.widening), effort)

    def tilted(self, stated: FloatArray, size: int, rng: np.random.Generator) -> FloatArray:
        target = self.around(stated, self.expected(stated))
        start = self.to_coordinates(stated[None], target.anchor)[0]
        peak = self.peak(target, start, np.diag(self.first_spreads()))
        return self.draws(target, peak, size, rng)

    def posterior_draws(
        self, peak: PosteriorPeak, size: int, rng: np.random.Generator
    ) -> FloatArray:
        return self.draws(self.observed, peak, size, rng)

    def draws(
        self, target: Target, peak: PosteriorPeak, size: int, rng: np.random.Generator
    ) -> FloatArray:
        effort = Effort(_DRAWS_TOLERANCE * len(peak.centre), 1, rng, min(size, self.cheap))
        sample = self.integral(target, peak, effort).points
        chosen = rng.permutation(resample(sample.weights, size, rng))
        return self.from_coordinates(sample.latent[chosen], target.anchor)[0]

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        values = self.distribution(stated).rvs(self.n, random_state=rng)
        return self.rounded(values.astype(np.float64))


@lru_cache(maxsize=1)
def _even_chances(n: float) -> FloatArray:
    reach = -ndtri(_OUTER_COUNT / n)
    return ndtr(np.linspace(-reach, reach, 1 + math.ceil(2 * reach / _CELL_SPAN)))


def _in_blocks(function: Any, points: FloatArray, columns: int) -> FloatArray:
    """Most batches are one block, for which splitting would cost as much as the work."""
    small = len(points) * columns < _ONE_BLOCK
    return function(points) if small else in_blocks(function, points, 8 * columns)
