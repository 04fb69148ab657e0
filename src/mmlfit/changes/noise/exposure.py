"""What multiplies the rate of counts, or the odds of 0/1 data and of zeros: here, a season."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple, cast

import numpy as np

from mmlfit.changes.contract import NoiseType
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.fits import CutFit, Setup
from mmlfit.changes.pattern import SEASON_NAMES, SIZE_COST, blocks_cost, paced
from mmlfit.changes.seasons import phase_blocks
from mmlfit.changes.segments.counts import LONGEST_STEP, CountSeries, DiscreteSegments
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.transforms import gaussian_transform
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.priors import RatePrior, new_track
from mmlfit.kernels.cutpoints.segments import table_weights
from mmlfit.kernels.cutpoints.track import Track

# The prior's sd is no less than this, and this is the error, for an effect with unit curvature, of
# taking its divergence to be quadratic. Tests hold it against quadrature.
_LEAST_SD, _ERROR = 0.05, 0.5
# A phase with no rows counts as so many.
_UNVISITED = 1e-9


class Exposure(NoiseType, ABC):
    """It adds to each row's offset: its log rate or log odds, beside that of its segment."""

    suits, iterates = DiscreteSegments, True

    @abstractmethod
    def added(self, setup: Setup) -> FloatArray:
        """Its own part of the offsets."""

    def earlier(self, setup: Setup) -> Any:
        """The part of the noise types before it."""
        return _offsets(setup, takewhile(lambda noise: noise != self, setup.family.noise))

    def exposed(self, setup: Setup, state: Any) -> Setup:
        setup = setup.updated(self, state, setup.track)
        return discrete(setup)[0].exposed(setup, _offsets(setup, setup.family.noise))


def discrete(setup: Setup) -> tuple[DiscreteSegments, CountSeries]:
    return cast(DiscreteSegments, setup.family.segments), cast(CountSeries, setup.data)


def row_derivatives(fit: CutFit) -> tuple[FloatArray, FloatArray]:
    """The log-likelihood's slope and curvature in each row's offset."""
    segments, data = discrete(fit)
    means, information, gain = segments.row_moments(fit)
    return np.where(data.seen, (data.counts - means) * gain, 0), information * data.seen


def _offsets(setup: Setup, noises: Iterable[NoiseType]) -> Any:
    return sum(
        one.added(setup) for one in noises if isinstance(one, Exposure) and one in setup.state
    )


class Effects(NamedTuple):
    """``blocks`` numbers each phase, and ``values``, (columns, blocks), are normal logarithms."""

    blocks: IntArray
    values: FloatArray

    @property
    def variance(self) -> FloatArray:
        return (self.values**2).mean(axis=1, keepdims=True) + _LEAST_SD**2


@dataclass(frozen=True)
class DiscreteSeason(Exposure):
    """Its state is `Effects`. ``naming`` is the cost of its period. ``pace`` is a `Pattern`'s."""

    period: int
    naming: float
    pace: float = 1.0
    parameter: str = SEASON_NAMES[0]

    @property
    def clause(self) -> str:  # type: ignore[override]
        return f"season {self.period}"

    def guess(self, setup: Setup) -> Setup:
        """Each phase has its own effect, or runs of them share one if that is shorter."""
        segments, data = discrete(setup)
        blocks, columns = np.arange(self.period), slice(len(data.value))
        rows = np.where(data.seen, data.counts, 0), data.seen
        totals, visits = self._totals(data, blocks, rows)
        prior = RatePrior.of(data.shape, data.shape / data.mean)

        def track(totals: FloatArray, visits: FloatArray) -> Track:
            weight = visits[columns] + _UNVISITED
            return new_track(prior, totals[columns] / weight, weight=weight)

        def weight(track: Track) -> float:
            return table_weights(track, summarise(track, np.arange(track.value.shape[1] + 1))).sum()

        if (runs := phase_blocks(phases := track(totals, visits))).any():
            merged = self._totals(data, runs, rows)
            if weight(track(*merged)) - blocks_cost(self.period, runs.max() + 1) > weight(phases):
                blocks, (totals, visits) = runs, merged
        values = segments.link(totals, visits)
        return self.exposed(setup, Effects(blocks, values - values.mean(axis=1, keepdims=True)))

    def added(self, setup: Setup) -> FloatArray:
        blocks, values = setup.state[self]
        return values.take(blocks[self._phases(setup.data)], axis=1)

    def complete(self, fit: CutFit) -> CutFit:
        effects = fit.state[self]
        columns, size = effects.values.shape
        shape = blocks_cost(self.period, size) if size < self.period else 0.0
        error = (
            _ERROR * (1 / (1 + fit.measured(self._slopes)[1])).sum()
            + fit.dimension * size / fit.data.n
        )
        return fit.charged(self.naming + math.log(2) + shape + columns * SIZE_COST, error)

    def improve(self, fit: CutFit) -> CutFit:
        effects, (score, curvature) = fit.state[self], fit.measured(self._slopes)
        step = (score - effects.values / effects.variance) / (curvature + 1 / effects.variance)
        values = effects.values + step.clip(-LONGEST_STEP, LONGEST_STEP)
        values -= values.mean(axis=1, keepdims=True)
        return cast(CutFit, self.exposed(fit, effects._replace(values=values)))

    def log_z(self, fit: CutFit, b: Any, exponent: float) -> Any:
        """The effects have mean 0, since the segments hold the level."""
        effects, curvature = (
            fit.state[self],
            fit.measured(self._slopes)[1] * fit.state[self].variance,
        )
        sizes = effects.values / np.sqrt(effects.variance)
        level = gaussian_transform(b, curvature.mean(axis=1), np.zeros(len(sizes)))
        return gaussian_transform(b, curvature.ravel(), sizes.ravel()) - level

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        effects = fit.state[self]
        return {self.parameter: np.exp(effects.values[: len(fit.data.value), effects.blocks])}

    def _slopes(self, fit: CutFit) -> list[FloatArray]:
        """The log-likelihood's slope and curvature in each effect."""
        return self._totals(fit.data, fit.state[self].blocks, fit.measured(row_derivatives))

    def _phases(self, data: StandardSeries) -> IntArray:
        return paced(data.beats(), self.pace) % self.period

    def _totals(self, data: StandardSeries, blocks: IntArray, tables: Any) -> list[FloatArray]:
        own, size = blocks[self._phases(data)], int(blocks.max()) + 1
        return [np.array([np.bincount(own, row, size) for row in table]) for table in tables]
