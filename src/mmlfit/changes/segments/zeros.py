"""Values that are mostly zero: each segment has its share of zeros, and a level for the rest."""

import math
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from mmlfit.changes.contract import ChangeFamily
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.fits import CutFit, Setup
from mmlfit.changes.pieces import Pieces
from mmlfit.changes.segments.counts import BinarySegments, CountSeries, DiscreteSegments
from mmlfit.changes.segments.normal import ScaledSegments, scale_log_z
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.extremes import TINY
from mmlfit.kernels.cutpoints.moments import Moments, summarise
from mmlfit.kernels.cutpoints.priors import HurdlePrior, LevelPrior, prior_of, with_prior
from mmlfit.kernels.cutpoints.stated import per_row
from mmlfit.kernels.cutpoints.track import Track

# The repeated value fills at least this share of the rows, and the others lie among them in so
# many runs or more. They are no counts: their middle one is so many steps of the grid away.
_SHARE, _RUNS, _STEPS = 0.3, 6, 4
# The sizes are made normal by the best of these powers, where 0 is the logarithm.
_POWERS = 0, 1 / 3, 1
_SHARES = BinarySegments()


@dataclass(frozen=True, eq=False)
class SizeSeries(CountSeries):
    """``counts`` has a row of 0 and 1 for each column, and then a row of its sizes. Those are a
    power of the distances from the repeated value, and NaN at that value.

    ``log_scale`` turns their log-density into the series' own units.
    """

    present: FloatArray
    log_scale: float


