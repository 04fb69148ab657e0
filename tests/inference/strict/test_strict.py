import json
import math
import pickle
from dataclasses import FrozenInstanceError
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import quad
from scipy.special import entr, gammaln, xlogy

import mmlfit
from mmlfit import strict_mml
from mmlfit.inference.strict import count_vectors, local
from mmlfit.models import ARMA, Bernoulli, Bins, Categorical, Exponential, Model, Normal, Poisson

REFERENCE = json.loads((Path(__file__).parents[2] / "reference" / "strict.json").read_text())
# The manual stands 8,192 points for a prior. Even plain random ones would give a mean to this.
SAMPLED = 1 / math.sqrt(8192)
# What the manual says that the excess tends to, with one parameter.
LIMIT = math.log(math.pi * math.e / 6) / 2
shapes = st.floats(0.3, 30)


def slow_intervals(mass, detail):
    """The least expected length over all interval partitions, with no pruning."""
    best, t = [0.0], np.arange(len(mass))
    for end in range(1, len(mass) + 1):
        q = np.cumsum(mass[:end][::-1])[::-1]
        mean = np.cumsum((mass * t)[:end][::-1])[::-1] / q
        best.append(np.min(best + entr(q) + q * detail(mean)))
    return best[-1]


def bernoulli_detail(n):
    return lambda mean: n * (entr(mean / n) + entr(np.maximum(1 - mean / n, 0)))


def slow_partitions(counts, mass):
    """The least expected length over all partitions, by recursion on subsets."""
    cost, best = {}, {0: 0.0}
    for subset in range(1, 1 << len(mass)):
        inside = mass * (subset >> np.arange(len(mass)) & 1)
        sums = inside @ counts
        cost[subset] = entr(inside.sum()) - xlogy(sums, sums / sums.sum()).sum()
        best[subset], cell = math.inf, subset
        while cell:
            best[subset] = min(best[subset], cost[cell] + best[subset ^ cell])
            cell = (cell - 1) & subset
    return best[subset]


@pytest.mark.parametrize(("n", "length"), REFERENCE["bernoulli_uniform_prior"].items())
def test_bernoulli_reference(n, length):
    code = strict_mml(Bernoulli(stats.beta(1, 1)), int(n))
    assert code.expected_length == pytest.approx(length, abs=1e-8)
    assert code.exact


def test_the_cells_of_100_trials_are_the_published_ones_or_their_mirror():
    lows = [0, 1, 7, 18, 33, 50, 67, 82, 94, 100]
    cells = strict_mml(Bernoulli(), 100).cells
    assert lows in ([cell.low for cell in cells], [100 - cell.high for cell in cells[::-1]])


@pytest.mark.parametrize(("n", "length"), REFERENCE["three_outcomes_uniform_prior"].items())
def test_three_outcomes_reference(n, length):
    code = strict_mml(Categorical(3), int(n))
    assert code.expected_length == pytest.approx(length, abs=1e-8)
    assert code.exact


@pytest.mark.parametrize(
    ("case", "model"),
    [
        ("normal_mean", Normal(mean=stats.norm(0, 2), sd=1)),
        ("exponential_rate", Exponential(rate=stats.gamma(2, scale=1))),
    ],
)
def test_continuous_reference(case, model):
    code = strict_mml(model, 1)
    assert code.cuts == pytest.approx(REFERENCE[case]["cuts"], rel=1e-6)
    assert code.excess == pytest.approx(REFERENCE[case]["excess_over_one_part"], abs=1e-9)
    assert not code.exact


@given(shapes, shapes, st.integers(1, 500))
@example(20, 1.01, 209)  # Its last cell holds one value, and its mean rounds up.
def test_pruning_keeps_the_optimum(a, b, n):
    mass = stats.betabinom(n, a, b).pmf(np.arange(n + 1))
    code = strict_mml(Bernoulli(stats.beta(a, b)), n)
    assert code.expected_length == pytest.approx(
        slow_intervals(mass, bernoulli_detail(n)), abs=1e-8
    )


