"""A histogram of whole numbers."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import xlogy

from mmlfit.core.arrays import FloatArray, as_count
from mmlfit.core.ball import Transform
from mmlfit.kernels.cutpoints import masses
from mmlfit.kernels.cutpoints.draws import draw_bounds
from mmlfit.kernels.cutpoints.recursion import Chain
from mmlfit.kernels.cutpoints.track import Track
from mmlfit.models.contract import Family, Problem, require
from mmlfit.models.cutpoints.positions import as_cuts
from mmlfit.models.cutpoints.problem import CutProblem, segment_sums
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Dirichlet
from mmlfit.models.priors import as_shares

# Several arrays hold a number for each cell.
_MOST_CELLS = 10_000_000


class Bins(Family):
    """Independent values 0, 1, ..., ``cells`` - 1, uniform within each of ``bins`` bins.

    A cut is the first cell of the upper bin, and all choices of ``cuts`` are equally likely. The
    prior of ``mass`` is a SciPy ``dirichlet``, or ``"jeffreys"``; by default it is uniform.
    """

    def __init__(self, bins: int, cells: int, mass: Any = None, cuts: Any = None) -> None:
        super().__init__(cuts=cuts, mass=mass)
        self.bins = as_count(bins, "the number of bins")
        self.cells = as_count(cells, "cells", self.bins)
        if self.cells > _MOST_CELLS:
            raise ValueError(f"cells may be at most {_MOST_CELLS:,}, not {self.cells:,}")
        mass = as_shares("mass", mass, self.bins)
        self._layout = Layout({"cuts": as_cuts(cuts, self.bins - 1, self.cells), "mass": mass})

    def arguments(self) -> list[str]:
        return [str(self.bins), f"cells={self.cells}"]

    def given(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        y = self.observations(y, X)
        allowed = (y % 1 == 0) & (y >= 0) & (y < self.cells)
        require(y, allowed, f"whole numbers from 0 to {self.cells - 1}")
        return _Masses(y, self._layout, self.cells)


class _Masses(CutProblem):
    discrete = True

    def __init__(self, y: FloatArray, layout: Layout, cells: int) -> None:
        super().__init__(y, layout)
        prior = layout.priors.get("mass")
        self.size, self.widths = cells, np.ones(cells)
        self.conjugate = isinstance(prior, Dirichlet) and bool((prior.alpha == 1).all())

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        return self._fit(self._seen, points)

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        expected = self._counts(stated)
        return np.maximum(self._fit(expected, stated) - self._fit(expected, points), 0)

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        return rng.choice(self.size, self.n, p=self._chances(stated)).astype(np.float64)

    def distribution(self, stated: FloatArray) -> Any:
        from scipy.stats import rv_discrete

        return rv_discrete(values=(np.arange(self.size), self._chances(stated)))()

    def track(self, stated: FloatArray | None) -> Track:
        return masses.bin_track(self._counts(stated), self.widths)

    def integral(self, chain: Chain, stated: FloatArray | None) -> Transform:
        top = 0.0 if stated is None else self._fit(self._counts(stated), stated)[0]
        return lambda b: masses.simplex_sum(chain, self.n, b) - b * top

    def draw(
        self, chain: Chain, stated: FloatArray | None, size: int, rng: np.random.Generator
    ) -> dict[str, Any]:
        bounds = draw_bounds(chain, size, rng)
        shares = rng.gamma(1 + segment_sums(self._counts(stated), bounds))
        return {"cuts": bounds[:, 1:-1], "mass": shares / shares.sum(axis=1, keepdims=True)}

    @cached_property
    def _seen(self) -> FloatArray:
        return np.bincount(self.y.astype(np.int64), minlength=self.size).astype(np.float64)

    def _counts(self, stated: FloatArray | None) -> FloatArray:
        return self._seen if stated is None else self.n * self._chances(stated)

    def _chances(self, stated: FloatArray) -> FloatArray:
        mass = self.layout.split(stated)["mass"][0]
        return masses.expected_counts(self.widths, self.bounds(stated)[0], mass / mass.sum(), 1)

    def _fit(self, counts: FloatArray, points: FloatArray) -> FloatArray:
        bounds = self.bounds(points)
        totals = segment_sums(counts, bounds)
        return xlogy(totals, self.layout.split(points)["mass"] / np.diff(bounds)).sum(axis=1)
