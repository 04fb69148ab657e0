"""Cuts of a continuous statistic, by Dowty's boundary equations (arXiv:1212.4906).

At each cut of an optimal code, the cells on either side give the same message length. These
equations have many solutions, so Newton's method runs from several starts.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.linalg import solve_banded

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.strict.intervals import TAIL, best_starts, cell_costs
from mmlfit.inference.strict.statistics import Measurement

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(4)
_GRIDS = 3  # Each leads to a different solution.
_GRID_JITTER = 0.1, 0.9  # On an even grid every cell's width would be rounded the same way.
_FIRST_STEPS, _LAST_STEPS = 25, 100  # Starts need only be ranked; the best must then settle.
_SETTLED = 1e-10  # Nats of imbalance at a cut, far below the printed digits.
_TIE = 1e-7  # Mirror images tie, and rounding must not choose between them.
_COST_ROUNDING = 1e-14  # A step that lengthens the code by this share may have done no harm.
_NUDGE = 1e-5  # Of a cut, for a difference quotient.
_LONGEST_MOVE = 2  # In u, about half a cell: a longer move heads for another solution.
# Levenberg and Marquardt's damping eases after a good step, and stiffens faster after a bad one.
_FIRST_DAMPING, _EASING, _STIFFENING, _LEAST_DAMPING, _MOST_DAMPING = 1e-2, 4, 8, 1e-12, 1e4
# Sliding all the cuts follows a curved valley, which a long step leaves for a moment.
_CORRECTIONS, _CORRECTION_DAMPING = 2, 1e-4
# Optimal cells are about 3.5 wide in u. One this thin is on its way out.
_THINNEST = 0.5
_EMPTY = TAIL / 10  # Well below the mass that a tail's one cell may have.
# The optimum can have endlessly many cuts. A tail's are left out while they save under this.
_LEAST_SAVING = 5e-8


class TrialCode(NamedTuple):
    """Cuts in ``u``, and their cells. ``cost`` is the expected length but for a constant."""

    cuts: FloatArray
    masses: FloatArray
    means: FloatArray
    cost: float


class MarginalDensity:
    """The statistic's marginal density, known on a fine grid of ``u``."""

    def __init__(self, statistic: Measurement, u: FloatArray, density: FloatArray) -> None:
        self.statistic, self.u = statistic, u
        self._log_density = make_interp_spline(u, np.log(density), k=5)
        self._panels = self._integrals(u[:-1], u[1:])

    def cells(self, cuts: FloatArray) -> FloatArray:
        """The mass and first moment between cuts, (2, cells). Tails keep their digits."""
        panel = np.searchsorted(self.u, cuts) - 1
        starts = np.append(0, panel)
        whole = np.add.reduceat(self._panels, starts, axis=1)
        whole[:, :-1][:, starts[:-1] == panel] = 0
        return whole + np.diff(self._integrals(self.u[panel], cuts), prepend=0, append=0)

    def code(self, cuts: FloatArray) -> TrialCode:
        mass, moment = self.cells(cuts)
        cost = cell_costs(mass, moment, self.statistic.potential).sum()
        return TrialCode(cuts, mass, moment / mass, float(cost))

    def imbalance(self, code: TrialCode) -> FloatArray:
        """At each cut, the message's length by the lower cell less that by the upper."""
        t, divergence = self.statistic.from_u(code.cuts), self.statistic.divergence
        detail = divergence(t, code.means[:-1]) - divergence(t, code.means[1:])
        return detail + np.diff(np.log(code.masses))

    def _integrals(self, low: FloatArray, high: FloatArray) -> FloatArray:
        half = (high - low)[:, None] / 2
        u = low[:, None] + half * (1 + _POINTS)
        mass = half * _WEIGHTS * np.exp(self._log_density(u))
        return np.array([mass.sum(axis=1), (mass * self.statistic.from_u(u)).sum(axis=1)])


def best_cuts(density: MarginalDensity) -> TrialCode:
    """Start from the exact optimum on several grids, then from near relatives of the best."""
    rng = np.random.default_rng(0)
    best = _shortest(density, [_best_on_grid(density, rng) for _ in range(_GRIDS)])
    best = _shortest(density, [best.cuts, *_relatives(density, best)])
    return _solve(density, best.cuts, _LAST_STEPS)


def _shortest(density: MarginalDensity, starts: list[FloatArray]) -> TrialCode:
    codes = [_solve(density, cuts, _FIRST_STEPS) for cuts in starts]
    least = min(code.cost for code in codes)
    return next(code for code in codes if code.cost <= least + _TIE)


