"""From checked data to ranked, weighted candidates."""

from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.score import Candidate, rank
from mmlfit.forecasting.arima.options import make_space
from mmlfit.forecasting.arima.search import Search
from mmlfit.forecasting.arima.series import Series, Units
from mmlfit.forecasting.arima.space import cost
from mmlfit.forecasting.ensemble import Ensemble


def fit_ensemble(
    y: FloatArray, regressors: FloatArray, names: tuple[str, ...], seed: int, **options: Any
) -> tuple[Ensemble, list[Candidate]]:
    """``regressors`` are in working units, and ``options`` are those of `make_space`."""
    seen = np.flatnonzero(~np.isnan(y))
    first, end = int(seen[0]), int(seen[-1]) + 1
    space = make_space(y[first:end], width=len(names), **options)
    units = {log: Units.of(y[seen], log) for log in space.logs}
    series = Series(y[first:end], regressors[first:end], first, space.seasons, units)
    entries = []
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
        entries.append(Candidate(s.describe(names), cost(space, s), length, member, details))
    candidates = rank(entries)
    ranked = [candidate.model for candidate in candidates]
    weights = [candidate.weight for candidate in candidates]
    return Ensemble(y, regressors, space.seasons, units, ranked, weights), candidates
