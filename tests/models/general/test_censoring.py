"""Censored and grouped data, against SciPy, closed forms and plain sums."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import quad
from scipy.special import rel_entr
from scipy.stats import CensoredData, lognorm, loguniform, norm, weibull_min

import mmlfit
from mmlfit.core.ball import best_ball
from mmlfit.inference.analysis import bind
from mmlfit.models import ARMA, Exponential, Linear, Model, Normal, Poisson
from mmlfit.models.general.censoring import Censoring

WEIBULL = Model(weibull_min, c=lognorm(1), scale=loguniform(0.1, 100))
LIVES = 3 * np.random.default_rng(0).weibull(2, 200)
STOPS = np.random.default_rng(1).uniform(0, 6, 200)
FOLLOWED = CensoredData.right_censored(np.minimum(LIVES, STOPS), LIVES > STOPS)
POINTS = np.array([[2, 3.0], [1.7, 3.3]])
STATED, OTHER = (weibull_min(c, scale=scale) for c, scale in POINTS)


def test_the_likelihood_is_scipys():
    data = CensoredData([1.0, 2, 2], left=[0.5], right=[3, 4, 4], interval=[[1, 2.5], [0, 9]])
    expected = [weibull_min._penalized_nnlf((c, 0, scale), data) for c, scale in POINTS]
    assert -bind(WEIBULL, data, None, None).log_likelihood(POINTS) == pytest.approx(expected)


def test_a_test_that_stops_at_one_time_has_the_length_of_its_closed_form():
    prior, stop, rate = loguniform(0.01, 10), 1.5, 0.2
    data = CensoredData.right_censored(np.minimum(LIVES, stop), stop < LIVES)
    ratio = prior.ppf((np.arange(200_000) + 0.5) / 200_000) / rate
    divergence = 200 * -np.expm1(-rate * stop) * (ratio - 1 - np.log(ratio))
    penalty = best_ball(divergence, np.full(200_000, -np.log(200_000))).penalty
    likelihood = (stop >= LIVES).sum() * np.log(rate) - rate * np.minimum(LIVES, stop).sum()
    length = mmlfit.codelength(Exponential(prior), data, at={"rate": rate})
    assert length.total == pytest.approx(penalty - likelihood, abs=0.002)


def test_the_divergence_under_random_censoring_is_that_of_the_observed_pairs():
    times, censored = np.minimum(LIVES, STOPS), LIVES > STOPS
    staying = stats.ecdf(CensoredData.right_censored(times, ~censored)).sf
    edges = np.concatenate([[0], np.sort(times[censored]), [20]])
    chances = staying.evaluate(edges[:-1])

    def ratio(x):
        return STATED.pdf(x) * (STATED.logpdf(x) - OTHER.logpdf(x))

    nodes, weights = np.polynomial.legendre.leggauss(30)
    halves = np.diff(edges)[:, None] / 2
    exact = chances @ (ratio(edges[:-1, None] + halves * (1 + nodes)) * halves) @ weights
    stopped = -np.diff(chances) @ rel_entr(STATED.sf(edges[1:-1]), OTHER.sf(edges[1:-1]))
    found = bind(WEIBULL, FOLLOWED, None, None).divergence(POINTS[0], POINTS)
    assert found == pytest.approx([0, 200 * (exact + stopped)], rel=0.01, abs=1e-6)


def test_a_detection_limit_hides_what_lies_below_it():
    data = CensoredData.left_censored(np.maximum(LIVES, 2), LIVES < 2)
    above = quad(lambda x: rel_entr(STATED.pdf(x), OTHER.pdf(x)), 2, 20)[0]
    expected = 200 * (above + rel_entr(STATED.cdf(2), OTHER.cdf(2)))
    found = bind(WEIBULL, data, None, None).divergence(POINTS[0], POINTS[1:])
    assert found == pytest.approx([expected], rel=0.001)


def test_a_frequency_table_is_multinomial_and_equals_its_rows():
    edges, counts = np.array([0, 0.7, 1.1, 2.3, 5.1, 7.9, np.inf]), [20, 50, 0, 60, 12, 0]
    table = mmlfit.between(edges[:-1], edges[1:], counts)
    rows = CensoredData.interval_censored(*np.repeat([edges[:-1], edges[1:]], counts, axis=1))
    own, other = np.diff(STATED.cdf(edges)), np.diff(OTHER.cdf(edges))
    for data in (table, rows):
        problem = bind(WEIBULL, data, None, None)
        assert problem.n == 142
        assert problem.log_likelihood(POINTS)[0] == pytest.approx(np.log(own) @ counts)
        expected = 142 * rel_entr(own, other).sum()
        assert problem.divergence(POINTS[0], POINTS)[1] == pytest.approx(expected, rel=1e-6)


def test_one_inspection_each_gives_a_sum_of_binary_divergences():
    failed = LIVES < STOPS
    data = mmlfit.between(np.where(failed, 0, STOPS), np.where(failed, STOPS, np.inf))
    terms = rel_entr(STATED.cdf(STOPS), OTHER.cdf(STOPS))
    terms += rel_entr(STATED.sf(STOPS), OTHER.sf(STOPS))
    found = bind(WEIBULL, data, None, None).divergence(POINTS[0], POINTS)
    assert found == pytest.approx([0, terms.sum()], rel=0.002, abs=1e-9)


@pytest.mark.parametrize(("gap", "count"), [(0.3, 30), (1, 8), (2, 3)])
def test_irregular_visits_give_nearly_the_divergence_of_their_whole_schedules(gap, count):
    """A fifth of the divergence is a tenth of a nat for each parameter."""
    visits = np.random.default_rng(2).exponential(gap, (200, count)).cumsum(axis=1)
    visits = np.column_stack([np.zeros(200), visits, np.full(200, np.inf)])
    rows, after = np.arange(200), (visits < LIVES[:, None]).sum(axis=1)
    data = mmlfit.between(visits[rows, after - 1], visits[rows, after])
    own, other = (-np.diff(law.sf(visits)) for law in (STATED, OTHER))
    found = bind(WEIBULL, data, None, None).divergence(POINTS[0], POINTS[1:])
    assert found == pytest.approx([rel_entr(own, other).sum()], rel=0.2)


@pytest.mark.parametrize(
    ("model", "table", "cdf", "outside"),
    [
        (
            Exponential(),
            ([0, 1, 3], [1, 3, np.inf]),
            lambda rate: stats.expon.cdf([0, 1, 3, np.inf], 0, 1 / rate),
            (-np.inf, 0),
        ),
        (
            Model(stats.binom, n=6, p=stats.uniform()),
            ([0, 2, 5], [1, 4, 6]),
            lambda p: stats.binom.cdf([-1, 1, 4, 6], 6, p),
            (7, np.inf),
        ),
    ],
)
def test_a_cell_outside_the_support_is_empty(model, table, cdf, outside):
    points = np.array([[0.7], [0.75]])
    problem = bind(model, mmlfit.between(*table, [10, 20, 30]), None, None)
    expected = 60 * rel_entr(np.diff(cdf(0.7)), np.diff(cdf(0.75))).sum()
    assert problem.divergence(points[0], points)[1] == pytest.approx(expected)
    with pytest.raises(ValueError, match="impossible"):
        mmlfit.fit(model, mmlfit.between([1, outside[0]], [1, outside[1]]))


def test_counts_with_an_open_last_class():
    table = mmlfit.between([0, 1, 2, 3], [0, 1, 2, np.inf], [30, 40, 20, 15])
    own, other = (np.diff(np.r_[0, stats.poisson.cdf([0, 1, 2], mu), 1]) for mu in (1.2, 1.5))
    problem, points = bind(Poisson(), table, None, None), np.array([[1.2], [1.5]])
    assert problem.log_likelihood(points)[0] == pytest.approx(np.log(own) @ table.counts)
    assert problem.divergence(points[0], points)[1] == pytest.approx(
        105 * rel_entr(own, other).sum()
    )


@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from([0, 1, 3, np.inf, -np.inf]))))
def test_no_value_has_more_than_one_report(rows):
    starts, widths = np.transpose([(2, 0), (3, 1), *rows]).astype(float)
    low, high = np.sort([starts, starts + widths], axis=0)
    design, x = Censoring.of(low, high, np.ones(len(low))), np.arange(-1, 11, 0.5) + 0.25
    within = (design.low < x[:, None]) & (x[:, None] < design.high)
    assert within @ design.chance + design.exact_at(x) == pytest.approx(1, abs=0.02)


def test_fits_agree_with_maximum_likelihood_and_are_ranked():
    table = mmlfit.compare({"weibull": WEIBULL, "waits": Exponential(), "bell": Normal()}, FOLLOWED)
    c, _, scale = weibull_min.fit(FOLLOWED, floc=0)
    assert table.best == "weibull"
    assert table.fits["weibull"].params == pytest.approx({"c": c, "scale": scale}, rel=0.02)
    assert list(table.fits["bell"].params.values()) == pytest.approx(norm.fit(FOLLOWED), rel=0.02)
    assert pickle.loads(pickle.dumps(table)).to_dict() == table.to_dict()


def test_censored_rows_keep_their_covariates():
    x = np.linspace(-1, 1, 60)
    y = 1 + 2 * x + 0.3 * np.random.default_rng(0).normal(size=60)
    X, low = np.vander(x, 2), np.where(y < 1, -np.inf, y)
    result = mmlfit.fit(Linear(X), mmlfit.between(low, np.maximum(y, 1)))
    assert result.params["coef"] == pytest.approx([2, 1], abs=0.25)
    assert "at most" in result.plot().axes[0].get_legend_handles_labels()[1]
    with pytest.raises(ValueError, match="keeps their order"):
        mmlfit.fit(Linear(X), CensoredData.left_censored(np.maximum(y, 1), y < 1))


def test_data_that_are_not_censored_are_plain():
    assert mmlfit.fit(Normal(), CensoredData(LIVES)).params == mmlfit.fit(Normal(), LIVES).params


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mmlfit.fit(ARMA(1, 0), FOLLOWED), "takes no censored"),
        (lambda: mmlfit.encode(WEIBULL, FOLLOWED, precision=0.1), "not censored"),
        (lambda: mmlfit.between([2], [1]), "must not exceed"),
        (lambda: mmlfit.between([1, np.nan], [2, 3]), "missing value"),
        (lambda: mmlfit.between([-np.inf], [np.inf]), "one end must be finite"),
        (lambda: mmlfit.between([1], [2], [0.5]), "counts must be whole"),
        (lambda: mmlfit.between([1], [2, 3]), "equally long"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
