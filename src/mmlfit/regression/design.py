"""Standardised columns, so that a change of units changes no choice.

*Fixed* columns, the intercept and any that are always kept, are in every candidate. The *free*
columns are what remains of the others once the fixed ones are projected out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.regression.rows import Matrix, Rows, dense

ROUNDING = 1e-14
"""A spread below this share of the mean is rounding error: the column is constant."""

MOST_CELLS = 200_000_000  # 1.6 GB
_COLLINEAR = 1e-6  # Standard columns this close differ by little more than single precision.
_DIRECTIONS = 4  # Columns that differ all but never agree along this many random directions.
_TWO_VALUES = 1 - 1e-9  # of the most variance that a range allows: only rounding is short of it


@dataclass(frozen=True)
class ColumnUnits:
    """The way between the user's columns and the fixed and free ones."""

    mean: FloatArray
    scale: FloatArray
    kept: IntArray
    free: IntArray
    whitener: FloatArray
    loadings: FloatArray

    def standardise(self, X: Matrix, support: IntArray) -> tuple[FloatArray, FloatArray]:
        """The fixed columns of new rows, and the free ones in ``support``."""
        used = np.append(self.kept, self.free[support])
        scaled = dense(X[:, used])
        scaled -= self.mean[used]
        scaled /= self.scale[used]
        kept, free = scaled[:, : self.kept.size], scaled[:, self.kept.size :]
        if not kept.size:  # The columns are centred, so their loadings are 0.
            return np.ones((len(free), 1)), free
        fixed = np.column_stack([np.ones(len(kept)), kept @ self.whitener])
        return fixed, free - fixed @ self.loadings[:, support]

    def restore(self, weights: FloatArray, support: IntArray) -> FloatArray:
        """From rows of weights on the fixed columns and then the free ones in ``support``, to rows
        of an intercept and then a slope for each of the user's columns."""
        free = weights[:, len(self.loadings) :]
        fixed = weights[:, : len(self.loadings)] - free @ self.loadings[:, support].T
        coef = np.zeros((len(free), self.mean.size))
        coef[:, self.free[support]] = free
        coef[:, self.kept] = fixed[:, 1:] @ self.whitener.T
        coef /= self.scale
        return np.column_stack([fixed[:, 0] - coef @ self.mean, coef])

    def apply(self, weights: FloatArray, support: IntArray, X: Matrix) -> FloatArray:
        """The sums, (weights' rows, new rows), without the cost of standardising the rows."""
        restored = self.restore(weights, support)
        return restored[:, 1:] @ X.T + restored[:, :1]


