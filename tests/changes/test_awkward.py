"""Ordinary monitoring data: what must raise no alarm, and what must be found and named."""

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from scipy.signal import lfilter

from mmlfit import ChangePoints

ROW = np.arange(400)
HOUR, QUARTER_HOUR = np.arange(21 * 24) % 24, np.arange(14 * 96) % 96 // 4
DAY, OFFICE = (HOUR >= 8) & (HOUR < 20), (QUARTER_HOUR >= 9) & (QUARTER_HOUR < 18)


def dated(y, step, **more):
    return pd.Series(y, pd.date_range("2024-03-18", periods=len(y), freq=step, **more))


def correlated(rng, columns, correlation):
    shared, own = rng.normal(size=(400, 1)), rng.normal(size=(400, columns))
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * own


def remembering(rng, n, root):
    return lfilter([1], [1, -root], rng.normal(size=n))


def with_gaps(rng, y):
    return np.where(rng.random(y.shape) < 0.05, np.nan, y)


def office_hours_across_a_clock_change(rng):
    y = dated(2 * rng.normal(size=len(HOUR)), "h", tz="Europe/Paris")
    return y + 60 * ((y.index.hour >= 9) & (y.index.hour < 18))


QUIET = {
    "5 correlated columns": lambda rng: correlated(rng, 5, 0.9),
    "20 correlated columns": lambda rng: correlated(rng, 20, 0.6),
    "correlated columns with gaps": lambda rng: with_gaps(rng, correlated(rng, 4, 0.9)),
    "hourly counts": lambda rng: dated(rng.poisson(np.where(DAY, 8, 0.2)), "h"),
    "undated counts": lambda rng: rng.poisson(np.where(DAY, 8, 0.2)),
    "hourly 0/1 data": lambda rng: dated(rng.random(len(DAY)) < np.where(DAY, 0.8, 0.1), "h"),
    "a square cycle": lambda rng: dated(rng.normal(20 + 60 * OFFICE, 2), "15min"),
    "an undated square cycle": lambda rng: rng.normal(20 + 60 * OFFICE, 2),
    "five undated days": lambda rng: rng.normal(20 + 60 * OFFICE[:480], 2),
    "undated minutes": lambda rng: rng.normal(20 + 60 * OFFICE[:480].repeat(15), 2),
    "a cycle by the local clock": office_hours_across_a_clock_change,
    "noise that is louder by day": lambda rng: dated(rng.normal(50 * DAY, 1 + 7 * DAY), "h"),
    "counts with a trend": lambda rng: rng.poisson(np.linspace(0.3, 6, 400)),
    "autocorrelated counts": lambda rng: rng.poisson(np.exp(0.4 * remembering(rng, 400, 0.8))),
    "0/1 data with a trend": lambda rng: rng.random(400) < np.linspace(0.1, 0.9, 400),
    "0/1 data that stay put": lambda rng: np.cumsum(rng.random(400) < 0.1) % 2,
    "wet and dry spells": lambda rng: rng.gamma(0.7, 5, 400) * (remembering(rng, 400, 0.9) > 1),
    "a wave of no calendar": lambda rng: rng.normal(3 * np.sin(2 * np.pi * ROW / 37)),
    "growth": lambda rng: np.exp(ROW[:200] / 50 + 0.1 * rng.normal(size=200)),
    "a smooth curve": lambda rng: rng.normal(np.exp(ROW[:200] / 50), 0.3),
    "AR(1) 0.9": lambda rng: remembering(rng, 400, 0.9),
    "a walk of correlated steps": lambda rng: np.convolve(rng.normal(size=200), [1] * 3).cumsum(),
    "a walk in white noise": lambda rng: rng.normal(rng.normal(size=400).cumsum(), 2),
    "a walk with a spike": lambda rng: rng.normal(size=400).cumsum() + 30 * (ROW == 77),
    "a walk with a long gap": lambda rng: np.where(
        ROW // 150 == 1, np.nan, rng.normal(size=400).cumsum()
    ),
}


@pytest.mark.parametrize("kind", QUIET)
def test_no_change_seldom_raises_an_alarm(kind):
    rng = default_rng(0)
    assert sum(len(ChangePoints().fit_predict(QUIET[kind](rng))) > 0 for _ in range(5)) <= 1


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
@pytest.mark.parametrize("zone", ["Europe/Paris", None])
def test_a_daily_cycle_holds_across_the_hour_that_comes_twice(zone, order):
    times = pd.date_range("2024-10-21", periods=960, freq="15min", tz="Europe/Paris")
    office, later = (times.hour >= 9) & (times.hour < 18), np.arange(960) >= 700
    y = pd.Series(default_rng(0).normal(60 * office + 20 * later, 2), times)
    model = ChangePoints().fit((y if zone else y.tz_localize(None))[order])
    assert model.change_points_.tolist() == [260 if order.step else 700]
    assert len(model.params_["season"]) == 96


