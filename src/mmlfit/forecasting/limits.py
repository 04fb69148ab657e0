"""The least and the most that a forecast, bound or path may be."""

from typing import Any, NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray


class Limits(NamedTuple):
    lower: float
    upper: float

    @classmethod
    def of(cls, lower: Any, upper: Any, y: FloatArray) -> Self:
        """From users' options. By default, values that were never negative stay so."""
        most = _as_limit(upper, "upper", np.inf)
        if isinstance(lower, str) and lower == "auto":
            return cls(0.0 if np.fmin.reduce(y) >= 0 <= most else -np.inf, most)
        if (least := _as_limit(lower, "lower", -np.inf)) > most:
            raise ValueError(f"the lower limit, {least:g}, is above the upper, {most:g}")
        return cls(least, most)

    def clip(self, values: FloatArray) -> FloatArray:
        # Adding 0 turns -0 into 0.
        return np.minimum(np.maximum(values, self.lower), self.upper) + 0.0

    def holds(self, values: FloatArray) -> BoolArray:
        return (values < self.lower) | (values > self.upper)

    def notes(self, values: FloatArray) -> list[str]:
        """A sentence for each limit that holds some of these forecasts."""
        sides = (
            ("lower", self.lower, values < self.lower),
            ("upper", self.upper, values > self.upper),
        )
        return [
            f"The {side} limit of {limit:g} holds the forecast at {held.sum()} of {held.size} "
            f"steps, from step {held.argmax() + 1}."
            for side, limit, held in sides
            if held.any()
        ]


def _as_limit(limit: Any, name: str, unlimited: float) -> float:
    if limit is None:
        return unlimited
    number = isinstance(limit, int | float | np.integer | np.floating) and type(limit) is not bool
    if not number or not (np.isfinite(limit) or limit == unlimited):
        raise ValueError(f"{name} must be a number, or None for no limit, not {limit!r}")
    return float(limit)
