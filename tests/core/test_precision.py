import numpy as np
import pytest

from mmlfit.core.precision import coarsest_precision, float_noise, recording_precision

UNITS = [(1, 0), (1e-8, 0), (1e12, 0), (1, 1e9), (2.54, -17.3)]


def normals(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


@pytest.mark.parametrize(("scale", "shift"), UNITS)
@pytest.mark.parametrize("step", [1, 0.25, 0.1, 0.01])
@pytest.mark.parametrize("n", [30, 1000, 100_000])
def test_the_step_is_found_in_any_units(n, step, scale, shift):
    x = np.rint(3 * normals(n) / step) * step * scale + shift
    assert recording_precision(x) == pytest.approx(step * scale, rel=1e-3)
    assert coarsest_precision(x) == pytest.approx(step * scale, rel=1e-3)


@pytest.mark.parametrize(("scale", "shift"), UNITS)
@pytest.mark.parametrize("n", [3, 10, 1000])
def test_unrounded_values_have_no_grid(n, scale, shift):
    for seed in range(20):
        x = normals(n, seed) * scale + shift
        assert coarsest_precision(x) < (1e-2 if shift == 1e9 else 1e-5) * scale


@pytest.mark.parametrize(("scale", "shift"), UNITS)
@pytest.mark.parametrize("n", [200, 1000, 100_000])
def test_mixed_rounding_gives_the_coarser_step(n, scale, shift):
    x = normals(n)
    x = np.append(x[: n // 2].round(1), x[n // 2 :].round(2)) * scale + shift
    assert recording_precision(x) == pytest.approx(0.01 * scale, rel=1e-3)
    assert coarsest_precision(x) == pytest.approx(0.1 * scale, rel=1e-3)


def test_rounded_values_among_unrounded_ones():
    x = normals(1000)
    assert coarsest_precision(np.append(x[:500].round(1), x[500:])) == 0.1


def test_float_noise_is_no_step():
    assert recording_precision(np.array([0, 0.3, 0.3, 0.1 + 0.2, 0.1 + 0.2, 1])) == 0.1
    assert recording_precision(normals(500).round(2).astype(np.float32).astype(float)) == 0.01


def test_an_outlier_leaves_the_step_alone():
    assert recording_precision(np.append(normals(1000).round(2), 1e12)) == 0.01
    assert recording_precision(np.append(normals(1000), 1e12)) < 1e-9


def test_one_spike_is_not_rounding():
    tail = np.random.default_rng(0).exponential(size=400)
    assert coarsest_precision(np.append(np.zeros(600), tail.round(2))) == 0.01
    assert coarsest_precision(np.append(np.zeros(600), tail)) < 1e-9


@pytest.mark.parametrize("mean", [0.3, 2, 10, 100])
def test_counts_keep_their_unit(mean):
    assert coarsest_precision(np.random.default_rng(0).poisson(mean, 100_000).astype(float)) == 1


@pytest.mark.parametrize("mean", [4, 5, 6, 10, 12])
def test_peaks_a_round_number_apart_are_not_rounding(mean):
    rng = np.random.default_rng(0)
    assert coarsest_precision(rng.poisson(mean, 30_000) * (rng.random(30_000) > 0.3) * 1.0) == 1


@pytest.mark.parametrize("value", [0.0, 3.0, 1e17])
def test_a_constant_has_a_precision_that_floats_can_tell(value):
    x = np.full(3, value)
    assert recording_precision(x) == float_noise(x)
    assert value + recording_precision(x) / 2 > value
