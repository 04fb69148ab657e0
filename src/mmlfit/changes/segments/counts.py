"""Counts (Poisson, or negative binomial if overdispersed) and 0/1 data."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy.special import expit, gammaln

from mmlfit.changes.contract import ChangeFamily, NoiseType, SegmentType
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.fits import CutFit, Setup
from mmlfit.changes.pieces import Pieces
from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.kernels.cutpoints.moments import Moments, summarise
from mmlfit.kernels.cutpoints.priors import CHANCE, ChancePrior, LevelPrior, RatePrior, with_prior
from mmlfit.kernels.cutpoints.segments import table_weights
from mmlfit.kernels.cutpoints.stated import per_row
from mmlfit.kernels.cutpoints.track import NO_PLACES, NO_ROWS, Track

# The negative binomial's sizes: the variance is the mean plus its square over the size.
_SIZES = 2.0 ** np.arange(-5, 12)
# Past this total, log-gamma loses the digits that tell cuts apart.
_LARGEST_TOTAL = 1e11
# Values on a grid, in any units, are tried as counts if they take no more steps than this, and
# miss the grid by no more than this part of a step.
_MOST_STEPS, _SLACK = 30, 1e-3
# With offsets, the log odds of 0/1 data have this prior sd. Newton's method ends after a move
# this short, or after so many, and takes no chance to be below the last figure.
_ODDS_SPREAD, _SETTLED, _NEWTON_STEPS, _RAREST = 1.5, 0.01, 20, 1e-4
# For a segment of unit information, the normal stand-in's error. Tests hold it against quadrature.
_STAND_IN_ERROR = 1.0

LONGEST_STEP = 1.5
"""No step of Newton's moves a row's log rate or log odds further than this."""


@dataclass(frozen=True, eq=False)
class CountSeries(StandardSeries):
    """``counts`` are whole numbers from 0. Priors have their mean, and their spread or less."""

    counts: FloatArray

    def as_standard(self, counts: FloatArray) -> FloatArray:
        """Any counts, or means of them, in the units of ``value``."""
        low, reach = np.nanmin(self.counts, axis=1), np.nanmax(self.counts, axis=1)
        first, last = self.extremes
        step = (last - first) / np.maximum(reach - low, 1)
        return first[:, None] + (counts - low[:, None]) * step[:, None]

    @cached_property
    def seen(self) -> BoolArray:
        return ~np.isnan(self.counts)

    @cached_property
    def tallies(self) -> list[tuple[FloatArray, IntArray]]:
        return [np.unique(column[~np.isnan(column)], return_counts=True) for column in self.counts]

    @cached_property
    def mean(self) -> FloatArray:
        return np.maximum(np.nanmean(self.counts[: len(self.value)], axis=1), 0.5 / self.n)

    @cached_property
    def shape(self) -> FloatArray:
        variance = np.nanvar(self.counts[: len(self.value)], axis=1)
        return np.maximum(self.mean**2 / np.maximum(variance, self.mean), 1)

    @cached_property
    def log_factorials(self) -> float:
        return sum(gammaln(values + 1) @ tally for values, tally in self.tallies)


class DiscreteSegments(SegmentType):
    odds = 0.2

    def fit(self, setup: Setup, bounds: IntArray) -> CutFit:
        data = cast(CountSeries, setup.data)
        rest = -data.log_factorials
        if setup.offsets is not None:
            rest += np.nansum(data.counts * setup.offsets)
        return setup.estimated(setup.track, bounds, summarise(setup.track, bounds), rest)

    def summary(self, fit: CutFit) -> Moments:
        time = fit.data.time if any(noise.sloped for noise in fit.family.noise) else NO_PLACES
        track = fit.track._replace(value=fit.data.value, weight=NO_ROWS, time=time)
        return Moments.of(summarise(track, fit.bounds))

    def described(self, fit: CutFit, pieces: Pieces) -> Pieces:
        if fit.offsets is None:
            return pieces
        means = self.row_moments(fit)[0]
        return pieces._replace(curve=cast(CountSeries, fit.data).as_standard(means))

    def usual(self, data: CountSeries) -> FloatArray:
        """Each column's log rate or log odds as a whole, (columns, 1)."""
        return self.link(np.nansum(data.counts, axis=1), data.seen.sum(axis=1))[:, None]

    def expected(self, fit: CutFit) -> Track:
        return super().expected(fit)._replace(weight=fit.track.weight)

    @abstractmethod
    def link(self, totals: FloatArray, rows: FloatArray) -> FloatArray:
        """The log rate or log odds that so many in so many rows suggest."""

    @abstractmethod
    def mean_at(self, linked: FloatArray) -> FloatArray:
        """A row's mean at this log rate or log odds."""

    def exposed(self, setup: Setup, offsets: FloatArray) -> Setup:
        """With these added to each row's log rate or log odds."""
        return replace(setup, offsets=offsets)

    @abstractmethod
    def row_moments(self, fit: CutFit) -> tuple[FloatArray, FloatArray, Any]:
        """Each row's mean, its information about its offset, and its score for each unit over."""


