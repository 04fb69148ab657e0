import io
import json
import re
import signal
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest
from numba import njit
from polars.testing import assert_frame_equal

import mmlfit
from mmlfit.cli import forecast as command
from mmlfit.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
NILE, FLIGHTS = EXAMPLES / "nile.csv", EXAMPLES / "flights.csv"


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
    expected = {name: list(part) for name, part in model.predict(3, level=[80, 99.5]).items()}
    assert answer["forecast"] == {"time": [1971, 1972, 1973], **expected, "at_limit": [False] * 3}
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


def test_the_blizzard_is_printed_saved_and_drawn_for_the_series_asked_for(run, monkeypatch):
    flights = pl.read_csv(FLIGHTS).filter(pl.col("date") < "2013-03-01", airport="LGA")
    flights.rename({"carrier": "kind"}).write_csv("a.csv")
    flags = ["--id", "airport", "kind", "--shocks-out", "b.csv", "--plot", "a.svg"]
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")
    printed = run("a.csv", *flags, "--show", "LGA / United")[1]
    assert re.search(r"LGA +United +dip +2013-02-0", printed)
    blizzard = pl.read_csv("b.csv").filter(end="2013-02-09", kind="dip")
    assert blizzard["kind (input)"].to_list() == ["Delta", "United"]
    drawn = Path("a.svg").read_text()
    assert ("1 of 2 series" in drawn, "LGA / United" in drawn, "Delta" in drawn) == (1, 1, 0)
    assert json.loads(run("a.csv", "--json")[1])["series"].popitem()[1]["shocks"]
    assert "shock" not in run("a.csv", "--no-shocks")[1]


def test_the_second_table_is_not_written_if_the_first_cannot_be(run, monkeypatch):
    monkeypatch.setattr("mmlfit.tables.saving.EXCEL_ROWS", 3)
    status, _, notes = run(NILE, "--out", "a.xlsx", "--shocks-out", "b.csv")
    assert (status, "too many for Excel" in notes, list(Path().iterdir())) == (2, True, [])


def test_a_shock_keeps_the_files_zone(run):
    y = np.random.default_rng(0).normal(100, 1, 20) + 90 * (np.arange(20) == 9)
    hours = pl.datetime_range(
        datetime(2024, 1, 1), datetime(2024, 1, 1, 19), "1h", time_zone="Asia/Tokyo", eager=True
    )
    pl.DataFrame({"at": hours, "y": y}).write_parquet("a.parquet")
    [shock] = json.loads(run("a.parquet", "--json")[1])["shocks"]
    assert datetime.fromisoformat(shock["start"]).isoformat() == "2024-01-01T09:00:00+09:00"


def test_limits_hold_and_say_so(run):
    Path("a.csv").write_text("95\n88\n84\n71\n66\n60\n49\n44\n37\n26\n21\n12\n7\n1\n")
    printed = run("a.csv", "--lower", "-20", "--out", "b.csv")[1]
    assert "The lower limit of -20 holds the forecast" in printed
    saved = pl.read_csv("b.csv")
    assert saved["at_limit"].to_list() == (saved["mean"] == -20).to_list()
    assert saved["expected"].min() >= saved["mean"].min() == -20
    assert min(json.loads(run("a.csv", "--lower", "none", "--json")[1])["forecast"]["mean"]) < -40


def test_a_backtest_is_the_librarys(run):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"unique_id": ["a", "b"] * 30, "ds": np.arange(60) // 2})
    frame = frame.with_columns(x=(x := rng.normal(size=60)), y=9 * x + rng.normal(size=60))
    frame.write_csv("a.csv")
    flags = "a.csv --column y --regressors x --backtest 2 --horizon 3"
    files = "--out s.parquet --windows-out w.parquet --plot a.png"
    result = mmlfit.backtest(frame, 3, 2, regressors="x")
    assert result.summary() in run(*flags.split(), *files.split())[1]
    assert_frame_equal(pl.read_parquet("s.parquet"), result.scores)
    assert_frame_equal(pl.read_parquet("w.parquet"), result.forecasts)
    assert json.loads(run(*flags.split(), "--json")[1])["overall"] == pytest.approx(result.overall)


def test_a_backtest_of_one_series(run):
    answer = json.loads(run(NILE, "--backtest", 2, "--json", "--plot", "a.png")[1])
    flow = pl.read_csv(NILE)["flow"].to_numpy()
    assert answer["forecasts"]["cutoff"] == [1950] * 10 + [1960] * 10
    naive = np.abs(flow[80:] - np.repeat(flow[[79, 89]], 10)).mean()
    assert answer["overall"]["naive_mae"] == pytest.approx(naive)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        ([], "FILE"),
        ([NILE, "--colour", "red"], "--colour"),
        ([NILE, "--column", "depth"], "no column 'depth', only 'year', 'flow'"),
        ([NILE, "--horizon", "0"], "--horizon must be"),
        ([NILE, "--horizon", "2.7"], "whole number"),
        ([NILE, "--horizon", "soon"], "soon"),
        ([NILE, "--level", "0.95"], "percentage"),
        ([NILE, "--season", "1.5"], "at least 2"),
        ([NILE, "--lower", "low"], "--lower takes a number"),
        ([NILE, "--lower", "5", "--upper", "-5"], "above the upper"),
        ([NILE, "--holidays", "25/12/2025"], "2025-12-25"),
        ([NILE, "--transform", "cube"], "transform"),
        ([NILE, "--backtest", "0"], "--backtest must be"),
        ([NILE, "--backtest", "1", "--horizon", "99"], "too short to hold 99 back"),
        ([NILE, "--backtest", "1", "--shocks-out", "a.csv"], "no use for --shocks-out"),
        ([NILE, "--windows-out", "a.csv"], "needs --backtest"),
        ([NILE, "--shocks-out", NILE], "overwrite the input"),
        ([NILE, "--shocks-out", "a.csv", "--out", "./a.csv"], "cannot both"),
        ([FLIGHTS, "--show", "JFK / Delta"], "needs --plot"),
        ([FLIGHTS, "--show", "JFK", "--plot", "a.png"], "no series 'JFK', only 'EWR / Delta'"),
        ([NILE, "--column", "flow", "--time", "flow"], "two roles"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, arguments, cause):
    status, printed, notes = run(*arguments)
    assert (status, printed, notes.count("\n")) == (2, "", 1)
    assert cause in notes


def test_compiling_is_announced_only_when_it_happens(run, monkeypatch):
    kernel = njit(lambda: 1)
    monkeypatch.setattr(command, "forecast_one", lambda *_: kernel())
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
