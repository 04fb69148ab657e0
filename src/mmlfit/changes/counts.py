"""Fits to counts (Poisson, or negative binomial if overdispersed) and to 0/1 data."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from mmlfit.changes.data import Data
from mmlfit.changes.families import Family
from mmlfit.changes.fits import Fit
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.estimates import estimate, stated_cost
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.segments import (
    BETA,
    POISSON,
    beta_prior,
    poisson_prior,
    table_weights,
)
from mmlfit.kernels.cutpoints.track import Track, white_filters

# The negative binomial's sizes: the variance is the mean plus its square over the size.
_SIZES = 2.0 ** np.arange(-5, 12)
# Past this total, log-gamma loses the digits that tell cuts apart.
_LARGEST_TOTAL = 1e11
# Values on a grid, in any units, are tried as counts if they take no more steps than this.
_MOST_STEPS = 30


@dataclass(frozen=True)
class Counts:
    """Whole numbers from 0, (columns, n), with each column's distinct values and their tallies."""

    value: FloatArray
    tallies: list[tuple[FloatArray, IntArray]]
    mean: FloatArray
    variance: FloatArray

    @property
    def is_binary(self) -> bool:
        return all(values[-1] <= 1 for values, _ in self.tallies)


def as_counts(data: Data, shape: str) -> Counts | None:
    """The data as counts or as 0 and 1, if they can be read so. Any two values are 0 and 1."""
    if shape == "auto" and not data.step.all():
        return None
    low, high = np.nanmin(data.value, axis=1), np.nanmax(data.value, axis=1)
    step = np.where(data.step > 0, data.step, np.where(high > low, high - low, 1))
    steps = (data.value - low[:, None]) / step[:, None]
    value = data.value * data.unit[:, None] + data.origin[:, None]
    tallied = _are_whole(value, 0) and np.nansum(value) < _LARGEST_TOTAL
    if shape != "counts" and _are_whole(steps, 1e-3) and np.nanmax(steps) < 1.5:
        return _tally(np.rint(steps))
    if shape == "binary":
        return None
    if tallied and (shape == "counts" or (data.step * data.unit == 1).all()):
        return _tally(value)
    if shape == "auto" and np.nanmax(steps) <= _MOST_STEPS and _are_whole(steps, 1e-3):
        return _tally(np.rint(steps))
    return None


@dataclass(frozen=True, eq=False, kw_only=True)
class CountFit(Fit):
    counts: Counts


def fit_counts(data: Data, counts: Counts, family: Family, bounds: IntArray) -> Fit:
    """The priors of rates and chances have the data's mean, and their spread or less."""
    mean = np.maximum(counts.mean, 0.5 / data.n)
    shape = np.maximum(mean**2 / np.maximum(counts.variance, mean), 1)
    track = Track(
        POISSON, poisson_prior(shape, shape / mean), counts.value, white_filters(len(mean))
    )
    track = track._replace(gaps=data.gaps, min_size=data.min_size)
    table, details = summarise(track, bounds), {}
    constant = -sum(gammaln(values + 1) @ tally for values, tally in counts.tallies)
    if family.shape == "binary":
        odds = mean / np.maximum(1 - mean, 0.5 / data.n)
        prior = beta_prior(np.maximum(odds, 1), np.maximum(1 / odds, 1))
        track = track._replace(kind=BETA, prior=prior)
    elif family.heavy:
        priors = np.array([beta_prior(shape, 1 + shape * size / mean, size) for size in _SIZES])
        terms = np.array([_size_terms(*tally) for tally in counts.tallies]).T
        fits = terms + [table_weights(BETA, prior, table).sum(axis=0) for prior in priors]
        best = fits.argmax(axis=0), np.arange(len(mean))
        track, constant = (
            track._replace(kind=BETA, prior=priors[best]),
            constant + terms[best].sum(),
        )
        details = {"size": _SIZES[best[0]].tolist()}
    stated = estimate(track, table)
    log_likelihood = float(constant - stated_cost(track, table, stated))
    hyper_cost = family.heavy * len(mean) * math.log(len(_SIZES))
    parts = data, family, bounds, track, table, stated, log_likelihood, hyper_cost
    return CountFit(*parts, details=details, counts=counts)


def _size_terms(values: FloatArray, tally: IntArray) -> FloatArray:
    return (gammaln(values + _SIZES[:, None]) - gammaln(_SIZES[:, None])) @ tally


def _are_whole(values: FloatArray, slack: float) -> bool:
    return not ((values < 0) | (np.abs(values - np.rint(values)) > slack)).any()


def _tally(value: FloatArray) -> Counts:
    tallies = [np.unique(column[~np.isnan(column)], return_counts=True) for column in value]
    return Counts(value, tallies, np.nanmean(value, axis=1), np.nanvar(value, axis=1))
