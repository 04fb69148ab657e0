"""The summary and the plots of a fitted `AutoARIMA`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mmlfit.core.arrays import ComplexArray, FloatArray
from mmlfit.core.score import Candidate, candidates_table
from mmlfit.forecasting.arima.beliefs import shape_of
from mmlfit.forecasting.arima.parameters import arma_coefficients
from mmlfit.forecasting.arima.region import sample_region
from mmlfit.forecasting.ensemble import Ensemble
from mmlfit.times.calendar import Calendar

if TYPE_CHECKING:
    from mmlfit.forecasting.estimator import AutoARIMA

_LONGEST_SHOWN = 12


def summary(model: "AutoARIMA") -> str:
    lines = [f"{model.candidates_[0].name}", str(model.codelength_), ""]
    for name, value in model.params_.items():
        if 0 < np.size(value) <= _LONGEST_SHOWN:
            lines.append(f"  {name:<12} {'  '.join(f'{part:.4g}' for part in np.ravel(value))}")
    return "\n".join([*lines, "", candidates_table(model.candidates_)])


def plot_fan(
    ensemble: Ensemble, calendar: Calendar | None, predicted: dict[str, FloatArray], ax: Any
) -> Any:
    from mmlfit.plots import forecast

    n = ensemble.y.size
    times = _times(calendar, n + predicted["mean"].size)
    return forecast.plot_fan(ensemble.y, predicted, ax, times=times[:n], future_times=times[n:])


def plot_weights(candidates: list[Candidate], ax: Any) -> Any:
    from mmlfit.plots import weights

    return weights.plot_weights([c.name for c in candidates], [c.weight for c in candidates], ax)


def plot_residuals(ensemble: Ensemble, calendar: Calendar | None, residuals: FloatArray) -> Any:
    from mmlfit.plots import forecast

    times, period = _times(calendar, residuals.size), round(min(ensemble.seasons, default=1))
    return forecast.plot_residuals(residuals, times=times, season_length=period)


def _times(calendar: Calendar | None, count: int) -> Any:
    if calendar is None:
        return np.arange(count)
    return np.append(calendar.times(), calendar.future(max(count - calendar.size, 0)))[:count]


def plot_roots(ensemble: Ensemble, radius: float, seed: int, ax: Any) -> Any:
    """Draw the best member's stated roots among those of its uncertainty region."""
    from mmlfit.plots import forecast

    structure, stated = ensemble.members[0].structure, ensemble.members[0].points[0, :, 0].copy()
    design, shape = ensemble.series().design(structure), shape_of(structure)
    region = sample_region(design, shape, stated, radius, seed)
    factors = arma_coefficients(shape, np.vstack([stated, region]))
    poles = _inverse_roots(factors["ar"], factors["seasonal_ar"], structure.period)
    zeros = _inverse_roots(-factors["ma"], -factors["seasonal_ma"], structure.period)
    return forecast.plot_roots(poles[0], zeros[0], poles[1:], zeros[1:], ax)


def _inverse_roots(plain: FloatArray, seasonal: FloatArray, period: int) -> ComplexArray:
    own, other = (np.array([_roots(row) for row in rows]) for rows in (plain, seasonal))
    turns = np.exp(2j * np.pi * np.arange(period) / period)
    return np.hstack([own, np.multiply.outer(other ** (1 / period), turns).reshape(len(own), -1)])


def _roots(coefficients: FloatArray) -> ComplexArray:
    return np.roots(np.append(1, -coefficients)).astype(np.complex128)
