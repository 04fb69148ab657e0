"""Derivatives against differences, and lengths against plain integration over the prior."""

from dataclasses import replace

import numpy as np
import pytest
from annealed_networks import Effort, excess
from scipy.special import logsumexp

from mmlfit.core.ball import gamma_penalty
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.regression.layers import flatten, forward, unflatten, with_ones
from mmlfit.regression.likelihoods import NormalNoise, Softmax
from mmlfit.regression.networks.copies import own_units
from mmlfit.regression.networks.message import network_length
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


def gaps_per_unit(curve, sizes):
    """A small network's MML08 and one-part lengths, less those by integration, over its units."""
    (inputs, likelihood), rng = problem(curve), np.random.default_rng(0)
    tries = [random_network(inputs, likelihood, sizes, rng).train(30, 0.01) for _ in range(4)]
    network = min(tries, key=lambda one: network_length(one).one_part)
    length, variance = network_length(network), 1 / network.likelihood.precision
    log_z1 = log_evidence(network, network.outputs[0], likelihood.n * variance)
    log_z1 += likelihood.n * (np.log(2 * np.pi * variance) + 1) / 2
    spread = network.normal.transform_moments(network.weights)[2] + 0.5
    two_part = length.assertion + length.round_off - gamma_penalty(log_z1, spread)
    one_part = length.one_part + log_evidence(network, likelihood.y[0], 0)
    return np.array([two_part, one_part]) / sum(sizes)


def test_the_lengths_of_small_networks():
    """The aim is a quarter of a nat a unit. The quadratic form alone is too short for that."""
    shapes = [(1,), (2,), (3,), (2, 2)]
    gaps = np.array([gaps_per_unit(curve, sizes) for curve in CURVES for sizes in shapes])
    assert np.sqrt(np.mean(gaps**2)) < 0.25


def test_annealing_agrees_with_plain_integration():
    (inputs, likelihood), rng = problem("step"), np.random.default_rng(0)
    network = random_network(inputs, likelihood, (2,), rng).train(30, 0.01)
    annealed = network_length(network).one_part - excess(network, Effort(256, 12, 0.25))[1]
    # Each is a Monte Carlo estimate, and must be fine enough to judge a quarter nat a unit by.
    assert annealed == pytest.approx(-log_evidence(network, likelihood.y[0], 0), abs=0.25)


def gaps_with_spare_units(kind, width):
    """One unit made the data, so the others are singular."""
    rng = np.random.default_rng(width)
    X = rng.standard_normal((100, 4))
    y = np.tanh(X @ [1, -1, 0.5, 0.5] + 0.5) + rng.normal(0, 0.3, 100)
    likelihood = kind.of(Rows(X, y if kind is NormalNoise else 1.0 * (y > 0), np.ones(100)))
    inputs = NetworkInputs(with_ones(X.T), np.arange(4))
    network = random_network(inputs, likelihood, (width,), rng).train(30, 0.01)
    return excess(network, Effort(128, 16, 0.25)) / width


def test_the_lengths_of_networks_with_spare_units():
    """As for small networks, the root mean square. Without those units' mass it is near 1."""
    cases = [(NormalNoise, 2), (NormalNoise, 4), (Softmax, 3)]
    assert np.sqrt(np.mean([gaps_with_spare_units(*case) ** 2 for case in cases])) < 0.25


def test_dead_and_repeated_units_earn_no_copies():
    hidden = np.array([[3.0, 2.0], [0.0, 0.0], [-3.0, -2.0], [2.0, -1.0]])
    layers = [hidden, np.array([[0.6, 0.0, -0.6, -1.2, 0.0]])]
    inputs, likelihood = problem("bump")
    network = Network(inputs, layers, [0.3, 1.0], replace(likelihood, precision=5.0)).settle()
    np.testing.assert_array_equal(network.weights, flatten(layers))
    assert own_units(network, 0).tolist() == [True, False, False, True]
