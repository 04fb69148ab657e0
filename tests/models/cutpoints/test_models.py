"""`Steps` and `Bins` through `codelength` and `fit`."""

import pickle
from collections import Counter

import numpy as np
import pytest
from cutpoint_oracles import all_cuts, log_mean, normal_marginal
from reference_cases import check_penalty, penalty_cases
from scipy.special import gammaln
from scipy.stats import dirichlet, lognorm, norm, uniform

import mmlfit
from mmlfit.core.ball import best_ball
from mmlfit.models import Bins, Steps
from mmlfit.models.cutpoints.positions import Positions

RNG = np.random.default_rng(0)
Y = RNG.normal(size=90) + np.repeat([0, 3, 1], 30)
X = np.concatenate([RNG.integers(0, 4, 90), RNG.integers(0, 16, 50)])


@pytest.mark.parametrize("case", penalty_cases("Steps", "Bins"))
def test_reference_penalties(case):
    check_penalty(case)


@pytest.mark.parametrize(
    ("model", "y", "at"),
    [
        (Steps(1, norm(0, 1), lognorm(0.4)), Y[:10], {"cuts": [4], "level": [0, 1], "sd": 1.2}),
        (Steps(2, norm(0, 1), 1), Y[:8], {"cuts": [2, 5], "level": [0, 1, -1]}),
        (Bins(3, cells=16), X[::10], {"cuts": [4, 9], "mass": [0.6, 0.1, 0.3]}),
    ],
)
def test_the_recursion_matches_draws_from_the_prior(model, y, at):
    problem = model.given(y)
    latent = np.random.default_rng(1).normal(size=(200_000, problem.layout.dimension))
    points, stated = problem.layout.from_latent(latent), problem.layout.point(at)
    sampled = best_ball(problem.divergence(stated, points), np.full(200_000, -np.log(200_000)))
    length = mmlfit.codelength(model, y, at=at)
    assert length.assertion + length.round_off == pytest.approx(sampled.penalty, abs=0.04)
    mixture = -np.log(np.exp(problem.log_likelihood(points)).mean())
    assert length.one_part == pytest.approx(mixture, abs=0.04)


def test_one_part_lengths_match_enumeration():
    y, counts = Y[25:35], np.bincount(X, minlength=16)
    steps = log_mean(lambda a, b: normal_marginal(y[a:b], 1.5, 1, 2), 10, 2)
    assert Steps(2, norm(1, 2), 1.5).given(y).one_part() == pytest.approx(-steps)

    def bin_weight(a, b):
        return gammaln(1 + counts[a:b].sum()) - counts[a:b].sum() * np.log(b - a)

    bins = log_mean(bin_weight, 16, 2) + gammaln(3) - gammaln(3 + len(X))
    assert Bins(3, cells=16).given(X).one_part() == pytest.approx(-bins)


def test_the_prior_of_cuts_is_uniform_and_invertible():
    prior = Positions(3, 7)
    cuts = prior.from_latent(np.random.default_rng(2).normal(size=(20_000, 3)))
    seen = Counter(map(tuple, cuts))
    assert set(seen) == set(all_cuts(7, 3))
    np.testing.assert_allclose(list(seen.values()), 1000, rtol=0.12)
    np.testing.assert_array_equal(prior.from_latent(prior.to_latent(cuts)), cuts)


def test_fit_finds_the_steps_and_no_nearby_point_is_shorter():
    model = Steps(2, level=norm(0, 3), sd=1)
    result = mmlfit.fit(model, Y)
    np.testing.assert_allclose(result.params["cuts"], [30, 60], atol=2)
    for nudge in ({"level": result.params["level"] + 0.1}, {"cuts": result.params["cuts"] + 1}):
        assert mmlfit.codelength(model, Y, at=result.params | nudge).total > result.codelength.total
    low, high = result.interval()["level"]
    assert ((low < [0, 3, 1]) & (high > [0, 3, 1])).all()
    assert result.region.sample(5)["cuts"].shape == (5, 2)


def test_default_priors_follow_the_units():
    plain, scaled = (mmlfit.fit(Steps(2), y) for y in (Y, 1e-8 * Y + 1e-3))
    np.testing.assert_array_equal(plain.params["cuts"], scaled.params["cuts"])
    assert scaled.params["sd"] == pytest.approx(1e-8 * plain.params["sd"], rel=1e-3)
    assert scaled.codelength.total - 90 * np.log(1e-8) == pytest.approx(
        plain.codelength.total, abs=0.02
    )


@pytest.mark.parametrize(
    ("model", "y", "drawn"), [(Steps(1, sd=1), Y[:60], True), (Bins(2, cells=16), X, False)]
)
def test_a_fit_pickles_with_its_data_only_to_draw_them(model, y, drawn):
    small, large = (pickle.dumps(mmlfit.fit(model, np.repeat(y, times))) for times in (1, 100))
    assert len(large) < len(small) + (10 + 100 * drawn) * y.nbytes
    again = pickle.loads(large)
    assert again.region.sample(3)["cuts"].shape == (3, 1)
    assert np.size(again.simulate()) == 100 * len(y)


def test_compare_picks_the_number_of_cuts():
    assert mmlfit.compare({k: Steps(k, norm(0, 20), 1) for k in range(4)}, Y).best == 2
    assert mmlfit.compare({k: Bins(k, cells=16) for k in range(1, 5)}, X).best == 2


def test_known_cuts_cost_nothing_to_place():
    at = {"cuts": [30], "level": [0, 30]}
    known, free = (
        mmlfit.codelength(Steps(1, norm(0, 20), 1, cuts=cuts), Y, at=at) for cuts in ([30], None)
    )
    assert free.total - known.total == pytest.approx(np.log(89), abs=1e-3)


def test_other_priors_fall_to_the_general_sampler():
    steps = mmlfit.fit(Steps(1, level=uniform(-3, 9), sd=1), Y[:60])
    assert steps.params["cuts"] == pytest.approx([30], abs=1)
    assert mmlfit.fit(Bins(2, 16, mass=dirichlet([2, 2])), X).params["cuts"] == [4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Steps(-1), "whole number"),
        (lambda: mmlfit.fit(Steps(3), [1, 2, 3]), "need more than 3 values"),
        (lambda: mmlfit.codelength(Steps(1, sd=1), Y, {"cuts": [90], "level": [0, 1]}), "1 to 89"),
        (lambda: Bins(5, cells=4), "at least 5"),
        (lambda: Bins(2, cells=4, cuts=[1, 2]), "must be 1 places"),
        (lambda: mmlfit.fit(Bins(2, cells=4), [0, 4]), "from 0 to 3"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
