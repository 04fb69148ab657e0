"""``mmlfit changes``."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mmlfit.cli import main

NILE = str(Path(__file__).parents[2] / "examples" / "nile.csv")


@pytest.fixture
def panel():
    dates, names = pd.date_range("2020-01-01", periods=60, freq="MS"), ["=up", "flat", "down"]
    y = np.random.default_rng(0).normal(size=(3, 60)) + np.outer([9, 0, -9], dates.year > 2021)
    return pd.DataFrame({"unique_id": np.repeat(names, 60), "ds": [*dates] * 3, "y": y.ravel()})


def answer(capsys, *words):
    assert main(["changes", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_nile_fell_in_1899(capsys, tmp_path):
    found = answer(capsys, NILE)
    assert (found["change_points"], found["times"]) == ([28], [1899])
    assert found["candidates"][0]["weight"] > 0.5
    assert (
        main(["changes", NILE, "--out", str(tmp_path / "a.csv"), "--plot", str(tmp_path / "a.png")])
        == 0
    )
    assert "1 change, level, white noise" in capsys.readouterr().out
    assert pl.read_csv(tmp_path / "a.csv")["year"].to_list() == [1899]
    assert (tmp_path / "a.png").stat().st_size > 10_000


def test_the_command_takes_options_and_several_columns(panel, capsys, tmp_path):
    panel.pivot(index="ds", columns="unique_id", values="y").to_csv(path := tmp_path / "wide.csv")
    found = answer(capsys, path, "--columns", "down", "flat", "--segments", "line")
    assert (found["times"], found["segment_type"]) == (["2022-01-01"], "line")
    assert len(answer(capsys, path, "--column", "down", "--n-changes", 2)["change_points"]) == 2
    assert main(["changes", str(path), "--column", "flat"]) == 0
    assert "no change" in capsys.readouterr().out
    assert main(["changes", NILE, "--segments", "binary"]) == 2
    assert "only two values" in capsys.readouterr().err


def test_the_command_finds_a_break_in_a_regression(capsys, tmp_path):
    rng = np.random.default_rng(0)
    heat = rng.normal(10, 5, 200)
    use = rng.normal(np.where(np.arange(200) < 80, 2, 3) * heat)
    pl.DataFrame({"heat": heat, "use": use}).write_csv(path := tmp_path / "energy.csv")
    (change,) = answer(capsys, path, "--regressors", "heat")["changes"]
    assert (change["change_point"], change["changed"][0]["regressor"]) == (80, "heat")
    assert main(["changes", str(path), "--regressors", "heat"]) == 0
    assert "coefficient of heat" in capsys.readouterr().out


def test_the_command_shows_an_outline_apart_from_the_changes(capsys, tmp_path):
    np.savetxt(path := tmp_path / "walk.csv", np.random.default_rng(1).normal(size=400).cumsum())
    assert main(["changes", str(path)]) == 0
    changes, outline = capsys.readouterr().out.split("The noise wanders")
    assert "no change" in changes
    assert "no evidence of a change" in outline


def test_the_command_takes_a_panel(panel, capsys, tmp_path):
    panel.to_csv(path := tmp_path / "long.csv", index=False)
    series = answer(capsys, path, "--plot", tmp_path / "a.png")["series"]
    assert {id: one["change_points"] for id, one in series.items()} == {
        "=up": [24],
        "flat": [],
        "down": [24],
    }
    assert main(["changes", str(path)]) == 0
    assert "3 series, 2 changes" in capsys.readouterr().out
    assert main(["changes", str(path), "--plot", str(tmp_path / "a.png"), "--show", "up"]) == 2
    assert "there is no series" in capsys.readouterr().err
