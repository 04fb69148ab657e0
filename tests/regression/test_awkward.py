"""Inputs that break other tools, and scikit-learn's own checks, for all six estimators."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import mmlfit

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LINEAR = [mmlfit.LassoMML, mmlfit.RidgeMML, mmlfit.LinearMML]
REGRESSORS = [*LINEAR, mmlfit.MLPRegressorMML]
CLASSIFIERS = [mmlfit.LogisticMML, mmlfit.MLPClassifierMML]
ALL = REGRESSORS + CLASSIFIERS


def table(kind, n=80, p=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(-20, 21, (n, p)).astype(float)
    y = np.round(3 * X[:, 0] - 2 * X[:, -1] + 10 * rng.standard_normal(n))
    return X, (y > 0).astype(float) if is_classifier(kind()) else y


def answers(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", ALL)
def test_scikit_learn_accepts_it(kind, monkeypatch):
    # These fits need no precise lengths.
    monkeypatch.setattr("mmlfit.regression.networks.annealing._ROUNDS", 0)
    results = check_estimator(kind(repeats=True))
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("kind", ALL)
def test_a_pipeline_pickles(kind):
    X, y = table(kind)
    pipeline = make_pipeline(StandardScaler(), kind()).fit(X, y)
    assert pipeline.score(X, y) > 0.85
    np.testing.assert_array_equal(
        answers(pickle.loads(pickle.dumps(pipeline)), X), answers(pipeline, X)
    )


@pytest.mark.parametrize("kind", ALL)
def test_a_pickle_holds_no_rows(kind):
    """One number for each of 12,000 rows would take 96 kB."""
    X, y = table(kind, 12_000, 3)
    X += np.random.default_rng(1).random(X.shape)
    model = kind().fit(X, y)
    stored = pickle.dumps(model)
    assert len(stored) < 96_000
    if kind in REGRESSORS:
        found = pickle.loads(stored).predict_interval(X[:9])
        np.testing.assert_array_equal(found, model.predict_interval(X[:9]))


def test_a_ridge_with_no_share_keeps_no_wide_table():
    X, y = table(mmlfit.LinearMML, 100, 2000)
    assert len(pickle.dumps(mmlfit.LinearMML().fit(X, y))) < X.nbytes / 5


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize(("unit", "shift"), [(1e-8, 0), (1e12, 0), (1, 1e9)])
def test_units_change_no_choice(kind, unit, shift):
    X, y = table(kind)
    model, numeric = kind().fit(X, y), kind in REGRESSORS
    other = kind().fit(X * unit + shift, y * unit + shift if numeric else y)
    assert other.candidates_[0].name == model.candidates_[0].name
    changed = answers(other, X * unit + shift)
    restored = (changed - shift) / unit if numeric else changed
    # Training a network magnifies rounding, but it must stay far below what the noise leaves open.
    tolerance = 1e-2 if kind is mmlfit.MLPRegressorMML else 1e-4
    np.testing.assert_allclose(restored, answers(model, X), atol=tolerance)
    gap = other.codelength_.total - model.codelength_.total
    assert gap == pytest.approx(numeric * len(y) * np.log(unit), abs=1e-3)


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


FORMS = {
    "integers": lambda values: values.astype(int),
    "float32": lambda values: values.astype(np.float32),
    "lists": lambda values: values.tolist(),
    "read-only": read_only,
    "strided": lambda values: np.repeat(values, 2, axis=-1)[..., ::2],
    "pandas": lambda values: pd.DataFrame(values) if values.ndim == 2 else pd.Series(values),
    "Polars": lambda values: pl.DataFrame(values) if values.ndim == 2 else pl.Series(values),
}


@pytest.mark.parametrize("kind", ALL)
def test_every_form_of_array_gives_the_same_fit(kind):
    X, y = table(kind, 40, 3)
    original, expected = X.copy(), answers(kind().fit(X, y), X)
    np.testing.assert_array_equal(X, original)
    for name, form in FORMS.items():
        found = answers(kind().fit(form(X), form(y)), form(X))
        np.testing.assert_allclose(found, expected, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize(
    ("cell", "cause"), [(np.nan, "missing"), (None, "missing"), (np.inf, "infinite"), ("a", "text")]
)
def test_a_bad_cell_is_placed(kind, cell, cause):
    X, y = table(kind)
    bad = X.tolist()
    bad[7][2] = cell
    with pytest.raises(ValueError, match=f"X has .*{cause}.* row 7, column 2"):
        kind().fit(bad, y)
    if cell != "a" or kind in REGRESSORS:
        with pytest.raises(ValueError, match=f"y has .*{cause}.* position 3"):
            kind().fit(X, [*y[:3], cell, *y[4:]])


@pytest.mark.parametrize("kind", ALL)
def test_no_data_is_refused(kind):
    with pytest.raises(ValueError, match="0 sample"):
        kind().fit(np.zeros((0, 3)), [])
    with pytest.raises(ValueError, match="values are missing"):
        kind().fit(np.full((4, 3), np.nan), [0, 1, 0, 1])


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("p", [1, 120])
def test_one_column_or_more_columns_than_rows(kind, p):
    X, y = table(kind, 60, p)
    model = kind().fit(X, y)
    assert np.isfinite(answers(model, X)).all()
    assert model.score(X, y) > 0.45


@pytest.mark.parametrize("kind", ALL)
def test_constant_and_duplicate_columns_change_nothing(kind):
    X, y = table(kind)
    wide = np.column_stack([X, np.full(80, 0.1), X[:, 0], 3 - 2 * X[:, 1]])
    expected = answers(kind().fit(X, y), X)
    np.testing.assert_allclose(answers(kind().fit(wide, y), wide), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ALL)
def test_only_constant_columns_give_the_average(kind):
    _, y = table(kind)
    found = answers(kind().fit(np.ones((80, 2)), y), np.zeros((1, 2)))
    assert found.ravel()[-1] == pytest.approx(y.mean(), abs=0.01)


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize("value", [0.0, 0.1, 1e17])
def test_a_constant_target(kind, value):
    X, _ = table(kind)
    model = kind().fit(X, np.full(80, value))
    np.testing.assert_allclose(model.predict(2 * X), value)
    assert np.isfinite(model.codelength_.total)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_an_exact_fit(kind):
    X, _ = table(kind)
    model = kind().fit(X, 1 + 2 * X[:, 0] - X[:, 3])
    np.testing.assert_allclose(model.predict(2 * X), 1 + 4 * X[:, 0] - 2 * X[:, 3], atol=1e-3)
    assert np.isfinite(model.codelength_.total)
    if kind is not mmlfit.RidgeMML:
        assert model.selected_ == ["x0", "x3"]


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize(("n", "p"), [(2, 1), (2, 5), (3, 2), (4, 3), (5, 4)])
def test_very_few_rows(kind, n, p):
    X, y = table(kind, n, p)
    model = kind().fit(X, y)
    low, high = model.predict_interval(X).T
    assert np.isfinite([*low, *high, model.codelength_.total]).all()
    assert ((low <= y) & (y <= high)).all()


@pytest.mark.parametrize("kind", ALL)
def test_a_tiny_column_is_still_selected(kind):
    X, y = table(kind)
    X[:, 0] *= 1e-4
    assert kind().fit(X, y).support_[0]


@pytest.mark.parametrize("kind", ALL)
def test_zero_weights_leave_rows_out(kind):
    X, y = table(kind)
    weight = np.arange(80) >= 20
    X[0, 0] = 1e9
    weighted, without = kind().fit(X, y, weight), kind().fit(X[20:], y[20:])
    np.testing.assert_array_equal(answers(weighted, X), answers(without, X))


@pytest.mark.parametrize("kind", [mmlfit.LassoMML, mmlfit.LinearMML, mmlfit.LogisticMML])
def test_pure_noise_selects_nothing(kind):
    empty = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((100, 20)), rng.standard_normal(100)
        empty += not kind().fit(X, y > 0 if kind in CLASSIFIERS else y).support_.any()
    assert empty >= 95


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_separable_classes_stay_finite(kind):
    X, _ = table(kind)
    model = kind().fit(X, np.where(X[:, 0] > 0.5, "high", "low"))
    assert (model.predict(X) == np.where(X[:, 0] > 0.5, "high", "low")).all()
    assert np.isfinite(model.codelength_.total)
    assert np.abs(getattr(model, "coef_", 0)).max() < 100


@pytest.mark.parametrize("kind", ALL)
def test_what_lies_under_a_mask_is_never_read(kind):
    X, y = table(kind)
    model, X[7, 2] = kind().fit(X, y), -9999
    for call in (lambda rows: kind().fit(rows, y), model.predict):
        with pytest.raises(ValueError, match=r"missing value .* row 7, column 2"):
            call(np.ma.masked_equal(X, -9999))
