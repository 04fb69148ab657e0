"""Which regressors to keep, judged on one Gram matrix with the ARMA part held fixed."""

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.codes import subset_cost
from mmlfit.core.extremes import TINY
from mmlfit.forecasting.arima.design import ArimaDesign
from mmlfit.forecasting.arima.posterior import Evaluation

_RUNNERS_UP = 3  # Each costs a screening, and few are within the margin.
_ROUNDING = 1e-12  # the share of the sum of squares that the sweeps may lose
_FLIPS_PER_COLUMN = 4  # a guard against cycling on ties


def promising_subsets(
    found: Evaluation, lane: int, design: ArimaDesign, count: int, margin: float
) -> list[tuple[int, ...]]:
    """The subset that a stepwise search ends on, and those one step away within the margin.

    ``found`` evaluates the design that has all ``count`` regressors.
    """
    lower, precision = found.gram[0, :, :, lane], found.prior_precision[0, :, lane]
    gram = lower + np.tril(lower, -1).T + np.diag(np.append(precision, _ROUNDING * lower[-1, -1]))
    others = precision.size - count
    for column in range(others):
        _sweep(gram, column, entering=True)
    gram, precision = gram[others:, others:], precision[others:]
    gram[-1, -1] = max(gram[-1, -1], 0) + design.floor * design.size
    half = design.freedom / 2
    # Columns that matter only together are found from the full set; few of many, from the empty.
    ends = [_stepwise(gram.copy(), precision, half, full) for full in (False, True)]
    _, chosen, changes = min(ends, key=lambda end: end[0])
    close = [flip for flip in np.argsort(changes)[:_RUNNERS_UP] if changes[flip] < margin]
    masks = [chosen, *(chosen ^ (np.arange(count) == flip) for flip in close)]
    return [tuple(np.flatnonzero(mask).tolist()) for mask in masks]


def _stepwise(
    gram: FloatArray, precision: FloatArray, half: float, full: bool
) -> tuple[float, BoolArray, FloatArray]:
    """Flip columns while that shortens. Returns the length, the subset and each flip's change."""
    count = precision.size
    chosen, length, forced = np.zeros(count, dtype=bool), 0.0, list(range(count * full))
    for _ in range(_FLIPS_PER_COLUMN * count + 1):
        size, pivots = int(chosen.sum()), gram.diagonal()[:-1]
        squares = np.maximum(1 - gram[-1, :-1] ** 2 / pivots / gram[-1, -1], TINY)
        narrowing = np.log(np.abs(pivots) * np.where(chosen, precision, 1 / precision)) / 2
        fewer, same, more = (subset_cost(count, min(abs(size + k), count)) for k in (-1, 0, 1))
        changes = half * np.log(squares) + narrowing + np.where(chosen, fewer, more) - same
        if not forced and changes.min() >= 0:
            break
        flip = forced.pop() if forced else int(np.argmin(changes))
        length += changes[flip]
        chosen[flip] = not chosen[flip]
        _sweep(gram, flip, chosen[flip])
    return length, chosen, changes


def _sweep(gram: FloatArray, column: int, entering: bool) -> None:
    """The symmetric sweep operator: bring a column in, or take it out."""
    pivot, row = gram[column, column], gram[column].copy()
    gram -= np.outer(row, row / pivot)
    gram[column] = gram[:, column] = row / pivot if entering else -row / pivot
    gram[column, column] = -1 / pivot
