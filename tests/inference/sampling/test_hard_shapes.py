"""Funnels and forests of peaks, on models whose one-part length is a small integral."""

import numpy as np
import pytest
from scipy.special import erf, logsumexp
from scipy.stats import loguniform, norm, uniform

import mmlfit
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.sampling.effects import MixedEffects
from mmlfit.inference.sampling.marginals import Marginal
from mmlfit.inference.sampling.multipliers import find_multipliers
from mmlfit.inference.sampling.points import log_prior
from mmlfit.inference.sampling.sampler import EnergySampler
from mmlfit.inference.sampling.warp import Warp
from mmlfit.models import Model

# Three times the standard errors that docs/custom-models.md promises.
WITHIN, WITHIN_TEMPERING = 0.06, 0.45


@pytest.mark.parametrize(("groups", "spread"), [(3, 100), (8, 1.5), (20, 1.5), (20, 5)])
def test_a_very_wide_prior_on_a_scale_that_multiplies_effects(groups, spread):
    y, prior = np.random.default_rng(groups).normal(0, spread, groups), loguniform(1e-6, 1e6)
    scales = prior.ppf((np.arange(4000) + 0.5) / 4000)[:, None]
    exact = np.log(4000) - logsumexp(norm.logpdf(y, 0, np.hypot(scales, 1)).sum(axis=1))
    model = Model(lambda tau, z: norm(tau * z, 1), tau=prior, z=norm(np.zeros(groups)))
    assert Analysis(model.given(y)).one_part[0] == pytest.approx(exact, abs=WITHIN)


@pytest.mark.parametrize(
    ("mean", "prior", "count"),
    [
        (lambda s, z: s * z, uniform(0, 5), 1),
        (lambda s, z: np.sqrt(s) * z, uniform(0, 5), 1),
        (lambda s, z: np.exp(s) * z, norm(1, 1), 1),
        (lambda s, z: s + z, uniform(0, 5), 0),
    ],
)
def test_a_multiplier_is_known_by_what_it_leaves_alone(mean, prior, count):
    problem = Model(lambda s, z: norm(mean(s, z)), s=prior, z=norm(np.zeros(3))).given([1, 2, 4])
    layout = problem.layout
    found = find_multipliers(lambda z: -problem.log_likelihood(layout.from_latent(z)), layout)
    assert len(found) == count


