"""Calling users' functions, and saying what went wrong and at which parameters."""

import inspect
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, NoReturn

import numpy as np

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import NEGLIGIBLE_DEPTH, reach_around
from mmlfit.models.scipy_families import as_frozen, scipy_arguments

CONVENTION = "a scalar parameter arrives with shape (m, 1) and a vector with (m, k), for m points"

# Trial points stay this many prior deviations from the centre, where any model should be defined.
_TRIAL_SPREAD = 0.3
# A point's results alone and in a batch differ by less than this share, which is rounding.
_SAME = 1e-8
_MISTAKES = ValueError, TypeError, IndexError, ArithmeticError


def call_frozen(function: Any, /, **values: Any) -> tuple[Any, dict[str, Any]]:
    """The SciPy family that a function returns, and its arguments."""
    frozen = as_frozen(function(**values))
    if not hasattr(frozen, "dist"):
        raise ValueError(
            f"it must return a frozen SciPy distribution of one variable, such as norm(mean, 1), "
            f"not a {type(frozen).__name__}; for other models use Model.from_functions"
        )
    return frozen.dist, scipy_arguments(frozen)[1]


def pass_through(family: Any, /, **values: Any) -> tuple[Any, dict[str, Any]]:
    """As `call_frozen` for a SciPy family itself, which need not be frozen."""
    return family, {"loc": 0.0} | ({"scale": 1.0} if hasattr(family, "pdf") else {}) | values


def keywords(layout: Layout, points: FloatArray) -> dict[str, Any]:
    """Parameters as a function receives them. Whole discrete ones are integers, to index with."""
    values = layout.split(points.copy())
    for name, prior in layout.priors.items():
        if prior.discrete and (values[name] % 1 == 0).all():
            values[name] = values[name].astype(np.int64)
    return values


def guarded(function: Callable[[], Any], what: str, layout: Layout, points: FloatArray) -> Any:
    """Call a user's function. Its warnings are moot, since what it returns is checked."""
    try:
        with np.errstate(all="ignore"):
            return function()
    except _MISTAKES as error:
        where = f"{layout.named(points[0])} (the first of m = {len(points)} points)"
        raise ValueError(f"{what} failed at {where}: {error}; {CONVENTION}") from error


def one_by_one(
    function: Callable[..., Any], what: str, layout: Layout, points: FloatArray
) -> list[Any]:
    """Call a function with each point's plain values. Far out in the prior it may fail: None.

    A solver might never return from there, so a stray point is first drawn in towards the rest.
    """
    results, latent, drawn_in = [], layout.to_latent(points), points.copy()
    reach = reach_around(np.median(latent, axis=0))
    if (stray := (np.abs(latent) > reach).any(axis=1)).any():
        drawn_in[stray] = layout.from_latent(latent[stray].clip(-reach, reach))
    for point, called in zip(points, drawn_in, strict=True):
        values = layout.named(called)
        try:
            with np.errstate(all="ignore"):
                results.append(function(**values))
        except _MISTAKES as error:
            refuse_undefined(f"{what} failed ({error})", layout, point[None], advice=False)
            results.append(None)
    return results


def stacked(results: list[Any], what: str, layout: Layout, points: FloatArray) -> FloatArray:
    """One point's result in each row. Those that failed, or came out short, are NaN."""
    shapes = [None if result is None else np.shape(result) for result in results]
    usual = max((shape for shape in shapes if shape is not None), default=())
    odd = np.array([shape not in (usual, ()) for shape in shapes])
    refuse_undefined(f"{what} does not have its usual shape {usual}", layout, points[odd])
    rows = np.full((len(results), *usual), np.nan)
    for place in np.flatnonzero(~odd):
        rows[place] = results[place]
    return rows


def needs_single_points(
    evaluate: Callable[[FloatArray, bool], FloatArray], trial: FloatArray
) -> bool:
    """Whether a function must be given one point at a time, as plain values.

    It must if many at once make it fail, or mix them up, as ``w.sum()`` would. ``evaluate(points,
    singly)`` gives a row of numbers for each point.
    """
    failure = None
    try:
        together, alone = evaluate(trial, False)[-1], evaluate(trial[-1:], False)[0]
        if together.shape == alone.shape and np.allclose(together, alone, _SAME, 0, True):
            return False
    except Exception as error:  # A solver or a compiler may object in any way.
        failure = error
    try:
        evaluate(trial, True)
    except Exception as error:
        if failure is None:
            return False
        if not isinstance(failure, ValueError):
            raise failure from None
        raise ValueError(f"{failure}. Given one point at a time, {error}") from error
    return True


def wrong_shape(what: str, shape: Any, wanted: str, layout: Layout, points: FloatArray) -> NoReturn:
    raise ValueError(
        f"{what} has shape {shape}, not {wanted}, at {layout.named(points[0])} "
        f"(the first of m = {len(points)} points); {CONVENTION}"
    )


def refuse_undefined(problem: str, layout: Layout, points: FloatArray, advice: bool = True) -> None:
    """Raise at the first of these points that the prior does not all but exclude."""
    if not len(points):
        return
    depth = np.abs(layout.to_latent(points)).max(axis=1, initial=0)
    if depth.min() < NEGLIGIBLE_DEPTH:
        remedy = ": keep the priors to where the model is defined" if advice else ""
        raise ValueError(f"{problem} at {layout.named(points[np.argmin(depth)])}{remedy}")


def trial_points(layout: Layout, avoid: tuple[int, ...]) -> FloatArray:
    """A few central points, in a number that cannot be mistaken for another dimension."""
    taken = {*avoid, *(size for prior in layout.priors.values() for size in prior.shape)}
    shape = next(size for size in count(2) if size not in taken), layout.dimension
    return layout.from_latent(np.random.default_rng(0).normal(0, _TRIAL_SPREAD, shape))


def wants(function: Any, name: str) -> bool:
    return name in _signature(function).parameters


def check_names(
    function: Any, given: Mapping[str, Any], what: str, optional: tuple[str, ...], skip: int = 0
) -> None:
    """Match parameters to a function's arguments, after its first ``skip``."""
    arguments = list(_signature(function).parameters.values())[skip:]
    named = [a for a in arguments if a.kind not in (a.VAR_KEYWORD, a.VAR_POSITIONAL)]
    names = [argument.name for argument in named]
    for name in given:
        if name not in names and not any(a.kind == a.VAR_KEYWORD for a in arguments):
            raise ValueError(f"{what} has no argument {name!r}; it takes {names}")
    for argument in named:
        if argument.default is argument.empty and argument.name not in (*given, *optional):
            raise ValueError(f"{what} needs {argument.name}: give it a prior or a value")


def as_covariates(X: Any, wanted: bool) -> Any:
    """Check X. Integers stay integers, so that they can index; a dict is checked by entry."""
    if X is None or not wanted:
        if X is not None:
            raise ValueError("X is given, but the model's function has no argument named X")
        return None
    if isinstance(X, Mapping):
        return {name: as_covariates(column, True) for name, column in X.items()}
    floats = as_floats(X, "X", ndim=(0, 1, 2, 3))
    return floats.astype(np.int64) if np.asarray(X).dtype.kind in "iu" else floats


def _signature(function: Any) -> inspect.Signature:
    return function if isinstance(function, inspect.Signature) else inspect.signature(function)
