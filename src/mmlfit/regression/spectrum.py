"""The principal axes of the free columns, from the smaller of their two Gram matrices."""

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.regression.design import Design

MOST_AXES = 8000
"""A dense model needs a table with at most this many rows, or at most this many columns."""

_EMPTY = 1e-13  # An eigenvalue under this share of the largest is rounding error.


class Spectrum:
    """``free = U sqrt(values) V'``, largest first, without the directions that are empty.

    A prior that treats all coefficients alike is the same on these axes as on the columns.
    """

    def __init__(self, design: Design, gram: FloatArray | None = None) -> None:
        rows = design.weight.size
        if min(rows, design.size) > MOST_AXES:
            raise ValueError(
                f"a model of all columns takes at most {MOST_AXES:,} rows or {MOST_AXES:,} "
                f"columns, but there are {rows:,} and {design.size:,}; LassoMML has no such limit"
            )
        # For a wide table V would be as large as the table made dense, so U stands in for it.
        self._wide = design if design.size > rows else None
        if self._wide or gram is None:
            gram = design.kernel() if self._wide else design.gram()
        values, vectors = np.linalg.eigh(gram)
        used = np.flatnonzero(values > _EMPTY * values.max(initial=0))[::-1]
        self.values, self._vectors = values[used], vectors[:, used]

    def rotate(self, free: FloatArray) -> FloatArray:
        """``free @ V``: rows of free columns, on the axes."""
        if self._wide:
            return self._wide.times(free.T).T @ self._vectors / np.sqrt(self.values)
        return free @ self._vectors

    def split(self, free: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Rows of free columns on the axes, and the squared length of what lies off them.

        No training row lies off them, so there the coefficients keep all their prior's variance.
        """
        seen = self.rotate(free)
        if seen.shape == free.shape:
            return seen, np.zeros(len(free))
        unseen = np.einsum("ij,ij->i", free, free) - np.einsum("ij,ij->i", seen, seen)
        return seen, unseen.clip(0)

    def unrotate(self, coef: FloatArray) -> FloatArray:
        """``coef @ V'``: rows of coefficients on the leading axes, for the free columns."""
        count = coef.shape[-1]
        vectors = self._vectors[:, :count]
        if self._wide:
            return self._wide.cross(vectors @ (coef / np.sqrt(self.values[:count])).T).T
        return coef @ vectors.T

    def scores(self, design: Design, count: int | None = None) -> FloatArray:
        """The design's own rows on the leading axes."""
        if self._wide:
            return (self._vectors * np.sqrt(self.values))[:, :count]
        return design.times(self._vectors[:, :count])
