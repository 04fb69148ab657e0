"""An autoregression's MML08 length, in the large-sample form.

The divergence is taken to be quadratic in the coefficients, so ``Z(b)`` is a Gaussian integral.
Its curvature is the information expected in a series drawn from the stated model. The errors are
symmetric, so the columns and the lags do not interact in it.
"""

import math

import numpy as np

from mmlfit.core.ball import Ball, gamma_ball, transform_moments
from mmlfit.core.length import Codelength
from mmlfit.core.transforms import gaussian_transform
from mmlfit.forecasting.autoregression.fitting import LagFit
from mmlfit.forecasting.autoregression.recursion import error_variances, run_recursion
from mmlfit.forecasting.noise import Errors, on_lanes

_SERIES = 2  # drawn in each lane, to average the noise's size over

# The form's error for each root of a learnt coefficient, in nats, as seen against a slow check.
_FORM_ERROR = 0.9


def measure(fit: LagFit, seed: int) -> Codelength:
    design, noise, coded, observed = fit.design, fit.noise, fit.coded, fit.history.observed
    own, rng = on_lanes(error_variances(fit.weights, observed)), np.random.default_rng(seed)
    errors = noise.extended(Errors(on_lanes(np.zeros((coded.size, _SERIES))), own, coded), 1, rng)
    squares = np.maximum(noise.run(errors).sizes * own[:, :, None], noise.floor)
    freedom = noise.freedom(coded)[0, :, :1]
    information = coded[:, None] * (freedom + 1) / (freedom + 3) / squares.reshape(coded.size, -1)
    rest = errors.values[0, :, 0, 0] * coded
    run_recursion(fit.weights, rest, np.zeros_like(observed))
    parts = (
        (design.of_columns, design.column_slopes(fit.weights) * np.sqrt(information.mean(axis=1))),
        (design.of_lags, design.lag_slopes(rest) * np.sqrt(information[:, 0])),
    )
    curvatures, offsets, spreads = [], [], fit.spreads
    for part, slopes in parts:
        values, axes = np.linalg.eigh(slopes @ slopes.T * np.outer(spreads[part], spreads[part]))
        curvatures.append(np.maximum(values, 0))
        offsets.append(fit.coefficients[part] / spreads[part] @ axes)
    curvature, offset = np.concatenate(curvatures), np.concatenate(offsets)
    ball = gamma_ball(*transform_moments(lambda b: gaussian_transform(b, curvature, offset)))
    # The penalty moves by half the log of the information, for each column that is learnt.
    totals, learnt = information.sum(axis=0), (curvatures[0] / (1 + curvatures[0])).sum()
    drawn = learnt / 2 * totals.std(ddof=1) / totals.mean() / math.sqrt(totals.size)
    form = _FORM_ERROR * math.sqrt(fit.learnt)
    ball = Ball(ball.assertion, ball.round_off, math.hypot(drawn, form))
    return Codelength.from_ball(ball, -fit.detail, fit.one_part, form)
