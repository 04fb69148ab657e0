"""The formulas of a mixture of normal distributions, of the values or of their logarithms."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.codes import HALF_LOG_TAU
from mmlfit.core.extremes import TINY
from mmlfit.core.quadrature import log_sum
from mmlfit.distributions.cells import Tally
from mmlfit.distributions.laws import Arguments, halved
from mmlfit.distributions.mixtures.sums import Columns


@dataclass(frozen=True)
class MixtureLaw:
    """Its arguments are ``weight``, ``mean`` and ``sd``, each (m, components)."""

    of_logs: bool

    def forward(self, x: FloatArray) -> FloatArray:
        return np.log(np.maximum(x, TINY)) if self.of_logs else np.array(x)

    def back(self, values: FloatArray) -> FloatArray:
        return np.exp(values) if self.of_logs else values

    def log_density(self, x: FloatArray, arguments: Arguments) -> FloatArray:
        values, (weight, mean, sd) = self.forward(x), (part[:, None] for part in arguments.values())
        terms = np.log(weight / sd) - ((values[:, None] - mean) / sd) ** 2 / 2
        return log_sum(terms) - HALF_LOG_TAU - self.of_logs * values

    def tail(self, x: FloatArray, arguments: Arguments, upper: bool) -> FloatArray:
        weight, mean, sd = (part[..., None] for part in arguments.values())
        return (weight * ndtr((self.forward(x) - mean) / (-sd if upper else sd))).sum(axis=1)

    def quantiles(self, chances: FloatArray, arguments: Arguments) -> FloatArray:
        """By halving between the components' own."""
        weight, mean, sd = (part[:, None] for part in arguments.values())
        own = mean + sd * ndtri(chances)[..., None]

        def below(values: FloatArray) -> FloatArray:
            return (weight * ndtr((values[..., None] - mean) / sd)).sum(axis=2)

        return self.back(halved(below, chances, own.min(axis=2), own.max(axis=2)))

    def columns(self, tally: Tally, centre: float, spread: float) -> tuple[Columns, float]:
        """A tally for the compiled sums, in these units; and what its log-likelihood adds."""
        cells, values = tally.cells, self.forward(tally.values)
        counts = np.concatenate([tally.counts, tally.cell_counts])
        columns = Columns(
            (values - centre) / spread,
            (self.forward(cells.edges) - centre) / spread,
            cells.low.view(np.uint64),
            cells.high.view(np.uint64),
            counts,
            np.zeros(len(counts)) if tally.rates is None else tally.rates,
        )
        log_slopes = math.log(spread) + self.of_logs * values
        return columns, float(tally.log_widths - log_slopes @ tally.counts)
