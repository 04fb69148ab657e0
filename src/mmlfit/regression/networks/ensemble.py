"""The networks that the search found, weighed together."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.core.progress import progress
from mmlfit.core.score import weights
from mmlfit.regression.average import NEGLIGIBLE, Average, count_columns
from mmlfit.regression.design import Design
from mmlfit.regression.losses import (
    Loss,
    Softmax,
    SquaredError,
    contrasts,
    jacobian,
    probabilities,
)
from mmlfit.regression.networks.layers import Layers, backward, forward, hidden_sizes, with_ones
from mmlfit.regression.networks.search import MOST_WEIGHTS, Search, Trained
from mmlfit.regression.networks.training import Task
from mmlfit.regression.priors import Target
from mmlfit.regression.quadratic import quadratic_form
from mmlfit.regression.rows import Matrix, Rows
from mmlfit.regression.spectrum import Spectrum

MOST_INPUTS = 1000
"""Past this many columns, networks see the leading principal axes."""


@dataclass(frozen=True)
class Member:
    """A network without its training rows. ``triangle`` is the lower one of the weights'
    covariance, and is empty if the network has no share in the predictions."""

    cost: float
    length: Codelength
    support: IntArray
    layers: Layers
    alphas: list[float]
    precision: float
    triangle: FloatArray
    determined: float

    @classmethod
    def of(cls, trained: Trained, used: bool) -> "Member":
        triangle, determined = np.zeros((0, 0)), 0.0
        if used:
            normal = trained.network().train(0, 0).normal
            triangle, determined = normal.triangle, float(normal.determined.sum())
        state = trained.task.support, trained.layers, trained.alphas, trained.precision
        return cls(trained.cost, trained.length, *state, triangle, determined)


class NetworkFit(Average[Member]):
    """Networks for a numeric target or, given ``classes``, for class codes.

    With ``hidden_only``, the linear ones are left to another family, unless there is no other.
    """

    def __init__(
        self, rows: Rows, classes: int = 0, seed: int = 0, hidden_only: bool = False
    ) -> None:
        design, target = Design(rows), None if classes else Target.of(rows)
        design.check_dense()
        self.classes = classes
        task = self._task(
            design,
            SquaredError(target.values, rows.weight)
            if target
            else Softmax(rows.y, rows.weight, classes),
        )
        with progress("Training networks", None) as advance:
            found = Search(task, target.scale if target else 1.0, seed, advance).run()
        if hidden_only:
            found = [one for one in found if one.sizes] or found
        found.sort(key=lambda one: one.score)
        shares = _shares([(one.score, one.length.error) for one in found])
        members = map(Member.of, found, (share > NEGLIGIBLE for share in shares))
        super().__init__(design, target, list(members))
        self.freedom = max(design.n - self.best.determined, 1)

    def shares(self) -> list[float]:
        return _shares([(one.score, one.error) for one in self.candidates])

    def name(self, member: Member) -> str:
        sizes, columns = hidden_sizes(member.layers), count_columns(member.support.size)
        if not sizes:
            return f"no hidden layer on {columns}" if member.support.size else columns
        return f"network of {' + '.join(map(str, sizes))} unit{'s' * (sizes != (1,))} on {columns}"

    def details(self, member: Member) -> dict[str, Any]:
        details = {
            "family": "network",
            "hidden_layer_sizes": hidden_sizes(member.layers),
            "columns": self.columns(member).tolist(),
            "alpha": [float(alpha) for alpha in member.alphas],
        }
        noise = {"noise": self.scale / math.sqrt(member.precision)}
        return details if self.classes else details | noise

    def predict(self, X: Matrix) -> FloatArray:
        result = np.zeros((X.shape[0], self.classes or 1))
        for rows, _, free in self.standardised(X):
            for share, member in self.members:
                outputs = forward(member.layers, self._inputs(member, free))[1]
                result[rows] += share * (probabilities(outputs) if self.classes else outputs).T
        return self.origin + self.scale * result

    def moments(
        self, member: Member, fixed: FloatArray, free: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The variances follow from the weights' covariance, to first order."""
        received, outputs = forward(member.layers, self._inputs(member, free))

        def variance(slope: FloatArray) -> FloatArray:
            derivatives = jacobian(backward(member.layers, received, slope), received)
            return quadratic_form(member.triangle, derivatives.T)

        if not self.classes:
            return outputs.T, variance(np.ones(outputs.shape))[:, None] + 1 / member.precision
        chances, contrast = probabilities(outputs), contrasts(self.classes)
        slopes = chances[:, None] * (contrast[:, :, None] - contrast.T @ chances)
        variances = np.array([variance(slope) for slope in slopes])
        return chances.T, np.minimum(variances, chances * (1 - chances)).T

    def _task(self, design: Design, loss: Loss) -> Task:
        self._axes = max(min(MOST_INPUTS, MOST_WEIGHTS // loss.outputs), 1)
        many = design.size > min(self._axes, design.weight.size)
        self._spectrum = spectrum = Spectrum(design) if many else None
        free = spectrum.scores(design, self._axes) if spectrum else design.take(slice(None))
        inputs = design.unweighted(free, design.fixed)
        return Task(inputs, np.arange(design.size), loss, rotated=many)

    def _inputs(self, member: Member, free: FloatArray) -> FloatArray:
        if self._spectrum and member.support.size:
            return with_ones(self._spectrum.rotate(free)[:, : self._axes].T)
        return with_ones(free[:, member.support].T)


def _shares(ranked: list[tuple[float, float]]) -> list[float]:
    """Weights from (score, error) pairs, flattened so that a gap within the errors means little."""
    best, best_error = ranked[0]
    return weights((score - best) / (1 + math.hypot(error, best_error)) for score, error in ranked)
