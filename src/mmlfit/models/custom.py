"""Any model that a user writes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mmlfit.core.arrays import as_floats
from mmlfit.models.contract import Family, Problem
from mmlfit.models.general.calls import as_covariates, call_frozen, check_names, pass_through, wants
from mmlfit.models.general.functions import Functions, FunctionsProblem
from mmlfit.models.general.independent import Independent
from mmlfit.models.general.simulated import Simulated
from mmlfit.models.layout import Layout
from mmlfit.models.priors import as_parameter
from mmlfit.models.scipy_families import scipy_signature


class Model(Family):
    """Independent observations from the SciPy distribution that a function returns.

    ``Model(weibull_min, c=lognorm(1), scale=loguniform(0.1, 100))``
    ``Model(lambda a, b, X: norm(a * np.exp(-b * X), 0.1), a=norm(0, 5), b=lognorm(1))``

    Each keyword is a parameter's prior, or its known value. The function is called for m points
    at once: a scalar parameter arrives with shape (m, 1), a vector with shape (m, k). If it cannot
    take that, it gets one point at a time, as plain values. An argument named X receives the
    covariates given to `fit` or `predict`.
    """

    def __init__(self, function: Any, /, **parameters: Any) -> None:
        super().__init__()
        self.parameters, self.function = parameters, function
        self.layout = Layout(
            {name: as_parameter(name, value) for name, value in parameters.items()}
        )
        self._check()

    @staticmethod
    def from_functions(
        log_likelihood: Callable[..., Any],
        /,
        divergence: Callable[..., Any] | None = None,
        simulate: Callable[..., Any] | None = None,
        *,
        predict: Callable[..., Any] | None = None,
        discrete: bool = False,
        **parameters: Any,
    ) -> "Model":
        """A model of dependent data or a mixture: a log-likelihood, and one of the next two.

        - ``log_likelihood(y, **parameters)`` gives shape (m,), or better (m, n): each
          observation's log-density given those before it.
        - ``divergence(stated, other)`` takes two dicts of parameters, of one point and of m, and
          gives the Kullback-Leibler divergence over all the data, (m,).
        - ``simulate(rng, **parameters)`` takes one point as plain values, and gives a data set.
          Without ``divergence``, that is estimated from such data sets.
        - ``predict(**parameters)`` gives the expected data, (m, rows).

        Any of them may also name ``n``, the number of observations, and ``X``. ``discrete`` says
        that the likelihood is a probability, not a density.
        """
        functions = Functions(log_likelihood, divergence, simulate, predict, discrete)
        return _FromFunctions(functions, **parameters)

    def _check(self) -> None:
        if hasattr(self.function, "dist") or not callable(self.function):
            raise TypeError(
                "Model needs a SciPy family, such as norm, or a function that returns a "
                "distribution, such as lambda mean: norm(mean, 1)"
            )
        family = hasattr(self.function, "shapes")
        signature = scipy_signature(self.function) if family else self.function
        self.takes_covariates = wants(signature, "X") and "X" not in self.parameters
        check_names(signature, self.parameters, "the function", optional=("X",))

    def arguments(self) -> list[str]:
        name = getattr(self.function, "name", None) or getattr(
            self.function, "__name__", "function"
        )
        return [name.strip("<>")]

    def given(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        y, X = as_floats(y, ndim=(1, 2)), as_covariates(X, self.takes_covariates)
        y = y[:, 0].copy() if y.ndim == 2 and y.shape[1] == 1 else y
        return self._problem(y, X, precision)

    def given_censored(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        return self._problem(y, as_covariates(X, self.takes_covariates), precision)

    def _problem(self, y: Any, X: Any, precision: float | None) -> Problem:
        call = pass_through if hasattr(self.function, "shapes") else call_frozen
        return Independent(y, self.layout, partial(call, self.function), X, precision)


class _FromFunctions(Model):
    def _check(self) -> None:
        self.takes_covariates = self.function.check(self.parameters)

    def arguments(self) -> list[str]:
        return [getattr(self.function.log_likelihood, "__name__", "function").strip("<>")]

    def given_censored(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        return Family.given_censored(self, y, X, precision)

    def _problem(self, y: Any, X: Any, precision: float | None) -> Problem:
        kind = Simulated if self.function.divergence is None else FunctionsProblem
        return kind(y, self.layout, self.function, X, precision)

    def __repr__(self) -> str:
        return super().__repr__().replace("_FromFunctions", "Model.from_functions", 1)
