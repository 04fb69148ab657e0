"""The MML08 message of a fit, with the one-part code beside it."""

from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.changes.fits import Fit
from mmlfit.core.length import Codelength
from mmlfit.models.cutpoints.estimates import stated_cost
from mmlfit.models.cutpoints.moments import summarise
from mmlfit.models.cutpoints.recursion import (
    chain_around,
    real_moments,
    transform_or_gamma,
    window_chain,
)
from mmlfit.models.cutpoints.windows import Windows

# The most segments that one sum may weigh before it takes shortcuts. A ball needs forty sums.
_BALL_BUDGET, _MIXTURE_BUDGET = 400, 5000
# For each segment, what the normal stand-in for heavy tails was seen to get wrong, at most.
_TAIL_ERROR = 0.3


def message(fit: Fit, windows: Windows) -> Codelength:
    """``windows`` are those of the fit's cuts in the data, and are reused if there are many."""
    k, information = len(fit.cuts), fit.information
    placings = fit.code.log_placings(k)
    expected = fit.expected()
    chain = chain_around(expected, fit.cuts, _BALL_BUDGET)
    floor, pin = stated_cost(expected, summarise(expected, fit.bounds), fit.stated), fit.pin()

    def own_transform(b: Any) -> Any:
        return chain.log_sum(b * information, pin) + b * information * floor - placings

    moments = real_moments(own_transform)
    _, mean, variance = moments

    def transform(b: Any) -> Any:
        return own_transform(b) + fit.shared_transform(b, mean)

    ball = transform_or_gamma(transform, chain.links, 2 * _BALL_BUDGET, 1e-3)
    # The shared parameters are tied to the segments' by terms of the order of 1 / n.
    error = (abs(variance - mean) + fit.dimension * (fit.family.season - 1)) / fit.data.n
    error += _TAIL_ERROR * fit.stated.level.size * (1 - information) * 2
    ball = replace(ball, error=ball.error + chain.error + error)
    seen = window_chain(fit.track, windows) if k > 8 else chain_around(fit.track, fit.cuts, _MIXTURE_BUDGET)
    mixture = seen.log_sum(np.array([information]))[0] + information * fit.stated_cost - placings
    mixture += fit.shared_transform(np.ones(1), fit.dimension / 2)[0].real
    one_part = -fit.log_likelihood - mixture
    return Codelength.from_ball(ball, fit.log_likelihood, one_part, seen.error + error)
