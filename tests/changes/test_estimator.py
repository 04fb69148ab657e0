"""What `ChangePoints` finds, and what it leaves alone."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot as plt
from scipy.signal import lfilter
from sklearn.base import clone

from mmlfit import ChangePoints

N = 400
TIME, AFTER = np.arange(N), np.arange(N) >= 150


def normal(rng, n=N):
    return rng.normal(size=n)


def autocorrelated(rng, n=N):
    return lfilter([1], [1, -0.7], rng.normal(size=n + 50))[50:]


def with_outlier(y, size):
    return np.where(np.arange(len(y)) == 77, size, y)


def cuts(y, **options):
    return ChangePoints(**options).fit(y).change_points_.tolist()


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([0] * 7 + [9] * 13, [7]),
        ([0, 0, 0, 9, 9, 9], [3]),
        ([0] * 4 + [np.nan] + [0] * 5 + [9] * 10, [10]),
        ([0, 0, 0, 9, 9, 9, 0, 0, 0, 5, 5, 5], [3, 6, 9]),
        (np.repeat(np.arange(6), 20), [20, 40, 60, 80, 100]),
        (np.r_[np.arange(40), 100 - 2 * np.arange(40)], [40]),
        (np.arange(30), []),
        (np.round(0.3 * np.arange(200)), []),
        ([4] * 15, []),
        ([1], []),
        ([1, 5], []),
    ],
)
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-8, 0), (1e12, 0), (1, 1e9)])
def test_series_with_no_noise(y, expected, scale, shift):
    assert cuts(np.array(y) * scale + shift) == expected


@pytest.mark.parametrize(
    "make",
    [
        normal,
        autocorrelated,
        lambda rng: normal(rng) + 3 * TIME / N,
        lambda rng: rng.standard_t(3, N),
        lambda rng: np.round(normal(rng)),
        lambda rng: normal(rng).cumsum(),
        lambda rng: with_outlier(normal(rng), 30),
        lambda rng: with_outlier(normal(rng), 1e12),
        lambda rng: rng.negative_binomial(1, 0.2, N),
        lambda rng: rng.random(N) < 0.05,
        lambda rng: rng.exponential(size=N) * (rng.random(N) < 0.4),
    ],
)
def test_noise_alone_seldom_raises_an_alarm(make):
    rng = np.random.default_rng(0)
    assert sum(bool(cuts(make(rng))) for _ in range(8)) <= 1


CHANGES = {
    ("level", "white"): lambda rng: normal(rng) + 1.5 * AFTER,
    ("level", "autocorrelated"): lambda rng: autocorrelated(rng) + 5 * AFTER,
    ("level", "heavy-tailed"): lambda rng: rng.standard_t(2, N) + 2 * AFTER,
    ("line", "white"): lambda rng: normal(rng) + AFTER * (2 + (TIME - 150) / 30),
    ("variance", "white"): lambda rng: normal(rng) * (1 + 2 * AFTER),
    ("counts", "white"): lambda rng: rng.poisson(1 + 2 * AFTER),
    ("counts", "heavy-tailed"): lambda rng: rng.negative_binomial(1, 0.4 - 0.3 * AFTER),
    ("binary", "white"): lambda rng: rng.random(N) < 0.1 + 0.6 * AFTER,
}


@pytest.mark.parametrize("family", CHANGES, ids=", ".join)
def test_each_family_is_chosen_by_length_and_can_be_given(family):
    y = CHANGES[family](np.random.default_rng(11))
    model = ChangePoints().fit(y)
    assert (model.segment_type_, model.noise_type_) == family
    ((low, high),) = model.intervals_
    assert low <= 150 <= high < low + 40
    assert model.savings_[0] > 10
    assert cuts(y, segments=family[0], noise=family[1]) == pytest.approx(
        model.change_points_, abs=2
    )
    scores = [candidate.score for candidate in model.candidates_]
    assert scores == sorted(scores)
    assert model.codelength_.total == model.candidates_[0].mml08


@pytest.mark.parametrize("family", list(CHANGES)[:5], ids=", ".join)
@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e12, 0), (1, 1e9), (-2.54, 7)])
def test_units_change_no_choice(family, scale, shift):
    y = CHANGES[family](np.random.default_rng(2))
    plain, moved = ChangePoints().fit(y), ChangePoints().fit(scale * y + shift)
    assert moved.candidates_[0].name == plain.candidates_[0].name
    np.testing.assert_array_equal(moved.intervals_, plain.intervals_)
    for ours, theirs in zip(moved.segments_, plain.segments_, strict=True):
        assert (ours["level"] - shift) / scale == pytest.approx(theirs["level"], abs=1e-3)


def test_segments_hold_their_parameters():
    y = CHANGES["line", "white"](np.random.default_rng(11))
    model = ChangePoints().fit(y)
    second = model.segments_[1]
    slope, level = np.polyfit(np.arange(N - second["start"]), y[second["start"] :], 1)
    assert (second["level"], second["slope"], second["end"]) == pytest.approx((level, slope, N))
    assert np.std(y - model.fitted_values()) == pytest.approx(model.params_["sd"], rel=0.02)
    model = ChangePoints().fit(CHANGES["level", "autocorrelated"](np.random.default_rng(11)))
    assert model.params_["ar"] == pytest.approx([0.7], abs=0.1)


def test_columns_that_change_together_pool_their_evidence():
    rng = np.random.default_rng(3)
    y = (rng.normal(size=(N, 6)) + 0.33 * AFTER[:, None]) * [1, 10, 1e-3, -1, 5, 1]
    y[rng.random(y.shape) < 0.1] = np.nan
    model = ChangePoints().fit(y)
    assert model.change_points_ == pytest.approx([150], abs=10)
    np.testing.assert_allclose(
        model.segments_[1]["level"], np.nanmean(y[model.change_points_[0] :], axis=0)
    )
    assert sum(bool(cuts(column)) for column in y.T) <= 2


def test_an_interval_spans_the_gap_before_its_change():
    y = normal(np.random.default_rng(4)) + 20 * AFTER
    y[140:160] = np.nan
    model = ChangePoints().fit(y)
    assert model.change_points_ == [160]
    assert model.intervals_.tolist() == [[140, 160]]


def test_a_known_season_is_shared_by_the_segments():
    pattern = np.array([4.0, 2, -1, -6, 0, 1, 0])
    y = normal(np.random.default_rng(5)) + 1.5 * AFTER + pattern[TIME % 7]
    y[[5, 200]] = np.nan
    model = ChangePoints(season_length=7).fit(y)
    assert model.change_points_ == pytest.approx([150], abs=6)
    assert model.params_["season"] == pytest.approx(pattern, abs=0.45)


def test_dates_suggest_the_season_and_come_back_in_the_answer():
    dates = pd.date_range("2020-01-01", periods=N, tz="Europe/Paris")
    y = pd.Series(normal(np.random.default_rng(6)) + 8 * AFTER + 5 * (TIME % 7 == 2), dates)
    model = ChangePoints().fit(y.drop(dates[20:23]))
    assert model.change_points_ == [147]
    assert model.change_times_[0] == model.interval_times_[0, 0] == dates[150]
    assert "season 7" in model.candidates_[0].name


def test_n_changes_and_min_size_are_kept():
    y = normal(np.random.default_rng(7)) + 6 * AFTER + 9 * ((TIME >= 300) & (TIME < 305))
    assert cuts(y) == [150, 300, 305]
    assert [len(cuts(y, n_changes=count)) for count in (0, 1, 2, 6)] == [0, 1, 2, 6]
    assert cuts(y, n_changes=1) == [150]
    assert np.diff([0, *cuts(y, min_size=40, noise="white"), N]).min() >= 40
    assert cuts(y[:12], n_changes=3, min_size=3) == [3, 6, 9]


@pytest.mark.parametrize(
    "options", [{}, {"segments": "level", "noise": "white"}, {"n_changes": 99}]
)
def test_intervals_cover_a_hundred_cuts_in_a_long_series(options):
    rng = np.random.default_rng(8)
    truth = np.arange(1, 100) * 400
    model = ChangePoints(**options).fit(np.arange(40_000) // 400 % 2 + normal(rng, 40_000))
    assert len(model.change_points_) in ((99,) if "n_changes" in options else (99, 100))
    low, high = model.intervals_.T[:, :, None]
    assert ((low <= truth) & (truth <= high)).any(axis=0).mean() >= 0.92


def test_intervals_cover_a_step_that_changes_the_spread_too():
    rng, later = np.random.default_rng(0), np.arange(120) >= 60
    model = ChangePoints("variance", "white", n_changes=1)
    found = np.vstack([model.fit(rng.normal(2 * later, 1 + later)).intervals_ for _ in range(60)])
    # Two standard errors below 95%.
    assert np.mean((found[:, 0] <= 60) & (found[:, 1] >= 60)) >= 0.89


def test_dense_changes_are_not_taken_for_noise():
    rng = np.random.default_rng(10)
    model = ChangePoints().fit(np.repeat(5 * normal(rng, 1100), 20) + normal(rng, 22_000))
    assert model.noise_type_ == "white"
    assert np.count_nonzero(model.change_points_ % 20 == 0) > 800


def test_a_long_series_shows_what_its_excerpt_misses():
    y = normal(np.random.default_rng(9), 60_000) + (np.arange(60_000) >= 25_000)
    y[[8000, 21_000, 37_000]] = [40, -60, 1e6]
    model = ChangePoints().fit(y)
    assert model.change_points_ == pytest.approx([25_000], abs=15)
    assert model.noise_type_ == "heavy-tailed"


def read_only(values):
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.int32,
        np.float32,
        read_only,
        lambda y: y.repeat(2)[::2],
        pd.Series,
        pl.Series,
        pd.DataFrame,
    ],
)
def test_any_container_gives_the_same_answer(convert):
    y = np.round(10 * CHANGES["level", "white"](np.random.default_rng(11)))
    assert ChangePoints().fit(convert(y.copy())).to_dict() == ChangePoints().fit(y).to_dict()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([], {}, "empty"),
        ([np.nan] * 3, {}, "all 3 values are missing"),
        ([1, np.inf, 2], {}, "infinite value at position 1"),
        ([1, 2, "x"], {}, "'x', at position 2"),
        ([[1, np.nan], [2, np.nan]], {}, "column 1 of y has no numbers"),
        ([1, 2], {"segments": "mean"}, "segments must be one of"),
        ([1, 2], {"noise": "pink"}, "noise must be one of"),
        ([1, 2], {"min_size": 0}, "min_size must be"),
        ([1, 2, 3, 4], {"n_changes": 2}, "room for 1"),
        ([1, 2, 3, 4], {"season_length": 3}, "two whole seasons"),
        ([1, 2.5], {"segments": "counts"}, "whole numbers"),
        ([1, 2, 3], {"segments": "binary"}, "only two values"),
        ([1, 2], {"segments": "binary", "noise": "heavy-tailed"}, "cannot have heavy-tailed"),
    ],
)
def test_mistakes_are_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        ChangePoints(**options).fit(y)


def test_the_result_prints_pickles_and_plots():
    y = CHANGES["variance", "white"](np.random.default_rng(11))
    before = y.copy()
    model = pickle.loads(pickle.dumps(clone(ChangePoints(min_size=5)).fit(y)))
    np.testing.assert_array_equal(y, before)
    assert f"at {model.change_points_[0]} (95%" in str(model)
    assert json.loads(json.dumps(model.to_dict()))["segment_type"] == "variance"
    assert model.plot().lines[0].get_ydata() == pytest.approx(y)
    frame = pd.DataFrame({"$a$": with_outlier(y, 1e4), "b": y})
    assert [ax.get_ylabel() for ax in ChangePoints().fit(frame).plot()] == [r"\$a\$", "b"]
    plt.close("all")


@pytest.mark.parametrize("options", [{}, {"segments": "line", "noise": "white"}])
@pytest.mark.parametrize(
    "draw", [lambda rng, n: rng.standard_t(3, n), lambda rng, n: rng.poisson(3, n)]
)
@pytest.mark.parametrize("n", [3000, 30_000])
def test_a_pickle_holds_the_series_once_for_its_plot_and_no_work_on_it(options, draw, n):
    y = draw(np.random.default_rng(0), n) + 3.0 * (np.arange(n) > n // 3)
    model = ChangePoints(**options, n_changes=1).fit(y)
    stored = pickle.dumps(model)
    assert len(stored) - y.nbytes < 10_000
    again = pickle.loads(stored)
    assert again.to_dict() == model.to_dict()
    np.testing.assert_array_equal(again.fitted_values(), model.fitted_values())


def test_each_candidate_carries_its_own_model():
    model = ChangePoints().fit(CHANGES["level", "white"](np.random.default_rng(11)))
    assert len(model.candidates_) >= 3
    assert model.candidates_[0].model.segments == model.segments_
    for one in model.candidates_:
        assert (one.model.name, list(one.model.change_points)) == (one.name, one["change_points"])
