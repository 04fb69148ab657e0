"""`RegressorMML` and `ClassifierMML`, as their users meet them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.utils.estimator_checks import check_estimator

from mmlfit import ClassifierMML, LinearMML, RegressorMML

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def numbers(n=300, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.uniform(-2, 2, (n, columns)), rng.standard_normal(n)


def additive(X, y):
    return RegressorMML("additive").fit(X, y)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module")
def shop():
    """A slope, a curve, a category, a weekday and a rule, with gaps and an idle column."""
    rng, X, noise = numbers(1500)
    frame = pd.DataFrame(X, columns=["line", "bowl", "idle"])
    frame["town"] = rng.choice(["Ash", "Elm", "Oak"], 1500)
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, 1500), "D")
    frame["size"] = rng.integers(0, 8, 1500)
    oak, y = frame["town"] == "Oak", 2 * frame["line"] + frame["bowl"] ** 2 + noise / 2
    y += 3 * oak + 2 * (frame["day"].dt.dayofweek == 5) + 4 * (oak & (frame["size"] > 5))
    frame.loc[:29, "idle"] = np.nan
    return frame, RegressorMML().fit(frame, y.rename("sales"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:.*the average stands in")
@pytest.mark.parametrize("kind", [RegressorMML, ClassifierMML])
def test_scikit_learn_accepts_it(kind):
    repeats = "weights are relative, unless they are said to be repeats"
    expected = {
        f"check_sample_weight_equivalence_on_{x}_data": repeats for x in ("dense", "sparse")
    }
    results = check_estimator(kind("additive"), expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_each_effect_has_its_shape_and_size(shop):
    effects = shop[1].effects_
    assert set(effects) == {"line", "bowl", "town", "size", "day (weekday)"}
    line, bowl, days = effects["line"], effects["bowl"], effects["day (weekday)"]
    assert (line.shape, bowl.shape, days.shape) == ("straight", "curved", "categories")
    # The standard error of least squares: the noise over the column's spread and the rows' root.
    error = 0.5 / (4 / 12**0.5) / 1500**0.5
    assert line.slope.value == pytest.approx(2, abs=3 * error)
    assert line.slope.high - line.slope.low == pytest.approx(2 * 1.96 * error, rel=0.25)
    np.testing.assert_allclose(bowl.change.value, np.square(bowl.at) - 4 / 3, atol=0.25)
    assert days.change.value[days.at.index("Sat")] == pytest.approx(2 * 6 / 7, abs=0.15)


def test_a_rule_is_told_in_words(shop):
    (rule,) = shop[1].interactions_
    assert rule.words == "town is 'Oak' and size > 5"
    assert rule.change.low < 4 < rule.change.high
    text = shop[1].summary()
    assert rule.words in text
    assert text.startswith("sales: 1,500 rows\nBest model: additive with 1 rule; noise 0.")


def test_columns_that_act_together_on_several_classes_are_told():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (600, 2)), columns=["a", "b"])
    y = np.digitize(4 * X["a"] * X["b"] + rng.normal(0, 0.5, 600), [-0.5, 0.5])
    model = ClassifierMML(model="additive").fit(X, y)
    assert sorted(model.interactions_[0].columns) == ["a", "b"]
    assert model.interactions_[0].words in model.summary()


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_a_column_that_gives_the_target_away_is_fitted(seed):
    rng = np.random.default_rng(seed)
    age = 17 + 2 * rng.poisson(3, 445) + rng.geometric(0.25, 445)
    flags = {f"flag {j}": rng.integers(0, 2, 445) for j in range(4)}
    X = pd.DataFrame({"square": age**2, **flags, "pay": rng.gamma(0.5, 4, 445)})
    X["school"] = rng.integers(3, 17, 445)
    model = RegressorMML(model="additive").fit(X, age)
    assert np.array_equal(model.predict(X).round(), age)


def test_the_plot_has_the_fit_and_each_effect(shop):
    titles = [ax.get_title("left") for ax in shop[1].plot().axes]
    assert titles == ["Training rows", *shop[1].selected_]


def test_new_rows_are_matched_by_name_from_any_frame(shop):
    frame, model = shop
    rows = frame[30:40]
    other = pl.DataFrame({name: rows[name].tolist() for name in rows.columns[::-1]})
    np.testing.assert_allclose(model.predict(other.with_columns(extra=1)), model.predict(rows))
    with pytest.raises(ValueError, match="town"):
        model.predict(rows.drop(columns="town"))
    with pytest.warns(UserWarning, match="'Yew' in row 0, column 'town', is a new category"):
        new = model.predict(rows[:1].assign(town="Yew", size=0))
    known = [model.predict(rows[:1].assign(town=town, size=0)) for town in ("Ash", "Elm", "Oak")]
    assert new == pytest.approx(np.mean(known), abs=0.1)


def test_types_say_which_columns_are_categories():
    rng, _, noise = numbers()
    codes = rng.integers(0, 6, 300)
    y = np.array([0, 5, 1, 4, 2, 9])[codes] + noise
    mixed = np.where(codes == 5, "5+", codes.astype(str))
    for column in (pd.Categorical(codes), codes.astype(str), mixed):
        assert additive(pd.DataFrame({"c": column}), y).effects_["c"].shape == "categories"
    model = RegressorMML(categories=[0]).fit(codes[:, None], y)
    assert model.effects_["x0"].shape == "categories"
    with pytest.raises(ValueError, match="categories has 'c'"):
        RegressorMML(categories=["c"]).fit(codes[:, None], y)


def test_the_linear_family_alone_is_the_linear_estimator():
    _, X, noise = numbers(60)
    y = 3 * X[:, 0] + noise
    ours, linear = RegressorMML("linear").fit(X, y), LinearMML().fit(X, y)
    np.testing.assert_allclose(ours.predict(X), linear.predict(X))
    assert ours.codelength_.total == pytest.approx(linear.codelength_.total)
    assert ours.effects_["x0"].slope.value == pytest.approx(linear.coef_[0], rel=0.01)
    among = next(one for one in RegressorMML().fit(X, y).candidates_ if one["family"] == "sparse")
    assert among.score - ours.candidates_[0].score == pytest.approx(np.log(3))


@pytest.mark.filterwarnings("ignore:.*the average stands in")
@pytest.mark.parametrize("model", ["additive", "linear"])
@pytest.mark.parametrize("scale", ["plain", "counts"])
@pytest.mark.parametrize("unknown", ["town", "size"])
def test_intervals_cover_where_the_average_stands_in(model, scale, unknown):
    rng, X, noise = numbers(2000)
    towns = np.r_[np.arange(1000) // 5, np.arange(200, 1200)]
    frame = pd.DataFrame({"size": X[:, 0], "town": towns.astype(str)})
    frame["town"], frame["name"] = "t" + frame["town"], "n" + frame["town"]
    if unknown == "size":
        frame, towns = frame[["size"]].assign(other=X[:, 1]), np.zeros(2000, int)
    signal = 0.3 * X[:, 0] + rng.normal(0, 0.5, 1200)[towns]
    y = signal + noise / 10 if scale == "plain" else rng.poisson(40 * np.exp(signal))
    new = frame[1000:].assign(size=np.nan) if unknown == "size" else frame[1000:]
    low, high = RegressorMML(model).fit(frame[:1000], y[:1000]).predict_interval(new, 80).T
    # 200 towns tell the spread to 5%, and a uniform column's tails are lighter than normal ones.
    assert np.mean((low <= y[1000:]) & (y[1000:] <= high)) == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize("model", ["auto", "linear", "network"])
@pytest.mark.parametrize("scale", [np.positive, np.exp])
def test_far_values_in_a_column_spoil_no_family(model, scale):
    _, X, noise = numbers(300, 2)
    y, spoiled = scale(X @ [0.6, 0.3] + noise / 10), X.copy()
    spoiled[:3, 0] = -9999
    truth = scale(X[3:] @ [0.6, 0.3])
    assert rms(RegressorMML(model).fit(spoiled, y).predict(X[3:]) - truth) < truth.std() / 10


def test_a_network_wins_where_it_is_the_truth():
    _, X, noise = numbers(400, 4)
    y = 3 * np.tanh(2 * X @ [1, -1, 1, 0]) + noise / 5
    model = RegressorMML().fit(X, y)
    assert model.candidates_[0].name.startswith("network of 1 unit")
    assert sorted(model.effects_) == ["x0", "x1", "x2"]


@pytest.mark.parametrize("scale", ["plain", "roots", "logs", "counts"])
def test_the_noise_is_found_and_the_mean_is_in_the_targets_units(scale):
    rng, X, noise = numbers(6000, 2)
    signal = np.sin(X[:, 0]) + X[:, 1] / 2
    y, mean = {
        "plain": (signal + noise / 2, signal),
        "roots": ((4 + signal + noise / 2) ** 2, (4 + signal) ** 2 + 1 / 4),
        "logs": (np.exp(signal + noise), np.exp(signal + 1 / 2)),
        "counts": (rng.negative_binomial(2, 2 / (2 + 3 * np.exp(signal))), 3 * np.exp(signal)),
    }[scale]
    model = RegressorMML().fit(X[:4000], y[:4000])
    assert model.candidates_[0]["scale"] == scale
    found, (low, high) = model.predict(X[4000:]), model.predict_interval(X[4000:]).T
    # On logs the median would miss by over half of that spread.
    assert rms(found - mean[4000:]) < mean.std() / 4
    inside = (low <= y[4000:]) & (y[4000:] <= high)
    assert 0.93 <= inside.mean() <= 0.975
    assert inside[found > np.quantile(found, 0.75)].mean() >= 0.9
    assert scale == "plain" or low.min() >= 0
    assert scale != "counts" or not (np.r_[low, high] % 1).any()


def test_bounds_keep_within_proportions_and_full_marks():
    _, X, noise = numbers()
    for y, top in (expit(2 * X[:, 0] + noise), 1), ((15 + 3 * X[:, 0] + 2 * noise).clip(0, 20), 20):
        model = additive(X, y)
        bounds = model.predict_interval(X[model.predict(X) < 0.95 * top])
        assert (bounds.min() >= 0, bounds.max()) == (True, top)


def test_a_slope_is_told_for_a_step_that_suits_the_column():
    _, X, noise = numbers()
    model = additive(X * 10_000, 3 * X[:, 0] + noise)
    assert model.effects_["x0"].rise.value == pytest.approx(3, abs=0.2)
    assert "for each 10,000 more" in model.summary()


def test_intervals_widen_with_noise_that_no_scale_evens_out():
    _, X, noise = numbers(3000, 1)
    y = 5 * X[:, 0] + noise * np.exp(X[:, 0] / 2)
    low, high = additive(X, y).predict_interval([[-1.5], [1.5]]).T
    np.testing.assert_allclose(high - low, 2 * 1.96 * np.exp([-0.75, 0.75]), rtol=0.15)


@pytest.mark.parametrize("wild", [60, -9999, 1e12])
@pytest.mark.parametrize("scale", ["plain", "logs", "counts"])
def test_a_few_wild_targets_leave_the_fit_of_the_others(scale, wild):
    rng, X, noise = numbers(200, 2)
    mean = np.exp(X[:, 0] / 2)
    y = {"plain": mean + noise / 3, "logs": mean * np.exp(noise / 5), "counts": rng.poisson(mean)}
    y = np.r_[[wild] * 4, y[scale][4:]]
    model = additive(X, y)
    assert model.wild_rows_.tolist() == [0, 1, 2, 3]
    assert rms(model.predict(X) - additive(X[4:], y[4:]).predict(X)) < 0.05


def test_rare_large_values_are_not_wild_where_they_are_all_that_happens():
    rng, X, _ = numbers(400)
    claims = (rng.random(400) < 0.04) * rng.lognormal(7, 1, 400)
    assert additive(X, claims).predict(X).mean() == pytest.approx(claims.mean(), rel=0.05)


def test_the_few_rows_under_a_ceiling_are_not_wild():
    rng, X, _ = numbers(1000)
    y = 10 - (X[:, 0] > 1) * rng.uniform(0, 10, 1000)
    assert not RegressorMML().fit(X, y).wild_rows_.size


def test_a_curve_that_has_levelled_off_stays_level_beyond_the_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (1000, 1))
    model = RegressorMML(model="additive").fit(
        x, 10 * np.tanh(x[:, 0] / 3) - 5 + rng.normal(0, 0.05, 1000)
    )
    # The slope over all the rows would add 2.
    assert model.predict([[12.5]])[0] == pytest.approx(5, abs=0.5)


def test_hundreds_of_categories_each_get_an_effect():
    rng = np.random.default_rng(0)
    effects, codes = rng.normal(0, 1, 400), np.arange(2000) % 400
    X = pl.DataFrame({"shop": [f"s{code}" for code in codes]})
    model = RegressorMML().fit(X, effects[codes] + rng.normal(0, 0.5, 2000))
    # Five rows tell each to 0.22. Pooling half of them would leave 0.7.
    assert rms(model.predict(X[:400]) - effects) < 0.3


def test_a_rare_category_with_a_huge_effect_is_not_wild():
    _, X, noise = numbers()
    rare = np.arange(300) < 6
    frame = pl.DataFrame({"x": X[:, 0], "kind": np.where(rare, "villa", "flat")})
    assert additive(frame, X[:, 0] + noise + 500 * rare).predict(frame[:6]).min() > 490


def test_a_random_category_seldom_matters():
    said = 0
    for seed in range(20):
        rng, X, noise = numbers(300, 12, seed)
        frame = pl.DataFrame(X).with_columns(c=rng.integers(0, 10 + seed // 10 * 10, 300))
        model = RegressorMML(categories=["c"]).fit(frame, X.sum(axis=1) + 2 * noise)
        assert len(model.selected_) >= 12
        said += "c" in model.selected_
    assert said <= 1


def test_of_two_columns_that_say_the_same_one_has_the_effect():
    _, X, noise = numbers()
    X[:, 1] = (1.8 * X[:, 0] + 32).round(1)
    (effect,) = additive(X, 2 * X[:, 0] + noise).effects_.values()
    assert 1.7 < effect.slope.low < effect.slope.high < 2.3


def test_a_mask_hides_gaps():
    _, X, noise = numbers()
    y, hidden = 3 * X[:, 0] + noise, np.arange(900).reshape(300, 3) % 7 == 0
    masked = np.ma.array(np.where(hidden, -9999, X), mask=hidden)
    gaps = np.where(hidden, np.nan, X)
    np.testing.assert_allclose(additive(masked, y).predict(masked), additive(gaps, y).predict(gaps))
    with pytest.raises(ValueError, match="y has a missing value"):
        additive(X, np.ma.array(y, mask=hidden[:, 0]))


@settings(max_examples=4, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.sampled_from([(1e160, 1), (1e-170, 1e-200), (3.0, 1e298)]))
def test_units_and_the_order_of_rows_change_no_choice(seed, units):
    rng, X, noise = numbers(150, seed=seed)
    y, order = np.exp(np.sin(2 * X[:, 0]) + noise / 4), rng.permutation(150)
    plain, other = additive(X, y), additive(X[order] * units[0], y[order] * units[1])
    assert (other.candidates_[0].name, other.selected_) == (
        plain.candidates_[0].name,
        plain.selected_,
    )
    np.testing.assert_allclose(other.predict(X * units[0]) / units[1], plain.predict(X), rtol=1e-3)
    shift = other.codelength_.total - plain.codelength_.total
    assert shift == pytest.approx(150 * np.log(units[1]), abs=0.01)


def test_an_exact_sum_of_whole_numbers_is_linear():
    X = np.abs(5 * numbers(100)[1]).round()
    model = RegressorMML().fit(X, X @ [1, 2, 0])
    assert model.effects_["x1"].slope.value == pytest.approx(2)
    np.testing.assert_allclose(model.predict([[50, 50, 0]]), 150)


@pytest.mark.parametrize("labels", [["None", "yes"], [3, 1, 2]])
def test_classes_get_their_chances(labels):
    rng, X, _ = numbers(1500, 2)
    chance = expit(2 - 2 * X[:, 0] ** 2)
    y = np.where(rng.random(1500) < chance, labels[0], rng.choice(labels[1:], 1500))
    model = ClassifierMML().fit(X, y)
    assert (model.classes_.tolist(), model.selected_) == (sorted(labels), ["x0"])
    found = model.predict_proba(X)[:, sorted(labels).index(labels[0])]
    assert rms(found - chance) < 0.05
    assert model.predict([[0, 0]])[0] == labels[0]
    assert "x0" in model.summary()
    assert len(model.plot().axes) == 2


def test_populations_as_weights_lend_no_column_evidence():
    rng, X, _ = numbers(400, 10)
    y, people = rng.random(400) < expit(2 * X[:, 0]), rng.integers(1000, 90_000, 400)
    whole, near = (ClassifierMML().fit(X, y, people * factor) for factor in (1, 1 + 1e-9))
    assert whole.selected_ == ["x0"]
    np.testing.assert_allclose(whole.predict_proba(X), near.predict_proba(X), atol=1e-4)


def test_a_new_row_may_be_all_gaps(shop):
    frame, model = shop
    with pytest.warns(UserWarning, match="is missing; the average stands in"):
        (found,) = model.predict(pd.DataFrame([dict.fromkeys(frame.columns)]))
    assert found == pytest.approx(model.predict(frame).mean(), abs=2)


def test_a_pickle_does_not_grow_with_the_rows():
    """One number for each of 20,000 rows would take 160 kB."""
    _, X, noise = numbers(20_000, 2)
    model = RegressorMML().fit(X, 3 * X[:, 0] + noise)
    stored = pickle.dumps(model)
    assert len(stored) < 160_000
    np.testing.assert_equal(
        pickle.loads(stored).predict_interval(X[:9]), model.predict_interval(X[:9])
    )
    assert pickle.loads(stored).summary() == model.summary()
