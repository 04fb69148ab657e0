"""A model given as a log-likelihood, with a divergence or a simulator."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.models.contract import Problem, in_blocks
from mmlfit.models.general import calls
from mmlfit.models.layout import Layout

# How far below zero rounding may take one observation's divergence.
_ROUNDING = 1e-6
# A density that puts more in the typical value's cell, as a normal of half a step does, is not flat
# across it.
_MOST_IN_CELL = 0.5
_TOO_COARSE = (
    "log_likelihood must give the probabilities of the rounded values, with discrete=True: as a "
    "density it is narrower than their precision"
)


@dataclass(frozen=True)
class Functions:
    log_likelihood: Callable[..., Any]
    divergence: Callable[..., Any] | None
    simulate: Callable[..., Any] | None
    predict: Callable[..., Any] | None
    discrete: bool

    def check(self, parameters: Mapping[str, Any]) -> bool:
        """Match the parameters to each function. Return whether any takes covariates."""
        if self.divergence is None and self.simulate is None:
            raise ValueError("from_functions needs divergence= or simulate= beside the likelihood")
        leading = {"log_likelihood": 1, "divergence": 2, "simulate": 1, "predict": 0}
        given = {name: getattr(self, name) for name in leading if getattr(self, name) is not None}
        for name, function in given.items():
            if not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r}")
            own = {} if name == "divergence" else parameters
            calls.check_names(function, own, name, ("n", "X"), skip=leading[name])
        return any(calls.wants(function, "X") for function in given.values())


class FunctionsProblem(Problem):
    likelihood_only: tuple[str, ...] = ("y",)

    def __init__(
        self, y: FloatArray, layout: Layout, functions: Functions, X: Any, precision: float | None
    ) -> None:
        super().__init__(y, layout, precision)
        self.functions, self.X, self.discrete = functions, X, functions.discrete
        self.y.flags.writeable, self.likelihood_cost = False, y.size
        self._wanted = {
            name: [extra for extra in ("n", "X") if calls.wants(function, extra)]
            for name, function in vars(functions).items()
            if callable(function)
        }
        self._singly: dict[str, bool] = {}
        trial = calls.trial_points(layout, y.shape)
        self.term_count = self.terms(y, trial).shape[1]
        if functions.divergence is not None:
            self._rows("divergence", trial, trial[0])
        self.slow = any(self._singly.values())
        self.varying = functions.predict is not None

    def _bound(self, name: str) -> Callable[..., FloatArray]:
        """One of the user's functions, with n and X if it names them."""
        extras = {"n": self.n, "X": self.X}
        wanted = {key: extras[key] for key in self._wanted[name] if extras[key] is not None}
        function = getattr(self.functions, name)
        return lambda *leading, **values: np.asarray(
            function(*leading, **wanted | values), dtype=np.float64
        )

    def _rows(self, name: str, points: FloatArray, leading: Any, **extras: Any) -> FloatArray:
        """A row of results for each point. A function's first use shows how it can be called."""

        def evaluate(points: FloatArray, singly: bool) -> FloatArray:
            layout, bound = self.layout, self._bound(name)

            def function(**values: Any) -> FloatArray:
                if name != "divergence":
                    return bound(*leading, **values, **extras)
                own = layout.named(leading) if singly else calls.keywords(layout, leading[None])
                return bound(own, values)

            if singly:
                results = calls.one_by_one(function, name, layout, points)
                rows = calls.stacked(results, name, layout, points)
            else:
                values = calls.keywords(layout, points)
                rows = calls.guarded(partial(function, **values), name, layout, points)
            self._check_shape(name, rows, points)
            return rows

        if name not in self._singly:
            trial = calls.trial_points(self.layout, self.shape)
            self._singly[name] = calls.needs_single_points(evaluate, trial)
        return evaluate(points, self._singly[name])

    def _check_shape(self, name: str, rows: FloatArray, points: FloatArray) -> None:
        each = math.prod(rows.shape[1:])
        fits, wanted = {
            "log_likelihood": (each <= math.prod(self.shape), "(m,) or (m, n)"),
            "divergence": (each == 1, "(m,)"),
            "predict": (rows.ndim > 1, "(m, rows)"),
        }[name]
        if rows.shape[:1] != (len(points),) or not fits:
            calls.wrong_shape(name, rows.shape, wanted, self.layout, points)

    def terms(self, y: FloatArray, points: FloatArray) -> FloatArray:
        """The log-likelihood of any data, as (m, terms)."""
        return in_blocks(lambda block: self._terms(y, block), points, y.size)

    def _terms(self, y: FloatArray, points: FloatArray) -> FloatArray:
        terms = self._rows("log_likelihood", points, [y]).reshape(len(points), -1)
        undefined = ~(terms.sum(axis=1) < np.inf)
        if not undefined.any():
            return terms
        calls.refuse_undefined("log_likelihood gives NaN or +inf", self.layout, points[undefined])
        return np.where(undefined[:, None], -np.inf, terms)

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        sums = in_blocks(lambda block: self._terms(self.y, block).sum(axis=1), points, self.y.size)
        sums += self.log_cell * self.y.size / self.n
        if self.precision and not self.discrete:
            coarse = points[sums > self.y.size * math.log(_MOST_IN_CELL)]
            calls.refuse_undefined(_TOO_COARSE, self.layout, coarse, advice=False)
        return sums

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        def of_block(block: FloatArray) -> FloatArray:
            return self._rows("divergence", block, stated).ravel()

        values = in_blocks(of_block, points, math.prod(self.shape))
        undefined = ~(values > -_ROUNDING * self.n)
        if undefined.any():
            problem = f"divergence from {self.layout.named(stated)} is NaN or negative"
            calls.refuse_undefined(problem, self.layout, points[undefined])
        return np.where(undefined, np.inf, values)

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        if self.functions.simulate is None:
            raise ValueError("to simulate from this model, give from_functions simulate=")
        draw = partial(self._bound("simulate"), rng, **self.layout.named(stated))
        y = calls.guarded(draw, "simulate", self.layout, stated[None])
        if y.shape != self.shape or not np.isfinite(y).all():
            found = f"shape {y.shape}" if y.shape != self.shape else "NaN or inf"
            raise ValueError(
                f"simulate gives {found} at {self.layout.named(stated)}; it must give finite "
                f"data shaped like y, {self.shape}"
            )
        return y

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        if self.functions.predict is None:
            raise ValueError("to predict from this model, give from_functions predict=")
        new = {} if X is None else {"X": calls.as_covariates(X, "X" in self._wanted["predict"])}
        return self._rows("predict", points, [], **new)
