"""Shocks are set aside or followed, by both estimators, and each is named."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mmlfit import AutoARIMA, Forecaster
from mmlfit.forecasting.history import History
from mmlfit.forecasting.pilot.filter import PilotNoise, innovations
from mmlfit.forecasting.shocks.treatment import Shocks
from mmlfit.forecasting.unrest import FREEDOM, WIDER, widened

R = np.random.default_rng
SEASON = 1000 * (1 + np.sin(2 * np.pi * np.arange(84) / 12) / 4)
S, FUTURE = SEASON[:72] * (1 + 0.03 * R(0).normal(size=72)), SEASON[72:]

both = pytest.mark.parametrize("estimator", [Forecaster, AutoARIMA])


def times(y, rows, factor):
    y = np.array(y, dtype=float)
    y[rows] *= factor
    return y


def named(model):
    return [(shock.kind, shock.start, shock.end) for shock in model.shocks_]


def found_in(y, season=None):
    return Shocks(History.read(y, None, season)).shocks


@both
@pytest.mark.parametrize(
    ("rows", "factor", "shock"),
    [
        (slice(37, 42), 0.02, ("dip", 37, 41)),
        (slice(63, 66), 0.4, ("dip", 63, 65)),
        (slice(68, 69), 3, ("spike", 68, 68)),
        (slice(60, 62), 0, ("dip", 60, 61)),
        (slice(20, 45), 0, ("pause", 20, 44)),
    ],
)
def test_a_shock_that_passed_leaves_the_forecast_alone(estimator, rows, factor, shock):
    model = estimator(12).fit(times(S, rows, factor))
    found = model.predict(12, level=95)
    assert named(model) == [shock]
    assert found["mean"] == pytest.approx(FUTURE, rel=0.04)
    # New shocks may widen the bounds, but never by the old one's size.
    clean = estimator(12).fit(S).predict(12, level=95)
    assert (found["hi-95"] > FUTURE).all()
    assert (found["hi-95"] - found["lo-95"] < WIDER * (clean["hi-95"] - clean["lo-95"])).all()


@both
@pytest.mark.parametrize(
    "y",
    [
        times(S, 50, 3),
        times(S, slice(37, 42), 0.02),
        times(S, slice(40, None), 0.5),
        times(S, slice(20, 45), 0),
        times(S, slice(20), 0),
    ],
)
def test_each_value_is_coded_once(estimator, y):
    plain, scaled = (estimator(12).fit(unit * y.round(1)) for unit in (1, 1000.5))
    assert plain.shocks_
    gain = scaled.candidates_[0].score - plain.candidates_[0].score
    assert gain / np.log(1000.5) == pytest.approx(y.size - 1, abs=0.01)


def test_shocks_that_keep_coming_widen_the_outer_bounds_and_the_paths():
    y = R(0).normal(100, 1, 400)
    spiky = times(y, np.add.outer(np.arange(20, 380, 40), np.arange(4)), 1.3)
    model = Forecaster().fit(spiky)
    found, clean = (one.predict(6, level=[50, 99]) for one in (model, Forecaster().fit(y)))
    ratios = {
        key: (found[key] - found["mean"]) / (clean[key] - clean["mean"])
        for key in ("hi-50", "hi-99")
    }
    assert len(model.shocks_) == 9
    assert ratios["hi-50"].max() < 1.2
    assert ratios["hi-99"][-1] > 1.5
    above = (model.simulate(6, 20_000) > found["hi-99"]).mean(axis=0)
    assert above == pytest.approx(0.005, abs=4 * np.sqrt(0.005 / 20_000))


@given(st.floats(0, 0.5), st.floats(0.001, 0.999))
def test_widened_quantiles_are_those_of_the_mixture(unrest, chance):
    law, chances = stats.t(FREEDOM), np.array([[chance]])
    t = widened(law.ppf(chances), chances, np.zeros(1), np.array([unrest])).item()
    mixed = (1 - unrest) * law.cdf(t) + unrest * law.cdf(t / WIDER)
    assert stats.norm.ppf(mixed) == pytest.approx(stats.norm.ppf(chance), abs=0.01)


@both
@pytest.mark.parametrize(
    ("y", "level"),
    [
        (np.r_[R(0).normal(1000, 20, 35), 100], 1000),
        (np.r_[R(1).normal(100, 3, 59), 1000], 100),
        (np.r_[np.full(20, 7), 70], 7),
    ],
)
def test_an_odd_last_row_is_likelier_to_pass_and_may_last(estimator, y, level):
    model = estimator().fit(y)
    found, paths = model.predict(6, level=95), model.simulate(6, 4000)
    assert found["mean"] == pytest.approx(level, rel=0.05)
    assert (found["lo-95"] <= min(level, y[-1] + 1)).all()
    assert (found["hi-95"] >= max(level, y[-1] - 1)).all()
    (shock,) = model.shocks_
    assert (shock.start, shock.size) == (y.size - 1, pytest.approx(y[-1] - level, rel=0.05))
    lasted = np.abs(paths - y[-1]) < np.abs(paths - level)
    assert lasted[:, 0].mean() == pytest.approx(shock.lasting, abs=0.03)
    assert (lasted[:, 1:] <= lasted[:, :-1]).all()
    assert model.predict(6, expected=True)["expected"] == pytest.approx(paths.mean(0), rel=0.06)
    assert str(shock) in model.summary()
    assert found.notes == [str(shock)]


@both
@pytest.mark.parametrize("rows", [4, 7, 30])
def test_a_level_that_halved_stays_so(estimator, rows):
    model = estimator(12).fit(times(S, slice(-rows, None), 0.5))
    assert named(model) == [("shift", 72 - rows, 72 - rows)]
    assert model.predict(12)["mean"] == pytest.approx(FUTURE / 2, rel=0.08)
    assert np.nanmedian(np.abs(model.residuals_ / S)) < 0.04


@both
def test_zeros_before_a_launch_change_nothing(estimator):
    model = estimator(12).fit(np.r_[np.zeros(72), S])
    assert named(model) == [("launch", 0, 71)]
    for name, values in estimator(12).fit(S).predict(12, level=95).items():
        assert model.predict(12, level=95)[name] == pytest.approx(values, rel=1e-3)
    assert model.fitted_.size == 144


@both
def test_a_product_that_died_and_came_back(estimator):
    model = estimator(12).fit(np.r_[S[:37], np.zeros(59)])
    assert named(model) == [("end", 37, 95)]
    assert not np.any([*model.predict(12, level=95, expected=False).values()])
    assert model.update(S[:12]).predict(12)["mean"] == pytest.approx(FUTURE, rel=0.06)
    assert named(model) == [("pause", 37, 95)]


@pytest.mark.parametrize(("factor", "kind"), [(1, "dip"), (0.5, "shift")])
def test_later_rows_settle_an_odd_last_one(factor, kind):
    model = pickle.loads(pickle.dumps(AutoARIMA(12).fit(times(S[:60], -1, 0.5))))
    model.update(factor * S[60:])
    assert named(model) == [(kind, 59, 59)]
    assert model.predict(12)["mean"] == pytest.approx(factor * FUTURE, rel=0.05)


def test_shocks_have_dates_and_can_be_left_in():
    y = pd.Series(times(S, slice(37, 42), 0.02), pd.date_range("2018", periods=72, freq="MS"))
    model = Forecaster().fit(y)
    (shock,) = json.loads(json.dumps(model.to_dict()))["shocks"]
    assert (shock["kind"], shock["start"], shock["end"]) == ("dip", "2021-02-01", "2021-06-01")
    assert shock["size"] == pytest.approx(-0.98 * S[37:42].mean(), rel=0.05)
    assert "dip" in [text.get_text() for text in model.plot().get_legend().get_texts()]
    left_in = Forecaster(shocks=False).fit(y)
    assert not left_in.shocks_
    assert left_in.candidates_[0].score > model.candidates_[0].score


@pytest.mark.parametrize("years", [1.5, 2, 3, 6])
def test_a_peak_that_comes_every_year_is_no_shock(years):
    y = R(2).normal(100, 3, int(12 * years))
    y[4::12] *= R(3).uniform(3, 3.6, y[4::12].size)
    assert not found_in(y, 12)


def test_a_fall_that_is_slowly_made_up_is_no_shift():
    y = 100 + R(6).normal(size=300) + 0.3 * R(7).normal(size=300).cumsum()
    y[150:] -= 30 * 0.85 ** np.arange(150)
    assert "shift" not in [shock.kind for shock in found_in(y)]


def test_a_season_that_moves_is_not_cut_away():
    time = np.arange(900)
    y = 20 + 7 * np.sin(2 * np.pi * (time + (time > 830)) / 24) + 0.03 * R(8).normal(size=900)
    history = History.read(y, None, (24, 168))
    assert np.nanmax(np.abs(Shocks(history).apply(history).y - y)[860:]) < 1


@pytest.mark.parametrize(("jump", "kinds"), [(12, []), (100, ["spike"])])
def test_a_smooth_series_is_believed_unless_its_last_row_is_wild(jump, kinds):
    y = 500 + np.r_[R(9).normal(size=80), jump].cumsum()
    assert [shock.kind for shock in found_in(y)] == kinds


def test_an_off_season_and_the_effect_of_a_regressor_are_no_shocks():
    assert not Forecaster(12).fit(np.where(SEASON > 1100, SEASON, 0)[:36]).shocks_
    offer = np.isin(np.arange(72), [20, 45, 71])
    assert not Forecaster(12).fit(times(S, offer, 2), offer).shocks_


def test_clean_series_seldom_have_any():
    noises = R(4).normal(size=(100, 100))
    kinds = [*noises, *noises.cumsum(axis=1), *np.exp(noises / 2), *(noises * np.arange(1, 101))]
    assert np.mean([bool(found_in(y)) for y in kinds]) < 0.01


@given(st.integers(0, 99), st.sampled_from([1e-150, 0.37, 1e150]))
def test_a_change_of_units_changes_no_shock(seed, unit):
    y = 50 + R(seed).standard_cauchy(60)
    y[R(seed).integers(1, 59, 5)] = np.nan
    plain, scaled = found_in(y, 4), found_in(unit * y, 4)
    assert [(one.kind, one.start) for one in scaled] == [(one.kind, one.start) for one in plain]
    assert [one.size / unit for one in scaled] == pytest.approx([one.size for one in plain])


def test_the_pilots_filter_is_the_dense_normal_law():
    y, noise, time = R(5).normal(size=12), PilotNoise(0.7, 0.3, 0.2), np.arange(12)
    y[[4, 5]] = np.nan
    sums = np.tril(np.ones((12, 12))) * (time > 0)
    slopes = noise.slope / (1 - 0.9**2) * 0.9 ** np.abs(np.subtract.outer(time, time))
    covariance = sums @ (slopes + noise.walk * np.eye(12)) @ sums.T + noise.white * (np.eye(12) + 1)
    later = np.flatnonzero(~np.isnan(y))[1:]
    root = np.linalg.cholesky(covariance[np.ix_(later, later)])
    errors, log_spread = innovations(y[None], y, noise)
    assert errors[0, later] == pytest.approx(np.linalg.solve(root, y[later] - y[0]))
    assert log_spread == pytest.approx(np.log(root.diagonal()).sum())
