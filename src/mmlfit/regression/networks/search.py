"""The search over networks: grow the width, trim it, drop columns, then try a second layer."""

import math
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from mmlfit.core.score import Candidate
from mmlfit.regression.layers import Layers, hidden_sizes, places, unflatten
from mmlfit.regression.likelihoods import Likelihood
from mmlfit.regression.networks import edits
from mmlfit.regression.networks.copies import own_units
from mmlfit.regression.networks.message import network_cost, network_length
from mmlfit.regression.networks.training import Network, NetworkInputs
from mmlfit.regression.priors import MARGIN, support_cost

MOST_UNITS, MOST_WEIGHTS = 32, 2500
"""Each step costs the cube of the weights."""

# Rounds of training, and the share of them for a network that has only lost idle units.
_ROUNDS, _REPAIR_SHARE = 10, 1 / 3
# The best few predict, so they are trained again: for longer, and to a share of the tolerance.
_POLISHED, _POLISH_ROUNDS, _POLISH_SHARE = 2, 20, 0.15
# The nats that a length is trained to: at least, for each row and for each weight. More rows make
# larger gaps between sizes, so the lengths need fewer digits.
_RESOLUTION, _PER_ROW, _PER_WEIGHT = 0.3, 1 / 4000, 1 / 200
# A layer grows by a share of its width, so that few trainings reach the limit. It has failed
# unless it gains this many resolutions, which looser training alone could not explain.
_GROWTH, _MOST_GROWTHS, _CLEAR_GAIN = 0.4, 12, 3
# Growth can settle in a poor optimum, so cheap networks are also started afresh, this much wider.
_RESTART_WEIGHTS, _RESTART_EXTRAS = 400, (0, 1, 2, 4)
# Beside another family, an edit has failed unless this many like it would catch up. A target with
# no noise rewards units without end, so growth also stops at this many weights.
_CATCHING_UP, _RIVALLED_WEIGHTS = 20, 400
_TRIMMING = 1 / 8  # of a wide layer's units go at once, until that fails

_score = attrgetter("score")


class TrainedNetwork(NamedTuple):
    """A network without the large arrays of its training."""

    inputs: NetworkInputs
    layers: Layers
    alphas: list[float]
    likelihood: Likelihood

    @property
    def sizes(self) -> tuple[int, ...]:
        return hidden_sizes(self.layers)

    def network(self) -> Network:
        return Network(*self)


Scored = Candidate[TrainedNetwork]