def test_a_prior_that_is_not_conjugate():
    prior, n = stats.triang(0.3), 12

    def density(p, s):
        return math.comb(n, s) * p**s * (1 - p) ** (n - s) * min(p / 0.15, (1 - p) / 0.35)

    mass = np.array([quad(density, 0, 1, (s,), points=[0.3])[0] for s in range(n + 1)])
    wanted = slow_intervals(mass, bernoulli_detail(n))
    assert strict_mml(Bernoulli(prior), n).expected_length == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(("shape", "scale", "n"), [(1, 1, 1), (2, 3, 5), (0.5, 2, 3)])
def test_poisson_against_the_negative_binomial(shape, scale, n):
    values = np.arange(600)
    mass = stats.nbinom(shape, 1 / (1 + n * scale)).pmf(values)
    factorials = n * stats.nbinom(shape, 1 / (1 + scale)).pmf(values) @ gammaln(values + 1)
    wanted = slow_intervals(mass, lambda mean: mean - xlogy(mean, mean / n)) + factorials
    code = strict_mml(Poisson(stats.gamma(shape, scale=scale)), n)
    assert code.expected_length == pytest.approx(wanted, abs=1e-8)
    assert code.exact


@pytest.mark.parametrize(
    ("model", "n", "outcomes", "tolerance"),
    [
        (Bernoulli("jeffreys"), 5, 2, 1e-9),
        (Categorical(2, stats.dirichlet([3, 1])), 5, 2, 1e-9),
        (Categorical(3, stats.dirichlet([2, 1, 0.5])), 3, 3, 1e-9),
        (Poisson(stats.gamma(2, scale=0.2)), 2, 14, 1e-6),
        (Bins(2, cells=3), 3, 3, SAMPLED),
    ],
    ids=repr,
)
def test_lengths_are_means_over_all_data(model, n, outcomes, tolerance):
    code, data = strict_mml(model, n), list(product(range(outcomes), repeat=n))
    one_part = np.array([model.given(y).one_part() for y in data])
    lengths = np.array([code.length(y) for y in data])
    assert np.exp(-one_part) @ lengths == pytest.approx(code.expected_length, abs=tolerance)
    assert np.exp(-one_part) @ one_part == pytest.approx(code.lower_bound, abs=tolerance)
    assert np.exp(-lengths).sum() <= 1 + 1e-12


@pytest.mark.parametrize("alpha", [(0.5, 0.5, 0.5), (0.2, 1, 3), (0.1, 0.1, 0.3), (500, 300, 1)])
def test_the_search_against_every_partition(alpha):
    counts = np.array([c for c in product(range(4), repeat=3) if sum(c) == 3])
    wanted = slow_partitions(counts, stats.dirichlet_multinomial(alpha, 3).pmf(counts))
    code = strict_mml(Categorical(3, stats.dirichlet(alpha)), 3)
    assert code.expected_length == pytest.approx(wanted, abs=1e-10)


def test_one_observation_needs_no_assertion():
    code = strict_mml(Categorical(21), 1)
    assert (len(code.cells), code.exact) == (1, True)
    assert code.expected_length == pytest.approx(math.log(21))


def test_local_search_finds_a_known_optimum():
    problem = count_vectors.dirichlet_vectors(np.ones(3), 5)
    length = local.fitted_cells(problem, local.search(problem)).costs.sum()
    assert length == pytest.approx(REFERENCE["three_outcomes_uniform_prior"]["5"], abs=1e-8)


