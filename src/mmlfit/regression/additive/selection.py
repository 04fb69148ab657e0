"""Which terms pay for their names, judged by the normal posterior of the weights."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.regression.additive.fitting import AdditiveFit
from mmlfit.regression.additive.terms import Columns, Term
from mmlfit.regression.likelihoods import NormalNoise
from mmlfit.regression.quadratic import cholesky

# A new term's variance is tried from a share of the noise's to a multiple of the target's, and
# costs about this to state.
_LEAST_VARIANCE, _MOST_VARIANCE, _TRIES, _VARIANCE_COST = 1e-4, 10.0, 25, 1.5
_MOST_WEIGHTS, _MOST_CELLS = 2000, 36_000_000  # that are judged at once; the cells take 0.3 GB
_CLEAR = 2.0  # nats
_ROUNDINGS = 1000  # A long sum is out by fewer than this many.


class Elimination(NamedTuple):
    """Groups of weights in the order of their going, and the net nats that each took along."""

    order: list[int]
    losses: list[float]


def admit(
    fit: AdditiveFit, table: Columns, offered: Sequence[Term], room: int, share: float
) -> float:
    """Add the offered terms that pay a ``share`` of their cost, best first, each given those
    before it, up to ``room`` features. Return the nats that they should save."""
    outputs, rows = fit.outputs.shape
    features = np.empty((max(min(_MOST_WEIGHTS // outputs, _MOST_CELLS // rows), 1), rows))
    offered, parts = _fill(features, table, offered, room)
    if not parts:
        return 0.0
    features = features[: sum(map(len, parts))]
    cross = fit.products(fit.features, features).reshape(fit.weights.size, -1)
    explained = solve_triangular(fit.normal.factor, cross, lower=True, check_finite=False)
    curvature = fit.products(features).reshape(cross.shape[1], -1)
    # A feature that is there already leaves only rounding, which must not pass for information.
    curvature[np.diag_indices_from(curvature)] *= 1 + _ROUNDINGS * np.finfo(fit.number_type).eps
    curvature -= explained.T @ explained
    unfinished = fit.normal.solve(fit.gradient + fit.decay * fit.weights)
    pull = (fit.slope @ features.T).ravel() - unfinished @ cross
    index = np.arange(pull.size).reshape(outputs, -1)
    ends = np.cumsum([len(part) for part in parts])
    places = [own.ravel() for own in np.split(index, ends[:-1], axis=1)]
    least = _LEAST_VARIANCE / fit.likelihood.precision
    variances = fit.likelihood.row_variance * np.geomspace(least, _MOST_VARIANCE, _TRIES)
    taken = np.zeros((0, pull.size))  # Its square is what the terms admitted have explained.

    peers = Counter(term.kind for term in fit.terms if term.cost)

    @cache
    def worth(at: int) -> tuple[float, float]:
        own = places[at]
        block = curvature[own[:, None], own] - taken[:, own].T @ taken[:, own]
        values, vectors = np.linalg.eigh(block) if own.size > 1 else (block[0], np.ones((1, 1)))
        growth = 1 + variances[:, None] * values.clip(0)
        gains = (variances[:, None] * (pull[own] @ vectors) ** 2 / growth - np.log(growth)).sum(1)
        # Near an exact fit rounding leaves negative curvature, which the prior must outweigh.
        gains[2 * variances * values.min() < -1] = -np.inf
        cost = (offered[at].cost - math.log(1 + peers[offered[at].kind]) + _VARIANCE_COST) * share
        return float(gains.max() / 2 - cost), float(variances[gains.argmax()])

    chosen, chosen_variances, saved = dict[int, Term](), [], 0.0
    hopes = np.array([worth(at)[0] for at in range(len(offered))])
    # A pair can mimic a rule well enough to keep it out, so clear rules go first.
    is_rule = np.array([term.kind == "rule" for term in offered])
    while hopes.max() > 0:
        turn = is_rule if hopes[is_rule].max(initial=0) > _CLEAR else ~np.zeros_like(is_rule)
        at = int(np.where(turn, hopes, 0).argmax())
        hopes[at], variance = worth(at)
        if len(parts[at]) > room:
            hopes[at] = 0
        if hopes[at] <= 0 or hopes[at] < hopes[turn].max():
            continue
        own = places[at]
        rows = curvature[own] - taken[:, own].T @ taken
        factor = cholesky(rows[:, own], np.full(own.size, 1 / variance))
        solved = solve_triangular(factor, np.column_stack([rows, pull[own]]), lower=True)
        pull -= solved[:, -1] @ solved[:, :-1]
        taken, room = np.vstack([taken, solved[:, :-1]]), room - len(parts[at])
        chosen[at], saved, hopes[at] = offered[at], saved + hopes[at], 0
        chosen_variances.append(variance)
        peers[offered[at].kind] += 1
        worth.cache_clear()
    if chosen:
        fit.add([*chosen.values()], [parts[at] for at in chosen], np.array(chosen_variances))
    return saved


def _fill(
    features: FloatArray, table: Columns, offered: Sequence[Term], room: int
) -> tuple[list[Term], list[FloatArray]]:
    """Write the terms' features while they fit. Return those terms, and the rows that each took."""
    terms, parts, start = [], [], 0
    for term in offered:
        if term.width(table) <= min(len(features) - start, room):
            terms.append(term)
            parts.append(features[start : (start := start + term.width(table))])
            parts[-1][:] = term.features(table)
    return terms, parts


