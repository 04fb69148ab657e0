"""What AutoARIMA chooses, on ordinary and awkward series."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from mmlfit import AutoARIMA


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def names(model):
    return [candidate.name for candidate in model.candidates_]


def test_finds_the_order_of_a_long_series():
    model = AutoARIMA().fit(lfilter([1, 0.4], [1, -0.9, 0.5], noise(20_000)))
    params = model.params_
    assert model.order_ == (2, 0, 1)
    assert [*params["ar"], *params["ma"], params["sd"]] == pytest.approx(
        [0.9, -0.5, 0.4, 1], abs=0.03
    )


def test_finds_a_cycle_that_fewer_terms_would_take_for_a_walk():
    y = lfilter([1, 0.8], [1, -1.8, 0.97], noise(240, 4))[200:]
    assert AutoARIMA().fit(y).order_[:2] == (2, 0)


def test_finds_a_dependence_that_the_first_lags_hide():
    for seed in range(5):
        y = lfilter([1, 1.26, 0.58], [1, -0.69, 0.69, -0.945], noise(800, seed))[500:]
        assert AutoARIMA().fit(y).params_["sd"] < 1.15


def test_finds_growth_in_logs():
    y = 100 * np.exp(0.05 * np.arange(60) + 0.02 * np.cumsum(noise(60)))
    model = AutoARIMA().fit(y)
    assert model.candidates_[0]["log"]
    assert np.log(model.predict(10)["mean"][-1] / y[-1]) == pytest.approx(0.5, abs=0.07)
    assert AutoARIMA(order=(0, 1, 0)).fit(y).params_["drift"] == pytest.approx(0.05, abs=0.005)


def test_a_fixed_pattern_and_a_seasonal_difference_compete():
    fixed = AutoARIMA(12).fit(np.sin(np.pi * np.arange(240) / 6) + 0.4 * noise(240))
    wandering = AutoARIMA(12).fit(np.cumsum(noise(240).reshape(20, 12), axis=0).ravel())
    assert (fixed.seasonal_order_[1], wandering.seasonal_order_[1]) == (0, 1)
    assert fixed.candidates_[0]["harmonics"] == (1,)


def test_a_flat_start_is_no_evidence_of_a_season():
    model = AutoARIMA(12).fit(np.r_[np.zeros(14), noise(100)])
    assert all(not candidate["seasonal_order"][1] for candidate in model.candidates_)


def test_a_pattern_is_stated_in_the_series_units(seasonal):
    params = AutoARIMA(12, seasonal_order=(0, 0, 0), transform="none").fit(seasonal).params_
    assert params["pattern"] == pytest.approx([3, 1, -2, 0, 4, 2, -1, -3, 0, 1, -4, -1], abs=0.4)
    assert params["intercept"] == pytest.approx(20, abs=0.3)


@pytest.mark.parametrize(("seasons", "n"), [((52,), 208), ((7, 365), 1100), ((24, 168), 700)])
def test_long_and_several_seasons(seasons, n):
    time = np.arange(n + 60)
    truth = sum(3 * np.sin(2 * np.pi * time / season + 1) for season in seasons)
    model = AutoARIMA(seasons).fit(truth[:n] + 0.5 * noise(n))
    assert model.predict(60)["mean"] == pytest.approx(truth[n:], abs=0.4)


@pytest.mark.parametrize(("y", "season", "expected"), [
    ([4] * 15, 1, [4, 4, 4]),
    ([0] * 15, 4, [0, 0, 0]),
    (3 + 2 * np.arange(20), 1, [43, 45, 47]),
    (30 - 2 * np.arange(15), 1, [0, -2, -4]),
    ([1, 5, 2, 8] * 6, 4, [1, 5, 2, 8, 1]),
    (np.tile([1, 5, 2, 8], 6) + np.arange(24), 4, [25, 30, 28, 35]),
])  # fmt: skip
def test_exact_patterns_continue(y, season, expected):
    assert AutoARIMA(season, lower=None).fit(y).predict(len(expected))["mean"] == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("gap", [0, 1, 57, 119])
def test_one_gap_barely_moves_the_forecast(seasonal, gap):
    whole = AutoARIMA(12).fit(seasonal).predict(12)["mean"]
    seasonal[gap] = np.nan
    assert AutoARIMA(12).fit(seasonal).predict(12)["mean"] == pytest.approx(whole, abs=0.3)


def test_very_short_series_get_wide_finite_intervals(seasonal):
    for y, least in (([3, 5], 10), (seasonal[:14], 3)):
        found = AutoARIMA(12).fit(y).predict(6, level=95)
        assert np.isfinite(list(found.values())).all()
        assert (found["hi-95"] - found["lo-95"] > least).all()


def test_useless_regressors_are_dropped(walk):
    X = np.random.default_rng(5).normal(size=(63, 12)) * 10.0 ** np.arange(-6, 6)
    model = AutoARIMA().fit(walk + 2e6 * X[:60, 0] - 0.03 * X[:60, 8], X[:60])
    assert model.candidates_[0]["regressors"] == ["x0", "x8"]
    assert model.params_["coef"][[0, 8]] == pytest.approx([2e6, -0.03], rel=0.1)
    effect = model.predict(3, X[60:])["mean"] - model.predict(3, 0 * X[60:])["mean"]
    assert effect == pytest.approx(2e6 * X[60:, 0] - 0.03 * X[60:, 8], abs=0.7)


def test_regressors_that_matter_only_together(walk):
    shared, own = 30 * noise(60, 6), noise(60, 7)
    model = AutoARIMA().fit(walk + 3 * own, np.c_[shared, noise(60, 8), shared + own])
    assert model.candidates_[0]["regressors"] == ["x0", "x2"]


def test_redundant_regressors_change_nothing(walk):
    x = noise(63, 2)
    y, alone = walk + x[:60], AutoARIMA()
    expected = alone.fit(y, x[:60]).predict(3, x[60:])["mean"]
    for X in (np.c_[x, 2 * x], np.c_[np.full(63, 7.0), x]):
        assert AutoARIMA().fit(y, X[:60]).predict(3, X[60:])["mean"] == pytest.approx(expected)


@pytest.mark.parametrize(("factor", "shift"), [(1e-8, 0), (1e12, 0), (1e200, 0), (1, -1e9)])
def test_units_change_no_choice(seasonal, factor, shift):
    y = seasonal - 20 * bool(shift)
    plain, other = AutoARIMA(12).fit(y), AutoARIMA(12).fit(y * factor + shift)
    assert names(other) == names(plain)
    expected, found = plain.predict(5, level=80), other.predict(5, level=80)
    for key in expected:
        assert (found[key] - shift) / factor == pytest.approx(expected[key], abs=1e-4)
    saved = other.codelength_.total - plain.codelength_.total
    assert saved == pytest.approx(119 * np.log(factor), abs=1e-3)


def test_containers_and_types_change_nothing(walk):
    whole = np.round(walk * 10)
    frozen, expected = whole.copy(), AutoARIMA().fit(whole).predict(3)["mean"]
    frozen.flags.writeable = False
    for y in (
        whole.astype(int), whole.astype(np.float32), whole.tolist(), frozen,
        np.repeat(whole, 2)[::2], pd.Series(whole), pl.Series(whole),
    ):  # fmt: skip
        np.testing.assert_array_equal(AutoARIMA().fit(y).predict(3)["mean"], expected)


@given(
    st.lists(st.one_of(st.integers(-3, 3), st.floats(0.01, 1e6), st.none()), max_size=30),
    st.sampled_from([1, 2, 4, 12]),
)
def test_any_series_gets_ordered_finite_bounds(values, season):
    model = AutoARIMA(season).fit([1.0, *values, 2.0])
    found = model.predict(3, level=[50, 95])
    bounds = np.array([found[key] for key in ("lo-95", "lo-50", "hi-50", "hi-95")])
    assert np.isfinite([*bounds, found["mean"]]).all()
    assert (np.diff(bounds, axis=0) >= 0).all()
    assert sum(candidate.weight for candidate in model.candidates_) == pytest.approx(1)
