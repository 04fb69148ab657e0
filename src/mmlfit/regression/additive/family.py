"""The additive model of a table, with the noise and the wild rows that make it shortest."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.score import Candidate
from mmlfit.core.text import counted
from mmlfit.regression.additive.columns import Column, measure, view
from mmlfit.regression.additive.fitting import AdditiveFit
from mmlfit.regression.additive.model import AdditiveModel
from mmlfit.regression.additive.search import AdditiveSearch
from mmlfit.regression.likelihoods import Likelihood, NormalNoise
from mmlfit.regression.scaled import ScaledNoise
from mmlfit.regression.targets import MOST_WILD_PASSES, Target

# Where leaving wild rows out cuts the length by this much for each row, they had bent the whole
# search, so it is made again.
_BENT_PER_ROW = 0.1
# Another noise is fitted for a few rounds, and then for more if it is within so much for each row.
# Normal noise needs fewest, since one step finds its mode.
_NORMAL_ROUNDS, _GLANCE_ROUNDS, _NOISE_ROUNDS, _NEAR_PER_ROW = 1, 3, 8, 0.05

# Terms and variances were chosen to suit these rows, so new rows miss by more. Each nat that names
# them acts like half a fitted weight, which adds 1 / n to the log of the variance, up to this.
_MOST_OPTIMISM = 0.7


class Survey(NamedTuple):
    """What the additive search found out, which also steers its rivals."""

    candidate: Candidate[AdditiveModel]
    target: Target
    likelihood: Likelihood  # with its rows
    outside: float  # the nats of the score that name the noise, and undo its scale
    savings: FloatArray  # the nats that each column saves
    bent_gain: float  # the nats saved by all that is not straight
    smooth_gain: float  # and by smooth interactions


class _Attempt(NamedTuple):
    search: AdditiveSearch
    target: Target
    score: float


def fit_additive(X: FloatArray, levels: Sequence[int], target: Target, bends: bool) -> Survey:
    """``levels`` counts each column's categories. Without ``bends`` every effect is straight."""
    scales = measure(X, target.weight, levels)
    table = view(scales, X)
    search, target, _ = _without_wild(_first_attempt(table, target, bends), bends)
    fit = search.finish()
    likelihood = fit.likelihood.calibrated(fit.outputs, target.y).without_rows()
    weights = fit.weights.reshape(len(fit.outputs), -1)
    if isinstance(likelihood, ScaledNoise):
        optimism = min(fit.cost / fit.likelihood.n, _MOST_OPTIMISM)
        likelihood = replace(likelihood, optimism=math.exp(optimism))
    state = fit.terms, fit.sizes.tolist(), search.term_savings, weights, fit.normal.triangle
    model = AdditiveModel(likelihood, scales, *state, max(fit.likelihood.n - fit.determined, 1))
    kinds = [term.kind for term in fit.terms if search.term_savings.get(term, 0) > 0]
    extras = [counted(kinds.count(kind), kind) for kind in ("pair", "rule") if kind in kinds]
    extras += ["a remainder"] * ("remainder" in kinds)
    name = "additive" + f" with {', '.join(extras)}" * bool(extras) if fit.terms else "no column"
    details = {"family": "additive", "columns": model.columns.tolist(), **likelihood.details()}
    recording = target.recording(fit.likelihood, fit.outputs)
    candidate = Candidate(
        name, fit.cost + target.cost, fit.message().shifted(recording), model, details
    )
    gains = search.column_savings, search.bent_gain, search.smooth_gain
    return Survey(candidate, target, fit.likelihood, target.cost + recording, *gains)


def _first_attempt(table: Sequence[Column], target: Target, bends: bool) -> _Attempt:
    """Values that stand out with no column may be wild, and bend the search; or a column may
    explain them, which only a search with them finds."""
    noise, first = target.noises[0], _attempt(table, target, bends)
    if not (without := target.with_wild(noise, np.zeros(noise.y.shape))):
        return first
    # Features take most of the memory, so only one search holds its own at a time.
    fit = first.search.fit
    fit.room = np.empty(fit.room.shape)
    if (second := _attempt(table, without, bends)).score < first.score:
        return second
    del second
    fit.refill(table)
    return first


def _attempt(table: Sequence[Column], target: Target, bends: bool) -> _Attempt:
    """An interaction can pass for a change of scale, so the noise is chosen again after them."""
    noises = target.noises
    search = AdditiveSearch(table, noises[0], bends)
    _choose_noise(search, target, noises)
    if search.grow() and _choose_noise(search, target, noises):
        search.grow()
    return _Attempt(search, target, _score(search.fit, target))


def _without_wild(best: _Attempt, bends: bool) -> _Attempt:
    for _ in range(MOST_WILD_PASSES):
        search, fit = best.search, best.search.fit
        target = best.target.with_wild(fit.likelihood, fit.outputs)
        if target is None:
            break
        fits = [_refit(search, noise, target, math.inf) for noise in target.noises]
        score, fit = min(((_score(fit, target), fit) for fit in fits), key=lambda pair: pair[0])
        if score >= best.score:
            break
        if best.score - score > _BENT_PER_ROW * search.n:
            table = search.table
            del search, fit, fits, best  # Each search holds all its features.
            best = _attempt(table, target, bends)
        else:
            search.fit, best = fit, _Attempt(search, target, score)
    return best


def _choose_noise(search: AdditiveSearch, target: Target, noises: Sequence[Likelihood]) -> bool:
    """Move the search to the noise that gives the shortest message, and say if it is another."""
    start = search.fit
    best, shortest = start, _score(start, target)
    own = start.likelihood.details().get("scale")
    for noise in (one for one in noises if one.details().get("scale") != own):
        fit = _refit(search, noise, target, shortest)
        if (score := _score(fit, target)) < shortest:
            best, shortest = fit, score
    search.fit = best
    return best is not start


def _refit(search: AdditiveSearch, noise: Likelihood, target: Target, rival: float) -> AdditiveFit:
    """The same terms under another noise, fitted only as far as it could beat the ``rival``."""
    old = search.fit
    if isinstance(noise, NormalNoise):
        precision = old.likelihood.precision if isinstance(old.likelihood, NormalNoise) else 1.0
        fit = old.under(replace(noise, precision=precision), noise.y)
    else:
        # Halfway from the mean to each count is the usual start for a log link.
        fit = old.under(noise, np.log((noise.y / noise.mean(np.zeros(1)) + 1) / 2))
    fit.converge(
        _NORMAL_ROUNDS if isinstance(noise, NormalNoise) else _GLANCE_ROUNDS, search.tolerance
    )
    if rival == math.inf or _score(fit, target) < rival + _NEAR_PER_ROW * search.n:
        fit.converge(_NOISE_ROUNDS, search.tolerance)
    return fit


def _score(fit: AdditiveFit, target: Target) -> float:
    return fit.score + target.cost + target.recording(fit.likelihood, fit.outputs)
