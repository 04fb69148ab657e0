"""Two ways for a model of plain columns to resist outliers, each taken only if it is shorter.

A *wild* row's target is sent apart, as in `targets`. A column whose far values do not follow the
others is *held* within limits, in the training rows and in new ones.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.codes import log_choose
from mmlfit.core.ensemble import Ensemble
from mmlfit.regression.design import Design
from mmlfit.regression.likelihoods import Likelihood
from mmlfit.regression.priors import least_squares_floor
from mmlfit.regression.rows import Matrix, Rows, dense
from mmlfit.regression.targets import MOST_WILD, MOST_WILD_PASSES, NumberTarget

Extra = TypeVar("Extra")
Search = Callable[[Rows, Likelihood], tuple[Ensemble[Any], Extra]]

# A value is far if it lies beyond these quantiles of its column by so many times their distance:
# in normal values, over six standard deviations from the mean.
_BULK, _REACH = (0.1, 0.9), 2.0
_GLANCE_ROWS, _GLANCE_REACH = 100, 1.5  # A first look at every column is quick, and errs wide.
# Rows are wild only if they make the noise this many times as large. Milder ones are mostly the
# tail of a skewed target, which belongs in its mean, and they cannot pull a fit far.
_INFLATION = 1.5
# They lie at least this many times as far out as this share of the rows, which is quick to test.
_FAR_OUT, _MOST_ROWS = 4.0, 0.8
_ROWS_PER_COLUMN = 3  # With fewer, a linear model can fit much of any one row.
_NARROW = 64  # With fewer columns, their sums are quicker where each runs along memory.
_ROUNDING = 1e-9  # of a held column's variance: with no more of its own, holding only rescales it


class HeldColumns(NamedTuple):
    """The held columns, each with its least and greatest value."""

    columns: IntArray = np.zeros(0, dtype=np.int64)
    low: FloatArray = np.zeros(0)
    high: FloatArray = np.zeros(0)

    def hold(self, X: Matrix) -> Matrix:
        if not self.columns.size:
            return X
        held = dense(X[:, self.columns]).clip(self.low, self.high)
        if isinstance(X, np.ndarray):
            X = X.copy()
            X[:, self.columns] = held
            return X
        chosen = sparse.eye_array(X.shape[1], format="csr")[self.columns]
        return X - X @ chosen.T @ chosen + sparse.csr_array(held) @ chosen

    def named(self, names: Sequence[str]) -> dict[str, tuple[float, float]]:
        return {names[at]: (float(low), float(high)) for at, low, high in zip(*self, strict=True)}

    def cost(self, width: int) -> float:
        """The length that names them. The limits follow from the columns, which both sides have."""
        count = self.columns.size
        return math.log((count + 1) * (count + 2)) + log_choose(width, count)


class Guarded(NamedTuple, Generic[Extra]):
    """What a search returned for the rows so treated, and the ``cost`` of naming the treatment."""

    ensemble: Ensemble[Any]
    extra: Extra
    limits: HeldColumns
    wild: BoolArray
    cost: float

    @property
    def score(self) -> float:
        return self.cost + self.ensemble.candidates[0].score

    def charged(self) -> Ensemble[Any]:
        """With that cost in each candidate's."""
        candidates = self.ensemble.candidates
        charged = (replace(one, model_cost=one.model_cost + self.cost) for one in candidates)
        return replace(self.ensemble, candidates=tuple(charged))


def fit_held(
    rows: Rows,
    likelihood: Likelihood,
    fit: Callable[[Design, Likelihood], Ensemble[Any]],
    robust: bool,
) -> tuple[Ensemble[Any], HeldColumns]:
    """For rows whose wild targets are already gone: only columns are held."""

    def search(held: Rows, noise: Likelihood) -> tuple[Ensemble[Any], None]:
        return fit(Design(held), noise), None

    found = OutlierSearch(rows, lambda _: likelihood, search, robust=robust).run()
    return found.charged(), found.limits


class _RoughLength(NamedTuple):
    log_noise: float
    length: float


