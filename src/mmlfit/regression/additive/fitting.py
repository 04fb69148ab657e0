"""One additive model's mode and variances, as terms come and go.

A term's weights are normal around 0. The log of their variance, less that which is typical of the
term's kind, is ``x`` with density proportional to ``exp(-(x + exp(-x)) / 2)``: a weak term shrinks
to the typical size at almost no cost, and a strong one pays for leaving it.
"""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.core.score import score
from mmlfit.regression.additive.terms import Columns, Term
from mmlfit.regression.likelihoods import Likelihood, NormalNoise
from mmlfit.regression.linear.generalised import GeneralisedLinear
from mmlfit.regression.priors import FIXED_DECAY, PRIOR_VARIANCES
from mmlfit.regression.quadratic import WeightPosterior

# The curvature is computed again once the rows' information has changed shape by this share: while
# searching, and for the length.
_STALE, _FRESH, _ROUNDING = 0.2, 0.01, 1e-12
_MOST_HALVINGS = 12
_FURTHEST_CHANGE = 3.0  # of a log variance in one round
# The log of a kind's typical variance has a Cauchy prior, with this centre and half-width.
_TYPICAL, _TYPICAL_SPREAD = math.log(0.01), 2.0
_TYPICAL_STIFFNESS = 0.25  # Where the data determine fewer weights than this, it hardly moves.
_PRIOR_INFORMATION = 0.5  # the curvature of the prior on ``x``, at its mode
# Where the outputs' curvature is this large, single precision would swamp the prior's.
_SINGLE_LIMIT = 5e5


