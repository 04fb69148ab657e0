"""Closer lengths for the networks that lead a search."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mmlfit.core.score import rank
from mmlfit.regression.networks.annealing import can_anneal
from mmlfit.regression.networks.message import network_length, sampled_length
from mmlfit.regression.networks.search import Scored
from mmlfit.regression.priors import MARGIN

_LEADING = 3  # So many get their spare units drawn, each at the cost of a training or two.
# With more rows times inputs that takes longer than the search, whose own slack is then the larger.
_MOST_INPUT_CELLS = 1_000_000
_SAMPLED_WEIGHTS = 130  # in all, past which only a winner is sampled: about a second's work
_COULD_WIN = 2.0  # Sampling seldom moves one length against another by more nats.


def measure_leaders(found: Sequence[Scored], rival: float = math.inf) -> list[Scored]:
    """Sample the winner, and those that could beat it and the ``rival`` from other families."""
    ranked, done, weights = rank(found), set[int](), 0
    hopeless = min(one.score - one.error for one in ranked) > rival + MARGIN
    if hopeless or max(one.model.inputs.values.size for one in ranked) > _MOST_INPUT_CELLS:
        return ranked
    ranked[:_LEADING] = [
        replace(one, codelength=network_length(one.model.network().settle()))
        for one in ranked[:_LEADING]
    ]
    # Sampling moves like networks alike, so a winner that it shortens does not leave them behind.
    rough = min(one.score for one in ranked)
    while True:
        ranked = rank(ranked)
        bar = min(max(ranked[0].score, rough), rival) + _COULD_WIN
        waiting = (at for at, one in enumerate(ranked[:_LEADING]) if id(one.model) not in done)
        if (at := next(waiting, None)) is None or ranked[at].score > bar:
            return ranked
        one = ranked[at]
        network = one.model.network().settle()
        done.add(id(one.model))
        weights += network.weights.size
        if linear := network.as_linear():
            ranked[at] = replace(one, codelength=linear.fit(tolerance=math.inf).length())
        elif can_anneal(network) and (not at or weights <= _SAMPLED_WEIGHTS):
            ranked[at] = replace(one, codelength=sampled_length(network, one.codelength))