@dataclass(frozen=True)
class OutlierSearch(Generic[Extra]):
    """``search`` may overwrite its rows, and ``noise`` gives it their likelihood. A ``flexible``
    winner can bend to reach a wild row, so its rivals are also asked which rows are wild."""

    rows: Rows
    noise: Callable[[Rows], Likelihood]
    search: Search[Extra]
    flexible: bool = False
    wild_targets: bool = False  # Only under plain `NormalNoise`.
    robust: bool = True

    def run(self) -> Guarded[Extra]:
        best = self._attempt(HeldColumns(), np.zeros(self.rows.y.size, dtype=bool))
        if not self.robust:
            return best._replace(cost=0.0)
        for _ in range(MOST_WILD_PASSES + 1):  # One may go to the columns.
            attempts = [self._attempt(*proposal) for proposal in self._proposals(best)]
            if (better := min([best, *attempts], key=lambda one: one.score)) is best:
                break
            best = better
        return best

    @cached_property
    def _far(self) -> HeldColumns:
        return _far_columns(self.rows.X) if self.robust else HeldColumns()

    def _attempt(self, limits: HeldColumns, wild: BoolArray) -> Guarded[Extra]:
        # Both sides can see that no column has far values, and then nothing need be said.
        rows, cost = self.rows, limits.cost(self.rows.X.shape[1]) * bool(self._far.columns.size)
        if self.wild_targets:
            cost += NumberTarget(rows.y, rows.weight, wild).wild_cost
        if wild.any():
            rows = Rows(rows.X[~wild], rows.y[~wild], rows.weight[~wild])
        X = limits.hold(rows.X)
        if isinstance(X, np.ndarray):
            X = X.copy("F" if X.shape[1] < _NARROW else "C")
        rows = replace(rows, X=X)
        return Guarded(*self.search(rows, self.noise(rows)), limits, wild, cost)

    def _proposals(self, best: Guarded[Extra]) -> Iterator[tuple[HeldColumns, BoolArray]]:
        X, far = best.limits.hold(self.rows.X), self._far
        if far.columns.size > best.limits.columns.size:
            held = np.isin(far.columns, best.limits.columns)
            if (more := held | self._worth_holding(best, X, far)).sum() > held.sum():
                yield HeldColumns(far.columns[more], far.low[more], far.high[more]), best.wild
        if not self.wild_targets:
            return
        if (wild := self._wild(best, X)) is not None:
            yield best.limits, wild
        # A model that can pass through a wild row hides it, so the targets are also judged alone.
        hides = self.flexible or _ROWS_PER_COLUMN * X.shape[1] > X.shape[0]
        target = NumberTarget(self.rows.y, self.rows.weight, best.wild)
        noise, nothing = best.ensemble.best.likelihood, np.zeros((1, target.y.size))
        if hides and (alone := _proposed(target, noise, nothing)):
            more = alone[1] | best.wild
            if more.sum() > best.wild.sum() and (wild is None or (more != wild).any()):
                yield best.limits, more
        if self.flexible and best.limits.columns.size:
            # Rows at a limit lie at the edge, where any network can bend to reach them.
            wild = best.wild | (X != self.rows.X).any(axis=1)
            if best.wild.sum() < wild.sum() <= MOST_WILD * wild.size:
                yield best.limits, wild

    def _worth_holding(self, best: Guarded[Extra], X: Matrix, far: HeldColumns) -> BoolArray:
        """By the score test: what the held values would add to a line in the plain ones."""
        rows, model = self.rows, best.ensemble.best
        likelihood = model.likelihood.of_targets(rows.y, rows.weight * ~best.wild)
        slopes, informations = likelihood.derivatives(model.outputs(X))
        plain, gain = rows.X[:, far.columns].T, np.zeros(far.columns.size)
        held = plain.clip(far.low[:, None], far.high[:, None])
        for slope, information in zip(slopes, informations, strict=True):
            line, new = (_standard(values, information) for values in (plain, held))
            new -= line * ((line * new) @ information)[:, None]
            gain += ((new @ slope) ** 2 / (new**2 @ information + _ROUNDING)) / 2
        # Chance alone gains half a nat for each output.
        return gain - len(slopes) / 2 > far._replace(columns=far.columns[:1]).cost(X.shape[1])

    def _wild(self, best: Guarded[Extra], X: Matrix) -> BoolArray | None:
        """The rows that some candidate finds wild: the one whose message that would make
        shortest, with its weights as they are."""
        target, found = NumberTarget(self.rows.y, self.rows.weight, best.wild), []
        for one in best.ensemble.candidates[: None if self.flexible else 1]:
            if proposal := _proposed(target, one.model.likelihood, one.model.outputs(X)):
                found.append((one.score + proposal[0], proposal[1]))
        return min(found, key=lambda pair: pair[0])[1] if found else None


