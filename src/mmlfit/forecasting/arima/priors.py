"""The prior over structures, and over each structure's parameters.

The numbers were set on the M1 and Tourism competitions and on simulations. None has units. Their
main lesson is to distrust a trend in logs, which compounds: it must be plain to be believed.
"""

import math
from functools import lru_cache

import numpy as np

from mmlfit.forecasting.arima.posterior import Shape
from mmlfit.forecasting.arima.structure import Structure
from mmlfit.forecasting.transforms import TRANSFORMS

SEASONAL_DIFFERENCE_ODDS = 3.0
PATTERN_ODDS = 5.0

# Of each (d, drift) in turn, by (seasonal difference, whether a trend compounds).
TRENDS = ((0, False), (0, True), (1, False), (1, True), (2, False))
TREND_ODDS = {
    (0, False): (0.15, 0.1, 0.15, 0.45, 0.15),
    (0, True): (0.02, 0.01, 0.32, 0.65, 3e-4),
    (1, False): (0.25, 0.65, 0.1),
    (1, True): (0.3, 0.65, 0.05),
}

STATIONARY = -1
"""The kind of a structure with no trend and no season. Others go by their differences, d."""

# By kind: the odds of a first term, and the factor for each further one.
AR_ODDS = {STATIONARY: (2.0, 0.55), 0: (5.0, 0.25), 1: (0.2, 0.2), 2: (0.1, 0.2)}
MA_ODDS = {STATIONARY: (1.0, 0.45), 0: (0.8, 0.2), 1: (1.5, 0.12), 2: (30.0, 0.2)}
SEASONAL_AR_ODDS = {0: (0.03, 0.1), 1: (0.05, 0.1)}
SEASONAL_MA_ODDS = {0: (0.01, 0.1), 1: (20.0, 0.05)}

# The centre and spread of the arctanh of the first partial autocorrelation, then of later ones.
AR_PRIOR = {
    STATIONARY: ((0.25, 0.8), (-0.1, 0.65)),
    0: ((0.8, 0.8), (0.0, 0.5)),
    1: ((0.05, 0.33), (0.0, 0.25)),
    2: ((0.0, 0.4), (0.0, 0.3)),
}
MA_PRIOR = {
    STATIONARY: ((0.0, 0.7), (0.0, 0.6)),
    0: ((0.2, 0.6), (0.0, 0.4)),
    1: ((0.33, 0.45), (0.0, 0.25)),
    2: ((1.6, 0.5), (-0.1, 0.4)),
}
SEASONAL_AR_PRIOR = {0: ((0.3, 0.35), (0.1, 0.25)), 1: ((0.0, 0.3), (0.0, 0.25))}
SEASONAL_MA_PRIOR = {0: ((-0.15, 0.25), (0.0, 0.25)), 1: ((0.85, 0.4), (0.0, 0.25))}

# The same for the log of each prior scale, in units of the noise.
START_PRIOR = (0.3, 1.1)
GROUP_PRIOR = {"pattern": (-0.3, 1.0), "regressors": (0.0, 1.3)}

# For a drift the centre also falls with the log of the period, as a step then spans less time.
DRIFT_PRIOR = {False: (-0.5, 0.6, 0.75), True: (-1.95, 0.3, 0.25)}

# Finer steps carry more passing noise: the first MA centre rises by this times the log period,
# up to that of months, the finest step in those competitions.
SMOOTHING, _FINEST = 0.17, 12

COUPLING = 0.25
"""Without a difference, a persistent AR term tends to come with an MA term that smooths."""


def kind_of(structure: Structure) -> int:
    stationary = not (structure.lead or structure.drift or any(structure.harmonics))
    return STATIONARY if stationary else min(structure.d, 2)


@lru_cache(maxsize=4096)
def shape_of(structure: Structure) -> Shape:
    """The prior of a structure's settings."""
    kind, seasonal_d = kind_of(structure), min(structure.seasonal_d, 1)
    factors = (
        (AR_PRIOR[kind], structure.p),
        (MA_PRIOR[kind], structure.q),
        (SEASONAL_AR_PRIOR[seasonal_d], structure.seasonal_p),
        (SEASONAL_MA_PRIOR[seasonal_d], structure.seasonal_q),
    )
    rows = [prior[min(term, 1)] for prior, order in factors for term in range(order)]
    if structure.lead > 1:
        rows.append(START_PRIOR)
    first_group = len(rows)
    at_one_step, width, fall = DRIFT_PRIOR[TRANSFORMS[structure.transform].compounds]
    drift = at_one_step - fall * math.log(structure.period), width
    rows += [GROUP_PRIOR.get(group, drift) for group in structure.groups]
    centre, spread = np.array(rows).reshape(-1, 2).T.copy()
    p, q, seasonal_p, seasonal_q = (order for _, order in factors)
    spread = np.diag(spread)
    smoothing = SMOOTHING * math.log(min(structure.period, _FINEST))
    if q:
        centre[p] += smoothing
    if p and q and kind == 0:
        centre[0] += smoothing
        spread[p, 0] = COUPLING
    return Shape(p, q, seasonal_p, seasonal_q, structure.period, first_group, centre, spread)
