"""Counts and intermittent demand: their lengths, laws and forecasts."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

from mmlfit import AutoARIMA, Forecaster
from mmlfit.forecasting.counts.law import DemandLaw

RNG = np.random.default_rng(0)
PARTS = RNG.negative_binomial(0.6, 0.4, 30).astype(float)
LUMPS = np.where(RNG.random(30) < 0.4, RNG.poisson(9, 30), 0).astype(float)


def slow_laws(rows, discount, dispersion):
    """The law of each next value, written out, for several series at once. NaN is a gap."""
    a = b = total = seen = np.zeros(len(rows))
    for y in rows.T:
        span = discount * b + np.minimum(0.5, 0.25 * (seen + 0.5) / (total + 0.25))
        mean, ratio = (discount * a + 0.25) / span, dispersion * (1 + 1 / span)
        if dispersion:
            yield stats.nbinom, (mean / (ratio - 1), 1 / ratio)
        else:
            yield stats.bernoulli, (np.minimum(mean, span / (span + 0.25)),)
        gap = np.isnan(y)
        a, b = np.where(gap, a, discount * a + y), np.where(gap, b, discount * b + 1)
        total, seen = total + np.nan_to_num(y), seen + ~gap


def points_of(part):
    return [(w, phi) for w in part.grid.discounts for phi in part.grid.dispersions]


def slow_log_likelihoods(rows, part):
    def at(point):
        families, shapes = zip(*slow_laws(rows, *point), strict=True)
        return np.nansum(families[0].logpmf(rows.T, *np.swapaxes(shapes, 0, 1))[1:], axis=0)

    return np.array([at(point) for point in points_of(part)])


def slow_draws(first, drawn, part):
    rows = np.where(drawn, 0.0, np.nan)
    rows[:, 0], rng = first, np.random.default_rng(1)
    for t, (family, shapes) in enumerate(slow_laws(rows, *points_of(part)[part.stated])):
        if t:
            rows[:, t] += family.rvs(*shapes, random_state=rng)
    return rows


@pytest.mark.parametrize(("y", "name"), [(PARTS, "Counts"), (LUMPS, "Intermittent demand")])
def test_the_length_is_mml08_with_an_honest_error(y, name):
    fits = [Forecaster(shocks=False, seed=seed).fit(y).candidates_[0] for seed in range(40)]
    assert {fit.name for fit in fits} == {name}
    model, drawn = fits[0].model, np.ones((1000, y.size), dtype=bool)
    data = [np.sign(y), np.where(y > 0, y - 1, np.nan)] if model.sales else [y]
    divergences, likelihoods = np.zeros(1), np.zeros(1)
    for part, values in zip(model.parts, data, strict=True):
        rows = slow_draws(values[0], drawn, part)
        simulated, drawn = slow_log_likelihoods(rows, part).mean(axis=1), rows > 0
        divergences = np.add.outer(divergences, simulated[part.stated] - simulated).ravel()
        likelihoods = np.add.outer(likelihoods, slow_log_likelihoods(values[None], part)).ravel()
    sizes = np.arange(1, divergences.size + 1)
    penalty = np.min(np.log(sizes[-1] / sizes) + np.sort(divergences).cumsum() / sizes)
    assert fits[0].one_part == pytest.approx(np.log(sizes[-1]) - logsumexp(likelihoods))
    misses = np.array([fit.mml08 for fit in fits]) - (penalty - likelihoods.max())
    assert abs(misses.mean()) < 0.2
    assert np.sqrt(np.mean(misses**2)) < 1.5 * np.mean([fit.error for fit in fits]) < 0.75


@given(st.floats(0.01, 500), st.floats(1.001, 50), st.none() | st.floats(0.01, 0.99))
def test_the_law_is_scipys(mean, ratio, sale):
    law = DemandLaw(np.array([mean]), np.array([ratio]), sale and np.array([sale]), 2.0)
    sizes = stats.nbinom(mean / (ratio - 1), 1 / ratio, loc=sale is not None)
    counts, sold = np.arange(30_000.0), sale or 1
    cdf, chances = 1 - sold + sold * sizes.cdf(counts), np.array([0.0251, 0.5001, 0.9751])
    assert law.cdf(2 * counts[:20, None] + 1).ravel() == pytest.approx(cdf[:20], abs=1e-9)
    assert (
        np.rint(law.quantiles(chances).ravel() / 2).tolist() == cdf.searchsorted(chances).tolist()
    )
    values, weights = law.atoms()
    assert (weights.sum(), (values * weights).sum()) == pytest.approx((1, 2 * sold * sizes.mean()))


def test_one_sale_is_not_a_certain_season():
    found = Forecaster(12).fit(np.eye(39)[21]).predict(12, level=[80, 95])
    assert not np.any([found["mean"], found["lo-95"], found["hi-80"]])
    assert (found["hi-95"] == 1).all()
    assert found["expected"] == pytest.approx(0.05, abs=0.04)
    assert not found.at_limit.any()


def test_nor_is_it_to_the_arimas():
    found = AutoARIMA(12).fit(np.eye(39)[21]).predict(12, level=95)
    assert found["mean"].max() < 0.2
    assert not found["lo-95"].any()
    assert found["hi-95"].min() > 0.25


def test_a_part_that_never_sold_may_yet():
    found = Forecaster().fit(np.zeros(10)).predict(2, level=99)
    assert not found["mean"].any()
    assert found["hi-99"].min() >= 1


@pytest.mark.parametrize("y", [PARTS, LUMPS])
def test_paths_and_quantiles_are_whole_and_agree(y):
    model = pickle.loads(pickle.dumps(Forecaster().fit(y)))
    found, paths = model.predict(6, level=80), model.simulate(6, 20_000)
    whole = np.r_[paths.ravel(), found["mean"], found["hi-80"], model.fitted_[1:]]
    assert not (whole % 1).any()
    assert paths.mean(axis=0) == pytest.approx(found["expected"], rel=0.05)
    assert (paths <= found["hi-80"]).mean() > 0.89
    assert (paths < found["hi-80"]).mean() < 0.91


@pytest.mark.parametrize("unit", [12, 0.25, 1e9])
def test_a_change_of_units_changes_no_choice(unit):
    plain, scaled = Forecaster().fit(LUMPS), Forecaster().fit(unit * LUMPS)
    assert scaled.codelength_.total == pytest.approx(plain.codelength_.total + 29 * np.log(unit))
    for name, values in plain.predict(3, level=90).items():
        assert scaled.predict(3, level=90)[name] == pytest.approx(unit * values)


def test_seasons_and_regressors_multiply_the_rate():
    rng = np.random.default_rng(2)
    offer = rng.random(714) < 0.3
    rate = np.tile([0.2, 0.2, 0.5, 0.5, 1, 2, 0.2], 102) * np.where(offer, 3, 1)
    y = rng.poisson(rate).astype(float)
    y[rng.integers(1, 699, 20)] = np.nan
    model = Forecaster(7).fit(y[:700], offer[:700])
    assert model.candidates_[0].name == "Counts with a season of 7, x0"
    assert model.predict(14, offer[700:])["expected"] == pytest.approx(rate[700:], rel=0.35)


@pytest.mark.parametrize("seed", range(4))
def test_four_days_that_end_at_night_still_show_the_working_hours(seed):
    hours = np.arange(124) % 24
    working = (hours > 7) & (hours < 20)
    y = np.random.default_rng(seed).poisson(0.3 + 6 * working)
    expected = Forecaster(24).fit(y[:100]).predict(24)["expected"]
    assert expected[working[100:]].mean() == pytest.approx(6.3, rel=0.3)
    assert expected[~working[100:]].mean() < 1


def test_daily_counts_have_a_season_of_a_year_without_one_of_a_week():
    rate = np.exp(1.5 * np.sin(2 * np.pi * (np.arange(1280) - 1190) / 365))
    model = Forecaster((7, 365)).fit(np.random.default_rng(0).poisson(rate[:1100]))
    assert model.candidates_[0].name == "Counts with a season of 365"
    # The rate grows twentyfold over these days.
    assert model.predict(180)["expected"] == pytest.approx(rate[1100:], rel=0.5)


@pytest.mark.parametrize("growth", [0.01, -0.01])
def test_counts_follow_a_trend(growth):
    rate = 3 * np.exp(growth * (np.arange(320) - 150))
    model = Forecaster().fit(np.random.default_rng(4).poisson(rate[:300]))
    found = model.predict(20)["expected"]
    assert model.candidates_[0].name == "Counts with a trend"
    assert model.params_["growth"] == pytest.approx(growth, rel=0.2)
    assert found == pytest.approx(rate[300:], rel=0.2)
    assert found[-1] / found[0] == pytest.approx(rate[-1] / rate[300], rel=0.1)


def test_unrounded_amounts_with_many_zeros():
    rng = np.random.default_rng(3)
    y = np.where(rng.random(300) < 0.3, rng.normal(100, 10, 300), 0)
    found = Forecaster().fit(y).predict(1, level=70)
    assert (found["mean"], found["lo-70"]) == (0, 0)
    assert found["hi-70"] == pytest.approx(100, abs=5)
    assert found["expected"] == pytest.approx(y.mean(), rel=0.2)


def test_new_values_move_the_forecast():
    model = Forecaster().fit(np.r_[np.zeros(9), PARTS, 3 * PARTS, np.zeros(5)])
    before = model.predict(1)["expected"]
    assert model.update([9, 12, 7]).predict(1)["expected"] > 1.5 * before
    assert model.update([-1]).candidates_[0]["family"] != "counts"


def decile_loss(y, law):
    """The next forecast's expected pinball loss, if the next value follows the law."""
    found = Forecaster().fit(y).predict(1, level=[20, 40, 60, 80])
    deciles = np.sort([found[name] for name in found if name != "expected"], axis=0)
    chances, errors = np.arange(1, 10)[:, None] / 10, np.arange(60) - deciles
    losses = np.maximum(chances * errors, (chances - 1) * errors).mean(axis=0)
    return losses @ law.pmf(np.arange(60))


