"""The search's one entry to its kernels, which compiles the filter once for all its uses."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.changes.running.gains import spread_totals
from mmlfit.changes.running.moves import HOLD, NO_CUTS, CutSurvey, add_cuts, survey_cuts
from mmlfit.changes.running.noise import KNOWN, NAMING, SCALES, SIZE, settle
from mmlfit.changes.running.records import STUDENT, Course, RunningState, persistence
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.kernels import tails


class CutTask(NamedTuple):
    """A survey's ``task``. To move cuts: what the last and the next one add to the message, and
    how many more may come.
    """

    task: int
    last: float = 0.0
    next: float = 0.0
    room: int = 0


HELD = CutTask(HOLD)


class Turn(NamedTuple):
    """If any cut ``changed``, the rest is of no use. Else a cut of this ``kind`` at this ``place``
    has the best ``saving``, and was added if that is positive. With no cuts there is no survey.

    ``naming`` and ``one_part`` are the fit's lengths, but for its family, its season and the prior
    of its cuts. In the second each cut is summed over its places, given the others. The noise has
    this share of a normal's ``information`` about the mean, and its `persistence` is ``root``.
    """

    survey: CutSurvey | None
    changed: bool
    place: int
    kind: int
    saving: float
    naming: float
    one_part: float
    information: float
    root: float
    respreads: int


def surveyed(course: Course, state: RunningState, parts: FloatArray, task: int) -> CutSurvey:
    """The survey of a fit's cuts, in its own noise."""
    return take_turn(course, state, parts, True, CutTask(task)).survey or NO_CUTS


@compiled
def take_turn(
    course: Course, state: RunningState, parts: FloatArray, known: bool, cuts: CutTask
) -> Turn:
    """Fit the noise and its ``parts``, unless they are ``known``. Then move, drop or add cuts."""
    if not known:
        settle(course, state, parts)
    totals, place, kind, saving = spread_totals(state), 0, 0, -np.inf
    survey, changed = survey_cuts(course, state, totals, cuts.task, cuts.last)
    if not changed and cuts.room > 0:
        place, kind, saving = add_cuts(course, state, totals, cuts.next, cuts.room)
    naming = one_part = information = root = size = 0.0
    respreads = 0
    for j in range(len(survey.cuts)):
        naming += state.kind_costs[survey.kinds[j]]
        one_part, respreads = one_part - survey.looseness[j], respreads + survey.kinds[j] % 2
    for c in range(len(parts)):
        naming, size = naming + parts[c, NAMING], size + parts[c, SIZE]
        one_part += parts[c, KNOWN] + parts[c, SCALES]
        information += tails.INFORMATION[state.tail[c]] if state.tails == STUDENT else 1.0
        root = max(root, persistence(state.memory, state.shape[c]))
    information /= len(parts)
    one_part += size / 2 * math.log(information)
    one_part += len(parts) * (1 + respreads) / 2 * math.log((3 * information - 1) / 2)
    # Most turns have no cuts, and handing Python their empty arrays is slow.
    own = survey if len(survey.cuts) else None
    return Turn(
        own, changed > 0, place, kind, saving, naming, one_part, information, root, respreads
    )
