"""A new likelihood is one class, a new family one function, and each group has its penalty."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp
from scipy.stats import multivariate_normal, norm, poisson

from mmlfit.cli import main
from mmlfit.core.ball import best_ball
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.length import Codelength
from mmlfit.regression.design import Design
from mmlfit.regression.families import FAMILIES, TableFamily, combine
from mmlfit.regression.likelihoods import Expansion, Likelihood, NormalNoise
from mmlfit.regression.linear.generalised import GeneralisedLinear
from mmlfit.regression.model import Regression, predict
from mmlfit.regression.priors import Penalty
from mmlfit.regression.rows import Rows, gather_rows


class PoissonCounts(Likelihood):
    name = "Poisson"

    def mean(self, outputs):
        return np.exp(outputs)

    def loss(self, outputs):
        return (np.exp(outputs) - self.y * outputs + gammaln(self.y + 1))[..., 0, :] @ self.weight

    def expand(self, outputs):
        mean = np.exp(outputs)
        return Expansion((mean - self.y) * self.weight, np.sqrt(mean * self.weight)[None])


def fit_counts(log_mean, n=400):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (n, 4))
    rows = gather_rows(X, rng.poisson(np.exp(log_mean(X))).astype(float))
    design, likelihood = Design(rows), PoissonCounts.of(rows)
    return X, combine([family.fit(design, likelihood, np.inf) for family in FAMILIES["auto"]], 2)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("level", [1, 8])
def test_a_new_likelihood_gets_the_linear_models(level):
    _, ensemble = fit_counts(lambda X: level + 0.5 * X[:, 0] - 0.3 * X[:, 2])
    assert ensemble.candidates[0].name == "sparse Poisson on 2 columns"
    # Three standard errors, where 400 counts average 3.
    np.testing.assert_allclose(ensemble.best.coefficients(), [[level, 0.5, 0, -0.3, 0]], atol=0.1)


def test_a_new_likelihood_gets_the_networks():
    def log_mean(X):
        return 3 - 2 * np.tanh(X[:, 1]) ** 2

    X, ensemble = fit_counts(log_mean)
    assert ensemble.candidates[0].name.startswith("network")
    found = predict(pickle.loads(pickle.dumps(ensemble)), X)[:, 0]
    # Ten weights from 400 counts near 8 are known to about 0.06 in the logarithm.
    assert np.std(np.log(found) - log_mean(X)) < 0.1


def test_a_new_likelihood_gets_its_length():
    rng = np.random.default_rng(0)
    features = np.vstack([np.ones(30), rng.standard_normal((2, 30))])
    y = rng.poisson(np.exp([0.3, 0.6, -0.4] @ features)).astype(float)
    penalties = [Penalty(np.array([place]), 1.0, 1, 1) for place in (1, 2)]
    likelihood = PoissonCounts(y[None], np.ones(30))
    fit = GeneralisedLinear(likelihood, features, [np.zeros((1, 3))], penalties).fit()
    covariance = np.linalg.inv(fit.normal.factor @ fit.normal.factor.T)
    proposal = multivariate_normal(fit.weights, 2.5 * covariance, seed=0)
    points = proposal.rvs(60_000)
    log_mass = norm.logpdf(points, 0, fit.decay**-0.5).sum(axis=1) - proposal.logpdf(points)
    log_mass -= np.log(len(points))
    means, stated = np.exp(points @ features), np.exp(fit.outputs[0])
    divergence = (stated * np.log(stated / means) - stated + means).sum(axis=1)
    mml08 = best_ball(divergence, log_mass).penalty - poisson.logpmf(y, stated).sum()
    one_part = -logsumexp(log_mass + poisson.logpmf(y, means).sum(axis=1))
    length = fit.length()
    # The manual promises a tenth of a nat on small problems.
    assert (length.total, length.one_part) == pytest.approx((mml08, one_part), abs=0.1)


def test_each_group_finds_its_own_penalty():
    rng = np.random.default_rng(0)
    features = np.vstack([np.ones(2000), rng.standard_normal((100, 2000))])
    truth = np.r_[0, rng.normal(0, 1, 50), rng.normal(0, 0.1, 50)]
    y = truth @ features + rng.normal(0, 0.5, 2000)
    likelihood = NormalNoise.of(Rows(features.T, y, np.ones(2000)))
    groups = np.arange(1, 101).reshape(2, 50)
    penalties = [Penalty(places, 1.0, 50, 50) for places in groups]
    fit = GeneralisedLinear(likelihood, features, [np.zeros((1, 101))], penalties).fit()
    spreads = [likelihood.scale / np.sqrt(penalty.alpha) for penalty in fit.penalties]
    # Fifty weights tell their spread to a tenth, and 2,000 rows the noise to 1.6%.
    assert spreads == pytest.approx(np.sqrt((truth[groups] ** 2).mean(axis=1)), rel=0.1)
    assert fit.likelihood.details()["noise"] == pytest.approx(0.5, rel=0.05)


@dataclass(frozen=True, eq=False)
class Cube(Regression):
    def outputs(self, X):
        cubes = self.likelihood.forward(X[None, :, 0] ** 3)
        return (cubes - self.likelihood.origin) / self.likelihood.scale

    def contrast_variance(self, X, mix, heads):
        return np.zeros((1, len(mix)))

    def law(self, X, doubt=0.0):
        return self.likelihood.law(self.outputs(X), np.zeros(len(X)) + doubt, 100)


def fit_cube(design, likelihood, rival):
    """A model with nothing to state but its noise, which is given a flat nat."""
    x = design.take(np.arange(1))[:, 0] * design.units.scale[0] + design.units.mean[0]
    outputs = Cube(likelihood, design.units, np.arange(1)).outputs(x[:, None])
    likelihood, _ = likelihood.retuned(outputs, 0)
    nats = likelihood.loss(outputs) + likelihood.n * np.log(likelihood.scale)
    length = Codelength(1.0, nats, 0.0, 1.0 + nats)
    model = Cube(likelihood.without_rows(), design.units, np.arange(1))
    return Ensemble.of([model.candidate("cube", 0.0, length, family="cube")])


def test_a_new_family_competes_on_the_command(tmp_path, capsys, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 80)
    table, data = np.column_stack([x, x**3 + rng.normal(0, 0.1, 80)]), str(tmp_path / "data.csv")
    np.savetxt(data, table, delimiter=",", header="x,y", comments="")
    monkeypatch.setitem(FAMILIES, "auto", [*FAMILIES["auto"], TableFamily(fit_cube)])
    assert main(["regress", data, "--target", "y", "--predict", data]) == 0
    text = capsys.readouterr().out
    assert "Best model: cube on 1 column; noise 0." in text
    assert "Columns that matter: 'x'" in text
