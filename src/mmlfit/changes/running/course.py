"""A series as the kernels take it, with its priors and its first guesses."""

import math

import numpy as np

from mmlfit.changes.data import StandardSeries
from mmlfit.changes.noise.tails import running_median
from mmlfit.changes.pattern import blocks_cost
from mmlfit.changes.running.families import moved_states
from mmlfit.changes.running.fits import RunningFit
from mmlfit.changes.running.noise import LEAST_VARIANCE
from mmlfit.changes.running.records import COEFFICIENTS, LEVEL, SLOPE, Course
from mmlfit.changes.seasons import phase_blocks
from mmlfit.changes.segments.normal import first_track
from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.kernels.cutpoints.priors import SLOPE_VARIANCE, LevelPrior, new_track, prior_of
from mmlfit.kernels.cutpoints.track import Track

FEWEST_ROWS = 8
"""So many show the size of the noise."""

# A row this many sd from its neighbours starts as a wild one, and is kept out of the priors.
_SPIKE = 8.0
# A shift has this many times the variance of the first level, slope or coefficient: that between
# two independent ones, but a bend's lines are half as long and so twice as steep. Columns share the
# first, or each would pay for it at every cut.
_SHIFT, _BEND = 2.0, 6.0
# Naming a block's variance costs so many nats, and half the logarithm of its rows.
_LOUDNESS_COST = 1.5


def tamed(data: StandardSeries) -> tuple[Track, BoolArray]:
    """Levels in white noise with each spike replaced by its neighbours, and which those are."""
    track, value = first_track(data, data.value), data.value.copy()
    wild, reach = np.zeros(value.shape, dtype=bool), _SPIKE / np.sqrt(prior_of(track).precision)
    for c, column in enumerate(value):
        seen = ~np.isnan(column) if data.gaps else slice(None)
        own = column[seen]
        if data.regressors or len(own) < FEWEST_ROWS or np.abs(own[1:] - own[:-1]).max() < reach[c]:
            continue
        median = running_median(own)
        far = np.abs(own - median) > reach[c]
        # A steep line leaves its ends far from the median too.
        far[:2] &= abs(own[0] - own[1]) > _SPIKE * abs(median[2] - median[3])
        far[-2:] &= abs(own[-1] - own[-2]) > _SPIKE * abs(median[-3] - median[-4])
        wild[c, seen], column[seen] = far, np.where(far, median, own)
    return (first_track(data.holding(value), value) if wild.any() else track), wild


def course_of(data: StandardSeries, track: Track, loudness: FloatArray | None) -> Course:
    design = data.regressors.value if data.regressors else np.empty((data.n, 0))
    prior, positions = prior_of(track), data.positions()
    span = float(positions[-1] - positions[0])
    start = np.repeat(prior.spread[:, None] ** 2, COEFFICIENTS + design.shape[1], axis=1)
    start[:, SLOPE] = SLOPE_VARIANCE * start[:, LEVEL] / (span + 1) ** 2
    start[:, SLOPE + 1 : COEFFICIENTS] = 0
    change = _SHIFT ** (1 / len(start)) * start
    change[:, SLOPE] = _BEND * start[:, SLOPE]
    return Course(
        value=data.value - prior.centre[:, None],
        loudness=np.ones(data.value.shape) if loudness is None else loudness,
        steps=np.concatenate(((0,), positions[1:] - positions[:-1])),
        design=design,
        start=start,
        change=change,
        moved=moved_states(design.shape[1]),
        jitter=np.maximum(data.jitter, LEAST_VARIANCE * start[:, LEVEL]),
        span=span,
        shared=float(data.rewriting.shared),
        min_size=data.min_size,
        states=np.arange(start.shape[1]) if design.size else tuple(range(COEFFICIENTS)),
    )


def seasonal_loudness(fit: RunningFit) -> tuple[FloatArray, float] | None:
    """Each row's relative variance and what naming those costs, if the noise follows the season."""
    data, season = fit.data, fit.data.rewriting.season
    if not season or not (fit.family.varied or fit.family.tails):
        return None
    phase, seen = data.beats() % season.period, ~np.isnan(data.value)
    squares = (fit.state.innovation**2 * fit.state.variance + data.jitter[:, None]) * seen
    rows, totals = (
        np.array([np.bincount(phase, row, season.period) for row in one]) for one in (seen, squares)
    )
    usual = totals.sum(axis=1, keepdims=True) / rows.sum(axis=1, keepdims=True)
    logs = np.log(np.where(rows > 0, totals / np.maximum(rows, 1) / usual, 1))
    # Chance alone gives each phase half a nat.
    if -(rows * logs).sum() / 2 < 1.5 * logs.size:
        return None
    blocks = phase_blocks(
        new_track(LevelPrior(rows.mean(axis=1) / 2, 0.0, logs.std(axis=1) + 1), logs)
    )
    rows, totals = (np.array([np.bincount(blocks, row) for row in one]) for one in (rows, totals))
    ratios = np.where(rows > 0, totals / np.maximum(rows, 1) / usual, 1)
    cost = blocks_cost(season.period, rows.shape[1]) + math.log(2)
    cost += (_LOUDNESS_COST + np.log1p(rows) / 2).sum()
    pays = -(rows * np.log(ratios)).sum() / 2 > cost
    return (np.ascontiguousarray(ratios[:, blocks[phase]]), cost) if pays else None
