"""The additive model's lengths and quick judgements, against slow and obvious ones."""

import tracemalloc

import numpy as np
import pytest
from scipy.special import expit, logsumexp
from scipy.stats import bernoulli, invgamma, loguniform, nbinom, norm

import mmlfit
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.models import Model
from mmlfit.regression.additive.columns import measure, view
from mmlfit.regression.additive.fitting import AdditiveFit
from mmlfit.regression.additive.rules import RuleSearch
from mmlfit.regression.additive.selection import admit, eliminate
from mmlfit.regression.additive.terms import Condition, Curve, Levels, Pair, Rule, Slope
from mmlfit.regression.counts import SHAPES, OverdispersedCounts
from mmlfit.regression.likelihoods import Softmax
from mmlfit.regression.rows import Rows
from mmlfit.regression.scaled import ScaledNoise

TERMS = [Slope((0,), 0.0), Curve((0,), 0.0, 3), Levels((1,), 0.0, 3)]


def columns(n, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.uniform(-2, 2, n), rng.integers(0, 3, n), rng.normal(size=n)])
    signal = np.sin(1.5 * X[:, 0]) + (X[:, 1] == 1) / 2
    return rng, X, view(measure(X, np.ones(n), [0, 3, 0]), X), signal


def fitted(table, likelihood, terms=TERMS):
    fit = AdditiveFit(likelihood, np.empty((60, likelihood.weight.size)))
    fit.add(terms, [term.features(table) for term in terms], np.full(len(terms), 0.1))
    return fit.converge(40, 1e-6).settle()


def normal(y, power=1.0):
    return ScaledNoise.at_power(y, np.ones(y.size), power)


def one_part(fit):
    """With the variances and the noise as they are."""
    return fit.converge(0, 0).loss + fit.normal.mixture_penalty(fit.weights)


@pytest.mark.parametrize("noise", ["normal", "classes", "counts"])
def test_the_length_is_the_samplers(noise):
    """A noise's own parameter is sampled within a factor of 8, and the rest of its range added."""
    rng, _, table, signal = columns(100)
    if noise == "normal":
        fit = fitted(table, normal(signal + rng.normal(0, 0.5, 100)))
        y, own, width = fit.likelihood.y[0], fit.likelihood.precision**-0.5, SCALE_LOG_WIDTH
        length = fit.message().shifted(-100 * np.log(fit.likelihood.scale))
        law = norm
    elif noise == "counts":
        y = rng.negative_binomial(2, 2 / (2 + 5 * np.exp(signal))).astype(float)
        fit = fitted(table, OverdispersedCounts.of(Rows(None, y, np.ones(100))))
        own, width, length = fit.likelihood.shape, np.log(SHAPES[1] / SHAPES[0]), fit.message()

        def law(outputs, shape):
            return nbinom(shape, shape / (shape + fit.likelihood.mean(outputs)))
    else:
        y = (rng.random(100) < expit(2 * signal)).astype(float)
        fit = fitted(table, Softmax.of(Rows(None, y, np.ones(100))))
        length = fit.message()
    prior, features = norm(0, fit.decay**-0.5), fit.features
    if noise == "classes":
        model = Model(lambda w: bernoulli(expit(w @ features)), w=prior)
        sampled = mmlfit.codelength(model, y, {"w": fit.weights})
    else:
        model = Model(lambda w, s: law(w @ features, s), w=prior, s=loguniform(own / 8, own * 8))
        sampled = mmlfit.codelength(model, y, {"w": fit.weights, "s": own})
        sampled = sampled.shifted(np.log(width / np.log(64)))
    # The manual promises a quarter of a nat.
    assert (length.total, length.one_part) == pytest.approx(
        (sampled.total, sampled.one_part), abs=0.25
    )


def test_a_variance_costs_what_averaging_over_its_prior_would():
    rng, _, table, signal = columns(300)
    fit = fitted(
        table, normal(signal + rng.normal(0, 0.5, 300)), [Curve((at,), 0.0, 6) for at in (0, 2)]
    )
    stated, costs, typical = one_part(fit), fit.term_costs(), np.exp(np.log(fit.variances).mean())
    best, grid = fit.variances.copy(), typical * np.geomspace(1e-3, 1e5, 120)
    log_prior = invgamma(0.5, scale=typical / 2).logpdf(grid) + np.log(
        grid * np.log(grid[1] / grid[0])
    )
    for at in range(2):
        lengths = []
        for variance in grid:
            fit.variances = np.where(np.arange(2) == at, variance, best)
            lengths.append(one_part(fit))
        assert stated + costs[at] == pytest.approx(-logsumexp(log_prior - lengths), abs=0.5)


