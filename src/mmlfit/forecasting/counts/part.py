"""One run of the recursion over a grid of parameters: its posterior, divergences and moments."""

from dataclasses import dataclass
from functools import cached_property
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

    @cached_property
    def one_part(self) -> float:
        best = self.log_likelihoods.max()
        return float(-best - np.log(np.exp(self.log_likelihoods - best).mean()))

    @property
    def posterior(self) -> FloatArray:
        return np.exp(self.log_likelihoods + self.one_part) / self.log_likelihoods.size

    def moments(self, y: FloatArray, columns: CountColumns, count: int) -> FloatArray:
        """The mean and the variance of each of the last rows, over the posterior."""
        grid, drawn = self.grid, np.zeros(y.size, bool)
        posterior = self.posterior.reshape(len(grid.discounts), -1)
        rows = np.flatnonzero(posterior.sum(axis=1) > _NEGLIGIBLE)
        shares = posterior[rows].sum(axis=1)
        points = zip(grid.discounts[rows], grid.strengths[rows], strict=True)
        runs = [track(y, drawn, columns, *one, grid.dispersions[0])[:, -count:] for one in points]
        means, excess, drift = np.array(runs).swapaxes(0, 1)
        dispersions = (grid.dispersions ** (posterior[rows] / shares[:, None])).prod(axis=1)
        ratios = np.where(dispersions, dispersions, 1.0)[:, None] * (excess + means * drift)
        terms = np.array([means, means**2, means * np.log(ratios)])
        mean, square, log_ratios = shares @ terms / shares.sum()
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
        if stated:
            points = np.full(len(drawn), self.stated)
        else:
            points = rng.choice(self.log_likelihoods.size, len(drawn), p=self.posterior)
        return draw_paths(y, drawn, columns, self.grid, points, int(rng.integers(2**31)))
