"""One run of the recursion over a grid of parameters: its posterior, divergences and moments."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.forecasting.counts.recursion import (
    CountColumns,
    CountGrid,
    draw_paths,
    log_chances,
    track,
)

_NEGLIGIBLE = 1e-3  # A discount with less of the posterior is left out of a forecast.


@dataclass(frozen=True, eq=False)
class CountPart:
    """The prior is uniform over the grid's points, and the likeliest is stated."""

    grid: CountGrid
    log_likelihoods: FloatArray

    @classmethod
    def fit(cls, y: FloatArray, columns: CountColumns, grid: CountGrid) -> Self:
        return cls(grid, log_chances(y, columns, grid).sum(axis=1))

    @property
    def stated(self) -> int:
        return int(self.log_likelihoods.argmax())

    @property
    def one_part(self) -> float:
        best = self.log_likelihoods.max()
        return float(-best - np.log(np.exp(self.log_likelihoods - best).mean()))

    @property
    def posterior(self) -> FloatArray:
        return np.exp(self.log_likelihoods + self.one_part) / self.log_likelihoods.size

    def moments(self, y: FloatArray, columns: CountColumns, count: int) -> FloatArray:
        """The mean and the variance of each of the last rows, over the posterior."""
        grid, sums = self.grid, np.zeros((4, count))
        posterior, drawn = self.posterior.reshape(len(grid.discounts), -1), np.zeros(y.size, bool)
        shares = posterior.sum(axis=1)
        for row in np.flatnonzero(shares > _NEGLIGIBLE):
            point = grid.discounts[row], grid.strengths[row], grid.dispersions[0]
            mean, excess, drift = track(y, drawn, columns, *point)[:, -count:]
            dispersion = np.prod(grid.dispersions ** (posterior[row] / shares[row])) or 1.0
            log_ratio = np.log(dispersion * (excess + mean * drift))
            sums += shares[row] * np.array([np.ones(count), mean, mean**2, mean * log_ratio])
        mean, square, log_ratios = sums[1:] / sums[0]
        # An arithmetic mean of the ratios of variance to mean would overstate the chance of 0.
        return np.array([mean, mean * np.exp(log_ratios / mean) + square - mean**2])

    def paths(
        self,
        y: FloatArray,
        columns: CountColumns,
        drawn: BoolArray,
        rng: np.random.Generator,
        stated: bool = False,
    ) -> FloatArray:
        """y's last values, with a path's marked ones drawn at a point from the posterior."""
        chances, count = self.posterior, len(drawn)
        points = (
            np.full(count, self.stated) if stated else rng.choice(chances.size, count, p=chances)
        )
        return draw_paths(y, drawn, columns, self.grid, points, int(rng.integers(2**31)))
