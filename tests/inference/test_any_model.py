"""Models that users write: awkward posteriors, tight priors, and mistakes."""

import json
import math
from dataclasses import FrozenInstanceError

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from scipy.stats import norm

import mmlfit
from mmlfit.models import Linear, Model, Normal, Poisson

NOISE = np.random.default_rng(0).normal(size=100)
T = np.linspace(0, 4, 100)


def decay(a, b, X):
    return norm(a * np.exp(-b * X), 0.1)


@pytest.fixture(scope="module")
def curve():
    model = Model(decay, a=norm(0, 5), b=stats.lognorm(1))
    return mmlfit.fit(model, 2 * np.exp(-T) + 0.1 * NOISE, X=T)


def test_a_curve_is_recovered_and_predicts_new_covariates(curve):
    assert curve.params == pytest.approx({"a": 2, "b": 1}, abs=0.06)
    assert all(low < curve.params[name] < high for name, (low, high) in curve.interval().items())
    band = curve.predict([0, 1, 8], level=90)
    assert band["mean"] == pytest.approx(2 * np.exp([0, -1, -8]), abs=0.05)
    assert (band["lo-90"] < band["mean"]).all()
    assert (band["mean"] < band["hi-90"]).all()
    assert np.std(curve.simulate() - curve.predict()) == pytest.approx(0.1, rel=0.25)


def test_the_region_is_the_prior_within_the_radius(curve):
    draws = curve.region.sample(4000)
    means = decay(draws["a"][:, None], draws["b"][:, None], T).mean()
    divergence = ((means - curve.distribution.mean()) ** 2).sum(axis=1) / 0.02
    assert 0.98 * curve.region.radius < divergence.max() <= curve.region.radius + 1e-6
    assert divergence.mean() == pytest.approx(curve.codelength.round_off, abs=0.03)
    assert -math.log(curve.region.mass) == pytest.approx(curve.codelength.assertion)


def test_results_are_frozen_readable_and_plain(curve):
    with pytest.raises(FrozenInstanceError):
        curve.params = {}
    assert json.loads(json.dumps(curve.to_dict()))["params"] == curve.params
    assert "Model(decay, a=norm(0, 5), b=lognorm(1))" in repr(curve)
    assert curve.plot(["a", "b"]).axes[0].get_xlabel() == "a"
    assert curve.region.plot(["b"]).axes[0].get_ylabel() == "density"
    plt.close("all")


def test_the_same_seed_gives_the_same_result():
    model = Model(stats.weibull_min, c=stats.lognorm(1), scale=stats.loguniform(0.1, 100))
    first, again, other = (mmlfit.fit(model, np.abs(NOISE), seed=s).to_dict() for s in (1, 1, 2))
    assert first == again != other


def test_an_ignored_parameter_costs_nothing():
    model = Model(lambda mean, idle: norm(mean, 1), mean=norm(), idle=norm(np.zeros(3)))
    exact = mmlfit.fit(Normal(norm(), 1), NOISE).codelength
    assert mmlfit.fit(model, NOISE).codelength.total == pytest.approx(exact.total, abs=0.01)


def test_a_flat_likelihood_takes_the_whole_prior():
    result = mmlfit.fit(Model(lambda a: norm(0, 1), a=norm()), NOISE)
    assert result.region.mass == pytest.approx(1, abs=0.003)
    assert result.codelength.total == pytest.approx(-norm.logpdf(NOISE).sum(), abs=0.003)


@pytest.mark.parametrize("share", [0.3, 0.001])
def test_a_likelihood_that_is_zero_on_part_of_the_prior_has_the_right_mass(share):
    model = Model(lambda a: stats.uniform(10 * (a > share), 1), a=stats.uniform())
    result = mmlfit.fit(model, [0.2, 0.7])
    assert result.params["a"] <= share
    assert result.region.mass == pytest.approx(share, rel=0.03)
    assert result.codelength.one_part == pytest.approx(-math.log(share), abs=0.03)


def test_an_edge_of_the_support_is_estimated_at_the_last_datum():
    y = np.abs(NOISE[:20])
    result = mmlfit.fit(Model(stats.uniform, scale=stats.loguniform(0.1, 100)), y)
    assert y.max() <= result.params["scale"] < 1.003 * y.max()


