import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

import mmlfit
from mmlfit.core.intervals import Intervals
from mmlfit.distributions.families import FAMILIES, POSITIVE, DistributionFamily
from mmlfit.distributions.mixture import NormalMixture, SortedMeans, log_likelihood
from mmlfit.distributions.sample import SampleValues
from mmlfit.distributions.scipy_extensions import normal_mixture, zero_inflated_poisson
from mmlfit.distributions.uniform import UniformProblem
from mmlfit.inference.analysis import Analysis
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
    assert again.to_dict() == found.to_dict()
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
        "rayleigh", stats.rayleigh, POSITIVE, lambda data: {"scale": default_scale(data.moments[0])}
    )
    monkeypatch.setitem(FAMILIES, row.name, row)
    found = mmlfit.fit_distribution(stats.rayleigh(scale=2).rvs(500, random_state=0))
    assert found.best == "rayleigh"
    assert pickle.loads(pickle.dumps(found)).distribution.kwds["scale"] == pytest.approx(2, abs=0.1)


def test_the_summary_keeps_sums_of_smooth_functions():
    x = stats.gamma(0.7).rvs(100_000, random_state=0)
    values, counts, *_ = SampleValues(x, None).summary
    assert len(values) < 1100
    for function in (np.log, np.sqrt, np.square):
        assert function(values) @ counts == pytest.approx(function(x).sum(), abs=0.02)


def test_the_uniform_closed_forms_match_the_sampler():
    problem = UniformProblem(FAMILIES["uniform"], SampleValues(NOISE[:12], None))
    analysis = Analysis(problem)
    sampled = analysis.tilted(problem.tightest).ball
    assert problem.ball(problem.tightest).penalty == pytest.approx(sampled.penalty, abs=0.06)
    assert problem.one_part() == pytest.approx(-analysis.posterior.log_z, abs=0.06)


def test_the_mixture_matches_plain_integration():
    first, second = np.array([[0.7, 0.3, -1, 4, 1, 0.5], [0.5, 0.5, -1, 3, 2, 0.7]])
    other = normal_mixture(*second.reshape(3, 2))
    plain = quad(lambda x: TWO.pdf(x) * (TWO.logpdf(x) - other.logpdf(x)), -9, 9)[0]
    problem = NormalMixture(SampleValues(NOISE, None), first)
    assert problem.divergence(first, second[None])[0] == pytest.approx(300 * plain, rel=1e-4)
    for width in (0.1, 1.0):
        cells = TWO.cdf(NOISE + width / 2) - TWO.cdf(NOISE - width / 2)
        each = [log_likelihood(first[None], Intervals.of(x, width))[0] for x in NOISE[:, None]]
        assert each == pytest.approx(np.log(cells), abs=1e-4)


def test_sorted_means_are_order_statistics():
    prior, latent = SortedMeans(0, 1, 3), np.random.default_rng(0).normal(size=(20_000, 3))
    means = prior.from_latent(latent)
    assert means.mean(axis=0) == pytest.approx(np.sort(latent, axis=1).mean(axis=0), abs=0.02)
    assert prior.to_latent(means) == pytest.approx(latent, abs=1e-6)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2], {}, "at least 3 values"),
        ([3, 3, 3], {}, "no spread"),
        ([1, 2, np.nan], {}, "missing value.*position 2"),
        (NOISE, {"families": ["gama"]}, "families must be among"),
        (NOISE, {"families": "gamma"}, "gamma: some values are negative"),
    ],
)
def test_mistakes_are_named(x, options, message):
    with pytest.raises(ValueError, match=message):
        mmlfit.fit_distribution(x, **options)
