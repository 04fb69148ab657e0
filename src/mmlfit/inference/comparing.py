"""`compare`: several models of the same data, ranked by one score."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from mmlfit.core.arrays import as_positive
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.progress import track
from mmlfit.core.score import Candidate
from mmlfit.inference.analysis import bind
from mmlfit.inference.fitting import fit_problem
from mmlfit.inference.lengths import as_criterion
from mmlfit.inference.results.comparison import Comparison
from mmlfit.models.contract import Family, Problem


def compare(
    models: Mapping[str, Family] | Sequence[Family],
    y: Any,
    prior: Mapping[str, float] | Sequence[float] | None = None,
    criterion: str = "mml08",
    *,
    X: Any = None,
    precision: float | None = None,
    tolerance: float | None = None,
    seed: int = 0,
) -> Comparison:
    """Fit each model, and rank them by ``-ln prior + max(length, one-part length)``.

    ``prior`` weighs the models, equally by default. X goes to those that take covariates.
    Models of counts and of densities meet at the precision of counts, 1.
    """
    criterion, named = as_criterion(criterion), _named(models)
    costs = _costs(prior, list(named))
    problems = _bound(named, y, X, precision)
    if len({problem.discrete for problem in problems.values()}) > 1:
        if precision not in (None, 1):
            raise ValueError(f"counts are recorded to a precision of 1, not {precision}")
        problems = _bound(named, y, X, 1.0)
    candidates = []
    for name in track(named, "Fitting the models"):
        with _blaming(name):
            fit = fit_problem(problems[name], repr(named[name]), criterion, False, tolerance, seed)
        candidates.append(Candidate(name, costs[name], fit.codelength, fit))
    return Comparison(Ensemble.of(candidates))


def _named(models: Any) -> dict[str, Family]:
    if isinstance(models, list | tuple):
        names = [repr(model) for model in models]
        if len(set(names)) < len(names):
            raise ValueError("two models print alike: give them names, in a dict")
        models = dict(zip(names, models, strict=True))
    if not isinstance(models, Mapping) or not models:
        raise ValueError('models must be a dict of at least one model, as in {"normal": Normal()}')
    return dict(models)


def _costs(prior: Any, names: list[str]) -> dict[str, float]:
    if prior is None:
        prior = [1.0] * len(names)
    if not isinstance(prior, Mapping):
        prior = dict(zip(names, prior, strict=True)) if len(prior) == len(names) else {}
    if set(prior) != set(names):
        raise ValueError(f"prior must give one weight for each of the models {names}")
    shares = {name: as_positive(prior[name], f"the prior of {name!r}") or 0.0 for name in names}
    return {name: math.log(sum(shares.values()) / share) for name, share in shares.items()}


def _bound(models: dict[str, Family], y: Any, X: Any, precision: Any) -> dict[str, Problem]:
    takers = [name for name, model in models.items() if model.takes_covariates]
    problems = {}
    for name, model in models.items():
        with _blaming(name):
            problems[name] = bind(model, y, X if name in takers or not takers else None, precision)
    return problems


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"model {name!r}: {error}") from error
