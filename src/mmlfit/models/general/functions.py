"""A model given as a log-likelihood, with a divergence or a simulator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.models.contract import Problem
from mmlfit.models.general import calls
from mmlfit.models.layout import Layout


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
    def __init__(
        self, y: FloatArray, layout: Layout, functions: Functions, X: Any, precision: float | None
    ) -> None:
        super().__init__(y, layout, precision)
        self.functions, self.X, self.discrete = functions, X, functions.discrete
        self.y.flags.writeable = False
        self._wanted = {
            name: [extra for extra in ("n", "X") if calls.wants(function, extra)]
            for name, function in vars(functions).items()
            if callable(function)
        }
        self.term_count = self.terms(y, calls.probe_points(layout, y.shape)).shape[1]

    def call(self, name: str, points: FloatArray, /, *leading: Any, **values: Any) -> FloatArray:
        """Call one of the user's functions, with n and X if it names them."""
        extras = {"n": self.n, "X": self.X}
        wanted = {key: extras[key] for key in self._wanted[name] if extras[key] is not None}
        function = getattr(self.functions, name)
        return calls.guarded(
            lambda: np.asarray(function(*leading, **wanted | values), dtype=np.float64),
            name,
            self.layout,
            points,
        )

    def terms(self, y: FloatArray, points: FloatArray) -> FloatArray:
        """The log-likelihood of any data, as (m, terms)."""
        parts = []
        for block in calls.blocks(points, y.size):
            terms = self.call("log_likelihood", block, y, **calls.keywords(self.layout, block))
            if terms.shape[:1] != (len(block),) or terms.size > len(block) * y.size:
                calls.wrong_shape(
                    "log_likelihood", terms.shape, "(m,) or (m, n)", self.layout, block
                )
            terms = terms.reshape(len(block), -1)
            undefined = ~(terms.sum(axis=1) < np.inf)
            if undefined.any():
                calls.refuse_undefined(
                    "log_likelihood gives NaN or +inf", self.layout, block[undefined]
                )
                terms = np.where(undefined[:, None], -np.inf, terms)
            parts.append(terms)
        return np.concatenate(parts)

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        sums = [
            self.terms(self.y, block).sum(axis=1) for block in calls.blocks(points, self.y.size)
        ]
        return np.concatenate(sums) + self.log_cell * self.y.size / self.n

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        own, parts = calls.keywords(self.layout, stated[None]), []
        for block in calls.blocks(points, self.y.size):
            values = self.call("divergence", block, own, calls.keywords(self.layout, block))
            if values.shape not in ((len(block),), (len(block), 1)):
                calls.wrong_shape("divergence", values.shape, "(m,)", self.layout, block)
            parts.append(values.ravel())
        values = np.concatenate(parts)
        undefined = ~(values > -1e-6 * self.n)
        if undefined.any():
            problem = f"divergence from {self.layout.named(stated)} is NaN or negative"
            calls.refuse_undefined(problem, self.layout, points[undefined])
        return np.where(undefined, np.inf, values)

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        if self.functions.simulate is None:
            raise ValueError("to simulate from this model, give from_functions simulate=")
        y = self.call("simulate", stated[None], rng, **self.layout.named(stated))
        if y.shape != self.y.shape or not np.isfinite(y).all():
            found = f"shape {y.shape}" if y.shape != self.y.shape else "NaN or inf"
            raise ValueError(
                f"simulate gives {found} at {self.layout.named(stated)}; it must give finite "
                f"data shaped like y, {self.y.shape}"
            )
        return y

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        if self.functions.predict is None:
            raise ValueError("to predict from this model, give from_functions predict=")
        new = {} if X is None else {"X": calls.as_covariates(X, "X" in self._wanted["predict"])}
        means = self.call("predict", points, **calls.keywords(self.layout, points), **new)
        if means.ndim < 2 or len(means) != len(points):
            calls.wrong_shape("predict", means.shape, "(m, rows)", self.layout, points)
        return means
