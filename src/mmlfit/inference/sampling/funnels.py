"""Open out funnels, in which a few coordinates set the place and the spread of many others.

A mixed model's effects are so ruled by its variances. Those few are the *hubs*; each other
coordinate is measured from a polynomial in them, in units of the exponential of another. Where a
scale multiplies it, as in ``tau * z``, its place shrinks with its spread, so the first polynomial
is in those units too.
"""

from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.inference.sampling.points import moments

# In fewer dimensions a mixture of Gaussians follows a funnel as well, and sooner.
_FEWEST_DIMENSIONS, _MOST_HUBS = 6, 8
# A hub must bring the proposal so many nats nearer, beyond this multiple of what chance would give.
_LEAST_GAIN, _OVER_CHANCE = 0.03, 2
# Independent draws needed for each term of a polynomial.
_DRAWS_PER_TERM = 10
# Scoring steps for the log-spreads. No point pulls by more than the second, and no log-spread
# exceeds the third.
_STEPS, _MOST_SCORE, _MOST_LOG_SPREAD = 4, 8.0, 6.0
# A place that scales carries further past the points, so it may fit them worse by this share.
_SLACK = 0.02
# Keeps flat directions and repeated terms from dividing by zero.
_RIDGE = 1e-9


class Funnel(NamedTuple):
    """The hubs are standardised, and their powers held to the range that was seen, (2, hubs)."""

    hubs: IntArray
    centre: FloatArray
    sd: FloatArray
    seen: FloatArray
    places: FloatArray
    log_spreads: FloatArray
    scaled: BoolArray

    def straight(self, latent: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The new coordinates, and the log of the factor by which volumes grew."""
        place, log_spread = self._frame(latent)
        return (latent - place) * np.exp(-log_spread), -log_spread.sum(axis=1)

    def latent(self, opened: FloatArray) -> FloatArray:
        place, log_spread = self._frame(opened)
        return place + opened * np.exp(log_spread)

    def _frame(self, latent: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Both are 0 at the hubs, which therefore stay as they are."""
        terms = _terms((latent[:, self.hubs] - self.centre) / self.sd, self.seen)
        log_spread = terms[:, : len(self.log_spreads)] @ self.log_spreads
        log_spread = log_spread.clip(-_MOST_LOG_SPREAD, _MOST_LOG_SPREAD)
        return terms @ self.places * np.exp(self.scaled * log_spread), log_spread


def find_funnel(latent: FloatArray, weights: FloatArray, effective: float) -> Funnel | None:
    """Add hubs one by one, each judged by what the funnel so far has left."""
    funnel, hubs, size = None, np.empty(0, dtype=np.int64), latent.shape[1]
    for count in range(1, min(_MOST_HUBS, size - 1) + 1 if size >= _FEWEST_DIMENSIONS else 0):
        if effective < _DRAWS_PER_TERM * count * (count + 5) / 2:
            break
        gains = _gains(funnel.straight(latent)[0] if funnel else latent, hubs, weights, effective)
        if not gains.max() > _LEAST_GAIN:
            break
        hubs = np.append(hubs, np.argmax(gains))
        funnel = _fitted(latent, hubs, weights, effective)
    return funnel


def _gains(opened: FloatArray, hubs: IntArray, weights: FloatArray, effective: float) -> FloatArray:
    """For each coordinate, the nats that it would gain as a hub, beyond chance."""
    centre, covariance = moments(opened, weights)
    sd, gains = np.sqrt(np.diag(covariance)), np.zeros(len(centre))
    if not sd.min() > _RIDGE:
        return gains
    scores, others = (opened - centre) / sd, np.setdiff1d(np.arange(len(sd)), hubs)
    rest, size = scores[:, others], len(others)
    correlation = (covariance / np.outer(sd, sd))[np.ix_(others, others)]
    precision = np.linalg.inv(correlation + _RIDGE * np.eye(size))

    def crossed(terms: FloatArray, targets: FloatArray) -> FloatArray:
        terms = terms - weights @ terms
        return (terms.T * weights) @ targets / np.sqrt(weights @ terms**2 + _RIDGE)[:, None]

    # Half the share of each new term that the others explain, apart from the candidate itself.
    total = np.zeros(size)
    for partner in (rest, *(scores[:, [hub]] for hub in hubs)):
        cross = crossed(rest * partner, rest)
        total += (((cross @ precision) * cross).sum(axis=1) - np.diag(cross) ** 2) / 2
    left = rest @ (precision / np.sqrt(np.diag(precision)))
    total += (crossed(left**2, rest) ** 2 * (1 - np.eye(size))).sum(axis=0) / 2
    gains[others] = total - _OVER_CHANCE * (len(hubs) + 2) * size / (2 * effective)
    return gains


def _fitted(latent: FloatArray, hubs: IntArray, weights: FloatArray, effective: float) -> Funnel:
    centre, covariance = moments(latent[:, hubs], weights)
    sd, size, free = np.sqrt(np.diag(covariance)), latent.shape[1], 1 + len(hubs)
    scores, others = (latent[:, hubs] - centre) / sd, np.setdiff1d(np.arange(size), hubs)
    seen = np.stack([scores.min(axis=0), scores.max(axis=0)])
    terms = _terms(scores, seen)
    places, log_spreads = np.zeros((terms.shape[1], size)), np.zeros((free + len(hubs), size))
    rest, few = latent[:, others], terms[:, : len(log_spreads)]

    plain = _regression(terms, rest, weights, effective, free)
    residuals = rest - terms @ plain
    logs = _log_spreads(few, residuals**2 + _RIDGE**2, weights, effective)
    shrinkage = np.exp(-(few @ logs).clip(-_MOST_LOG_SPREAD, _MOST_LOG_SPREAD))
    inner = _regression(terms, rest * shrinkage, weights, effective, free)
    left = weights @ (rest * shrinkage - terms @ inner) ** 2
    scaled = np.zeros(size, dtype=bool)
    scaled[others] = left < (1 + _SLACK) * (weights @ (residuals * shrinkage) ** 2)
    places[:, others], log_spreads[:, others] = np.where(scaled[others], inner, plain), logs
    return Funnel(hubs, centre, sd, seen, places, log_spreads, scaled)


def _log_spreads(
    terms: FloatArray, squares: FloatArray, weights: FloatArray, effective: float
) -> FloatArray:
    """Coefficients, about a mean of 0. The information is constant, so a step is a regression."""
    level = np.log(weights @ squares) / 2
    squares, fitted = squares * np.exp(-2 * level), np.zeros(squares.shape)
    for _ in range(_STEPS):
        score = np.minimum((squares * np.exp(-2 * fitted) - 1) / 2, _MOST_SCORE)
        logs = _regression(terms, fitted + score, weights, effective, 1)
        fitted = (terms @ logs).clip(-_MOST_LOG_SPREAD, _MOST_LOG_SPREAD)
    logs[0] -= weights @ fitted
    return logs


def _terms(scores: FloatArray, seen: FloatArray) -> FloatArray:
    """A constant, the hubs, their squares, their products and their cubes."""
    held = scores.clip(*seen)
    first, second = np.triu_indices(held.shape[1], 1)
    squares, products = held * held, held[:, first] * held[:, second]
    return np.column_stack([np.ones(len(held)), scores, squares, products, squares * held])


def _regression(
    terms: FloatArray, targets: FloatArray, weights: FloatArray, effective: float, free: int
) -> FloatArray:
    """Least squares. Past the first ``free``, each term is shrunk by the share that is noise."""
    gram = (terms.T * weights) @ terms
    root = np.linalg.inv(np.linalg.cholesky(gram + _RIDGE * np.trace(gram) * np.eye(len(gram))))
    along = root @ ((terms.T * weights) @ targets)
    noise = weights @ (targets - terms @ (root.T @ along)) ** 2 + _RIDGE**2
    strength = (along[free:] ** 2 / noise).mean(axis=1, keepdims=True) + _RIDGE
    along[free:] *= np.maximum(1 - 1 / (effective * strength), 0)
    return root.T @ along
