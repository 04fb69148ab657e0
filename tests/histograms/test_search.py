"""The averaged density and the reported lengths, against enumeration and the model `Bins`."""

import math
from itertools import pairwise

import numpy as np
import pytest
from cutpoint_oracles import all_cuts
from scipy.special import gammaln

import mmlfit
from mmlfit.core.ball import transform_ball
from mmlfit.core.codes import log_choose
from mmlfit.histograms.average import average_masses
from mmlfit.histograms.cells import FineCells, make_cells
from mmlfit.histograms.search import BinSearch
from mmlfit.histograms.values import sorted_values
from mmlfit.histograms.weights import weight_matrix
from mmlfit.kernels.cutpoints import masses
from mmlfit.kernels.cutpoints.chains import full_chain
from mmlfit.models import Bins


def even_search(counts):
    size = len(counts)
    log_mass = np.concatenate([[0], np.full(size - 1, -math.log(size - 1)), [0]])
    cells = FineCells(np.arange(size + 1) - 0.5, np.array(counts, dtype=float), log_mass)
    return BinSearch(cells, 1.0)


def test_the_weights_of_bins_are_those_of_the_gamma_function():
    before = np.cumsum([0, 0, 0.3, 1, 6.5, 0.2, 8, 40, 1e6])
    edges = np.array([-1e200, -3, 0, 1e-200, 1e-5, 1, 2, 7, 1e9])
    end, start = np.tril_indices(9, -1)
    counts, widths = before[end] - before[start], edges[end] - edges[start]
    plain = gammaln(1 + counts) - counts * np.log(widths)
    assert weight_matrix(before, edges)[end, start] == pytest.approx(plain, abs=1e-6, rel=1e-12)


def test_the_average_is_near_that_over_all_partitions():
    counts = np.array([30, 25, 9, 12, 3, 0, 1, 6, 20, 17])
    search, mixture, total = even_search(counts), np.zeros(10), 0.0
    for k in range(10):
        for cuts in all_cuts(10, k):
            inside, widths = np.add.reduceat(counts, [0, *cuts]), np.diff([0, *cuts, 10])
            log_weight = (gammaln(1 + inside) - inside * np.log(widths)).sum() - gammaln(124 + k)
            weight = np.exp(log_weight + 2 * gammaln(k + 1) - k * np.log(9)) / ((k + 1) * (k + 2))
            mixture += weight * np.repeat((inside + 1) / (124 + k) / widths, widths)
            total += weight
    np.testing.assert_allclose(average_masses(search, 4), mixture / total, rtol=0.05)


def test_the_edges_are_the_best_of_all_partitions_with_as_many_bins():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        counts = rng.poisson(np.repeat(rng.exponential(20, 4), 3)) + 1

        def weight(cuts, counts=counts):
            parts = [counts[a:b] for a, b in pairwise([0, *cuts, 12])]
            return sum(gammaln(1 + part.sum()) - part.sum() * np.log(len(part)) for part in parts)

        cuts = mmlfit.histogram(np.arange(12), weights=counts, precision=1)[1][1:-1] + 0.5
        best = max(map(weight, all_cuts(12, len(cuts))))
        # The prior of a cut's place is a little higher near the median.
        assert weight(cuts.astype(int)) > best - 1


def test_lengths_on_even_cells_are_those_of_bins():
    counts = [20, 25, 18, 22, 3, 6, 2, 4, 5, 11, 14, 12]
    search = even_search(counts)
    length = search.message(np.array([0, 4, 9, 12])).codelength
    at = {"cuts": [4, 9], "mass": masses.stated_masses(np.array([85, 20, 37]))}
    exact = mmlfit.codelength(Bins(3, cells=12), np.repeat(np.arange(12), counts), at=at)
    waste = 2 * math.log(11) - math.log(2) - log_choose(11, 2)
    assert length.total == pytest.approx(exact.total + waste, abs=0.1)
    assert length.one_part == pytest.approx(exact.one_part + waste)


@pytest.mark.parametrize("draw", ["normal", "standard_cauchy", "exponential"])
@pytest.mark.parametrize(("n", "digits"), [(100, 3), (1000, 3), (100_000, 1)])
def test_the_lengths_are_those_of_the_recursion_over_every_place(draw, n, digits):
    x = getattr(np.random.default_rng(0), draw)(size=n).round(digits)
    x = x if n <= 1000 else x.clip(-5, 5)  # Few cells keep the recursion quick.
    search = BinSearch(make_cells(sorted_values(x, None, None, None)), 10.0**-digits)
    best = search.run()[0]
    assert len(best.model.mass) > 20 or n <= 1000
    (bounds, mass), widths, length = best.model, search.widths, best.codelength
    expected = masses.expected_counts(widths, bounds, mass, n)
    top, orders = masses.log_likelihood(expected, widths, bounds, mass), math.lgamma(len(mass))
    chain = full_chain(masses.bin_track(expected, widths, search.cells.log_mass), bounds[1:-1])
    ball = transform_ball(lambda b: masses.simplex_sum(chain, n, b) - b * top + orders, 0.01, 64)
    assert length.assertion + length.round_off == pytest.approx(ball.penalty, abs=0.3)
    assert length.error < 0.2
    seen = masses.simplex_sum(full_chain(search.track, bounds[1:-1]), n, np.ones(1))[0]
    assert length.one_part == pytest.approx(-seen - orders, abs=1e-3)


def test_a_histogram_that_misses_a_strong_edge_still_has_its_one_part_length():
    counts = [200, 190, 10, 12, 150, 160]
    length = even_search(counts).message(np.array([0, 2, 6])).codelength
    at = {"cuts": [2], "mass": [0.5, 0.5]}
    exact = mmlfit.codelength(Bins(2, cells=6), np.repeat(np.arange(6), counts), at=at)
    assert length.one_part == pytest.approx(exact.one_part)
