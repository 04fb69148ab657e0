import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from mmlfit.core.ensemble import Ensemble
from mmlfit.core.length import Codelength
from mmlfit.core.mixture import Mixture, Student
from mmlfit.core.score import Candidate, candidates_table


def candidate(model, mml08, one_part=0.0, cost=0.0):
    return Candidate(f"model {model}", cost, Codelength(0.0, mml08, 0.0, one_part), model)


ENSEMBLE = Ensemble.of(
    [candidate(10, 5 + math.log(3)), candidate(1e9, 30), candidate(2, 4, cost=1)]
)


def test_the_average_follows_the_weights_and_leaves_out_the_negligible():
    assert [one.model for one in ENSEMBLE.candidates] == [2, 10, 1e9]
    assert ENSEMBLE.shares == pytest.approx((0.75, 0.25, 0))
    assert ENSEMBLE.mean(lambda model: model) == pytest.approx(4)


def test_a_value_that_all_share_stays_exact():
    assert ENSEMBLE.mean(lambda model: np.array([0.1])) == 0.1


def test_a_filter_shares_out_what_it_removes():
    assert ENSEMBLE.where(lambda model: model > 2).members == [(1, 10)]
    assert ENSEMBLE.where(lambda model: model > 10) is None


def test_each_row_of_the_table_adds_up():
    ranked = Ensemble.of([candidate(1, 3, 9, cost=2), candidate(2, 7, 6, cost=1)]).candidates
    rows = [re.findall(r"\d+\.\d\d", line) for line in candidates_table(ranked).split("\n")[2:4]]
    assert rows == [
        ["8.00", "1.00", "7.00", "0.00", "6.00"],
        ["11.00", "2.00", "3.00", "0.00", "9.00"],
    ]


DEVIATIONS = 1e-4  # The manual promises quantiles to so many standard normal deviations.
PART = st.tuples(st.floats(0.01, 1), st.floats(-50, 50), st.floats(0.01, 30), st.floats(1, 99))


@given(st.lists(PART, min_size=1, max_size=5), st.floats(0.001, 0.999))
def test_a_mixture_has_the_stated_chance_below_its_quantile(parts, chance):
    shares, centres, scales, freedoms = np.array(parts).T
    shares /= shares.sum()

    def below(value):
        return shares @ stats.t.cdf(value, freedoms, centres, scales)

    laws = [Student(np.array([centre]), np.array([sd]), df) for _, centre, sd, df in parts]
    found = Mixture(list(zip(shares, laws, strict=True))).quantiles(np.array([chance]))[0, 0]
    slow = optimize.brentq(lambda value: below(value) - chance, -1e6, 1e6)
    assert stats.norm.ppf(below(found)) == pytest.approx(
        stats.norm.ppf(below(slow)), abs=DEVIATIONS
    )


def test_quantiles_hold_among_parts_that_are_far_apart_and_of_very_unlike_widths():
    rng, chances = np.random.default_rng(0), np.array([0.001, 0.025, 0.5, 0.9, 0.9995])
    for _ in range(20):
        centres, scales = 30 * rng.normal(size=(5, 40)), 10 ** rng.uniform(-3, 2, (5, 40))
        laws = map(Student, centres, scales, [1, 3, 30, 500, 500])
        mixture = Mixture(list(zip(rng.dirichlet([0.3] * 5), laws, strict=True)))
        found = stats.norm.ppf(mixture.cdf(mixture.quantiles(chances)))
        assert np.abs(found - stats.norm.ppf(chances)[:, None]).max() < DEVIATIONS


class Counts:
    def __init__(self, *rates):
        self.cdf = stats.poisson(rates).cdf
        self.quantiles = lambda chances: stats.poisson(rates).ppf(chances[:, None])


@given(st.floats(0.01, 30), st.floats(0.01, 30), st.floats(0.05, 0.95))
def test_a_mixture_of_counts_has_its_quantiles_at_the_steps(first, second, share):
    mixture = Mixture([(share, Counts(first, 0.01)), (1 - share, Counts(second, 20))])
    chances, below = np.array([0.0251, 0.501, 0.9751]), mixture.cdf(np.arange(99.0)[:, None])
    expected = (below < chances[:, None, None]).sum(axis=1)
    np.testing.assert_array_equal(np.round(mixture.quantiles(chances)), expected)


@pytest.mark.parametrize("freedom", [1, 3, 20, 75.5, 1e7])
def test_students_tabulated_cdf_is_scipys(freedom):
    law, values = Student(np.ones(1), np.full(1, 2.0), freedom), np.linspace(-7, 1, 400)[:, None]
    expected = stats.norm.ppf(stats.t.cdf(values, freedom, 1, 2))
    np.testing.assert_allclose(stats.norm.ppf(law.cdf(values)), expected, atol=DEVIATIONS)
    np.testing.assert_allclose(law.cdf(2 - values), 1 - law.cdf(values))
    assert np.isnan(law.cdf(np.array([np.nan])))
    assert law.cdf(np.repeat([-np.inf, np.inf], 200))[[0, -1]].tolist() == [0, 1]
