"""The sparse candidates: a support, with a Laplace prior on it, stated at the lasso solution."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg.lapack import dposv

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.ball import gamma_ball
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate
from mmlfit.regression.linear.descent import solve_lasso
from mmlfit.regression.linear.model import SquaresModel
from mmlfit.regression.linear.propagation import Sites
from mmlfit.regression.linear.ridge import empty_candidate
from mmlfit.regression.linear.squares import Squares
from mmlfit.regression.linear.supports import SupportScreen
from mmlfit.regression.priors import (
    MARGIN,
    flat_log_mass,
    least_squares_floor,
    penalty_cost,
    support_cost,
)
from mmlfit.regression.quadratic import quadratic_form

_ROUGH_MARGIN = MARGIN + 1  # The screen's lengths are rough.
# Supports that differ by a few columns predict alike, and each costs the cube of its size.
_MOST_SCORED, _MOST_WORK = 8, 400.0**3


def lasso_candidates(squares: Squares) -> tuple[list[Candidate[SquaresModel]], FloatArray]:
    """Score the supports that could matter. The path has rows of a size and its rough score."""
    screen = SupportScreen(squares)
    rough = screen.lengths
    found, work = [empty_candidate(squares)], 0.0
    order = [size for size in np.argsort(rough) if size and rough[size] < np.inf]
    for place, size in enumerate(order[:_MOST_SCORED]):
        if work > _MOST_WORK or (place and rough[size] > rough.min() + _ROUGH_MARGIN):
            break
        found.append(lasso_candidate(squares, np.sort(screen.supports[size])))
        work += float(size) ** 3
    sizes = np.flatnonzero(rough < np.inf)
    level = found[0].score - rough[0]
    return found, np.column_stack([sizes, rough[sizes] + level])


def lasso_candidate(squares: Squares, support: IntArray) -> Candidate[SquaresModel]:
    """The message for one support, at the penalty that the data make most probable."""
    gram, cross, n = squares.block(support), squares.cross[support], squares.n
    floor, flat = least_squares_floor(n), flat_log_mass(n, squares.fixed)
    start = dposv(gram, cross)[1]
    noise = math.sqrt(max(squares.total - start @ cross, floor) / (squares.freedom - support.size))
    sites = Sites(gram, squares.freedom, start / noise)
    posterior = sites.integrate(cross, squares.total, floor, tune=True)
    leverage, noise = partial(quadratic_form, sites.normal.triangle), posterior.noise
    coef = solve_lasso(gram, cross, sites.rate * noise, posterior.mean * noise)

    # Z(1) is the evidence of the data that the stated point expects.
    expected = gram @ coef
    ball_mass = sites.integrate(expected, n * noise**2 + float(coef @ expected), floor)
    offset = ball_mass.mean - coef / ball_mass.noise
    mean, variance = sites.normal.divergence_moments(offset, gram @ offset)
    others = (squares.fixed + 1) / 2
    log_z1 = flat + ball_mass.log_mass + n * (math.log(noise) + 0.5)
    ball = gamma_ball(log_z1, mean + others, variance + others, quadratic=1)
    residual = max(squares.total - float(coef @ (2 * cross - expected)), floor)
    length = Codelength.from_ball(
        replace(ball, error=ball.error + ball_mass.error),
        squares.log_likelihood(residual, noise**2),
        squares.constant - flat - posterior.log_mass,
        posterior.error,
    )
    cost = support_cost(squares.size, support.size)
    cost += float(penalty_cost(support.size, 2 * support.size / sites.rate**2))
    # The lasso's penalty is in the target's units, as in scikit-learn.
    alpha = float(sites.rate * noise / n * squares.likelihood.scale)
    model = squares.model(support, coef, posterior.mean * noise, noise, leverage)
    return model.candidate("lasso", cost, length, family="sparse", alpha=alpha)
