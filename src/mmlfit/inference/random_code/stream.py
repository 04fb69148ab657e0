"""Random variates from PCG64's raw words, which NumPy keeps stable, as it does not its samplers."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.random_code.arithmetic import log

Shape = tuple[int, ...]


class Stream:
    """The randomness of one block of draws. Arrays are filled in row-major order."""

    def __init__(self, seed: int, block: int) -> None:
        self._bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(block,)))

    def uniform(self, shape: Shape) -> FloatArray:
        """Strictly between 0 and 1."""
        words = self._bits.random_raw(math.prod(shape)) >> np.uint64(12)
        return ((words.astype(np.float64) + 0.5) / (1 << 52)).reshape(shape)

    def normal(self, shape: Shape) -> FloatArray:
        """By Marsaglia's polar method."""
        wanted, values = math.prod(shape), np.empty(0)
        while len(values) < wanted:
            x, y = 2 * self.uniform((2, 2 * (wanted - len(values)) // 3 + 8)) - 1
            square = x * x + y * y
            x, y, square = (part[square < 1] for part in (x, y, square))
            stretch = np.sqrt(-2 * log(square) / square)
            values = np.concatenate([values, x * stretch, y * stretch])
        return values[:wanted].reshape(shape)

    def log_gamma(self, alpha: Any, shape: Shape) -> FloatArray:
        """Logarithms of gamma variates, by Marsaglia and Tsang's method. These cannot underflow."""
        alpha = np.broadcast_to(alpha, shape).ravel()
        small = alpha < 1
        centres = alpha + small - 1 / 3
        values, pending = np.empty(alpha.size), np.arange(alpha.size)
        while pending.size:
            centre, z = centres[pending], self.normal(pending.shape)
            root = 1 + z / np.sqrt(9 * centre)
            cube = np.maximum(root * root * root, 1e-300)
            bound = 0.5 * z * z + centre * (1 - cube + log(cube))
            values[pending] = centre * cube
            pending = pending[(root <= 0) | (log(self.uniform(pending.shape)) >= bound)]
        values = log(values)
        values[small] += log(self.uniform(alpha[small].shape)) / alpha[small]
        return values.reshape(shape)

    def subsets(self, count: int, size: int, among: int) -> FloatArray:
        """Rows of ``size`` distinct numbers from 1 to ``among``, sorted; by Floyd's method."""
        chosen = np.empty((count, size))
        for column, top in enumerate(range(among - size + 1, among + 1)):
            pick = np.floor(self.uniform((count,)) * top) + 1
            taken = (chosen[:, :column] == pick[:, None]).any(axis=1)
            chosen[:, column] = np.where(taken, top, pick)
        return np.sort(chosen, axis=1)