class Design:
    """The fixed and free columns, with each row times the root of its weight.

    Constant columns and copies of earlier ones are left out. A sparse table stays sparse: its
    free columns are ``matrix - fixed @ pending``. A dense ``rows.X`` is overwritten.
    """

    def __init__(self, rows: Rows, keep: Sequence[int] = ()) -> None:
        self.weight, self.root_weight = rows.weight, np.sqrt(rows.weight)
        self.n = float(rows.weight.sum())
        self.sparse = not isinstance(rows.X, np.ndarray)
        mean, scale, varies, self.matrix = (_scale_sparse if self.sparse else _scale_dense)(rows)
        kept = np.array([j for j in keep if varies[j]], dtype=np.int64)
        shift = mean / scale * self.sparse
        self.fixed, whitener = self.root_weight[:, None], np.zeros((0, 0))
        if kept.size:
            chosen = dense(self.matrix[:, kept]) - np.outer(self.root_weight, shift[kept])
            values, vectors = np.linalg.eigh(chosen.T @ chosen / self.n)
            whitener = vectors[:, values > _COLLINEAR**2] / np.sqrt(values[values > _COLLINEAR**2])
            self.fixed = np.column_stack([self.fixed, chosen @ whitener])
        self.pending = self.fixed.T @ self.matrix / self.n
        loadings = self.pending.copy()
        loadings[0] -= shift
        if kept.size and not self.sparse:
            self.matrix -= self.fixed @ self.pending
            self.pending[:] = 0
        varies[kept] = False
        free = self._distinct(np.flatnonzero(varies))
        if free.size < mean.size:
            self.matrix, self.pending = self.matrix[:, free], self.pending[:, free]
        self.size = free.size
        self.units = ColumnUnits(mean, scale, kept, free, whitener, loadings[:, free])

    @property
    def wide(self) -> bool:
        """Whether the free columns outnumber the rows."""
        return self.size > self.weight.size

    def take(self, columns: IntArray | slice) -> FloatArray:
        """Some free columns, dense."""
        if not self.sparse:
            return self.matrix[:, columns]
        return self.matrix[:, columns].toarray() - self.fixed @ self.pending[:, columns]

    def check_dense(self) -> None:
        """Refuse a sparse table that a model of all columns could not hold in memory."""
        cells = self.weight.size * min(self.size, self.weight.size)
        if self.sparse and cells > MOST_CELLS:
            raise ValueError(
                f"this model makes a sparse table dense, up to {MOST_CELLS:,} cells, "
                f"but it would have {cells:,}: use fewer rows or columns"
            )

    def unweighted(self, *parts: FloatArray) -> FloatArray:
        """Columns side by side and without the root weights, as an array (columns, rows)."""
        result = np.empty((sum(part.shape[1] for part in parts), self.weight.size))
        np.concatenate([part.T for part in parts], out=result)
        result /= self.root_weight
        return result

    def times(self, coef: FloatArray) -> FloatArray:
        """``free @ coef``."""
        return self.matrix @ coef - self.fixed @ (self.pending @ coef)

    def cross(self, values: FloatArray) -> FloatArray:
        """``free.T @ values``."""
        return self.matrix.T @ values - self.pending.T @ (self.fixed.T @ values)

    def gram(self, columns: IntArray | None = None) -> FloatArray:
        """``free.T @ free``, for some columns or all."""
        chosen = self.matrix if columns is None else self.matrix[:, columns]
        if not self.sparse:
            return chosen.T @ chosen
        pending = self.pending if columns is None else self.pending[:, columns]
        return dense(chosen.T @ chosen) - self.n * (pending.T @ pending)

    def kernel(self) -> FloatArray:
        """``free @ free.T``."""
        kernel = dense(self.matrix @ self.matrix.T)
        if self.sparse:
            kernel -= self.fixed @ (self.fixed.T @ kernel / self.n)
            kernel -= (kernel @ self.fixed / self.n) @ self.fixed.T
        return kernel

    def _distinct(self, columns: IntArray) -> IntArray:
        """Drop columns that are zero or, up to sign, an earlier one, along random directions."""
        directions = np.random.default_rng(0).random((self.weight.size, _DIRECTIONS)) - 0.5
        images = self.cross(directions)[columns] * math.sqrt(12 / self.n)
        images *= np.where(images[:, :1] < 0, -1, 1)
        order = np.argsort(images[:, 0])
        steps = images[order]
        steps[1:] -= images[order[:-1]]
        starts = np.flatnonzero(np.abs(steps).max(axis=1) > _COLLINEAR)
        return np.sort(np.minimum.reduceat(columns[order], starts))


def _scale_dense(rows: Rows) -> tuple[Any, ...]:
    X, n = rows.X, rows.weight.sum()
    low, high = X.min(axis=0), X.max(axis=0)
    unit = np.where(high > low, high - low, 1.0)  # keeps the squares in range
    X -= low
    X /= unit
    centre = rows.weight @ X / n
    X -= centre
    if (rows.weight != 1).any():
        X *= np.sqrt(rows.weight)[:, None]
    scale, varies = _scales(low, high, centre, np.einsum("ij,ij->j", X, X) / n)
    X *= unit / scale
    return low + unit * centre, scale, varies, X


def _scale_sparse(rows: Rows) -> tuple[Any, ...]:
    X, n = rows.X.tocsc(), rows.weight.sum()
    X.sum_duplicates()
    width, weight = X.shape[1], rows.weight[X.indices]
    column = np.repeat(np.arange(width), np.diff(X.indptr))
    mean = np.bincount(column, weight * X.data, width) / n
    zeros = (n - np.bincount(column, weight, width)) * (np.diff(X.indptr) < X.shape[0])
    low, high = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
    unit = np.where(high > low, high - low, np.inf)  # keeps the squares in range
    squares = np.bincount(column, weight * ((X.data - mean[column]) / unit[column]) ** 2, width)
    squares += zeros * (mean / unit) ** 2
    scale, varies = _scales(low, high, (mean - low) / unit, squares / n)
    X.data = X.data * np.sqrt(weight) / scale[column]
    return mean, scale, varies, X


def _scales(
    low: FloatArray, high: FloatArray, centre: FloatArray, variance: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Each column's unit, and whether it varies. ``centre`` is the mean less ``low``; it and the
    ``variance`` are in units of the column's range.

    The unit is the standard deviation. For two values it is half their distance: else the
    rarer a category, the larger its effect would be expected to be.
    """
    width = high - low
    varies = width > ROUNDING * np.abs(low)
    two_values = variance > _TWO_VALUES * centre * (1 - centre)
    return np.where(varies, width * np.where(two_values, 0.5, np.sqrt(variance)), 1.0), varies
