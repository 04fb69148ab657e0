"""Noise whose size follows the first season, as traffic is more variable by day."""

import math

import numpy as np

from mmlfit.changes.data import StandardSeries
from mmlfit.changes.pattern import blocks_cost
from mmlfit.changes.seasons import filled, phase_blocks, tame_steps
from mmlfit.core.arrays import FloatArray
from mmlfit.kernels.cutpoints.priors import LevelPrior, new_track

# Naming a block's variance costs so many nats, and half the logarithm of its rows.
_LOUDNESS_COST = 1.5


def rough_loudness(data: StandardSeries) -> tuple[FloatArray, float] | None:
    """As `find_loudness`, from the steps between rows, before any cuts are known."""
    steps = tame_steps(filled(data.value, np.arange(data.n)))[0]
    return find_loudness(data, np.pad(steps, ((0, 0), (1, 0)), mode="edge") ** 2)


def find_loudness(data: StandardSeries, squares: FloatArray) -> tuple[FloatArray, float] | None:
    """From squared innovations: each row's relative variance and its cost, if that pays."""
    season = data.rewriting.seasons[0]
    phase, seen = season.phases(data.beats()), ~np.isnan(data.value)
    squares = np.where(seen, squares + data.jitter[:, None], 0)
    rows, totals = (
        np.array([np.bincount(phase, row, season.period) for row in one]) for one in (seen, squares)
    )
    usual = totals.sum(axis=1, keepdims=True) / rows.sum(axis=1, keepdims=True)
    logs = np.log(np.where(rows > 0, totals / np.maximum(rows, 1) / usual, 1))
    # Chance alone gives each phase half a nat.
    if -(rows * logs).sum() / 2 < 1.5 * logs.size:
        return None
    blocks = phase_blocks(
        new_track(LevelPrior(rows.mean(axis=1) / 2, 0.0, logs.std(axis=1) + 1), logs)
    )
    rows, totals = (np.array([np.bincount(blocks, row) for row in one]) for one in (rows, totals))
    ratios = np.where(rows > 0, totals / np.maximum(rows, 1) / usual, 1)
    cost = blocks_cost(season.period, rows.shape[1]) + math.log(2)
    cost += (_LOUDNESS_COST + np.log1p(rows) / 2).sum()
    pays = -(rows * np.log(ratios)).sum() / 2 > cost
    return (np.ascontiguousarray(ratios[:, blocks[phase]]), cost) if pays else None
