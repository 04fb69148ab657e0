"""Slow, obvious versions of the cutpoint codes: dense matrices, quadrature and enumeration."""

from itertools import combinations, pairwise

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from statsmodels.tsa.arima_process import arma_acovf


def noise_covariance(pacf, size):
    """Of stationary autoregressive noise whose innovations have variance 1."""
    first, second = np.append(pacf, [0, 0])[:2]
    return toeplitz(arma_acovf([1, -first * (1 - second), -second], [1], size + 3)[:size])


def line_design(time, covariance):
    """A level at the segment's centre, and a slope scaled to the same prior."""
    weights = np.linalg.solve(covariance, np.ones(len(time)))
    centred = time - weights @ time / weights.sum()
    return np.column_stack([np.ones(len(time)), centred * np.sqrt(12) / len(time)])


def normal_marginal(y, sd, centre, spread, pacf=(), time=None):
    covariance = sd**2 * noise_covariance(pacf, len(y))
    design = np.ones((len(y), 1)) if time is None else line_design(time, covariance)
    return multivariate_normal(
        np.full(len(y), centre), covariance + spread**2 * design @ design.T
    ).logpdf(y)


def all_cuts(n, count, min_size=1):
    for cuts in combinations(range(1, n), count):
        if np.diff([0, *cuts, n]).min() >= min_size:
            yield cuts


def total(segment, cuts, n):
    return sum(segment(start, end) for start, end in pairwise([0, *cuts, n]))


def log_mean(segment, n, count, min_size=1):
    """The logarithm of the mean, over all placings, of the product of the segments' weights."""
    terms = [total(segment, cuts, n) for cuts in all_cuts(n, count, min_size)]
    return logsumexp(terms) - np.log(len(terms))
