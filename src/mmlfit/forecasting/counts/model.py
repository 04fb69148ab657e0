"""A fitted model of counts, and the length of its message."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import exprel

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.ball import best_ball
from mmlfit.core.length import Codelength
from mmlfit.forecasting.contract import ForecastModel
from mmlfit.forecasting.counts.law import DemandLaw
from mmlfit.forecasting.counts.part import CountPart
from mmlfit.forecasting.counts.recursion import CountColumns, divergences
from mmlfit.forecasting.history import History

# The divergence is a mean over simulated series: enough for so many values, within these bounds.
_SIMULATED, _FEWEST_PATHS, _MOST_PATHS = 640, 4, 16
_UNSEEN = 2.5  # nats over the paths: a few miss the rare busy ones, as seen against many
_FADING = 0.2  # A trend goes on in all for this share of the time that it has lasted.
# Neighbouring phases are alike, so a season of so many steps also has a curve: lines between knots
# that are so many steps apart, or so many in all. Real series did about as well with 8 to 24.
_SMOOTH_SEASON, _KNOT_GAP, _MOST_KNOTS = 12, 3, 12
_MOST_PHASES = 200  # A longer season, such as a year of days, has the curve alone.
_LEAST_RATIO = 1 + 1e-6  # Rounding must not leave a variance below a Poisson's.


class CountTrend(NamedTuple):
    """The log of the rate moves by ``change`` over the fitted rows. Its slope then fades."""

    change: float = 0.0
    first: int = 0
    rows: int = 1

    def at(self, time: IntArray) -> FloatArray:
        """Over the fitted rows the factor averages about 1, as the level's prior assumes."""
        if not self.change:
            return np.zeros(time.size)
        ahead = (time + 1 - self.first) / self.rows - 1
        ahead = np.where(ahead > 0, -_FADING * np.expm1(-ahead.clip(0) / _FADING), ahead)
        return np.asarray(self.change * ahead - math.log(exprel(-self.change)))


class CountEffects(NamedTuple):
    """What multiplies the level: each of these seasons, the regressors and a trend."""

    seasons: tuple[float, ...] = ()
    centres: tuple[float, ...] = ()
    spreads: tuple[float, ...] = ()
    trend: CountTrend = CountTrend()

    @property
    def terms(self) -> int:
        return len(self.seasons) + bool(self.centres)

    def columns(self, history: History) -> CountColumns:
        time, count = np.arange(history.first, history.first + history.y.size), len(self.centres)
        scaled = (history.regressors - self.centres) / self.spreads if count else np.empty((0, 0))
        columns = [(np.full(time.size, at), one) for at, one in enumerate(scaled.T)]
        for season in self.seasons:
            turn = (time + 0.5) % season / season
            if season <= _MOST_PHASES:
                columns.append((count + (turn * int(season)).astype(np.int64), np.ones(time.size)))
                count += int(season)
            if season >= _SMOOTH_SEASON:
                knots = min(int(season) // _KNOT_GAP, _MOST_KNOTS)
                past, knot = np.modf(turn * knots)
                columns += [(count + knot, 1 - past), (count + (knot + 1) % knots, past)]
                count += knots
        effects, amounts = np.reshape(columns, (-1, 2, time.size)).transpose(1, 2, 0)
        effects, amounts = effects.astype(np.int64, order="C"), amounts.copy()
        return CountColumns(effects, amounts, count, self.trend.at(time))


@dataclass(frozen=True, eq=False)
class CountModel(ForecastModel):
    """Counts of ``step``. With ``sales``, that part says whether, and ``sizes`` how many past 1."""

    step: float
    effects: CountEffects
    sizes: CountPart
    sales: CountPart | None = None
    unrivalled: bool = False

    def ahead(self, history: History, h: int) -> DemandLaw:
        columns, (sold, sizes) = self.effects.columns(history), self._values(history)
        mean, variance = self.sizes.moments(sizes, columns, h)
        sale = self.sales.moments(sold, columns, h)[0] if self.sales else None
        return DemandLaw(mean, np.maximum(variance / mean, _LEAST_RATIO), sale, self.step)

    def one_step(self, history: History) -> DemandLaw:
        return self.ahead(history, history.y.size - 1)

    def paths(self, history: History, h: int, count: int, rng: np.random.Generator) -> FloatArray:
        columns, (sold, sizes) = self.effects.columns(history), self._values(history)
        drawn = np.ones((count, h), dtype=bool)
        if self.sales:
            drawn = self.sales.paths(sold, columns, drawn, rng) > 0
        counts = self.sizes.paths(sizes, columns, drawn, rng) + bool(self.sales)
        return np.where(drawn, counts, 0.0) * self.step

    def parameters(self, unit: float = 1.0) -> dict[str, Any]:
        grid = self.sizes.grid
        row, column = divmod(self.sizes.stated, grid.dispersions.size)
        found = {"discount": grid.discounts[row], "dispersion": grid.dispersions[column]}
        if (trend := self.effects.trend).change:
            found["growth"] = trend.change / trend.rows
        if self.sales:
            found["sale_discount"] = self.sales.grid.discounts[self.sales.stated]
        return found | {"step": self.step * unit}

    def objection(self, history: History) -> str | None:
        negative = np.fmin.reduce(history.y) < 0
        return "are not counts" if negative else super().objection(history)

    @property
    def parts(self) -> list[CountPart]:
        return [self.sales, self.sizes] if self.sales else [self.sizes]

    def length(self, history: History, seed: int) -> Codelength:
        """MML08 at the stated point. Its error is that of the simulated round-off."""
        simulated = self._divergences(history, np.random.default_rng(seed))
        count, points = simulated.shape
        means = simulated.mean(axis=0)
        near = np.flatnonzero(means < math.log(points) + 1)  # No ball reaches farther.
        ball = best_ball(means[near], np.full(near.size, -math.log(points)))
        inside = simulated[:, means <= ball.radius].mean(axis=1)
        error = math.hypot(inside.std(ddof=1) / math.sqrt(count), _UNSEEN / count)
        density = (np.count_nonzero(history.observed) - 1) * math.log(self.step)
        detail = density - sum(part.log_likelihoods.max() for part in self.parts) + ball.round_off
        one_part = density + sum(part.one_part for part in self.parts)
        return Codelength(ball.assertion, float(detail), ball.round_off, one_part, error)

    def _divergences(self, history: History, rng: np.random.Generator) -> FloatArray:
        """(paths, points) over the product of the parts' grids, on which their divergences add."""
        count = min(max(_SIMULATED // history.y.size, _FEWEST_PATHS), _MOST_PATHS)
        columns, (sold, sizes) = self.effects.columns(history), self._values(history)
        drawn, of_sales = np.tile(history.observed, (count, 1)), np.zeros((count, 1))
        drawn[:, 0], sizes[1:] = False, np.nan
        if self.sales:
            paths = self.sales.paths(sold, columns, drawn, rng, stated=True)
            of_sales = divergences(paths, columns, self.sales.grid, self.sales.stated)
            drawn &= paths > 0
        paths = self.sizes.paths(sizes, columns, drawn, rng, stated=True)
        of_sizes = divergences(paths, columns, self.sizes.grid, self.sizes.stated)
        return (of_sales[:, :, None] + of_sizes[:, None]).reshape(count, -1)

    def _values(self, history: History) -> tuple[FloatArray, FloatArray]:
        counts = np.rint(history.y / self.step)
        return split(counts) if self.sales else (counts, counts)


def split(counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Whether each row had a sale; and its size past 1, or a gap where it had none."""
    return np.sign(counts), np.where(counts > 0, counts - 1, np.nan)
