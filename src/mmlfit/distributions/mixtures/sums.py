"""Compiled sums over the components of normal mixtures.

The normal's tail is a polynomial too, so that it runs in SIMD registers. It is good to 1e-9.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import vectorised
from mmlfit.core.extremes import TINY
from mmlfit.kernels.elementary import quick_exp, quick_log

# The normal tail is exp(-z**2 / 2) t P(t) with t = 1 / (1 + z / _KNEE), for a polynomial P.
_KNEE = 4.0
_TAIL_SERIES = tuple(
    Chebyshev.interpolate(lambda t: erfcx(_KNEE * (1 / t - 1) / 2**0.5) / (2 * t), 14, [0, 1])
    .convert(kind=Polynomial)
    .coef[::-1]
)
# With more distinct values than this, a component's own width can be believed.
_FEW_DISTINCT = 8


class Columns(NamedTuple):
    """What a likelihood sums over: ``values``, and then cells, each with one of the ``counts``.

    A cell lies between the ``edges`` at its ``low`` and ``high`` index, which are unsigned.
    ``rates`` are as a `Tally` has them, or zeros.
    """

    values: FloatArray
    edges: FloatArray
    low: Any
    high: Any
    counts: FloatArray
    rates: FloatArray


@vectorised
def fill_component(
    columns: Columns, mean: float, sd: float, row: FloatArray, tails: FloatArray
) -> None:
    """One normal's density or mass in each column. ``tails`` is room for a number at each edge."""
    values, edges, rate = columns.values, columns.edges, 1 / sd
    height = rate / math.sqrt(2 * math.pi)
    for i in range(len(values)):
        z = (values[i] - mean) * rate
        row[i] = height * quick_exp(-0.5 * z * z)
    # The smaller tail keeps its digits. The upper one is negative, and stands for 1 more.
    for i in range(len(edges)):
        z = (edges[i] - mean) * rate
        t, series = _KNEE / (_KNEE + abs(z)), 0.0
        for coefficient in _TAIL_SERIES:
            series = series * t + coefficient
        tails[i] = math.copysign(t * series * quick_exp(-0.5 * z * z) + TINY, -z)
    masses = row[len(values) :]
    for i in range(len(masses)):
        low, high = tails[columns.low[i]], tails[columns.high[i]]
        masses[i] = 1 + high - low if high < 0 < low else high - low


@vectorised
def mix(weights: FloatArray, rows: FloatArray, columns: Columns, logs: FloatArray) -> float:
    """Fill the logarithms of the components' weighted sums, and return the log-likelihood."""
    for i in range(len(logs)):
        logs[i] = 0.0
    for part in range(len(weights)):
        weight = weights[part]
        for i in range(len(logs)):
            logs[i] += weight * rows[part, i]
    total, counts, rates = 0.0, columns.counts, columns.rates
    for i in range(len(logs)):
        total -= rates[i] * logs[i]
        logs[i] = quick_log(logs[i] if logs[i] > TINY else TINY)
        total += counts[i] * logs[i]
    return total


@vectorised
def column_logs(columns: Columns, mixtures: FloatArray) -> FloatArray:
    """From weights, means and deviations, (m, 3, components), to (m, columns)."""
    size, parts = len(columns.counts), mixtures.shape[2]
    logs, rows = np.empty((len(mixtures), size)), np.empty((parts, size))
    tails = np.empty(len(columns.edges))
    for index in range(len(mixtures)):
        mixture = mixtures[index]
        for part in range(parts):
            fill_component(columns, mixture[1, part], mixture[2, part], rows[part], tails)
        mix(mixture[0], rows, columns, logs[index])
    return logs


@vectorised
def _shares(
    x: FloatArray,
    weight: FloatArray,
    mean: FloatArray,
    sd: FloatArray,
    terms: FloatArray,
    top: FloatArray,
    total: FloatArray,
) -> None:
    """Fill each component's density over the largest, that one's logarithm, and their total."""
    for i in range(len(x)):
        top[i], total[i] = -np.inf, 0.0
    for part in range(len(weight)):
        height, centre, rate = math.log(weight[part] / sd[part]), mean[part], 1 / sd[part]
        for i in range(len(x)):
            z = (x[i] - centre) * rate
            terms[part, i] = height - 0.5 * z * z
            top[i] = max(top[i], terms[part, i])
    for part in range(len(weight)):
        for i in range(len(x)):
            terms[part, i] = quick_exp(terms[part, i] - top[i])
            total[i] += terms[part, i]


@vectorised
def improve(
    trials: FloatArray,
    x: FloatArray,
    counts: FloatArray,
    least: FloatArray,
    loan: float,
    steps: int,
) -> None:
    """EM, in place, on mixtures of shape (trials, 3, components).

    No sd falls below its values' mean of ``least``.
    A component with few distinct values borrows ``loan`` of the typical width, to keep spikes away.
    """
    size = trials.shape[2]
    terms, top, total = np.empty((size, len(x))), np.empty(len(x)), np.empty(len(x))
    mass, squares, loans, floors = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for trial in trials:
        weight, mean, sd = trial[0], trial[1], trial[2]
        for _ in range(steps):
            _shares(x, weight, mean, sd, terms, top, total)
            for i in range(len(x)):
                total[i] = 1 / total[i]
            whole = log_typical = 0.0
            for part in range(size):
                distinct = own = first = second = floor = 0.0
                for i in range(len(x)):
                    share, offset = terms[part, i] * total[i], x[i] - mean[part]
                    distinct += share
                    share *= counts[i]
                    own += share
                    floor += share * least[i]
                    first += share * offset
                    second += share * offset * offset
                mean[part], floors[part] = mean[part] + first / own, floor / own
                mass[part], squares[part] = own, max(second - first * (first / own), 0.0)
                loans[part] = loan * math.exp(min(_FEW_DISTINCT - distinct, 0.0))
                whole += own + 0.5
                log_typical += (own + 0.5) * math.log(sd[part])
            borrowed = math.exp(2 * log_typical / whole)
            for part in range(size):
                weight[part] = (mass[part] + 0.5) / whole
                variance = (squares[part] + loans[part] * borrowed) / (mass[part] + loans[part])
                sd[part] = max(math.sqrt(variance), floors[part])