class AdditiveFit(GeneralisedLinear):
    """The first feature is the intercept's. ``room`` has a row for every feature that may come.

    Weights are in the order (outputs, features), and ``curvature`` has those two axes twice.
    ``own_information`` is each row's in each output, as it was when the curvature was last taken.
    """

    choices = 0  # of a bit each, which the search made between columns
    _taken_at: tuple[Likelihood, FloatArray]  # where the curvature was

    def __init__(self, likelihood: Likelihood, room: FloatArray) -> None:
        self.room, self.terms, self.sizes = room, list[Term](), np.zeros(0, dtype=np.int64)
        self.variances, room[0] = np.zeros(0), 1
        self.likelihood, self.outputs = likelihood, np.zeros(likelihood.y.shape)
        self.weights, self.loss = np.zeros(len(self.outputs)), float(likelihood.loss(self.outputs))
        self.own_information = np.zeros((1, 1))
        self._linearise()

    @property
    def features(self) -> FloatArray:
        return self.room[: 1 + self.sizes.sum()]

    @property
    def owners(self) -> IntArray:
        """The term that each weight belongs to. The intercepts' is one past the last."""
        own = np.append(len(self.terms), np.repeat(np.arange(len(self.terms)), self.sizes))
        return np.tile(own, len(self.outputs))

    @property
    def number_type(self) -> Any:
        """Of the curvature's sums. Single precision is twice as fast."""
        return np.float32 if self.own_information.sum(axis=1).max() < _SINGLE_LIMIT else np.float64

    def under(self, likelihood: Likelihood, outputs: FloatArray) -> Self:
        """A copy for another likelihood, that starts from the weights nearest these outputs."""
        other = copy(self)
        other.likelihood = likelihood
        other.weights = self.normal.solve(
            ((self.own_information * outputs) @ self.features.T).ravel()
        )
        other.outputs = other.weights.reshape(len(outputs), -1) @ self.features
        other.loss = float(likelihood.loss(other.outputs))
        other._linearise(0.0)
        return other

    def add(
        self, terms: Sequence[Term], parts: Iterable[FloatArray], variances: FloatArray
    ) -> None:
        """``parts`` are the terms' features. Their weights start at 0."""
        old, outputs = len(self.features), len(self.outputs)
        for part in parts:
            self.sizes = np.append(self.sizes, len(part))
            self.features[-len(part) :] = part
        self.terms, self.variances = [*self.terms, *terms], np.append(self.variances, variances)
        new = self.features[old:]
        cross = self.products(self.features[:old], new)
        self.curvature = np.concatenate(
            [
                np.concatenate([self.curvature, cross], axis=3),
                np.concatenate([cross.transpose(2, 3, 0, 1), self.products(new)], axis=3),
            ],
            axis=1,
        )
        self.weights = np.pad(self.weights.reshape(outputs, -1), ((0, 0), (0, len(new)))).ravel()
        self.gradient = (self.slope @ self.features.T).ravel()

    def refill(self, table: Columns) -> None:
        """Write the features into a new ``room``."""
        self.room[0], start = 1, 1
        for term, size in zip(self.terms, self.sizes.tolist(), strict=True):
            self.room[start : (start := start + size)] = term.features(table)

    def remove(self, gone: Sequence[int]) -> None:
        kept = np.delete(np.arange(len(self.terms)), gone)
        rows = np.flatnonzero(~np.isin(self.owners[: len(self.features)], gone))
        for place, row in enumerate(rows):
            self.room[place] = self.room[row]
        self.terms = [self.terms[at] for at in kept]
        self.sizes, self.variances = self.sizes[kept], self.variances[kept]
        self.curvature = self.curvature.take(rows, axis=1).take(rows, axis=3)
        weights = self.weights.reshape(len(self.outputs), -1)[:, rows]
        self.weights, self.outputs = weights.ravel(), weights @ self.features
        self.loss = float(self.likelihood.loss(self.outputs))
        self._linearise()

    def products(self, left: FloatArray, right: FloatArray | None = None) -> FloatArray:
        """The curvature between two sets of features, or within one: (outputs, left, outputs,
        right). It is from the rows' information when that was last taken, as ``curvature`` is."""
        likelihood, outputs = self._taken_at
        return likelihood.information(
            outputs, left, left if right is None else right, self.number_type
        )

    def converge(self, rounds: int, tolerance: float) -> Self:
        """Alternate steps and new variances, until a round would gain under ``tolerance`` nats."""
        for left in range(rounds, -1, -1):
            factorised = self._factorise()
            gain = self._advance()
            likelihood, noise_gain = self.likelihood.retuned(self.outputs, self.determined)
            variances, variance_gain = self._next_variances()
            if not left or self.unfinished + noise_gain + variance_gain < tolerance:
                break
            # Until the mode is near, the weights say little of their variances.
            if self.unfinished < max(gain / 2, tolerance):
                self.variances = variances
            if likelihood is not self.likelihood:
                self.likelihood, self.loss = likelihood, float(likelihood.loss(self.outputs))
                self._linearise()
        if self.curvature is not factorised:
            self._factorise()
        return self

    def settle(self) -> Self:
        """Make ``normal`` that of the mode, so that the length is."""
        if not isinstance(self.likelihood, NormalNoise):
            self._linearise(_FRESH)
            self._factorise()
            self._advance()
        return self

    def message(self) -> Codelength:
        if isinstance(self.likelihood, NormalNoise):
            return self.quadratic_length()
        self.received = [self.features]
        return self.length()

    @property
    def score(self) -> float:
        return score(self.cost, self.quadratic_length())

    @property
    def cost(self) -> float:
        """The length that names the terms, and states each variance as finely as it is known."""
        if not self.terms:
            return 0.0
        named = sum(term.cost for term in self.terms) + self.choices * math.log(2)
        # The terms of one kind could have been named in any order.
        kinds = self._kinds()
        chosen = np.bincount(kinds, [term.cost > 0 for term in self.terms])
        named -= sum(math.lgamma(count + 1) for count in chosen)
        information = self._variance_information()
        pooled = np.bincount(kinds, 1 / (1 / _PRIOR_INFORMATION + 1 / information))
        logs = np.bincount(kinds, np.log(self.variances)) / np.bincount(kinds)
        away = (logs - _TYPICAL - math.log(self.likelihood.row_variance)) / _TYPICAL_SPREAD
        typical = np.log1p(away**2) + np.log1p(pooled * np.pi * _TYPICAL_SPREAD**2 / 2) / 2
        return float(named + typical.sum() + self._variance_costs().sum())

    def term_costs(self) -> FloatArray:
        """What each term adds to `cost`."""
        if not self.terms:
            return np.zeros(0)
        names, kinds = np.array([term.cost for term in self.terms]), self._kinds()
        peers = np.bincount(kinds, names > 0)[kinds].clip(1)
        return self._variance_costs() + (names - np.log(peers)) * (names > 0)

    def _variance_costs(self) -> FloatArray:
        x = np.log(self.variances / self._typical())
        return (x + np.expm1(-x) + np.log1p(self._variance_information() / _PRIOR_INFORMATION)) / 2

    def objective_at(self, weights: FloatArray) -> float:
        outputs = weights.reshape(len(self.outputs), -1) @ self.features
        with np.errstate(over="ignore"):
            return self._objective(weights, float(self.likelihood.loss(outputs)))

    def _variance_information(self) -> FloatArray:
        return self._by_term(self.normal.determined**2) / 2 + 1e-12

    def _kinds(self) -> IntArray:
        codes: dict[str, int] = {}
        return np.array([codes.setdefault(term.kind, len(codes)) for term in self.terms])

    def _typical(self) -> FloatArray:
        kinds = self._kinds()
        return np.exp(np.bincount(kinds, np.log(self.variances)) / np.bincount(kinds))[kinds]

    def _by_term(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.owners, values)[:-1].astype(np.float64)

    def _next_variances(self) -> tuple[FloatArray, float]:
        """MacKay's update with the prior's pull, and the nats that it should gain."""
        if not self.terms:
            return self.variances, 0.0
        determined = self._by_term(self.normal.determined).clip(0)
        squares, kinds = self._by_term(self.weights**2), self._kinds()
        # The typical variance is moved first, by what the weakly determined terms say together.
        trust = 1 / (determined + 1)
        pull = np.bincount(kinds, trust * squares / self.variances) + _TYPICAL_STIFFNESS
        typical = (
            self._typical()
            * (pull / (np.bincount(kinds, trust * determined) + _TYPICAL_STIFFNESS))[kinds]
        )
        change = np.log((squares + typical) * trust / self.variances)
        change = change.clip(-_FURTHEST_CHANGE, _FURTHEST_CHANGE)
        least = PRIOR_VARIANCES[0] * min(1 / self.likelihood.precision, 1)
        variances = (self.variances * np.exp(change)).clip(least, PRIOR_VARIANCES[1])
        return variances, float(determined @ np.log(variances / self.variances) ** 2) / 4

    def _factorise(self) -> FloatArray:
        self.decay = np.append(1 / self.variances, FIXED_DECAY)[self.owners]
        self.normal = WeightPosterior(self.curvature.reshape(self.decay.size, -1), self.decay)
        return self.curvature

    def _advance(self) -> float:
        """Take Newton's step, halved until it helps, and return the nats that it gained."""
        step = self.weights - self._outlook()[0]
        move = step.reshape(len(self.outputs), -1) @ self.features
        before, gain = self._objective(self.weights, self.loss), 0.0
        for share in 0.5 ** np.arange(_MOST_HALVINGS):
            weights, outputs = self.weights - share * step, self.outputs - share * move
            with np.errstate(over="ignore", invalid="ignore"):  # A wild step is refused.
                loss = float(self.likelihood.loss(outputs))
            if self._objective(weights, loss) <= before:
                gain = before - self._objective(weights, loss)
                self.weights, self.outputs, self.loss = weights, outputs, loss
                self._linearise()
                break
        self.unfinished = self._outlook()[1]
        return gain

    def _linearise(self, stale: float = _STALE) -> None:
        """Set the gradient. Unless the rows' information has changed shape, as under normal noise
        it never does, the curvature is only rescaled."""
        self.slope, information = self.likelihood.derivatives(self.outputs)
        self.gradient = (self.slope @ self.features.T).ravel()
        if isinstance(self.likelihood, NormalNoise) and self.own_information.any():
            factor = information.sum() / self.own_information.sum()
            if abs(factor - 1) > _ROUNDING:
                self.own_information = factor * self.own_information
                self.curvature = factor * self.curvature
                self._taken_at = self.likelihood, self.outputs
        drift = np.abs(information - self.own_information).sum()
        if drift > information.sum() * max(stale, _ROUNDING):
            self.own_information, self._taken_at = information, (self.likelihood, self.outputs)
            self.curvature = self.products(self.features)
