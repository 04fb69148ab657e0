"""Local search for a short partition of count vectors.

A descent alternates between giving each vector the cell with its shortest message and refitting
the cells. To leave a local optimum, a few neighbouring cells are disturbed and descended again.
"""

from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.progress import track
from mmlfit.inference.strict.tallies import Tallies, cell_sums

_NEIGHBOURS = 7
_MOST_DISTURBANCES = 5000
# Disturbances times counts, which bounds the time.
_WORK = 10**8
_MOST_STEPS = 60
# In nats for a cell of average mass.
_FIRST_HEAT = 0.05


class VectorPartition(NamedTuple):
    """Each vector's cell; each cell's mass, point and log-probabilities; each cell's cost."""

    labels: IntArray
    masses: FloatArray
    points: FloatArray
    logs: FloatArray
    costs: FloatArray


def fitted_cells(tallies: Tallies, labels: IntArray) -> VectorPartition:
    """The best estimates for a partition. Labels are renumbered to leave no gaps."""
    labels = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    masses: np.ndarray = np.bincount(labels, tallies.mass)
    sums = cell_sums(labels, tallies.mass[:, None] * tallies.counts)
    points, logs = tallies.fit(sums)
    return VectorPartition(
        labels, masses, points, logs, -masses * np.log(masses) - (sums * logs).sum(axis=1)
    )


def search(tallies: Tallies) -> IntArray:
    """The cell of each vector in the shortest partition found. Small problems start afresh."""
    rng = np.random.default_rng(0)
    best = cells = _first_partition(tallies, rng)
    steps = min(_MOST_DISTURBANCES, 100 * len(tallies.mass), _WORK // tallies.counts.size)
    run = min(300 + 80 * len(cells.masses), steps)
    for step in track(range(steps // run * run), "Searching"):
        if best.costs.sum() - tallies.one_part < 1e-12:
            break
        if step and step % run == 0:
            cells = _first_partition(tallies, rng)
        heat = _FIRST_HEAT * (1 - step % run / run) / len(cells.masses)
        cells = _step(tallies, cells, heat, rng)
        best = min(best, cells, key=lambda each: each.costs.sum())
    return _descend(tallies, best).labels


def _first_partition(tallies: Tallies, rng: np.random.Generator) -> VectorPartition:
    """Descend from ever more random centres, until more of them twice fail to help."""
    best = fitted_cells(tallies, np.zeros(len(tallies.mass), dtype=np.int64))
    count, failures = 2, 0
    while failures < 2 and count <= len(tallies.mass):
        centres = rng.choice(len(tallies.mass), count, False, tallies.mass / tallies.mass.sum())
        fits = tallies.counts @ tallies.fit(tallies.counts[centres] + 0.5)[1].T
        cells = _descend(tallies, fitted_cells(tallies, fits.argmax(axis=1)))
        shorter = cells.costs.sum() < best.costs.sum() - 1e-12
        best, failures = (cells, 0) if shorter else (best, failures + (count > 8))
        count += max(1, count // 2)
    return best


def _step(
    tallies: Tallies, cells: VectorPartition, heat: float, rng: np.random.Generator
) -> VectorPartition:
    """Disturb the cells near a random one. A longer outcome is kept by chance, as in annealing."""
    roots = np.exp(cells.logs / 2)
    near = np.argsort(-roots @ roots[rng.integers(len(roots))])[:_NEIGHBOURS]
    rank = np.full(len(roots), -1)
    rank[near] = np.arange(len(near))
    inside = np.flatnonzero(rank[cells.labels] >= 0)
    part = tallies._replace(counts=tallies.counts[inside], mass=tallies.mass[inside])
    labels = rank[cells.labels[inside]]
    for _ in range(rng.integers(1, 3)):
        labels = _disturbed(part.counts, labels, rng)
    found = _descend(part, fitted_cells(part, labels))
    if found.costs.sum() >= cells.costs[near].sum() + heat * rng.exponential():
        return cells
    labels = cells.labels.copy()
    labels[inside] = len(roots) + found.labels
    return fitted_cells(tallies, labels)


def _disturbed(counts: FloatArray, labels: IntArray, rng: np.random.Generator) -> IntArray:
    """Give the vectors nearest a random one to a new cell or a nearby one, or merge two cells."""
    roots = np.sqrt(counts)
    order = np.argsort(
        -roots @ (roots[rng.integers(len(roots))] + rng.normal(0, 0.1, roots.shape[1]))
    )
    own = labels[order[0]]
    others = labels[order][labels[order] != own]
    kind, labels = rng.integers(3) if others.size else 0, labels.copy()
    neighbour = rng.choice(others[: 1 + len(others) // 4]) if kind else labels.max() + 1
    if kind == 2:
        labels[labels == own] = neighbour
    else:
        labels[order[: rng.integers(np.sum(labels == own)) + 1]] = neighbour
    return labels


def _descend(tallies: Tallies, cells: VectorPartition) -> VectorPartition:
    for _ in range(_MOST_STEPS):
        fits = tallies.counts @ cells.logs.T
        fits += np.log(cells.masses)
        labels = fits.argmax(axis=1)
        if np.array_equal(labels, cells.labels):
            break
        cells = fitted_cells(tallies, labels)
    return cells
