"""The quick fits that choose a season, against slow and obvious ones."""

from itertools import product

import numpy as np
import pytest
from scipy.signal import lfilter

from mmlfit.changes.noise.rough import rough_noise
from mmlfit.changes.rings import _turns


def test_rough_noise_is_burgs_estimate_across_gaps():
    y = 5 + lfilter([1], [1, -0.9, 0.4], np.random.default_rng(0).normal(size=2000))
    forward, backward, pacf = y - y.mean(), y - y.mean(), []
    for _ in range(2):
        forward, backward = forward[1:], backward[:-1]
        pacf.append(2 * forward @ backward / (forward @ forward + backward @ backward))
        forward, backward = forward - pacf[-1] * backward, backward - pacf[-1] * forward
    noise = rough_noise(np.insert(y, [0, 7, 7], np.nan)[None])
    assert noise.pacf[0] == pytest.approx(pacf)
    assert noise.variance[0] == pytest.approx(np.mean(forward**2))
    assert noise.terms[0] == pytest.approx([0.9, -0.4, 0, 0], abs=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_a_ring_takes_the_best_of_all_its_paths(seed):
    rng = np.random.default_rng(seed)
    value, levels = rng.normal(0, 2, (2, 9)), rng.normal(0, 2, (2, 3))
    roots, precision = np.array([0.6, -0.2]), np.array([1.0, 3.0])

    def length(states):
        left = value - levels[:, states]
        squares = (left[:, 1:] - roots[:, None] * left[:, :-1]) ** 2
        return precision @ squares.sum(axis=1) / 2 + 1.5 * np.count_nonzero(np.diff(states))

    paths = (np.cumsum(steps) % 3 for steps in product(range(3), *[range(2)] * 8))
    found = _turns(value, levels, roots, precision, 1.5)
    assert length(found) == pytest.approx(min(map(length, paths)))
