"""Models as scientists write them, and what a fit must tell them."""

import math
import pickle
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp
from scipy.stats import lognorm, loguniform, norm, uniform

import mmlfit
from mmlfit.models import Bernoulli, Model, Normal

NOISE = np.random.default_rng(0).normal(size=60)
T = np.linspace(0, 6, 60)

# Rubin's eight schools: the estimated effects of coaching, and their standard errors.
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def test_eight_schools_predicts_the_posterior_mean():
    priors = {"mu": norm(0, 5), "tau": stats.halfcauchy(0, 5), "z": norm(np.zeros(8))}
    result = mmlfit.fit(Model(lambda mu, tau, z: norm(mu + tau * z, ERRORS), **priors), EFFECTS)
    tau = priors["tau"].ppf((np.arange(400) + 0.5) / 400)[:, None, None]
    mu = priors["mu"].ppf((np.arange(400) + 0.5) / 400)[:, None]
    weights = norm.pdf(EFFECTS, mu, np.hypot(tau, ERRORS)).prod(axis=2)
    means = mu + (EFFECTS - mu) * tau**2 / (tau**2 + ERRORS**2)
    assert result.predict() == pytest.approx(np.tensordot(weights, means) / weights.sum(), abs=0.15)
    assert result.note is None


def line(slope, X):
    return norm(slope * X, 1)


@pytest.mark.parametrize(
    ("prior", "slope", "side", "bound"),
    [
        (uniform(0, 1), 2, "upper", 1),
        (uniform(0, 1), -1, "lower", 0),
        (loguniform(3, 100), 2, "lower", 3),
        (stats.halfnorm(), -1, "lower", 0),
        (stats.randint(0, 3), 5, "upper", 2),
        (norm(0, 0.05), 2, "upper", np.inf),
    ],
)
def test_a_prior_that_excludes_the_answer_is_named(prior, slope, side, bound):
    result = mmlfit.fit(Model(line, slope=prior), slope * T + NOISE, X=T)
    (pressure,) = result.pressed
    assert (pressure.name, pressure.side) == ("slope", side)
    assert pressure.bound == pytest.approx(bound)
    assert "The posterior of slope" in repr(result)
    assert result.to_dict()["pressed"][0]["name"] == "slope"


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Model(lambda slope: line(slope, T), slope=uniform(0, 1000)), 2 * T + NOISE),
        (Model(lambda a, idle: norm(a), a=norm(), idle=uniform()), NOISE),
        (Model(stats.bernoulli, p=uniform()), np.zeros(60)),
        (Bernoulli(), np.ones(60)),
    ],
)
def test_a_bound_that_is_clear_or_the_models_own_is_not(model, y):
    assert mmlfit.fit(model, y).pressed == ()


def test_a_standard_family_names_its_prior_too():
    assert mmlfit.fit(Normal(sd=uniform(0.1, 0.4)), NOISE).pressed[0].name == "sd"


DECAYS = 0.6 * np.exp(-0.4 * T) + 0.4 * np.exp(-4 * T) + 0.005 * NOISE


def two_rates(a, b, slow, fast):
    return norm(a * np.exp(-slow * T) + b * np.exp(-fast * T), 0.005)


@pytest.mark.parametrize(
    "model",
    [
        Model(two_rates, slow=lognorm(1), fast=lognorm(1), a=lognorm(1), b=lognorm(1)),
        Model(
            lambda rate, size: two_rates(*np.hsplit(size, 2), *np.hsplit(rate, 2)),
            rate=lognorm(np.ones(2)),
            size=uniform(np.zeros(2), 2),
        ),
        Model(
            lambda slow, fast, w: two_rates(w, 1 - w, slow, fast),
            slow=lognorm(1),
            fast=lognorm(1),
            w=uniform(),
        ),
    ],
    ids=["scalars", "vectors", "a share"],
)
def test_two_exponentials_get_an_interval_each(model):
    result = mmlfit.fit(model, DECAYS)
    low, high = (np.hstack(ends) for ends in zip(*result.interval(99).values(), strict=True))
    stated = np.hstack(list(result.params.values()))
    assert stated[:3] == pytest.approx([0.4, 4, 0.6], rel=0.1)
    assert (0.8 * stated < low).all()
    assert (low < stated).all()
    assert (stated < high).all()
    assert (high < 1.2 * stated).all()
    assert "one labelling" in result.note


def test_groups_with_the_same_data_do_not_swap():
    model = Model(lambda w: norm(np.repeat(w, 2, axis=1)), w=norm(np.zeros(2)))
    assert mmlfit.fit(model, [1.0, 2, 1, 2]).swappable == ()


def solved(rate, X):
    path = solve_ivp(lambda t, y: -rate * y, (0, X[-1]), [2.0], t_eval=X, rtol=1e-4)
    return stats.Normal(mu=path.y[0], sigma=0.1)


@pytest.mark.parametrize(
    ("singly", "together", "prior"),
    [
        (solved, lambda rate, X: norm(2 * np.exp(-rate * X), 0.1), uniform(0.1, 1)),
        (
            lambda rate, X: norm(2 * np.exp(-rate.sum() * X), 0.1),
            lambda rate, X: norm(2 * np.exp(-rate * X), 0.1),
            uniform([0.1], 1),
        ),
    ],
    ids=["a solver", "a sum that would mix the points"],
)
def test_a_function_of_one_point_gives_the_same_fit(singly, together, prior):
    y = 2 * np.exp(-T / 2) + 0.1 * NOISE
    slow, fast = (
        mmlfit.codelength(Model(f, rate=prior), y, {"rate": 0.5}, X=T) for f in (singly, together)
    )
    assert (slow.total, slow.one_part) == pytest.approx((fast.total, fast.one_part), abs=0.1)