class NetworkSearch:
    """``found`` holds the shortest network of each shape. ``advance`` is told of each training.

    If the inputs are ``rotated`` to principal axes, none is dropped. ``rival`` is the best score
    of other families.
    """

    def __init__(
        self,
        inputs: NetworkInputs,
        likelihood: Likelihood,
        seed: int,
        advance: Callable[[], None],
        rotated: bool = False,
        rival: float = math.inf,
    ) -> None:
        self.inputs, self.likelihood, self.rival = inputs, likelihood, rival
        self.rng, self.advance, self.rotated = np.random.default_rng(seed), advance, rotated
        self.most_weights = MOST_WEIGHTS if rival == math.inf else _RIVALLED_WEIGHTS
        self.resolution = max(_RESOLUTION, _PER_ROW * likelihood.n)
        self.found: dict[tuple[tuple[int, ...], int], Scored] = {}

    def run(self) -> list[Scored]:
        values, support = self.inputs
        self.train(edits.no_hidden_layer(NetworkInputs(values[-1:], support[:0]), self.likelihood))
        if support.size and self.likelihood.y.any():
            linear = self.train(edits.no_hidden_layer(self.inputs, self.likelihood))
            self._drop_inputs(linear)
            self._deepen(self._one_layer(linear))
            for one in sorted(self.found.values(), key=_score)[:_POLISHED]:
                self.train(one.model.network(), _POLISH_ROUNDS, _POLISH_SHARE)
        return list(self.found.values())

    def train(self, network: Network, rounds: int = _ROUNDS, looseness: float = 1.0) -> Scored:
        """Train and score a network. With dead or repeated units it is really a smaller one."""
        tolerance = looseness * max(self.resolution, _PER_WEIGHT * network.weights.size)
        network = network.train(rounds, tolerance)
        for depth in range(len(network.layers) - 1):
            kept = np.flatnonzero(own_units(network, depth))
            if 0 < kept.size < len(network.layers[depth]):
                network = edits.keep_units(network, depth, kept)
                network = network.train(math.ceil(_REPAIR_SHARE * rounds), tolerance)
        trained = TrainedNetwork(network.inputs, network.layers, network.alphas, network.likelihood)
        sizes, cost = trained.sizes, network_cost(network, self.inputs.support.size)
        units = f"{' + '.join(map(str, sizes))} unit{'s' * (sizes != (1,))}"
        name = f"network of {units}" if sizes else "no hidden layer"
        new = Candidate(name, cost, network_length(network, quick=True), trained)
        shape = sizes, network.inputs.support.size
        self.found[shape] = min(self.found.get(shape, new), new, key=_score)
        self.advance()
        return new

    def _one_layer(self, linear: Scored) -> Scored:
        start = linear.model.network()
        best = self._widen(self.train(edits.first_units(start, 1, self.rng)), 0)
        for width in [best.model.sizes[0] + extra for extra in _RESTART_EXTRAS]:
            if width * len(self.inputs.values) <= _RESTART_WEIGHTS and width <= MOST_UNITS:
                fresh = self.train(edits.random_network(start, width, self.rng))
                best = min(best, fresh, key=_score)
        best = self._narrow(best, 0)
        fewer = self._drop_inputs(best)
        return best if fewer is best else self._narrow(self._widen(fewer, 0), 0)

    def _deepen(self, shallow: Scored) -> None:
        if shallow.model.sizes[0] > 1:
            deep = self.train(edits.add_layer(shallow.model.network(), 2, self.rng))
            if deep.score < shallow.score + MARGIN:
                deep = self._narrow(self._widen(deep, 1), 1)
                self._narrow(self._widen(deep, 0), 0)

    def _widen(self, best: Scored, depth: int) -> Scored:
        """Add units to a layer until that fails twice running."""
        last, failures = best, 0
        for _ in range(_MOST_GROWTHS):
            width, size = last.model.sizes[depth], sum(layer.size for layer in last.model.layers)
            extra = min(max(round(_GROWTH * width), 1) + failures, MOST_UNITS - width)
            if failures == 2 or extra < 1 or size * (1 + extra / width) > self.most_weights:
                break
            last = self.train(edits.add_units(last.model.network(), depth, extra, self.rng))
            gained = self._gains(best, last, _CLEAR_GAIN * self.resolution)
            failures, best = 0 if gained else failures + 1, min(best, last, key=_score)
        return best

    def _narrow(self, best: Scored, depth: int) -> Scored:
        """Remove a layer's least useful units while that helps."""
        share = _TRIMMING
        while (width := best.model.sizes[depth]) > 1:
            network, count = best.model.network(), max(int(share * width), 1)
            for _ in range(count):
                kept = edits.least_useful_last(network, depth)[:-1]
                network = edits.keep_units(network, depth, kept)
            last = self.train(network)
            gained, best = self._gains(best, last), min(best, last, key=_score)
            if not gained and count == 1:
                break
            share *= gained
        return best

    def _gains(self, old: Scored, new: Scored, least: float = 0.0) -> bool:
        return old.score - new.score > max(least, (new.score - self.rival) / _CATCHING_UP)

    def _drop_inputs(self, start: Scored) -> Scored:
        """Try without the columns that do not pay for their weights."""
        columns = self.inputs.support.size
        if columns == 1 or self.rotated:
            return start
        network = start.model.network().settle()
        groups = places(network.layers)[0][:, :-1].T
        order, modes, rises = network.normal.drops(network.weights, groups)
        rises += [support_cost(columns, size) for size in range(columns, 0, -1)]
        gone = 1 + rises[1:].argmin()
        if rises[gone] > MARGIN:
            return start
        layers = unflatten(modes[gone], network.layers)
        fewer = edits.keep_inputs(network, np.sort(order[gone:]), layers)
        return min(start, self.train(fewer), key=_score)
