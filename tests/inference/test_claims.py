"""The claims of the talk that introduced MML08."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import gammaln, rel_entr

import mmlfit
from mmlfit.inference.analysis import Analysis
from mmlfit.models import Bernoulli, Linear, Model


def penalty(length):
    return length.assertion + length.round_off


def wide_linear(k, criterion):
    """k means under a prior so wide that the large-sample forms hold."""
    model = Linear(np.eye(k), stats.norm(0, 1000), 1)
    return mmlfit.codelength(model, np.zeros(k), {"coef": np.zeros(k)}, criterion)


@given(st.integers(1, 60), st.integers(0, 10), st.integers(0, 99))
def test_the_ball_is_no_worse_than_any_other_set(n, stated, seed):
    """A coin with eleven possible biases has 2,047 sets of them, and all are tried."""
    biases, masses = (np.arange(11) + 0.5) / 11, np.random.default_rng(seed).dirichlet([3] * 11)
    p = biases[stated]
    divergence = n * (rel_entr(p, biases) + rel_entr(1 - p, 1 - biases))
    sets = (np.arange(1, 2048)[:, None] >> np.arange(11) & 1) * masses
    shortest = np.min(sets @ divergence / sets.sum(axis=1) - np.log(sets.sum(axis=1)))

    prior = stats.rv_discrete(values=(np.arange(11), masses))()
    model = Model(lambda index: stats.bernoulli(biases[index]), index=prior)
    ball = Analysis(model.given(np.zeros(n))).ball(np.array([stated], dtype=float))
    assert ball.penalty == pytest.approx(shortest, abs=0.03)


@pytest.mark.parametrize("k", [1, 2, 3, 8, 30])
def test_the_large_sample_formula(k):
    length, log_prior = wide_linear(k, "mml08"), k * stats.norm(0, 1000).logpdf(0)
    assertion = -log_prior - k / 2 * math.log(math.pi * (k + 2)) + gammaln(k / 2 + 1)
    assert length.assertion == pytest.approx(assertion, abs=1e-3)
    assert length.round_off == pytest.approx(k / 2, abs=1e-3)


def test_mml08_is_shorter_than_mml87_from_two_parameters_on():
    gaps = [wide_linear(k, "mml87").total - wide_linear(k, "mml08").total for k in range(1, 17)]
    assert gaps[0] == pytest.approx(0, abs=1e-5)
    assert min(gaps[1:]) > 0.005


def test_the_gap_to_the_one_part_code_grows_as_half_of_ln_k():
    sizes = [50, 100, 200, 400]
    gaps = [(length := wide_linear(k, "mml08")).total - length.one_part for k in sizes]
    assert np.polyfit(np.log(sizes), gaps, 1)[0] == pytest.approx(0.5, abs=0.02)


def test_regret_is_nearly_constant_under_the_jeffreys_prior():
    def regrets(model):
        sequences = [np.arange(400) < ones for ones in (20, 60, 200, 300, 380)]
        best = [stats.bernoulli(y.mean()).logpmf(y).sum() for y in sequences]
        return np.add([mmlfit.fit(model, y).codelength.total for y in sequences], best)

    predicted = math.log(math.pi * 20) - math.log(3 * math.pi) / 2 + gammaln(1.5) + 0.5
    assert regrets(Bernoulli("jeffreys")) == pytest.approx([predicted] * 5, abs=0.01)
    assert np.ptp(regrets(Bernoulli())) > 0.7


def test_two_parameterisations_give_one_length_and_one_distribution_unlike_map():
    y = np.array([0.4, 2.6, 1.1])
    by_rate = mmlfit.fit(Model(lambda r: stats.expon(scale=1 / r), r=stats.gamma(2)), y)
    by_mean = mmlfit.fit(Model(lambda m: stats.expon(scale=m), m=stats.invgamma(2)), y, seed=1)
    assert by_mean.codelength.total == pytest.approx(by_rate.codelength.total, abs=0.01)
    assert by_mean.distribution.mean() == pytest.approx(by_rate.distribution.mean(), rel=0.01)

    def posterior_mode(prior, mean):
        def depth(value):
            return -prior.logpdf(value) - stats.expon.logpdf(y, scale=mean(value)).sum()

        return mean(minimize_scalar(depth, bounds=(0.01, 20)).x)

    modes = posterior_mode(stats.gamma(2), np.reciprocal), posterior_mode(stats.invgamma(2), float)
    assert modes[0] > 1.4 * modes[1]


def test_mml08_is_finite_where_mml87_does_not_exist():
    model = Model(lambda a, b: stats.norm(a * b, 1), a=stats.norm(), b=stats.norm())
    y = np.zeros(100)
    assert penalty(mmlfit.codelength(model, y, {"a": 1, "b": 1})) < 4
    for at in ({"a": 1, "b": 1}, {"a": 0, "b": 0}):
        with pytest.raises(ValueError, match=r"MML87 does not exist.*singular"):
            mmlfit.codelength(model, y, at, "mml87")


def test_a_singular_penalty_grows_by_the_learning_coefficient():
    """Rank 1 regression from 5 inputs to 3 outputs has 1.5 at zero, where BIC would count 4."""
    priors = {"a": stats.norm(np.zeros((5, 1))), "b": stats.norm(np.zeros((1, 3)))}

    def at_size(n):
        model = Model(lambda a, b: stats.norm(a @ b, n**-0.5), **priors)
        return Analysis(model.given(np.zeros((5, 3)))).ball(np.zeros(8)).penalty

    assert (at_size(1e4) - at_size(1e2)) / math.log(100) == pytest.approx(1.5, abs=0.1)
