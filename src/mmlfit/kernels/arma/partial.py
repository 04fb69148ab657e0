"""Between AR coefficients and partial autocorrelations, for rows of plain arrays."""

import numpy as np

from mmlfit.core.arrays import FloatArray


def from_partial(partial: FloatArray) -> FloatArray:
    """Levinson's recursion. Values in (-1, 1) give exactly the stationary models."""
    ar = partial.copy()
    for k in range(1, ar.shape[1]):
        ar[:, :k] -= ar[:, k, None] * ar[:, k - 1 :: -1]
    return ar


def to_partial(ar: FloatArray) -> FloatArray:
    """Undo `from_partial`. A model that is not stationary gets a value outside (-1, 1), or NaN."""
    partial = ar.copy()
    with np.errstate(divide="ignore", invalid="ignore"):
        for k in range(partial.shape[1] - 1, 0, -1):
            last = partial[:, k, None]
            partial[:, :k] = (partial[:, :k] + last * partial[:, k - 1 :: -1]) / (1 - last**2)
    return partial