def test_local_search_says_so_and_gives_its_bound():
    code = strict_mml(Categorical(3), 8)
    assert (code.exact, code.method) == (False, "local search")
    assert "Not proven optimal" in repr(code)
    assert code.excess > 0
    assert sum(len(cell.counts) for cell in code.cells) == 45
    # The manual promises a local optimum: no vector has a shorter message in another cell.
    for own in code.cells:
        lengths = [c.assertion - xlogy(own.counts, c.params["p"]).sum(axis=1) for c in code.cells]
        assert (np.argmin(lengths, axis=0) == code.cells.index(own)).all()
    # One cell is a local optimum too, but a poor one.
    assert code.expected_length < 8 * math.log(3)


def test_a_sampled_prior_agrees_with_the_exact_code():
    code = strict_mml(Model(stats.bernoulli, p=stats.uniform()), 10)
    assert 0 < code.error < SAMPLED
    assert code.expected_length == pytest.approx(
        REFERENCE["bernoulli_uniform_prior"]["10"], abs=SAMPLED
    )
    assert not code.exact


def test_many_cells_cost_the_constant_of_a_line():
    code = strict_mml(Normal(stats.norm(0, 5), 1), 100)
    assert code.excess == pytest.approx(LIMIT, abs=1e-6)  # The last digit that is printed
    entropy = stats.multivariate_normal(cov=25 + np.eye(100)).entropy()
    assert code.lower_bound == pytest.approx(entropy, abs=1e-8)


def test_exponential_lengths_against_simulation():
    code, rng = strict_mml(Exponential(stats.gamma(3, scale=2)), 5), np.random.default_rng(0)
    sums = rng.gamma(5, 1 / rng.gamma(3, 2, 400_000))
    cell = np.searchsorted(code.cuts, sums / 5)
    rate, mass = np.array([(c.params["rate"], c.mass) for c in code.cells])[cell].T
    two_part = -np.log(mass) - 5 * np.log(rate) + rate * sums
    one_part = gammaln(3) + 3 * math.log(2) - gammaln(8) + 8 * np.log(sums + 0.5)
    # The tolerances are the simulation's own standard errors.
    for stated, simulated in [(code.expected_length, two_part), (code.excess, two_part - one_part)]:
        assert stated == pytest.approx(simulated.mean(), abs=4 * stats.sem(simulated))


@pytest.mark.parametrize(("unit", "origin"), [(1e-8, 0), (1e12, 0), (1, 1e9)])
def test_units_change_no_choice(unit, origin):
    plain = strict_mml(Normal(stats.norm(0, 2), 1), 2)
    moved = strict_mml(Normal(stats.norm(origin, 2 * unit), unit), 2)
    assert (moved.cuts - origin) / unit == pytest.approx(plain.cuts, abs=1e-4)
    assert moved.estimate([origin + 3 * unit] * 2)["mean"] == pytest.approx(
        origin + unit * plain.estimate([3, 3])["mean"], rel=0, abs=1e-4 * unit
    )


@pytest.mark.parametrize(
    ("model", "entropy"),
    [
        (Bernoulli(0.3), stats.bernoulli(0.3).entropy()),
        (Bernoulli(1), 0),
        (Poisson(2.5), stats.poisson(2.5).entropy()),
        (Normal(3, 2), stats.norm(3, 2).entropy()),
        (Exponential(4), stats.expon(scale=0.25).entropy()),
        (Categorical(3, [0.2, 0.3, 0.5]), stats.entropy([0.2, 0.3, 0.5])),
    ],
    ids=repr,
)
def test_known_parameters_need_one_cell(model, entropy):
    code = strict_mml(model, 7)
    assert (len(code.cells), code.exact) == (1, True)
    assert code.expected_length == pytest.approx(7 * entropy, abs=1e-8)


def test_a_large_code_is_exact_and_close_to_the_limit():
    n = 4000
    code = strict_mml(Bernoulli(), n)
    wanted = slow_intervals(np.full(n + 1, 1 / (n + 1)), bernoulli_detail(n))
    assert code.expected_length == pytest.approx(wanted, abs=1e-8)
    # Only the end cells differ from the limit, and there are about sqrt(n) cells.
    assert code.excess == pytest.approx(LIMIT, abs=1 / math.sqrt(n))
    assert code.estimate(np.arange(n) < 0.3 * n)["p"] == pytest.approx(0.3, abs=1 / math.sqrt(n))


