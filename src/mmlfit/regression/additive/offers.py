"""The terms that an additive fit's residuals favour, found by rough and quick gains."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest

import numpy as np
from scipy.linalg import solve_triangular

from mmlfit.core.arrays import FloatArray
from mmlfit.core.codes import log_choose
from mmlfit.regression.additive.columns import Column, NumberColumn
from mmlfit.regression.additive.fitting import AdditiveFit
from mmlfit.regression.additive.rules import RuleSearch
from mmlfit.regression.additive.terms import (
    Pair,
    Remainder,
    Rule,
    StepTerm,
    Term,
    coordinates,
    matern,
)
from mmlfit.regression.quadratic import cholesky

_SEEDS, _MOST_SHAPES = 12, 400  # The strongest columns start rules, and their shapes make pairs.
_MOST_RULES, _MOST_PAIRS, _MOST_STEPPED = 40, 10, 3  # offered at once, up to 1,000 rows
_HOPE = 3.0  # A pair's rough gain may fall this many nats short of its cost.
# A pair's weights are tried at these variances, in units of one that all the rows just determine.
_PAIR_VARIANCES = np.array([4.0, 30, 300, 1e4])
_FEWEST_STEPS, _MOST_STEPS = 4, 100  # With fewer bins a curve is as free as steps are.
# The remainder takes the strongest columns. Its correlation falls to a half at under half the
# typical distance between rows. Each anchor may stray from the rest by this share of the variance.
_REMAINDER_COLUMNS, _REACH, _NUGGET = 14, 3.0, 1e-4
_WEAK = 0.6  # A column that is in no named interaction is stretched this much less far.


class Offers:
    """``ranked`` are the columns to look at, strongest first."""

    def __init__(self, table: Sequence[Column], ranked: Sequence[int]) -> None:
        self.table, self.ranked, self.rules = table, ranked, RuleSearch(table, ranked)

    def __call__(self, fit: AdditiveFit) -> list[Term]:
        known = {term.key for term in fit.terms}
        # Ten times the rows can pay for as many terms again.
        more = max(math.log10(fit.likelihood.n / 100), 1)

        def best(offers: list[tuple[float, Term]], most: int) -> list[Term]:
            ordered = sorted(offers, key=lambda offer: -offer[0])
            new = {term.key: term for _, term in ordered if term.key not in known}
            return list(new.values())[: int(most * more)]

        rules = [term for term in fit.terms if isinstance(term, Rule)]
        found = [
            offer
            for slope, information in zip(fit.slope, fit.own_information, strict=True)
            for offer in self.rules.offers(
                slope, information, rules, self.ranked[:_SEEDS], int(_MOST_RULES * more)
            )
        ]
        pairs, steps = best(self._pairs(fit), _MOST_PAIRS), best(self._steps(fit), _MOST_STEPPED)
        # Where room is short the first are judged, so the kinds take turns.
        turns = zip_longest(pairs, steps)
        return best(found, _MOST_RULES) + [term for turn in turns for term in turn if term]

    @cached_property
    def _shapes(self) -> list[FloatArray]:
        parts, total = [], 0
        for at in self.ranked:
            parts.append(self.table[at].shapes)
            if (total := total + len(parts[-1])) > _MOST_SHAPES:
                break
        return parts

    def _pairs(self, fit: AdditiveFit) -> list[tuple[float, Term]]:
        """Each product of two shapes is judged alone, as if other terms held half its curvature."""
        shapes, starts = np.vstack(self._shapes), np.cumsum([0, *map(len, self._shapes[:-1])])
        squares, gains = shapes**2, np.zeros((_PAIR_VARIANCES.size, len(shapes), len(shapes)))
        for slope, information in zip(fit.slope, fit.own_information, strict=True):
            variances = _PAIR_VARIANCES[:, None, None] / information.sum()
            growth = 1 + variances * ((squares * information.astype("f")) @ squares.T) / 2
            pulls = ((shapes * slope.astype("f")) @ shapes.T).astype(np.float64)
            gains += (variances * pulls**2 / growth - np.log(growth)) / 2
        gains = np.add.reduceat(np.add.reduceat(gains, starts, axis=1), starts, axis=2).max(axis=0)
        cost = math.log(2 * max(math.comb(len(self.table), 2), 1))
        return [
            (gains[a, b], Pair(tuple(sorted((self.ranked[a], self.ranked[b]))), cost))
            for a, b in np.argwhere(np.triu(gains > max(cost - _HOPE, 0), 1))
        ]

    def _steps(self, fit: AdditiveFit) -> list[tuple[float, Term]]:
        """Where the residuals differ between a number's bins by two standard errors over chance."""
        cost, offers = math.log(2 * len(self.table)), list[tuple[float, Term]]()
        for at in self.ranked:
            column = self.table[at]
            if isinstance(column, NumberColumn) and column.scale.bins > _FEWEST_STEPS:
                size = min(column.scale.knots.size - 1, _MOST_STEPS)
                groups = column.bins.astype(np.int64) * (size + 1) // column.scale.bins
                pulls, sizes = (
                    np.array([np.bincount(groups, own) for own in part])
                    for part in (fit.slope, fit.own_information)
                )
                freedom = max(int(np.count_nonzero(sizes)) - len(sizes) * _FEWEST_STEPS, 0)
                excess = ((pulls[sizes > 0] ** 2 / sizes[sizes > 0]).sum() - freedom) / 2
                if excess > max(cost, math.sqrt(2 * freedom)):
                    offers.append((excess, StepTerm((at,), cost, size)))
        return offers


def remainder(
    table: Sequence[Column], terms: Sequence[Term], ranked: Sequence[int], room: int
) -> Term | None:
    """A smooth function of the columns that interact and, more weakly, of the strongest
    others. Up to ``room`` anchors are rows of the table, which the receiver has."""
    joined = {at for term in terms if len(term.columns) > 1 for at in term.columns}
    others = [at for at in ranked if at not in joined][: max(_REMAINDER_COLUMNS - len(joined), 0)]
    if len(columns := [*sorted(joined), *others]) < 3 or room < 1:
        return None
    stretch = np.where(np.isin(columns, others), _WEAK, 1.0)
    points = coordinates(table, columns, stretch)
    factor = _REACH / math.sqrt(points.var(axis=1).sum())
    count = min(room, points.shape[1] // 2 + 1)
    anchors = points[:, np.random.default_rng(0).permutation(points.shape[1])[:count]] * factor
    root = cholesky(matern(anchors, anchors), np.full(count, _NUGGET))
    whitener = solve_triangular(root, np.eye(count), lower=True)
    cost = math.log(2) + log_choose(len(table) - len(joined), len(others))
    return Remainder(tuple(columns), cost, stretch * factor, anchors, whitener)
