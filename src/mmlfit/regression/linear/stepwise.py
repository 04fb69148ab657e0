"""Linear models under any likelihood: the dense one, and supports that grow and are pruned."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.score import Candidate, score
from mmlfit.regression.design import Design
from mmlfit.regression.likelihoods import Likelihood
from mmlfit.regression.linear.generalised import TOLERANCE, GeneralisedLinear
from mmlfit.regression.linear.model import GeneralisedModel, LinearModel
from mmlfit.regression.priors import MARGIN, Penalty, support_cost
from mmlfit.regression.spectrum import Spectrum

MOST_WEIGHTS = 8000
"""The dense candidate's weights: the classes less one, times the lesser of rows and columns."""

# Each step costs the cube of the weights. Supports stop at the first number; under the second
# they are so cheap that they come before the dense model, and spare it most of its steps.
_SPARSE_WEIGHTS, _OPENING_WEIGHTS = 1000, 40
_FIRST_SIGNAL = 4.0  # the variance of each output that the dense model's first penalty expects
# A round offers as many columns as the support has, and at least this many. Their fit is only
# there to be pruned, so it may leave this many nats.
_LEAST_OFFERED, _OFFER_TOLERANCE = 10, 1.0
# If this share of the offer stays, more is to be had: this many times the round's own gain.
_NEARLY_ALL, _MORE_TO_GAIN = 0.8, 4
_RUNNERS_UP = 3  # Each costs a whole fit.


class _SupportFit(NamedTuple):
    support: IntArray
    cost: float
    fit: GeneralisedLinear
    score: float
    alpha: float
    family: str = "sparse"
    spectrum: Spectrum | None = None  # on whose axes a wide table's dense weights are


class _Subset(NamedTuple):
    """Part of a support, with its rough score and weights to start from."""

    score: float
    support: IntArray
    start: FloatArray


