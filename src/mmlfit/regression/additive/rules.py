"""The search for rules: a few conditions, each on one column, that the residuals favour."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.regression.additive.columns import GAP, Column, NumberColumn
from mmlfit.regression.additive.terms import Condition, Rule, Term

Conditions = tuple[Condition, ...]

MOST_CONDITIONS = 4
"""A longer rule cannot be read. Each length from 1 is as likely as another."""

_FEWEST_ROWS = 8  # on each side of a split. Fewer are better called wild, row by row.
_SEED_LEVELS = 4  # A category's commonest levels start rules. Any level may join one.
_BEAM, _SWEEPS = 12, 3  # The best rules are lengthened and reworded, this many times.
_HOPE = 4.0  # A rule's rough gain may fall this many nats short of its cost.
_FEW_BINS = 8  # Up to so many, each costs the same to name.
_VARIANTS = 6  # of one rule, that are offered
_KEPT = 40  # of the splits that one sweep finds
_LEAST_LEFT = 0.25  # of a split's gain is taken to be left over by the columns' own effects
_TIE = 1e-6  # nats, so that rounding does not choose between equal splits
_MOST_ROWS = 30_000  # The seeds, which are many, are tried on no more rows.


class BinnedRows(NamedTuple):
    bins: IntArray  # bytes, (rows, columns)
    counts: IntArray  # of each column's bins
    ordered: BoolArray
    costs: FloatArray  # of naming a condition, (columns, bins)


class RuleSearch:
    """Only the ``columns`` given are searched, and a condition names one of them."""

    def __init__(self, table: Sequence[Column], columns: Sequence[int]) -> None:
        self.table, self.columns = table, list(columns)
        self.rows = BinnedRows(
            np.column_stack([table[at].bins for at in columns]),
            np.array([table[at].scale.bins for at in columns]),
            np.array([isinstance(table[at], NumberColumn) for at in columns]),
            math.log(2 * len(table)) + np.array([_bin_costs(table[at]) for at in columns]),
        )
        self.costs = dict(zip(columns, self.rows.costs.tolist(), strict=True))

    def offers(
        self,
        slope: FloatArray,
        information: FloatArray,
        known: Sequence[Rule],
        seeds: Sequence[int],
        most: int,
    ) -> list[tuple[float, Term]]:
        """Rules with their rough gains, net of naming, for one output's residuals."""
        self.moments, self.found = np.column_stack([slope, information]), dict[Conditions, float]()
        stride = -(-len(slope) // _MOST_ROWS)
        self._split([()], 1, most=_BEAM)
        self._split([(one,) for at in seeds for one in self._seeds(at)], stride)
        tried, beam = set[Conditions](), [rule.conditions for rule in known][-_BEAM:]
        for _ in range(_SWEEPS):
            beam += self._best(_BEAM, 2)
            parents = dict.fromkeys(parent for one in beam for parent in _parents(one))
            self._split([parent for parent in parents if parent not in tried], 1)
            tried |= set(parents)
        least = -math.log(1 + len(known))  # what a rule saves by coming in any order
        return [
            (self.found[one], self._rule(one))
            for one in self._best(most + len(known), _VARIANTS)
            if self.found[one] > least - _HOPE
        ]

    def _best(self, count: int, variants: int) -> list[Conditions]:
        """Only the best few on each set of columns, lest one rule's variants crowd out the rest."""
        best, seen = [], Counter[frozenset[int]]()
        for one in sorted(self.found, key=self.found.__getitem__, reverse=True):
            seen[columns := frozenset(condition.column for condition in one)] += 1
            best += [one] * (seen[columns] <= variants)
        return best[:count]

    def _seeds(self, at: int) -> list[Condition]:
        column = self.table[at]
        bins = column.scale.bins
        if not isinstance(column, NumberColumn):
            return [Condition(at, bin, True, False) for bin in range(min(bins, _SEED_LEVELS))]
        sample = np.sort(column.bins[:: len(column.bins) // GAP + 1])
        sixths = sample[len(sample) * np.array([1, 3, 5]) // 6].astype(np.int64)
        coarse = 2 ** max(bins.bit_length() - 4, 0)  # Such thresholds are cheap to name.
        low, middle, high = (((sixths + 1) / coarse).round() * coarse - 1).clip(0, bins - 2)
        sides = {(low, True): 0, (middle, True): 0, (middle, False): 0, (high, False): 0}
        return [Condition(at, int(bin), side, True) for bin, side in sides]

    def _split(self, parents: Sequence[Conditions], stride: int, most: int = 2) -> None:
        """Add the best further conditions to each parent."""
        if not parents:
            return
        masks = np.ones((len(parents), len(self.moments)), dtype=bool)
        for mask, parent in zip(masks, parents, strict=True):
            for condition in parent:
                mask &= condition.holds(self.table)
        gains, bins = _best_splits(self.rows, self.moments, masks, stride, _FEWEST_ROWS)
        gains -= np.array([self._cost(parent) for parent in parents])[:, None]
        best = np.argsort(-gains, axis=1, kind="stable")[:, :most]
        places = np.column_stack([np.arange(len(parents)).repeat(best.shape[1]), best.ravel()])
        for row, at in places[np.argsort(-gains[*places.T], kind="stable")[:_KEPT]].tolist():
            parent, gain, bin = parents[row], float(gains[row, at]), int(bins[row, at])
            ordered = bool(self.rows.ordered[at]) and bin != GAP
            for side in (True, False)[: (1 + bool(parent)) * (bin >= 0)]:
                conditions = _simplified((*parent, Condition(self.columns[at], bin, side, ordered)))
                self.found[conditions] = max(gain, self.found.get(conditions, gain))

    def _cost(self, conditions: Conditions) -> float:
        naming = sum(self.costs[one.column][one.bin] for one in conditions)
        return float(naming + math.log(MOST_CONDITIONS) - math.lgamma(len(conditions) + 1))

    def _rule(self, conditions: Conditions) -> Rule:
        columns = tuple(dict.fromkeys(one.column for one in conditions))
        return Rule(columns, self._cost(conditions), conditions)


def _bin_costs(column: Column) -> FloatArray:
    """The length that names each bin. A threshold is stated as finely as it is worth: it names a
    depth, and then one of the places that halving the bins so often gives."""
    gaps = column.gaps.any() and isinstance(column, NumberColumn)
    costs = np.full(GAP + 1, math.log(column.scale.bins + gaps))
    if isinstance(column, NumberColumn) and column.scale.bins > _FEW_BINS:
        ends = np.arange(1, column.scale.bins)
        depths = ends & -ends
        alike = np.bincount(depths)
        costs[: ends.size] = np.log(alike[depths] * (np.count_nonzero(alike) + gaps))
    return costs


def _parents(conditions: Conditions) -> list[Conditions]:
    """A rule itself, to be lengthened, and without each condition, to have that replaced."""
    shorter = [conditions[:at] + conditions[at + 1 :] for at in range(len(conditions))]
    return [conditions] * (len(conditions) < MOST_CONDITIONS) + shorter


def _simplified(conditions: Conditions) -> Conditions:
    """In order, and without a bound that the last condition tightens."""
    *earlier, last = conditions
    same = last._replace(bin=0)
    kept = [one for one in earlier if not (last.ordered and one._replace(bin=0) == same)]
    return tuple(sorted({*kept, last}))


@compiled
def _best_splits(
    rows: BinnedRows, moments: FloatArray, masks: BoolArray, stride: int, fewest: int
) -> tuple[FloatArray, IntArray]:
    """For each mask and column, the nats that the best split of its rows saves, and its bin.

    A split lets the rows on either side shift apart. The columns' own effects have already taken
    a share of that, about as large as the mask's share of all rows, so the rest is scaled up.
    """
    count, width = rows.bins.shape
    gains, best = np.full((len(masks), width), -np.inf), np.full((len(masks), width), -1)
    sums = np.zeros((width, GAP + 1, 3))
    for mask in range(len(masks)):
        slope, information, size = 0.0, 0.0, 0
        for row in range(0, count, stride):
            if masks[mask, row]:
                own_slope, own_information = moments[row, 0], moments[row, 1]
                slope, information, size = (
                    slope + own_slope,
                    information + own_information,
                    size + 1,
                )
                for column in range(width):
                    bin = rows.bins[row, column]
                    sums[column, bin, 0] += own_slope
                    sums[column, bin, 1] += own_information
                    sums[column, bin, 2] += 1
        share = size * stride / count
        left_over = 1 - share if 1 - share > _LEAST_LEFT else _LEAST_LEFT
        for column in range(width):
            near_slope, near_information, near_size = 0.0, 0.0, 0.0
            for step in range(rows.counts[column] + 1):
                bin = step if step < rows.counts[column] else GAP
                if bin == GAP or not rows.ordered[column]:
                    near_slope, near_information, near_size = 0.0, 0.0, 0.0
                near_slope += sums[column, bin, 0]
                near_information += sums[column, bin, 1]
                near_size += sums[column, bin, 2]
                for part in range(3):
                    sums[column, bin, part] = 0.0
                last = rows.ordered[column] and step == rows.counts[column] - 1
                if last or near_size < fewest or size - near_size < fewest:
                    continue
                balance = near_information / information
                pull = near_slope - balance * slope
                gain = stride * pull**2 / (2 * left_over * near_information * (1 - balance) + 1)
                gain -= rows.costs[column, bin]
                if gain > gains[mask, column] + _TIE:
                    gains[mask, column], best[mask, column] = gain, bin
    return gains, best
