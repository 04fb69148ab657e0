import math

import pytest

from mmlfit.core.codes import lattice_cost, log_star, subset_cost
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate, rank


@pytest.mark.parametrize(("d", "bits"), [(1, 1.51859), (3, 3.768001), (100, 12.880457)])
def test_log_star(d, bits):
    assert log_star(d) / math.log(2) == pytest.approx(bits, abs=1e-5)


def test_subset_code_is_complete():
    total = sum(math.comb(9, k) * math.exp(-subset_cost(9, k)) for k in range(10))
    assert total == pytest.approx(1)


def test_lattice_table_meets_its_approximation():
    assert lattice_cost(1) == pytest.approx(-math.log(12) / 2)
    assert lattice_cost(17) / 17 == pytest.approx(lattice_cost(16) / 16, abs=0.01)


def test_the_one_part_code_is_the_floor_of_the_score():
    promising = Codelength(assertion=0, detail=1, round_off=0, one_part=10)
    honest = Codelength(assertion=2, detail=6, round_off=0.5, one_part=7)
    first, second = rank(
        [Candidate("promising", 0, promising, None), Candidate("honest", 1, honest, None, {"k": 2})]
    )
    assert (first.name, first.score, first["k"], second.score) == ("honest", 9, 2, 10)
    assert first.weight == pytest.approx(1 / (1 + math.exp(-1)))
