"""Moves that take a component out of a mixture and put one back, which carry chains between modes.

A mixture is (3, components): weights, means and log-deviations, with the means rising. A move
changes it in place, and returns what Metropolis' rule adds to the rise in log-density. Merging and
splitting keep the pair's weight, mean and variance, as in Richardson and Green's sampler.
"""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.codes import HALF_LOG_TAU
from mmlfit.core.compiled import bare_helper

# A new pair's gap, in its pooled deviations, and the log-ratio of its widths have these spreads.
_GAP_SPREAD, _RATIO_SPREAD = 1.8, 0.6
# A new component has at most this weight.
_HEAVIEST = 0.4
# The chances of a merger rather than a removal, and of a split rather than an addition.
_PAIRED = 0.6
# A pair's shape moves by steps whose logarithm is uniform over this range.
_LOG_STEPS = math.log(0.05), math.log(1.0)
# A nudge spans at least so many of a component's standard errors.
_NUDGE = 1.5


@bare_helper
def jump(mixture: FloatArray, n: float, rng: np.random.Generator) -> float:
    """Merge two neighbours or remove a component; then split one or add one."""
    last = mixture.shape[1] - 1
    if rng.random() < _PAIRED:
        share, gap, ratio, log_volume = _merge(mixture, int(rng.random() * last))
        back = _log_pair(gap, ratio) - log_volume
    else:
        _swap(mixture, int(rng.random() * (last + 1)), last)
        back = _log_newcomer(mixture, n)
        for part in range(last):
            mixture[0, part] /= 1 - mixture[0, last]
    if rng.random() < _PAIRED:
        part, share = int(rng.random() * last), rng.random()
        gap, ratio = _GAP_SPREAD * abs(rng.standard_normal()), _RATIO_SPREAD * rng.standard_normal()
        return back + _split(mixture, part, share, gap, ratio) - _log_pair(gap, ratio)
    mixture[0, last] = ((1 + n * _HEAVIEST) ** rng.random() - 1) / n
    mixture[1, last] = rng.standard_normal()
    mixture[2, last] = _typical(mixture) + rng.standard_normal()
    for part in range(last):
        mixture[0, part] *= 1 - mixture[0, last]
    return back - _log_newcomer(mixture, n)


@bare_helper
def reshape_pair(mixture: FloatArray, rng: np.random.Generator) -> float:
    """Slide along the ridge on which two overlapping neighbours give nearly the same density."""
    part = int(rng.random() * (mixture.shape[1] - 1))
    share, gap, ratio, before = _merge(mixture, part)
    step = math.exp(_LOG_STEPS[0] + (_LOG_STEPS[1] - _LOG_STEPS[0]) * rng.random())
    odds = share / (1 - share) * math.exp(2 * step * rng.standard_normal())
    new, gap = odds / (1 + odds), gap + step * rng.standard_normal()
    after = _split(mixture, part, new, gap, ratio + step / 2 * rng.standard_normal())
    return after - before + math.log(new * (1 - new) / (share * (1 - share)))


@bare_helper
def nudge(mixture: FloatArray, n: float, rng: np.random.Generator) -> float:
    """Move one component's mean or width: as far as its values would let it, or up to the prior's.

    A component that lies within one cell is hardly held by its values, least of all if that cell
    has no end, as for zeros on the log scale or for values beyond every limit.
    """
    part, row = int(rng.random() * mixture.shape[1]), 1 + int(2 * rng.random())
    step = _NUDGE / math.sqrt(1 + n * mixture[0, part])
    step *= math.exp(mixture[2, part]) if row == 1 else 1.0
    mixture[row, part] += step ** min(2 * rng.random() ** 2, 1) * rng.standard_normal()
    return 0.0


@bare_helper
def put_in_order(mixture: FloatArray) -> None:
    for part in range(1, mixture.shape[1]):
        while part and mixture[1, part] < mixture[1, part - 1]:
            _swap(mixture, part, part - 1)
            part -= 1


@bare_helper
def _swap(mixture: FloatArray, first: int, second: int) -> None:
    for row in range(3):
        mixture[row, first], mixture[row, second] = mixture[row, second], mixture[row, first]


@bare_helper
def _merge(mixture: FloatArray, part: int) -> tuple[float, float, float, float]:
    """Merge the next into this one, and free the last place. Returns what `_split` would undo."""
    last = mixture.shape[1] - 1
    _swap(mixture, part + 1, last)
    weight = mixture[0, part] + mixture[0, last]
    share, ratio = mixture[0, last] / weight, mixture[2, last] - mixture[2, part]
    pooled = mixture[2, part] + math.log(1 - share + share * math.exp(2 * ratio)) / 2
    distance = mixture[1, last] - mixture[1, part]
    gap = distance * math.exp(-pooled)
    mixture[0, part] = weight
    mixture[1, part] += share * distance
    mixture[2, part] = pooled + math.log(1 + share * (1 - share) * gap * gap) / 2
    return share, gap, ratio, math.log(weight) + pooled


@bare_helper
def _split(mixture: FloatArray, part: int, share: float, gap: float, ratio: float) -> float:
    """Into this place and the last. The log-Jacobian; -inf unless the halves are neighbours."""
    last, weight = mixture.shape[1] - 1, mixture[0, part]
    pooled = mixture[2, part] - math.log(1 + share * (1 - share) * gap * gap) / 2
    distance = gap * math.exp(pooled)
    mixture[0, part], mixture[0, last] = weight * (1 - share), weight * share
    mixture[1, part] -= share * distance
    mixture[2, part] = pooled - math.log(1 - share + share * math.exp(2 * ratio)) / 2
    mixture[1, last], mixture[2, last] = mixture[1, part] + distance, mixture[2, part] + ratio
    for other in range(last):
        if mixture[1, part] < mixture[1, other] < mixture[1, last]:
            return -np.inf
    return math.log(weight) + pooled if gap > 0 else -np.inf


@bare_helper
def _log_pair(gap: float, ratio: float) -> float:
    """The density with which `jump` proposes a pair of this shape."""
    squares = (gap / _GAP_SPREAD) ** 2 + (ratio / _RATIO_SPREAD) ** 2
    return -squares / 2 - math.log(math.pi * _GAP_SPREAD * _RATIO_SPREAD)


@bare_helper
def _log_newcomer(mixture: FloatArray, n: float) -> float:
    """The density with which `jump` adds the last component, over its chance of removing it."""
    last = mixture.shape[1] - 1
    weight, mean, contrast = (
        mixture[0, last],
        mixture[1, last],
        mixture[2, last] - _typical(mixture),
    )
    if weight > _HEAVIEST:
        return -np.inf
    volume = (weight + 1 / n) * math.log(1 + n * _HEAVIEST) * (1 - weight) ** (last - 1)
    return math.log((last + 1) / volume) - (mean**2 + contrast**2) / 2 - 2 * HALF_LOG_TAU


@bare_helper
def _typical(mixture: FloatArray) -> float:
    """The mean log-deviation of all but the last."""
    total = 0.0
    for part in range(mixture.shape[1] - 1):
        total += mixture[2, part]
    return total / (mixture.shape[1] - 1)
