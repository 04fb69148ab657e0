"""The fitted segments in plain arrays, and from those what each change changed."""

import math
from typing import Any, NamedTuple

import numpy as np

from mmlfit.changes.data import StandardSeries
from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.kernels.pruning import prune

# A quantity is said to have changed if its squared z-score is above this, plus twice the logarithm
# of the number of quantities. Chance then adds one to about one change in twenty.
_SURE = 4.0
_LEVEL, _SLOPE, _COEFFICIENTS = range(3)
SIDES = slice(-1), slice(1, None)
"""The segments before each cut, and those after."""


class Pieces(NamedTuple):
    """In working units. Arrays have the segments, or the cuts, first and then the columns.

    ``firsts`` ends with the level at a segment's first row, its slope for each tick, and any
    coefficients. ``shifts`` are the changes in those, with a ``covariance`` that is 0 for any that
    a cut leaves alone. ``sd`` is the scatter about the segments. ``noise`` is the sd that may
    change where a cut is ``respread``: that of one step, if the noise wanders. There a level is
    no guide to the values, so ``landings`` has those at the cuts. ``curve``, (columns, n), is the
    mean if it is no line. ``zeros`` is the share of a much repeated value.
    """

    bounds: IntArray
    firsts: FloatArray
    shifts: FloatArray
    covariance: FloatArray
    rows: FloatArray
    sd: FloatArray
    noise: FloatArray
    respread: BoolArray
    sloped: bool
    landings: FloatArray | None = None
    curve: FloatArray | None = None
    zeros: FloatArray | None = None

    def means(self, data: StandardSeries) -> FloatArray:
        if self.curve is not None:
            return self.curve
        rows = np.repeat(np.arange(len(self.firsts)), np.diff(self.bounds))
        since = data.positions() - data.positions()[self.bounds[rows]]
        return self.firsts[rows, :, _LEVEL].T + self.firsts[rows, :, _SLOPE].T * since

    def segments(self, data: StandardSeries) -> dict[str, FloatArray]:
        """What users read of each segment, in their own units."""
        found = _in_y(self.firsts, data)
        if not self.sloped:
            del found["slope"]
        elif data.rewriting.logged:
            found["growth"] = np.expm1(found["slope"] / found["level"])
        middles = self.firsts[..., _LEVEL] + self.firsts[..., _SLOPE] * self.rows / 2
        found["sd"] = data.sd_in_y(self.sd, middles)
        if self.zeros is not None:
            found["zeros"] = self.zeros
        if self.rows.min() == 0:
            for values in found.values():
                values[self.rows == 0] = np.nan
        return found

    def changed(self, data: StandardSeries) -> list[list[dict[str, Any]]]:
        """For each cut, the quantities that changed, clearest first."""
        before, after = self.firsts[:-1].copy(), self.firsts[1:].copy()
        lengths = np.diff(data.positions()[self.bounds[:-1]])[:, None]
        before[..., _LEVEL] += before[..., _SLOPE] * lengths
        if self.landings is not None:
            after[..., _LEVEL] = self.landings
            before[..., _LEVEL] = self.landings - self.shifts[..., _LEVEL]
        sides = [_in_y(side, data) for side in (before, after)]
        for side, states, rows in zip(sides, (before, after), SIDES, strict=True):
            side["spread"] = data.sd_in_y(self.noise[rows], states[..., _LEVEL])
            side["zeros"] = side["spread"] if self.zeros is None else self.zeros[rows]
        transform = _to_columns(data, self.firsts.shape[2])
        found = []
        for j in range(len(after)):
            entries = []
            for name, column, term in self._clearest(j, transform):
                place = (j, column) if term is None else (j, column, term)
                old, new = (float(side[name][place]) for side in sides)
                entry: dict[str, Any] = {
                    "what": name.removesuffix("s") if term is not None else name
                }
                entry |= {"column": column, "before": old, "after": new}
                entries.append(entry if term is None else entry | {"regressor": term})
            found.append(entries)
        return found

    def _clearest(self, j: int, transform: FloatArray) -> list[tuple[str, int, int | None]]:
        """Set to 0, one by one, the shifts that the others can stand in for at little cost."""
        columns, size = self.shifts.shape[1:]
        terms: list[tuple[str, int | None]] = [("level", None), ("slope", None)]
        terms += [("coefficients", term) for term in range(size - _COEFFICIENTS)]
        names = [(name, c, term) for c in range(columns) for name, term in terms]
        blocks = np.einsum("cd,cab->cadb", np.eye(columns), self.covariance[j]).reshape(
            len(names), -1
        )
        shifts, covariance = transform @ self.shifts[j].ravel(), transform @ blocks @ transform.T
        scores = self._other_scores(j)
        names += [(name, c, None) for name in scores for c in range(columns)]
        shifts = np.concatenate([shifts, *scores.values()])
        whole = np.eye(len(shifts))
        whole[: len(covariance), : len(covariance)] = covariance
        moved = np.flatnonzero(np.diag(whole) > 0)
        if len(moved) < 2:
            return [names[i] for i in moved] or names[:1]
        sd = np.sqrt(np.diag(whole)[moved])
        pruning = prune(
            whole[np.ix_(moved, moved)] / np.outer(sd, sd), shifts[moved] / sd, (len(sd), 1)
        )
        price = _SURE + 2 * math.log(len(moved))
        gone = np.argmin(pruning.squares - price * np.arange(len(moved)))
        return [names[i] for i in moved[pruning.order[gone:][::-1]]]

    def _other_scores(self, j: int) -> dict[str, FloatArray]:
        """The z-scores of changes in each column's spread and share of zeros."""
        scores, rows = {}, np.maximum(self.rows[j : j + 2], 1)
        if self.respread[j]:
            ratio = (self.noise[j + 1] + 1e-300) / (self.noise[j] + 1e-300)
            scores["spread"] = np.log(ratio) / np.sqrt((0.5 / rows).sum(axis=0))
        if self.zeros is not None:
            angles = np.arcsin(np.sqrt(self.zeros[j : j + 2]))
            scores["zeros"] = (angles[1] - angles[0]) / np.sqrt((0.25 / rows).sum(axis=0))
        return scores


def _to_columns(data: StandardSeries, size: int) -> Any:
    """From working shifts to those of the users' columns, with the level where regressors are 0."""
    terms, mixing = np.eye(size), data.rewriting.mixing
    if data.regressors:
        terms[_LEVEL, _COEFFICIENTS:] = -data.regressors.origin / data.regressors.unit
    return np.kron(np.eye(len(data.unit)) if mixing is None else mixing, terms)


def _in_y(states: FloatArray, data: StandardSeries) -> dict[str, FloatArray]:
    mixing = data.rewriting.mixing
    states = (states if mixing is None else mixing @ states) * data.unit[:, None]
    found = {"level": states[..., _LEVEL] + data.origin, "slope": states[..., _SLOPE]}
    if data.rewriting.logged:
        found["level"] = np.exp(found["level"])
        found["slope"] *= found["level"]
    if data.regressors:
        found["coefficients"] = states[..., _COEFFICIENTS:] / data.regressors.unit
        found["level"] -= found["coefficients"] @ data.regressors.origin
    return found
