import numpy as np
import pytest
from scipy.signal import lfilter


@pytest.fixture
def seasonal():
    """Ten years of months near 20, with a pattern and autocorrelated noise."""
    noise = lfilter([1], [1, -0.5], np.random.default_rng(0).normal(0, 0.4, 120))
    return 20 + np.tile([3, 1, -2, 0, 4, 2, -1, -3, 0, 1, -4, -1], 10) + noise


@pytest.fixture
def walk():
    return np.cumsum(np.random.default_rng(1).normal(0.3, 1, 60)) - 5
