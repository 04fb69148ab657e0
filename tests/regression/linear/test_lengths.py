"""The fast lengths and kernels, against slow and obvious ones."""

import numpy as np
import pytest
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
from mmlfit.regression.linear.descent import solve_lasso
from mmlfit.regression.linear.lasso import lasso_member
from mmlfit.regression.linear.newton import Logit
from mmlfit.regression.linear.ridge import ridge_member
from mmlfit.regression.linear.squares import Squares
from mmlfit.regression.linear.supports import _eliminate, _rough_length
from mmlfit.regression.losses import Softmax
from mmlfit.regression.priors import FIXED_WIDTH, penalty_cost, support_cost
from mmlfit.regression.quadratic import Gaussian, conditional_drops
from mmlfit.regression.rows import Rows

seeds = st.integers(0, 10_000)


def problem(n, p, strength, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))
    y = X @ rng.normal(0, strength, p) + rng.standard_normal(n)
    X, y = ((values - values.mean(axis=0)) / values.std(axis=0) for values in (X, y))
    return X, y, Squares(Design(Rows(X.copy(), y, np.ones(n))), y)


def around(centre, precision, count=60_000):
    """Points from a wide normal, and the log of the volume that each stands for."""
    proposal = multivariate_normal(centre, 2.5 * np.linalg.inv(precision), seed=0)
    points = proposal.rvs(count)
    return points, -proposal.logpdf(points) - np.log(count)


def sampled_linear(X, y, member, prior):
    """MML08 and the one-part length, from the definitions."""
    n, columns = len(y), np.column_stack([np.ones(len(y)), X])
    precision = np.diag([2.0 * n, 0, *[1 / prior.var() / member.noise**2] * X.shape[1]])
    precision[1:, 1:] += columns.T @ columns / member.noise**2
    points, log_mass = around([np.log(member.noise), 0, *member.coef], precision)
    sd, means = np.exp(points[:, :1]), points[:, 1:] @ columns.T
    log_mass += (prior.logpdf(points[:, 2:] / sd) - np.log(sd)).sum(axis=1)
    log_mass -= np.log(FIXED_WIDTH * SCALE_LOG_WIDTH)
    stated, ratio = X @ member.coef, member.noise / sd
    divergence = (ratio**2 - 1 - 2 * np.log(ratio) + ((means - stated) / sd) ** 2).sum(axis=1) / 2
    mml08 = best_ball(divergence, log_mass).penalty - norm.logpdf(y, stated, member.noise).sum()
    return mml08, -logsumexp(norm.logpdf(y, means, sd).sum(axis=1) + log_mass)


@pytest.mark.parametrize(("p", "strength"), [(1, 1), (3, 0.2), (3, 3)])
def test_the_lasso_length(p, strength):
    X, y, squares = problem(25, p, strength, p)
    member = lasso_member(squares, np.arange(p))
    mml08, one_part = sampled_linear(X, y, member, laplace(0, member.noise / member.alpha / 25))
    assert member.length.total == pytest.approx(mml08, abs=member.length.error)
    assert member.length.one_part == pytest.approx(one_part, abs=0.05)


@pytest.mark.parametrize("strength", [0.2, 3])
def test_the_ridge_length(strength):
    X, y, squares = problem(25, 3, strength, 0)
    member, _ = ridge_member(squares)
    expected = sampled_linear(X, y, member, norm(0, member.alpha**-0.5))
    assert (member.length.total, member.length.one_part) == pytest.approx(expected, abs=0.03)


def test_the_logistic_length():
    X, y, _ = problem(40, 2, 1, 0)
    y, features = (y > 0).astype(float), np.vstack([np.ones(40), X.T])
    logit = Logit(Softmax(y, np.ones(40), 2), features, 1, 2).fit(np.zeros((1, 3)), 1.0)
    points, log_mass = around(logit.weights[0], np.linalg.inv(logit.normal.covariance()))
    log_mass += norm.logpdf(points, 0, logit.normal.decay**-0.5).sum(axis=1)

    def surprise(chance, odds):
        return -(chance * log_expit(odds) + (1 - chance) * log_expit(-odds)).sum(axis=-1)

    odds, stated = points @ features, logit.outputs[0]
    chance = np.exp(log_expit(stated))
    ball = best_ball(surprise(chance, odds) - surprise(chance, stated), log_mass)
    length = logit.length()
    assert length.total == pytest.approx(surprise(y, stated) + ball.penalty, abs=length.error)
    assert length.one_part == pytest.approx(-logsumexp(log_mass - surprise(y, odds)), abs=0.1)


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
def test_backward_elimination(seed):
    X, y, _ = problem(30, 7, 1, seed)

    def least_squares(support):
        gram = X[:, support].T @ X[:, support]
        coef = np.linalg.solve(gram, y @ X[:, support])
        return coef, ((y - X[:, support] @ coef) ** 2).sum(), np.linalg.slogdet(gram)[1]

    support, lengths = np.arange(7), np.zeros(8)
    coef, residual, log_det = least_squares(support)
    _eliminate(np.triu(np.linalg.inv(X.T @ X)), coef, support, lengths, 29.0, residual, log_det)
    for size in range(2, 8):
        left = support[-size:]
        coef, residual, log_det = least_squares(left)
        assert lengths[size] == pytest.approx(
            _rough_length(29.0, size, residual, log_det, coef @ coef)
        )
        assert np.argmin([least_squares(np.delete(left, j))[1] for j in range(size)]) == 0


@given(seeds)
def test_dropping_groups_gives_the_smaller_models_evidence(seed):
    X, y, _ = problem(30, 8, 1, seed)
    decay, groups = np.linspace(0.5, 3, 8), np.arange(8).reshape(2, 4).T

    def one_part(used):
        covariance = np.eye(30) + X[:, used] / decay[used] @ X[:, used].T
        return -multivariate_normal.logpdf(y, cov=covariance)

    normal = Gaussian(X.T @ X, decay)
    for left, _, rise in conditional_drops(normal, normal.solve(X.T @ y), groups):
        assert rise == pytest.approx(one_part(groups[left].ravel()) - one_part(groups.ravel()))
