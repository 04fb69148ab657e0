"""One network under the penalised Newton's method, which with damping is Levenberg-Marquardt."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.regression.layers import Layers, places
from mmlfit.regression.likelihoods import Likelihood, NormalNoise
from mmlfit.regression.linear.generalised import GeneralisedLinear
from mmlfit.regression.newton import Newton
from mmlfit.regression.priors import Penalty
from mmlfit.regression.quadratic import WeightPosterior

# A step needs only a rough curvature: from this many rows, or this many for each weight.
_CURVATURE_ROWS, _ROWS_PER_WEIGHT = 2000, 8
_ROUND_STEPS = 3  # Tuning inverts the curvature, which costs more than a step does.
_MOST_STEPS, _SETTLED = 12, 0.02  # of a descent from nearby, and the nats a step that end it


class NetworkInputs(NamedTuple):
    """``values`` has the free columns in ``support``, or their principal axes, and then ones."""

    values: FloatArray
    support: IntArray


class Network(Newton):
    """Layers with their biases last, and a penalty for each layer."""

    # The loss is not convex, so steps start damped and the penalties move with care.
    damping, most_lengthening, longest_change = 1e-3, 1.0, 1.0
    single_limit = 2e4  # Single precision is enough unless the noise is tiny.

    def __init__(
        self, inputs: NetworkInputs, layers: Layers, alphas: Sequence[float], likelihood: Likelihood
    ) -> None:
        self.inputs = inputs
        penalties = _penalties(layers, alphas, inputs.support.size, likelihood.span)
        super().__init__(likelihood, inputs.values, layers, penalties)

    @property
    def alphas(self) -> list[float]:
        return [float(penalty.alpha) for penalty in self.penalties]

    def as_linear(self) -> GeneralisedLinear | None:
        """With no hidden layer, that model allows better for a loss that is not quadratic."""
        if len(self.layers) > 1 or isinstance(self.likelihood, NormalNoise):
            return None
        return GeneralisedLinear(self.likelihood, self.inputs.values, self.layers, self.penalties)

    def train(self, rounds: int, tolerance: float) -> Self:
        """Go on until a round gains less than ``tolerance`` nats, and return the result."""
        if linear := self.as_linear():
            return type(self)(
                self.inputs, linear.fit().layers, [linear.penalties[0].alpha], linear.likelihood
            ).settle()
        enough = max(_CURVATURE_ROWS, _ROWS_PER_WEIGHT * self.weights.size)
        self.stride = max(self.outputs.shape[1] // enough, 1)
        self._linearise()
        self._round()
        self._tune(self._converge(rounds - 1, tolerance))
        return self.settle(afresh=self.stride > 1)

    def descend(self) -> Self:
        """Go to the nearest mode, with the penalties and the noise as they are."""
        self._linearise()
        for _ in range(_MOST_STEPS):
            gain = self._step()
            self._linearise()
            if gain < _SETTLED:
                break
        return self.settle(afresh=False)

    def settle(self, afresh: bool = True) -> Self:
        """Set ``normal`` at the present weights, from the curvature of all the rows."""
        if afresh:
            self.stride = 1
            self._linearise()
        self.normal = WeightPosterior(self.curvature, self.decay)
        return self

    def _round(self) -> None:
        self._gained = 0.0
        for _ in range(_ROUND_STEPS):
            self._gained += self._step()
            self._linearise()

    def _outlook(self) -> tuple[FloatArray, float]:
        """The curvature holds only nearby, so the last round is the better guide."""
        return self.weights, self._gained


def _penalties(layers: Layers, alphas: Sequence[float], columns: int, span: float) -> list[Penalty]:
    penalties, fan_in = [], columns
    for depth, (where, alpha) in enumerate(zip(places(layers), alphas, strict=True)):
        last, shares = depth == len(layers) - 1, np.ones(where.shape)
        # A unit's bias may be as large as the sum of all its inputs. The outputs' are intercepts.
        shares[:, -1] = 0 if last else 1 / max(fan_in, 1)
        penalty = Penalty(where[shares > 0], alpha, fan_in, where[:, 1:].size, shares[shares > 0])
        if depth:
            # Hidden units span about 1. Under a wider prior than that calls for, training drifts
            # to huge weights on nearly linear units, which cancel.
            penalty = penalty._replace(least=max(fan_in / 2, 1) / (span**2 if last else 1))
        penalties.append(penalty)
        fan_in = len(where)
    return penalties
