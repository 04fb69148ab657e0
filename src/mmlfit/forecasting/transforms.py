"""The scales on which a family may model a series. They compete through their Jacobians."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.history import History
from mmlfit.forecasting.treatments import Treatment

_LARGEST_LOG = 300.0  # of a forecast over the first value, so that a wild bound stays finite


class DataTransform(Treatment):
    """The plain scale. Working values start at 0 and change by about 1 a step, in any units.

    Another scale overrides `forward`, `backward` and `log_slope`, and joins `TRANSFORMS`.
    """

    odds = (1.0, 1.0)  # its prior odds, without and with a season
    compounds = False  # whether a straight trend on this scale grows exponentially
    zero = 0.0  # the value that lies at 0 on this scale

    def __init__(self, history: History) -> None:
        values = history.y[history.observed]
        self.origin, self.details = float(values[0]), {"log": isinstance(self, LogTransform)}
        self.unit = step_size(self.forward(values)) or abs(self.origin) or 1.0
        self.length = (values.size - 1) * math.log(self.unit) - self.log_slope(values[1:])

    def forward(self, values: FloatArray) -> FloatArray:
        """The distance from the origin on this scale; -inf for a value below its range."""
        return values - self.origin

    def backward(self, distances: FloatArray) -> FloatArray:
        return self.origin + distances

    def log_slope(self, values: FloatArray) -> float:
        """The sum over the values of the log of `forward`'s derivative."""
        return 0.0

    def to_working(self, values: FloatArray) -> FloatArray:
        return self.forward(values) / self.unit

    def from_working(self, values: FloatArray) -> FloatArray:
        return self.backward(values * self.unit)

    def restate(self, parameters: dict[str, Any]) -> dict[str, Any]:
        if "intercept" in parameters:
            parameters["intercept"] -= float(self.forward(np.array(self.zero)))
        return parameters


class LogTransform(DataTransform):
    label, compounds, zero = " on logs", True, 1.0
    odds = (0.15, 4.0)  # set on the M1 and Tourism competitions

    def forward(self, values: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values / self.origin, 0.0))

    def backward(self, distances: FloatArray) -> FloatArray:
        return self.origin * np.exp(np.minimum(distances, _LARGEST_LOG))

    def log_slope(self, values: FloatArray) -> float:
        return -float(np.log(values).sum())

    @staticmethod
    def objection(history: History) -> str | None:
        return None if np.fmin.reduce(history.y) > 0 else "are not all positive, as logs need"


TRANSFORMS: dict[str, type[DataTransform]] = {"log": LogTransform, "none": DataTransform}
"""By the names that users give. A search starts on the first that suits the series."""


def open_transforms(history: History, option: str) -> dict[str, DataTransform]:
    """The transforms that the option and the values allow, with costs that obey Kraft."""
    if option == "auto":
        names = [name for name, kind in TRANSFORMS.items() if not kind.objection(history)]
        names = ["none"] if is_constant(history) else names
    elif option not in TRANSFORMS:
        raise ValueError(f"transform must be one of {['auto', *TRANSFORMS]}, not {option!r}")
    elif objection := TRANSFORMS[option].objection(history):
        raise ValueError(f"transform={option!r} cannot take these values, which {objection}")
    else:
        names = [option]
    transforms = {name: TRANSFORMS[name](history) for name in names}
    odds = {name: one.odds[bool(history.usable_seasons)] for name, one in transforms.items()}
    for name, transform in transforms.items():
        transform.cost = math.log(sum(odds.values()) / odds[name])
    return transforms


def is_constant(history: History) -> bool:
    return np.fmin.reduce(history.y) == np.fmax.reduce(history.y)


def step_size(values: FloatArray) -> float:
    """The root mean square of successive changes, safe from overflow."""
    steps = values[1:] - values[:-1]
    top = float(np.abs(steps).max())
    return top and top * math.sqrt(np.square(steps / top).sum() / steps.size)