def test_modes_with_the_same_distribution_share_the_ball():
    result = mmlfit.fit(Model(lambda t: norm(t**2, 1), t=norm()), 2 + NOISE)
    assert np.mean(result.region.sample()["t"] > 0) == pytest.approx(0.5, abs=0.05)
    assert len(result.modes) == 1


def test_distinct_modes_are_listed_with_their_weights():
    result = mmlfit.fit(Model(stats.cauchy, loc=norm(5, 10)), [-5, -5.1, 5, 5.1])
    grid = np.linspace(-30, 30, 6001)
    density = norm(5, 10).pdf(grid) * stats.cauchy.pdf(grid[:, None], [-5, -5.1, 5, 5.1]).prod(1)
    assert [mode.params["loc"] for mode in result.modes] == pytest.approx([5, -5], abs=0.4)
    assert result.modes[0].weight == pytest.approx(
        density[grid > 0].sum() / density.sum(), abs=0.03
    )
    assert (result.region.sample()["loc"] > 0).all()


def test_a_discrete_parameter_arrives_and_leaves_as_an_integer():
    levels = np.array([0.0, 1.0, 3.0])
    model = Model(lambda k, sd: norm(levels[k], sd), k=stats.randint(0, 3), sd=stats.lognorm(1))
    result = mmlfit.fit(model, 1 + NOISE)
    assert result.params["k"] == 1
    assert isinstance(result.params["k"], int)
    known = mmlfit.fit(Normal(1, stats.lognorm(1)), 1 + NOISE).codelength
    assert result.codelength.total == pytest.approx(known.total + math.log(3), abs=0.02)
    with pytest.raises(ValueError, match="discrete parameter"):
        mmlfit.fit(model, 1 + NOISE, "mml87")


@pytest.mark.parametrize(
    "model", [Normal(norm(0, 0.01), 1), Model(lambda mean: norm(mean, 1), mean=norm(0, 0.01))]
)
def test_under_a_tight_prior_the_estimate_is_one_that_the_posterior_supports(model):
    y = 1 + NOISE - NOISE.mean()
    result, free = mmlfit.fit(model, y), mmlfit.fit(model, y, estimate="free")
    assert result.params["mean"] == pytest.approx(1 / 101, abs=0.002)
    assert result.central
    assert "most central" in repr(result)
    assert free.params["mean"] == pytest.approx(0.5, abs=0.01)
    assert not free.central


def test_data_a_thousand_deviations_from_the_prior_are_still_reached():
    result = mmlfit.fit(Model(lambda mean: norm(mean, 1), mean=norm()), 1000 + NOISE)
    exact = mmlfit.fit(Normal(norm(), 1), 1000 + NOISE)
    assert result.codelength.one_part == pytest.approx(exact.codelength.one_part, abs=0.02)
    assert result.params["mean"] == pytest.approx(exact.params["mean"], abs=0.05)


def test_a_vanishingly_tight_prior_ties_with_the_point_null():
    tight, y = norm(np.zeros(20), 1e-6), NOISE[:20]
    models = {
        "null": Normal(0, 1),
        "exact": Linear(np.eye(20), tight, 1),
        "sampled": Model(lambda w: norm(w, 1), w=tight),
    }
    assert list(mmlfit.compare(models, y).weights.values()) == pytest.approx([1 / 3] * 3, abs=0.003)


def test_a_mixture_with_free_scales_puts_no_spike_on_one_datum():
    nodes = np.linspace(-5, 5, 11)

    def log_density(y, w, mean, sd):
        terms = np.log(w / sd)[..., None] - ((y - mean[..., None]) / sd[..., None]) ** 2 / 2
        return np.logaddexp(terms[:, 0], terms[:, 1]) - math.log(2 * math.pi) / 2

    def divergence(stated, other, n):
        x = (stated["mean"].T + stated["sd"].T * nodes).ravel()
        shares = (stated["w"].T * norm.pdf(nodes)).ravel()
        return n * np.maximum((log_density(x, **stated) - log_density(x, **other)) @ shares, 0)

    priors = {
        "w": stats.dirichlet([1, 1]),
        "mean": norm([0, 0], 3),
        "sd": stats.loguniform([1e-4] * 2, 10),
    }
    y = NOISE[:30]
    result = mmlfit.fit(Model.from_functions(log_density, divergence, **priors), y)
    fitted = log_density(y, **{name: value[None] for name, value in result.params.items()})
    assert (fitted - norm.logpdf(y)).max() < 1.5


