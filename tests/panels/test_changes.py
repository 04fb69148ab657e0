"""`find_changes`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mmlfit
from mmlfit.tables.frames import SeriesWarning

DATES = pd.date_range("2020-01-01", periods=60, freq="MS")


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    jumps = {"=up": 9, "flat": 0, "down": -9}
    parts = [
        pd.DataFrame(
            {"unique_id": name, "ds": DATES, "y": rng.normal(size=60) + jump * (DATES.year > 2021)}
        )
        for name, jump in jumps.items()
    ]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_a_panel_gives_a_row_for_each_change(panel, kind):
    found = mmlfit.find_changes(kind(panel))
    assert type(found) is type(kind(panel))
    assert list(found["unique_id"]) == ["=up", "down"]
    assert list(found["change_point"]) == [24, 24]
    assert list(found["ds"]) == list(found["latest"]) == [DATES[24]] * 2
    assert list(found["what"]) == ["level"] * 2
    assert list(found["after"] - found["before"]) == pytest.approx([9, -9], abs=1)


def test_a_regressor_that_explains_a_step_leaves_no_change(panel):
    panel["promotion"] = 1.0 * (panel["ds"].dt.year > 2021)
    assert len(mmlfit.find_changes(panel, regressors="promotion")) == 0


def test_a_panel_with_no_changes_gives_an_empty_frame(panel):
    found = mmlfit.find_changes(panel[panel.unique_id == "flat"])
    assert (len(found), list(found)[:2]) == (0, ["unique_id", "ds"])


def test_a_bad_series_costs_only_itself(panel):
    panel.loc[3, "y"] = np.inf
    with pytest.warns(SeriesWarning, match="=up.*infinite"):
        assert list(mmlfit.find_changes(panel)["unique_id"]) == ["down"]
    with pytest.raises(ValueError, match=r"^noise must be"):
        mmlfit.find_changes(panel, noise="pink")