def eliminate(
    fit: AdditiveFit, groups: Sequence[Sequence[int]], limit: float = np.inf
) -> Elimination:
    """Set groups of terms to 0, the least useful first, while that loses under ``limit`` nats.

    The loss in the one-part length is the Savage-Dickey ratio, and the terms' costs are saved. Of
    two groups that say the same, the second to go loses all that both said.
    """
    owners, costs = fit.owners, fit.term_costs()
    # In units of the prior, whose covariance is then the identity.
    root = np.sqrt(fit.decay)
    covariance = fit.normal.covariance() * root * root[:, None]
    mode, alive = fit.weights * root, np.ones(len(costs) + 1, dtype=bool)
    members = np.zeros((len(groups), alive.size), dtype=bool)
    for member, group in zip(members, groups, strict=True):
        member[list(group)] = True
    taken = np.zeros((0, mode.size))

    def loss(at: int) -> tuple[float, IntArray, FloatArray]:
        terms = members[at] & alive
        own = np.flatnonzero(terms[owners])
        if not own.size:
            return 0.0, own, np.zeros((0, 0))
        block = covariance[own[:, None], own] - taken[:, own].T @ taken[:, own]
        factor = cholesky(block, np.full(own.size, 1e-15))
        whitened = solve_triangular(factor, mode[own], lower=True, check_finite=False)
        rise = whitened @ whitened / 2
        # Near separation the curvature at the mode understates a large weight's worth.
        if not isinstance(fit.likelihood, NormalNoise) and rise > 1:
            pull = solve_triangular(factor, whitened, lower=True, trans=1, check_finite=False)
            moved = mode - pull @ (covariance[own] - taken[:, own].T @ taken)
            rise = max(rise, fit.objective_at(moved / root) - fit.objective_at(mode / root))
        return float(rise + np.log(factor.diagonal()).sum() - costs @ terms[:-1]), own, factor

    result, known = Elimination([], []), np.array([loss(at)[0] for at in range(len(groups))])
    while known.size and known.min() < limit:
        at = int(known.argmin())
        known[at], own, factor = loss(at)
        if known[at] > known.min() or known[at] >= limit:
            continue
        if own.size:
            rows = np.column_stack([covariance[own] - taken[:, own].T @ taken, mode[own]])
            solved = solve_triangular(factor, rows, lower=True, check_finite=False)
            mode -= solved[:, -1] @ solved[:, :-1]
            taken = np.vstack([taken, solved[:, :-1]])
        result.order.append(at)
        result.losses.append(float(known[at]))
        alive, known[at] = alive & ~members[at], np.inf
    return result
