"""Models with finitely many outcomes, whose statistic is the vector that counts each of them."""

import math
from collections.abc import Callable
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import TINY
from mmlfit.core.quadrature import log_sum
from mmlfit.models.contract import Family, Problem
from mmlfit.models.scipy_families import scipy_arguments

MOST_COUNTS = 60_000
"""The number of count vectors times the number of outcomes."""

# Independent quasi-random samples of the prior, and the size of each.
_SAMPLES, _SAMPLE_SIZE = 4, 2048
_LEAST_TAIL = 1e-12  # A prior's quantile at 0 or 1 can be infinite.
_LEAST_MASS = 1e-100  # No vector's mass may underflow, since a cell's estimate divides by it.
_SHARES_ROUNDING = 1e-6  # Outcomes' shares that miss 1 by more belong to data that are not alike.
_VECTORS_AT_ONCE, _PARAMETERS_TRIED = 128, 16  # These bound the memory, and the calls of SciPy.


class CountVectors(NamedTuple):
    """Every count vector, (vectors, outcomes), with its marginal mass, and the one-part length.

    ``fit`` maps rows of weighted counts to the points that suit them best, and to those points'
    log-probabilities of each outcome. The outcomes are the whole numbers from ``first``.
    """

    counts: FloatArray
    mass: FloatArray
    one_part: float
    fit: Callable[[FloatArray], tuple[FloatArray, FloatArray]]
    first: int = 0
    error: float = 0.0


def dirichlet_vectors(alpha: FloatArray, n: int) -> CountVectors:
    """A categorical model, in closed form."""

    def fit(sums: FloatArray) -> tuple[FloatArray, FloatArray]:
        shares = sums / sums.sum(axis=1, keepdims=True)
        return shares, np.log(np.maximum(shares, TINY))

    counts = _all_counts(n, len(alpha))
    log_sequence = (gammaln(counts + alpha) - gammaln(alpha)).sum(axis=1)
    log_sequence -= gammaln(n + alpha.sum()) - gammaln(alpha.sum())
    return CountVectors(counts, *_mass_and_entropy(counts, log_sequence), fit)


def sampled_vectors(model: Family, problem: Problem) -> CountVectors:
    """Any other model. A sample stands for its prior, and supplies the estimates."""
    points = _prior_sample(problem)
    first, outcomes = _outcome_range(model, problem, points)
    counts = _all_counts(problem.n, outcomes)
    constant = [model.given(np.full(problem.n, first + k)) for k in range(outcomes)]
    shares = np.exp(np.column_stack([each.log_likelihood(points) for each in constant]) / problem.n)
    if np.abs(shares.sum(axis=1) - 1).max() > _SHARES_ROUNDING:
        raise ValueError(_not_served(model))
    logs = np.log(np.maximum(shares, TINY))

    def fit(sums: FloatArray) -> tuple[FloatArray, FloatArray]:
        best = (sums @ logs.T).argmax(axis=1)
        return points[best], logs[best]

    by_sample = np.array([_log_mixture(counts, part) for part in np.split(logs, _SAMPLES)])
    entropies = [_mass_and_entropy(counts, row)[1] for row in by_sample]
    error = float(np.std(entropies, ddof=1)) / math.sqrt(_SAMPLES)
    pooled = log_sum(by_sample.T) - math.log(_SAMPLES)
    return CountVectors(counts, *_mass_and_entropy(counts, pooled), fit, first, error)


def _all_counts(n: int, outcomes: int) -> FloatArray:
    """All the ways to share n observations among the outcomes; refused if they are too many."""
    check_size(n, outcomes)
    places = chain.from_iterable(combinations(range(n + outcomes - 1), outcomes - 1))
    bars = np.fromiter(places, dtype=np.float64).reshape(-1, outcomes - 1)
    return np.diff(bars, prepend=-1, append=n + outcomes - 1) - 1


def check_size(n: int, outcomes: int) -> None:
    # The first test spares the second an enormous binomial coefficient.
    if n * outcomes > MOST_COUNTS or outcomes * math.comb(n + outcomes - 1, n) > MOST_COUNTS:
        raise ValueError(
            f"the problem is too large for Strict MML: at n = {n:,}, the number of count vectors "
            f"times the number of outcomes is over {MOST_COUNTS:,}"
        )


def _mass_and_entropy(counts: FloatArray, log_sequence: FloatArray) -> tuple[FloatArray, float]:
    orders = gammaln(counts[0].sum() + 1) - gammaln(counts + 1).sum(axis=1)
    mass = np.maximum(np.exp(orders + log_sequence), _LEAST_MASS)
    return mass, float(-mass @ log_sequence)


def _log_mixture(counts: FloatArray, logs: FloatArray) -> FloatArray:
    blocks = np.array_split(counts, 1 + len(counts) // _VECTORS_AT_ONCE)
    return np.concatenate([log_sum(block @ logs.T) for block in blocks]) - math.log(len(logs))


def _prior_sample(problem: Problem) -> FloatArray:
    from scipy.stats.qmc import Sobol

    if not (dimension := problem.layout.dimension):
        return problem.layout.from_latent(np.empty((_SAMPLES, 0)))
    samples = [Sobol(dimension, rng=seed).random(_SAMPLE_SIZE) for seed in range(_SAMPLES)]
    return problem.layout.from_unit(np.clip(np.vstack(samples), _LEAST_TAIL, 1 - _LEAST_TAIL))


def _outcome_range(model: Family, problem: Problem, points: FloatArray) -> tuple[int, int]:
    """The lowest outcome and the number of them, as the extremes of each parameter show."""
    tried = points[:, :_PARAMETERS_TRIED]
    extremes = {0, *tried.argmin(axis=0), *tried.argmax(axis=0)}
    laws = [problem.distribution(points[row]) for row in extremes]
    if laws[0] is None or any(map(np.ndim, scipy_arguments(laws[0])[1].values())):
        raise ValueError(_not_served(model))
    ends = np.array([law.support() for law in laws], dtype=np.float64)
    if not np.isfinite(ends).all():
        raise ValueError(_not_served(model))
    return int(ends.min()), max(int(np.ptp(ends)) + 1, 2)


def _not_served(model: Family) -> str:
    return (
        "Strict MML needs independent, identically distributed observations with finitely many "
        f"outcomes, which {model!r} does not give"
    )
