import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numba import njit

import mmlfit
from mmlfit.cli import forecast as command
from mmlfit.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
NILE = EXAMPLES / "nile.csv"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(["forecast", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


def test_the_example_needs_no_flags(run):
    status, printed, _ = run(EXAMPLES / "co2.csv", "--out", "a.csv", "--plot", "a.png")
    assert status == 0
    assert "521 values and 5 gaps, monthly" in printed
    saved = pl.read_csv("a.csv")
    assert saved["month"].to_list() == [f"2002-{month:02}-01" for month in range(1, 13)]
    # In the years before, each month was 1 to 2 ppm above the same month a year earlier.
    rise = saved["mean"] - pl.read_csv(EXAMPLES / "co2.csv")["co2"][-12:]
    assert rise.is_between(0.5, 2.5).all()
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_json_from_standard_input_is_the_librarys_answer(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(NILE.read_bytes())))
    answer = json.loads(run("-", "--json", "--horizon", 3, "--level", 80, 99.5)[1])
    model = mmlfit.Forecaster().fit(pl.read_csv(NILE)["flow"])
    expected = {
        name: list(part)
        for name, part in model.predict(3, level=[80, 99.5], expected=False).items()
    }
    assert answer["forecast"] == {"time": [1971, 1972, 1973], **expected}
    assert answer["best"] == answer["candidates"][0]["name"] == model.candidates_[0].name


def test_a_given_season_continues_a_pattern(run):
    Path("a.csv").write_text("1\n5\n2\n8\n" * 6)
    answer = json.loads(run("a.csv", "--season", 4, "--json")[1])
    assert answer["forecast"]["mean"] == pytest.approx([1, 5, 2, 8] * 2, abs=1e-3)


def test_three_ways_to_give_the_regressors_future(run):
    rng = np.random.default_rng(0)
    price = rng.normal(size=43)
    table = pl.DataFrame({"year": range(1980, 2023), "price": price})
    sales = 100 - 9 * price + 0.1 * rng.normal(size=43)
    table.with_columns(sales=np.where(np.arange(43) < 40, sales, np.nan)).write_csv("all.csv")
    table.with_columns(sales=sales)[:40].write_csv("past.csv")
    table[40:].reverse().write_csv("dated.csv")
    table[40:].select("price").write_csv("bare.csv")
    for files in ("all.csv", "past.csv --future dated.csv", "past.csv --future bare.csv"):
        answer = json.loads(run(*files.split(), "--json", "--regressors", "price")[1])
        assert answer["forecast"]["time"] == [2020, 2021, 2022]
        assert answer["forecast"]["mean"] == pytest.approx(sales[40:], abs=0.5)
    assert "--future" in run("past.csv", "--regressors", "price")[2]
    over = run("past.csv", "--regressors", "price", "--future", "bare.csv", "--out", "bare.csv")
    assert "overwrite the input" in over[2]


def test_a_panel_with_a_bad_series(run):
    rows = [f"{id},{2000 + t},{level}" for id, level in (("=1+1", 4), ("$b$", 7)) for t in range(9)]
    Path("a.csv").write_text("\n".join(["shop,year,mean", "bad,2000,inf", *rows]))
    flags = "--id shop --horizon 2 --json --out a.parquet --plot a.svg"
    status, printed, notes = run("a.csv", *flags.split())
    answer = json.loads(printed)
    assert status == 0
    assert "series 'bad' was left out: 'inf' in row 2" in notes
    assert list(answer["failed"]) == ["bad"]
    assert answer["series"]["$b$"]["forecast"]["time"] == [2009, 2010]
    saved = pl.read_parquet("a.parquet")
    assert saved["shop"].to_list() == ["=1+1", "=1+1", "$b$", "$b$"]
    assert saved["mean"].to_list() == pytest.approx([4, 4, 7, 7])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        ([], "FILE"),
        ([NILE, "--colour", "red"], "--colour"),
        ([NILE, "--column", "depth"], "no column 'depth', only 'year', 'flow'"),
        ([NILE, "--horizon", "0"], "--horizon must be"),
        ([NILE, "--horizon", "soon"], "soon"),
        ([NILE, "--level", "0.95"], "percentage"),
        ([NILE, "--season", "2.5"], "whole number"),
        ([NILE, "--column", "flow", "--time", "flow"], "two roles"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, arguments, cause):
    status, printed, notes = run(*arguments)
    assert (status, printed, notes.count("\n")) == (2, "", 1)
    assert cause in notes


def test_compiling_is_announced_only_when_it_happens(run, monkeypatch):
    kernel = njit(lambda: 1)
    monkeypatch.setattr(command, "_forecast_one", lambda *_: kernel())
    assert ["compiling" in run(NILE)[2] for _ in range(2)] == [True, False]


def test_help_loads_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "mmlfit", "forecast", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "--horizon" in done.stdout
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "cyclopts" in loaded
    assert not loaded & {"numba", "scipy", "matplotlib", "pandas"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_quietly():
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "mmlfit", "forecast", "-"], **pipes) as process:
        process.stdin.write(b"1\n" * 200_000)  # This returns only once the command is reading.
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, b"")
