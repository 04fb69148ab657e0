"""From points to the arguments of the SciPy distribution that a user's function returns."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.models.general import calls
from mmlfit.models.general.forms import Arguments
from mmlfit.models.layout import Layout

Function = Callable[..., tuple[Any, dict[str, Any]]]
"""From parameters to a SciPy family and its arguments."""

_WHAT = "the function"


class ArgumentMap:
    """Calls the function for many points at once, or ``singly`` if it cannot take that."""

    family: Any

    def __init__(self, function: Function, layout: Layout, shape: tuple[int, ...], X: Any) -> None:
        self.function, self.layout, self.shape, self.X = function, layout, shape, X
        trial = calls.trial_points(layout, shape)
        self.tried: Arguments = {}
        self.singly = calls.needs_single_points(self._rows, trial)
        self.tried = self.of(trial)

    def of(self, points: FloatArray) -> Arguments:
        """The family's arguments at the observed covariates, each (points or 1, values or 1)."""
        arguments, full = {}, (len(points), *self.shape)
        for name, value in self.call(points, self.X).items():
            value = np.asarray(value, dtype=np.float64)
            if value.shape == (len(points), 1) or value.size == 1:
                value = value.reshape(-1, 1)
            elif _fits(value.shape, full):
                count = len(value) if value.ndim == len(full) else 1
                value = np.broadcast_to(value, (count, *full[1:])).reshape(count, -1)
            else:
                wanted = f"one that broadcasts to (m, *y.shape) = {full}"
                what = f"the distribution's {name}"
                calls.wrong_shape(what, value.shape, wanted, self.layout, points)
            arguments[name] = value[:1] if value.strides[0] == 0 else value
        return arguments

    def call(self, points: FloatArray, X: Any) -> dict[str, Any]:
        """The arguments at any covariates, in the shapes that the function gives them."""
        layout, function = self.layout, partial(self.function, **{} if X is None else {"X": X})
        if not self.singly:
            together = partial(function, **calls.keywords(layout, points))
            self.family, arguments = calls.guarded(together, _WHAT, layout, points)
            return arguments
        results = calls.one_by_one(function, _WHAT, layout, points)
        if not any(results):
            return {name: np.full((len(points), 1), np.nan) for name in self.tried}
        self.family, arguments = next(filter(None, results))
        for name in arguments:
            values = [result and result[1][name] for result in results]
            rows = calls.stacked(values, f"the distribution's {name}", layout, points)
            if self.tried and len(self.tried[name]) == 1 and len(rows) > 1:
                # What no parameter moves stays whole, even where a call failed.
                rows = np.where(np.isnan(rows), arguments[name], rows)
            rows = np.expand_dims(rows, tuple(range(1, len(self.shape) + 2 - rows.ndim)))
            arguments[name] = rows[:1] if (rows == rows[0]).all() else rows
        return arguments

    def _rows(self, points: FloatArray, singly: bool) -> FloatArray:
        self.singly = singly
        values = self.of(points).values()
        return np.hstack([np.broadcast_to(v, (len(points), v.shape[1])) for v in values])


def _fits(shape: tuple[int, ...], full: tuple[int, ...]) -> bool:
    pairs = zip(shape[::-1], full[::-1], strict=False)
    return len(shape) <= len(full) and all(size in (1, wanted) for size, wanted in pairs)
