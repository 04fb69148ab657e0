"""How a target depends on a model's outputs. A new kind of target is one subclass.

Arrays have one column for each row of the table, so that every sum runs along memory.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.mixture import Law, Student
from mmlfit.core.transforms import scale_transform
from mmlfit.regression.design import ROUNDING
from mmlfit.regression.layers import jacobian
from mmlfit.regression.priors import least_squares_floor
from mmlfit.regression.rows import Rows, blocks
from mmlfit.regression.spread import Spread

# A model that determines as many weights as there are rows still leaves the noise this much.
LEAST_FREEDOM = 0.5
_EVEN = Spread()


class Expansion(NamedTuple):
    slope: FloatArray  # of the loss, (outputs, rows)
    roots: FloatArray  # of the Fisher information, (roots, outputs, rows)


class NoiseCost(NamedTuple):
    """What a likelihood's own parameters add to the one-part length, and to ``-ln Z(1)``."""

    parameters: int = 0
    one_part: float = 0.0
    ball: float = 0.0


class Partition(NamedTuple):
    """A loss in the form that compiled samplers take. But for a constant, each row's is its size
    times ``ln sum exp(contrast @ outputs + offsets) - means @ outputs``. With no offsets, it is
    its size times ``(output - mean)**2 / 2``."""

    sizes: FloatArray
    means: FloatArray
    contrast: FloatArray = np.zeros((0, 0))
    offsets: FloatArray = np.zeros(0)


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """The targets ``y``, (outputs, rows), and how many observations each row is.

    The loss must be linear in ``y``, but for a term in ``y`` alone: with the `mean` in place of
    ``y``, its rise is then the divergence.
    """

    y: FloatArray
    weight: FloatArray

    name = "linear"  # as in "sparse logistic on 3 columns"
    precision = 1.0  # the factor that the likelihood's own parameters put on its derivatives
    scale = 1.0  # the unit of a density's ``y``, left out of the loss lest it change a rounding
    row_variance = 1.0  # what one observation leaves unknown of an output: the unit of the signal
    span = 1.0  # about how far an output ranges
    effect_units = "target"  # of `effect`

    @classmethod
    def of(cls, rows: Rows) -> Self:
        return cls(rows.y[None], rows.weight)

    @cached_property
    def n(self) -> float:
        return float(self.weight.sum())

    def on(self, rows: slice | IntArray) -> Self:
        return replace(self, y=self.y[:, rows], weight=self.weight[rows])

    def of_targets(self, targets: FloatArray, weight: FloatArray) -> Self:
        """The same noise, on other rows."""
        return replace(self, y=self.of(Rows(None, targets, weight)).y, weight=weight)

    def without_rows(self) -> Self:
        return self.on(np.arange(0))

    @abstractmethod
    def mean(self, outputs: FloatArray) -> FloatArray:
        """The expected ``y``."""

    @abstractmethod
    def loss(self, outputs: FloatArray) -> Any:
        """The negative log-likelihood. Outputs with leading dimensions give an array of them."""

    @abstractmethod
    def expand(self, outputs: FloatArray) -> Expansion: ...

    def expand_linear(
        self, outputs: FloatArray, features: FloatArray
    ) -> tuple[FloatArray, FloatArray] | None:
        """The slope, and a linear model's Fisher information, where roots are the slow way."""
        return None

    def derivatives(self, outputs: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The loss's slope in each output, and its Fisher information in that output alone."""
        slope, roots = self.expand(outputs)
        return slope, (roots**2).sum(axis=0)

    def information(
        self, outputs: FloatArray, left: FloatArray, right: FloatArray, kind: Any
    ) -> FloatArray:
        """The Fisher information between the weights of two sets of features, summed in numbers
        of this ``kind``: (outputs, left, outputs, right). As written here, for one output."""
        return _products(self.expand(outputs).roots[0], left, right, kind)

    def predict(self, outputs: FloatArray) -> FloatArray:
        """The expected target as users see it."""
        return self.mean(outputs)

    def coefficients(self, weights: FloatArray) -> FloatArray:
        """Rows of an intercept and slopes as users see them, from those of the outputs."""
        return weights

    def details(self) -> dict[str, Any]:
        """The likelihood's own parameters, for users."""
        return {}

    def law(self, outputs: FloatArray, variance: FloatArray, freedom: float) -> Law:
        """The law of new targets, where the outputs are known to this variance."""
        raise NotImplementedError(f"{type(self).__name__} gives no intervals")

    def bounds(self, law: Law, chance: float) -> FloatArray:
        """A lower and an upper row, which hold a target that has this law with this chance."""
        return law.quantiles((1 + chance * np.array([-1, 1])) / 2)

    def effect(self, change: FloatArray) -> FloatArray:
        """A change of the outputs as users see it."""
        return change

    def expecting(self, outputs: FloatArray) -> Self:
        """With the targets that these outputs expect: its loss then rises by the divergence."""
        return replace(self, y=self.mean(outputs), weight=np.ones(outputs.shape[1]))

    def residuals(self, outputs: FloatArray, targets: FloatArray) -> FloatArray:
        """How far out each of the targets is, on a scale on which the noise is about normal."""
        raise NotImplementedError(f"{type(self).__name__} finds no wild values")

    def retuned(self, outputs: FloatArray, determined: float) -> tuple[Self, float]:
        """With its own parameters moved towards the best, and the nats that this should save."""
        return self, 0.0

    def calibrated(self, outputs: FloatArray, targets: FloatArray) -> Self:
        """With whatever these training outputs show that serves predictions alone."""
        return self

    def noise_cost(self, determined: float) -> NoiseCost:
        return NoiseCost()

    def partition(self) -> Partition | None:
        """Without one, a network's length is not sampled."""
        return None

    def skew(self, outputs: FloatArray, draws: FloatArray, move: FloatArray) -> float:
        """The loss's third derivative along ``move`` and twice along a draw, on average.

        It only refines the penalty, so it may be left at 0.
        """
        return 0.0


@dataclass(frozen=True, eq=False)
class NormalNoise(Likelihood):
    """A number with normal noise. ``y`` and ``precision`` are in standard units."""

    origin: float = 0.0
    scale: float = 1.0
    precision: float = 1.0
    spread: Spread = _EVEN

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Standardise the target. A constant one becomes all zeros."""
        shifted = rows.y[None] - rows.y[0]
        shares = rows.weight / rows.weight.sum()
        centre = shifted[0] @ shares
        unit = float(np.abs(shifted).max()) or 1.0  # keeps the squares in range
        squares = ((shifted[0] - centre) / unit) ** 2
        spread = unit * math.sqrt(squares @ shares)
        mean = float(rows.y[0] + centre)
        if spread <= ROUNDING * abs(mean):
            return cls(np.zeros(shifted.shape), rows.weight, mean, abs(mean) or 1.0)
        return cls((shifted - centre) / spread, rows.weight, mean, spread)

    def of_targets(self, targets: FloatArray, weight: FloatArray) -> Self:
        """Rows with no weight may hold anything."""
        standard = (np.where(weight > 0, targets, self.origin) - self.origin) / self.scale
        return replace(self, y=standard[None], weight=weight)

    def mean(self, outputs: FloatArray) -> FloatArray:
        return outputs

    def loss(self, outputs: FloatArray) -> Any:
        log_variance = math.log(2 * math.pi / self.precision)
        return (self._squares(outputs) * self.precision + self.n * log_variance) / 2

    def expand(self, outputs: FloatArray) -> Expansion:
        weight = self.weight * self.precision
        return Expansion((outputs - self.y) * weight, np.sqrt(weight)[None, None])

    def predict(self, outputs: FloatArray) -> FloatArray:
        return self.origin + self.scale * outputs

    def coefficients(self, weights: FloatArray) -> FloatArray:
        return self.scale * weights + self.origin * np.eye(*weights.shape)

    def details(self) -> dict[str, Any]:
        return {"noise": self.scale / math.sqrt(self.precision)}

    def law(self, outputs: FloatArray, variance: FloatArray, freedom: float) -> Student:
        spread = self.scale * np.sqrt(variance + self._variance(outputs[0]))
        return Student(self.predict(outputs)[0], spread, freedom)

    def residuals(self, outputs: FloatArray, targets: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return (targets - self.origin) / self.scale - outputs[0]

    def retuned(self, outputs: FloatArray, determined: float) -> tuple[Self, float]:
        freedom = max(self.n - determined, LEAST_FREEDOM)
        precision = float(freedom / self._squares(outputs))
        gain = freedom * math.log(precision / self.precision) ** 2 / 4
        return replace(self, precision=precision), gain

    def calibrated(self, outputs: FloatArray, targets: FloatArray) -> Self:
        used = self.weight > 0
        fitted = outputs[0, used]
        return replace(self, spread=Spread.of(fitted, fitted - self.y[0, used], self.weight[used]))

    def noise_cost(self, determined: float) -> NoiseCost:
        n, freedom = self.n, max(self.n - determined, LEAST_FREEDOM)
        cost = -float(scale_transform(np.ones(1, dtype=np.complex128), freedom)[0].real)
        # The ball widens with the noise, so most of its mass lies at more noise than is stated.
        return NoiseCost(1, cost, cost - (freedom * math.log(freedom / n) + n - freedom) / 2)

    def partition(self) -> Partition:
        return Partition(self.weight * self.precision, self.y)

    def _variance(self, outputs: FloatArray) -> FloatArray:
        return self.spread.at(outputs) / self.precision

    def _squares(self, outputs: FloatArray) -> Any:
        return (outputs[..., 0, :] - self.y[0]) ** 2 @ self.weight + least_squares_floor(self.n)


class Softmax(Likelihood):
    """Classes. The outputs and ``y`` are contrasts, so that no class is special."""

    name, effect_units = "logistic", "log odds"
    row_variance = 4.0  # 1 / (p (1 - p)) at even odds
    span = 4.0  # log odds for chances from 2% to 98%

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """The targets are class codes from 0."""
        codes = rows.y.astype(np.int64)
        return cls(contrasts(codes.max() + 1)[codes].T.copy(), rows.weight)

    @cached_property
    def contrast(self) -> FloatArray:
        return contrasts(len(self.y) + 1)

    def mean(self, outputs: FloatArray) -> FloatArray:
        return self.contrast.T @ self.predict(outputs)

    def loss(self, outputs: FloatArray) -> Any:
        y, weight = (part.astype(outputs.dtype, copy=False) for part in (self.y, self.weight))
        return (self._log_partition(outputs) - np.einsum("...on,on->...n", outputs, y)) @ weight

    def expand(self, outputs: FloatArray) -> Expansion:
        chances = self.predict(outputs)
        mean = self.contrast.T @ chances
        if len(outputs) == 1:
            roots = np.sqrt(chances[0] * chances[1] * self.weight)[None, None]
        else:
            roots = np.sqrt(chances * self.weight)[:, None] * (self.contrast[:, :, None] - mean)
        return Expansion((mean - self.y) * self.weight, roots)

    def expand_linear(
        self, outputs: FloatArray, features: FloatArray
    ) -> tuple[FloatArray, FloatArray] | None:
        if len(outputs) == 1:
            return None
        information = self.information(outputs, features, features, np.float32)
        slope = (self.mean(outputs) - self.y) * self.weight
        return slope, information.reshape(len(outputs) * len(features), -1)

    def derivatives(self, outputs: FloatArray) -> tuple[FloatArray, FloatArray]:
        if len(outputs) == 1:
            return super().derivatives(outputs)
        chances = self.predict(outputs)
        mean = self.contrast.T @ chances
        variance = (self.contrast.T**2 @ chances - mean**2).clip(0)
        return (mean - self.y) * self.weight, variance * self.weight

    def information(
        self, outputs: FloatArray, left: FloatArray, right: FloatArray, kind: Any
    ) -> FloatArray:
        """Between two classes' scores a row's information is minus the product of their chances.
        Each class's own then makes its row sum to 0, which loses no digits to cancellation."""
        if len(outputs) == 1:
            return super().information(outputs, left, right, kind)
        between = -_products(self.predict(outputs) * np.sqrt(self.weight), left, right, kind)
        classes, own = len(between), np.arange(len(between))
        between[own, :, own] = 0
        between[own, :, own] = -between.sum(axis=2)
        half = self.contrast.T @ between.reshape(-1, classes, len(right))
        whole = self.contrast.T @ half.reshape(classes, -1)
        return whole.reshape(len(outputs), len(left), len(outputs), len(right))

    def predict(self, outputs: FloatArray) -> FloatArray:
        """Class probabilities, (classes, rows)."""
        scores = self.contrast @ outputs
        odds = np.exp(scores - scores.max(axis=0))
        return odds / odds.sum(axis=0)

    def coefficients(self, weights: FloatArray) -> FloatArray:
        """As in scikit-learn: the log odds for two classes, else a score for each class."""
        return weights if len(weights) == 1 else self.contrast @ weights

    def skew(self, outputs: FloatArray, draws: FloatArray, move: FloatArray) -> float:
        chances = self.predict(outputs)
        scores, move = self.contrast @ draws, self.contrast @ move
        scores -= np.einsum("kn,dkn->dn", chances, scores)[:, None]
        move -= (chances * move).sum(axis=0)
        spread = np.einsum("dkn,dkn->kn", scores, scores) / len(draws)
        return float((chances * spread * move).sum(axis=0) @ self.weight)

    def partition(self) -> Partition:
        return Partition(self.weight, self.y, self.contrast, np.zeros(len(self.contrast)))

    def _log_partition(self, outputs: FloatArray) -> FloatArray:
        """``ln sum exp(scores)``."""
        if len(self.y) == 1:
            half = np.abs(outputs[..., 0, :]) / 2
            return half + np.log1p(np.exp(-2 * half))
        scores = self.contrast.astype(outputs.dtype) @ outputs
        top = scores.max(axis=-2, keepdims=True)
        return top[..., 0, :] + np.log(np.exp(scores - top).sum(axis=-2))


def _products(roots: FloatArray, left: FloatArray, right: FloatArray, kind: Any) -> FloatArray:
    """Sums over rows of a root times a left feature, times a root times a right feature."""
    total = np.zeros((len(roots), len(left), len(roots), len(right)))
    for rows in blocks(roots.shape[1], len(roots) * max(len(left), len(right))):
        own = [roots[:, rows].astype(kind)]
        near = jacobian(own, [left[:, rows].astype(kind, copy=False)])
        far = near if right is left else jacobian(own, [right[:, rows].astype(kind, copy=False)])
        total += (near @ far.T).reshape(total.shape)
    return total


def contrasts(classes: int) -> FloatArray:
    """Helmert's contrasts, (classes, classes - 1). For two classes the output is the log odds."""
    steps = np.arange(1, classes)
    matrix = np.eye(classes, classes - 1, -1) * steps - np.triu(np.ones((classes, classes - 1)))
    return matrix / np.sqrt(steps * (steps + 1)) / math.sqrt(2)
