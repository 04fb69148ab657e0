import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmlfit import AutoARIMA
from mmlfit.forecasting.alignment import aligned
from mmlfit.forecasting.history import History

RNG = np.random.default_rng(0)
PATTERN = 100 + np.resize(20 * RNG.normal(size=12), 160)
MONTHS = pd.date_range("2001-01-01", periods=160, freq="MS")
PRICE = pd.DataFrame({"price": RNG.normal(size=160)}, MONTHS)
TRUTH = PATTERN + 10 * PRICE["price"]
SALES = TRUTH + RNG.normal(size=160)


def history(y):
    return History.read(y, None, None)


@given(st.integers(0, 60), st.integers(40, 100))
def test_a_stretch_is_found_among_counts_with_gaps(start, size):
    y = np.random.default_rng(1).poisson(2, 200).astype(float)
    y[::17] = np.nan
    assert aligned(history(y[start : start + size]), history(y[:100])).first == start


def test_shared_zeros_show_no_place():
    known, other = np.r_[1:30, np.zeros(20)], np.r_[np.zeros(15), 40:70]
    assert aligned(history(other), history(known)) is None


def test_a_short_series_is_found_at_the_start_of_a_longer_one():
    assert aligned(history(np.arange(50.0)), history(np.arange(3.0))).first == 0


@pytest.fixture(scope="module")
def model():
    return AutoARIMA().fit(SALES[20:80], PRICE)


@pytest.mark.parametrize("start", [3, 20, 25, 103])
def test_dates_keep_the_phase_of_a_fixed_season(model, start):
    moved = model.applied_to(SALES[start:150], PRICE).update(SALES[150:153], PRICE)
    np.testing.assert_allclose(moved.predict(6, PRICE)["mean"], TRUTH[153:159], atol=3)


def test_bare_values_take_their_dates_from_the_fitted_series(model):
    moved = model.applied_to(SALES.to_numpy()[45:150], PRICE.to_numpy()[45:150])
    np.testing.assert_allclose(moved.predict(6, PRICE)["mean"], TRUTH[150:156], atol=3)


def test_data_from_before_the_fit_are_refused(model):
    with pytest.raises(ValueError, match="ends before"):
        model.applied_to(SALES[:15], PRICE)