def test_noise_that_is_louder_by_day_raises_no_alarm_in_years_of_hours():
    day = np.resize(DAY, 21_000)
    noise = lfilter([1], [1, -0.7], default_rng(0).normal(0, 1 + 2 * day))
    y = dated(20 * day + 8 * (np.arange(len(day)) >= 9000) + noise, "h")
    assert ChangePoints().fit_predict(y) == pytest.approx([9000], abs=3)


def only_change(y, X=None):
    """Its place, and the one quantity that it changed."""
    (change,) = ChangePoints().fit(y, X).changes_
    (changed,) = change["changed"]
    return change["change_point"], changed


def days(y, step="D"):
    return pd.Series(y, pd.date_range("2001-01-01", periods=len(y), freq=step))


@pytest.mark.parametrize("kind", ["dated", "undated", "counts"])
def test_a_week_and_a_year_are_two_seasons_and_a_step_shows_under_them(kind):
    rng, day = default_rng(0), np.arange(6 * 365)
    week, summer = day % 7 >= 5, abs(day % 365 - 200) < 45
    if kind == "counts":
        y = rng.poisson(np.exp(1.2 * week + summer + 0.5 * (day >= 1400)))
    else:
        y = rng.normal(5 * week + 3 * summer + 1.5 * (day >= 1400))
    model = ChangePoints().fit(y if kind == "undated" else days(y))
    assert model.change_points_ == pytest.approx([1400], abs=20)
    assert {len(model.params_[name]) for name in ("season", "second_season")} == {7, 365}
    assert np.corrcoef(model.fitted_values(), summer)[0, 1] > 0.3


def test_a_year_of_weeks_keeps_time_with_the_calendar():
    y = days(default_rng(0).normal(size=1500), "W")
    december = 6 * (y.index.month == 12)
    model = ChangePoints().fit(y + december)
    assert len(model.change_points_) == 0
    assert np.corrcoef(model.fitted_values(), december)[0, 1] > 0.9


@pytest.mark.parametrize("curve", [lambda t: 10 * (t - 0.5) ** 2, lambda t: 12 * np.sqrt(t)])
def test_a_gentle_curve_is_seldom_a_bend(curve):
    mean = curve(np.linspace(0, 1, 300))
    models = [ChangePoints().fit(default_rng(seed).normal(mean)) for seed in range(20)]
    assert sum(len(model.change_points_) > 0 for model in models) <= 2
    assert np.median([np.std(model.fitted_values() - mean) for model in models]) < 0.15


def test_a_clear_bend_is_seldom_a_curve():
    mean = 12 * abs(np.linspace(-0.5, 0.5, 300))
    found = [ChangePoints().fit_predict(default_rng(seed).normal(mean)) for seed in range(20)]
    assert sum(len(cuts) == 1 for cuts in found) >= 18


def test_spiky_noise_about_a_smooth_wander_is_no_crowd_of_steps():
    rng = default_rng(0)
    y = 0.002 * rng.normal(size=3000).cumsum().cumsum() + rng.standard_t(2, 3000)
    assert len(ChangePoints().fit_predict(y)) == 0


@pytest.mark.parametrize(("freedom", "blur"), [(3, 0), (1000, 4)])
def test_a_long_walk_is_no_crowd_of_steps(freedom, blur):
    rng = default_rng(0)
    y = rng.normal(rng.standard_t(freedom, 30_000).cumsum(), blur)
    assert len(ChangePoints().fit_predict(y)) == 0


@pytest.mark.parametrize("count", [20, 100])
def test_a_level_that_often_steps_is_not_taken_to_wander(count):
    rng = default_rng(7)
    levels = (rng.choice([-1, 1], count) * rng.uniform(1, 2, count)).cumsum()
    y = levels.repeat(1000) + lfilter([1], [1, -0.7], rng.normal(size=1000 * count))
    found = ChangePoints().fit_predict(y)
    near = np.abs(found[:, None] - 1000 * np.arange(1, count)) < 200
    assert near.any(axis=0).mean() > 0.9
    assert near.any(axis=1).mean() > 0.9