def _best_on_grid(density: MarginalDensity, rng: np.random.Generator) -> FloatArray:
    grid = rng.uniform(*_GRID_JITTER, len(density.u) - 3) * np.diff(density.u[1:-1])
    grid += density.u[1:-2]
    mass, moment = density.cells(grid)
    return grid[best_starts(mass, moment, density.statistic.potential)[1:] - 1]


def _relatives(density: MarginalDensity, code: TrialCode) -> list[FloatArray]:
    """The cuts moved by half a cell, and stretched to make one cell more or fewer."""
    count = len(code.cuts)
    shifted = density.statistic.to_u(code.means)
    if count < 3:
        return [shifted]
    places = (np.linspace(0, count - 1, count + change) for change in (-1, 1))
    return [shifted, *(np.interp(place, np.arange(count), code.cuts) for place in places)]


def _without_idle_cuts(density: MarginalDensity, cuts: FloatArray) -> FloatArray:
    cells, potential = density.cells(cuts), density.statistic.potential

    def idle(cells: FloatArray) -> int:
        """How many of the first cuts together save too little."""
        mass, moment = cells
        merged = cell_costs(mass.cumsum(), moment.cumsum(), potential)
        savings = merged - cell_costs(mass, moment, potential).cumsum()
        return int(np.sum(savings < _LEAST_SAVING)) - 1

    return cuts[idle(cells) : len(cuts) - idle(cells[:, ::-1])]


def _solve(density: MarginalDensity, cuts: FloatArray, steps: int) -> TrialCode:
    """Newton's method, damped whenever a step would lengthen the code."""
    cuts = _without_idle_cuts(density, _without_empty_cells(density, cuts).cuts)
    code, damping = density.code(cuts), _FIRST_DAMPING
    for _ in range(steps):
        if np.abs(density.imbalance(code)).max(initial=0) < _SETTLED or damping > _MOST_DAMPING:
            break
        allowed = code.cost + _COST_ROUNDING * (1 + abs(code.cost))
        trial = _stepped(density, code, damping)
        for _ in range(_CORRECTIONS):
            if trial.cost > allowed and trial.cuts.size:
                trial = _stepped(density, trial, max(damping, _CORRECTION_DAMPING))
        if trial.cost <= allowed:
            code, damping = trial, damping / _EASING
        else:
            damping = _STIFFENING * max(damping, _LEAST_DAMPING)
    return code


def _stepped(density: MarginalDensity, code: TrialCode, damping: float) -> TrialCode:
    imbalance = density.imbalance(code)
    bands = _jacobian(density, code, imbalance)
    bands[1] += damping
    step = solve_banded((1, 1), bands, -imbalance)
    return _without_empty_cells(density, code.cuts + _limited(step, code))


def _limited(step: FloatArray, code: TrialCode) -> FloatArray:
    """Limit each cell's change of width apart, so that a wild tail does not hold up the bulk."""
    widths, middle = np.diff(code.cuts), min(int(code.masses.argmax()), len(step) - 1)
    moves = np.append(0, np.cumsum(np.clip(np.diff(step), -widths / 2, widths / 2)))
    return moves - moves[middle] + np.clip(step[middle], -_LONGEST_MOVE, _LONGEST_MOVE)


def _jacobian(density: MarginalDensity, code: TrialCode, imbalance: FloatArray) -> FloatArray:
    """In banded form. A cut affects only its neighbours, so every third one is nudged at once."""
    bands = np.zeros((3, len(imbalance)))
    for first in range(min(3, len(imbalance))):
        nudged = np.arange(first, len(imbalance), 3)
        cuts = code.cuts.copy()
        cuts[nudged] += _NUDGE
        slopes = np.pad((density.imbalance(density.code(cuts)) - imbalance) / _NUDGE, 1)
        bands[:, nudged] = slopes[nudged + np.arange(3)[:, None]]
    return bands


def _without_empty_cells(density: MarginalDensity, cuts: FloatArray) -> TrialCode:
    cuts = cuts[(cuts > density.u[1]) & (cuts < density.u[-2])]
    cuts = cuts[np.diff(cuts, prepend=-np.inf) > _THINNEST]
    while True:
        with np.errstate(divide="ignore", invalid="ignore"):
            code = density.code(cuts)
        if not (empty := np.flatnonzero(code.masses < _EMPTY)).size:
            return code
        cuts = np.delete(cuts, np.minimum(empty, len(cuts) - 1))
