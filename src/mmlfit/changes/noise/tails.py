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
# They are found for so many cuts at a time, whose rows then stay in the processor's cache.
_BATCH = 32


class HeavyTails(NoiseType):
    """Its state is each column's tail."""

    name = adjective = "heavy-tailed"
    odds, suits, iterates, varies_size = 0.3 / 0.7, NormalSegments, True, True

    def guess(self, setup: Setup) -> Setup:
        """Weigh rows by their distance from a running median."""
        weight, centre, spread = np.ones_like(setup.track.value), [], []
        for c, column in enumerate(setup.track.value):
            seen = ~np.isnan(column) if setup.data.gaps else slice(None)
            tame, precision = running_median(own := column[seen]), setup.prior.precision[c]
            squares = np.square(own - tame)
            np.copyto(tame, own, where=squares <= _SPIKE**2 / precision)
            tails.to_weights(squares, 1 / precision, tails.USUAL_TAIL)
            weight[c, seen] = np.minimum(squares, 1, out=squares)
            centre.append(tame.mean())
            spread.append(np.sqrt(tame.var() + 12 * setup.data.jitter[c]))
        track = setup.track_with(centre=centre, spread=spread)
        return replace(setup, track=track._replace(weight=weight))

    def complete(self, fit: CutFit) -> CutFit:
        """Choose each column's tail and scale for these segments, and take EM's weights."""
        data, precision, variance = fit.data, fit.prior.precision, fit.stated.variance
        # One array holds the squares and then the weights, since a long series pays for each.
        weight = fit.stated.innovations(fit.track, fit.bounds)
        weight *= weight
        varied = fit.family.segments.varies_noise
        weight += per_row(data.jitter / variance, fit.bounds) if varied else data.jitter[:, None]
        total = data.log_cell - (Moments.of(fit.table).rows * np.log(variance)).sum() / 2
        scales, chosen = np.empty(len(weight)), []
        for c, (column, count) in enumerate(zip(weight, data.observed, strict=True)):
            best = tails.best_tail(column[~np.isnan(column)] if data.gaps else column)
            scales[c] = best.scale * count / max(count - len(fit.table), 1)
            total += tails.to_weights(column, scales[c], best.tail)
            chosen.append(best.tail)
        fit = cast(NormalSegments, fit.family.segments).widened(fit, scales * precision)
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
        weight, cuts = fit.track.weight.copy(), fit.cuts
        middles = np.concatenate(((0,), (cuts[:-1] + cuts[1:] + 1) // 2, (fit.data.n,)))
        for first in range(0, len(fit.cuts), _BATCH):
            edges = middles[first : first + _BATCH + 1]
            self._even_out(fit, first, edges, weight[:, edges[0] : edges[-1]])
        return fit.track._replace(weight=weight)

    def _even_out(self, fit: CutFit, first: int, edges: IntArray, weight: FloatArray) -> None:
        """Between two edges lie the rows nearest to each cut, from the first."""
        rows, variance = np.arange(edges[0], edges[-1]), fit.stated.variance
        cut = np.repeat(np.arange(first, first + len(edges) - 1), np.diff(edges))
        before = rows < fit.cuts[cut]
        segment, other = cut + ~before, cut + before
        own, rival = _squares(fit, rows, segment), _squares(fit, rows, other)
        apart = rival - own
        for c, tail in enumerate(fit.state[self]):
            tails.to_densities(own[c], tail)
            tails.to_densities(rival[c], tail)
        gain = own - rival + np.log(variance[other] / variance[segment]).T / 2
        totals = np.append(0, np.nansum(gain, axis=0).cumsum())
        near = np.abs(totals[rows - edges[0] + before] - totals[fit.cuts[cut] - edges[0]]) < _REACH
        np.divide(2 * (own - rival), apart, out=weight, where=near & (np.abs(apart) > _SAME))
        weight.clip(1e-200, out=weight)

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        each = [tails.describe_tail(tail) for tail in fit.state[self]]
        return {"tails": each} if len(each) > 1 else {k: [v] for k, v in each[0].items()}


def _gain(fit: CutFit) -> float:
    squares = fit.innovations**2 + fit.data.jitter[:, None]
    return sum(tails.best_tail(column[~np.isnan(column)]).gain for column in squares)


def _squares(fit: CutFit, rows: IntArray, segment: IntArray) -> FloatArray:
    """Each row's standardised squared residual, had it been in the given segment."""
    track, (level, slope, time, variance) = fit.track, (field[segment].T for field in fit.stated)
    mean = level + slope * (track.time[rows] - time) if track.time.size else level
    squares = (track.value[:, rows] - mean) ** 2 + fit.data.jitter[:, None]
    return np.ascontiguousarray(squares * fit.prior.precision[:, None] / variance)


def running_median(values: FloatArray) -> FloatArray:
    """The median of each five values; the first and last five serve for the ends."""
    if len(values) < 5:
        return np.full(len(values), np.median(values))
    a, b, middle, c, d = (values[i : len(values) - 4 + i] for i in range(5))
    median, low, high = np.empty(len(values)), np.minimum(a, b), np.maximum(a, b)
    spare = median[2:-2]
    np.maximum(low, np.minimum(c, d, out=spare), out=low)
    np.minimum(high, np.maximum(c, d, out=spare), out=high)
    np.clip(middle, np.minimum(low, high, out=spare), np.maximum(low, high, out=high), out=spare)
    median[:2], median[-2:] = median[2], median[-3]
    return median
