import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmlfit.core.descent import curvature, minimise


@given(st.integers(0, 999), st.floats(-6, 3))
def test_descent_finds_a_minimum_in_any_units(seed, log_unit):
    rng, unit = np.random.default_rng(seed), 10.0**log_unit
    root, centre = (np.eye(4) + 0.3 * rng.normal(size=(4, 4))) / unit, unit * rng.normal(size=4)

    def objective(rows):
        squares = (((rows - centre) @ root.T) ** 2).sum(axis=1)
        return squares / 2 + squares**2 / 100

    found = minimise(objective, np.zeros(4), np.eye(4))
    assert found.value < 1e-7
    assert curvature(objective, centre, 1e-3 * np.linalg.inv(root)) == pytest.approx(
        1e-6 * np.eye(4), abs=1e-10
    )
