"""The coefficients' intervals, against statsmodels and by their cover."""

import numpy as np
import pytest
import statsmodels.api as sm

from mmlfit import LinearMML, LogisticMML

UNITS = np.array([1, 1e-3, 50])


@pytest.mark.parametrize("keep", [None, [1]])
@pytest.mark.parametrize(("kind", "peer"), [(LinearMML, sm.OLS), (LogisticMML, sm.Logit)])
def test_with_many_rows_they_are_those_of_maximum_likelihood(kind, peer, keep):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5000, 3)) + rng.standard_normal((5000, 1)) / 2
    y = X @ [1, -1, 0.5] + rng.logistic(size=5000)
    X, y = 7 + X * UNITS, 1.0 * (y > 0) if kind is LogisticMML else 300 * y
    expected = peer(y, sm.add_constant(X)).fit(disp=0).conf_int(0.1)[1:]
    found = kind(keep).fit(X, y).coef_interval(90).reshape(3, 2)
    # The prior's pull falls as one over the root of the rows.
    assert (np.abs(found - expected) < 0.05 * np.diff(expected)).all()


def test_they_cover_and_a_column_that_is_left_out_gets_zero():
    truth, covered, empty = np.r_[1, -0.5, 0.5, np.zeros(37)], [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((150, 40))
        low, high = LinearMML().fit(X, X @ truth + rng.standard_normal(150)).coef_interval().T
        covered.append((low <= truth) & (truth <= high))
        empty.append((low == 0) & (high == 0))
    # 95%, less three standard errors of a share of 180.
    assert np.mean(covered, axis=0)[:3].mean() > 0.9
    assert np.mean(covered, axis=0)[3:].mean() > 0.95
    assert np.any(empty, axis=0).tolist() == [False] * 3 + [True] * 37


def test_each_class_has_its_own():
    rng, truth = np.random.default_rng(0), np.array([[1.0, 0.5], [-1, 0.5], [0, -1]])
    X = rng.standard_normal((2000, 2))
    model = LogisticMML().fit(X, (X @ truth.T + rng.gumbel(size=(2000, 3))).argmax(axis=1))
    low, high = np.moveaxis(model.coef_interval(99.9), -1, 0)
    assert ((low < truth) & (truth < high)).all()
    assert (high - low < 0.5).all()