@pytest.mark.parametrize("power", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("whole", [False, True])
def test_every_scale_codes_the_targets_as_recorded(power, whole):
    rng, _, table, signal = columns(80)
    y = (2 * signal + 2 + rng.normal(size=80)).clip(0 if power else 0.6)
    y = y.round() if whole else y
    fit = fitted(table, noise := normal(y, power))
    spread = noise.scale / np.sqrt(fit.likelihood.precision)
    law, width = (
        norm(noise.origin + noise.scale * fit.outputs[0], spread),
        np.where(y > 0, 1e-6, y[y > 0].min()),
    )
    width = 1 if whole else width
    below = np.where(y > 0, law.cdf(noise.forward((y - width / 2).clip(0))), 0)
    expected = -np.log((law.cdf(noise.forward(y + width / 2)) - below) / width).sum()
    found = fit.loss + 80 * np.log(noise.scale) + fit.likelihood.recording(fit.outputs, y, whole)
    assert found == pytest.approx(expected, abs=1e-3)


def test_the_loss_of_counts_is_scipys():
    y, outputs = np.array([0.0, 3, 40, 1e6]), np.array([[-1.0, 0, 2, 12]])
    counts = OverdispersedCounts(y[None], np.ones(4), level=2.0, shape=1.7)
    law = nbinom(1.7, 1.7 / (1.7 + 2 * np.exp(outputs[0])))
    assert counts.loss(outputs) == pytest.approx(-law.logpmf(y).sum())
    np.testing.assert_allclose(counts.law(outputs, np.zeros(4), 9).cdf(y[None])[0], law.cdf(y))


def test_a_term_is_foreseen_to_save_what_it_then_does():
    rng, X, table, signal = columns(300)
    fit = fitted(table, normal(signal + X[:, 0] * X[:, 2] / 2 + rng.normal(0, 0.5, 300)))
    before, offered = one_part(fit), [Pair((1, 2), 90.0), Pair((0, 2), 0.0)]
    foreseen = admit(fit, table, offered, 50, share=1.0)
    assert fit.terms == [*TERMS, offered[1]]
    saved = before - one_part(fit)
    assert foreseen + 1.5 == pytest.approx(saved, abs=0.1)  # less what a variance costs
    assert eliminate(fit, [[3]]).losses[0] + fit.term_costs()[3] == pytest.approx(saved, abs=0.1)


def test_the_curvature_of_several_classes_is_the_losss():
    rng, _, table, signal = columns(100)
    y = np.digitize(signal + rng.normal(size=100), [-0.5, 0.5]).astype(float)
    fit = fitted(table, Softmax.of(Rows(None, y, np.ones(100))))
    step = rng.normal(0, 1e-3, fit.weights.size)
    low, middle, high = (fit.objective_at(fit.weights + side * step) for side in (-1, 0, 1))
    bend = np.sum((fit.normal.factor.T @ step) ** 2)
    assert low + high - 2 * middle == pytest.approx(bend, rel=0.02)


def test_many_classes_take_little_memory():
    """The information of 3,000 rows in each pair of 60 classes would take 84 MB."""
    rng, _, table, _ = columns(3000)
    likelihood = Softmax.of(Rows(None, rng.integers(0, 60, 3000).astype(float), np.ones(3000)))
    tracemalloc.start()
    fitted(table, likelihood, TERMS[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


def test_a_rule_of_three_conditions_is_found():
    rng, _, table, _ = columns(2000)
    conditions = (
        Condition(0, 95, False, True),
        Condition(1, 2, True, False),
        Condition(2, 159, True, True),
    )
    held = Rule((0, 1, 2), 0.0, conditions).features(table)[0]
    slope = rng.normal(size=2000) - 4 * (held - held.mean())
    offers = RuleSearch(table, [0, 1, 2]).offers(slope, np.ones(2000), [], [0, 1, 2], 10)
    assert conditions in [rule.conditions for _, rule in offers]


def test_the_codes_of_conditions_obey_krafts_inequality():
    _, X, _, _ = columns(500)
    X[:20, 2] = np.nan
    table = view(measure(X, np.ones(500), [0, 3, 0]), X)
    costs = RuleSearch(table, [0, 1, 2]).rows.costs
    used = [
        costs[0, : table[0].scale.bins - 1],
        costs[1, :3],
        costs[2, np.r_[: table[2].scale.bins - 1, 255]],
    ]
    assert 0.9 < 2 * np.exp(-np.concatenate(used)).sum() <= 1 + 1e-9
