"""Predictions weighted over candidates, and their uncertainty."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from scipy.special import stdtrit

from mmlfit.core.arrays import FloatArray, IntArray, as_level
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate, rank
from mmlfit.regression.design import Design
from mmlfit.regression.priors import Target
from mmlfit.regression.rows import Matrix, blocks

NEGLIGIBLE = 1e-4
"""A candidate with a smaller share is left out of the predictions."""

_LIVE = 0.1


class Scored(Protocol):
    """A model with its message. ``support`` lists the free columns that it uses."""

    @property
    def cost(self) -> float: ...
    @property
    def length(self) -> Codelength: ...
    @property
    def support(self) -> IntArray: ...


Member = TypeVar("Member", bound=Scored)


class Average(Generic[Member]):
    """Ranked candidates that predict together, in the user's units.

    Without a ``target`` they predict class probabilities. Predictions are (rows, outputs).
    """

    def __init__(
        self, design: Design, target: Target | None, members: Sequence[Member], cost: float = 0.0
    ) -> None:
        self.units, self.n = design.units, design.n
        self.origin, self.scale = (target.mean, target.scale) if target else (0.0, 1.0)
        self.freedom = max(design.n - design.fixed.shape[1], 1)
        ranked = rank(
            Candidate(self.name(member), cost + member.cost, member.length, member)
            for member in members
        )
        pairs = [(candidate, candidate.model) for candidate in ranked]
        self.candidates = [replace(one, details=self.details(member)) for one, member in pairs]
        shares = zip(self.shares(), pairs, strict=True)
        used = [(share, member) for share, (_, member) in shares if share > NEGLIGIBLE]
        total = sum(share for share, _ in used)
        self.members: list[tuple[float, Member]] = [(s / total, member) for s, member in used]
        self.best = self.members[0][1]
        self.inclusion = np.zeros(self.units.mean.size)
        for weight, member in self.members:
            self.inclusion[self.columns(member)] += weight
        self.inclusion = self.inclusion.clip(max=1)
        self.support = self.inclusion > 0.5
        # While the model with no free column is a live rival, no column has earned its place.
        if sum(one.weight for one, member in pairs if not member.support.size) > _LIVE:
            self.support[self.units.free] = False

    def shares(self) -> list[float]:
        """Each candidate's share in the predictions."""
        return [candidate.weight for candidate in self.candidates]

    def name(self, member: Member) -> str:
        raise NotImplementedError

    def details(self, member: Member) -> dict[str, Any]:
        raise NotImplementedError

    def predict(self, X: Matrix) -> FloatArray:
        raise NotImplementedError

    def moments(
        self, member: Member, fixed: FloatArray, free: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """One member's predictions in standard units, and their variances. `spread` needs it."""
        raise NotImplementedError

    def columns(self, member: Member) -> IntArray:
        """The user's columns that a member uses."""
        return np.union1d(self.units.kept, self.units.free[member.support])

    def spread(self, X: Matrix, centre: FloatArray) -> FloatArray:
        """The root mean square distance from ``centre``: of new targets, or of the chances."""
        centre, squares = (centre - self.origin) / self.scale, np.zeros(centre.shape)
        for rows, fixed, free in self.standardised(X):
            for weight, member in self.members:
                mean, variance = self.moments(member, fixed, free)
                squares[rows] += weight * (variance + (mean - centre[rows]) ** 2)
        return self.scale * np.sqrt(squares)

    def standardised(self, X: Matrix) -> Iterator[tuple[slice, FloatArray, FloatArray]]:
        """New rows in blocks, as fixed and free columns."""
        for rows in blocks(X.shape[0], max(X.shape[1], 1000)):
            yield rows, *self.units.standardise(X[rows])


def interval(centre: FloatArray, spread: FloatArray, freedom: float, level: Any) -> FloatArray:
    """Student's interval around a column of predictions: a lower and an upper column."""
    return centre + spread * stdtrit(freedom, (1 + as_level(level)) / 2) * np.array([-1, 1])


def count_columns(count: int) -> str:
    return f"{count or 'no'} column{'s' * (count > 1)}"
