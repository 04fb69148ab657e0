"""Backward elimination, against least squares on each subset."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmlfit.kernels.pruning import prune


@given(st.integers(0, 10_000), st.integers(1, 3))
def test_each_step_drops_the_group_that_adds_least_to_the_residual(seed, width):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((40, 5 * width)) + rng.standard_normal((40, 1)), rng.normal(size=40)
    groups = np.arange(5 * width).reshape(5, width)

    def least_squares(kept):
        coef, part = np.zeros(groups.size), X[:, groups[kept].ravel()]
        coef[groups[kept].ravel()] = np.linalg.lstsq(part, y)[0]
        return coef, ((y - X @ coef) ** 2).sum(), np.linalg.slogdet(part.T @ part)[1]

    coef, residual, log_det = least_squares(np.arange(5))
    modes = np.zeros((5, groups.size))
    pruning = prune(np.triu(np.linalg.inv(X.T @ X)), coef, groups.shape, modes=modes)
    for gone in range(4):
        left = pruning.order[gone:]
        mode, own_residual, own_log_det = least_squares(left)
        np.testing.assert_allclose(modes[gone], mode, atol=1e-12)
        assert pruning.norms[gone] == pytest.approx(mode @ mode)
        assert residual + pruning.squares[gone] == pytest.approx(own_residual)
        assert log_det + pruning.log_det[gone] == pytest.approx(own_log_det)
        assert np.argmin([least_squares(np.delete(left, j))[1] for j in range(left.size)]) == 0


def test_a_spoilt_covariance_ends_the_pruning():
    pruning = prune(np.diag([1.0, -1.0, 0.0]), np.ones(3), (3, 1))
    assert pruning.squares.tolist() == [0, 1, np.inf]
