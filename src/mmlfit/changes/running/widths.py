"""How wide the priors of the mean's shifts are: a power of 4 times the series' own scale."""

import math

import numpy as np

from mmlfit.changes.running.records import LEVEL, Course, RunningState
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import bare_helper

# There are up to so many powers each way, and each has half of the last one's chance. The wider
# ones have this chance together.
_POWERS, _WIDER_CHANCE = 8, 0.1
# So many steps can take a level much further than any one does. The narrower then have this chance.
_MANY, _NARROWER_CHANCE = 6, 0.3


@bare_helper
def widths_cost(course: Course, state: RunningState, c: int) -> float:
    """A width is named only if a cut shifts its state."""
    cost = 0.0
    for i in range(course.start.shape[1]):
        width, count = state.widths[c, i], 0
        if width == 0 or course.start[c, i] == 0:
            continue
        for kind in state.kinds:
            if kind and course.moved[kind // 2, i]:
                count += 1
        if count or width != 1:
            cost += _cost(width, _narrows(i, count))
    return cost


@bare_helper
def choose_widths(course: Course, state: RunningState, c: int, scores: FloatArray) -> float:
    """Suit each to the shifts that it has to explain, and count those that changed."""
    changed = 0.0
    for i in range(course.start.shape[1]):
        old = state.widths[c, i]
        if old == 0 or course.start[c, i] == 0:
            continue
        count, first, squares = 0, course.start[c, i] * (max(old, 1.0) * scores[0, i]) ** 2, 0.0
        for t in range(len(scores)):
            if state.kinds[t] and course.moved[state.kinds[t] // 2, i]:
                count += 1
                squares += course.change[c, i] * (old * scores[t, i]) ** 2
        least, narrows = np.inf, _narrows(i, count)
        for power in range((1 - _POWERS) * narrows, _POWERS if count else 1):
            width = 4.0**power
            wide = max(width, 1.0)
            cost = (first / wide + math.log(wide) + squares / width + count * math.log(width)) / 2
            cost += _cost(width, narrows)
            if cost < least:
                least, state.widths[c, i] = cost, width
        changed += state.widths[c, i] != old
    return changed


@bare_helper
def _narrows(i: int, count: int) -> bool:
    return i == LEVEL and count >= _MANY


@bare_helper
def _cost(width: float, narrows: bool) -> float:
    if width == 1:
        return -math.log(1 - _WIDER_CHANCE - _NARROWER_CHANCE * narrows)
    return abs(math.log(width)) / 2 - math.log(_WIDER_CHANCE if width > 1 else _NARROWER_CHANCE)