class MostlyZero(ScaledSegments, DiscreteSegments):
    """The zeros' rows have next to no weight, so that a segment's weight counts the others.

    With offsets, its track is instead that of 0/1 data and then that of the sizes.
    """

    name, needs, odds, size = "intermittent", "a much repeated value among others", 0.2, 2

    def read(self, data: StandardSeries, chosen: bool) -> SizeSeries | None:
        if np.isnan(data.repeated).any():
            return None
        sizes, present, log_scale = np.full_like(data.value, np.nan), np.empty_like(data.value), 0.0
        for c, column in enumerate(data.value):
            zero = data.repeated[c]
            others = (column != zero) & ~np.isnan(column)
            runs, count = np.count_nonzero(others[1:] > others[:-1]), np.count_nonzero(others)
            if count < 2 or not (chosen or runs >= _RUNS):
                return None
            away = column[others] - zero
            if not chosen and (
                count > (1 - _SHARE) * data.observed[c]
                or np.median(np.abs(away)) < _STEPS * data.step[c]
            ):
                return None
            sizes[c, others], log_slope = _normalised(away)
            present[c] = np.where(others, 1, TINY)
            # A zero has the chance of its whole cell, where other families give it a density.
            log_scale += log_slope - (data.observed[c] - count) * math.log(12 * data.jitter[c]) / 2
        counts = np.vstack([np.rint(present) + 0 * data.value, sizes])
        return data.as_type(SizeSeries, counts=counts, present=present, log_scale=log_scale)

    def first_setup(self, data: SizeSeries, family: ChangeFamily) -> Setup:
        value = np.where(data.present < 1, 0 * data.value, data.counts[len(data.value) :])
        track = data.track(HurdlePrior(1.0, 0.0, 1.0), value)
        return Setup(data, family, track._replace(weight=data.present))

    def fit(self, setup: Setup, bounds: IntArray) -> CutFit:
        if setup.offsets is None:
            return self._sized(setup, setup.track, bounds)
        data = cast(SizeSeries, setup.data)
        (ones, sizes), offsets = np.split(data.counts, 2), np.split(setup.offsets, 2)
        shares = _SHARES.stand_in(setup, bounds, ones, offsets[0])
        track = data.track(LevelPrior(1.0, 0.0, 1.0), sizes - offsets[1])
        fit = self._sized(setup, track._replace(weight=np.ones_like(sizes), gaps=True), bounds)
        both: dict[str, Any] = {
            name: np.concatenate([getattr(one.track, name) for one in (shares, fit)])
            for name in ("prior", "value", "filters", "weight")
        }
        track = fit.track._replace(**both)
        whole = setup.estimated(track, bounds, summarise(track, bounds), 0.0)
        total = shares.log_likelihood + fit.log_likelihood
        return replace(whole, log_likelihood=total, cost=fit.cost, error=shares.error)

    def _sized(self, setup: Setup, track: Track, bounds: IntArray) -> CutFit:
        data, table = cast(SizeSeries, setup.data), summarise(track, bounds)
        seen, count = Moments.of(table), data.present.sum(axis=1)
        free = np.maximum(count - np.count_nonzero(seen.weight > 0.5, axis=0), 1)
        precision = 1 / np.maximum(seen.squares.sum(axis=0) / free, 1 / count**2)
        rest = count @ np.log(precision / (2 * math.pi)) / 2 + data.log_cell + data.log_scale
        track = with_prior(track, prior_of(track)._replace(precision=precision))
        return setup.estimated(track, bounds, table, rest).charged(
            len(count) * math.log(len(_POWERS))
        )

    def link(self, totals: FloatArray, rows: FloatArray) -> FloatArray:
        half = len(totals) // 2
        means = totals[half:] / (rows[half:] + 0.5)
        return np.concatenate([_SHARES.link(totals[:half], rows[:half]), means])

    def mean_at(self, linked: FloatArray) -> FloatArray:
        odds, means = np.split(linked, 2)
        return np.concatenate([_SHARES.mean_at(odds), means])

    def row_moments(self, fit: CutFit) -> tuple[FloatArray, FloatArray, Any]:
        means = self.mean_at(per_row(fit.stated.level, fit.bounds) + cast(FloatArray, fit.offsets))
        precision = fit.prior.precision[:, None]
        return means, fit.track.weight * precision, precision

    def expected(self, fit: CutFit) -> Track:
        if fit.offsets is not None:
            return super().expected(fit)
        chance = fit.prior.chance(Moments.of(fit.table))
        return super().expected(fit)._replace(weight=per_row(chance, fit.bounds))

    def log_z(self, fit: CutFit, b: Any, exponent: float) -> Any:
        count = cast(SizeSeries, fit.data).present.sum(axis=1)
        return scale_log_z(b, count, np.full(len(count), exponent / 2 / len(count)))

    def summary(self, fit: CutFit) -> Moments:
        """Of the values that are not zero."""
        track = fit.measured(self._plain).track._replace(value=fit.data.value)
        return Moments.of(summarise(track, fit.bounds))

    def _plain(self, fit: CutFit) -> CutFit:
        """Users are told of each segment as a whole, without the offsets."""
        return self.fit(self.first_setup(cast(SizeSeries, fit.data), fit.family), fit.bounds)

    def described(self, fit: CutFit, pieces: Pieces) -> Pieces:
        fit = fit.measured(self._plain)
        seen, zero = Moments.of(fit.table), fit.data.repeated
        chance = seen.weight / np.maximum(seen.rows, 1)
        shifts, covariance = pieces.shifts.copy(), pieces.covariance.copy()
        shifts[..., 0], variance = np.diff(seen.mean, axis=0), 1 / fit.prior.precision / seen.weight
        covariance[..., 0, 0] = variance[1:] + variance[:-1]
        return pieces._replace(
            shifts=shifts,
            covariance=covariance,
            sd=pieces.sd * np.sqrt(np.maximum(seen.rows - 2, 1) / np.maximum(seen.weight - 1, 1)),
            curve=per_row(zero + chance * (pieces.firsts[..., 0] - zero), fit.bounds),
            zeros=(1 - chance).clip(0, 1),
        )


def _normalised(away: FloatArray) -> tuple[FloatArray, float]:
    """The standard power of the sizes whose steps are likeliest as normals, and its log slope."""
    found, logs = [], np.log(np.abs(away))
    for power in _POWERS if (away > 0).all() or (away < 0).all() else _POWERS[-1:]:
        value = away if power == 1 else np.exp(power * logs) / power if power else logs
        sd, slope = value.std() or 1.0, (power - 1) * logs.sum()
        rough = len(away) * math.log(np.mean(np.diff(value) ** 2) + TINY) / 2 - slope
        found.append((rough, (value - value.mean()) / sd, slope - len(away) * math.log(sd)))
    return min(found, key=lambda one: one[0])[1:]
