"""Single peaks: the Gaussian at one, and a search for narrow ones that a population can miss.

A period has a forest of peaks, of which the highest may hold a thousandth of the prior, with no
slope that leads to it. Like a periodogram, a fine scan along that one coordinate finds it. A
spectral line's place is a plateau with one hole, which a sweep of all such coordinates finds.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.descent import Objective, curvature, minimise
from mmlfit.inference.sampling.importance import sobol_uniforms
from mmlfit.models.prior_maps import reach_around

# A peak is sought in steps of so many prior deviations, to a tolerance that suits a proposal.
_FIRST_STEP, _TOLERANCE = 0.1, 1e-2
# A coordinate is rugged if this share of the nodes of a rough scan, and at least so many, lie
# below both neighbours by so many nats, which a solver's noise does not.
_RUGGED_SHARE, _FEWEST_DIPS, _LEAST_DIP = 1 / 16, 3, 0.01
# The best points of a fine scan that are climbed from, each in its own part of so many.
_MOST_STARTS, _PARTS = 6, 256
# A rise of so many nats parts two modes.
_RIDGE = 2
# A coordinate is loose if the chains' deviation is over this share of the prior's.
_LOOSE = 0.7


class Peak(NamedTuple):
    """A Gaussian, with the log of the mass that it stands for, but for a constant."""

    mean: FloatArray
    factor: FloatArray
    log_mass: float


def fenced(objective: Objective, centre: FloatArray) -> Objective:
    """Infinite, without a call, far out in the prior and from the centre. A search can
    overshoot by dozens of deviations, and a solver may never return from there."""
    reach = reach_around(centre)

    def within(latent: FloatArray) -> FloatArray:
        inside, values = (np.abs(latent) <= reach).all(axis=1), np.full(len(latent), np.inf)
        if inside.any():
            values[inside] = objective(latent[inside])
        return values

    return within


def climb(depth: Objective, start: FloatArray, strict: bool = True) -> Peak | None:
    """The Gaussian at the peak above a point. Unless strict, the search's spread may stand in."""
    mode, value, factor = minimise(depth, start, _FIRST_STEP * np.eye(len(start)), _TOLERANCE)
    try:
        root = np.linalg.cholesky(curvature(depth, mode, factor / 2))
        spread = np.linalg.solve(root, factor.T / 2)
    except np.linalg.LinAlgError:
        if strict:
            return None
        spread = factor.T
    try:
        lower = np.linalg.cholesky(spread.T @ spread).astype(np.float64)
    except np.linalg.LinAlgError:
        return None
    if not (np.isfinite(lower).all() and math.isfinite(value)):
        return None
    return Peak(mode, lower, float(np.log(np.diag(lower)).sum() - value))


def across_ridges(energy: Objective, latent: FloatArray, best: FloatArray) -> FloatArray:
    """The points from which the way to the best one climbs, those of the highest ridges first."""
    if not len(latent):
        return latent
    own, middle = energy(np.vstack([latent, (latent + best) / 2])).reshape(2, -1)
    return latent[np.argsort(own - middle)[: (middle > own + _RIDGE).sum()]]


def rugged_axes(energy: Objective, through: FloatArray, nodes: int) -> IntArray:
    """The coordinates along which the energy has many dips, on lines through a point."""
    size = len(through)
    lines = np.tile(through, (size, nodes, 1))
    lines[np.arange(size), :, np.arange(size)] = ndtri((np.arange(nodes) + 0.5) / nodes)
    heights = energy(lines.reshape(-1, size)).reshape(size, nodes)
    dips = heights[:, 1:-1] < np.minimum(heights[:, :-2], heights[:, 2:]) - _LEAST_DIP
    return np.flatnonzero(dips.sum(axis=1) >= max(_RUGGED_SHARE * nodes, _FEWEST_DIPS))


def scanned_starts(
    energy: Objective, latent: FloatArray, axis: int, size: int, rng: np.random.Generator
) -> FloatArray:
    """The best of a population's points, each moved to its own place along one axis.

    Each has another coordinate drawn afresh too, as a phase must be to suit a new period.
    """
    points, rows = latent[rng.integers(len(latent), size=size)], np.arange(size)
    points[rows, rng.integers(latent.shape[1], size=size)] = rng.standard_normal(size)
    points[:, axis] = ndtri((rows + rng.random()) / size)
    energies = energy(points).reshape(_PARTS, -1)
    lowest = energies.min(axis=1)
    # Neighbouring parts lie on the same peak.
    padded = np.pad(lowest, 1, constant_values=np.inf)
    tops = np.flatnonzero((lowest <= padded[:-2]) & (lowest < padded[2:]))
    parts = tops[np.argsort(lowest[tops])[:_MOST_STARTS]]
    return points.reshape(_PARTS, size // _PARTS, -1)[parts, energies[parts].argmin(axis=1)]


def swept(latent: FloatArray, known: list[int], size: int, rng: np.random.Generator) -> FloatArray:
    """At most so many of a population's points, spread evenly over the prior of the coordinates
    that it leaves loose, apart from those whose shape is known. None if there are no such."""
    loose = np.setdiff1d(np.flatnonzero(latent.std(axis=0) > _LOOSE), known)
    if not loose.size or not size:
        return latent[:0]
    uniforms = sobol_uniforms(1 << size.bit_length() - 1, loose.size)
    points = latent[rng.integers(len(latent), size=len(uniforms))]
    points[:, loose] = ndtri((uniforms + rng.random(loose.size)) % 1)
    return points
