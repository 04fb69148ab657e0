"""The search over networks: grow the width, trim it, drop columns, then try a second layer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmlfit.core.length import Codelength
from mmlfit.core.score import score
from mmlfit.regression.networks import edits
from mmlfit.regression.networks.layers import Layers, hidden_sizes, places, unflatten
from mmlfit.regression.networks.message import network_cost, network_length, own_units
from mmlfit.regression.networks.training import Network, Task
from mmlfit.regression.priors import support_cost
from mmlfit.regression.quadratic import conditional_drops

MOST_UNITS = 32
MOST_WEIGHTS = 2500

_STEPS = 30
_MOST_ROUNDS = 12
_MARGIN = 5.0
_RESTART_WEIGHTS = 400


@dataclass(frozen=True)
class Trained:
    """A network's weights and its message, without the large arrays of its training."""

    task: Task
    layers: Layers
    alphas: list[float]
    precision: float
    cost: float
    length: Codelength

    @property
    def score(self) -> float:
        return score(self.cost, self.length)

    @property
    def sizes(self) -> tuple[int, ...]:
        return hidden_sizes(self.layers)

    def network(self) -> Network:
        return Network(self.task, self.layers, self.alphas, self.precision)


class Search:
    """``found`` holds the shortest network of each shape. ``advance`` is told of each training."""

    def __init__(self, task: Task, scale: float, seed: int, advance: Callable[[], None]) -> None:
        self.task, self.scale, self.advance = task, scale, advance
        # More rows make larger gaps between sizes, so the lengths need fewer digits.
        self.resolution = max(0.3, task.n / 4000)
        self.rng = np.random.default_rng(seed)
        self.found: dict[tuple[tuple[int, ...], int], Trained] = {}

    def run(self) -> list[Trained]:
        task = self.task
        self.train(edits.no_hidden_layer(Task(task.inputs[-1:], task.support[:0], task.loss)))
        if task.support.size and task.loss.y.any():
            linear = self.train(edits.no_hidden_layer(task))
            self._drop_inputs(linear)
            self._deepen(self._one_layer(linear))
            for trained in sorted(self.found.values(), key=_score)[:2]:
                self.train(trained.network(), 2 * _STEPS, 0.15)
        return list(self.found.values())

    def train(self, network: Network, steps: int = _STEPS, looseness: float = 1.0) -> Trained:
        """Train and score a network. With dead or repeated units it is really a smaller one."""
        tolerance = looseness * max(self.resolution, network.weights.size / 200)
        network.train(steps, tolerance)
        for depth in range(len(network.layers) - 1):
            kept = np.flatnonzero(own_units(network, depth))
            if 0 < kept.size < len(network.layers[depth]):
                network = edits.keep_units(network, depth, kept).train(steps // 3, tolerance)
        cost = network_cost(network, self.task.support.size)
        state = network.task, network.layers, network.alphas, network.precision
        trained = Trained(*state, cost, network_length(network, self.scale))
        shape = trained.sizes, network.task.support.size
        self.found[shape] = min(self.found.get(shape, trained), trained, key=_score)
        self.advance()
        return trained

    def _one_layer(self, linear: Trained) -> Trained:
        start = linear.network()
        best = self._widen(self.train(edits.first_units(start, 1, self.rng)), 0)
        # Growth can settle in a poor optimum, so small networks are also started afresh.
        for width in best.sizes[0] + np.array([0, 1, 2, 4]):
            if width * len(self.task.inputs) <= _RESTART_WEIGHTS and width <= MOST_UNITS:
                fresh = self.train(edits.random_network(start, int(width), self.rng))
                best = min(best, fresh, key=_score)
        best = self._narrow(best, 0)
        fewer = self._drop_inputs(best)
        return best if fewer is best else self._narrow(self._widen(fewer, 0), 0)

    def _deepen(self, shallow: Trained) -> None:
        if shallow.sizes[0] > 1:
            deep = self.train(edits.add_layer(shallow.network(), 2, self.rng))
            if deep.score < shallow.score + _MARGIN:
                deep = self._narrow(self._widen(deep, 1), 1)
                self._narrow(self._widen(deep, 0), 0)

    def _widen(self, best: Trained, depth: int) -> Trained:
        """Add units to a layer until that fails twice running."""
        last, failures = best, 0
        for _ in range(_MOST_ROUNDS):
            network, width = last.network(), last.sizes[depth]
            extra = min(max(round(0.4 * width), 1) + failures, MOST_UNITS - width)
            too_large = network.weights.size * (1 + extra / width) > MOST_WEIGHTS
            if failures == 2 or extra < 1 or too_large:
                break
            last = self.train(edits.add_units(network, depth, extra, self.rng))
            failures = 0 if last.score < best.score - 3 * self.resolution else failures + 1
            best = min(best, last, key=_score)
        return best

    def _narrow(self, best: Trained, depth: int) -> Trained:
        """Remove a layer's least useful unit while that helps."""
        while best.sizes[depth] > 1:
            network = best.network()
            kept = edits.least_useful_last(network, depth)[:-1]
            last = self.train(edits.keep_units(network, depth, kept))
            if last.score > best.score:
                break
            best = last
        return best

    def _drop_inputs(self, start: Trained) -> Trained:
        """Try without the columns that do not pay for their weights."""
        columns = self.task.support.size
        if columns == 1 or self.task.rotated:
            return start
        network = start.network().train(0, 0)
        groups = places(network.layers)[0][:, :-1].T
        kept, weights, rise = min(
            conditional_drops(network.normal, network.weights, groups),
            key=lambda drop: drop[2] + support_cost(columns, drop[0].size),
        )
        if rise + support_cost(columns, kept.size) > _MARGIN:
            return start
        fewer = edits.keep_inputs(network, kept, unflatten(weights, network.layers))
        return min(start, self.train(fewer), key=_score)


def _score(trained: Trained) -> float:
    return trained.score
