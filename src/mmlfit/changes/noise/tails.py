"""Heavy tails, as row weights that let normal segments stand in for heavy-tailed ones."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from mmlfit.changes.contract import NoiseType
from mmlfit.changes.fits import CutFit, Setup
from mmlfit.changes.segments.normal import NormalSegments
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels import tails
from mmlfit.kernels.cutpoints.moments import Moments, summarise
from mmlfit.kernels.cutpoints.stated import per_row
from mmlfit.kernels.cutpoints.track import Track

# A row this many sd from its neighbours is kept out of the levels' prior.
_SPIKE = 5
# Tails are hinted at if they save this many nats, or by a segment so short that it may be an
# outlier that was cut out.
_HINT, _SHORT = 0.5, 3
# For each segment, and each unit of information that heavy tails lose, a bound on what the normal
# stand-in was seen to get wrong.
_ERROR = 0.4
# Even-handed weights reach out from a cut until moving it so far would cost this many nats. They
# cannot be found for a row whose squared residuals on the two sides are this near.
_REACH, _SAME = 15.0, 1e-6


class HeavyTails(NoiseType):
    """Its state is each column's tail."""

    name = adjective = "heavy-tailed"
    odds, suits, iterates, varies_size = 0.3 / 0.7, NormalSegments, True, True

    def guess(self, setup: Setup) -> Setup:
        """Weigh rows by their distance from a running median."""
        weight, centre, spread = np.ones_like(setup.track.value), [], []
        for c, column in enumerate(setup.track.value):
            seen = ~np.isnan(column)
            median = running_median(column[seen])
            squares = (column[seen] - median) ** 2 * setup.prior.precision[c]
            weight[c, seen] = np.minimum(tails.tail_terms(squares, tails.USUAL_TAIL)[1], 1)
            tame = np.where(squares > _SPIKE**2, median, column[seen])
            centre.append(tame.mean())
            spread.append(np.sqrt(tame.var() + 12 * setup.data.jitter[c]))
        track = setup.track_with(centre=centre, spread=spread)
        return replace(setup, track=track._replace(weight=weight))

    def complete(self, fit: CutFit) -> CutFit:
        """Choose each column's tail and scale for these segments, and take EM's weights."""
        data, precision, variance = fit.data, fit.prior.precision, fit.stated.variance
        jitter, rows = per_row(data.jitter / variance, fit.bounds), Moments.of(fit.table).rows
        squares = (fit.innovations**2 + jitter) * precision[:, None]
        total = data.log_cell + (rows * np.log(precision / variance)).sum() / 2
        weight, scales, chosen = np.ones_like(squares), np.empty(len(squares)), []
        for c, (column, count) in enumerate(zip(squares, data.observed, strict=True)):
            seen = ~np.isnan(column) if data.gaps else slice(None)
            best = tails.best_tail(column[seen])
            scales[c] = best.scale * count / max(count - len(fit.table), 1)
            density, weight[c, seen] = tails.tail_terms(column[seen] / scales[c], best.tail)
            total += density.sum() - count / 2 * np.log(scales[c])
            chosen.append(best.tail)
        fit = cast(NormalSegments, fit.family.segments).widened(fit, scales)
        track, share = fit.track._replace(weight=weight), float(tails.INFORMATION[chosen].mean())
        table = summarise(track, fit.bounds)
        fit = fit.updated(self, chosen, track, table=table, log_likelihood=total, information=share)
        return fit.charged(len(chosen) * tails.TAIL_COST, _ERROR * variance.size * (1 - share))

    def is_hinted(self, fit: CutFit) -> bool:
        return np.diff(fit.bounds).min() <= _SHORT or fit.measured(_gain) > _HINT

    def even_track(self, fit: CutFit) -> Track | None:
        """Weights that give the true cost of moving each cut, in noise with no memory.

        EM's weights favour the side that a row is on now, so they would hold each cut in place.
        """
        if fit.track.order or not len(fit.cuts):
            return None
        bounds, rows, variance = fit.bounds, np.arange(fit.data.n), fit.stated.variance
        segment = np.repeat(np.arange(len(variance)), np.diff(bounds))
        later = 2 * rows >= (bounds[:-1] + bounds[1:])[segment]
        later = (later | (segment == 0)) & (segment < len(fit.cuts))
        other = np.where(later, segment + 1, segment - 1)
        own, rival = _squares(fit, segment), _squares(fit, other)
        ratio = np.empty_like(own)
        for c, tail in enumerate(fit.state[self]):
            ratio[c] = tails.tail_terms(own[c], tail)[0] - tails.tail_terms(rival[c], tail)[0]
        gain = ratio + np.log(variance[other] / variance[segment]).T / 2
        totals = np.append(0, np.nansum(gain, axis=0).cumsum())
        near = np.abs(totals[rows + later] - totals[bounds[segment + later]]) < _REACH
        usable = near & (np.abs(rival - own) > _SAME)
        weight = np.divide(2 * ratio, rival - own, out=fit.track.weight.copy(), where=usable)
        return fit.track._replace(weight=weight.clip(1e-200))

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        each = [tails.describe_tail(tail) for tail in fit.state[self]]
        return {"tails": each} if len(each) > 1 else {k: [v] for k, v in each[0].items()}


def _gain(fit: CutFit) -> float:
    squares = fit.innovations**2 + fit.data.jitter[:, None]
    return sum(tails.best_tail(column[~np.isnan(column)]).gain for column in squares)


def _squares(fit: CutFit, segment: IntArray) -> FloatArray:
    """Each row's standardised squared residual, had it been in the given segment."""
    track, (level, slope, time, variance) = fit.track, (field[segment].T for field in fit.stated)
    mean = level + slope * (track.time - time) if track.time.size else level
    squares = (track.value - mean) ** 2 + fit.data.jitter[:, None]
    return squares * fit.prior.precision[:, None] / variance


def running_median(values: FloatArray) -> FloatArray:
    """The median of each five values; the first and last five serve for the ends."""
    if len(values) < 5:
        return np.full(len(values), np.median(values))
    a, b, middle, c, d = (values[i : len(values) - 4 + i] for i in range(5))
    low = np.maximum(np.minimum(a, b), np.minimum(c, d))
    high = np.minimum(np.maximum(a, b), np.maximum(c, d))
    median = np.clip(middle, np.minimum(low, high), np.maximum(low, high))
    return np.concatenate((median[[0, 0]], median, median[[-1, -1]]))
