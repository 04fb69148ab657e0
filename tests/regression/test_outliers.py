"""Wild targets and far values in a column, for the estimators of plain columns."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from mmlfit import LassoMML, LinearMML, LogisticMML, MLPRegressorMML, RidgeMML

LINEAR = [LassoMML, RidgeMML, LinearMML]


def table(n=150, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 4))
    return X, X @ [2, -1, 1, 0] + rng.normal(0, 0.5, n), rng


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize("sizes", [[1e300], [-9999] * 5, [20, -25, 30, 1e6]])
def test_wild_targets_leave_the_fit_of_the_others(kind, sizes):
    X, y, _ = table()
    count, weight = len(sizes), np.ones(150)
    y[1 : count + 1], weight[0] = sizes, 0
    model, others = kind().fit(X, y, weight), kind().fit(X[count + 1 :], y[count + 1 :])
    assert model.wild_rows_.tolist() == list(range(1, count + 1))
    np.testing.assert_allclose(model.coef_, others.coef_, atol=1e-9)
    assert model.candidates_[0].score > others.candidates_[0].score + count * np.log(150 / count)


@pytest.mark.parametrize("kind", LINEAR)
def test_a_wild_target_that_many_columns_could_fit(kind):
    X, y, rng = table(40)
    X, y[3] = np.column_stack([X, np.eye(40), rng.standard_normal((40, 20))]), 1e6
    assert kind().fit(X, y).wild_rows_.tolist() == [3]


def test_wild_targets_attract_no_units():
    X, _, rng = table(200)
    y = np.tanh(2 * X[:, 0]) - np.tanh(X[:, 1] - X[:, 2]) + rng.normal(0, 0.1, 200)
    edge = np.argsort(X[:, 0])[[0, -1]]
    y[edge] += 3
    model = MLPRegressorMML().fit(X, y)
    assert (model.hidden_layer_sizes_, set(model.wild_rows_)) == ((2,), set(edge))


def test_a_skewed_target_keeps_its_tail():
    X, y, rng = table(2000)
    y += 3 * rng.lognormal(0, 0.7, 2000)
    assert LinearMML().fit(X, y).predict(X).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize("unit", [1, 1e200])
def test_far_values_in_a_column_do_not_flatten_its_slope(kind, unit):
    X, y, _ = table(400)
    X[:3, 0] = -999
    model = kind().fit(X * unit, y)
    assert model.limits_ == {"x0": (X[3:, 0].min() * unit, X[:, 0].max() * unit)}
    # Three rows at the limit are a hundredth of the table.
    assert model.coef_[0] * unit == pytest.approx(2, rel=0.1)
    held = np.column_stack([(X[:, 0] * unit).clip(*model.limits_["x0"]), X[:, 1:] * unit])
    for form in (np.array, sparse.csr_array, sparse.csr_matrix):
        np.testing.assert_allclose(
            model.predict(form(X * unit)), held @ model.coef_ + model.intercept_
        )


def test_far_values_in_a_column_of_a_classifier():
    X, y, rng = table(600)
    classes, X[:3, 0] = rng.random(600) < expit(y), 1e6
    assert LogisticMML().fit(X, classes).coef_[0, 0] == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize("kind", LINEAR)
def test_far_values_that_follow_the_line_are_not_held(kind):
    X, y, _ = table()
    X[0, 0], y[0] = X[0, 0] + 100, y[0] + 200
    model = kind().fit(X, y)
    assert (model.limits_, model.wild_rows_.size) == ({}, 0)


def test_without_robust_it_is_least_squares():
    X, y, _ = table()
    X[0, 0], y[1] = 100, 1000
    model = LinearMML(keep=range(4), robust=False).fit(X, y)
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(150)]), y)[0]
    np.testing.assert_allclose([*model.coef_, model.intercept_], expected)
