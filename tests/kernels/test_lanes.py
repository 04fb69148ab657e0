"""Each operation on lanes against plain NumPy. They rest on Numba's internals, which may move."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import TypingError, njit
from scipy.special import logsumexp, softmax

from mmlfit.kernels.lanes import (
    LANES,
    defined,
    exp,
    from_blocks,
    lane,
    lanes,
    largest,
    log,
    matrix,
    maximum,
    normalise,
    positive_log,
    sqrt,
    to_blocks,
    total,
    vector,
)

ORDINARY = np.random.default_rng(0).uniform(0.1, 9, (2, LANES))
AWKWARD = np.array(
    [[np.nan, np.inf, -np.inf, 0, -1, 1e-310, 800, 2], [1, 1, np.inf, 0, 0, 3, -800, np.nan]]
)
both_kinds = pytest.mark.parametrize("pair", [ORDINARY, AWKWARD], ids=["ordinary", "awkward"])

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def arithmetic(a, b, out):
    """The same source runs on lanes and on NumPy's rows."""
    out[0], out[1], out[2], out[3] = a + b, a - b, a * b, a / b
    out[4], out[5], out[6], out[7] = a + 2, a - 0.5, a * 3, a / 0.7
    out[8], out[9], out[10], out[11] = 0.5 + a, 2 - a, 0.7 * a, 3 / a
    out[12], out[13], out[14], out[15], out[16], out[17] = a, a, a, a, 2, 0.5
    out[12] += b
    out[13] -= b
    out[14] *= b
    out[15] /= b
    running = 0.0  # A plain number turns into lanes on the way.
    for _ in range(2):
        running += a
    out[18] = running


compiled_arithmetic = njit(arithmetic)


@njit
def on_lanes(pair, out):
    compiled_arithmetic(lanes(pair)[0], lanes(pair)[1], lanes(out))


@njit
def functions(pair):
    """Its comprehension makes Numba look for dead code, which the writes must survive."""
    a, b, result = lanes(pair)[0], lanes(pair)[1], np.zeros((5, LANES))
    out = lanes(result)
    out[0], out[1], out[2] = log(a), exp(a), sqrt(a)
    out[3], out[4] = maximum(a, b), maximum(a, 1.5)
    return result, largest(a), total(a), [lane(a, index) for index in range(LANES)]


@both_kinds
def test_arithmetic_with_lanes_floats_and_integers(pair):
    found, expected = np.zeros((2, 19, LANES))
    on_lanes(pair, found)
    arithmetic(*pair, expected)
    np.testing.assert_array_equal(found, expected)


@both_kinds
def test_functions_of_each_lane(pair):
    a, b = pair
    expected = np.log(a), np.exp(a), np.sqrt(a), np.fmax(a, b), np.fmax(a, 1.5)
    np.testing.assert_allclose(functions(pair)[0], expected, rtol=1e-15)


@both_kinds
def test_across_the_lanes(pair):
    _, top, whole, each = functions(pair)
    np.testing.assert_allclose([top, whole], [np.nanmax(pair[0]), pair[0].sum()], rtol=1e-15)
    np.testing.assert_array_equal(each, pair[0])


@njit
def double_one(blocks):
    lanes(blocks)[1, 2] *= 2
    return lanes(blocks).shape


@pytest.mark.parametrize("offset", [0, 1, 3])
def test_a_view_writes_through_at_any_alignment(offset):
    blocks = np.arange(offset + 6.0 * LANES)[offset:].reshape(2, 3, LANES)
    expected = blocks.copy()
    expected[1, 2] *= 2
    assert double_one(blocks) == (2, 3)
    np.testing.assert_array_equal(blocks, expected)


@pytest.mark.parametrize(
    "blocks", [np.ones((2, 3, LANES), np.float32), np.ones((2, 3, 2 * LANES))[:, :, ::2]]
)
def test_other_types_and_strides_are_refused(blocks):
    with pytest.raises(TypingError):
        double_one(blocks)


def test_new_arrays_are_zero_and_outlive_the_call_that_made_them():
    @njit
    def make():
        row, table = vector(3), matrix(2, 5)
        later = np.ones((3, LANES)), np.ones((2, 5, LANES))  # These would take any freed memory.
        return row.shape, table.shape, total(row[2] + table[1, 4]), later

    assert make()[:3] == ((3,), (2, 5), 0)


def test_log_weights_become_shares_and_a_failed_point_has_none():
    @njit
    def run(weights):
        return total(defined(lanes(weights)[0]) * 0.0), normalise(lanes(weights))

    weights = ORDINARY - 2000
    weights[0, :2] = np.nan, -np.inf
    logs = np.where(np.isnan(weights), -np.inf, weights)
    zero, (log_sum, error) = run(weights)
    np.testing.assert_allclose(weights, softmax(logs), rtol=1e-12)
    relative_error_of_mean = weights.std() / weights.mean() / np.sqrt(weights.size)
    assert (zero, log_sum, error) == pytest.approx((0, logsumexp(logs), relative_error_of_mean))


@given(st.integers(1, 3 * LANES), st.integers(0, 3))
def test_blocks_hold_each_point_in_a_lane_and_pad_with_the_last(count, width):
    points = np.arange(1.0 * count * width).reshape(count, width)
    blocks, padded = to_blocks(points), np.vstack([points, *[points[-1]] * (-count % LANES)])
    assert blocks.flags.c_contiguous
    for index, point in enumerate(padded):
        np.testing.assert_array_equal(blocks[index // LANES, :, index % LANES], point)
    np.testing.assert_array_equal(from_blocks(blocks), padded)


@njit
def _positive_logs(values):
    lanes(values)[0] = positive_log(lanes(values)[0])


@given(st.floats(1e-300, 1e307))
def test_the_fast_log_is_right_to_rounding(value):
    values = np.array([[value, 1 + 1e-9, 0.7071, 0.7072, 1, 2, np.inf, np.nan]])
    expected = np.append(np.log(values[0, :6]), [np.nan, np.nan])
    _positive_logs(values)
    np.testing.assert_allclose(values[0], expected, rtol=1e-15)
