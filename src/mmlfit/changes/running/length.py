"""The MML08 message of a fit whose noise runs on across its cuts.

With the cuts held, the divergence is quadratic in the shifts, and the filter gives its transform
at any real b. Three such values fix a transform of the gamma's shape. Each cut then multiplies it
by its sum over its other places, and each scale, season and curve by their closed forms.
"""

import math
from typing import Any

import numpy as np

from mmlfit.changes.running.fits import RunningFit
from mmlfit.changes.running.kalman import filtered, mean_states
from mmlfit.changes.running.moves import HOLD, CutSurvey
from mmlfit.changes.running.noise import FIRST_SCALE_COST, KNOWN, ratio_cost
from mmlfit.changes.running.turns import surveyed
from mmlfit.changes.segments.normal import scale_log_z
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.ranking import CutMessage, real_moments, rough_ball

# A place whose weight is this many nats below the stated one's adds nothing.
_NEGLIGIBLE = 14.0
# Errors, in nats, which tests hold against dense algebra and draws: for the gamma's shape; for each
# cut, and each nat of its looseness, that is summed given the others; for each parameter, and each
# unit of information that Student's t loses; and for each scale that changes, over its rows.
_SHAPE_ERROR, _CUT_ERROR, _LOOSE_ERROR, _TAIL_ERROR, _SPREAD_ERROR = 0.06, 0.05, 0.1, 0.4, 2.0


def running_message(fit: RunningFit) -> CutMessage:
    course, state, data, k = fit.course, fit.state, fit.data, len(fit.cuts)
    information = fit.turn.information
    means, _, _, log_det, squares = mean_states(course, state, 1.0)
    expected = course._replace(value=np.where(np.isnan(course.value), np.nan, means))
    bare, residual = filtered(course._replace(value=course.value - means), state, 0.0)
    misfit = fit.parts[:, KNOWN].sum() + (bare + residual - log_det - squares) / 2

    def held_log_z(b: FloatArray) -> FloatArray:
        log_det, squares = np.transpose([filtered(expected, state, x) for x in b * information])
        return (bare - log_det - b * information * squares) / 2

    held = real_moments(held_log_z)
    rows, naming = _scale_rows(fit)
    powers = (held.mean + len(means) * course.shared / 2) * rows / rows.sum()

    def fixed_log_z(b: Any) -> Any:
        own = held.log_z1 - held.variance * np.log(b) - (held.mean - held.variance) * (b - 1)
        return own + scale_log_z(b, rows, powers, information) - naming + fit.shared_log_z(b)

    fixed, loose = real_moments(fixed_log_z), fit.survey.looseness.sum()
    moments, transform, links = np.array(fixed), fixed_log_z, 0
    if k:
        told = state._replace(squares=state.freedom * state.variance / course.loudness)
        weights, gains, starts = _places(surveyed(expected, told, fit.parts, HOLD), data.n)
        placings, links = fit.cut_costs.placings, len(weights)

        def cuts_log_z(b: Any) -> Any:
            sums = np.add.reduceat(
                np.exp(weights + np.multiply.outer(b - 1, gains)), starts, axis=1
            )
            return np.log(sums).sum(axis=1) - placings

        def transform(b: Any) -> Any:
            return fixed_log_z(b) + cuts_log_z(b)

        moments += real_moments(cuts_log_z)
    size = 2 * held.variance
    error = _CUT_ERROR * k + _LOOSE_ERROR * loose + _TAIL_ERROR * size * (1 - information)
    error += (2 * loose + (1 + size) * (1 + course.shared)) / data.n
    error += _SPREAD_ERROR * (1 / rows).sum() * (len(rows) > len(means))
    # A weak cut could as well lie between any other two.
    error += np.logaddexp(
        0, math.log(max(k - 1, 1e-9)) - np.array(fit.savings()) - fit.cut_costs.code.price(1)
    ).sum()
    return CutMessage(
        transform=transform,
        rough=rough_ball(moments, fixed.variance),
        links=links,
        error=error + _SHAPE_ERROR,
        log_likelihood=data.log_cell - misfit,
        one_part=fit.one_part,
        one_part_error=error + (1 + size / 2 + loose) ** 2 / data.n,
    )


def _scale_rows(fit: RunningFit) -> tuple[FloatArray, float]:
    """The rows that show each scale, and what the later scales' priors cost over the first's."""
    starts = np.append(0, fit.cuts[fit.survey.kinds % 2 > 0])
    seen = (fit.state.weight > 0) & ~np.isnan(fit.course.value)
    variance = fit.state.variance[:, starts] / fit.course.loudness[:, starts]
    ratios = (variance[:, 1:] / variance[:, :-1]).ravel()
    rows = np.maximum(np.add.reduceat(seen, starts, axis=1, dtype=np.float64).ravel(), 1)
    return rows, sum(ratio_cost(ratio) - FIRST_SCALE_COST for ratio in np.log(ratios))


def _places(survey: CutSurvey, n: int) -> tuple[FloatArray, FloatArray, IntArray]:
    """Each cut's log weights, and their parts that grow with b, end to end; and their starts."""
    bounds, weights, gains = np.concatenate(((0,), survey.cuts, (n,))), [], []
    for j in range(len(survey.cuts)):
        rows = j % 2, slice(bounds[j] + 1, bounds[j + 2])
        kept = survey.profile[rows] > -_NEGLIGIBLE
        weights.append(survey.profile[rows][kept])
        gains.append(survey.fit[rows][kept])
    starts = np.cumsum([0, *map(len, weights[:-1])])
    return np.concatenate(weights), np.concatenate(gains), starts
