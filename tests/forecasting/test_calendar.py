"""Holidays, days of the month, Easter and the local clock."""

import pickle

import holidays
import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter
from scipy import stats

from mmlfit import AutoARIMA, Forecaster
from mmlfit.forecasting.calendar.effects import CalendarEffects
from mmlfit.forecasting.calendar.holiday_lists import easters
from mmlfit.forecasting.calendar.shrinkage import shrunk
from mmlfit.forecasting.history import History
from mmlfit.forecasting.treatments import TreatmentOptions

DAYS = pd.date_range("2021-03-20", periods=1095 + 60)
WEEK = np.array([1, 1, 1.05, 1.1, 1.3, 0.9, 0.6])[DAYS.weekday]


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def on_holidays(days, country, region=None):
    known = holidays.country_holidays(country, region, years=set(days.year))
    return pd.Index(days.date).isin(list(known))


def report_of(y, **options):
    found = CalendarEffects.needed(History.read(y, None, None), TreatmentOptions(**options))
    return found and found.report


@pytest.mark.parametrize("estimator", [Forecaster, AutoARIMA])
def test_the_first_of_the_month(estimator):
    truth = pd.Series(100 + 200 * (DAYS.day == 1), DAYS)
    model = estimator().fit(truth[:1095] + 5 * noise(1095))
    # Four standard errors of a mean over the 36 firsts.
    assert model.predict(60)["mean"] == pytest.approx(truth[1095:].to_numpy(), abs=4 * 5 / 6)
    assert (model.calendar_.parts, model.shocks_) == (["days of the month"], [])
    assert np.nanstd(model.residuals_) == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize("given", ["auto", "GB", "uk", "dates"])
def test_a_fall_on_public_holidays(given):
    off = on_holidays(DAYS, "GB", "ENG")
    truth = pd.Series(500 * WEEK * np.where(off, 0.4, 1), DAYS)
    y = truth[:1095] * np.exp(0.05 * noise(1095))
    model = Forecaster(holidays=DAYS[off] if given == "dates" else given).fit(y)
    model = pickle.loads(pickle.dumps(model))
    assert off[1095:].sum() == 3
    assert model.predict(60)["mean"] == pytest.approx(truth[1095:].to_numpy(), rel=0.05)
    assert np.median(model.simulate(60), axis=0) == pytest.approx(truth[1095:].to_numpy(), rel=0.05)
    assert model.calendar_.country == (None if given == "dates" else "GB-ENG")
    assert str(model.calendar_) in model.summary()


def test_a_holiday_that_varies_gets_wider_bounds():
    off = on_holidays(DAYS, "US")
    y = pd.Series(
        500 * WEEK * np.exp(0.03 * noise(DAYS.size) - off * (0.5 + 0.1 * noise(DAYS.size, 1))), DAYS
    )
    found = Forecaster().fit(y[:1000]).predict(155, level=95)
    widths = np.log(found["hi-95"] / found["lo-95"]) / (2 * 1.96)
    assert widths[off[1000:]].min() > 2 * 0.03
    assert np.median(widths) == pytest.approx(0.03, rel=0.25)


@pytest.mark.parametrize("country", ["US", "FR", "JP", "BR", "CN", "IN"])
def test_the_country_is_chosen_by_length(country):
    y = pd.Series(WEEK - 0.2 * on_holidays(DAYS, country) + 0.05 * noise(DAYS.size), DAYS)
    assert report_of(y).country == country
    assert report_of(y, holidays=None) is None


def test_a_shop_that_shuts_at_weekends_and_on_holidays():
    truth = pd.Series(80.0 * (DAYS.weekday < 5) * ~on_holidays(DAYS, "DE", "NW"), DAYS)
    model = Forecaster().fit((truth[:1095] * np.exp(0.1 * noise(1095))).round())
    assert model.predict(60)["mean"] == pytest.approx(truth[1095:].to_numpy(), abs=4)


def test_hours_take_their_own_part_of_a_holiday():
    hours = pd.date_range("2023-01-10", "2024-07-05 23:00", freq="h")
    busy = (hours.hour >= 8) & (hours.hour < 18) & (hours.weekday < 5) & ~on_holidays(hours, "US")
    truth = pd.Series(50 + 40.0 * busy, hours)
    history = History.read(truth + noise(hours.size), None, None)
    treated = CalendarEffects.needed(history, TreatmentOptions()).apply(history)
    usual = 50 + 40 * ((hours.hour >= 8) & (hours.hour < 18) & (hours.weekday < 5))
    assert np.abs(treated.y - usual).max() < 8


@pytest.mark.parametrize("freq", ["W-MON", "MS", "QE"])
def test_easter_and_trading_days(freq):
    days = pd.date_range("2005", "2024-12-31")
    sundays = pd.to_datetime([easter(year) for year in range(2005, 2025)])
    sales = 10 + 10 * (days.weekday == 5) + 60 * days.isin(sundays - pd.Timedelta(days=1))
    truth = pd.Series(sales, days).resample(freq).sum()["2005-01-10":"2024-12-25"]
    h = np.count_nonzero(truth.index.year > 2022)
    model = AutoARIMA().fit(truth[:-h] + noise(truth.size - h))
    assert model.predict(h)["mean"] == pytest.approx(truth[-h:].to_numpy(), abs=6)
    assert "Easter" in model.calendar_.parts


