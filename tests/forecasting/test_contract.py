"""A family, a transform, a regressor and a limit are each a few lines, and all work together."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsforecast import StatsForecast

import mmlfit
from mmlfit.cli import main
from mmlfit.core.length import Codelength
from mmlfit.core.mixture import Student
from mmlfit.core.score import Candidate
from mmlfit.forecasting import registry, shares
from mmlfit.forecasting.arima.family import arima_candidates
from mmlfit.forecasting.contract import ForecastModel
from mmlfit.forecasting.estimator import Forecaster
from mmlfit.forecasting.transforms import TRANSFORMS, DataTransform
from mmlfit.forecasting.treatments import Treatment

SPREADS = 0.5 ** np.arange(12)


@dataclass
class Jumps(ForecastModel):
    """A walk with Cauchy steps. Their spread is part of its name, so it has no round-off."""

    spread: float

    def ahead(self, history, h):
        return Student(np.full(h, history.y[-h - 1]), self.spread * np.arange(1, h + 1), 1)

    def paths(self, history, h, count, rng):
        return history.y[-h - 1] + self.spread * rng.standard_cauchy((count, h)).cumsum(axis=1)

    def one_step(self, history):
        return Student(history.y[:-1], self.spread, 1)

    def parameters(self, unit=1.0):
        return {"spread": self.spread * unit}


def jump_candidates(history, transforms, seed):
    for transform in transforms.values():
        for spread in SPREADS:
            nats = -stats.cauchy.logpdf(np.diff(transform.view(history).y), 0, spread).sum()
            length = Codelength(0.0, nats, 0.0, nats)
            yield transform.charge(Candidate("jumps", np.log(SPREADS.size), length, Jumps(spread)))


class SquareRoots(DataTransform):
    label = " on roots"

    def forward(self, values):
        return np.where(values < 0, -np.inf, np.sqrt(np.abs(values)) - np.sqrt(self.origin))

    def backward(self, distances):
        return np.maximum(np.sqrt(self.origin) + distances, 0) ** 2

    def log_slope(self, values):
        return -np.log(2 * np.sqrt(values)).sum()


class FirstOfMonth(Treatment):
    def apply(self, history):
        table = np.c_[history.regressors, pd.DatetimeIndex(history.times()).day == 1]
        return replace(history, regressors=table, names=(*history.names, "the first"))


class NeverNegative(Treatment):
    def from_working(self, values):
        return np.maximum(values, 0)


JUMPY = np.random.default_rng(0).standard_cauchy(90).cumsum() - 1000


@pytest.fixture
def jumps(monkeypatch):
    monkeypatch.setattr(registry, "FAMILIES", [arima_candidates, jump_candidates])
    monkeypatch.setattr(registry, "TREATMENTS", [])  # The jumps would be taken as shocks.
    monkeypatch.setattr(shares, "TRUSTED_VALUES", np.inf)  # so that the best family answers alone


@pytest.mark.usefixtures("jumps")
class TestANewFamily:
    def test_it_competes_by_length(self, seasonal):
        best = Forecaster().fit(JUMPY).candidates_[0]
        assert (best.name, best.model_cost) == ("jumps", pytest.approx(np.log(2 * 12)))
        steps = stats.cauchy(0, best.model.parameters()["spread"])
        assert best.mml08 == pytest.approx(-steps.logpdf(np.diff(JUMPY)).sum())
        assert Forecaster(12).fit(seasonal).candidates_[0].name.startswith("ARIMA")
        assert mmlfit.AutoARIMA().fit(JUMPY).candidates_[0].name.startswith("ARIMA")

    def test_it_forecasts_and_updates(self):
        model = Forecaster().fit(JUMPY[:80]).update(JUMPY[80:])
        found = model.predict(2, level=50, best_only=True)
        assert found["hi-50"] - JUMPY[-1] == pytest.approx(model.params_["spread"] * np.r_[1, 2])
        assert model.fitted_[1:] == pytest.approx(JUMPY[:-1])
        inside = model.simulate(2, 2500) < model.predict(2, level=50)["hi-50"]
        assert inside.mean(axis=0) == pytest.approx(0.75, abs=3 * np.sqrt(0.75 * 0.25 / 2500))
        assert "spread" in model.summary()

    @pytest.mark.parametrize("refit", [True, False])
    def test_it_is_backtested(self, refit):
        result = Forecaster().backtest(JUMPY, 1, n_windows=3, refit=refit)
        assert result.errors.ravel() == pytest.approx(np.diff(JUMPY)[-3:])

    def test_it_reaches_panels_statsforecast_and_the_command(self, tmp_path, capsys):
        frame = pd.DataFrame({"unique_id": "a", "ds": range(90), "y": JUMPY})
        assert mmlfit.forecast(frame, 1)["mean"].item() == pytest.approx(JUMPY[-1])
        engine = StatsForecast(models=[Forecaster()], freq=1)
        assert engine.forecast(df=frame, h=1)["MML"].item() == pytest.approx(JUMPY[-1])
        frame[["y"]].to_csv(tmp_path / "a.csv", index=False)
        assert main(["forecast", str(tmp_path / "a.csv")]) == 0
        assert "Best model: jumps\n  spread" in capsys.readouterr().out

    def test_a_new_transform_serves_it_and_the_arimas(self, monkeypatch):
        monkeypatch.delitem(TRANSFORMS, "sqrt")
        monkeypatch.setitem(TRANSFORMS, "root", SquareRoots)
        rng = np.random.default_rng(0)
        smooth = (5 + np.cumsum(0.5 + 0.5 * rng.standard_normal(200))) ** 2
        jumpy = np.cumsum(np.r_[3, np.clip(0.05 * rng.standard_cauchy(899), -0.5, 20)]) ** 2
        for y, family in ((smooth, "ARIMA"), (jumpy, "jumps")):
            name = Forecaster().fit(y).candidates_[0].name
            assert (name[:5], name[-8:]) == (family, "on roots")


def test_the_costs_of_the_transforms_obey_kraft_with_equality(monkeypatch, seasonal):
    monkeypatch.setattr(registry, "FAMILIES", [jump_candidates] * 2)
    costs = [candidate.model_cost for candidate in Forecaster(12).fit(seasonal).candidates_]
    assert len(costs) == 2 * len(TRANSFORMS) * SPREADS.size
    assert np.exp(-np.array(costs)).sum() == pytest.approx(1)


def test_a_new_regressor_from_the_calendar(monkeypatch):
    monkeypatch.setattr(registry, "TREATMENTS", [FirstOfMonth, *registry.TREATMENTS])
    days = pd.date_range("2024-01-01", "2024-06-29")
    y = pd.Series(100 + 200 * (days.day == 1) + np.random.default_rng(0).normal(size=181), days)
    model = mmlfit.AutoARIMA(1, transform="none").fit(y)
    assert model.candidates_[0]["regressors"] == ["the first"]
    assert model.predict(3)["mean"] == pytest.approx([100, 300, 100], abs=2)
    assert np.abs(model.backtest(y, 31, n_windows=1).errors).max() < 5


def test_a_new_limit(monkeypatch):
    y = [95, 88, 84, 71, 66, 60, 49, 44, 37, 26, 21, 12, 7, 0]
    free = mmlfit.AutoARIMA(lower=None).fit(y).predict(12, level=95)
    monkeypatch.setattr(registry, "TREATMENTS", [NeverNegative, *registry.TREATMENTS])
    model = mmlfit.AutoARIMA(lower=None).fit(y)
    assert free["mean"].min() < 0 == model.simulate(12).min()
    for name, values in model.predict(12, level=95).items():
        np.testing.assert_array_equal(values, np.maximum(free[name], 0))
