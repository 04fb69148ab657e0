"""Choose among the fits of all searches by their MML08 messages."""

import numpy as np

from mmlfit.changes.contract import Finalist
from mmlfit.core.arrays import IntArray
from mmlfit.core.score import Candidate
from mmlfit.kernels.cutpoints.ranking import CutMessage, rank_messages, score_range

REACH = 5.0
"""A fit whose quick length is this near the best one's could have the shortest message."""
# Users see so many candidates, however far behind, and no more than the second figure.
_FEWEST, _MOST = 3, 6
# The most by which a message was seen to exceed its quick length, on 500 real series: for each
# column, more for each season, and for each cut.
_EACH_COLUMN, _SEASON, _EACH_CUT = 0.7, 0.6, 1.3


def shortlisted(found: list[Finalist]) -> list[Finalist]:
    """Those that could be best, likeliest first, and a few rivals unless the series is long."""
    best = sorted(found, key=lambda one: one.length)[:_MOST]
    least = 1 if best[0].data.is_long else _FEWEST
    return best[:least] + [one for one in best[least:] if one.length < best[0].length + REACH]


def contenders(finalists: list[Finalist]) -> list[Finalist]:
    """Those that the likeliest one's message leaves a chance to come first."""
    lead, *rivals = finalists
    each = _EACH_COLUMN + _SEASON * len(lead.data.rewriting.seasons)
    most = lead.length + each * len(lead.data.value) + _EACH_CUT * len(lead.cuts)
    if any(one.length - one.slack < most for one in rivals):
        most = score_range(lead.model_cost, lead.message)[1]
    rivals = [one for one in rivals if one.length - one.slack < most]
    return [lead, *rivals]


def winner(finalists: list[Finalist]) -> Finalist:
    """The first of `ranked`, from no more messages than it takes to tell."""
    near = contenders(finalists)
    return ranked(near)[0].model if len(near) > 1 else near[0]


def winning_cuts(finalists: list[Finalist]) -> IntArray:
    """Those of the `winner`, in y's rows. Its closest rivals often differ in their noise alone."""
    lead, *rivals = finalists
    others = [one for one in rivals if not np.array_equal(one.cuts, lead.cuts)]
    clear = all(
        score_range(one.model_cost, one.message)[0] > score_range(lead.model_cost, lead.message)[1]
        for one in contenders([lead, *others])[1:]
    )
    best = lead if clear else winner(finalists)
    return best.data.in_y(best.cuts)


def ranked(finalists: list[Finalist]) -> list[Candidate[Finalist]]:
    return rank_messages(map(_rough, finalists))


def _rough(found: Finalist) -> tuple[Candidate[Finalist], CutMessage]:
    label, message = found.label, found.message
    details = {"segments": label.segment_type, "noise": label.noise_type}
    details |= {"change_points": found.data.in_y(found.cuts).tolist()}
    name = label.name(len(found.cuts))
    return Candidate(name, found.model_cost, message.length(), found, details), message
