"""The fast lengths and kernels, against slow and obvious ones."""

import numpy as np
import pytest
from annealed_linear import annealed_length
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_expit, logsumexp
from scipy.stats import laplace, multivariate_normal, norm
from sklearn.linear_model import Lasso

from mmlfit import LinearMML, LogisticMML
from mmlfit.core.ball import best_ball
from mmlfit.core.codes import log_choose
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.regression.design import Design
from mmlfit.regression.likelihoods import NormalNoise, Softmax
from mmlfit.regression.linear.descent import solve_lasso
from mmlfit.regression.linear.generalised import GeneralisedLinear
from mmlfit.regression.linear.lasso import lasso_candidate
from mmlfit.regression.linear.ridge import ridge_candidate
from mmlfit.regression.linear.squares import Squares
from mmlfit.regression.priors import FIXED_WIDTH, Penalty, penalty_cost, support_cost
from mmlfit.regression.quadratic import WeightPosterior
from mmlfit.regression.rows import Rows

# The manual promises a tenth of a nat on small problems, so that weights are right to a tenth.
TOLERANCE = 0.1

seeds = st.integers(0, 10_000)


def problem(n, p, strength, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))
    y = X @ rng.normal(0, strength, p) + rng.standard_normal(n)
    X, y = ((values - values.mean(axis=0)) / values.std(axis=0) for values in (X, y))
    rows = Rows(X.copy(), y, np.ones(n))
    return X, y, Squares(Design(rows), NormalNoise.of(rows))


def around(centre, precision, count=60_000):
    """Points from a wide normal, and the log of the volume that each stands for."""
    proposal = multivariate_normal(centre, 2.5 * np.linalg.inv(precision), seed=0)
    points = proposal.rvs(count)
    return points, -proposal.logpdf(points) - np.log(count)


def sampled_linear(X, y, candidate, prior):
    """MML08 and the one-part length, from the definitions."""
    n, columns = len(y), np.column_stack([np.ones(len(y)), X])
    noise, coef = candidate["noise"], candidate.model.stated[0, 1:]
    precision = np.diag([2.0 * n, 0, *[1 / prior.var() / noise**2] * X.shape[1]])
    precision[1:, 1:] += columns.T @ columns / noise**2
    points, log_mass = around([np.log(noise), 0, *coef], precision)
    sd, means = np.exp(points[:, :1]), points[:, 1:] @ columns.T
    log_mass += (prior.logpdf(points[:, 2:] / sd) - np.log(sd)).sum(axis=1)
    log_mass -= np.log(FIXED_WIDTH * SCALE_LOG_WIDTH)
    stated, ratio = X @ coef, noise / sd
    divergence = (ratio**2 - 1 - 2 * np.log(ratio) + ((means - stated) / sd) ** 2).sum(axis=1) / 2
    mml08 = best_ball(divergence, log_mass).penalty - norm.logpdf(y, stated, noise).sum()
    return mml08, -logsumexp(norm.logpdf(y, means, sd).sum(axis=1) + log_mass)


@pytest.mark.parametrize(("p", "strength"), [(1, 1), (3, 0.2), (3, 3)])
def test_the_lasso_length(p, strength):
    X, y, squares = problem(25, p, strength, p)
    candidate = lasso_candidate(squares, np.arange(p))
    mml08, one_part = sampled_linear(
        X, y, candidate, laplace(0, candidate["noise"] / candidate["alpha"] / 25)
    )
    assert (candidate.mml08, candidate.one_part) == pytest.approx((mml08, one_part), abs=TOLERANCE)


@pytest.mark.parametrize("strength", [0.2, 3])
def test_the_ridge_length(strength):
    X, y, squares = problem(25, 3, strength, 0)
    candidate, _ = ridge_candidate(squares)
    expected = sampled_linear(X, y, candidate, norm(0, candidate["alpha"] ** -0.5))
    # A closed form is exact, so this is the sampling's own error: three times about 0.01.
    assert (candidate.mml08, candidate.one_part) == pytest.approx(expected, abs=0.03)


