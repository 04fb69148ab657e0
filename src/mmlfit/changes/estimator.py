"""The `ChangePoints` estimator."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mmlfit.changes.detect import Detector
from mmlfit.changes.result import Changes, Names
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate
from mmlfit.tables.indexes import index_stamps


class ChangePoints(BaseEstimator):
    """Find the changes in a series by the shortest message, with no penalty to choose.

    Parameters
    ----------
    segments : "auto", "level", "line", "bend", "variance", "counts", "binary" or "intermittent"
        What may change. Lines may step or bend, and with "bend" always meet. A change of
        "variance" may move the level too. "intermittent" values are mostly zero.
    noise : "auto", "white", "autocorrelated" or "heavy-tailed"
    n_changes : int, optional
        The number of changes, if it is known.
    min_size : int
        The fewest values in a segment.
    season_length : int, optional
        The period of a pattern that all segments share; 1 for none. By default the periods
        that a date index suggests are tried, and failing those the values show one.

    Attributes
    ----------
    change_points_ : (k,) the 0-based index of each new segment's first value.
    intervals_ : (k, 2) the first and last index of each change's 95% posterior interval.
    savings_ : (k,) the nats by which each change shortens the message.
    changes_ : a dict for each change. ``changed`` lists what did, clearest first, each with its
        ``what``, ``column``, ``before`` and ``after``; ``columns`` and ``text`` sum those up.
    outline_ : where the noise wanders, the cuts of a few straight pieces that describe the shape,
        and are no evidence of a change. Otherwise it equals ``change_points_``.
    change_times_, interval_times_ : the same places as dates, if y has a date index; else None.
    segments_ : a dict for each segment: ``start``, ``end`` (exclusive), ``level``, ``sd`` and,
        for lines, ``slope`` (``level`` is then at the start). With X, ``coefficients``, and
        ``level`` is the intercept. With several columns, lists.
    segment_type_, noise_type_, scale_, params_ : the family chosen, and the noise's parameters.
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

    def fit(self, y: Any, X: Any = None) -> "ChangePoints":
        """``y`` is a series, or (n, columns) of series that change together. NaN is a gap.

        With ``X``, (n,) or (n, regressors), the regression of y on X is what changes.
        """
        times, zone = index_stamps(y) or (None, None)
        detector = Detector(
            self.segments, self.noise, self.n_changes, self.min_size, self.season_length
        )
        self.result_ = detector(y, times, zone, _aligned(X, y), Names(_names(y), _names(X)))
        self.change_points_ = self.result_.change_points
        self.change_times_ = None if times is None else y.index[self.change_points_]
        self._index = None if times is None else y.index
        return self

    # The rest is worked out when it is first read.

    @property
    def intervals_(self) -> IntArray:
        return self._result().intervals

    @property
    def interval_times_(self) -> Any:
        intervals = self.intervals_
        return None if self._index is None else np.asarray(self._index)[intervals]

    @property
    def savings_(self) -> FloatArray:
        return self._result().savings

    @property
    def segments_(self) -> list[dict[str, Any]]:
        return self._result().model.segments

    @property
    def params_(self) -> dict[str, Any]:
        return self._result().model.params

    @property
    def segment_type_(self) -> str:
        return self._result().model.label.segment_type

    @property
    def noise_type_(self) -> str:
        return self._result().model.label.noise_type

    @property
    def scale_(self) -> str:
        return self._result().model.scale

    @property
    def changes_(self) -> list[dict[str, Any]]:
        return self._result().changes

    @property
    def outline_(self) -> IntArray:
        return self._result().outline_cuts

    @property
    def candidates_(self) -> list[Candidate]:
        return self._result().candidates

    @property
    def codelength_(self) -> Codelength:
        return self._result().codelength

    def fit_predict(self, y: Any, X: Any = None) -> IntArray:
        """Fit, and return the change points."""
        return self.fit(y, X).change_points_

    def fitted_values(self) -> FloatArray:
        """The segments' mean, with any season, at each row of y that is not all gaps."""
        means = self._result().model.means()
        return means[:, 0] if means.shape[1] == 1 else means

    def to_dict(self) -> dict[str, Any]:
        return self._result().to_dict()

    def plot(self, ax: Any = None) -> Any:
        """Draw the series with its segments, and each change with its interval."""
        return self._result().plot(ax)

    def __str__(self) -> str:
        return repr(getattr(self, "result_", self))

    def _result(self) -> Changes:
        check_is_fitted(self)
        return self.result_


def _names(table: Any) -> list[Any]:
    """Those of a frame's columns, or of a series. Any but whole numbers become text."""
    names = getattr(table, "columns", [getattr(table, "name", None)])
    return [
        name if isinstance(name, int) else str(name)
        for name in names
        if name is not None and name != ""
    ]


def _aligned(X: Any, y: Any) -> Any:
    """Rows that pandas labels alike, in another order, are matched by their labels."""
    ours, theirs = (getattr(table, "index", table) for table in (y, X))
    if not (hasattr(ours, "equals") and hasattr(theirs, "equals")) or ours.equals(theirs):
        return X
    return X.loc[ours] if theirs.is_unique and ours.isin(theirs).all() else X
