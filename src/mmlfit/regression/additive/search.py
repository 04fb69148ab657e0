"""The search for an additive model: every column's own effect, then what else pays."""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.regression.additive.columns import Column
from mmlfit.regression.additive.fitting import AdditiveFit
from mmlfit.regression.additive.offers import Offers, remainder
from mmlfit.regression.additive.own import near_copies, own_terms
from mmlfit.regression.additive.selection import admit, eliminate
from mmlfit.regression.additive.terms import Term
from mmlfit.regression.likelihoods import Likelihood

MOST_WEIGHTS, MOST_CELLS = 2400, 100_000_000
"""Each round costs the cube of the weights, and this many features' values take 0.8 GB."""

_STRAIGHT, _NAMED = ("slope", "gap", "category"), ("pair", "rule", "steps")
# The columns' own effects get this share of the features, but no more than the rows, if they have
# more than the second number. Together they are first expected to explain the third share.
_OWN_SHARE, _LEAST_OWN, _FIRST_SIGNAL = 0.65, 400, 0.3
_FIRST_ROUNDS, _LATER_ROUNDS, _LAST_ROUNDS = 12, 2, 5
# A fit is converged to the larger of these, or this many times as much while the search goes on.
_NATS, _NATS_PER_ROW, _LOOSENESS = 0.5, 1 / 4000, 4
# Terms are offered again while a pass saves this much for each row, or in all.
_MOST_PASSES, _ENOUGH_PER_ROW, _ENOUGH = 25, 0.02, 100
_SEARCHED, _STRENGTH_ROWS = 40, 2000  # The strongest columns, on so many rows, may interact.
# A term gains more than is foreseen, once the others shrink to make room. So it is let in for a
# share of its cost. It is pruned if it is more than a few nats short of the whole, since a rule
# pays to name one threshold of several that would serve alike.
_SHARE_OF_COST, _PRUNING_SLACK = 0.5, 2.0
# The remainder takes a little from every other term, so most of its gain is unforeseen.
_REMAINDER_SHARE = 0.15
# It has so many anchors. Where pairs save so much for each row there is more to find, so it has
# more, up to so many rows.
_ANCHORS, _MANY_ANCHORS, _RICH_PER_ROW, _MANY_ANCHORS_ROWS = 200, 450, 0.05, 20_000
_COPY_NATS = 3.0  # A column that nearly repeats another goes, unless the difference saves this.


