"""Stand-ins for censored values. They place the priors and draw the plot, and enter no length."""

import numpy as np
from scipy.special import ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.intervals import Intervals
from mmlfit.models.general.censoring import turnbull

# The distribution function is read at so many edges, and inverted at so many shares.
_EDGES, _SHARES = 200, 1000
# A count that moves no estimate; and a share nearer than this to 0 or 1 is one of them.
_PROBE, _CERTAIN = 1e-12, 1e-6
# The logarithms reach at most so far past the last limit, or a few would set every moment.
_FARTHEST = np.log(1000)


def filled(low: FloatArray, high: FloatArray, counts: FloatArray) -> Intervals:
    """Quantiles of Turnbull's estimate. Past the last limit they follow a normal probability plot.

    That plot is of the logarithms, if no edge is negative.
    """
    ends = np.unique(np.concatenate([low, high]))
    ends = ends[np.isfinite(ends)]
    positive = ends[0] >= 0 and ends[-1] > 0
    ends = ends[ends > 0] if positive else ends
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, _EDGES).round().astype(int))]
    # Probes read the mass up to each edge. One that reached past a bin's edge would take the next
    # bin's too, so they do that only to hold an exact value.
    tops = np.where(np.isin(ends, low[low == high]), np.nextafter(ends, np.inf), ends)
    rows = (
        (low, np.full(len(ends), -np.inf)),
        (high, tops),
        (counts, np.full(len(ends), _PROBE)),
    )
    below = turnbull(*map(np.concatenate, rows))[-len(ends) :]
    known = (below > _CERTAIN) & (below < 1 - _CERTAIN)
    if not known.any():
        raise ValueError("the limits do not show where the values lie: too few are uncensored")
    places = np.log(ends) if positive else ends
    scores, wanted = ndtri(below[known]), ndtri((np.arange(_SHARES) + 0.5) / _SHARES)
    slope = places[known].std() / scores.std() if scores.std() > _CERTAIN else np.ptp(places) or 1.0
    within = wanted.clip(scores[0], scores[-1])
    beyond = slope * (wanted - within)
    if positive and beyond[-1] > _FARTHEST:
        beyond[beyond > 0] *= _FARTHEST / beyond[-1]
    values = np.interp(within, scores, places[known]) + beyond
    values = (np.exp(values) if positive else values).clip(low.min(), high.max())
    distinct = Intervals.of(values, grouped=True)
    return distinct._replace(counts=distinct.counts * (counts.sum() / _SHARES))
