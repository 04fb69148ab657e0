"""The dense candidate: every ``coef / noise`` is normal, with one variance. All is closed-form."""

import math
from functools import partial

import numpy as np
from scipy.special import loggamma

from mmlfit.core.arrays import ComplexArray, FloatArray
from mmlfit.core.ball import transform_ball
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate
from mmlfit.regression.linear.model import SquaresModel
from mmlfit.regression.linear.squares import Squares
from mmlfit.regression.priors import (
    PRIOR_VARIANCES,
    flat_log_mass,
    least_squares_floor,
    penalty_cost,
    support_cost,
)
from mmlfit.regression.quadratic import quadratic_form
from mmlfit.regression.spectrum import Spectrum

# The prior's variance is sought in steps of 0.55 in its logarithm, then in a tenth of those.
_COARSE, _FINE = np.geomspace(*PRIOR_VARIANCES, 93), np.exp(np.linspace(-0.5, 0.5, 21))
_TOLERANCE, _MOST_TERMS = 0.01, 256  # Of the ball: further digits would move no weight by 1%.


def empty_candidate(squares: Squares) -> Candidate[SquaresModel]:
    """The model with no free column, and the least lasso penalty that gives it."""
    nothing = np.zeros(0)
    length, noise = _Axes(squares, nothing, nothing).message(0.0)
    cost, leverage = support_cost(squares.size, 0), partial(quadratic_form, np.zeros((0, 0)))
    alpha = float(np.abs(squares.cross).max(initial=0) / squares.n * squares.likelihood.scale)
    model = squares.model(np.arange(0), nothing, nothing, noise, leverage)
    return model.candidate("lasso", cost, length, family="sparse", alpha=alpha)


def ridge_candidate(squares: Squares) -> tuple[Candidate[SquaresModel], FloatArray]:
    """The best ridge, and the path: rows of a penalty and its rough score."""
    spectrum = Spectrum(squares.design, squares.gram)
    axes = _Axes(squares, spectrum.values, spectrum.rotate(squares.cross[None])[0])

    def cost(variance: FloatArray | float) -> FloatArray:
        return penalty_cost(spectrum.values.size, squares.size * variance)

    scores = cost(_COARSE) + axes.one_part(_COARSE)
    near = _COARSE[scores.argmin()] * _FINE
    variance = float(near[np.argmin(cost(near) + axes.one_part(near))])
    length, noise = axes.message(variance)
    coef = spectrum.unrotate(axes.cross / (axes.values + 1 / variance))
    leverage, columns = partial(_leverage, spectrum, variance), np.arange(squares.size)
    ridge = squares.model(columns, coef, coef, noise, leverage).candidate(
        "ridge", float(cost(variance)), length, family="dense", alpha=1 / variance
    )
    return ridge, np.column_stack([1 / _COARSE, scores])


def _leverage(spectrum: Spectrum, variance: float, free: FloatArray) -> FloatArray:
    seen, unseen = spectrum.split(free)
    return seen**2 @ (1 / (spectrum.values + 1 / variance)) + variance * unseen


class _Axes:
    """The problem on its principal axes, where the Gram matrix is ``diag(values)``."""

    def __init__(self, squares: Squares, values: FloatArray, cross: FloatArray) -> None:
        self.squares, self.values, self.cross = squares, values, cross
        self.fitted = cross**2 / values
        self.least = max(squares.total - self.fitted.sum(), least_squares_floor(squares.n))
        self.flat = flat_log_mass(squares.n, squares.fixed) - math.log(2)

    def one_part(self, variance: FloatArray) -> FloatArray:
        growth = 1 + np.multiply.outer(variance, self.values)
        residual, shape = self.least + (self.fitted / growth).sum(axis=-1), self.squares.freedom / 2
        log_mass = math.lgamma(shape) - shape * np.log(residual / 2) - np.log(growth).sum(-1) / 2
        return self.squares.constant - self.flat - log_mass

    def message(self, variance: float) -> tuple[Codelength, float]:
        """The length at the posterior mode, and the noise stated with it."""
        squares, curvature = self.squares, variance * self.values
        left = 1 / (1 + curvature)
        noise_variance = (self.least + self.fitted @ left) / squares.freedom
        stated = self.fitted * (1 - left) ** 2 / noise_variance

        def log_z(b: ComplexArray) -> ComplexArray:
            growth, shape = 1 + np.multiply.outer(b, curvature), (b * squares.n - squares.fixed) / 2
            rate = b * (squares.n + (stated / growth).sum(axis=-1)) / 2
            volume = squares.fixed * np.log(noise_variance / b) - np.log(growth).sum(axis=-1)
            noise = loggamma(shape) - shape * np.log(rate) + b * squares.n / 2
            return self.flat + volume / 2 + noise

        residual = self.least + float(self.fitted @ left**2)
        length = Codelength.from_ball(
            transform_ball(log_z, _TOLERANCE, _MOST_TERMS),
            squares.log_likelihood(residual, noise_variance),
            float(self.one_part(np.array(variance))),
        )
        return length, math.sqrt(noise_variance)
