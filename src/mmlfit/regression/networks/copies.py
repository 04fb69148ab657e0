"""The copies of a network: the same function, with its units relabelled or their signs flipped."""

import math
from collections.abc import Sequence

import numpy as np

from mmlfit.core.arrays import BoolArray
from mmlfit.regression.layers import places
from mmlfit.regression.networks.training import Network

_APART = 16.0
"""Two copies of a network are distinct beyond this squared distance, in standard errors."""


def own_units(network: Network, depth: int) -> BoolArray:
    """Tell the units of a hidden layer that are alive, and are no copy of an earlier one.

    Flipping such a unit's signs, or swapping it with another, moves the weights far.
    """
    into, out = places(network.layers)[depth : depth + 2]
    where = np.hstack([into, out[:, :-1].T])
    units, flat = network.weights[where], where.ravel()
    precision = network.curvature[flat][:, flat] + np.diag(network.decay[flat])
    pairs = precision.reshape(where.shape * 2).transpose(0, 2, 1, 3)
    own = pairs[np.arange(len(units)), np.arange(len(units))]
    alive = 4 * np.einsum("ai,aij,aj->a", units, own, units) > _APART
    copies = np.zeros((len(units), len(units)), dtype=bool)
    for sign in (1, -1):
        gaps = units[:, None] - sign * units
        swapped = own[:, None] + own - 2 * sign * pairs
        copies |= np.einsum("abi,abij,abj->ab", gaps, swapped, gaps) < _APART
    return alive & ~np.tril(copies & alive, -1).any(axis=1)


def log_copies(network: Network) -> float:
    """The ball also holds every relabelling of the units, and every flip of their signs."""
    depths = range(len(network.layers) - 1)
    return log_arrangements([int(own_units(network, depth).sum()) for depth in depths])


def log_arrangements(counts: Sequence[int]) -> float:
    """Of layers with so many units."""
    return sum(math.lgamma(count + 1) + count * math.log(2) for count in counts)
