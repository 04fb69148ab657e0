"""Independent observations from a SciPy distribution whose arguments a function computes."""

import math
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import HUGE
from mmlfit.core.intervals import Intervals
from mmlfit.models.contract import Divergences, Problem, blocks, in_blocks, require
from mmlfit.models.general import calls
from mmlfit.models.general.arguments import ArgumentMap, Function
from mmlfit.models.general.censoring import Censoring, as_intervals, edges, gathered
from mmlfit.models.general.densities import at_columns, log_density, log_masses, too_coarse
from mmlfit.models.general.forms import Arguments, Form
from mmlfit.models.general.nodes import Lattice
from mmlfit.models.general.rules import DivergenceRule, moved
from mmlfit.models.general.surrogate import MOST_DIMENSIONS, Surrogate
from mmlfit.models.layout import Layout

# Numbers that may be kept between the steps of a search.
_MOST_KEPT = 1 << 23
# A search prepares its points once, and uses them for about so many stated points.
_USES = 64
# Points share nodes if they are within so many nats an observation, about half a deviation.
_NEAR = 0.1
# The noise is not known before the fit, but is seldom under this share of the data's spread.
_LEAST_NOISE = 1e-4
# The error of nodes is measured on so many points, against so many times the nodes. A tolerance
# may ask for up to the last multiple.
_ERROR_POINTS, _FINER, _FINEST = 32, 3, 16


