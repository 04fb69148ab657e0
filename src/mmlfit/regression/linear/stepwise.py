"""The search for logistic models: the dense one, and supports that grow and are pruned."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.core.score import score
from mmlfit.regression.design import Design
from mmlfit.regression.linear.newton import Logit
from mmlfit.regression.losses import Softmax
from mmlfit.regression.priors import support_cost
from mmlfit.regression.quadratic import conditional_drops
from mmlfit.regression.spectrum import Spectrum

MOST_WEIGHTS = 8000
"""The dense candidate's weights: the classes less one, times the lesser of rows and columns."""

_SPARSE_WEIGHTS = 1000
_OPENING_WEIGHTS = 40
_FIRST_SIGNAL = 4.0
_MARGIN = 5.0

Pruning = tuple[float, IntArray, FloatArray]
"""Part of a support: its rough score, its columns, and weights to start from."""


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


class Search:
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
        self.best_score, self.found = math.inf, dict[frozenset[int], Member]()
        self.empty = self._sparse(nothing, np.zeros((loss.outputs, self.fixed)), math.inf)
        self.last, self.best_score, self.promise = self.empty, self.empty.score, math.inf
        self.prunings: list[Pruning] = []
        self.path = {0: self.empty.score}

    def members(self) -> list[Member]:
        """Small supports come first: a good one spares the dense model most of its steps."""
        members = [self.empty]
        if self.design.size:
            while self.promise > 0 and self.last.weights.size < _OPENING_WEIGHTS:
                self._grow()
            dense = self._dense()
            self.best_score = min(self.best_score, dense.score)
            while self.promise > max(self.last.score - dense.score, 0):
                self._grow()
            self._fit_runners_up()
            members += [dense, *self.found.values()]
            self.path |= {member.support.size: member.score for member in self.found.values()}
        return [_finish(member, member.score < self.best_score + _MARGIN) for member in members]

    def _dense(self) -> Member:
        design = self.design
        design.check_dense()
        spectrum = Spectrum(design) if design.size > design.weight.size else None
        free = spectrum.scores(design) if spectrum else design.take(slice(None))
        logit = Logit(self.loss, design.unweighted(design.fixed, free), self.fixed, design.size)
        start = np.pad(self.empty.weights, ((0, 0), (0, free.shape[1])))
        logit.fit(start, design.size / _FIRST_SIGNAL / self.loss.outputs, self.best_score)
        weights = logit.weights
        if spectrum:
            free = spectrum.unrotate(weights[:, self.fixed :])
            weights = np.column_stack([weights[:, : self.fixed], free])
        length, everything = logit.quadratic_length(), np.arange(design.size)
        return Member("dense", logit.penalty_cost, length, everything, weights, logit.alpha, logit)

    def _grow(self) -> None:
        """One round. ``promise`` is the most that further rounds seem likely to gain."""
        wide = self._widen(self.last)
        self.prunings = sorted(self._prunings(wide), key=lambda pruning: pruning[0])
        _, support, weights = self.prunings[0]
        self.promise = 0.0
        if frozenset(support) not in self.found:
            new = self.found[frozenset(support)] = self._sparse(support, weights, wide.alpha)
            if wide.support.size < self.largest:
                full = support.size > 0.8 * wide.support.size
                self.promise = (self.last.score - new.score) * (4 if full else 1)
            self.last, self.best_score = new, min(self.best_score, new.score)

    def _fit_runners_up(self) -> None:
        for rough, support, weights in self.prunings[1:4]:
            behind = rough - self.prunings[0][0] + self.last.score - self.best_score
            if behind < _MARGIN and frozenset(support) not in self.found:
                self.found[frozenset(support)] = self._sparse(support, weights, self.last.alpha)

    def _widen(self, member: Member) -> Member:
        assert member.logit
        pull = (self.design.cross((member.logit.slope / self.design.root_weight).T) ** 2).sum(1)
        pull[member.support] = -1
        count = min(max(member.support.size, 10), self.largest - member.support.size)
        support = np.append(member.support, np.argsort(-pull)[:count])
        weights = np.pad(member.weights, ((0, 0), (0, count)))
        return self._sparse(support, weights, min(member.alpha, support.size), tolerance=1.0)

    def _prunings(self, wide: Member) -> list[Pruning]:
        assert wide.logit
        shape, prunings = wide.weights.shape, [(wide.score, wide.support, wide.weights)]
        groups = np.arange(wide.weights.size).reshape(shape)[:, self.fixed :].T
        length = wide.score - support_cost(self.design.size, wide.support.size)
        for left, mode, rise in conditional_drops(wide.logit.normal, wide.weights.ravel(), groups):
            used = np.append(np.arange(self.fixed), self.fixed + left)
            rough = length + rise + support_cost(self.design.size, left.size)
            prunings.append((rough, wide.support[left], mode.reshape(shape)[:, used]))
        for rough, support, _ in prunings:
            self.path[support.size] = min(rough, self.path.get(support.size, math.inf))
        return prunings

    def _sparse(
        self, support: IntArray, weights: FloatArray, alpha: float, tolerance: float = 0.02
    ) -> Member:
        features = self.design.unweighted(self.design.fixed, self.design.take(support))
        cost = support_cost(self.design.size, support.size)
        logit = Logit(self.loss, features, self.fixed, support.size)
        length = logit.fit(weights, alpha, self.best_score - cost, tolerance).quadratic_length()
        cost += logit.penalty_cost
        return Member("sparse", cost, length, support, logit.weights, logit.alpha, logit)


def _finish(member: Member, matters: bool) -> Member:
    """Sample the length of a member that could matter, and let go of the training rows."""
    assert member.logit
    return replace(member, length=member.logit.length(sample=matters), logit=None)
