"""The `Histogram` estimator."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from mmlfit.core.arrays import FloatArray
from mmlfit.histograms.binning import Binning, find_bins


class Histogram(DensityMixin, BaseEstimator):
    """Bins of any width, and a density averaged over all partitions, chosen by length.

    Parameters
    ----------
    range : (low, high), optional
        The outer edges. Values outside are left out, and the density there is 0.
    precision : float, optional
        The step to which values were rounded; by default it is inferred.

    Attributes
    ----------
    edges_, counts_ : as from ``numpy.histogram``.
    densities_ : the bins' heights, whose integral is 1.
    precision_ : the step on which the edges lie, or None if the values are not rounded.
    codelength_, candidates_ : the message, and every number of bins that was scored.
    """

    def __init__(self, range: Any = None, *, precision: float | None = None) -> None:
        self.range = range
        self.precision = precision

    def fit(
        self, x: Any, y: Any = None, sample_weight: Any = None, *, weights: Any = None
    ) -> "Histogram":
        """Missing values are left out. Frequencies may be given under either name."""
        if weights is not None and sample_weight is not None:
            raise ValueError("give weights or sample_weight, not both: they are the same thing")
        weights = sample_weight if weights is None else weights
        self.result_ = found = find_bins(x, self.range, weights, self.precision)
        self.edges_, self.counts_, self.densities_ = found.edges, found.counts, found.densities
        self.precision_ = found.precision
        self.codelength_, self.candidates_ = found.codelength, found.candidates
        self._name = getattr(x, "name", None)
        return self

    def pdf(self, x: Any) -> Any:
        """The averaged density, in the shape of x. Thin tails carry it past the outer edges."""
        points = np.asarray(x, dtype=np.float64)
        return np.exp(self._result().log_pdf(points.ravel())).reshape(points.shape)[()]

    def score_samples(self, x: Any) -> FloatArray:
        """The logarithm of `pdf` at each value of a vector, or of a table of one column."""
        points = np.asarray(x, dtype=np.float64)
        if points.size != len(np.atleast_1d(points)):
            raise ValueError(f"x must be one column of values, but has shape {points.shape}")
        return self._result().log_pdf(points.ravel())

    def score(self, x: Any, y: Any = None) -> float:
        """The log-likelihood of new values."""
        return float(np.nansum(self.score_samples(x)))

    def to_dict(self) -> dict[str, Any]:
        return self._result().to_dict()

    def plot(self, ax: Any = None) -> Any:
        """Draw the bins and the averaged density, on log scales if the tails need them."""
        return self._result().plot(ax, self._name)

    def __str__(self) -> str:
        return repr(getattr(self, "result_", self))

    def _result(self) -> Binning:
        check_is_fitted(self)
        return self.result_
