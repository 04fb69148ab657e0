"""The predictive law of counts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, btdtrib

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import TINY

# The bins of `CountLaw.atoms` are narrow near 0, and the last begins this many sd above the mean.
_EDGES, _SPREADS = np.linspace(0, 1, 24)[:, None] ** 2, 6


@dataclass(frozen=True)
class DemandLaw:
    """Whole multiples of ``step``: negative binomial, with a variance of ``ratio`` times ``mean``.

    With a ``sale``, the count is 1 more than that with this chance, and otherwise 0. Each count's
    chance is spread over its cell, so that the law mixes with densities; the quantiles of the
    counts themselves are these, rounded.
    """

    mean: FloatArray
    ratio: FloatArray
    sale: FloatArray | None
    step: float

    def cdf(self, values: FloatArray) -> FloatArray:
        cells = values / self.step + 0.5
        if self.sale is None:
            return self._below(cells)
        return (1 - self.sale) * cells.clip(0, 1) + self.sale * self._below(cells - 1)

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        chances = np.repeat(probabilities[:, None], self.mean.size, axis=1)
        none = 0.0 if self.sale is None else 1 - self.sale
        # Within the cell of 0 nothing need be solved, where that cell stands apart.
        sold, cells = chances > none, chances / np.maximum(none, TINY)
        inner, columns = ((chances - none) / (1 - none))[sold], np.nonzero(sold)[1]
        found = btdtrib(self._shape[columns], inner, 1 / self.ratio[columns])
        cells[sold] = found + (self.sale is not None)
        return (cells - 0.5) * self.step

    def atoms(self) -> tuple[FloatArray, FloatArray]:
        """Values and their chances, a column for each place, that have the exact expected value."""
        edges = np.ceil(_EDGES * (self.mean + _SPREADS * np.sqrt(self.mean * self.ratio)))
        chances = np.diff(self._below(edges), axis=0, append=1.0)
        # The sum of k P(k) below an edge is the mean times the cdf at shape + 1, a cell lower.
        sums = self.mean * np.diff(self._below(edges - 1, 1), axis=0, append=1.0)
        values = np.where(chances > 0, sums / np.maximum(chances, TINY), edges)
        if self.sale is not None:
            values = np.vstack([np.zeros(self.mean.size), values + 1])
            chances = np.vstack([1 - self.sale, self.sale * chances])
        return values * self.step, chances

    @property
    def _shape(self) -> FloatArray:
        return self.mean / (self.ratio - 1)

    def _below(self, cells: FloatArray, more_shape: int = 0) -> FloatArray:
        chances = betainc(self._shape + more_shape, np.maximum(cells, TINY), 1 / self.ratio)
        return np.where(cells > 0, chances, 0.0)