def nested_groups():
    """Two values from each of three casks in each of six batches, and the designs of both."""
    rng, cask = np.random.default_rng(0), np.arange(36) // 2
    y = 5 + rng.normal(size=6)[cask // 3] + 3 * rng.normal(size=18)[cask] + rng.normal(size=36) / 2
    model = Model(
        lambda mean, s, t, sd, u, v: norm(mean + s * u[:, cask // 3] + t * v[:, cask], sd),
        mean=norm(0, 10), s=uniform(0, 8), t=uniform(0, 8), sd=uniform(0.2, 1),
        u=norm(np.zeros(6)), v=norm(np.zeros(18)),
    )  # fmt: skip
    return model.given(y)


def test_given_their_scales_the_effects_of_normal_data_become_standard_normal():
    problem, rng = nested_groups(), np.random.default_rng(0)

    def energy(latent):
        return -problem.log_likelihood(problem.layout.from_latent(latent))

    latent = rng.normal(0, 0.5, (100, 28))
    effects = MixedEffects.of(find_multipliers(energy, problem.layout), energy, latent)
    assert effects.hubs == [1, 2, 3]
    latent[:, 1:4] = -1, 0.5, effects.gains[0].nodes[10]
    straight, growth = effects.straight(latent)
    assert effects.latent(straight) == pytest.approx(latent)
    assert np.ptp(log_prior(latent) - energy(latent) - log_prior(straight)) < 0.01
    slopes = (effects.straight(latent[0] + 1e-6 * np.eye(28))[0] - straight[0]) / 1e-6
    assert growth[0] == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-4)


def correlated(scale, rho, z):
    first, second = z[:, 0], rho * z[:, 0] + np.sqrt(1 - rho**2) * z[:, 1]
    return scale[:, :1] * first, scale[:, 1:] * second


def by_cholesky(scale, rho, z):
    return scale[:, :1] * z[:, 0], 3 * rho * z[:, 0] + scale[:, 1:] * z[:, 1]


def by_tanh(scale, rho, z):
    return correlated(np.sqrt(scale), np.tanh(rho), z)


@pytest.mark.parametrize("effects", [correlated, by_cholesky, by_tanh])
def test_correlated_slopes_become_standard_normal_too(effects):
    rng, who, x = np.random.default_rng(0), np.arange(24) // 4, np.arange(24.0) % 4

    def lines(**values):
        level, slope = effects(**values)
        return norm(level[:, who] + slope[:, who] * x, 1)

    model = Model(lines, scale=uniform([0, 0], 40), rho=uniform(-1, 2), z=norm(np.zeros((2, 6))))
    problem = model.given(rng.normal(size=24))

    def energy(latent):
        return -problem.log_likelihood(problem.layout.from_latent(latent))

    latent = rng.normal(0, 0.5, (100, 15))
    found = MixedEffects.of(find_multipliers(energy, problem.layout), energy, latent)
    latent[:, :3] = -1.5, 0.5, -1.2
    straight = found.straight(latent)[0]
    assert found.latent(straight) == pytest.approx(latent)
    assert np.ptp(log_prior(latent) - energy(latent) - log_prior(straight)) < 0.01


def test_nested_groups_get_their_exact_length():
    problem = nested_groups()
    casks = problem.y.reshape(6, 3, 2).mean(axis=2)
    batches, places = casks.mean(axis=1), (np.arange(80) + 0.5) / 80
    s, t, sd = np.meshgrid(8 * places, 8 * places, 0.2 + places, sparse=True)
    # The analysis of variance: each stratum's degrees of freedom, squares and variance.
    strata = [
        (18, ((problem.y - casks.repeat(2)) ** 2).sum(), sd**2),
        (12, 2 * ((casks - batches[:, None]) ** 2).sum(), sd**2 + 2 * t**2),
        (5, 36 * batches.var(), sd**2 + 2 * t**2 + 6 * s**2),
        (1, 36 * batches.mean() ** 2, sd**2 + 2 * t**2 + 6 * s**2 + 3600),
    ]
    logs = sum(-(count * np.log(2 * np.pi * v) + squares / v) / 2 for count, squares, v in strata)
    assert Analysis(problem).one_part[0] == pytest.approx(-logsumexp(logs, b=80**-3), abs=WITHIN)


def test_a_thin_singular_ridge_keeps_its_mass():
    n, y = 3000, np.outer(np.eye(5)[0], np.eye(3)[0])
    # Given b, each row of a @ b is normal with covariance b'b. Sum over its two eigenvalues and
    # the angle of y's row between their axes; the angle out of their plane gives the erf.
    values, turns = np.exp(np.arange(-17, 4, 0.2)), np.arange(-13, 13, 0.4)
    first, second, turn = np.meshgrid(values, values, turns, sparse=True)
    masses = np.abs(first - second) * first * second * np.exp(-(first + second) / 2) / np.cosh(turn)
    share, p, q = 1 / (1 + np.exp(2 * turn)), 1 + n * first, 1 + n * second
    within = n / 2 * (share / p + (1 - share) / q)
    root = np.sqrt(n / 2 - within)
    terms = (p * q) ** -2.5 * np.exp(-within) * erf(root) / root * np.sqrt(np.pi) / 2
    exact = -np.log(np.average(terms, weights=masses)) - 7.5 * np.log(n / (2 * np.pi))
    model = Model(
        lambda a, b: norm(a @ b, n**-0.5), a=norm(np.zeros((5, 2))), b=norm(np.zeros((2, 3)))
    )
    problem = model.given(y)
    length = Analysis(problem).one_part[0] + problem.log_cell
    assert length == pytest.approx(exact, abs=WITHIN_TEMPERING)


def test_a_marginal_with_a_plateau_and_a_peak_becomes_normal():
    rng = np.random.default_rng(0)
    latent = np.append(rng.uniform(-3, 0, 1000), rng.normal(0.2, 0.1, 3000))[:, None]
    marginal = Marginal.of(0, latent, np.full(4000, 1 / 4000))
    straight, growth = marginal.straight(latent)
    assert np.quantile(straight, norm.cdf([-1.2, 0, 1.2])) == pytest.approx(
        [-1.2, 0, 1.2], abs=0.01
    )
    assert marginal.latent(straight) == pytest.approx(latent)
    slopes = (marginal.straight(latent + 1e-9)[0] - straight)[:, 0] / 1e-9
    assert growth == pytest.approx(np.log(slopes), abs=1e-4)


def test_a_funnel_is_opened_with_its_volumes():
    noise = np.random.default_rng(0).normal(size=(2000, 6))
    latent = np.column_stack([noise[:, 0], noise[:, 1:] * np.exp(noise[:, :1] / 2)])
    warp = Warp.of(latent, np.full(2000, 1 / 2000), 2000, None)
    straight, growth = warp.straight(latent)
    assert warp.hubs == [0]
    assert np.corrcoef(straight[:, 1], noise[:, 1])[0, 1] > 0.99
    assert warp.latent(straight) == pytest.approx(latent)
    slopes = (warp.straight(latent[0] + 1e-6 * np.eye(6))[0] - straight[0]) / 1e-6
    assert growth[0] == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-4)


def test_the_highest_of_a_forest_of_narrow_peaks_is_found():
    t = np.arange(400.0)
    y = 0.7 * np.sin(2 * np.pi * t / 5.3) + np.random.default_rng(0).normal(size=400)
    model = Model(
        lambda size, period: norm(size * np.sin(2 * np.pi * t / period), 1),
        size=norm(0, 2),
        period=uniform(2.5, 30),
    )
    # The peak at 5.3 is over 30 nats above all others. Given the period, the size is normal.
    waves = np.sin(2 * np.pi * t / np.linspace(5.2, 5.4, 1001)[:, None])
    precision = 1 + 4 * (waves**2).sum(axis=1)
    gains = 2 * (waves @ y) ** 2 / precision - np.log(precision) / 2
    exact = -norm.logpdf(y).sum() - logsumexp(gains) - np.log(0.2 / 1000 / 30)
    result = mmlfit.fit(model, y)
    assert result.codelength.one_part == pytest.approx(exact, abs=WITHIN)
    at_estimate = mmlfit.codelength(model, y, at=result.params)
    assert at_estimate.total == pytest.approx(result.codelength.total, abs=WITHIN)


def hole(width):
    """One value, which only a small round patch of the prior explains."""

    def mean(u):
        return 6 * np.exp(-(((u - 0.37) / width) ** 2).sum(axis=1, keepdims=True) / 2)

    return Model(lambda u: norm(mean(u), 0.5), u=uniform([0, 0], 1))


def test_a_hole_in_a_plateau_is_found():
    halves = np.arange(0.0005, 1, 0.001)  # Of the squared distance, in widths.
    mass = 2 * np.pi * 0.002**2 * 0.001 * norm.pdf(6, 6 * np.exp(-halves), 0.5).sum()
    length = Analysis(hole(0.002).given([6.0])).one_part[0]
    assert length == pytest.approx(-np.log(mass), abs=WITHIN)


def test_a_ball_holds_its_centre_however_small_it_is():
    wide, narrow = (mmlfit.codelength(hole(w), [6.0], {"u": [0.37, 0.37]}) for w in (0.02, 2e-5))
    assert narrow.total - wide.total == pytest.approx(2 * np.log(1000), abs=WITHIN)


def test_a_mode_that_the_chains_lose_on_the_way_is_found_again():
    def energy(z):
        return -np.logaddexp(*(-50 * ((z - centre) ** 2).sum(axis=1) for centre in (-1, 1)))

    sampler = EnergySampler(energy, 3, np.random.default_rng(0))
    chains = sampler.explore()
    kept = chains.latent[chains.latent[:, 0] > 0]
    chains.latent, chains.energy = kept, energy(kept)
    latent = sampler.with_missed_modes(kept, chains)[1]
    assert np.mean(latent[:, 0] < 0) == pytest.approx(0.5, abs=0.05)