def test_steps_that_add_up_to_a_long_way_are_each_found():
    found = []
    for rng in map(default_rng, range(10, 20)):
        levels = rng.choice([-3, 3], 30).cumsum().repeat(120)
        found.append(
            ChangePoints().fit_predict(levels + lfilter([1], [1, -0.7], rng.normal(size=3600)))
        )
    assert sum(abs(len(cuts) - 29) <= 2 for cuts in found) >= 8


def test_too_long_a_walk_is_refused_at_once():
    with pytest.raises(ValueError, match=r"limit is 10,000,000 with .* noise that wanders"):
        ChangePoints().fit(default_rng(0).normal(size=10_000_001).cumsum())


def test_a_spike_and_a_step_are_told_apart_in_smooth_heavy_tailed_noise():
    right = 0
    for rng in map(default_rng, range(10)):
        y = lfilter([1], [1, -0.9], rng.standard_t(5, 400)).cumsum() + 30 * (np.arange(400) >= 250)
        y[100] += 15
        right += ChangePoints().fit_predict(y).tolist() == [250]
    assert right >= 6


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_shocks_that_die_away_are_seldom_changes(gaps):
    alarms = 0
    for rng in map(default_rng, range(20)):
        y = lfilter([1], [1, -0.6], rng.standard_t(3, 2000))
        alarms += len(ChangePoints().fit_predict(np.where(rng.random(2000) < gaps, np.nan, y))) > 0
    assert alarms <= 2


def test_steps_among_shocks_come_with_no_cuts_about_the_shocks():
    extra = 0
    for rng in map(default_rng, range(5)):
        y = np.repeat(np.cumsum(rng.choice([-8, 8], 10)), rng.integers(150, 400, 10))
        found = ChangePoints().fit_predict(y + lfilter([1], [1, -0.7], rng.standard_t(3, len(y))))
        extra += abs(len(found) - 9)
    assert extra <= 2


def test_two_spikes_side_by_side_in_a_walk_are_no_change():
    y = default_rng(0).normal(size=1000).cumsum()
    y[50::97] += 20
    y[[300, 301, 700, 701]] += [15, -12, 10, 19]
    assert len(ChangePoints().fit_predict(y)) == 0


def test_a_dozen_clear_jumps_in_a_long_walk_are_not_left_to_its_tails():
    steps, cuts = default_rng(0).normal(size=3000), 50 + 19 * np.arange(1, 13) ** 2
    steps[cuts] += 20 * (-1) ** np.arange(12)
    assert ChangePoints().fit_predict(steps.cumsum()).tolist() == cuts.tolist()


def test_a_huge_lasting_jump_in_a_heavy_tailed_walk_is_a_step():
    at, changed = only_change(default_rng(0).standard_t(3, 40).cumsum() + 30 * (ROW[:40] >= 25))
    assert (at, changed["what"]) == (25, "level")
    assert changed["after"] - changed["before"] == pytest.approx(30, abs=5)


def test_a_lasting_change_of_drift_is_a_bend():
    steps = np.convolve(default_rng(0).normal(size=82), np.ones(3), "valid")
    at, changed = only_change(np.cumsum(steps + 6 * (ROW[:80] >= 50)))
    assert (at, changed["what"]) == (pytest.approx(50, abs=3), "slope")
    assert changed["after"] - changed["before"] == pytest.approx(6, abs=2)


def test_bends_that_a_smooth_noise_would_explain_one_at_a_time_are_found_together():
    drift = np.repeat([2, -2, 3, 0, -3], [30, 45, 25, 50, 40])
    model = ChangePoints().fit(default_rng(0).normal(drift).cumsum())
    assert model.change_points_ == pytest.approx([30, 75, 100, 150], abs=2)


