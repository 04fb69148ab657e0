"""The scales on which a family may model a series. They compete through their Jacobians."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.codes import subset_cost
from mmlfit.core.precision import Precision
from mmlfit.forecasting.history import NOISE_FLOOR, History
from mmlfit.forecasting.shares import LEAST_SHARE, temperature
from mmlfit.forecasting.treatments import Treatment

_LARGEST_LOG = 300.0  # of a forecast over the first value, so that a wild bound stays finite
_ROOT_SHIFT = 3 / 8  # of the smallest positive value
# More zeros than this share are part of the series' nature. Past so few values, one is allowed.
_MOST_ZEROS, _FEW = 0.02, 12


class DataTransform(Treatment):
    """The plain scale. Working values start at 0 and change by about 1 a step, in any units.

    Another scale overrides `forward`, `backward` and `log_slope`, and joins `TRANSFORMS`.
    """

    name = "none"
    odds = (1.0, 1.0)  # its prior odds, without and with a season
    compounds = False  # whether a straight trend on this scale grows exponentially
    zero = 0.0  # the value that lies at 0 on this scale

    def __init__(self, history: History) -> None:
        values = history.y[self.kept(history.y)]
        self.origin = float(values[0])
        self.details = {"transform": self.name, "log": isinstance(self, LogTransform)}
        self.unit = step_size(self.forward(values)) or abs(self.origin) or 1.0
        coded, log_slope = values.size - 1, self.log_slope(values[1:])
        self.length = coded * math.log(self.unit) - log_slope
        # The least variance of the noise. At it, the chances of the values' cells multiply to at
        # most 1, however much wider the scale makes some cells than others.
        cell = recorded_width(history) * math.exp(log_slope / coded)
        self.floor = max((cell / self.unit) ** 2 / (2 * math.pi), NOISE_FLOOR)

    def forward(self, values: FloatArray) -> FloatArray:
        """The distance from the origin on this scale; -inf for a value below its range."""
        return values - self.origin

    def backward(self, distances: FloatArray) -> FloatArray:
        return self.origin + distances

    def log_slope(self, values: FloatArray) -> float:
        """The sum over the values of the log of `forward`'s derivative."""
        return 0.0

    @staticmethod
    def kept(values: FloatArray) -> BoolArray:
        """Which values the models get. The rest are gaps to them."""
        return ~np.isnan(values)

    def apply(self, history: History) -> History:
        working = np.where(self.kept(history.y), self.to_working(history.y), np.nan)
        return replace(history, y=working, floor=self.floor)

    def to_working(self, values: FloatArray) -> FloatArray:
        return self.forward(values) / self.unit

    def from_working(self, values: FloatArray) -> FloatArray:
        return self.backward(values * self.unit)

    def restate(self, parameters: dict[str, Any]) -> dict[str, Any]:
        if "intercept" in parameters:
            parameters["intercept"] -= float(self.forward(np.array(self.zero)))
        return parameters


class LogTransform(DataTransform):
    """A few zeros are named in the message, and are gaps to the models."""

    name, label, compounds, zero = "log", " on logs", True, 1.0
    odds = (0.15, 4.0)  # set on the M1 and Tourism competitions

    def __init__(self, history: History) -> None:
        super().__init__(history)
        values = history.y[history.observed]
        if zeros := int((values == 0).sum()):
            # A zero's cell is taken to reach the least value above it, which only lengthens.
            cells = zeros * math.log(values[values > 0].min())
            self.length += subset_cost(values.size - 1, zeros) + cells

    @staticmethod
    def kept(values: FloatArray) -> BoolArray:
        return values > 0

    def forward(self, values: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values / self.origin, 0.0))

    def backward(self, distances: FloatArray) -> FloatArray:
        return self.origin * np.exp(np.minimum(distances, _LARGEST_LOG))

    def log_slope(self, values: FloatArray) -> float:
        return -float(np.log(values).sum())

    @staticmethod
    def objection(history: History) -> str | None:
        values = history.y[history.observed]
        few = np.count_nonzero(values == 0) <= max(_MOST_ZEROS * values.size, values.size > _FEW)
        if values.min() >= 0 and values[0] > 0 and few and values[-2:].any():
            return None
        return "are not all positive (a few stray zeros aside), as logs need"


class RootTransform(DataTransform):
    name, label = "sqrt", " on square roots"
    odds = (0.3, 2.0)

    def __init__(self, history: History) -> None:
        # The root is infinitely steep at 0, so zeros are moved off it, as Anscombe moved counts.
        values = history.y[history.observed]
        self.shift = _ROOT_SHIFT * float(values[values > 0].min()) if values.min() == 0 else 0.0
        self.zero = -self.shift
        super().__init__(history)

    def forward(self, values: FloatArray) -> FloatArray:
        roots = np.sqrt(np.abs(values + self.shift)) - math.sqrt(self.origin + self.shift)
        return np.where(values < self.zero, -np.inf, roots)

    def backward(self, distances: FloatArray) -> FloatArray:
        return np.maximum(distances + math.sqrt(self.origin + self.shift), 0) ** 2 - self.shift

    def log_slope(self, values: FloatArray) -> float:
        return -float(np.log(2 * np.sqrt(values + self.shift)).sum())

    @staticmethod
    def objection(history: History) -> str | None:
        least, most = np.fmin.reduce(history.y), np.fmax.reduce(history.y)
        return None if least >= 0 < most else "are negative or all 0, and so have no use for roots"


TRANSFORMS = {kind.name: kind for kind in (LogTransform, RootTransform, DataTransform)}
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


def recorded_width(history: History) -> float:
    """The step to which the values were recorded, or 0 if none ever repeats the one before it.

    Only repeats let a density promise more than a cell holds. And the values of an exact line or
    pattern lie on a grid that says nothing of their precision.
    """
    if Precision not in history.shared:
        values = history.y[history.observed]
        history.shared[Precision] = 0.0 if np.diff(values).all() else Precision(values).step
    return float(history.shared[Precision])


def zeros_length(history: History, treated: History) -> float:
    """What zeros that were named, and became gaps, add to a message of densities.

    Each is certain to lie in its cell. If the first row was one, the first that is left is no
    longer given, and is coded as uniform up to the largest value.
    """
    first = 0.0 if treated.observed[0] else math.log(np.nanmax(history.y))
    if not (zeros := np.count_nonzero(history.coded & ~treated.observed)):
        return first
    return first + zeros * math.log(recorded_width(history) or history.y[history.y > 0].min())


def middle_first(transforms: Iterable[DataTransform]) -> list[DataTransform]:
    """The roots lie between the other scales, so a fit on them is the best start for both."""
    return sorted(transforms, key=lambda one: not isinstance(one, RootTransform))


def worth_trying(lengths: dict[DataTransform, float], values: int) -> list[DataTransform]:
    """Given a model's rough length on each transform, those that could get a share, best first."""
    scores = {one: length + one.cost + one.length for one, length in lengths.items()}
    limit = min(scores.values()) - temperature(values) * math.log(LEAST_SHARE)
    return sorted((one for one in scores if scores[one] < limit), key=scores.__getitem__)


def is_constant(history: History) -> bool:
    return np.fmin.reduce(history.y) == np.fmax.reduce(history.y)


def step_size(values: FloatArray) -> float:
    """The root mean square of successive changes, safe from overflow."""
    steps = values[1:] - values[:-1]
    top = float(np.abs(steps).max())
    return top and top * math.sqrt(np.square(steps / top).sum() / steps.size)
