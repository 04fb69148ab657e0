"""A season in counts, which multiplies their rate, or in 0/1 data, which multiplies their odds."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from mmlfit.changes.contract import NoiseType
from mmlfit.changes.fits import CutFit, Setup
from mmlfit.changes.pattern import SIZE_COST, blocks_cost
from mmlfit.changes.pieces import Pieces
from mmlfit.changes.seasons import phase_blocks
from mmlfit.changes.segments.counts import CountSeries, DiscreteSegments
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.transforms import gaussian_transform
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.priors import RatePrior, new_track
from mmlfit.kernels.cutpoints.segments import table_weights

# No step of Newton's moves an effect further than this.
_LONGEST_STEP = 1.5
# The prior's sd is no less than this, and this is the error, for an effect with unit curvature, of
# taking its divergence to be quadratic. Tests hold it against quadrature.
_LEAST_SD, _ERROR = 0.05, 0.5


class Effects(NamedTuple):
    """``blocks`` numbers each phase, and ``values``, (columns, blocks), are normal logarithms."""

    blocks: IntArray
    values: FloatArray

    @property
    def variance(self) -> FloatArray:
        return (self.values**2).mean(axis=1, keepdims=True) + _LEAST_SD**2


@dataclass(frozen=True)
class DiscreteSeason(NoiseType):
    """Its state is `Effects`. ``naming`` is the cost of its period."""

    period: int
    naming: float
    suits, iterates = DiscreteSegments, True

    @property
    def clause(self) -> str:  # type: ignore[override]
        return f"season {self.period}"

    def guess(self, setup: Setup) -> Setup:
        """Each phase has its own effect, or runs of them share one if that is shorter."""
        data = cast(CountSeries, setup.data)
        phases = Effects(np.arange(self.period), data.counts)
        totals = self._totals(data, phases, data.counts)
        visits = self._totals(data, phases, ~np.isnan(data.counts)) + 1e-9
        prior = RatePrior.of(data.shape, data.shape / data.mean)
        track = new_track(prior, totals / visits, weight=visits)
        blocks = phase_blocks(track)
        merged: list[Any] = [
            np.array([np.bincount(blocks, row) for row in one]) for one in (totals, visits)
        ]
        joined = new_track(prior, merged[0] / merged[1], weight=merged[1])
        weights = [
            table_weights(one, summarise(one, np.arange(one.value.shape[1] + 1))).sum()
            for one in (track, joined)
        ]
        if blocks.any() and weights[1] - blocks_cost(self.period, blocks.max() + 1) > weights[0]:
            totals, visits = merged
        else:
            blocks = phases.blocks
        values = cast(DiscreteSegments, setup.family.segments).link(totals, visits)
        return self._exposed(setup, Effects(blocks, values - values.mean(axis=1, keepdims=True)))

    def complete(self, fit: CutFit) -> CutFit:
        effects = fit.state[self]
        columns, size = effects.values.shape
        shape = blocks_cost(self.period, size) if size < self.period else 0.0
        error = _ERROR * (1 / (1 + self._slopes(fit)[1])).sum() + fit.dimension * size / fit.data.n
        return fit.charged(self.naming + math.log(2) + shape + columns * SIZE_COST, error)

    def improve(self, fit: CutFit) -> CutFit:
        effects, (score, curvature) = fit.state[self], self._slopes(fit)
        step = (score - effects.values / effects.variance) / (curvature + 1 / effects.variance)
        values = effects.values + step.clip(-_LONGEST_STEP, _LONGEST_STEP)
        values -= values.mean(axis=1, keepdims=True)
        return cast(CutFit, self._exposed(fit, effects._replace(values=values)))

    def log_z(self, fit: CutFit, b: Any, exponent: float) -> Any:
        """The effects have mean 0, since the segments hold the level."""
        effects, curvature = fit.state[self], self._slopes(fit)[1] * fit.state[self].variance
        sizes = effects.values / np.sqrt(effects.variance)
        level = gaussian_transform(b, curvature.mean(axis=1), np.zeros(len(sizes)))
        return gaussian_transform(b, curvature.ravel(), sizes.ravel()) - level

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        effects = fit.state[self]
        return {"season": np.exp(effects.values[:, effects.blocks])}

    def described(self, fit: CutFit, pieces: Pieces) -> Pieces:
        data, means = cast(CountSeries, fit.data), fit.family.segments.row_moments(fit)[0]  # type: ignore[attr-defined]
        return pieces._replace(curve=data.as_standard(means))

    def _exposed(self, setup: Setup, effects: Effects) -> Setup:
        offsets = effects.values.take(effects.blocks[setup.data.beats() % self.period], axis=1)
        exposed = cast(DiscreteSegments, setup.family.segments).exposed(setup, offsets)
        return replace(exposed, state=exposed.state | {self: effects})

    def _slopes(self, fit: CutFit) -> tuple[FloatArray, FloatArray]:
        """The log-likelihood's slope and curvature in each effect."""
        data, effects = cast(CountSeries, fit.data), fit.state[self]
        means, information, gain = cast(DiscreteSegments, fit.family.segments).row_moments(fit)
        score = (data.counts - means) * gain
        return self._totals(data, effects, score), self._totals(
            data, effects, information + 0 * score
        )

    def _totals(self, data: CountSeries, effects: Effects, rows: Any) -> FloatArray:
        blocks, size = effects.blocks[data.beats() % self.period], effects.blocks.max() + 1
        return np.array([np.bincount(blocks, row, size) for row in np.nan_to_num(rows * 1.0)])
