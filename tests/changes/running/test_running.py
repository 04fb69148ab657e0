"""The filter, the gains of cuts and the message, against dense algebra."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from scipy.special import logsumexp

from mmlfit import ChangePoints
from mmlfit.changes.cut_code import CutCode
from mmlfit.changes.running.families import kind_costs, running_costs
from mmlfit.changes.running.kalman import filtered, mean_states
from mmlfit.changes.running.memory import shape_cost
from mmlfit.changes.running.moves import POOL
from mmlfit.changes.running.prices import cut_costs
from mmlfit.changes.running.records import BLURRED, CURVING, STUDENT, noise_terms
from mmlfit.changes.running.turns import HELD, surveyed, take_turn
from mmlfit.changes.running.weights import tail_cost
from mmlfit.core.ball import transform_ball
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.kernels.tails import STUDENT_TAILS

ROW = np.arange(60)
NOISE = np.random.default_rng(5).normal(size=(3, 60))
WALK = NOISE[0].cumsum()
CASES = {
    "no change": (NOISE[0], None, {"n_changes": 0}),
    "a step": (NOISE[0] + 3 * (ROW >= 25), None, {"n_changes": 1}),
    "a weak step": (NOISE[0] + 0.8 * (ROW >= 25), None, {"segments": "level", "n_changes": 1}),
    "a bend": (NOISE[0] + np.abs(ROW - 25) / 3, None, {}),
    "a jump in a walk": (WALK + 15 * (ROW >= 25), None, {}),
    "a bend in a walk": (WALK + 3 * np.maximum(ROW - 25, 0), None, {"n_changes": 1}),
    "two bends": (NOISE[0] + np.abs(np.abs(ROW - 30) - 12), None, {"segments": "bend"}),
    "gaps": (np.where(ROW % 7 == 3, np.nan, WALK + 15 * (ROW >= 25)), None, {}),
    "a coefficient": (NOISE[0] + NOISE[1] * (1 + 3 * (ROW >= 25)), NOISE[1:].T, {}),
}


def best_fit(y, X, options):
    return ChangePoints(**options).fit(y, X).result_.finalists[0]


def noise_covariance(fit, state=None):
    state, ticks = state or fit.state, fit.data.positions()
    last, before, blur, turn, own, apart = noise_terms(state.memory, state.shape[0])
    lags = [own, apart]
    while len(lags) <= ticks[-1]:
        lags.append(last * lags[-1] + before * lags[-2])
    ramps = np.maximum(ticks[:, None] - np.arange(1, ticks[-1] + 1), 0)
    whole = toeplitz(lags)[np.ix_(ticks, ticks)] + blur * np.eye(len(ticks))
    return state.variance[0, 0] * (whole + turn * ramps @ ramps.T)


def design(fit, cuts, kinds=None):
    """Columns whose coefficients are standard normal."""
    course, ticks, widths = fit.course, fit.data.positions(), fit.state.widths[0]

    def columns(since):
        return np.column_stack([1 + 0 * ticks, ticks - since, 0 * ticks, 0 * ticks, course.design])

    first = columns(0) * np.sqrt(course.start[0] * np.maximum(widths, widths > 0))
    tilt = np.sqrt(course.start[0, 1] * (widths[1] > 0))
    first[:, 1] = ticks * np.sqrt(course.start[0, 1] * max(widths[1] - 1, 0))
    parts = [first, tilt * (ticks[:, None] - course.span / 2)]
    for cut, kind in zip(cuts, kinds or fit.survey.kinds, strict=True):
        sd = np.sqrt(course.change[0] * widths) * course.moved[kind // 2]
        parts.append(columns(ticks[cut]) * sd * (ticks >= ticks[cut])[:, None])
    return np.hstack(parts)


def dense_transform(fit, values, b, shift):
    """ln E exp(-b D) over cuts, means and the scale, with ``shift`` rows of expected noise."""
    n, root = fit.data.n, np.linalg.cholesky(noise_covariance(fit))
    target, terms = np.linalg.solve(root, values), []
    logs = np.linspace(-0.7, 0.7, 57)
    precision = np.multiply.outer(b, np.exp(-2 * logs))[..., None]
    for cuts in combinations(range(2, n - 1), len(fit.cuts)):
        if (
            np.diff([0, *cuts]).min(initial=2) >= 2
            and np.abs(cuts - fit.cuts).sum() < 40 / max(len(cuts), 1) ** 2
        ):
            axes, sizes, _ = np.linalg.svd(np.linalg.solve(root, design(fit, cuts)), False)
            parts, wide = (target @ axes) ** 2, 1 + precision * sizes**2
            squares = target @ target - parts.sum() + (parts / wide).sum(axis=2) + shift
            terms.append(-(precision[..., 0] * squares + np.log(wide).sum(axis=2)) / 2)
    total = np.array(terms) - np.multiply.outer(b, n * logs - shift / 2)
    top = total.real.max()
    scale = np.log(0.025 / SCALE_LOG_WIDTH) - fit.cut_costs.placings
    return np.log(np.exp(total - top).sum(axis=(0, 2))) + top + scale


@pytest.mark.parametrize("memory", range(CURVING + 1))
@pytest.mark.parametrize("case", ["gaps", "a coefficient", "two bends"])
def test_the_filter_and_smoother_match_dense_algebra(case, memory):
    fit = best_fit(*CASES[case])
    state = fit.state._replace(memory=memory, shape=np.array([[0.9, -0.4, 0]]))
    columns, y = design(fit, fit.cuts), fit.course.value[0]
    whole = noise_covariance(fit, state) + columns @ columns.T
    expected = np.linalg.slogdet(whole)[1], y @ np.linalg.solve(whole, y)
    assert filtered(fit.course, state, 1.0) == pytest.approx(expected)
    means = columns @ columns.T @ np.linalg.solve(whole, y)
    assert mean_states(fit.course, state, 1.0)[0][0] == pytest.approx(means, abs=1e-8)


def test_narrow_shifts_leave_the_first_level_its_width():
    fit = best_fit(ROW // 6 * 10 + NOISE[0], None, {"segments": "level", "n_changes": 9})
    assert fit.state.widths[0, 0] < 1
    columns, y = design(fit, fit.cuts), fit.course.value[0]
    whole = noise_covariance(fit) + columns @ columns.T
    expected = np.linalg.slogdet(whole)[1], y @ np.linalg.solve(whole, y)
    assert filtered(fit.course, fit.state, 1.0) == pytest.approx(expected)


@pytest.mark.parametrize("case", ["a step", "a bend in a walk", "gaps", "a coefficient"])
def test_a_cut_has_the_weight_of_each_place(case):
    fit = best_fit(*CASES[case])
    y, noise, places = fit.course.value[0], noise_covariance(fit), np.arange(2, fit.data.n - 1)
    tried = (design(fit, [place]) for place in places)
    weights = np.array([stats.multivariate_normal(cov=noise + x @ x.T).logpdf(y) for x in tried])
    weights -= weights[fit.cuts[0] - 2]
    assert fit.survey.profile[0, places] == pytest.approx(weights, abs=1e-6)
    assert fit.survey.looseness == pytest.approx([logsumexp(weights)], abs=1e-4)


@pytest.mark.parametrize("case", ["a bend in a walk", "a coefficient"])
def test_an_interval_weighs_every_kind_of_cut_at_each_place(case):
    fit = best_fit(*CASES[case])
    y, noise, places = fit.course.value[0], noise_covariance(fit), np.arange(2, 59, 7)
    costs = fit.state.kind_costs

    def weight(columns):
        return stats.multivariate_normal(cov=noise + columns @ columns.T).logpdf(y)

    kinds = np.flatnonzero(costs < np.inf)
    weights = [[weight(design(fit, [at], [kind])) - costs[kind] for at in places] for kind in kinds]
    pooled = surveyed(fit.course, fit.state, fit.parts, POOL).profile
    assert np.ptp(pooled[0, places] - logsumexp(weights, axis=0)) < 1e-6


@pytest.mark.parametrize("memory", range(1, CURVING + 1))
def test_the_climb_ends_near_the_best_memory_on_a_grid(memory):
    rng = np.random.default_rng(memory)
    y = lfilter([1], [1, -1.3, 0.4], rng.normal(size=300)) + rng.normal(size=300)
    fit = best_fit(y, None, {"segments": "line", "noise": "autocorrelated", "n_changes": 0})
    state = fit.state._replace(memory=memory, shape=np.array([[0.5, -0.5 * (memory > 1), 0]]))
    take_turn(fit.course, state, fit.parts, False, HELD)

    def length(across, up):
        shape = state.shape + np.array([across, up * (memory > 1), 0])
        trials = (
            state._replace(shape=shape, variance=state.variance * factor)
            for factor in np.geomspace(0.6, 1.6, 15)
        )
        return min(sum(filtered(fit.course, one, 1.0)) / 2 for one in trials) + shape_cost(
            memory, shape[0], 300
        )

    moves = np.linspace(-0.3, 0.3, 7)
    # A fit ends once a turn promises under 0.4 nats.
    assert length(0, 0) < min(length(*move) for move in product(moves, moves)) + 0.4


def test_a_misplaced_cut_is_not_credited_with_what_moving_would_gain():
    fit = best_fit(*CASES["a step"])
    moved = fit.state._replace(kinds=np.roll(fit.state.kinds, 15))
    looseness = take_turn(fit.course, moved, fit.parts, True, HELD).survey.looseness
    assert looseness == pytest.approx(fit.survey.looseness, abs=0.05)


@pytest.mark.parametrize("case", CASES)
def test_the_message_matches_the_definition(case):
    fit = best_fit(*CASES[case])
    assert not fit.family.tails
    ours, y, noise = fit.message.length(exact=True), fit.course.value[0], noise_covariance(fit)
    means = mean_states(fit.course, fit.state, 1.0)[0][0]
    ball = transform_ball(lambda b: dense_transform(fit, means, b, fit.data.n), 1e-2, 32)
    stated = stats.multivariate_normal(means, noise).logpdf(y) + fit.data.log_cell
    constant = stats.multivariate_normal(cov=noise).logpdf(0 * y) + fit.data.log_cell
    one_part = -dense_transform(fit, y, np.ones(1), 0)[0] - constant
    # The manual's figure, and errors that are honest.
    assert abs(ours.total - ball.penalty + stated) <= min(ours.error, 0.3)
    assert abs(ours.one_part - one_part) <= min(ours.one_part_error, 0.3)


def test_the_likelihood_under_heavy_tails_is_students():
    y = np.random.default_rng(0).standard_t(2, 200) + 4 * (np.arange(200) >= 90)
    fit = best_fit(y, None, {})
    assert fit.family.tails == STUDENT
    params, means = fit.segmentation().params, mean_states(fit.course, fit.state, 1.0)[0][0]
    residual = (fit.course.value[0] - means) * fit.data.unit
    exact = stats.t(params["degrees_of_freedom"], scale=params["sd"]).logpdf(residual).sum()
    assert fit.message.log_likelihood == pytest.approx(exact, abs=0.25)


@pytest.mark.parametrize("columns", [1, 2])
def test_a_season_adds_its_transform_at_1_to_the_quick_length(columns):
    y = NOISE[:columns].T.cumsum(axis=0) + 5 * np.sin(ROW * np.pi / 6)[:, None]
    fit = best_fit(y, None, {"season_length": 12})
    without = fit.turn.one_part + fit.cut_costs.placings - fit.data.log_cell
    assert fit.data.rewriting.seasons[0].blocks is None
    assert fit.one_part == pytest.approx(without - fit.shared_log_z(np.ones(1))[0], abs=1e-9)


def test_the_codes_of_families_and_of_kinds_obey_kraft():
    costs = running_costs("auto", "auto")
    assert np.exp(-np.array(list(costs.values()))).sum() == pytest.approx(1)
    assert any(family.memory == BLURRED for family in costs)
    for family in costs:
        for regressors in 0, 1, 3:
            assert np.exp(-kind_costs(family, regressors)).sum() == pytest.approx(1)


@pytest.mark.parametrize("memory", [1, 4, 30, np.inf])
def test_the_code_of_the_number_of_cuts_obeys_kraft_in_any_memory(memory):
    for family in running_costs("auto", "auto"):
        code = cut_costs(CutCode(600, 2, 0.42), family, memory, 0).code
        assert sum(np.exp(-code.number_cost(k)) for k in range(300)) == pytest.approx(1, abs=1e-3)


def test_the_code_for_crowds_sums_to_1_and_its_relief_is_what_a_cut_is_spared():
    plain = CutCode(20_000, 2, 0.42)
    code = plain._replace(crowds=True)
    # The chance of over 399 cuts is a hundredth of the crowds' 0.05.
    total = sum(np.exp(-code.number_cost(k)) for k in range(400))
    assert total == pytest.approx(1 - 5e-4, abs=1e-9)
    spared = np.diff([plain.number_cost(k) - code.number_cost(k) for k in range(40)])
    assert [code.relief(k) for k in range(1, 40)] == pytest.approx(spared, abs=1e-9)


@pytest.mark.parametrize("rows", [8, 40, 1000])
def test_the_code_of_tails_obeys_kraft(rows):
    assert sum(np.exp(-tail_cost(tail, rows)) for tail in range(STUDENT_TAILS)) == pytest.approx(1)


def steps_in_correlated_noise(rng):
    means = np.repeat(rng.choice([-4, 4], 15).cumsum(), rng.integers(40, 80, 15))
    return means + lfilter([1], [1, -0.7], rng.normal(size=len(means)))


@pytest.mark.parametrize(
    ("draw", "fewest", "most"),
    [
        (steps_in_correlated_noise, 12, 16),
        (lambda rng: rng.normal(30 * np.linspace(-1, 1, 100) ** 2), 0, 0),
    ],
    ids=["close steps in correlated noise", "a steep parabola"],
)
def test_the_number_of_changes_is_mostly_right(draw, fewest, most):
    found = [len(ChangePoints().fit_predict(draw(np.random.default_rng(i)))) for i in range(10)]
    assert sum(fewest <= count <= most for count in found) >= 9
