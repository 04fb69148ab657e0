"""Fit a family with given cuts: the segments and the noise in turn."""

import math
from dataclasses import replace

import numpy as np

from mmlfit.changes import autocorrelation, tails
from mmlfit.changes.counts import CountFit, fit_counts
from mmlfit.changes.data import LONG, Data
from mmlfit.changes.families import Family
from mmlfit.changes.fits import Fit
from mmlfit.changes.noise import Noise
from mmlfit.changes.normal import NormalFit, innovations_of
from mmlfit.changes.seasons import pattern_step
from mmlfit.changes.weights import weigh_rows
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.kernels.cutpoints.estimates import (
    estimate,
    fields,
    least_squares,
    per_row,
    stated_cost,
)
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.segments import normal_prior
from mmlfit.kernels.cutpoints.track import white_filters

# Where segments have their own variances, the typical one is a power of two times the data's.
_TYPICAL_VARIANCE_COST = math.log(2 * SCALE_LOG_WIDTH / math.log(2))
# Residuals give the autocorrelation as well as the likelihood does, if segments last this many
# times as long as the noise remembers.
_AMPLE = 100
_MOST_TURNS = 12


def refit(fit: Fit, bounds: IntArray) -> Fit:
    """The same family with other cuts."""
    if isinstance(fit, CountFit):
        return fit_counts(fit.data, fit.counts, fit.family, bounds)
    assert isinstance(fit, NormalFit)
    return fit_normal(fit.data, fit.family, bounds, fit.noise)


def fit_normal(data: Data, family: Family, bounds: IntArray, noise: Noise) -> NormalFit:
    """Fit the segments and the noise in turn, from a start of any order."""
    fit = _fit_segments(data, family, bounds, noise)
    turns = 2 if data.n > LONG else _MOST_TURNS
    for _ in range(turns if family.heavy or family.season > 1 else 0):
        before, noise = fit, _with_new_pattern(fit) if family.season > 1 else fit.noise
        fit = _fit_segments(data, family, bounds, noise)
        if fit.log_likelihood < before.log_likelihood + 0.1:
            break
    return fit


def _fit_segments(data: Data, family: Family, bounds: IntArray, noise: Noise) -> NormalFit:
    if family.order:
        noise = _with_pacf(data, family, bounds, noise)
    track = noise.track(data, family)
    table = summarise(track, bounds)
    noise = replace(noise, precision=_precision(data, family, table, noise))
    track = track._replace(prior=_prior(data, noise))
    stated, own = estimate(track, table), family.shape == "variance"
    jitter = 0.0 if own else data.jitter * noise.precision
    log_likelihood = data.observed @ (np.log(noise.precision / (2 * math.pi)) - jitter) / 2
    restart = noise.restart() if family.order else 0.0
    log_likelihood += data.log_cell - len(table) * restart - stated_cost(track, table, stated)
    cost = autocorrelation.pacf_cost(noise.pacf, data.n) if family.order else 0.0
    cost += own * len(data.value) * _TYPICAL_VARIANCE_COST
    parts = data, family, bounds, track, table, stated, float(log_likelihood), cost
    fit = NormalFit(*parts, restart=restart, noise=noise)
    return _with_tails(fit) if family.heavy else fit


def _prior(data: Data, noise: Noise) -> FloatArray:
    return normal_prior(noise.precision, noise.centre, noise.spread, data.jitter)


def _precision(data: Data, family: Family, table: FloatArray, noise: Noise) -> FloatArray:
    """That of all the segments' noise, or else the typical one among them."""
    count, squares = fields(table)[::6]
    if family.shape == "variance":
        variances = (squares + data.jitter * count) / np.maximum(count - 1, 1)
        pooled = (squares.sum(axis=0) + data.observed * data.jitter) / data.observed
        # A short segment's variance may be tiny by chance, so it borrows from the others.
        typical = (1 / (variances + pooled / np.maximum(count, 1) ** 2)).mean(axis=0)
        return np.exp2(np.rint(np.log2(typical * noise.spread**2))) / noise.spread**2
    used = len(table) * (2 if family.shape == "line" else 1) + family.season - 1
    variance = squares.sum(axis=0) / np.maximum(data.observed - used, 1)
    return 1 / (variance + data.jitter)


def _with_pacf(data: Data, family: Family, bounds: IntArray, noise: Noise) -> Noise:
    def needs_likelihood() -> bool:
        memories = data.n / (len(bounds) - 1) * (1 - noise.pacf[:, 0].max())
        return data.n <= LONG and (family.heavy or memories < _AMPLE)

    if noise.pacf.shape[1] != family.order or not needs_likelihood():
        noise = _with_residual_pacf(data, family, bounds, noise)
    return _with_tuned_pacf(data, family, bounds, noise) if needs_likelihood() else noise


def _with_residual_pacf(data: Data, family: Family, bounds: IntArray, noise: Noise) -> Noise:
    track = noise.track(data, family)._replace(filters=white_filters(len(data.value)))
    residual = innovations_of(track, bounds, least_squares(summarise(track, bounds)))
    if noise.weight.size:
        # Only wild values are held back: the rest carry the autocorrelation.
        residual *= np.minimum(10 * noise.weight, 1)
    return replace(noise, pacf=autocorrelation.sample_pacf(residual, family.order))


def _with_tuned_pacf(data: Data, family: Family, bounds: IntArray, noise: Noise) -> Noise:
    track = noise.track(data, family)
    if family.shape == "variance":
        weight = per_row(1 / estimate(track, summarise(track, bounds)).variance, bounds)
        track = track._replace(weight=weight * noise.weight if family.heavy else weight)
    pacf = autocorrelation.tuned_pacf(track, bounds, noise.pacf, noise.spread, data.jitter)
    return replace(noise, pacf=pacf)


def _with_new_pattern(fit: NormalFit) -> Noise:
    innovations = fit.innovations * np.sqrt(per_row(fit.stated.variance, fit.bounds))
    step = pattern_step(
        fit.data, fit.family.season, innovations, fit.noise.weight, fit.track.filters
    )
    return replace(fit.noise, pattern=fit.noise.pattern + step)


def _with_tails(fit: NormalFit) -> NormalFit:
    """Choose each column's tail and scale for these segments, and weigh the rows afresh."""
    data, noise, stated = fit.data, fit.noise, fit.stated
    jitter = per_row(data.jitter / stated.variance, fit.bounds)
    squares = (fit.innovations**2 + jitter) * noise.precision[:, None]
    weighed = weigh_rows(data, squares, len(fit.table))
    log_scales = (fields(fit.table)[0] * np.log(noise.precision / stated.variance)).sum() / 2
    if fit.family.shape == "variance":
        stated = stated._replace(variance=stated.variance * weighed.scales)
    else:
        noise = replace(noise, precision=noise.precision / weighed.scales)
    noise = replace(noise, weight=weighed.weight)
    track = fit.track._replace(weight=noise.weight, prior=_prior(data, noise))
    return replace(
        fit,
        track=track,
        table=summarise(track, fit.bounds),
        stated=stated,
        log_likelihood=weighed.log_density
        + log_scales
        + data.log_cell
        - len(fit.table) * fit.restart,
        hyper_cost=fit.hyper_cost + len(weighed.tails) * tails.TAIL_COST,
        information=float(tails.INFORMATION[weighed.tails].mean()),
        details={"tails": weighed.tails},
        noise=noise,
    )
