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


def scipy_name(family: Any) -> str:
    # A user's subclass may reuse a name, and must not be taken for SciPy's own.
    own = type(family).__module__.startswith("scipy.") and type(family).__name__.endswith("_gen")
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
    return type(given).__name__.removesuffix("_frozen")


@cache
def _signature(shapes: str, continuous: bool) -> inspect.Signature:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    required = [inspect.Parameter(name, kind) for name in shapes.replace(",", " ").split()]
    defaults = {"loc": 0.0, "scale": 1.0} if continuous else {"loc": 0.0}
    optional = [inspect.Parameter(name, kind, default=value) for name, value in defaults.items()]
    return inspect.Signature(required + optional)