class Independent(Problem):
    """Where the observations are identically distributed, each distinct value is visited once.

    y holds plain values, or censored or grouped ones. Of the latter, ``observed`` holds the exact
    values and ``cells`` the rest.
    """

    likelihood_only = ("y", "observed", "cells", "exact", "intervals")
    cells: Intervals | None = None
    surrogate: Surrogate | None = None

    def __init__(
        self, y: Any, layout: Layout, function: Function, X: Any, precision: float | None
    ) -> None:
        intervals = as_intervals(y)
        super().__init__(y if intervals is None else intervals.values, layout, precision)
        self.X, self.map = X, ArgumentMap(function, layout, self.shape, X)
        self.family, self.slow, tried = self.map.family, self.map.singly, self.map.tried
        self.discrete = hasattr(self.family, "pmf")
        self.identical = all(value.shape[1] == 1 for value in tried.values())
        self.varying, censoring = not self.identical, None
        if intervals is not None:
            self._check_rows(intervals, reordered=intervals is not y)
            censoring = self._split(intervals)
        elif self.discrete:
            require(y, y % 1 == 0, f"whole numbers, as {self.family.name} is discrete")
        fixed, size = {k for k, v in tried.items() if len(v) == 1}, math.prod(self.shape)
        self.coarse = not self.discrete and too_coarse(size, precision, _LEAST_NOISE * self.y.std())
        rounded = self.observed.values[: int(self.coarse)]
        lattice = Lattice(rounded[0], precision) if precision and rounded.size else None
        self.rule = DivergenceRule(self.family, fixed, size, self.identical, censoring, lattice)
        # Where the support moves, no nodes can be shared between stated points.
        self.moving = self.rule.nodes > 1 and self._support_moves(tried)
        self.cost = self.columns * (_USES if self.moving else 1)
        summed = self.identical and self.rule.form and not self.coarse
        cells = 0 if self.cells is None else len(self.cells.values)
        self.likelihood_cost = cells + (1 if summed else len(self.observed.values))

    @property
    def columns(self) -> int:
        return self.rule.nodes * (1 if self.identical else self.rule.n)

    @cached_property
    def observed(self) -> Intervals:
        return Intervals.of(self.y, self.precision, grouped=self.identical)

    def _check_rows(self, intervals: Intervals, reordered: bool) -> None:
        if self.identical:
            self.n = int(intervals.counts.sum())
            self.shape = (self.n,)
        elif reordered and not intervals.exact.all():
            raise ValueError(
                "CensoredData sorts its rows by kind, so they cannot be matched with a model that "
                "differs by row: give y as mmlfit.between(low, high), which keeps their order"
            )
        elif (intervals.counts != 1).any():
            raise ValueError("counts need a model that is the same in every row: repeat the rows")

    def _split(self, intervals: Intervals) -> Censoring | None:
        """Part the exact values from the rest, and return how those came to be censored."""
        self.intervals, counts, (low, high) = intervals, intervals.counts, edges(intervals)
        if self.discrete:  # An interval of counts includes both its ends.
            low, high = np.ceil(low), np.floor(high)
            require(self.y, low <= high, f"whole numbers, as {self.family.name} is discrete")
            low, high = low - (low < high) / 2, high + (low < high) / 2
        if self.identical:
            low, high, counts = gathered(low, high, counts)
        self.exact = exact = low == high
        self.observed = Intervals(low[exact], counts[exact]).rounded(self.precision or 0.0)
        if exact.all():
            return None
        ends = np.stack([low, high])[:, ~exact]
        cells = Intervals.between(*(np.floor(ends) if self.discrete else ends))
        self.cells = cells._replace(counts=counts[~exact])
        return Censoring.of(low, high, counts)

    def arguments(self, points: FloatArray) -> Arguments:
        """The family's arguments, each (points or 1, observations or 1)."""
        with np.errstate(all="ignore"):
            return (self.surrogate or self.map).of(points)

    def for_sampling(self) -> Problem:
        smooth = 0 < self.layout.dimension <= MOST_DIMENSIONS and not self.layout.discrete.any()
        if not (self.slow and smooth and hasattr(self, "y")):
            return self
        quick = copy(self)
        quick.surrogate = Surrogate(self.map, self._log_likelihood)
        return quick

    def _log_likelihood(self, arguments: Arguments) -> FloatArray:
        total: Any = 0.0
        if self.cells is not None:
            logs = log_masses(self.family, self.cells, at_columns(arguments, ~self.exact))
            total, arguments = logs @ self.cells.counts, at_columns(arguments, self.exact)
        return total + self.log_probability(arguments) if self.observed.values.size else total

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        def of_block(block: FloatArray) -> FloatArray:
            return np.zeros(len(block)) + self._log_likelihood(self.arguments(block))

        with np.errstate(all="ignore"):
            values = in_blocks(of_block, points, self.likelihood_cost)
        infinite = values == np.inf
        pole = "the data's density is infinite, unless precision= says how they were rounded,"
        calls.refuse_undefined(pole, self.layout, points[infinite], advice=False)
        return -self._defined(np.where(infinite, np.inf, -values), points)

    def log_probability(self, arguments: Arguments) -> FloatArray:
        """Of the exact or rounded values."""
        observed = self.observed
        if self.coarse:
            return log_masses(self.family, observed, arguments) @ observed.counts
        log_cell = self.log_cell * observed.counts.sum() / self.n
        if self.rule.form and (total := self._by_statistics(self.rule.form, arguments)) is not None:
            return total + log_cell
        logs = log_density(self.family, observed.values[None], **arguments)
        return logs @ observed.counts + log_cell

    def _by_statistics(self, form: Form, arguments: Arguments) -> FloatArray | None:
        """None if a value is not inside the support: on its edge only the density will do."""
        values, counts = self.observed.values, self.observed.counts
        middle = values[len(values) // 2] if self.identical else values
        origin = arguments["loc"] if form.fixed else middle
        statistics, base = form.statistics(np.atleast_2d(values - origin), arguments)
        if not np.isfinite(total := (base * counts).sum()):
            return None
        natural, partition = form.natural(moved(arguments, origin))
        for statistic, parameter in zip([*statistics, -1], [*natural, partition], strict=True):
            weights, parameter = np.ravel(statistic * counts), np.atleast_2d(parameter)
            shared = parameter.shape[1] == 1
            total = total + (parameter[:, 0] * weights.sum() if shared else parameter @ weights)
        return total

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        return self._prepared(self.rule, points, stated, keep=False)(stated[None])[0]

    def divergence_to(self, points: FloatArray, near: FloatArray | None = None) -> Divergences:
        if self.moving:
            return super().divergence_to(points)
        if self.rule.nodes > 1 and near is None:
            return lambda stated: in_blocks(partial(self._sharing, points), stated, self.columns)
        keep = len(points) * self.columns <= _MOST_KEPT
        return self._prepared(self.rule, points, points[0] if near is None else near, keep)

    def _sharing(self, points: FloatArray, stated: FloatArray) -> FloatArray:
        """Nodes are slow to place, so those of the first stated point serve all that are near."""
        both = self._prepared(self.rule, np.vstack([points, stated]), stated[0], keep=False)(stated)
        values, apart = both[:, : len(points)], both[0, len(points) :]
        for far in np.flatnonzero(apart > _NEAR * self.n):
            values[far] = self.divergence(stated[far], points)
        return values

    def divergence_error(self, stated: FloatArray, points: FloatArray) -> float:
        if self.rule.nodes == 1:
            return 0.0
        points = points[:: max(len(points) // _ERROR_POINTS, 1)]
        finer = replace(self.rule, fineness=_FINER * self.rule.fineness)
        fine = self._prepared(finer, points, stated, keep=False)(stated[None])[0]
        changes = (fine - self.divergence(stated, points))[np.isfinite(fine)]
        return abs(float(changes.mean())) if changes.size else 0.0

    def simulate_more(self, factor: float) -> bool:
        if self.rule.nodes == 1 or self.rule.fineness >= _FINEST:
            return False
        self.rule = replace(self.rule, fineness=2 * self.rule.fineness)
        return True

    def _prepared(
        self, rule: DivergenceRule, points: FloatArray, near: FloatArray, keep: bool
    ) -> Divergences:
        anchor = self.arguments(near[None])

        def prepare() -> Any:
            # The function is slow to call, so one call serves many blocks of nodes.
            for block in blocks(points, self.columns // self.rule.nodes):
                arguments = self.arguments(block)
                for rows in blocks(np.arange(len(block)), self.columns):
                    part = {k: v[rows] if len(v) > 1 else v for k, v in arguments.items()}
                    yield len(rows), prepared(part)

        with np.errstate(all="ignore"):
            summarised, prepared = rule.around(anchor)
            kept = list(prepare()) if keep else None

        def divergences(stated: FloatArray) -> FloatArray:
            own = anchor if np.array_equal(stated, near[None]) else self.arguments(stated)
            with np.errstate(all="ignore"):
                summary = summarised(own)
                parts = [
                    np.broadcast_to(to(summary), (len(stated), size))
                    for size, to in kept or prepare()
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
            arguments = self.map.of(block)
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
        arguments = self.map.call(points, new if self.X is not None else None)
        means = np.asarray(self.family.mean(**arguments))
        if not np.isfinite(means).all():  # Too heavy a tail for a mean.
            means = np.asarray(self.family.median(**arguments))
        if self.identical:
            return self.for_each_row(np.broadcast_to(means, (len(points), 1)), X)
        return np.broadcast_to(means, (len(points), *means.shape[-len(self.shape) :]))
