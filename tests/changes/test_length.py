"""The lengths that `ChangePoints` reports, against the definitions."""

from functools import cache

import numpy as np
import pytest
from cutpoint_oracles import all_cuts, log_mean, noise_covariance, normal_marginal
from scipy import stats
from scipy.linalg import block_diag
from scipy.special import expit, kl_div, logsumexp, rel_entr

import mmlfit
from mmlfit import ChangePoints
from mmlfit.changes import plan
from mmlfit.changes.curve import Arc
from mmlfit.changes.cut_code import CutCode, cut_rate
from mmlfit.changes.families import NORMAL_TYPES, OWN_TYPES, family_costs
from mmlfit.changes.finalists import winner
from mmlfit.changes.noise.autoregression import restart_divergence
from mmlfit.changes.noise.exposure import DiscreteSeason
from mmlfit.changes.pattern import Pattern, noise_precision
from mmlfit.changes.running.kalman import mean_states
from mmlfit.core.ball import best_ball
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.kernels.cutpoints.moments import Moments
from mmlfit.kernels.cutpoints.track import noise_filters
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
    assert restart_divergence(noise_filters(np.array([pacf]))) == pytest.approx(divergence)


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


def heavy_tailed_step(jump, n=80):
    noise = np.random.default_rng(3).standard_t(3, n)
    noise[n // 2 - 2 : n // 2 + 2] = [0.1, -0.5, 0.5, 0.1]
    model = ChangePoints("level", "heavy-tailed", n_changes=1)
    assert model.fit_predict(noise + jump * (np.arange(n) >= n // 2)) == [n // 2]
    return model


def penalty_under_students_t(model, stated, sd, log_prior, n=80, size=10_000):
    rng, t = np.random.default_rng(0), stats.t(model.params_["degrees_of_freedom"])
    level, stretch = rng.normal(stated, 0.5 * sd, (size, 2)), rng.normal(0, 0.3, (size, 1))
    log_mass = log_prior(level) - stats.norm.logpdf(level, stated, 0.5 * sd).sum(axis=1)
    log_mass -= stats.norm.logpdf(stretch[:, 0], 0, 0.3) + np.log(SCALE_LOG_WIDTH * size)
    nodes = np.sinh(np.linspace(-7, 7, 57))[:, None, None]
    weights = t.pdf(nodes) * np.hypot(1, nodes) / 4
    moved = ((nodes + (own - level) / sd) / np.exp(stretch) for own in stated)
    rows = [(weights * (t.logpdf(nodes) - t.logpdf(one))).sum(0) + stretch for one in moved]
    return sampled_penalty(n, rows, log_mass)


def running_prior(fit, level):
    """The log-density of a first level and of the shift from it, (draws, 2)."""
    variances = np.array([fit.course.start[0, 0], fit.course.change[0, 0]]) * fit.state.widths[0, 0]
    return stats.norm.logpdf(np.diff(level, prepend=0), 0, np.sqrt(variances))


@pytest.mark.parametrize("jump", [1.5, 4, 12])
def test_the_ball_under_heavy_tails_is_within_its_stated_error(jump, best_fit):
    fit = best_fit(model := heavy_tailed_step(jump))
    prior, sd = stats.norm(fit.prior.centre, fit.prior.spread), fit.prior.precision[0] ** -0.5
    stated = fit.stated.level[:, 0]
    exact = penalty_under_students_t(model, stated, sd, lambda x: prior.logpdf(x).sum(axis=1))
    # The manual's figure for two segments.
    assert abs(penalty(model) - exact) <= model.codelength_.error <= 2 * 0.25


@pytest.mark.parametrize("jump", [1.5, 4, 12])
def test_the_ball_of_a_step_in_running_heavy_tails_matches_draws_from_the_prior(jump):
    fit = winner((model := heavy_tailed_step(jump)).result_.finalists)
    stated, sd = (
        mean_states(fit.course, fit.state, 1.0)[0][0, [0, -1]],
        fit.state.variance[0, 0] ** 0.5,
    )
    exact = penalty_under_students_t(model, stated, sd, lambda x: running_prior(fit, x).sum(axis=1))
    assert abs(penalty(model) - exact) <= min(model.codelength_.error, 2 * 0.25)


@pytest.mark.parametrize(
    ("n", "ratio", "jump"), [(30, 6, 0), (100, 2, 0), (100, 0.2, 0), (60, 3, 4)]
)
def test_the_message_of_a_changing_spread_matches_draws_from_the_prior(n, ratio, jump):
    rng, later, size = np.random.default_rng(1), np.arange(n) >= n // 2, 15_000
    noise = rng.normal(size=n)
    noise[n // 2 - 2 : n // 2 + 2] = [0.1, -0.1, 1.9, -1.5] if ratio > 1 else [1.5, -1.9, 0.1, -0.1]
    model = ChangePoints("variance", "white", n_changes=1, season_length=1)
    assert model.fit_predict(noise * ratio**later + jump * later) == [n // 2]
    fit = winner(model.result_.finalists)
    assert fit.survey.kinds == [1 + 2 * (jump > 0)]
    stated, sd = (
        mean_states(fit.course, fit.state, 1.0)[0][0, [0, -1]],
        fit.state.variance[0, [0, -1]] ** 0.5,
    )
    reach, free = 3 * sd / n**0.5, 1 + (jump > 0)
    reach = reach if jump else reach.min()
    level, logs = (
        rng.normal(stated, reach, (size, 2)),
        rng.normal(np.log(sd), 2.5 / n**0.5, (size, 2)),
    )
    level[:, 1] = level[:, free - 1]
    log_mass = (running_prior(fit, level) - stats.norm.logpdf(level, stated, reach))[:, :free].sum(
        1
    )
    log_mass += stats.cauchy.logpdf(logs[:, 1] - logs[:, 0]) - np.log(SCALE_LOG_WIDTH * size)
    log_mass -= stats.norm.logpdf(logs, np.log(sd), 2.5 / n**0.5).sum(axis=1)
    rows = [
        ((own**2 + (level - mean) ** 2) * np.exp(-2 * logs) - 1) / 2 + logs - np.log(own)
        for mean, own in zip(stated, sd, strict=True)
    ]
    ours, each = (
        model.codelength_,
        stats.norm.logpdf(fit.course.value[0, :, None, None], level, np.exp(logs)),
    )
    cut = (each[..., 0] - each[..., 1]).cumsum(axis=0)[1:-2] + each[..., 1].sum(axis=0)
    one_part = np.log(n - 3) - logsumexp(cut + log_mass) - fit.data.log_cell
    # The manual's figure.
    assert abs(penalty(model) - sampled_penalty(n, rows, log_mass)) <= min(ours.error, 0.5)
    assert abs(ours.one_part - one_part) <= min(ours.one_part_error, 0.5)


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
def test_the_message_of_a_discrete_season_matches_quadrature(segments, best_fit):
    rng, high = np.random.default_rng(0), np.arange(120) % 2 > 0
    y = rng.poisson(1 + 4 * high) if segments == "counts" else rng.random(120) < 0.2 + 0.5 * high
    model = ChangePoints(segments, "white", n_changes=0, season_length=2).fit(y)
    fit = best_fit(model)
    (effects,), half = fit.state.values(), np.linspace(-1, 2, 76)[:, None, None]
    level, offsets = np.linspace(-2, 2.5, 91)[:, None], half * (2 * high - 1)
    stated = fit.family.segments.row_moments(fit)[0][0]
    if segments == "counts":
        prior = stats.gamma.logpdf(np.exp(level), fit.prior.shape, scale=1 / fit.prior.rate) + level
        rate = np.exp(level + offsets) / np.cosh(half)
        rows, divergence = stats.poisson.logpmf(y, rate), kl_div(stated, rate)
    else:
        prior, chance = (
            stats.norm.logpdf(level, fit.prior.centre, fit.prior.spread),
            expit(level + offsets),
        )
        rows = stats.bernoulli.logpmf(y, chance)
        divergence = rel_entr(stated, chance) + rel_entr(1 - stated, 1 - chance)
    prior = prior + stats.norm.logpdf(half, 0, np.sqrt(effects.variance / 2))
    exact = -logsumexp(rows.sum(axis=2) + prior[..., 0]) - np.log(0.04 * 0.05)
    assert model.codelength_.one_part == pytest.approx(exact, abs=0.2)
    ball = best_ball(divergence.sum(axis=2).ravel(), prior.ravel() + np.log(0.04 * 0.05))
    assert abs(penalty(model) - ball.penalty) <= min(model.codelength_.error, 0.2)


def test_the_message_of_a_trend_in_counts_matches_quadrature(best_fit):
    y = np.random.default_rng(0).poisson(np.linspace(0.2, 8, 80))
    model = ChangePoints("counts", "white", season_length=1).fit(y)
    fit = best_fit(model)
    ((trend, (shape, _)),) = fit.state.items()
    slope, level = np.linspace(-0.5, 2.5, 76)[:, None, None], np.linspace(0.5, 2.3, 91)[:, None]
    exposure = np.exp(slope * trend.term(fit, shape)[0])
    rate = np.exp(level) * exposure / exposure.mean(axis=2, keepdims=True)
    prior = stats.gamma.logpdf(np.exp(level), fit.prior.shape, scale=1 / fit.prior.rate) + level
    prior = (prior + stats.norm.logpdf(slope, 0, 2**0.5))[..., 0] + np.log(0.04 * 0.02)
    exact = -logsumexp(stats.poisson.logpmf(y, rate).sum(axis=2) + prior)
    assert model.codelength_.one_part == pytest.approx(exact, abs=0.2)
    divergence = kl_div(fit.family.segments.row_moments(fit)[0][0], rate).sum(axis=2)
    ball = best_ball(divergence.ravel(), prior.ravel())
    assert abs(penalty(model) - ball.penalty) <= min(model.codelength_.error, 0.2)


def test_the_message_of_a_memory_in_ones_and_zeros_matches_that_of_a_markov_chain(best_fit):
    y = np.cumsum(np.random.default_rng(0).random(200) < 0.2) % 2
    model = ChangePoints("binary", "autocorrelated", n_changes=0, season_length=1).fit(y)
    fit = best_fit(model)
    ((memory, (shape, stated)),) = fit.state.items()
    assert shape == 0
    term = memory.term(fit, 0)[0]
    after = np.array([term[1:][y[:-1] == last][0] for last in (0, 1)])
    slope, level = np.linspace(0, 2.5, 101)[:, None, None], np.linspace(-1.2, 1.2, 97)[:, None]
    prior = stats.norm.logpdf(level, fit.prior.centre, fit.prior.spread)
    prior = (prior + stats.norm.logpdf(slope, 0, 2**0.5))[..., 0] + 2 * np.log(0.025)
    rows = stats.bernoulli.logpmf(y, expit(level + slope * term)).sum(axis=2)
    assert model.codelength_.one_part == pytest.approx(-logsumexp(rows + prior), abs=0.2)
    # The divergence is that of the whole chain, whatever values were seen.
    own, other = expit(fit.stated.level[0] + stated[0] * after), expit(level + slope * after)
    visits = len(y) * np.array([1 - own[1], own[0]]) / (1 - own[1] + own[0])
    divergence = (rel_entr(own, other) + rel_entr(1 - own, 1 - other)) @ visits
    ball = best_ball(divergence.ravel(), prior.ravel())
    assert abs(penalty(model) - ball.penalty) <= min(model.codelength_.error, 0.2)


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
    costs = family_costs(NORMAL_TYPES + OWN_TYPES, "auto", ((), (DiscreteSeason(12, 0.0),)))
    assert np.exp(-np.array(list(costs.values()))).sum() == pytest.approx(1)
    code = CutCode(12, 2, 0.5, 1.0)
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


@pytest.mark.parametrize("root", [0.0, 0.6])
def test_a_curve_has_the_transform_of_its_normal_prior(root):
    time, curve = np.arange(400.0), Arc(0, np.array([1.5]), np.array([2.0]))
    shape = curve.at(time)[0] / 1.5
    assert np.polyfit(time, shape, 1) == pytest.approx([0, 0], abs=1e-9)
    curvature = shape @ np.linalg.solve(noise_covariance([root], 400), shape)
    exact = -(np.log1p(4 * curvature) + 1.5**2 * curvature / (1 + 4 * curvature)) / 2
    precision = noise_precision(1, np.array([[root, 0, 0, 0]]), np.ones(1))[:, 0]
    assert curve.log_z(np.ones(1), np.array([400.0]), precision) == pytest.approx([exact], abs=0.05)
