"""The best candidate's parameters as users know them."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.arima.beliefs import shape_of
from mmlfit.forecasting.arima.posterior import Shape, settings_at
from mmlfit.forecasting.arima.series import waves
from mmlfit.forecasting.ensemble import Ensemble
from mmlfit.forecasting.regressors import Regressors
from mmlfit.kernels.arma.partial import from_partial
from mmlfit.kernels.lanes import from_blocks, to_blocks

_FACTORS = {"ar": 1, "ma": -1, "seasonal_ar": 1, "seasonal_ma": -1}


def arma_coefficients(shape: Shape, latent: FloatArray) -> dict[str, FloatArray]:
    """Each factor's coefficients, in statsmodels' signs, at (m, k) latent points."""
    settings = from_blocks(settings_at(shape, to_blocks(latent)))[: len(latent)]
    partials = np.split(np.tanh(settings), np.cumsum(shape[:4]), axis=1)[:4]
    pairs = zip(_FACTORS.items(), partials, strict=True)
    return {name: sign * from_partial(partial) for (name, sign), partial in pairs}


def stated_parameters(ensemble: Ensemble, regressors: Regressors) -> dict[str, Any]:
    """In the series' units, or its log's. Time counts steps from the first row of y."""
    best = ensemble.members[0]
    structure, units = best.structure, ensemble.units[best.structure.log]
    factors = arma_coefficients(shape_of(structure), best.points[:1, :, 0])
    params: dict[str, Any] = {name: values[0] for name, values in factors.items()}
    turns, phases, sizes = waves(structure, ensemble.seasons)
    counts = np.cumsum([structure.lead == 0, structure.drift, turns.size])
    level, drift, pattern, own = np.split(best.coefficients * units.scale, counts)
    used = list(structure.regressors)
    coef = np.zeros(len(regressors.names))
    coef[regressors.kept[used]] = own / regressors.scale[used]
    if level.size:
        origin = math.log(units.origin) if structure.log else units.origin
        offset = coef[regressors.kept] @ regressors.origin
        params["intercept"] = origin + float(level[0] - offset)
    if drift.size:
        params["drift"] = float(drift[0])
    if pattern.size:
        longest = max(s for s, k in zip(ensemble.seasons, structure.harmonics, strict=True) if k)
        angles = np.multiply.outer(np.arange(round(longest)), turns) + phases
        params["pattern"] = np.cos(angles) @ (sizes * pattern)
    if coef.size:
        params["coef"] = coef
    return params | {"sd": math.sqrt(best.variance) * units.scale}
