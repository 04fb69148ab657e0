"""The fast lengths of lassos, logistic models and networks, against the general sampler.

    python benchmarks/regression_lengths.py [lasso] [logistic] [networks] [wide]

Each model is written again as a `Model` with the same priors, and measured at the same point.
Logistic models of hundreds of weights are too large for that, so `wide` anneals them at length.
"""

import sys
from dataclasses import replace
from pathlib import Path

import timing  # isort: skip
import numpy as np
from regression_cases import CLASS_TABLES, correlated_columns, teacher
from scipy.special import expit
from scipy.stats import bernoulli, laplace, loguniform, norm, uniform

import mmlfit
from mmlfit.core.score import score
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.models import Model
from mmlfit.regression.design import Design
from mmlfit.regression.layers import with_ones
from mmlfit.regression.likelihoods import NormalNoise, Softmax
from mmlfit.regression.linear.generalised import GeneralisedLinear
from mmlfit.regression.linear.lasso import lasso_candidate
from mmlfit.regression.linear.squares import Squares
from mmlfit.regression.linear.stepwise import SupportSearch
from mmlfit.regression.networks.leaders import measure_leaders
from mmlfit.regression.networks.search import NetworkSearch
from mmlfit.regression.networks.training import NetworkInputs
from mmlfit.regression.priors import FIXED_WIDTH, Penalty
from mmlfit.regression.rows import Rows, gather_rows

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from annealed_linear import annealed_length

WIDE_HEADER = ["case", "weights determined", "MML08 less slow way's", "stated error"]
WIDE_HEADER += ["one-part less slow way's", "stated error"]
HEADER = ["case", "MML08", "stated error", "less sampler's", "one-part less sampler's", "sampler ±"]


def noise_near(stated):
    """The noise is sampled within a factor of 2, where all its mass is."""
    return loguniform(stated / 2, stated * 2)


def widened(length):
    """Charge for the whole range of the noise's prior."""
    extra = np.log(SCALE_LOG_WIDTH / np.log(4))
    return replace(length, assertion=length.assertion + extra, one_part=length.one_part + extra)


