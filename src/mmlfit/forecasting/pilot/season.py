"""Each row's seasonal effect, judged from other cycles alone so that it cannot hide a shock."""

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled

_CYCLES = 7  # the nearest so many, the row's own among them, so that a season may change


def seasonal_effects(values: FloatArray, season: float, robust: bool) -> FloatArray:
    """By the median if ``robust``, else by the mean; NaN where no other cycle has the phase."""
    return other_cycles(values - _trend(values, round(season)), float(season), robust)


def _trend(values: FloatArray, width: int) -> FloatArray:
    """The mean over a season about each row, carried on in a straight line at both ends."""
    time, seen = np.arange(values.size), ~np.isnan(values)
    filled = values
    if not seen.all():  # A straight line across a gap would cut off the season's peaks.
        phases, centred = time % width, values[seen] - values[seen].mean()
        usual = np.bincount(phases[seen], centred, width) / np.bincount(
            phases[seen], None, width
        ).clip(1)
        filled = usual[phases] + np.interp(time, time[seen], (values - usual[phases])[seen])
    sums = np.concatenate(([0.0], filled.cumsum()))
    means, half = (sums[width:] - sums[:-width]) / width, (width - 1) / 2
    reach = min(width, means.size - 1)
    before = means[0] - (means[reach] - means[0]) * half / reach
    after = means[-1] + (means[-1] - means[-1 - reach]) * half / reach
    places = np.concatenate(([0], time[: means.size] + half, time[-1:]))
    return np.interp(time, places, np.concatenate(([before], means, [after])))


@compiled
def other_cycles(values: FloatArray, season: float, robust: bool) -> FloatArray:
    """`seasonal_effects` of values that have no trend."""
    effects, ordered, size = np.full(values.size, np.nan), np.empty(_CYCLES), values.size
    for t in range(size):
        later = min(_CYCLES // 2, int((size - 1 - t) / season))
        earlier, count, total = min(_CYCLES - 1 - later, int(t / season)), 0, 0.0
        for cycle in range(-earlier, _CYCLES - earlier):
            other = t + round(cycle * season)
            if cycle == 0 or other >= size or np.isnan(values[other]):
                continue
            place = count
            while place and ordered[place - 1] > values[other]:
                ordered[place], place = ordered[place - 1], place - 1
            ordered[place], count, total = values[other], count + 1, total + values[other]
        if count:
            middle = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
            effects[t] = middle if robust else total / count
    return effects
