import numpy as np
import pandas as pd
import polars as pl
import pytest

from mmlfit.core.arrays import as_floats


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 3],
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, pd.NA, 3], dtype=object),
        pd.DataFrame({"a": [1, None, 3]}),
        pl.Series([1, None, 3]),
        np.array([1, 0, np.nan, 0, 3], dtype=np.float32)[::2],
    ],
)
def test_every_container_gives_the_same_floats(values):
    array = as_floats(values, gaps=True)
    np.testing.assert_array_equal(array, [1, np.nan, 3])
    assert array.flags.writeable
    assert array.flags.c_contiguous


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([], "empty"),
        ([np.nan, None], "all 2 values are missing"),
        ([1, np.inf], "infinite value at position 1"),
        ([1, 2, np.nan], "missing value .* at position 2"),
        ([1, "two", 3], "text .*'two', at position 1"),
        ([[1, 2], [3, 4]], "shape"),
        ([[1, 2], [3]], "different lengths"),
        ([1j], "real numbers"),
    ],
)
def test_bad_input_names_its_cause(values, message):
    with pytest.raises(ValueError, match=message):
        as_floats(values)