def test_the_steps_of_a_walk_may_change_their_spread_many_times():
    spread = np.repeat([1, 6, 1, 8, 1.5], [80, 120, 70, 110, 90])
    model = ChangePoints().fit(default_rng(0).normal(0, spread).cumsum())
    assert model.change_points_ == pytest.approx([80, 200, 270, 380], abs=5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_change_in_the_size_of_values_that_are_mostly_zero(sign):
    rng = default_rng(0)
    y = sign * rng.exponential(size=400) * (rng.random(400) < 0.2) * (1 + 9 * (ROW >= 200))
    at, changed = only_change(y)
    # Only the few rows that are not zero can tell where it is.
    assert np.count_nonzero(y[min(at, 200) : max(at, 200)]) <= 4
    assert changed["what"] == "level"
    assert changed["after"] / changed["before"] == pytest.approx(10, rel=0.5)


def test_a_change_in_the_size_of_sales_that_stop_at_weekends():
    for rng in map(default_rng, range(3)):
        sold = (rng.random(400) < 0.6) & (ROW % 7 < 5)
        model = ChangePoints().fit(dated(sold * rng.gamma(2, 1 + 5 * (ROW >= 200)), "D"))
        assert model.candidates_[0].name == "1 change, intermittent, season 7"
        assert model.change_points_ == pytest.approx([200], abs=10)


def test_a_change_in_the_share_of_zeros():
    rng = default_rng(0)
    at, changed = only_change(
        rng.lognormal(size=400) * (rng.random(400) < 0.1 + 0.5 * (ROW >= 200))
    )
    assert (at, changed["what"]) == (pytest.approx(200, abs=15), "zeros")
    assert (changed["before"], changed["after"]) == pytest.approx((0.9, 0.4), abs=0.1)


def test_the_column_that_changed_is_named():
    y = pd.DataFrame(correlated(default_rng(0), 5, 0.9), columns=list("abcde")) * [1, 2, 100, 4, 5]
    y.loc[150:, "c"] += 100
    at, changed = only_change(y)
    assert (at, changed["column"]) == (pytest.approx(150, abs=2), "c")
    assert changed["after"] - changed["before"] == pytest.approx(100, rel=0.3)


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        ("counts", lambda rng, size: rng.poisson(np.where(DAY, 8, 0.2) * size)),
        ("binary", lambda rng, size: rng.random(len(DAY)) < np.where(DAY, 0.9, 0.2) * size),
    ],
)
def test_a_change_is_found_under_a_season_of_counts(family, draw):
    size = np.where(np.arange(len(DAY)) < 252, 1, 0.4)
    model = ChangePoints().fit(y := dated(draw(default_rng(0), size), "h"))
    assert model.change_points_ == pytest.approx([252], abs=20)
    assert (model.segment_type_, len(model.params_["season"])) == (family, 24)
    assert model.fitted_values()[DAY].mean() == pytest.approx(y[DAY].mean(), rel=0.1)


