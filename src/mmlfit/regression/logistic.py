"""Logistic regression: a path of supports and the dense candidate, weighed together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.core.score import score
from mmlfit.models.supervised.average import Average, count_columns
from mmlfit.models.supervised.design import Design
from mmlfit.models.supervised.losses import Softmax, contrasts, probabilities
from mmlfit.models.supervised.priors import TWO_FAMILIES, support_cost
from mmlfit.models.supervised.quadratic import conditional_drops
from mmlfit.models.supervised.rows import Matrix, Rows
from mmlfit.models.supervised.spectrum import Spectrum
from mmlfit.regression.newton import Logit

MOST_WEIGHTS = 8000
"""The dense candidate's weights: the classes less one, times the lesser of rows and columns."""

_SPARSE_WEIGHTS = 1000
_MARGIN = 5.0


@dataclass(frozen=True)
class Member:
    """``weights`` has a row for each contrast: the fixed columns, then those in ``support``."""

    family: str
    cost: float
    length: Codelength
    support: IntArray
    weights: FloatArray
    alpha: float
    logit: Logit | None

    @property
    def score(self) -> float:
        return score(self.cost, self.length)


class LogisticFit(Average[Member]):
    """The coefficients are the weighted average of the candidates' modes."""

    def __init__(self, rows: Rows, classes: int, keep: Sequence[int] = ()) -> None:
        design = Design(rows, keep)
        search = _Search(design, Softmax(rows.y, rows.weight, classes))
        super().__init__(design, None, search.members(), TWO_FAMILIES)
        self.paths = {"sparse": np.array(sorted(search.path.items())) + np.array([0, TWO_FAMILIES])}
        fixed, free = np.zeros((classes - 1, search.fixed)), np.zeros((classes - 1, design.size))
        for weight, member in self.members:
            fixed += weight * member.weights[:, : search.fixed]
            free[:, member.support] += weight * member.weights[:, search.fixed :]
        self._coef, self._intercept = self.units.restore(fixed, free)
        # As in scikit-learn: the log odds for two classes, else a score for each class.
        scores = contrasts(classes) if classes > 2 else np.ones((1, 1))
        self.coef, self.intercept = scores @ self._coef, scores @ self._intercept

    def name(self, member: Member) -> str:
        count = self.columns(member).size
        return f"{member.family} logistic on " * (count > 0) + count_columns(count)

    def details(self, member: Member) -> dict[str, Any]:
        columns = self.columns(member).tolist()
        return {"family": member.family, "columns": columns, "alpha": float(member.alpha)}

    def predict(self, X: Matrix) -> FloatArray:
        return probabilities((X @ self._coef.T + self._intercept).T).T


class _Search:
    """Grow a support by the columns that its residuals favour, then prune it, while that helps."""

    def __init__(self, design: Design, loss: Softmax) -> None:
        self.design, self.loss, self.fixed = design, loss, design.fixed.shape[1]
        weights = loss.outputs * min(design.size, design.weight.size)
        if weights > MOST_WEIGHTS:
            raise ValueError(
                f"LogisticMML takes at most {MOST_WEIGHTS:,} weights (the classes less one, times "
                f"the lesser of rows and columns), but this table needs {weights:,}"
            )
        self.largest = min(design.size, max(_SPARSE_WEIGHTS // loss.outputs, 1))
        nothing = np.zeros(0, dtype=np.int64)
        self.empty = self._sparse(nothing, np.zeros((loss.outputs, self.fixed)), math.inf)
        self.path = {0: self.empty.score}

    def members(self) -> list[Member]:
        members = [self.empty]
        if self.design.size:
            dense = self._dense()
            members += [dense, *self._supports(dense.score)]
        best = min(member.score for member in members)
        return [_finish(member, member.score < best + _MARGIN) for member in members]

    def _dense(self) -> Member:
        design = self.design
        design.check_dense()
        spectrum = Spectrum(design) if design.size > design.weight.size else None
        free = spectrum.scores(design) if spectrum else design.take(slice(None))
        logit = Logit(self.loss, design.unweighted(design.fixed, free), self.fixed, design.size)
        logit.fit(np.pad(self.empty.weights, ((0, 0), (0, free.shape[1]))), design.size / 2)
        weights = logit.weights
        if spectrum:
            free = spectrum.unrotate(weights[:, self.fixed :])
            weights = np.column_stack([weights[:, : self.fixed], free])
        length, everything = logit.quadratic_length(), np.arange(design.size)
        return Member("dense", logit.penalty_cost, length, everything, weights, logit.alpha, logit)

    def _supports(self, rival: float) -> list[Member]:
        found, best = {}, self.empty
        while True:
            wide = self._widen(best)
            prunings = sorted(self._prunings(wide), key=lambda pruning: pruning[0])
            _, support, weights = prunings[0]
            if frozenset(support) in found:
                break
            new = found[frozenset(support)] = self._sparse(support, weights, wide.alpha)
            gain, full = best.score - new.score, support.size > 0.8 * wide.support.size
            best = new
            if (
                gain < (0 if full else max(new.score - rival, 0))
                or wide.support.size == self.largest
            ):
                break
        for rough, support, weights in prunings[1:4]:
            behind = rough - prunings[0][0] + max(best.score - rival, 0)
            if behind < _MARGIN and frozenset(support) not in found:
                found[frozenset(support)] = self._sparse(support, weights, best.alpha)
        self.path |= {member.support.size: member.score for member in found.values()}
        return list(found.values())

    def _widen(self, member: Member) -> Member:
        assert member.logit
        pull = (self.design.cross((member.logit.slope / self.design.root_weight).T) ** 2).sum(1)
        pull[member.support] = -1
        count = min(max(member.support.size, 10), self.largest - member.support.size)
        support = np.append(member.support, np.argsort(-pull)[:count])
        weights = np.pad(member.weights, ((0, 0), (0, count)))
        return self._sparse(support, weights, min(member.alpha, support.size), tolerance=1.0)

    def _prunings(self, wide: Member) -> list[tuple[float, IntArray, FloatArray]]:
        """The support and its parts, each with a rough score and weights to start from."""
        assert wide.logit
        prunings, places = [(wide.score, wide.support, wide.weights)], np.arange(wide.weights.size)
        groups = places.reshape(wide.weights.shape)[:, self.fixed :].T
        length = wide.score - support_cost(self.design.size, wide.support.size)
        for left, weights, rise in conditional_drops(
            wide.logit.normal, wide.weights.ravel(), groups
        ):
            used = np.append(np.arange(self.fixed), self.fixed + left)
            rough = length + rise + support_cost(self.design.size, left.size)
            prunings.append(
                (rough, wide.support[left], weights.reshape(wide.weights.shape)[:, used])
            )
        for rough, support, _ in prunings:
            self.path[support.size] = min(rough, self.path.get(support.size, math.inf))
        return prunings

    def _sparse(
        self, support: IntArray, weights: FloatArray, alpha: float, tolerance: float = 0.02
    ) -> Member:
        features = self.design.unweighted(self.design.fixed, self.design.take(support))
        logit = Logit(self.loss, features, self.fixed, support.size).fit(weights, alpha, tolerance)
        cost = support_cost(self.design.size, support.size) + logit.penalty_cost
        length = logit.quadratic_length()
        return Member("sparse", cost, length, support, logit.weights, logit.alpha, logit)


def _finish(member: Member, matters: bool) -> Member:
    """Sample the length of a member that could matter, and let go of the training rows."""
    assert member.logit
    return replace(member, length=member.logit.length(128 if matters else 16), logit=None)