def test_sparing_the_densities_costs_at_most_2_percent_of_the_loss(monkeypatch):
    rng = np.random.default_rng(5)
    laws = [*map(stats.poisson, (0.3, 1, 2, 4, 8)), stats.binom(10, 0.9), stats.binom(20, 0.7)]
    cases = [(law.rvs(17, random_state=rng), law) for law in laws for _ in range(10)]
    assert sum(len(Forecaster().fit(y).candidates_) == 1 for y, _ in cases) > len(cases) / 2
    spared = sum(decile_loss(*case) for case in cases)
    monkeypatch.setattr("mmlfit.forecasting.counts.family._is_unrivalled", lambda *_: False)
    assert spared <= 1.02 * sum(decile_loss(*case) for case in cases)


def test_counts_far_steadier_than_a_poissons_go_to_the_densities():
    y = np.tile([9.0, 10, 11, 10], 10) + np.arange(40) // 8
    assert Forecaster().fit(y).candidates_[0]["family"] != "counts"


@pytest.mark.parametrize("seed", range(3))
def test_an_idle_regressor_leaves_rare_sales_as_they_were(seed):
    y = np.r_[np.zeros(21), 3, 0, 10, np.zeros(6), 1, 0, 0]
    X = np.random.default_rng(seed).normal(size=y.size + 3)
    found = Forecaster(12).fit(y, X[:-3]).predict(3, X[-3:], level=95)
    for name, values in Forecaster(12).fit(y).predict(3, level=95).items():
        assert found[name] == pytest.approx(values)


def test_a_part_that_sells_only_on_offer_is_forecast_to():
    offer = np.arange(35) % 5 == 4
    y = np.where(offer, np.random.default_rng(0).poisson(3, 35), 0)
    usual, offered = Forecaster().fit(y[:33], offer[:33]).predict(2, offer[33:])["mean"]
    assert usual < 0.5 < offered
