"""The MML08 message of independent segments, with the one-part code beside it."""

from functools import partial
from typing import Any

import numpy as np

from mmlfit.changes.cut_code import CutCode
from mmlfit.changes.fits import CutFit
from mmlfit.kernels.cutpoints.chains import chain_around, window_chain
from mmlfit.kernels.cutpoints.moments import Moments, summarise
from mmlfit.kernels.cutpoints.priors import prior_of
from mmlfit.kernels.cutpoints.ranking import CutMessage, real_moments, rough_ball
from mmlfit.kernels.cutpoints.recursion import Chain
from mmlfit.kernels.cutpoints.windows import Windows

# The most segments that one sum may weigh before it takes shortcuts. A ball needs forty sums.
_BALL_BUDGET, _MIXTURE_BUDGET = 400, 5000
# Where a cut is so weak that it could lie anywhere, a sum may weigh this many.
_RESERVE = 20_000
# With more cuts than this the budget buys no finer windows, so the search's own are used.
_FEW = 8


def fit_message(fit: CutFit, windows: Windows, code: CutCode) -> CutMessage:
    information = fit.information
    placings, expected = code.log_placings(len(fit.cuts)), fit.family.segments.expected(fit)
    chain = chain_around(expected, fit.cuts, _BALL_BUDGET, _RESERVE)
    floor = prior_of(expected).cost(Moments.of(summarise(expected, fit.bounds)), fit.stated).sum()

    def own_log_z(b: Any, chain: Chain = chain) -> Any:
        return chain.log_sum(b * information, fit.move_cost) + b * information * floor - placings

    own = real_moments(own_log_z)
    held = real_moments(partial(own_log_z, chain=chain.held())) if len(fit.cuts) else own
    shared_log_z = partial(fit.shared_log_z, exponent=own.mean)
    shared = real_moments(shared_log_z)
    # Shared parameters are stated for the best segments, and would move with loose cuts. That ties
    # the two by terms of the order of 1 / n: of the second order in the misfit, for the mixture.
    loose, tie = windows.looseness.sum(), bool(fit.shared_evidence) / fit.data.n
    error = tie * (abs(own.variance - own.mean) + 2 * loose) + fit.error
    if len(fit.cuts) > _FEW:
        seen = window_chain(fit.track, windows)
    else:
        seen = chain_around(fit.track, fit.cuts, _MIXTURE_BUDGET, _RESERVE)
    mixture = seen.log_sum(np.array([information]))[0] + information * fit.stated_cost - placings
    return CutMessage(
        transform=lambda b: own_log_z(b) + shared_log_z(b),
        rough=rough_ball(np.add(own, shared), held.variance + shared.variance),
        links=chain.links,
        error=chain.error + error,
        log_likelihood=fit.log_likelihood,
        one_part=-fit.log_likelihood - mixture - fit.shared_evidence,
        one_part_error=seen.error + error + tie * (1 + fit.dimension / 2 + loose) ** 2,
    )
