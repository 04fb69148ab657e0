"""The length of a trained network, from the Gauss-Newton form of its divergence."""

import math
from dataclasses import replace

import numpy as np

from mmlfit.core.arrays import BoolArray
from mmlfit.core.codes import log_star
from mmlfit.core.length import Codelength
from mmlfit.regression.layers import hidden_sizes, places
from mmlfit.regression.networks.training import Network
from mmlfit.regression.newton import ERROR_PER_WEIGHT
from mmlfit.regression.priors import support_cost

_APART = 16.0
"""Two copies of a network are distinct beyond this squared distance, in standard errors."""

_BIAS_PER_UNIT = 0.4
"""By up to about this the quadratic form is too short, by exact integration of small networks."""

_ERROR_PER_UNIT = 1.0
"""That bias varies from one network to the next, by less than this in those small ones."""


def network_cost(network: Network, columns: int) -> float:
    """The length that names the depth, the widths, the columns used and each layer's decay."""
    used = network.inputs.support.size
    cost = math.log(3) + sum(map(log_star, hidden_sizes(network.layers)))
    cost += math.log(2) + (support_cost(columns, used) if used < columns else 0.0)
    return cost + sum(penalty.cost for penalty in network.penalties)


def network_length(network: Network) -> Codelength:
    """The message that states the trained weights."""
    units = sum(hidden_sizes(network.layers))
    length = network.quadratic_length(_log_copies(network) - _BIAS_PER_UNIT * units)
    doubt = _ERROR_PER_UNIT * units + ERROR_PER_WEIGHT * network.determined
    return replace(length, error=length.error + doubt, one_part_error=doubt)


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


def _log_copies(network: Network) -> float:
    """The ball also holds every relabelling of the units, and every flip of their signs."""
    counts = [int(own_units(network, depth).sum()) for depth in range(len(network.layers) - 1)]
    return sum(math.lgamma(count + 1) + count * math.log(2) for count in counts)
