"""What users see of LassoMML, RidgeMML and LinearMML."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import t
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, LassoCV, Ridge

from mmlfit import LassoMML, LinearMML, RidgeMML
from mmlfit.regression import rows, spectrum

LINEAR = [LassoMML, RidgeMML, LinearMML]


def table(n=100, p=20, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, 5 + X[:, :3] @ [2, -1.5, 1] + noise * rng.standard_normal(n)


@pytest.mark.parametrize(("n", "p"), [(100, 20), (100, 600)])
def test_the_lasso_finds_a_sparse_truth(n, p):
    found = [np.flatnonzero(LassoMML().fit(*table(n, p, seed)).coef_) for seed in range(10)]
    assert all({0, 1, 2} <= set(support) for support in found)
    assert sum(map(len, found)) <= 30 / 0.9  # At most a tenth of what it selects is false.


def test_the_lasso_states_the_lasso_solution_on_its_support():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X = np.delete(X, 1, axis=1)
    model = LassoMML().fit(X, y)
    used = model.candidates_[0].details["columns"]
    scale = X[:, used].std(axis=0)
    outside = Lasso(model.alpha_, tol=1e-12, max_iter=100_000).fit(X[:, used] / scale, y)
    assert len(used) > 2
    np.testing.assert_allclose(model.coef_[used], outside.coef_ / scale, rtol=1e-5)
    assert model.intercept_ == pytest.approx(outside.intercept_, rel=1e-5)


@pytest.mark.parametrize("p", [20, 300])
def test_ridge_states_the_ridge_solution(p):
    X, y = table(p=p)
    model = RidgeMML().fit(X, y)
    outside = Ridge(model.alpha_).fit(X / X.std(axis=0), y)
    np.testing.assert_allclose(model.coef_, outside.coef_ / X.std(axis=0), atol=1e-9)


def test_the_family_follows_the_truth():
    X, y = table(200, 60)
    sparse_fit = LinearMML().fit(X, y)
    assert sparse_fit.selected_ == ["x0", "x1", "x2"]
    assert sparse_fit.inclusion_[:3] == pytest.approx(1)
    rng = np.random.default_rng(1)
    dense_fit = LinearMML().fit(X, X @ rng.normal(0, 0.3, 60) + rng.standard_normal(200))
    assert dense_fit.candidates_[0].name == "ridge on 60 columns"


def test_it_predicts_better_than_cross_validation():
    ratios = []
    for seed in range(3):
        X, y = table(2100, 100, seed)
        ours, theirs = (model.fit(X[:100], y[:100]) for model in (LinearMML(), LassoCV()))
        ratios.append((1 - ours.score(X[100:], y[100:])) / (1 - theirs.score(X[100:], y[100:])))
    assert np.mean(ratios) < 1


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize("p", [6, 60])
def test_intervals_cover_at_their_level(kind, p):
    covered = []
    for seed in range(30):
        X, y = table(240, p, seed)
        low, high = kind().fit(X[:40], y[:40]).predict_interval(X[40:], level=90).T
        covered.append(np.mean((low < y[40:]) & (y[40:] < high)))
    # With 40 rows one fit's cover has a spread of 0.06, so the mean of 30 is within 0.04.
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)


def test_intervals_are_quantiles_of_the_candidates_mixture():
    X, y = table(25, 8, noise=3)
    model, far = LinearMML().fit(X, y), 5 * X[:4]
    laws = [(one.weight, one.model.law(far)) for one in model.candidates_ if one.model.leverage]
    assert len(laws) > 2
    ends = model.predict_interval(far, level=80).T
    chances = sum(weight * t.cdf(ends, 24, law.centre, law.scale) for weight, law in laws)
    # Candidates with under 1e-4 of the weight are left out.
    np.testing.assert_allclose(chances.T, [[0.1, 0.9]] * 4, atol=1e-3)


@pytest.mark.parametrize("keep", [["c7", "c9"], [7, -11], np.isin(np.arange(20), [7, 9])])
def test_kept_columns_are_used_and_not_shrunk(keep):
    X, y = table()
    frame = pd.DataFrame(X, columns=[f"c{j}" for j in range(20)])
    model = LassoMML(keep=keep).fit(frame, y)
    assert model.selected_ == ["c0", "c1", "c2", "c7", "c9"]
    np.testing.assert_allclose((y - model.predict(frame)) @ X[:, [7, 9]], 0, atol=1e-9)


@pytest.mark.parametrize("kind", LINEAR)
def test_keeping_every_column_is_least_squares(kind):
    X, y = table(p=4)
    model = kind(keep=range(4)).fit(X, y)
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(100)]), y)[0]
    np.testing.assert_allclose([*model.coef_, model.intercept_], expected)


def test_an_unknown_kept_column_is_named():
    with pytest.raises(ValueError, match="keep has 'age'"):
        LassoMML(keep=["age"]).fit(*table())


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize(("p", "keep"), [(20, None), (300, [5])])
def test_a_table_left_sparse_gives_the_dense_fit(kind, p, keep, monkeypatch):
    X, _ = table(p=p)
    X = np.where(X > 0.3, X, 0)
    X[:, 7], X[:, 8], X[:, 9] = 1.0, X[:, 0], X[:, 9] > 0
    rng = np.random.default_rng(1)
    y, weight = 3 * X[:, 0] - 2 * X[:, 9] + rng.standard_normal(100), rng.integers(3, size=100)
    expected = kind(keep=keep).fit(X, y, weight)
    monkeypatch.setattr(rows, "BLOCK_CELLS", 1000)
    model = kind(keep=keep).fit(sparse.csc_array(X), y, weight)
    predictions = model.predict(sparse.csr_array(X), return_std=True)
    np.testing.assert_allclose(predictions, expected.predict(X, return_std=True), atol=1e-4)


def test_fractional_weights_have_no_unit():
    X, y = table()
    weight = np.random.default_rng(0).uniform(0.2, 2, 100)
    small, large = (LinearMML().fit(X, y, weight * unit).coef_ for unit in (1e-3, 1e3))
    np.testing.assert_allclose(small, large, atol=1e-9)
    assert not np.allclose(small, LinearMML().fit(X, y).coef_, atol=1e-3)


def test_populations_are_not_repeats():
    X, y = table()
    population = np.random.default_rng(0).integers(50_000, 100_000, 100)
    assert LassoMML().fit(X, y, population).selected_ == ["x0", "x1", "x2"]


def test_an_exact_fit_of_many_rows_selects_no_rounding_error():
    model = LassoMML().fit(*table(200_000, 10, noise=0))
    assert model.selected_ == ["x0", "x1", "x2"]
    np.testing.assert_allclose(model.coef_[:3], [2, -1.5, 1], rtol=1e-9)


def test_ridge_refuses_a_table_past_its_limit(monkeypatch):
    monkeypatch.setattr(spectrum, "MOST_AXES", 10)
    with pytest.raises(ValueError, match="at most 10 rows or 10 columns"):
        RidgeMML().fit(*table())


@pytest.mark.parametrize("kind", LINEAR)
def test_the_report_and_the_plot(kind):
    model = kind().fit(*table())
    report = json.loads(json.dumps(model.to_dict()))
    assert report["coef"]["x0"] == model.coef_[0]
    assert sum(one["weight"] for one in report["candidates"]) == pytest.approx(1)
    assert report["best"] in model.plot().get_title(loc="left")