def test_from_functions_may_take_one_point_too():
    model = Model.from_functions(
        lambda y, a: -sum((y - a) ** 2) / 2 - len(y) * math.log(2 * math.pi) / 2,
        lambda stated, other, n: n * math.pow(stated["a"] - other["a"], 2) / 2,
        predict=lambda a, n: np.full(n, a),
        a=norm(),
    )
    result, exact = mmlfit.fit(model, NOISE), mmlfit.fit(Normal(norm(), 1), NOISE)
    assert result.codelength.total == pytest.approx(exact.codelength.total, abs=0.1)
    assert result.predict() == pytest.approx(exact.predict(), abs=0.03)


@pytest.mark.parametrize(
    "prior",
    [
        stats.Normal(mu=1, sigma=2),
        stats.Uniform(a=-1, b=2),
        stats.truncate(stats.Normal(), -1, 3),
        stats.Mixture([stats.Normal(), stats.Normal(mu=3, sigma=1)], weights=[0.3, 0.7]),
        2 * stats.Normal() + 1,
        stats.rv_histogram(([1, 3, 2], [-1, 0, 1, 2])),
    ],
    ids=lambda prior: type(prior).__name__,
)
def test_every_form_of_distribution_is_a_prior(prior):
    grid = np.linspace(-1, 2, 6001)
    exact = -np.log(prior.pdf(grid) @ norm.pdf(grid[:, None], 0.5 + NOISE).prod(axis=1) / 2000)
    result = mmlfit.fit(Normal(prior, 1), 0.5 + NOISE)
    assert result.codelength.one_part == pytest.approx(exact, abs=0.005)
    assert pickle.loads(pickle.dumps(result)).params == result.params


def test_a_zero_is_possible_where_the_density_is_finite():
    y, prior = np.append(np.abs(NOISE), 0), loguniform(0.1, 10)
    gamma, waits = Model(stats.gamma, a=1, scale=prior), Model(stats.expon, scale=prior)
    scores = mmlfit.compare({"gamma": gamma, "waits": waits}, y).scores
    assert scores["gamma"] == pytest.approx(scores["waits"], abs=0.01)
    with pytest.raises(ValueError, match="precision="):
        mmlfit.fit(Model(stats.gamma, a=lognorm(1)), y)


@pytest.mark.parametrize("precision", [None, 0.01])
def test_one_far_value_does_not_underflow(precision):
    y = np.append(np.random.default_rng(0).laplace(size=3000), 3000).round(2)
    model = Model(stats.laplace, scale=loguniform(0.1, 100))
    result = mmlfit.fit(model, y, precision=precision)
    assert result.params["scale"] == pytest.approx(np.abs(y).mean(), rel=0.005)


def test_the_plot_shows_the_curve_its_band_and_the_residuals():
    y = 2 * T + NOISE
    result = mmlfit.fit(Model(line, slope=norm()), y, X=T)
    top, bottom = result.plot().axes
    data, curve = top.lines
    np.testing.assert_array_equal(data.get_ydata(), y)
    slope = result.posterior["slope"].mean()
    assert curve.get_ydata() == pytest.approx(slope * curve.get_xdata(), abs=0.01)
    band = top.collections[0].get_paths()[0].vertices
    assert band[:, 1].max() == pytest.approx(6 * result.interval()["slope"][1], abs=0.02)
    assert bottom.lines[1].get_ydata() == pytest.approx(y - result.predict())
    plt.close("all")


def growth(rate, limit, sd):
    return stats.Normal(mu=limit / (1 + (limit - 1) * np.exp(-rate * T)), sigma=sd)


def test_a_slow_function_is_spared_most_calls_and_keeps_its_lengths():
    y, calls = growth(1.2, 9, 1).mu + 0.3 * NOISE, []

    def singly(rate, limit, sd):
        calls.append(rate)
        return growth(float(np.squeeze(rate)), limit, sd)

    priors = {"rate": lognorm(1), "limit": loguniform(2, 100), "sd": loguniform(0.01, 10)}
    slow, fast = (mmlfit.fit(Model(f, **priors), y).codelength for f in (singly, growth))
    # docs/custom-models.md promises a standard error of 0.06.
    assert (slow.total, slow.one_part) == pytest.approx((fast.total, fast.one_part), abs=0.18)
    assert len(calls) < 2000


def test_an_argument_that_only_seemed_fixed_is_followed():
    def switching(mean):
        return SimpleNamespace(dist=norm, args=(mean, 1 if mean < 1.5 else 2), kwds={})

    problem, points = Model(switching, mean=norm()).given(NOISE), np.linspace(-2, 2, 600)[:, None]
    found = problem.for_sampling().log_likelihood(points)
    assert found == pytest.approx(problem.log_likelihood(points))


def test_a_slow_function_is_not_called_far_out_in_its_prior():
    """The data show no decay left to see, so every faster rate fits them better."""
    logs = []

    def decay(rate, size):
        logs.append(math.log(rate))
        return SimpleNamespace(dist=norm, args=(size / (1 + rate * T[1:]), 0.1), kwds={})

    mmlfit.fit(Model(decay, rate=lognorm(1), size=lognorm(1)), 0.1 * NOISE[1:] - 0.02)
    assert max(logs) < 7
