"""Other choices of the wild rows, for a fit whose noise has a memory."""

from collections.abc import Iterator

import numpy as np

from mmlfit.changes.running.fits import RunningFit, copied
from mmlfit.changes.running.records import RunningState

# A spike's innovation is undone by the next. A neighbour that undoes this share of it hints at one.
_UNDONE = 0.4


def spike_set_aside(fit: RunningFit) -> Iterator[RunningState]:
    """The largest innovation may lead into a wild row, or out of one."""
    if 0 < (place := fit.jump) < fit.data.n - 1:
        column = int(fit.state.jump.argmax())
        before, own, after = fit.state.innovation[column, place - 1 : place + 2]
        if min(before / own, after / own) < -_UNDONE:
            state = copied(fit.state)
            state.weight[column, place - int(before / own < after / own)] = 0
            yield state


def rows_given_back(fit: RunningFit) -> Iterator[RunningState]:
    """A row beside a cut may have been set aside for the jump. It may belong on either side."""
    if not (len(fit.cuts) and fit.family.memory and fit.has_wild_rows):
        return
    wild = (fit.state.weight == 0).any(axis=0)
    beside = wild[fit.cuts] | wild[fit.cuts - 1]
    cuts = fit.cuts[beside]
    rows = cuts - ~wild[cuts]
    for places in (rows, rows + 1) if len(cuts) else ():
        bounds = np.sort(np.concatenate(((0, fit.data.n), fit.cuts[~beside], places)))
        if np.diff(bounds).min() >= fit.course.min_size:
            state = copied(fit.state)
            state.weight[:, rows], state.kinds[cuts] = 1, 0
            state.kinds[places] = fit.state.kinds[cuts]
            yield state
