"""A sequence to be cut, with all that is needed to weigh any segment of it."""

from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray

NO_ROWS = np.empty((0, 0))
NO_PLACES = np.empty(0)


class Track(NamedTuple):
    """Rows 0 to n - 1 of some columns that share their cuts. A cut is a segment's first row.

    ``kind`` and ``prior``, (columns, 5), come from `segments`. ``value`` is (columns, n), with NaN
    only if ``gaps``. ``filters`` comes from `noise_filters`. The other arrays may be left empty:

    - ``weight``, like ``value``: each row's relative precision, or its width;
    - ``spread``, like ``value``: each row's variance, where ``value`` is an expectation;
    - ``time``, (n,): where the rows lie, if a segment is a line;
    - ``log_mass``, (n + 1,): the relative prior mass of a cut at each place.
    """

    kind: int
    prior: FloatArray
    value: FloatArray
    filters: FloatArray
    weight: FloatArray = NO_ROWS
    spread: FloatArray = NO_ROWS
    time: FloatArray = NO_PLACES
    log_mass: FloatArray = NO_PLACES
    gaps: bool = False
    min_size: int = 1


def noise_filters(pacf: FloatArray) -> FloatArray:
    """Whiten autoregressive noise with these partial autocorrelations, (columns, order <= 2).

    The noise starts afresh in each segment, which keeps segments independent. Entry
    ``[column, v]`` serves a row with v rows before it in its segment. It holds the coefficients
    of the last two rows, one less their sum, and the precision of what they leave.
    """
    columns, order = pacf.shape
    filters = np.zeros((columns, order + 1, 4))
    filters[:, :, 2:] = 1
    for lag in range(order):
        partial = pacf[:, lag]
        filters[:, lag + 1, 0] = filters[:, lag, 0] * (1 - partial)
        filters[:, lag + 1, lag] = partial
        filters[:, lag + 1, 2] = filters[:, lag, 2] * (1 - partial)
        filters[:, : lag + 1, 3] *= (1 - partial**2)[:, None]
    return filters


def white_filters(columns: int = 1) -> FloatArray:
    return noise_filters(np.empty((columns, 0)))
