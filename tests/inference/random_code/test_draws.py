"""The portable arithmetic, and the draws from priors that are built on it."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

from mmlfit.inference.random_code import arithmetic
from mmlfit.inference.random_code.samplers import sampler_of
from mmlfit.inference.random_code.stream import Stream


def test_functions_match_the_libraries():
    """A chance is sent with 24 bits, so nine digits waste nothing. Stored messages fix the rest."""
    x = np.linspace(-700, 700, 20_001)
    np.testing.assert_allclose(arithmetic.exp(x), np.exp(x), rtol=1e-9)
    np.testing.assert_allclose(arithmetic.log(np.exp(x)), np.log(np.exp(x)), rtol=1e-9)
    np.testing.assert_allclose(arithmetic.normal_tail(x / 19), ndtr(-x / 19), rtol=1e-9)


def test_matrix_functions_match_the_libraries():
    left = np.random.default_rng(0).normal(size=(4, 6))
    square = arithmetic.product(left, left.T)
    np.testing.assert_allclose(square, left @ left.T, rtol=1e-12)
    np.testing.assert_allclose(arithmetic.cholesky(square), np.linalg.cholesky(square), rtol=1e-12)


@pytest.mark.parametrize(
    "prior",
    [
        stats.uniform(2, 3),
        stats.norm(1, 2),
        stats.beta(1, 1),
        stats.beta(0.5, 0.5),
        stats.beta(7, 0.8, loc=1, scale=2),
        stats.loguniform(0.1, 100),
        stats.reciprocal(1, 2),
        stats.halfnorm(0, 3),
        stats.lognorm(0.7, scale=2),
        stats.expon(scale=4),
        stats.gamma(0.05),
        stats.gamma(1),
        stats.gamma(30, scale=2),
        stats.invgamma(3, scale=2),
        stats.truncnorm(-1, 2, loc=1e9),
        stats.t(3),
    ],
    ids=lambda prior: f"{prior.dist.name}{prior.args}",
)
def test_draws_follow_the_prior(prior):
    draws = sampler_of("x", prior).draw(Stream(0, 0), (40_000,))
    assert stats.kstest(draws, prior.cdf).pvalue > 1e-3


def test_vector_draws_follow_the_prior():
    cov = [[2, -1], [-1, 3]]
    for prior, mean, wanted in [
        (stats.multivariate_normal([1, 5], cov), [1, 5], cov),
        (stats.gamma([0.5, 3]), [0.5, 3], np.diag([0.5, 3])),
        (stats.dirichlet([0.5, 1.5]), [0.25, 0.75], np.array([[1, -1], [-1, 1]]) / 16),
    ]:
        draws = sampler_of("x", prior).draw(Stream(0, 0), (100_000, 2))
        np.testing.assert_allclose(draws.mean(axis=0), mean, rtol=0.015)
        np.testing.assert_allclose(np.cov(draws.T), wanted, atol=0.02 * np.max(wanted))


def test_subsets_are_uniform():
    subsets, counts = np.unique(Stream(0, 0).subsets(20_000, 3, 6), axis=0, return_counts=True)
    assert (len(subsets), subsets.min(), subsets.max()) == (20, 1, 6)
    assert stats.chisquare(counts).pvalue > 1e-3


def test_a_sender_passes_over_quantiles_that_rounding_could_change(monkeypatch):
    prior = stats.weibull_min(1.5)
    sampler, exact = sampler_of("x", prior), prior.dist.ppf
    sent, plain = (draw(Stream(0, 0), (200_000,)) for draw in (sampler.guarded, sampler.draw))
    monkeypatch.setattr(prior.dist, "ppf", lambda *a, **k: exact(*a, **k) * (1 + 1e-11))
    received, safe = sampler.draw(Stream(0, 0), (200_000,)), np.isfinite(sent)
    assert (received != plain).any()
    assert np.array_equal(received[safe], sent[safe])
    assert f"{1 - safe.mean():.1%}" == "0.2%"  # As the manual says
