"""The endless list of draws from the prior that a seed gives both sides."""

import math
from collections.abc import Mapping

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.random_code.samplers import PriorSampler
from mmlfit.inference.random_code.stream import Stream
from mmlfit.models.layout import Layout

_BLOCK_NUMBERS, _MOST_DRAWS = 1 << 18, 4096  # In one block, to bound a receiver's memory and work.


class Draws:
    """Draws come in blocks, each from its own stream, so a receiver computes only one block."""

    def __init__(self, layout: Layout, samplers: Mapping[str, PriorSampler], seed: int) -> None:
        self.layout, self.samplers, self.seed = layout, samplers, seed
        numbers = sum(math.prod(prior.shape) for prior in layout.priors.values())
        self.block_size = min(max(_BLOCK_NUMBERS // max(numbers, 1), 1), _MOST_DRAWS)

    def block(self, number: int, sending: bool = False) -> FloatArray:
        """A block's points, (block_size, width). A sender's hold NaN where it must pass over."""
        stream, points = Stream(self.seed, number), np.empty((self.block_size, self.layout.width))
        # By name, so that the order of a model's keywords does not matter.
        for name, sampler in sorted(self.samplers.items()):
            draw = sampler.guarded if sending and sampler.guarded else sampler.draw
            values = draw(stream, (self.block_size, *self.layout.priors[name].shape))
            points[:, self.layout.columns[name]] = values.reshape(self.block_size, values[0].size)
        return points

    def point(self, index: int) -> FloatArray:
        """The draw with this index, counted from 1."""
        number, row = divmod(index - 1, self.block_size)
        return self.block(number)[row]
