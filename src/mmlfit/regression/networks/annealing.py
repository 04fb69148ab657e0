"""A small network's two integrals, by thermodynamic integration.

Along a path of losses, ``ln E_prior exp(-loss)`` falls at the posterior mean of the loss's rise. A
chain takes that mean on some rungs. The ball's ``ln Z(1)`` is reached along the divergence times a
coldness ``b``, from an end where it is known: 0 at ``b = 0``, and the quadratic form's, with every
copy of the network, as ``b`` grows without limit. A short leg from the targets that the network
expects to the real ones then gives the one-part length.

The chain starts at the trained weights and is warmed, since one that is cooled sticks in poor
optima. It lags where a unit melts into the prior, so the end is chosen to cross few such places.
"""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import IntArray
from mmlfit.regression.layers import forward, hidden_sizes
from mmlfit.regression.likelihoods import Partition
from mmlfit.regression.networks.copies import log_arrangements
from mmlfit.regression.networks.rungs import ChainState, Leg, Rung
from mmlfit.regression.networks.training import Network, NetworkInputs
from mmlfit.regression.quadratic import WeightPosterior

# Past so many weights, or rows times weights, sampling takes seconds. Past so many rows times the
# noise's precision, it needs more digits than the chains have.
_MOST_WEIGHTS, _MOST_CELLS, _MOST_SHARPNESS = 70, 500_000, 1e8
_AIM = 0.06  # the standard error for each unit: a quarter of the most that a length may be out
_SPACING = 0.5  # of the rungs, in ln b. A unit melts over about twice that.
_SHORT_RUNGS = 4  # between two sets of rows or of targets, and the fewest on any leg
# The cold end serves if the data determine every direction better than the prior does, and spare
# units add no more nats than this for each unit. It lies where they do so this many times better.
_LITTLE_SPARE, _COLD = 0.5, 100.0
_PRIOR_REACH = 4.0  # The prior's mean divergence is some times what the curvature would make it.
_FEW_ROWS, _ROWS_PER_WEIGHT = 128, 4  # The larger stands for all rows on the way to the prior.
# Moves on a rung: to settle there, and to judge its variance by. Then some rounds of at most so
# many moves in all go to the rungs that add most to the error.
_SETTLING, _TRIAL, _ROUNDS, _ROUND_MOVES = 60, 200, 2, 20_000
# Where moves are cheap the first two are so many times as long: short ones miss slow drifts.
_PATIENCE = 3.0
_BITS = 12  # Chains are chaotic, so a change of units must change no bit of what they are given.


class MassGains(NamedTuple):
    """What the quadratic form around one copy misses of the log masses of the ball and of the
    posterior, and a standard error that serves for both."""

    ball: float
    mixture: float
    error: float


class _DoubleNetwork(Network):
    single_limit = 0.0  # At the cold end the curvature's least directions count.


def can_anneal(network: Network) -> bool:
    likelihood = network.likelihood
    return (
        len(network.layers) > 1
        and likelihood.partition() is not None
        and network.weights.size <= min(_MOST_WEIGHTS, _MOST_CELLS / likelihood.weight.size)
        and likelihood.n * likelihood.precision < _MOST_SHARPNESS
    )


def anneal(network: Network, spare: float, seed: int = 0) -> MassGains:
    """At the stated noise. ``spare`` is roughly what spare units add to the ball's log mass."""
    network, sizes = _coarse(network), hidden_sizes(network.layers)
    likelihood, normal, weights = network.likelihood, network.normal, network.weights
    real = likelihood.partition()
    expected = replace(likelihood, y=likelihood.mean(network.outputs)).partition()
    assert real, "see can_anneal"
    assert expected
    curvature = network.curvature / np.sqrt(np.outer(network.decay, network.decay))
    strengths, quadratic = np.linalg.eigvalsh(curvature), normal.transform_moments(weights)[0]
    targets = _short_rungs(Leg(network, np.arange(real.sizes.size), expected, real))
    if strengths[0] > 1 and spare < _LITTLE_SPARE * sum(sizes):
        ladder, known = _cold_rungs(network, expected, strengths[0]), log_arrangements(sizes)
        rungs = ladder + targets
    else:
        ladder, known = _warm_rungs(network, expected, strengths.mean()), -quadratic
        rungs = targets + ladder
    start = ChainState(weights, weights, curvature)
    _climb(rungs, start, _AIM * sum(sizes), np.random.default_rng(seed))
    ball = known - sum(rung.part for rung in ladder)
    mixture = ball + quadratic + normal.mixture_penalty(weights) - sum(one.part for one in targets)
    return MassGains(ball, mixture, math.sqrt(sum(rung.variance for rung in rungs)))


