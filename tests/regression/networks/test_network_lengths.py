"""Derivatives against differences, and lengths against plain integration over the prior."""

import numpy as np
import pytest
from scipy.special import logsumexp

from mmlfit.core.ball import gamma_penalty
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.regression.losses import Softmax, SquaredError, probabilities
from mmlfit.regression.networks.layers import flatten, forward, unflatten, with_ones
from mmlfit.regression.networks.message import network_length, own_units
from mmlfit.regression.networks.training import Network, Task


def random_network(task, sizes, rng):
    widths = [len(task.inputs) - 1, *sizes, task.loss.outputs]
    layers = [rng.normal(0, 0.7, (widths[at + 1], widths[at] + 1)) for at in range(len(sizes) + 1)]
    return Network(task, layers, [1.0] * len(layers), 1.0)


def differences(function, point, step=1e-5):
    moves = step * np.eye(point.size)
    return np.array([function(point + move) - function(point - move) for move in moves]) / step / 2


@pytest.mark.parametrize("sizes", [(), (3,), (3, 2)])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_gradient_and_the_fisher_information(sizes, classes):
    rng = np.random.default_rng(0)
    inputs, weight = with_ones(rng.standard_normal((2, 20))), rng.uniform(0.5, 2, 20)
    y = rng.integers(max(classes, 2), size=20).astype(float)
    loss = Softmax(y, weight, classes) if classes else SquaredError(y, weight)
    network = random_network(Task(inputs, np.arange(2), loss), sizes, rng)
    gradient, curvature = network._linearise(1)

    def outputs(weights):
        return forward(unflatten(weights, network.layers), inputs)[1]

    def roots(weights):
        return 2 * np.sqrt(probabilities(outputs(weights))) if classes else outputs(weights)

    slope = differences(lambda weights: loss.value(outputs(weights)), network.weights)
    slopes = differences(roots, network.weights)
    np.testing.assert_allclose(gradient, slope, atol=1e-6)
    np.testing.assert_allclose(curvature, np.einsum("akn,bkn,n", slopes, slopes, weight), atol=1e-4)


def wavy_task(n=40):
    rng = np.random.default_rng(1)
    x = np.linspace(-1.7, 1.7, n)
    y = np.tanh(3 * x + 2) - np.tanh(2 * x - 1) + rng.normal(0, 0.3, n)
    return Task(
        with_ones(x[None]), np.arange(1), SquaredError((y - y.mean()) / y.std(), np.ones(n))
    )


def log_evidence(network, y, extra, draws=100_000):
    """Draw the hidden weights and the noise; given those, the rest is a normal integral."""
    rng, n, units = np.random.default_rng(0), y.size, network.task.inputs
    *hidden, decay = unflatten(network.decay, network.layers)
    for layer in hidden:
        units = np.tanh(rng.normal(0, layer**-0.5, (draws, *layer.shape)) @ units)
        units = np.concatenate([units, np.ones((draws, 1, n))], axis=1)
    variance = np.exp(rng.uniform(-1, 1, draws)) / network.precision
    gram = units @ units.transpose(0, 2, 1) / variance[:, None, None] + np.diag(decay[0])
    cross = units @ y / variance[:, None]
    fitted = (cross * np.linalg.solve(gram, cross[:, :, None])[:, :, 0]).sum(axis=1)
    volume = np.linalg.slogdet(gram)[1] - np.log(decay).sum() + n * np.log(2 * np.pi * variance)
    terms = -(volume + (y @ y + extra) / variance - fitted) / 2
    return logsumexp(terms) - np.log(draws * SCALE_LOG_WIDTH)


@pytest.mark.parametrize("sizes", [(1,), (2,), (3,), (2, 2)])
def test_the_length_of_a_small_network(sizes):
    task, rng = wavy_task(), np.random.default_rng(0)
    tries = [random_network(task, sizes, rng).train(90, 0.01) for _ in range(4)]
    network = min(tries, key=lambda one: network_length(one, 1.0).one_part)
    length, variance = network_length(network, 1.0), 1 / network.precision
    log_z1 = log_evidence(network, network.outputs[0], task.n * variance)
    log_z1 += task.n * (np.log(2 * np.pi * variance) + 1) / 2
    spread = network.normal.transform_moments(network.weights)[2] + 0.5
    penalty = length.assertion + length.round_off
    assert penalty == pytest.approx(gamma_penalty(log_z1, spread), abs=length.error)
    assert length.one_part == pytest.approx(
        -log_evidence(network, task.loss.y, 0), abs=length.error
    )


def test_dead_and_repeated_units_earn_no_copies():
    hidden = np.array([[3.0, 2.0], [0.0, 0.0], [-3.0, -2.0], [2.0, -1.0]])
    layers = [hidden, np.array([[0.6, 0.0, -0.6, -1.2, 0.0]])]
    network = Network(wavy_task(), layers, [0.3, 1.0], 5.0).train(0, 0)
    np.testing.assert_array_equal(network.weights, flatten(layers))
    assert own_units(network, 0).tolist() == [True, False, False, True]
