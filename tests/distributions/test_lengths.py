"""Lengths against sums over fine grids and draws from the prior, by SciPy's own functions."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import expit, logit, logsumexp, softmax

import mmlfit
from mmlfit.core.ball import best_ball
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.distributions.families import FAMILIES
from mmlfit.distributions.mixtures.guide import Guide
from mmlfit.distributions.mixtures.walk import ScalePrior
from mmlfit.distributions.sample import read_sample
from mmlfit.distributions.uniform import UniformProblem
from mmlfit.inference.analysis import Analysis

NOISE = np.random.default_rng(0).normal(size=300)


def fitted(x, name, **options):
    return next(iter(mmlfit.fit_distribution(x, name, **options).fits.values()))


def grid(first, second):
    """Every pair from two even axes, and the logarithm of a pair's area."""
    area = np.log((first[1] - first[0]) * (second[1] - second[0]))
    return *(axis.ravel() for axis in np.meshgrid(first, second)), area


def assert_lengths(fit, log_mass, log_likelihood, divergence, within=0.06):
    assert fit.codelength.one_part == pytest.approx(
        -logsumexp(log_mass + log_likelihood), abs=within
    )
    penalty = fit.codelength.assertion + fit.codelength.round_off
    assert penalty == pytest.approx(best_ball(divergence, log_mass).penalty, abs=within)


