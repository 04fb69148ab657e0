import numpy as np
import pandas as pd
import pytest

from mmlfit.times.places import place_with


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/Denver", "Asia/Kolkata", "Etc/GMT+3", "UTC", "Asia/Kabul"]
)
def test_offsets_name_a_zone_that_keeps_them_in_the_future(zone):
    times = pd.date_range("2023-01-01", "2024-12-31", freq="5h", tz=zone, unit="us")
    offsets = times.tz_localize(None).asi8 - times.asi8
    found = times.tz_convert(place_with(times.asi8[:1000], offsets[:1000]))
    np.testing.assert_array_equal(found.tz_localize(None), times.tz_localize(None))