def test_the_logistic_length():
    X, y, _ = problem(40, 2, 1, 0)
    y, features = (y > 0).astype(float), np.vstack([np.ones(40), X.T])
    likelihood, penalty = Softmax.of(Rows(X, y, np.ones(40))), Penalty(np.arange(1, 3), 1.0, 0.5, 2)
    fit = GeneralisedLinear(likelihood, features, [np.zeros((1, 3))], [penalty]).fit()
    points, log_mass = around(fit.weights, fit.normal.factor @ fit.normal.factor.T)
    log_mass += norm.logpdf(points, 0, fit.normal.decay**-0.5).sum(axis=1)

    def loss(chance, odds):
        return -(chance * log_expit(odds) + (1 - chance) * log_expit(-odds)).sum(axis=-1)

    odds, stated = points @ features, fit.outputs[0]
    chance = np.exp(log_expit(stated))
    ball = best_ball(loss(chance, odds) - loss(chance, stated), log_mass)
    length = fit.length()
    assert length.total == pytest.approx(loss(y, stated) + ball.penalty, abs=TOLERANCE)
    assert length.one_part == pytest.approx(-logsumexp(log_mass - loss(y, odds)), abs=TOLERANCE)


def test_the_logistic_length_of_many_weights():
    rng = np.random.default_rng(0)
    features = np.vstack([np.ones(500), rng.standard_normal((150, 500))])
    y = 1.0 * (rng.normal(0, 0.3, 151) @ features + rng.logistic(size=500) > 0)
    penalty = Penalty(np.arange(1, 151), 10.0, 150 / 4, 150)
    likelihood = Softmax.of(Rows(None, y, np.ones(500)))
    fit = GeneralisedLinear(likelihood, features, [np.zeros((1, 151))], [penalty]).fit()
    assert fit.determined > 100
    slow = annealed_length(fit, steps=100)
    length, rough = fit.length(), fit.length(sample=False)
    assert rough.one_part > slow.one_part + 4
    # A fiftieth of a nat for each weight.
    assert (length.total, length.one_part) == pytest.approx(slow, abs=3)
    assert abs(length.total - slow.total) < length.error < rough.error


@pytest.mark.parametrize("columns", [1, 5, 300])
def test_the_support_code_obeys_kraft(columns):
    sizes = range(columns + 1)
    total = sum(np.exp(log_choose(columns, k) - support_cost(columns, k)) for k in sizes)
    assert 0.7 < total <= 1 + 1e-12


@pytest.mark.parametrize("count", [1, 30])
def test_the_penalty_code_obeys_kraft(count):
    grid = np.exp(np.arange(-600, 600, np.sqrt(24 / count)))
    assert 0.5 < np.exp(-penalty_cost(count, grid)).sum() <= 1


@pytest.mark.parametrize("kind", [LinearMML, LogisticMML])
def test_candidates_are_ranked_by_the_one_score(kind):
    X, y, _ = problem(80, 6, 0.5, 0)
    model = kind().fit(X, y > 0 if kind is LogisticMML else y)
    scores = [one.model_cost + max(one.mml08, one.one_part) for one in model.candidates_]
    assert scores == sorted(scores)
    shares = np.exp(-logsumexp(-np.array(scores)) - scores)
    np.testing.assert_allclose([one.weight for one in model.candidates_], shares)
    assert model.codelength_.total == model.candidates_[0].mml08


@given(seeds, st.floats(0.01, 20), st.sampled_from([1, 0.02]))
def test_the_lasso_solver(seed, penalty, independence):
    X, y, _ = problem(30, 8, 1, seed)
    X[:, 1:] = independence * X[:, 1:] + (1 - independence) * X[:, :1]
    coef = solve_lasso(X.T @ X, X.T @ y, penalty, np.zeros(8))
    outside = Lasso(penalty / 30, fit_intercept=False, tol=1e-12, max_iter=1_000_000).fit(X, y)
    np.testing.assert_allclose(X @ coef, X @ outside.coef_, atol=1e-4)


@given(seeds)
def test_dropping_groups_gives_the_smaller_models_evidence(seed):
    X, y, _ = problem(30, 13, 1, seed)
    decay, groups = np.linspace(0.5, 3, 13), np.arange(1, 13).reshape(3, 4).T

    def one_part(used):
        used = np.append(used, 0)
        covariance = np.eye(30) + X[:, used] / decay[used] @ X[:, used].T
        return -multivariate_normal.logpdf(y, cov=covariance)

    normal = WeightPosterior(X.T @ X, decay)
    order, modes, rises = normal.drops(normal.solve(X.T @ y), groups)
    for gone in range(4):
        used = groups[order[gone:]].ravel()
        assert rises[gone] == pytest.approx(one_part(used) - one_part(groups.ravel()), abs=1e-9)
        used = np.append(used, 0)
        mode = np.linalg.solve(X[:, used].T @ X[:, used] + np.diag(decay[used]), y @ X[:, used])
        np.testing.assert_allclose(modes[gone, used], mode)
        if gone < 3:
            left = groups[order[gone:]]
            assert (
                np.argmin([one_part(np.delete(left, j, 0).ravel()) for j in range(4 - gone)]) == 0
            )
