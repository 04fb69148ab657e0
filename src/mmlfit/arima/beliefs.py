"""The prior over structures, and over each structure's parameters.

The numbers were set on the M1 and Tourism competitions and on simulations. None has units.
"""

from functools import lru_cache

import numpy as np

from mmlfit.arima.posterior import Shape
from mmlfit.arima.structure import Structure

LOG_ODDS = 1.0
"""Of a log transform, where all values are positive."""

# Relative odds of (d, drift), without and with a seasonal difference.
TREND_ODDS = (
    {(0, False): 0.1, (0, True): 0.03, (1, False): 0.35, (1, True): 0.5, (2, False): 0.02},
    {(0, False): 0.15, (0, True): 0.35, (1, False): 0.5},
)
UNUSUAL_ODDS = 1e-3
"""Of a differencing that the table lacks, which only a given order brings."""

SEASONAL_DIFFERENCE_ODDS = 0.4
PATTERN_ODDS = 1.5

# Each further AR and MA term multiplies the odds by these; the first entry is for the first term.
AR_ODDS = {0: (3.0, 0.4), 1: (0.3, 0.3), 2: (0.3, 0.3)}
MA_ODDS = {0: (0.7, 0.3), 1: (2.0, 0.3), 2: (3.0, 1.0)}
SEASONAL_AR_ODDS = {0: (0.4, 0.15), 1: (0.2, 0.15)}
SEASONAL_MA_ODDS = {0: (0.2, 0.1), 1: (6.0, 0.15)}

# The centre and spread of the arctanh of the first partial autocorrelation, then of later ones.
AR_PRIOR = {0: ((0.6, 0.8), (0.0, 0.5)), 1: ((0.0, 0.5), (0.0, 0.35)), 2: ((0.0, 0.5), (0.0, 0.35))}
MA_PRIOR = {0: ((0.0, 0.6), (0.0, 0.5)), 1: ((0.4, 0.6), (0.0, 0.35)), 2: ((1.3, 0.7), (0.0, 0.5))}
SEASONAL_AR_PRIOR = {0: ((0.3, 0.4), (0.1, 0.25)), 1: ((0.0, 0.3), (0.0, 0.25))}
SEASONAL_MA_PRIOR = {0: ((-0.15, 0.25), (0.0, 0.25)), 1: ((0.7, 0.5), (0.0, 0.25))}

# The same for the log of each prior scale, in units of the noise.
SCALE_PRIOR = {
    "start": (0.5, 1.0),
    "drift": (-1.2, 0.9),
    "trend": (-2.0, 1.2),
    "pattern": (-0.2, 1.2),
    "regressors": (0.0, 1.3),
}

HARMONIC_DECAY = 0.5
"""The prior scale of harmonic k is ``k ** -HARMONIC_DECAY`` times that of the first."""


@lru_cache(maxsize=4096)
def shape_of(structure: Structure) -> Shape:
    """The prior of a structure's settings."""
    d, seasonal_d = min(structure.d, 2), min(structure.seasonal_d, 1)
    factors = (
        (AR_PRIOR[d], structure.p),
        (MA_PRIOR[d], structure.q),
        (SEASONAL_AR_PRIOR[seasonal_d], structure.seasonal_p),
        (SEASONAL_MA_PRIOR[seasonal_d], structure.seasonal_q),
    )
    rows = [prior[min(term, 1)] for prior, order in factors for term in range(order)]
    if structure.lead > 1:
        rows.append(SCALE_PRIOR["start"])
    first_group = len(rows)
    for group in structure.groups:
        rows.append(SCALE_PRIOR["trend" if group == "drift" and structure.d == 0 else group])
    centre, spread = np.array(rows).reshape(-1, 2).T
    p, q, seasonal_p, seasonal_q = (order for _, order in factors)
    return Shape(
        p, q, seasonal_p, seasonal_q, structure.period, first_group, centre.copy(), np.diag(spread)
    )
