"""The length of a trained network, from the Gauss-Newton form of its divergence."""

import math

import numpy as np

from mmlfit.core.arrays import BoolArray
from mmlfit.core.ball import Ball, gamma_ball
from mmlfit.core.codes import log_star
from mmlfit.core.length import Codelength
from mmlfit.core.transforms import scale_transform
from mmlfit.regression.losses import SquaredError
from mmlfit.regression.networks.layers import hidden_sizes, unit_places
from mmlfit.regression.networks.training import Network
from mmlfit.regression.priors import least_squares_floor, penalty_cost, support_cost

_APART = 16.0
"""Two copies of a network are distinct beyond this squared distance, in standard errors."""

_BIAS_PER_UNIT = 0.4
"""By about this the quadratic form is too short, against exact integration of small networks."""

_ERROR_PER_UNIT = 1.0


def network_cost(network: Network, columns: int) -> float:
    """The length that names the depth, the widths, the columns used and each layer's decay."""
    used = network.task.support.size
    cost = math.log(3) + sum(map(log_star, hidden_sizes(network.layers)))
    cost += math.log(2) + (support_cost(columns, used) if used < columns else 0.0)
    for layer, alpha, fan_in in zip(network.layers, network.alphas, network.fan_ins, strict=True):
        if fan_in:
            cost += float(penalty_cost(layer[:, 1:].size, fan_in / alpha))
    return cost


def network_length(network: Network, scale: float) -> Codelength:
    """The message that states the trained weights. ``scale`` is the numeric target's unit."""
    normal, n, surprise = network.normal, network.task.n, network.misfit
    log_z1, mean, variance = normal.transform_moments(network.weights)
    mixture, determined = normal.mixture_penalty(network.weights), float(normal.determined.sum())
    if isinstance(network.task.loss, SquaredError):
        freedom = max(n - determined, 0.5)
        surprise = (network.misfit + least_squares_floor(n) / 2) * network.precision
        surprise += n * math.log(2 * math.pi * scale**2 / network.precision) / 2
        noise = float(scale_transform(np.ones(1, dtype=np.complex128), freedom)[0].real)
        # The ball widens with the noise, so most of its mass lies at more noise than is stated.
        log_z1 += noise + (freedom * math.log(freedom / n) + n - freedom) / 2
        mixture, mean, variance = mixture - noise, mean + 0.5, variance + 0.5
    units = sum(hidden_sizes(network.layers))
    copies = _log_copies(network) - _BIAS_PER_UNIT * units
    ball = gamma_ball(log_z1 + copies, mean, variance, quadratic=1)
    doubt = _ERROR_PER_UNIT * units + determined / 20
    ball = Ball(ball.assertion, ball.round_off, ball.error + doubt)
    return Codelength.from_ball(ball, -surprise, surprise + mixture - copies, doubt)


def own_units(network: Network, depth: int) -> BoolArray:
    """Tell the units of a hidden layer that are alive, and are no copy of an earlier one.

    Flipping such a unit's signs, or swapping it with another, moves the weights far.
    """
    where = unit_places(network.layers, depth)
    units, flat = network.weights[where], where.ravel()
    precision = network.curvature[flat][:, flat] + np.diag(network.normal.decay[flat])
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
