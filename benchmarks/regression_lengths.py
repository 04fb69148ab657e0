"""The fast lengths of lassos, logistic models and networks, against the general sampler.

    python benchmarks/regression_lengths.py [lasso] [logistic] [networks]

Each model is written again as a `Model` with the same priors, and measured at the same point.
"""

import sys
from dataclasses import replace

import timing  # isort: skip
import numpy as np
from regression_cases import correlated_columns, teacher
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
from mmlfit.regression.networks.leaders import measure_leaders
from mmlfit.regression.networks.search import NetworkSearch
from mmlfit.regression.networks.training import NetworkInputs
from mmlfit.regression.priors import FIXED_WIDTH, Penalty
from mmlfit.regression.rows import Rows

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
    timing.print_table(HEADER, rows(sys.argv[1:] or ["lasso", "logistic", "networks"]))
