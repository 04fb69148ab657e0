"""Levels, lines and variances, in normal noise that the noise types may enrich."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import loggamma

from mmlfit.changes.contract import ChangeFamily, SegmentType
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.fits import CutFit, Setup
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.transforms import SCALE_LOG_WIDTH, scale_transform
from mmlfit.kernels.cutpoints.moments import Moments, summarise
from mmlfit.kernels.cutpoints.priors import LevelPrior, VariancePrior, with_prior
from mmlfit.kernels.cutpoints.stated import per_row
from mmlfit.kernels.cutpoints.track import NO_PLACES, Track

SETTLED = 0.03
"""Noise that has moved by less than this share would give the same cuts again."""

# So many steps between rows show the size of the noise.
_SAMPLE = 20_000
# The smallest nine tenths of a chi-squared variable have this mean. Where more steps than the
# other tenth are cuts, this multiple of the median limits the harm.
_TRIMMED_MEAN, _MEDIANS = 0.623, 4
# The scale's transform has a pole where the other parameters' power reaches half the rows.
_LARGEST_POWER = 0.45


class ScaledSegments(SegmentType):
    """All segments share one precision for each column."""

    def is_settled(self, fit: CutFit, before: Setup) -> bool:
        return np.abs(before.prior.precision / fit.prior.precision - 1).max() < SETTLED


class NormalSegments(ScaledSegments):
    plain_noise = "white"
    prior: Any = LevelPrior

    def first_setup(self, data: StandardSeries, family: ChangeFamily) -> Setup:
        return Setup(data, family, first_track(data, data.value))

    def adopt(self, setup: Setup, family: ChangeFamily) -> Setup:
        track = setup.track._replace(time=self.time(setup.data))
        return replace(setup, family=family, track=with_prior(track, self.prior(*setup.prior)))

    def time(self, data: StandardSeries) -> FloatArray:
        return NO_PLACES

    def fit(self, setup: Setup, bounds: IntArray) -> CutFit:
        data, table = setup.data, summarise(setup.track, bounds)
        precision = self.precision(setup, Moments.of(table))
        each = np.log(precision / (2 * math.pi)) - data.jitter * precision
        rest = data.observed @ each / 2 + data.log_cell
        return setup.estimated(setup.track_with(precision=precision), bounds, table, rest)

    def precision(self, setup: Setup, seen: Moments) -> FloatArray:
        free = setup.data.observed - len(seen.rows) * self.size - setup.data.rewriting.shared
        return 1 / (seen.squares.sum(axis=0) / np.maximum(free, 1) + setup.data.jitter)

    def widened(self, fit: CutFit, factors: FloatArray) -> CutFit:
        """The same fit with so many times the variance in each column."""
        return replace(fit, track=fit.track_with(precision=fit.prior.precision / factors))

    def log_z(self, fit: CutFit, b: Any, exponent: float) -> Any:
        rows = fit.data.observed
        powers = np.full(len(rows), exponent / len(rows) + fit.data.rewriting.shared / 2)
        return scale_log_z(b, rows, powers, fit.information)

    def evidence(self, fit: CutFit, given_noise: FloatArray) -> FloatArray:
        # Without the cut, the noise would be taken to be larger.
        half = fit.data.observed.sum() / 2
        return np.where(given_noise > 0, half * np.log1p(np.abs(given_noise) / half), given_noise)

    def summary(self, fit: CutFit) -> Moments:
        # Under strong autocorrelation the likelihood says little of a level: give the data's own.
        table = summarise(fit.track.white(), fit.bounds) if fit.track.order else fit.table
        return Moments.of(table)

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        return {"sd": fit.data.sd_in_y(fit.prior.precision**-0.5)}


class LevelSegments(NormalSegments):
    name, odds, crowds = "level", 0.45, True


class Lines(NormalSegments):
    name, odds, size = "line", 0.3, 2

    def time(self, data: StandardSeries) -> FloatArray:
        return data.time


class Variances(NormalSegments):
    """Each has its own level too. The typical precision is a power of two times the data's."""

    name, odds, prior = "variance", 0.1, VariancePrior
    varies_noise, plainer = True, "level"

    def fit(self, setup: Setup, bounds: IntArray) -> CutFit:
        fit, data = super().fit(setup, bounds), setup.data
        return fit.charged(
            cost=len(data.value) * math.log(2 * SCALE_LOG_WIDTH / math.log(2)),
            # A restart's divergence is taken at one variance. That matters only if a cut can move.
            error=len(fit.cuts) * fit.move_cost * math.exp(-fit.move_cost),
            # Each segment has paid for the jitter at its own variance.
            misfit=-data.observed @ (data.jitter * fit.prior.precision) / 2,
        )

    def precision(self, setup: Setup, seen: Moments) -> FloatArray:
        data, scale = setup.data, setup.prior.spread**2
        variances = (seen.squares + data.jitter * seen.rows) / np.maximum(seen.rows - 1, 1)
        pooled = seen.squares.sum(axis=0) / data.observed + data.jitter
        # A short segment's variance may be tiny by chance, so it borrows from the others.
        typical = (1 / (variances + pooled / np.maximum(seen.rows, 1) ** 2)).mean(axis=0)
        return np.exp2(np.rint(np.log2(typical * scale))) / scale

    def widened(self, fit: CutFit, factors: FloatArray) -> CutFit:
        return replace(fit, stated=fit.stated._replace(variance=fit.stated.variance * factors))

    def expected(self, fit: CutFit) -> Track:
        spread = per_row(fit.stated.variance / fit.prior.precision, fit.bounds)
        return super().expected(fit)._replace(spread=spread, prior=fit.track_with(jitter=0).prior)

    # No precision is shared, so the defaults hold.
    log_z, evidence, parameters = SegmentType.log_z, SegmentType.evidence, SegmentType.parameters


def scale_log_z(b: Any, rows: FloatArray, powers: FloatArray, information: float = 1.0) -> Any:
    """That of `scale_transform` for each, as the mean's Z falls by a power of the precision."""
    shape, powers = np.multiply.outer(b, rows / 2), np.minimum(powers, _LARGEST_POWER * rows)
    tie = powers * np.log(shape) + loggamma(shape - powers) - loggamma(shape)
    # Student's t says less of its scale than a normal does, by this factor.
    heavy = math.log((3 * information - 1) / 2) / 2
    return (scale_transform(b[:, None], rows) + tie - heavy).sum(axis=1)  # type: ignore[arg-type]


def first_track(data: StandardSeries, value: FloatArray) -> Track:
    """Levels in white noise, sized by the steps between rows, which cuts hardly disturb."""
    variance = np.array(list(map(_step_variance, value, data.step))) + data.jitter
    return data.track(LevelPrior(1 / variance, data.centre, data.spread, data.jitter), value)


def _step_variance(column: FloatArray, grid: float) -> float:
    stride = max(1, len(column) // _SAMPLE) | 1
    steps = column[1::stride] - column[:-1:stride]
    if np.isnan(steps).all():
        steps = np.diff(column[~np.isnan(column)])
    squares = np.sort(steps[~np.isnan(steps)] ** 2 / 2)
    if not len(squares):
        return 0.0
    trimmed = squares[: len(squares) * 9 // 10 + 1].mean() / _TRIMMED_MEAN
    return float(min(trimmed, _MEDIANS * squares[len(squares) // 2] + grid**2))