class SupportSearch:
    """Grow a support by the columns that its residuals favour, then prune it, while that helps."""

    def __init__(self, design: Design, likelihood: Likelihood) -> None:
        self.design, self.likelihood, self.fixed = design, likelihood, design.fixed.shape[1]
        outputs = len(likelihood.y)
        weights = outputs * min(design.size, design.weight.size)
        if weights > MOST_WEIGHTS:
            raise ValueError(
                f"LogisticMML takes at most {MOST_WEIGHTS:,} weights (the classes less one, times "
                f"the lesser of rows and columns), but this table needs {weights:,}"
            )
        self.largest = min(design.size, max(_SPARSE_WEIGHTS // outputs, 1))
        self.best_score, self.found = math.inf, dict[frozenset[int], _SupportFit]()
        self.empty = self._fit(np.arange(0), np.zeros((outputs, self.fixed)), math.inf)
        self.last, self.best_score, self.promise = self.empty, self.empty.score, math.inf
        self.path = {0: self.empty.score}

    def run(self) -> tuple[list[Candidate[LinearModel]], FloatArray]:
        """The candidates, and the path: rows of a size and its rough score."""
        design, fits = self.design, []
        if design.size:
            while self.promise > 0 and self.last.fit.weights.size < _OPENING_WEIGHTS:
                self._grow()
            design.check_dense()
            fits.append(dense := self._dense())
            self.best_score = min(self.best_score, dense.score)
            while self.promise > max(self.last.score - dense.score, 0):
                self._grow()
            self._fit_runners_up()
            self.path |= {one.support.size: one.score for one in self.found.values()}
        # Sampling may lengthen the leaders, and so bring others within reach.
        candidates, best = list[Candidate[LinearModel]](), math.inf
        for one in sorted((self.empty, *self.found.values(), *fits), key=lambda one: one.score):
            candidates.append(self._candidate(one, one.score < best + MARGIN))
            best = min(best, candidates[-1].score)
        return candidates, np.array(sorted(self.path.items()))

    def _dense(self) -> _SupportFit:
        design, start = self.design, self.empty.fit.layers[0]
        spectrum = Spectrum(design) if design.wide else None
        free = spectrum.scores(design) if spectrum else design.take(slice(None))
        alpha = design.size / _FIRST_SIGNAL / len(start)
        fit = self._fit(np.arange(design.size), start, alpha, dense=free)
        return fit._replace(family="dense", spectrum=spectrum)

    def _grow(self) -> None:
        """One round. ``promise`` is the most that further rounds seem likely to gain."""
        wide = self._widen(self.last)
        self.best_subset, *self.runners_up = self._subsets(wide)
        _, support, start = self.best_subset
        self.promise = 0.0
        if frozenset(support) not in self.found:
            new = self.found[frozenset(support)] = self._fit(support, start, wide.alpha)
            if wide.support.size < self.largest:
                full = support.size > _NEARLY_ALL * wide.support.size
                self.promise = (self.last.score - new.score) * (_MORE_TO_GAIN if full else 1)
            self.last, self.best_score = new, min(self.best_score, new.score)

    def _fit_runners_up(self) -> None:
        for rough, support, start in self.runners_up:
            behind = rough - self.best_subset.score + self.last.score - self.best_score
            if behind < MARGIN and frozenset(support) not in self.found:
                self.found[frozenset(support)] = self._fit(support, start, self.last.alpha)

    def _widen(self, last: _SupportFit) -> _SupportFit:
        pull = (self.design.cross((last.fit.slope / self.design.root_weight).T) ** 2).sum(axis=1)
        pull[last.support] = -1
        count = min(max(last.support.size, _LEAST_OFFERED), self.largest - last.support.size)
        support = np.append(last.support, np.argsort(-pull)[:count])
        alpha = min(last.alpha, support.size)
        return self._fit(support, last.fit.layers[0], alpha, _OFFER_TOLERANCE)

    def _subsets(self, wide: _SupportFit) -> list[_Subset]:
        """The best few on the way from a support down to one column."""
        shape, sizes = wide.fit.layers[0].shape, range(wide.support.size, 0, -1)
        groups = wide.fit.penalties[0].places.reshape(len(wide.fit.outputs), -1).T
        order, modes, rises = wide.fit.normal.drops(wide.fit.weights, groups)
        scores = wide.score - support_cost(self.design.size, wide.support.size) + rises
        scores += [support_cost(self.design.size, size) for size in sizes]
        for size, rough in zip(sizes, scores.tolist(), strict=True):
            self.path[size] = min(rough, self.path.get(size, math.inf))
        subsets = []
        for gone in np.argsort(scores, kind="stable")[: 1 + _RUNNERS_UP]:
            left = np.sort(order[gone:])
            start = modes[gone].reshape(shape)[:, np.r_[: self.fixed, self.fixed + left]]
            subsets.append(_Subset(scores[gone], wide.support[left], start))
        return subsets

    def _fit(
        self,
        support: IntArray,
        start: FloatArray,
        alpha: float,
        tolerance: float = TOLERANCE,
        dense: FloatArray | None = None,
    ) -> _SupportFit:
        """Fit a support, or the ``dense`` model's features. Weights beyond ``start`` start at 0."""
        cost = support_cost(self.design.size, support.size) if dense is None else 0.0
        free = self.design.take(support) if dense is None else dense
        features = self.design.unweighted(self.design.fixed, free)
        weights = np.zeros((len(start), len(features)))
        weights[:, : start.shape[1]] = start
        places = np.arange(weights.size).reshape(weights.shape)[:, self.fixed :].ravel()
        penalty = Penalty(places, alpha, support.size / self.likelihood.row_variance, places.size)
        fit = GeneralisedLinear(self.likelihood, features, [weights], [penalty])
        length = fit.fit(self.best_score - cost, tolerance).quadratic_length()
        cost, alpha = cost + fit.penalties[0].cost, float(fit.penalties[0].alpha)
        return _SupportFit(support, cost, fit, score(cost, length), alpha)

    def _candidate(self, one: _SupportFit, sample: bool) -> Candidate[LinearModel]:
        """With its message, and without the training rows."""
        weights, likelihood = one.fit.layers[0], one.fit.likelihood.without_rows()
        family, spectrum = one.family, one.spectrum
        if spectrum:
            fixed, free = np.hsplit(weights, [self.fixed])
            weights = np.hstack([fixed, spectrum.unrotate(free)])
        length = one.fit.length(sample)
        doubt = one.fit.normal.triangle, spectrum, 1 / one.alpha
        return GeneralisedModel(
            likelihood, self.design.units, one.support, weights, *doubt
        ).candidate(f"{family} {likelihood.name}", one.cost, length, family=family, alpha=one.alpha)
