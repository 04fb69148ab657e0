"""The mean rise of the loss at one place on a path between two losses, taken by a chain."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.regression.likelihoods import Partition
from mmlfit.regression.networks.chains import KEPT, ChainRecord, Circuit, Losses, run_chain
from mmlfit.regression.networks.training import Network

_SIMD_ROWS = 32  # Loops are quickest over a multiple of this.
_BATCHES = 5  # of each run, whose means give its error
# Steps, in standard deviations, adapt to an acceptance. A run that falls far short is made again.
_FIRST_STEP, _LEAST_STEP, _ACCEPTANCE, _LEAST_ACCEPTANCE = 0.3, 1e-3, 0.9, 0.6


class ChainState(NamedTuple):
    """``centre`` and ``curvature`` are averages over where the chain has lately been. The second
    is that of the whole loss, in units of the prior's."""

    weights: FloatArray
    centre: FloatArray
    curvature: FloatArray
    step: float = _FIRST_STEP


class Leg:
    """The straight way from one loss to another, on some of the rows."""

    def __init__(self, network: Network, rows: IntArray, start: Partition, end: Partition) -> None:
        padded = np.resize(rows, -(-rows.size // _SIMD_ROWS) * _SIMD_ROWS)
        self.sizes = np.array([start.sizes, end.sizes])[:, padded]
        self.sizes[:, rows.size :] = 0
        self.means = np.array([start.means, end.means])[..., padded]
        layers = [*network.received, network.outputs]
        values, odds = (
            np.vstack(layers)[:, padded],
            np.zeros((2 * end.offsets.size + 2, padded.size)),
        )
        arrays = values, 0 * values, odds, end.contrast, end.offsets, network.decay
        self.circuit = Circuit(np.cumsum([0, *map(len, layers)]), *map(_single, arrays))
        still = np.zeros((network.weights.size,) * 2)
        self.stated = self.walk(network.weights, 0, still, 1, np.random.default_rng(0))[0].gaps[0]
        """The end's loss less the start's, at the trained weights."""

    def walk(
        self,
        start: FloatArray,
        share: float,
        steps: FloatArray,
        moves: int,
        rng: np.random.Generator,
    ) -> tuple[ChainRecord, float]:
        """A chain's draws at a share of the way, and the share of its moves that were taken."""
        parts = self.sizes * [[1 - share], [share]]
        sizes = parts.sum(axis=0)
        means = (parts[:, None] * self.means).sum(axis=0) / np.where(sizes, sizes, 1)
        losses = Losses(_single([sizes, *self.sizes]), _single([means, *self.means]))
        kicks = _single(rng.standard_normal((moves + 1, start.size), "f") * math.sqrt(1 - KEPT**2))
        draws = ChainRecord(np.empty_like(kicks[1:]), np.empty_like(kicks[1:]), np.empty(moves))
        taken = run_chain(_single(start), self.circuit, losses, _single(steps), kicks, draws)
        return draws, taken / moves


class Rung:
    """Its part of an integral is its ``width`` times the mean rise, less what is ``known`` of it.

    The loss there has about ``coldness`` times the curvature of the whole.
    """

    def __init__(
        self, leg: Leg, share: float, width: float, coldness: float = 1.0, known: float = 0.0
    ) -> None:
        self.leg, self.share, self.width = leg, share, width
        self.coldness, self.known = coldness, known
        self.forget()

    @property
    def part(self) -> float:
        return self.width * (self._sum / self.moves - self.leg.stated - self.known)

    @property
    def variance(self) -> float:
        """Of its part."""
        return self._squares * (self.width / self.moves) ** 2

    def forget(self) -> None:
        """Take the moves so far to have only settled the chain."""
        self.moves, self._sum, self._squares = 0, 0.0, 0.0

    def run(self, chain: ChainState, moves: int, rng: np.random.Generator) -> ChainState:
        """Move along the axes of the curvature, each in proportion to its standard deviation."""
        moves, root = moves - moves % _BATCHES, np.sqrt(self.leg.circuit.decay)
        values, axes = np.linalg.eigh(chain.curvature)
        stiffness = np.sqrt(1 + self.coldness * values.clip(0))
        steps = (axes / root[:, None] * chain.step / stiffness).T
        draws, acceptance = self.leg.walk(chain.weights, self.share, steps, moves, rng)
        if acceptance < _LEAST_ACCEPTANCE and chain.step > _LEAST_STEP:
            return self.run(chain._replace(step=chain.step / 2), moves, rng)
        # Along any axis, the distance from a centre times the energy's gradient is 1 on average.
        # Where the loss is quadratic that explains all its variation, which can be taken out.
        back = axes * stiffness / chain.step
        distances = (draws.weights - chain.centre) * root @ back
        control = (distances * draws.pulls - 1) @ (1 - stiffness**-2)
        centred = control - control.mean()
        gaps = draws.gaps - control * (centred @ draws.gaps) / (centred @ centred or 1)
        self.moves, self._sum = self.moves + moves, self._sum + gaps.sum()
        self._squares += _BATCHES * gaps.reshape(_BATCHES, -1).sum(axis=1).var(ddof=1)
        # The gradient's covariance is the energy's mean curvature.
        seen = back @ (draws.pulls.T @ draws.pulls / moves) @ back.T - np.eye(root.size)
        return ChainState(
            draws.weights[-1].copy(),
            draws.weights.mean(axis=0),
            (chain.curvature + seen / self.coldness) / 2,
            chain.step * math.exp(2 * (acceptance - _ACCEPTANCE)),
        )


def _single(values: object) -> FloatArray:
    return np.ascontiguousarray(values, np.float32)
