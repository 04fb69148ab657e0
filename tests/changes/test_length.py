"""The lengths that `ChangePoints` reports, against the definitions."""

from functools import cache

import numpy as np
import pytest
from cutpoint_oracles import all_cuts, log_mean, noise_covariance, normal_marginal
from scipy import stats
from scipy.linalg import block_diag
from scipy.special import logsumexp, rel_entr

import mmlfit
from mmlfit import ChangePoints
from mmlfit.changes import plan
from mmlfit.changes.cut_code import CutCode, cut_rate
from mmlfit.changes.families import NORMAL_TYPES, OWN_TYPES, family_costs
from mmlfit.changes.finalists import winner
from mmlfit.changes.noise.autoregression import restart_divergence
from mmlfit.changes.noise.exposure import DiscreteSeason
from mmlfit.changes.pattern import Pattern, noise_precision
from mmlfit.core.ball import best_ball
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.kernels.cutpoints.moments import Moments
from mmlfit.models import Steps


def stepped(seed, n, jump):
    return np.random.default_rng(seed).normal(size=n) + jump * (np.arange(n) >= n // 2)


@pytest.fixture
def best_fit(monkeypatch):
    """The whole fit behind a model of independent segments, which short series here get too."""
    monkeypatch.setattr(plan, "FEWEST_ROWS", np.inf)
    return lambda model: winner(model.result_.finalists).fit


@pytest.mark.parametrize(
    ("n", "jump", "count"),
    [(40, 2, 1), (300, 0.5, 1), (60, 3, 2), (50, 0, 0), (120, 0, 2), (100, 0, 1)],
)
def test_a_level_in_white_noise_has_the_length_of_steps(n, jump, count, best_fit):
    y = stepped(n, n, jump)
    model = ChangePoints("level", "white", n_changes=count, min_size=1).fit(y)
    fit, ours = best_fit(model), model.codelength_
    level = fit.stated.level[:, 0] * fit.data.unit + fit.data.origin
    at = {"cuts": model.change_points_, "level": level, "sd": model.params_["sd"]}
    exact = mmlfit.codelength(Steps(count), y, at=at)
    # The manual's figures, and errors that are honest.
    promised = 0.5 if (model.savings_ < 3).any() else 0.1
    assert abs(ours.total - exact.total) <= min(ours.error + exact.error + 1e-3, promised)
    assert abs(ours.one_part - exact.one_part) <= min(ours.one_part_error, promised)


@pytest.mark.parametrize("segments", ["level", "line"])
def test_the_one_part_length_in_autocorrelated_noise_matches_dense_algebra(segments, best_fit):
    y = np.convolve(stepped(1, 41, 3), [1, 0.8], "valid")
    model = ChangePoints(segments, "autocorrelated", n_changes=1).fit(y)
    ((pacf,),), time = best_fit(model).state.values(), np.arange(40.0)

    def given_sd(sd):
        def segment(a, b):
            return normal_marginal(
                y[a:b], sd, y.mean(), y.std(), pacf, time[a:b] if segments == "line" else None
            )

        return log_mean(segment, 40, 1, min_size=2)

    terms = [given_sd(model.params_["sd"] * np.exp(0.15 * step)) for step in range(-4, 5)]
    expected = -logsumexp(terms) - np.log(0.15 / SCALE_LOG_WIDTH)
    assert model.codelength_.one_part == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("pacf", [[0.7], [-0.4], [0.8, -0.5], [0.3, 0.4]])
def test_moving_a_restart_has_the_stated_divergence(pacf):
    stated, moved = (
        block_diag(*(noise_covariance(pacf, n) for n in sizes)) for sizes in ((9, 9), (14, 4))
    )
    ratio = np.linalg.solve(moved, stated)
    divergence = (np.trace(ratio) - 18 - np.linalg.slogdet(ratio)[1]) / 2
    assert restart_divergence(np.array([pacf])) == pytest.approx(divergence)


def sampled_penalty(n, row_divergence, log_mass):
    """``row_divergence[j]`` is (draws, 2): from stated segment j to the drawn two."""
    left, right = row_divergence
    cuts, half = np.arange(2, n - 1)[:, None], n // 2
    low, high = np.minimum(cuts, half), np.maximum(cuts, half)
    divergence = low * left[:, 0] + (half - low) * left[:, 1]
    divergence += (high - half) * right[:, 0] + (n - high) * right[:, 1]
    return best_ball(divergence.ravel(), np.tile(log_mass - np.log(len(cuts)), len(cuts))).penalty


def penalty(model):
    return model.codelength_.assertion + model.codelength_.round_off


def test_the_ball_of_counts_matches_draws_from_the_prior(best_fit):
    model = ChangePoints("counts", "white", n_changes=1).fit([1, 0, 2, 1, 0, 1, 5, 4, 6, 3, 7, 4])
    fit = best_fit(model)
    shape, rate = fit.prior.shape, fit.prior.rate
    drawn = np.random.default_rng(0).gamma(shape, 1 / rate, (100_000, 2))
    rows = [own * np.log(own / drawn) + drawn - own for own in fit.stated.level[:, 0]]
    assert model.change_points_ == [6]
    assert penalty(model) == pytest.approx(
        sampled_penalty(12, rows, np.full(100_000, -np.log(1e5))), abs=0.04
    )


def test_the_ball_of_variances_matches_draws_from_the_prior(best_fit):
    y = (
        np.array([0.1, -0.3, 0.2, 0.25, -0.15, 1.6, -2.1, 2.4, -1.2, 1.9])
        + np.pi * 1e-4 * np.arange(10) ** 0.5
    )
    model = ChangePoints("variance", "white", n_changes=1).fit(y)
    fit, rng, size = best_fit(model), np.random.default_rng(0), 400_000
    ratio = rng.exponential(size=(size, 2))
    level = rng.normal(fit.prior.centre, fit.prior.spread / np.sqrt(ratio))
    rows = [
        (
            ratio * (variance + fit.prior.precision * (level - own) ** 2)
            - 1
            - np.log(ratio * variance)
        )
        / 2
        for own, variance in zip(fit.stated.level[:, 0], fit.stated.variance[:, 0], strict=True)
    ]
    assert model.change_points_ == [5]
    assert penalty(model) == pytest.approx(
        sampled_penalty(10, rows, np.full(size, -np.log(size))), abs=0.08
    )


@pytest.mark.parametrize("jump", [1.5, 4, 12])
def test_the_ball_under_heavy_tails_is_within_its_stated_error(jump, best_fit):
    rng, n, size = np.random.default_rng(3), 80, 10_000
    noise = rng.standard_t(3, n)
    noise[38:42] = [0.1, -0.5, 0.5, 0.1]
    model = ChangePoints("level", "heavy-tailed", n_changes=1).fit(
        noise + jump * (np.arange(n) >= 40)
    )
    fit, t = best_fit(model), stats.t(model.params_["degrees_of_freedom"])
    sd, stated = fit.prior.precision[0] ** -0.5, fit.stated.level[:, 0]
    level, stretch = rng.normal(stated, 0.5 * sd, (size, 2)), rng.normal(0, 0.3, (size, 1))
    log_mass = stats.norm.logpdf(level, fit.prior.centre, fit.prior.spread).sum(axis=1)
    log_mass -= stats.norm.logpdf(level, stated, 0.5 * sd).sum(axis=1) + np.log(size)
    log_mass -= stats.norm.logpdf(stretch[:, 0], 0, 0.3) + np.log(SCALE_LOG_WIDTH)
    nodes = np.sinh(np.linspace(-7, 7, 57))[:, None, None]
    weights = t.pdf(nodes) * np.hypot(1, nodes) / 4
    rows = [
        (
            weights * (t.logpdf(nodes) - t.logpdf((nodes + (own - level) / sd) / np.exp(stretch)))
        ).sum(0)
        + stretch
        for own in stated
    ]
    assert model.change_points_ == [40]
    missed = abs(penalty(model) - sampled_penalty(n, rows, log_mass))
    assert missed <= model.codelength_.error <= 2 * 0.25  # The manual's figure for two segments.


def test_the_ball_of_intermittent_values_matches_draws_from_the_prior(best_fit):
    y = np.array([0, 1.1, 0, 0.8, 1.3, 0, 0.9, 9.1, 0, 0, 7.7, 12.3, 0, 10.4]) * np.pi
    model = ChangePoints("intermittent", n_changes=1).fit(y)
    fit, rng, size = best_fit(model), np.random.default_rng(0), 400_000
    sd, stated = fit.prior.precision[0] ** -0.5, fit.stated.level[:, 0]
    level, stretch = rng.normal(stated, 1.5 * sd, (size, 2)), rng.normal(0.2, 0.6, (size, 1))
    log_mass = (stats.norm.logpdf(level) - stats.norm.logpdf(level, stated, 1.5 * sd)).sum(axis=1)
    log_mass -= stats.norm.logpdf(stretch[:, 0], 0.2, 0.6) + np.log(SCALE_LOG_WIDTH * size)
    chance, rows = rng.random((size, 2)), []
    for own, present in zip(stated, fit.prior.chance(Moments.of(fit.table))[:, 0], strict=True):
        sizes = ((1 + ((level - own) / sd) ** 2) * np.exp(-2 * stretch) - 1) / 2 + stretch
        rows.append(rel_entr(present, chance) + rel_entr(1 - present, 1 - chance) + present * sizes)
    assert model.change_points_ == [7]
    assert penalty(model) == pytest.approx(sampled_penalty(14, rows, log_mass), abs=0.3)


@pytest.mark.parametrize("segments", ["counts", "binary"])
def test_the_one_part_length_of_a_discrete_season_matches_quadrature(segments, best_fit):
    rng, high = np.random.default_rng(0), np.arange(120) % 2 > 0
    y = rng.poisson(1 + 4 * high) if segments == "counts" else rng.random(120) < 0.2 + 0.5 * high
    model = ChangePoints(segments, "white", n_changes=0, season_length=2).fit(y)
    fit = best_fit(model)
    (effects,), half = fit.state.values(), np.linspace(-1, 2, 76)[:, None, None]
    level, offsets = np.linspace(-2, 2.5, 91)[:, None], half * (2 * high - 1)
    if segments == "counts":
        prior = stats.gamma.logpdf(np.exp(level), fit.prior.shape, scale=1 / fit.prior.rate) + level
        rows = stats.poisson.logpmf(y, np.exp(level + offsets) / np.cosh(half))
    else:
        prior = stats.norm.logpdf(level, fit.prior.centre, fit.prior.spread)
        rows = y * (level + offsets) - np.logaddexp(0, level + offsets)
    prior = prior + stats.norm.logpdf(half, 0, np.sqrt(effects.variance / 2))
    exact = -logsumexp(rows.sum(axis=2) + prior[..., 0]) - np.log(0.04 * 0.05)
    assert model.codelength_.one_part == pytest.approx(exact, abs=0.2)


@pytest.mark.parametrize("shape", [{"waves": 3}, {"waves": 1}, {"blocks": np.arange(6) // 2}])
def test_a_pattern_has_the_transform_of_its_normal_prior(shape):
    waves, blocks = np.fft.rfft([3.0, 1, -2, -4, 0, 2]), shape.get("blocks")
    values = np.fft.irfft(waves[: shape.get("waves", 0) + 1], 6)
    projection = np.fft.irfft(np.fft.rfft(np.eye(6))[:, : shape.get("waves", 0) + 1], 6) - 1 / 6
    if blocks is not None:
        values, projection = np.repeat([2.0, -3, 1], 2), (blocks == blocks[:, None]) / 2 - 1 / 6
    pattern, rows = Pattern(values[None], **shape), np.arange(600) % 6
    prior = values @ values / pattern.size * projection
    inverse = np.linalg.inv(noise_covariance([0.6], 600))
    curvature = np.eye(6)[rows].T @ inverse @ np.eye(6)[rows]
    wide = np.eye(6) + curvature @ prior
    exact = -(np.linalg.slogdet(wide)[1] + values @ np.linalg.solve(wide, curvature @ values)) / 2
    precision = noise_precision(6, np.array([[0.6, 0, 0, 0]]), np.ones(1))
    assert pattern.log_z(np.ones(1), np.array([600.0]), precision) == pytest.approx(
        [exact], abs=0.02
    )


def test_model_costs_obey_kraft():
    costs = family_costs(NORMAL_TYPES + OWN_TYPES, "auto", (None, DiscreteSeason(12, 0.0)))
    assert np.exp(-np.array(list(costs.values()))).sum() == pytest.approx(1)
    code = CutCode(12, 2, 0.5)
    assert sum(np.exp(-code.number_cost(k)) for k in range(60)) == pytest.approx(1)
    assert np.exp(code.log_placings(3)) == pytest.approx(len(list(all_cuts(12, 3, 2))))


def test_the_search_finds_the_number_of_cuts_that_enumeration_favours():
    sds, agreed = np.geomspace(0.2, 5, 14), []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=14) + np.repeat(rng.normal(0, 4, 3), [5, 4, 5])
        model = ChangePoints("level", "white").fit(y)

        @cache
        def segment(a, b, y=y):
            size, mean = b - a, y[a:b].mean()
            within = -(size - 1) * np.log(sds) - y[a:b].var() * size / (2 * sds**2)
            total = sds**2 + size * y.var()
            return within - np.log(total) / 2 - size * (mean - y.mean()) ** 2 / (2 * total)

        code = CutCode(14, 2, cut_rate(14, classic=True))
        lengths = [
            code.number_cost(k)
            + code.log_placings(k)
            - logsumexp([sum(map(segment, (0, *cuts), (*cuts, 14))) for cuts in all_cuts(14, k, 2)])
            for k in range(5)
        ]
        agreed.append(lengths[len(model.change_points_)] - min(lengths))
    # MML08 and the one-part code may differ by a little for each cut.
    assert max(agreed) < 1
    assert np.mean(np.array(agreed) == 0) >= 0.75
