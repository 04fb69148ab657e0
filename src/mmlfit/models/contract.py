"""The model contract: what `codelength`, `fit` and `compare` need from a model.

A `Family` is what users write. Given data it makes a `Problem`, which works on *points*: float
arrays of shape (m, width) that hold the free parameters in natural units, as its `Layout` lays
them out. A *stated* point is one row, of shape (width,).

A problem must have a likelihood, a divergence and a simulator. Every other method is optional:
where it returns None, the general samplers and search do the work.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.core.ball import Ball, Transform, transform_ball
from mmlfit.core.intervals import Intervals
from mmlfit.core.progress import track
from mmlfit.models.layout import Layout
from mmlfit.models.scipy_families import describe

Divergences = Callable[[FloatArray], FloatArray]
"""From s stated points, (s, width), to their divergences from m fixed points, (s, m)."""

FINE_NOISE = 0.7
"""In steps of the precision. From this sd on, a normal's density times the step sums to 1 within
0.0001, and so is a code for rounded values."""

COARSE_NOISE = 0.5
"""Below this sd, that sum is out by over 1%, and soon by any amount."""

# Numbers in one call: enough to hide SciPy's overhead, few enough to stay in the cache.
_BLOCK = 1 << 18


class Problem(ABC):
    """A model with its data. ``precision`` is the width to which continuous data are recorded."""

    discrete = False
    """Whether the data are counts or categories, so that the likelihood needs no precision."""

    unimodal = False
    """Whether the likelihood and the divergence have one basin each, so that a grid finds it."""

    start: FloatArray | None = None
    """Points near the basin of a unimodal problem, if any are known."""

    cost = 1
    """The numbers that one point's divergence needs. A search keeps fewer points if it is high."""

    likelihood_cost = 1
    """The same for its likelihood. The posterior's first sample is smaller if it is high."""

    slow = False
    """Whether each point takes a call of its own, so that samples should be small."""

    varying = False
    """Whether the expected data differ by row. A fit then keeps y, to draw it beside them."""

    intervals: Intervals | None = None
    """The data, if they are censored or grouped. y then holds a value for each interval."""

    likelihood_only: tuple[str, ...] = ()
    """The attributes, such as ``"y"``, that only the likelihood reads. A fit lets go of them."""

    seed = 0
    """Set before use; it seeds a divergence that is estimated by simulation."""

    def __init__(self, y: FloatArray, layout: Layout, precision: float | None = None) -> None:
        self.y, self.n, self.shape = y, len(y), np.shape(y)
        self.layout, self.precision = layout, precision

    @property
    def log_cell(self) -> float:
        """What turns the log-density of finely recorded data into a log-probability."""
        return 0.0 if self.discrete or not self.precision else self.n * math.log(self.precision)

    def without_likelihood(self) -> Self:
        """A copy that is smaller by the attributes in `likelihood_only`."""
        lean = copy(self)
        for name in self.likelihood_only:
            vars(lean).pop(name, None)
        return lean

    def rounded(self, values: FloatArray) -> FloatArray:
        """Simulated values, as they would have been recorded."""
        if self.discrete or not self.precision:
            return values
        return np.rint(values / self.precision) * self.precision

    def for_each_row(self, means: FloatArray, X: Any) -> FloatArray:
        """Predictions, for a model whose expectation, (m, 1), is the same at any covariates."""
        return np.repeat(means, self.n if X is None else len(X), axis=1)

    @abstractmethod
    def log_likelihood(self, points: FloatArray) -> FloatArray:
        """``ln p(y | point)``, shape (m,), at the precision if there is one. It may be -inf."""

    @abstractmethod
    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        """``KL(stated || point)`` over all n observations, shape (m,). It may be inf."""

    @abstractmethod
    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One new data set, shaped like y."""

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        """The expected data at each point, (m, rows): at covariates X, or as observed if None."""
        raise ValueError("this model makes no predictions; simulate() draws data from it")

    def distribution(self, stated: FloatArray) -> Any:
        """The frozen SciPy distribution of independent observations; it broadcasts against y."""
        return None

    def divergence_to(self, points: FloatArray, near: FloatArray | None = None) -> Divergences:
        """Prepare fixed points for many stated ones, all close to ``near`` if that is given."""
        return lambda stated: np.array([self.divergence(row, points) for row in stated])

    def transform(self, stated: FloatArray) -> Transform | None:
        """``b -> ln E_prior exp(-b D)`` for the divergence D from the stated point."""
        return None

    def ball(self, stated: FloatArray) -> Ball | None:
        """The best ball around the stated point."""
        log_z = self.transform(stated)
        return None if log_z is None else transform_ball(log_z)

    def likelihood_transform(self) -> Transform | None:
        """``b -> ln E_prior p(y | point)**b``, which gives MMLD and the one-part length."""
        return None

    def one_part(self) -> float | None:
        """The length of the Bayes mixture code, ``-ln E_prior p(y | point)``."""
        log_z = self.likelihood_transform()
        return None if log_z is None else -float(log_z(np.ones(1, dtype=np.complex128))[0].real)

    def posterior(self, size: int, rng: np.random.Generator) -> FloatArray | None:
        """Independent draws from the posterior."""
        return None

    def tilted(self, stated: FloatArray, size: int, rng: np.random.Generator) -> FloatArray | None:
        """Independent draws from the prior times ``exp(-D)``, from which the ball is sampled."""
        return None

    def estimate(self, draws: FloatArray) -> FloatArray | None:
        """The point with the shortest MML08 message, by a search from these posterior draws."""
        return None

    def log_fisher(self, stated: FloatArray) -> float | None:
        """``ln det`` of the Fisher matrix in the layout's latent coordinates; -inf if singular."""
        return None

    def without_scale(self) -> "ScaleFree | None":
        """For normal data whose last parameter, ``sd``, has the default prior: all but that."""
        return None

    def for_sampling(self) -> "Problem":
        """A quicker problem for samplers, whose energies may each err by a tenth of a nat."""
        return self

    def divergence_error(self, stated: FloatArray, points: FloatArray) -> float:
        """The error of the mean divergence to these points, if it is simulated or on nodes."""
        return 0.0

    def simulate_more(self, factor: float) -> bool:
        """Base such a divergence on so many times the work. Return whether it grew."""
        return False


