"""Sample weights follow one rule, in every estimator."""

import numpy as np
import pytest
from sklearn.base import is_classifier

import mmlfit

KINDS = [mmlfit.LassoMML, mmlfit.RidgeMML, mmlfit.LinearMML, mmlfit.MLPRegressorMML]
KINDS += [mmlfit.RegressorMML, mmlfit.LogisticMML, mmlfit.MLPClassifierMML, mmlfit.ClassifierMML]


def table(kind, n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    y = 2 * X[:, 0] + rng.logistic(size=n)
    return X, y > 0 if is_classifier(kind()) else y, rng


@pytest.mark.parametrize("kind", KINDS)
def test_relative_weights_have_no_unit_and_no_cliff(kind):
    X, y, rng = table(kind, 80, 3)
    weight = rng.integers(1, 5, 80)
    first, *others = (kind().fit(X, y, weight * unit) for unit in (1, 1 + 1e-9, 1e200, 1e-200))
    for other in others:
        assert other.selected_ == first.selected_
        assert other.codelength_.total == pytest.approx(first.codelength_.total, abs=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_repeats_are_rows_where_the_user_says_so(kind):
    X, y, rng = table(kind, 60, 3)
    weight = rng.integers(0, 4, 60)
    counted = kind(repeats=True).fit(X, y, weight)
    repeated = kind().fit(X.repeat(weight, axis=0), y.repeat(weight))
    assert counted.codelength_.total == pytest.approx(repeated.codelength_.total, abs=0.01)


@pytest.mark.parametrize("kind", [mmlfit.LassoMML, mmlfit.LogisticMML])
def test_populations_as_weights_select_no_stray_column(kind):
    right = 0
    for seed in range(20):
        X, y, rng = table(kind, 400, 10, seed)
        right += kind().fit(X, y, np.round(rng.lognormal(9, 1, 400))).selected_ == ["x0"]
    assert right >= 18


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_support_is_smaller_than_the_rows_that_uneven_weights_count_as():
    X, y, rng = table(mmlfit.LassoMML, 14, 12)
    weight = rng.lognormal(0, 1, 14)
    sizes = mmlfit.LassoMML().fit(X, y, weight).path_["sparse"][:, 0]
    assert 0 < sizes.max() < weight.sum() ** 2 / (weight @ weight) - 1


def test_one_weight_that_swamps_the_others_is_named():
    X, y, _ = table(mmlfit.LinearMML, 30, 2)
    with pytest.raises(ValueError, match="sample weights make these count as 1"):
        mmlfit.LinearMML().fit(X, y, [1e9] + [1] * 29)
