"""What users see of the networks."""

import json
import math

import numpy as np
import pytest
from sklearn.datasets import make_circles

from mmlfit import LinearMML, MLPClassifierMML, MLPRegressorMML
from mmlfit.regression.design import Design
from mmlfit.regression.likelihoods import NormalNoise
from mmlfit.regression.networks import training
from mmlfit.regression.networks.family import fit_networks
from mmlfit.regression.rows import Rows


def teacher(units, n, seed, inputs=4):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, inputs))
    hidden = np.tanh(X @ rng.standard_normal((inputs, units)) + rng.normal(0, 0.5, units))
    mean = hidden @ rng.choice([-1.5, 1.5], units) if units else X @ rng.standard_normal(inputs)
    return X, mean + rng.normal(0, 0.1, n)


@pytest.mark.parametrize(("units", "sizes"), [(3, (3,)), (0, ())])
def test_it_finds_the_teachers_size(units, sizes):
    fits = [MLPRegressorMML().fit(*teacher(units, 500, seed)) for seed in range(5)]
    assert sum(model.hidden_layer_sizes_ == sizes for model in fits) >= (4 if units else 5)
    assert np.median([model.noise_ for model in fits]) == pytest.approx(0.1, rel=0.05)


def test_it_finds_a_second_layer():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 2))
    y = np.tanh(3 * np.tanh(X @ [[2, 0.3], [0.2, 2]]).sum(axis=1) - 2) + rng.normal(0, 0.03, 500)
    assert len(MLPRegressorMML().fit(X, y).hidden_layer_sizes_) == 2


def test_it_drops_columns_that_do_not_matter():
    X, y = teacher(2, 400, 1, inputs=2)
    X = np.column_stack([X, np.random.default_rng(5).standard_normal((400, 8))])
    assert MLPRegressorMML().fit(X, y).selected_ == ["x0", "x1"]


def test_intervals_cover_and_widen_away_from_the_data():
    X, y = teacher(3, 2300, 0)
    model = MLPRegressorMML().fit(X[:300], y[:300])
    low, high = model.predict_interval(X[300:], level=90).T
    # With 300 rows to fit and 2,000 to test, the cover has a spread of 0.016.
    assert np.mean((low < y[300:]) & (y[300:] < high)) == pytest.approx(0.9, abs=0.04)
    near, far = (model.predict(reach * X, return_std=True)[1].mean() for reach in (1, 10))
    assert far > 1.1 * near


def test_intervals_follow_noise_that_grows_with_the_target():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (4600, 1))
    mean = 2 * np.tanh(X[:, 0])
    y = mean + rng.normal(0, 0.2 * np.exp(mean / 2))
    low, high = MLPRegressorMML().fit(X[:600], y[:600]).predict_interval(X[600:], level=80).T
    inside = (low < y[600:]) & (y[600:] < high)
    # A quarter of the rows tells the noise to 6%, which is 0.03 in the cover.
    for end in (X[600:, 0] < -1, X[600:, 0] > 1):
        assert inside[end].mean() == pytest.approx(0.8, abs=0.06)


def test_intervals_cover_with_more_columns_than_rows():
    covered = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((540, 60))
        y = X @ rng.standard_normal(60) + rng.standard_normal(540)
        low, high = MLPRegressorMML().fit(X[:40], y[:40]).predict_interval(X[40:], level=90).T
        covered.append(np.mean((low < y[40:]) & (y[40:] < high)))
    # With 40 rows one fit's cover has a spread of 0.06, so the mean of 6 is within 0.07.
    assert np.mean(covered) == pytest.approx(0.9, abs=0.07)


def test_a_wide_networks_contrasts_have_its_rows_variances():
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((50, 2))
    X = factors @ rng.standard_normal((2, 60)) + rng.normal(0, 0.3, (50, 60))
    model = MLPRegressorMML().fit(X[:40], np.abs(factors[:40, 0])).candidates_[0].model
    assert len(model.layers) > 1
    rows = model.variance(model.forward(X[40:]), np.ones((1, 10)))[None]
    np.testing.assert_allclose(model.contrast_variance(X[40:], np.eye(10), np.ones((1, 1))), rows)


def test_a_search_that_cannot_catch_up_stops_early():
    X, y = teacher(4, 300, 0)
    rows = Rows(X, y, np.ones(300))
    alone = fit_networks(Design(rows), NormalNoise.of(rows), math.inf)
    behind = fit_networks(Design(rows), NormalNoise.of(rows), alone.candidates[0].score - 1e5)
    assert len(behind.candidates) < len(alone.candidates)


def test_lengths_share_the_linear_models_scale():
    X, y = teacher(0, 200, 0)
    network, linear = MLPRegressorMML().fit(X, 1e3 * y), LinearMML().fit(X, 1e3 * y)
    ridge = next(one for one in linear.candidates_ if one["family"] == "dense")
    flat = next(one for one in network.candidates_ if one.name == "no hidden layer on 4 columns")
    assert (flat.mml08, flat.one_part) == pytest.approx((ridge.mml08, ridge.one_part), abs=0.5)


def test_curvature_from_some_rows_reaches_the_same_fit(monkeypatch):
    X, y = teacher(2, 1500, 1)
    expected = MLPRegressorMML().fit(X, y)
    monkeypatch.setattr(training, "_CURVATURE_ROWS", 300)
    model = MLPRegressorMML().fit(X, y)
    assert model.hidden_layer_sizes_ == expected.hidden_layer_sizes_
    assert model.codelength_.total == pytest.approx(expected.codelength_.total, abs=0.5)


def test_classes_that_no_line_separates():
    X, y = make_circles(1200, noise=0.1, factor=0.5, random_state=0)
    model = MLPClassifierMML().fit(X[:200], y[:200])
    assert model.hidden_layer_sizes_
    assert model.score(X[200:], y[200:]) > 0.96
    chances, spread = model.predict_proba([[0, 0], [0.75, 0]], return_std=True)
    assert chances[0, 1] > 0.95
    assert spread[0, 1] < spread[1, 1] < 0.5


def test_three_classes():
    X = np.random.default_rng(0).standard_normal((900, 2))
    y = np.array(["near", "middle", "far"])[np.digitize(np.hypot(*X.T), [0.9, 1.5])]
    assert MLPClassifierMML().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9


def test_close_leaders_are_sampled_and_a_change_of_units_only_shifts_their_lengths():
    X, y = teacher(1, 80, 0)
    y += np.random.default_rng(1).normal(0, 0.6, 80)
    plain, other = MLPRegressorMML().fit(X, y), MLPRegressorMML().fit(7.3 * X + 11, 0.37 * y - 5)
    assert plain.candidates_[1].score < plain.candidates_[0].score + 2
    for one, same in zip(plain.candidates_[:2], other.candidates_[:2], strict=True):
        assert one.error < 0.25 + 0.35 * sum(one["hidden_layer_sizes"])
        assert same.score == pytest.approx(one.score + 80 * np.log(0.37), abs=1e-6)


def test_the_seed_decides_the_result():
    X, y = teacher(2, 80, 0)
    first, again, other = (MLPRegressorMML(seed).fit(X, y).predict(X) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


def test_the_report_and_the_plot():
    model = MLPRegressorMML().fit(*teacher(2, 80, 0))
    report = json.loads(json.dumps(model.to_dict()))
    assert tuple(report["candidates"][0]["hidden_layer_sizes"]) == model.hidden_layer_sizes_
    assert model.shares_.sum() == pytest.approx(1)
    assert report["best"] in model.plot().get_title(loc="left")