def _proposed(
    target: NumberTarget, noise: Likelihood, outputs: FloatArray
) -> tuple[float, BoolArray] | None:
    """The rows that look wild beside these outputs, after roughly the nats that this would add."""
    hopeful = target.wild.any() or _heavy(noise.residuals(outputs, target.y))
    if not hopeful or not (other := target.with_wild(noise, outputs)):
        return None
    now, then = (_rough(each, noise, outputs) for each in (target, other))
    freed = (target.wild & ~other.wild).any()
    if freed or then.log_noise < now.log_noise - math.log(_INFLATION):
        return then.length - now.length, other.wild
    return None


def _far_columns(X: Matrix) -> HeldColumns:
    """Those with far values, each held at the last that are not. A sparse column has no bulk."""
    if not isinstance(X, np.ndarray):
        return HeldColumns()
    by_column = np.asfortranarray(X) if X.shape[1] < _NARROW else X
    least, most = by_column.min(axis=0), by_column.max(axis=0)
    low, high = _fences(X[:: len(X) // _GLANCE_ROWS + 1], _GLANCE_REACH)
    columns = np.flatnonzero((least < low) | (most > high))
    if not columns.size:
        return HeldColumns()
    values = by_column[:, columns]
    low, high = _fences(values, _REACH)
    far = (least[columns] < low) | (most[columns] > high)
    values, low, high = values[:, far], low[far], high[far]
    inner = np.where((low <= values) & (values <= high), values, np.nan)
    return HeldColumns(columns[far], np.fmin.reduce(inner), np.fmax.reduce(inner))


def _fences(X: FloatArray, reach: float) -> tuple[FloatArray, FloatArray]:
    """Where nearly all of a column is one value, its others are what it has to say."""
    low, high = np.sort(X, axis=0)[[round(share * (len(X) - 1)) for share in _BULK]]
    margin = np.where(low < high, reach * (high - low), np.inf)
    return low - margin, high + margin


def _standard(values: FloatArray, weight: FloatArray) -> FloatArray:
    """Each row with a weighted mean of 0 and a weighted sum of squares of 1, or else all zeros."""
    values = values / np.abs(values).max(axis=1, keepdims=True)  # keeps the squares in range
    values -= (values @ weight / weight.sum())[:, None]
    norms = np.sqrt(values**2 @ weight)[:, None]
    return values / np.where(norms, norms, 1)


def _heavy(residuals: FloatArray) -> bool:
    """Whether the rows that could be wild inflate the noise enough."""
    squares = residuals**2
    bulk = np.partition(squares, at := int(_MOST_ROWS * (squares.size - 1)))[at]
    return bool(squares.sum() > _INFLATION**2 * (squares @ (squares <= _FAR_OUT**2 * bulk)))


def _rough(target: NumberTarget, likelihood: Likelihood, outputs: FloatArray) -> _RoughLength:
    """The noise that suits the tame rows, and the targets' length given the outputs."""
    tame = ~target.wild
    weight, misses = target.weight[tame], likelihood.residuals(outputs, target.y)[tame]
    n = weight.sum()
    spread = np.hypot.reduce(misses * np.sqrt(weight), initial=math.sqrt(least_squares_floor(n)))
    log_noise = math.log(spread) + math.log(likelihood.scale) - math.log(n) / 2
    return _RoughLength(
        log_noise, target.wild_cost + n * (log_noise + math.log(math.tau * math.e) / 2)
    )
