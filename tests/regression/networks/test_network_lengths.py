"""Derivatives against differences, and lengths against plain integration over the prior."""

from dataclasses import replace

import numpy as np
import pytest
from annealed_networks import Effort, excess
from scipy.special import logsumexp

from mmlfit.core.ball import gamma_penalty
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.regression.counts import OverdispersedCounts
from mmlfit.regression.layers import flatten, forward, unflatten, with_ones
from mmlfit.regression.likelihoods import NormalNoise, Softmax
from mmlfit.regression.networks.annealing import anneal
from mmlfit.regression.networks.copies import own_units
from mmlfit.regression.networks.message import network_length, sampled_length
from mmlfit.regression.networks.training import Network, NetworkInputs
from mmlfit.regression.rows import Rows


def random_network(inputs, likelihood, sizes, rng):
    widths = [inputs.support.size, *sizes, len(likelihood.y)]
    layers = [rng.normal(0, 0.7, (widths[at + 1], widths[at] + 1)) for at in range(len(sizes) + 1)]
    return Network(inputs, layers, [1.0] * len(layers), likelihood)


def differences(function, point, step=1e-5):
    moves = step * np.eye(point.size)
    return np.array([function(point + move) - function(point - move) for move in moves]) / step / 2


@pytest.mark.parametrize("sizes", [(), (3,), (3, 2)])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_gradient_and_the_fisher_information(sizes, classes):
    rng = np.random.default_rng(0)
    inputs, weight = with_ones(rng.standard_normal((2, 20))), rng.uniform(0.5, 2, 20)
    y = rng.integers(max(classes, 2), size=20).astype(float)
    likelihood = (Softmax if classes else NormalNoise).of(Rows(inputs.T, y, weight))
    network = random_network(NetworkInputs(inputs, np.arange(2)), likelihood, sizes, rng).settle()
    gradient, curvature = network.gradient, network.curvature

    def outputs(weights):
        return forward(unflatten(weights, network.layers), inputs)[1]

    def roots(weights):
        return 2 * np.sqrt(likelihood.predict(outputs(weights))) if classes else outputs(weights)

    slope = differences(lambda weights: likelihood.loss(outputs(weights)), network.weights)
    slopes = differences(roots, network.weights)
    np.testing.assert_allclose(gradient, slope, atol=1e-6)
    np.testing.assert_allclose(curvature, np.einsum("akn,bkn,n", slopes, slopes, weight), atol=1e-4)


CURVES = {
    "line": lambda x: x,
    "step": lambda x: np.tanh(2 * x),
    "bump": lambda x: np.tanh(3 * x + 2) - np.tanh(2 * x - 1),
}


def problem(curve, n=40):
    x = np.linspace(-1.7, 1.7, n)
    y = CURVES[curve](x) + np.random.default_rng(1).normal(0, 0.3, n)
    standard = (y - y.mean()) / y.std()
    return NetworkInputs(with_ones(x[None]), np.arange(1)), NormalNoise(standard[None], np.ones(n))


def log_evidence(network, y, extra, draws=30_000):
    """Draw the hidden weights and the noise; given those, the rest is a normal integral."""
    rng, n, units = np.random.default_rng(0), y.size, network.inputs.values
    *hidden, decay = unflatten(network.decay, network.layers)
    for layer in hidden:
        units = np.tanh(rng.normal(0, layer**-0.5, (draws, *layer.shape)) @ units)
        units = np.concatenate([units, np.ones((draws, 1, n))], axis=1)
    variance = np.exp(rng.uniform(-1, 1, draws)) / network.likelihood.precision
    gram = units @ units.transpose(0, 2, 1) / variance[:, None, None] + np.diag(decay[0])
    cross = units @ y / variance[:, None]
    fitted = (cross * np.linalg.solve(gram, cross[:, :, None])[:, :, 0]).sum(axis=1)
    volume = np.linalg.slogdet(gram)[1] - np.log(decay).sum() + n * np.log(2 * np.pi * variance)
    terms = -(volume + (y @ y + extra) / variance - fitted) / 2
    return logsumexp(terms) - np.log(draws * SCALE_LOG_WIDTH)


def sampled(network):
    return sampled_length(network, network_length(network))


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("sizes", [(1,), (2,), (3,)])
def test_small_networks_are_within_a_quarter_nat_a_unit_of_plain_integration(curve, sizes):
    (inputs, likelihood), rng = problem(curve), np.random.default_rng(0)
    tries = [random_network(inputs, likelihood, sizes, rng).train(30, 0.01) for _ in range(4)]
    network = min(tries, key=lambda one: network_length(one, quick=True).one_part)
    length, variance = sampled(network), 1 / network.likelihood.precision
    log_z1 = log_evidence(network, network.outputs[0], likelihood.n * variance)
    log_z1 += likelihood.n * (np.log(2 * np.pi * variance) + 1) / 2
    spread = network.normal.transform_moments(network.weights)[2] + 0.5
    slow = gamma_penalty(log_z1, spread), -log_evidence(network, likelihood.y[0], 0)
    fast = length.assertion + length.round_off, length.one_part
    assert fast == pytest.approx(slow, abs=0.25 * sum(sizes))


TARGETS = {
    "numbers": (NormalNoise, lambda y: y),
    "two classes": (Softmax, lambda y: 1.0 * (y > 0)),
    "three classes": (Softmax, lambda y: 1.0 * np.digitize(y, [-0.5, 0.5])),
    "counts": (OverdispersedCounts, lambda y: np.exp(1 + 1.5 * y).round()),
}


def trained(target, sizes, n=100):
    """One unit made the data, so any others are singular."""
    rng, (kind, coded) = np.random.default_rng(sum(sizes)), TARGETS[target]
    X = rng.standard_normal((n, 4))
    y = np.tanh(X @ [1, -1, 0.5, 0.5] + 0.5) + rng.normal(0, 0.3, n)
    inputs = NetworkInputs(with_ones(X.T), np.arange(4))
    likelihood = kind.of(Rows(X, coded(y), np.ones(n)))
    return random_network(inputs, likelihood, sizes, rng).train(30, 0.01)


@pytest.mark.parametrize(
    ("target", "sizes"),
    [
        ("numbers", (4,)),
        ("numbers", (2, 2)),
        ("two classes", (3,)),
        ("three classes", (2,)),
        ("counts", (2,)),
    ],
)
def test_spare_units_are_within_a_quarter_nat_a_unit_of_annealing_from_the_prior(target, sizes):
    network = trained(target, sizes)
    gaps = excess(sampled(network), network, Effort(192, 12, 0.25))
    assert np.abs(gaps).max() < 0.25 * sum(sizes)


def test_the_two_ends_of_the_path_agree():
    """With so many rows, the way from the prior also goes through a sample of them."""
    network = trained("numbers", (1,), n=400)
    cold, warm = (anneal(network, spare)[:2] for spare in (0, np.inf))
    assert cold != warm
    assert cold == pytest.approx(warm, abs=0.25)


def test_dead_and_repeated_units_earn_no_copies():
    hidden = np.array([[3.0, 2.0], [0.0, 0.0], [-3.0, -2.0], [2.0, -1.0]])
    layers = [hidden, np.array([[0.6, 0.0, -0.6, -1.2, 0.0]])]
    inputs, likelihood = problem("bump")
    network = Network(inputs, layers, [0.3, 1.0], replace(likelihood, precision=5.0)).settle()
    np.testing.assert_array_equal(network.weights, flatten(layers))
    assert own_units(network, 0).tolist() == [True, False, False, True]
