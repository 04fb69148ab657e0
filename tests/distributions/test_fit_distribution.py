import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import mmlfit
from mmlfit.distributions.families import FAMILIES, POSITIVE, DistributionFamily
from mmlfit.distributions.laws import by_hazard
from mmlfit.distributions.scipy_extensions import (
    lognormal_mixture,
    normal_mixture,
    zero_inflated_poisson,
)
from mmlfit.models.prior_maps import default_scale

NOISE = np.random.default_rng(0).normal(size=300)
TWO = normal_mixture(np.array([0.7, 0.3]), np.array([-1.0, 4.0]), np.array([1.0, 0.5]))

TRUTHS = {
    "normal": stats.norm(-3, 2),
    "student t": stats.t(2.5, 1, 2),
    "laplace": stats.laplace(1, 2),
    "gumbel": stats.gumbel_r(-1, 2),
    "uniform": stats.uniform(-2, 5),
    "gamma": stats.gamma(0.5, scale=3),
    "lognormal": stats.lognorm(1, scale=50),
    "weibull": stats.weibull_min(6, scale=3),
    "beta": stats.beta(0.8, 0.6),
    "poisson": stats.poisson(1.5),
    "negative binomial": stats.nbinom(3, 0.5),
    "zero-inflated poisson": zero_inflated_poisson(0.3, 6),
    "normal mixture of 2": TWO,
    "lognormal mixture of 2": lognormal_mixture(*np.array([[0.6, 0.4], [2, 6], [1, 0.5]])),
    "pareto": stats.pareto(1.5, scale=10),
    "generalised pareto": stats.genpareto(0.3, -5, 2),
    "gev": stats.genextreme(-0.4, 1, 30),
    "shifted gamma": stats.gamma(0.7, 50, 20),
    "shifted lognormal": stats.lognorm(1.2, -4, 3),
    "shifted weibull": stats.weibull_min(2, 100, 5),
    "skew-normal": stats.skewnorm(-5, 0, 3),
    "inverse gaussian": stats.invgauss(2, scale=9),
    "binomial": stats.binom(10, 0.85),
    "beta-binomial": stats.betabinom(12, 2, 1.5),
}


@pytest.mark.parametrize("name", TRUTHS)
def test_the_true_family_wins_and_its_length_is_that_of_the_whole_sample(name):
    x = TRUTHS[name].rvs(3000, random_state=0).round(3)
    found = mmlfit.fit_distribution(x)
    assert found.best == name
    quantiles = TRUTHS[name].ppf([0.1, 0.5, 0.9])
    assert found.distribution.cdf(quantiles) == pytest.approx(
        TRUTHS[name].cdf(quantiles), abs=0.025
    )

    cdf, half, length = found.distribution.cdf, found.precision / 2, found.fits[name].codelength
    assert length.detail - length.round_off == pytest.approx(
        -np.log(cdf(x + half) - cdf(x - half)).sum(), abs=0.05
    )
    assert sum(np.exp(-entry.model_cost) for entry in found.candidates) <= 1

    again = pickle.loads(pickle.dumps(found))
    assert not found.fits_badly
    assert again.scores == found.scores
    assert again.fits[name].to_dict() == found.fits[name].to_dict()
    assert (pickle.loads(pickle.dumps(again.distribution)).cdf(x) == cdf(x)).all()


@pytest.mark.parametrize("scale", [1e-8, 1e12])
def test_units_change_no_weight(scale):
    x = np.exp(NOISE / 3).round(2)
    before, after = mmlfit.fit_distribution(x), mmlfit.fit_distribution(x * scale)
    assert after.scores[after.best] == pytest.approx(before.scores[before.best], abs=0.05)
    assert after.weights[before.best] == pytest.approx(before.weights[before.best], abs=0.02)


def test_a_shift_moves_only_the_location():
    before, after = mmlfit.fit_distribution(NOISE), mmlfit.fit_distribution(NOISE + 1e9)
    assert after.best == before.best == "normal"
    assert after.params["loc"] - 1e9 == pytest.approx(before.params["loc"], abs=0.01)


def test_a_die_is_uniform_and_coin_tosses_are_bernoulli():
    die = mmlfit.fit_distribution(np.random.default_rng(0).integers(1, 7, 300))
    assert (die.best, die.params) == ("uniform", {"loc": 0.5, "scale": 6})
    assert mmlfit.fit_distribution(NOISE > 0.5).best == "bernoulli"


def test_one_outlier_is_a_heavy_tail_and_no_component():
    found = mmlfit.fit_distribution(np.append(NOISE, 1e12))
    assert found.best == "student t"
    assert 0.5 < found.params["scale"] < 1


