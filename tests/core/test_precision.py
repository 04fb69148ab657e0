import numpy as np
import pytest

from mmlfit.core.precision import Precision, float_noise

UNITS = [(1, 0), (1e-8, 0), (1e12, 0), (1, 1e9), (2.54, -17.3)]


def normals(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


@pytest.mark.parametrize(("scale", "shift"), UNITS)
@pytest.mark.parametrize("step", [1, 0.25, 0.1, 0.01])
@pytest.mark.parametrize("n", [30, 1000, 100_000])
def test_the_step_is_found_in_any_units(n, step, scale, shift):
    x = np.rint(3 * normals(n) / step) * step * scale + shift
    assert Precision(x).finest == pytest.approx(step * scale, rel=1e-3)
    assert Precision(x).step == pytest.approx(step * scale, rel=1e-3)


@pytest.mark.parametrize(("scale", "shift"), UNITS)
@pytest.mark.parametrize("n", [3, 10, 1000])
def test_unrounded_values_have_no_grid(n, scale, shift):
    for seed in range(20):
        x = normals(n, seed) * scale + shift
        assert Precision(x).step < (1e-2 if shift == 1e9 else 1e-5) * scale


@pytest.mark.parametrize(("scale", "shift"), UNITS)
@pytest.mark.parametrize("n", [200, 1000, 100_000])
def test_mixed_rounding_gives_the_coarser_step(n, scale, shift):
    x = normals(n)
    x = np.append(x[: n // 2].round(1), x[n // 2 :].round(2)) * scale + shift
    assert Precision(x).finest == pytest.approx(0.01 * scale, rel=1e-3)
    assert Precision(x).step == pytest.approx(0.1 * scale, rel=1e-3)


def test_rounded_values_among_unrounded_ones():
    x = normals(1000)
    assert Precision(np.append(x[:500].round(1), x[500:])).step == 0.1


def test_float_noise_is_no_step():
    assert Precision(np.array([0, 0.3, 0.3, 0.1 + 0.2, 0.1 + 0.2, 1])).finest == 0.1
    assert Precision(normals(500).round(2).astype(np.float32).astype(float)).finest == 0.01


def test_errors_in_the_last_digits_are_no_step():
    tenths = np.rint(50 + 10 * normals(300))
    printed = [float(f"{100 * float(np.float32(value / 1000)):.8g}") for value in tenths]
    assert Precision(np.array(printed)).step == 0.1
    assert Precision(np.diff(tenths.cumsum() / 10) - 5).step == 0.1
    assert Precision((tenths / 7.6).round(9)).step == pytest.approx(1 / 7.6)


def test_an_outlier_leaves_the_step_alone():
    assert Precision(np.append(normals(1000).round(2), 1e12)).finest == 0.01
    assert Precision(np.append(normals(1000), 1e12)).finest < 1e-9


def test_one_spike_is_not_rounding():
    tail = np.random.default_rng(0).exponential(size=400)
    assert Precision(np.append(np.zeros(600), tail.round(2))).step == 0.01
    assert Precision(np.append(np.zeros(600), tail)).step < 1e-9


@pytest.mark.parametrize("mean", [0.3, 2, 10, 100])
def test_counts_keep_their_unit(mean):
    assert Precision(np.random.default_rng(0).poisson(mean, 100_000).astype(float)).step == 1


@pytest.mark.parametrize("mean", [4, 5, 6, 10, 12])
def test_peaks_a_round_number_apart_are_not_rounding(mean):
    rng = np.random.default_rng(0)
    assert Precision(rng.poisson(mean, 30_000) * (rng.random(30_000) > 0.3) * 1.0).step == 1


@pytest.mark.parametrize("value", [0.0, 3.0, 1e17])
def test_a_constant_has_a_precision_that_floats_can_tell(value):
    x = np.full(3, value)
    found = Precision(x)
    assert (found.step, found.width) == (0, float_noise(x))
    assert value + found.width / 2 > value


def test_counts_stand_for_repeated_values():
    x = np.append(normals(50_000).round(1), normals(50_000, 1).round(2))
    values, counts = np.unique(x, return_counts=True)
    found = Precision(values, 1e6 * counts)
    assert (found.finest, found.step) == pytest.approx((0.01, 0.1))
    # The edge lies between two values of the finer part, next to half way between coarse ones.
    assert found.edge % 0.1 == pytest.approx(0.045)


def test_a_rare_value_that_the_sample_misses_still_shows_the_step():
    x = np.zeros(100_000)
    x[1] = 0.5
    assert Precision(x).step == 0.5


def test_a_given_step_holds_unless_floats_cannot_tell_it():
    x = normals(100).round(2)
    assert Precision(x, given=0.5).step == 0.5
    assert (Precision(x, given=1e-20).step, Precision(x, given=1e-20).width) == (0, 1e-20)
    with pytest.raises(ValueError, match="precision must be a positive number"):
        Precision(x, given=0)


@pytest.mark.parametrize(
    ("x", "whole"),
    [([0, 1, 5], True), ([0, 2, 6], True), (range(0, 40, 2), False), ([0.5, 1.5, 4.5], False)],
)
def test_a_factor_that_few_values_share_does_not_rule_out_counts(x, whole):
    assert Precision(np.array(x, dtype=float)).whole == whole


@pytest.mark.parametrize("n", [500, 50_000])
@pytest.mark.parametrize(("first", "factor", "second"), [(1, 1.8, 1), (0, 1.8, 0), (0, 2.54, 0)])
def test_values_that_were_converted_and_rounded_again_keep_their_first_step(
    n, first, factor, second
):
    converted = (15 + 8 * normals(n)).round(first) * factor + 32
    recorded = Precision(converted.round(second))
    assert recorded.step == pytest.approx(factor / 10**first, rel=2e-3)
    assert recorded.restored(converted.round(second)) == pytest.approx(
        converted, abs=0.2 / 10**second
    )


@pytest.mark.parametrize("n", [300, 2000, 50_000])
@pytest.mark.parametrize("share", [0, 0.05])
def test_a_mean_among_rounded_values_does_not_set_the_step(n, share):
    x = (8 * normals(n)).round(1)
    assert Precision(np.append(x, [x.mean()] * (1 + int(share * n)))).step == 0.1


def test_sparse_counts_are_on_no_wider_lattice():
    rng = np.random.default_rng(0)
    for size in rng.integers(30, 3000, 100):
        assert Precision(rng.negative_binomial(2, 0.02, size).astype(float)).step == 1


def clumped(seed, kinds=50, n=3000):
    """As the seats of aircraft: a few models, of which some are far commoner than others."""
    rng = np.random.default_rng(seed)
    return rng.choice(rng.gamma(4, 40, kinds).round(), n, p=rng.dirichlet(np.full(kinds, 0.4)))


def test_clumps_that_happen_to_line_up_are_not_rounding():
    for seed in range(100):
        recorded = Precision(clumped(seed))
        assert recorded.step == 1
        assert len(recorded.heaps.places) >= 4


def test_rounding_shows_through_clumps():
    for seed in range(20):
        x = clumped(seed, kinds=150)
        assert Precision(np.where(x % 3 > 0, 5 * np.rint(x / 5), x)).step == 5


def test_round_numbers_in_the_tail_do_not_hide_the_small_counts():
    x = np.random.default_rng(0).negative_binomial(0.7, 0.1, 20_000)
    assert Precision(np.where(x > 8, x.round(-1), x) * 1.0).step == 1


def test_the_edge_follows_the_round_values_and_not_the_commonest():
    x = np.concatenate([normals(5000).round(1), normals(1000, 1).round(2), np.full(400, 0.03)])
    assert Precision(x).edge % 0.1 == pytest.approx(0.045)


def test_float32_that_was_written_to_a_file_keeps_its_step():
    x = (50 + 9 * normals(500)).round(2).astype(np.float32)
    assert Precision(np.array([float(f"{value:.15g}") for value in x.tolist()])).step == 0.01


@pytest.mark.parametrize("n", [100, 10_000, 1_000_000])
def test_smooth_values_and_a_few_spikes_are_no_heaps(n):
    for x in (normals(n).round(1), np.exp(3 + normals(n)).round(), normals(n)):
        assert not Precision(np.append(x, [0, 1, 2] * (n // 10))).heaps.places.size
