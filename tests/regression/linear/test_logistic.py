"""What users see of LogisticMML."""

import json
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from mmlfit import LogisticMML
from mmlfit.regression import rows
from mmlfit.regression.likelihoods import Softmax
from mmlfit.regression.rows import Rows


def table(n, p, classes, used, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    best = rng.integers(classes, size=used)
    scores = X[:, :used] @ np.eye(classes)[best] * 4 / np.sqrt(used)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("n", "p"), [(500, 40), (250, 400)])
def test_it_finds_a_sparse_truth(classes, n, p):
    X, y = table(n, p, classes, 3, seed=2)
    assert LogisticMML().fit(X, y).selected_ == ["x0", "x1", "x2"]


@pytest.mark.parametrize("classes", [2, 3])
def test_the_dense_candidate_is_penalised_logistic_regression(classes):
    X, y = table(1500, 40, classes, 40)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    model = LogisticMML().fit(X, y)
    assert model.candidates_[0].weight > 0.999
    assert model.candidates_[0].name == "dense logistic on 40 columns"
    # The penalty is on contrasts, whose squares sum to twice those of the classes' scores.
    strength = model.alpha_ * (1 if classes == 2 else 2)
    outside = LogisticRegression(C=1 / strength, tol=1e-9, max_iter=1000).fit(X, y)
    np.testing.assert_allclose(model.coef_, outside.coef_, atol=0.02)


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_follow_the_coefficients_in_the_users_units(classes):
    X, y = table(200, 6, classes, 3)
    X = X * [1, 10, 100, 1, 1, 1] + 50
    model = LogisticMML().fit(X, np.array(["a", "b", "c"])[y])
    scores = X @ model.coef_.T + model.intercept_
    expected = expit(scores * [-1, 1]) if classes == 2 else softmax(scores, axis=1)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-12)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), expected, atol=1e-12)
    assert model.score(X, np.array(["a", "b", "c"])[y]) > 0.6


def test_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    assert log_loss(y[::3], LogisticMML().fit(X[1::3], y[1::3]).predict_proba(X[::3])) < 0.15


def test_a_kept_column_is_used():
    model = LogisticMML(keep=[20]).fit(*table(500, 40, 2, 3, seed=2))
    assert model.selected_ == ["x0", "x1", "x2", "x20"]


@pytest.mark.parametrize("p", [10, 200])
def test_a_table_left_sparse_gives_the_dense_fit(p, monkeypatch):
    X, y = table(120, p, 3, 3)
    X = np.where(X > 0, X, 0)
    expected = LogisticMML().fit(X, y).predict_proba(X)
    monkeypatch.setattr(rows, "BLOCK_CELLS", 1000)
    model = LogisticMML().fit(sparse.csr_matrix(X), y)
    np.testing.assert_allclose(model.predict_proba(sparse.csr_matrix(X)), expected, atol=0.01)


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="only one class"):
        LogisticMML().fit(np.eye(4), [0, 1, 1, 1], sample_weight=[0, 1, 1, 1])


def test_the_report_and_the_plot():
    model = LogisticMML().fit(*table(200, 6, 3, 3))
    report = json.loads(json.dumps(model.to_dict()))
    assert report["coef"]["x1"] == model.coef_[:, 1].tolist()
    assert report["best"] in model.plot().get_title(loc="left")


def test_the_information_of_many_classes_matches_the_sum_over_rows():
    rng = np.random.default_rng(0)
    features, outputs = rng.standard_normal((3, 40)), 6 * rng.standard_normal((4, 40))
    likelihood = Softmax.of(Rows(features.T, np.arange(40.0) % 5, rng.uniform(0.5, 2, 40)))
    slope, roots = likelihood.expand(outputs)
    slow = np.einsum("ran,in,rbn,jn->aibj", roots, features, roots, features).reshape(12, 12)
    fast_slope, fast = likelihood.expand_linear(outputs, features)
    np.testing.assert_allclose(fast_slope, slope, atol=1e-12)
    np.testing.assert_allclose(fast, slow, atol=1e-5)  # single precision


def test_many_classes_need_no_matrix_for_each_row():
    rng, rows, classes = np.random.default_rng(0), 3000, 120
    X = rng.standard_normal((rows, 1))
    y = (X * rng.standard_normal(classes) + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    tracemalloc.start()
    model = LogisticMML().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.selected_ == ["x0"]
    assert peak < 8 * rows * classes**2 / 2
