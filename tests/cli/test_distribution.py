import json

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from scipy import stats

import mmlfit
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


def test_censored_and_weighted_rows_give_quantiles(tmp_path, capsys):
    source, out = str(tmp_path / "in.csv"), str(tmp_path / "out.csv")
    rows = {
        "hours": [2.5, 4.25, None, 9.0],
        "running": ["no", "No", "no", "yes"],
        "units": [4, 2, 9, 6],
    }
    pl.DataFrame(rows).write_csv(source)
    words = [source, "--censored", "running", "--weights", "units", "--families", "exponential"]
    assert main(["distribution", *words, "--quantiles", "0.5", "0.99", "--out", out]) == 0
    assert "12 values, 6 of them censored" in capsys.readouterr().out
    # Under a log-uniform scale the rate's posterior is a gamma, of the failures and the hours run.
    rates = stats.gamma(6, scale=1 / 72.5).ppf([0.5, 0.975, 0.025])
    assert pl.read_csv(out).row(0)[1:] == pytest.approx(np.log(2) / rates, rel=0.05)


def test_a_censoring_column_may_name_sides_but_not_other_codes(tmp_path, capsys):
    source = tmp_path / "in.csv"
    words = ["distribution", str(source), "--censored", "flag", "--families", "normal", "--json"]
    source.write_text("x,flag\n1.5,left\n2.1,0\n2.9,0\n3.5,right\n")
    assert main(words) == 0
    sides = stats.CensoredData([2.1, 2.9], left=[1.5], right=[3.5])
    expected = mmlfit.fit_distribution(sides, "normal").params
    assert json.loads(capsys.readouterr().out)["params"] == expected
    source.write_text("x,flag\n1.5,1\n2.1,2\n2.9,1\n3.5,1\n")
    assert main(words) == 2
    assert "'2' in row 3" in capsys.readouterr().err
