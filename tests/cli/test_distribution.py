import json

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest

from mmlfit.cli import main

NOISE = np.random.default_rng(0).normal(size=300)


def test_the_command_prints_saves_and_draws(tmp_path, capsys):
    source, out, plot = (str(tmp_path / name) for name in ("in.csv", "out.csv", "plot.png"))
    pl.DataFrame({"cost in $": np.exp(NOISE).round(2)}).write_csv(source)
    assert main(["distribution", source, "--json", "--out", out, "--plot", plot]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["best"], answer["precision"]) == ("lognormal", 0.01)
    assert pl.read_csv(out)["weight"].to_list() == pytest.approx(list(answer["weights"].values()))
    assert plt.imread(plot).std() > 0
    assert main(["distribution", source, "--families", "normal", "student t"]) == 0
    assert "student t (300 values, recorded to 0.01)" in capsys.readouterr().out
    assert main(["distribution", source, "--families", "poisson"]) == 2
    assert "not counts" in capsys.readouterr().err


def test_values_on_no_grid_are_not_said_to_be_rounded(tmp_path, capsys):
    pl.DataFrame({"x": NOISE}).write_csv(tmp_path / "in.csv")
    assert main(["distribution", str(tmp_path / "in.csv"), "--families", "normal"]) == 0
    assert "x: normal (300 values)" in capsys.readouterr().out