def test_a_spike_is_set_apart_and_kept_in_the_distribution():
    found = mmlfit.fit_distribution(np.append(np.zeros(450), np.exp(NOISE)), ["lognormal", "gamma"])
    assert (found.best, found.spike) == ("lognormal", (0, 0.6))
    assert found.distribution.cdf([-1, 0, 1]) == pytest.approx([0, 0.6, 0.8], abs=0.02)
    assert found.distribution.ppf([0.3, 0.8]) == pytest.approx([0, 1], abs=0.1)
    assert pickle.loads(pickle.dumps(found.distribution)).cdf(1) == found.distribution.cdf(1)
    tails = found.quantiles([0.3, 0.8])
    assert tails["quantile"] == pytest.approx([0, 1], abs=0.1)
    assert tails["lo-95"][1] < 1 < tails["hi-95"][1]
    assert "60.0% of the values are exactly 0" in repr(found)


def test_a_result_does_not_grow_with_the_sample_and_still_draws_it():
    families = ["gamma", "uniform", "weibull", "normal mixture"]
    samples = [TRUTHS["gamma"].rvs(n, random_state=0) for n in (1000, 100_000)]
    small, large = (pickle.dumps(mmlfit.fit_distribution(x, families)) for x in samples)
    assert len(large) - len(small) < samples[1].nbytes / 20
    found = pickle.loads(large)
    bars = found.plot().axes[0].patches
    edges = [bar.get_x() for bar in bars] + [bars[-1].get_x() + bars[-1].get_width()]
    shares = [bar.get_height() * bar.get_width() for bar in bars]
    assert shares == pytest.approx(np.histogram(samples[1], edges)[0] / 100_000, abs=2e-5)
    plt.close("all")


def test_a_new_family_is_one_row(monkeypatch):
    row = DistributionFamily(
        "rayleigh",
        by_hazard(
            "rayleigh",
            lambda z: np.log(z) - z * z / 2,
            lambda z: z * z / 2,
            lambda h: (2 * h) ** 0.5,
        ),
        POSITIVE,
        lambda data: {"scale": default_scale(data.moments[0])},
    )
    monkeypatch.setitem(FAMILIES, row.name, row)
    found = mmlfit.fit_distribution(stats.rayleigh(scale=2).rvs(500, random_state=0))
    assert found.best == "rayleigh"
    assert pickle.loads(pickle.dumps(found)).distribution.kwds["scale"] == pytest.approx(2, abs=0.1)


def test_a_power_law_keeps_its_tail():
    truth = stats.pareto(1.5)
    found = mmlfit.fit_distribution(truth.ppf((np.arange(500) + 0.5) / 500))
    assert found.distribution.ppf(0.9999) == pytest.approx(464, rel=0.05)
    tail = found.quantiles(0.9999, level=90)
    assert tail["quantile"] == pytest.approx(464, rel=0.05)
    # The index's posterior is a gamma, which gives the interval if the threshold is taken as known.
    ends = 1e4 ** (1 / stats.gamma(500, scale=1.5 / 500).ppf([0.95, 0.05]))
    assert [*tail["lo-90"], *tail["hi-90"]] == pytest.approx(ends, rel=0.1)


def test_heavy_yearly_maxima_give_the_rare_flood():
    truth = stats.genextreme(-0.3, 100, 30)
    found = mmlfit.fit_distribution(truth.ppf((np.arange(300) + 0.5) / 300))
    assert found.best == "gev"
    assert found.quantiles(0.999)["quantile"] == pytest.approx(truth.ppf(0.999), rel=0.1)


def test_a_far_outlier_counts_in_the_laplace_scale():
    x = np.append(np.random.default_rng(0).laplace(size=3000), 3000)
    found = mmlfit.fit_distribution(x, "laplace")
    assert found.params["scale"] == pytest.approx(np.abs(x - np.median(x)).mean(), rel=0.01)


def test_it_says_when_even_the_best_fits_badly():
    found = mmlfit.fit_distribution(np.append(NOISE, NOISE + 9), ["normal", "laplace"])
    assert found.fits_badly
    assert "fits badly" in repr(found)
    assert not mmlfit.fit_distribution(np.random.default_rng(0).integers(1, 7, 5000)).fits_badly


