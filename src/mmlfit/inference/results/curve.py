"""What to draw a fitted curve against."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray

# Places along a covariate at which the curve is drawn, unless the data have more.
_PLACES = 400


def draw_curve(
    predict: Callable[[Any, float], dict[str, FloatArray]],
    X: Any,
    edges: tuple[FloatArray, FloatArray],
    title: str,
) -> Any:
    """Against the one covariate that varies; with several, against the expected value."""
    from mmlfit.plots.curve import CurveBand, plot_curve

    band = [np.ravel(part) for part in predict(None, 95).values()]
    fitted = band[0]
    if len(fitted) != len(edges[0]):
        raise ValueError(f"predict gives {len(fitted)} values for {len(edges[0])} observations")
    columns = {name: x for name, x in _columns(X).items() if len(x) == len(fitted) and np.ptp(x)}
    name, x = ("row", np.arange(float(len(fitted)))) if X is None else ("expected value", fitted)
    if len(columns) == 1:
        ((name, x),) = columns.items()
    order = np.argsort(x, kind="stable")
    curve = CurveBand(x[order], *(part[order] for part in band))
    if len(columns) == 1 and len(x) < _PLACES:
        grid = np.union1d(np.linspace(x.min(), x.max(), _PLACES), x)
        try:
            smooth = CurveBand(grid, *map(np.ravel, predict(_along(X, x, grid), 95).values()))
        except ValueError:  # The function serves only the observed rows, as where X is an index.
            smooth = curve
        if len(smooth.mean) == len(grid) and _same_curve(smooth.mean[grid.searchsorted(x)], band):
            curve = smooth
    return plot_curve(curve, x, edges, fitted, title, name)


def _same_curve(at_data: FloatArray, band: list[FloatArray]) -> bool:
    """False for a function that depends on the order or the number of its rows."""
    return bool((np.abs(at_data - band[0]) <= (band[2] - band[1]) / 4).all())


def _columns(X: Any, name: str = "X") -> dict[str, FloatArray]:
    if isinstance(X, Mapping):
        return {key: x for own, part in X.items() for key, x in _columns(part, str(own)).items()}
    if np.ndim(X) == 2:
        return {f"{name}[:, {place}]": column for place, column in enumerate(X.T)}
    return {name: X} if np.ndim(X) == 1 else {}


def _along(X: Any, x: FloatArray, grid: FloatArray) -> Any:
    """Covariates in which the one that varies runs along the grid."""
    if isinstance(X, Mapping):
        return {name: _along(part, x, grid) for name, part in X.items()}
    if np.shape(X)[:1] != x.shape:
        return X
    return np.where(np.ptp(X, axis=0) > 0, grid.reshape(-1, *[1] * (X.ndim - 1)), X[0])
