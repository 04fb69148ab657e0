"""From checked data to ranked, weighted candidates."""

from typing import Any

import numpy as np

from mmlfit.arima.ensemble import Ensemble
from mmlfit.arima.options import make_space
from mmlfit.arima.search import Search
from mmlfit.arima.series import Series, Units
from mmlfit.arima.space import cost
from mmlfit.core.arrays import FloatArray
from mmlfit.core.score import Candidate, rank


def fit_ensemble(
    y: FloatArray, regressors: FloatArray, names: tuple[str, ...], seed: int, **options: Any
) -> tuple[Ensemble, list[Candidate]]:
    """``regressors`` are in working units, and ``options`` are those of `make_space`."""
    seen = np.flatnonzero(~np.isnan(y))
    first, end = int(seen[0]), int(seen[-1]) + 1
    space = make_space(y[first:end], width=len(names), **options)
    units = {log: Units.of(y[seen], log) for log in space.logs}
    series = Series(y[first:end], regressors[first:end], first, space.seasons, units)
    members, entries = [], []
    for member, length in Search(series, space, seed).run():
        s = member.structure
        details = {
            "order": s.order,
            "seasonal_order": s.seasonal_order,
            "log": s.log,
            "drift": s.drift,
            "harmonics": s.harmonics,
            "regressors": [names[index] for index in s.regressors],
        }
        members.append((length, member))
        entries.append((s.describe(names), cost(space, s), length, details))
    candidates = rank(entries)
    by_length = {id(length): member for length, member in members}
    ranked = [by_length[id(candidate.codelength)] for candidate in candidates]
    weights = [candidate.weight for candidate in candidates]
    return Ensemble(y, regressors, space.seasons, units, ranked, weights), candidates