def test_long_stretches_that_take_turns_are_changes_and_no_season():
    y = default_rng(0).normal(3.0 * (np.arange(1000) // 100 % 2))
    assert ChangePoints().fit_predict(y) == pytest.approx(np.arange(100, 1000, 100), abs=2)


@pytest.mark.parametrize(("levels", "spread"), [((0, 4), 0), ((0, 4), 15), ((0, 4, 8), 0)])
def test_stretches_that_take_turns_in_correlated_noise_are_changes(levels, spread):
    for rng in map(default_rng, range(3)):
        sizes = rng.integers(130 - spread, 131 + spread, 4 * len(levels) + 1)
        y = np.resize(levels, len(sizes)).repeat(sizes) + remembering(rng, sizes.sum(), 0.7)
        assert ChangePoints().fit_predict(y) == pytest.approx(sizes.cumsum()[:-1], abs=10)


def test_a_long_wave_in_correlated_noise_is_a_season():
    y = 4 * np.sin(2 * np.pi * np.arange(1000) / 170) + remembering(default_rng(0), 1000, 0.7)
    model = ChangePoints().fit(y)
    assert len(model.change_points_) == 0
    assert len(model.params_["season"]) == pytest.approx(170, abs=5)


def test_a_step_in_counts_is_told_apart_from_their_trend():
    rate = np.exp(ROW / 120 - 1 - 2 * (ROW >= 250))
    model = ChangePoints().fit(default_rng(0).poisson(rate))
    assert model.candidates_[0].name == "1 change, counts, trend"
    assert model.change_points_ == pytest.approx([250], abs=5)
    assert np.std(model.fitted_values() - rate) < 0.2  # Twice what three parameters cost.
    assert model.segments_[0]["slope"] == pytest.approx((rate[249] - rate[0]) / 250, rel=0.3)


def test_many_changes_at_roughly_even_intervals_are_no_season():
    rng = default_rng(3)
    for _ in range(6):
        sizes = rng.integers(100, 300, 101)
        y = np.repeat(np.arange(101) % 2, sizes) + rng.normal(size=sizes.sum())
    assert "season" not in ChangePoints().fit(y).params_


def test_growth_is_fitted_on_the_log_scale_and_told_in_the_series_units():
    curve = np.exp(ROW[:200] / 50 - np.maximum(ROW[:200] - 120, 0) / 25)
    model = ChangePoints().fit(curve * default_rng(0).lognormal(0, 0.1, 200))
    assert model.scale_ == "log"
    assert model.change_points_ == pytest.approx([120], abs=3)
    assert model.fitted_values() == pytest.approx(curve, rel=0.06)
    assert [one["growth"] for one in model.segments_] == pytest.approx([0.02, -0.02], abs=0.002)


def test_the_lines_of_a_bend_meet():
    model = ChangePoints("bend").fit(default_rng(0).normal(np.abs(ROW - 150) / 20))
    first, second = model.segments_
    assert first["level"] + first["slope"] * first["end"] == pytest.approx(second["level"])
    assert (first["slope"], second["slope"]) == pytest.approx((-0.05, 0.05), abs=0.005)


@pytest.mark.parametrize("columns", [1, 2])
def test_a_step_a_billion_times_the_noise(columns):
    y = 1e-9 * default_rng(0).normal(size=(120, columns)) + (ROW[:120, None] >= 60)
    assert ChangePoints().fit_predict(y).tolist() == [60]


def test_a_change_of_spread_is_named():
    at, changed = only_change(default_rng(0).normal(5, np.where(ROW < 150, 1, 3)))
    assert (at, changed["what"]) == (pytest.approx(150, abs=5), "spread")
    assert (changed["before"], changed["after"]) == pytest.approx((1, 3), rel=0.15)


def regression(rng, change):
    X = pd.DataFrame(rng.normal(5, [1, 10], (400, 2)), columns=["price", "heat"])
    return X @ [2, 0.3] + change * X["price"] * (ROW >= 150) + rng.normal(size=400), X


def test_a_break_in_a_regression_names_its_coefficient():
    y, X = regression(default_rng(0), change=-1)
    X.loc[7, "heat"] = np.nan
    at, changed = only_change(y, X[::-1])
    assert (at, changed["what"], changed["regressor"]) == (150, "coefficient", "price")
    assert (changed["before"], changed["after"]) == pytest.approx((2, 1), abs=0.25)


def test_a_change_in_a_regressor_alone_is_no_break():
    rng = default_rng(0)
    x = rng.normal(4.0 * (ROW >= 150))
    model = ChangePoints().fit(y := rng.normal(7 + 3 * x), np.column_stack([np.ones(400), x]))
    (segment,) = model.segments_
    slope, intercept = np.polyfit(x, y, 1)
    assert [segment["level"], *segment["coefficients"]] == pytest.approx([intercept, 0, slope])
    assert model.fitted_values() == pytest.approx(intercept + slope * x)
    assert ChangePoints().fit_predict(y) == pytest.approx([150], abs=2)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (ROW[:19], {}, "X has 19 rows, and y has 20"),
        (np.ones((20, 51)), {}, "limit is 50"),
        (np.eye(20)[:, :15], {}, "needs 23 whole rows"),
        (np.where(np.eye(2).repeat(10, axis=0), np.nan, 1), {}, "every row of X"),
        (pd.DataFrame({"heat": ROW[:20], "price": np.nan}), {}, "column price of X has no"),
        (ROW[:20], {"segments": "counts"}, "cannot have regressors"),
    ],
)
def test_mistakes_in_regressors_are_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        ChangePoints(**options).fit(ROW[:20] % 3, X)


def test_the_outline_describes_a_walk_that_has_no_change():
    model = ChangePoints().fit(y := default_rng(1).normal(size=400).cumsum())
    assert len(model.change_points_) == 0 < len(model.outline_) < 12
    assert np.std(y - model.result_.outline.means[:, 0]) < 0.4 * np.std(y)
    assert model.to_dict()["outline"] == model.outline_.tolist()
    assert "no evidence of a change" in str(model)
    assert "outline (shape only)" in [line.get_label() for line in model.plot().lines]


def test_the_outline_is_the_changes_where_the_noise_does_not_wander():
    model = ChangePoints().fit(default_rng(0).normal(2.0 * (ROW >= 150)))
    assert model.outline_.tolist() == model.change_points_.tolist() != []


def test_many_steps_in_correlated_noise_are_found():
    found = 0
    for rng in map(default_rng, range(8)):
        means = np.repeat(np.arange(15) % 2 * 3, rng.integers(100, 300, 15))
        y = means + remembering(rng, len(means), 0.7)
        found += 12 <= len(ChangePoints().fit_predict(y)) <= 16
    assert found >= 6
