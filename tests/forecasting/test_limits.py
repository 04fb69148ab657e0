"""No forecast, bound or path passes a limit, and the answer says when one holds it."""

import numpy as np
import pytest
from scipy import stats

from mmlfit import AutoARIMA, Forecaster

FALLING = [95, 88, 84, 71, 66, 60, 49, 44, 37, 26, 21, 12, 7, 0]


@pytest.mark.parametrize("estimator", [Forecaster, AutoARIMA])
def test_data_that_were_never_negative_stay_so(estimator):
    model = estimator().fit(FALLING)
    forecast = model.predict(12, level=[80, 99], expected=True)
    assert np.min([*forecast.values()]) == 0 == model.simulate(12).min()
    assert np.nanmin([*model.predict_in_sample(99).values()]) >= 0
    assert forecast["mean"].max() < 1
    assert forecast.at_limit[-1]
    assert "The lower limit of 0 holds the forecast" in forecast.notes[-1]


def test_other_limits_cut_the_free_forecast():
    free = AutoARIMA(lower=None).fit(FALLING).predict(12, level=95)
    assert free["mean"][-1] < -50
    assert not (free.at_limit.any())
    assert not (free.notes)
    model = AutoARIMA(lower=-40, upper=-10).fit(FALLING)
    held = model.predict(12, level=95)
    for name, values in held.items():
        np.testing.assert_array_equal(values, free[name].clip(-40, -10))
    np.testing.assert_array_equal(held.at_limit, held["mean"] != free["mean"])
    assert [note[:15] for note in held.notes] == ["The lower limit", "The upper limit"]
    assert (model.simulate(12).min(), model.simulate(12).max()) == (-40, -10)


def test_one_negative_value_lifts_the_default_limit():
    assert AutoARIMA().fit(FALLING).update([-6]).predict(3)["mean"].max() < -6


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"lower": 2, "upper": 1}, "above the upper"),
        ({"lower": "zero"}, "lower must be a number"),
        ({"upper": np.nan}, "upper must be a number"),
    ],
)
def test_bad_limits(limits, cause):
    with pytest.raises(ValueError, match=cause):
        Forecaster(**limits).fit(FALLING)


@pytest.mark.parametrize("upper", [None, 2.0])
def test_the_expected_value_of_a_lognormal_series(upper):
    y = np.exp(np.random.default_rng(0).normal(size=3000))
    options = {"order": (0, 0, 0), "drift": False, "transform": "log", "upper": upper}
    found = AutoARIMA(**options).fit(y).predict(2, expected=True)
    law = stats.lognorm(np.log(y).std(), scale=np.exp(np.log(y).mean()))
    exact = law.expect(lambda value: min(value, upper or np.inf))
    assert found["expected"] == pytest.approx(exact, rel=0.02)
    assert found["mean"] == pytest.approx(law.median(), rel=0.02)