def test_compare_charges_the_prior_and_codes_densities_at_the_precision_of_counts():
    counts = np.random.default_rng(0).poisson(0.3, 200)
    table = mmlfit.compare({"normal": Normal(), "poisson": Poisson()}, counts)
    alone = mmlfit.fit(Normal(), counts, precision=1).codelength
    assert table.best == "poisson"
    assert table.scores["normal"] == pytest.approx(alone.total + math.log(2))
    tilted = mmlfit.compare({"a": Poisson(), "b": Poisson()}, counts, prior={"a": 1, "b": 3})
    assert tilted.weights == pytest.approx({"b": 0.75, "a": 0.25})
    assert json.loads(json.dumps(tilted.to_dict()))["best"] == "b"


def test_covariates_go_only_to_the_models_that_take_them():
    table = mmlfit.compare({"flat": Normal(), "slope": Linear()}, T + NOISE, X=T)
    assert table.best == "slope"
    assert table.fits["slope"].predict([10]) == pytest.approx([10], abs=1)


def total(y, a):
    return norm.logpdf(y, a).sum(axis=1)


def quadratic(stated, other, n):
    return n * (stated["a"] - other["a"]) ** 2 / 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Model(lambda a: norm(np.log(a), 1), a=norm()), r"NaN.* at \{'a': -\d"),
        (lambda: Model(lambda a: norm(0, a), a=norm(1, 1)), r"invalid argument at \{'a': -\d"),
        (lambda: Model(lambda a: stats.t(a), a=norm(1, 1)), r"invalid argument at \{'a': -\d"),
        (lambda: Model(lambda a: norm(a[:, 0], 1), a=norm()), r"shape \(\d+,\).* at \{'a': "),
        (lambda: Model(lambda a: norm(a * np.ones(7)), a=norm()), r"shape \(\d+, 7\).* at \{'a': "),
        (
            lambda: Model(lambda a: norm(math.exp(a, 2)), a=norm()),
            r"failed at \{'a': .*shape \(m, 1\).*one point at a time",
        ),
        (lambda: Model(lambda a: a, a=norm()), "must return a frozen SciPy distribution"),
        (lambda: Model(lambda a, b: norm(a, b), a=norm()), "needs b"),
        (lambda: Model(lambda a: norm(a[:, :100]), a=norm(np.zeros(201))), "at most 200"),
        (lambda: Model(norm, mean=norm()), "no argument 'mean'"),
        (lambda: Model(decay, a=norm(), b=1), "'X'"),
        (lambda: Model(stats.poisson, mu=stats.gamma(1)), "whole numbers.*position 0"),
        (lambda: Model(stats.expon, scale=stats.gamma(1)), "impossible"),
        (lambda: Model.from_functions(total, a=norm()), "needs divergence= or simulate="),
        (
            lambda: Model.from_functions(
                lambda y, a: total(y, np.sqrt(a)), quadratic, a=norm(1, 1)
            ),
            r"NaN.* at \{'a': -\d",
        ),
        (
            lambda: Model.from_functions(lambda y, a: total(y, a).sum(), quadratic, a=norm()),
            r"log_likelihood has shape \(\).* at \{'a': ",
        ),
        (
            lambda: Model.from_functions(total, lambda p, q: p["a"] - q["a"], a=norm()),
            r"NaN or negative at \{'a': ",
        ),
        (
            lambda: Model.from_functions(total, simulate=lambda rng, a: rng.normal(a), a=norm()),
            r"simulate gives shape \(\) at \{'a': ",
        ),
    ],
)
def test_a_mistake_in_a_function_shows_the_parameters(make, message):
    with pytest.raises(ValueError, match=message):
        mmlfit.fit(make(), NOISE)
