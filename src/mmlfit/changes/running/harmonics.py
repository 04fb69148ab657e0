"""What a season adds to the one-part length, which every fit asks for in its own noise."""

import math

import numpy as np

from mmlfit.changes.pattern import Pattern, noise_precision
from mmlfit.changes.running.noise import VARIANCE
from mmlfit.changes.running.records import noise_terms
from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled


def harmonics_of(season: Pattern, rows: FloatArray) -> FloatArray | None:
    """For each of a season's harmonics, (2, columns, period): its prior variance times its visits,
    and its square over that variance. Blocks have none.
    """
    if season.blocks is not None:
        return None
    table, (variance, sizes, waves) = np.zeros((2, *season.values.shape)), season.prior
    table[0][:, waves] = (variance * rows / season.period)[:, None]
    table[1][:, waves] = sizes**2
    return table


@compiled
def season_precision(
    period: int, memory: int, shape: FloatArray, parts: FloatArray, information: float
) -> FloatArray:
    """The `noise_precision` of a fit."""
    terms, variance = np.empty((len(shape), 4)), np.empty(len(shape))
    for c in range(len(shape)):
        own, variance[c] = noise_terms(memory, shape[c]), parts[c, VARIANCE] / information
        for i in range(terms.shape[1]):
            terms[c, i] = own[i]
    return noise_precision(period, terms, variance)


@compiled
def harmonics_cost(harmonics: FloatArray, precision: FloatArray) -> float:
    """`Pattern.log_z` at 1, negated, in a tenth of its time."""
    cost = 0.0
    for c in range(len(precision)):
        for wave in range(precision.shape[1]):
            curvature = harmonics[0, c, wave] * precision[c, wave]
            cost += math.log(1 + curvature) + curvature / (1 + curvature) * harmonics[1, c, wave]
    return cost / 2
