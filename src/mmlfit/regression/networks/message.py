"""The length of a trained network: from the Gauss-Newton form of its divergence, or sampled."""

import math
from dataclasses import replace

from mmlfit.core.codes import log_star
from mmlfit.core.length import Codelength
from mmlfit.regression.layers import hidden_sizes
from mmlfit.regression.networks.annealing import anneal
from mmlfit.regression.networks.copies import log_copies
from mmlfit.regression.networks.spare import spare_gains
from mmlfit.regression.networks.training import Network
from mmlfit.regression.priors import support_cost

# Bounds on what the quadratic form misses, against annealing: with spare units drawn, and without.
_ERROR_PER_UNIT, _QUICK_ERROR_PER_UNIT = 1.0, 2.0
_ERROR_PER_WEIGHT = 0.05  # for each that the data determine
_UNSEEN_PER_UNIT = 0.1  # A chain's own error does not show its lag, or optima that it never meets.


def network_cost(network: Network, columns: int) -> float:
    """The length that names the depth, the widths, the columns used and each layer's decay."""
    used = network.inputs.support.size
    cost = math.log(3) + sum(map(log_star, hidden_sizes(network.layers)))
    cost += math.log(2) + (support_cost(columns, used) if used < columns else 0.0)
    return cost + sum(penalty.cost for penalty in network.penalties)


def network_length(network: Network, quick: bool = False) -> Codelength:
    """The message that states the trained weights. A ``quick`` one takes no unit to be spare."""
    copies, (ball, mixture) = log_copies(network), (0.0, 0.0) if quick else spare_gains(network)
    doubt = (_QUICK_ERROR_PER_UNIT if quick else _ERROR_PER_UNIT) * _units(network)
    doubt += _ERROR_PER_WEIGHT * network.determined
    return _with_gains(network, copies + ball, copies + mixture, doubt)


def sampled_length(network: Network, rough: Codelength, seed: int = 0) -> Codelength:
    """The same message, with annealed masses. ``rough`` is its `network_length`."""
    spare = network_length(network, quick=True).total - rough.total
    ball, mixture, error = anneal(network, spare, seed)
    return _with_gains(network, ball, mixture, 2 * error + _UNSEEN_PER_UNIT * _units(network))


def _with_gains(network: Network, ball: float, mixture: float, doubt: float) -> Codelength:
    length = network.quadratic_length(ball)
    one_part = length.one_part + ball - mixture
    return replace(length, error=length.error + doubt, one_part=one_part, one_part_error=doubt)


def _units(network: Network) -> int:
    return sum(hidden_sizes(network.layers))
