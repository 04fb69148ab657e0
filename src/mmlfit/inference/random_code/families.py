"""What a message needs of each family: samplers for its priors, and its data's law at a draw.

Only a family's public parameters are read, so its likelihood may be rewritten without harm.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.inference.random_code import laws
from mmlfit.inference.random_code.arithmetic import product
from mmlfit.inference.random_code.envelope import Header
from mmlfit.inference.random_code.laws import CellLaw, Laws
from mmlfit.inference.random_code.samplers import PriorSampler, cuts_among, dirichlet, sampler_of
from mmlfit.inference.random_code.stream import Stream
from mmlfit.inference.random_code.tabulated import Tabulated
from mmlfit.models.contract import Family, require_family
from mmlfit.models.custom import Model
from mmlfit.models.general.functions import FunctionsProblem

# The law that all observations share, from the parameters' values and the precision.
_SHARED_LAWS: dict[str, Callable[[dict[str, Any], float], CellLaw]] = {
    "Bernoulli": lambda at, step: laws.table(np.array([1 - at["p"], at["p"]])),
    "Categorical": lambda at, step: laws.table(at["p"]),
    "Poisson": lambda at, step: laws.poisson(at["rate"]),
    "Exponential": lambda at, step: laws.exponential(at["rate"], step),
    "Normal": lambda at, step: laws.normal(at["mean"], at["sd"], step),
}
STANDARD = (*_SHARED_LAWS, "Linear", "Steps", "Bins")


class Scheme:
    """A model as both sides know it: from the header alone, so a sender cannot rely on more."""

    def __init__(self, model: Any, header: Header, X: Any) -> None:
        self.model, self.X, self.name = model, X, family_name(model)
        self.version = header.version
        precision = header.grid.step if header.grid else None
        self.problem = problem = model.without_data(header.shape, X, precision)
        tabulated = isinstance(problem, FunctionsProblem)
        if problem.discrete == bool(header.grid) or tabulated != bool(header.span):
            raise ValueError(f"{model!r} is the wrong model for the message's kind of data")
        self.table = Tabulated(problem, header.span) if header.span else None
        self.samplers = {name: self._sampler(name) for name in problem.layout.priors}

    @property
    def uses_scipy(self) -> bool:
        return self.name == "Model" or any(sampler.guarded for sampler in self.samplers.values())

    def laws_at(self, point: FloatArray) -> Laws:
        """Give the law of any run of the flattened data, under this draw."""
        at, step = self.problem.layout.named(point), self.problem.precision or 1.0
        if self.name == "Model":
            if self.table:
                raw = self.table.laws_at(point)
            else:
                raw = partial(laws.from_scipy, self.problem.distribution(point), step=step)
            return (lambda rows: raw(rows).as_it_stands()) if self.version == 1 else raw
        if self.name in ("Linear", "Steps"):
            means = self._means(at)
            return lambda rows: laws.normal(means[rows], at["sd"], step)
        if self.name == "Bins":
            lengths = _lengths(at["cuts"], self.model.cells)
            law = laws.table(np.repeat(at["mass"] / lengths, lengths))
        else:
            law = _SHARED_LAWS[self.name](at, step)
        return lambda rows: law

    def _means(self, at: dict[str, Any]) -> FloatArray:
        if self.name == "Steps":
            lengths = _lengths(at["cuts"], self.problem.n)
            return np.repeat(np.broadcast_to(at["level"], lengths.shape), lengths)
        X = self.model.X if self.X is None else as_floats(self.X, "X", ndim=(1, 2))
        return product(X.reshape(len(X), -1), np.reshape(at["coef"], (-1, 1)))[:, 0]

    def _sampler(self, name: str) -> PriorSampler:
        prior = self.model.parameters[name]
        if prior is not None and not isinstance(prior, str):
            return sampler_of(name, prior)
        # The defaults that need no data, and Jeffreys priors, are part of the format.
        alpha = 1.0 if prior is None else 0.5
        match self.name, name:
            case "Bernoulli", "p" if prior is None:
                return PriorSampler(Stream.uniform)
            case "Bernoulli", "p":
                from scipy.stats import beta

                return sampler_of(name, beta(alpha, alpha))
            case "Steps", "cuts":
                return cuts_among(self.problem.n - 1)
            case "Bins", "cuts":
                return cuts_among(self.model.cells - 1)
            case ("Categorical", "p") | ("Bins", "mass"):
                return dirichlet(alpha)
        raise ValueError(f"a message cannot use the default prior of {name}: give it a prior")


def family_name(model: Family) -> str:
    """Name a model's family, or refuse it. A subclass may have changed the law, so is refused."""
    kind = type(require_family(model))
    name = "Model" if isinstance(model, Model) else kind.__name__
    if kind.__module__.startswith("mmlfit.") and name in (*STANDARD, "Model"):
        return name
    raise ValueError(
        f"the random code serves independent observations, from {', '.join(STANDARD)} or "
        f"Model, and not {model!r}"
    )


def _lengths(cuts: Any, total: int) -> np.ndarray:
    return np.diff(np.concatenate([[0], np.ravel(cuts), [total]])).astype(np.int64)
