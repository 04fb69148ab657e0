"""Independent observations from a SciPy distribution whose arguments a function computes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import HUGE
from mmlfit.core.intervals import Intervals, SciPyTails
from mmlfit.models.contract import Divergences, Problem, blocks, in_blocks, require
from mmlfit.models.general import calls
from mmlfit.models.general.densities import log_density
from mmlfit.models.general.forms import Arguments, Form
from mmlfit.models.general.rules import DivergenceRule, moved
from mmlfit.models.layout import Layout

Function = Callable[..., tuple[Any, dict[str, Any]]]
"""From parameters to a SciPy family and its arguments."""

# Numbers that may be kept between the steps of a search.
_MOST_KEPT = 1 << 23
# A search prepares its points once, and uses them for about so many stated points.
_USES = 64
# In a cell narrower than this share of the data's spread, density times width is as good as exact.
_FINE = 1e-6


class Independent(Problem):
    """Where the observations are identically distributed, each distinct value is visited once."""

    likelihood_only = ("y", "observed")

    def __init__(
        self, y: FloatArray, layout: Layout, function: Function, X: Any, precision: float | None
    ) -> None:
        super().__init__(y, layout, precision)
        self.function, self.X = function, X
        trial = calls.trial_points(layout, y.shape)
        self.family, tried = self._call(trial, X)[0], self.arguments(trial)
        fixed = {name for name, value in tried.items() if len(value) == 1}
        self.identical = all(value.shape[1] == 1 for value in tried.values())
        self.rule = DivergenceRule(self.family, fixed, y.size, self.identical)
        self.discrete = self.rule.discrete
        self.columns = self.rule.nodes * (1 if self.identical else y.size)
        # Where the support moves, no nodes can be shared between stated points.
        self.moving = self.rule.nodes > 1 and self._support_moves(tried)
        self.cost = self.columns * (_USES if self.moving else 1)
        if self.discrete:
            require(y, y % 1 == 0, f"whole numbers, as {self.family.name} is discrete")
        self.coarse = not self.discrete and (precision or 0) > _FINE * y.std()

    @cached_property
    def observed(self) -> Intervals:
        return Intervals.of(self.y, self.precision, grouped=self.identical)

    def arguments(self, points: FloatArray) -> Arguments:
        """The family's arguments, each (points or 1, observations or 1)."""
        arguments, full = {}, (len(points), *self.shape)
        for name, value in self._call(points, self.X)[1].items():
            value = np.asarray(value, dtype=np.float64)
            if value.shape == (len(points), 1) or value.size == 1:
                value = value.reshape(-1, 1)
            elif _fits(value.shape, full):
                count = len(value) if value.ndim == len(full) else 1
                value = np.broadcast_to(value, (count, *full[1:])).reshape(count, -1)
            else:
                wanted = f"one that broadcasts to (m, *y.shape) = {full}"
                what = f"the distribution's {name}"
                calls.wrong_shape(what, value.shape, wanted, self.layout, points)
            arguments[name] = value[:1] if value.strides[0] == 0 else value
        return arguments

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        def of_block(block: FloatArray) -> FloatArray:
            return np.broadcast_to(self.log_probability(self.arguments(block)), len(block))

        summed = self.identical and self.rule.form and not self.coarse
        with np.errstate(all="ignore"):
            values = in_blocks(of_block, points, 1 if summed else len(self.observed.values))
        infinite = values == np.inf
        calls.refuse_undefined("the data's density is infinite", self.layout, points[infinite])
        return -self._defined(np.where(infinite, np.inf, -values), points)

    def log_probability(self, arguments: Arguments) -> FloatArray:
        observed, log_cell = self.observed, self.log_cell * self.y.size / self.n
        if self.coarse:
            return observed.log_likelihood(SciPyTails(self.family, arguments))
        if (form := self.rule.form) is not None:
            return self._by_statistics(form, arguments) + log_cell
        return log_density(self.family, observed.values, **arguments) @ observed.counts + log_cell

    def _by_statistics(self, form: Form, arguments: Arguments) -> FloatArray:
        values, counts, rule = self.observed.values, self.observed.counts, self.rule
        middle = values[len(values) // 2] if self.identical else values
        origin = arguments["loc"] if form.fixed else middle
        statistics, base = form.statistics(np.atleast_2d(values - origin), arguments)
        natural, partition = form.natural(moved(arguments, origin))
        total = (base * counts).sum() - rule.total(partition)
        for statistic, parameter in zip(statistics, natural, strict=True):
            total = total + rule.inner(statistic * (counts * len(counts) / rule.n), parameter)[0]
        return total

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        return self._prepared(points, stated, keep=False)(stated[None])[0]

    def divergence_to(self, points: FloatArray, near: FloatArray | None = None) -> Divergences:
        if self.moving or (self.rule.nodes > 1 and near is None):
            return super().divergence_to(points)
        keep = len(points) * self.columns <= _MOST_KEPT
        return self._prepared(points, points[0] if near is None else near, keep)

    def _prepared(self, points: FloatArray, near: FloatArray, keep: bool) -> Divergences:
        anchor = self.arguments(near[None])

        def prepare() -> Any:
            for block in blocks(points, self.columns):
                yield len(block), self.rule.prepare(self.arguments(block), anchor)

        with np.errstate(all="ignore"):
            kept = list(prepare()) if keep else None

        def divergences(stated: FloatArray) -> FloatArray:
            own = anchor if np.array_equal(stated, near[None]) else self.arguments(stated)
            with np.errstate(all="ignore"):
                parts = [
                    np.broadcast_to(to(own), (len(stated), size)) for size, to in kept or prepare()
                ]
            values = np.hstack(parts)
            if np.isnan(values).any():
                self._defined(values.max(axis=1), stated)
                self._defined(values.max(axis=0), points)
            return np.where(np.isnan(values) | (np.abs(values) > HUGE), np.inf, values)

        return divergences

    def _support_moves(self, arguments: Arguments) -> bool:
        with np.errstate(all="ignore"):
            ends = self.family.support(**arguments)
        return any((end != end[:1]).any() for end in map(np.atleast_2d, ends))

    def _defined(self, energies: FloatArray, points: FloatArray) -> FloatArray:
        """Tell the NaN of invalid arguments, an error, from that of overflow, which means inf."""
        unknown = np.isnan(energies)
        for block in blocks(points[unknown], self.columns):
            arguments = self.arguments(block)
            with np.errstate(all="ignore"):
                invalid = np.isnan(self.family.support(**{**arguments, "loc": 0})[1])
            invalid = (invalid | np.isnan(arguments["loc"])).any(axis=1)
            problem = f"the function gives {self.family.name} a NaN or invalid argument"
            calls.refuse_undefined(problem, self.layout, block[np.resize(invalid, len(block))])
        return np.where(unknown, np.inf, energies)

    def distribution(self, stated: FloatArray) -> Any:
        arguments = self.arguments(stated[None]).items()
        return self.family(
            **{k: v.item() if v.size == 1 else v.reshape(self.shape) for k, v in arguments}
        )

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        frozen = self.distribution(stated)
        if self.discrete:  # Some of SciPy's samplers want their counts as integers.
            return frozen.ppf(1 - rng.random(self.shape)).astype(np.int64)
        return self.rounded(frozen.rvs(self.shape, random_state=rng))

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        new = self.X if X is None else calls.as_covariates(X, self.X is not None or self.identical)
        arguments = self._call(points, new if self.X is not None else None)[1]
        means = np.asarray(self.family.mean(**arguments))
        if not np.isfinite(means).all():  # Too heavy a tail for a mean.
            means = np.asarray(self.family.median(**arguments))
        if self.identical:
            return self.for_each_row(np.broadcast_to(means, (len(points), 1)), X)
        return np.broadcast_to(means, (len(points), *means.shape[-len(self.shape) :]))

    def _call(self, points: FloatArray, X: Any) -> tuple[Any, dict[str, Any]]:
        values = calls.keywords(self.layout, points) | ({} if X is None else {"X": X})
        return calls.guarded(lambda: self.function(**values), "the function", self.layout, points)


def _fits(shape: tuple[int, ...], full: tuple[int, ...]) -> bool:
    pairs = zip(shape[::-1], full[::-1], strict=False)
    return len(shape) <= len(full) and all(size in (1, wanted) for size, wanted in pairs)
