"""MML87, with the Fisher matrix from the curvature of the divergence.

The formula is invariant, so it is taken in latent coordinates, where the prior is normal.
"""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball
from mmlfit.core.codes import lattice_cost
from mmlfit.core.descent import curvature
from mmlfit.inference.sampling.points import log_prior
from mmlfit.models.contract import Problem

# Steps are this many standard errors long, but never more than this many prior deviations.
_STEP, _LONGEST = 0.04, 0.02
# They start at this many prior deviations, shrink by this factor at a wall, and are rescaled, at
# most so often, until the log of every change is below the last number.
_FIRST_STEP, _SHRINKAGE, _MOST_ROUNDS, _SETTLED = 1e-3, 30, 12, 0.7
# A flatter direction is stretched as if it had this curvature.
_LEAST_BEND = 1e-3
# Where the divergence is not quadratic, halving the steps moves the log-determinant by more.
_MOST_CHANGE = 0.2


class FisherCells:
    """MML87's cells for one problem. Each call starts from the steps that suited the last."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.layout = problem, problem.layout
        if self.layout.discrete.any():
            raise ValueError(
                "MML87 does not exist for a discrete parameter, which has no Fisher matrix; "
                'use criterion="mml08"'
            )
        self.steps = _FIRST_STEP * np.eye(self.layout.dimension)

    def cell(self, latent: FloatArray) -> Ball:
        """The assertion and round-off at a point, with the error of the differences."""
        size = len(latent)
        if size == 0:
            return Ball(0.0, 0.0)
        stated = self.layout.from_latent(latent[None])[0]
        exact = self.problem.log_fisher(stated)
        log_fisher, error = self._log_fisher(latent, stated) if exact is None else (exact, 0.0)
        if not math.isfinite(log_fisher):
            kind = "singular" if log_fisher < 0 else "infinite"
            raise ValueError(
                f"MML87 does not exist at {self.layout.named(stated)}: the Fisher matrix is "
                f'{kind} there; use criterion="mml08"'
            )
        assertion = log_fisher / 2 - log_prior(latent[None])[0] + lattice_cost(size)
        return Ball(assertion, size / 2, error / 2)

    def _log_fisher(self, latent: FloatArray, stated: FloatArray) -> tuple[float, float]:
        def divergence(rows: FloatArray) -> FloatArray:
            return self.problem.divergence(stated, self.layout.from_latent(rows))

        for _ in range(_MOST_ROUNDS):
            wide = curvature(divergence, latent, self.steps) / _STEP**2
            if not np.isfinite(wide).all():
                self.steps = self.steps / _SHRINKAGE
                continue
            bends, axes = np.linalg.eigh(wide)
            steps = self.steps @ axes
            room = _LONGEST / np.linalg.norm(steps, axis=0)
            scale = np.minimum(np.maximum(np.abs(bends), _LEAST_BEND) ** -0.5, room)
            if (np.abs(np.log(scale)) < _SETTLED).all():
                break
            self.steps = steps * scale
        else:
            return (-math.inf if np.isfinite(wide).all() else math.inf), 0.0
        narrow = 4 * curvature(divergence, latent, self.steps / 2) / _STEP**2
        (sign, coarse), (_, fine) = np.linalg.slogdet(wide), np.linalg.slogdet(narrow)
        if sign <= 0 or not abs(coarse - fine) < _MOST_CHANGE:
            return (math.inf if sign > 0 and fine > coarse + _MOST_CHANGE else -math.inf), 0.0
        volume = np.linalg.slogdet(self.steps / _STEP)[1]
        extrapolated = np.linalg.slogdet((4 * narrow - wide) / 3)[1]
        return extrapolated - 2 * volume, abs(extrapolated - fine)