def _climb(rungs: Sequence[Rung], chain: ChainState, aim: float, rng: np.random.Generator) -> None:
    """Take the chain over the rungs in turn. Then go on from where it left each, as needed."""
    costs, chains = np.array([rung.leg.sizes.shape[1] for rung in rungs]), []
    # In moves on a small table, so that a round takes no longer on a large one.
    costs = costs / min(costs.min(), 2 * _FEW_ROWS)
    for rung, patience in zip(rungs, (_PATIENCE / costs).clip(1), strict=True):
        chain = rung.run(chain, int(patience * _SETTLING), rng)
        rung.forget()
        chains.append(chain := rung.run(chain, int(patience * _TRIAL), rng))
    trials = [rung.moves for rung in rungs]
    for _ in range(_ROUNDS):
        moves = np.array([rung.moves for rung in rungs])
        # A short run can miss a slow drift, which its neighbours may have seen.
        spreads = np.convolve([rung.variance for rung in rungs] * moves, [0.25, 0.5, 0.25], "same")
        needed = np.sqrt(spreads / costs) * np.sqrt(spreads * costs).sum() / aim**2
        extra = (needed - moves).clip(0)
        extra *= min(_ROUND_MOVES / (extra @ costs + 1), 1)
        for at in np.flatnonzero(extra > _SETTLING).tolist():
            if moves[at] == trials[at] < extra[at]:  # The trial may still have lagged.
                rungs[at].forget()
            chains[at] = rungs[at].run(chains[at], int(extra[at]), rng)


def _short_rungs(leg: Leg) -> list[Rung]:
    """From the end back to the start, near which the rise changes fastest."""
    places, widths = np.polynomial.legendre.leggauss(_SHORT_RUNGS)
    pairs = zip((1 - places) / 2, widths, strict=True)
    return [Rung(leg, place**2, place * width) for place, width in pairs]


def _cold_rungs(network: Network, expected: Partition, weakest: float) -> list[Rung]:
    """Down to ``b = 1``. What the quadratic form misses falls as ``1 / b``, so the first rung
    stands for all beyond it too."""
    leg, rungs = _from_nothing(network, np.arange(expected.sizes.size), expected), list[Rung]()
    for step in range(max(math.ceil(math.log(_COLD / weakest) / _SPACING), _SHORT_RUNGS), 0, -1):
        b = math.exp((step - 0.5) * _SPACING)
        normal = WeightPosterior(b * network.curvature, network.decay)
        width = b * (_SPACING + (0 if rungs else math.exp(-_SPACING / 2)))
        rungs.append(Rung(leg, b, -width, b, normal.transform_moments(network.weights)[1] / b))
    return rungs


def _warm_rungs(network: Network, expected: Partition, mean: float) -> list[Rung]:
    """From ``b = 1`` to 0, evenly in ``ln(1 + b strength)``. The curvature has this ``mean``."""
    rows, rungs, strength = np.arange(expected.sizes.size), list[Rung](), 1 + _PRIOR_REACH * mean
    if rows.size > 2 * (count := max(_FEW_ROWS, _ROWS_PER_WEIGHT * network.weights.size)):
        some = np.linspace(0, rows.size - 1, count).round().astype(np.int64)
        few = expected._replace(sizes=expected.sizes * np.isin(rows, some) * rows.size / count)
        rungs, rows, expected = _short_rungs(Leg(network, rows, few, expected)), some, few
    leg, length = _from_nothing(network, rows, expected), math.log1p(strength)
    count = max(math.ceil(length / _SPACING), _SHORT_RUNGS)
    for place in (np.arange(count, 0, -1) - 0.5) * length / count:
        b = math.expm1(place) / strength
        rungs.append(Rung(leg, b, (b + 1 / strength) * length / count, b))
    return rungs


def _from_nothing(network: Network, rows: IntArray, end: Partition) -> Leg:
    return Leg(network, rows, end._replace(sizes=0 * end.sizes), end)


def _coarse(network: Network) -> Network:
    """With all its numbers rounded. The targets keep their distances from what it expects."""
    old, layers = network.likelihood, [_rounded(layer) for layer in network.layers]
    own = {field.name: getattr(old, field.name) for field in fields(old)}
    own |= {name: _rounded(one) for name, one in own.items() if isinstance(one, float | np.ndarray)}
    inputs = NetworkInputs(_rounded(network.inputs.values), network.inputs.support)
    own["y"] = replace(old, **own).mean(forward(layers, inputs.values)[1])
    own["y"] += _rounded(old.y - old.mean(network.outputs))
    alphas = [_rounded(alpha) for alpha in network.alphas]
    return _DoubleNetwork(inputs, layers, alphas, replace(old, **own)).settle()


def _rounded(values: Any) -> Any:
    exponent = np.frexp(np.abs(values).max())[1] - _BITS
    return np.ldexp(np.round(np.ldexp(values, -exponent)), exponent)