def test_the_normal_has_its_closed_divergence_and_the_unbiased_variance():
    x = NOISE[:20]
    fit, cell = fitted(x, "normal"), mmlfit.fit_distribution(x, "normal").precision
    loc, log_sd, area = grid(np.linspace(-2, 2, 400), np.linspace(-1.5, 1.5, 400))
    log_mass = stats.norm.logpdf(loc, x.mean(), x.std()) - np.log(SCALE_LOG_WIDTH) + area
    log_likelihood = (stats.norm.logpdf(x[:, None], loc, np.exp(log_sd)) + np.log(cell)).sum(axis=0)
    mean, sd = fit.params.values()
    divergence = 20 * (
        log_sd - np.log(sd) + (sd**2 + (mean - loc) ** 2) / np.exp(2 * log_sd) / 2 - 0.5
    )
    assert_lengths(fit, log_mass, log_likelihood, divergence)
    assert sd == pytest.approx(x.std(ddof=1), rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_normal_on_zeros_and_ones_is_right_down_its_funnel(seed):
    x = NOISE[:100] > 0.5
    fit, ones = fitted(x, "normal", seed=seed), x.sum()
    score, log_sd, area = grid(np.linspace(-1.5, 0.5, 300), np.linspace(-14, 0, 600))
    loc, sd = 0.5 + score * np.exp(log_sd), np.exp(log_sd)
    log_mass = stats.norm.logpdf(loc, x.mean(), x.std()) + log_sd - np.log(SCALE_LOG_WIDTH) + area
    edges = np.arange(-3.5, 5)[:, None]
    cells = np.log(np.diff(stats.norm.cdf(edges, loc, sd), axis=0) + 1e-300)
    own = np.diff(fit.distribution.cdf(edges[:, 0]))
    divergence = 100 * (own @ np.log(own + 1e-300) - own @ cells)
    assert_lengths(fit, log_mass, (100 - ones) * cells[3] + ones * cells[4], divergence, 0.1)


def test_the_pareto_is_near_only_to_those_that_start_lower():
    x = stats.pareto(2).rvs(50, random_state=0)
    found = mmlfit.fit_distribution(x, "pareto")
    fit, (index, start) = found.fits["pareto"], found.params.values()
    assert start == pytest.approx(x.min())
    drop, log_index, area = grid(np.arange(0.5, 1000) / 5000, np.linspace(-0.5, 2, 300))
    scale, b, prior = start * np.exp(-drop), np.exp(log_index), fit.region.problem.threshold
    log_mass = stats.lognorm.logpdf(prior.top - scale, 1, scale=prior.typical) + np.log(scale)
    log_likelihood = (
        50 * (np.log(b * found.precision) + b * np.log(scale)) - (b + 1) * np.log(x).sum()
    )
    divergence = 50 * (np.log(index / b) + b / index - 1 + b * drop)
    assert_lengths(fit, log_mass + area - np.log(SCALE_LOG_WIDTH), log_likelihood, divergence)


def test_the_divergence_is_that_of_the_censored_data():
    times = np.random.default_rng(0).exponential(size=200)
    limit, seen = 0.3, times < 0.3
    found = mmlfit.fit_distribution(
        stats.CensoredData.right_censored(times.clip(0, limit), ~seen), "exponential"
    )
    scale, own = np.exp(np.linspace(-2, 2, 4000)), found.params["scale"]
    log_mass = np.full(4000, np.log(1e-3 / SCALE_LOG_WIDTH))
    log_likelihood = (
        seen.sum() * np.log(found.precision / scale) - times.clip(0, limit).sum() / scale
    )
    divergence = 200 * -np.expm1(-limit / own) * (np.log(scale / own) + own / scale - 1)
    assert_lengths(found.fits["exponential"], log_mass, log_likelihood, divergence)


def test_censored_and_grouped_lifetimes_match_scipys_fit():
    rng = np.random.default_rng(0)
    times, limits = 10 * rng.weibull(1.5, 3000), rng.uniform(0, 25, 3000)
    censored = stats.CensoredData.right_censored(np.minimum(times, limits), times > limits)
    edges = np.array([0, 2, 5, 10, 20, np.inf])
    places = edges.searchsorted(times)
    grouped = stats.CensoredData(interval=np.column_stack([edges[places - 1], edges[places]]))
    for data in (censored, grouped):
        found, (c, _, scale) = mmlfit.fit_distribution(data), stats.weibull_min.fit(data, floc=0)
        assert found.best == "weibull"
        assert found.params == pytest.approx({"c": c, "scale": scale}, rel=0.005)
    table = mmlfit.between(edges[:-1], edges[1:], np.bincount(places)[1:])
    assert mmlfit.fit_distribution(table).scores == pytest.approx(found.scores)


def test_censoring_at_many_limits_keeps_the_information_of_what_was_seen():
    """Each item is inspected once. For a scale, the penalty follows from Fisher's information."""
    rng = np.random.default_rng(0)
    times, visits = rng.exponential(size=2000), rng.uniform(0, 3, 2000)
    alive = times > visits
    fit = fitted(mmlfit.between(visits * alive, np.where(alive, np.inf, visits)), "exponential")
    scaled = visits / fit.params["scale"]
    steps = np.linspace(-0.2, 0.2, 4001)
    divergence = (scaled**2 / np.expm1(scaled)).sum() * steps**2 / 2
    ball = best_ball(divergence, np.full(4001, np.log(1e-4 / SCALE_LOG_WIDTH)))
    assert fit.codelength.round_off == pytest.approx(ball.round_off, abs=0.1)
    assert fit.codelength.assertion == pytest.approx(ball.assertion, abs=0.1)


def test_the_posterior_of_a_binomials_trials_matches_a_sum_over_all():
    x = stats.binom(20, 0.6).rvs(60, random_state=0)
    trials, score = np.meshgrid(np.arange(x.max(), 10 * x.max() + 1), np.linspace(-1, 1, 201))
    chance = x.mean() / trials
    p = expit(logit(chance) + score * x.std() / (x.mean() * (1 - chance)))
    logs = stats.binom.logpmf(x[:, None, None], trials, p).sum(axis=0) - score**2 / 2
    exact = softmax(logsumexp(logs + np.log(np.log1p(1 / trials)), axis=0)).cumsum()
    draws = fitted(x, "binomial").posterior["n"]
    assert (draws[:, None] <= trials[0]).mean(axis=0) == pytest.approx(exact, abs=0.06)


def test_chains_with_no_data_give_back_the_prior():
    """Any slip in a move's Jacobian would tilt it."""
    x = np.concatenate([NOISE[:20], 9 + NOISE[20:40], 20 + NOISE[40:60]])
    problem = fitted(x, "normal mixture", max_components=3).region.problem
    landscape, rng = problem.landscape(problem.observed), np.random.default_rng(0)
    empty = landscape.columns._replace(counts=np.zeros(60))
    landscape = landscape._replace(columns=empty, scales=ScalePrior(-1.0, 1.0, 0.0))
    # This guide lies so far off that none of its moves is taken.
    guide = Guide.of(np.ones(1), np.full((1, 8), 1e3), 1e-6 * np.eye(8)[None])
    start = np.array([[0, 0, -1, 0, 1, 0, 0, 0.0]])
    states = landscape.sweeps(start, guide, 40_000, rng).coordinates[0]
    weights = softmax(np.column_stack([np.zeros(len(states)), states[:, :2]]), axis=1)
    assert np.mean(weights**2) == pytest.approx(1 / 6, abs=0.005)
    assert np.mean(states[:, 2:5] ** 2) == pytest.approx(1, abs=0.06)
    assert states[:, 5:].var(axis=1, ddof=1).mean() == pytest.approx(1, abs=0.06)


def test_the_uniform_closed_forms_match_the_sampler():
    problem = UniformProblem(FAMILIES["uniform"], read_sample(NOISE[:12], None, None))
    analysis = Analysis(problem)
    sampled = analysis.tilted(problem.tightest).ball
    assert problem.ball(problem.tightest).penalty == pytest.approx(sampled.penalty, abs=0.06)
    assert problem.one_part() == pytest.approx(-analysis.posterior.log_z, abs=0.06)


def test_a_mixtures_divergence_matches_plain_integration():
    fit = fitted(np.append(NOISE, 5 + NOISE[:100] / 2), "normal mixture", max_components=2)
    problem, point = fit.region.problem, np.array([0.7, 0.3, 0.1, 4.9, 1.1, 0.55])
    first, second = fit.distribution, problem.distribution(point)
    plain = quad(lambda x: first.pdf(x) * (first.logpdf(x) - second.logpdf(x)), -9, 9)[0]
    assert problem.divergence(fit.region.stated, point[None])[0] == pytest.approx(
        400 * plain, rel=0.03
    )


@pytest.mark.parametrize("tolerance", [None, 0.1])
def test_three_components_match_draws_from_the_prior(tolerance):
    """The draws are from the layout's prior, which shares no code with the chains' coordinates."""
    x = np.concatenate([NOISE[:5], 9 + NOISE[5:10], 20 + NOISE[10:15]])
    found = mmlfit.fit_distribution(x, "normal mixture", max_components=3, tolerance=tolerance)
    fit = found.fits["normal mixture of 3"]
    problem, rng = fit.region.problem, np.random.default_rng(0)
    near = problem.layout.to_latent(np.hstack(list(fit.posterior.values())))
    proposal = stats.multivariate_t(near.mean(axis=0), np.cov(near.T), df=4, seed=rng)
    latent = proposal.rvs(60_000)
    log_mass = stats.norm.logpdf(latent).sum(axis=1) - proposal.logpdf(latent) - np.log(60_000)
    points = problem.layout.from_latent(latent)
    ball = best_ball(problem.divergence(fit.region.stated, points), log_mass)
    one_part = -logsumexp(log_mass + problem.log_likelihood(points))
    length = fit.codelength
    assert length.one_part == pytest.approx(one_part, abs=2 * (tolerance or 0.2))
    assert length.assertion + length.round_off == pytest.approx(
        ball.penalty, abs=2 * (tolerance or 0.2)
    )


DECADES = np.exp(4 * NOISE[:40])


def cube(*axes):
    """Every triple from three even axes, and the logarithm of a triple's volume."""
    volume = np.log([axis[1] - axis[0] for axis in axes]).sum()
    return *(axis.ravel() for axis in np.meshgrid(*axes)), volume


def test_the_gev_is_right_on_values_that_span_many_decades():
    """The grid is over the gap below the least value, where the posterior is no thin sheet."""
    found, data = mmlfit.fit_distribution(DECADES, "gev"), read_sample(DECADES, None, None)
    log_gap, log_scale, log_excess, volume = cube(
        np.linspace(-10, 0, 36), np.linspace(-3, 2, 30), np.linspace(0.3, 2, 30)
    )
    index, scale = 8 * np.tanh(np.exp(log_excess) / 8) - 0.5, np.exp(log_scale)
    loc = DECADES.min() - np.exp(log_gap) + scale / index
    logs = stats.genextreme.logpdf(DECADES[:, None], -index, loc, scale).sum(axis=0)
    logs += stats.norm.logpdf(loc, *data.robust) + stats.norm.logpdf(log_excess, np.log(0.6), 0.7)
    exact = logsumexp(logs + log_gap) + volume + 40 * np.log(found.precision)
    one_part = found.fits["gev"].codelength.one_part
    assert one_part == pytest.approx(np.log(SCALE_LOG_WIDTH) - exact, abs=0.1)


def test_a_threshold_at_a_pole_is_right_and_has_the_ball_of_its_own_point():
    found = mmlfit.fit_distribution(DECADES, "shifted weibull")
    fit, shape = found.fits["shifted weibull"], found.params["c"]
    problem, stated, prior = fit.region.problem, fit.region.stated, fit.region.problem.threshold
    log_gap, log_centre, log_c, volume = cube(
        np.linspace(-30, -4, 50), np.linspace(-2, 5, 22), np.log(shape) + np.linspace(-0.7, 0.7, 22)
    )
    log_mass = log_gap + log_centre + volume - np.log(SCALE_LOG_WIDTH)

    def below(top):
        start, centre = top - np.exp(log_gap), np.exp(log_centre)
        density = stats.lognorm.logpdf(prior.top - start, 1, scale=prior.typical)
        density += stats.norm.logpdf(start + centre, DECADES.mean(), DECADES.std())
        return np.column_stack([start, start + centre, centre / np.exp(log_c)]), log_mass + density

    points, masses = below(DECADES.min())
    logs = stats.weibull_min.logpdf(
        DECADES[:, None], np.exp(log_c), points[:, 0], np.exp(log_centre)
    )
    exact = -logsumexp(masses + logs.sum(axis=0)) - 40 * np.log(found.precision)
    assert fit.codelength.one_part == pytest.approx(exact, abs=0.15)
    points, masses = below(stated[0])
    ball = best_ball(problem.divergence(stated, points), masses)
    assert fit.codelength.assertion + fit.codelength.round_off == pytest.approx(
        ball.penalty, abs=0.15
    )


def test_no_component_sits_on_one_heap_among_many():
    rng = np.random.default_rng(0)
    kinds = np.append(rng.normal(50, 10, 20), rng.normal(150, 25, 30)).round()
    x = rng.choice(kinds, 1000, p=rng.dirichlet(np.ones(50)))
    first, second = (fitted(x, "normal mixture", max_components=3, seed=seed) for seed in (0, 1))
    assert first.params["sd"].min() > np.median(np.diff(np.unique(x)))
    assert first.codelength.one_part == pytest.approx(second.codelength.one_part, abs=1)


@pytest.mark.parametrize("name", ["gev", "shifted weibull"])
def test_an_end_within_a_crowded_lowest_cell_is_right(name):
    """The posterior has a cusp where the end leaves that cell, and no normal fits there."""
    x = np.random.default_rng(0).negative_binomial(0.3, 0.02, 300)
    fit, rng = fitted(x, name), np.random.default_rng(0)
    layout, (values, counts) = fit.region.problem.layout, np.unique(x, return_counts=True)
    near = layout.to_latent(fit._draws)
    proposal = stats.multivariate_t(near.mean(axis=0), 2 * np.cov(near.T), df=3, seed=rng)
    latent = proposal.rvs(8000)
    with np.errstate(all="ignore"):
        law = FAMILIES[name].scipy(**layout.arguments(layout.from_latent(latent)))
        logs = np.log(law.sf(values - 0.5) - law.sf(values + 0.5)) @ counts
    logs += stats.norm.logpdf(latent).sum(axis=1) - proposal.logpdf(latent)
    exact = np.log(8000) - logsumexp(logs[np.isfinite(logs)])
    assert fit.codelength.one_part == pytest.approx(exact, abs=0.25)


def test_zeros_among_unrounded_values_leave_a_lognormal_mixture_smooth():
    """The component for the zeros is narrower than any cell, but the other cells are too thin."""
    x = np.concatenate([np.zeros(5), np.exp(NOISE[:50] / 2), np.exp(5 + NOISE[50:100] / 2)])
    x[5:] = np.repeat(x[5::2], 2)  # Or the zeros would be a spike.
    found = mmlfit.fit_distribution(x, "lognormal mixture", max_components=3)
    fit = found.fits["lognormal mixture of 3"]
    plain = fit.distribution.logpdf(x[5:]).sum() + 100 * np.log(found.precision)
    plain += 5 * fit.distribution.logcdf(found.precision / 2)
    assert fit.region.problem.log_likelihood(fit.region.stated[None]) == pytest.approx(
        plain, abs=0.01
    )


def test_every_seed_finds_the_components_that_sit_on_ties():
    """The times of a drug trial's samples. A rival mode is 4 nats worse."""
    x = np.repeat([10, 15, 20, 30, 45, 60, 75, 90, 120, 150, 180, 240, 300, 360], 6)
    lengths = [fitted(x, "normal mixture", seed=seed).codelength.one_part for seed in range(5)]
    assert np.ptp(lengths) < 2.5


def test_students_t_does_not_collapse_onto_a_tie():
    x = np.append(np.zeros(40), np.exp(3 + NOISE[:22]).round())
    fit, data = fitted(x, "student t"), read_sample(x, None, None)
    loc, log_scale, log_df, volume = cube(
        np.linspace(-1, 1, 41), np.linspace(-7, 2, 30), np.linspace(-5, 1, 20)
    )
    law = stats.t(0.5 + np.exp(log_df), loc, np.exp(log_scale))
    values, counts = np.unique(x, return_counts=True)
    logs = counts @ np.log(law.sf(values[:, None] - 0.5) - law.sf(values[:, None] + 0.5))
    logs += stats.norm.logpdf(loc, *data.robust) + stats.norm.logpdf(log_df, np.log(5))
    exact = np.log(SCALE_LOG_WIDTH) - logsumexp(logs) - volume
    assert fit.codelength.one_part == pytest.approx(exact, abs=0.15)


def test_a_peak_that_stalled_on_a_cusp_is_sought_again():
    """Deaths from terrorism by country. The shifted family is far behind, so its effort is low."""
    x = [0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 12, 14, 17, 26, 47, 73, 122, 264]
    seen = [173, 4, 3, 4, 3, 3, 2, 1, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1]
    quick = mmlfit.fit_distribution(x, ["weibull", "shifted weibull"], weights=seen)
    slow = fitted(x, "shifted weibull", weights=seen, tolerance=0.05).codelength
    assert quick.fits["shifted weibull"].codelength.one_part == pytest.approx(slow.one_part, abs=1)


def test_a_summary_keeps_the_overlapping_cells_that_a_threshold_cuts():
    x = np.random.default_rng(0).lognormal(4, 3.5, 300).round(1)
    fit = fitted(x, "shifted weibull", precision=10)
    problem = fit.region.problem
    whole = problem.observed._replace(tally=problem.whole_tally(read_sample(x, None, 10)))
    lost = problem.energy(whole, fit._draws) + problem.log_likelihood(fit._draws)
    assert problem.observed.tally.size < whole.tally.size
    assert lost.std() < 0.03
