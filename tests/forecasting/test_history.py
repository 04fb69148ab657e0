"""Regressors with dates are matched to the series by those dates."""

import numpy as np
import pandas as pd
import pytest

from mmlfit import AutoARIMA
from mmlfit.forecasting.history import History

RNG = np.random.default_rng(0)
X = pd.DataFrame({"price": RNG.normal(size=70)}, pd.date_range("2015", periods=70, freq="MS"))
Y = 50 - 4 * X["price"] + 0.1 * RNG.normal(size=70)


@pytest.fixture
def model():
    return AutoARIMA().fit(Y[:60], X[:60])


@pytest.mark.parametrize("dated", [X, X.to_period()])
def test_any_order_and_spare_rows(model, dated):
    shuffled, plain = dated.sample(frac=1, random_state=0), X.to_numpy()
    found = AutoARIMA().fit(Y[:60][::-1], shuffled)
    assert found.params_["coef"] == pytest.approx([-4], abs=0.1)
    np.testing.assert_array_equal(
        found.predict(5, shuffled)["mean"], model.predict(5, plain[60:65])["mean"]
    )
    found.update(Y[60:65][::-1], shuffled)
    model.update(Y[60:65].to_numpy(), plain[60:65])
    np.testing.assert_array_equal(found.simulate(5, 3, shuffled), model.simulate(5, 3, plain[65:]))


def test_a_date_that_is_missing_or_repeated_is_named(model):
    with pytest.raises(ValueError, match="has no rows for 2020-01-01"):
        model.predict(5, X[61:66])
    with pytest.raises(ValueError, match="has 2 rows for 2015-03-01"):
        AutoARIMA().fit(Y, pd.concat([X, X[2:3]]))
    with pytest.raises(ValueError, match="time zone"):
        model.predict(5, X.tz_localize("UTC"))


@pytest.mark.filterwarnings("ignore:.*comes twice")
def test_the_hour_that_comes_twice_is_averaged_in_x_as_in_y():
    hours = pd.date_range("2023-10-28", periods=72, freq="h", tz="Europe/Berlin").tz_localize(None)
    y = pd.Series(np.arange(72.0), hours)
    history = History.read(y, y.to_frame("x")[::-1], None)
    assert history.y.size == 71
    assert history.regressors[:, 0] == pytest.approx(history.y)