@pytest.mark.parametrize(
    ("model", "n", "cause"),
    [
        (Bernoulli(), 10**6, "too large"),
        (Bernoulli(), 10**30, "too large"),
        (Poisson(stats.halfcauchy()), 10, "too large"),
        (Normal(stats.cauchy(), 1), 1, "too large"),
        (Categorical(3), 200, "too large"),
        (Categorical(3), 10**7, "too large"),
        (Bernoulli(), 0, "whole number"),
        (Poisson(), 3, "follows the data"),
        (Normal(stats.norm(), stats.expon()), 3, "give sd a value"),
        (ARMA(1, 0, sd=1), 5, "continuous"),
        (Model(stats.geom, p=stats.uniform()), 3, "finitely many"),
        (Model(lambda p: stats.bernoulli(p ** np.arange(3)), p=stats.uniform()), 3, "identically"),
    ],
)
def test_refusals(model, n, cause):
    with pytest.raises(ValueError, match=cause):
        strict_mml(model, n)


def test_estimate_checks_the_data():
    code = mmlfit.strict_mml(Bernoulli(), 3)
    with pytest.raises(ValueError, match="for 3 observations, but y has 2"):
        code.estimate([0, 1])
    with pytest.raises(ValueError, match="position 2"):
        code.estimate([0, 1, 2])
    shifted = strict_mml(Model(stats.bernoulli, p=stats.uniform(), loc=5), 4)
    assert shifted.estimate([5] * 4)["p"] < 0.5 < shifted.estimate([6] * 4)["p"]
    with pytest.raises(ValueError, match="position 1"):
        shifted.estimate([5, 7, 5, 6])


@pytest.mark.parametrize(
    ("model", "n"),
    [
        (Poisson(stats.expon()), 3),
        (Normal(stats.norm(), 1), 4),
        (Exponential(stats.gamma(2)), 4),
        (Categorical(3), 3),
        (Categorical(4), 2),
    ],
)
def test_results_are_frozen_plain_and_drawn(model, n):
    import matplotlib.pyplot as plt

    code = strict_mml(model, n)
    plain = json.loads(json.dumps(code.to_dict(), allow_nan=False))
    assert sum(cell["mass"] for cell in plain["cells"]) == pytest.approx(1)
    assert f"{code.expected_length:.6f}" in repr(code)
    assert "Strict MML" in code.plot().get_title("left")
    plt.close("all")
    with pytest.raises(FrozenInstanceError):
        code.n = 1


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Bernoulli(), [0, 1, 1, 1]),
        (Poisson(stats.expon()), [0, 4, 1]),
        (Normal(stats.norm(), 1), [0.5, 2.0]),
        (Exponential(stats.gamma(2)), [0.5, 2.0]),
        (Categorical(3), [2, 0, 2]),
        (Bins(2, cells=3), [2, 2]),
        (Model(stats.binom, n=2, p=stats.uniform(), loc=5), [5, 7]),
    ],
    ids=repr,
)
def test_a_code_pickles_as_its_cells_and_its_model(model, y):
    code = strict_mml(model, len(y))
    copy = pickle.loads(pickle.dumps(code))
    assert copy.to_dict() == code.to_dict()
    assert copy.length(y) == code.length(y)
    rest = vars(code).keys() - {"model", "cells"}
    assert all(isinstance(getattr(code, name), int | float | str) for name in rest)


def test_a_pickle_grows_with_the_cells_and_not_with_the_data_sets():
    small, large = (strict_mml(Bernoulli(), n) for n in (25, 2500))
    growth = len(pickle.dumps(large)) - len(pickle.dumps(small))
    # A cell is four numbers and their names.
    assert 0 < growth < 100 * (len(large.cells) - len(small.cells))
