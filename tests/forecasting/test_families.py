"""The families together: their scales, their shares, and what holds for any series."""

import json
import pickle

import numpy as np
import pytest
from scipy.signal import lfilter

from mmlfit import AutoARIMA, Forecaster
from mmlfit.forecasting import registry
from mmlfit.forecasting.history import History
from mmlfit.forecasting.transforms import TRANSFORMS

R = np.random.default_rng
MONTHS = np.arange(108)
GROWING = 100 * 1.02**MONTHS * (1 + 0.4 * np.sin(2 * np.pi * MONTHS / 12))
NOISY = GROWING * np.exp(0.03 * R(0).normal(size=108))

both = pytest.mark.parametrize("estimator", [Forecaster, AutoARIMA])


@both
@pytest.mark.parametrize("shocks", [True, False])
def test_logs_survive_an_old_zero(estimator, shocks):
    y = np.where(MONTHS == 14, 0, NOISY)[:96]
    model, clean = (estimator(12, shocks=shocks).fit(one) for one in (y, NOISY[:96]))
    assert model.candidates_[0]["transform"] == "log"
    assert model.predict(12)["mean"] == pytest.approx(clean.predict(12)["mean"], rel=0.02)


@both
@pytest.mark.parametrize("shocks", [True, False])
@pytest.mark.parametrize("new", [[0], [0, NOISY[97]], [-5, -8, -3, -9]])
def test_update_takes_values_that_logs_cannot(estimator, shocks, new):
    model = estimator(12, shocks=shocks).fit(NOISY[:96]).update(new)
    found = model.predict(3, level=90)
    assert np.isfinite([*found.values()]).all()
    if new[-1] > 0:
        assert found["mean"] == pytest.approx(GROWING[98:101], rel=0.1)


@both
def test_roots_are_chosen_where_the_variance_follows_the_level(estimator):
    roots = np.tile([2, 3, 8, 20, 30, 25, 15, 9, 5, 4, 3, 2], 10) + R(0).normal(0, 0.4, 120)
    assert estimator(12).fit(roots**2).candidates_[0]["transform"] == "sqrt"


@pytest.mark.parametrize("name", TRANSFORMS)
def test_each_scale_charges_its_own_slope(name):
    y = NOISY[:30]
    scale = TRANSFORMS[name](History.read(y, None, None))
    slopes = (scale.to_working(y * (1 + 1e-7)) - scale.to_working(y)) / (y * 1e-7)
    assert scale.length == pytest.approx(-np.log(slopes[1:]).sum(), abs=1e-4)
    assert scale.from_working(scale.to_working(y)) == pytest.approx(y)


def test_no_density_promises_more_than_a_cell_holds():
    y = np.repeat([5.0, 6, 5, 7, 8, 7], 30) - 10
    for candidate in Forecaster(shocks=False).fit(y).candidates_:
        assert candidate.codelength.detail > 0


@pytest.mark.parametrize(("transform", "usual"), [("sqrt", 0), ("sqrt", 1), ("log", 1)])
def test_a_scale_gains_nothing_by_widening_the_cell_of_the_usual_value(transform, usual):
    y = np.full(60, usual)
    y[[30, 51]] = usual + 1, 14
    for candidate in Forecaster(transform=transform, shocks=False).fit(y).candidates_:
        assert candidate.codelength.detail > 0


def test_shares_are_more_even_than_weights_and_both_are_shown():
    model = Forecaster(12).fit(NOISY)
    shares, weights = (
        np.array([one[key] for one in model.candidates_]) for key in ("share", "weight")
    )
    assert shares.sum() == pytest.approx(1)
    assert shares.max() < weights.max()
    assert len({one["family"] for one in model.candidates_ if one.share}) > 1
    assert "  share  weight" in model.summary()
    assert "share" not in AutoARIMA(12).fit(NOISY).summary()


