"""A new type of independent segments is one class, and one entry in `families`."""

import numpy as np
import pytest

from mmlfit import ChangePoints
from mmlfit.changes import plan
from mmlfit.changes.segments.normal import LevelSegments


class Folded(LevelSegments):
    """Values whose sign is a coin's toss."""

    name = "folded"

    def read(self, data, chosen):
        sizes = np.abs(data.value + data.origin / data.unit)
        return data.holding(sizes, log_cell=data.log_cell - data.n * np.log(2))


def test_a_new_segment_type_competes(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.choice([-1, 1], 200) * rng.normal(10 + 2 * (np.arange(200) >= 80))
    monkeypatch.setattr(plan, "OWN_TYPES", (*plan.OWN_TYPES, Folded()))
    model = ChangePoints().fit(y)
    assert model.candidates_[0].name == "1 change, folded, white noise"
    assert model.change_points_ == pytest.approx([80], abs=3)
    assert ChangePoints().fit(np.abs(y) - 11).segment_type_ == "level"
