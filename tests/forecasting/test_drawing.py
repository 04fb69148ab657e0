import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from mmlfit.forecasting.drawing import draw_forecast
from mmlfit.forecasting.history import History
from mmlfit.forecasting.shocks.report import Shock
from mmlfit.times.calendar import infer_calendar

HOURS = pd.date_range("2024-01-01", periods=14, freq="h", tz="Asia/Tokyo")
MONTHS = pd.date_range("2023-06-01", periods=14, freq="MS")


def drawn(times, zone=None):
    """Twelve rows with a spike at row 5, and two more to forecast."""
    calendar = infer_calendar(np.asarray(times[:12]), zone)
    history = History(np.arange(12.0), np.empty((12, 0)), (), (), calendar)
    spike = Shock("spike", *history.times()[[5, 5]])
    ax = draw_forecast(history, {"mean": np.ones(2)}, [spike])
    ax.figure.canvas.draw()
    plt.close(ax.figure)
    return ax


@pytest.mark.parametrize(
    ("times", "zone", "local"),
    [
        (HOURS.tz_convert(None), HOURS.tz, HOURS.tz_localize(None)),
        (100 * MONTHS.year + MONTHS.month, None, MONTHS),
    ],
    ids=["zoned", "digits"],
)
def test_a_forecast_and_its_shocks_are_drawn_at_local_dates(times, zone, local):
    lines = {line.get_label(): line.get_xdata() for line in drawn(times, zone).lines}
    np.testing.assert_array_equal(lines["forecast"], local[11:])
    np.testing.assert_array_equal(lines["spike"], local[5:6])


@pytest.mark.parametrize(("unit", "tick"), [("h", "10 h"), ("m", "10 min"), ("D", "10 d")])
def test_durations_are_labelled_in_a_fitting_unit(unit, tick):
    ax = drawn(np.arange(14).astype(f"m8[{unit}]").astype("m8[us]"))
    [place] = [text.get_position()[0] for text in ax.get_xticklabels() if text.get_text() == tick]
    assert place == pytest.approx(ax.lines[0].get_xydata()[10, 0])
