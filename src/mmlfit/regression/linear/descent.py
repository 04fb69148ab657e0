"""The lasso itself: minimise ``coef' gram coef / 2 - cross' coef + penalty * sum(abs(coef))``."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dposv

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import vectorised
from mmlfit.regression.linear.squares import Squares

_STEP, _STEPS = 0.75, 48  # The path's penalty falls by this factor, to a millionth in all.
_LEAST_ROOM = 10  # A step may double the support, and add this many columns more.
# Descent's tolerance and sweeps: for a proposal, and between the Newton steps of a stated point.
_ROUGH, _ROUGH_SWEEPS, _EXACT, _EXACT_SWEEPS = 0.02, 30, 1e-7, 40
_MOST_NEWTON_STEPS = 50  # only a guard: each settles a coefficient's sign


def path_supports(squares: Squares, largest: int) -> Iterator[IntArray]:
    """Yield the supports along the lasso path, until one has ``largest`` columns.

    They are only proposals, so each is solved roughly, and a column may join one step late.
    """
    coef, gradient = np.zeros(squares.size), squares.cross
    penalty, support = np.abs(gradient).max(initial=0), np.flatnonzero(coef)
    for _ in range(_STEPS if penalty else 0):
        if support.size >= largest:
            return
        penalty *= _STEP
        pull = np.where(coef == 0, np.abs(gradient), np.inf)
        working = np.flatnonzero(pull > penalty)
        room = min(2 * support.size + _LEAST_ROOM, largest)
        if working.size > room:
            working = np.sort(working[np.argsort(-pull[working])[:room]])
        part = coef[working]
        descend(squares.block(working), gradient[working], part, penalty, _ROUGH, _ROUGH_SWEEPS)
        coef[working] = part
        gradient = squares.gradient(coef)
        if not np.array_equal(support, support := np.flatnonzero(coef)):
            yield support


def solve_lasso(
    gram: FloatArray, cross: FloatArray, penalty: float, start: FloatArray
) -> FloatArray:
    """Solve the lasso from a nearby point, with Newton steps where descent alone is slow."""
    coef = start.copy()
    for _ in range(_MOST_NEWTON_STEPS):
        if descend(gram, cross - gram @ coef, coef, penalty, _EXACT, _EXACT_SWEEPS):
            break
        active = np.flatnonzero(coef)
        now = coef[active]
        _, goal, failed = dposv(gram[active][:, active], cross[active] - penalty * np.sign(now))
        if failed:
            continue
        # The step stops where the first coefficient reaches zero.
        flips = goal * now < 0
        share = np.min(now[flips] / (now - goal)[flips], initial=1.0)
        coef[active] = now + share * (goal - now)
        if share == 1:
            slack = np.abs(cross - gram @ coef)[coef == 0]
            if (slack <= penalty).all():
                break
    return coef


@vectorised
def descend(
    gram: FloatArray,
    gradient: FloatArray,
    coef: FloatArray,
    penalty: float,
    tolerance: float,
    sweeps: int,
) -> bool:
    """Coordinate descent, in place. Tell whether every pull came within ``tolerance * penalty``."""
    for _ in range(sweeps):
        largest = 0.0
        for j in range(coef.size):
            pull, new = gradient[j] + gram[j, j] * coef[j], 0.0
            if pull > penalty:
                new = (pull - penalty) / gram[j, j]
            elif pull < -penalty:
                new = (pull + penalty) / gram[j, j]
            step = new - coef[j]
            if step != 0:
                coef[j] = new
                for i in range(coef.size):
                    gradient[i] -= step * gram[j, i]
                if abs(step) * gram[j, j] > largest:
                    largest = abs(step) * gram[j, j]
        if largest <= tolerance * penalty:
            return True
    return False