@pytest.mark.parametrize("rows", [60, 400])
def test_units_change_no_choice_and_a_fit_pickles(rows):
    y = 50 + 5 * np.sin(np.arange(rows) * 2 * np.pi / 12) + R(0).normal(size=rows).cumsum() / 3
    plain, scaled = (Forecaster(12).fit(y * unit) for unit in (1, 1e-120))
    assert [one.name for one in plain.candidates_] == [one.name for one in scaled.candidates_]
    found = pickle.loads(pickle.dumps(scaled)).predict(5, level=90)
    for name, values in plain.predict(5, level=90).items():
        assert found[name] * 1e120 == pytest.approx(values, rel=1e-3)
    json.dumps(plain.to_dict(), allow_nan=False)


@pytest.mark.parametrize("rows", [40, 400])
@pytest.mark.parametrize(
    "truth", [lambda t: 3.0 * t + 7, lambda t: 10.0 * (t % 4 == 0) - 3, lambda t: 1.02**t]
)
def test_an_exact_series_is_continued(truth, rows):
    y = truth(np.arange(rows + 8))
    found = Forecaster(4).fit(y[:rows]).predict(8)["mean"]
    assert found == pytest.approx(y[rows:], abs=0.02 * np.ptp(y[rows:]))


@pytest.mark.parametrize("years", [2, 3])
@pytest.mark.parametrize(("smooth", "noise"), [(True, 0.1), (False, 0.1), (False, 0)])
def test_a_pattern_of_52_weeks_holds_for_a_year_ahead(years, smooth, noise):
    rng, n = np.random.default_rng(0), 52 * years + 3
    pattern = np.sin(2 * np.pi * np.arange(52) / 52) if smooth else rng.normal(size=52)
    truth = np.tile(50 + 10 * pattern, years + 2)
    found = Forecaster(52).fit(truth[:n] + noise * rng.normal(size=n)).predict(60)
    assert found["mean"] == pytest.approx(truth[n : n + 60], abs=0.5)  # a twentieth of its size


@pytest.mark.parametrize("season", [1, 12])
def test_short_noise_gets_nearly_the_forecast_of_its_mean(season):
    """A year ahead, the loss is within a quarter of the sample mean's, and the width a half."""
    noises = 100 + R(0).normal(size=(12, 30))
    found = [Forecaster(season).fit(y).predict(12, level=95) for y in noises]
    assert 1 + np.mean([(one["mean"][-1] - 100) ** 2 for one in found]) < 1.25 * (1 + 1 / 30)
    assert np.mean([one["hi-95"][-1] - one["lo-95"][-1] for one in found]) < 1.5 * 2 * 1.96


def test_a_cycle_of_no_given_length_is_not_taken_for_a_slope():
    logs = lfilter([1], [1, -1.4, 0.75], R(0).normal(0, 0.5, 200))[100:]
    found = Forecaster().fit(np.exp(logs)).predict(20, level=95)
    # So far ahead the truth is the process's own spread, which the series shows.
    assert np.log(found["hi-95"][-1] / found["lo-95"][-1]) < 1.5 * 2 * 1.96 * logs.std()
    assert (found["expected"] < found["hi-95"]).all()


def test_the_brief_search_finds_a_short_series_cycle():
    for seed in range(12):
        y = np.exp(lfilter([1], [1, -1.4, 0.8], R(seed).normal(0, 0.5, 150))[100:])
        brief, full = (
            next(one for one in kind().fit(y).candidates_ if one["family"] == "arima")
            for kind in (Forecaster, AutoARIMA)
        )
        assert brief.score - np.log(len(registry.FAMILIES)) < full.score + 1


def test_a_model_that_lacks_the_year_does_not_flatten_a_daily_forecast():
    truth = 15 + 10 * np.sin(2 * np.pi * (np.arange(1590) - 1545) / 365)
    y = truth[:1500] + lfilter([1], [1, -0.5], R(0).normal(0, 2, 1500))
    found = Forecaster((7, 365)).fit(y).predict(90)
    # Over these days the truth moves by six times the noise's 2.3.
    assert np.abs(found["mean"] - truth[1500:]).max() < 2.3


def test_the_expected_value_stays_within_the_bounds_where_logs_are_unsure():
    y = np.exp(np.r_[0, R(1).normal(0.25, 0.2, 11)].cumsum())
    found = Forecaster().fit(y).predict(12, level=95)
    assert (found["expected"] < found["hi-95"]).all()