def standard(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def row(case, fast, sampled):
    gaps = fast.total - sampled.total, fast.one_part - sampled.one_part
    errors = max(sampled.error, sampled.one_part_error)
    return [case, *(f"{value:.2f}" for value in (fast.total, fast.error, *gaps, errors))]


def lasso_row(n, size, strength, seed):
    rng = np.random.default_rng(seed)
    X = standard(correlated_columns(rng, n, size))
    y = standard(X @ rng.laplace(0, strength, size) + rng.standard_normal(n))
    rows = Rows(X.copy(), y, np.ones(n))
    lasso = lasso_candidate(Squares(Design(rows), NormalNoise.of(rows)), np.arange(size))
    noise = lasso["noise"]
    model = Model(
        lambda intercept, t, sd: norm(intercept + sd * (t @ X.T), sd),
        intercept=uniform(-FIXED_WIDTH / 2, FIXED_WIDTH),
        t=laplace(np.zeros(size), noise / (lasso["alpha"] * n)),
        sd=noise_near(noise),
    )
    at = {"intercept": 0.0, "t": lasso.model.stated[0, 1:] / noise, "sd": noise}
    case = f"lasso, {n} x {size}, scale {strength}"
    return row(case, lasso.codelength, widened(mmlfit.codelength(model, y, at)))


def logistic_row(n, size, strength, seed):
    rng = np.random.default_rng(seed)
    X = standard(correlated_columns(rng, n, size))
    y = (X @ rng.normal(0, strength, size) + rng.logistic(size=n) > 0).astype(float)
    features = with_ones(X.T)[::-1].copy()
    likelihood = Softmax.of(Rows(X, y, np.ones(n)))
    penalty = Penalty(1 + np.arange(size), 1.0, size / likelihood.row_variance, size)
    fit = GeneralisedLinear(likelihood, features, [np.zeros((1, size + 1))], [penalty]).fit()
    model = Model(lambda w: bernoulli(expit(w @ features)), w=norm(0, fit.normal.decay**-0.5))
    sampled = mmlfit.codelength(model, y, {"w": fit.weights})
    return row(f"logistic, {n} x {size}, scale {strength}", fit.length(), sampled)


def wide_rows():
    rng, tables = np.random.default_rng(7), {}
    for n, size, spread in [(400, 200, 3), (600, 300, 20), (2000, 200, 1.5), (1000, 150, 30)]:
        X = correlated_columns(rng, n, size)
        odds = X @ rng.standard_normal(size)
        y = spread * odds / odds.std() + rng.logistic(size=n) > 0
        tables[f"{n:,} x {size}, log odds of ±{spread}"] = X, y
    X, y, *_ = CLASS_TABLES["digits"](0)
    tables["digits, 300 rows"] = X[:300], y[:300]
    for name, (X, y) in tables.items():
        search = SupportSearch(Design(rows := gather_rows(X, 1.0 * y)), Softmax.of(rows))
        fit = search._dense().fit
        fast, slow = fit.length(), annealed_length(fit, steps=300)
        gaps = fast.total - slow.total, fast.error, fast.one_part - slow.one_part
        yield [name, round(fit.determined), *(f"{one:.1f}" for one in (*gaps, fast.one_part_error))]


def network_rows(units, noise, seed, n=40):
    """Every network of up to two units that the search tries, and the choice among them."""
    X, y, *_ = teacher(seed, units, n, 1, noise)
    X, y = with_ones(standard(X).T), standard(y)
    inputs, scores = NetworkInputs(X, np.arange(1)), {}
    for one in measure_leaders(
        NetworkSearch(inputs, NormalNoise(y[None], np.ones(n)), seed, lambda: None).run()
    ):
        if one.model.inputs is inputs and (sizes := one.model.sizes) in [(), (1,), (2,)]:
            network = one.model.network()
            at = {"w": network.weights, "sd": network.likelihood.precision**-0.5}
            sampled = widened(mmlfit.codelength(network_model(network), y, at))
            scores[sizes] = one.score, score(one.model_cost, sampled)
            yield row(f"teacher {units}, noise {noise}, {sizes}", one.codelength, sampled)
    fast, slow = (min(scores, key=lambda sizes: scores[sizes][way]) for way in (0, 1))
    print(f"Teacher {units}, noise {noise}: the fast choice is {fast}, the sampler's {slow}")


def network_model(network):
    inputs, n = network.inputs.values, network.likelihood.n

    def misfit(y, w, sd):
        squares = ((many_networks(w, network.layers, inputs) - y) ** 2).sum(axis=1)
        return n * np.log(sd[:, 0]) + squares / (2 * sd[:, 0] ** 2)

    def divergence(stated, other):
        mean = many_networks(np.reshape(stated["w"], (1, -1)), network.layers, inputs)
        sd = np.ravel(stated["sd"])[0]
        return misfit(mean, **other) + n * ((sd / other["sd"][:, 0]) ** 2 / 2 - 0.5 - np.log(sd))

    return Model.from_functions(
        lambda y, w, sd: -misfit(y, w, sd) - n * np.log(2 * np.pi) / 2,
        divergence,
        w=norm(0, network.decay**-0.5),
        sd=noise_near(network.likelihood.precision**-0.5),
    )


def many_networks(weights, like, inputs):
    values, start = inputs[:-1], 0
    for depth, layer in enumerate(like):
        matrices = weights[:, start : (start := start + layer.size)].reshape(-1, *layer.shape)
        values = matrices[:, :, :-1] @ (np.tanh(values) if depth else values) + matrices[:, :, -1:]
    return values[:, 0]


def rows(parts):
    sizes = [(20, 1, 0.5), (30, 3, 0.2), (30, 3, 2), (60, 8, 0.1), (60, 8, 1)]
    for seed, case in enumerate(sizes):
        if "lasso" in parts:
            yield lasso_row(*case, seed)
        if "logistic" in parts:
            yield logistic_row(*case, seed)
    if "networks" in parts:
        for seed, case in enumerate([(0, 0.3), (1, 0.3), (2, 0.15)]):
            yield from network_rows(*case, seed)


if __name__ == "__main__":
    asked = sys.argv[1:] or ["lasso", "logistic", "networks", "wide"]
    if asked != ["wide"]:
        timing.print_table(HEADER, rows(asked))
    if "wide" in asked:
        timing.print_table(WIDE_HEADER, wide_rows())
