"""What `histogram` and `Histogram` give, on ordinary and awkward values."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from scipy import stats

from mmlfit import Histogram, histogram

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=4000)
ZEROS = np.append(np.zeros(1200), RNG.exponential(size=800))
AWKWARD = {
    "float fuzz": np.array([0, 0.3, 0.3, 0.1 + 0.2, 0.1 + 0.2, 1]),
    "outlier": np.append(NORMAL[:1000], 1e12),
    "threes": np.array([3, 3, 3]),
    "huge": np.array([1e17] * 3),
    "one": np.array([5.0]),
    "die": RNG.integers(1, 7, 3000),
    "rounded": NORMAL.round(1),
    "mixed": np.append(NORMAL[:2000].round(1), NORMAL[2000:].round(2)),
    "half rounded": np.append(NORMAL[:2000].round(1), NORMAL[2000:]),
    "zeros": ZEROS,
    "Cauchy": RNG.standard_cauchy(4000),
    "uniform": RNG.random(500),
}


def heights(x):
    return histogram(x, density=True)[0]


def peaks(values):
    """Bins that stand well above both neighbours."""
    return np.count_nonzero(values[1:-1] > 1.5 * np.maximum(values[2:], values[:-2]))


@pytest.mark.parametrize("name", AWKWARD)
def test_numpy_counts_the_same(name):
    counts, edges = histogram(AWKWARD[name])
    assert (np.diff(edges) > 0).all()
    np.testing.assert_array_equal(counts, np.histogram(AWKWARD[name], edges)[0])
    assert counts.sum() == len(AWKWARD[name])


@given(st.lists(st.floats(-1e200, 1e200) | st.integers(-3, 3), min_size=1, max_size=40))
def test_any_values_get_proper_bins_and_a_density(values):
    x = np.array(values, dtype=float)
    model = Histogram().fit(x)
    assert (np.diff(model.edges_) > 0).all()
    np.testing.assert_array_equal(model.counts_, np.histogram(x, model.edges_)[0])
    assert np.isfinite(model.score_samples(x)).all()
    assert np.isfinite(model.codelength_.total)


@pytest.mark.parametrize("name", ["threes", "huge", "one", "die", "float fuzz", "uniform"])
def test_values_with_no_shape_get_one_bin(name):
    assert len(histogram(AWKWARD[name])[0]) == 1


@pytest.mark.parametrize("name", ["rounded", "mixed", "half rounded"])
def test_rounding_leaves_no_comb(name):
    model = Histogram().fit(AWKWARD[name])
    assert model.precision_ == pytest.approx(0.1)
    assert peaks(model.densities_) == peaks(model.pdf(np.arange(-2, 2, 0.01))) == 0
    assert len(model.counts_) >= 8


def test_the_bulk_keeps_its_shape_beside_an_outlier():
    model, grid = Histogram().fit(AWKWARD["outlier"]), np.linspace(-2, 2, 9)
    assert np.count_nonzero(np.abs(model.edges_) < 3) >= 5
    assert model.pdf(grid) == pytest.approx(stats.norm.pdf(grid), abs=0.06)


def test_zeros_get_a_narrow_bin_and_the_tail_its_shape():
    counts, edges = histogram(ZEROS)
    assert counts[0] == pytest.approx(1200, abs=5)
    assert edges[1] - edges[0] < 0.01
    assert len(counts) >= 5
    assert (np.diff(heights(ZEROS)) < 0).all()


@pytest.mark.parametrize("name", ["rounded", "mixed", "Cauchy", "zeros", "uniform", "die"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e12, 0), (1, 1e9), (2.54, 0)])
def test_units_change_no_choice(name, scale, shift):
    (counts, edges), moved = histogram(AWKWARD[name]), histogram(AWKWARD[name] * scale + shift)
    np.testing.assert_array_equal(moved[0], counts)
    np.testing.assert_allclose((moved[1] - shift) / scale, edges, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "convert", [list, np.int32, np.float32, lambda x: x.repeat(2)[::2], pd.Series, pl.Series]
)
def test_any_container_gives_the_same_bins(convert):
    x = np.round(10 * NORMAL)
    x.flags.writeable = False
    assert Histogram().fit(convert(x)).to_dict() == Histogram().fit(x).to_dict()


@pytest.mark.parametrize("name", ["rounded", "mixed", "zeros"])
def test_weights_are_frequencies(name):
    values, tally = np.unique(AWKWARD[name], return_counts=True)
    counts, edges = histogram(np.append(values, 99), weights=np.append(tally, 0))
    np.testing.assert_array_equal(counts, histogram(AWKWARD[name])[0])
    np.testing.assert_allclose(edges, histogram(AWKWARD[name])[1], atol=1e-9)


@pytest.mark.parametrize("name", ["rounded", "Cauchy"])
@pytest.mark.parametrize("range", [(-1, 1.5), (-10, 10)])
def test_a_range_gives_the_outer_edges(name, range):
    model = Histogram(range).fit(np.append(AWKWARD[name], np.nan))
    assert tuple(model.edges_[[0, -1]]) == range
    np.testing.assert_array_equal(model.counts_, np.histogram(AWKWARD[name], model.edges_)[0])
    assert model.pdf([range[0] - 1, range[1] + 1]).tolist() == [0, 0]


@pytest.mark.parametrize("name", ["rounded", "uniform", "one"])
def test_the_density_integrates_to_one(name):
    model = Histogram().fit(AWKWARD[name])
    grid = np.sinh(np.linspace(-9, 9, 600_001))
    assert np.trapezoid(model.pdf(grid), grid) == pytest.approx(1, abs=1e-3)
    assert model.score([100.0]) == pytest.approx(np.log(model.pdf(100.0)))


def test_the_average_is_nearer_the_truth_than_the_bins():
    model, grid = Histogram().fit(NORMAL), np.linspace(-3, 3, 2000)
    steps = model.densities_[model.edges_.searchsorted(grid) - 1]
    smooth, rough = (
        np.mean((f**0.5 - stats.norm.pdf(grid) ** 0.5) ** 2) for f in (model.pdf(grid), steps)
    )
    assert smooth < 0.8 * rough


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "empty"),
        ([np.nan], {}, "missing"),
        ([1, -np.inf], {}, "infinite value at position 1"),
        ([1, "x"], {}, "'x', at position 1"),
        ([[1, 2], [3, 4]], {}, "1 dimension"),
        ([1, 2], {"range": (2, 1)}, "the lower first"),
        ([1, 2], {"range": (5, 6)}, "no values in the range"),
        ([1, 2], {"weights": [1]}, "1 weights for 2 values"),
        ([1, 2], {"weights": [1, -1]}, "negative value at position 1"),
        ([1, 2], {"weights": [0.1, 0.1]}, "frequencies"),
        ([1, 2], {"precision": 0}, "positive"),
    ],
)
def test_mistakes_are_named(x, options, message):
    with pytest.raises(ValueError, match=message):
        histogram(x, **options)


@pytest.mark.parametrize("name", AWKWARD)
def test_the_plot_gives_the_bulk_room(name):
    ax = pickle.loads(pickle.dumps(Histogram().fit(AWKWARD[name]))).plot()
    low, high = np.quantile(AWKWARD[name], [0.1, 0.9])
    left, right = (ax.transScale + ax.transLimits).transform([(low, 1), (high, 1)])[:, 0]
    assert low == high or right - left > 0.1
    plt.close("all")


def test_a_pickle_holds_none_of_the_values():
    x = np.random.default_rng(1).normal(size=1_000_000)
    model = Histogram().fit(x)
    stored = pickle.dumps(model)
    assert len(stored) < x.nbytes / 50
    again = pickle.loads(stored)
    assert (again.to_dict(), again.pdf(0.3)) == (model.to_dict(), model.pdf(0.3))
    assert all(len(one.model.mass) == one["bins"] for one in again.candidates_)


def test_fahrenheit_and_an_appended_mean_get_the_bins_of_celsius():
    celsius = np.random.default_rng(0).normal(15, 8, 5000).round(1)
    fahrenheit, bins = (celsius * 1.8 + 32).round(1), len(histogram(celsius)[0])
    for x in (
        fahrenheit,
        np.append(fahrenheit, fahrenheit.mean()),
        np.append(celsius, celsius.mean()),
    ):
        assert len(histogram(x)[0]) == pytest.approx(bins, abs=2)


def test_many_heaps_give_the_shape_and_no_comb_but_a_spike_keeps_its_bin():
    rng = np.random.default_rng(0)
    wages = rng.lognormal(2.5, 0.5, 5000)
    x = np.log(np.where(rng.random(5000) < 0.6, wages.round(), wages))
    counts, edges = histogram(np.append(x, np.full(2000, 2.0)))
    spike = counts.argmax()
    assert len(counts) < 30
    assert edges[spike + 1] - edges[spike] < 0.01
    assert (counts / np.diff(edges))[spike + 1 :].max() < 2 * 5000 * stats.norm.pdf(0, scale=0.5)
