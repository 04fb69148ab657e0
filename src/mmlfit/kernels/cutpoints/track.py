"""A sequence to be cut, with all that is needed to weigh any segment of it."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray

NO_ROWS = np.empty((0, 0))
NO_PLACES = np.empty(0)


class Track(NamedTuple):
    """Rows 0 to n - 1 of some columns that share their cuts. A cut is a segment's first row.

    ``kind`` and ``prior`` come from `priors`. ``value`` is (columns, n), with NaN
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

    @property
    def order(self) -> int:
        """The rows that the noise remembers."""
        return self.filters.shape[1] - 1

    def white(self) -> "Track":
        return self._replace(filters=white_filters(len(self.value)))


class Filter(NamedTuple):
    """What whitens a row: the coefficients of the last two rows, and one less their sum.

    ``precision`` is that of what they leave.
    """

    last: Any
    before: Any
    rest: Any
    precision: Any

    @classmethod
    def of(cls, filters: FloatArray) -> "Filter":
        """Views of a track's filters, (columns, order + 1)."""
        return cls(*filters.transpose(2, 0, 1))


def noise_filters(pacf: FloatArray) -> FloatArray:
    """Whiten autoregressive noise with these partial autocorrelations, (columns, order <= 2).

    The noise starts afresh in each segment, which keeps segments independent. Entry
    ``[column, v]`` is the `Filter` of a row with v rows before it in its segment.
    """
    columns, order = pacf.shape
    filters = np.full((columns, order + 1, len(Filter._fields)), Filter(0.0, 0.0, 1.0, 1.0))
    last, before, rest, precision = Filter.of(filters)
    for lag, partial in enumerate(pacf.T):
        last[:, lag + 1] = last[:, lag] * (1 - partial)
        (last, before)[lag][:, lag + 1] = partial
        rest[:, lag + 1] = rest[:, lag] * (1 - partial)
        precision[:, : lag + 1] *= (1 - partial**2)[:, None]
    return filters


@cache
def white_filters(columns: int) -> FloatArray:
    return noise_filters(np.empty((columns, 0)))
