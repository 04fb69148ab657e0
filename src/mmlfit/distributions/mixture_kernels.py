"""Compiled sums over the components of normal mixtures.

The library's ``exp`` and ``erfc`` take one number at a time. The polynomials here run in SIMD
registers, about eight times as fast, and are good to 1e-9 wherever a term matters.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled, inner, vectorised
from mmlfit.core.transforms import SCALE_RANGE

# exp(x) is a short series at x / 2**10, squared ten times. Below the floor it would be denormal.
_SQUARINGS, _EXP_FLOOR = 10, -650.0
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(8, -1, -1))
# The normal tail is exp(-z**2 / 2) t P(t) with t = 1 / (1 + z / _KNEE), for a polynomial P.
_KNEE = 4.0
# Past so many deviations a component's tail counts as 0. A cell that no tail reaches takes the
# density instead.
_REACH = 9.5
_TAIL_SERIES = tuple(
    Chebyshev.interpolate(lambda t: erfcx(_KNEE * (1 / t - 1) / 2**0.5) / (2 * t), 14, [0, 1])
    .convert(kind=Polynomial)
    .coef[::-1]
)
# Labels follow distances in the deviations that complete data would leave, divided by this.
_LABEL_SOFTNESS = 10.0
_LOG_SCALE_RANGE = math.log(SCALE_RANGE[0]), math.log(SCALE_RANGE[1])


@inner
def _exp(x: float) -> float:
    """For x up to 0."""
    small, value = max(x, _EXP_FLOOR) / 2**_SQUARINGS, 0.0
    for coefficient in _EXP_SERIES:
        value = value * small + coefficient
    for _ in range(_SQUARINGS):
        value *= value
    return value


@vectorised
def density_parts(
    x: FloatArray, weight: FloatArray, mean: FloatArray, sd: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """``top`` and ``total``, (m, values): the log-density is ``top + ln total - ln(2 pi) / 2``."""
    top, total = np.empty((len(weight), len(x))), np.empty((len(weight), len(x)))
    terms = np.empty((weight.shape[1], len(x)))
    for row in range(len(weight)):
        _shares(x, weight[row], mean[row], sd[row], terms, top[row], total[row])
    return top, total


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
            terms[part, i] = _exp(terms[part, i] - top[i])
            total[i] += terms[part, i]


@inner
def _count_below(x: FloatArray, limit: float) -> int:
    count = 0
    for i in range(len(x)):
        count += x[i] < limit
    return count


@vectorised
def tails(
    x: FloatArray, weight: FloatArray, mean: FloatArray, sd: FloatArray, sign: float
) -> FloatArray:
    """The mass above each sorted x, or below it if the sign is -1. Shape (m, values)."""
    total = np.zeros((len(weight), len(x)))
    for row in range(len(weight)):
        for part in range(weight.shape[1]):
            share, centre, rate = weight[row, part], mean[row, part], sign / sd[row, part]
            first = _count_below(x, centre - _REACH * sd[row, part])
            last = _count_below(x, centre + _REACH * sd[row, part])
            whole = total[row, :first] if sign > 0 else total[row, last:]
            for i in range(len(whole)):
                whole[i] += share
            near, sums = x[first:last], total[row, first:last]
            for i in range(len(near)):
                z = (near[i] - centre) * rate
                t, series = _KNEE / (_KNEE + abs(z)), 0.0
                for coefficient in _TAIL_SERIES:
                    series = series * t + coefficient
                far = t * series * _exp(-0.5 * z * z)
                sums[i] += share * (far if z > 0 else 1 - far)
    return total


@vectorised
def improve(
    trials: FloatArray, x: FloatArray, counts: FloatArray, least: float, steps: int
) -> None:
    """EM, in place, on mixtures of shape (trials, 3, components). No sd falls below ``least``.

    Each component borrows one observation of the typical width, which keeps spikes away.
    """
    size = trials.shape[2]
    terms, top, total = np.empty((size, len(x))), np.empty(len(x)), np.empty(len(x))
    mass, squares = np.empty(size), np.empty(size)
    for trial in trials:
        weight, mean, sd = trial[0], trial[1], trial[2]
        for _ in range(steps):
            _shares(x, weight, mean, sd, terms, top, total)
            for i in range(len(x)):
                total[i] = counts[i] / total[i]
            whole = log_typical = 0.0
            for part in range(size):
                own = first = second = 0.0
                for i in range(len(x)):
                    share, offset = terms[part, i] * total[i], x[i] - mean[part]
                    own += share
                    first += share * offset
                    second += share * offset * offset
                mean[part] += first / own
                mass[part], squares[part] = own, max(second - first * (first / own), 0.0)
                whole += own + 0.5
                log_typical += (own + 0.5) * math.log(sd[part])
            borrowed = math.exp(2 * log_typical / whole)
            for part in range(size):
                weight[part] = (mass[part] + 0.5) / whole
                sd[part] = max(math.sqrt((squares[part] + borrowed) / (mass[part] + 1)), least)


class MixtureFrame(NamedTuple):
    """A reference's log-weights, means and log-deviations, (3, components), to measure from.

    ``rates`` scale the distance from each, and the means' prior has this ``centre`` and ``spread``.
    """

    reference: FloatArray
    rates: FloatArray
    centre: float
    spread: float

    @classmethod
    def around(cls, mixture: FloatArray, n: float, centre: float, spread: float) -> "MixtureFrame":
        weight, mean, sd = mixture
        information = n * weight * np.stack([np.ones(len(sd)), sd**-2, np.full(len(sd), 2)])
        reference = np.stack([np.log(weight), mean, np.log(sd)])
        return cls(reference, information / _LABEL_SOFTNESS, float(centre), float(spread))


@compiled
def points_and_prior(coordinates: FloatArray, frame: MixtureFrame) -> tuple[FloatArray, FloatArray]:
    """Points, and the log-density of the prior in these coordinates but for its constant."""
    size = frame.reference.shape[1]
    points, logs = np.empty((len(coordinates), 3 * size)), np.empty(len(coordinates))
    parts, nearness, sums = np.empty((3, size)), np.empty((size, size)), np.empty(1 << size)
    units = np.exp(frame.reference[2])
    for row in range(len(coordinates)):
        whole = common = typical = log_prior = 0.0
        for part in range(size):
            parts[0, part] = coordinates[row, part - 1] if part else 0.0
            parts[1, part] = (
                frame.reference[1, part] + units[part] * coordinates[row, size + part - 1]
            )
            parts[2, part] = frame.reference[2, part] + coordinates[row, 2 * size + part - 1]
            points[row, part] = math.exp(parts[0, part])
            whole += points[row, part]
            common += coordinates[row, 2 * size + part - 1] / size
            typical += parts[2, part] / size
        log_whole = math.log(whole)
        for part in range(size):
            parts[0, part] -= log_whole
            points[row, part] /= whole
            points[row, size + part] = parts[1, part]
            points[row, 2 * size + part] = math.exp(parts[2, part])
            score, contrast = (
                (parts[1, part] - frame.centre) / frame.spread,
                parts[2, part] - typical,
            )
            log_prior += parts[0, part] - (score * score + contrast * contrast) / 2
        log_prior += math.log(_labelling_share(parts, frame, nearness, sums))
        inside = _LOG_SCALE_RANGE[0] < common < _LOG_SCALE_RANGE[1] and log_prior < np.inf
        logs[row] = log_prior if inside else -np.inf
    return points, logs


@inner
def _labelling_share(
    parts: FloatArray, frame: MixtureFrame, nearness: FloatArray, sums: FloatArray
) -> float:
    """The share of a mixture's own labelling among all of them.

    A labelling's weight is the product of its components' nearness to the reference's. The sum
    over labellings is a permanent, which is built up over subsets of the components.
    """
    size, own = parts.shape[1], 1.0
    for slot in range(size):
        for part in range(size):
            distance = 1.0
            for field in range(3):
                offset = parts[field, part] - frame.reference[field, slot]
                distance += frame.rates[field, slot] * offset * offset
            nearness[slot, part] = 1 / (distance * distance * distance)
        own *= nearness[slot, slot]
    sums[0] = 1.0
    for subset in range(1, 1 << size):
        slot, total = -1, 0.0
        for part in range(size):
            slot += subset >> part & 1
        for part in range(size):
            if subset >> part & 1:
                total += sums[subset ^ 1 << part] * nearness[slot, part]
        sums[subset] = total
    return own / sums[-1]
