"""The best partition of a few count vectors, by branch and bound over all their subsets.

A linear programme puts a price on each vector. Any partition costs the sum of the prices plus its
cells' surpluses over them, so only cells of small surplus can beat a partition in hand.
"""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, linprog, milp
from scipy.special import entr

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.inference.strict.tallies import Tallies

MOST_VECTORS = 21

# The solver's tolerances are absolute, so it is given costs in these units.
_UNIT = 1e-5
_ADDED_AT_ONCE = 200


def best_partition(tallies: Tallies, labels: IntArray) -> IntArray:
    """The optimal cell of each vector in a categorical model, given a good partition."""
    size, costs = len(labels), _subset_costs(tallies) / _UNIT
    in_hand = np.bincount(labels, 2.0 ** np.arange(size)).astype(np.int64)
    surplus = _surpluses(costs, in_hand, size)
    room = surplus[in_hand].sum() - size * min(surplus.min(), 0)
    subsets = np.flatnonzero(surplus <= room + 1e-6)[1:]
    members = _members(subsets, size)
    found = milp(
        surplus[subsets],
        integrality=np.ones(len(subsets)),
        bounds=Bounds(0, 1),
        constraints=LinearConstraint(members, 1, 1),
        options={"mip_rel_gap": 0},
    )
    return members[:, found.x > 0.5].argmax(axis=1)


def _subset_costs(tallies: Tallies) -> FloatArray:
    """Each subset's share of the expected length, indexed by its bit mask."""
    n = tallies.counts[0].sum()
    mass = _subset_sums(tallies.mass)
    costs = entr(mass) - entr(n * mass)
    for column in tallies.counts.T:
        costs += entr(_subset_sums(tallies.mass * column))
    return costs


def _surpluses(costs: FloatArray, in_hand: IntArray, size: int) -> FloatArray:
    """Take subsets into the programme until none costs less than its members' prices."""
    subsets = np.union1d(in_hand, 1 << np.arange(size))
    while True:
        solved = linprog(costs[subsets], A_eq=_members(subsets, size), b_eq=np.ones(size))
        surplus = costs - _subset_sums(solved.eqlin.marginals)
        cheap = np.flatnonzero(surplus < -1e-6)
        if len(cheap) > _ADDED_AT_ONCE:
            cheap = cheap[np.argpartition(surplus[cheap], _ADDED_AT_ONCE)[:_ADDED_AT_ONCE]]
        if np.isin(cheap, subsets).all():
            return surplus
        subsets = np.union1d(subsets, cheap)


def _subset_sums(values: FloatArray) -> FloatArray:
    sums = np.zeros(1 << len(values))
    for bit, value in enumerate(values):
        np.add(sums[: 1 << bit], value, out=sums[1 << bit : 2 << bit])
    return sums


def _members(subsets: IntArray, size: int) -> IntArray:
    return subsets >> np.arange(size)[:, None] & 1
