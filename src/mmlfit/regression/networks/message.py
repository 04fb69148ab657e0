"""The length of a trained network, from the Gauss-Newton form of its divergence."""

import math
from dataclasses import replace

from mmlfit.core.codes import log_star
from mmlfit.core.length import Codelength
from mmlfit.regression.layers import hidden_sizes
from mmlfit.regression.networks.copies import log_copies
from mmlfit.regression.networks.spare import spare_gains
from mmlfit.regression.networks.training import Network
from mmlfit.regression.newton import ERROR_PER_WEIGHT
from mmlfit.regression.priors import support_cost

_BIAS_PER_UNIT = 0.4
"""Against annealing, the rest is too short by about this over the number of inputs."""

_ERROR_PER_UNIT, _QUICK_ERROR_PER_UNIT = 1.0, 1.5
"""Bounds on what is left, in the same trials: with spare units drawn, and without."""


def network_cost(network: Network, columns: int) -> float:
    """The length that names the depth, the widths, the columns used and each layer's decay."""
    used = network.inputs.support.size
    cost = math.log(3) + sum(map(log_star, hidden_sizes(network.layers)))
    cost += math.log(2) + (support_cost(columns, used) if used < columns else 0.0)
    return cost + sum(penalty.cost for penalty in network.penalties)


def network_length(network: Network, quick: bool = False) -> Codelength:
    """The message that states the trained weights. A ``quick`` one takes no unit to be spare."""
    units = sum(hidden_sizes(network.layers))
    bias = _BIAS_PER_UNIT * units / max(network.inputs.support.size, 1)
    length = network.quadratic_length(log_copies(network) - bias)
    ball, mixture = (0.0, 0.0) if quick else spare_gains(network)
    doubt = (_QUICK_ERROR_PER_UNIT if quick else _ERROR_PER_UNIT) * units
    doubt += ERROR_PER_WEIGHT * network.determined
    return replace(
        length,
        assertion=length.assertion - ball,
        error=length.error + doubt,
        one_part=length.one_part - mixture,
        one_part_error=doubt,
    )