class BinarySegments(DiscreteSegments):
    """Any two values are 0 and 1."""

    name, needs = "binary", "only two values"

    def read(self, data: StandardSeries, chosen: bool) -> CountSeries | None:
        return _as_steps(data, 1) if chosen or data.step.all() else None

    def first_setup(self, data: CountSeries, family: ChangeFamily) -> Setup:
        odds = data.mean / np.maximum(1 - data.mean, 0.5 / data.n)
        prior = ChancePrior.of(np.maximum(odds, 1), np.maximum(1 / odds, 1), 1, bounded=True)
        return Setup(data, family, data.track(prior, data.counts))

    def link(self, totals: FloatArray, rows: FloatArray) -> FloatArray:
        return np.log((totals + 0.5) / (rows - totals + 0.5))

    def mean_at(self, linked: FloatArray) -> FloatArray:
        return expit(linked)

    def fit(self, setup: Setup, bounds: IntArray) -> CutFit:
        if setup.offsets is None:
            return super().fit(setup, bounds)
        return self.stand_in(setup, bounds, cast(CountSeries, setup.data).counts, setup.offsets)

    def stand_in(
        self, setup: Setup, bounds: IntArray, counts: FloatArray, offsets: FloatArray
    ) -> CutFit:
        """With offsets no prior is conjugate, so Newton's normal stands in for each row."""
        data = cast(CountSeries, setup.data)
        prior = LevelPrior(1.0, self.link(data.mean * data.n, data.n + 0 * data.mean), _ODDS_SPREAD)
        level = np.tile(prior.centre, (len(bounds) - 1, 1))
        for _ in range(_NEWTON_STEPS):
            rows = per_row(level, bounds)
            chance = expit(rows + offsets).clip(_RAREST, 1 - _RAREST)
            weight = chance * (1 - chance)
            track = data.track(prior, rows + (counts - chance) / weight)._replace(weight=weight)
            fit = setup.estimated(track, bounds, summarise(track, bounds), 0.0)
            move = fit.stated.level - level
            level = level + move.clip(-LONGEST_STEP, LONGEST_STEP)
            if np.abs(move).max() < _SETTLED:
                break
        odds = per_row(fit.stated.level, bounds) + offsets
        exact = np.nansum(counts * odds - np.logaddexp(0, odds))
        error = _STAND_IN_ERROR * (1 / np.sqrt(1 + Moments.of(fit.table).weight)).sum()
        return replace(fit, log_likelihood=float(exact), error=float(error))

    def row_moments(self, fit: CutFit) -> tuple[FloatArray, FloatArray, Any]:
        chance = expit(per_row(fit.stated.level, fit.bounds) + cast(FloatArray, fit.offsets))
        return chance, chance * (1 - chance), 1.0


