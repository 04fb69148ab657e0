"""Local search for a short partition of count vectors.

A descent alternates between giving each vector the cell with its shortest message and refitting
the cells. To leave a local optimum, a few neighbouring cells are disturbed and descended again.
"""

from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.progress import track
from mmlfit.inference.strict.count_vectors import CountVectors

_NEIGHBOURS = 7  # In a plane, a cell and the six around it.
_MOST_TRIES, _TRIES_A_VECTOR = 5000, 100  # Of disturbances. These bound small problems' time,
_WORK = 10**8  # and this, in tries times counts, that of large ones.
_SHORTEST_RUN, _RUN_A_CELL = 300, 80  # Tries before a fresh start; more cells need more.
_MOST_STEPS = 60  # Of one descent, whose last steps gain little.
_FIRST_TEMPERATURE = 0.05  # In nats for a cell of average mass.
_FEW_CENTRES = 8  # So few can fail to help by bad luck, so their failures do not count.
_PRIOR_COUNT = 0.5  # Added to a centre's counts, so that it rules out no outcome.
_NEARBY = 0.25  # Vectors move to the cell of one of this share of the others, the nearest.
_JITTER = 0.1  # Of the roots of counts, which breaks the ties between equally near vectors.
_NEW_CELL, _MOVE, _MERGE = _DISTURBANCES = range(3)
SAME_LENGTH = 1e-12  # Lengths this close differ only by rounding.


class VectorPartition(NamedTuple):
    """Each vector's cell; each cell's mass, point and log-probabilities; each cell's cost."""

    labels: IntArray
    masses: FloatArray
    points: FloatArray
    logs: FloatArray
    costs: FloatArray


def fitted_cells(vectors: CountVectors, labels: IntArray) -> VectorPartition:
    """The best estimates for a partition. Labels are renumbered to leave no gaps."""
    labels = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    masses: np.ndarray = np.bincount(labels, vectors.mass)
    width, weighted = vectors.counts.shape[1], vectors.mass[:, None] * vectors.counts
    places = labels[:, None] * width + np.arange(width)
    sums: np.ndarray = np.bincount(places.ravel(), weighted.ravel()).reshape(-1, width)
    points, logs = vectors.fit(sums)
    costs = -masses * np.log(masses) - (sums * logs).sum(axis=1)
    return VectorPartition(labels, masses, points, logs, costs)


def search(vectors: CountVectors) -> IntArray:
    """The cell of each vector in the shortest partition found. Small problems start afresh."""
    rng = np.random.default_rng(0)
    best = cells = _first_partition(vectors, rng)
    steps = min(_TRIES_A_VECTOR * len(vectors.mass), _WORK // vectors.counts.size, _MOST_TRIES)
    run = min(_SHORTEST_RUN + _RUN_A_CELL * len(cells.masses), steps)
    for step in track(range(steps // run * run), "Searching"):
        if best.costs.sum() - vectors.one_part < SAME_LENGTH:
            break
        if step and step % run == 0:
            cells = _first_partition(vectors, rng)
        temperature = _FIRST_TEMPERATURE * (1 - step % run / run) / len(cells.masses)
        cells = _step(vectors, cells, temperature, rng)
        best = min(best, cells, key=lambda each: each.costs.sum())
    return _descend(vectors, best).labels


def _first_partition(vectors: CountVectors, rng: np.random.Generator) -> VectorPartition:
    """Descend from ever more random centres, until more of them twice fail to help."""
    best = fitted_cells(vectors, np.zeros(len(vectors.mass), dtype=np.int64))
    count, failures = 2, 0
    while failures < 2 and count <= len(vectors.mass):
        centres = rng.choice(len(vectors.mass), count, False, vectors.mass / vectors.mass.sum())
        fits = vectors.counts @ vectors.fit(vectors.counts[centres] + _PRIOR_COUNT)[1].T
        cells = _descend(vectors, fitted_cells(vectors, fits.argmax(axis=1)))
        shorter = cells.costs.sum() < best.costs.sum() - SAME_LENGTH
        best, failures = (cells, 0) if shorter else (best, failures + (count > _FEW_CENTRES))
        count += max(1, count // 2)
    return best


def _step(
    vectors: CountVectors, cells: VectorPartition, temperature: float, rng: np.random.Generator
) -> VectorPartition:
    """Disturb the cells near a random one. A longer outcome is kept by chance, as in annealing."""
    roots = np.exp(cells.logs / 2)
    near = np.argsort(-roots @ roots[rng.integers(len(roots))])[:_NEIGHBOURS]
    rank = np.full(len(roots), -1)
    rank[near] = np.arange(len(near))
    inside = np.flatnonzero(rank[cells.labels] >= 0)
    part = vectors._replace(counts=vectors.counts[inside], mass=vectors.mass[inside])
    labels = rank[cells.labels[inside]]
    for _ in range(rng.integers(1, 3)):
        labels = _disturbed(part.counts, labels, rng)
    found = _descend(part, fitted_cells(part, labels))
    if found.costs.sum() >= cells.costs[near].sum() + temperature * rng.exponential():
        return cells
    labels = cells.labels.copy()
    labels[inside] = len(roots) + found.labels
    return fitted_cells(vectors, labels)


def _disturbed(counts: FloatArray, labels: IntArray, rng: np.random.Generator) -> IntArray:
    """Give the vectors nearest a random one to a new cell or a nearby one, or merge two cells."""
    roots = np.sqrt(counts)
    centre = roots[rng.integers(len(roots))] + rng.normal(0, _JITTER, roots.shape[1])
    order = np.argsort(-roots @ centre)
    own = labels[order[0]]
    others = labels[order][labels[order] != own]
    nearby = others[: int(_NEARBY * len(others)) + 1]
    kind, labels = rng.integers(len(_DISTURBANCES)) if others.size else _NEW_CELL, labels.copy()
    target = labels.max() + 1 if kind == _NEW_CELL else rng.choice(nearby)
    if kind == _MERGE:
        labels[labels == own] = target
    else:
        labels[order[: rng.integers(np.sum(labels == own)) + 1]] = target
    return labels


def _descend(vectors: CountVectors, cells: VectorPartition) -> VectorPartition:
    for _ in range(_MOST_STEPS):
        fits = vectors.counts @ cells.logs.T
        fits += np.log(cells.masses)
        labels = fits.argmax(axis=1)
        if np.array_equal(labels, cells.labels):
            break
        cells = fitted_cells(vectors, labels)
    return cells
