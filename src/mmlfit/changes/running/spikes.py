"""Which rows to set aside as wild, where a spike, a shock and a step look alike."""

from collections.abc import Iterator

import numpy as np

from mmlfit.changes.running.fits import RunningFit, copied
from mmlfit.changes.running.records import STUDENT, WILD, RunningState
from mmlfit.core.arrays import BoolArray

# A spike's innovation is undone by the next. A neighbour that undoes this share of it hints at one.
_UNDONE = 0.4
# Student's t takes over a wild row nearer than so many sd. A memory would make it pay twice.
_TAME, _TAME_WITH_MEMORY = 30.0, 8.0
# A shock lingers in the next innovation, if that is over so many sd.
_LINGERS = 3.0
# A burst of spikes lies within so many rows of a cut.
_BURST = 2
# A segment may be a shock if it has no more rows than one of these.
_SHOCKS = 6, 20


def too_wild(fit: RunningFit) -> BoolArray:
    """The wild rows that Student's t would not take over: far spikes, and no shock that lingers."""
    size, wild = np.abs(fit.state.innovation), fit.state.weight == 0
    if not fit.family.memory:
        return wild & (size > _TAME)
    lingers = np.roll(size, -1, axis=1) > np.maximum(fit.turn.root / 2 * size, _LINGERS)
    return wild & (size > _TAME_WITH_MEMORY) & ~lingers


def spike_set_aside(fit: RunningFit) -> Iterator[RunningState]:
    """The largest innovation may lead into a wild row, or out of one."""
    if 0 < (place := fit.jump) < fit.data.n - 1:
        column = int(fit.state.jump.argmax())
        before, own, after = fit.state.innovation[column, place - 1 : place + 2]
        if min(before / own, after / own) < -_UNDONE:
            state = copied(fit.state)
            state.weight[column, place - int(before / own < after / own)] = 0
            yield state


def bursts_set_aside(fit: RunningFit) -> Iterator[RunningState]:
    """Spikes side by side hide each other, and pass for cuts although the values come back."""
    if not (len(fit.cuts) and fit.family.memory and fit.family.tails == WILD):
        return
    rows = (fit.cuts[:, None] + np.arange(-_BURST - 1, _BURST + 1)).clip(0, fit.data.n - 1)
    away = np.abs(fit.course.value[:, rows] - fit.course.value[:, rows[:, :1]])
    rows = rows[(away[..., -1] < away.max(axis=2) / 2).all(axis=0)]
    if len(rows):
        state = copied(fit.state)
        state.kinds[rows], state.weight[:, rows[:, 1:-1]] = 0, 0
        yield state


def shocks_uncut(fit: RunningFit) -> Iterator[RunningState]:
    """Two cuts about a shock hold each other up, where Student's t would take it for less."""
    if fit.family.tails != STUDENT or len(fit.cuts) < 2:
        return
    apart, tried = np.diff(fit.cuts), 0
    for rows in _SHOCKS:
        if len(brief := np.flatnonzero(apart <= rows)) > tried:
            state, tried = copied(fit.state), len(brief)
            state.kinds[fit.cuts[brief]] = state.kinds[fit.cuts[brief + 1]] = 0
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
