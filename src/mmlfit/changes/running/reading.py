"""What users are told of a fit whose noise runs on across its cuts."""

from typing import Any

import numpy as np

from mmlfit.changes.pieces import Pieces
from mmlfit.changes.running.families import BEND
from mmlfit.changes.running.fits import RunningFit
from mmlfit.changes.running.kalman import mean_states
from mmlfit.changes.running.moves import POOL
from mmlfit.changes.running.records import (
    BLURRED,
    CURVING,
    DRIFT,
    LAG,
    LEVEL,
    NOISE,
    SECOND_ORDER,
    SLOPE,
    STUDENT,
    WHITE,
)
from mmlfit.changes.running.turns import surveyed
from mmlfit.changes.segmentation import Segmentation
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels import tails
from mmlfit.kernels.cutpoints.windows import TAIL

# Under a prior this many times as wide as the noise, two fits in turn give least squares to about
# nine digits. The filter's rounding grows with the width, so a wider one gives fewer.
_FLAT = 1e6


def running_segmentation(fit: RunningFit) -> Segmentation:
    course, state, data = fit.course, fit.state, fit.data
    bounds, regressed = np.concatenate(((0,), fit.cuts, (data.n,))), course.design.shape[1] > 0
    kept = [i for i in range(course.start.shape[1]) if i not in (NOISE, LAG)]
    means, firsts, information = mean_states(course, state, 1.0)[:3]
    shifts = firsts[:, 1:] - firsts[:, :-1]
    shifts[..., LEVEL] -= firsts[:, :-1, SLOPE] * np.diff(data.positions()[bounds[:-1]])
    prior = (course.change * state.widths)[:, None] * course.moved[fit.survey.kinds // 2]
    information = information[:, 1:].reshape(*prior.shape, prior.shape[2])
    covariance = prior[..., None] * (np.eye(prior.shape[2]) - information * prior[:, :, None])
    weight = state.weight if state.memory == WHITE else np.sign(state.weight)
    if not (regressed and state.memory):
        # Under strong autocorrelation the likelihood says little of a level: give the data's own.
        own = np.ones_like(state.variance) if state.memory else state.variance
        scale = course.start[:, LEVEL] / own.max(axis=1)
        plain = state._replace(memory=WHITE, weight=weight, variance=own * scale[:, None])
        means, firsts = mean_states(course, plain, _FLAT)[:2]
        more = mean_states(course._replace(value=course.value - means), plain, _FLAT)
        means, firsts = means + more[0], firsts + more[1]
    seen = ~np.isnan(course.value) & (weight > 0)
    squares = np.where(seen, weight * (course.value - means) ** 2, 0)
    rows = np.add.reduceat(seen, bounds[:-1], axis=1, dtype=np.float64)
    free = np.maximum(rows - 1 - fit.family.sloped - course.design.shape[1], 1)
    sd = np.sqrt(np.add.reduceat(squares, bounds[:-1], axis=1) / free)
    # The course is centred on its prior.
    centre = np.nanmax(
        data.value - course.value if data.gaps else data.value[:, :1] - course.value[:, :1], axis=1
    )
    firsts[..., LEVEL] += centre[:, None]
    pieces = Pieces(
        bounds=bounds,
        firsts=firsts[..., kept].swapaxes(0, 1),
        shifts=shifts[..., kept].swapaxes(0, 1),
        covariance=covariance[..., kept, :][..., kept].swapaxes(0, 1),
        rows=rows.T,
        sd=sd.T,
        noise=np.sqrt((state.variance / course.loudness)[:, bounds[:-1]]).T
        if fit.wanders
        else sd.T,
        respread=fit.survey.kinds % 2 > 0,
        sloped=fit.family.sloped,
        landings=data.value[:, fit.cuts].T if fit.wanders and not regressed else None,
        curve=means + centre[:, None] if regressed else None,
    )
    low, high = _intervals(fit, bounds)
    return Segmentation.of(fit, pieces, low, high, np.array(fit.savings()), _parameters(fit))


def _intervals(fit: RunningFit, bounds: IntArray) -> tuple[IntArray, IntArray]:
    low, high = fit.cuts.copy(), fit.cuts.copy()
    pooled = surveyed(fit.course, fit.state, fit.parts, POOL)
    for j, kind in enumerate(fit.survey.kinds // 2):
        profile = pooled.profile[j % 2, bounds[j] + 1 : bounds[j + 2]]
        # Student's weights favour the side that each row is on now, which sharpens the profile.
        totals = np.exp(fit.turn.information * (profile - profile.max())).cumsum()
        ends = bounds[j] + 1 + totals.searchsorted([TAIL * totals[-1], (1 - TAIL) * totals[-1]])
        # The row at which two lines meet lies on both, so the next may as well be called the first.
        low[j], high[j] = min(low[j], ends[0]), max(high[j], ends[1]) + (kind == BEND)
    return low, np.minimum(high, bounds[-1] - 1)


def _parameters(fit: RunningFit) -> dict[str, Any]:
    family, state, found = fit.family, fit.state, dict[str, Any]()
    variance: FloatArray = state.variance[:, 0] / fit.course.loudness[:, 0]
    if not family.varied:
        found["sd"] = fit.data.sd_in_y(np.sqrt(variance))
    if family.memory:
        found["ar"] = fit.terms[:, : 1 + (family.memory == SECOND_ORDER)]
    if family.memory == BLURRED:
        found["white_ratio"] = np.sqrt(fit.terms[:, 2])
    if family.memory == CURVING:
        found["slope_ratio"] = np.sqrt(fit.terms[:, 3])
    if family.tails == STUDENT:
        found["degrees_of_freedom"] = tails.freedom(state.tail)
        if state.shape[:, DRIFT].any():
            found["variance_drift"] = state.shape[:, DRIFT]
    if family.tails and not (family.tails == STUDENT and state.weight.all()):
        found["outlier_share"] = (state.weight == 0).sum(axis=1) / fit.data.observed
    return found