class AdditiveSearch:
    """``fit`` starts with each column's own effect. Without ``bends`` those are straight."""

    def __init__(self, table: Sequence[Column], likelihood: Likelihood, bends: bool) -> None:
        self.table, self.n, self.bends = table, likelihood.n, bends
        outputs, rows = likelihood.y.shape
        self.most = max(min(MOST_WEIGHTS // outputs, MOST_CELLS // rows), 1)
        self.tolerance = max(_NATS, _NATS_PER_ROW * self.n)
        self.fit = fit = AdditiveFit(likelihood, np.empty((self.most + 1, rows)))
        room = min(math.ceil(_OWN_SHARE * self.most), max(rows, _LEAST_OWN))
        if terms := own_terms(table, fit, room, bends):
            first = np.full(len(terms), _FIRST_SIGNAL * likelihood.row_variance / len(table))
            fit.add(terms, (term.features(table) for term in terms), first)
        fit.converge(_FIRST_ROUNDS, self.tolerance * _LOOSENESS)
        self._drop_copies()

    def grow(self) -> bool:
        """Add pairs, steps and rules while they pay, and say if any did."""
        before = len(self.fit.terms)
        if (
            self.bends
            and len(self.fit.features) < self.most
            and (ranked := self._ranked()[:_SEARCHED])
        ):
            offers = Offers(self.table, ranked)
            for _ in range(_MOST_PASSES):
                saved = self._admit(offers(self.fit))
                if saved < min(_ENOUGH_PER_ROW * self.n, _ENOUGH):
                    break
        return len(self.fit.terms) > before

    def finish(self) -> AdditiveFit:
        """Prune, find what each column saves, and add a remainder if it pays.

        The remainder comes last, since it could stand in for any column's own effect.
        """
        self._prune()
        fit = self.fit.converge(_LAST_ROUNDS, self.tolerance).settle()
        self.column_savings = np.zeros(len(self.table))
        order, losses = eliminate(fit, self._terms_of(range(len(self.table))))
        self.column_savings[order] = losses
        # With no room for every column, what it bends says nothing of what a linear model could do.
        whole = not any(term.cost and term.kind in _STRAIGHT for term in fit.terms)
        self.bent_gain = self._saving(lambda term: whole and term.kind not in _STRAIGHT)
        self.smooth_gain = self._saving(lambda term: term.kind == "pair")
        rich = self.smooth_gain > _RICH_PER_ROW * self.n and fit.outputs.size <= _MANY_ANCHORS_ROWS
        anchors = _MANY_ANCHORS if rich else _ANCHORS
        room = min(self.most + 1 - len(fit.features), anchors)
        term = remainder(self.table, fit.terms, self._ranked(), room) if self.bends else None
        if term and (gain := self._admit([term], _REMAINDER_SHARE)):
            self.term_savings[term] = gain - (1 - _REMAINDER_SHARE) * term.cost
            self.smooth_gain += gain
            fit.converge(_LAST_ROUNDS, self.tolerance).settle()
        return fit

    def _admit(self, offered: Sequence[Term], share: float = _SHARE_OF_COST) -> float:
        room = self.most + 1 - len(self.fit.features)
        saved = admit(self.fit, self.table, offered, room, share) if offered and room > 0 else 0.0
        if saved:
            self.fit.converge(_LATER_ROUNDS, self.tolerance * _LOOSENESS)
        return saved

    def _drop_copies(self) -> None:
        """Two columns that say the same would share an effect, and neither's could be read."""
        if copies := self._terms_of(near_copies(self.table)):
            gone = eliminate(self.fit, copies, _COPY_NATS).order
            self.fit.remove([term for at in gone for term in copies[at]])
            self.fit.choices = len(copies)
            self.fit.converge(_LATER_ROUNDS, self.tolerance * _LOOSENESS)

    def _prune(self) -> None:
        """Drop the named terms that do not pay, and note what the others save."""
        terms = self.fit.terms
        named = [at for at, term in enumerate(terms) if term.kind in _NAMED]
        order, losses = eliminate(self.fit, [[at] for at in named])
        savings = {named[at]: loss for at, loss in zip(order, losses, strict=True)}
        gone = list(takewhile(lambda at: savings[at] < -_PRUNING_SLACK, savings))
        self.term_savings = {terms[at]: savings[at] for at in savings if at not in gone}
        if gone:
            self.fit.remove(gone)

    def _terms_of(self, columns: Sequence[int]) -> list[list[int]]:
        groups: dict[int, list[int]] = {column: [] for column in columns}
        for at, term in enumerate(self.fit.terms):
            for column in groups.keys() & term.columns:
                groups[column].append(at)
        return list(groups.values())

    def _saving(self, among: Callable[[Term], bool]) -> float:
        group = [at for at, term in enumerate(self.fit.terms) if among(term)]
        return eliminate(self.fit, [group]).losses[0] if group else 0.0

    def _ranked(self) -> list[int]:
        """The columns in the model, by the variance that each one's terms add."""
        fit, start, effects = self.fit, 1, dict[int, FloatArray]()
        weights = fit.weights.reshape(len(fit.outputs), -1)
        rows = slice(None, None, fit.outputs.shape[1] // _STRENGTH_ROWS + 1)
        for term, size in zip(fit.terms, fit.sizes.tolist(), strict=True):
            own = slice(start, start := start + size)
            effect = weights[:, own] @ fit.features[own, rows]
            effects |= {at: effects.get(at, 0.0) + effect for at in term.columns}
        return sorted(effects, key=lambda at: -effects[at].var(axis=1).sum())
