"""The `ChangePoints` estimator."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mmlfit.changes.detect import Detector
from mmlfit.changes.result import Changes
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate
from mmlfit.tables.indexes import index_stamps


class ChangePoints(BaseEstimator):
    """Find the changes in a series by the shortest message, with no penalty to choose.

    Parameters
    ----------
    segments : "auto", "level", "line", "variance", "counts" or "binary"
        What may change. A "variance" segment has its own level too.
    noise : "auto", "white", "autocorrelated" or "heavy-tailed"
    n_changes : int, optional
        The number of changes, if it is known.
    min_size : int
        The fewest values in a segment.
    season_length : int, optional
        The period of a pattern that all segments share; 1 for none. By default the periods
        that a date index suggests are tried.

    Attributes
    ----------
    change_points_ : (k,) the 0-based index of each new segment's first value.
    intervals_ : (k, 2) the first and last index of each change's 95% posterior interval.
    savings_ : (k,) the nats by which each change shortens the message.
    change_times_, interval_times_ : the same places as dates, if y has a date index; else None.
    segments_ : a dict for each segment: ``start``, ``end`` (exclusive), ``level``, ``sd`` and,
        for lines, ``slope`` (``level`` is then at the start). With several columns, lists.
    segment_type_, noise_type_, params_ : the family chosen, and the noise's parameters.
    codelength_, candidates_ : the message, and every model that was scored.
    """

    def __init__(
        self,
        segments: str = "auto",
        noise: str = "auto",
        *,
        n_changes: int | None = None,
        min_size: int = 2,
        season_length: int | None = None,
    ) -> None:
        self.segments = segments
        self.noise = noise
        self.n_changes = n_changes
        self.min_size = min_size
        self.season_length = season_length

    def fit(self, y: Any, _: Any = None) -> "ChangePoints":
        """``y`` is a series, or (n, columns) of series that change together. NaN is a gap."""
        times, zone = index_stamps(y) or (None, None)
        self.result_ = found = Detector(**self.get_params())(y, times, zone)
        model, self.intervals_, self.savings_ = found.model, found.intervals, found.savings
        self.change_points_, self.segments_ = model.change_points, model.segments
        self.segment_type_, self.noise_type_ = model.family.segments.name, model.family.noise_name
        self.params_ = model.params
        self.change_times_ = None if times is None else y.index[model.change_points]
        self.interval_times_ = None if times is None else np.asarray(y.index)[found.intervals]
        self._names = list(getattr(y, "columns", [getattr(y, "name", None)]))
        return self

    @property
    def candidates_(self) -> list[Candidate]:
        return self._result().candidates

    @property
    def codelength_(self) -> Codelength:
        return self._result().codelength

    def fit_predict(self, y: Any) -> IntArray:
        """Fit, and return the change points."""
        return self.fit(y).change_points_

    def fitted_values(self) -> FloatArray:
        """The segments' mean, with any season, at each row of y that is not all gaps."""
        means = self._result().model.means(self.result_.data)
        return means[:, 0] if means.shape[1] == 1 else means

    def to_dict(self) -> dict[str, Any]:
        return self._result().to_dict()

    def plot(self, ax: Any = None) -> Any:
        """Draw the series with its segments, and each change with its interval."""
        return self._result().plot(ax, self._names)

    def __str__(self) -> str:
        return repr(getattr(self, "result_", self))

    def _result(self) -> Changes:
        check_is_fitted(self)
        return self.result_
