"""The names and arguments of SciPy's distributions."""

import inspect
from functools import cache
from typing import Any

import numpy as np

# A longer array would crowd the printed form of a model.
_MOST_SHOWN = 6


def scipy_arguments(frozen: Any) -> tuple[str, dict[str, Any]]:
    """A frozen distribution's SciPy name, and all its arguments by name. Else ``("", {})``."""
    if not hasattr(frozen, "dist") or not hasattr(frozen, "kwds"):
        return "", {}
    family = frozen.dist
    bound = scipy_signature(family).bind(*frozen.args, **frozen.kwds)
    bound.apply_defaults()
    return scipy_name(family), dict(bound.arguments)


def as_frozen(given: Any) -> Any:
    """A distribution in any of SciPy's forms, as one with a frozen one's methods. Else as given."""
    if hasattr(given, "icdf"):
        return _from_class(given)
    # These are families without arguments, but their users never freeze them.
    whole = hasattr(given, "freeze") and not given.shapes and not _is_named(given)
    return given() if whole else given


def _from_class(given: Any) -> Any:
    from scipy import stats

    if isinstance(given, stats.Normal):
        return stats.norm(given.mu, given.sigma)
    if isinstance(given, stats.Uniform):
        return stats.uniform(given.a, given.b - given.a)
    discrete = any(kind.__name__ == "DiscreteDistribution" for kind in type(given).__mro__)
    return (_DiscreteClass if discrete else _ContinuousClass)(given)


class _ContinuousClass:
    """One of SciPy's newer distributions, under the older names."""

    def __init__(self, given: Any) -> None:
        self.cdf, self.sf, self.ppf, self.isf = given.cdf, given.ccdf, given.icdf, given.iccdf
        self.support = given.support


class _DiscreteClass(_ContinuousClass):
    def __init__(self, given: Any) -> None:
        super().__init__(given)
        self.pmf = given.pmf


def _is_named(family: Any) -> bool:
    return type(family).__name__.endswith("_gen")


def scipy_name(family: Any) -> str:
    # A user's subclass may reuse a name, and must not be taken for SciPy's own.
    own = type(family).__module__.startswith("scipy.") and _is_named(family)
    return family.name if own else type(family).__name__


def scipy_signature(family: Any) -> inspect.Signature:
    """The arguments of a SciPy family: its shapes, then loc and, if continuous, scale."""
    return _signature(family.shapes or "", hasattr(family, "pdf"))


def describe(given: Any) -> str:
    """A parameter as a user would type it, or its shape where that would be long."""
    if name := scipy_arguments(given)[0]:
        words = [*map(describe, given.args), *(f"{k}={describe(v)}" for k, v in given.kwds.items())]
        return f"{name}({', '.join(words)})"
    if isinstance(given, np.ndarray | list | tuple):
        array = np.asarray(given)
        return str(array.tolist()) if array.size <= _MOST_SHOWN else f"<{array.shape}>"
    if isinstance(given, str):
        return repr(given)
    if isinstance(given, int | float | np.number):
        return f"{given:g}"
    if hasattr(given, "icdf") and "\n" not in (text := str(given)):
        return text
    return type(given).__name__.removesuffix("_frozen")


@cache
def _signature(shapes: str, continuous: bool) -> inspect.Signature:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    required = [inspect.Parameter(name, kind) for name in shapes.replace(",", " ").split()]
    defaults = {"loc": 0.0, "scale": 1.0} if continuous else {"loc": 0.0}
    optional = [inspect.Parameter(name, kind, default=value) for name, value in defaults.items()]
    return inspect.Signature(required + optional)