def test_censored_and_grouped_data_have_a_yardstick_too():
    rng = np.random.default_rng(0)
    x, limits = rng.normal(np.repeat([5, 14], 1000)), rng.uniform(0, 18, 2000)
    edges = np.array([-np.inf, *range(3, 17), np.inf])
    for data in (
        stats.CensoredData.right_censored(np.minimum(x, limits), x > limits),
        mmlfit.between(edges[:-1], edges[1:], np.histogram(x, edges)[0]),
        mmlfit.between(np.where(x > limits, limits, 0), np.where(x > limits, np.inf, limits)),
    ):
        assert mmlfit.fit_distribution(data, ["normal", "weibull"]).fits_badly
        assert not mmlfit.fit_distribution(data, "normal mixture", max_components=2).fits_badly


def test_lifetimes_that_are_censored_below_1_are_no_fractions():
    x = np.random.default_rng(0).exponential(4, 300)
    found = mmlfit.fit_distribution(stats.CensoredData.right_censored(x.clip(0, 0.9), x > 0.9))
    assert "beta" in found.left_out
    assert found.distribution.cdf(0.9) == pytest.approx(np.mean(x < 0.9), abs=0.02)


def test_a_few_early_failures_leave_a_family_near_its_special_case():
    """A probability plot of these would put the mean at a million times the limit."""
    x = np.random.default_rng(0).lognormal(14, 5, 3000).round() + 1
    data = stats.CensoredData.right_censored(x.clip(0, 6000), x > 6000)
    scores = mmlfit.fit_distribution(data, ["normal", "skew-normal"]).scores
    assert scores["skew-normal"] < scores["normal"]


def test_the_bars_of_a_table_lie_in_its_bins():
    table = mmlfit.between([0, 2, 4, 6], [2, 4, 6, 8], [100, 400, 400, 100])
    bars = mmlfit.fit_distribution(table, "normal").plot().axes[0].patches
    places, heights = np.transpose([(bar.get_center()[0], bar.get_height()) for bar in bars])
    assert np.average(places, weights=heights) == pytest.approx(4, abs=0.1)
    plt.close("all")


def test_the_largest_count_seen_is_not_taken_as_the_number_of_trials():
    x = stats.betabinom(20, 2, 3).rvs(150, random_state=0)
    found = mmlfit.fit_distribution(x[x < 20], "beta-binomial")
    tail, (low, high) = found.quantiles(0.9999), found.fits[found.best].interval()["n"]
    assert tail["lo-95"][0] <= 20 <= tail["hi-95"][0]
    assert low <= 20 <= high
    assert isinstance(found.params["n"], int)


def test_components_may_differ_greatly_in_width():
    found = mmlfit.fit_distribution(np.append(1e-4 * NOISE, 5 + 3 * NOISE), "normal mixture")
    assert found.params["sd"] == pytest.approx([1e-4, 3], rel=0.1)


def test_weights_are_repeats():
    x = np.exp(NOISE).round(1)
    values, counts = np.unique(x, return_counts=True)
    families = ["gamma", "lognormal", "uniform"]
    tallied = mmlfit.fit_distribution([*values, 1e6], families, weights=[*counts, 0])
    assert tallied.scores == mmlfit.fit_distribution(x, families).scores


def test_scipys_names_serve():
    found = mmlfit.fit_distribution(NOISE, ["genextreme", "Generalized Pareto", "norm"])
    assert set(found.fits) == {"gev", "generalised pareto", "normal"}


def test_a_fit_has_its_region_predictions_and_simulations():
    fit = mmlfit.fit_distribution(np.exp(NOISE) + 3, "shifted lognormal").fits["shifted lognormal"]
    assert np.median(fit.region.sample(200)["loc"]) == pytest.approx(3, abs=0.05)
    assert fit.predict()[0] == pytest.approx(3 + np.exp(0.5), rel=0.1)
    assert fit.simulate().min() > fit.params["loc"]


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2], {}, "at least 3 values"),
        ([3, 3, 3], {}, "no spread"),
        ([1, 2, np.nan], {}, "missing value.*position 2"),
        ([1, 2, 3], {"weights": [1, 2]}, "2 weights for 3 values"),
        (stats.CensoredData(right=[1, 2, 3]), {}, "too few are uncensored"),
        (stats.CensoredData([1, 2], right=[3]), {"weights": [1, 2, 3]}, "reorders its rows"),
        (NOISE, {"families": ["gama"]}, "families must be among"),
        ([1, 2, 3] * 9, {"families": "normal mixture"}, "show no second component"),
        (NOISE, {"families": "gamma"}, "gamma: some values are negative"),
    ],
)
def test_mistakes_are_named(x, options, message):
    with pytest.raises(ValueError, match=message):
        mmlfit.fit_distribution(x, **options)
