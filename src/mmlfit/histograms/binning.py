"""From a user's values to their `Binning`. The estimator and the command share this."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import TINY
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate
from mmlfit.histograms.average import average_masses
from mmlfit.histograms.cells import make_cells
from mmlfit.histograms.ends import End, find_end
from mmlfit.histograms.search import BinSearch
from mmlfit.histograms.values import sorted_values

_MOST_PRINTED = 20


def histogram(
    x: Any,
    range: Any = None,
    density: bool = False,
    weights: Any = None,
    *,
    precision: float | None = None,
) -> tuple[Any, FloatArray]:
    """Return ``counts, edges`` as NumPy does, with bins of any width chosen by length.

    The bins differ in width, so draw densities: ``plt.hist(x, edges, density=True)``.
    ``weights`` are frequencies. Missing values, and those outside ``range``, are left out.
    ``precision`` is the step to which values were rounded; by default it is inferred.
    """
    found = find_bins(x, range, weights, precision)
    return found.densities if density else found.counts, found.edges


@dataclass(frozen=True, eq=False, repr=False)
class Binning:
    """`Histogram` describes the first four fields, under the same names with an underscore."""

    edges: FloatArray
    counts: Any
    precision: float | None
    candidates: list[Candidate]
    search: BinSearch
    ends: tuple[End, End]

    @property
    def codelength(self) -> Codelength:
        return self.candidates[0].codelength

    @property
    def densities(self) -> FloatArray:
        return self.counts / self.counts.sum() / np.diff(self.edges)

    def log_pdf(self, x: FloatArray) -> FloatArray:
        edges = self.search.cells.edges
        cell = np.clip(edges.searchsorted(x, "right") - 1, 0, len(edges) - 2)
        result = np.where(np.isnan(x), np.nan, self._log_heights[cell])
        for end in self.ends:
            past = end.sign * x > end.sign * end.start
            result[past] = end.log_density(x[past])
        return result - math.log1p(sum(end.mass + end.shelf for end in self.ends))

    def __repr__(self) -> str:
        rows = zip(self.edges, self.edges[1:], self.counts[:_MOST_PRINTED], strict=False)
        lines = [f"  {low:12.6g} to {high:<12.6g} {count:g}" for low, high, count in rows]
        more = [f"  ... and {len(self.counts) - len(lines)} more"] * (len(self.counts) > len(lines))
        title = f"{self.candidates[0].name} of {self.counts.sum():,.0f} values"
        return "\n".join([title, *lines, *more, repr(self.codelength)])

    def to_dict(self) -> dict[str, Any]:
        return {
            "edges": self.edges.tolist(),
            "counts": self.counts.tolist(),
            "densities": self.densities.tolist(),
            "precision": self.precision,
            "codelength": self.codelength.to_dict(),
        }

    def plot(self, ax: Any = None, name: Any = None) -> Any:
        """Draw the bins and the averaged density, on log scales if the tails need them."""
        from mmlfit.plots.histograms import plot_histogram

        heights = np.exp(self._log_heights)
        return plot_histogram(self.edges, self.counts, self.search.cells.edges, heights, name, ax)

    @cached_property
    def _log_heights(self) -> FloatArray:
        masses = np.maximum(average_masses(self.search, len(self.counts)), TINY)
        return np.log(masses) - np.log(self.search.cells.widths)


def find_bins(x: Any, range: Any = None, weights: Any = None, precision: Any = None) -> Binning:
    sample = sorted_values(x, weights, range, precision)
    cells = make_cells(sample)
    search = BinSearch(cells, sample.step)
    candidates = search.run()
    edges = cells.edges[candidates[0].model.bounds]
    counts, widths = sample.counts(edges), np.diff(edges)
    ends = find_end(sample, -1, widths[0], counts[0]), find_end(sample, 1, widths[-1], counts[-1])
    edges[[0, -1]] = ends[0].edge, ends[1].edge
    return Binning(edges, counts, sample.step or None, candidates, search, ends)
