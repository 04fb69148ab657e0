"""The MML08 message of each fit, with the one-part code beside it, and their ranking."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.changes.finds import Found
from mmlfit.changes.fits import Fit
from mmlfit.core.score import Candidate
from mmlfit.kernels.cutpoints.chains import chain_around, window_chain
from mmlfit.kernels.cutpoints.estimates import stated_cost
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.ranking import Message, rank_messages, real_moments
from mmlfit.kernels.cutpoints.windows import Windows

# The most segments that one sum may weigh before it takes shortcuts. A ball needs forty sums.
_BALL_BUDGET, _MIXTURE_BUDGET = 400, 5000
# Where a cut is so weak that it could lie anywhere, a sum may weigh this many.
_RESERVE = 20_000
# For each segment, and each unit of information that heavy tails lose, a bound on what the normal
# stand-in was seen to get wrong.
_TAIL_ERROR = 0.4
_FEW = 8


@dataclass(frozen=True, eq=False)
class Ranking:
    """The fits that could be best. A lone one's length is not worked out until it is asked for."""

    finalists: list[Found]

    @cached_property
    def candidates(self) -> list[Candidate]:
        return rank_messages([_entry(found) for found in self.finalists])

    @property
    def best(self) -> Found:
        if len(self.finalists) == 1:
            return self.finalists[0]
        return next(found for found in self.finalists if found.name == self.candidates[0].name)


def _entry(found: Found) -> tuple[str, float, Message, dict[str, Any]]:
    fit = found.fit
    cuts = fit.data.in_y(fit.cuts).tolist()
    details = {"segments": fit.family.shape, "noise": fit.family.noise, "change_points": cuts}
    return found.name, found.model_cost, _message(fit, found.windows), details


def _message(fit: Fit, windows: Windows) -> Message:
    """``windows`` are those of the fit's cuts in the data, and are reused if there are many."""
    k, information = len(fit.cuts), fit.information
    placings = fit.data.code.log_placings(k)
    expected = fit.expected()
    chain = chain_around(expected, fit.cuts, _BALL_BUDGET, _RESERVE)
    floor, pin = stated_cost(expected, summarise(expected, fit.bounds), fit.stated), fit.pin()

    def own_transform(b: Any) -> Any:
        return chain.log_sum(b * information, pin) + b * information * floor - placings

    own = real_moments(own_transform)

    def shared_transform(b: Any) -> Any:
        return fit.shared_transform(b, own[1])

    moments = np.add(own, real_moments(shared_transform))
    # The shared parameters are tied to the segments' by terms of the order of 1 / n.
    error = (abs(own[2] - own[1]) + fit.dimension * (fit.family.season - 1)) / fit.data.n
    error += _TAIL_ERROR * fit.stated.level.size * (1 - information)
    # A restart's divergence is taken at one variance. That matters only if the cut can move.
    error += k * (fit.family.shape == "variance") * pin * np.exp(-pin)
    if k > _FEW:
        seen = window_chain(fit.track, windows)
    else:
        seen = chain_around(fit.track, fit.cuts, _MIXTURE_BUDGET, _RESERVE)
    mixture = seen.log_sum(np.array([information]))[0] + information * fit.stated_cost - placings
    mixture += fit.shared_transform(np.ones(1), fit.dimension / 2)[0].real
    return Message(
        transform=lambda b: own_transform(b) + shared_transform(b),
        moments=tuple(moments),
        links=chain.links,
        error=chain.error + error,
        log_likelihood=fit.log_likelihood,
        one_part=-fit.log_likelihood - mixture,
        one_part_error=seen.error + error,
    )