@pytest.mark.parametrize(("freq", "size"), [("D", 800), ("B", 600), ("W", 200), ("MS", 100)])
def test_clean_series_seldom_get_any(freq, size):
    times, found = pd.date_range("2015", periods=size, freq=freq), []
    for seed in range(20):
        y = 100 + noise(size, seed) + 0.2 * noise(size, seed + 99).cumsum()
        y[seed + 9] += 30 * (seed % 2)
        found.append(report_of(pd.Series(y, times)) is not None)
    assert sum(found) <= 1


@pytest.mark.parametrize(
    ("given", "dated", "cause"),
    [
        ("Narnia", True, "no holidays are known"),
        (["25/12/2024"], True, "a list of dates"),
        ([2024], True, "a list of dates"),
        ("GB", False, "need a series with dates"),
    ],
)
def test_bad_holidays(given, dated, cause):
    with pytest.raises(ValueError, match=cause):
        Forecaster(holidays=given).fit(pd.Series(noise(40), DAYS[:40] if dated else None))


@pytest.mark.parametrize("year", [52, 365.2425 / 7])
@pytest.mark.parametrize("dated", [True, False])
def test_the_length_of_a_year_of_weeks(year, dated):
    truth = 50 + 20 * np.exp(4 * np.cos(2 * np.pi * np.arange(676) / year) - 4)
    times = pd.date_range("2005", periods=624, freq="W") if dated else None
    model = AutoARIMA(52).fit(pd.Series(truth[:624] + 0.5 * noise(624), times))
    assert model.predict(52)["mean"] == pytest.approx(truth[624:], abs=0.7)


def test_a_given_seasonal_order_keeps_its_52_weeks():
    y = pd.Series(
        np.sin(np.arange(200) / 8.304) + 0.05 * noise(200),
        pd.date_range("2005", periods=200, freq="W"),
    )
    assert AutoARIMA(order=(0, 0, 0), seasonal_order=(0, 1, 0)).fit(y).seasonal_order_ == (
        0,
        1,
        0,
        52,
    )


def test_a_sliver_of_easter_in_one_march_is_not_scaled_up():
    """Three days of Easter week fell in March 1980, which holds a zero. Six do in 1983."""
    counts = np.random.default_rng(0).poisson(2 + 10 * np.arange(36) / 48).astype(float)
    counts[1:3] = 0, 7
    y = pd.Series(counts, pd.date_range("1980-02-01", periods=36, freq="MS"))
    assert Forecaster().fit(y).predict(12)["mean"].max() < 2 * y.max()


def test_easter_is_dateutils():
    days = easters(*np.array(["1700-01-01", "2400-12-31"], "M8[D]").astype(int)).astype("M8[D]")
    assert {easter(year) for year in range(1700, 2401)} <= set(days.tolist())


def test_the_gain_of_shrunk_effects_is_their_evidence():
    columns = noise((6, 50))
    errors = noise(50, 1) + [2, -1, 3, 0, 0, 0] @ columns
    found = shrunk(columns, errors, np.array([0, 0, 0, 1, 1, 1]))
    law = stats.multivariate_normal(cov=np.eye(50) + columns.T * found.variances @ columns)
    assert found.gain + found.naming == pytest.approx(
        law.logpdf(errors) - stats.norm.logpdf(errors).sum()
    )
    assert found.effects == pytest.approx([2, -1, 3, 0, 0, 0], abs=0.4)


@pytest.mark.parametrize("estimator", [Forecaster, AutoARIMA])
@pytest.mark.parametrize(
    ("end", "local"),
    [
        ("2024-03-30 12:00", True),  # The clocks change within the horizon,
        ("2024-10-27 00:00", True),  # or at its first step,
        ("2024-04-03 00:00", True),  # or have just done so.
        ("2024-04-03 00:00", False),
    ],
)
def test_a_season_follows_the_local_clock_unless_it_follows_the_sun(estimator, end, local):
    hours = pd.date_range(end=end, periods=500, freq="h", tz="UTC")
    hours = hours.append(hours[-48:] + pd.Timedelta(hours=48))
    hour = (hours.tz_convert("Europe/London") if local else hours).hour
    truth = pd.Series(20 + 60.0 * ((hour >= 9) & (hour < 18)), hours.tz_convert("Europe/London"))
    model = estimator().fit(truth[:490] + noise(490)).update(truth[490:500])
    assert model.predict(48)["mean"] == pytest.approx(truth[500:].to_numpy(), abs=3)
    assert model.simulate(48, 100).mean(axis=0) == pytest.approx(truth[500:].to_numpy(), abs=3)
    assert np.abs(model.residuals_[200:]).max() < 6


def test_a_shock_is_told_in_local_time():
    y = pd.Series(noise(200), pd.date_range("2024-03-28", periods=200, freq="h", tz="Europe/Paris"))
    y["2024-04-02 09:00"] = 40
    assert "at 2024-04-02 09:00: set aside" in AutoARIMA().fit(y).notes_[0]