class CountSegments(DiscreteSegments):
    name, needs = "counts", "whole numbers from 0"

    def read(self, data: StandardSeries, chosen: bool) -> CountSeries | None:
        if not chosen and (not data.step.all() or _as_steps(data, 1)):
            return None
        if chosen or (data.step * data.unit == 1).all():
            value = data.value * data.unit[:, None] + data.origin[:, None]
            if _are_whole(value, 0) and np.nansum(value) < _LARGEST_TOTAL:
                return data.as_type(CountSeries, counts=value)
        return None if chosen else _as_steps(data, _MOST_STEPS)

    def first_setup(self, data: CountSeries, family: ChangeFamily) -> Setup:
        prior = RatePrior.of(data.shape, data.shape / data.mean)
        return Setup(data, family, data.track(prior, data.counts))

    def link(self, totals: FloatArray, rows: FloatArray) -> FloatArray:
        return np.log((totals + 0.5) / (rows + 0.5))

    def mean_at(self, linked: FloatArray) -> FloatArray:
        return np.exp(linked)

    def exposed(self, setup: Setup, offsets: FloatArray) -> Setup:
        """A row counts as so many rows of the mean rate."""
        weight = np.exp(offsets)
        weight /= weight.mean(axis=1, keepdims=True)
        track = setup.track._replace(
            value=cast(CountSeries, setup.data).counts / weight, weight=weight
        )
        return replace(setup, track=track, offsets=np.log(weight))

    def row_moments(self, fit: CutFit) -> tuple[FloatArray, FloatArray, Any]:
        rate = per_row(fit.stated.level, fit.bounds)
        share = 1 / (1 + rate / fit.prior.size[:, None]) if fit.track.kind == CHANCE else 1.0
        return rate * fit.track.weight, rate * fit.track.weight * share, share


class Overdispersion(NoiseType):
    """Negative binomial counts, with the best of a few sizes for each column."""

    name, clause, odds, suits = "heavy-tailed", "overdispersed", 0.3 / 0.7, CountSegments

    def complete(self, fit: CutFit) -> CutFit:
        data, columns = cast(CountSeries, fit.data), np.arange(len(fit.data.value))

        def track(size: FloatArray, copies: int = 1) -> Track:
            shape, mean = np.tile(data.shape, copies), np.tile(data.mean, copies)
            prior = ChancePrior.of(shape, 1 + shape * size / mean, size, False)
            return with_prior(fit.track, prior, len(size))

        tallies = data.tallies if fit.offsets is None else _exposed_tallies(data, fit.track.weight)
        terms = np.array([_size_terms(*tally) for tally in tallies]).T
        # One table has a column for each size of each of the series' own.
        each = track(np.repeat(_SIZES, len(columns)), len(_SIZES))
        weights = table_weights(each, np.tile(fit.table, (len(_SIZES), 1))).sum(axis=0)
        best = np.argmax(terms + weights.reshape(terms.shape), axis=0)
        rest = terms[best, columns].sum() - data.log_factorials
        dispersed = fit.estimated(track(_SIZES[best]), fit.bounds, fit.table, rest)
        return dispersed.charged(fit.cost + len(columns) * math.log(len(_SIZES)), fit.error)

    def is_settled(self, fit: CutFit, before: Setup) -> bool:
        return np.array_equal(fit.prior.size, before.prior.size)

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        return {"size": fit.prior.size}


def _as_steps(data: StandardSeries, most: int) -> CountSeries | None:
    """Each column as the steps from its lowest value, if they are whole and few enough."""
    low, high = data.extremes
    step = np.where(data.step > 0, data.step, np.where(high > low, high - low, 1))
    if ((high - low) / step).max() > most + _SLACK:
        return None
    steps = (data.value - low[:, None]) / step[:, None]
    return data.as_type(CountSeries, counts=np.rint(steps)) if _are_whole(steps, _SLACK) else None


def _size_terms(values: FloatArray, tally: IntArray, exposure: Any = 1.0) -> FloatArray:
    """A row's size is in proportion to its exposure, which keeps the prior conjugate."""
    sizes = _SIZES[:, None] * exposure
    return (gammaln(values + sizes) - gammaln(sizes)) @ tally


def _exposed_tallies(data: CountSeries, exposure: FloatArray) -> list[Any]:
    pairs = (one[one.real > 0] for one in data.counts + 1j * exposure)
    tallies = (np.unique(one, return_counts=True) for one in pairs)
    return [(values.real, tally, values.imag) for values, tally in tallies]


def _are_whole(values: FloatArray, slack: float) -> bool:
    return not ((values < 0) | (np.abs(values - np.rint(values)) > slack)).any()
