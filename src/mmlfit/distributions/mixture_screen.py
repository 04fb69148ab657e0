"""Expectation-maximisation, which screens mixtures and starts their search."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.cells import Tally
from mmlfit.distributions.mixture import MixtureLaw, NormalMixture, in_order
from mmlfit.distributions.mixture_kernels import improve
from mmlfit.distributions.sample import SampleValues
from mmlfit.distributions.summary import censored_among

ROUGH_MARGIN = 9.0
"""A rough length that is this many nats behind the best rules a mixture out."""

MOST_COMPONENTS = 12
"""Each one more doubles the work of telling the labellings apart."""

# A component needs a few observations: one outlier is a heavy tail, not a second population. So
# there are at least the first number of values for each, and the second in the lightest.
_VALUES_PER_COMPONENT, _FEWEST_IN_COMPONENT = 5, 3
# What the wide scale adds to a rough length, and what the order of the means saves a component.
_SCALE_COST, _ORDER_SAVING = 2, 1.5
# Steps of EM for each tenfold of the sample, which sharpens the likelihood.
_STEPS_PER_DIGIT = 20


class _Division(NamedTuple):
    """Two halves of a component: their shares, and in its deviations their places and widths."""

    shares: tuple[float, float]
    shifts: tuple[float, float]
    widths: tuple[float, float]


# Two equal peaks, a shoulder on either side, and a core within a wide base.
_DIVISIONS = [
    _Division((0.5, 0.5), (-0.8, 0.8), (0.5, 0.5)),
    _Division((0.85, 0.15), (-0.3, 1.7), (0.7, 0.5)),
    _Division((0.15, 0.85), (-1.7, 0.3), (0.5, 0.7)),
    _Division((0.7, 0.3), (-0.01, 0.01), (0.5, 1.6)),
]


def screened_mixtures(
    data: SampleValues, most: int, of_logs: bool
) -> list[tuple[float, NormalMixture]]:
    """Ever larger mixtures while components pay, each after its rough length."""
    law, n, summary, found = MixtureLaw(of_logs), data.n, data.filled_summary, []
    values = data.logs(summary.values) if of_logs else summary.values
    least = data.precision / 4 / (data.high if of_logs else 1)
    wide = censored_among(data.summary, data.precision) | data.rounded
    tally = Tally.of(data.summary, wide, data.robust[0], data.precision)
    most = min(
        most, MOST_COMPONENTS, int(n // _VALUES_PER_COMPONENT), len(data.observed.values) // 2
    )
    point, shortest = np.array([1.0, *(data.log_moments if of_logs else data.moments)]), math.inf
    for count in range(1, most + 1):
        trials = _divided(point) if count > 1 else point.reshape(1, 3, 1)
        improve(trials, values, summary.counts, least, int(_STEPS_PER_DIGIT * math.log10(n)))
        parts = dict(zip(("weight", "mean", "sd"), trials.transpose(1, 0, 2).copy(), strict=True))
        with np.errstate(all="ignore"):
            heights = np.fmax(tally.log_likelihood(law, parts), -np.inf)
        point = in_order(trials)[heights.argmax()]
        rough = _rough_cost(point, n) - heights.max()
        if not rough < shortest + ROUGH_MARGIN:
            break
        if count > 1 and point[:count].min() * n >= _FEWEST_IN_COMPONENT:
            found.append((float(rough), NormalMixture(data, point, of_logs)))
        shortest = min(shortest, rough)
    return found


def _rough_cost(point: FloatArray, n: float) -> float:
    """Half of ln n for each parameter, and the priors' part."""
    count = len(point) // 3
    unlike = count * np.log(point[-count:]).var() / 2
    return (3 * count - 1) / 2 * math.log(n) + _SCALE_COST - _ORDER_SAVING * (count - 1) + unlike


def _divided(mixture: FloatArray) -> FloatArray:
    """Mixtures with one more component, (trials, 3, components): each is split in each way."""
    weight, mean, sd = parts = mixture.reshape(3, -1)
    trials = []
    for index in range(len(weight)):
        others = np.delete(parts, index, axis=1)
        for shares, shifts, widths in np.array(_DIVISIONS):
            new = [weight[index] * shares, mean[index] + sd[index] * shifts, sd[index] * widths]
            trials.append(np.hstack([others, new]))
    return np.array(trials)
