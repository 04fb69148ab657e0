"""Counts (Poisson, or negative binomial if overdispersed) and 0/1 data."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy.special import gammaln

from mmlfit.changes.contract import ChangeFamily, NoiseType, SegmentType
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.fits import CutFit, Setup
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.moments import Moments, summarise
from mmlfit.kernels.cutpoints.priors import ChancePrior, RatePrior, with_prior
from mmlfit.kernels.cutpoints.segments import table_weights

# The negative binomial's sizes: the variance is the mean plus its square over the size.
_SIZES = 2.0 ** np.arange(-5, 12)
# Past this total, log-gamma loses the digits that tell cuts apart.
_LARGEST_TOTAL = 1e11
# Values on a grid, in any units, are tried as counts if they take no more steps than this, and
# miss the grid by no more than this part of a step.
_MOST_STEPS, _SLACK = 30, 1e-3


@dataclass(frozen=True, eq=False)
class CountSeries(StandardSeries):
    """``counts`` are whole numbers from 0. Priors have their mean, and their spread or less."""

    counts: FloatArray

    def lean(self) -> StandardSeries:
        return self.as_type(StandardSeries)

    @cached_property
    def tallies(self) -> list[tuple[FloatArray, IntArray]]:
        return [np.unique(column[~np.isnan(column)], return_counts=True) for column in self.counts]

    @cached_property
    def mean(self) -> FloatArray:
        return np.maximum(np.nanmean(self.counts, axis=1), 0.5 / self.n)

    @cached_property
    def shape(self) -> FloatArray:
        return np.maximum(self.mean**2 / np.maximum(np.nanvar(self.counts, axis=1), self.mean), 1)

    @cached_property
    def log_factorials(self) -> float:
        return sum(gammaln(values + 1) @ tally for values, tally in self.tallies)


class DiscreteSegments(SegmentType):
    odds = 0.2

    def fit(self, setup: Setup, bounds: IntArray) -> CutFit:
        rest = -cast(CountSeries, setup.data).log_factorials
        return setup.estimated(setup.track, bounds, summarise(setup.track, bounds), rest)

    def summary(self, fit: CutFit) -> Moments:
        return Moments.of(summarise(fit.track._replace(value=fit.data.value), fit.bounds))


class BinarySegments(DiscreteSegments):
    """Any two values are 0 and 1."""

    name, needs = "binary", "only two values"

    def read(self, data: StandardSeries, chosen: bool) -> CountSeries | None:
        return _as_steps(data, 1) if chosen or data.step.all() else None

    def start(self, data: CountSeries, family: ChangeFamily) -> Setup:
        odds = data.mean / np.maximum(1 - data.mean, 0.5 / data.n)
        prior = ChancePrior.of(np.maximum(odds, 1), np.maximum(1 / odds, 1), 1, bounded=True)
        return Setup(data, family, data.track(prior, data.counts))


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

    def start(self, data: CountSeries, family: ChangeFamily) -> Setup:
        prior = RatePrior.of(data.shape, data.shape / data.mean)
        return Setup(data, family, data.track(prior, data.counts))


class Overdispersion(NoiseType):
    """Negative binomial counts, with the best of a few sizes for each column."""

    name, clause, odds, suits = "heavy-tailed", "overdispersed", 0.3 / 0.7, CountSegments

    def complete(self, fit: CutFit) -> CutFit:
        data, columns = cast(CountSeries, fit.data), np.arange(len(fit.data.value))

        def track(size: Any) -> Any:
            prior = ChancePrior.of(data.shape, 1 + data.shape * size / data.mean, size, False)
            return with_prior(fit.track, prior)

        terms = np.array([_size_terms(*tally) for tally in data.tallies]).T
        weights = [table_weights(track(size), fit.table).sum(axis=0) for size in _SIZES]
        best = np.argmax(terms + weights, axis=0)
        rest = terms[best, columns].sum() - data.log_factorials
        fit = fit.estimated(track(_SIZES[best]), fit.bounds, fit.table, rest)
        return replace(fit, cost=len(columns) * math.log(len(_SIZES)))

    def is_settled(self, fit: CutFit, before: Setup) -> bool:
        return np.array_equal(fit.prior.size, before.prior.size)

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        return {"size": fit.prior.size}


def _as_steps(data: StandardSeries, most: int) -> CountSeries | None:
    """Each column as the steps from its lowest value, if they are whole and few enough."""
    low, high = np.nanmin(data.value, axis=1), np.nanmax(data.value, axis=1)
    step = np.where(data.step > 0, data.step, np.where(high > low, high - low, 1))
    if ((high - low) / step).max() > most + _SLACK:
        return None
    steps = (data.value - low[:, None]) / step[:, None]
    return data.as_type(CountSeries, counts=np.rint(steps)) if _are_whole(steps, _SLACK) else None


def _size_terms(values: FloatArray, tally: IntArray) -> FloatArray:
    return (gammaln(values + _SIZES[:, None]) - gammaln(_SIZES[:, None])) @ tally


def _are_whole(values: FloatArray, slack: float) -> bool:
    return not ((values < 0) | (np.abs(values - np.rint(values)) > slack)).any()
