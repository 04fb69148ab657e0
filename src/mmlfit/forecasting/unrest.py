"""Room in the bounds for what the treatments hid from the models: new shocks, and holidays.

With some chance, the *unrest*, a row's error is `WIDER` times its usual size. Each quantile moves
away from the forecast by the factor that this gives Student's t, so the middle ones hardly move.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from mmlfit.core.arrays import FloatArray

WIDER = 3.0  # From 2 to 4 gave about the same loss at earlier origins, and 2 too little cover.
FREEDOM = 8.0  # of the noise about shocks: a lone error must reach about 8 sd to pay for a name
_MOST = 0.5  # Any more, and the wide errors would be the usual ones.
_FACTORS = np.linspace(1, WIDER, 65)
_DEVIATES = np.linspace(0.01, 5, 51)  # Of the chances tabulated. At 0 every factor gives the same.


def recurrence(lengths: Iterable[float], past: int, rows: int, count: int) -> FloatArray:
    """That a new shock holds in each of the last rows, if they come and last as in the past."""
    ahead = np.arange(rows - count, rows) + 1 - past
    return sum((ahead.clip(0, length) for length in lengths), np.zeros(count)) / past


def widened(
    values: FloatArray, chances: FloatArray, centre: FloatArray, unrest: FloatArray
) -> FloatArray:
    """(k, m) values of m rows, which lie at these chances in the rows' laws."""
    unrest = unrest.clip(0, _MOST)
    table = np.array([np.interp(unrest, one, _FACTORS) for one in _unrests()])
    places = np.interp(np.abs(ndtri(chances)), _DEVIATES, np.arange(_DEVIATES.size))
    below, rows = np.fmin(places, _DEVIATES.size - 2).astype(int), np.arange(unrest.size)
    factors = table[below, rows] + (places - below) * (table[below + 1, rows] - table[below, rows])
    return np.asarray(values + (values - centre) * (factors - 1))


@cache
def _unrests() -> FloatArray:
    """The unrest that calls for each factor, with a row for each deviate."""
    usual = ndtr(-_DEVIATES)[:, None]
    near, far = (stdtr(FREEDOM, stdtrit(FREEDOM, usual) * _FACTORS / size) for size in (1, WIDER))
    return np.asarray((usual - near) / (far - near))
