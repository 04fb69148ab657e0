"""Columns whose noise is correlated: each loses its regression on some of those before it.

That map has determinant 1, so what is left codes the same data, as independent columns.
"""

import math
from dataclasses import replace

import numpy as np

from mmlfit.changes.data import StandardSeries
from mmlfit.changes.seasons import filled
from mmlfit.core.arrays import FloatArray

# So many rows show the correlations. A step beyond so many times the usual one is a cut or a spike.
_SAMPLE, _WILD, _USUAL = 20_000, 2.5, 0.9
# The share of a column's variance below which its regression would only fit rounding.
_LEAST = 1e-10
# Steps between rows share their noise, so they say less of a correlation than as many rows would.
_STEPS_WORTH = 2 / 3


def decorrelated(data: StandardSeries) -> StandardSeries | None:
    """The series as what each column adds to the earlier ones, if that pays its way."""
    steps = np.diff(data.value[:, :_SAMPLE])
    if len(steps) < 2 or (np.count_nonzero(~np.isnan(steps), axis=1) < 2).any():
        return None
    steps -= np.nanmedian(steps, axis=1, keepdims=True)
    reach = _WILD * np.nanquantile(np.abs(steps), _USUAL, axis=1, keepdims=True)
    steps[(np.abs(steps) > reach) & (reach > 0)] = np.nan
    seen = (~np.isnan(steps)).astype(np.float64)
    steps = np.nan_to_num(steps)
    # Each pair is correlated over the rows that both have.
    squares = steps**2 @ seen.T
    correlation = steps @ steps.T / np.sqrt(squares * squares.T + 1e-300)
    sd = np.sqrt(np.diag(squares) / np.maximum(seen.sum(axis=1), 1) + data.jitter)
    slopes, cost = np.zeros_like(correlation), math.log(2)
    for c in range(1, len(steps)):
        slopes[c, :c], paid = _regress(correlation[: c + 1, : c + 1], data.observed[c])
        cost += paid
    if not slopes.any():
        return None
    slopes *= sd[:, None] / sd
    unmixing, rewriting = np.eye(len(slopes)) - slopes, data.rewriting
    rewriting = rewriting._replace(
        mixing=np.linalg.inv(unmixing).astype(np.float64),
        seasons=tuple(replace(one, values=unmixing @ one.values) for one in rewriting.seasons),
        cost=rewriting.cost + cost,
    )
    value = _left_over(data, slopes) if data.gaps else unmixing @ data.value
    return data.holding(value, rewriting=rewriting)


def _regress(correlation: FloatArray, rows: float) -> tuple[FloatArray, float]:
    """Add terms for the last column while they pay. A term is an earlier column, or their first
    principal component, which stands for all that share one cause.
    """
    size = len(correlation) - 1
    terms = np.eye(size + 1)
    if size > 1:
        factor = np.append(np.linalg.eigh(correlation[:-1, :-1])[1][:, -1], 0)
        terms = np.vstack([factor, terms])
    gram, chosen, cost = terms @ correlation @ terms.T, [], math.log(2)
    # A term costs its name, a bit to go on, and its coefficient on a grid as fine as it deserves.
    price, left = math.log(2 * (len(terms) - 1)) + math.log(rows) / 2, gram.copy()
    while left[-1, -1] > _LEAST:
        own = np.diag(left)[:-1]
        shares = np.where(own > _LEAST, left[-1, :-1] ** 2 / np.maximum(own, _LEAST), 0)
        best = int(shares.argmax())
        rest = max(left[-1, -1] - shares[best], _LEAST)
        paid = price - math.log(rest) / 2
        if _STEPS_WORTH * rows / 2 * math.log(left[-1, -1] / rest) < paid:
            break
        chosen.append(best)
        cost, left = cost + paid, left - np.outer(left[best], left[best]) / left[best, best]
    weights = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen, -1])
    return weights @ terms[chosen, :-1], cost


def _left_over(data: StandardSeries, slopes: FloatArray) -> FloatArray:
    """Where a column has a gap, later ones see what the others and its neighbours suggest."""
    whole, value, rows = np.zeros_like(data.value), np.empty_like(data.value), np.arange(data.n)
    for c, column in enumerate(data.value):
        explained = slopes[c, :c] @ whole[:c]
        value[c] = column - explained
        whole[c] = explained + filled(value[c : c + 1], rows)[0]
    return value
