"""Training rows in one form, whatever their order and however their repeats were given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray, as_floats

Matrix = Any
"""A float64 array, or a SciPy sparse matrix in CSR form."""

BLOCK_CELLS = 4_000_000
"""Work on dense blocks of about this many numbers. Smaller sparse tables are made dense."""

# Whole weights that average more, on more distinct targets than classes have, are no repeats.
_MOST_REPEATS, _MOST_CLASSES = 5, 10
_SORTING_COLUMNS = 4  # Each costs a sort, and a few break nearly every tie between targets.


@dataclass(frozen=True)
class Rows:
    """Predictors, targets (numbers or class codes), and how many observations each row is."""

    X: Matrix
    y: FloatArray
    weight: FloatArray


def gather_rows(X: Matrix, y: FloatArray, sample_weight: Any = None) -> Rows:
    """Copy the rows that have weight. Dense rows are sorted, and identical ones merged."""
    weight = as_weights(sample_weight, y)
    if weight.sum() < 1.5:
        raise ValueError("at least 2 rows are needed, but there is 1 sample with weight")
    if not isinstance(X, np.ndarray) and X.shape[0] * X.shape[1] > BLOCK_CELLS:
        used = np.flatnonzero(weight)
        return Rows(X[used], y[used], weight[used])
    X = np.ascontiguousarray(dense(X))
    order = np.argsort(X.view(f"V{X.itemsize * X.shape[1]}").ravel() if X.size else y)
    order = order[weight[order] > 0]
    # Bytes bring identical rows together; values give an order that no change of units alters.
    order = order[np.lexsort([*X[order, :_SORTING_COLUMNS].T, y[order]])]
    X, y, weight = X[order], y[order], weight[order]
    new = np.append(True, y[1:] != y[:-1])
    if not new.all():
        new[1:] |= (X[1:] != X[:-1]).any(axis=1)
    if new.all():
        return Rows(X, y, weight)
    return Rows(X[new], y[new], np.add.reduceat(weight, np.flatnonzero(new)))


def code_classes(rows: Rows) -> tuple[Rows, IntArray]:
    """Number from 0 the classes that still have rows, and say which they are."""
    present, codes = np.unique(rows.y, return_inverse=True)
    if present.size < 2:
        raise ValueError("the target has only one class: at least 2 classes are needed")
    return Rows(rows.X, codes.astype(np.float64), rows.weight), present.astype(np.int64)


def dense(X: Matrix) -> FloatArray:
    return X if isinstance(X, np.ndarray) else X.toarray()


def blocks(rows: int, width: int) -> list[slice]:
    """Split rows so that a block with this many columns stays small."""
    step = max(BLOCK_CELLS // max(width, 1), 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


def as_weights(sample_weight: Any, y: FloatArray) -> FloatArray:
    """Whole weights count repeats. Others are relative: they are scaled to average 1.

    So are large whole weights on targets that mostly differ. Those are populations or exposures:
    no measurement repeats itself exactly so often.
    """
    rows = y.size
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
    used = y[weight > 0]
    average = weight.sum() / used.size
    exposures = average > _MOST_REPEATS and np.unique(used).size > max(used.size / 2, _MOST_CLASSES)
    return weight if (weight == np.round(weight)).all() and not exposures else weight / average
