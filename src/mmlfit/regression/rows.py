"""Training rows in one form, whatever their order and however their repeats were given."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray, as_floats

Matrix = Any
"""A float64 array, or a SciPy sparse matrix in CSR form."""

BLOCK_CELLS = 4_000_000
"""Work on dense blocks of about this many numbers. Smaller sparse tables are made dense."""

_SORTING_COLUMNS = 4  # Each costs a sort, and a few break nearly every tie between targets.


@dataclass(frozen=True)
class Rows:
    """Predictors, targets (numbers or class codes), and how many observations each row is.

    ``places`` says which of these each of the user's rows became, or is -1 if it had no weight.
    """

    X: Matrix
    y: FloatArray
    weight: FloatArray
    places: IntArray | None = None

    def originals(self, chosen: BoolArray) -> BoolArray:
        """Which of the user's rows became the chosen ones."""
        return chosen if self.places is None else np.append(chosen, False)[self.places]


def gather_rows(
    X: Matrix, y: FloatArray, weight: FloatArray | None = None, ordered: bool = True
) -> Rows:
    """The rows that have weight. If ``ordered``, dense ones are sorted, and identical ones merged:
    a search then takes the same turns, however the rows were given."""
    weight = np.ones(y.size) if weight is None else weight
    if weight.sum() < 1.5:
        cause = "there is 1 sample with weight"
        if np.count_nonzero(weight) > 1:
            cause = f"the sample weights make these count as {weight.sum():.3g}"
        raise ValueError(f"at least 2 rows are needed, but {cause}")
    if X.shape[0] * X.shape[1] <= BLOCK_CELLS:
        X = dense(X)
    if ordered and isinstance(X, np.ndarray):
        return _merged(np.ascontiguousarray(X), y, weight)
    if (used := weight > 0).all():
        return Rows(X, y, weight)
    return Rows(X[used], y[used], weight[used], np.where(used, used.cumsum() - 1, -1))


def _merged(X: FloatArray, y: FloatArray, weight: FloatArray) -> Rows:
    order = np.argsort(X.view(f"V{X.itemsize * X.shape[1]}").ravel() if X.size else y)
    order, places = order[weight[order] > 0], np.full(y.size, -1)
    # Bytes bring identical rows together; values give an order that no change of units alters.
    order = order[np.lexsort([*X[order, :_SORTING_COLUMNS].T, y[order]])]
    X, y, weight = X[order], y[order], weight[order]
    new = np.append(True, y[1:] != y[:-1])
    if not new.all():
        new[1:] |= (X[1:] != X[:-1]).any(axis=1)
    places[order] = new.cumsum() - 1
    if new.all():
        return Rows(X, y, weight, places)
    return Rows(X[new], y[new], np.add.reduceat(weight, np.flatnonzero(new)), places)


def code_classes(rows: Rows) -> tuple[Rows, IntArray]:
    """Number from 0 the classes that still have rows, and say which they are."""
    present, codes = np.unique(rows.y, return_inverse=True)
    if present.size < 2:
        raise ValueError("the target has only one class: at least 2 classes are needed")
    return replace(rows, y=codes.astype(np.float64)), present.astype(np.int64)


def dense(X: Matrix) -> FloatArray:
    return X if isinstance(X, np.ndarray) else X.toarray()


def blocks(rows: int, width: int) -> list[slice]:
    """Split rows so that a block with this many columns stays small."""
    step = max(BLOCK_CELLS // max(width, 1), 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


def as_weights(sample_weight: Any, rows: int, repeats: bool) -> FloatArray:
    """How many observations each row is. Unless they are ``repeats``, weights are relative.

    They are then scaled to sum to Kish's effective size, ``sum(w)**2 / sum(w**2)``. A weighted sum
    of noise then varies as the likelihood expects, so uneven weights lend no column false evidence.
    """
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weight = as_floats(sample_weight, "sample_weight")
    if weight.size != rows:
        raise ValueError(f"sample_weight has {weight.size} values, but there are {rows} rows")
    if weight.min() < 0:
        raise ValueError(f"sample_weight is negative at position {weight.argmin()}")
    if not weight.any():
        raise ValueError("every sample weight is zero: at least one must be positive")
    if repeats:
        return weight
    weight /= weight.max()
    return weight * (weight.sum() / (weight @ weight))