class ScaleFree(Problem):
    """A few smooth parameters, whose likelihood and divergence are at the ``sd`` best for each."""

    @abstractmethod
    def with_scale(self, points: FloatArray) -> FloatArray:
        """The whole model's points, each with its likeliest ``sd``."""


class Family(ABC):
    """A model as users write it.

    ``parameters`` holds each one as it was given: a number, a frozen SciPy distribution,
    ``"jeffreys"``, or None for the default prior.
    """

    scaled_defaults: tuple[str, ...] = ()
    """The parameters whose default priors follow the data's location and scale."""

    takes_covariates = False
    """Whether `given` wants X."""

    def __init__(self, **parameters: Any) -> None:
        self.parameters = parameters

    @abstractmethod
    def given(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        """Check the data, and bind them."""

    def given_censored(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        """As `given`, for SciPy's ``CensoredData`` or `Intervals`."""
        raise ValueError(
            f"{self!r} takes no censored or grouped data; Normal, Exponential, Poisson, Linear "
            "and a Model that returns a SciPy distribution do"
        )

    def without_data(self, n: int, X: Any = None, precision: float | None = None) -> Problem:
        """The problem as a receiver knows it: all but the likelihood, since y is a placeholder."""
        for name in self.scaled_defaults:
            if self.parameters[name] is None:
                raise ValueError(
                    f"the default prior of {name} follows the data, which a receiver does not "
                    f"have: give {name} a prior or a value"
                )
        return self.given(np.zeros(n), X, precision)

    def observations(self, y: Any, X: Any) -> FloatArray:
        """Check the data of a family that takes no covariates."""
        if X is not None:
            raise ValueError(f"{type(self).__name__} takes no covariates X")
        return as_floats(y)

    def arguments(self) -> list[str]:
        """What the printed form shows before the parameters, such as an order."""
        return []

    def __repr__(self) -> str:
        given = [f"{k}={describe(v)}" for k, v in self.parameters.items() if v is not None]
        return f"{type(self).__name__}({', '.join(self.arguments() + given)})"


def require_family(model: Any) -> Family:
    """Check what a user passed as a model."""
    if not isinstance(model, Family):
        hint = f"{model.__name__}()" if isinstance(model, type) else "Normal() or Model(...)"
        raise TypeError(f"model must come from mmlfit.models, such as {hint}, not {model!r}")
    return model


def blocks(points: np.ndarray, columns: int) -> Iterator[np.ndarray]:
    """Split points so that no array of so many columns for each is large."""
    rows = max(1, _BLOCK // columns)
    if 0 < len(points) <= rows:
        return iter([points])
    return (points[i : i + rows] for i in track(range(0, len(points), rows), "Evaluating"))


def in_blocks(function: Callable[[Any], Any], points: Any, columns: int) -> Any:
    return np.concatenate([function(block) for block in blocks(points, columns)])


def require(y: FloatArray, allowed: np.ndarray, wanted: str) -> None:
    """Name the first observation that the family cannot have produced."""
    if not allowed.all():
        place = int(np.argmin(allowed))
        raise ValueError(f"y must hold {wanted}, but has {y.flat[place]:g} at position {place}")
