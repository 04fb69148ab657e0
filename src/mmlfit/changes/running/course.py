"""A series as the kernels take it, with its priors and its first guesses."""

import numpy as np

from mmlfit.changes.data import StandardSeries
from mmlfit.changes.loudness import find_loudness
from mmlfit.changes.noise.tails import running_median
from mmlfit.changes.running.families import moved_states
from mmlfit.changes.running.fits import RunningFit
from mmlfit.changes.running.noise import LEAST_VARIANCE
from mmlfit.changes.running.records import COEFFICIENTS, LEVEL, SLOPE, Course
from mmlfit.changes.segments.normal import first_track
from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.kernels.cutpoints.priors import SLOPE_VARIANCE, prior_of
from mmlfit.kernels.cutpoints.track import Track

FEWEST_ROWS = 8
"""So many show the size of the noise."""

# A row this many sd from its neighbours starts as a wild one, and is kept out of the priors.
_SPIKE = 8.0
# A shift has this many times the variance of the first level, slope or coefficient: that between
# two independent ones, but a bend's lines are half as long and so twice as steep. Columns share the
# first, or each would pay for it at every cut.
_SHIFT, _BEND = 2.0, 6.0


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
    if not (fit.data.rewriting.seasons and (fit.family.varied or fit.family.tails)):
        return None
    return find_loudness(fit.data, fit.state.innovation**2 * fit.state.variance)
