"""The candidates' predictive distributions, mixed by weight in the series' own units."""

from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, as_level
from mmlfit.forecasting.arima.series import Units


class Component(NamedTuple):
    """Student's t in working units, at each of h times."""

    weight: float
    units: Units
    median: FloatArray
    scale: FloatArray
    freedom: int


def summarise(components: list[Component], level: Any, name: str) -> dict[str, FloatArray]:
    """The weighted mean of the medians under ``name``, and the bounds, in statsforecast's order."""
    medians = [part.units.from_working(part.median) for part in components]
    # Averaging the differences keeps a constant series exact.
    centre = medians[0] + np.array([part.weight for part in components]) @ (medians - medians[0])
    if level is None:
        return {name: centre}
    levels = sorted(set(np.ravel(level).tolist()), key=as_level)
    tails = [(1 - as_level(value)) / 2 for value in levels]
    bounds = quantiles(components, np.array(tails[::-1] + [1 - tail for tail in tails]))
    names = [f"lo-{value:g}" for value in levels[::-1]] + [f"hi-{value:g}" for value in levels]
    prefix = "" if name == "mean" else f"{name}-"
    return {name: centre, **{prefix + key: row for key, row in zip(names, bounds, strict=True)}}


def quantiles(components: list[Component], probabilities: FloatArray) -> FloatArray:
    """The mixture's quantiles, (probabilities, h), by false position between the parts' own."""
    from scipy.special import ndtri, stdtr, stdtrit

    weight, units, median, scale, freedom = zip(*components, strict=True)
    centres, scales = np.array(median)[:, None], np.array(scale)[:, None]
    degrees, targets = np.array(freedom)[:, None, None], ndtri(probabilities)[:, None]
    depths = centres + scales * stdtrit(degrees, probabilities[:, None])
    own = np.array([kind.from_working(depth) for kind, depth in zip(units, depths, strict=True)])
    width = np.abs(own[0] - units[0].from_working(median[0])) + 1e-300
    kinds = list(dict.fromkeys(units))
    which, shares = [kinds.index(kind) for kind in units], np.array(weight)

    # On this scale even a wild upper bound in logs is near, and the miss is almost a line.
    def value(u: FloatArray) -> FloatArray:
        return own[0] + width * np.sinh(u)

    def miss(u: FloatArray) -> FloatArray:
        bound = value(u)
        working = np.array([kind.to_working(bound) for kind in kinds])[which]
        # A bound below zero has no log, and all of such a part lies above it.
        below = stdtr(degrees, np.fmax((working - centres) / scales, -1e300))
        return ndtri((1e-15 + below.T @ shares * (1 - 2e-15)).T) - targets

    with np.errstate(divide="ignore", invalid="ignore"):
        old, new = (np.arcsinh((end - own[0]) / width) for end in (own.min(0), own.max(0)))
        old_miss, new_miss = miss(old), miss(new)
        new = np.where(old_miss >= 0, old, new)
        for _ in range(60):
            open_ = (np.abs(new_miss) > 1e-7) & (old_miss * new_miss < 0)
            if not open_.any():
                break
            trial = np.where(open_, new - new_miss * (new - old) / (new_miss - old_miss), new)
            trial_miss = miss(trial)
            crossed = trial_miss * new_miss < 0
            shrink = np.where(open_, 1 - trial_miss / new_miss, 1.0)
            old = np.where(crossed, new, old)
            old_miss = np.where(crossed, new_miss, old_miss * np.where(shrink > 0, shrink, 0.5))
            new, new_miss = trial, trial_miss
    return value(new)
