"""What a fitted AutoARIMA offers, and how it refuses bad input."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from scipy import stats
from scipy.signal import lfilter
from sklearn.base import clone

from mmlfit import AutoARIMA


def test_bounds_are_quantiles_of_the_mixture():
    model = AutoARIMA(lower=None).fit([3.0, 1.0, 6.0, 2.0, 9.0, 4.0])
    found, history = model.predict(3, level=[80, 99.5]), model._with_future(3, None)
    assert {candidate["log"] for candidate in model.candidates_} == {True, False}
    assert list(found) == ["mean", "lo-99.5", "lo-80", "hi-80", "hi-99.5"]
    mean, below, bounds = 0, 0, np.array([found[key] for key in ("lo-99.5", "lo-80", "hi-80")])
    for candidate in model.candidates_:
        part, unit = candidate.model.ahead(history, 3).law, candidate.model.treatment.unit
        law = stats.t(part.freedom, part.centre * unit, part.scale * unit)
        if candidate["log"]:
            below += candidate.weight * (bounds > 0) * law.cdf(np.log(np.abs(bounds) / 3))
            mean += candidate.weight * 3 * np.exp(law.median())
        elif candidate["transform"] == "sqrt":
            below += candidate.weight * (bounds > 0) * law.cdf(np.abs(bounds) ** 0.5 - 3**0.5)
            mean += candidate.weight * (3**0.5 + law.median()) ** 2
        else:
            below += candidate.weight * law.cdf(bounds - 3)
            mean += candidate.weight * (3 + law.median())
    np.testing.assert_allclose(below.T, [[0.0025, 0.1, 0.9]] * 3, atol=1e-6)
    assert found["mean"] == pytest.approx(mean)


def test_intervals_cover_short_simulated_series():
    rng, inside = np.random.default_rng(0), []
    for _ in range(200):
        y = lfilter([1, 0.3], [1, -0.6], rng.normal(size=73))[50:]
        found = AutoARIMA().fit(y[:20]).predict(3, level=90)
        inside.append((found["lo-90"] < y[20:]) & (y[20:] < found["hi-90"]))
    # Two standard errors of a share of 200 series.
    assert np.mean(inside) == pytest.approx(0.9, abs=2 * np.sqrt(0.9 * 0.1 / 200))


def test_paths_agree_with_the_intervals(seasonal):
    model = AutoARIMA(12).fit(seasonal + np.arange(120) % 5, np.arange(120) % 5)
    future = np.arange(6) % 5
    paths, found = model.simulate(6, 5000, future, seed=1), model.predict(6, future, level=80)
    expected = [found["lo-80"], found["mean"], found["hi-80"]]
    np.testing.assert_allclose(np.quantile(paths, [0.1, 0.5, 0.9], axis=0), expected, atol=0.08)
    assert np.corrcoef(paths[:, 3], paths[:, 4])[0, 1] > 0.3
    np.testing.assert_array_equal(paths, model.simulate(6, 5000, future, seed=1))


def test_update_keeps_the_parameters_and_moves_the_origin(walk):
    model = AutoARIMA().fit(walk[:50])
    before, first = model.to_dict(), model.predict(1)["mean"][0]
    model.update(walk[50]).update(walk[51:59])
    assert model.to_dict() == before
    assert model.fitted_[50] == pytest.approx(first)
    following = model.predict(1)["mean"][0]
    assert model.update([walk[59]]).residuals_[59] == pytest.approx(walk[59] - following)


def test_a_failed_update_changes_nothing(seasonal):
    model = AutoARIMA(12, transform="log", shocks=False).fit(seasonal)
    expected = model.predict(2)["mean"]
    with pytest.raises(ValueError, match="not all positive"):
        model.update([-1.0])
    np.testing.assert_array_equal(model.predict(2)["mean"], expected)


def test_dates_give_the_season_and_the_gaps(seasonal):
    dated = pd.Series(seasonal, pd.date_range("2001-01-01", periods=120, freq="MS"))
    model = AutoARIMA().fit(dated[:100].drop(dated.index[40]).iloc[::-1]).update(dated[101:])
    seasonal[[40, 100]] = np.nan
    plain = AutoARIMA(12).fit(seasonal[:100]).update(seasonal[100:])
    np.testing.assert_array_equal(model.predict(3)["mean"], plain.predict(3)["mean"])
    with pytest.raises(ValueError, match="follow the last"):
        model.update(dated[-1:])


def test_frames_of_regressors_are_matched_by_name(walk):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(62, 2)), columns=["price", "rain"])
    model = AutoARIMA().fit(walk + 3 * X.price[:60].to_numpy(), X[:60])
    assert "price" in model.candidates_[0].name
    expected = model.predict(2, X[60:])["mean"]
    np.testing.assert_array_equal(model.predict(2, X[60:][["rain", "price"]])["mean"], expected)
    with pytest.raises(ValueError, match="lacks the column 'rain'"):
        model.predict(2, X[60:][["price"]])
    with pytest.raises(ValueError, match="needs X with 2 rows"):
        model.predict(2)


def test_backtest_sees_only_the_past(walk):
    result = AutoARIMA().backtest(walk, 4, n_windows=3, step=2, level=95)
    assert result.origins.tolist() == [52, 54, 56]
    expected = AutoARIMA().fit(walk[:54]).predict(4)["mean"]
    np.testing.assert_array_equal(result.errors[1], walk[54:58] - expected)
    naive = np.abs(np.diff(walk[:52])).mean()
    assert result.to_dict()["mase"] == pytest.approx(np.abs(result.errors).mean() / naive)
    kept = AutoARIMA().backtest(walk, 4, n_windows=3, step=2, refit=False).forecasts["mean"][2]
    assert kept == pytest.approx(AutoARIMA().fit(walk[:52]).update(walk[52:56]).predict(4)["mean"])


def test_summary_json_pickle_and_clone(seasonal):
    model = AutoARIMA(12, seed=3).fit(seasonal)
    assert all(name in model.summary() for name in (model.candidates_[-1].name, "MML08", "sd"))
    assert json.loads(json.dumps(model.to_dict()))["best"] == model.candidates_[0].name
    for other in (pickle.loads(pickle.dumps(model)), clone(model).fit(seasonal)):
        np.testing.assert_array_equal(other.predict(3)["mean"], model.predict(3)["mean"])


def test_a_pickle_holds_the_series_once_and_none_of_the_work_on_it():
    """Forecasts, fitted values and updates all filter the series, so it has to be there."""

    def beside_the_series(n):
        y = 50 + lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=n))
        model = AutoARIMA(order=(1, 0, 0), drift=False, transform="log").fit(y)
        model.predict(3, level=95), model.fitted_, model.update(50.0)
        assert len(pickle.dumps(model.candidates_)) < 2000
        return len(pickle.dumps(model)) - y.nbytes

    assert beside_the_series(30_000) == pytest.approx(beside_the_series(300), abs=50)


def test_a_backtest_pickles(walk):
    result = AutoARIMA().backtest(walk, 2, n_windows=2, level=80)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_plots_show_the_fit():
    y = lfilter([1], [1, -1.0, 0.6], np.random.default_rng(0).normal(size=200))
    model = AutoARIMA().fit(y)
    drawn = [value for line in model.plot(5).lines for value in line.get_ydata()]
    assert model.predict(5)["mean"][-1] in drawn
    assert len(model.plot_weights().patches) == len(model.candidates_)
    assert len(model.plot_residuals().axes) == 3
    ax = model.plot_roots()
    marks = [mark.get_offsets() for mark in ax.collections] + [
        line.get_xydata() for line in ax.lines
    ]
    cloud, pole = max(marks, key=len), np.roots([1, *-model.params_["ar"]])[0]
    distance = np.abs(cloud[:, 0] + 1j * np.abs(cloud[:, 1]) - pole)
    # The region reaches about sqrt(2 radius) of a pole's large-sample standard errors.
    reach = np.sqrt(2 * (model.codelength_.round_off + 1) * (1 - abs(pole) ** 2) / (2 * 200))
    assert 0.5 < distance.max() / reach < 2
    plt.close("all")


@pytest.mark.parametrize(("y", "options", "message"), [
    ([], {}, "empty"),
    ([np.nan] * 3, {}, "missing"),
    ([1, np.inf, 2], {}, "infinite value at position 1"),
    ([1, 2, "n/a"], {}, "'n/a', at position 2"),
    ([1, np.nan], {}, "too short"),
    ([1, 2], {"order": (0, 2, 0)}, "too short"),
    ([1, 2, 3], {"order": (1, 1)}, "three whole numbers"),
    ([1, 2, 3], {"order": (-1, 1, 0)}, "at least 0"),
    ([1, 2, 3], {"order": (0, 2, 0), "drift": True}, "at most one difference"),
    ([1, 2, 3], {"seasonal_order": (1, 0, 0)}, "needs a period"),
    ([1, 2, 3], {"season_length": 0}, "season's length"),
    ([1, 0, 3], {"transform": "log"}, "positive"),
    (np.zeros(2_000_001), {}, "limit is 2,000,000"),
])  # fmt: skip
def test_bad_input_names_its_cause(y, options, message):
    with pytest.raises(ValueError, match=message):
        AutoARIMA(**options).fit(y)


def test_bad_calls_name_their_cause(walk):
    with pytest.raises(ValueError, match="not fitted"):
        AutoARIMA().predict(3)
    with pytest.raises(ValueError, match="60 rows"):
        AutoARIMA().fit(walk, walk[:9])
    with pytest.raises(ValueError, match=r"missing value .* row 4"):
        AutoARIMA().fit(walk, np.where(np.arange(60) == 4, np.nan, walk))
    model = AutoARIMA().fit(walk)
    with pytest.raises(ValueError, match="h must be"):
        model.predict(0)
    with pytest.raises(ValueError, match="percentage"):
        model.predict(2, level=0.95)
