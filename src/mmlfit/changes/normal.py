"""Fits of levels, lines and variances, in noise that may be autocorrelated or heavy-tailed."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import loggamma

from mmlfit.changes import autocorrelation, tails
from mmlfit.changes.data import Data
from mmlfit.changes.families import Family
from mmlfit.changes.fits import Fit
from mmlfit.changes.noise import Noise
from mmlfit.changes.seasons import pattern_step, pattern_transform
from mmlfit.core.arrays import ComplexArray, FloatArray, IntArray
from mmlfit.core.transforms import SCALE_LOG_WIDTH, scale_transform
from mmlfit.models.cutpoints.estimates import (
    Stated,
    estimate,
    fields,
    least_squares,
    per_row,
    stated_cost,
)
from mmlfit.models.cutpoints.moments import summarise
from mmlfit.models.cutpoints.segments import normal_prior
from mmlfit.models.cutpoints.track import NO_ROWS, Track, white_filters

# Where segments have their own variances, the typical one is a power of two times the data's.
_TYPICAL_VARIANCE_COST = math.log(2 * SCALE_LOG_WIDTH / math.log(2))
# On longer series, residuals give the autocorrelation as well as the likelihood does.
_LONGEST_TUNED = 20_000


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalFit(Fit):
    noise: Noise

    @cached_property
    def innovations(self) -> FloatArray:
        """The whitened residuals, with each segment's own variance taken out."""
        return _innovations(self.track, self.bounds, self.stated)

    def refit(self, bounds: IntArray) -> Fit:
        return fit_normal(self.data, self.family, bounds, self.noise)

    def shared_transform(self, b: Any, exponent: float) -> ComplexArray:
        log_z = b * 0
        if self.family.season > 1:
            precision = self.noise.precision * (1 / self.stated.variance).mean(axis=0)
            log_z = pattern_transform(b, self.data, self.noise.pattern, precision, self.track.filters)
        if self.family.shape != "variance":
            for n in self.data.observed:
                # The noise scales the other divergences, whose Z is nearly a power of its precision.
                power = min(exponent / len(self.data.value) + (self.family.season - 1) / 2, n * 0.45)
                shape = b * n / 2
                log_z = log_z + scale_transform(b, n) + power * np.log(shape)
                log_z += loggamma(shape - np.minimum(power, 0.95 * shape.real)) - loggamma(shape)
        return log_z

    def expected(self) -> Track:
        track = super().expected()._replace(weight=NO_ROWS)
        if self.family.shape != "variance":
            return track
        spread = per_row(self.stated.variance / self.noise.precision, self.bounds)
        prior = normal_prior(self.noise.precision, self.noise.centre, self.noise.spread)
        return track._replace(spread=spread, prior=prior)

    def pin(self) -> float:
        return self.noise.pin()

    def is_settled(self, before: Fit) -> bool:
        return isinstance(before, NormalFit) and self.is_near(before.noise)

    def is_near(self, old: Noise) -> bool:
        new = self.noise
        if old.pacf.shape != new.pacf.shape or self.family.heavy or self.family.season > 1:
            return False
        moved = np.abs(np.arctanh(old.pacf) - np.arctanh(new.pacf)).max(initial=0)
        return bool(max(np.abs(old.precision / new.precision - 1).max(), 2 * moved) < 0.03)


def fit_normal(data: Data, family: Family, bounds: IntArray, noise: Noise) -> NormalFit:
    """Fit the segments and the noise in turn, from a start of any order."""
    if noise.pacf.shape[1] != family.order or (family.order and data.n > _LONGEST_TUNED):
        noise = _with_residual_pacf(data, family, bounds, noise)
    rounds = 2 if family.heavy or family.season > 1 else 1
    for turn in range(rounds + (family.season > 1)):
        if family.order and turn == rounds - 1 and data.n <= _LONGEST_TUNED:
            noise = _with_tuned_pacf(data, family, bounds, noise)
        track = noise.track(data, family)
        table = summarise(track, bounds)
        noise = replace(noise, precision=_precision(data, family, table, noise))
        track = track._replace(prior=_prior(data, noise))
        stated = estimate(track, table)
        if rounds > 1:
            innovations = _innovations(track, bounds, stated)
        if family.season > 1 and turn < rounds:
            raw = innovations * np.sqrt(per_row(stated.variance, bounds))
            step = pattern_step(data, family.season, raw, noise.weight, track.filters)
            noise = replace(noise, pattern=noise.pattern + step)
        if family.heavy:
            noise, stated, chosen, fit = _with_tails(data, family, bounds, noise, stated, innovations)
    restart = autocorrelation.restart_cost(track.filters).sum()
    cost = autocorrelation.pacf_cost(noise.pacf, data.n) if family.order else 0.0
    cost += (family.shape == "variance") * len(data.value) * _TYPICAL_VARIANCE_COST
    details, information = {}, 1.0
    if family.heavy:
        track = noise.track(data, family)
        table, cost = summarise(track, bounds), cost + len(chosen) * tails.TAIL_COST
        details, information = {"tails": chosen}, float(tails.INFORMATION[chosen].mean())
    else:
        jitter = (family.shape != "variance") * data.jitter * noise.precision
        fit = data.observed @ (np.log(noise.precision / (2 * math.pi)) - jitter) / 2
        fit -= stated_cost(track, table, stated)
    fit += data.log_cell - len(table) * restart
    parts = data, family, bounds, track, table, stated, float(fit), cost, information, restart
    return NormalFit(*parts, details=details, noise=noise)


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


def _innovations(track: Track, bounds: IntArray, stated: Stated) -> FloatArray:
    residual = track.value - stated.curve(track.time, bounds)
    if track.filters.shape[1] > 1:
        residual = autocorrelation.whiten(residual, bounds, track.filters)
    if (stated.variance != 1).any():
        residual *= per_row(stated.variance**-0.5, bounds)
    return residual


def _with_residual_pacf(data: Data, family: Family, bounds: IntArray, noise: Noise) -> Noise:
    track = noise.track(data, family)._replace(filters=white_filters(len(data.value)))
    residual = _innovations(track, bounds, least_squares(summarise(track, bounds)))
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


def _with_tails(
    data: Data,
    family: Family,
    bounds: IntArray,
    noise: Noise,
    stated: Stated,
    innovations: FloatArray,
) -> tuple[Noise, Stated, list[int], float]:
    """Choose each column's tail and scale, and weigh its rows. Also gives the log-likelihood."""
    own = family.shape == "variance"
    jitter = per_row(data.jitter / stated.variance, bounds) if own else data.jitter[:, None]
    squares = (innovations**2 + jitter) * noise.precision[:, None]
    weight, scales, chosen, fit = np.ones_like(squares), np.empty(len(squares)), [], 0.0
    for c, column in enumerate(squares):
        seen = ~np.isnan(column) if data.gaps else slice(None)
        tail, scales[c], _ = tails.best_tail(column[seen])
        scales[c] *= data.observed[c] / max(data.observed[c] - len(bounds) + 1, 1)
        density, weight[c, seen] = tails.tail_terms(column[seen] / scales[c], tail)
        fit += np.log(density).sum() + data.observed[c] / 2 * np.log(noise.precision[c] / scales[c])
        if own:
            fit -= np.log(per_row(stated.variance, bounds)[c, seen]).sum() / 2
        chosen.append(tail)
    if own:
        return replace(noise, weight=weight), stated._replace(variance=stated.variance * scales), chosen, fit
    return replace(noise, weight=weight, precision=noise.precision / scales), stated, chosen, fit
