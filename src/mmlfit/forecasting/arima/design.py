"""A series and its regression columns, arranged for the filter under one differencing.

Every candidate codes the same data: the observed values after the first, given the first. With
no differencing the level has a flat prior, which comes to the same. With more than one
difference the first few changes cannot be filtered; they are *start* values, independent normals
whose scale is one more parameter.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.compiled import compiled

FLAT = -1  # The group of the level's column, which has no prior scale.
_FILTER_COLUMNS = 6  # The filter's own work, as that of so many more columns.
_FEW_LAGS = 16  # With no more, the filter for gaps takes less time than setting up their columns.

_NONE, _KNOWN, _NO_START = np.zeros(0), np.zeros((0, 0)), np.zeros((1, 1))
_NO_GROUPS = np.zeros(0, dtype=np.int64)


class ArimaDesign(NamedTuple):
    """What the kernels know of the data. The series is the last column."""

    columns: FloatArray  # the rows after the start
    observed: BoolArray
    differencing: FloatArray  # what the filter must still do; none where there are no gaps
    groups: IntArray  # for each column but the last, which scale its prior has
    gaps: bool
    size: int  # values coded, start included
    flat: int  # columns with a flat prior
    unknown: FloatArray  # how start values that are missing reach the first rows
    start_gram: FloatArray
    start_size: int
    start_log_det: float
    floor: float  # added to the variance of the noise

    @property
    def freedom(self) -> int:
        return self.size - self.flat

    @property
    def work(self) -> int:
        """Roughly, the multiplications that filtering one block of points takes."""
        rows, width = self.columns.shape
        return rows * (width + _FILTER_COLUMNS) ** 2


@cache
def differencing_polynomial(d: int, seasonal_d: int, period: int) -> FloatArray:
    """The ``c`` of ``1 - c(B) = (1 - B)**d (1 - B**period)**seasonal_d``."""
    polynomial = np.ones(1)
    for lag in [1] * d + [period] * seasonal_d:
        polynomial = np.convolve(polynomial, np.r_[1.0, np.zeros(lag - 1), -1.0])
    return -polynomial[1:]


def arrange(
    columns: FloatArray,
    observed: BoolArray,
    differencing: FloatArray,
    groups: IntArray,
    floor: float,
) -> ArimaDesign:
    """Build the design of (n, width) columns, whose first row is observed."""
    lead, count = differencing.size, int(np.count_nonzero(observed))
    gaps, size, flat = count < observed.size, count - (lead > 0), int(lead == 0)
    body, start_gram, start_size, start_log_det = _split(columns, observed, differencing, gaps)
    unknown = _unknown_start(observed[:lead], differencing) if start_size < lead - 1 else _KNOWN
    start, rest = (start_gram, start_size, start_log_det), differencing if gaps else _NONE
    return ArimaDesign(
        body, observed[lead:], rest, groups, gaps, size, flat, unknown, *start, floor
    )


def without_regression(design: ArimaDesign, beta: FloatArray) -> ArimaDesign:
    """The design of what is left of the series once the other columns, times beta, are taken."""
    if beta.size == 0:
        return design
    weights, start = np.concatenate([-beta, [1.0]])[:, None], design.start_gram
    squares = _NO_START
    if design.start_size:
        squares = 2 * weights.T @ start @ weights - start.diagonal() @ weights**2
    return design._replace(columns=design.columns @ weights, start_gram=squares, groups=_NO_GROUPS)


def gaps_as_columns(design: ArimaDesign, lags: int) -> ArimaDesign:
    """A design with the same likelihood and no gaps, if that is quicker for so many ARMA lags.

    Each missing value becomes a first column with a flat prior, and so is integrated out. A row
    then costs the lags for each gap, in place of their square.
    """
    if not design.gaps:
        return design
    missing, (rows, width) = np.flatnonzero(~design.observed), design.columns.shape
    starts, lead = design.unknown.shape
    extra = starts + missing.size
    if extra * (lags + extra / 2) > max(lags, design.differencing.size) ** 2 - _FEW_LAGS**2:
        return design
    levels = np.zeros((rows, extra + width))
    levels[missing, np.arange(starts, extra)] = 1.0
    # Any value would do at a gap, and the one before it loses the fewest digits.
    latest = np.maximum.accumulate(np.where(design.observed, np.arange(rows), 0))
    levels[:, extra:] = design.columns[latest]
    columns = levels.copy()
    for lag in np.flatnonzero(design.differencing) + 1:
        columns[lag:] -= design.differencing[lag - 1] * levels[:-lag]
    columns[:lead, :starts] = design.unknown.T[:rows]
    start_gram = np.diag(np.arange(extra + width) < starts).astype(np.float64)
    start_gram[extra:, extra:] = design.start_gram
    size, groups = design.size + extra, np.append(np.full(extra, FLAT), design.groups)
    start = start_gram, design.start_size + starts, design.start_log_det
    whole = columns, np.ones(rows, dtype=np.bool_), _NONE, groups, False, size, design.flat + extra
    return ArimaDesign(*whole, _KNOWN, *start, design.floor * design.size / size)


@compiled
def _split(
    columns: FloatArray, observed: BoolArray, differencing: FloatArray, gaps: bool
) -> tuple[FloatArray, FloatArray, int, float]:
    """Part the start from the rest, which is differenced or, with gaps, freed of the start."""
    n, width = columns.shape
    lead = differencing.size
    body, gram, past = np.zeros((n - lead, width)), np.zeros((width, width)), np.zeros((n, width))
    last, size, log_det = 0, 0, 0.0
    for t in range(lead):
        if observed[t] and t > 0:
            size, log_det = size + 1, log_det + np.log(t - last)
            for c in range(width):
                slope = (columns[t, c] - columns[last, c]) / (t - last)
                for other in range(c + 1):
                    gram[c, other] += slope * (columns[t, other] - columns[last, other])
                for between in range(last + 1, t):
                    past[between, c] = past[between - 1, c] + slope
            last = t
        for c in range(width):
            past[t, c] = columns[last, c]
    for t in range(lead, n):
        for i in range(lead):
            if differencing[i] != 0:
                for c in range(width):
                    past[t, c] += differencing[i] * past[t - 1 - i, c]
        for c in range(width):
            body[t - lead, c] = columns[t, c] - past[t, c]
            if not gaps:
                past[t, c] = columns[t, c]
    return body, gram, size, log_det


def _unknown_start(observed: BoolArray, differencing: FloatArray) -> FloatArray:
    """Missing start values are a random walk's bridges between the observed ones."""
    lead = differencing.size
    time = np.arange(lead, dtype=np.float64)
    walk = np.minimum.outer(time, time)
    known, missing = np.flatnonzero(observed)[1:], np.flatnonzero(~observed)
    cross = walk[np.ix_(known, missing)]
    explained = cross.T @ np.linalg.solve(walk[np.ix_(known, known)], cross)
    root = np.linalg.cholesky(walk[np.ix_(missing, missing)] - explained)
    lag = np.add.outer(lead - 1 - missing, np.arange(lead))
    return np.ascontiguousarray(root.T @ np.append(differencing, np.zeros(lead))[lag])
